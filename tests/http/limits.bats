#!/usr/bin/env bats
# The stated limits: what is at one works, and what is past it is refused with the number.

load data

setup_file() { start_daemon; }
teardown_file() { stop_daemon; }
setup() { enter_test; }

nested() {
    printf '{"a":%.0s' $(seq "$1")
    printf 1
    repeated "$1" '}'
}

@test "a vector has at most 16,384 dimensions" {
    echo "{\"vector\": [$(seq -s , 16384)]}" >item
    post "$C/items" @item
    expect .upserted 1
    post "$C/search" @item
    expect scores '[1]'
    echo "{\"vector\": [$(seq -s , 16385)]}" >item
    post "$C-more/items" @item
    expect_error 400 '16,?384'
    post_npy "$C-more/items" "@$(seeded npy 1 --dim 16385)"
    expect_error 400 '16,?384'
    put "$C-more" '{"type": "dense", "dim": 16385}'
    expect_error 400 '16,?384'
}

@test "a long vector fits in the URL of a search" {
    echo "{\"vector\": [$(seq -s , 1536)]}" >item
    post "$C/items" @item
    get "$C/search?vector=$(seq -s , -f %.12f 1536)"
    expect scores '[1]'
}

@test "an id has at most 512 bytes" {
    store "$C" "{\"id\": \"$(repeated 512 x)\", \"text\": \"a\"}"
    get "$C/items/$(repeated 512 x)"
    expect .text '"a"'
    post "$C/items" "{\"id\": \"$(repeated 511 x)é\", \"text\": \"a\"}"
    expect_error 400 512
}

@test "metadata has at most 64 KiB" {
    store "$C" "{\"text\": \"a\", \"metadata\": {\"k\":\"$(repeated $((65536 - 8)) x)\"}}"
    post "$C/items" "{\"text\": \"a\", \"metadata\": {\"k\":\"$(repeated $((65536 - 7)) x)\"}}"
    expect_error '400|413' '64 KiB|65,?536'
}

@test "an item has at most 16 MiB, as JSON and as NDJSON" {
    echo "{\"text\": \"$(repeated $((15 << 20)) x)\"}" >item
    post "$C/items" @item
    expect .upserted 1
    echo "{\"text\": \"$(repeated $((16 << 20)) x) and more\"}" >item
    post "$C/items" @item
    expect_error '400|413' '16 MiB|16,?777,?216'
    post_ndjson "$C/items" @item
    expect_error '400|413' '16 MiB|16,?777,?216'
    expect_count "$C" 1
}

@test "a JSON body has at most 64 MiB, and a longer one is refused before it is sent" {
    { printf '{"text": "a"}' && repeated $(((64 << 20) - 13)) ' '; } >request
    post "$C/items" @request
    expect .upserted 1
    echo >>request
    post "$C/items" @request
    expect_error 413 '64 MiB|67,?108,?864'
    run -1 grep '100 Continue' "$HEADERS"
    post "$C/items" @request --header 'Transfer-Encoding: chunked'
    expect_error 413 '64 MiB|67,?108,?864'
    post "$C/items" @request --header 'Expect:'
    expect_error 413 '64 MiB|67,?108,?864'
    expect_count "$C" 1
}

@test "NDJSON and NPY may be longer than a JSON body" {
    numbered 1 70 "{\"text\": \"&\"$(repeated 100000 ' ')}" >lines
    cat lines{,,,,,,,,,} >long
    post_ndjson "$C/items" @long
    expect .upserted 700
    post_npy "$C-npy/items" "@$(seeded npy 1100 --dim 16384)"
    expect .upserted 1100
    delete "$C-npy"
}

@test "nesting goes at most 32 deep" {
    store "$C" "{\"text\": \"a\", \"metadata\": $(nested 28)}"
    post "$C/items" "{\"text\": \"a\", \"metadata\": $(nested 33)}"
    expect_error 400 32
    { printf '{"text": "a", "filter": ' && nested 100000 && echo '}'; } >request
    post "$C/search" @request
    expect_error '400|413'
}

@test "k is at most 10,000" {
    numbered 1 10001 '{"vector": [&, 1]}' >items
    load_file "$C" items
    get "$C/search" vector=1,1 k=10000
    expect '.matches | length' 10000
    get "$C/search" vector=1,1 k=10001
    expect_error 400 '10,?000'
    get "$C/search" vector=1,1 k=4294967297
    expect_error 400 '10,?000'
    get "$C/graph" k=10001
    expect_error 400 '10,?000'
}
