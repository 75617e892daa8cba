# shellcheck shell=bash
# For scripts that try a fresh Baryon on loopback. They run from the project's root, and stop what they started.
# shellcheck source=rig/lib.sh
. rig/lib.sh

started=()
stop_started() { for part in "${started[@]}"; do "rig/$part" stop; done; }
trap stop_started EXIT
trap 'exit 130' INT TERM

start_if_down() { # PART PORT
    listening "$2" && return
    started=("$1" "${started[@]}")
    "rig/$1" start
}

start_candidate() { # BACKEND
    if [[ -z ${BARYON:-} ]]; then
        # With the features that the tests ask for, so that their build is reused.
        cargo build --locked --workspace --bins --tests
        BARYON=${CARGO_TARGET_DIR:-target}/debug/baryon
    fi
    export RIG_BARYON_PORT=${RIG_BARYON_PORT:-$((RIG_PORT_BASE + 700))}
    while listening "$RIG_BARYON_PORT"; do ((RIG_BARYON_PORT++)); done
    start_if_down keystone "$RIG_KEYSTONE_PORT"
    started=(baryon "${started[@]}")
    rig/baryon start "$BARYON" "$1"
}
