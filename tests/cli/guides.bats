#!/usr/bin/env bats
# The guides work as printed: their sh blocks print their text blocks.

load cli

# blocks LANGUAGE GUIDE
blocks() {
    sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$BATS_TEST_DIRNAME/../../docs/guides/$2.md"
}

follow() {
    blocks sh "$1" | sed "s/localhost:7411/127.0.0.1:${PORT:-0}/" >guide.sh
    blocks text "$1" >expected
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
