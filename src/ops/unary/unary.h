// What the element-wise operators of one input share: checks, parameters, loops, and the three quantized forms.
#ifndef SATU_OPS_UNARY_UNARY_H
#define SATU_OPS_UNARY_UNARY_H

#include "base/fixed.h"
#include "ops/activation.h"
#include "ops/elements.h"

// They stay zero for operators that have none.
typedef struct {
  float alpha;      // LEAKY_RELU's slope below zero.
  bool approximate; // GELU goes through tanh.
} satu_unary_options;
SATU_RECORD(satu_unary_options, SATU_OF(float, alpha), SATU_OF(bool, approximate));

// All that floats and plain integers need. The parameters of quantized forms start with it.
typedef struct {
  size_t count;
  satu_type type, out_type;
  int32_t zero_point, out_zero_point;
  satu_unary_options options;
  satu_bounds bounds; // Open, except in the RELU family.
} satu_unary_params;
SATU_RECORD(satu_unary_params, SATU_OF(size_t, count), SATU_OF(satu_type, type, out_type),
            SATU_OF(int32_t, zero_point, out_zero_point), SATU_OF(satu_unary_options, options),
            SATU_OF(satu_bounds, bounds));

// For satu_slopes_run: y = bound(out_zero_point + satu_rescale(x - zero_point, slope on that side)).
typedef struct {
  satu_unary_params unary;
  satu_multiplier below, above;
} satu_slopes_params;
SATU_RECORD(satu_slopes_params, SATU_OF(satu_unary_params, unary), SATU_OF(satu_multiplier, below, above));

// For satu_table8_run: the output byte for each input byte.
typedef struct {
  satu_unary_params unary;
  uint8_t table[256];
} satu_table8_params;
SATU_RECORD(satu_table8_params, SATU_OF(satu_unary_params, unary), SATU_OF(uint8_t, table));

// For satu_table16_run.
typedef struct {
  satu_unary_params unary;
  satu_lut16 table;
} satu_table16_params;
SATU_RECORD(satu_table16_params, SATU_OF(satu_unary_params, unary), SATU_OF(satu_lut16, table));

// The output has the input's type and shape, and 8- and 16-bit integers have scales.
satu_status satu_unary_infer(satu_op_view *op, satu_error *err);

// Allocates parameters of `bytes` bytes, which start with a satu_unary_params, and fills that.
satu_status satu_unary_allocate(satu_op_view *op, size_t bytes, satu_error *err);
#define SATU_UNARY_ALLOCATE(op, type, err) (SATU_NAME_PARAMS(op, type), satu_unary_allocate(op, sizeof(type), err))

// Those of any prepared unary operator, whichever struct they begin.
static inline const satu_unary_params *satu_unary_params_of(const satu_op_view *op) { return op->params; }

satu_status satu_unary_prepare(satu_op_view *op, satu_error *err);
satu_status satu_slopes_prepare(satu_op_view *op, double below, double above, satu_error *err);

// Tabulates `function`, which must give the same value on every target, if the input is quantized.
satu_status satu_table_prepare(satu_op_view *op, float (*function)(float), satu_error *err);

// Entry `byte` of a table is for this input, less its zero point.
static inline int32_t satu_table8_input(const satu_table8_params *p, int byte) {
  return (p->unary.type == SATU_INT8 ? (int8_t)byte : byte) - p->unary.zero_point;
}

static inline void satu_table8_set(satu_table8_params *p, int byte, int64_t steps) {
  p->table[byte] = (uint8_t)satu_bound_stored(steps + p->unary.out_zero_point, &p->unary.bounds);
}

typedef float satu_unary_float_fn(const satu_unary_params *p, float x);

SATU_SPECIALISED satu_status satu_unary_f32(const void *params, const satu_buffers *io, satu_unary_float_fn *function) {
  const satu_unary_params p = *(const satu_unary_params *)params; // A copy, which no store can alias.
  const float *x = io->in[0];
  float *y = io->out[0];
  for (size_t i = 0; i < p.count; i++) y[i] = function(&p, x[i]);
  return SATU_OK;
}

// The compact loops, which take their type from the parameters and call `function` for each element.
satu_status satu_unary_floats(const void *params, const satu_buffers *io, satu_unary_float_fn *function);
satu_status satu_unary_integers(const void *params, const satu_buffers *io, int64_t (*function)(int64_t));

// These define `run` functions.
#define SATU_UNARY_RUN(name, loop, function) \
  satu_status name(const void *params, const satu_buffers *io, satu_error *err) { return loop(params, io, function); }
#define SATU_UNARY_FLOAT_RUNS(prefix, function)          \
  SATU_UNARY_RUN(prefix##_f32, satu_unary_f32, function) \
  SATU_UNARY_RUN(prefix##_f16, satu_unary_floats, function)

#endif
