#!/usr/bin/env bats
# Every way to ask, and every option, on collections small enough to work out by hand. Also hashes.

load data

setup_file() { start_daemon; }
teardown_file() { stop_daemon; }
setup() { enter_test; }

store_points() {
    store "$C" '{"id": "east", "vector": [2, 0], "metadata": {"n": 1}}' \
        '{"id": "north", "vector": [0, 1]}' '{"id": "west", "vector": [-1, 0]}' \
        '{"id": "between", "vector": [3, 4]}'
}

@test "cosine ranks by angle" {
    store_points
    get "$C/search" vector=5,0
    expect '[ids, scores, .truncated]' \
        '[["east", "between", "north", "west"], [1, 0.6, 0, -1], false]'
}

@test "dot ranks by the product, and takes a zero vector" {
    create "$C" '{"type": "dense", "dim": 2, "metric": "dot"}'
    store_points
    store "$C" '{"id": "zero", "vector": [0, 0]}'
    get "$C/search" vector=2,0 threshold=0
    expect '[ids, scores]' '[["between", "east", "north", "zero"], [6, 4, 0, 0]]'
}

@test "euclidean gives the distance, lowest first, and its threshold is a radius" {
    create "$C" '{"type": "dense", "dim": 2, "metric": "euclidean"}'
    store_points
    get "$C/search" vector=0,0
    expect '[ids, scores]' '[["north", "west", "east", "between"], [1, 1, 2, 5]]'
    get "$C/search" vector=0,0 threshold=2
    expect ids '["north", "west", "east"]'
    get "$C/search" vector=3,4 threshold=0
    expect ids '["between"]'
}

@test "sparse vectors score by cosine, or by Jaccard over their indices" {
    create "$C-j" '{"type": "sparse", "metric": "jaccard"}'
    store "$C" '{"id": "a", "sparse": {"indices": [9, 4], "values": [3, 4]}}'
    store "$C-j" '{"id": "a", "sparse": {"indices": [9, 4], "values": [3, 4]}}'
    get "$C/search" sparse=9:1.5
    expect scores '[0.6]'
    get "$C-j/search" sparse=9:1.5,1:1,2:1
    expect scores '[0.25]'
}

@test "sets that share nothing do not match, and 7 is the member \"7\"" {
    store "$C" '{"id": "a", "set": ["red", 7]}' '{"id": "b", "set": ["blue"]}'
    get "$C/search" set=7
    expect '[ids, scores]' '[["a"], [0.5]]'
    get "$C/search" set=7 threshold=0
    expect ids '["a"]'
}

@test "each kind of shingle gives the score worked out by hand" {
    local shingle a b score
    while IFS='|' read -r shingle a b score; do
        create "$C" "{\"type\": \"text\", \"shingle\": \"$shingle\"}"
        store "$C" "{\"text\": \"$a\"}"
        get "$C/search" "text=$b"
        expect "scores[0] // 0 | near($score)"
        delete "$C"
    done <<'END'
word:1-2|a b c|a b d|3/7
word:2|a b c d|b c d e|2/4
word:2|ab c|a bc|0
word:2|a b|b a|0
word:1|ｆｕｌｌ ﬁn Straße|full FIN STRASSE|1
word:1|café|cafe|0
word:1|don't-stop|don t stop|1
word:1|a😀b|😀|1/3
word:1|猫と犬|犬|1/3
word:1|?!|?!|1
word:1|?!|...|0
word:3|a b|A, b|1
char:3|abcd|bcde|1/3
char:3|ab,   cd|ab cd|1
char:3|ab cd|abcd|0
char:3|ab|AB|1
END
}

@test "k caps the matches, at 10 by default, and a threshold alone gives them all" {
    numbered 10 39 '{"id": &, "vector": [100, &]}' >items
    load_file "$C" items
    get "$C/search" vector=1,0
    expect ids '[range(10; 20) | tostring]'
    get "$C/search" vector=1,0 threshold=0.5
    expect 'ids | length' 30
    get "$C/search" vector=1,0 threshold=0.5 k=2
    expect '[ids, .truncated]' '[["10", "11"], false]'
}

@test "a reported score, given back as the threshold, finds that item" {
    local scores i
    load_file "$C" "$(seeded vector 100)"
    get "$C/search" id=item0 k=8
    mapfile -t scores < <(grep -oP '"score": ?\K[^,}]+' "$BODY")
    for i in {0..7}; do
        get "$C/search" id=item0 "threshold=${scores[i]}"
        expect 'ids | length' $((i + 1))
    done
}

@test "every item scores exactly 1 against its own content" {
    local field
    for field in vector sparse set text; do
        load_file "$C-$field" "$(seeded "$field" 200)"
        jq -c "{$field}" "$(seeded "$field" 200)" >queries
        search_batch "$C-$field" queries '"threshold": 1, "k": 1'
        expect '[.results[] | scores] | unique' '[[1]]'
    done
}

@test "a query by id leaves that item out, but not its copies" {
    store "$C" '{"id": "a", "text": "x"}' '{"id": "b", "text": "x"}' '{"id": "c", "text": "x y"}'
    get "$C/search" id=a k=2
    expect ids '["b", "c"]'
    get "$C/search" id=absent
    expect_error 404 absent
}

