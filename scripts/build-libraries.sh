#!/bin/sh
# Builds the libraries that satu needs, for a target that Debian has no packages for, as static libraries in
# .cache/libraries-TARGET. The sources are Debian's, with its patches. Each one's licence goes into licenses/ there.
# Usage: build-libraries.sh windows | wasm | manylinux-x86_64 | manylinux-aarch64
set -eu
target=$1
root=$(realpath "$(dirname "$0")/..")
prefix=$root/.cache/libraries-$target
sources=$root/.cache/sources
jobs=${JOBS:-$(getconf _NPROCESSORS_ONLN)}
flags="-O2 -fPIC -ffunction-sections -fdata-sections"

packages="zlib cjson libzip"
text="pcre2 utf8proc"
pictures="libjpeg-turbo libpng1.6 libwebp libexif libstb"
sound="libogg libvorbis flac opus mpg123 lame libsndfile libsoxr"
case $target in
  wasm) libraries=$packages flags="-Os" ;;
  windows)
    libraries="$packages $text $pictures $sound cmocka"
    host=x86_64-w64-mingw32 compiler=x86_64-w64-mingw32-gcc-win32
    flags="$flags -DFLAC__NO_DLL"
    ;;
  manylinux-*)
    libraries="$packages $text $pictures $sound ncurses libedit"
    host=${target#*-}-linux-gnu compiler="${target#*-}-linux-gnu-gcc @$prefix/glibc/flags"
    ;;
  *) echo "$0: unknown target '$target'" >&2; exit 2 ;;
esac

