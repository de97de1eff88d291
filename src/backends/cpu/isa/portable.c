// The kernels for any processor.
#include <math.h>

#include "backends/cpu/kernels/kernels.h"
#include "simd/simd.h"

#define for_isa(name) name##_portable
#define SATU_ISA_NAME "portable"
#include "simd/portable.inc"

#include "backends/cpu/kernels/blocks/sums_nibbles.inc"

#include "backends/cpu/kernels/all.inc"

void satu_kernels_portable(satu_kernels *kernels) { *kernels = table_portable(); }
