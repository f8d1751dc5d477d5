#!/usr/bin/env bats
# The semantic-search example, with the real model. It downloads, so .ci/run runs it, and
# `make check` does not.

PROXY_EXCEPTIONS=${no_proxy:-}
load ../cli/cli

@test "questions find the lines that answer them, though they share no word" {
    local root=$BATS_TEST_DIRNAME/../.. venv
    export no_proxy=127.0.0.1,$PROXY_EXCEPTIONS
    venv=$("$root/tools/python-env" examples "$root/examples/requirements.txt")
    example() { CISTERN_URL=$URL "$venv/bin/python" "$root/examples/semantic_search.py" "$@"; }
    lines notes.txt 'Refunds reach your account within five days.' '' \
        'Puppies need three meals daily.' 'Heavy showers are forecast for Tuesday.' \
        'Simmer onions until golden.' 'Our office closes at six.'
    export CISTERN_API_KEY=0123456789abcdef KEY=0123456789abcdef
    start_daemon

    example index notes.txt notes.txt
    get sentences
    expect '[.count, .dim, .metric]' '[5, 384, "cosine"]'

    example search 'how do I get my money back?' 'feeding a young dog' 'will it rain?' >found
    grep --after-context 1 --no-group-separator '^[a-z]' found | sed 's/^  0\.[0-9]* //' >out
    wrote 'how do I get my money back?' 'Refunds reach your account within five days.' \
        'feeding a young dog' 'Puppies need three meals daily.' \
        'will it rain?' 'Heavy showers are forecast for Tuesday.'
}
