#!/usr/bin/env bats
# The language of metadata filters.

load data

setup_file() { start_daemon; }
teardown_file() { stop_daemon; }
setup() { enter_test; }

store_records() {
    store "$C" \
        '{"id": "a", "set": [1], "metadata": {"v": 2, "tags": ["x", "y"], "in": {"deep": 1}}}' \
        '{"id": "b", "set": [1], "metadata": {"v": 2.0, "tags": ["y"], "in.deep": 2}}' \
        '{"id": "c", "set": [1], "metadata": {"v": "2", "tags": []}}' \
        '{"id": "d", "set": [1], "metadata": {"v": 3.5, "big": 9007199254740993, "é": "\u00e4"}}' \
        '{"id": "e", "set": [1], "metadata": {"v": true, "big": 9007199254740992}}' \
        '{"id": "f", "set": [1], "metadata": {"v": null, "day": "2024-02-29"}}' \
        '{"id": "g", "set": [1]}'
}

# Reads lines of the ids that must pass, or a hyphen for none, and the filter.
expect_filters() {
    local ids filter
    store_records
    while read -r ids filter; do
        get "$C/search" set=1 "filter=$filter"
        expect 'ids | add // "-"' "\"$ids\"" || fail_with "with the filter $filter"
    done
}

@test "types never coerce, but 2 equals 2.0" {
    expect_filters <<'END'
ab {"v": 2}
ab {"v": {"$eq": 2.0}}
c {"v": "2"}
e {"v": true}
- {"v": 1}
f {"v": null}
cd {"v": {"$in": ["2", 3.5]}}
- {"v": {"$in": []}}
d {"big": 9007199254740993}
d {"\u00e9": "ä"}
END
}

@test "ranges compare numbers with numbers and strings with strings" {
    expect_filters <<'END'
d {"v": {"$gt": 2}}
abd {"v": {"$gte": 2}}
ab {"v": {"$lt": 3.5}}
abd {"v": {"$lte": 3.5}}
d {"v": {"$gt": 2, "$lt": 4}}
c {"v": {"$gte": "1"}}
f {"day": {"$gte": "2024-01-01", "$lt": "2024-03"}}
d {"big": {"$gt": 9007199254740992}}
END
}

@test "a missing field matches only a test of its absence" {
    expect_filters <<'END'
g {"v": {"$exists": false}}
abcdef {"v": {"$exists": true}}
cdef {"v": {"$ne": 2}}
def {"v": {"$nin": [2, "2"]}}
END
}

@test "a list matches by any element, and a negation by all" {
    expect_filters <<'END'
ab {"tags": "y"}
a {"tags": {"$in": ["x", "z"]}}
bc {"tags": {"$ne": "x"}}
c {"tags": {"$nin": ["x", "y"]}}
END
}

@test "dots reach nested fields and keys spelt with them, and conditions combine" {
    expect_filters <<'END'
a {"in.deep": 1}
ab {"in.deep": {"$gte": 1}}
a {"v": 2, "tags": "x"}
ae {"$or": [{"tags": "x"}, {"v": true}]}
b {"$and": [{"v": 2}, {"$or": [{"in.deep": 2}, {"v": 3.5}]}]}
abcdefg {}
END
}

@test "a malformed filter is refused, and deletes nothing" {
    local filter
    store_records
    while read -r filter; do
        get "$C/search" set=1 "filter=$filter"
        expect_error 400
        post "$C/delete" "{\"filter\": $filter}"
        expect_error 400
    done <<'END'
{"$and": []}
{"$or": []}
{"$or": {"v": 2}}
{"v": {}}
{"v": {"$nin": []}}
{"v": {"$in": 2}}
{"v": {"$exists": "yes"}}
{"v": {"$gt": [1]}}
{"v": {"$regex": "2"}}
{"$not": {"v": 2}}
{"v": 2, "v": 3}
[{"v": 2}]
END
    expect_count "$C" 7
}

@test "a filter that says nothing never deletes everything" {
    local filter
    store_records
    for filter in '{}' '{ }' '{"$and": [{}]}' '{"$or": [{"v": 2}, {}]}'; do
        post "$C/delete" "{\"filter\": $filter}"
        expect_error 400
    done
    expect_count "$C" 7
}

@test "a delete by filter removes just what passes" {
    store_records
    post "$C/delete" '{"filter": {"v": 2}}'
    expect .deleted 2
    get "$C/search" set=1
    expect 'ids | add' '"cdefg"'
}
