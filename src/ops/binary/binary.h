// What the element-wise operators of two inputs share: checks, parameters and loops.
#ifndef SATU_OPS_BINARY_BINARY_H
#define SATU_OPS_BINARY_BINARY_H

#include "ops/activation.h"
#include "ops/binary/broadcast.h"
#include "ops/elements.h"

// They stay zero for operators that have none.
typedef struct {
  satu_activation activation;
  bool power_of_two; // An int16 ADD or SUB may use plain shifts.
  int32_t function;  // BINARY_FUNCTION's satu_binary_function, or STABLEHLO_COMPARE's direction.
  int32_t ordering;  // STABLEHLO_COMPARE's type of comparison.
} satu_binary_options;

// The outcomes of a comparison. Its `relation` has those that count as true.
enum { SATU_COMPARE_LESS = 1, SATU_COMPARE_EQUAL = 2, SATU_COMPARE_GREATER = 4, SATU_COMPARE_UNORDERED = 8 };

// With a and b less their zero points, and R for satu_rescale, the quantized operators store
// bound(out_zero_point + y):
//   ADD, SUB            y = R(R(a << left_shift, a_multiplier) +- R(b << left_shift, b_multiplier), out_multiplier)
//   SQUARED_DIFFERENCE  the same, with the difference squared
//   MUL                 y = R(a * b, out_multiplier)
//   PRELU               y = a >= 0 ? R(a, a_multiplier) : R(a * b, out_multiplier)
typedef struct {
  satu_broadcast plan; // Array 0 is a, and array 1 is b.
  size_t b_count;
  satu_type a_type, b_type, out_type;
  satu_bounds bounds;
  int32_t a_zero_point, b_zero_point, out_zero_point;
  int32_t left_shift;
  satu_multiplier a_multiplier, b_multiplier, out_multiplier;
  uint32_t relation; // Of a comparison, or BINARY_FUNCTION's function.
} satu_binary_params;
SATU_RECORD(satu_binary_params, SATU_OF(satu_broadcast, plan), SATU_OF(size_t, b_count),
            SATU_OF(satu_type, a_type, b_type, out_type), SATU_OF(satu_bounds, bounds),
            SATU_OF(int32_t, a_zero_point, b_zero_point, out_zero_point, left_shift),
            SATU_OF(satu_multiplier, a_multiplier, b_multiplier, out_multiplier), SATU_OF(uint32_t, relation));

// One type throughout, and shapes that broadcast. Scales play no part.
satu_status satu_binary_infer(satu_op_view *op, satu_error *err);

// The same, where 8- and 16-bit integers either all have scales or are all plain. Plain ones join the family
// SATU_INT32, whose `run` goes by the types in the parameters.
satu_status satu_arithmetic_infer(satu_op_view *op, satu_error *err);
satu_status satu_binary_expect_quantized(const satu_op_view *op, satu_error *err);
extern const satu_options_layout satu_product_layout; // Of MUL and DIV.

// Fills in everything up to the zero points.
satu_status satu_binary_prepare(satu_op_view *op, satu_error *err);

// Wraps a plain integer to the output type, then applies the activation.
int64_t satu_binary_bound(const satu_binary_params *p, int64_t value);

// The two inputs on their common scale.
static inline int32_t satu_aligned_a(const satu_binary_params *p, int64_t a) {
  return satu_rescale(((int32_t)a - p->a_zero_point) * (1 << p->left_shift), p->a_multiplier);
}

static inline int32_t satu_aligned_b(const satu_binary_params *p, int64_t b) {
  return satu_rescale(((int32_t)b - p->b_zero_point) * (1 << p->left_shift), p->b_multiplier);
}

static inline int64_t satu_binary_requantize(const satu_binary_params *p, int32_t value) {
  return satu_bound_stored((int64_t)satu_rescale(value, p->out_multiplier) + p->out_zero_point, &p->bounds);
}

typedef float satu_binary_float_fn(const satu_binary_params *p, float a, float b);
typedef int64_t satu_binary_integer_fn(const satu_binary_params *p, int64_t a, int64_t b);

SATU_SPECIALISED satu_status satu_binary_f32(const void *params, const satu_buffers *io,
                                             satu_binary_float_fn *function) {
  const satu_binary_params p = *(const satu_binary_params *)params; // A copy, which no store can alias.
  const satu_broadcast *plan = &((const satu_binary_params *)params)->plan;
  const size_t length = plan->dim[0];
  for (size_t row = 0; row < plan->rows; row++) {
    const float *a = (const float *)io->in[0] + satu_broadcast_start(plan, 0, row);
    const float *b = (const float *)io->in[1] + satu_broadcast_start(plan, 1, row);
    float *y = (float *)io->out[0] + row * length;
    const float a_first = a[0], b_first = b[0];
    if (satu_broadcast_step(plan, 0) == 0)
      for (size_t i = 0; i < length; i++) y[i] = function(&p, a_first, b[i]);
    else if (satu_broadcast_step(plan, 1) == 0)
      for (size_t i = 0; i < length; i++) y[i] = function(&p, a[i], b_first);
    else
      for (size_t i = 0; i < length; i++) y[i] = function(&p, a[i], b[i]);
  }
  return SATU_OK;
}

SATU_SPECIALISED satu_status satu_binary_typed(const void *params, const satu_buffers *io, satu_type a_type,
                                               satu_type b_type, satu_type out_type, satu_binary_integer_fn *function) {
  const satu_binary_params p = *(const satu_binary_params *)params;
  const satu_broadcast *plan = &((const satu_binary_params *)params)->plan;
  const size_t length = plan->dim[0], a_step = satu_broadcast_step(plan, 0), b_step = satu_broadcast_step(plan, 1);
  const void *a = io->in[0], *b = io->in[1];
  void *y = io->out[0];
  for (size_t row = 0; row < plan->rows; row++) {
    const size_t a_start = satu_broadcast_start(plan, 0, row), b_start = satu_broadcast_start(plan, 1, row);
    for (size_t i = 0; i < length; i++)
      satu_store_integer(out_type, y, row * length + i,
                         function(&p, satu_load_integer(a_type, a, a_start + i * a_step),
                                  satu_load_integer(b_type, b, b_start + i * b_step)));
  }
  return SATU_OK;
}

// The compact loops, which take their types from the parameters and call `function` for each element.
satu_status satu_binary_floats(const void *params, const satu_buffers *io, satu_binary_float_fn *function);
satu_status satu_binary_integers(const void *params, const satu_buffers *io, satu_binary_integer_fn *function);

// The same for a function that divides by b, which fails if that has a zero.
satu_status satu_binary_divide(const void *params, const satu_buffers *io, satu_binary_integer_fn *function,
                               satu_error *err);

// These define `run` functions.
#define SATU_BINARY_RUN(name, loop, ...)                                          \
  satu_status name(const void *params, const satu_buffers *io, satu_error *err) { \
    return loop(params, io, __VA_ARGS__);                                         \
  }
#define SATU_BINARY_FLOAT_RUNS(prefix, function)           \
  SATU_BINARY_RUN(prefix##_f32, satu_binary_f32, function) \
  SATU_BINARY_RUN(prefix##_f16, satu_binary_floats, function)
#define SATU_BINARY_TYPED_RUN(name, type, function) SATU_BINARY_RUN(name, satu_binary_typed, type, type, type, function)

#endif
