#!/usr/bin/env bats
# What is acknowledged stays: restarts, crashes, a full disk, damage and snapshots.

load data

setup() { enter_test; }
teardown() { stop_daemon; }

disk_bytes() { du --summarize --block-size 1 "$DATA" | cut -f 1; }

# contents NAME: its settings and all its items.
contents() {
    get "$1"
    jq -c '[.type, .dim, .metric, .shingle, .threshold, .seed, .count]' "$BODY"
    get "$1/items"
    expect_status 200
    cat "$BODY"
}

save_snapshot() {
    get "$1/snapshot"
    expect_status 200
    mv "$BODY" snapshot
}

# Writes batches of 100 until the disk is full, and checks that all it acknowledged is served.
fill_the_disk() {
    local filler
    filler=$(repeated 500 x)
    for ((BATCHES = 0; BATCHES < 300; BATCHES++)); do
        numbered 1 100 "{\"id\": \"$BATCHES-&\", \"text\": \"word $filler\"}" >lines
        batch items lines >request
        post items/items @request
        [[ $STATUS == 200 ]] || break
    done
    expect_error 507 'disk|space|room'
    expect_count items $((100 * BATCHES))
    get items/search text=word k=1
    expect ids '["0-1"]'
}

@test "settings, items, deletes and scores survive a restart" {
    local name
    start_daemon
    create text '{"type": "text", "shingle": "char:4", "seed": 9, "threshold": 0.7}'
    create vector '{"type": "dense", "dim": 32, "metric": "euclidean"}'
    create empty '{"type": "set"}'
    create dropped '{"type": "set"}'
    delete dropped
    for name in vector sparse set text; do
        load_file "$name" "$(seeded "$name" 500)"
        post "$name/delete" '{"filter": {"digit": 0}}'
        contents "$name"
        get "$name/search" id=item1 recall=1
        cat "$BODY"
    done >before
    restart_daemon
    for name in vector sparse set text; do
        contents "$name"
        get "$name/search" id=item1 recall=1
        cat "$BODY"
    done >after
    cmp before after
    get /v1/collections
    expect '[.collections[].name] | sort' '["empty", "set", "sparse", "text", "vector"]'
}

@test "after a kill, recall holds from the first query" {
    start_daemon
    load_file items "$(seeded set 20000)"
    kill_daemon
    start_daemon
    search_batch items "$(seeded set 100 --queries)"
    judge search jaccard "$(seeded set 20000)" 0.95
}

@test "after a kill, a torn log and a half-written file lose no acknowledged write" {
    need_one_machine
    start_daemon
    load_file items "$(seeded text 20000)"
    store items '{"id": "last", "text": "acknowledged"}'
    delete items/items/item0
    contents items >before
    kill_daemon
    head -c 20000 "$(seeded text 20000)" >>"$DATA/cistern.db-wal"
    head -c 20000 "$DATA/cistern.db" | tee "$DATA/cistern.db.new" >"$DATA/leftover.tmp"
    start_daemon
    contents items | cmp before
    store items '{"text": "writes go on"}'
}

@test "a damaged collection is reported by name, and the others go on" {
    need_one_machine
    local offset
    start_daemon
    store broken '{"id": "a", "text": "a-mark-to-look-for"}'
    store whole '{"id": "a", "text": "untouched"}'
    stop_daemon
    offset=$(grep --text --only-matching --byte-offset a-mark-to-look-for "$DATA/cistern.db")
    printf X | dd of="$DATA/cistern.db" bs=1 seek="${offset%%:*}" conv=notrunc status=none
    start_daemon
    get broken/items/a
    expect_error '500|503' broken 'damage|checksum'
    post broken/items '{"text": "over it"}'
    expect_error '500|503' broken
    get whole/items/a
    expect .text '"untouched"'
    get /v1/collections
    expect '[.collections[].name]' '["broken", "whole"]'
    delete broken
    store broken '{"text": "afresh"}'
}

@test "a collection that does not fit in memory is unloaded, not damaged" {
    need_one_machine
    start_daemon
    seq 200000 | sed 's/.*/{"set": [&, 0]}/' >items
    load_file large items
    stop_daemon
    start_daemon --max-memory 16M
    get /v1/collections
    expect '.collections[0].status' '"unloaded"'
}

@test "a second daemon on the same folder is refused, and the first goes on" {
    need_one_machine
    start_daemon
    expect_refusal_to_start 'in use|another' --data "$DATA"
    store items '{"text": "a"}'
}

@test "the data folder is private to its owner, and a wider one is tightened" {
    need_one_machine
    umask 000
    start_daemon
    store items '{"text": "a"}'
    [[ -z $(find "$DATA" -perm /077) ]]
    chmod 777 "$DATA"
    restart_daemon
    [[ -z $(find "$DATA" -perm /077) ]]
    expect_count items 1
}

