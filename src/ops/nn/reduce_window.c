// REDUCE_WINDOW: folds a window with any number of axes into an initial value. There is no padding.
#include "ops/check.h"
#include "ops/nn/loop_nest.h"
#include "ops/work.h"

typedef enum { WINDOW_ADD = 1, WINDOW_MUL, WINDOW_MINIMUM, WINDOW_MAXIMUM, WINDOW_ALL, WINDOW_ANY } window_function;
SATU_ENUM_RECORD(window_function);

typedef struct {
  window_function function;
} reduce_window_options;

typedef struct {
  window_function function;
  satu_type type;
  int rank;
  satu_loop output[SATU_MAX_RANK], window[SATU_MAX_RANK];
} reduce_window_params;
SATU_RECORD(reduce_window_params, SATU_OF(window_function, function), SATU_OF(satu_type, type), SATU_OF(int, rank),
            SATU_OF(satu_loop, output, window));

static satu_status reduce_window_check(void *options, satu_error *err) {
  const reduce_window_options *o = options;
  SATU_REQUIRE(o->function >= WINDOW_ADD && o->function <= WINDOW_ANY, err, "%d is not a reduce function",
               (int)o->function);
  return SATU_OK;
}

static const satu_option reduce_window_fields[] = {
    SATU_FIELD(reduce_window_options, function, INT32, 0, "reduce_function")};
static const satu_options_layout reduce_window_layout =
    SATU_LAYOUT(table, reduce_window_options, reduce_window_fields, reduce_window_check);

static satu_status reduce_window_infer(satu_op_view *op, satu_error *err) {
  static const char *const names[] = {"the window shape", "the stride list", "the dilation list"};
  const satu_operand *in = &op->in[0];
  SATU_TRY(satu_expect_types(&op->in[1], "the initial value", SATU_SET(in->type), err));
  SATU_TRY(satu_expect_elements(&op->in[1], "the initial value", 1, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(in->type), err));
  for (int i = 0; i < 3; i++) {
    SATU_TRY(satu_expect_types(&op->in[2 + i], names[i], SATU_I32 | SATU_I64, err));
    SATU_TRY(satu_expect_elements(&op->in[2 + i], names[i], (size_t)in->rank, err));
    for (size_t axis = 0; axis < (size_t)in->rank; axis++) {
      const int64_t value = satu_integer_at(&op->in[2 + i], axis);
      SATU_REQUIRE(value > 0 && value <= INT32_MAX, err, "%s holds %lld", names[i], (long long)value);
    }
  }
  int64_t dims[SATU_MAX_RANK] = {0};
  for (size_t axis = 0; axis < (size_t)in->rank; axis++) {
    const int64_t span = (satu_integer_at(&op->in[2], axis) - 1) * satu_integer_at(&op->in[4], axis) + 1;
    dims[axis] = span > in->dim[axis] ? 0 : (in->dim[axis] - span) / satu_integer_at(&op->in[3], axis) + 1;
  }
  return satu_set_shape(&op->out[0], in->rank, dims, err);
}

static satu_status reduce_window_prepare(satu_op_view *op, satu_error *err) {
  const reduce_window_options *o = op->options;
  const satu_operand *in = &op->in[0];
  SATU_NEW_PARAMS(reduce_window_params, p, op, 0, err);
  p->function = o->function;
  p->type = in->type;
  p->rank = in->rank;
  for (size_t axis = 0; axis < (size_t)in->rank; axis++) {
    const size_t step = satu_dims_product(in, (int)axis + 1, in->rank);
    p->output[axis] = (satu_loop){(size_t)op->out[0].dim[axis], {step * (size_t)satu_integer_at(&op->in[3], axis)}};
    p->window[axis] =
        (satu_loop){(size_t)satu_integer_at(&op->in[2], axis), {step * (size_t)satu_integer_at(&op->in[4], axis)}};
  }
  return SATU_OK;
}

static double reduce_window_reals(window_function function, double a, double b) {
  if (function == WINDOW_ADD) return a + b;
  if (function == WINDOW_MUL) return a * b;
  if (function == WINDOW_MINIMUM) return b < a || __builtin_isnan(b) ? b : a;
  if (function == WINDOW_MAXIMUM) return b > a || __builtin_isnan(b) ? b : a;
  return function == WINDOW_ALL ? a != 0 && b != 0 : a != 0 || b != 0;
}

static int64_t reduce_window_integers(window_function function, int64_t a, int64_t b) {
  if (function == WINDOW_ADD) return (int64_t)((uint64_t)a + (uint64_t)b);
  if (function == WINDOW_MUL) return (int64_t)((uint64_t)a * (uint64_t)b);
  if (function == WINDOW_MINIMUM) return satu_min(a, b);
  if (function == WINDOW_MAXIMUM) return satu_max(a, b);
  return function == WINDOW_ALL ? a && b : a || b;
}

static double reduce_window_real_at(satu_type type, const void *data, size_t index) {
  return type == SATU_FLOAT32 ? satu_read_f32(data, index) : satu_read_f64(data, index);
}

satu_status satu_reduce_window_run_real(const void *params, const satu_buffers *io, satu_error *err) {
  const reduce_window_params *p = params;
  size_t position[SATU_MAX_RANK] = {0}, tap[SATU_MAX_RANK] = {0}, at[2] = {0}, index = 0;
  do {
    double result = reduce_window_real_at(p->type, io->in[1], 0);
    do result = reduce_window_reals(p->function, result, reduce_window_real_at(p->type, io->in[0], at[0]));
    while (satu_loops_advance(p->window, p->rank, tap, at));
    if (p->type == SATU_FLOAT32)
      ((float *)io->out[0])[index++] = (float)result;
    else
      ((double *)io->out[0])[index++] = result;
  } while (satu_loops_advance(p->output, p->rank, position, at));
  return SATU_OK;
}

satu_status satu_reduce_window_run_integer(const void *params, const satu_buffers *io, satu_error *err) {
  const reduce_window_params *p = params;
  const size_t size = satu_type_size(p->type);
  size_t position[SATU_MAX_RANK] = {0}, tap[SATU_MAX_RANK] = {0}, at[2] = {0}, index = 0;
  do {
    int64_t result = satu_read_integer(p->type, io->in[1], 0);
    do result = reduce_window_integers(p->function, result, satu_read_integer(p->type, io->in[0], at[0]));
    while (satu_loops_advance(p->window, p->rank, tap, at));
    if (p->type == SATU_BOOL) result = result != 0;
    memcpy((uint8_t *)io->out[0] + index++ * size, &result, size);
  } while (satu_loops_advance(p->output, p->rank, position, at));
  return SATU_OK;
}

#if SATU_ON_HOST
static double reduce_window_work(const satu_op_view *op) {
  double work = satu_amount(&op->out[0]);
  for (size_t axis = 0; axis < satu_elements(&op->in[2]); axis++) work *= (double)satu_integer_at(&op->in[2], axis);
  return work;
}
#endif

const satu_op_methods satu_reduce_window = {.options = &reduce_window_layout,
                                            .infer = reduce_window_infer,
                                            .prepare = reduce_window_prepare,
                                            SATU_ON_HOSTS(.work = reduce_window_work)};
