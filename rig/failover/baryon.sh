# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154  # events.sh has the rest
# Baryon's routers of the provider linux, with the default timers.

api_url=$BARYON_URL

start_cloud() {
    clouds_without_login dns_domain=lab.test. '[ml2]' type_drivers=flat,vlan,vxlan '[ml2_type_vxlan]' vni_ranges=1:1000 \
        '[linux_bridge]' vif_type=bridge
    systemctl enable --now baryon-server
    await 60 curl -s "$BARYON_URL"
    start_agent h1 true
    start_agent h2 true
    start_agent h3 false
}

# start_agent HOST RUN_ROUTERS
start_agent() {
    local token
    token=$(baryon credential --os-cloud baryon issue agent "$1")
    printf '%s\n' '[DEFAULT]' "host=$1" state_path=/run/baryon '[baryon]' "server_url=$BARYON_URL" "token=$token" \
        "run_routers=$2" '[linux_bridge]' physical_interface_mappings=phys:eth1 '[vxlan]' "local_ip=192.0.2.1${1#h}" |
        put "$1" /etc/baryon/agent.conf
    at "$1" systemctl enable --now baryon-agent
}

vacate() { timeout 60 baryon drain --os-cloud baryon "$1"; }
reinstate() { api PUT "agents/$(l3_agent "$1")" '{"agent": {"admin_state_up": true}}'; }
stands_by() { has_bridged_taps "$1" 2; }

# A host distrusts a mended link for 3 s.
await_trust_in_link() { sleep 4; }
