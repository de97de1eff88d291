// CAST, which ignores scales. Integers wrap. Floats truncate and saturate, with NaN as 0.
#include "ops/complex.h"

#define CAST_REAL_TYPES (SATU_F32 | SATU_F16 | SATU_BF16 | SATU_F64 | SATU_C64 | SATU_C128)

typedef struct {
  size_t count;
  satu_type type, out_type;
} cast_params;
SATU_RECORD(cast_params, SATU_OF(size_t, count), SATU_OF(satu_type, type, out_type));

static satu_status cast_infer(satu_op_view *op, satu_error *err) {
  satu_copy_shape(&op->out[0], &op->in[0]);
  return satu_expect_types(&op->out[0], "the output", SATU_PLAIN | SATU_I4 | SATU_U4, err);
}

static satu_status cast_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(cast_params, p, op, 0, err);
  *p = (cast_params){.count = satu_elements(&op->in[0]), .type = op->in[0].type, .out_type = op->out[0].type};
  const bool only_sign = satu_type_in(p->type, SATU_INTEGERS) && satu_type_in(p->out_type, SATU_INTEGERS) &&
                         p->type != p->out_type && satu_type_bits(p->type) == satu_type_bits(p->out_type);
  if (only_sign || satu_same_encoding(&op->in[0], &op->out[0])) op->view_of = 0;
  return SATU_OK;
}

SATU_SPECIALISED satu_complex cast_load(satu_type type, const void *x, size_t i) {
  switch (type) {
    case SATU_FLOAT32:
    case SATU_FLOAT16: return (satu_complex){satu_load_float(type, x, i), 0};
    case SATU_BFLOAT16: return (satu_complex){satu_bf16_to_float(satu_read_u16(x, i)), 0};
    case SATU_FLOAT64:
    case SATU_COMPLEX64:
    case SATU_COMPLEX128: return satu_load_complex(type, x, i);
    case SATU_UINT64: return (satu_complex){(double)(uint64_t)satu_read_i64(x, i), 0};
    default: return (satu_complex){(double)satu_load_integer(type, x, i), 0};
  }
}

static int64_t cast_truncate(double x, satu_type type) {
  if (__builtin_isnan(x)) return 0;
  if (type == SATU_UINT64) return (int64_t)(x <= 0 ? 0 : x >= 0x1p64 ? UINT64_MAX : (uint64_t)x);
  const int64_t whole = x <= -0x1p63 ? INT64_MIN : x >= 0x1p63 ? INT64_MAX : (int64_t)x;
  return type == SATU_INT64 ? whole : satu_clamp(whole, satu_type_min(type), satu_type_max(type));
}

SATU_SPECIALISED void cast_store(satu_type type, void *y, size_t i, satu_complex x) {
  switch (type) {
    case SATU_FLOAT32:
    case SATU_FLOAT16: satu_store_float(type, y, i, (float)x.real); break;
    case SATU_BFLOAT16: ((uint16_t *)y)[i] = satu_float_to_bf16((float)x.real); break;
    case SATU_FLOAT64:
    case SATU_COMPLEX64:
    case SATU_COMPLEX128: satu_store_complex(type, y, i, x); break;
    case SATU_BOOL: satu_store_integer(type, y, i, x.real != 0); break;
    default: satu_store_integer(type, y, i, cast_truncate(x.real, type)); break;
  }
}

SATU_SPECIALISED satu_status cast_numbers(const void *x, void *y, size_t count, satu_type type, satu_type out_type) {
  for (size_t i = 0; i < count; i++) cast_store(out_type, y, i, cast_load(type, x, i));
  return SATU_OK;
}

satu_status satu_cast_run(const void *params, const satu_buffers *io, satu_error *err) {
  const cast_params *p = params;
  const void *x = io->in[0];
  void *y = io->out[0];
  if (!satu_type_in(p->type, CAST_REAL_TYPES) && !satu_type_in(p->out_type, CAST_REAL_TYPES)) {
    for (size_t i = 0; i < p->count; i++) satu_store_integer(p->out_type, y, i, satu_load_integer(p->type, x, i));
    return SATU_OK;
  }
  // Pictures and masks get loops of their own.
  if (p->out_type == SATU_FLOAT32 && p->type == SATU_UINT8)
    return cast_numbers(x, y, p->count, SATU_UINT8, SATU_FLOAT32);
  if (p->out_type == SATU_FLOAT32 && p->type == SATU_BOOL) return cast_numbers(x, y, p->count, SATU_BOOL, SATU_FLOAT32);
  return cast_numbers(x, y, p->count, p->type, p->out_type);
}

static const satu_option cast_fields[] = {
    SATU_IMPLIED(INPUT_TYPE, 0, "in_data_type"),
    SATU_IMPLIED(OUTPUT_TYPE, 1, "out_data_type"),
};
static const satu_options_layout cast_layout = SATU_LAYOUT(table, satu_op_options, cast_fields, NULL);

const satu_op_methods satu_cast_op = {.options = &cast_layout, .infer = cast_infer, .prepare = cast_prepare};
