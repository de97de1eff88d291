// Access to one element of an array whose type is a value. Where that value is a constant the choice folds away, so one
// loop body serves both as a tight loop for a common type and as a compact one for all the rest.
#ifndef SATU_OPS_ELEMENTS_H
#define SATU_OPS_ELEMENTS_H

#include "ops/check.h"

// Defines a `run` that calls body(variant, params, io).
#define SATU_SPECIALISED_RUN(name, body, variant)                                 \
  satu_status name(const void *params, const satu_buffers *io, satu_error *err) { \
    body(variant, params, io);                                                    \
    return SATU_OK;                                                               \
  }

static inline bool satu_type_in(satu_type type, uint32_t types) { return (SATU_SET(type) & types) != 0; }
static inline bool satu_is_scaled(const satu_operand *x) {
  return satu_type_in(x->type, SATU_SCALABLE) && x->quant.count > 0;
}

// The scale of input 0 over that of output 0.
static inline double satu_scale_ratio(const satu_op_view *op) {
  return (double)satu_scale(&op->in[0], 0) / satu_scale(&op->out[0], 0);
}

SATU_SPECIALISED int64_t satu_load_integer(satu_type type, const void *data, size_t i) {
  switch (type) {
    case SATU_BOOL: return ((const uint8_t *)data)[i] != 0;
    case SATU_INT8: return ((const int8_t *)data)[i];
    case SATU_UINT8: return ((const uint8_t *)data)[i];
    case SATU_INT16: return ((const int16_t *)data)[i];
    case SATU_UINT16: return ((const uint16_t *)data)[i];
    case SATU_INT32: return ((const int32_t *)data)[i];
    case SATU_UINT32: return ((const uint32_t *)data)[i];
    case SATU_INT4: return satu_read_i4(data, i);
    case SATU_UINT4: return satu_read_i4(data, i) & 15;
    default: return ((const int64_t *)data)[i];
  }
}

// Keeps the low bits. 4-bit elements must be stored in order.
SATU_SPECIALISED void satu_store_integer(satu_type type, void *data, size_t i, int64_t value) {
  uint8_t *bytes = data;
  switch (type) {
    case SATU_BOOL: bytes[i] = value != 0; break;
    case SATU_INT8:
    case SATU_UINT8: bytes[i] = (uint8_t)value; break;
    case SATU_INT16:
    case SATU_UINT16: ((uint16_t *)data)[i] = (uint16_t)value; break;
    case SATU_INT32:
    case SATU_UINT32: ((uint32_t *)data)[i] = (uint32_t)value; break;
    case SATU_INT4:
    case SATU_UINT4: bytes[i / 2] = (uint8_t)(i % 2 == 0 ? value & 15 : bytes[i / 2] | (value & 15) << 4); break;
    default: ((int64_t *)data)[i] = value; break;
  }
}

// For uint8, int8 and int16 alone, which keeps the loops of layers in 32 bits.
SATU_SPECIALISED int32_t satu_load_narrow(satu_type type, const void *data, size_t index) {
  if (type == SATU_UINT8) return ((const uint8_t *)data)[index];
  if (type == SATU_INT16) return ((const int16_t *)data)[index];
  return ((const int8_t *)data)[index];
}

SATU_SPECIALISED void satu_store_narrow(satu_type type, void *data, size_t index, int32_t value) {
  if (type == SATU_INT16)
    ((int16_t *)data)[index] = (int16_t)value;
  else
    ((uint8_t *)data)[index] = (uint8_t)value;
}

// For float32 and float16.
SATU_SPECIALISED float satu_load_float(satu_type type, const void *data, size_t i) {
  return type == SATU_FLOAT16 ? satu_f16_to_float(((const uint16_t *)data)[i]) : ((const float *)data)[i];
}

SATU_SPECIALISED void satu_store_float(satu_type type, void *data, size_t i, float value) {
  if (type == SATU_FLOAT16)
    ((uint16_t *)data)[i] = satu_float_to_f16(value);
  else
    ((float *)data)[i] = value;
}

static inline int64_t satu_add_wrapped(int64_t a, int64_t b) { return (int64_t)((uint64_t)a + (uint64_t)b); }
static inline int64_t satu_sub_wrapped(int64_t a, int64_t b) { return (int64_t)((uint64_t)a - (uint64_t)b); }
static inline int64_t satu_mul_wrapped(int64_t a, int64_t b) { return (int64_t)((uint64_t)a * (uint64_t)b); }
static inline int32_t satu_saturate32(int64_t x) { return (int32_t)satu_clamp(x, INT32_MIN, INT32_MAX); }

// A NaN on either side is the result.
static inline float satu_max_float(float a, float b) { return a > b || __builtin_isnan(a) ? a : b; }
static inline float satu_min_float(float a, float b) { return a < b || __builtin_isnan(a) ? a : b; }

// For operators that pick among stored values: `x` has the type of `out` and, to rounding, its scale and zero point.
satu_status satu_expect_stored_alike(const satu_operand *x, const char *what, const satu_operand *out, satu_error *err);

// For operators that pick or average stored values: the output must have the input's type and quantization, if any.
satu_status satu_expect_same_steps(const satu_operand *in, const satu_operand *out, satu_error *err);

// For outputs whose quantization the operator dictates.
satu_status satu_expect_output_steps(const satu_operand *out, float scale, int32_t zero_point, satu_error *err);

#endif
