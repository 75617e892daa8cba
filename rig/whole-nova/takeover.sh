# shellcheck shell=bash
# shellcheck disable=SC2016,SC2034,SC2154  # single quotes hold what jq expands; scripts/whole-nova has the rest
# A cloud that starts on Neutron, and the jobs that take it over.
# shellcheck source=rig/takeover/steps.sh
. rig/takeover/steps.sh
# shellcheck source=/dev/null
. "rig/takeover/$neutron.sh"

fetch_neutron() {
    scripts/install demo ovn rig old-neutron
    for part in ansible "$neutron"; do rig/install "$part"; done
}

# The catalog names a load balancer, which leads to Neutron and later to Baryon.
balance_to() {
    [[ -z ${balancer:-} ]] || { kill "$balancer"; wait "$balancer" || true; }
    spawn balancer socat TCP4-LISTEN:9696,fork,reuseaddr "TCP4:${1#http://}"
    balancer=$!
}

cloud_entry() { # NAME USER URL
    printf '%s\n' "  $1:" "    network_endpoint_override: $3" "    auth: {auth_url: '$OS_AUTH_URL', username: $2," \
        "      project_name: $2, password: secret, user_domain_id: default, project_domain_id: default}"
}

install_neutron() {
    local host logins
    export PATH=$PATH:$rig_home/$neutron/bin PYTHONPATH=$LAB/python OS_CLIENT_CONFIG_FILE=$LAB/clouds.yaml
    { echo clouds:; cloud_entry neutron admin "$NEUTRON_URL"; cloud_entry member demo "$NEUTRON_URL"
      cloud_entry baryon admin "$BARYON_URL"; } >"$OS_CLIENT_CONFIG_FILE"
    verify_as=(--member-cloud member)
    configure_baryon
    printf '%s\n' '[DEFAULT]' bind_port=9697 >>/etc/baryon/server.conf
    logins=$(printf '%s\n' '[DEFAULT]' auth_strategy=keystone notify_nova_on_port_{status,data}_changes=true
        login keystone_authtoken nova; login nova nova)
    if [[ $backend == ovn ]]; then
        printf '%s\n' '[DEFAULT]' dns_domain=rig.test. '[ml2]' type_drivers=flat,vlan,geneve,vxlan '[ml2_type_geneve]' vni_ranges=1:4000 \
            '[ml2_type_vxlan]' vni_ranges=1:1000 '[ml2_type_vlan]' network_vlan_ranges=physnet1:1:1000 >>/etc/baryon/server.conf
        operator '' neutron-server
        neutron_on_ovn "$logins"
        for host in "${hosts[@]}"; do ovn_metadata_agent "$host" METADATA_SECRET; done
    else
        printf '%s\n' '[DEFAULT]' dns_domain=lab.test. >>/etc/baryon/server.conf
        operator "${hosts[*]}" neutron-server
        mariadb --no-defaults -S /run/db.sock -e 'CREATE DATABASE neutron'
        old_neutron mysql+pymysql://root@127.0.0.1/neutron rabbit://guest:guest@controller "$logins"
        for host in "${hosts[@]}"; do
            old_agents "$host" "192.0.2.1${host: -1}" METADATA_SECRET linuxbridge dhcp l3 metadata
        done
    fi
    balance_to "$NEUTRON_URL"
    await 600 slowly net agents "[.agents[] | select(.alive)] | length == $([[ $backend == ovn ]] && echo 4 || echo 8)"
}

switch() {
    freeze_and_import
    if [[ $backend == ovn ]]; then playbook stop.yml; playbook hosts.yml; else playbook hosts.yml; playbook stop.yml; fi
    balance_to "$BARYON_URL"
    await 60 net agents .
    well "taken over"
}
job_takeover() {
    rehearse
    pinged takeover switch
    check "the doctor finds no error" baryon doctor
}

oldest_service() { mariadb --no-defaults -S /run/db.sock -Ne 'SELECT MIN(version) FROM nova.services WHERE topic IS NOT NULL'; }
is_newer_than() { (($(oldest_service) > $1)); }
interface_of_web() { at "$(host_of web)" virsh dumpxml "$(server web .id)" | grep -o "<interface type='[a-z]*'"; }
job_rebind() {
    local host
    [[ $backend == linuxbridge ]] || return 0
    check "web is still on a bridge of Nova's" same "$(net "ports/$port" '.port."binding:vif_type"')" bridge
    for host in "${hosts[@]}"; do
        printf '%s\n' '[linux_bridge]' host_vif_type=tap | at "$host" tee -a /etc/baryon/agent.conf >/dev/null
        at "$host" systemctl restart baryon-agent
    done
    pinged rebind check "its bindings become tap" await 30 slowly env OS_USERNAME=baryon OS_PROJECT_NAME=service baryon rebind
    check "no guest's port is left as bridge" net 'ports?device_owner=compute:nova' 'all(.ports[]; ."binding:vif_type" == "tap")'
    well rebound
}

# From Nova 26 to 34 in one step, with the guests running. The old one could not plug a tap under this libvirt.
job_upgrade() {
    local host version
    [[ $backend == linuxbridge ]] || return 0
    version=$(oldest_service)
    # The lab has its own PID namespace, so these are all its own.
    pkill -KILL -f '/run/bin/(nova-|privsep-helper)'
    rm /run/bin/{nova-*,privsep-helper}
    hash -r
    old_nova=false
    cp "$cache/python/etc/nova/api-paste.ini" /etc/nova
    for host in "${hosts[@]}"; do
        at "$host" tee -a /etc/nova/nova.conf <<<$'[workarounds]\ndisable_compute_service_check_for_ffu = true' >/dev/null
    done
    printf '%s\n' '[workarounds]' 'disable_compute_service_check_for_ffu = true' >>/etc/nova/nova.conf
    check "Nova's databases are upgraded" sh -ec 'nova-manage api_db sync; nova-manage db sync'
    nova-manage db online_data_migrations >>"$LAB/nova-manage.log" 2>&1 || (($? == 1))
    nova_controller
    for host in "${hosts[@]}"; do nova_compute "$host"; done
    await 300 slowly is_newer_than "$version"
    answers 8774
    answers 8775
    well "Nova 34"
    pinged "first migration as tap" move "$(other)"
    check "after a move libvirt leaves the tap to Baryon" same "$(interface_of_web)" "<interface type='ethernet'"
}
