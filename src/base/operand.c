#include "base/operand.h"

// They make two tables, so that firmware links no names.
// clang-format off
#define TYPE_FACTS(FACT) \
  FACT(TYPE_NONE, "none", 0) FACT(FLOAT32, "float32", 32) FACT(FLOAT16, "float16", 16) \
  FACT(BFLOAT16, "bfloat16", 16) FACT(FLOAT64, "float64", 64) FACT(INT8, "int8", 8) \
  FACT(INT16, "int16", 16) FACT(INT32, "int32", 32) FACT(INT64, "int64", 64) \
  FACT(UINT8, "uint8", 8) FACT(UINT16, "uint16", 16) FACT(UINT32, "uint32", 32) \
  FACT(UINT64, "uint64", 64) FACT(BOOL, "bool", 8) FACT(COMPLEX64, "complex64", 64) \
  FACT(COMPLEX128, "complex128", 128) FACT(STRING, "string", 8) FACT(INT4, "int4", 4) \
  FACT(UINT4, "uint4", 4) FACT(RESOURCE, "resource", 32) FACT(GGML_Q4_0, "q4_0", 4) \
  FACT(GGML_Q8_0, "q8_0", 8) FACT(GGML_Q4_1, "q4_1", 4) FACT(GGML_Q5_0, "q5_0", 5) \
  FACT(GGML_Q5_1, "q5_1", 5) FACT(GGML_IQ4_NL, "iq4_nl", 4) FACT(GGML_MXFP4, "mxfp4", 4) \
  FACT(GGML_Q4_K, "q4_k", 4) FACT(GGML_Q5_K, "q5_k", 5) FACT(GGML_Q6_K, "q6_k", 6) \
  FACT(GGML_IQ4_XS, "iq4_xs", 4)
// clang-format on
#define TYPE_NAME(type, name, bits) [SATU_##type] = (name),
#define TYPE_BITS(type, name, bits) [SATU_##type] = (bits),

const char *satu_type_name(satu_type type) {
  static const char *const names[] = {TYPE_FACTS(TYPE_NAME)};
  return (size_t)type < SATU_COUNT(names) ? names[type] : "unknown";
}

size_t satu_type_bits(satu_type type) {
  static const uint8_t bits[] = {TYPE_FACTS(TYPE_BITS)};
  return bits[type];
}

static bool type_is_unsigned(satu_type type) {
  return type == SATU_UINT4 || type == SATU_UINT8 || type == SATU_UINT16 || type == SATU_UINT32;
}

int64_t satu_type_min(satu_type type) { return type_is_unsigned(type) ? 0 : -satu_type_max(type) - 1; }

int64_t satu_type_max(satu_type type) {
  const int64_t bits = satu_clamp((int64_t)satu_type_bits(type), 1, 32);
  return (INT64_C(1) << (bits - !type_is_unsigned(type))) - 1;
}

size_t satu_dims_product(const satu_operand *x, int begin, int end) {
  size_t product = 1;
  for (int i = begin; i < end; i++) product *= (size_t)x->dim[i];
  return product;
}

size_t satu_bytes(const satu_operand *x) {
  if (x->type == SATU_STRING) return x->string_bytes;
  if (satu_is_ggml(x->type))
    return satu_ceil_div(satu_elements(x), satu_ggml_block_weights(x->type)) * satu_ggml_block_bytes(x->type);
  return (size_t)(((uint64_t)satu_elements(x) * satu_type_bits(x->type) + 7) / 8);
}

bool satu_same_shape(const satu_operand *a, const satu_operand *b) {
  if (a->rank != b->rank) return false;
  for (int i = 0; i < a->rank; i++)
    if (a->dim[i] != b->dim[i]) return false;
  return true;
}

bool satu_same_encoding(const satu_operand *a, const satu_operand *b) {
  if (a->type != b->type || a->quant.count != b->quant.count) return false;
  for (size_t i = 0; i < (size_t)a->quant.count; i++)
    if (satu_scale(a, i) != satu_scale(b, i) || satu_zero_point(a, i) != satu_zero_point(b, i)) return false;
  return true;
}

satu_status satu_set_shape(satu_operand *x, int rank, const int64_t *dims, satu_error *err) {
  if (rank < 0 || rank > SATU_MAX_RANK)
    return satu_fail(err, SATU_UNSUPPORTED, "rank %d is outside the limit of %d", rank, SATU_MAX_RANK);
  int64_t product = 1;
  for (int i = 0; i < rank; i++) {
    if (dims[i] < 0)
      return satu_fail(err, SATU_INVALID_MODEL, "dimension %d has the negative size %lld", i, (long long)dims[i]);
    if (dims[i] > INT32_MAX)
      return satu_fail(err, SATU_INVALID_MODEL, "dimension %d has size %lld, past the limit of %d", i,
                       (long long)dims[i], INT32_MAX);
    product = satu_mul_saturated(product, satu_max(dims[i], 1));
  }
  if (product > SATU_MAX_ELEMENTS)
    return satu_fail(err, SATU_INVALID_MODEL, "a tensor would pass the limit of %lld elements",
                     (long long)SATU_MAX_ELEMENTS);
  x->rank = rank;
  for (int i = 0; i < SATU_MAX_RANK; i++) x->dim[i] = i < rank ? dims[i] : 0;
  return SATU_OK;
}

void satu_copy_shape(satu_operand *to, const satu_operand *from) {
  to->rank = from->rank;
  if (to != from) memcpy(to->dim, from->dim, sizeof to->dim);
  to->string_bytes = from->string_bytes;
}

static char *shape_put_number(char *at, uint32_t number) {
  uint32_t unit = 1;
  while (number / unit >= 10) unit *= 10;
  for (; unit > 0; unit /= 10) *at++ = (char)('0' + number / unit % 10);
  return at;
}

satu_text satu_shape_text(const satu_operand *x) {
  satu_text result = {"["};
  char *at = result.text + 1;
  for (int i = 0; i < x->rank; i++) {
    if (i > 0) *at++ = ',';
    at = shape_put_number(at, (uint32_t)x->dim[i]);
  }
  *at = ']';
  return result;
}

int64_t satu_read_integer(satu_type type, const void *data, size_t index) {
  switch (type) {
    case SATU_INT4: return satu_read_i4(data, index);
    case SATU_UINT4: return satu_read_i4(data, index) & 15;
    case SATU_INT8: return ((const int8_t *)data)[index];
    case SATU_INT16: return (int16_t)satu_read_u16(data, index);
    case SATU_UINT16: return satu_read_u16(data, index);
    case SATU_INT32: return satu_read_i32(data, index);
    case SATU_UINT32: return satu_read_u32(data, index);
    case SATU_INT64:
    case SATU_UINT64: return satu_read_i64(data, index);
    default: return ((const uint8_t *)data)[index];
  }
}
