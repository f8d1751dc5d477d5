#!/usr/bin/env bats
# Insert-if-new, duplicate pairs and groups, the neighbour graph, and comparisons.

load data

setup_file() { start_daemon; }
teardown_file() { stop_daemon; }
setup() { enter_test; }

# member_set ID FIRST LAST [METADATA]
member_set() {
    echo "{\"id\": \"$1\", \"set\": [$(seq -s , "$2" "$3")]${4:+, \"metadata\": $4}}"
}

# dedup OPTIONS ITEM...
dedup() {
    post "$C/dedup" "{${1:+$1,} \"items\": [$(with_commas "${@:2}")]}"
}

@test "dedup stores what is new, and names the best match of what is not" {
    store "$C" "$(member_set near 1 12)" "$(member_set nearer 1 11)"
    dedup '' "$(member_set copy 1 10)" "$(member_set new 50 60)" "$(member_set again 50 60)"
    expect .results '[{"id": "copy", "stored": false, "duplicate_of": "nearer", "score": (10 / 11)},
        {"id": "new", "stored": true},
        {"id": "again", "stored": false, "duplicate_of": "new", "score": 1}]'
    expect_count "$C" 3
}

@test "the best match may be earlier in the same batch" {
    store "$C" "$(member_set old 1 10)"
    dedup '"threshold": 0.6' "$(member_set new 4 13)" "$(member_set between 3 12)"
    expect '[.results[].duplicate_of]' '[null, "new"]'
}

@test "the threshold is the request's, else the collection's, else 0.8 for Jaccard" {
    store "$C" "$(member_set a 1 100)"
    dedup '"dry_run": true' "$(member_set b 1 80)" "$(member_set c 22 100)"
    expect '[.results[].stored]' '[false, true]'
    delete "$C"
    create "$C" '{"type": "set", "threshold": 0.5}'
    dedup '' "$(member_set a 1 100)" "$(member_set b 1 50)"
    expect '[.results[].stored]' '[true, false]'
    dedup '"threshold": 0.51' "$(member_set b 1 50)"
    expect '[.results[].stored]' '[true]'
}

@test "vectors need a stated threshold, which for euclidean is a radius" {
    create "$C" '{"type": "dense", "dim": 2, "metric": "euclidean"}'
    dedup '' '{"vector": [0, 0]}'
    expect_error 400 threshold
    get "$C/duplicates"
    expect_error 400 threshold
    dedup '"threshold": 5' '{"vector": [0, 0]}' '{"vector": [3, 4]}' '{"vector": [3, 4.1]}'
    expect '[.results[].score]' '[null, 5, null]'
    expect '.results[1].duplicate_of == .results[0].id'
}

@test "a dry run gives the real run's answer and stores nothing" {
    local items=("$(member_set a 1 10)" "$(member_set b 1 9)") answer
    create "$C" '{"type": "set"}'
    dedup '"dry_run": true' "${items[@]}"
    answer=$(<"$BODY")
    expect_count "$C" 0
    dedup '' "${items[@]}"
    expect . "$answer"
    expect_count "$C" 1
}

@test "a retry gets the same answer and changes nothing" {
    local answer
    dedup '' "$(member_set a 1 10 '{"try": 1}')" "$(member_set b 1 9)"
    answer=$(<"$BODY")
    dedup '' "$(member_set a 1 10 '{"try": 2}')" "$(member_set b 1 9)"
    expect . "$answer"
    get "$C/items"
    expect_lines 'map([.id, .metadata.try])' '[["a", 1]]'
}

@test "an id that exists with other content is a 409, and nothing of the batch is stored" {
    store "$C" "$(member_set taken 1 10)"
    dedup '' "$(member_set new 20 30)" "$(member_set taken 40 50)"
    expect_error 409 taken
    dedup '' "$(member_set twice 20 30)" "$(member_set twice 40 50)"
    expect_error 409 twice
    dedup '' "$(member_set twice 1 10)" "$(member_set twice 40 50)"
    expect_error 409 twice
    expect_count "$C" 1
}

