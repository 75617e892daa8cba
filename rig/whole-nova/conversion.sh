# shellcheck shell=bash
# The steps of docs/conversion.md that two labs share. The caller restarts the server and the agents.

configure_conversion() {
    ovn_central
    printf '%s\n' '[DEFAULT]' global_physnet_mtu=1508 '[ml2]' mechanism_drivers=linuxbridge,ovn convert_to_ovn=true \
        physical_network_mtus=phys:1500 '[linux_bridge]' vif_type=tap '[ovn]' ovn_metadata_enabled=true \
        "ovn_nb_connection=unix:$LAB/central/nb.sock" "ovn_sb_connection=unix:$LAB/central/sb.sock" >>/etc/baryon/server.conf
}

has_no_bridge() { [[ -z $(ipn "$1" link show type bridge) ]]; }

# make_chassis HOST ADDRESS, of an empty Linux bridge host whose agent has stopped.
make_chassis() {
    ipn "$1" addr flush dev eth0
    ovn_chassis "$1" "$2"
    ovn_uplink "$1"
    ovs_bridge "$1" br-overlay
    vsctl "$1" set open . external_ids:ovn-bridge-mappings=phys:br-ex,baryon-overlay:br-overlay \
        external_ids:ovn-cms-options=enable-chassis-as-gw
    printf '%s\n' '[baryon]' backend=ovn run_routers=false take_over=false '[ovs]' plug_taps=true \
        "ovsdb_connection=unix:$LAB/$1/db.sock" | at "$1" tee -a /etc/baryon/agent.conf >/dev/null
}

# is_chassis HOST [OPTION OF baryon...]
is_chassis() {
    baryon convert status --json "${@:2}" | jq -e --arg host "$1" '.obstacles == [] and any(.hosts[]; .host == $host and .backend == "ovn")'
}
