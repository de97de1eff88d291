// The 16x8 layers with a filter: int16 values and int8 weights. prepare_int16.c has shown that their sums fit in 32
// bits.
#include "micro/kernels/loops.h"

// Where the sum with its bias fits too, satu_rescale_wide is a truncated high product and one rounding shift.
static int32_t mcu_output_i16(const satu_micro_filter *f, uint32_t sum, int32_t channel) {
  if (!(f->flags & SATU_MICRO_WIDE)) return satu_micro_requantize(f, sum, channel);
  const satu_multiplier m = {f->mantissas[channel * f->step], f->shifts[channel * f->step]};
  int32_t scaled = 0;
  if (!(f->flags & (SATU_MICRO_LONG_BIAS | SATU_MICRO_LEFT_SHIFTS))) {
    const int32_t high = (int32_t)((int64_t)((int32_t)sum + f->bias[channel]) * m.mantissa >> 31);
    scaled = ((high >> ~m.shift) + 1) >> 1;
  } else if (m.shift > -32) {
    const int64_t bias = f->flags & SATU_MICRO_LONG_BIAS ? satu_read_i64(f->bias, (size_t)channel) : f->bias[channel];
    scaled = satu_rescale_wide((int64_t)((uint64_t)(int32_t)sum + (uint64_t)bias), m);
  }
  return scaled < f->low ? f->low : scaled > f->high ? f->high : scaled;
}

#define for_type(name) name##_i16
#define LAYER_TYPE SATU_INT16
#define LAYER_UINT8 0
#define LAYER_INT16 1
#include "micro/kernels/integer.inc"

satu_status satu_micro_conv_i16_run(const void *params, const satu_buffers *io, satu_error *err) {
  return satu_micro_layer_run(params, io, mcu_conv_band_i16);
}

satu_status satu_micro_depthwise_i16_run(const void *params, const satu_buffers *io, satu_error *err) {
  return satu_micro_layer_run(params, io, mcu_depthwise_band_i16);
}

satu_status satu_micro_dense_i16_run(const void *params, const satu_buffers *io, satu_error *err) {
  return mcu_dense_i16(params, io);
}
