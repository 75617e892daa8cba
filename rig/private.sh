# shellcheck shell=bash
# usage: . rig/private.sh PART...
# Gives the calling script a rig of its own, beside any that runs already, and stops those parts when it ends.

RIG_STATE=$(mktemp -d -t baryon-rig.XXXXXX)
export RIG_STATE RIG_PORT_BASE=${RIG_PRIVATE_PORT_BASE:-17000}
private_parts=("$@")

stop_private_rig() {
    local status=$? part
    for part in "${private_parts[@]}"; do "rig/$part" stop; done
    if ((status == 0)); then rm -rf "$RIG_STATE"; else echo "The rig's logs are in $RIG_STATE" >&2; fi
}
trap stop_private_rig EXIT
trap 'exit 130' INT TERM
