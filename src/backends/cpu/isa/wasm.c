// The kernels for WebAssembly with SIMD. The build compiles them twice, for engines with and without relaxed SIMD.
#include "backends/cpu/kernels/kernels.h"
#include "simd/simd.h"

#ifdef __wasm_simd128__
#include <math.h>
#include <wasm_simd128.h>

#define for_isa(name) name##_wasm
#ifdef __wasm_relaxed_simd__
#define SATU_ISA_NAME "wasm-relaxed"
#else
#define SATU_ISA_NAME "wasm"
#endif
#include "simd/wasm.inc"

#include "backends/cpu/kernels/blocks/sums_nibbles.inc"

#include "backends/cpu/kernels/all.inc"

void satu_kernels_wasm(satu_kernels *kernels) { *kernels = table_wasm(); }
#endif
