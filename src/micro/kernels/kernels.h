// Tuned kernels for microcontrollers. After an operator's `infer`, a kernel's `prepare` and `run` stand in for the
// operator's own. Integers come out as the same bytes; floats are summed in another order.
//
// The instruction set (Helium, DSP or plain C) is chosen when `run` is compiled. Parameters and scratch do not depend
// on it, nor on the size of a pointer: what `prepare` yields on the host holds on every board. Parameters are a whole
// number of 32-bit words, and need no more alignment than those. Tensors need only their elements'.
#ifndef SATU_MICRO_KERNELS_KERNELS_H
#define SATU_MICRO_KERNELS_KERNELS_H

#include "ops/op.h"

// Keeps a function's locals off its caller's stack, and out of its registers.
#define SATU_MICRO_OWN_FRAME __attribute__((noinline))

// SATU_MICRO_KERNEL(operator, form, family, prepare, run), where `form` names the row in the interpreter's table.
#define SATU_MICRO_KERNELS(SATU_MICRO_KERNEL)                                                                         \
  SATU_MICRO_KERNEL(CONV_2D, tuned, SATU_INT8, satu_micro_conv_prepare, satu_micro_conv_run)                          \
  SATU_MICRO_KERNEL(DEPTHWISE_CONV_2D, tuned, SATU_INT8, satu_micro_depthwise_prepare, satu_micro_depthwise_run)      \
  SATU_MICRO_KERNEL(FULLY_CONNECTED, tuned, SATU_INT8, satu_micro_dense_prepare, satu_micro_dense_run)                \
  SATU_MICRO_KERNEL(ADD, tuned, SATU_INT8, satu_micro_add_prepare, satu_micro_add_run)                                \
  SATU_MICRO_KERNEL(AVERAGE_POOL_2D, tuned, SATU_INT8, satu_micro_average_pool_prepare, satu_micro_average_pool_run)  \
  SATU_MICRO_KERNEL(MAX_POOL_2D, tuned, SATU_INT8, satu_micro_max_pool_prepare, satu_micro_max_pool_run)              \
  SATU_MICRO_KERNEL(CONV_2D, tuned_uint8, SATU_UINT8, satu_micro_conv_prepare, satu_micro_conv_u8_run)                \
  SATU_MICRO_KERNEL(DEPTHWISE_CONV_2D, tuned_uint8, SATU_UINT8, satu_micro_depthwise_prepare,                         \
                    satu_micro_depthwise_u8_run)                                                                      \
  SATU_MICRO_KERNEL(FULLY_CONNECTED, tuned_uint8, SATU_UINT8, satu_micro_dense_prepare, satu_micro_dense_u8_run)      \
  SATU_MICRO_KERNEL(CONV_2D, tuned_int16, SATU_INT16, satu_micro_conv_i16_prepare, satu_micro_conv_i16_run)           \
  SATU_MICRO_KERNEL(DEPTHWISE_CONV_2D, tuned_int16, SATU_INT16, satu_micro_depthwise_i16_prepare,                     \
                    satu_micro_depthwise_i16_run)                                                                     \
  SATU_MICRO_KERNEL(FULLY_CONNECTED, tuned_int16, SATU_INT16, satu_micro_dense_i16_prepare, satu_micro_dense_i16_run) \
  SATU_MICRO_KERNEL(CONV_2D, tuned_float32, SATU_FLOAT32, satu_micro_conv_prepare, satu_micro_conv_f32_run)           \
  SATU_MICRO_KERNEL(DEPTHWISE_CONV_2D, tuned_float32, SATU_FLOAT32, satu_micro_depthwise_prepare,                     \
                    satu_micro_depthwise_f32_run)                                                                     \
  SATU_MICRO_KERNEL(FULLY_CONNECTED, tuned_float32, SATU_FLOAT32, satu_micro_dense_prepare, satu_micro_dense_f32_run)

// Sets the view's parameters and scratch. Returns SATU_UNSUPPORTED, with no message and nothing allocated, for a form
// that it leaves to the operator (groups, 4-bit weights, broadcasts and the like).
//
// If it sets `*in_place_bytes` (0 beforehand), output 0 may start where input 0 does, provided that nothing else needs
// that input and the buffer has this many bytes, which is at least the size of either. SATU_IN_PLACE still holds too.
typedef satu_status satu_micro_prepare_fn(satu_op_view *op, size_t *in_place_bytes, satu_error *err);

#define SATU_MICRO_DECLARE_KERNEL(op, form, family, prepare, run) \
  SATU_DECLARED satu_micro_prepare_fn prepare;                    \
  SATU_DECLARED satu_run_fn run;
SATU_MICRO_KERNELS(SATU_MICRO_DECLARE_KERNEL)

// For exported code, after a kernel's `prepare`. If the node is an 8-bit layer whose filter and bias are constants,
// this makes new parameters (by a second satu_op_params) that hold them, packed and folded, and sets `*packed`. `run`
// then reads only input 0. Scratch may shrink.
satu_status satu_micro_pack(satu_op_view *op, bool *packed, satu_error *err);

#endif
