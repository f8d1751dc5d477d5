# Seeded data and brute force for the HTTP tests. `load data` brings the rest of the harness too.

bats_require_minimum_version 1.5.0

# shellcheck source=tests/http.bash
source "$BATS_TEST_DIRNAME/../http.bash"

# A file that is reached through a link named *-opencl.bats runs its tests on that backend.
if [[ $BATS_TEST_FILENAME == *-opencl.bats ]]; then
    export CISTERN_DEVICE=opencl
fi

# Debian's own Python, which has Debian's NumPy.
python() { OPENBLAS_NUM_THREADS=1 "${PYTHON:-/usr/bin/python3}" -B "$@"; }

# seeded ARGUMENT...: prints the name of a file that holds seeded.py's output.
seeded() {
    local name="$*"
    local file=$BATS_FILE_TMPDIR/seeded${name// /_}
    [[ -f $file ]] || python "$BATS_TEST_DIRNAME/../http/seeded.py" "$@" >"$file"
    echo "$file"
}

# load_file NAME FILE: of NDJSON.
load_file() {
    post_ndjson "$1/items" "@$2"
    expect_status 200
}

# load_indexed NAME FILE
load_indexed() {
    load_file "$@"
    wait_until_indexed "$1"
}

# numbered FIRST LAST FORMAT: a line for each number, which stands wherever FORMAT has &.
numbered() {
    seq "$1" "$2" | sed "s|.*|$3|"
}

# repeated COUNT CHARACTER
repeated() {
    head -c "$1" /dev/zero | tr '\0' "$2"
}

# batch FIELD FILE [OPTIONS]: prints a JSON body with the file's lines as the array FIELD.
batch() {
    printf '{%s"%s":[' "${3:+$3,}" "$1"
    paste --serial --delimiters , "$2"
    echo ']}'
}

# search_batch NAME QUERIES [OPTIONS]: leaves the request in ./request, for `judge`.
search_batch() {
    batch queries "$2" "${3:-}" >request
    post "$1/search" @request
    expect_status 200
}

# judge ROUTE METRIC ITEMS RECALL: checks the last reply, to the options in ./request.
judge() {
    expect_status 200
    python "$BATS_TEST_DIRNAME/oracle.py" "$1" "$2" "$3" request "$BODY" "$4"
}

# Gives each test a scratch folder to work in, and in C a collection's name of its own.
enter_test() {
    cd "$BATS_TEST_TMPDIR" || return
    export C=test$BATS_TEST_NUMBER
}

# aside COMMAND...: for a background job that makes requests, which needs files of its own.
aside() {
    BATS_TEST_TMPDIR=$(mktemp --directory --tmpdir="$BATS_TEST_TMPDIR") "$@" 3>&-
}
