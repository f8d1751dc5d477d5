#!/usr/bin/env bats
# The program's help, mistakes, exit codes and progress bar.

load cli

@test "every command is listed, and has a help page within 100 columns" {
    cistern --help
    mv out list
    for command in serve import dedup link graph devices; do
        grep --quiet "^  $command " list
        cistern "$command" --help
        grep --quiet "^Usage: cistern $command" out
        (($(wc --max-line-length <out) <= 100))
    done
    cistern --version
    grep --quiet '^cistern [0-9]' out
}

@test "the manual names every option of the file commands" {
    for command in import dedup link graph; do
        cistern help "$command"
        grep --only-matching -- '--[a-z-]\{2,\}' out >>options
    done
    sort --unique options | while read -r option; do
        grep --quiet -- "$option" "$BATS_TEST_DIRNAME/../../docs/command-line.md"
    done
}

@test "a wrong command line ends with 2 and names the mistake" {
    lines a.txt 'red fox'
    exits 2
    exits 2 dedupe
    said '"dedupe"'
    exits 2 dedup a.txt --treshold 1
    said --treshold
    exits 2 dedup a.txt --threshold
    said 'needs a value'
    exits 2 dedup a.txt --threshold 0,8
    said '"0,8"'
    exits 2 dedup a.txt --threshold 80
    said threshold
    exits 2 dedup a.txt --recall 0
    said --recall
    exits 2 dedup a.txt --format xml
    said xml
    exits 2 dedup a.txt --quoting all
    said 'csv or none'
    exits 2 dedup a.txt --shingle letters
    said shingle
    exits 2 dedup a.txt --metric euclidean
    said 'must be jaccard'
    exits 2 dedup a.txt --device tpu
    said tpu
    exits 2 dedup a.txt --max-memory 4X
    said 4G
    exits 2 graph a.txt -k 0
    said 'from 1'
    exits 2 graph a.txt -k 10001
    said 10000
    exits 2 link a.txt
    said 'LEFT RIGHT'
    exits 2 link - -
    said 'only one'
}

@test "a missing file or a full disk ends with 1" {
    lines a.txt 'red fox'
    exits 1 dedup a.txt absent.txt
    said 'absent.txt: No such file'
    [[ ! -s out ]]
    exits 1 dedup a.txt --output /dev/full
    said 'No space left'
}

@test "a message cannot drive the terminal" {
    printf 'a,\033[2Jb\n1,2\n' >a.csv
    exits 3 dedup a.csv
    said '"?[2Jb"'
}

@test "output never overwrites an input, under any of its names" {
    lines a.txt one one
    ln a.txt hard.txt
    ln -s a.txt soft.txt
    exits 2 dedup a.txt --output ./a.txt
    said 'both an input'
    exits 2 dedup a.txt --report hard.txt
    said 'both an input'
    exits 2 graph --output soft.txt <a.txt
    said 'both an input'
    exits 2 link /dev/null a.txt --output a.txt
    said 'both an input'
    run -2 bash -c "'$CISTERN' dedup a.txt >>hard.txt"
    holds a.txt one one
    exits 2 dedup a.txt --report out
    said 'cannot both'
    exits 2 dedup a.txt --output new --report ./new
    said 'cannot both'
    [[ ! -e new ]]
}

@test "a run that fails, early or late, leaves the output and the report as they were" {
    mkdir to
    lines to/kept old
    distinct_lines 20000 >a.txt
    exits 2 dedup a.txt --output to/kept --report to/report --shingle bad
    printf 'caf\xe9\n' >>a.txt
    exits 3 dedup a.txt --output to/kept --report to/report
    lines b.txt one one
    exits 1 dedup b.txt --output to/kept --report /dev/full
    exits 1 dedup b.txt --output /dev/full --report to/kept
    holds to/kept old
    [[ $(ls -A to) == kept ]]
}

@test "a run that is interrupted leaves nothing behind" {
    local signal pid pipe code
    mkdir to
    mkfifo pipe
    for signal in INT TERM; do
        exec {pipe}<>pipe
        env --default-signal "$CISTERN" dedup pipe --output to/kept --report to/report &
        pid=$! code=0
        until [[ -e /proc/$pid/fd && $(readlink "/proc/$pid/fd/"* | grep --count '/pipe$') -gt 1 ]]; do
            kill -0 "$pid"
            sleep 0.02
        done
        [[ $(ls -A to) ]]
        kill -"$signal" "$pid"
        wait "$pid" || code=$?
        exec {pipe}>&-
        [[ $(kill -l "$code") == "$signal" && ! $(ls -A to) ]]
    done
}

@test "an output keeps its mode and its symbolic links, and a descriptor is written in place" {
    lines a.txt one one
    mkdir to
    lines to/kept old
    chmod 640 to/kept
    ln -s kept to/link
    ln -s to/report dangling
    umask 022
    cistern dedup a.txt --output to/link --report dangling
    holds to/kept one
    [[ -L to/link && -L dangling && $(stat --format %a to/kept to/report) == $'640\n644' ]]
    "$CISTERN" dedup a.txt --output /dev/stdout >>to/kept
    holds to/kept one one
}

@test "an output named .gz is gzipped, and other compressions are refused" {
    lines a.txt one one
    cistern dedup a.txt --output kept.txt.gz --report report.gz
    holds <(gunzip <kept.txt.gz) one
    holds <(gunzip <report.gz | jq -r .id) a.txt:2
    exits 2 dedup a.txt --output kept.zst
    said 'cannot compress as .zst'
}

@test "a terminal gets a progress bar with rate and time left, and a file only the summary" {
    distinct_lines 1000 >a.txt
    TERM=xterm script --quiet --return --command "'$CISTERN' dedup a.txt >kept" /dev/null >err
    grep --quiet --extended-regexp '\[=+ *\] +[0-9]+% 1000 records, [0-9]+/s, 0:00 left' err
    cistern dedup a.txt
    [[ $(<err) =~ ^'cistern: kept 1000 of 1000 records (0 blank) and dropped 0 duplicates in '[0-9.]+' s'$ ]]
}

@test "devices says what auto would use, with or without a platform" {
    cistern devices
    grep --quiet '^opencl:0 ' out
    mkdir none
    OCL_ICD_VENDORS=none cistern devices
    wrote 'No OpenCL device was found.' '--device auto uses cpu'
}
