# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154  # the lab's script has the rest
# The rig's Neutron 29, on the lab's OVN, with its metadata agents.

NEUTRON_URL=http://127.0.0.1:15696 neutron_conf=$LAB/neutron/neutron.conf

# neutron_on_ovn [SETTING...]
neutron_on_ovn() {
    export RIG_STATE=$LAB RIG_NEUTRON_WORKERS=1 RIG_REAL_CHASSIS=1 RIG_NEUTRON_CONF=/etc/neutron/neutron.conf
    cp "$rig_home/neutron/etc/neutron/api-paste.ini" /etc/neutron
    printf '%s\n' '[ovn]' dns_servers=203.0.113.53 "ovn_nb_connection=unix:$LAB/central/nb.sock" \
        "ovn_sb_connection=unix:$LAB/central/sb.sock" "$@" >/etc/neutron/neutron.conf
    cat >"$LAB/units/neutron-server" <<END
trap 'for part in api periodic maintenance; do kill "\$(cut -d" " -f1 $LAB/neutron/\$part.pid)"; done
    while pgrep -f "neutron.wsgi|neutron-periodic|neutron-ovn-maintenance" >/dev/null; do sleep 0.2; done; exit' TERM
$PWD/rig/neutron start noauth
sleep infinity & wait
END
    unit neutron-ovn-metadata-agent env "PATH=$rig_home/neutron/bin:\$PATH" \
        neutron-ovn-metadata-agent --config-file /etc/neutron/neutron_ovn_metadata_agent.ini
    systemctl enable --now neutron-server
    await 600 slowly curl -fs "$NEUTRON_URL"
}

# ovn_metadata_agent HOST SECRET
ovn_metadata_agent() {
    at "$1" mkdir -p /run/neutron
    printf '%s\n' '[DEFAULT]' state_path=/run/neutron nova_metadata_host=192.0.2.10 "metadata_proxy_shared_secret=$2" \
        metadata_workers=0 '[agent]' root_helper=env '[ovs]' "ovsdb_connection=unix:$LAB/$1/db.sock" \
        '[ovn]' "ovn_sb_connection=unix:$LAB/central/sb.sock" | put "$1" /etc/neutron/neutron_ovn_metadata_agent.ini
    at "$1" systemctl enable --now neutron-ovn-metadata-agent
}
