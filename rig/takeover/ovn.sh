# shellcheck shell=bash
# shellcheck disable=SC2016,SC2034,SC2154  # single quotes hold what a unit or jq expands; scripts/takeover has the rest
# Two OVN hosts under the rig's Neutron 29, with its metadata agents.
# shellcheck source=rig/takeover/neutron.sh
. rig/takeover/neutron.sh

neutron=neutron hosts=(h1 h2) api_url=$NEUTRON_URL

# plug HOST TAP PORT
plug() { ovs_port "$1" br-int "$2" -- set interface "$2" "external_ids:iface-id=$3"; }

old_cloud() {
    local host
    controller
    ovn_central
    for host in "${hosts[@]}"; do
        ovn_host "$host" "198.51.100.1${host#h}"
        ovn_provider "$host"
        vsctl "$host" set open . external_ids:ovn-cms-options=enable-chassis-as-gw
        wire mg "$host" eth2
        ipn "$host" addr add "192.0.2.1${host#h}/24" dev eth2
        start_host "$host"
    done
    operator '' neutron-server "openstack_cloud: ''"
    neutron_on_ovn ''
    for host in "${hosts[@]}"; do ovn_metadata_agent "$host" lab; done
    clouds_without_login dns_domain=rig.test. '[ml2]' mechanism_drivers=ovn type_drivers=local,flat,vlan,geneve,vxlan \
        tenant_network_types=geneve '[ml2_type_geneve]' vni_ranges=1:4000 '[ml2_type_vxlan]' vni_ranges=1:1000 \
        '[ml2_type_vlan]' network_vlan_ranges=physnet1:1:1000 '[quotas]' quota_{router=100,floatingip=500} \
        quota_security_group{=150,_rule=1000} '[ovn]' ovn_metadata_enabled=true dns_servers=203.0.113.53 \
        "ovn_nb_connection=unix:$LAB/central/nb.sock" "ovn_sb_connection=unix:$LAB/central/sb.sock"
    tenant geneve '' h1 h2 h2 h1
    # As Octavia's provider writes one.
    nb lb-add theirs 10.0.0.100:7 10.0.0.13:7 tcp -- ls-lb-add "neutron-$(id_of networks blue)" theirs \
        -- lr-lb-add "neutron-$(id_of routers plain)" theirs
    works "on Neutron" 120
    check "the load balancer works" await 30 balances
}

balances() { same "$(on g1 socat -t 3 - TCP:10.0.0.100:7,connect-timeout=3 <<<word)" word; }
# Each port's row, its tunnel keys and the chassis that it is on, and the rows of switches, routers and groups.
identities() {
    sb --format=csv --columns=logical_port,_uuid,datapath,tunnel_key,chassis list Port_Binding | sort
    sb --format=csv --columns=_uuid,tunnel_key list Datapath_Binding | sort
    for table in Logical_{Switch,Router}{,_Port} Port_Group NAT; do nb --bare --columns=_uuid list "$table" | sort; done
    nb --bare --columns=ha_chassis_group list Logical_Router_Port | sort
}

take_over() {
    local before
    before=$(identities)
    watch_traffic
    freeze_and_import
    check "the server waits while Neutron runs" await 10 logs controller-baryon-server 'leaving the hosts, OVN.*Neutron'
    refuse "and has written nothing" eval 'nb get NB_Global . external_ids | grep baryon'
    playbook stop.yml
    check "it adopts the database once Neutron has stopped" await 30 logs controller-baryon-server 'is in order'
    playbook hosts.yml
    api_url=$BARYON_URL
    check "rows, tunnel keys and gateways are where they were" diff <(echo "$before") <(identities)
    check "nothing is left to change" eval 'import --preview | grep "^0 changes"'
    check "the doctor finds nothing wrong" baryon doctor --os-cloud baryon
    works "on Baryon"
    check "the load balancer still works" balances
    judge_traffic takeover {stream,idle}=.alive {bridged,routed}'=.lost == 0' 'closed=.lost == .sent'
}

go_back() {
    watch_traffic
    hand_back
    works "back on Neutron" 120
    check "the load balancer works on" balances
    judge_traffic "way back" 'closed=.lost == .sent'
}
