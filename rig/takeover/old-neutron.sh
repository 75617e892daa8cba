# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154  # single quotes hold what a unit expands; the lab's script sets the rest
# Neutron 25 with its own Linux bridge, DHCP, L3 and metadata agents.

NEUTRON_URL=http://192.0.2.10:9695
AGENT_FILES=(--config-file=/etc/neutron/{neutron.conf,plugins/ml2/linuxbridge_agent.ini,metadata_agent.ini})

# old_neutron DATABASE_URL TRANSPORT_URL [SETTING...]
old_neutron() {
    local venv=$rig_home/old-neutron kind
    mkdir -p /etc/neutron /run/neutron
    cp "$venv/etc/neutron/api-paste.ini" /etc/neutron
    printf '%s\n' '[DEFAULT]' bind_host=192.0.2.10 bind_port=9695 api_paste_config=/etc/neutron/api-paste.ini "transport_url=$2" \
        rpc_response_timeout=300 state_path=/run/neutron core_plugin=ml2 service_plugins=router,port_forwarding \
        api_workers=1 rpc_workers=1 rpc_state_report_workers=0 dhcp_agents_per_network=2 dns_domain=lab.test. \
        interface_driver=linuxbridge metadata_workers=0 \
        '[experimental]' linuxbridge=true '[database]' "connection=$1" '[oslo_concurrency]' lock_path=/run/neutron/lock \
        '[agent]' root_helper=env '[ml2]' type_drivers=flat,vlan,vxlan tenant_network_types=vxlan \
        mechanism_drivers=linuxbridge,l2population extension_drivers=port_security,dns \
        '[ml2_type_vxlan]' vni_ranges=1:1000 '[vxlan]' l2_population=true '[securitygroup]' firewall_driver=iptables \
        "${@:3}" >/etc/neutron/neutron.conf
    [[ -z ${LAB_NEUTRON_CONF:-} ]] || cat "$LAB_NEUTRON_CONF" >>/etc/neutron/neutron.conf
    unit neutron-server "$venv/bin/neutron-server" --config-file /etc/neutron/neutron.conf
    for kind in linuxbridge dhcp l3 metadata; do
        unit "neutron-$kind-agent" env "PATH=$venv/bin:\$PATH" "neutron-$kind-agent" "${AGENT_FILES[@]}"
    done
    "$venv/bin/neutron-db-manage" --config-file /etc/neutron/neutron.conf upgrade heads >"$LAB/manage.log" 2>&1
    systemctl enable --now neutron-server
    # An agent whose first call finds no queue waits minutes for the answer.
    await 300 slowly curl -fs -m 60 "$NEUTRON_URL"
    await 300 slowly pgrep -f 'neutron-server: rpc worker'
}

# old_agents HOST TUNNEL_ADDRESS SECRET KIND...
old_agents() {
    local kind
    on "$1" sysctl -qw net.ipv6.conf.default.disable_ipv6=0 net.bridge.bridge-nf-call-{ip,ip6,arp}tables=1
    at "$1" mkdir -p /etc/neutron/plugins/ml2 /run/neutron
    # shellcheck disable=SC2094  # the host has its own
    put "$1" /etc/neutron/neutron.conf </etc/neutron/neutron.conf
    printf '%s\n' '[linux_bridge]' physical_interface_mappings=phys:eth1 '[vxlan]' "local_ip=$2" |
        put "$1" /etc/neutron/plugins/ml2/linuxbridge_agent.ini
    printf '%s\n' '[DEFAULT]' nova_metadata_host=192.0.2.10 "metadata_proxy_shared_secret=$3" |
        put "$1" /etc/neutron/metadata_agent.ini
    for kind in "${@:4}"; do at "$1" systemctl enable --now "neutron-$kind-agent"; done
}

has_none_of_neutrons() {
    ! at "$1" bash -c 'iptables-save; ip6tables-save; ebtables-save; ipset list -name; ip netns; ps -eo stat,comm | grep -v ^Z
        ip -all netns exec sh -c "iptables-save; ip -o link"' | grep -E 'neutron|NIPv|qdhcp| ha-|dnsmasq|haproxy|keepalived'
}
