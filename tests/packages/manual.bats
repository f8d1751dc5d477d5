#!/usr/bin/env bats
# The man page and bash completion know every command and option that --help does.

load ../cli/cli

commands() { "$CISTERN" --help | awk '/^  [a-z]/ { print $1 }'; }

options_of() { "$CISTERN" "$1" --help | grep -Eo '^  (-., |    )--[a-z-]+' | grep -o -- '--.*'; }

# tab WORD...: what bash offers for the last word, into ./out.
tab() {
    PATH=${CISTERN%/*}:$PATH bash -c '
        source /usr/share/bash-completion/bash_completion
        source "$0"
        COMP_WORDS=(cistern "$@") COMP_CWORD=$# COMP_LINE="cistern $*"
        COMP_LINE=${COMP_LINE// = /=} COMP_POINT=${#COMP_LINE}
        _cistern cistern
        printf "%s\n" "${COMPREPLY[@]}"
    ' "$BATS_TEST_DIRNAME/../../packaging/completions/cistern" "$@" 2>err | sort -u >out
}

@test "the man page renders without warnings, with each option under its command" {
    local command
    MANWIDTH=200 man --warnings=w --local-file "${CISTERN%/*}/cistern.1" >page 2>err
    diff /dev/null err
    grep --quiet --ignore-case "^$("$CISTERN" --version) " page
    (($(commands | wc -l) >= 6))
    for command in $(commands); do
        awk -v command="$command" '/^(   )?[A-Za-z]/ { inside = $2 == command } inside' page |
            sed -En 's/^ {7}(-., )?(--[a-z-]+)( [A-Z:]+)?( .*)?$/\2/p' >listed
        diff <(options_of "$command" | grep -vx -- --help) listed
    done
}

@test "completion offers every command, and every option of each" {
    local command
    tab ''
    diff <(commands | sort) out
    for command in $(commands); do
        tab "$command" --
        diff <(options_of "$command" | sort) out
    done
    tab de
    wrote dedup devices
}

@test "completion offers the values that an option takes" {
    tab dedup --metric ''
    wrote cosine dot euclidean jaccard
    tab import notes --type = s
    wrote set sparse
    tab graph --format ''
    wrote bvecs csv fvecs jsonl libsvm lines npy tsv
    tab link --device ''
    wrote auto cpu opencl
    tab serve --device ''
    wrote auto cpu opencl
}

@test "completion offers files and folders only where they are taken" {
    mkdir 'my data'
    touch 'my notes.csv'
    tab dedup my
    wrote 'my data' 'my notes.csv'
    tab dedup -o my
    wrote 'my data' 'my notes.csv'
    tab serve --data my
    wrote 'my data'
    tab serve my
    wrote ''
    tab dedup --threshold ''
    wrote ''
}
