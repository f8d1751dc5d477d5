#!/usr/bin/env bats
# The guides work as printed: their sh blocks print their text blocks.

load cli

follow() {
    local guide=$BATS_TEST_DIRNAME/../../docs/guides/$1.md
    blocks sh <"$guide" | sed "s/localhost:7411/127.0.0.1:${PORT:-0}/" >guide.sh
    blocks text <"$guide" >expected
    [[ -s expected ]]
    PATH=${CISTERN%/*}:$PATH bash -euo pipefail guide.sh >out
    diff expected out
}

@test "clean a text corpus" {
    follow clean-a-corpus
}

@test "match two spreadsheets" {
    follow match-spreadsheets
}

@test "reject near-duplicates as they arrive" {
    start_daemon
    follow reject-duplicates
}
