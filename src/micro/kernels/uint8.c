// The uint8 layers with a filter.
#include "micro/kernels/loops.h"

#define for_type(name) name##_u8
#define LAYER_TYPE SATU_UINT8
#define LAYER_UINT8 1
#define LAYER_INT16 0
#include "micro/kernels/integer.inc"

satu_status satu_micro_conv_u8_run(const void *params, const satu_buffers *io, satu_error *err) {
  return satu_micro_layer_run(params, io, mcu_conv_band_u8);
}

satu_status satu_micro_depthwise_u8_run(const void *params, const satu_buffers *io, satu_error *err) {
  return satu_micro_layer_run(params, io, mcu_depthwise_band_u8);
}

satu_status satu_micro_dense_u8_run(const void *params, const satu_buffers *io, satu_error *err) {
  return mcu_dense_u8(params, io);
}
