#!/usr/bin/env bats
# Clients that are slow, many, greedy or gone, and a stop while they are being served.

load data

setup() { enter_test; }
teardown() { stop_daemon; }

# Opens a connection to the daemon, as the descriptor LINK.
connect() {
    exec {LINK}<>"/dev/tcp/127.0.0.1/$PORT"
}

# send_head METHOD PATH [HEADER...]
send_head() {
    printf '%s\r\n' "$1 /v1/collections/$2 HTTP/1.1" 'Host: localhost' "${@:3}" '' >&"$LINK"
}

# Reads LINK to its end into ./reply, and fails if the daemon keeps it open.
expect_hang_up() {
    local status=0
    timeout 60 cat <&"$LINK" >reply 2>/dev/null || status=$?
    ((status != 124))
}

in_flight_is() {
    get /metrics && grep --quiet "^cistern_requests_in_flight $(($1 + 1))$" "$BODY"
}

status_is() {
    get /v1/collections && [[ $STATUS == "$1" ]]
}

limit() {
    get /v1/info
    jq --exit-status ".limits.$1" "$BODY"
}

# hold_requests COUNT: leaves that many unfinished until standard input ends.
hold_requests() {
    ulimit -n hard
    python -c 'import socket, sys
port, count = map(int, sys.argv[1:])
links = [socket.create_connection(("127.0.0.1", port)) for _ in range(count)]
for link in links:
    link.sendall(b"PUT /v1/collections/a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n")
sys.stdin.read()' "$PORT" "$1"
}

processor_ticks() {
    awk '{ print $14 + $15 }' "/proc/$DAEMON_PID/stat"
}

is_idle() {
    local before
    before=$(processor_ticks)
    sleep 0.3
    (($(processor_ticks) == before))
}

@test "a client that is silent, or stalls in its head or its body, is cut off" {
    local links=()
    start_daemon --timeout 1
    connect && links+=("$LINK")
    connect && links+=("$LINK")
    printf 'GET /healthz HTTP/1.1\r\nHost: loc' >&"$LINK"
    connect && links+=("$LINK")
    send_head POST items/items 'Content-Length: 100'
    connect && links+=("$LINK")
    send_head POST items/items 'Content-Length: 100' 'Content-Type: application/x-ndjson'
    for LINK in "${links[@]}"; do
        expect_hang_up
    done
    eventually in_flight_is 0
}

@test "a client that trickles its head or a JSON body is cut off too" {
    local start
    start_daemon --timeout 1
    for start in 'GET /healthz HTTP/1.1\r\nX-Slow: ' \
        'POST /v1/collections/items/items HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n'; do
        connect
        printf '%b' "$start" >&"$LINK"
        (while printf ' ' >&"$LINK"; do sleep 0.2; done) 2>/dev/null 3>&- &
        expect_hang_up
    done
}

@test "a client that stops reading a stream is cut off, and holds up no other" {
    start_daemon --timeout 1
    post_npy items/items "@$(seeded npy 5000 --dim 1000)"
    connect
    send_head GET items/items
    read -r _ STATUS _ <&"$LINK"
    expect_status 200
    store items "{\"vector\": [$(seq -s , 1000)]}"
    eventually in_flight_is 0
    expect_hang_up
    [[ $(tail -c 5 reply | od -An -c | tr -d ' ') != '0\r\n\r\n' ]]
}

# export_without_chunks: starts an export over HTTP/1.0, and reads only its first line.
export_without_chunks() {
    connect
    printf '%s\r\n' 'GET /v1/collections/items/items HTTP/1.0' '' >&"$LINK"
    read -r _ STATUS _ <&"$LINK"
    expect_status 200
}

expect_reset() {
    ! cat <&"$LINK" >reply
}

@test "over HTTP/1.0, which has no chunks, a stream that is cut off ends in a reset" {
    need_one_machine
    start_daemon --timeout 1
    post_npy items/items "@$(seeded npy 2000 --dim 1000)"
    curl --silent --fail --http1.0 --output whole "$URL/v1/collections/items/items"
    [[ $(wc -l <whole) == 2000 ]]

    export_without_chunks
    eventually in_flight_is 0
    expect_reset

    export_without_chunks
    restart_daemon
    expect_reset

    export_without_chunks
    kill_daemon
    expect_reset
}

@test "an upload keeps its whole lines when its client pauses, and when it goes" {
    has_item() { get "items/items/$1" && [[ $STATUS == 200 ]]; }
    start_daemon --timeout 600
    connect
    send_head POST items/items 'Content-Length: 1000' 'Content-Type: application/x-ndjson'
    echo '{"id": "paused", "text": "a"}' >&"$LINK"
    eventually has_item paused
    printf '{"id": "last", "text": "b"}\n{"id": "unended", "text": "c"}' >&"$LINK"
    exec {LINK}>&-
    eventually grep --quiet 'upload to "items" was cut off; items stored: 2' "$DAEMON_LOG"
    expect_count items 2
}

@test "a body that is cut short stores nothing" {
    start_daemon
    connect
    send_head POST items/items 'Content-Length: 100'
    printf '{"text": "whole as far as it goes"}' >&"$LINK"
    eventually in_flight_is 1
    exec {LINK}>&-
    eventually in_flight_is 0
    get items
    expect_error 404
}

@test "a request whose length is in doubt is refused" {
    local other
    start_daemon
    for other in 'Content-Length: 14' 'Transfer-Encoding: chunked'; do
        connect
        send_head POST items/items 'Content-Length: 13' "$other" 'Expect: 100-continue'
        read -r -t 60 _ STATUS _ <&"$LINK"
        [[ $STATUS == 400 ]]
        exec {LINK}>&-
    done
}

