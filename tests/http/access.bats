#!/usr/bin/env bats
# Who may do what: keys, TLS, the address, and web pages that reach for a keyless daemon.

load data

setup() { enter_test; }
teardown() { stop_daemon; }

FULL=the-full-key-0123456789abcdef READ=the-read-key-0123456789abcdef

start_with_keys() {
    CISTERN_API_KEY=$FULL CISTERN_READ_KEY=$READ start_daemon
    KEY=$FULL store items '{"id": "a", "text": "x", "metadata": {"n": 1}}'
}

make_certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
        -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem 2>/dev/null
}

# handshake VERSION: from a client that is willing to use even the oldest.
handshake() {
    openssl s_client -connect "127.0.0.1:$PORT" "-$1" -cipher DEFAULT@SECLEVEL=0 </dev/null
}

# Each line is a method, a path and a body.
reads() {
    cat <<'END'
GET /v1/collections
GET /v1/info
GET /metrics
GET items
GET items/items
GET items/items/a
GET items/search?text=x
GET items/duplicates
GET items/graph
GET items/recall
GET items/snapshot
POST items/search {"text": "x"}
POST items/hash {"items": [{"text": "x"}]}
POST items/compare {"a": {"id": "a"}, "b": {"text": "x"}}
POST items/dedup {"items": [{"text": "y"}], "dry_run": true}
END
}

writes() {
    cat <<'END'
PUT new {"type": "set"}
PUT items/snapshot?replace=true bytes
POST items/items {"text": "y"}
POST new/items {"text": "y"}
POST items/dedup {"items": [{"text": "y"}]}
POST items/dedup {"items": [{"text": "y"}], "dry_run": false}
POST items/delete {"ids": ["a"]}
POST items/delete {"filter": {"n": 1}}
DELETE items/items/a
DELETE items
END
}

# expect_each STATUS [CURL_OPTION...]: of the requests on standard input.
expect_each() {
    local method path body
    while read -r method path body; do
        request "$method" "$path" ${body:+--data "$body"} "${@:2}"
        expect_status "$1"
    done
}

expect_nothing_changed() {
    get /v1/collections
    expect '[.collections[] | [.name, .count]]' '[["items", 1]]'
}

@test "with a key set, no route but the health checks answers without it" {
    start_with_keys
    expect_each 401 < <(reads && writes)
    expect_error 401 'key|bearer'
    expect_header WWW-Authenticate Bearer
    get absent
    expect_error 401
    get /healthz
    expect_status 200
    KEY=$FULL expect_nothing_changed
}

@test "only the whole key will do" {
    local key
    start_with_keys
    for key in "${FULL%?}" "${FULL}0" "${FULL^^}" "${READ%?}" "$FULL 0" ' '; do
        KEY=$key get items
        expect_error 401
    done
    request GET items --header "Authorization: Basic $FULL"
    expect_error 401
    request GET items --header "authorization: bearer  $FULL "
    expect_status 200
}

@test "the read key allows every request that changes nothing, and no other" {
    start_with_keys
    KEY=$READ
    expect_each 200 < <(reads)
    expect_each 403 < <(writes)
    expect_nothing_changed
}

@test "keys never reach the log or a reply, and are not taken as arguments" {
    start_with_keys
    KEY=$FULL get /v1/info
    cp "$BODY" replies
    KEY=${FULL}x get items
    cat "$BODY" >>replies
    KEY=$READ delete items
    cat "$BODY" >>replies
    stop_daemon
    run -1 grep -F -e "$FULL" -e "$READ" "$DAEMON_LOG" replies
    expect_refusal_to_start api-key --api-key "$FULL"
}

@test "a read key alone never leaves writes open" {
    CISTERN_READ_KEY=$READ expect_refusal_to_start CISTERN_API_KEY
}

# These run in a network of their own, which nothing else can reach.
@test "the default address is loopback, and any other needs a key" {
    need_namespace --net
    local address isolated=(timeout --preserve-status 20 unshare --map-root-user --net
        "$CISTERN" serve --data data --device cpu)
    for address in 0.0.0.0:7411 '[::]:7411'; do
        run ! "${isolated[@]}" --listen "$address"
        [[ $output == *CISTERN_API_KEY* ]]
        CISTERN_API_KEY='' run ! "${isolated[@]}" --listen "$address"
        [[ $output == *CISTERN_API_KEY* ]]
    done
    DAEMON_LOG=log
    "${isolated[@]}" >log 2>&1 3>&- &
    DAEMON_PID=$!
    eventually grep -F 127.0.0.1:7411 log
    stop_daemon
    CISTERN_API_KEY=$FULL "${isolated[@]}" --listen 0.0.0.0:7411 >log 2>&1 3>&- &
    DAEMON_PID=$!
    eventually grep -F 0.0.0.0:7411 log
}

@test "a page on another site can neither read nor write a keyless daemon" {
    local origin
    start_daemon
    store items '{"id": "a", "text": "x"}'
    expect_each 403 --header 'Origin: https://site.example' < <(reads && writes)
    for origin in null http://localhost.site.example "http://127.0.0.1:$((PORT + 1))" \
        "$URL.site.example"; do
        post items/items '{"text": "y"}' --header "Origin: $origin" -H 'Content-Type: text/plain'
        expect_error 403 origin
    done
    request OPTIONS items/items --header 'Origin: https://site.example' \
        --header 'Access-Control-Request-Method: DELETE'
    run -1 grep -i Access-Control-Allow "$HEADERS"
    expect_nothing_changed
    post items/search '{"text": "x"}' --header "Origin: $URL"
    expect ids '["a"]'
}

@test "a keyless daemon answers only to loopback names, which defeats DNS rebinding" {
    local host
    start_daemon
    for host in site.example localhost.site.example 127.0.0.1.site.example; do
        request GET /v1/collections -H "Host: $host:$PORT" -H "Origin: http://$host:$PORT"
        expect_error '403|421' host
        request GET /v1/collections -H "Host: $host:$PORT"
        expect_error '403|421' host
    done
    for host in localhost LOCALHOST 127.0.0.1 '[::1]'; do
        request GET /v1/collections -H "Host: $host:$PORT"
        expect_status 200
    done
}

@test "a daemon with a key answers to any name" {
    start_with_keys
    KEY=$READ request GET items --header 'Host: search.example'
    expect .count 1
}

@test "TLS is 1.2 or later, and plain HTTP gets nothing" {
    make_certificate
    start_daemon --tls-cert certificate.pem --tls-key key.pem
    post items/items '{"text": "x"}' --cacert certificate.pem
    expect .upserted 1
    handshake tls1_3
    handshake tls1_2
    run ! handshake tls1_1
    run ! handshake tls1
    run ! curl --silent --fail "http://127.0.0.1:$PORT/v1/collections"
}

@test "a certificate without a usable key stops the daemon, and never means plain HTTP" {
    make_certificate
    expect_refusal_to_start tls-key --tls-cert certificate.pem
    expect_refusal_to_start tls-cert --tls-key key.pem
    expect_refusal_to_start absent.pem --tls-cert certificate.pem --tls-key absent.pem
    expect_refusal_to_start 'tls|key' --tls-cert certificate.pem --tls-key certificate.pem
}
