# Part of a toolchain file: builds for CMAKE_SYSTEM_PROCESSOR with today's GCC, against the headers and libraries of
# glibc 2.28 that scripts/build-libraries.sh fetches.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu-gcc)
set(satu_target manylinux-${CMAKE_SYSTEM_PROCESSOR})
include(${CMAKE_CURRENT_LIST_DIR}/built-libraries.cmake)
# Python's headers are this machine's, which serve any 64-bit Linux where only the stable interface is used.
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE BOTH)
set(CMAKE_C_FLAGS_INIT @${satu_built_libraries}/glibc/flags)
