#!/usr/bin/env bats
# Writing, fetching, exporting and deleting items, as JSON, NDJSON and NPY.

load data

setup_file() { start_daemon; }
teardown_file() { stop_daemon; }
setup() { enter_test; }

# npy EXPRESSION: saves that NumPy array as ./array.npy.
npy() {
    python -c "from numpy import *; save('array.npy', $1)"
}

@test "each type of item comes back as it was written" {
    store "$C-d" '{"id": "a", "vector": [0.1, -2, 3e-20], "metadata": {"k": [1, null]}}'
    get "$C-d/items/a"
    expect . '{"id": "a", "vector": [0.1, -2, 3e-20], "metadata": {"k": [1, null]}}'
    store "$C-p" '{"id": "a", "sparse": {"indices": [4294967295, 0], "values": [1.5, -2]}}'
    get "$C-p/items/a"
    expect '[.sparse.indices, .sparse.values] | transpose | sort' '[[0, -2], [4294967295, 1.5]]'
    store "$C-s" '{"id": "a", "set": ["red", 7, "7", "red", "Red"]}'
    get "$C-s/items/a"
    expect '.set | map(tostring) | sort' '["7", "Red", "red"]'
    store "$C-t" '{"id": "a", "text": " Tab\t\"Quote\" \\ \u00c9 \ud83d\ude00\n\u0001"}'
    get "$C-t/items/a"
    expect .text '" Tab\t\"Quote\" \\ É 😀\n\u0001"'
}

@test "a base64 vector is little-endian float32" {
    store "$C" '{"id": "a", "vector": "AACAPwAAIMAAAAA+"}'
    get "$C/items/a"
    expect .vector '[1, -2.5, 0.125]'
    post "$C/search" '{"vector": "AACAPwAAIMAAAAA+"}'
    expect scores '[1]'
}

@test "a missing id is generated, and a number is the same id as its digits" {
    store "$C" '{"text": "a"}' '{"text": "a"}' '{"id": 7, "text": "b"}'
    expect '[.upserted, (.ids | unique | length), .ids[2]]' '[3, 3, "7"]'
    get "$C/items/$(jq -r '.ids[0]' "$BODY")"
    expect .text '"a"'
    store "$C" '{"id": "7", "text": "c"}'
    expect_count "$C" 3
    post "$C/delete" '{"ids": [7]}'
    expect .deleted 1
}

@test "within a batch the last of a repeated id wins" {
    store "$C" '{"id": "a", "text": "first"}' '{"id": "a", "text": "last"}'
    expect_count "$C" 1
    get "$C/search" text='first last' include=content
    expect '[.matches[].text]' '["last"]'
}

@test "an upsert replaces the metadata too" {
    store "$C" '{"id": "a", "text": "x", "metadata": {"old": 1}}'
    store "$C" '{"id": "a", "text": "x"}'
    get "$C/search" text=x 'filter={"old": 1}'
    expect ids '[]'
}

@test "a bad item is refused with its cause, and nothing of its batch is stored" {
    local cause item
    create "$C" '{"type": "dense", "dim": 2}'
    while read -r cause item; do
        post "$C/items" '{"items": [{"id": "good", "vector": [1, 2]}, '"$item]}"
        expect_error 400 "$cause" 'item 2|items\[1\]'
    done <<'END'
vector {"id": "x"}
vector {"vector": [1, "2"]}
vector {"vector": [1, null]}
vector {"vector": [[1, 2]]}
vector {"vector": {"x": 1}}
base64 {"vector": "not base64"}
base64 {"vector": "AACAPwAA"}
text {"text": "words"}
text {"vector": [1, 2], "text": "words"}
id {"id": "", "vector": [1, 2]}
id {"id": 1.5, "vector": [1, 2]}
id {"id": ["a"], "vector": [1, 2]}
id|nul {"id": "a\u0000b", "vector": [1, 2]}
metadata {"vector": [1, 2], "metadata": [1]}
payload {"vector": [1, 2], "payload": {}}
twice|duplicate {"id": "a", "id": "b", "vector": [1, 2]}
twice|duplicate {"vector": [1, 2], "metadata": {"a": {"b": 1, "b": 2}}}
object 7
END
    expect_count "$C" 0
}

@test "a bad sparse vector or set is refused" {
    local item
    while read -r item; do
        post "$C/items" "$item"
        expect_error 400 'sparse|ind[ei]|value|set'
    done <<'END'
{"sparse": {"indices": [1, 2], "values": [1]}}
{"sparse": {"indices": [4294967296], "values": [1]}}
{"sparse": {"indices": [-1], "values": [1]}}
{"sparse": {"indices": [1.5], "values": [1]}}
{"sparse": {"indices": [], "values": []}}
{"sparse": {"indices": [1]}}
{"set": [["a"]]}
{"set": [null]}
{"set": "a"}
END
}