# Leaves the system's own lists alone.
fetch() {
  apt="apt-get -qq -o Dir::Etc::SourceList=$sources/apt/sources.list -o Dir::Etc::SourceParts=/dev/null"
  apt="$apt -o Dir::State=$sources/apt -o Dir::Cache=$sources/apt -o APT::Sandbox::User=$(id -un)"
  if [ ! -f "$sources/apt/complete" ]; then
    mkdir -p "$sources/apt/lists/partial"
    # shellcheck disable=SC2016
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Identifier: Packages' \
      "Origin: $(dpkg-vendor --query Vendor)" | LC_ALL=C sort -ru >"$sources/apt/sources.list"
    $apt update && touch "$sources/apt/complete"
  fi
  mkdir -p "$sources/$1.part" && cd "$sources/$1.part" || return
  # A mirror may list files that it lacks: those of an update, or a signature that unpacking does not need. apt keeps
  # only the files whose checksums are those of the signed list.
  for version in $(apt-cache ${apt#apt-get} showsrc --only-source "$1" | sed -n 's/^Version: //p' | sort -ruV); do
    rm -rf -- ./*
    $apt source --download-only --only-source "$1=$version" || true
    dpkg-source --no-check --no-copy --extract ./*.dsc source && mv source "../$1" && rm -rf "$sources/$1.part" && return
  done
  return 1
}

# A cross compiler looks in folders of its own before any sysroot, so the flags put the old ones first.
fetch_glibc() {
  platform=$(echo "linux-${target#*-}" | sed s/x86_64/64/)
  micromamba create --quiet --yes --prefix "$prefix/glibc" --channel conda-forge "sysroot_$platform=2.28"
  old=$(realpath "$prefix"/glibc/*-conda-linux-gnu/sysroot)
  echo "--sysroot=$old -nostdinc -isystem $("$host-gcc" -print-file-name=include) -isystem $old/usr/include" \
    "-B$old/usr/lib64 -L$old/usr/lib64 -L$old/lib64 -Wl,-rpath-link,$old/lib64" >"$prefix/glibc/flags"
}

with_cmake() {
  CFLAGS=$flags cmake -G Ninja -S . -B satu-build --toolchain "$root/cmake/$target.cmake" -DBUILD_SHARED_LIBS=OFF \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR:PATH=lib -DBUILD_TESTING=OFF \
    -DCMAKE_POLICY_VERSION_MINIMUM=3.5 -DCMAKE_CXX_COMPILER_WORKS=ON "$@"
  cmake --build satu-build -j "$jobs" --target install
}

with_configure() {
  ./configure --host="$host" --prefix="$prefix" --disable-shared CC="$compiler" CFLAGS="$flags" \
    CPPFLAGS="-I$prefix/include" LDFLAGS="-L$prefix/lib" PKG_CONFIG_LIBDIR="$prefix/lib/pkgconfig" "$@"
}

# For a library of a few sources, whose own build insists on a shared one or is not in Debian's copy.
# Usage: from_sources NAME SOURCES HEADERS [INCLUDE FOLDER]
from_sources() {
  cat >CMakeLists.txt <<-END
	cmake_minimum_required(VERSION 3.21)
	project($1 C)
	add_library($1 STATIC $2)
	install(TARGETS $1)
	install(FILES $3 DESTINATION include/${4:-})
	END
  with_cmake
  printf 'Name: %s\nDescription: %s\nVersion: %s\nLibs: -L%s -l%s\nCflags: -I%s %s\n' "$1" "$1" \
    "$(dpkg-parsechangelog -S Version)" "$prefix/lib" "$1" "$prefix/include/${4:-}" "$defines" >"$prefix/lib/pkgconfig/$name.pc"
}

build() {
  name=$1 defines=
  case $1 in
    zlib) from_sources z "adler32.c compress.c crc32.c deflate.c inffast.c inflate.c inftrees.c trees.c uncompr.c zutil.c" \
      "zlib.h zconf.h" ;;
    cjson)
      name=libcjson defines=-DCJSON_HIDE_SYMBOLS flags="$flags $defines"
      flags="$flags -D__USE_MINGW_ANSI_STDIO=0" # MinGW's own sscanf crashes when an allocation fails.
      from_sources cjson cJSON.c cJSON.h cjson
      ;;
    libzip)
      # WASI lacks some calls on files. The linker drops their callers, since satu reads archives from memory.
      [ "$target" != wasm ] || flags="$flags -w -Wno-implicit-function-declaration"
      with_cmake -DENABLE_COMMONCRYPTO=OFF -DENABLE_GNUTLS=OFF -DENABLE_MBEDTLS=OFF -DENABLE_OPENSSL=OFF \
        -DENABLE_WINDOWS_CRYPTO=OFF -DENABLE_BZIP2=OFF -DENABLE_LZMA=OFF -DENABLE_ZSTD=OFF -DBUILD_TOOLS=OFF \
        -DBUILD_REGRESS=OFF -DBUILD_EXAMPLES=OFF -DBUILD_DOC=OFF
      printf 'Name: libzip\nDescription: libzip\nVersion: 1\nRequires: zlib\nLibs: -L%s -lzip\nCflags: -I%s -DZIP_STATIC\n' \
        "$prefix/lib" "$prefix/include" >"$prefix/lib/pkgconfig/libzip.pc"
      ;;
    pcre2)
      with_cmake -DPCRE2_SUPPORT_JIT=ON -DPCRE2_BUILD_PCRE2GREP=OFF -DPCRE2_BUILD_TESTS=OFF
      sed -i 's/^Cflags:.*/& -DPCRE2_STATIC/' "$prefix/lib/pkgconfig/libpcre2-8.pc"
      ;;
    utf8proc)
      name=libutf8proc defines=-DUTF8PROC_STATIC flags="$flags $defines"
      from_sources utf8proc utf8proc.c utf8proc.h
      ;;
    libjpeg-turbo) with_cmake -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF ;;
    libpng1.6) with_cmake -DPNG_SHARED=OFF -DPNG_TESTS=OFF -DPNG_EXECUTABLES=OFF ;;
    libwebp)
      with_cmake $(printf -- '-DWEBP_BUILD_%s=OFF ' ANIM_UTILS CWEBP DWEBP GIF2WEBP IMG2WEBP VWEBP WEBPINFO WEBPMUX \
        LIBWEBPMUX EXTRAS) -DWEBP_USE_THREAD=OFF
      ;;
    libexif)
      autoreconf --install && with_configure --disable-nls --disable-docs
      make -j "$jobs" -C libexif install && make install-pkgconfigDATA
      ;;
    libstb)
      name=stb
      printf '#define STB_IMAGE_IMPLEMENTATION\n#include "stb_image.h"\n' >stb_image.c
      from_sources stb stb_image.c "stb_image.h stb_easy_font.h" stb
      ;;
    libogg) with_cmake -DINSTALL_DOCS=OFF ;;
    libvorbis) with_cmake ;;
    flac)
      with_cmake -DBUILD_CXXLIBS=OFF -DBUILD_PROGRAMS=OFF -DBUILD_EXAMPLES=OFF -DBUILD_DOCS=OFF -DINSTALL_MANPAGES=OFF \
        -DWITH_ASM=OFF -DWITH_STACK_PROTECTOR=OFF -DWITH_FORTIFY_SOURCE=OFF
      ;;
    opus)
      with_configure --disable-doc --disable-extra-programs --disable-stack-protector --disable-intrinsics \
        CPPFLAGS=-D_FORTIFY_SOURCE=0
      make -j "$jobs" install
      ;;
    mpg123)
      with_configure --enable-static --with-cpu=generic_fpu --with-audio=dummy --disable-largefile
      make -j "$jobs" install
      ;;
    lame) with_configure --disable-frontend --disable-decoder --disable-gtktest && make -j "$jobs" install ;;
    libsndfile)
      with_cmake -DBUILD_PROGRAMS=OFF -DBUILD_EXAMPLES=OFF -DENABLE_CPACK=OFF -DINSTALL_MANPAGES=OFF
      sed -i 's/^Libs.private:.*/& -lmp3lame -lm/' "$prefix/lib/pkgconfig/sndfile.pc"
      ;;
    libsoxr)
      with_cmake -DBUILD_TESTS=OFF -DWITH_OPENMP=OFF -DWITH_LSR_BINDINGS=OFF
      printf 'Name: soxr\nDescription: soxr\nVersion: 0\nLibs: -L%s -lsoxr -lm\nCflags: -I%s\n' "$prefix/lib" \
        "$prefix/include" >"$prefix/lib/pkgconfig/soxr.pc"
      ;;
    cmocka)
      name=cmocka
      flags="$flags -DHAVE_SIGNAL_H -DHAVE_INTTYPES_H -DHAVE_MALLOC_H -I$PWD/include"
      from_sources cmocka src/cmocka.c include/cmocka.h
      ;;
    ncurses)
      with_configure --without-progs --without-tests --without-cxx --without-ada --without-manpages \
        --without-debug --disable-db-install --enable-overwrite --disable-widec \
        --with-terminfo-dirs=/etc/terminfo:/lib/terminfo:/usr/share/terminfo
      make -C include install && make -j "$jobs" -C ncurses install
      ;;
    libedit)
      # Debian asks for libbsd, without which libedit uses its own copies of a few functions.
      autoreconf --install && with_configure --disable-examples LIBBSD_CFLAGS=" " LIBBSD_LIBS=" "
      make -j "$jobs" install
      sed -i 's/libbsd//' "$prefix/lib/pkgconfig/libedit.pc"
      ;;
  esac
}

mkdir -p "$prefix/lib/pkgconfig" "$prefix/licenses"
case $target in manylinux-*) [ -f "$prefix/glibc/flags" ] || fetch_glibc ;; esac
for library in $libraries; do
  [ ! -f "$prefix/licenses/$library.txt" ] || continue
  log=$prefix/$library.log
  [ -d "$sources/$library" ] || (fetch "$library") >"$log" 2>&1 || { tail -n 20 "$log" >&2; exit 1; }
  echo "Building $library $(dpkg-parsechangelog -l "$sources/$library/debian/changelog" -S Version) for $target" >&2
  rm -rf "$prefix/work" && cp -a "$sources/$library" "$prefix/work"
  # Beside `||` the shell would ignore a failure inside the function.
  set +e
  (set -e; cd "$prefix/work"; build "$library") >"$log" 2>&1
  status=$?
  set -e
  [ $status = 0 ] || { tail -n 20 "$log" >&2; exit 1; }
  cp "$sources/$library/debian/copyright" "$prefix/licenses/$library.txt"
  rm -rf "$prefix/work" "$log"
done
