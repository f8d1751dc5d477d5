# Requests through curl, and assertions on the last reply. `load ../http` brings daemon.bash too.
#
#     post notes/items '{"id": "a", "text": "red fox"}'
#     get notes/search text='red fox' k=1
#     expect '.matches[0].id' '"a"'
#
# A path that does not start with a slash lies under /v1/collections/.

# shellcheck source=tests/daemon.bash
source "${BASH_SOURCE[0]%/*}/daemon.bash"

# request METHOD PATH [CURL_OPTION...]: sets STATUS, and leaves the reply in the files BODY and
# HEADERS. Sends KEY, if set, as the bearer token. Fails only if the transfer does.
request() {
    local method=$1 path=$2 scratch=${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}
    shift 2
    [[ $path == /* ]] || path=/v1/collections/$path
    BODY=$scratch/body HEADERS=$scratch/headers LAST_REQUEST="$method ${path:0:200}"
    : >"$BODY"
    STATUS=$(curl --silent --show-error --globoff --path-as-is --max-time 300 \
        --request "$method" --output "$BODY" --dump-header "$HEADERS" --write-out '%{http_code}' \
        ${KEY:+--header "Authorization: Bearer $KEY"} "$@" "$URL$path")
}

# get PATH [NAME=VALUE...]: the values are percent-encoded on the way.
get() {
    local pair options=()
    for pair in "${@:2}"; do
        options+=(--data-urlencode "$pair")
    done
    request GET "$1" --get "${options[@]}"
}

# post PATH BODY [CURL_OPTION...], and put likewise. A BODY of @FILE sends that file.
post() { request POST "$1" --data-binary "${@:2}"; }
put() { request PUT "$1" --data-binary "${@:2}"; }
delete() { request DELETE "$@"; }

post_ndjson() { post "$@" --header 'Content-Type: application/x-ndjson'; }
post_npy() { post "$@" --header 'Content-Type: application/x-npy'; }

# fail_with MESSAGE: fails the test, and shows the last exchange.
fail_with() {
    printf '%s\n%s -> %s\n%s\n' "$1" "$LAST_REQUEST" "$STATUS" "$(head -c 1500 "$BODY")" >&2
    return 1
}

# expect_status PATTERN: such as 201, or '400|413'.
expect_status() {
    [[ $STATUS =~ ^($1)$ ]] || fail_with "expected status $1"
}

# expect FILTER [VALUE]: the request succeeded, and jq's FILTER gives VALUE, or else true.
expect() {
    expect_status '20[01]'
    expect_body "$@"
}

# expect_lines FILTER [VALUE]: the same for NDJSON, seen as an array of its lines.
expect_lines() {
    expect_status 200
    expect_body "$1" "${2:-true}" --slurp
}

# expect_body FILTER [VALUE [JQ_OPTION...]]: whatever the status. Filters may use `ids` and
# `scores` of a search result, and `near(x)`, which allows for float32 rounding.
expect_body() {
    local verdict
    local words='def ids: [.matches[].id]; def scores: [.matches[].score];
        def near($x): (. - $x | fabs) <= 1e-6 * ([($x | fabs), 1] | max);'
    verdict=$(jq --compact-output "${@:3}" \
        "$words [$1] | if . == [${2:-true}] then \"as expected\" else .[] end" "$BODY") || true
    [[ $verdict == '"as expected"' ]] ||
        fail_with "expected $1 to be ${2:-true}, not ${verdict:0:500}"
}

# expect_error STATUS [PATTERN...]: an error in the usual shape, whose message matches each
# pattern, in any letter case.
expect_error() {
    local message pattern
    expect_status "$1"
    message=$(jq --exit-status --raw-output '.error | select(.code | strings) | .message' "$BODY") ||
        fail_with 'expected an error with a code and a message'
    for pattern in "${@:2}"; do
        [[ ${message,,} =~ ${pattern,,} ]] || fail_with "expected the message to match $pattern"
    done
}

# expect_header NAME PATTERN
expect_header() {
    grep --quiet --ignore-case --extended-regexp "^$1: *($2)" "$HEADERS" ||
        fail_with "expected $1: $2 among $(<"$HEADERS")"
}

# create NAME SETTINGS
create() {
    put "$1" "$2"
    expect_status 201
}

with_commas() {
    local IFS=,
    echo "$*"
}

# store NAME ITEM...
store() {
    post "$1/items" "{\"items\": [$(with_commas "${@:2}")]}"
    expect_status 200
}

# expect_count NAME N
expect_count() {
    get "$1"
    expect .count "$2"
}

collection_is_ready() {
    get "$1" && [[ $(<"$BODY") =~ \"status\":\ ?\"ready\" ]]
}

# wait_until_indexed NAME
wait_until_indexed() {
    eventually collection_is_ready "$1"
}
