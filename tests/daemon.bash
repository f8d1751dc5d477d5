# Starts and stops real daemons for bats tests, each on a free loopback port.
#
# `make check` sets CISTERN to the program it built. By hand: bats tests/http/items.bats

export CISTERN=${CISTERN:-${BASH_SOURCE[0]%/*}/../build/cistern}

# The developer's own keys and settings must not reach a test's daemon.
if [[ -z ${SCRATCH_SETTINGS:-} ]]; then
    export TEST_LONG=${CISTERN_TEST_LONG:-}
    unset "${!CISTERN_@}"
    export SCRATCH_SETTINGS=1 no_proxy='*'
fi

# With TEST_CLUSTER set, or through a link named *-cluster.bats, the daemon is one node of two.
if [[ ${BATS_TEST_FILENAME:-} == *-cluster.bats ]]; then
    export TEST_CLUSTER=1
fi

# eventually COMMAND...: repeats it until it succeeds, for at most PATIENCE seconds.
eventually() {
    local deadline=$((SECONDS + ${PATIENCE:-120}))
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "gave up waiting for: $*" >&2
            return 1
        fi
        sleep 0.03
    done
}

daemon_has_ended() {
    ! kill -0 "$DAEMON_PID" 2>/dev/null
}

# Sets URL once the log names the address, and succeeds once that address is ready.
daemon_is_ready_or_gone() {
    daemon_has_ended && return
    [[ $(<"$DAEMON_LOG") =~ (https?://)?[0-9]+\.[0-9]+\.[0-9]+\.[0-9]+:([1-9][0-9]*) ]] || return
    PORT=${BASH_REMATCH[2]}
    URL=${BASH_REMATCH[1]:-http://}127.0.0.1:$PORT
    curl --silent --fail --insecure --output /dev/null "$URL/readyz"
}

# launch_daemon COMMAND...: runs any command that becomes a daemon, and waits until it is ready.
# Exports URL, PORT, DAEMON_PID and DAEMON_LOG.
launch_daemon() {
    DAEMON_LOG=$(mktemp "${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/log.XXXXXX")
    "$@" >>"$DAEMON_LOG" 2>&1 3>&- &
    DAEMON_PID=$!
    export URL PORT DAEMON_PID DAEMON_LOG
    if ! eventually daemon_is_ready_or_gone || daemon_has_ended; then
        cat "$DAEMON_LOG" >&2
        return 1
    fi
}

postgres() {
    "${BASH_SOURCE[0]%/*}/postgres" "$@"
}

# use_store NAME: exports STORE, the URL of a schema of that name in this file's PostgreSQL, and
# POSTGRES, the server's folder.
use_store() {
    local note=$BATS_FILE_TMPDIR/postgres schema
    [[ -s $note ]] || postgres new "$BATS_ROOT_PID" fsync=off >"$note"
    schema=store_$(cksum <<<"$1" | cut -d ' ' -f 1)
    POSTGRES=$(<"$note")
    STORE="$(postgres url "$POSTGRES")?options=-csearch_path%3D$schema"
    export POSTGRES STORE
    sql "CREATE SCHEMA IF NOT EXISTS $schema"
}

# sql STATEMENT: runs it in STORE.
sql() {
    postgres psql "$STORE" "$1"
}

# start_node I/N [OPTION...]: a node on STORE.
start_node() {
    CISTERN_DEVICE=${CISTERN_DEVICE:-cpu} CISTERN_STORE=$STORE \
        launch_daemon "$CISTERN" serve --listen 127.0.0.1:0 --shard "$@"
}

# need_one_machine: skips a test of the data folder, or of one process's own memory or index.
need_one_machine() {
    [[ -z ${TEST_CLUSTER:-} ]] || skip 'it is about one machine'
}

# start_daemon [OPTION...]: serves the folder DATA, which by default is a scratch folder of the
# test, or of the file when called from setup_file. A second call finds what the first one stored.
start_daemon() {
    export DATA=${DATA:-${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/data}
    if [[ -n ${TEST_CLUSTER:-} ]]; then
        use_store "$DATA"
        start_node 1/2 "$@"
        export PARTNER_PID=$DAEMON_PID PARTNER_LOG=$DAEMON_LOG
        start_node 0/2 "$@"
        return
    fi
    CISTERN_DEVICE=${CISTERN_DEVICE:-cpu} \
        launch_daemon "$CISTERN" serve --listen 127.0.0.1:0 --data "$DATA" "$@"
}

# stop_process PID LOG: fails unless it ends with status 0, so a crash or a sanitizer's report
# fails the test.
stop_process() {
    local status=0
    [[ -n $1 ]] || return 0
    kill -TERM "$1" 2>/dev/null || true
    wait "$1" || status=$?
    if ((status != 0)); then
        echo "the daemon ended with status $status; its log ends:" >&2
        tail -n 60 "$2" >&2
        return 1
    fi
}

stop_daemon() {
    local pid=${DAEMON_PID:-} partner=${PARTNER_PID:-} status=0
    DAEMON_PID='' PARTNER_PID=''
    stop_process "$pid" "${DAEMON_LOG:-}" || status=$?
    stop_process "$partner" "${PARTNER_LOG:-}" && return "$status"
}

kill_daemon() {
    kill -KILL "$DAEMON_PID" ${PARTNER_PID:+"$PARTNER_PID"}
    wait "$DAEMON_PID" ${PARTNER_PID:+"$PARTNER_PID"} || true
    DAEMON_PID='' PARTNER_PID=''
}

restart_daemon() {
    stop_daemon
    start_daemon "$@"
}

# expect_refusal_to_start PATTERN [OPTION...]: the daemon fails at once, and says why.
expect_refusal_to_start() {
    local output status=0
    output=$(CISTERN_DEVICE=cpu timeout 30 "$CISTERN" serve --listen 127.0.0.1:0 \
        --data "$BATS_TEST_TMPDIR/refused" "${@:2}" 2>&1) || status=$?
    if ((status == 0 || status > 3)) || [[ ! ${output,,} =~ ${1,,} ]]; then
        echo "expected a refusal that matches $1, not status $status and: $output" >&2
        return 1
    fi
}

# status_kib FIELD: such as the daemon's VmRSS.
status_kib() {
    awk -v field="$1:" '$1 == field { print $2 }' "/proc/$DAEMON_PID/status"
}

# A sanitizer's own memory swamps the daemon's.
is_sanitized() {
    grep --quiet --max-count 1 '__[at]san_init' "$CISTERN"
}

# need_namespace OPTION: skips the test where the kernel gives no such namespace.
need_namespace() {
    unshare --map-root-user "$1" true 2>/dev/null || skip "unshare $1 is not allowed here"
}
