#!/bin/sh
# shellcheck disable=SC2154,SC2086 # udhcpc passes the lease in variables, and lists as words
# Applies a lease as a cloud image would, and prints it.
case $1 in bound | renew) ;; *) exit 0 ;; esac
set -e
[ -z "$mtu" ] || ip link set "$interface" mtu "$mtu"
ip address replace "$ip/$mask" dev "$interface"
if [ -n "$staticroutes" ]; then
    # With classless routes, a client must ignore the router option (RFC 3442).
    set -- $staticroutes
    while [ $# -ge 2 ]; do
        if [ "$2" = 0.0.0.0 ]; then
            ip route replace "$1" dev "$interface"
        else
            ip route replace "$1" via "$2" dev "$interface" onlink
        fi
        shift 2
    done
elif [ -n "$router" ]; then
    ip route replace default via "${router%% *}" dev "$interface" onlink
fi
if [ -e /etc/resolv.conf ]; then
    # The machine has a file of its own there.
    {
        [ -z "$domain" ] || echo "search $domain"
        for server in $dns; do echo "nameserver $server"; done
    } >/etc/resolv.conf
fi
env
