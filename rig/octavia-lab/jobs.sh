# shellcheck shell=bash
# shellcheck disable=SC2154  # cloud.sh sets the ids
# What scripts/octavia tries. Each job goes on from the one before.

soon() { await 30 slowly "$@" || "$@"; }
prints() { same "$("${@:2}")" "$1"; } # TEXT COMMAND...

who_answers() { # CLIENT ADDRESS [PORT]: print who answered 24 connections, with "nobody" if one failed
    for _ in {1..24}; do
        on "$1" socat -u -T 3 "TCP:$2:${3:-80},connect-timeout=3" - 2>/dev/null | grep . || { echo nobody; break; }
    done | sort -u | xargs
}
both_answer() { soon prints 'web1 web2' who_answers "$@"; }

status() { octavia GET "$1" | jq -r ".[].$2_status"; } # PATH operating|provisioning
wait_for_octavia() { await 60 slowly prints ACTIVE status "loadbalancers/$balancer" provisioning; }
member_status() { octavia GET "pools/$pool/members" | jq -r '.members | sort_by(.name)[].operating_status' | xargs; }

add_balancer() { # SUBNET ADDRESS
    local listener name
    balancer=$(create octavia loadbalancers loadbalancer "vip_subnet_id: \"$1\", vip_address: \"$2\"")
    wait_for_octavia
    listener=$(create octavia listeners listener "loadbalancer_id: \"$balancer\", protocol: \"TCP\", protocol_port: 80")
    wait_for_octavia
    pool=$(create octavia pools pool "listener_id: \"$listener\", protocol: \"TCP\", lb_algorithm: \"SOURCE_IP_PORT\"")
    wait_for_octavia
    for name in web1 web2; do
        create octavia "pools/$pool/members" member \
            "name: \"$name\", subnet_id: \"$private_subnet\", address: \"${address[$name]}\", protocol_port: 8080" >/dev/null
        wait_for_octavia
    done
}

attach() { network PUT "floatingips/$floating" "{\"floatingip\": {\"port_id\": \"$vip_port\"}}" >/dev/null; }
detach() { network PUT "floatingips/$floating" '{"floatingip": {"port_id": null}}' >/dev/null; }

rows() { # TABLE COLUMNS
    ovsdb-client query "$northbound" "$(jq -n "[\"OVN_Northbound\", {op: \"select\", table: \"$1\", where: [], columns: [$2]}]")" |
        jq -c '.[0].rows[]' | sort
}

# The load balancers, and the lists that hold them. A row's _version changes at each write.
balancer_rows() {
    local table
    for table in Load_Balancer{,_Health_Check}; do rows "$table" '"_uuid", "_version"'; done
    for table in Logical_{Switch,Router}; do rows "$table" '"name", "load_balancer"'; done
}

leftovers() {
    balancer_rows
    rows Logical_Switch_Port '"name"'
    sb --bare --columns=ip list Service_Monitor
    as_admin network GET ports | jq -r '.ports[].id' | sort
}

job_balance() {
    await 30 slowly prints web1 who_answers outside 203.0.113.9
    at_first=$(leftovers)
    add_balancer "$private_subnet" 10.0.0.100
    check "both members answer a neighbour of the VIP" both_answer client 10.0.0.100
    check "both answer a member" both_answer web1 10.0.0.100
    vip_port=$(octavia GET "loadbalancers/$balancer" | jq -er .loadbalancer.vip_port_id)
    floating=$(add_floating_ip 203.0.113.10 "$vip_port")
    check "both answer through a floating IP" both_answer outside 203.0.113.10
    check "both answer there from inside" both_answer client 203.0.113.10
    detach
    check "a detached floating IP is no longer balanced" soon prints nobody who_answers outside 203.0.113.10
    attach
    check "attached again, it is" both_answer outside 203.0.113.10
}

job_monitor() {
    create octavia healthmonitors healthmonitor \
        "pool_id: \"$pool\", type: \"TCP\", delay: 2, timeout: 2, max_retries: 1, max_retries_down: 2" >/dev/null
    wait_for_octavia
    check "OVN's probes reach both members" soon prints $'online\n\nonline' sb --bare --columns=status list Service_Monitor
    check "Octavia shows both ONLINE" soon prints 'ONLINE ONLINE' member_status
    kill "${web_server[web1]}"
    check "a stopped member shows as ERROR" soon prints 'ERROR ONLINE' member_status
    check "its load balancer shows as DEGRADED" soon prints DEGRADED status "loadbalancers/$balancer" operating
    check "it gets no connections from inside" soon prints web2 who_answers client 10.0.0.100
    check "it gets none through the floating IP" soon prints web2 who_answers outside 203.0.113.10
    start_web_server web1
    check "started again, it shows as ONLINE" soon prints 'ONLINE ONLINE' member_status
    check "and it answers" both_answer outside 203.0.113.10
}

