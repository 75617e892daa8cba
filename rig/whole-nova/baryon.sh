# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154  # single quotes hold what a guest, a host or jq expands; scripts/whole-nova sets the rest
# Baryon, by docs/install.md.

member() { OS_USERNAME=demo OS_PROJECT_NAME=demo openstack "$@"; }
baryon_server() { spawn baryon baryon serve --config-file /etc/baryon/server.conf; }
baryon_agent() {
    spawn "$1-baryon" at "$1" setpriv --bounding-set -all,+net_admin,+net_raw,+sys_admin,+net_bind_service,+sys_nice,+kill \
        baryon agent --config-file /etc/baryon/agent.conf
}
configure_baryon() {
    openstack user create --password secret baryon
    openstack role add --user baryon --project service service
    openstack service create --name baryon network
    for name in public internal; do openstack endpoint create --region RegionOne network $name http://controller:9696; done
    printf '%s\n' '[DEFAULT]' state_path=/var/lib/baryon bind_host=0.0.0.0 debug=true \
        '[keystone_authtoken]' "auth_url=$OS_AUTH_URL" username=baryon password=secret project_name=service \
        '[nova]' "auth_url=$OS_AUTH_URL" username=nova password=secret project_name=service >/etc/baryon/server.conf
    [ "$backend" != ovn ] || printf '%s\n' '[ml2]' mechanism_drivers=ovn type_drivers=flat,vlan,geneve \
        tenant_network_types=geneve '[ovn]' ovn_metadata_enabled=true "per_port_bridge=$port_bridges" \
        "ovn_nb_connection=unix:$LAB/central/nb.sock" "ovn_sb_connection=unix:$LAB/central/sb.sock" \
        '[service_providers]' service_provider=L3_ROUTER_NAT:linux:linux >>/etc/baryon/server.conf
    [ "$backend" != routed ] || printf '%s\n' '[ml2]' mechanism_drivers=routed >>/etc/baryon/server.conf
    ! $old_nova || printf '%s\n' '[linux_bridge]' vif_type=bridge >>/etc/baryon/server.conf
    baryon config check --config-file /etc/baryon/server.conf --for serve
}

install_baryon() {
    configure_baryon
    baryon_server
    answers 9696
    for host in "${hosts[@]}"; do
        {
            printf '%s\n' '[DEFAULT]' "host=$host" nova_metadata_host=controller metadata_proxy_shared_secret=METADATA_SECRET \
                '[baryon]' server_url=http://controller:9696 "token=$(baryon credential issue agent "$host")"
            if [ "$backend" = ovn ]; then printf '%s\n' backend=ovn '[ovs]' "ovsdb_connection=unix:$LAB/$host/db.sock" \
                "per_port_bridge=$port_bridges"
            elif [ "$backend" = routed ]; then printf '%s\n' backend=routed '[routed]' physical_networks=phys interfaces=eth1 \
                "local_ips=203.0.113.1${host: -1}"
            else printf '%s\n' '[linux_bridge]' physical_interface_mappings=phys:eth1 '[vxlan]' "local_ip=192.0.2.1${host: -1}"
            fi
        } | put "$host" /etc/baryon/agent.conf
        baryon_agent "$host"
    done
}

furnish() {
    if [ "$backend" = routed ]; then routed_network; else networks_with_a_router; fi
    member security group rule create --protocol icmp default
    member security group rule create --protocol tcp --dst-port 22 default
    member keypair create --public-key /etc/ssh/key.pub key
}

networks_with_a_router() {
    openstack network create --external --provider-network-type flat --provider-physical-network phys public
    openstack subnet create --network public --subnet-range 203.0.113.0/24 --no-dhcp \
        --allocation-pool start=203.0.113.100,end=203.0.113.199 public
    member network create private
    member subnet create --network private --subnet-range 10.0.0.0/24 private
    member router create --external-gateway public router
    member router add subnet router private
}

routed_network() {
    openstack network create --project demo --provider-network-type flat --provider-physical-network phys private
    member subnet create --network private --subnet-range 10.0.0.0/24 private
}
