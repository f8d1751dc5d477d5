#!/usr/bin/env bats
# cistern graph.

load cli

@test "every record gets a line in input order, a blank one too" {
    lines a.jsonl '{"set":[]}' '{"id":"z","set":[1,2]}' '{"set":null}' '{"set":[2]}' '{"set":[]}'
    cistern graph a.jsonl
    wrote '{"id":"a.jsonl:1","matches":[]}' \
        '{"id":"z","matches":[{"id":"a.jsonl:4","score":0.5}]}' \
        '{"id":"a.jsonl:3","matches":[]}' \
        '{"id":"a.jsonl:4","matches":[{"id":"z","score":0.5}]}' \
        '{"id":"a.jsonl:5","matches":[]}'
    said 'found 2 neighbours for 5 records (3 blank)'
}

@test "every format of vectors gives the graph that brute force does" {
    python - <<'END'
import numpy
rows = numpy.random.default_rng(1).integers(1, 256, (300, 12))
numpy.save("a.npy", rows.astype("f2"))
for name, kind in ("a.fvecs", "<f4"), ("a.bvecs", "u1"):
    with open(name, "wb") as file:
        file.writelines(b"\x0c\0\0\0" + row.astype(kind).tobytes() for row in rows)
with open("a.svm", "w") as file:
    file.writelines("1 " + " ".join(f"{i}:{x}" for i, x in enumerate(row)) + "\n" for row in rows)
unit = rows / numpy.linalg.norm(rows, axis=1, keepdims=True)
numpy.savetxt("truth", numpy.argsort(-unit @ unit.T)[:, 1:4] + 1, "%d")
END
    gzip a.bvecs
    for file in a.npy a.fvecs a.bvecs.gz a.svm; do
        cistern graph "$file" -k 3 --recall 1
        jq --raw-output '[.matches[].id | sub(".*:"; "")] | join(" ")' out | diff - truth
    done
}

@test "a file name that is not UTF-8 still gives JSON" {
    lines $'caf\xe9".txt' a
    cistern graph $'caf\xe9".txt'
    wrote '{"id":"caf?\".txt:1","matches":[]}'
}
