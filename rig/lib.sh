# shellcheck shell=bash
# shellcheck disable=SC2034  # the scripts that source this file use the settings
# Settings and process handling shared by the rig's scripts.

RIG_SRC=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
: "${RIG_HOME:=${XDG_CACHE_HOME:-$HOME/.cache}/baryon-rig}" # installed programs
: "${RIG_STATE:=$RIG_HOME/state}"                           # databases, logs, pid files
: "${RIG_PORT_BASE:=15000}"
: "${RIG_KEYSTONE_PORT:=$RIG_PORT_BASE}"
: "${RIG_MEMCACHED_PORT:=$((RIG_PORT_BASE + 1))}"
: "${RIG_KEYSTONE_DB_PORT:=$((RIG_PORT_BASE + 2))}"
: "${RIG_NEUTRON_DB_PORT:=$((RIG_PORT_BASE + 3))}"
: "${RIG_NEUTRON_PORT:=$((RIG_PORT_BASE + 696))}"
: "${RIG_PASSWORD:=rig-password}"
KEYSTONE_URL=http://127.0.0.1:$RIG_KEYSTONE_PORT/v3
PATH=$PATH:/usr/sbin:/sbin
export no_proxy=127.0.0.1 NO_PROXY=127.0.0.1

die() { echo "${0##*/}: $*" >&2; exit 2; }

# Prints the comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2; exit 2; }

need() { [[ -f $RIG_HOME/$1/.pins ]] || die "run '$RIG_SRC/install $1' first"; }

# A pid file holds the pid and its start time, so a recycled pid is never signalled.
born() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" { print $20 }'; }

running() { # DIR NAME
    local pid since
    [[ -f $1/$2.pid ]] && read -r pid since <"$1/$2.pid" &&
        [[ -n $since && $(born "$pid") == "$since" ]]
}

spawn() { # DIR NAME COMMAND...
    local dir=$1 name=$2
    shift 2
    running "$dir" "$name" && return
    setsid "$@" </dev/null >>"$dir/$name.log" 2>&1 &
    echo "$! $(born $!)" >"$dir/$name.pid"
}

halt() { # DIR NAME...
    local dir=$1 name pid
    shift
    for name; do
        if running "$dir" "$name"; then
            read -r pid _ <"$dir/$name.pid"
            kill "$pid"
            for _ in {1..100}; do
                running "$dir" "$name" || break
                sleep 0.1
            done
            kill -KILL -- "-$pid" 2>/dev/null || true # what is left of its own process group
        fi
        rm -f "$dir/$name.pid"
    done
}

pids() { # DIR NAME...: print the name and pid of each that runs
    local name
    for name in "${@:2}"; do
        ! running "$1" "$name" || echo "$name $(cut -d' ' -f1 "$1/$name.pid")"
    done
}

await() { # DIR NAME COMMAND...: wait up to 3 minutes for COMMAND to succeed
    local dir=$1 name=$2 end=$((SECONDS + 180))
    shift 2
    until "$@" >/dev/null 2>&1; do
        running "$dir" "$name" || die "$name exited: see $dir/$name.log"
        ((SECONDS < end)) || die "$name is not ready: see $dir/$name.log"
        sleep 0.2
    done
}

listening() { (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; } # PORT

# Refuses to go on if a program that is not ours already listens on the port.
claim() { # DIR NAME PORT
    running "$1" "$2" && return
    ! listening "$3" || die "port $3 is taken: set RIG_PORT_BASE"
}

mariadb_start() { # DIR PORT DATABASE [SERVER OPTION...]
    local dir=$1 port=$2 db=$3
    shift 3
    local client=(mariadb --no-defaults -S "$dir/db.sock" -u root)
    claim "$dir" db "$port"
    [[ -d $dir/db/mysql ]] ||
        mariadb-install-db --no-defaults --datadir="$dir/db" --user="$(id -un)" \
            --auth-root-authentication-method=normal --skip-test-db >>"$dir/db.log" 2>&1
    spawn "$dir" db mariadbd --no-defaults --datadir="$dir/db" --user="$(id -un)" \
        --socket="$dir/db.sock" --bind-address=127.0.0.1 --port="$port" --skip-name-resolve \
        --character-set-server=utf8mb3 --max-connections=500 "$@"
    await "$dir" db "${client[@]}" -e 'SELECT 1'
    "${client[@]}" -e "CREATE DATABASE IF NOT EXISTS $db;
        DROP USER IF EXISTS root@'127.0.0.1', root@'::1';
        GRANT ALL ON $db.* TO $db@'127.0.0.1' IDENTIFIED BY '$RIG_PASSWORD'"
}
