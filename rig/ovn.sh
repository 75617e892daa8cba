# shellcheck shell=bash
# shellcheck disable=SC2154  # the script that sources this file sets dir
# OVN's databases and northd in $dir, with two chassis that exist only as rows, unless RIG_REAL_CHASSIS is set.

export OVN_RUNDIR=$dir OVS_RUNDIR=$dir

nbctl() { ovn-nbctl --timeout=60 --db="unix:$dir/nb.sock" "$@"; }
sbctl() { ovn-sbctl --timeout=60 --db="unix:$dir/sb.sock" "$@"; }

# No ovn-controller answers for it, so its nb_cfg is set far ahead to keep the agent alive.
chassis() { # NAME IP
    [[ -z $(sbctl --bare --columns=name find Chassis_Private "name=$1") ]] || return 0
    sbctl -- --id=@e create Encap type=geneve "ip=\"$2\"" "chassis_name=$1" \
        -- --id=@c create Chassis "name=$1" "hostname=$1" encaps=@e \
        other_config:ovn-bridge-mappings='"public:br-ex,physnet1:br-vlan"' \
        other_config:ovn-cms-options=enable-chassis-as-gw other_config:datapath-type=system \
        -- create Chassis_Private "name=$1" chassis=@c nb_cfg=1000000000 \
        "nb_cfg_timestamp=$(date +%s000)" >/dev/null
}

ovn_start() {
    local db
    for db in nb sb; do
        [[ -f $dir/$db.db ]] || ovsdb-tool create "$dir/$db.db" "${RIG_OVN_SCHEMAS:-/usr/share/ovn}/ovn-$db.ovsschema"
        spawn "$dir" $db ovsdb-server "$dir/$db.db" --remote="punix:$dir/$db.sock" --unixctl="$dir/$db.ctl"
        await "$dir" $db ${db}ctl init
    done
    spawn "$dir" northd ovn-northd --ovnnb-db="unix:$dir/nb.sock" --ovnsb-db="unix:$dir/sb.sock" \
        --unixctl="$dir/northd.ctl"
    [[ -z ${RIG_REAL_CHASSIS:-} ]] || return 0
    chassis compute-1 192.0.2.1
    chassis compute-2 192.0.2.2
}
