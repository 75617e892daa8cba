# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154  # single quotes hold what a guest, a host or jq expands; scripts/whole-nova sets the rest
# A guest's life. The guest "web" goes through it, and "peer" stays on the second host.

server() { api GET "8774/v2.1/servers/detail?all_tenants=1&name=^$1\$" | jq -er ".servers[0] | $2"; }
net() { api GET "9696/v2.0/$1" | jq -er "$2"; }
host_of() { server "$1" '."OS-EXT-SRV-ATTR:host"'; }
other() { if [ "$(host_of web)" = compute-1 ]; then echo compute-2; else echo compute-1; fi; }
act() { api POST "8774/v2.1/servers/$(server web .id)/action" "$1"; }
becomes() { # SERVER STATUS
    await 400 slowly server "$1" '."OS-EXT-STS:task_state" == null and .status != "BUILD"' &&
        server "$1" ".status, .fault.message, .status == \"$2\""
}
console() { api POST "8774/v2.1/servers/$(server "$1" .id)/action" '{"os-getConsoleOutput": {}}' | grep -q "$2"; }
web() { on outside timeout 900 ssh "root@$floating" "$@"; }
taps() { for host in "${hosts[@]}"; do ! at "$host" test -e "/sys/class/net/tap${1::11}" || echo "$host"; done; }
placed() { # HOST: web's port is active there, and has no binding and no tap elsewhere.
    same "$(net "ports/$port" '.port | "\(.status) \(."binding:host_id") \(."binding:profile".migrating_to)"')" "ACTIVE $1 null" &&
        same "$(net "ports/$port/bindings" '.bindings[].host')" "$1" && same "$(taps "$port")" "$1"
}
well() { # TEXT [HOST]
    check "$1: Nova says ACTIVE" becomes web ACTIVE
    await 120 slowly placed "${2:-$(host_of web)}" || true
    check "$1: one binding and one tap" placed "${2:-$(host_of web)}"
    check "$1: SSH at the floating IP, metadata and the peer" await 180 slowly web \
        "wget -qO- http://169.254.169.254/latest/meta-data/hostname | grep ^web && ping -c 1 $peer"
}

job_boot() {
    member port create --network private web >/dev/null
    member server create --image guest --flavor f1 --key-name key --port web web >/dev/null
    check "web boots on a port that was made for it" becomes web ACTIVE
    port=$(net ports?name=web '.ports[0].id')
    member server create --image guest --flavor f1 --key-name key --network private peer >/dev/null
    check "peer boots on a port that Nova makes" becomes peer ACTIVE
    [ "$failures" = 0 ] || exit
    peer=$(server peer '.addresses.private[0].addr')
    for name in web peer; do
        check "$name gets its lease" await 180 slowly console $name "lease $(server $name '.addresses.private[0].addr') "
        check "$name gets its metadata" await 180 slowly console $name "metadata $name"
    done
}

job_floating() {
    if [ "$backend" = routed ]; then # It has none: the guest is reached at its own address, through the peer's host.
        floating=$(server web '.addresses.private[0].addr')
        ipn outside route add 10.0.0.0/24 via "203.0.113.1$(host_of peer | tail -c 2)"
        well "routed"
        return
    fi
    floating=$(member floating ip create --port web public -f value -c floating_ip_address)
    check "the floating IP answers" pings outside "$floating" 120
    check "Nova lists it" await 120 slowly server web "any(.addresses.private[]; .addr == \"$floating\")"
    well "floating IP"
    check "a full-sized packet goes out" await 120 slowly web ping -c 1 -s 1400 203.0.113.1
}

# pinged TEXT COMMAND...: run COMMAND under a ping every 10 ms from outside, and one every 50 ms from web to peer.
# The guest's kernel counts the latter: BusyBox's ping has too small a socket for the burst that follows a pause.
pinged() {
    local outer inner
    ip netns exec lab-outside ping -nD -i 0.01 "$floating" >"$LAB/ping" &
    outer=$!
    web "peer=$peer"'; echoes() { awk "/^Icmp: [0-9]/ { print \$25, \$11 }" /proc/net/snmp; }
        set -- $(echoes); ping -q -i 0.05 $peer >/dev/null & echo started
        until rm /tmp/stop 2>/dev/null; do sleep 1; done
        kill $!; sleep 1; set -- "$@" $(echoes); echo "$(($3 - $1)) sent, $(($4 - $2)) answers"' >"$LAB/ping-peer" &
    inner=$!
    await 60 grep -q started "$LAB/ping-peer" || true
    "${@:2}"
    kill "$outer"
    web touch /tmp/stop || kill "$inner" || true
    check "$1: an open SSH connection lasts" wait "$inner"
    awk -F 'seq=' '/bytes from/ {
        n = $2 + 0; if (seen[n]++) twice++; else got++
        if (n > last) last = n
        t = substr($0, 2) + 0; if (before && t - before > gap) gap = t - before; before = t
    } END { printf "note  from outside: %d of %d lost, %d twice, longest gap %d ms. ", last - got, last, twice, gap * 1000 }' \
        "$LAB/ping"
    echo "To the peer: $(tail -n 1 "$LAB/ping-peer")"
}
migrate() { act "{\"os-migrateLive\": {\"host\": \"$1\", \"block_migration\": \"auto\"}}"; }
move() { migrate "$1" && well "live migration to $1" "$1"; }
job_live() { pinged "live migration" move "$(other)"; }