@test "with a filter, only items that pass it count as originals" {
    store "$C" "$(member_set a 1 10 '{"user": 1}')" "$(member_set b 1 9 '{"user": 2}')"
    dedup '"filter": {"user": 2}' "$(member_set c 1 10 '{"user": 2}')"
    expect '[.results[].duplicate_of]' '["b"]'
    dedup '"filter": {"user": 3}' "$(member_set d 1 10 '{"user": 3}')" \
        "$(member_set e 1 10 '{"user": 3}')"
    expect '[.results[].duplicate_of]' '[null, "d"]'
}

@test "a deleted item is no longer an original" {
    dedup '' "$(member_set a 1 10)"
    delete "$C/items/a"
    dedup '' "$(member_set b 1 10)"
    expect '[.results[].stored]' '[true]'
}

@test "duplicates come as groups under the earliest written, or as each pair once" {
    store "$C" "$(member_set z 1 10)" "$(member_set alone 50 60)"
    store "$C" "$(member_set a 1 10)" "$(member_set b 1 8 '{"late": true}')"
    get "$C/duplicates"
    expect_lines . '[{"keep": "z", "duplicates": [{"id": "a", "score": 1},
        {"id": "b", "score": 0.8}]}]'
    expect_header Content-Type application/x-ndjson
    get "$C/duplicates" output=pairs
    expect_lines 'map([.a, .b] | sort | add) | sort' '["ab", "az", "bz"]'
    get "$C/duplicates" output=pairs threshold=0.9 recall=1
    expect_lines 'map(.score)' '[1]'
    get "$C/duplicates" output=pairs 'filter={"late": {"$exists": false}}'
    expect_lines 'map([.a, .b] | sort | add)' '["az"]'
}

@test "against another collection, pairs have their first item from this one" {
    store "$C" "$(member_set x 1 10)" "$(member_set y 1 10)" "$(member_set z 50 60)"
    store "$C-other" "$(member_set x 1 9)" "$(member_set w 70 80)" "$(member_set v 70 80)"
    get "$C/duplicates" "against=$C-other"
    expect_lines 'sort_by(.a)' '[{"a": "x", "b": "x", "score": 0.9},
        {"a": "y", "b": "x", "score": 0.9}]'
}

@test "duplicates refuses what it cannot answer before it starts to stream" {
    create "$C" '{"type": "text"}'
    create "$C-other" '{"type": "text", "shingle": "char:3"}'
    get "$C/duplicates" "against=$C-other"
    expect_error 400 shingle
    get "$C/duplicates" against=absent
    expect_error 404 absent
    get "$C/duplicates" output=clusters
    expect_error 400 groups pairs
    get "$C/duplicates" threshold=80
    expect_error 400 threshold
    get "$C/duplicates"
    expect_lines . '[]'
}

@test "the graph has a line for every item, even one without neighbours" {
    store "$C" "$(member_set a 1 10)" "$(member_set b 1 8)" "$(member_set c 1 4)" \
        "$(member_set d 50 60)"
    get "$C/graph" k=1
    expect_lines 'map([.id, ids, scores]) | sort' \
        '[["a", ["b"], [0.8]], ["b", ["a"], [0.8]], ["c", ["b"], [0.5]], ["d", [], []]]'
}

@test "compare shows what two texts share, given by id or by content" {
    store "$C" '{"id": "a", "text": "Red fox"}'
    post "$C/compare" '{"a": {"id": "a"}, "b": {"text": "red hen"}}'
    expect '[.score, .shared, (.only_a | sort), (.only_b | sort)]' \
        '[0.2, ["red"], ["fox", "red fox"], ["hen", "red hen"]]'
    post "$C/compare" '{"a": {"id": "a"}, "b": {"id": "absent"}}'
    expect_error 404 absent
    post "$C/compare" '{"a": {"id": "a"}}'
    expect_error 400 b
}

@test "compare scores vectors and sets as a search does" {
    store "$C" '{"id": "a", "vector": [3, 4]}'
    post "$C/compare" '{"a": {"id": "a"}, "b": {"vector": [1, 0]}}'
    expect . '{"score": 0.6}'
    create "$C-s" '{"type": "set"}'
    post "$C-s/compare" '{"a": {"set": ["x", "x"]}, "b": {"set": ["y"]}}'
    expect . '{"score": 0, "shared": [], "only_a": ["x"], "only_b": ["y"]}'
}
