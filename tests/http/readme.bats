#!/usr/bin/env bats
# The README's curl lines work as printed.

load data

setup() { enter_test; }
teardown() { stop_daemon; }

@test "each curl line of the README gives the reply that is printed under it" {
    local command printed count=0
    start_daemon
    echo "connect-to = localhost:7411:127.0.0.1:$PORT" >.curlrc
    while read -r _ command && read -r printed; do
        CURL_HOME=$PWD bash -c "$command" >reply 2>/dev/null
        diff <(echo "$printed") <(echo "$(<reply)")
        count=$((count + 1))
    done < <(grep --after-context 1 --no-group-separator '^\$ curl ' \
        "$BATS_TEST_DIRNAME/../../README.md")
    ((count >= 5))
}