end_baryon() { # SUBCOMMAND [HOST]
    local pid
    for pid in $(pgrep -f "^baryon $1"); do
        if [[ -z ${2:-} || $(ip netns identify "$pid") == "lab-$2" ]]; then kill "$pid" && await 30 not test -e "/proc/$pid/exe"; fi
    done
}
job_convert() {
    local bridged chassis
    bridged=$(host_of peer)
    chassis=compute-$((3 - ${bridged: -1}))
    [[ $(host_of web) == "$bridged" ]] || move "$bridged"
    check "$chassis is drained" baryon drain "$chassis"
    await 60 has_no_bridge "$chassis"
    configure_conversion
    end_baryon serve && baryon_server && answers 9696
    end_baryon agent "$chassis" && make_chassis "$chassis" "192.0.2.1${chassis: -1}" && baryon_agent "$chassis"
    check "$chassis is a host of OVN" await 60 slowly is_chassis "$chassis"
    pinged "migration to OVN" move "$chassis"
    check "OVN has the guest" net "ports/$port" '.port."binding:vif_details".bound_drivers."0" == "ovn"'
    pinged "migration back" move "$bridged"
}

abort() {
    local id source
    source=$(host_of web) id=$(server web .id)
    at "$source" virsh -q migrate-setspeed "$id" 1
    migrate "$(other)"
    await 120 slowly eval "api GET 8774/v2.1/servers/$id/migrations | jq -e '.migrations[0].status == \"running\"'"
    api DELETE "8774/v2.1/servers/$id/migrations/$(api GET "8774/v2.1/servers/$id/migrations" | jq '.migrations[0].id')"
    # Nova 34 rolls back, then takes libvirt's "canceled by client" for a failure and marks the guest ERROR.
    await 30 slowly server web '.status == "ERROR"' 2>/dev/null && act '{"os-resetState": {"state": "active"}}'
    well "aborted migration" "$source"
    at "$source" virsh -q migrate-setspeed "$id" 10000
}
job_abort() { pinged "aborted migration" abort; }

job_attach() {
    local second
    [ "$backend" != routed ] || return 0 # A project cannot make a flat network.
    { member network create second; member subnet create --network second --subnet-range 10.0.1.0/24 --gateway none second
    } >/dev/null
    check "an interface is attached" member server add network web second
    second=$(net "ports?device_id=$(server web .id)" ".ports[].id | select(. != \"$port\")")
    check "it gets its lease" await 60 slowly web 'udhcpc -qn -i eth1 -s /bin/lease && ip addr show eth1 | grep " 10.0.1."'
    check "it is detached" member server remove network web second
    check "its port goes" await 60 slowly not net "ports/$second" .
    check "its tap goes" same "$(taps "$second")" ""
    well "after the detach"
}

job_reboot() { act '{"reboot": {"type": "HARD"}}'; well "hard reboot"; }

job_resize() {
    local source target
    source=$(host_of web) target=$(other)
    act '{"resize": {"flavorRef": "2"}}'
    check "a resize waits for its verdict" becomes web VERIFY_RESIZE
    check "the guest answers meanwhile" await 120 slowly pings outside "$floating"
    act '{"revertResize": null}'
    well "reverted resize" "$source"
    act '{"migrate": null}'
    check "a cold migration waits for its verdict" becomes web VERIFY_RESIZE
    act '{"confirmResize": null}'
    await 60 slowly server web '.status == "ACTIVE"' || true
    well "cold migration" "$target"
}

job_shelve() {
    local target
    target=$(other)
    act '{"shelve": null}'
    await 120 slowly server web '.status == "SHELVED_OFFLOADED" or .status == "SHUTOFF"' || true
    check "the guest is shelved" becomes web SHELVED_OFFLOADED
    check "its port is down" await 30 slowly net "ports/$port" '.port.status == "DOWN"'
    check "its tap goes" same "$(taps "$port")" ""
    act "{\"unshelve\": {\"host\": \"$target\"}}"
    well unshelve "$target"
}

clean() {
    { at "$1" sh -c 'ip -br link; ip netns; nft list ruleset'; [ "$backend" != ovn ] || vsctl "$1" list-ports br-int; } |
        not grep -E '(tap|brq|meta|qrouter-)[0-9a-f]{8}|vxlan-|fa:16:3e'
}
delete_the_rest() {
    [ "$backend" = routed ] || { member floating ip delete "$floating" && member router remove subnet router private &&
        member router delete router; } || return
    # shellcheck disable=SC2046  # a list of ids
    member port delete web && member network delete $(net networks '.networks[] | select(.name != "public") | .id')
}
job_delete() {
    check "both guests are deleted" member server delete --wait web peer
    check "Nova's port goes, and the other is free" same "$(net ports '.ports[] | select(.name == "web" or
        (.device_owner | test("^compute"))) | [.name, .status, .device_id, ."binding:host_id", ."binding:vif_type"] | join(",")')" \
        web,DOWN,,,unbound
    check "the rest is deleted" delete_the_rest
    for host in "${hosts[@]}"; do check "$host keeps no device, namespace or rule" await 120 slowly clean "$host"; done
    check "baryon doctor finds no error" baryon doctor
    refuse "Nova never gave up on an event" grep -h 'Timeout waiting for' "$LAB"/compute-?-nova.log
}
