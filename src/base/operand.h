// What is known about a tensor: type, shape, quantization and, sometimes, its value.
#ifndef SATU_BASE_OPERAND_H
#define SATU_BASE_OPERAND_H

#include "base/record.h"
#include "base/status.h"

// No dimension exceeds INT32_MAX, and the non-zero dimensions of a tensor multiply to at most this.
#define SATU_MAX_ELEMENTS ((int64_t)(SIZE_MAX > UINT32_MAX ? INT64_C(1) << 36 : INT64_C(1) << 27))

// The arrays point into the file, at any alignment: read them with satu_scale and satu_zero_point.
typedef struct {
  const void *scales;       // float
  const void *zero_points;  // int64
  int32_t count;            // Of scales: 0 when not quantized, 1, or the size of `axis`.
  int32_t zero_point_count; // 0, 1 or `count`.
  int32_t axis;
} satu_quant;

typedef struct {
  satu_type type; // SATU_TYPE_NONE for an absent optional input.
  int rank;
  int64_t dim[SATU_MAX_RANK];
  satu_quant quant;
  const void *data;    // The elements, aligned for their type, if they are known already. Otherwise NULL.
  size_t string_bytes; // The size of a string tensor, which does not follow from its shape.
} satu_operand;

typedef struct {
  char text[112];
} satu_text;

size_t satu_type_bits(satu_type type);
static inline size_t satu_type_size(satu_type type) { return (satu_type_bits(type) + 7) / 8; }

// A GGML block holds the scales and the integers of 32 or 256 weights, which are neighbours on the last axis.
enum { SATU_GGML_BLOCK = 32, SATU_GGML_SUPER_BLOCK = 256 };
static inline bool satu_is_ggml(satu_type type) { return type >= SATU_GGML_Q4_0 && type <= SATU_GGML_IQ4_XS; }

static inline size_t satu_ggml_block_weights(satu_type type) {
  return type >= SATU_GGML_Q4_K ? SATU_GGML_SUPER_BLOCK : SATU_GGML_BLOCK;
}

static inline size_t satu_ggml_block_bytes(satu_type type) {
  static const uint8_t bytes[] = {18, 34, 20, 22, 24, 18, 17, 144, 176, 210, 136};
  return bytes[type - SATU_GGML_Q4_0];
}

// The range of an integer type of at most 32 bits.
int64_t satu_type_min(satu_type type);
int64_t satu_type_max(satu_type type);

static inline bool satu_present(const satu_operand *x) { return x->type != SATU_TYPE_NONE; }
static inline int64_t satu_last_dim(const satu_operand *x) { return x->rank > 0 ? x->dim[x->rank - 1] : 1; }
size_t satu_dims_product(const satu_operand *x, int begin, int end);
static inline size_t satu_elements(const satu_operand *x) { return satu_dims_product(x, 0, x->rank); }
size_t satu_bytes(const satu_operand *x);
bool satu_same_shape(const satu_operand *a, const satu_operand *b);
bool satu_same_encoding(const satu_operand *a, const satu_operand *b); // Type and quantization.

// Fails on a negative size, or a rank or size past the limits. `dims` may be x->dim.
satu_status satu_set_shape(satu_operand *x, int rank, const int64_t *dims, satu_error *err);
void satu_copy_shape(satu_operand *to, const satu_operand *from); // With the size of a string tensor.

// For messages: "[1,224,224,3]".
satu_text satu_shape_text(const satu_operand *x);

// A per-tensor value serves every channel. Without quantization the scale is 0.
static inline float satu_scale(const satu_operand *x, size_t channel) {
  return x->quant.count == 0 ? 0 : satu_read_f32(x->quant.scales, x->quant.count > 1 ? channel : 0);
}

static inline int32_t satu_zero_point(const satu_operand *x, size_t channel) {
  const int32_t count = x->quant.zero_point_count;
  return count == 0 ? 0 : (int32_t)satu_read_i64(x->quant.zero_points, count > 1 ? channel : 0);
}

// Whether every zero point is 0.
static inline bool satu_is_symmetric(const satu_operand *x) {
  for (size_t channel = 0; channel < (size_t)x->quant.zero_point_count; channel++)
    if (satu_zero_point(x, channel) != 0) return false;
  return true;
}

// Element `index` of an array of any integer type or bool.
int64_t satu_read_integer(satu_type type, const void *data, size_t index);
static inline int64_t satu_integer_at(const satu_operand *x, size_t index) {
  return satu_read_integer(x->type, x->data, index);
}

#endif