@test "a request's target may be a whole URL" {
    start_daemon
    request GET /healthz --request-target "$URL/v1/collections/absent/search?text=a"
    expect_error 404 'no collection "absent"'
}

@test "an upload whose length header is malformed or missing is refused, and not taken for an empty one" {
    local header
    start_daemon
    for header in 'Content-Length : 13' $'Content-Length:\r\n 13' 'Transfer-Encoding : chunked' \
        'Accept: */*'; do
        connect
        send_head POST items/items "$header" 'Content-Type: application/x-ndjson'
        read -r -t 60 _ STATUS _ <&"$LINK"
        [[ $STATUS == 400 ]]
        exec {LINK}>&-
    done
}

@test "past the limit on uploads, more get 503 with Retry-After while searches go on" {
    local links=() most i
    start_daemon
    store items '{"id": "a", "text": "x"}'
    most=$(limit long_requests)
    for ((i = 0; i < most; i++)); do
        connect && links+=("$LINK")
        send_head POST items/items 'Content-Length: 100' 'Content-Type: application/x-ndjson'
    done
    eventually in_flight_is "$most"
    post_ndjson items/items '{"text": "y"}'
    expect_error 503
    expect_header Retry-After '[0-9]'
    get items/search text=x
    expect ids '["a"]'
    for LINK in "${links[@]}"; do
        exec {LINK}>&-
    done
}

@test "past the limit on requests, more get 503 with Retry-After until there is room" {
    local most holder
    start_daemon
    most=$(limit requests)
    exec {holder}> >(hold_requests $((most + 5)) 3>&-)
    eventually status_is 503
    expect_header Retry-After '[0-9]'
    get /healthz
    expect_status 200
    get /metrics
    expect_status 200
    exec {holder}>&-
    eventually status_is 200
}

@test "long work stops when its client has gone" {
    local route
    start_daemon --threads 2
    post_npy 'items/items?first_id=0' "@$(seeded npy 200000 --dim 128)"
    wait_until_indexed items
    numbered 0 99999 '{"id": &}' >queries
    batch queries queries '"recall": 1' >request
    run -28 request POST items/search --data-binary @request --max-time 0.5
    PATIENCE=5 eventually is_idle
    for route in 'graph?recall=1' 'duplicates?threshold=1&recall=1' 'recall?samples=10000'; do
        run -28 request GET "items/$route" --max-time 0.5
        PATIENCE=5 eventually is_idle
    done
}

@test "reading a request takes at most 10 times its body and 16 MiB" {
    local unit before
    is_sanitized && skip 'the sanitizer uses memory of its own'
    for unit in '{},' '0,' '{"set":[1]},'; do
        start_daemon
        yes "$unit" | head -n $(((8 << 20) / ${#unit})) | tr -d '\n' >units
        before=$(status_kib VmHWM)
        for start in '{"items": [' '{"vector": [' '{"set": [' '{"text": "a", "metadata": {"a": ['; do
            { echo "$start" && cat units && echo '[]]}'; } >request
            post items/items @request
            expect_error '400|413'
        done
        { echo '{"text": "a", "filter": {"a": {"$in": [' && cat units && echo '0]}}}'; } >request
        post items/search @request
        echo "$unit: from $before to $(status_kib VmHWM) KiB"
        (($(status_kib VmHWM) - before <= (10 * 8 + 16) << 10))
        stop_daemon
    done
}

@test "a large reply is streamed, not built in memory" {
    need_one_machine
    local before
    is_sanitized && skip 'the sanitizer uses memory of its own'
    start_daemon
    post_npy 'items/items?first_id=0' "@$(seeded npy 10000 --dim 1000)"
    wait_until_indexed items
    echo 5 >"/proc/$DAEMON_PID/clear_refs"
    before=$(status_kib VmHWM)
    for route in items snapshot 'search?id=0&k=9999&include=content'; do
        get "items/$route"
        (($(stat --format %s "$BODY") > 40000000))
        (($(status_kib VmHWM) - before < 24 << 10))
    done
}

@test "work that would pass max-memory is refused, and fits again after a delete" {
    local stored
    start_daemon --max-memory 48M
    post_npy 'items/items?first_id=0' "@$(seeded npy 20000 --dim 1000)"
    expect_error 507 memory
    stored=$(jq '[.. | .upserted? | numbers][0]' "$BODY")
    ((stored > 0))
    expect_count items "$stored"
    get items/search id=0
    expect '.matches | length' 10
    is_sanitized || (($(status_kib VmHWM) < (48 + 32) << 10))
    restart_daemon --max-memory 48M
    expect_count items "$stored"
    delete items
    post_npy other/items "@$(seeded npy 2000 --dim 1000)"
    expect .upserted 2000
}

@test "SIGTERM finishes a request in flight, takes no new one, and does not wait for idlers" {
    local item='{"id": "a", "text": "in flight"}'
    start_daemon --timeout 600
    connect
    connect
    send_head POST items/items "Content-Length: ${#item}"
    eventually in_flight_is 1
    kill -TERM "$DAEMON_PID"
    is_not_ready() { ! curl --silent --fail --max-time 5 "$URL/readyz"; }
    eventually is_not_ready
    printf %s "$item" >&"$LINK"
    expect_hang_up
    grep '"upserted": *1' reply
    eventually daemon_has_ended
    restart_daemon
    expect_count items 1
}
