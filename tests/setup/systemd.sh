# shellcheck shell=bash
# What tests/with-systemd needs, and the linter for scripts.
need_packages systemd dbus dbus-user-session libpam-systemd iproute2 procps util-linux tzdata shellcheck
