#!/usr/bin/env bats
# cistern link.

load cli

@test "every left row comes back, with its best matches or with empty cells" {
    lines left.csv 'name,n' 'abcd,1' 'zzzz,2' ',3'
    lines right.csv 'ID;Name' 'r1;abcde' 'r2;ABCD' 'r3;' 'r4;abcd'
    cistern link left.csv right.csv --field name
    wrote left_id,left_name,left_n,right_ID,right_Name,score \
        left.csv:1,abcd,1,r2,ABCD,1 left.csv:2,zzzz,2,,, left.csv:3,,3,,,
    said 'matched 1 of 3 left rows (1 blank) against 4 right rows'
    cistern link left.csv right.csv --field name -k 5 --threshold 0.7
    cut -d, -f4 out >ids
    holds ids right_ID r2 r4 '' ''
}

@test "the two files may differ in format and field" {
    lines left.jsonl '{"id":"a","who":"red fox","n":1}'
    lines right.txt 'tax form' 'Red Fox'
    cistern link - right.txt --field who <left.jsonl
    wrote left_id,left_text,right_id,right_text,score 'a,red fox,right.txt:2,Red Fox,1'
    lines right.csv a,b 'x,red fox'
    exits 3 link left.jsonl right.csv --field who
    said 'the fields are "a", "b"'
    cistern link left.jsonl right.csv --field who --right-field b --right-id-field a
    wrote left_id,left_text,right_a,right_b,score 'a,red fox,x,red fox,1'
}

@test "a cell that a spreadsheet would run stays text, and a negative number a number" {
    lines a.csv 'id,text,x' '=1+1,@abc,-5.5' '+A2,"=F(""x"",1)",-1+1' $'3,"\t=xyz",＝1'
    lines none.csv id,text
    cistern link a.csv none.csv
    wrote left_id,left_text,left_x,right_id,right_text,score "'=1+1,'@abc,-5.5,,," \
        "'+A2,\"'=F(\"\"x\"\",1)\",'-1+1,,," $'3,"\'\t=xyz",\'＝1,,,'
    lines b.txt @abc
    cistern link b.txt a.csv
    grep --quiet --fixed-strings "b.txt:1,'@abc,'=1+1,'@abc,-5.5,1" out
}

@test "an amount with a sign is no formula, however its country writes it" {
    lines a.csv 'id;text;x' '-12,50;+1 200.5;-1-2'
    cistern link a.csv /dev/null
    wrote left_id,left_text,left_x,right_id,right_text,score "\"-12,50\",+1 200.5,'-1-2,,,"
}

@test "the right file's field is never guessed among several, nor its first line taken for a header" {
    lines left.csv id,name '1,Acme Ltd'
    lines right.csv nme,text 'Acme Ltd,other'
    exits 3 link left.csv right.csv --field name
    said 'the fields are "nme", "text"; choose one with --right-field'
    printf 'Acme Ltd\nBeta Inc\n' | cistern link left.csv - --field name
    wrote left_id,left_name,right_id,right_text,score '1,Acme Ltd,stdin:1,Acme Ltd,1'
}

@test "vectors are linked too, and a distance needs its threshold" {
    lines left.txt '0 3'
    lines right.txt '0 0' '0 5'
    exits 2 link left.txt right.txt --type dense --metric euclidean
    said --threshold
    cistern link left.txt right.txt --type dense --metric euclidean --threshold 2
    wrote left_id,right_id,score left.txt:1,right.txt:2,2
}

@test "rows keep their order and their matches across batches" {
    distinct_lines 3000 >left.txt
    tac left.txt >right.txt
    cistern link left.txt right.txt --shingle word:1 -k 100
    awk -F, 'NR > 1 && $1 == "left.txt:" NR - 1 && $2 == $4 { n++ } END { exit n != 3000 }' out
}
