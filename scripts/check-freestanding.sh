#!/bin/sh
# The folders that run on microcontrollers must compile freestanding, and together call nothing outside themselves but
# libm and the stateless part of <string.h>: no heap, no stdio, no system call.
set -eu
cd "$(dirname "$0")/.."
export LC_ALL=C
cc=${CC:-cc}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

sources=$(find src -name '*.c' | grep -E '^src/(base|wire|ops|memory|micro)/')
$cc -std=c11 -ffreestanding -fno-pic -fno-stack-protector -Wall -Werror -Iinclude -Isrc -r -nostdlib $sources -o "$work/all.o"

{
  printf '%s\n' memchr memcmp memcpy memmove memset strchr strcmp strlen strncmp
  nm --dynamic --defined-only --just-symbols --without-symbol-versions "$($cc -print-file-name=libm.so.6)"
  nm --quiet --defined-only --just-symbols "$($cc -print-libgcc-file-name)"
} | sort -u >"$work/allowed"

forbidden=$(nm --undefined-only --just-symbols "$work/all.o" | sort -u | comm -23 - "$work/allowed")
if [ -n "$forbidden" ]; then
  echo "Freestanding code calls:" $forbidden >&2
  exit 1
fi
