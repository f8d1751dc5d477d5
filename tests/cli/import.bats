#!/usr/bin/env bats
# cistern import, against a real daemon.

load cli

# import CODE ARGUMENT...
import() { exits "$1" import --url "$URL" "${@:2}"; }

@test "a table's other columns become metadata, and blank records are skipped" {
    start_daemon
    lines a.csv 'Key;Body;zip;price' 'a;red fox;007;0.10' 'b; ;1;1' 'c;tax form;123;'
    import 0 notes a.csv --field body --id-field key --shingle char:3
    said 'imported 2 records into notes (1 blank skipped)'
    get notes/items
    expect_lines '[.[] | [.id, .text, .metadata]]' \
        '[["a", "red fox", {zip: "007", price: 0.1}], ["c", "tax form", {zip: "123"}]]'
    get notes
    expect .shingle '"char:3"'
    import 1 notes a.csv --field body --shingle word:1
    said shingle
}

@test "a column of numbers that has to stay text is pointed out" {
    start_daemon
    lines a.csv 'text;price;size;day;fee' 'a;12,5;1;31.1.2024;€3' 'b;7,25;n/a;1.2.2024;4.5%'
    import 0 notes a.csv
    said 'a.csv, line 2: the column "price" stays text, because "12,5" is not a plain number'
    said 'a.csv, line 3: the column "size" stays text, because "n/a"'
    said 'a.csv, line 2: the column "fee" stays text, because "€3"'
    run ! grep day err
}

@test "a second import changes nothing, and another file replaces nothing" {
    start_daemon
    lines a.txt 'red fox' 'red fox'
    import 0 notes a.txt
    sed 's/$/\r/' a.txt | import 0 notes
    expect_count notes 2
    lines b.txt 'tax form'
    import 0 notes b.txt
    expect_count notes 3
}

@test "mending one cell of a table leaves the other rows their ids" {
    start_daemon
    lines a.csv text,n a,1 b,N/A c,3
    import 0 notes a.csv
    sed s,N/A,2, a.csv | gzip >mended.csv.gz
    import 0 notes mended.csv.gz
    get notes/items
    expect_lines '[.[] | [.text, (.metadata.n | tojson)]] | sort' \
        '[["a", "1"], ["b", "\"N/A\""], ["b", "2"], ["c", "3"]]'
    lines b.csv text,m a,1
    import 0 notes b.csv
    expect_count notes 5
}

@test "a name that is also inside metadata, a NaN and half a surrogate pair all import" {
    start_daemon
    lines a.jsonl '{"text":"a","source":"cc","metadata":{"source":"x","n":NaN,"s":"\ud83d"}}'
    import 0 notes a.jsonl
    get notes/items
    expect_lines '.[0].metadata' '{source: "cc", n: null, s: "\ufffd", metadata: {source: "x"}}'
}

@test "an export of any type imports as it was" {
    local type=0 content
    start_daemon
    for content in '"vector":[0.1,-1e-30]' '"sparse":{"indices":[3,4000000000],"values":[1,2]}' \
        '"set":["a b","7"]' '"text":"é\n\"x\""'; do
        store "from$((++type))" "{\"id\":\"a/b\",$content,\"metadata\":{\"n\":{\"p\":0.1}}}"
        get "from$type/items"
        cp "$BODY" exported
        import 0 "to$type" exported
        get "to$type/items"
        cmp "$BODY" exported
    done
}

@test "vectors arrive to the bit, under the metric that was asked for" {
    start_daemon
    python -c 'import numpy; numpy.save("a.npy", numpy.array([[0.1, 3e38, 0]], "f4"))'
    import 0 points a.npy --metric euclidean
    get points/items
    expect_lines '.[0].vector' '[0.1, 3e38, 0]'
    get points
    expect .metric '"euclidean"'
}

@test "a refused record is named by its file and line, and those before it are stored" {
    start_daemon
    lines a.jsonl '{"vector":[1,0]}'
    lines b.jsonl '{"vector":null}' '' '{"vector":[0,1]}' '{"vector":[1,0,0]}' '{"vector":[1,1]}'
    import 3 points a.jsonl b.jsonl
    said 'b.jsonl, line 4: '
    said 'imported 2 records before that'
    expect_count points 2
}

@test "an id that repeats, even in another file and batch, is an error" {
    start_daemon
    seq 70000 | sed 's/.*/{"id":&,"text":"t&"}/' >a.jsonl
    lines b.csv id,text x,a 7,b
    import 3 notes a.jsonl b.csv
    said 'b.csv, line 3: the id "7" is repeated'
    expect_count notes 70001
}

@test "the key comes from CISTERN_API_KEY" {
    CISTERN_API_KEY=a-long-enough-secret-key start_daemon
    lines a.txt 'red fox'
    import 1 notes a.txt
    said CISTERN_API_KEY
    CISTERN_API_KEY=$'a\r\nX: y' import 2 notes a.txt
    CISTERN_API_KEY=a-long-enough-secret-key CISTERN_URL=$URL/ cistern import notes a.txt
    KEY=a-long-enough-secret-key expect_count notes 1
}

@test "records for a daemon on this machine never go through a proxy" {
    launch_daemon "${PYTHON:-/usr/bin/python3}" -B "$BATS_TEST_DIRNAME/busy_daemon.py" bodies
    local proxy=$URL proxy_pid=$DAEMON_PID
    start_daemon
    lines a.txt 'red fox'
    no_proxy='' NO_PROXY='' http_proxy=$proxy run "$CISTERN" import notes a.txt --url "$URL"
    stop_process "$proxy_pid" "$DAEMON_LOG"
    [[ $status == 0 && ! -e bodies ]]
    get notes
    expect .count 1
}

@test "a name cannot reach another route, and a stopped daemon is reported" {
    start_daemon
    lines a.txt 'red fox'
    import 3 'notes/delete?' a.txt
    said name
    stop_daemon
    import 1 notes a.txt
    said 'cistern serve'
}

@test "a 503 is tried again with the same body" {
    launch_daemon "${PYTHON:-/usr/bin/python3}" -B "$BATS_TEST_DIRNAME/busy_daemon.py" bodies
    lines a.txt 'red fox'
    import 0 notes a.txt
    said 'imported 1 record into'
    [[ $(wc -l <bodies) == 3 && $(sort --unique bodies | wc -l) == 1 ]]
}
