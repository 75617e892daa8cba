# shellcheck shell=bash
# shellcheck disable=SC2154  # scripts/whole-nova sets them
# Tempest's tests with real guests. They make their own projects, and need no other job.

scenarios='scenario.test_(network_(basic_ops|v6|advanced_server_ops)|security_groups_basic_ops)|admin.test_live_migration'

has_vlans() { ip link add link eth1 name probe type vlan id 1 2>/dev/null && ip link delete probe; }
run_tempest() (
    local top left_out=()
    cd /var/tmp || exit
    # Tempest's own file keeps each class on one worker, and IPv6's is half of the work.
    top=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    printf '%s\n' '[DEFAULT]' "top_dir=$top" "test_path=$top/tempest/test_discover" >.stestr.conf
    # It moves a router between L3 agents. The lab has some, for the job flavor, but none hosts a router of OVN's.
    [ "$backend" != ovn ] || left_out=(--exclude-regex test_router_rescheduling)
    [ "$backend" = ovn ] || has_vlans || left_out=(--exclude-regex test_live_migration_with_trunk)
    tempest run --config-file /etc/tempest/tempest.conf --concurrency 4 --regex "${LAB_TEMPEST:-$scenarios}" "${left_out[@]}" \
        >"$LAB/tempest.log" 2>&1
)
results() { sed -n 's/^{.} //p' "$LAB/tempest.log" | sort -u; }
excused() { results | grep 'Marked as unstable' | grep -v 'extension: .* is not enabled'; }
count() { results | grep -c " \.\.\. $1"; }

job_tempest() {
    wire ext controller eth1
    ip addr add 203.0.113.2/24 dev eth1
    mkdir -p /etc/tempest
    cat >/etc/tempest/tempest.conf <<EOF
[DEFAULT]
log_file = $LAB/tempest-debug.log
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
build_interval = 3
build_timeout = 900
[compute-feature-enabled]
resize = true
live_migrate_back_and_forth = true
block_migration_for_live_migration = true
[network]
public_network_id = $(net networks?name=public '.networks[0].id')
floating_network_name = public
[network-feature-enabled]
api_extensions = $(net extensions '[.extensions[].alias] | join(",")')
port_security = true
ipv6_subnet_attributes = true
[validation]
image_ssh_user = root
image_alt_ssh_user = root
[service_available]
cinder = false
swift = false
horizon = false
neutron = true
EOF
    check "no test of Tempest's fails" run_tempest
    refuse "none is skipped because it failed" excused
    results | sed 's/^/note  /'
    check "some ran: $(count ok) passed, $(count SKIPPED) skipped, $(count FAILED) failed" count ok
}
