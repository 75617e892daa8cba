# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154  # single quotes hold what a host expands; scripts/takeover sets the rest
# The controller, which is this shell, and hosts that each have their own /run, /etc and processes.

declare -A holder
at() { nsenter --target "${holder[$1]}" --net --mount --uts --pid -- "${@:2}"; }
put() { at "$1" install -D /dev/stdin "$2"; }

controller() {
    mkdir -p /run/{bin,etc,etc.work,neutron} "$LAB"/{python,tmp,units}
    chmod 1777 "$LAB/tmp"
    cp "$BARYON" /run/bin/baryon
    mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc.work lab /etc
    mkdir -p /etc/{baryon,neutron}
    rm -f /etc/{hosts,resolv.conf}
    echo '127.0.0.1 localhost controller' >/etc/hosts
    echo 'nameserver 127.0.0.1' >/etc/resolv.conf
    controller_and_outside
    ipn outside link set eth0 mtu 1500
    stand_in_for_nova
}

# Its metadata service, which answers with the instance that the proxy names.
stand_in_for_nova() {
    cat >"$LAB/nova" <<'END'
while read -r name value && [ -n "$value" ]; do
    [ "${name,,}" != x-instance-id: ] || instance=${value%$'\r'}
done
printf 'HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%s' "${#instance}" "$instance"
END
    socat TCP4-LISTEN:8775,fork,reuseaddr "EXEC:bash $LAB/nova" >/dev/null 2>&1 &
}

# start_host NAME, whose network namespace exists. Hosts give their routers' namespaces the same names.
start_host() {
    ip netns exec "lab-$1" unshare --uts --mount --pid --fork --mount-proc bash -ec '
        for dir in /mnt /etc/{baryon,neutron}; do mount -t tmpfs -o mode=755 lab "$dir"; done
        for dir in lab bin; do mount --mkdir --bind "/run/$dir" "/mnt/$dir"; done
        mount --no-mtab --move /mnt /run
        mkdir /run/neutron
        hostname "$0"
        touch "/run/lab/$0.up"
        while :; do sleep 3600; done' "$1" &
    await 60 test -e "$LAB/$1.up"
    holder[$1]=$(pgrep -P $!)
}
