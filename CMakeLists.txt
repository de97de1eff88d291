cmake_minimum_required(VERSION 3.21)
file(STRINGS include/satu/satu.h version_line REGEX "#define SATU_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(satu VERSION ${version} DESCRIPTION "A small, fast runtime for .tflite and .circle models" LANGUAGES C)

option(SATU_CORE_ONLY "Build only the inference library, which then needs nothing but libc and refuses packages" OFF)
option(SATU_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SATU_FUZZ "Build the fuzz targets with libFuzzer; needs Clang and SATU_SANITIZE" OFF)
option(SATU_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -ftree-vectorize -DNDEBUG")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contraction would let integer results that pass through floats differ between targets.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-unused-parameter -Wno-missing-field-initializers $<$<BOOL:${SATU_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  # Otherwise stat and readdir fail on files past 2 GiB, and on any file system with 64-bit inode numbers.
  add_compile_definitions(_FILE_OFFSET_BITS=64)
endif()
if(ANDROID)
  # Devices with 16 KB pages refuse libraries that are aligned to less, which is the default before NDK r28.
  add_link_options(LINKER:-z,max-page-size=16384)
endif()
if(UNIX AND NOT APPLE)
  # A library's uses of its own exports stay inside it. Otherwise they go to the first library in the process with those
  # names: LiteRT's, onert's or another release of satu.
  add_link_options($<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>>:LINKER:-Bsymbolic>)
endif()
if(SATU_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(SATU_FUZZ)
  # Tracing comparisons would slow every loop of every kernel. UBSAN_OPTIONS decides whether a run stops at a finding.
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth -fsanitize-recover=undefined)
  add_compile_definitions(__SANITIZE_ADDRESS__) # GCC defines it, and Clang 14 does not.
endif()

if(WIN32)
  # GCC spills 32-byte vectors with aligned moves, to a stack that Windows aligns to only 16.
  add_compile_options(-Wa,-muse-unaligned-vector-move)
  # GCC would check formats against the old C library, but MinGW's own printf is what runs.
  add_compile_options(-Wno-format "SHELL:-include ${PROJECT_SOURCE_DIR}/src/os/windows/strings.h")
  add_link_options(LINKER:--stack,8388608,--gc-sections)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL wasm32)
  set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
  find_package(PkgConfig REQUIRED)
  add_subdirectory(js)
  return()
endif()

include(GNUInstallDirs)
if(NOT WIN32)
  find_package(Threads REQUIRED)
  set(satu_libraries Threads::Threads m)
endif()
if(NOT SATU_CORE_ONLY)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(PACKAGES REQUIRED IMPORTED_TARGET libcjson libzip zlib libpcre2-8 libutf8proc)
  list(TRANSFORM PACKAGES_LIBRARIES REPLACE .+ $<INSTALL_INTERFACE:\\0> OUTPUT_VARIABLE installed_libraries)
  list(APPEND satu_libraries $<BUILD_INTERFACE:PkgConfig::PACKAGES> ${installed_libraries} ${CMAKE_DL_LIBS})
endif()

file(GLOB_RECURSE satu_sources CONFIGURE_DEPENDS src/*.c)
if(NOT SATU_CORE_ONLY)
  # Exported code is made of these, so the library carries their text.
  file(GLOB_RECURSE carried CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} include/satu/satu.h include/satu/custom.h
       src/base/* src/wire/* src/ops/* src/micro/kernels/*)
  list(FILTER carried INCLUDE REGEX "\\.(c|h|def|inc)$")
  list(JOIN carried | carried_list)
  list(TRANSFORM carried PREPEND ${PROJECT_SOURCE_DIR}/)
  add_custom_command(OUTPUT carried_sources.c DEPENDS ${carried} cmake/embed-sources.cmake VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DSOURCES=${carried_list}
                             -DOUTPUT=carried_sources.c -P ${PROJECT_SOURCE_DIR}/cmake/embed-sources.cmake)
  list(APPEND satu_sources carried_sources.c)
endif()
add_library(satu_objects OBJECT ${satu_sources})
target_include_directories(satu_objects PRIVATE include src)
target_compile_definitions(satu_objects PRIVATE $<$<BOOL:${SATU_CORE_ONLY}>:SATU_CORE_ONLY>)
target_link_libraries(satu_objects PRIVATE ${satu_libraries})

add_library(satu_static STATIC $<TARGET_OBJECTS:satu_objects>)
add_library(satu_shared SHARED $<TARGET_OBJECTS:satu_objects>)
set_target_properties(satu_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
foreach(library satu_static satu_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME satu)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${satu_libraries})
endforeach()

if(WIN32)
  include(cmake/windows-package.cmake)
elseif(NOT SKBUILD)
  include(cmake/install.cmake)
elseif(satu_built_libraries) # The wheel carries them.
  install(DIRECTORY ${satu_built_libraries}/licenses DESTINATION satu COMPONENT python)
endif()

if(NOT SATU_CORE_ONLY)
  include(cmake/plugins.cmake)
  enable_testing()
  set(folders cli examples tests/c)
  if(NOT WIN32)
    list(APPEND folders plugins/opencl compat python tests/fuzz)
  endif()
  foreach(folder ${folders})
    if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
      add_subdirectory(${folder})
    endif()
  endforeach()
endif()
