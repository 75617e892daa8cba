# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154  # single quotes hold what a guest, a host or jq expands; scripts/whole-nova sets the rest
# OpenStack, as its own guides install it.

api() { # METHOD URL [BODY], as the administrator
    curl -sS --fail-with-body -m 120 -X "$1" "http://controller:$2" -H "X-Auth-Token: $token" \
        -H 'OpenStack-API-Version: compute latest' -H 'Content-Type: application/json' ${3:+-d "$3"}
}
make_id() { api POST "5000/v3/$1s" "{\"$1\": {$2}}" | jq -er ".$1.id"; }
account() { # USER PROJECT_ID ROLE...
    local user role
    user=$(make_id user "\"name\": \"$1\", \"password\": \"secret\"")
    for role in "${@:3}"; do
        api PUT "5000/v3/projects/$2/users/$user/roles/$(api GET "5000/v3/roles?name=$role" | jq -r '.roles[0].id')"
    done
}
endpoint() { # TYPE PORT/PATH
    local service
    service=$(make_id service "\"name\": \"$1\", \"type\": \"$1\"")
    make_id endpoint "\"service_id\": \"$service\", \"region_id\": \"RegionOne\", \"interface\": \"public\",
        \"url\": \"http://controller:$2\"" >/dev/null
}
login() { # SECTION USER
    printf '%s\n' "[$1]" auth_type=password "auth_url=$OS_AUTH_URL" "username=$2" password=secret project_name=service \
        {user,project}_domain_id=default region_name=RegionOne
}
database() { printf '%s\n' "[$1]" "connection=mysql+pymysql://root@127.0.0.1/$2"; }
wsgi() { # MODULE PORT
    spawn "$1" python -c 'import importlib, sys
module, port = sys.argv.pop(1), int(sys.argv.pop(1))
application = importlib.import_module(module).application
from cheroot.wsgi import Server
server = Server(("0.0.0.0", port), application, timeout=600)
server.keep_alive_conn_limit = 0  # it takes the end of a chunked upload for the next request
server.safe_start()' "$@"
}
answers() { await 600 curl -s -m 60 "http://controller:$1"; }

nova_conf() { # ADDRESS
    cat <<EOF
[DEFAULT]
debug = true
my_ip = $1
transport_url = rabbit://guest:guest@controller
state_path = /var/lib/nova
compute_driver = libvirt.LibvirtDriver
rpc_response_timeout = 180
service_down_time = 180
shutdown_timeout = 0
osapi_compute_workers = 1
metadata_workers = 1
[conductor]
workers = 1
[scheduler]
workers = 1
[vnc]
enabled = false
[libvirt]
virt_type = qemu
cpu_mode = none
wait_soft_reboot_seconds = 1
[workarounds]
disable_deep_image_inspection = true
[oslo_concurrency]
lock_path = /var/lib/nova
[nova_sys_admin]
helper_command = privsep-helper
[vif_plug_linux_bridge_privileged]
helper_command = privsep-helper
[vif_plug_ovs_privileged]
helper_command = privsep-helper
$(login service_user nova)
send_service_user_token = true
$(login placement nova)
$(login neutron nova)
service_metadata_proxy = true
metadata_proxy_shared_secret = METADATA_SECRET
EOF
}

old_nova_commands() { # They come before the new Nova's on PATH.
    local command
    for command in api compute conductor manage scheduler; do
        printf '%s\n' '#!/usr/bin/python3' "from nova.cmd.$command import main" 'raise SystemExit(main())' >"/run/bin/nova-$command"
        chmod +x "/run/bin/nova-$command"
    done
    ln -s /usr/bin/privsep-helper /run/bin
}

