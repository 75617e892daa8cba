# shellcheck shell=bash
# shellcheck disable=SC2016,SC2034,SC2154  # single quotes hold what jq expands; scripts/takeover has the rest
# The Linux bridge cloud, which after its takeover goes on to OVN. Its guests have taps, so that they can migrate.
# shellcheck source=rig/takeover/linuxbridge.sh
. rig/takeover/linuxbridge.sh
# shellcheck source=rig/whole-nova/conversion.sh
. rig/whole-nova/conversion.sh

backend=linuxbridge last_step=convert

make_nic() {
    mkfifo "$LAB/$1".{orders,done}
    python3 rig/takeover/hypervisor.py "$LAB" "$1" "$3" "$4" &
    order "$1" open "$2"
    order "$1" move
    ipn "$1" link set eth0 up
    ipn "$2" link set "$3" up
}
order() { echo "${*:2}" >"$LAB/$1.orders" && cat "$LAB/$1.done"; }

# migrate GUEST HOST, as Nova would.
migrate() {
    local port source
    port=$(id_of ports "$1")
    source=$(api GET "ports/$port" | jq -r '.port."binding:host_id"')
    api POST "ports/$port/bindings" "{\"binding\": {\"host\": \"$2\"}}" &&
        order "$1" open "$2" &&
        api PUT "ports/$port" "{\"port\": {\"binding:profile\": {\"migrating_to\": \"$2\"}}}" &&
        await 60 holds "baryon/ports/$port/diagnosis" .diagnosis.migration.ready &&
        order "$1" move &&
        api PUT "ports/$port/bindings/$2/activate" &&
        api DELETE "ports/$port/bindings/$source"
}

evacuate() {
    local guest
    for guest in $(api GET "ports?binding:host_id=$1&device_owner=compute:nova" | jq -r '.ports[].name'); do
        check "$guest migrates from $1 to $2" migrate "$guest" "$2"
    done
}

convert_host() {
    check "$1 is empty" await 60 has_no_bridge "$1"
    at "$1" systemctl disable baryon-agent
    make_chassis "$1" "192.0.2.1${1#h}"
    at "$1" systemctl enable baryon-agent
    check "$1 is a host of OVN" await 60 slowly is_chassis "$1"
}

convert() {
    export OS_CLOUD=baryon
    refuse "the underlay's MTU is in the way at first" baryon convert status
    # Connections through SNAT end with the router's move. Idle ones do not reach the userspace datapath.
    mapfile -t FLOWS < <(printf '%s\n' "${FLOWS[@]}" | grep -v -e '^idle' -e '^stream g1 203')
    watch_traffic
    configure_conversion
    systemctl restart baryon-server
    await 60 holds agents 'all(.agents[]; .alive)'
    check "the guests' ports become tap" baryon rebind
    evacuate h3 h2
    convert_host h3
    evacuate h1 h3
    check "h1 is drained" baryon drain h1
    convert_host h1
    works "halfway"
    evacuate h2 h1
    check "the routers move" baryon convert routers --to ovn --host h2
    convert_host h2
    works "on OVN"
    check "the doctor finds nothing wrong" baryon doctor
    baryon convert status
    judge_traffic conversion stream=.alive 'bridged=.lost == 0' 'routed=.gap_ms < 1000' 'closed=.lost == .sent'
}
