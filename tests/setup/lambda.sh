# shellcheck shell=bash
# Cargo Lambda from its makers' wheel, the function that it serves, and a clock that tests can move.
need_packages faketime
if [[ ! -x target/cargo-lambda/bin/cargo-lambda ]]; then
    python3 -m pip --version &>/dev/null || need_packages python3-pip
    # Its one dependency, zig, serves only for cross-compiling.
    python3 -m pip install --quiet --no-deps --upgrade --target target/cargo-lambda cargo-lambda==1.9.2
fi
# `cargo lambda watch` reads the metadata of every platform's crates, and the tests keep it offline.
cargo fetch --quiet --locked --manifest-path tests/lambda/function/.package/Cargo.toml
cargo build --quiet --locked --manifest-path tests/lambda/function/.package/Cargo.toml --target-dir target/lambda-function
