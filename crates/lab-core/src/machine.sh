# shellcheck shell=sh
# The first process of a lab machine; $1 is the machine's name. When it ends, the kernel ends all the others.
set -eu

# A /run of its own, but for /run/lab, which all machines of one lab share.
if [ "$2" = first ]; then
    mount -t tmpfs -o mode=755 run /run
    mkdir /run/lab
else
    cd /run/lab
    mount -t tmpfs -o mode=755 run /run
    mkdir /run/lab
    mount --no-canonicalize --bind . /run/lab
    cd /
fi
mkdir -p "/run/lab/$1"

# A resolv.conf of its own, for a DHCP client to write.
resolver=$(readlink -m /etc/resolv.conf)
case $resolver in
/run/*) mkdir -p "${resolver%/*}" && : >"$resolver" ;;
*) : >/run/resolv.conf && { [ ! -e "$resolver" ] || mount --bind /run/resolv.conf "$resolver"; } ;;
esac

mount -t sysfs sysfs /sys 2>/dev/null || true # a container may forbid it, and little depends on it
busybox hostname "$1"
ip link set lo up
echo ready

# The lab holds the other end of this input. While the shell waits, it also reaps orphans.
cat >/dev/null
exit 0
