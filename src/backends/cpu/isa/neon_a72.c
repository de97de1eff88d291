// Products of signed bytes for cores that multiply on one pipe while they add pairs on another, as the Cortex-A57 and
// A72 do. That is nearly twice the rate of SMLAL there. On the Cortex-A53, which has one pipe, it would be slower.
#include "backends/cpu/kernels/kernels.h"
#include "simd/simd.h"

#ifdef __aarch64__
#define for_isa(name) name##_a72
#define SATU_WORD_INTEGERS 4
#define SATU_SIGNED_INPUTS
#define SATU_GEMM_SUM "backends/cpu/kernels/gemm_widening.inc"
#include "simd/neon.inc"

// Multiplies split words `w` by the lower half of `low` and the upper half of `high`. One product of bytes always fits
// in 16 bits, and two might not.
SATU_INLINE vu32 a72_dot_split(vu32 sum, vu32 low, vu32 high, vu32 w) {
  vu32 products;
  __asm__ volatile("smull %1.8h, %2.8b, %4.8b\n\tsadalp %0.4s, %1.8h\n\t"
                   "smull2 %1.8h, %3.16b, %4.16b\n\tsadalp %0.4s, %1.8h"
                   : "+&w"(sum), "=&w"(products)
                   : "w"(low), "w"(high), "w"(w));
  return sum;
}

// `a` is split already.
SATU_INLINE vu32 v_dot(vu32 sum, vu32 a, vu32 w) { return a72_dot_split(sum, a, a, v_split_words(w)); }

static void a72_interleave(const uint8_t *const *rows, size_t count, uint8_t *words) {
  const uint8_t *const from[4] = {rows[0], rows[1], rows[2], rows[3]};
  for (size_t i = 0; i < count; i += SATU_VECTOR) {
    vu8 x[4];
    SATU_EACH(r, 4) x[r] = (vu8)v_load(from[r] + i);
    SATU_EACH(half, 2) {
      const vu64 first = (vu64)(half ? vzip2q_u8(x[0], x[1]) : vzip1q_u8(x[0], x[1]));
      const vu64 second = (vu64)(half ? vzip2q_u8(x[2], x[3]) : vzip1q_u8(x[2], x[3]));
      uint8_t *to = words + i * SATU_WORD + (size_t)half * 2 * SATU_VECTOR;
      v_store(to, (vu32)vzip1q_u64(first, second));
      v_store(to + SATU_VECTOR, (vu32)vzip2q_u64(first, second));
    }
  }
}

#include "backends/cpu/kernels/math.inc"

#include "backends/cpu/kernels/gemm.inc"

#include "backends/cpu/kernels/depthwise.inc"

SATU_GEMM(integers, SATU_UNIT_INT8, 4)
SATU_DEPTHWISE(depthwise_integers, SATU_UNIT_INT8)

#include "simd/end.inc"

void satu_kernels_add_a72(satu_kernels *kernels) {
  satu_kernels_take_signed_bytes(kernels);
  kernels->name = "neon-a72";
  kernels->gemm[SATU_UNIT_INT8] = gemm_integers_a72;
  kernels->peak_loop[SATU_UNIT_INT8] = peak_loop_integers_a72;
  kernels->depthwise_integers = depthwise_integers_a72;
  kernels->interleave = a72_interleave;
}
#endif
