// Which system this is. Each has a folder here, whose files are empty on the others. It defines all that filesystem.h,
// thread.h, lock.h, clock.h, pages.h, library.h and stream.h declare. The rest of this folder is written over those.
#ifndef SATU_OS_PLATFORM_H
#define SATU_OS_PLATFORM_H

#if defined(_WIN32)
#define SATU_ON_WINDOWS
#define SATU_SEPARATORS "/\\"
#define SATU_LIST_SEPARATOR ";" // Between the folders of a search path.
#define SATU_LIBRARY_SUFFIX ".dll"
#else
#if defined(__wasm__)
#define SATU_ON_WASM
#else
#define SATU_ON_POSIX
#endif
#define SATU_SEPARATORS "/"
#define SATU_LIST_SEPARATOR ":"
#define SATU_LIBRARY_SUFFIX ".so"
#endif

#define SATU_PATH_BYTES 4096 // The longest path, with its NUL.

#endif
