#!/bin/sh
# Writes headers and linker stubs for macOS of the libraries that satu needs, from their AArch64 Linux builds:
# make-macos-stubs.sh SYSROOT FOLDER. They show that satu compiles and links. A Mac needs its own builds to run it.
set -eu
mkdir -p "$2/include" "$2/lib"
libraries=$(realpath "$1")/usr/lib/aarch64-linux-gnu
headers=$(realpath "$1")/usr/include
cd "$2"

# stub PKG_CONFIG_NAME LIBRARY HEADER...
stub() {
  package=$1 library=$2
  shift 2
  for header in "$@"; do cp -RL "$headers"/$header include; done
  symbols=$(nm --dynamic --defined-only --without-symbol-versions "$libraries/lib$library.so" | awk '{ printf "_%s, ", $3 }')
  cat >"lib/lib$library.tbd" <<END
--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: '@rpath/lib$library.dylib'
exports:
  - targets: [ arm64-macos ]
    symbols: [ ${symbols%, } ]
...
END
  printf 'Name: %s\nDescription: stub\nVersion: 0\nCflags: -I%s/include\nLibs: -L%s/lib -l%s\n' \
    "$package" "$PWD" "$PWD" "$library" >"lib/$package.pc"
}

stub libcjson cjson cjson/cJSON.h
stub libzip zip zip.h zipconf.h
stub zlib z zlib.h zconf.h
stub libpcre2-8 pcre2-8 pcre2.h
stub libutf8proc utf8proc utf8proc.h
stub libedit edit histedit.h editline
stub libjpeg jpeg jpeglib.h jerror.h jmorecfg.h aarch64-linux-gnu/jconfig.h
stub libpng png16 'libpng16/*.h'
stub libwebp webp webp
stub libwebpdemux webpdemux
stub libexif exif libexif
stub stb stb 'stb/*.h'
stub sndfile sndfile sndfile.h
stub soxr soxr soxr.h
