#!/usr/bin/env bats
# An installed Cistern does its job. `make installcheck` runs this on PREFIX and LIBDIR, which lie
# under DESTDIR if that is set.

CISTERN=${DESTDIR:-}${PREFIX:?}/bin/cistern
load ../cli/cli

installed=${DESTDIR:-}$PREFIX
libraries=${DESTDIR:-}${LIBDIR:-$PREFIX/lib}
export PKG_CONFIG_LIBDIR=$libraries/pkgconfig PKG_CONFIG_SYSROOT_DIR=${DESTDIR:-}

hide_opencl() {
    mkdir no-vendors
    export OCL_ICD_VENDORS=$PWD/no-vendors
}

# do_the_job DEVICE WHERE_IT_HASHES
do_the_job() {
    lines notes.csv id,text 'a,the quick brown fox' 'b,a lazy dog' 'c,"The quick, brown fox!"'
    start_daemon --device "$1"
    cistern import notes notes.csv --url "$URL"
    store points '{"id": "p", "vector": [3, 4]}' '{"id": "q", "vector": [-1, 0]}'
    restart_daemon --device "$1"

    get notes/search text='quick fox'
    expect '[ids, scores]' '[["a", "c"], [0.25, 0.25]]'
    get points/search vector=0,1 k=1
    expect '[ids, scores]' '[["p"], [0.8]]'
    post notes/hash '{"items": [{"text": "red fox"}]}'
    expect .device "\"$2\""
    curl --silent --fail --fail-early --remote-name-all "$URL/console/main.js" "$URL/openapi.json"
    cistern dedup notes.csv --device "$1"
    wrote id,text 'a,the quick brown fox' 'b,a lazy dog'
}

run_c_example() {
    local flags
    read -ra flags < <(pkg-config --cflags --libs cistern)
    cc -std=c11 -Wall -Wextra -Wpedantic -Werror "$BATS_TEST_DIRNAME/../../examples/embed.c" \
        "${flags[@]}" -o embed
    LD_LIBRARY_PATH=$libraries ./embed data 'jammed printer' >out
    wrote '0.20 printer: The printer on the third floor jams' \
        'Not stored, as too like 0.94 lift: The lift is stuck between floors'
}

@test "the program stores, searches and dedups on an OpenCL platform" {
    do_the_job opencl opencl
}

@test "the program stores, searches and dedups without an OpenCL platform" {
    hide_opencl
    do_the_job auto cpu
    exits 1 dedup notes.csv --device opencl
}

@test "the C example builds through pkg-config, and runs with and without an OpenCL platform" {
    run_c_example
    hide_opencl
    run_c_example
}

@test "the library exports the functions of cistern.h, and nothing else" {
    grep '^CISTERN_API' "$installed/include/cistern.h" | grep -Eo 'cistern_[a-z_]+\(' | tr -d '(' |
        sort >declared
    grep --quiet --line-regexp cistern_search declared
    nm --dynamic --defined-only --just-symbols "$libraries/libcistern.so" | sort | diff declared -
}

@test "the program, pkg-config and the man page give one version" {
    local version
    version=$(pkg-config --modversion cistern)
    cistern --version
    wrote "cistern $version"
    MANPATH=$installed/share/man man cistern | grep "^Cistern $version "
}

@test "bash finds the completion by the program's name" {
    XDG_DATA_DIRS=$installed/share bash -c '
        source /usr/share/bash-completion/bash_completion
        _completion_loader cistern
        complete -p cistern
    ' >out
    wrote 'complete -F _cistern cistern'
}
