#!/usr/bin/env bats
# Kinds of fault that similarity tools are known for. Through the link pitfalls-large.bats, each
# runs again with its items buried in a large, indexed collection.

load data

setup_file() { start_daemon; }
teardown_file() { stop_daemon; }
setup() {
    [[ $BATS_TEST_FILENAME != *-large-opencl* || $TEST_LONG ]] || skip 'only in make check-long'
    enter_test
}

is_large() { [[ $BATS_TEST_FILENAME == *-large* ]]; }

# bury FIELD: adds seeded items that are far from the test's own, and waits for the index.
bury() {
    BURIED=0
    if is_large; then
        load_indexed "$C" "$(seeded "$1" 20000)"
        BURIED=20000
    fi
}

# xy X Y: the values of a vector in the plane of the first two dimensions.
xy() {
    printf '%s,%s' "$1" "$2"
    if is_large; then printf ',0%.0s' {3..32}; fi
}

# point ID X Y [METADATA]
point() {
    echo "{\"id\": \"$1\", \"vector\": [$(xy "$2" "$3")]${4:+, \"metadata\": $4}}"
}

create_dense() {
    create "$C" "{\"type\": \"dense\", \"metric\": \"$1\", \"dim\": $(is_large && echo 32 || echo 2)}"
}

create_text() {
    create "$C" "{\"type\": \"text\", \"shingle\": \"$1\"}"
}

@test "a threshold is inclusive, and nothing below it comes back" {
    store "$C" '{"id": "a", "set": [1, 2, 3, 4]}'
    bury set
    get "$C/search" set=1,2,3,5 threshold=0.6
    expect '[ids, scores]' '[["a"], [0.6]]'
    get "$C/search" set=1,2,3,5 threshold=0.61
    expect ids '[]'
}

@test "a score that is a round fraction meets the threshold written as that decimal" {
    local tenths
    store "$C" "{\"id\": \"a\", \"set\": [$(seq -s , 30)]}"
    bury set
    for tenths in {1..9}; do
        get "$C/search" "set=$(seq -s , $((3 * tenths)))" "threshold=0.$tenths" recall=1
        expect scores "[0.$tenths]"
    done
}

@test "pairs that lie exactly on the threshold are found, and all of them at recall 1" {
    jq -nc 'range(1000) | {id: tostring, set: [range(1; 96) + 100 * .]}' >items
    jq -nc 'range(1000) | {set: [range(6; 101) + 100 * .]}' >queries
    load_file "$C" items
    bury set
    search_batch "$C" queries '"threshold": 0.9'
    expect '[.results[] | scores[]] | length >= 980 and unique == [0.9]'
    search_batch "$C" queries '"threshold": 0.9, "recall": 1'
    expect '[.results[] | ids] == [range(1000) | [tostring]]'
}

@test "order and repeats do not change a set, and threshold 1 finds only its equal" {
    store "$C" '{"id": "two", "set": ["p", "q"]}' '{"id": "three", "set": ["p", "q", "r"]}'
    bury set
    get "$C/search" set=q,p,p threshold=1
    expect ids '["two"]'
}

@test "an empty set is refused, and the error names the item" {
    store "$C" '{"set": [1]}'
    bury set
    post "$C/items" '{"items": [{"set": [2]}, {"id": "hollow", "set": []}]}'
    expect_error 400 'hollow|item 2'
    post "$C/search" '{"set": []}'
    expect_error 400
    expect_count "$C" $((BURIED + 1))
}

@test "a blank text is refused, and the error names the item" {
    local text route
    store "$C" '{"text": "a"}'
    bury text
    for text in '' '  ' '\t\r\n' '\u00a0\u3000'; do
        for route in items dedup; do
            post "$C/$route" '{"items": [{"text": "b"}, {"id": "hollow", "text": "'"$text"'"}]}'
            expect_error 400 'hollow|item 2'
        done
    done
    expect_count "$C" $((BURIED + 1))
}

@test "texts shorter than a shingle are not all alike" {
    create_text word:5
    bury text
    post "$C/dedup" '{"items": [{"id": 1, "text": "red fox"}, {"id": 2, "text": "tax form"},
        {"id": 3, "text": "red fox"}, {"id": 4, "text": "???"}, {"id": 5, "text": "!!!"}]}'
    expect '[.results[].duplicate_of]' '[null, null, "1", null, null]'
}

