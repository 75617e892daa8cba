# shellcheck shell=bash
# A lab's namespaces. A script sources this in the project's root, fetches what it needs unless in_lab, and calls enter_lab.

arguments=("$@") failures=0
LAB=/run/lab # short, because a unix socket's path is limited to 107 bytes

in_lab() { [[ $$ == 1 && -n ${LAB_PID:-} ]]; }

# enter_lab [NAME=VALUE...]: start the script anew in the lab, with these and none of the caller's OS_* or proxy variables.
enter_lab() {
    in_lab || exec env -i PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 LAB_PID=$$ LAB_KEEP="${LAB_KEEP:-}" "$@" \
        BARYON="$(realpath "${BARYON:-${CARGO_TARGET_DIR:-target}/debug/baryon}")" \
        unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc bash "scripts/${0##*/}" "${arguments[@]}"
    mount -t tmpfs -o mode=755 lab /run
    mkdir "$LAB"
    trap leave_lab EXIT
    trap 'exit 130' INT TERM
}

leave_lab() {
    local status=$?
    if [[ -n $LAB_KEEP ]]; then
        mkdir -p "$LAB_KEEP"
        (cd "$LAB" && find . -name '*.log' -exec cp --parents -t "$LAB_KEEP" {} +)
    fi
    exit $((status ? status : failures > 0))
}