# Returns once the server has been through the northbound database: it reaches a new network in its first pass.
wait_for_baryon() {
    local marker
    marker=$(create network networks network 'name: "marker"')
    nb wait-until Logical_Switch "neutron-$marker"
    network DELETE "networks/$marker"
    await 30 not nb get Logical_Switch "neutron-$marker" name
}

job_restart() {
    local before
    before=$(balancer_rows)
    check "there are two load balancers and two health checks" same "$(grep -c _version <<<"$before")" 4
    restart_baryon
    network PUT "networks/$private" '{"network": {"name": "renamed"}}' >/dev/null
    network PUT "routers/$router" '{"router": {"name": "renamed"}}' >/dev/null
    wait_for_baryon
    check "a restart, and changes of the network and the router, leave the provider's rows alone" prints "$before" balancer_rows
    check "both members still answer" both_answer outside 203.0.113.10
}

# With this setting, which is OVN's own default, a switch answers ARP even for a port that is down.
job_arp() {
    restart_baryon '[ovn_nb_global]' ignore_lsp_down=true
    nb wait-until NB_Global . options:ignore_lsp_down=true
    nb --wait=hv sync
    ipn client neigh flush all
    check "with ignore_lsp_down, both answer a neighbour of the VIP" both_answer client 10.0.0.100
}

switch_has_balancer() { # NETWORK
    nb get Logical_Switch "neutron-$1" load_balancer | grep "$(nb --bare --columns=_uuid find Load_Balancer "name=$balancer")"
}

job_interface() {
    local other subnet
    other=$(create network networks network 'name: "other"')
    subnet=$(add_subnet "$other" 10.1.0.0/24)
    add_interface "$subnet"
    add_guest visitor compute-1 "$other" 10.1.0.20
    check "the provider follows a network that joins the router" soon switch_has_balancer "$other"
    check "both members answer a guest there" both_answer visitor 10.0.0.100
    network PUT "routers/$router/remove_router_interface" "{\"subnet_id\": \"$subnet\"}" >/dev/null
    check "it follows one that leaves" soon not switch_has_balancer "$other"
    network DELETE "ports/${port[visitor]}"
    network DELETE "networks/$other"
}

is_distributed() { nb --bare --columns=external_mac find NAT "external_ip=$1" | grep :; }

job_distributed() {
    restart_baryon enable_distributed_floating_ip=true '[ovn_nb_global]' ignore_lsp_down=false
    member_floating=$(add_floating_ip 203.0.113.12 "${port[web2]}")
    check "with distributed floating IPs, a member answers at its own" soon prints web2 who_answers outside 203.0.113.12 8080
    check "and both still answer at the load balancer's" both_answer outside 203.0.113.10
    detach
    check "once that is detached, the member's is distributed" soon is_distributed 203.0.113.12
    attach
    check "attached again, both answer" both_answer outside 203.0.113.10
}

count_balancers() { octavia GET loadbalancers | jq '.loadbalancers | length'; }

delete_balancer() {
    octavia DELETE "loadbalancers/$balancer?cascade=true"
    await 60 slowly prints 0 count_balancers
}

job_delete() {
    delete_balancer
    check "after a delete, the former member's floating IP is distributed" soon is_distributed 203.0.113.12
    network DELETE "floatingips/$floating"
    network DELETE "floatingips/$member_floating"
    check "no port or row is left" soon prints "$at_first" leftovers
    check "the port forwarding still works" prints web1 who_answers outside 203.0.113.9
}

job_provider_network() {
    as_admin add_balancer "$public_subnet" 203.0.113.20
    check "both members answer at a VIP on the provider network" both_answer outside 203.0.113.20
    refuse "the provider keeps it off that network's switch" switch_has_balancer "$public"
    as_admin delete_balancer
    check "nothing is left of that either" soon prints "$at_first" leftovers
}

job_logs() {
    refuse "Octavia logged no error" grep -E '^[-0-9:. ]+(ERROR|CRITICAL) ' "$LAB"/octavia/{api,agent}.log
    refuse "Baryon logged no warning" grep -E 'WARN|ERROR' "$LAB/baryon.log"
}