@test "text without spaces is shingled by its characters, not its bytes" {
    create_text char:2
    store "$C" '{"text": "今天下雨了"}'
    bury text
    get "$C/search" text=今天下雪了
    expect scores '[2 / 6]'
    get "$C/search" text=火车晚点
    expect scores '[]'
}

@test "letter case, spacing and the form of an accent make no difference" {
    store "$C" '{"id": "door", "text": "BLUE  Door"}' '{"id": "cafe", "text": "caf\u00e9"}'
    bury text
    get "$C/search" text='blue door'
    expect '[ids, scores]' '[["door"], [1]]'
    post "$C/search" '{"text": "cafe\u0301", "threshold": 1}'
    expect ids '["cafe"]'
}

@test "digits count as words" {
    create_text word:1
    store "$C" '{"text": "unit 12 floor 3"}'
    bury text
    get "$C/search" text='unit 47 floor 9'
    expect scores '[2 / 6]'
}

@test "similarity does not chain, in dedup or in groups" {
    jq -nc '["A", 1], ["B", 2], ["C", 3] | {id: .[0], set: [range(10) + .[1]],
        metadata: {chain: true}}' >items
    bury set
    batch items items '"threshold": 0.8' >request
    post "$C/dedup" @request
    expect '[.results[].duplicate_of]' '[null, "A", null]'
    post "$C/delete" '{"ids": ["A", "C"]}'
    load_file "$C" items
    bury set
    get "$C/duplicates" threshold=0.8
    expect_lines 'map(select(.keep | length == 1) | [.keep, .duplicates[].id])' '[["A", "B"]]'
}

@test "containment finds a short query in a long item, and in one just written" {
    store "$C" "{\"id\": \"long\", \"set\": [$(seq -s , 5000)]}"
    bury set
    get "$C/search" set=7,8,9 measure=containment threshold=1
    expect '[ids, scores]' '[["long"], [1]]'
    store "$C" '{"id": "short", "set": [7, 8, 20]}'
    get "$C/search" set=7,8,9 measure=containment
    expect '[ids, scores]' '[["long", "short"], [1, 2 / 3]]'
}

@test "of 16 clients that dedup one text at once, one stores it and 15 are told its id" {
    local round clients i
    local verdict='map(.results[]) | (map(select(.stored).id)) as $kept
        | [($kept | length), (map(select([.duplicate_of] == $kept)) | length)]'
    bury text
    for round in one two three; do
        clients=()
        for i in {1..16}; do
            clients+=(--next "$URL/v1/collections/$C/dedup" --output "$round$i" --silent
                --data "{\"items\": [{\"id\": \"$round$i\", \"text\": \"$round\"}]}")
        done
        curl --parallel --parallel-immediate --no-progress-meter "${clients[@]:1}"
        [[ $(jq -cs "$verdict" "$round"*) == '[1,15]' ]]
    done
    numbered 1 16 '{"id": &, "text": "one batch"}' >items
    batch items items >request
    post "$C/dedup" @request
    expect "[.] | $verdict" '[1, 15]'
    expect_count "$C" $((BURIED + 4))
}

@test "cosine refuses a zero vector, and takes a tiny one" {
    create_dense cosine
    store "$C" "$(point tiny 1e-30 0)" "$(point subnormal 1e-44 0)"
    bury vector
    post "$C/items" "$(point zero 0 -0.0)"
    expect_error 400 zero
    get "$C/search" "vector=$(xy 0 0)"
    expect_error 400 zero
    get "$C/search" "vector=$(xy 1 0)" k=2
    expect scores '[1, 1]'
    get "$C/search" "vector=$(xy 1e-44 0)" threshold=0.999
    expect scores '[1, 1]'
}

@test "a value that is not a finite float32 is refused, however it is written" {
    local value zeros=''
    create_dense euclidean
    bury vector
    for value in 1e39 -1e39 1e999; do
        post "$C/items" "$(point x "$value" 1)"
        expect_error 400
    done
    if is_large; then zeros=$(printf '\\0%.0s' {1..120}); fi
    for value in '\0\0\xc0\x7f' '\0\0\x80\x7f'; do
        value=$(printf '%b' "$value" '\0\0\x80\x3f' "$zeros" | base64 --wrap 0)
        post "$C/items" "{\"vector\": \"$value\"}"
        expect_error 400 finite
        post "$C/search" "{\"vector\": \"$value\"}"
        expect_error 400 finite
    done
    expect_count "$C" "$BURIED"
}

