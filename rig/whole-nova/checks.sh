# shellcheck shell=bash
# Waiting, and saying what held.

# check TEXT COMMAND...: COMMAND must succeed. refuse TEXT COMMAND...: it must fail.
check() {
    local text=$1; shift
    if "$@" >"$LAB/last" 2>&1; then echo "ok    $text"
    else echo "FAIL  $text"; tail -n 5 "$LAB/last"; failures=$((failures + 1)); fi
}
not() { ! "$@"; }
refuse() { local text=$1; shift; check "$text" not "$@"; }

# await SECONDS COMMAND...: retry until COMMAND succeeds.
await() {
    local end=$((SECONDS + $1)); shift
    until "$@" >/dev/null 2>&1; do
        [ "$SECONDS" -le "$end" ] || { echo "timed out: $*" >&2; return 1; }
        sleep 0.05
    done
}

slowly() { sleep 0.5; "$@"; }
same() { [ "$1" = "$2" ] || { echo "'$1' is not '$2'"; return 1; }; }
pings() { on "$1" ping -nq -c 1 -i 0.2 -w "${3:-3}" "$2"; }
listening() { on "$1" ss -Hltn "sport = $2" | grep -q .; }
