# shellcheck shell=bash
# shellcheck disable=SC2034  # jobs.sh uses the ids
# The cloud of scripts/octavia: two OVN hosts, the servers on loopback, and guests that are network namespaces.

baryon_url=http://127.0.0.1:9696
northbound=unix:$LAB/central/nb.sock southbound=unix:$LAB/central/sb.sock
declare -A port address web_server

call() { # METHOD URL [BODY], as the member whose token is in $token
    curl -sS --fail-with-body -m 120 -X "$1" "$2" -H "X-Auth-Token: $token" -H 'Content-Type: application/json' ${3:+-d "$3"}
}
network() { call "$1" "$baryon_url/v2.0/$2" "${@:3}"; }
octavia() { call "$1" "$octavia_url/v2/lbaas/$2" "${@:3}"; }
as_admin() { token=$admin_token "$@"; }

create() { # SERVICE PATH KIND ATTRIBUTES: print the new id. ATTRIBUTES is the inside of an object of jq's
    local answer
    answer=$("$1" POST "$2" "$(jq -n "{$3: {$4}}")") || { echo "POST $2: $answer" >&2; return 1; }
    jq -er ".$3.id" <<<"$answer"
}

start_baryon() { # [LINE...], to follow those of [ovn]
    printf '%s\n' '[DEFAULT]' auth_strategy=keystone "state_path=$LAB" \
        '[ml2]' mechanism_drivers=ovn type_drivers=flat,geneve tenant_network_types=geneve \
        '[ovn]' "ovn_nb_connection=$northbound" "ovn_sb_connection=$southbound" "$@" >"$LAB/baryon.conf"
    rig/keystone authtoken-conf | grep -v memcached >>"$LAB/baryon.conf"
    "$BARYON" serve --config-file "$LAB/baryon.conf" >>"$LAB/baryon.log" 2>&1 &
    baryon_pid=$!
    await 60 slowly network GET networks
}

restart_baryon() { # [LINE...], to follow those of [ovn]
    kill "$baryon_pid"
    wait "$baryon_pid"
    start_baryon "$@"
}

start_cloud() {
    local host
    ip link set lo up
    rig/keystone start
    rig/keystone register "$baryon_url"
    token=$(rig/keystone token demo) admin_token=$(rig/keystone token admin)
    ovn_central
    for host in compute-1 compute-2; do
        ovn_host $host "198.51.100.1${host: -1}"
        ovn_provider $host
    done
    # With one gateway, it is certain that web2 is not on it.
    vsctl compute-1 set open . external_ids:ovn-cms-options=enable-chassis-as-gw
    ns_add outside
    wire ext outside eth0
    ipn outside addr add 203.0.113.1/24 dev eth0
    start_baryon
    rig/octavia start "$northbound" "$southbound"
    octavia_url=$(rig/octavia url)
}

add_subnet() { create network subnets subnet "network_id: \"$1\", ip_version: 4, cidr: \"$2\"${3:+, $3}"; }
add_interface() { network PUT "routers/$router/add_router_interface" "{\"subnet_id\": \"$1\"}" >/dev/null; }
add_floating_ip() { # ADDRESS [PORT]
    as_admin create network floatingips floatingip \
        "floating_network_id: \"$public\", floating_ip_address: \"$1\", project_id: \"$project\"${2:+, port_id: \"$2\"}"
}

is_active() { network GET "ports/$1" | jq -e '.port.status == "ACTIVE"'; }

add_guest() { # NAME HOST NETWORK ADDRESS
    port[$1]=$(create network ports port "network_id: \"$3\", fixed_ips: [{ip_address: \"$4\"}]") address[$1]=$4
    local mac
    mac=$(as_admin network PUT "ports/${port[$1]}" "{\"port\": {\"binding:host_id\": \"$2\"}}" | jq -er .port.mac_address)
    ns_add "$1"
    cable "$1" eth0 "$2" "tap-$1"
    ipn "$1" link set eth0 address "$mac" mtu 1442
    ipn "$1" addr add "$4/24" dev eth0
    ipn "$1" route add default via "${4%.*}.1"
    ovs_port "$2" br-int "tap-$1" -- set interface "tap-$1" "external_ids:iface-id=${port[$1]}"
    await 60 slowly is_active "${port[$1]}"
}

start_web_server() { # GUEST, which then answers each connection with its name
    ip netns exec "lab-$1" socat TCP-LISTEN:8080,fork,reuseaddr "EXEC:echo $1" 2>>"$LAB/$1.log" &
    web_server[$1]=$!
    await 10 listening "$1" 8080
}

build_networks() {
    local group
    public=$(as_admin create network networks network \
        '"router:external": true, "provider:network_type": "flat", "provider:physical_network": "phys"')
    public_subnet=$(as_admin add_subnet "$public" 203.0.113.0/24 \
        'enable_dhcp: false, allocation_pools: [{start: "203.0.113.100", "end": "203.0.113.199"}]')
    private=$(create network networks network 'name: "private"')
    private_subnet=$(add_subnet "$private" 10.0.0.0/24)
    project=$(network GET "networks/$private" | jq -er .network.project_id)
    router=$(create network routers router "external_gateway_info: {network_id: \"$public\"}")
    add_interface "$private_subnet"
    group=$(network GET security-groups | jq -er '.security_groups[0].id')
    create network security-group-rules security_group_rule \
        "security_group_id: \"$group\", direction: \"ingress\", protocol: \"tcp\", port_range_min: 8080, port_range_max: 8080" >/dev/null
    add_guest web1 compute-1 "$private" 10.0.0.11
    add_guest web2 compute-2 "$private" 10.0.0.12
    add_guest client compute-2 "$private" 10.0.0.20
    start_web_server web1
    start_web_server web2
    # A port forwarding is a load balancer of Baryon's own, in the same lists as the provider's.
    create network "floatingips/$(add_floating_ip 203.0.113.9)/port_forwardings" port_forwarding \
        "internal_port_id: \"${port[web1]}\", internal_ip_address: \"10.0.0.11\", internal_port: 8080, external_port: 80, protocol: \"tcp\"" >/dev/null
}
