# shellcheck shell=bash
# Debian's restic, a current one, rclone as a REST server, and tools to make files that are hard to read.
need_packages restic rclone attr bsdutils
if [[ -z ${CRESTIC_TEST_CURRENT_RESTIC-} && ! -x target/restic-current/bin/restic ]]; then
    if command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$PWD/target/restic-current" --channel conda-forge 'restic>=0.18'
    else
        # systemd.sh unpacks that system.
        export CRESTIC_TEST_CURRENT_RESTIC=$PWD/target/debian-13/usr/bin/restic
    fi
fi
