# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154  # single quotes hold what a guest or jq expands; scripts/takeover sets the rest
# A project's networks and guests, and the traffic that must not notice.
#
#   public  203.0.113/24  Flat. The namespace "outside" is .1, and .12 and .14 float to g2 and g4
#   blue    10.0.0/24     g1, g2 and g3 are .11 to .13. Its router "plain" has SNAT at .2
#   green   10.0.1/24     g4 is .14. Its router "paired" has standbys, and SNAT at .3

PROJECT=0123456789abcdef0123456789abcdef
GUESTS=(g1 g2 g3 g4)

api() { curl -sS --fail-with-body -m 600 -X "$1" -H 'Content-Type: application/json' ${3:+-d "$3"} "$api_url/v2.0/$2"; }
id_of() { api GET "$1?name=$2" | jq -er 'first(.[] | arrays)[0].id'; }
holds() { api GET "$1" | jq -e "$2"; }
patiently() { await 600 slowly "$@"; }
# create KIND ATTRIBUTES, in jq's syntax. Prints the id.
create() { api POST "${1//_/-}s" "$(jq -nc "{$1: {project_id: \"$PROJECT\", $2}}")" | jq -er '.[].id // error'; }

# network NAME PREFIX NETWORK_ATTRIBUTES SUBNET_ATTRIBUTES
network() {
    create subnet "name: \"$1\", network_id: \"$(create network "name: \"$1\", $3")\", ip_version: 4, cidr: \"$2.0/24\",
        allocation_pools: [{start: \"$2.2\", end: \"$2.9\"}], $4" >/dev/null
}

# router NAME SUBNET GATEWAY_ADDRESS ATTRIBUTES
router() {
    local id
    id=$(create router "name: \"$1\", external_gateway_info: {network_id: \"$(id_of networks public)\",
        external_fixed_ips: [{ip_address: \"$3\"}]}, $4")
    api PUT "routers/$id/add_router_interface" "{\"subnet_id\": \"$(id_of subnets "$2")\"}" >/dev/null
}

# make_nic GUEST HOST TAP MAC
make_nic() { cable "$1" eth0 "$2" "$3"; }

# attach NAME HOST NETWORK ADDRESS GROUP: a guest and its port. It has yet to learn its address.
attach() {
    local network port mac tap
    network=$(id_of networks "$3")
    port=$(create port "name: \"$1\", network_id: \"$network\", fixed_ips: [{ip_address: \"$4\"}], dns_name: \"$1\",
        security_groups: [\"$5\"], \"binding:host_id\": \"$2\", device_owner: \"compute:nova\",
        device_id: \"$(</proc/sys/kernel/random/uuid)\"")
    mac=$(api GET "ports/$port" | jq -r .port.mac_address) tap=tap${port:0:11}
    ns_add "$1"
    make_nic "$1" "$2" "$tap" "$mac"
    ipn "$1" link set eth0 address "$mac"
    ipn "$2" link set "$tap" address "fe:${mac#*:}"
    plug "$2" "$tap" "$port" "$network"
}

# boot NAME HOST NETWORK ADDRESS GROUP. The guest's DHCP client stays, and lists what it gets in $LAB/NAME.leases.
boot() {
    attach "$@"
    GUEST=$LAB/$1 on "$1" busybox udhcpc -i eth0 -f -T 2 -A 2 -O mtu -O staticroutes -p "$LAB/$1.pid" \
        -s "$PWD/rig/takeover/lease" </dev/null >"$LAB/$1.log" 2>&1 &
}

# tenant OVERLAY_TYPE PAIRED_ROUTERS_ATTRIBUTES HOST_OF_G1 ... HOST_OF_G4
tenant() {
    local web client rule guest
    network public 203.0.113 \
        '"router:external": true, "provider:network_type": "flat", "provider:physical_network": "phys"' 'enable_dhcp: false'
    network blue 10.0.0 '"provider:network_type": "vxlan"' ''
    network green 10.0.1 "\"provider:network_type\": \"$1\"" ''
    router plain blue 203.0.113.2 ''
    router paired green 203.0.113.3 "$2"
    web=$(create security_group 'name: "web"') client=$(create security_group 'name: "client"')
    for rule in 'protocol: "icmp"' 'port_range_min: 7, port_range_max: 7, protocol: "'{tcp,udp}'"' \
        "protocol: \"udp\", remote_group_id: \"$web\""; do
        create security_group_rule "security_group_id: \"$web\", direction: \"ingress\", $rule" >/dev/null
    done
    boot g1 "$3" blue 10.0.0.11 "$client"
    boot g2 "$4" blue 10.0.0.12 "$web"
    boot g3 "$5" blue 10.0.0.13 "$web"
    boot g4 "$6" green 10.0.1.14 "$web"
    for guest in 2 4; do
        create floatingip "floating_network_id: \"$(id_of networks public)\", floating_ip_address: \"203.0.113.1$guest\",
            port_id: \"$(id_of ports g$guest)\"" >/dev/null
    done
    for guest in "${GUESTS[@]}"; do patiently grep -q ^bound "$LAB/$guest.leases"; done
    for guest in g2 g3 g4 outside; do on "$guest" python3 rig/takeover/traffic.py serve "$LAB" & done
}

renews() {
    local before
    before=$(grep -c ^renew "$LAB/$1.leases" || true)
    kill -USR1 "$(<"$LAB/$1.pid")"
    await 5 test_renewed "$1" "$before"
}
test_renewed() { (($(grep -c ^renew "$LAB/$1.leases") > $2)); }
knows_itself() {
    same "$(on "$1" curl -fsS -m 30 http://169.254.169.254/latest/meta-data/instance-id)" \
        "$(api GET "ports?name=$1" | jq -r '.ports[0].device_id')"
}

# works WHEN: what a guest expects of its network.
works() {
    local guest address
    for address in 203.0.113.{12,14}; do check "$1: $address answers" pings outside "$address" 120; done
    check "$1: SNAT works" pings g1 203.0.113.1 60
    check "$1: a full-size packet crosses the tunnel" on g1 ping -nq -c 1 -w 10 -M 'do' -s 1414 10.0.0.13
    for guest in "${GUESTS[@]}"; do
        check "$1: $guest renews its lease" await "${2:-0}" renews "$guest"
        check "$1: $guest gets its metadata" await "${2:-0}" knows_itself "$guest"
    done
}

# Each is a kind, its sender, and where it goes. Port 9 is closed to g1.
FLOWS=(
    'bridged g1 10.0.0.12' 'bridged g1 10.0.0.13' 'bridged g3 10.0.0.12'
    'routed g1 203.0.113.1' 'routed outside 203.0.113.12' 'routed outside 203.0.113.14'
    'stream g1 10.0.0.13' 'stream g1 203.0.113.1' 'stream outside 203.0.113.12' 'stream outside 203.0.113.14'
    'idle g1 10.0.0.13' 'idle g1 203.0.113.1' 'closed g1 10.0.0.12' 'closed g1 10.0.0.13'
)

watch_traffic() {
    local flow kind from to
    rm -f "$LAB/over"
    watchers=()
    for flow in "${FLOWS[@]}"; do
        read -r kind from to <<<"$flow"
        on "$from" python3 rig/takeover/traffic.py "$kind" "$LAB" "$to" >"$LAB/$flow.json" &
        watchers+=($!)
    done
    sleep 2
}

# judge_traffic WHEN [KIND=CONDITION...]: a kind with no condition is only shown.
judge_traffic() {
    local flow condition found
    touch "$LAB/over"
    wait "${watchers[@]}" || true
    for flow in "${FLOWS[@]}"; do
        found=$(<"$LAB/$flow.json")
        for condition in "${@:2}" ''; do [[ ${condition%%=*} != "${flow%% *}" ]] || break; done
        if [[ -n $condition ]]; then check "$1: $flow: $found" jq -en "$found | ${condition#*=}"
        else echo "      $1: $flow: $found"; fi
    done
}
