# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154  # single quotes hold what a guest, a host or jq expands; scripts/whole-nova sets the rest
# The controller, which is this shell, and two compute hosts.

hosts=(compute-1 compute-2)
declare -A holder
# In a takeover each host's agent looks for Neutron's processes, and must not find another host's.
own_pids=()
! $from_neutron || own_pids=(--pid)
at() { nsenter --target "${holder[$1]}" --net --mount --uts "${own_pids[@]}" "${@:2}"; }
put() { at "$1" tee "$2" >/dev/null; }
spawn() { "${@:2}" >>"$LAB/$1.log" 2>&1 </dev/null & }
scratch() { for dir; do mount -t tmpfs -o mode=755 lab "$dir"; done; }

machines() {
    mkdir -p /run/{bin,etc,etc.work,python}
    cp "$BARYON" /run/bin/baryon
    local layers=$cache/$suite/usr
    ! $old_nova || layers+=:$cache/old-nova/usr
    mount -t overlay -o "lowerdir=$layers:/usr" lab /usr
    ! $old_nova || old_nova_commands
    mount -t overlay -o "lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc.work" lab /etc
    scratch /var/{lib,log,cache,tmp} /dev/shm
    # No KVM. Where only root may open it, libvirt would also probe QEMU anew at every call.
    [ ! -e /dev/kvm ] || { install -m 0 /dev/null /run/no-kvm; mount --bind /run/no-kvm /dev/kvm; }
    mkdir -p /etc/{baryon,glance,keystone,libvirt,neutron,nova,placement,rabbitmq,ssh} "$HOME"
    scratch /etc/{baryon,glance,keystone,libvirt,neutron,nova,placement,rabbitmq,ssh}
    ln -s /usr/lib/python3/dist-packages/libvirt* /run/python
    printf '%s\n' "root:*:0:0::$HOME:/bin/bash" sshd:x:1:1::/:/bin/false libvirt-qemu:x:2:2::/:/bin/false \
        nobody:x:3:3::/:/bin/false >/etc/passwd
    printf '%s\n' root:x:0: libvirt-qemu:x:2: nogroup:x:3: >/etc/group
    rm -f /etc/{hosts,nsswitch.conf,resolv.conf,shadow}
    printf '%s\n' '127.0.0.1 localhost' 192.0.2.1{'0 controller','1 compute-1','2 compute-2'} >/etc/hosts
    echo 'nameserver 127.0.0.1' >/etc/resolv.conf
    controller_and_outside
    [ "$backend" != ovn ] || ovn_central

    ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/key
    printf '%s\n' 'HostKey /etc/ssh/key' 'AuthorizedKeysFile /etc/ssh/key.pub' 'StrictModes no' \
        'Subsystem sftp internal-sftp' >/etc/ssh/sshd_config
    printf '%s\n' 'IdentityFile /etc/ssh/key' 'StrictHostKeyChecking no' 'UserKnownHostsFile /dev/null' \
        'BatchMode yes' 'ConnectTimeout 30' 'ServerAliveInterval 20' 'LogLevel error' 'KexAlgorithms curve25519-sha256' >/etc/ssh/ssh_config
    for host in "${hosts[@]}"; do
        link=eth0
        if [ "$backend" = ovn ]; then
            link=eth2 # The userspace datapath drops packets if tunnels share its link with the hosts' own traffic.
            ovn_host "$host" "198.51.100.1${host: -1}"
            ovn_provider "$host"
            vsctl "$host" set open . external_ids:ovn-cms-options=enable-chassis-as-gw
        else
            ns_add "$host"
            wire ext "$host" eth1
            [ "$backend" != routed ] || ipn "$host" addr add "203.0.113.1${host: -1}/24" dev eth1
        fi
        wire mg "$host" "$link"
        ipn "$host" addr add "192.0.2.1${host: -1}/24" dev "$link"
        # `ip netns exec` also mounts a new /sys, which keeps libvirt away from the machine's cgroups.
        ip netns exec "lab-$host" unshare --uts --mount ${own_pids:+--pid --fork --mount-proc} bash -ec "$(declare -f scratch)"'
            scratch /mnt /var/{lib,log,cache} /etc/{baryon,libvirt,neutron,nova}
            for dir in lab bin python; do mount --mkdir --bind "/run/$dir" "/mnt/$dir"; done
            mount --no-mtab --move /mnt /run
            mkdir -p /run/sshd /var/lib/nova/instances
            hostname "$0"
            touch "/run/lab/$0.up"
            while :; do sleep 3600; done' "$host" &
        holder[$host]=$!
        await 60 test -e "$LAB/$host.up"
        ! $from_neutron || holder[$host]=$(pgrep -P "${holder[$host]}")
        spawn "$host-sshd" at "$host" /usr/sbin/sshd -De
    done
}
