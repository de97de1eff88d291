#!/bin/sh
# Unpacks another architecture's builds of the libraries that satu needs into a folder, and leaves the system alone:
# make-sysroot.sh DEBIAN_ARCHITECTURE FOLDER
set -eu
packages="libc6-dev libcjson-dev libzip-dev libjpeg-dev libpng-dev libwebp-dev libstb-dev libexif-dev libcmocka-dev"
packages="$packages zlib1g-dev libpcre2-dev libutf8proc-dev libedit-dev libsndfile1-dev libsoxr-dev"
[ "$(cat "$2/complete" 2>/dev/null)" != "$packages" ] || exit 0

mkdir -p "$2/apt/lists/partial" "$2/apt/archives/partial"
root=$(realpath "$2")
apt="apt-get -qq -o APT::Architecture=$1 -o APT::Architectures=$1 -o APT::Sandbox::User=$(id -un)"
apt="$apt -o Dir::State=$root/apt -o Dir::State::status=/dev/null -o Dir::Cache=$root/apt"
# One unreachable source fails the update, though the others may well have the packages.
$apt update || true
$apt install --yes --download-only --no-install-recommends $packages
for package in "$root"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
find "$root" -type l -lname '/*' -exec sh -c 'ln -sfn "$0$(readlink "$1")" "$1"' "$root" {} \;
rm -rf "$root/apt"
echo "$packages" >"$root/complete"
