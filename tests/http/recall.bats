#!/usr/bin/env bats
# Large, indexed collections against brute force: exact scores and the promised recall.

load data

setup_file() { start_daemon; }
teardown_file() { stop_daemon; }
setup() { enter_test; }

# indexed FIELD METRIC: sets C, ITEMS and QUERIES. Tests that only read share the collection.
indexed() {
    local settings='"type": "'$1'"'
    [[ $1 != vector ]] || settings='"type": "dense", "dim": 32'
    C=$1-$2 METRIC=$2 ITEMS=$(seeded "$1" 30000) QUERIES=$(seeded "$1" 100 --queries)
    put "$C" "{$settings, \"metric\": \"$2\"}"
    [[ $STATUS == 200 ]] || load_indexed "$C" "$ITEMS"
}

# expect_recall RECALL [OPTIONS]
expect_recall() {
    search_batch "$C" "$QUERIES" "${2:-}"
    judge search "$METRIC" "$ITEMS" "$1"
}

query_by_near_copies() {
    seq 4 5 1500 | sed 's/.*/{"id": "item&"}/' >near-copies
    QUERIES=near-copies
}

# keeps_its_promises FIELD METRIC THRESHOLD
keeps_its_promises() {
    indexed "$1" "$2"
    expect_recall 0.95
    expect_recall 1 '"recall": 1, "k": 25'
    query_by_near_copies
    expect_recall 0.99 "\"threshold\": $3, \"explain\": true"
}

expect_no_scan() {
    expect '[.results[].explain.touched] | add / length < 30000 / 4'
}

@test "dense cosine keeps the default recall, and finds near-copies without a scan" {
    keeps_its_promises vector cosine 0.97
    expect_no_scan
}

@test "dense euclidean keeps the default recall" {
    keeps_its_promises vector euclidean 1.5
}

@test "dense dot keeps the default recall" {
    keeps_its_promises vector dot 50
}

@test "sparse cosine keeps the default recall" {
    keeps_its_promises sparse cosine 0.8
    expect '[.results[].explain.path] | unique' '["postings"]'
}

@test "sparse cosine gets tables if their family is stated" {
    METRIC=cosine ITEMS=$(seeded sparse 30000)
    create "$C" '{"type": "sparse", "index": {"family": "srp"}}'
    load_indexed "$C" "$ITEMS"
    query_by_near_copies
    expect_recall 0.99 '"threshold": 0.98, "explain": true'
    expect 'any(.results[].explain.path; . == "tables")'
}

@test "sparse Jaccard keeps the default recall" {
    keeps_its_promises sparse jaccard 0.7
}

@test "sets keep the default recall, and find near-copies without a scan" {
    keeps_its_promises set jaccard 0.7
    expect_no_scan
}

@test "text keeps the default recall, and finds near-copies without a scan" {
    keeps_its_promises text jaccard 0.6
    expect_no_scan
}

@test "a high recall, a large k and a low threshold are each obeyed" {
    indexed vector cosine
    expect_recall 0.99 '"recall": 0.99'
    expect_recall 0.95 '"k": 200'
    expect_recall 0.99 '"threshold": 0.6'
    expect_recall 0.99 '"threshold": 0.45'
    indexed set jaccard
    expect_recall 0.99 '"recall": 0.99'
    expect_recall 0.99 '"threshold": 0.15'
}

@test "vectors of very few dimensions keep the default recall" {
    local dim
    for dim in 1 2 3; do
        C=flat$dim METRIC=euclidean ITEMS=$(seeded vector 20000 --dim $dim)
        QUERIES=$(seeded vector 100 --dim $dim --queries)
        create "$C" "{\"type\": \"dense\", \"dim\": $dim, \"metric\": \"euclidean\"}"
        load_indexed "$C" "$ITEMS"
        expect_recall 0.95
    done
}

@test "containment finds every item that holds a short query" {
    indexed set jaccard
    head -n 100 "$ITEMS" | jq -c '{set: .set[:3]}' >queries
    QUERIES=queries
    expect_recall 1 '"measure": "containment", "threshold": 1'
    expect_recall 0.95 '"measure": "containment"'
}

@test "a filter costs no recall, whether it passes 0.01%, 4%, 10% or 90%" {
    local field_and_metric all
    for field_and_metric in 'vector cosine' 'set jaccard'; do
        indexed "${field_and_metric% *}" "${field_and_metric#* }"
        all=$ITEMS ITEMS=passing
        grep -E '"n":(7|14000|29999),' "$all" >passing
        expect_recall 1 '"filter": {"n": {"$in": [7, 14000, 29999]}}, "explain": true'
        expect '[.results[].explain.touched] | max < 300'
        head -n 1200 "$all" >passing
        expect_recall 0.95 '"filter": {"n": {"$lt": 1200}}'
        grep '"digit":3' "$all" >passing
        expect_recall 0.95 '"filter": {"digit": 3}'
        grep -v '"digit":3' "$all" >passing
        expect_recall 0.95 '"filter": {"digit": {"$ne": 3}}'
    done
}

