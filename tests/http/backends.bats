#!/usr/bin/env bats
# The CPU and OpenCL give the same answers, and a machine without OpenCL still works.

load data

setup() { enter_test; }
teardown() { stop_daemon; }

# answers FOLDER OPTION...: asks a new daemon the same questions about every type of item.
answers() {
    local field
    mkdir "$1"
    DATA=$1/data start_daemon "${@:2}"
    for field in vector sparse set text; do
        batch items "$(seeded "$field" 3001)" '"probes": 1' >request
        head -n 1 "$(seeded "$field" 3001)" >first
        load_file "$field" first
        post "$field/hash" @request
        expect .device "\"$3\""
        jq -c 'del(.device)' "$BODY" >"$1/$field-hash"
        batch items "$(seeded "$field" 3001)" '"threshold": 0.9' >request
        post "$field/dedup" @request
        expect_status 200
        mv "$BODY" "$1/$field-dedup"
        load_indexed "$field" "$(seeded "$field" 20000)"
        search_batch "$field" "$(seeded "$field" 67 --queries)" '"recall": 1'
        mv "$BODY" "$1/$field-top"
        seq 4 5 500 | sed 's/.*/{"id": "item&"}/' >queries
        search_batch "$field" queries '"threshold": 0.9, "recall": 0.999999'
        mv "$BODY" "$1/$field-near"
    done
    stop_daemon
}

hide_opencl() {
    mkdir no-vendors
    export OCL_ICD_VENDORS=$PWD/no-vendors
}

@test "hashes, searches and dedup are the same bytes on each backend and thread count" {
    answers cpu --device cpu --threads 1
    answers threads --device cpu --threads 5
    answers opencl --device opencl
    diff --brief --exclude data cpu threads
    diff --brief --exclude data cpu opencl
}

@test "what one backend stored, the other searches with the promised recall" {
    start_daemon --device cpu
    load_indexed items "$(seeded vector 20000)"
    restart_daemon --device opencl:0
    wait_until_indexed items
    search_batch items "$(seeded vector 100 --queries)"
    judge search cosine "$(seeded vector 20000)" 0.95
}

@test "info and the devices command name the OpenCL device in use" {
    start_daemon --device opencl
    get /v1/info
    expect '.devices | length > 0'
    "$CISTERN" devices | grep -F "$(jq -r '.devices[0].name' "$BODY")"
    expect '.device | tostring | test("cpu\"?$") | not'
}

@test "info shows where batches ran, and the device's memory" {
    start_daemon --device opencl
    store items '{"id": "a", "vector": [1, 2]}'
    post items/hash '{"items": [{"vector": [1, 2]}]}'
    get /v1/info
    expect '[.cpu_batches, .opencl_batches, .device_fallbacks, .device_memory > 0]' '[0,1,0,true]'
}

@test "without an OpenCL platform, auto uses the CPU" {
    hide_opencl
    start_daemon --device auto
    store items '{"id": "a", "vector": [1, 2]}'
    post items/hash '{"items": [{"vector": [1, 2]}]}'
    expect .device '"cpu"'
    "$CISTERN" devices | grep 'auto uses cpu'
}

@test "asked for an OpenCL device that is not there, the daemon refuses to start" {
    expect_refusal_to_start opencl --device opencl:99
    hide_opencl
    expect_refusal_to_start opencl --device opencl
}
