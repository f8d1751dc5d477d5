#!/usr/bin/env bats
# Any node gives the replies that one machine gives.

load cluster

# same METHOD PATH [BODY]: the node a, b or c, in turn, replies byte for byte as the machine does.
same() {
    local nodes=(a b c)
    on machine
    request "$1" "$2" ${3:+--data-binary "$3"} "${@:4}"
    [[ $STATUS == "${WANTED:-200}" ]] || fail_with 'one machine refuses it'
    mv "$BODY" expected
    on "${nodes[TURN++ % 3]}"
    request "$1" "$2" ${3:+--data-binary "$3"} "${@:4}"
    cmp "$BODY" expected || fail_with "expected $(head -c 1500 expected)"
}

start_both() {
    start_daemon
    name_daemon machine
    node a 0/3
    node b 1/3
    node c 2/3
}

load_both() {
    same POST "$1/items" "@$2" --header 'Content-Type: application/x-ndjson'
}

# asks_alike FIELD THRESHOLD
asks_alike() {
    local C=$1 filter='%7B%22n%22:%7B%22%24lt%22:300%7D%7D'
    jq -c '.metadata = {n: input_line_number}' "$(seeded "$1" 600)" >items
    head -n 400 items >first
    load_both "$C" first
    load_both "$C-other" items
    tail -n 250 items >rest
    batch items rest "\"threshold\": $2, \"dry_run\": true" >request
    same POST "$C/dedup" @request
    batch items rest "\"threshold\": $2" >request
    same POST "$C/dedup" @request
    same POST "$C/delete" '{"filter": {"n": {"$in": [5, 6, 7, 8, 9]}}}'
    same POST "$C/delete" '{"ids": ["item20", "item21", "nobody"]}'
    batch queries "$(seeded "$1" 40 --queries)" '"include": ["content", "metadata"]' >request
    same POST "$C/search" @request
    same GET "$C/search?id=item30&k=50&filter=$filter"
    same POST "$C/compare" '{"a": {"id": "item30"}, "b": {"id": "item31"}}'
    same GET "$C/duplicates?threshold=$2"
    same GET "$C/duplicates?threshold=$2&output=pairs&filter=$filter"
    same GET "$C/duplicates?threshold=$2&against=$C-other"
    same GET "$C/graph?k=3"
    same GET "$C/items"
    same GET "$C/stats"
    WANTED=404 same POST "$C/search" '{"queries": [{"id": "item30"}, {"id": "item20"}]}'
    get "$C/recall" samples=7 filter='{"n": {"$lt": 100}}'
    expect '[.recall, .samples]' '[1, 7]'
}

@test "vectors and text get the same replies" {
    start_both
    asks_alike vector 0.97
    asks_alike text 0.5
    same GET text/snapshot
}

@test "sparse vectors and sets get the same replies" {
    need_time
    start_both
    asks_alike sparse 0.8
    asks_alike set 0.5
}

@test "a forest that one node trains is the same, and serves, on every node" {
    start_both
    jq -c '.metadata = {side: (.vector[5] > 0)}' "$(seeded vector 600)" >items
    head -n 500 items >first
    load_both "$C" first
    WANTED=400 same GET "$C/search?id=item1&measure=forest"
    same POST "$C/train" '{"label": "side", "trees": 8}'
    load_both "$C" items
    batch queries "$(seeded vector 40 --queries)" '"label": "side"' >request
    for _ in a b c; do
        same POST "$C/classify" @request
        same POST "$C/classify" '{"id": "item550", "label": "side"}'
        same GET "$C/search?id=item550&measure=forest&k=20"
        same POST "$C/classify" '{"id": "item550", "label": "side", "filter": {"side": true}}'
    done
    same GET "$C/stats?matrix=covariance"

    get "$C/snapshot"
    mv "$BODY" snapshot
    same PUT copy/snapshot @snapshot
    stop_node a
    node a 0/3
    for _ in a b c; do
        same POST copy/classify @request
    done
}

@test "to move from SQLite, restore a snapshot" {
    start_both
    on machine
    create "$C" '{"type": "set", "threshold": 0.3, "seed": 5}'
    fill 1 300
    get "$C/snapshot"
    mv "$BODY" snapshot
    on a
    put "$C/snapshot" @snapshot
    expect .restored 300
    same GET "$C/snapshot"
    same GET "$C/duplicates"
    WANTED=409 same PUT "$C/snapshot" @snapshot

    fill 301 310
    on b
    put "$C/snapshot?replace=true" @snapshot
    expect .restored 300
    on c
    expect_found 300
}

@test "of many dedups at once, on one node or several, one of each content is stored" {
    node a 0/2
    node b 1/2
    fill 1 10
    for i in {0..47}; do
        echo "url = \"${URLS[$( ((i % 8)) && echo a || echo b)]}/v1/collections/$C/dedup\""
        echo "data = {\"id\":\"racer$i\",\"set\":[\"content$((i / 16))\"]}"
        ((i == 47)) || echo next
    done >requests
    curl --silent --no-progress-meter --parallel --parallel-immediate --config requests >"$BODY"
    expect_lines 'map(.results[0]) | [length, (map(select(.stored)) | length),
        (map(.duplicate_of // .id) | unique | length)]' '[48, 3, 3]'
    expect_count "$C" 13
}
