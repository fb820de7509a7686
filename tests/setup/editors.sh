# shellcheck shell=bash
# The programs that read the schema and the completion scripts, and `script` for a terminal.
need_packages python3-jsonschema python3-yaml zsh fish bsdutils