@test "a full disk gives 507 and loses nothing, and writes resume when there is room" {
    need_one_machine
    need_namespace --mount
    mkdir disk
    launch_daemon unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=8m none disk &&
        head -c 4M /dev/zero >disk/ballast && exec "$@"' - \
        "$CISTERN" serve --listen 127.0.0.1:0 --device cpu --data disk/data
    fill_the_disk
    rm "/proc/$DAEMON_PID/cwd/disk/ballast"
    post items/items @request
    expect .upserted 100
    cp -r "/proc/$DAEMON_PID/cwd/disk/data" copy
    DATA=copy restart_daemon
    expect_count items $((100 * BATCHES + 100))
}

@test "a limit on file size is a full disk too" {
    need_one_machine
    start_daemon
    prlimit --pid "$DAEMON_PID" --fsize=2000000:
    fill_the_disk
    prlimit --pid "$DAEMON_PID" --fsize=unlimited:
    post items/items @request
    expect .upserted 100
    restart_daemon
    expect_count items $((100 * BATCHES + 100))
}

@test "deleting a collection gives its disk back" {
    need_one_machine
    local full
    start_daemon
    post_npy items/items "@$(seeded npy 20000 --dim 512)"
    full=$(disk_bytes)
    delete items
    has_shrunk() { (($(disk_bytes) < full / 4)); }
    eventually has_shrunk
}

@test "memory and disk level off as 100,000 items are added and deleted 20 times" {
    need_one_machine
    local round disk=() memory=() resident=()
    start_daemon
    for round in {1..20}; do
        seq "${round}00000" "${round}99999" >numbers
        post_npy "items/items?first_id=${round}00000" "@$(seeded npy 100000 --dim 4)"
        expect .upserted 100000
        batch ids numbers >request
        post items/delete @request
        expect .deleted 100000
        wait_until_indexed items
        memory[round]=$(jq .memory_bytes "$BODY")
        disk[round]=$(disk_bytes) resident[round]=$(status_kib VmRSS)
    done
    echo "memory ${memory[*]}; disk ${disk[*]}; resident ${resident[*]}"
    ((memory[20] <= 2 * memory[4] + (4 << 20) && disk[20] <= 2 * disk[4] + (4 << 20)))
    is_sanitized || ((resident[20] <= resident[4] + (32 << 10)))
}

@test "a snapshot restores settings and items, under any content type, and lasts" {
    start_daemon
    create items '{"type": "text", "shingle": "word:2", "seed": 5, "threshold": 0.6}'
    load_file items "$(seeded text 5000)"
    contents items >before
    save_snapshot items
    DATA=elsewhere restart_daemon
    put plain/snapshot @snapshot
    expect_status '200|201'
    request PUT piped/snapshot -T - --header 'Content-Type: application/x-ndjson' <snapshot
    expect_status '200|201'
    kill_daemon
    DATA=elsewhere start_daemon
    contents plain | cmp before
    contents piped | cmp before
}

@test "a restore needs an unused name, or replace" {
    start_daemon
    store items '{"id": "a", "vector": [1]}'
    store other '{"id": "b", "text": "b"}'
    save_snapshot items
    put other/snapshot @snapshot
    expect_error 409 replace
    put 'other/snapshot?replace=true' @snapshot
    expect_status '200|201'
    get other/items
    expect_lines . '[{"id": "a", "vector": [1]}]'
}

@test "a cut, altered or extended snapshot is refused and changes nothing" {
    local size at bad
    start_daemon
    load_file items "$(seeded set 500)"
    save_snapshot items
    store items '{"id": "newer", "set": [1]}'
    size=$(stat --format %s snapshot)
    for at in 0 9 20 $((size / 2)) $((size - 24)) $((size - 1)); do
        head -c "$at" snapshot >"bad-cut$at"
        cp snapshot "bad-altered$at"
        printf '\xa5' | dd of="bad-altered$at" bs=1 seek="$at" conv=notrunc status=none
    done
    cat snapshot snapshot >bad-extended
    for bad in bad-*; do
        put 'items/snapshot?replace=true' "@$bad"
        expect_error 400 snapshot
        put new/snapshot "@$bad"
        expect_error 400 snapshot
    done
    restart_daemon
    get /v1/collections
    expect '[.collections[] | [.name, .count]]' '[["items", 501]]'
}

@test "a snapshot taken under writes holds whole batches" {
    local round writer
    rewrite() {
        for ((round = 1; ; round++)); do
            numbered 1 5000 "{\"id\": &, \"text\": \"round $round\"}" >lines
            batch items lines >request
            post items/items @request
            expect_status 200
            touch started
            [[ ! -f enough ]] || break
        done
    }
    start_daemon
    aside rewrite &
    writer=$!
    eventually test -f started
    for round in {1..4}; do
        save_snapshot items
        put 'copy/snapshot?replace=true' @snapshot
        get copy/items
        expect_lines '[length, (map(.text) | unique | length)]' '[5000, 1]'
    done
    touch enough
    wait "$writer"
}
