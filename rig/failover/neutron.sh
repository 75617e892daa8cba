# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154  # events.sh has the rest
# Neutron 25's keepalived routers. Their timers are the defaults, with the health check that its admin guide recommends.

api_url=$NEUTRON_URL

start_cloud() {
    local host
    backing_services
    old_neutron "mysql+pymysql://root@localhost/neutron?unix_socket=$LAB/db.sock" rabbit://neutron:lab@192.0.2.10/ \
        '[DEFAULT]' auth_strategy=noauth notify_nova_on_port_{status,data}_changes=false ha_vrrp_health_check_interval=5
    for host in h1 h2; do old_agents "$host" "192.0.2.1${host#h}" lab linuxbridge l3; done
    old_agents h3 192.0.2.13 lab linuxbridge
}

vacate() { api DELETE "agents/$(l3_agent "$1")/l3-routers/$router_id"; }
reinstate() { api POST "agents/$(l3_agent "$1")/l3-routers" "{\"router_id\": \"$router_id\"}"; }

# The API also says "standby" of a keepalived in the state FAULT, which would not take over.
stands_by() {
    rm -f "$TMPDIR/keepalived.data"
    has_bridged_taps "$1" 3 &&
        at "$1" pkill -USR1 --pidfile "/run/neutron/ha_confs/$router_id.pid.keepalived-vrrp" &&
        await 1 grep -q '^ *State = BACKUP' "$TMPDIR/keepalived.data"
}

# That is the end of FAULT, which stands_by sees.
await_trust_in_link() { :; }
