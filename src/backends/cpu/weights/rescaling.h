// From an operator's quantization to the forms that vector kernels use. The results are the same bytes.
#ifndef SATU_BACKENDS_CPU_WEIGHTS_RESCALING_H
#define SATU_BACKENDS_CPU_WEIGHTS_RESCALING_H

#include "backends/cpu/kernels/kernels.h"
#include "ops/activation.h"

static inline uint8_t satu_flip_of(satu_type type) { return type == SATU_INT8 ? 0x80 : 0; }

static inline satu_byte_range satu_byte_range_of(satu_type type, int32_t zero_point, const satu_bounds *bounds) {
  const uint8_t flip = satu_flip_of(type);
  return (satu_byte_range){
      .zero = zero_point + flip, .low = bounds->stored_low + flip, .high = bounds->stored_high + flip, .flip = flip};
}

static inline satu_output_stage satu_byte_output_stage(satu_byte_range range, bool shifts_left, bool in_floats) {
  const bool simple = range.zero == 0 && range.low == 0 && range.high == 255 && !shifts_left;
  const satu_output_kind kind = in_floats
                                    ? (simple ? SATU_OUTPUT_STAGE_RELU_IN_FLOATS : SATU_OUTPUT_STAGE_BYTES_IN_FLOATS)
                                    : (simple ? SATU_OUTPUT_STAGE_RELU : SATU_OUTPUT_STAGE_BYTES);
  return (satu_output_stage){.kind = kind, .bytes = range, .shifts_left = shifts_left};
}

// Whether satu_rescaling_of serves every `bias`, given that the rest of the sum stays within +-`reach`.
bool satu_can_rescale(satu_multiplier multiplier, int64_t reach);

// Sets one lane of a vector's columns.
void satu_set_rescaling(uint32_t *columns, size_t lanes, size_t lane, const satu_rescaling *rescaling);

// The same bytes come from fewer instructions as floor(x * coarse + (x * fine + rounding)), with each fused
// multiply-add rounded down. `coarse` is the multiplier down to 2^-23, so every step lies a multiple of 2^-23 from the
// first product. Wherever the result does not saturate, x is exact and the bracket is below 2, where floats have all
// such multiples: rounding it down never takes it across a step. The start is 0.
bool satu_can_rescale_in_floats(satu_multiplier multiplier);
void satu_set_float_rescaling(uint32_t *columns, size_t lanes, size_t lane, satu_multiplier multiplier);

// The factor of satu_wide_sums, for sums within +-`reach`. False if doubles would not give satu_rescale_wide's result.
bool satu_wide_factor(satu_multiplier multiplier, double reach, double *factor);

#endif
