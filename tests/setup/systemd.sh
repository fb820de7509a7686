# shellcheck shell=bash
# What tests/with-systemd needs, and the linter for scripts.
need_packages systemd dbus dbus-user-session libpam-systemd iproute2 procps util-linux tzdata shellcheck debootstrap

# Debian 13, for a second run on a newer systemd.
export newer_system=$PWD/target/debian-13
if [[ ! -e $newer_system/.complete ]]; then
    rm -rf "$newer_system" && mkdir -p "$newer_system"
    debootstrap --variant=minbase --include=systemd,dbus,dbus-user-session,libpam-systemd,tzdata,procps,restic \
        trixie "$newer_system" >/dev/null
    touch "$newer_system/.complete"
fi
