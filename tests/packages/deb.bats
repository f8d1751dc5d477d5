#!/usr/bin/env bats
# The Debian packages in the folder DEBS, which are unpacked in DESTDIR. Nothing is installed.

CISTERN=${DESTDIR:?}/usr/bin/cistern
load ../cli/cli

unit=$DESTDIR/lib/systemd/system/cistern.service

# setting NAME: its values in the unit, with paths moved into DESTDIR.
setting() { sed -En "s|^$1=||p" "$unit" | sed -E "s,(^|=)/,\1$DESTDIR/,"; }

@test "lintian finds no error and no warning" {
    lintian --allow-root --fail-on error,warning "${DEBS:?}"/*.changes
}

@test "apt can meet the dependencies, and the version is the program's" {
    apt-get --simulate install "$DEBS"/*.deb >plan
    grep --quiet '^Conf libcistern-dev ' plan
    cistern --version
    wrote "cistern $(dpkg-deb --field "$DEBS"/cistern_*.deb Version)"
}

@test "systemd accepts the unit, and rates its exposure below 2 of 10" {
    sed "s|^ExecStart=|&$DESTDIR|" "$unit" >cistern.service
    systemd-analyze verify --man=no ./cistern.service 2>&1 | diff /dev/null -
    systemd-analyze security --offline=true --threshold=20 ./cistern.service
}

@test "the unit's command serves from its state folder, and stops cleanly" {
    local variables command
    mapfile -t variables < <(setting Environment)
    read -ra command < <(setting ExecStart)
    mkdir -p "$DESTDIR/var/lib/$(setting StateDirectory)"
    launch_daemon env --ignore-environment "${variables[@]}" CISTERN_LISTEN=127.0.0.1:0 \
        "${command[@]}"
    store notes '{"id": "a", "text": "red fox"}'
    stop_daemon
    DATA=$DESTDIR/var/lib/$(setting StateDirectory) start_daemon
    expect_count notes 1
}

@test "the settings are root's alone, and an upgrade keeps them" {
    dpkg-deb --contents "$DEBS"/cistern_*.deb | grep '^-rw------- root/root .*/etc/default/cistern$'
    dpkg-deb --info "$DEBS"/cistern_*.deb conffiles | grep --line-regexp /etc/default/cistern
}
