# shellcheck shell=bash
# shellcheck disable=SC2016,SC2034,SC2154  # single quotes hold what a unit expands; the lab's script sets the rest
# The steps of docs/takeover.md. The lab's own are the stand-in for systemctl, and how Ansible reaches a host.

BARYON_URL=http://192.0.2.10:9697 verify_as=()
unit() { echo "exec ${*:2}" >"$LAB/units/$1"; }

# operator NETWORK_NODES NEUTRON_SERVICES [VARIABLE...]: what an operator prepares. Needs clouds.yaml and server.conf.
operator() {
    local host
    mkdir -p "$LAB"/{python,units}
    install rig/takeover/systemctl /run/bin
    unit baryon-server baryon serve --config-file /etc/baryon/server.conf
    unit baryon-agent setpriv --bounding-set \
        "-all$(sed -n 's/^CapabilityBoundingSet=CAP_\(.*\)/,+\L\1/p' packaging/baryon-agent.service | tr -d '\n')" \
        baryon agent --config-file /etc/baryon/agent.conf
    {
        printf '%s\n' '[neutron_servers]' 'controller ansible_python_interpreter=/usr/bin/python3' '[compute_nodes]'
        # A host has no login of the operator's.
        for host in "${hosts[@]}"; do
            printf '#!/bin/sh\nunset OS_AUTH_URL OS_USERNAME OS_PROJECT_NAME OS_PASSWORD\nexec nsenter --target %s --net --mount --uts --pid /usr/bin/python3 "$@"\n' \
                "${holder[$host]}" | install /dev/stdin "/run/bin/python-$host"
            echo "$host ansible_python_interpreter=/run/bin/python-$host"
        done
        echo '[network_nodes]'
        tr ' ' '\n' <<<"$1"
    } >"$LAB/inventory"
    printf '%s\n' "backend: $backend" "baryon_url: $BARYON_URL" "agent_state_path: /run/baryon" \
        "neutron_services: [$2]" "neutron_modules: $LAB/python" \
        "ansible_remote_tmp: $LAB/ansible" "${@:3}" >"$LAB/cloud.yml"
}

playbook() {
    local log=$LAB/${1%.yml}.log
    ANSIBLE_HOME=$LAB/ansible ANSIBLE_LOCAL_TEMP=$LAB/ansible ANSIBLE_PIPELINING=true "$rig_home/ansible/bin/ansible-playbook" -c local \
        -i "$LAB/inventory" -e "@$LAB/cloud.yml" "takeover/$1" "${@:2}" </dev/null >>"$log" 2>&1 || { tail -n 20 "$log"; return 1; }
}

import() { baryon import --os-cloud neutron --config-file /etc/baryon/server.conf "$@" 2>&1 | tee -a "$LAB/import.log"; }
# ask_neutron [BODY]: lists its networks, or makes one.
ask_neutron() { curl -fsS -H "X-Auth-Token: ${token:-}" ${1:+--json "$1"} "$NEUTRON_URL/v2.0/networks"; }
logs() { grep -q "$2" "$LAB/$1.log"; }

rehearse() {
    check "a dry run says that the cloud can move" import --dry-run
    check "it is imported" import
    check "both APIs agree" import --verify "${verify_as[@]}"
    [[ $backend != ovn ]] || check "a server would change OVN" import --preview
}

# Up to the hosts' step. On OVN the server then waits, for Neutron is still there.
freeze_and_import() {
    playbook freeze.yml
    await 600 slowly ask_neutron
    refuse "the frozen API takes no write" ask_neutron '{"network": {"project_id": "any"}}'
    check "the final import passes" import --final
    check "both APIs still agree" import --verify "${verify_as[@]}"
    systemctl enable --now baryon-server
    await 60 curl -s "$BARYON_URL"
}

hand_back() {
    systemctl disable --now baryon-server
    playbook thaw.yml
    api_url=$NEUTRON_URL
    await 600 slowly ask_neutron
    [[ $backend != ovn ]] || check "Neutron puts its own rows back" \
        neutron-ovn-db-sync-util --config-file "$neutron_conf" --ovn-neutron_sync_mode repair
    playbook back.yml
}

# For a lab without Keystone.
clouds_without_login() {
    export OS_CLIENT_CONFIG_FILE=$LAB/clouds.yaml
    printf '%s\n' clouds: "  neutron: {auth_type: none, endpoint: '$NEUTRON_URL'}" \
        "  baryon: {auth_type: none, endpoint: '$BARYON_URL'}" >"$OS_CLIENT_CONFIG_FILE"
    printf '%s\n' '[DEFAULT]' auth_strategy=noauth bind_host=192.0.2.10 bind_port=9697 "state_path=$LAB/baryon" \
        "$@" >/etc/baryon/server.conf
}