@test "a body that is not JSON is a 400" {
    local body
    for body in '' '{' '[1' 'text=a' '{"text": "a"} x' '{"text": "a",}' "{'text': 'a'}" \
        '{"vector": [NaN]}' '{"vector": [01]}' '{"vector": [1.]}' '{"vector": [+1]}' \
        '{"text": "\ud800"}' $'{"text": "\xff"}' $'{"text": "a\nb"}'; do
        post "$C/items" "$body"
        expect_error 400
    done
}

@test "NDJSON as Windows saves it loads, chunked too, with blank lines and no final newline" {
    printf '\xef\xbb\xbf{"id": "a", "text": "x"}\r\n\r\n{"id": "b", "text": "y"}' >lines
    post "$C/items" @lines --header 'Content-Type: Application/X-NDJSON; charset=utf-8' \
        --header 'Transfer-Encoding: chunked'
    expect .upserted 2
}

@test "an error in NDJSON names its line, and every line before it is stored" {
    local bad
    for bad in '{"vector": [1]}' '{"vector": [1, 2' '{"vector": [0, 0]}'; do
        {
            numbered 1 30000 '{"id": &, "vector": [&, 1]}'
            printf '\n%s\n' "$bad"
            numbered 30003 60000 '{"id": &, "vector": [&, 1]}'
        } >lines
        post_ndjson "$C/items" @lines
        expect_error 400 'line 30,?002'
        expect_body '[.. | objects | .line, .upserted | numbers] | sort' '[30000, 30002]'
        expect_count "$C" 30000
        delete "$C"
    done
}

@test "NDJSON is committed as it is read, before the upload ends" {
    has_items() { get "$C" && [[ $STATUS == 200 ]]; }
    upload() {
        numbered 1 200000 '{"id": &, "vector": [&, 1]}'
        aside eventually has_items && touch seen
    }
    request POST "$C/items" --header 'Content-Type: application/x-ndjson' -T - < <(upload)
    expect .upserted 200000
    [[ -f seen ]]
}

@test "NPY rows are numbered from first_id, or get generated ids" {
    npy 'float32([[1, 2], [3, 4]])'
    post_npy "$C/items?first_id=9007199254740992" @array.npy
    expect .upserted 2
    get "$C/items/9007199254740993"
    expect .vector '[3, 4]'
    post_npy "$C/items" @array.npy
    post_npy "$C/items" @array.npy
    expect_count "$C" 6
}

@test "NPY of the usual number types gives the same items" {
    local type
    for type in '<f8' '<f2' '>f4' u1 '<i8'; do
        npy "array([[1, 2], [3, 200]], '$type')"
        post_npy "$C/items?first_id=0" @array.npy
        expect .upserted 2
        get "$C/items/1"
        expect .vector '[3, 200]'
    done
}

@test "NPY in Fortran order is never read as rows" {
    npy 'asfortranarray(float32([[1, 2, 3], [4, 5, 6]]))'
    post_npy "$C/items?first_id=0" @array.npy
    expect_error 400 fortran
}

@test "NPY that is not a whole table of finite numbers is refused" {
    local array
    for array in 'ones((2, 2, 2))' 'array([["a"]])' 'array([[{}]])' 'float32([[nan, 1]])' \
        'array([[1e300, 1]])'; do
        npy "$array"
        post_npy "$C/items" @array.npy
        expect_error 400
    done
    post_npy "$C/items" '[[1, 2]]'
    expect_error 400 'npy|numpy'
    head -c -5 "$(seeded npy 100)" >short.npy
    post_npy "$C/items" @short.npy
    expect_error 400 '99|100'
}

@test "an export, posted again, gives the same collection" {
    local field
    for field in vector sparse set text; do
        load_file "$C-$field" "$(seeded "$field" 2000)"
        get "$C-$field/items"
        expect_header Content-Type application/x-ndjson
        mv "$BODY" first
        load_file "$C-$field-copy" first
        expect .upserted 2000
        get "$C-$field-copy/items"
        cmp first "$BODY"
    done
    jq -cS . "$(seeded text 2000)" | cmp - <(jq -cS . first)
}

@test "a deleted item is gone from fetches, searches, exports and the count" {
    store "$C" '{"id": "a", "text": "x"}' '{"id": "b", "text": "x"}' '{"id": "c", "text": "x"}'
    delete "$C/items/a"
    expect_status '200|204'
    post "$C/delete" '{"ids": ["b", "b", "absent"]}'
    expect .deleted 1
    get "$C/items/a"
    expect_error 404
    delete "$C/items/a"
    expect_error 404
    get "$C/search" text=x
    expect ids '["c"]'
    get "$C/items"
    expect_lines 'map(.id)' '["c"]'
    expect_count "$C" 1
}

@test "a delete needs either ids or a filter" {
    local body
    store "$C" '{"id": "a", "text": "x", "metadata": {"n": 1}}'
    for body in '{}' '{"ids": "a"}' '{"ids": ["a"], "filter": {"n": 1}}' '{"filter": null}'; do
        post "$C/delete" "$body"
        expect_error 400 'ids|filter'
    done
    expect_count "$C" 1
}
