#!/usr/bin/env bats
# Floods of copies and of boilerplate, which overfill buckets.

load data

setup_file() { start_daemon; }
teardown_file() { stop_daemon; }
setup() { enter_test; }

NOTICE='this file is free software and comes with no warranty of any kind see the licence for more'

@test "a flood of exact copies is one group, and dedup keeps one" {
    numbered 1 50000 "{\"id\": &, \"text\": \"$NOTICE\"}" >copies
    load_indexed "$C" copies
    get "$C/duplicates"
    expect_lines 'map([.keep, (.duplicates | length)])' '[["1", 49999]]'
    get "$C/search" "text=$NOTICE" k=3
    expect ids '["1", "10", "100"]'
    batch items copies >request
    post "$C-new/dedup" @request
    expect '[.results[].duplicate_of] | unique' '[null, "1"]'
    expect_count "$C-new" 1
}

@test "a flood of near-copies is one group, and dedup keeps one" {
    numbered 1 30000 "{\"id\": &, \"text\": \"$NOTICE &\"}" >copies
    load_indexed "$C" copies
    get "$C/duplicates"
    expect_lines 'map([.keep, (.duplicates | length)])' '[["1", 29999]]'
    get "$C/search" id=7 threshold=0.8 include=
    expect 'ids | length >= 0.99 * 29999'
    batch items copies >request
    post "$C-new/dedup" @request
    expect_status 200
    expect_count "$C-new" 1
}

@test "shared boilerplate does not hide the true pairs" {
    numbered 1 10000 "{\"id\": \"a&\", \"text\": \"$NOTICE p& q& r& s& t&\"}" >items
    numbered 1 300 "{\"id\": \"b&\", \"text\": \"$NOTICE p& q& r& s& other\"}" >twins
    cat twins >>items
    load_indexed "$C" items
    get "$C/duplicates" threshold=0.85 output=pairs
    expect_lines 'length >= 294 and all(.a[1:] == .b[1:])'
    numbered 1 300 '{"id": "b&"}' >queries
    search_batch "$C" queries '"k": 1'
    expect '[.results | to_entries[] | select(.value.matches[0].id == "a\(.key + 1)")] | length >= 278'
}

@test "the graph of a flood gives each copy k neighbours" {
    numbered 1 20000 '{"id": &, "vector": [1, 2, 3]}' >copies
    load_indexed "$C" copies
    get "$C/graph" k=2
    expect_lines '[length, (map(scores) | unique), all(.id as $id | ids | index($id) | not)]' \
        '[20000, [[1, 1]], true]'
}

@test "past 100,000 matches a reply is cut, says so, and holds the best" {
    numbered 1 100000 '{"id": &, "vector": [1, 1]}' >copies
    load_file "$C" copies
    get "$C/search" vector=1,0 threshold=0.5 include=
    expect '[(.matches | length), .truncated]' '[100000, false]'
    store "$C" '{"id": "best", "vector": [1, 0]}'
    get "$C/search" vector=1,0 threshold=0.5 include=
    expect '[(.matches | length), .truncated, .matches[0].id]' '[100000, true, "best"]'
}

@test "copies keep their own ids and metadata under a filter" {
    numbered 1 20000 '{"id": &, "set": ["same"], "metadata": {"n": &}}' >copies
    load_indexed "$C" copies
    get "$C/search" set=same 'filter={"n": 19999}'
    expect .matches '[{"id": "19999", "score": 1, "metadata": {"n": 19999}}]'
    get "$C/duplicates" 'filter={"n": {"$gt": 19998}}'
    expect_lines 'map([.keep, .duplicates[].id])' '[["19999", "20000"]]'
}
