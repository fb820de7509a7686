# shellcheck shell=sh
# No timer may outlive the binary. Configs, state and history stay.
[ -d /run/systemd/system ] || crestic uninstall-units --all --system || true
for_each_manager crestic uninstall-units --all
