# The WebAssembly modules, in dist/wasm/ with the JavaScript that loads them. Only the kernels differ between them.
option(SATU_WASM_SIMD "Off builds the module without SIMD that the benchmark compares with" ON)
set(SATU_WASM_FOLDER ${PROJECT_SOURCE_DIR}/dist/wasm CACHE PATH "Where the package goes")

pkg_check_modules(PACKAGES REQUIRED IMPORTED_TARGET libcjson libzip zlib)
add_compile_options(-matomics -mmutable-globals $<$<BOOL:${SATU_WASM_SIMD}>:-msimd128>)
add_compile_definitions(_Thread_local=) # This C library has one errno for all threads. Workers never read it.
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
link_libraries(PkgConfig::PACKAGES)

# Training, the quantizer, export and text have no JavaScript interface.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/(audio|export|quantize|text|train|backends/cpu/isa)/[^ ]*$")
set(kernels ${PROJECT_SOURCE_DIR}/src/backends/cpu/isa)
add_library(common OBJECT ${sources} ${kernels}/choose.c bridge.c)
target_compile_options(common PRIVATE -Oz)
# What runs a model is compiled for speed, and what opens and plans it for size.
list(FILTER sources INCLUDE REGEX "/src/(backends/cpu/lower|image)/")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -Os)

file(STRINGS exports.txt exports)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS exports.txt)
list(TRANSFORM exports PREPEND LINKER:--export=)

function(satu_add_module name kernel_source)
  add_executable(${name} ${kernels}/${kernel_source} $<TARGET_OBJECTS:common>)
  target_compile_options(${name} PRIVATE ${ARGN})
  # The C library was compiled without atomics, which the linker would refuse. The stack comes first, so that an
  # overflow traps. With -O0 Clang calls no wasm-opt, of which old versions misread relaxed SIMD.
  target_link_options(${name} PRIVATE -O0 -mexec-model=reactor ${exports} LINKER:--strip-all,--compress-relocations
                      LINKER:--import-memory,--shared-memory,--no-check-features,--max-memory=4294967296
                      LINKER:--stack-first,-z,stack-size=1048576,--initial-memory=4194304)
  set_target_properties(${name} PROPERTIES SUFFIX .wasm RUNTIME_OUTPUT_DIRECTORY ${SATU_WASM_FOLDER})
endfunction()

if(SATU_WASM_SIMD)
  satu_add_module(satu wasm.c)
  satu_add_module(satu-relaxed wasm.c -mrelaxed-simd)
else()
  satu_add_module(satu portable.c)
  satu_add_module(satu-relaxed portable.c)
endif()

file(MAKE_DIRECTORY ${SATU_WASM_FOLDER})
file(GLOB scripts CONFIGURE_DEPENDS *.mjs *.mts)
foreach(file ${scripts} ${PROJECT_SOURCE_DIR}/LICENSE)
  configure_file(${file} ${SATU_WASM_FOLDER} COPYONLY)
endforeach()
configure_file(package.json ${SATU_WASM_FOLDER} @ONLY)
file(COPY ${satu_built_libraries}/licenses /usr/share/doc/wasi-libc/copyright DESTINATION ${SATU_WASM_FOLDER})
file(RENAME ${SATU_WASM_FOLDER}/copyright ${SATU_WASM_FOLDER}/licenses/wasi-libc.txt)
