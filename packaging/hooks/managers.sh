# shellcheck shell=sh
# Runs a command for the system's manager, and as each user whose manager is running.
for_each_manager() {
    [ -d /run/systemd/system ] || return 0
    program=$1
    shift
    "$program" "$@" --system || true
    for socket in /run/user/*/systemd/private; do
        [ -S "$socket" ] || continue
        runtime=${socket%/systemd/private}
        user=$(id -nu "${runtime##*/}") || continue
        runuser -u "$user" -- env -i PATH=/usr/bin:/bin XDG_RUNTIME_DIR="$runtime" "$program" "$@" --user || true
    done
}
