#!/usr/bin/env bats
# Nodes that die, lag, come and go, and a database that restarts or forgets.

load cluster

@test "a replica answers for a paused or dead node, and a missing shard is named" {
    node b 1/2
    node spare 1/2
    node a 0/2
    fill 1 100
    pause_node b
    for _ in 1 2 3 4; do expect_found 100; done
    kill_node b
    fill 101 120
    for _ in 1 2 3 4; do expect_found 120; done

    kill_node spare
    for route in '' /search?set=all /graph /duplicates /recall; do
        get "$C$route"
        expect_error 503 'shard 1/2'
    done
    post "$C/dedup" '{"set": ["new"]}'
    expect_error 503 'shard 1/2'
    get /readyz
    expect_status 200
    get /metrics
    grep --extended-regexp "^cistern_collection_items.*$C.* [4-7][0-9]$" "$BODY"

    fill 121 130
    node b 1/2
    on a
    expect_found 130
}

@test "a paused node loses its lock, and is given up on" {
    need_time
    node a 0/2
    node b 1/2
    fill 1 10
    pause_node a
    aside post "$C/dedup" '{"id": "late", "set": ["late"]}' &
    local writer=$!
    eventually sql_gives "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'" 1
    pause_node b
    resume_node a
    on a
    fill 11 20
    get "$C/search" set=all
    expect_error 503 'shard 1/2' 'does not answer'
    resume_node b
    wait "$writer"
    expect_found 20
    expect_count "$C" 20
}

@test "when PostgreSQL restarts, nodes refuse meanwhile, then reconnect and lose nothing" {
    node a 0/2
    node b 1/2
    fill 1 50
    postgres stop "$POSTGRES" immediate
    get "$C/search" set=all
    expect_error 503 PostgreSQL
    expect_header Retry-After 1
    postgres start "$POSTGRES"
    fill 51 60
    on a
    expect_found 60
    run ! grep "$(<"$POSTGRES/password")" "${LOGS[@]}"
}

