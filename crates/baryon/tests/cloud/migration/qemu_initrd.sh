# shellcheck shell=bash
# Packs a guest that connects to $peer and echoes what it gets. $1 is the kernel's folder, and $2 an empty one.
set -euo pipefail
kernel=$1
cd "$2"
mkdir -p tree/{bin,modules}
cp "$kernel/../busybox" tree/bin/
n=10
modprobe -d "$kernel" -S "$(cat "$kernel/version")" -C /dev/null --show-depends -a virtio_pci virtio_net |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
    while read -r module; do cp "$module" "tree/modules/$((n++))-${module##*/}"; done
cat >tree/init <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
ip link set eth0 mtu "$mtu" up
ip address add "$address" dev eth0
until nc "$peer" 7 -e /bin/cat; do sleep 1; done
END
chmod +x tree/init
(cd tree && find . | cpio --quiet -o -H newc) >initrd