@test "recall holds after half the items are deleted and a quarter replaced" {
    local field
    for field in vector set; do
        C=changed-$field METRIC=jaccard ITEMS=left QUERIES=$(seeded "$field" 100 --queries)
        [[ $field == set ]] || METRIC=cosine
        load_indexed "$C" "$(seeded "$field" 30000)"
        post "$C/delete" '{"filter": {"n": {"$gte": 15000}}}'
        expect .deleted 15000
        load_file "$C" "$(seeded "$field" 7500 --seed 2)"
        sed -n 7501,15000p "$(seeded "$field" 30000)" | cat - "$(seeded "$field" 7500 --seed 2)" >left
        expect_recall 0.95
    done
}

@test "recall holds for items that drift from region to region, and when a filter or a delete takes some" {
    METRIC=euclidean ITEMS=$(seeded vector 30000 --regions)
    QUERIES=$(seeded vector 100 --regions --queries)
    create "$C" '{"type": "dense", "dim": 32, "metric": "euclidean"}'
    head -n 12000 "$ITEMS" >early
    tail -n 18000 "$ITEMS" >late
    load_indexed "$C" early
    load_file "$C" late
    expect_recall 0.95
    load_indexed "$C" late
    expect_recall 0.95 '"explain": true'
    expect_no_scan
    expect_recall 0.99 '"threshold": 13, "include": []'
    head -n 6000 "$ITEMS" >first
    ITEMS=first expect_recall 0.95 '"filter": {"n": {"$lt": 6000}}'
    head -n 27000 "$ITEMS" >left
    post "$C/delete" '{"filter": {"n": {"$gte": 27000}}}'
    ITEMS=left expect_recall 0.95
}

@test "under dot, the length of a query does not change what is found" {
    indexed vector dot
    search_batch "$C" "$QUERIES" '"explain": true'
    local touched
    touched=$(jq '[.results[].explain.touched] | add' "$BODY")
    jq -c '{vector: .vector | map(. * 16)}' "$QUERIES" >longer
    search_batch "$C" longer '"explain": true'
    expect '[.results[].explain.touched] | add' "$touched"
}

@test "a pooler reads no more cells than the probes that were stated" {
    need_one_machine
    create "$C" '{"type": "dense", "dim": 32, "index": {"family": "pooler", "hashes": 64, "probes": 1}}'
    load_indexed "$C" "$(seeded vector 7500 --seed 2)"
    get "$C"
    local largest
    largest=$(jq .fill.largest "$BODY")
    search_batch "$C" "$(seeded vector 100 --queries)" '"explain": true, "recall": 0.99'
    expect "[.results[].explain.touched] | max <= $largest"
}

@test "a collection made for near-duplicates, or with a poor stated index, still answers rightly" {
    METRIC=jaccard ITEMS=$(seeded set 30000) QUERIES=$(seeded set 100 --queries)
    create "$C" '{"type": "set", "threshold": 0.9}'
    load_indexed "$C" "$ITEMS"
    expect_recall 0.95
    delete "$C"
    create "$C" '{"type": "set", "index": {"tables": 2, "hashes": 4, "reservoir": 4}}'
    load_indexed "$C" "$ITEMS"
    expect_recall 0.95
    query_by_near_copies
    expect_recall 0.99 '"threshold": 0.7'
}

@test "pairs, groups and the graph of texts match brute force" {
    indexed text jaccard
    echo '{"threshold": 0.6}' >request
    get "$C/duplicates" threshold=0.6 output=pairs
    judge pairs jaccard "$ITEMS" 0.99
    get "$C/duplicates" threshold=0.6
    judge groups jaccard "$ITEMS" 0.99
    echo '{"k": 3}' >request
    get "$C/graph" k=3
    judge graph jaccard "$ITEMS" 0.95
}

@test "pairs, groups and the graph of vectors match brute force" {
    indexed vector euclidean
    echo '{"threshold": 1.2}' >request
    get "$C/duplicates" threshold=1.2 output=pairs
    judge pairs euclidean "$ITEMS" 0.99
    get "$C/duplicates" threshold=1.2
    judge groups euclidean "$ITEMS" 0.99
    echo '{"k": 3}' >request
    get "$C/graph" k=3
    judge graph euclidean "$ITEMS" 0.95
}

@test "a filter on duplicates costs no recall" {
    indexed set jaccard
    echo '{"threshold": 0.7}' >request
    grep -E '"digit":[34]' "$ITEMS" >passing
    get "$C/duplicates" threshold=0.7 output=pairs 'filter={"digit": {"$in": [3, 4]}}'
    judge pairs jaccard passing 0.99
}

@test "dedup of a large batch matches brute force" {
    batch items "$(seeded text 30000)" '"threshold": 0.6' >request
    post "$C/dedup" @request
    judge dedup jaccard "$(seeded text 30000)" 0.99
}

@test "the recall route measures the collection against exact search" {
    indexed vector cosine
    get "$C/recall" k=5 samples=200
    expect '.recall >= 0.93 and .recall <= 1 and .samples == 200'
    expect '[.. | numbers] | length > 3'
    get "$C/recall" threshold=0.97 samples=500
    expect '.recall >= 0.97'
    get "$C/recall" samples=0
    expect_error 400 samples
}
