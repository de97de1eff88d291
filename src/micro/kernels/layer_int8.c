// The int8 layers with a filter.
#include "micro/kernels/loops.h"

#define for_type(name) name##_i8
#define LAYER_TYPE SATU_INT8
#define LAYER_UINT8 0
#define LAYER_INT16 0
#include "micro/kernels/integer.inc"

void satu_micro_conv_band(const void *params, const satu_micro_band *band) { mcu_conv_band_i8(params, band); }
void satu_micro_depthwise_band(const void *params, const satu_micro_band *band) { mcu_depthwise_band_i8(params, band); }

satu_status satu_micro_conv_run(const void *params, const satu_buffers *io, satu_error *err) {
  return satu_micro_layer_run(params, io, mcu_conv_band_i8);
}

satu_status satu_micro_depthwise_run(const void *params, const satu_buffers *io, satu_error *err) {
  return satu_micro_layer_run(params, io, mcu_depthwise_band_i8);
}

satu_status satu_micro_dense_run(const void *params, const satu_buffers *io, satu_error *err) {
  return mcu_dense_i8(params, io);
}
