#!/usr/bin/env bats
# Training, classifying, and searching by the forest.

load data

labelled() { python "$BATS_TEST_DIRNAME/labelled.py" "$@"; }

setup_file() {
    export TAUGHT=$BATS_FILE_TMPDIR/taught TESTED=$BATS_FILE_TMPDIR/tested
    labelled items 3000 1 >"$TAUGHT"
    labelled items 300 2 >"$TESTED"
}

setup() {
    enter_test
    start_daemon
}

teardown() { stop_daemon; }

# train NAME [OPTIONS]
train() {
    post "$1/train" "{\"label\": \"kind\"${2:+, $2}}"
    expect_status 200
}

# ask NAME ROUTE OPTIONS: about each of the test items.
ask() {
    jq -c '{vector}' "$TESTED" >queries
    batch queries queries "$3" >request
    post "$1/$2" @request
    expect_status 200
}

# expect_share FILTER CONDITION: on the share of the test items' own kinds among what FILTER gives
# for their results.
expect_share() {
    expect_body "[.results, (\$tested | map(.metadata.kind))] | transpose |
        map(.[1] as \$kind | .[0] | $1 | select(. == \$kind) // null) |
        (map(values) | length) / length | $2" true --slurpfile tested "$TESTED"
}

@test "a forest learns what distance misses, and reports an honest accuracy" {
    load_file "$C" "$TAUGHT"
    store "$C" "$(jq -c '{vector}' "$TESTED" | head -n 1)"
    ask "$C" classify '"label": "kind"'
    expect '[.results[].by] | unique' '["neighbours"]'
    expect_share .label '. > 0.5 and . < 0.85'
    train "$C"
    expect '[.label, .items, .skipped, .held_out, .classes, .trees]' '["kind", 3000, 1, 3000, 4, 100]'
    expect '.accuracy > 0.93 and .accuracy < 1'
    ask "$C" classify '"label": "kind"'
    expect '[.results[].by] | unique' '["forest"]'
    expect 'all(.results[]; (.probabilities | add | near(1)) and
        .probabilities[.label] == (.probabilities | [.[]] | max))'
    expect_share .label '. > 0.93'
    ask "$C" search '"measure": "forest"'
    expect_share .matches[].metadata.kind '. > 0.9'
    ask "$C" search '"k": 10'
    expect_share .matches[].metadata.kind '. < 0.7'
    post "$C/train" '{"label": "half"}'
    expect '.accuracy > 0.45 and .accuracy < 0.55'
}

@test "the forest is the same on each backend and thread count, in any order of writing" {
    # PoCL's compiler may give a connection's thread a signal stack, which ASan then fails to free.
    export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}use_sigaltstack=0
    load_file "$C" "$TAUGHT"
    train "$C" '"trees": 9'
    model=$(jq .model "$BODY")
    ask "$C" classify '"label": "kind"'
    mv "$BODY" expected
    for options in '--threads 1' '--threads 5' '--device opencl'; do
        # shellcheck disable=SC2086
        restart_daemon $options
        delete "$C"
        tac "$TAUGHT" >reversed
        load_file "$C" reversed
        train "$C" '"trees": 9'
        expect .model "$model"
        ask "$C" classify '"label": "kind"'
        cmp "$BODY" expected
    done
    train "$C" '"trees": 9'
    expect .device '"opencl"'
    create seeded '{"type": "dense", "dim": 16, "seed": 5}'
    load_file seeded "$TAUGHT"
    train seeded '"trees": 9'
    expect ".model != $model"
}

@test "a forest survives a kill, and travels in a snapshot" {
    load_file "$C" "$TAUGHT"
    train "$C" '"trees": 7, "depth": 4'
    forest=$(jq -c 'del(.device)' "$BODY")
    ask "$C" classify '"label": "kind"'
    mv "$BODY" classified
    ask "$C" search '"measure": "forest"'
    mv "$BODY" found
    kill_daemon
    start_daemon
    get "$C/snapshot"
    mv "$BODY" snapshot
    put copy/snapshot @snapshot
    for name in "$C" copy; do
        get "$name"
        expect .forest "$forest"
        ask "$name" classify '"label": "kind"'
        cmp "$BODY" classified
        ask "$name" search '"measure": "forest"'
        cmp "$BODY" found
    done
}

@test "searches by the forest follow writes, deletes, merges and retraining" {
    load_file "$C" "$TAUGHT"
    train "$C" '"trees": 8'
    query=$(head -n 1 "$TESTED" | jq -c '{vector, measure: "forest"}')
    post "$C/search" "$query"
    expect 'scores | length == 10 and . == (sort | reverse) and all(. * 8 | . == floor)'
    load_file "$C" "$TESTED"
    post "$C/search?threshold=1" "$query"
    expect 'any(ids[]; . == "2-0") and (scores | unique) == [1] and ids == (ids | sort)'
    mv "$BODY" before
    wait_until_indexed "$C"
    post "$C/search?threshold=1" "$query"
    cmp "$BODY" before
    get "$C/search" id=2-0 measure=forest 'filter={"half": 0}'
    expect 'all(.matches[]; .id != "2-0" and .metadata.half == 0) and (ids | length) == 10'
    delete "$C/items/2-0"
    train "$C" '"trees": 5'
    post "$C/search" "$query"
    expect 'all(ids[]; . != "2-0") and all(scores[]; . * 5 | near(round))'
    get "$C/recall" measure=forest
    expect .recall 1
}

