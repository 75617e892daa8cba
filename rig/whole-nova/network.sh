# shellcheck shell=bash
# The lab's cables and switches, and OVN with the userspace datapath.

on() { local ns=$1; shift; ip netns exec "lab-$ns" "$@"; }
ipn() { local ns=$1; shift; ip -n "lab-$ns" "$@"; }

ns_add() {
    local ns
    for ns; do
        ip netns add "lab-$ns"
        on "$ns" sysctl -qw net.ipv6.conf.{all,default}.disable_ipv6=1
        ipn "$ns" link set lo up
    done
}

# cable NS1 IF1 NS2 IF2. The userspace datapath does not finish offloaded checksums, so with
# offload on ping works and TCP hangs.
cable() {
    ipn "$1" link add "$2" type veth peer name "$4" netns "lab-$3"
    on "$1" ethtool -K "$2" tx off >/dev/null
    on "$3" ethtool -K "$4" tx off >/dev/null
    ipn "$1" link set "$2" up
    ipn "$3" link set "$4" up
}

# wire SWITCH NS IF: plug NS into a physical switch, which is a bridge in namespace lab-net.
wire() {
    [ -e /run/netns/lab-net ] || ns_add net
    ipn net link show "$1" >/dev/null 2>&1 || ipn net link add "$1" up type bridge
    cable "$2" "$3" net "$1-$2"
    ipn "$2" link set "$3" mtu 1600
    ipn net link set "$1-$2" mtu 1600 master "$1"
}

nb() { ovn-nbctl --timeout=120 --db="unix:$LAB/central/nb.sock" "$@"; }
sb() { ovn-sbctl --timeout=120 --db="unix:$LAB/central/sb.sock" "$@"; }
# ovs HOST COMMAND...: run an OVS or OVN tool against HOST's daemons.
ovs() {
    local d=$LAB/$1 ns=$1; shift
    OVS_RUNDIR=$d OVN_RUNDIR=$d OVS_LOGDIR=$d OVN_LOGDIR=$d OVS_SYSCONFDIR=$d OVN_SYSCONFDIR=$d \
        nsenter --net="/run/netns/lab-$ns" "$@"
}
vsctl() { local host=$1; shift; ovs "$host" ovs-vsctl --timeout=120 "$@"; }
daemon() { ovs "$@" -vconsole:off -vsyslog:off --detach --no-chdir --pidfile --log-file; }

ovn_central() {
    local db d=$LAB/central
    ns_add central
    mkdir "$d"
    for db in nb sb; do
        ovsdb-tool create "$d/$db.db" "/usr/share/ovn/ovn-$db.ovsschema"
        ovs central ovsdb-server "$d/$db.db" --remote="punix:$d/$db.sock" --unixctl="$d/$db.ctl" \
            -vconsole:off -vsyslog:off --detach --no-chdir --pidfile="$d/$db.pid" --log-file="$d/$db.log"
    done
    nb init
    daemon central ovn-northd --ovnnb-db="unix:$d/nb.sock" --ovnsb-db="unix:$d/sb.sock"
}

# ovs_port HOST BRIDGE IF [ovs-vsctl arguments]. The userspace datapath only listens on IF: the
# host's own stack still gets every frame, and must be kept from answering ARP there.
ovs_port() {
    ipn "$1" link set "$3" arp off
    vsctl "$1" add-port "${@:2}"
}
ovs_bridge() { vsctl "$1" add-br "$2" -- set bridge "$2" datapath_type=netdev; }

# ovn_host NAME TUNNEL_ADDRESS
ovn_host() {
    ns_add "$1"
    wire ul "$1" eth0
    ovn_chassis "$@"
}

# ovn_chassis HOST TUNNEL_ADDRESS, which is reached through eth0.
ovn_chassis() {
    local d=$LAB/$1
    mkdir "$d"
    ovsdb-tool create "$d/conf.db" /usr/share/openvswitch/vswitch.ovsschema
    daemon "$1" ovsdb-server "$d/conf.db" --remote="punix:$d/db.sock"
    # With its flow cache, the userspace datapath drops a few tunnelled packets whenever any link comes or goes.
    vsctl "$1" --no-wait init -- set open . other_config:flow-limit=0 external_ids:{system-id="$1",hostname="$1"} \
        external_ids:{ovn-remote="unix:$LAB/central/sb.sock",ovn-encap-type=geneve} \
        external_ids:{ovn-encap-ip="$2",ovn-bridge-datapath-type=netdev}
    # Open vSwitch 3.1.0 now and then fails an assertion in its userspace conntrack. Deployments restart it this way too.
    daemon "$1" ovs-vswitchd --monitor
    # Userspace tunnels end only at an address that is on an OVS bridge.
    ovs_bridge "$1" br-phy
    ovs_port "$1" br-phy eth0
    ipn "$1" addr add "$2/24" dev br-phy
    ipn "$1" link set br-phy up
    daemon "$1" ovn-controller
    sb wait-until chassis "$1"
    vsctl "$1" wait-until bridge br-int
}

# ovn_provider HOST: map the physical network "phys" to the physical switch "ext".
ovn_provider() {
    wire ext "$1" eth1
    ovn_uplink "$1"
}
ovn_uplink() {
    ovs_bridge "$1" br-ex
    ovs_port "$1" br-ex eth1 -- set open . external_ids:ovn-bridge-mappings=phys:br-ex
}

# Makes this shell the controller, on the management network, and puts a machine on the external one.
controller_and_outside() {
    hostname controller
    ip link set lo up
    ip netns attach lab-controller $$
    wire mg controller eth0
    ip addr add 192.0.2.10/24 dev eth0
    ns_add outside
    wire ext outside eth0
    ipn outside addr add 203.0.113.1/24 dev eth0
}
