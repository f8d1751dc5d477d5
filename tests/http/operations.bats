#!/usr/bin/env bats
# Running the daemon: its settings, health checks, metrics and log.

load data

setup() { enter_test; }
teardown() { stop_daemon; }

@test "health checks answer GET and HEAD" {
    local route
    start_daemon
    for route in /healthz /readyz; do
        get "$route"
        expect_status 200
        curl --silent --fail --head "$URL$route"
    done
}

@test "until the data is loaded, no request is told that it is missing" {
    need_one_machine
    start_daemon
    load_file items "$(seeded text 30000)"
    stop_daemon
    "$CISTERN" serve --listen "127.0.0.1:$PORT" --data "$DATA" --device cpu 2>"$DAEMON_LOG" 3>&- &
    DAEMON_PID=$!
    eventually grep --quiet listening "$DAEMON_LOG"
    has_loaded() { get items && [[ $STATUS != 503 ]]; }
    eventually has_loaded
    expect .count 30000
}

@test "metrics count requests and items" {
    need_one_machine
    start_daemon
    store items '{"text": "a"}' '{"text": "b"}'
    get items/search text=a
    get items/search k=0
    get '/no"such\route'
    get /metrics
    expect_header Content-Type text/plain
    grep -E '^cistern_collection_items\{collection="items"\} 2$' "$BODY"
    grep -E '^cistern_requests_total\{.*search.*status="200"\} 1$' "$BODY"
    grep -E '^cistern_requests_total\{.*search.*status="400"\} 1$' "$BODY"
    run -1 grep such "$BODY"
}

@test "metrics pass promtool" {
    command -v promtool || skip 'promtool is not on the PATH; ./quickstart check fetches it'
    start_daemon
    store items '{"text": "a"}'
    store other '{"text": "a"}'
    get absent
    get /metrics
    promtool check metrics <"$BODY"
}

@test "users' text cannot add a line or a control character to the log" {
    start_daemon --log-requests
    store items '{"text": "a"}'
    get 'items/items/x%0AFORGED%1B%5B31m%C2%9B'
    post items/search '{"x\nFORGED\r\u001b[31m\u009b%s%n": 1}'
    request GET /healthz --request-target $'/x\e[31m'
    stop_daemon
    grep FORGED "$DAEMON_LOG"
    run -1 grep -v '^cistern: ' "$DAEMON_LOG"
    LC_ALL=C run -1 grep -P '[\x00-\x1f\x7f]|\xc2[\x80-\x9f]' "$DAEMON_LOG"
}

@test "an error stays valid JSON and UTF-8, whatever it quotes" {
    local path
    start_daemon
    store items '{"text": "a"}'
    for path in items/items/%22%5C%0A items/items/%FF items/items/%zz 'items/search?%FF=1' \
        'items/search?text=%C3' "items/items/x$(printf '%%C3%%A9%.0s' {1..250})"; do
        get "$path"
        expect_error '400|404'
        iconv --from-code utf-8 --to-code utf-16 "$BODY" >/dev/null
    done
}

@test "each option is also a variable, and the command line wins" {
    CISTERN_LISTEN=127.0.0.1:0 CISTERN_DATA=$PWD/chosen CISTERN_DEVICE=cpu CISTERN_THREADS=3 \
        CISTERN_MAX_MEMORY=1G launch_daemon "$CISTERN" serve --max-memory 512M
    get /v1/info
    expect '[.threads, .max_memory]' "[3, $((512 << 20))]"
    [[ -d chosen ]]
}

@test "without --data, everything is kept under the user's home" {
    need_one_machine
    unset XDG_DATA_HOME
    HOME=$PWD launch_daemon "$CISTERN" serve --listen 127.0.0.1:0 --device cpu
    store items '{"text": "a"}'
    DATA=.local/share/cistern restart_daemon
    expect_count items 1
}

@test "the thread count follows the cores that the daemon may use" {
    local core
    core=$(grep -oP 'Cpus_allowed_list:\s*\K\d+' /proc/self/status)
    launch_daemon taskset --cpu-list "$core" \
        "$CISTERN" serve --listen 127.0.0.1:0 --data data --device cpu
    get /v1/info
    expect .threads 1
}

@test "a setting that cannot work stops the daemon with its name" {
    start_daemon
    expect_refusal_to_start 'in use' --listen "127.0.0.1:$PORT"
    expect_refusal_to_start listen --listen 127.0.0.1:99999
    expect_refusal_to_start threads --threads 0
    expect_refusal_to_start max-memory --max-memory lots
    expect_refusal_to_start device --device cuda
    touch plain-file
    expect_refusal_to_start plain-file --data plain-file
    CISTERN_THREADS=many expect_refusal_to_start CISTERN_THREADS
}
