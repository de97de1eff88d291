# Cross-builds for WebAssembly with Clang, on the C library of WASI. The module itself needs no WASI from its host.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_C_COMPILER_TARGET wasm32-wasi)
set(CMAKE_C_FLAGS_INIT "-mbulk-memory -mnontrapping-fptoint -msign-ext")
set(CMAKE_SYSTEM_PREFIX_PATH /)
set(satu_target wasm)
include(${CMAKE_CURRENT_LIST_DIR}/built-libraries.cmake)
