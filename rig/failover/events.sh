# shellcheck shell=bash
# shellcheck disable=SC2016,SC2034,SC2154  # single quotes hold what jq expands; scripts/bench-failover sets the rest
# The lab that both sides share, and what happens to its router. h1 and h2 stand for the router, and h3 has the guest.
# A side's file defines start_cloud, await_trust_in_link, and these, which take a host: vacate, reinstate and stands_by.

backend=linuxbridge OUTSIDE=203.0.113.1

build_lab() {
    local host
    controller
    for host in "${hosts[@]}"; do
        add_bridge_host "$host"
        disown # or the shell would announce the host's death
    done
    operator 'h1 h2' neutron-server
    start_cloud
    patiently holds agents '[.agents[] | select(.alive and .agent_type == "L3 agent")] | length == 2'
    patiently holds agents '[.agents[] | select(.alive and .agent_type == "Linux bridge agent")] | length == 3'

    network public 203.0.113 \
        '"router:external": true, "provider:network_type": "flat", "provider:physical_network": "phys"' 'enable_dhcp: false'
    network blue 10.0.0 '"provider:network_type": "vxlan"' 'enable_dhcp: false'
    router paired blue 203.0.113.2 'ha: true'
    router_id=$(id_of routers paired)
    # The group lets nothing in, so the server reaches the guest only on the guest's own connections.
    attach guest h3 blue 10.0.0.11 "$(create security_group 'name: "client"')"
    ipn guest link set eth0 mtu 1450
    ipn guest addr add 10.0.0.11/24 dev eth0
    ipn guest route add default via 10.0.0.1
}

l3_agent() { api GET "agents?host=$1" | jq -er '.agents[] | select(.agent_type == "L3 agent").id'; }
routes() { at "$1" ip -n "qrouter-$router_id" route get "$OUTSIDE"; }
has_bridged_taps() { (($(ipn "$1" -o link | grep -c ' tap.* master ') == $2)); }
has_moved() { routes "$standby" && ! routes "$active"; }

# Sets active and standby, and succeeds if the API, both hosts and the guest agree that all is well.
has_settled() {
    read -r active standby < <(api GET "routers/$router_id/l3-agents" |
        jq -r '.agents | sort_by(.ha_state) | select(map(.ha_state) == ["active", "standby"]) | map(.host) | @tsv') &&
        routes "$active" && ! routes "$standby" && stands_by "$standby" && pings guest "$OUTSIDE"
}

# The switch drops the host's frames, and the carrier stays up.
cut_link() { ipn net link set "ext-$1" nomaster; }
mend_link() { ipn net link set "ext-$1" master ext; }
kill_host() {
    printf 'link set %s nomaster\n' {mg,ext}-"$1" | ipn net -batch -
    kill -KILL "${holder[$1]}"
}

# measure SIDE EVENT COMMAND: runs COMMAND on the active host, and prints a line for table.py.
measure() {
    local found
    await 180 slowly has_settled
    rm -f "$LAB/ready"
    found=$({
        await 60 test -e "$LAB/ready" && "$3" "$active" >&2 || exit
        # An API may answer before anything has moved. A router that never moves shows in the gap.
        await 40 slowly has_moved || true
    } | python3 rig/failover/measure.py "$OUTSIDE" "$LAB/ready")
    echo "$1, $2, from $active at $SECONDS s: $found" >&2
    jq -c --arg side "$1" --arg event "$2" '{$side, $event} + .' <<<"$found"
}

measure_events() {
    measure "$1" 'Planned move' vacate
    reinstate "$active" >/dev/null
    measure "$1" 'Lost external link' cut_link
    mend_link "$active"
    await_trust_in_link
    measure "$1" 'Killed host' kill_host
}
