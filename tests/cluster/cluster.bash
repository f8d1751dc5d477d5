# Several nodes on a scratch PostgreSQL, by name. Each test has a schema of its own.

# shellcheck source=tests/http/data.bash
source "$BATS_TEST_DIRNAME/../http/data.bash"

declare -gA URLS PIDS LOGS

setup() {
    enter_test
}

teardown() {
    local name status=0
    for name in "${!PIDS[@]}"; do
        kill -CONT "${PIDS[$name]}" || true
        stop_node "$name" || status=$?
    done
    return "$status"
}

# name_daemon NAME: for the one that was started last.
name_daemon() {
    URLS[$1]=$URL PIDS[$1]=$DAEMON_PID LOGS[$1]=$DAEMON_LOG
}

# node NAME I/N [OPTION...]: requests then go to it.
node() {
    [[ -n ${STORE:-} ]] || use_store "$BATS_TEST_NAME"
    start_node "${@:2}"
    name_daemon "$1"
}

# on NAME: requests now go to it.
on() {
    URL=${URLS[$1]}
}

stop_node() {
    local pid=${PIDS[$1]}
    unset "PIDS[$1]"
    stop_process "$pid" "${LOGS[$1]}"
}

kill_node() {
    kill -KILL "${PIDS[$1]}"
    wait "${PIDS[$1]}" || true
    unset "PIDS[$1]"
}

pause_node() { kill -STOP "${PIDS[$1]}"; }
resume_node() { kill -CONT "${PIDS[$1]}"; }

# fill FIRST LAST: items that all match the query set=all.
fill() {
    numbered "$1" "$2" '{"id": "&", "set": ["all", &], "metadata": {"n": &}}' >numbered.ndjson
    load_file "$C" numbered.ndjson
}

# expect_found N: a search, which needs every shard, finds that many.
expect_found() {
    get "$C/search" set=all k=10000 include=
    expect '.matches | length' "$1"
}

sql_gives() {
    [[ $(sql "$1") == "$2" ]]
}

# For a test that waits for a heartbeat to lapse, or works through much data.
need_time() {
    [[ $TEST_LONG ]] || skip 'only in make check-long'
}
