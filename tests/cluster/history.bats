#!/usr/bin/env bats
# Concurrent writes and reads under faults, against a model. `make check-long` causes 100.

load cluster

@test "under faults, no write is lost, no read is stale or torn, and nothing is inserted twice" {
    use_store history
    python "$BATS_TEST_DIRNAME/history.py" 1 "$([[ $TEST_LONG ]] && echo 100 || echo 5)" >summary
    echo "# $(<summary)" >&3
}

@test "the model refuses a stale read and a lost write" {
    check() {
        PYTHONPATH=$BATS_TEST_DIRNAME python -c \
            "import history; history.check_register({1: (0, 1), 2: (2, $1)}, [$2])"
    }
    check 3 '(1, 1.5, 2.5), (2, 4, 5)'
    check 'float("inf")' '(1, 4, 5), (2, 6, 7)'
    run ! check 3 '(1, 4, 5)'
    run ! check 9 '(2, 3, 4), (1, 5, 6)'
}
