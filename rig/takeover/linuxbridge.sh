# shellcheck shell=bash
# shellcheck disable=SC2016,SC2034,SC2154  # single quotes hold what a host or jq expands; scripts/takeover has the rest
# Three hosts on Linux bridges. h1 and h2 are network nodes too.
# shellcheck source=rig/takeover/old-neutron.sh
. rig/takeover/old-neutron.sh

neutron=old-neutron hosts=(h1 h2 h3) api_url=$NEUTRON_URL

backing_services() {
    local options=(--no-defaults --datadir="$LAB/db" --user=root --innodb-log-file-size=8M) dir=$LAB/rabbitmq
    mkdir "$dir"
    printf '%s\n' 'default_user = neutron' 'default_pass = lab' >"$dir/rabbitmq.conf"
    RABBITMQ_NODENAME=rabbit@localhost RABBITMQ_CONFIG_FILE=$dir/rabbitmq.conf RABBITMQ_MNESIA_BASE=$dir \
        RABBITMQ_LOG_BASE=$dir RABBITMQ_ENABLED_PLUGINS_FILE=$dir/plugins \
        RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+S 1 +sbwt none +sbwtdcpu none +sbwtdio none' \
        env -C "$dir" /usr/lib/rabbitmq/bin/rabbitmq-server >"$dir/console.log" 2>&1 &
    mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal --skip-test-db >"$LAB/db.log" 2>&1
    mariadbd "${options[@]}" --socket="$LAB/db.sock" --skip-networking --character-set-server=utf8mb3 >>"$LAB/db.log" 2>&1 &
    patiently mariadb --no-defaults -S "$LAB/db.sock" -u root -e 'CREATE DATABASE neutron'
}

# plug HOST TAP PORT NETWORK. Nova, and not the agent, makes the bridge if there is none.
plug() {
    local bridge=brq${4:0:11}
    ipn "$1" link add "$bridge" up type bridge forward_delay 0 2>/dev/null || true
    on "$1" sysctl -qw "net.ipv6.conf.$bridge.disable_ipv6=1"
    ipn "$1" link set "$2" master "$bridge"
}

add_bridge_host() {
    ns_add "$1"
    wire mg "$1" eth0
    wire ext "$1" eth1
    ipn "$1" link set eth1 mtu 1500
    ipn "$1" addr add "192.0.2.1${1#h}/24" dev eth0
    start_host "$1"
}

old_cloud() {
    local host
    controller
    backing_services
    for host in "${hosts[@]}"; do
        add_bridge_host "$host"
        # Somebody else's, which must stay.
        on "$host" bash -ec 'ipset create theirs hash:ip; iptables -A FORWARD -m set --match-set theirs src -j DROP
            ebtables -t nat -A PREROUTING -s 02:00:00:00:00:01 -j DROP'
    done
    operator 'h1 h2' neutron-server "openstack_cloud: ''"
    clouds_without_login dns_domain=lab.test. '[ml2]' type_drivers=flat,vlan,vxlan '[ml2_type_vxlan]' vni_ranges=1:1000 \
        '[linux_bridge]' vif_type=bridge
    old_neutron "mysql+pymysql://root@localhost/neutron?unix_socket=$LAB/db.sock" rabbit://neutron:lab@192.0.2.10/ \
        '[DEFAULT]' auth_strategy=noauth notify_nova_on_port_{status,data}_changes=false
    for host in h1 h2; do old_agents "$host" "192.0.2.1${host#h}" lab linuxbridge dhcp l3 metadata; done
    old_agents h3 192.0.2.13 lab linuxbridge
    patiently holds agents '[.agents[] | select(.alive)] | length == 9'
    tenant vxlan 'ha: true' h1 h2 h3 h3
    patiently holds ports 'all(.ports[]; .status == "ACTIVE" or .device_owner == "network:floatingip")'
    works "on Neutron" 120
}

# Those of the bridges that have a guest. A standby's go with it, and come again.
tunnels() {
    local at
    for at in h1:blue h2:blue h3:blue h3:green; do
        ipn "${at%:*}" -o link show type vxlan master "brq$(id_of networks "${at#*:}" | cut -c-11)" | cut -d: -f1,2 | sed "s/^/$at /"
    done
}
# Each of the DHCP servers' addresses, asked at the MAC that the guest knows it by.
resolves() { for server in 10.0.0.{2,3}; do on "$1" busybox nslookup -type=a g2.lab.test "$server" | grep 10.0.0.12 || return; done; }
answers_once() { on outside arping -b -c 3 -I eth0 "$1" | grep 'Received 3 response'; }
spares_others() { on "$1" bash -c 'iptables-save | grep theirs && ebtables-save | grep -E "0?2:0?0:0?0:0?0:0?0:0?1"'; }

take_over() {
    local host before
    before=$(tunnels)
    watch_traffic
    freeze_and_import
    # Network nodes first, which is the harder order.
    for host in "${hosts[@]}"; do
        check "both name servers answer before $host switches" eval 'resolves g1 && resolves g3'
        playbook hosts.yml --limit "$host"
        [[ $host == h3 ]] || check "with $host switched, g3 still gets its metadata" knows_itself g3
        [[ $host == h3 ]] || check "and g1 and g3 their leases" eval 'renews g1 && renews g3'
    done
    playbook stop.yml
    api_url=$BARYON_URL
    for host in "${hosts[@]}"; do
        check "$host has nothing of Neutron's left" await 30 has_none_of_neutrons "$host"
        check "$host has kept the rules of others" spares_others "$host"
        refuse "$host has no fixed forwarding entry" eval "on $host bridge fdb | grep -E '^fa:16.* dst .*permanent'"
    done
    check "both name servers answer" eval 'resolves g1 && resolves g3'
    check "one host answers for the router with standbys" answers_once 203.0.113.3
    check "the doctor finds nothing wrong" baryon doctor --os-cloud baryon
    works "on Baryon"
    [[ -n $LAB_NEUTRON_CONF ]] || refuse "no guest's tunnel is a new device" grep -vxF "$before" <(tunnels)
    judge_traffic takeover {stream,idle}=.alive 'bridged=.lost == 0' 'routed=.gap_ms < 1000 and .duplicates == 0' 'closed=.lost == .sent'
}

has_none_of_baryons() { ! at "$1" bash -c 'nft list tables; ip -all netns exec nft list tables; ps -eo stat,comm | grep -v ^Z' | grep baryon; }

go_back() {
    local host
    watch_traffic
    hand_back
    works "back on Neutron" 120
    check "one host answers for the router with standbys" await 60 answers_once 203.0.113.3
    for host in "${hosts[@]}"; do check "$host has nothing of Baryon's left" has_none_of_baryons "$host"; done
    judge_traffic "way back" 'closed=.lost == .sent'
}