controller() {
    local sql=(mariadb --no-defaults -S /run/db.sock) syncs=() name
    echo 'loopback_users = none' >/etc/rabbitmq/rabbitmq.conf
    spawn rabbitmq env RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+S 1 +sbwt none +sbwtdcpu none +sbwtdio none' \
        /usr/lib/rabbitmq/bin/rabbitmq-server
    mariadb-install-db --no-defaults --datadir=/var/lib/db --user=root >"$LAB/mariadb.log" 2>&1
    spawn mariadb mariadbd --no-defaults --datadir=/var/lib/db --user=root --socket=/run/db.sock --skip-grant-tables \
        --bind-address=127.0.0.1 --character-set-server=utf8mb3 --max-connections=500
    await 120 "${sql[@]}" -e "$(printf 'CREATE DATABASE %s;' keystone glance placement nova{,_api,_cell0})"

    { database database keystone
      printf '%s\n' '[cache]' backend=oslo_cache.dict '[identity]' password_hash_rounds=4 '[token]' expiration=86400
    } >/etc/keystone/keystone.conf
    { database placement_database placement; login keystone_authtoken nova; } >/etc/placement/placement.conf
    { printf '%s\n' '[DEFAULT]' enabled_backends=file:file '[glance_store]' default_backend=file '[file]' \
          filesystem_store_datadir=/var/lib/glance '[paste_deploy]' flavor=keystone \
          '[image_format]' require_image_format_match=false
      database database glance; login keystone_authtoken nova
    } >/etc/glance/glance-api.conf
    { nova_conf 192.0.2.10; database database nova; database api_database nova_api; login keystone_authtoken nova
    } >/etc/nova/nova.conf
    cp "$cache/python/etc/glance/glance-api-paste.ini" /etc/glance
    cp "$cache/python/etc/nova/api-paste.ini" /etc/nova
    ! $old_nova || cp /usr/share/nova-common/api-paste.ini /etc/nova

    spawn nova-manage sh -ec 'nova-manage api_db sync; nova-manage cell_v2 map_cell0
        nova-manage cell_v2 create_cell; nova-manage db sync'
    syncs+=($!)
    spawn manage sh -ec 'for verb in db_sync "fernet_setup --keystone-user root --keystone-group root" \
        "bootstrap --bootstrap-password secret --bootstrap-region-id RegionOne --bootstrap-public-url $OS_AUTH_URL
            --bootstrap-internal-url $OS_AUTH_URL"; do keystone-manage $verb; done
        placement-manage db sync; glance-manage db_sync'
    syncs+=($!)
    for name in "${syncs[@]}"; do wait "$name" || die "a database was not made: $(tail "$LAB"/*manage.log)"; done
    wsgi keystone.wsgi.api 5000
    wsgi placement.wsgi.api 8778
    answers 5000
    token=$(openstack token issue -f value -c id)
    name=$(make_id project '"name": "service"')
    account nova "$name" admin service
    account demo "$(make_id project '"name": "demo"')" member
    endpoint placement 8778
    endpoint image 9292
    endpoint compute 8774/v2.1
    wsgi glance.wsgi.api 9292
    await 300 listening controller 5672
    nova_controller
}

nova_controller() {
    if $old_nova; then
        spawn nova-api nova-api
    else
        wsgi nova.wsgi.osapi_compute 8774
        wsgi nova.wsgi.metadata 8775
    fi
    spawn nova-conductor nova-conductor
    spawn nova-scheduler nova-scheduler
}

nova_compute() { spawn "$1-nova" at "$1" env PYTHONPATH=/run/python nova-compute; }
computes() {
    for host in "${hosts[@]}"; do
        printf '%s\n' listen_tls=0 listen_tcp=1 'auth_tcp="none"' 'auth_unix_ro="none"' 'auth_unix_rw="none"' \
            "host_uuid=\"$(cat /proc/sys/kernel/random/uuid)\"" | put "$host" /etc/libvirt/libvirtd.conf
        printf '%s\n' 'security_driver="none"' 'cgroup_controllers=[]' 'namespaces=[]' remember_owner=0 |
            put "$host" /etc/libvirt/qemu.conf
        spawn "$host-libvirt" at "$host" virtlogd
        spawn "$host-libvirt" at "$host" libvirtd --listen
        { nova_conf "192.0.2.1${host: -1}"; printf '%s\n' '[os_vif_ovs]' "ovsdb_connection=unix:$LAB/$host/db.sock" \
            "per_port_bridge=$port_bridges"; } |
            put "$host" /etc/nova/nova.conf
        await 120 at "$host" virsh version
        nova_compute "$host"
    done
}
hypervisors() { nova-manage cell_v2 discover_hosts && api GET 8774/v2.1/os-hypervisors | jq -e '.hypervisors[1]'; }
