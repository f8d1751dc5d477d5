#!/usr/bin/env bats
# Statistics agree with NumPy.

load data

setup_file() { start_daemon; }
teardown_file() { stop_daemon; }
setup() { enter_test; }

labelled() { python "$BATS_TEST_DIRNAME/labelled.py" "$@"; }

@test "moments, medians and both matrices agree with NumPy on awkward dimensions" {
    labelled awkward 1500 >items
    load_file "$C" items
    for matrix in covariance correlation; do
        get "$C/stats" matrix=$matrix
        labelled stats items "$BODY" $matrix
    done
    expect '[.matrix[0][0], .matrix[1][0], .matrix[1][1], .variance[1]]' '[1, null, null, 0]'
    get "$C/stats"
    expect keys '["count", "mean", "median", "stdev", "variance"]'
}

@test "medians are exact where a sample brackets them" {
    labelled awkward 5000 >items
    load_file "$C" items
    get "$C/stats"
    labelled stats items "$BODY"
}

@test "statistics leave out deleted items and those that a filter does" {
    labelled awkward 400 >items
    load_file "$C" items
    post "$C/delete" '{"filter": {"n": {"$lt": 20}}}'
    get "$C/stats" matrix=covariance 'filter={"n": {"$lt": 301}}'
    sed -n 21,301p items >kept
    labelled stats kept "$BODY" covariance
}

@test "statistics of no item and of one hold no NaN" {
    create "$C" '{"type": "dense", "dim": 2}'
    get "$C/stats" matrix=covariance
    expect . '{"count": 0, "mean": [], "variance": [], "stdev": [], "median": [], "matrix": []}'
    store "$C" '{"vector": [3, 4]}'
    get "$C/stats" matrix=covariance
    expect '[.mean, .median, .stdev, .matrix]' '[[3, 4], [3, 4], [0, 0], [[0, 0], [0, 0]]]'
}

@test "other types give quantiles of their sizes" {
    store "$C" '{"set": [1]}' '{"set": [1, 2, 2]}' '{"set": [1, 2, 3]}' '{"set": [1, 2, 3, 4, 5, 6]}'
    get "$C/stats"
    expect '.size | [.mean, .min, .p25, .p50, .p75, .max]' '[3, 1, 1.75, 2.5, 3.75, 6]'
    expect '.count == 4 and (.size.p90 | near(5.1)) and (.size.p99 | near(5.91))'
    get "$C/stats" matrix=covariance
    expect_error 400 dense
}

@test "a matrix that is unknown or too large is refused" {
    create "$C" '{"type": "dense", "dim": 4097}'
    get "$C/stats" matrix=covariance
    expect_error 400 4096
    get "$C/stats" matrix=cov
    expect_error 400 covariance correlation
    get missing/stats
    expect_error 404
}