@test "a small distance far from the origin is exact, alone or in a batch" {
    create_dense euclidean
    store "$C" "$(point a 50000 1)" "$(point b 50000 4)"
    bury vector
    get "$C/search" "vector=$(xy 50000 2)" k=2
    expect scores '[1, 2]'
    numbered 1 100 "{\"vector\": [$(xy 50000 2)]}" >queries
    search_batch "$C" queries '"k": 1'
    expect '[.results[] | scores] | unique' '[[1]]'
    search_batch "$C" queries '"threshold": 1'
    expect '[.results[] | scores] | unique' '[[1]]'
}

@test "ties come in id order, whatever the order written" {
    store "$C" "$(point c 2 1)" "$(point a 2 1)" "$(point b 2 1)"
    bury vector
    get "$C/search" "vector=$(xy 2 1)" k=2
    expect ids '["a", "b"]'
    numbered 1 100 "{\"vector\": [$(xy 2 1)]}" >queries
    search_batch "$C" queries '"k": 2'
    expect '[.results[] | ids] | unique' '[["a", "b"]]'
}

@test "a flood of copies hides nothing, and the last copy outlives the rest" {
    numbered 1 10000 "$(point '&' 1 0)" >copies
    load_file "$C" copies
    store "$C" "$(point near 1 0.01)"
    bury vector
    get "$C/search" "vector=$(xy 1 0)" threshold=0.99
    expect '[(ids | unique | length), ids[-1], .truncated]' '[10001, "near", false]'
    post "$C/delete" "{\"ids\": [$(seq -s , 9999)]}"
    expect .deleted 9999
    get "$C/search" "vector=$(xy 1 0)" threshold=0.99
    expect ids '["10000", "near"]'
    wait_until_indexed "$C"
    get "$C/search" "vector=$(xy 1 0)" k=2
    expect ids '["10000", "near"]'
}

@test "a filter finds the few items that pass it, however far they are" {
    numbered 1 10000 "$(point '&' 10000 '&' '{"lang": "en"}')" >items
    store "$C" "$(point x -1 1 '{"lang": "fi"}')" "$(point y -2 1 '{"lang": "fi"}')" \
        "$(point z -3 1 '{"lang": "fi"}')"
    load_file "$C" items
    bury vector
    get "$C/search" "vector=$(xy 1 0)" k=3 'filter={"lang": "fi"}'
    expect ids '["x", "y", "z"]'
}

@test "with fewer items than k, just those come back" {
    create_dense cosine
    bury vector
    post "$C/delete" '{"filter": {"n": {"$gte": 0}}}'
    get "$C/search" "vector=$(xy 1 0)"
    expect ids '[]'
    store "$C" "$(point a 1 0)" "$(point b -1 0)"
    get "$C/search" "vector=$(xy 1 0)" k=9
    expect ids '["a", "b"]'
}

@test "sparse indices may be huge and in any order, but not repeated" {
    store "$C" '{"id": "a", "sparse": {"indices": [4000000000, 3], "values": [3, 4]}}'
    bury sparse
    get "$C/search" sparse=3:1 k=1
    expect scores '[0.8]'
    get "$C/search" sparse=4000000000:1 threshold=0.6
    expect scores '[0.6]'
    post "$C/items" '{"sparse": {"indices": [3, 5, 3], "values": [1, 1, 1]}}'
    expect_error 400 3
    get "$C/search" sparse=3:1,3:1
    expect_error 400 3
}

