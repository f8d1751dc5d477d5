#!/usr/bin/env bats
# The guides for users of other tools work as printed: Cistern's side prints their text blocks.

load ../cli/cli

# migrate GUIDE PEER: runs the Python blocks, but for those that open with the peer's name.
migrate() {
    local guide=$BATS_TEST_DIRNAME/../../docs/guides/$1.md
    start_daemon
    sed -e "/^# $2\$/,/^\`\`\`\$/{/^\`\`\`/!d}" -e "s/localhost:7411/127.0.0.1:$PORT/" "$guide" |
        blocks python >guide.py
    blocks text <"$guide" >expected
    [[ -s expected ]]
    python guide.py >out
    diff expected out
}

@test "coming from datasketch" {
    migrate from-datasketch datasketch
}

@test "coming from FAISS" {
    migrate from-faiss FAISS
}

@test "coming from Qdrant" {
    migrate from-qdrant Qdrant
}
