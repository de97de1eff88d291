// Products of signed bytes with SDOT. No instruction here multiplies unsigned bytes by signed ones.
#include "backends/cpu/kernels/kernels.h"
#include "simd/simd.h"

#ifdef __aarch64__
SATU_BEGIN_ARM_TARGET("dotprod")
#define for_isa(name) name##_dotprod
#define SATU_WORD_INTEGERS 4
#define SATU_PRODUCT_ROWS 5 // 10 integer sums, 10 totals, 5 inputs and the weights.
#define SATU_SIGNED_INPUTS
#define SATU_GEMM_SUM "backends/cpu/kernels/gemm_lanes.inc"
#include "simd/neon.inc"

SATU_INLINE vu32 v_dot(vu32 sum, vu32 a, vu32 w) {
  __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(w));
  return sum;
}

SATU_INLINE vu32 v_dot_lane(vu32 sum, vu32 a, int word, int part, vu32 w) {
  SATU_BY_WORD("sdot %0.4s, %1.16b, %2.4b", "w", 0, 1, 2, 3)
  return sum;
}

static void dotprod_interleave(const uint8_t *const *rows, size_t count, uint8_t *words) {
  const uint8_t *const from[4] = {rows[0], rows[1], rows[2], rows[3]};
  for (size_t i = 0; i < count; i += SATU_VECTOR) {
    uint8x16x4_t lines;
    SATU_EACH(r, 4) lines.val[r] = vld1q_u8(from[r] + i);
    vst4q_u8(words + i * SATU_WORD, lines);
  }
}

#include "backends/cpu/kernels/blocks/sums_arm.inc"

SATU_INLINE void v_block_sums(vu32 sums[][2], v_block b, const uint8_t *const *a, const int rows, const int first,
                              const int count) {
  SATU_EACH(part, count / 4) {
    vu32 x[SATU_PRODUCT_ROWS], halves[2];
    SATU_EACH(r, rows) x[r] = v_load(a[r] + (size_t)(first + 4 * part) * SATU_WORD);
    SATU_EACH(word, 4) {
      for_isa(block_halves)(b, first + 4 * part + word, halves);
      SATU_EACH(r, rows)
        SATU_EACH(v, 2) sums[r][v] = v_dot_lane(sums[r][v], x[r], word, 0, halves[v]);
    }
  }
}

#include "backends/cpu/kernels/blocks/product.inc"

#include "backends/cpu/kernels/math.inc"

#include "backends/cpu/kernels/gemm.inc"

#include "backends/cpu/kernels/depthwise.inc"

SATU_GEMM(integers, SATU_UNIT_INT8, 4)
SATU_DEPTHWISE(depthwise_integers, SATU_UNIT_INT8)

#include "simd/end.inc"
SATU_END_TARGET

void satu_kernels_add_dotprod(satu_kernels *kernels) {
  satu_kernels_take_signed_bytes(kernels);
  kernels->name = "dotprod";
  kernels->product = products_dotprod;
  kernels->arrange = NULL;
  kernels->interleave = dotprod_interleave;
  kernels->gemm[SATU_UNIT_INT8] = gemm_integers_dotprod;
  kernels->peak_loop[SATU_UNIT_INT8] = peak_loop_integers_dotprod;
  kernels->depthwise_integers = depthwise_integers_dotprod;
}
#endif
