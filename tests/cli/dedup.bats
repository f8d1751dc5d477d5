#!/usr/bin/env bats
# cistern dedup.

load cli

@test "blank records are kept and counted, and a short text is one shingle" {
    lines a.txt 'red fox' '' 'tax form' '  ' 'RED  fox' ''
    cistern dedup a.txt --shingle word:5 --report report
    wrote 'red fox' '' 'tax form' '  ' ''
    holds report '{"id":"a.txt:5","duplicate_of":"a.txt:1","score":1}'
    said 'kept 5 of 6 records (3 blank) and dropped 1 duplicate in'
}

@test "similarity does not chain, and the threshold is inclusive" {
    lines a.txt "$(seq -s ' ' 1 10)" "$(seq -s ' ' 2 11)" "$(seq -s ' ' 3 12)"
    cistern dedup a.txt --type set
    wrote "$(seq -s ' ' 1 10)" "$(seq -s ' ' 3 12)"
    lines b.txt '1 2 3 4' '1 2 3 5'
    cistern dedup b.txt --type set --threshold 0.6
    wrote '1 2 3 4'
    cistern dedup b.txt --type set --threshold 0.61
    cmp out b.txt
}

@test "tables come out byte for byte under one header" {
    printf '\xef\xbb\xbfTitle;\r\n;\r\nId;Text\r\n1;"a\r\nb"\r\n2;A B\r\n3; c ' >a.csv
    printf 'id;text\n4;c\n5;"d"\n' | gzip >b.csv.gz
    : >empty.csv
    cistern dedup empty.csv a.csv b.csv.gz --report report
    cmp out <(printf '\xef\xbb\xbfId;Text\r\n1;"a\r\nb"\r\n3; c \n5;"d"\n')
    holds report '{"id":"2","duplicate_of":"1","score":1}' '{"id":"4","duplicate_of":"3","score":1}'
    said 'a.csv, line 3: this is taken for the header'
}

@test "a header alone, or nothing at all, comes out the same" {
    lines a.csv id,text
    cistern dedup a.csv
    wrote id,text
    cistern dedup </dev/null
    [[ ! -s out ]]
}

@test "mixed formats or columns are refused before anything is written" {
    lines a.csv id,text 1,a
    lines b.csv text,id a,1
    lines c.jsonl '{"text":"a"}'
    exits 3 dedup a.csv c.jsonl
    said 'cannot mix formats'
    exits 3 dedup a.csv b.csv
    said 'differ in their columns'
    [[ ! -s out ]]
    exits 3 dedup a.csv - <c.jsonl
    said 'stdin is jsonl'
}

@test "ids may repeat, and standard input may be gzipped" {
    lines a.jsonl '{"id":1,"text":"a"}' '{"id":1,"text":"b"}' '{"text":"b"}'
    gzip <a.jsonl | cistern dedup --report report
    wrote '{"id":1,"text":"a"}' '{"id":1,"text":"b"}'
    holds report '{"id":"stdin:3","duplicate_of":"1","score":1}'
}

@test "NPY comes out as an array of the kept rows, in its own type" {
    python -c 'import numpy; numpy.save("a.npy", numpy.array([[1, 0], [2, 0], [0, 1]], ">f8"))'
    exits 2 dedup a.npy
    said --threshold
    cistern dedup a.npy a.npy --threshold 0.99
    python -c 'import numpy; a = numpy.load("out"); print(a.dtype.str, a.tolist())' >loaded
    holds loaded '>f8 [[1.0, 0.0], [0.0, 1.0]]'
    cistern dedup a.npy --metric euclidean --threshold 0.5
    cmp out a.npy --ignore-initial 10
}

@test "duplicates are found across batches and files" {
    distinct_lines 70000 >a.txt
    sed -n '1~1000p' a.txt | tr a-d A-D >b.txt
    cistern dedup a.txt b.txt --report report
    cmp out a.txt
    tail -n 1 report >last
    holds last '{"id":"b.txt:70","duplicate_of":"a.txt:69001","score":1}'
}

@test "a record that the engine refuses is named by its file and line" {
    lines a.txt '1 0'
    lines b.txt '0 1' '' '0 0'
    exits 3 dedup a.txt b.txt --type dense --threshold 0.9
    said 'b.txt, line 3: '
}

@test "a gzip file that is cut short never passes for whole" {
    distinct_lines 1000 | gzip | head -c -4 >a.txt.gz
    exits 3 dedup a.txt.gz
    said 'cut short'
}

@test "a long gzip file of several members is read whole, and what follows it is refused" {
    distinct_lines 30000 >a.txt
    split --lines 20000 --filter gzip a.txt >a.txt.gz
    cistern dedup a.txt.gz
    cmp out a.txt
    echo more >>a.txt.gz
    exits 3 dedup a.txt.gz
    said 'followed by bytes that are not gzip'
}

@test "two stray quotes never hide the rows between them" {
    distinct_lines 1000 | sed '1i text' | sed '11s/^/"/; 901s/$/"/' >one.tsv
    paste <(seq 0 1000) one.tsv >two.tsv
    exits 3 dedup two.tsv
    said 'line 11: a quote opens here and closes on line 901'
    cistern dedup two.tsv --quoting none
    said 'kept 1000 of 1000'
    cistern dedup two.tsv --quoting csv
    said 'kept 110 of 110'
    cistern dedup one.tsv
    said 'line 11: this is read as one row up to line 901'
}

@test "a table that has needed its quotes is trusted with them" {
    lines a.csv id,text '1,"a, b"' '2,"f(' 'x,y)"'
    lines b.tsv $'id\ttext' $'1\t"a' 'b"' $'2\t"def f():' $'\tpass"'
    cistern dedup a.csv
    said 'line 3: this is read as one row up to line 4'
    cistern dedup b.tsv
    said 'kept 2 of 2'
}

@test "a piped table is read as one, or pointed out" {
    printf 'id,text\n1,a b\n2,a b\n' | cistern dedup
    wrote id,text '1,a b'
    lines a.tsv $'id\ttext' $'1\ta b'
    cistern dedup a.tsv <(cat a.tsv)
    cmp out a.tsv
    printf 'name,town\na,b\n' | cistern dedup
    said "look like a table's rows"
}

@test "what only Python calls JSON comes out byte for byte" {
    lines a.jsonl '{"text":"a","n":NaN}' '{"text":"b","s":"\ud83d"}'
    cistern dedup a.jsonl a.jsonl
    cmp out a.jsonl
}

@test "nothing is left in the temporary folder" {
    mkdir spill
    distinct_lines 5000 >a.txt
    TMPDIR=spill cistern dedup a.txt
    rmdir spill
}