@test "ids that are huge numbers or awkward in a URL stay distinct" {
    local id ids=(9007199254740992 9007199254740993 18446744073709551616 'a/b é' a 'a+b' 'a b'
        'a%2Fb' .. '?#' 007 7)
    printf '{"id": "%s", "text": "x"}\n' "${ids[@]}" >items
    load_file "$C" items
    bury text
    store "$C" '{"id": 9007199254740993, "text": "x"}'
    expect_count "$C" $((BURIED + ${#ids[@]}))
    for id in "${ids[@]}"; do
        get "$C/items/$(jq -rn --arg id "$id" '$id | @uri')"
        expect .id "\"$id\""
        delete "$C/items/$(jq -r '.id | @uri' "$BODY")"
        expect_status '200|204'
    done
    expect_count "$C" "$BURIED"
}

@test "a vector of the wrong length fails its whole batch, and the error names it" {
    create_dense cosine
    bury vector
    post "$C/items" "{\"items\": [{\"vector\": [$(xy 1 0)]}, {\"vector\": [$(xy 1 0), 0]}]}"
    expect_error 400 'item 2|items\[1\]'
    expect_count "$C" "$BURIED"
}

@test "a replaced item is found only by its new content" {
    store "$C" "$(point x 1 0)"
    bury vector
    store "$C" "$(point x 0 1)"
    expect_count "$C" $((BURIED + 1))
    get "$C/search" "vector=$(xy 1 0)" threshold=0
    expect '[ids, scores]' '[["x"], [0]]'
}

@test "a misspelt operator or option is refused, and so is a delete with an empty filter" {
    store "$C" '{"text": "a", "metadata": {"year": 4}}'
    bury text
    get "$C/search" text=a 'filter={"year": {"$gtee": 3}}'
    expect_error 400 gtee
    post "$C/search" '{"text": "a", "treshold": 0.5}'
    expect_error 400 treshold
    post "$C/dedup" '{"items": [{"text": "b"}], "treshold": 0.5}'
    expect_error 400 treshold
    post "$C/dedup?dry_run=true&treshold=0.5" '{"items": [{"text": "b"}]}'
    expect_error 400
    get "$C/duplicates" treshold=0.5
    expect_error 400 treshold
    post "$C/delete" '{"filter": {}}'
    expect_error 400 filter
    expect_count "$C" $((BURIED + 1))
}

@test "numbers in metadata come back as they were written" {
    local numbers='{"price":0.1,"more":[9223372036854775807,0.12345678901234567890123,2.0,1e-7]}'
    store "$C" "{\"id\": \"a\", \"text\": \"a\", \"metadata\": $numbers}"
    bury text
    get "$C/items/a"
    grep -qF "$numbers" "$BODY"
    get "$C/search" text=a
    grep -qF "$numbers" "$BODY"
}

@test "huge values give a right cosine" {
    store "$C" "$(point a 1e20 0)" "$(point b 3e38 3e38)"
    bury vector
    get "$C/search" "vector=$(xy 1 0)" k=2
    expect 'scores | .[0] == 1 and (.[1] | near(0.5 | sqrt))'
    get "$C/search" "vector=$(xy 3e38 3e38)" threshold=1
    expect ids '["b"]'
}

@test "huge values give a finite distance, and leave their neighbours' search right" {
    create_dense euclidean
    store "$C" "$(point a 1e20 0 '{"huge": true}')" "$(point b 3e38 0 '{"huge": true}')" \
        "$(point small 1 1)"
    bury vector
    get "$C/search" "vector=$(xy 0 0)" k=1 'filter={"huge": true}'
    expect 'scores[0] | near(1e20)'
    get "$C/search" "vector=$(xy -3e38 0)" 'filter={"huge": true}'
    expect 'scores[1] | near(6e38)'
    get "$C/search" "vector=$(xy 1 1)" k=1
    expect ids '["small"]'
}

@test "huge values give a finite dot product" {
    create_dense dot
    store "$C" "$(point a 3e38 3e38)"
    bury vector
    get "$C/search" "vector=$(xy 3e38 3e38)" k=1
    expect 'scores[0] | near(18e76)'
}

@test "cosine does not rescale what it stores" {
    store "$C" "$(point a 3 4)"
    bury vector
    get "$C/items/a"
    expect .vector "[$(xy 3 4)]"
}

@test "a filter compares a fraction with a whole number, and reaches a key that holds a dot" {
    store "$C" '{"id": "a", "set": ["x"], "metadata": {"n": 2.5}}' \
        '{"id": "b", "set": ["x"], "metadata": {"a.b": 1}}'
    bury set
    get "$C/search" set=x 'filter={"n": {"$gt": 2}}'
    expect ids '["a"]'
    get "$C/search" set=x 'filter={"a.b": 1}'
    expect ids '["b"]'
}
