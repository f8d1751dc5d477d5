#!/usr/bin/env bats
# Making, describing and deleting collections.

load data

setup_file() { start_daemon; }
teardown_file() { stop_daemon; }
setup() { enter_test; }

@test "PUT gives 201 for a new collection, 200 for the same settings and 409 for others" {
    create "$C" '{"type": "dense", "dim": 3, "metric": "dot"}'
    put "$C" '{"type": "dense", "dim": 3, "metric": "dot"}'
    expect_status 200
    put "$C" '{"type": "dense", "dim": 3}'
    expect_status 200
    put "$C" '{"type": "dense", "dim": 4}'
    expect_error 409 dim
    put "$C" '{"type": "dense", "dim": 3, "metric": "cosine"}'
    expect_error 409 metric
    put "$C" '{"type": "set"}'
    expect_error 409 type
}

@test "a first write makes the collection, with the defaults of its type" {
    store "$C-d" '{"vector": [1, 2, 3]}'
    get "$C-d"
    expect '[.type, .dim, .metric, .count]' '["dense", 3, "cosine", 1]'
    store "$C-p" '{"sparse": {"indices": [1], "values": [2]}}'
    get "$C-p"
    expect '[.type, .metric]' '["sparse", "cosine"]'
    store "$C-s" '{"set": ["a"]}'
    get "$C-s"
    expect '[.type, .metric]' '["set", "jaccard"]'
    store "$C-t" '{"text": "a"}'
    get "$C-t"
    expect '[.type, .metric, .shingle]' '["text", "jaccard", "word:1-2"]'
}

@test "a first write that fails makes no collection" {
    post "$C/items" '{"items": [{"vector": [1, 2]}, {"vector": [0, 0]}]}'
    expect_error 400
    post_ndjson "$C/items" '{"vector": []}'
    expect_error 400
    post "$C/dedup" '{"items": [{"vector": [1, 2]}]}'
    expect_error 400 threshold
    post "$C/dedup" '{"items": [{"text": "a"}], "dry_run": true}'
    get "$C"
    expect_error 404 "$C"
}

@test "stated settings are obeyed, and stay as the collection grows" {
    local index='{"family": "srp", "tables": 6, "hashes": 9, "reservoir": 20, "probes": 3,
        "sparsity": 0.5}'
    create "$C" '{"type": "dense", "dim": 32, "seed": 7, "threshold": 0.9, "index": '"$index}"
    load_indexed "$C" "$(seeded vector 20000)"
    expect '[.seed, .threshold, .index]' "[7, 0.9, $index]"
}

@test "a description gives the count, the memory, the status and the fill of the buckets" {
    load_indexed "$C" "$(seeded set 20000)"
    expect '[.count, .status, .index.family]' '[20000, "ready", "minhash"]'
    expect '.memory_bytes > 20000 * 12 and .index.tables > 0'
    expect '.fill | .buckets > 0 and .entries >= .buckets and .largest > 0'
}

@test "settings that make no sense are refused by name" {
    local cause settings
    while read -r cause settings; do
        put "$C" "$settings"
        expect_error 400 "$cause"
    done <<'END'
type {}
type {"type": "graph"}
dim {"type": "dense"}
dim {"type": "dense", "dim": 0}
dim {"type": "dense", "dim": 2.5}
dim {"type": "dense", "dim": "2"}
dim {"type": "dense", "dim": 4294967298}
dim {"type": "set", "dim": 2}
metric {"type": "dense", "dim": 2, "metric": "manhattan"}
metric {"type": "dense", "dim": 2, "metric": "jaccard"}
metric {"type": "sparse", "metric": "euclidean"}
metric {"type": "set", "metric": "cosine"}
shingle {"type": "set", "shingle": "word:2"}
shingle {"type": "text", "shingle": "word:0"}
shingle {"type": "text", "shingle": "word:3-2"}
shingle {"type": "text", "shingle": "line:1"}
shingle {"type": "text", "shingle": "char:3x"}
threshold {"type": "text", "threshold": 1.5}
seed {"type": "text", "seed": -1}
srp {"type": "text", "index": {"family": "srp"}}
family {"type": "text", "index": {"family": "simhash"}}
tables {"type": "text", "index": {"tables": 1000000}}
tables {"type": "text", "index": {"tables": 0}}
sparsity {"type": "dense", "dim": 2, "index": {"sparsity": 2}}
buckets {"type": "text", "index": {"buckets": 2}}
dims {"type": "dense", "dim": 2, "dims": 2}
END
    get "$C"
    expect_error 404
}

@test "a name is up to 64 letters, digits, hyphens and underscores, and keeps its case" {
    local name
    for name in "$(repeated 64 n)" 0_a-Z Notes notes; do
        create "$name" '{"type": "set"}'
    done
    for name in "$(repeated 65 n)" -a _a a.b .. %2E%2E a%2Fb a%20b a%00b %C3%A9; do
        put "$name" '{"type": "set"}'
        expect_error 400 name
    done
}

@test "the list holds each collection until it is deleted" {
    store "$C" '{"text": "a"}'
    get /v1/collections
    expect ".collections[] | select(.name == \"$C\") | [.type, .count]" '["text", 1]'
    delete "$C"
    expect_status '200|204'
    get /v1/collections
    expect "any(.collections[]; .name == \"$C\")" false
    delete "$C"
    expect_error 404
}

@test "a deleted collection's name is free for another type, and holds nothing old" {
    store "$C" '{"id": "old", "text": "a"}'
    delete "$C"
    store "$C" '{"id": "new", "vector": [1]}'
    expect_count "$C" 1
    get "$C/items/old"
    expect_error 404
}

@test "every route says so when its collection is missing" {
    local route
    for route in items items/a 'search?text=a' duplicates graph recall snapshot; do
        get "$C/$route"
        expect_error 404 "$C"
    done
    post "$C/delete" '{"ids": ["a"]}'
    expect_error 404 "$C"
    post "$C/hash" '{"items": [{"text": "a"}]}'
    expect_error 404 "$C"
    post "$C/compare" '{"a": {"text": "a"}, "b": {"text": "b"}}'
    expect_error 404 "$C"
}

@test "an unknown path is a 404, and a wrong method a 405 that lists the right ones" {
    get /v2/collections
    expect_error 404
    request PATCH "$C"
    expect_error 405
    expect_header Allow '.*PUT'
}

@test "info gives the version, the instructions, the families and the limits" {
    get /v1/info
    expect .version "\"$("$CISTERN" --version | cut -d ' ' -f 2)\""
    expect '.instructions | IN("scalar", "neon", "avx2", "avx512")'
    expect '["minhash", "srp"] - [.families[].name]' '[]'
    expect 'all(.families[]; .parameters | length > 0)'
    expect '[16384, 512, 65536, 16777216, 67108864, 32, 10000, 100000] - [.limits[]]' '[]'
}