@test "searches and writes go on during training" {
    load_file "$C" "$TAUGHT"
    aside post "$C/train" '{"label": "half", "trees": 256}' &
    for round in 1 2 3 4 5; do
        load_file "$C" "$TESTED"
        get "$C/search" id=2-$round
        expect 'ids | length' 10
    done
    wait $!
    get "$C"
    expect '[.count, .forest.trees]' '[3300, 256]'
}

@test "labels keep their type and spelling, and a leaf's counts give probabilities" {
    for label in 7 '"7"' 7.0 7 0.1 0.1 '["a\"\u0000é"]' true true true null '[1, 2]' '{}'; do
        store "$C" "{\"vector\": [1], \"metadata\": {\"a\": {\"b\": $label}}}"
    done
    post "$C/classify" '{"vector": [1], "label": "a.b", "k": 20}'
    expect .probabilities '{"7": 0.4, "true": 0.3, "0.1": 0.2, "a\"\u0000é": 0.1}'
    post "$C/train" '{"label": "a.b"}'
    expect '[.items, .skipped, .classes, .leaves]' '[10, 3, 4, 100]'
    post "$C/classify" '{"vector": [1], "label": "a.b"}'
    expect '[.label, .by, (.probabilities | keys)]' '[7, "forest", ["0.1", "7", "a\"\u0000é", "true"]]'
    expect '.probabilities["7"] - 0.4 | fabs < 0.03'
}

@test "neighbours vote for any type of item, and only those with a label" {
    numbered 1 50 '{"text": "red fox runs &"}' >unlabelled
    load_file "$C" unlabelled
    store "$C" '{"id": "a", "text": "red fox", "metadata": {"kind": "wild", "n": 1}}' \
        '{"id": "b", "text": "the red dog", "metadata": {"kind": "tame", "n": 2}}'
    post "$C/classify" '{"text": "red fox runs", "label": "kind"}'
    expect . '{"label": "wild", "probabilities": {"wild": 0.5, "tame": 0.5}, "by": "neighbours"}'
    post "$C/classify" '{"queries": [{"id": "a"}, {"text": "tax"}], "label": "kind"}'
    expect '.results | map([.label, .probabilities])' '[["tame", {"tame": 1}], [null, {}]]'
    post "$C/classify" '{"text": "red fox", "label": "kind", "filter": {"n": 2}}'
    expect .label '"tame"'
    post "$C/train" '{"label": "kind"}'
    expect_error 400 dense
}

@test "an NPY batch is classified, and a filter or another label brings in the neighbours" {
    load_file "$C" "$TAUGHT"
    train "$C" '"trees": 3, "filter": {"half": 1}'
    expect .items 1500
    python -c 'import numpy; numpy.save("rows", numpy.eye(16, dtype="f4")[:5])'
    post_npy "$C/classify?label=kind" @rows.npy
    expect '.results | map(.by)' '["forest", "forest", "forest", "forest", "forest"]'
    post "$C/classify" '{"id": "1-0", "label": "half"}'
    expect .by '"neighbours"'
    post "$C/classify" '{"id": "1-0", "label": "kind", "filter": {"kind": "cow"}}'
    expect '[.by, .probabilities]' '["neighbours", {"cow": 1}]'
    post "$C/classify" '{"queries": [{"id": "1-0"}, {"vector": [1]}], "label": "kind"}'
    expect_error 400 'query 2' dim
}

@test "what cannot be learnt or measured is refused, and the forest stays" {
    load_file "$C" "$TAUGHT"
    get "$C/search" id=1-0 measure=forest
    expect_error 400 train
    train "$C" '"trees": 2'
    post "$C/train" '{"label": "kind", "filter": {"kind": "bee"}}'
    expect_error 400 'two classes' bee
    post "$C/train" '{"label": "knid"}'
    expect_error 400 knid '0 of 3000'
    post "$C/train" '{"label": "kind", "trees": 257}'
    expect_error 400 trees 256
    post "$C/train" '{}'
    expect_error 400 label
    post "$C/classify" '{"id": "1-0"}'
    expect_error 400 label
    get "$C/search" id=1-0 measure=forest threshold=2
    expect_error 400 '0 to 1'
    get "$C"
    expect .forest.trees 2
    head -n 9 "$TAUGHT" >few
    load_file few few
    post few/train '{"label": "kind"}'
    expect_error 400 'at least 10'
    numbered 0 10000 '{"vector": [1], "metadata": {"kind": &}}' >many
    load_file many many
    post many/train '{"label": "kind"}'
    expect_error 400 10000
    put other '{"type": "dense", "dim": 2, "index": {"family": "forest"}}'
    expect_error 400 train
}