@test "GET, POST, a batch and an NPY batch give one answer" {
    local alone
    store_points
    get "$C/search" vector=0.5,-1e-1 k=3
    alone=$(<"$BODY")
    post "$C/search" '{"vector": [0.5, -0.1], "k": 3}'
    expect . "$alone"
    post "$C/search" '{"queries": [{"id": "west"}, {"vector": [0.5, -0.1]}], "k": 3}'
    expect '[.results[0].matches[0].id, .results[1]]' "[\"north\", $alone]"
    python -c 'import numpy; numpy.save("queries", numpy.float32([[0, 1], [0.5, -0.1]]))'
    post_npy "$C/search?k=3" @queries.npy
    expect '[.results[0].matches[0].id, .results[1]]' "[\"north\", $alone]"
}

@test "include chooses among metadata and content" {
    store_points
    get "$C/search" vector=1,0 k=1
    expect .matches '[{"id": "east", "score": 1, "metadata": {"n": 1}}]'
    get "$C/search" vector=1,0 k=1 include=
    expect .matches '[{"id": "east", "score": 1}]'
    get "$C/search" vector=1,0 k=1 include=content,metadata
    expect .matches '[{"id": "east", "score": 1, "vector": [2, 0], "metadata": {"n": 1}}]'
    post "$C/search" '{"vector": [1, 0], "k": 1, "include": ["content"]}'
    expect .matches '[{"id": "east", "score": 1, "vector": [2, 0]}]'
}

@test "explain gives the path, the entries read and the device" {
    store_points
    get "$C/search" vector=1,0
    expect 'has("explain")' false
    get "$C/search" vector=1,0 explain=true
    expect '.explain | [.path, .touched]' '["scan", 4]'
    expect '.explain.device | IN("cpu", "opencl")'
}

@test "containment is the share of the query that is in the item" {
    store "$C" '{"id": "a", "text": "one two three four five"}' '{"id": "b", "text": "two"}'
    get "$C/search" text='two three' measure=containment
    expect '[ids, scores]' '[["a", "b"], [1, 1 / 3]]'
}

@test "a bad query or option is refused by name" {
    local cause query
    store_points
    while read -r cause query; do
        get "$C/search?$query"
        expect_error 400 "$cause"
    done <<'END'
vector k=1
2 vector=1,2,3
vector vector=1,x
vector vector=1,,2
vector vector=nan,1
vector|finite|float32 vector=1e39,1
text text=words
id vector=1,0&id=east
k vector=1,0&k=0
k vector=1,0&k=-1
k vector=1,0&k=1.5
k vector=1,0&k=
k vector=1,0&k=1&k=2
threshold vector=1,0&threshold=high
threshold vector=1,0&threshold=80
recall vector=1,0&recall=0
recall vector=1,0&recall=95
containment vector=1,0&measure=containment
measure vector=1,0&measure=overlap
include vector=1,0&include=everything
explain vector=1,0&explain=maybe
filter vector=1,0&filter=n:1
limit vector=1,0&limit=3
END
    post "$C/search" '{"queries": [{"vector": [1, 0]}, {"vector": [1]}]}'
    expect_error 400 'query 2|queries\[1\]'
    post "$C/search" '{"vector": [1, 0], "k": "3"}'
    expect_error 400 k
}

@test "hash gives equal keys to equal items, more with probes, and stores nothing" {
    local items='[{"vector": [1, 2, 3]}, {"vector": [2, 4, 6]}, {"vector": [-1, -2, -3]}]'
    create "$C" '{"type": "dense", "dim": 3, "index": {"family": "srp", "tables": 5, "hashes": 8}}'
    post "$C/hash" "{\"items\": $items}"
    expect '.hashes | [map(length), .[0] == .[1], .[0] == .[2]]' '[[5, 5, 5], true, false]'
    expect .device "\"${CISTERN_DEVICE:-cpu}\""
    post "$C/hash" "{\"items\": $items, \"probes\": 3}"
    expect '.hashes[0] | flatten | length' 15
    expect_count "$C" 0
}

@test "keys and their model depend on the seed alone" {
    local items='{"items": [{"set": ["a", "b", "c"]}]}' first
    create "$C-a" '{"type": "set"}'
    create "$C-b" '{"type": "set"}'
    create "$C-c" '{"type": "set", "seed": 12345}'
    post "$C-a/hash" "$items"
    first=$(<"$BODY")
    post "$C-b/hash" "$items"
    expect . "$first"
    post "$C-c/hash" "$items"
    expect ".hashes != $first.hashes and .model != $first.model"
}

@test "MinHash keys agree about as often as the sets do" {
    create "$C" '{"type": "set", "index": {"tables": 256, "hashes": 1}}'
    post "$C/hash" "{\"items\": [{\"set\": [$(seq -s , 300)]}, {\"set\": [$(seq -s , 101 400)]}]}"
    expect '.hashes | transpose | map(select(.[0] == .[1])) | length | 100 < . and . < 156'
}
