#!/usr/bin/env bats
# The scores that docs/choosing.md prints are the daemon's.

load ../cli/cli

# row A B: the table's line for two texts.
row() {
    local shingle
    printf '| %s | %s |' "$1" "$2"
    for shingle in "${shingles[@]}"; do
        post "${shingle/:/}/compare" "{\"a\": {\"text\": \"$1\"}, \"b\": {\"text\": \"$2\"}}"
        LC_ALL=C printf ' %.2f |' "$(jq .score "$BODY")"
    done
    echo
}

@test "each pair of texts scores as printed, under each shingle" {
    local shingles shingle a b
    sed -n '/^| One text/,/^$/p' "$BATS_TEST_DIRNAME/../../docs/choosing.md" | grep . >table
    mapfile -t shingles < <(head -n 1 table | grep -Eo '(word|char):[0-9-]+')
    tail -n +3 table >printed
    [[ -s printed ]]
    start_daemon
    for shingle in "${shingles[@]}"; do
        create "${shingle/:/}" "{\"type\": \"text\", \"shingle\": \"$shingle\"}"
    done
    while IFS='|' read -r _ a b _; do
        row "${a:1:-1}" "${b:1:-1}"
    done <printed >scored
    diff printed scored
}
