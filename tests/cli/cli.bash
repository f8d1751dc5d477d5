# Runs the program in an empty folder, and checks how it ended. `load cli` brings http.bash too.

bats_require_minimum_version 1.5.0

# shellcheck source=tests/http.bash
source "$BATS_TEST_DIRNAME/../http.bash"

setup() {
    mkdir "$BATS_TEST_TMPDIR/work"
    cd "$BATS_TEST_TMPDIR/work" || return
}

teardown() { stop_daemon; }

python() { OPENBLAS_NUM_THREADS=1 "${PYTHON:-/usr/bin/python3}" -B "$@"; }

# exits CODE ARGUMENT...: leaves standard output in ./out and standard error in ./err.
exits() {
    local code=0
    "$CISTERN" "${@:2}" >out 2>err || code=$?
    ((code == $1)) || {
        echo "cistern ${*:2} ended with $code, not $1: $(<err)" >&2
        return 1
    }
}

cistern() { exits 0 "$@"; }

# said TEXT: standard error holds it.
said() {
    grep --quiet --fixed-strings -- "$1" err || {
        echo "expected \"$1\" in: $(<err)" >&2
        return 1
    }
}

# holds FILE LINE...: those lines and nothing else.
holds() { diff --text <(printf '%s\n' "${@:2}") "$1"; }

wrote() { holds out "$@"; }

# lines FILE LINE...
lines() { printf '%s\n' "${@:2}" >"$1"; }

# distinct_lines N: no two of them share a word.
distinct_lines() { seq "$1" | sed 's/.*/a& b& c& d&/'; }

# blocks LANGUAGE: the fenced code of the Markdown on standard input.
blocks() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}"; }
