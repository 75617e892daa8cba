# shellcheck shell=bash
# shellcheck disable=SC2154  # scripts/whole-nova sets them
# Tempest's scenarios, on a cloud with no guest yet.

job_tempest() {
    wire ext controller eth1
    ip addr add 203.0.113.2/24 dev eth1
    mkdir -p /etc/tempest "$LAB/tempest"
    cat >/etc/tempest/tempest.conf <<EOF
[DEFAULT]
log_file = $LAB/tempest/log
[oslo_concurrency]
lock_path = /var/tmp
[auth]
admin_username = admin
admin_password = secret
admin_project_name = admin
admin_domain_name = Default
[identity]
uri_v3 = $OS_AUTH_URL
[compute]
$(api GET 9292/v2/images?name=guest | jq -r '.images[0].id | "image_ref = \(.)\nimage_ref_alt = \(.)"')
flavor_ref = 1
flavor_ref_alt = 2
min_compute_nodes = 2
max_microversion = latest
[compute-feature-enabled]
resize = true
block_migration_for_live_migration = true
[network]
public_network_id = $(net networks?name=public '.networks[0].id')
floating_network_name = public
[network-feature-enabled]
api_extensions = $(net extensions '[.extensions[].alias] | join(",")')
port_security = true
[validation]
image_ssh_user = root
[service_available]
cinder = false
swift = false
horizon = false
neutron = true
EOF
    local tests
    read -ra tests <<<"${LAB_TEMPEST:-scenario.test_network_basic_ops api.compute.admin.test_live_migration}"
    python -m unittest -v "${tests[@]/#/tempest.}" >"$LAB/tempest/out" 2>&1 || failures=$((failures + 1))
    grep -E '^(FAIL|ERROR|OK|Ran)' "$LAB/tempest/out"
}