@test "after a failover to a synchronous standby, every acknowledged write is there" {
    local primary standby writer
    primary=$(postgres new $$)
    standby=$(postgres standby $$ "$primary")
    STORE=$(postgres url "$standby")
    STORE=${STORE%/*},127.0.0.1:$(<"$primary/port")/postgres
    node a 0/2
    node b 1/2
    fill 1 50
    for ((i = 51; ; i++)); do
        curl --silent --fail "$URL/v1/collections/$C/items" --output /dev/null \
            --data "{\"id\": \"$i\", \"set\": [\"all\", $i]}" || break
        echo "$i" >>acknowledged
    done &
    writer=$!
    eventually grep --quiet 60 acknowledged
    postgres stop "$primary" immediate
    wait "$writer"
    get "$C/search" set=all
    expect_error 503 PostgreSQL

    postgres promote "$standby"
    last=$(tail -n 1 acknowledged)
    fill $((last + 1)) $((last + 10))
    on a
    expect_found $((last + 10))
}

@test "a frozen PostgreSQL gives 503 rather than no reply" {
    need_time
    node a 0/1
    fill 1 10
    local processes
    mapfile -t processes < <(head -n 1 "$POSTGRES/data/postmaster.pid" &&
        sql "SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'cistern %'")
    kill -STOP "${processes[@]}"
    request GET "$C/search?set=all" --max-time 40 || true
    kill -CONT "${processes[@]}"
    expect_error 503 PostgreSQL 'does not answer'
    eventually curl --silent --fail --output /dev/null "$URL/v1/collections"
    fill 11 20
    expect_found 20
}

@test "the log is kept for as long as a node loads" {
    need_time
    node a 0/1
    fill 1 10
    expect_found 10
    local locks="FROM pg_locks WHERE relation = 'cistern_items_1'::regclass"
    sql 'LOCK cistern_items_1; SELECT pg_sleep(100)' &
    eventually sql_gives "SELECT count(*) $locks AND mode = 'AccessExclusiveLock'" 1
    {
        eventually sql_gives "SELECT count(*) $locks AND NOT granted" 1
        sql "UPDATE cistern_log SET written = written - interval '1 hour'"
        sleep 4
        sql 'SELECT count(*) FROM cistern_log' >kept
        sql "SELECT pg_cancel_backend(pid) $locks AND granted"
    } &
    node b 0/1
    (($(<kept) > 0))
    eventually sql_gives 'SELECT count(*) FROM cistern_log' 0
}

@test "a node that was away catches up, even once the log is trimmed" {
    node a 0/1
    node b 0/1
    fill 1 100
    expect_found 100
    pause_node b
    on a
    post "$C/delete" '{"filter": {"n": {"$lte": 30}}}'
    fill 91 110
    resume_node b
    on b
    expect_found 80
    run ! grep again "${LOGS[b]}"

    pause_node b
    on a
    post "$C/delete" '{"filter": {"n": {"$lte": 50}}}'
    expect_found 60
    sql "UPDATE cistern_log SET written = written - interval '1 hour'"
    eventually sql_gives 'SELECT count(*) FROM cistern_log' 0
    fill 111 115
    resume_node b
    on b
    expect_found 65
    grep 'loading collection .* again' "${LOGS[b]}"
}

@test "while a node loads a collection again, its replica answers for it" {
    node a 0/1
    node b 0/1
    fill 1 10
    expect_found 10
    pause_node b
    on a
    fill 11 5000
    expect_found 5000
    sql "DELETE FROM cistern_log"
    local locks="FROM pg_locks WHERE relation = 'cistern_items_1'::regclass"
    sql 'LOCK cistern_items_1; SELECT pg_sleep(100)' &
    eventually sql_gives "SELECT count(*) $locks AND mode = 'AccessExclusiveLock' AND granted" 1
    resume_node b
    on b
    expect_found 5000
    sql "SELECT pg_cancel_backend(pid) $locks AND granted"
    kill_node a
    expect_found 5000
}

@test "a node does not serve a commit that the database has lost" {
    node a 0/1
    fill 1 10
    sql 'CREATE TABLE earlier AS SELECT * FROM cistern_collections'
    fill 11 20
    expect_found 20
    sql 'DELETE FROM cistern_items_1 WHERE key > (SELECT position FROM earlier);
        DELETE FROM cistern_log WHERE position > (SELECT position FROM earlier);
        UPDATE cistern_collections SET (position, stamp, count) =
            (SELECT position, stamp, count FROM earlier)'
    expect_found 10
}

@test "to change N, start a new set beside the old" {
    node old0 0/2
    node old1 1/2
    fill 1 100
    for shard in 0 1 2; do
        node "new$shard" "$shard/3"
    done
    fill 101 110
    on old0
    expect_found 110
    post "$C/dedup" '{"set": ["all", 105]}'
    expect '.results[0].duplicate_of' '"105"'
    fill 111 120
    stop_node old0
    stop_node old1
    on new0
    expect_found 120
}

@test "a large batch replaces the items that it meets" {
    node a 0/2
    node b 1/2
    fill 1 1200
    fill 1100 2300
    fill 2000 3100
    expect_count "$C" 3100
}

@test "a drop frees the table, and the name serves another type on every node" {
    node a 0/2
    node b 1/2
    fill 1 10
    expect_found 10
    delete "$C"
    on a
    store "$C" '{"id": "v", "vector": [1, 0]}'
    on b
    get "$C/search" vector=1,1
    expect ids '["v"]'
    eventually sql_gives "SELECT to_regclass('cistern_items_1')" ''
}

@test "a damaged row is reported by name, and a delete goes on" {
    node a 0/1
    fill 1 10
    store sound '{"id": "a", "set": [1]}'
    stop_node a
    sql "UPDATE cistern_items_1 SET record = set_byte(record, 12, 0) WHERE id = '3'"
    node a 0/1
    get "$C/search" set=all
    expect_error 500 "$C\" is damaged" checksum
    expect_count sound 1
    delete "$C/items/3"
    expect_found 9
}

@test "nodes use the key and TLS with each other, and trust no stranger's certificate" {
    for name in ours theirs; do
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$name" \
            -addext subjectAltName=IP:127.0.0.1 -keyout $name.key -out $name.pem 2>/dev/null
    done
    export CURL_CA_BUNDLE=ours.pem CISTERN_API_KEY=right CISTERN_READ_KEY=reader KEY=right
    node stranger 1/2 --tls-cert theirs.pem --tls-key theirs.key
    node plain 1/2
    CISTERN_API_KEY=wrong node locked 1/2 --tls-cert ours.pem --tls-key ours.key
    node a 0/2 --tls-cert ours.pem --tls-key ours.key
    fill 1 20
    get "$C/search" set=all
    expect_error 503 'shard 1/2'

    node b 1/2 --tls-cert ours.pem --tls-key ours.key
    on a
    KEY=reader expect_found 20
    KEY=reader post /v1/shard anything
    expect_error 403
    post /v1/shard anything
    expect_error 400 'not a question'
}

@test "a node that cannot work says why, without the password" {
    use_store refused
    expect_refusal_to_start 'give --store' --shard 0/2
    expect_refusal_to_start 'I/N' --store "$STORE" --shard 2/2
    expect_refusal_to_start 'URL like' --store "$STORE" --advertise somewhere
    expect_refusal_to_start 'must be a URL like postgresql' --store 'postgresql://u:secret@[bad'
    expect_refusal_to_start 'write @ as %40' --store "${STORE/cistern:/cistern:se@cret}"
    expect_refusal_to_start '/ as %2F' --store "${STORE/cistern:/cistern:se/cret}"
    expect_refusal_to_start 'authentication failed' --store "${STORE/cistern:/cistern:x}"
    sql 'CREATE TABLE cistern_format AS SELECT 99::bigint AS format'
    expect_refusal_to_start 'format 99' --store "$STORE"
}

@test "a running node does not show the password among its arguments" {
    use_store hidden
    node a 0/1 --store "$STORE"
    [[ $(tr '\0' ' ' <"/proc/${PIDS[a]}/cmdline") == *' --store ***'* ]]
    ! grep --quiet --file "$POSTGRES/password" "/proc/${PIDS[a]}/cmdline" || false
}

@test "statistics cover more than one node could hold, and a write past all memory is refused" {
    need_time
    node a 0/4 --max-memory 48M
    for shard in 1 2 3; do
        node "node$shard" "$shard/4" --max-memory 48M
    done
    vectors 50000
    post_npy "$C/items" @array.npy
    expect .upserted 50000
    get "$C/stats"
    expect '[.count, (.mean[0] * 10 | round)]' '[50000, 5]'
    post_npy "$C/items" @array.npy
    post_npy "$C/items" @array.npy
    expect_error 507 max-memory
    get "$C/search" "vector=$(seq -s , 256)"
    expect '.matches | length' 10
}

# vectors N: that many of 256 dimensions, in array.npy.
vectors() {
    python -c "from numpy import *; save('array.npy', random.default_rng(0).random(($1, 256), 'f'))"
}

@test "a collection that does not fit a node stops neither it nor the others, and loads once it fits" {
    node large 0/1
    vectors 24000
    post_npy "$C/items" @array.npy
    store other '{"id": "a", "set": [1]}'
    node small 0/1 --max-memory 24M
    get "$C/search" "vector=$(seq -s , 256)"
    expect '.matches | length' 10
    get /metrics
    grep "^cistern_collection_damaged.*$C.* 1$" "$BODY"

    on large
    eventually refuses_writes
    expect_error 507 "${URLS[small]}" max-memory
    stop_node large
    on small
    get "$C/search" "vector=$(seq -s , 256)"
    expect_error 507 'does not fit'
    expect_count other 1

    sql "SELECT json_build_object('ids', json_agg(encode(id, 'escape'))) FROM cistern_items_1
        WHERE key > 1000" >ids.json
    post "$C/delete" @ids.json
    expect_count "$C" 1000
}

@test "a restore does not count the collection that it replaces" {
    node a 0/1 --max-memory 48M
    vectors 16000
    post_npy "$C/items" @array.npy
    get "$C/snapshot"
    cp "$BODY" snapshot
    put "$C/snapshot?replace=true" @snapshot
    expect .restored 16000
}

refuses_writes() {
    post grown/items '{"set": [2]}'
    expect_status 507
}

@test "tables without the nodes' room are given it, and a node that states none limits no write" {
    node a 0/1
    fill 1 10
    stop_node a
    sql 'ALTER TABLE cistern_nodes DROP room'
    sql "INSERT INTO cistern_nodes VALUES (2, '${URLS[a]}', 0, 1, now() + interval '1 hour')"
    node a 0/1
    fill 11 20
    expect_found 20
}
