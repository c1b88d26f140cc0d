# shellcheck shell=bash
# What the kernel's scripts share.

set -euo pipefail

# shellcheck disable=SC2034
kernel=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

fail() {
    echo "kernel/run: $*" >&2
    exit 1
}

# need PROGRAM WHERE-FROM
need() {
    command -v "$1" >/dev/null || fail "$1 is not installed; it comes with $2"
}

# build WHAT PRODUCT CARGO-OPTION...
build() {
    need cargo "Rust (https://rustup.rs)"
    [[ -f $2 ]] || echo "kernel/run: building $1, which is slow only the first time" >&2
    cargo build --quiet "${@:3}" || fail "$1 does not build"
}

# Makes the directory $scratch, which goes when the script ends.
make_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
}
