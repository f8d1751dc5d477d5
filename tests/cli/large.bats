#!/usr/bin/env bats
# The commands on more than fits in memory.

load cli

@test "dedup works through a corpus larger than the memory allowed" {
    seq 1000000 5799999 | awk '{ printf "%s%s", $0, NR % 400 ? " " : "\n" }' >distinct.txt
    cat distinct.txt <(head -n 50 distinct.txt | sed 's/$/ again/') >corpus.txt
    (($(stat -c %s corpus.txt) > 32 << 20))
    cistern dedup corpus.txt --max-memory 32M
    cmp out distinct.txt
}
