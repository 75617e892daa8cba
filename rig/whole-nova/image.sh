# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154  # single quotes hold what a guest, a host or jq expands; scripts/whole-nova sets the rest
# The guest: Debian's kernel with BusyBox. It lets in the key that metadata gives it.

image() (
    mkdir -p /var/tmp/guest/{bin,dev,etc/dropbear,proc,root/.ssh,sys,tmp,var/run} && cd /var/tmp/guest || exit
    cp "$cache/guest/bin/busybox" /usr/sbin/dropbear bin
    ldd bin/dropbear | grep -o '/[^ ]*' | xargs cp --parents -t .
    dropbearkey -t ed25519 -f etc/dropbear/dropbear_ed25519_host_key >/dev/null 2>&1
    (cd "$cache/guest" && find lib/modules \( -name 'virtio*' -o -name '*failover.ko' \) -type f \
        -exec cp --parents -t /var/tmp/guest {} +)
    depmod -b . "$(ls lib/modules)" 2>/dev/null
    echo root:x:0:0::/root:/bin/sh >etc/passwd
    printf '#!/bin/sh\nexec "$@"\n' >bin/sudo
    printf '#!/bin/sh\nexec wget -qO- "$@"\n' >bin/curl
    cp "$parts/guest/lease" bin
    cp "$parts/guest/init" .
    chmod +x init bin/*
    find . | cpio --quiet -o -H newc >../ramdisk
    truncate -s 1M ../disk
    upload() { openstack image create --public -f value -c id --file "$@"; }
    kernel=$(upload "$cache"/guest/boot/vmlinuz-* --disk-format aki --container-format aki kernel)
    ramdisk=$(upload ../ramdisk --disk-format ari --container-format ari ramdisk)
    [[ $backend == ovn || ${jobs[*]} == *convert* ]] && offload=0 || offload=1 # the userspace datapath does not finish checksums
    local emulated='no_timer_check mitigations=off cryptomgr.notests' # On a busy machine the timer's check panics.
    upload ../disk --property={kernel_id="$kernel",ramdisk_id="$ramdisk"} \
        --property "os_command_line=console=ttyS0 quiet $emulated offload=$offload" guest
    for id in 1 2; do
        api POST 8774/v2.1/flavors "{\"flavor\": {\"id\": $id, \"name\": \"f$id\", \"vcpus\": 1, \"disk\": 1,
            \"ram\": $((128 + 32 * id))}}"
    done
)
