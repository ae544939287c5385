#!/bin/sh
# Installs whichever Debian or Ubuntu packages of the named groups are missing: build, test, peers, lint, windows, wine,
# fuzz. Any other word is the name of one package.
set -eu

wanted="ca-certificates gcc g++ libc6-dev libcurl4-openssl-dev libarchive-dev libcjson-dev libssl-dev libpcre2-dev libstb-dev"
wanted="$wanted $(awk '/^[a-z]/ { print $1 }' "${0%/*}/libraries.txt")"
for group; do
    case $group in
    build) ;;
    test) wanted="$wanted libcmocka-dev python3-pytest python3-pytest-xdist python3-jsonschema python3-pip python3-yaml
        nginx-light openssl iproute2 fish zsh git pkg-config xz-utils" ;;
    peers) wanted="$wanted darknet git curl cmake pkg-config man-db ansible-core python3-venv" ;;
    lint) wanted="$wanted libcmocka-dev clang-format clang-tidy shellcheck python3-venv git" ;;
    windows) wanted="$wanted gcc-mingw-w64-x86-64-win32 libz-mingw-w64-dev dpkg-dev cmake nasm" ;;
    fuzz) wanted="$wanted clang libclang-rt-dev python3" ;;
    wine) wanted="$wanted wine wine64 openssl" ;;
    *) wanted="$wanted $group" ;;
    esac
done

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. You need the likes of: $wanted" >&2
    exit 0
fi

installed() {
    dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

set --
for package in $wanted; do
    # libcurl's three flavours exclude each other, and any of them serves.
    if [ "$package" = libcurl4-openssl-dev ] && { installed libcurl4-gnutls-dev || installed libcurl4-nss-dev; }; then
        continue
    fi
    installed "$package" || set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

echo "Installing $*" >&2
as_root apt-get update -qq || echo "warning: some package lists could not be refreshed" >&2
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"
