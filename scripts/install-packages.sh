#!/bin/sh
# Installs whichever Debian packages of the named groups are missing.
set -eu

packages=
for group in "$@"; do
  case $group in
    build) packages="$packages gcc libc6-dev cmake ninja-build pkg-config libcjson-dev libzip-dev libjpeg-dev libpng-dev
                     libwebp-dev libstb-dev libexif-dev zlib1g-dev libpcre2-dev libutf8proc-dev libedit-dev
                     libsndfile1-dev libsoxr-dev libcmocka-dev ocl-icd-opencl-dev" ;;
    test) packages="$packages python3-dev python3-venv qemu-user g++ pocl-opencl-icd graphviz libhdf5-dev
                    libonnx-testdata espeak-ng" ;;
    raspberry-pi) packages="$packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross" ;;
    armv7) packages="$packages gcc-arm-linux-gnueabihf libc6-dev-armhf-cross" ;;
    sources) packages="$packages dpkg-dev" ;;
    codecs) packages="$packages autoconf automake autopoint libtool nasm make g++" ;;
    windows) packages="$packages gcc-mingw-w64-x86-64-win32" ;;
    wine) packages="$packages wine wine64" ;;
    wasm) packages="$packages clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32" ;;
    javascript) packages="$packages nodejs node-typescript" ;;
    arm-loops) packages="$packages llvm-19" ;;
    fuzz) packages="$packages clang libclang-rt-dev llvm" ;;
    browser) packages="$packages chromium" ;;
    samples) packages="$packages dataset-fashion-mnist fortunes" ;;
    deb) packages="$packages dpkg-dev file" ;;
    micro) packages="$packages gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm make clang python3
                     gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf qemu-system-misc" ;;
    arduino) packages="$packages arduino-builder" ;;
    lint) packages="$packages clang-format clang-tidy" ;;
    *) echo "$0: unknown group '$group'" >&2; exit 2 ;;
  esac
done

if ! command -v apt-get >/dev/null; then
  echo "This system has no apt-get. If the build fails, install the equivalents of:" $packages >&2
  exit 0
fi

missing=
for package in $packages; do
  dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
    missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing$missing" >&2
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
# One unreachable source fails the update, though the others may well have the packages.
$sudo apt-get update -qq || true
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $missing >/dev/null
