# Starts and stops real daemons for bats tests, each on a free loopback port.
#
# `make check` sets CISTERN to the program it built. By hand: bats tests/http/items.bats

export CISTERN=${CISTERN:-${BASH_SOURCE[0]%/*}/../build/cistern}

# The developer's own keys and settings must not reach a test's daemon.
if [[ -z ${SCRATCH_SETTINGS:-} ]]; then
    unset "${!CISTERN_@}"
    export SCRATCH_SETTINGS=1 no_proxy='*'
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

# start_daemon [OPTION...]: serves the folder DATA, which by default is a scratch folder of the
# test, or of the file when called from setup_file. A second call finds what the first one stored.
start_daemon() {
    export DATA=${DATA:-${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/data}
    CISTERN_DEVICE=${CISTERN_DEVICE:-cpu} \
        launch_daemon "$CISTERN" serve --listen 127.0.0.1:0 --data "$DATA" "$@"
}

# Fails unless the daemon ends with status 0, so a crash or a sanitizer's report fails the test.
stop_daemon() {
    local pid=${DAEMON_PID:-} status=0
    [[ -n $pid ]] || return 0
    DAEMON_PID=
    kill -TERM "$pid" 2>/dev/null || true
    wait "$pid" || status=$?
    if ((status != 0)); then
        echo "the daemon ended with status $status; its log ends:" >&2
        tail -n 60 "$DAEMON_LOG" >&2
        return 1
    fi
}

kill_daemon() {
    kill -KILL "$DAEMON_PID"
    wait "$DAEMON_PID" || true
    DAEMON_PID=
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
