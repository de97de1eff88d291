// AVERAGE_POOL_2D, MAX_POOL_2D and L2_POOL_2D.
#include "ops/nn/pool.h"

#include <math.h>

#include "ops/describe.h"
#include "ops/elements.h"
#include "ops/work.h"

static const satu_option pool_fields[] = {
    SATU_WINDOW_FIELDS,
    SATU_UNDILATED_FIELDS,
    SATU_FIELD(satu_window_options, x.kernel, INT32, 3, "filter_width"),
    SATU_FIELD(satu_window_options, y.kernel, INT32, 4, "filter_height"),
    SATU_CLAMP_FIELD(satu_window_options, 5),
};
static const satu_options_layout pool_layout = SATU_LAYOUT(table, satu_window_options, pool_fields, NULL);

static satu_status pool_geometry(const satu_op_view *op, satu_pool_params *p, satu_error *err) {
  const satu_window_options *o = op->options;
  const satu_operand *in = &op->in[0];
  p->batch = (size_t)in->dim[0];
  p->channels = (size_t)in->dim[3];
  SATU_TRY(satu_window_over(&o->y, o->padding, in->dim[1], o->y.kernel, &p->y, err));
  return satu_window_over(&o->x, o->padding, in->dim[2], o->x.kernel, &p->x, err);
}

satu_status satu_pool_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *in = &op->in[0];
  satu_pool_params p;
  SATU_TRY(satu_expect_rank(in, "the input", 4, 4, err));
  SATU_TRY(satu_expect_same_steps(in, &op->out[0], err));
  SATU_TRY(pool_geometry(op, &p, err));
  return satu_set_shape(&op->out[0], 4, (int64_t[]){in->dim[0], p.y.out, p.x.out, in->dim[3]}, err);
}

satu_status satu_pool_prepare(satu_op_view *op, satu_error *err) {
  const satu_window_options *o = op->options;
  SATU_NEW_PARAMS(satu_pool_params, p, op, 0, err);
  p->bounds = satu_activation_bounds(o->activation, &op->out[0]);
  return pool_geometry(op, p, err);
}

typedef enum { POOL_AVERAGE, POOL_MAX, POOL_L2 } pool_kind;

// One channel of one window.
typedef struct {
  size_t first, rows, columns, row_stride, column_stride;
} pool_window;

static float pool_long_mean(pool_kind kind, const float *in, const pool_window *window) {
  double sum = 0;
  for (size_t y = 0; y < window->rows; y++)
    for (size_t x = 0; x < window->columns; x++) {
      const float value = in[window->first + y * window->row_stride + x * window->column_stride];
      sum += kind == POOL_L2 ? value * value : value;
    }
  const float mean = (float)sum / (float)(window->rows * window->columns);
  return kind == POOL_L2 ? sqrtf(mean) : mean;
}

SATU_SPECIALISED float pool_floats(pool_kind kind, const float *in, const pool_window *window) {
  if (kind != POOL_MAX && window->rows * window->columns > SATU_SHORT_SUM) return pool_long_mean(kind, in, window);
  float result = kind == POOL_MAX ? -INFINITY : 0;
  for (size_t y = 0; y < window->rows; y++)
    for (size_t x = 0; x < window->columns; x++) {
      const float value = in[window->first + y * window->row_stride + x * window->column_stride];
      if (kind != POOL_MAX)
        result += kind == POOL_L2 ? value * value : value;
      else if (value > result || isnan(value))
        result = value;
    }
  if (kind == POOL_MAX) return result;
  result /= (float)(window->rows * window->columns);
  return kind == POOL_L2 ? sqrtf(result) : result;
}

SATU_SPECIALISED int64_t pool_integers(pool_kind kind, satu_type type, const void *in, const pool_window *window) {
  int64_t result = kind == POOL_MAX ? INT16_MIN : 0;
  for (size_t y = 0; y < window->rows; y++)
    for (size_t x = 0; x < window->columns; x++) {
      const int32_t value =
          satu_load_narrow(type, in, window->first + y * window->row_stride + x * window->column_stride);
      result = kind == POOL_MAX ? satu_max(result, value) : result + value;
    }
  return kind == POOL_MAX ? result : satu_pool_mean(result, (int64_t)(window->rows * window->columns));
}

SATU_SPECIALISED void pool_batch(pool_kind kind, satu_type type, const satu_pool_params *p, const satu_buffers *io) {
  const size_t row_stride = (size_t)p->x.in * p->channels;
  size_t index = 0;
  for (size_t n = 0; n < p->batch; n++)
    for (int32_t y = 0; y < p->y.out; y++)
      for (int32_t x = 0; x < p->x.out; x++) {
        const satu_pool_span rows = satu_pool_span_at(&p->y, y), columns = satu_pool_span_at(&p->x, x);
        pool_window window = {.first = (n * (size_t)p->y.in + (size_t)rows.begin) * row_stride +
                                       (size_t)columns.begin * p->channels,
                              .rows = (size_t)(rows.end - rows.begin),
                              .columns = (size_t)(columns.end - columns.begin),
                              .row_stride = row_stride,
                              .column_stride = p->channels};
        for (size_t c = 0; c < p->channels; c++, window.first++, index++)
          if (type == SATU_FLOAT32)
            ((float *)io->out[0])[index] = satu_bound_float(pool_floats(kind, io->in[0], &window), &p->bounds);
          else
            satu_store_narrow(type, io->out[0], index,
                              satu_bound_stored(pool_integers(kind, type, io->in[0], &window), &p->bounds));
      }
}

#define POOL_RUN(name, kind, type)                                                \
  satu_status name(const void *params, const satu_buffers *io, satu_error *err) { \
    pool_batch(kind, type, params, io);                                           \
    return SATU_OK;                                                               \
  }
POOL_RUN(satu_average_pool_run_f32, POOL_AVERAGE, SATU_FLOAT32)
POOL_RUN(satu_average_pool_run_i8, POOL_AVERAGE, SATU_INT8)
POOL_RUN(satu_average_pool_run_u8, POOL_AVERAGE, SATU_UINT8)
POOL_RUN(satu_average_pool_run_i16, POOL_AVERAGE, SATU_INT16)
POOL_RUN(satu_max_pool_run_f32, POOL_MAX, SATU_FLOAT32)
POOL_RUN(satu_max_pool_run_i8, POOL_MAX, SATU_INT8)
POOL_RUN(satu_max_pool_run_u8, POOL_MAX, SATU_UINT8)
POOL_RUN(satu_max_pool_run_i16, POOL_MAX, SATU_INT16)
POOL_RUN(satu_l2_pool_run_f32, POOL_L2, SATU_FLOAT32)

#if SATU_ON_HOST
double satu_pool_work(const satu_op_view *op) {
  const satu_window_options *o = op->options;
  const satu_operand *x = &op->in[0];
  return satu_amount(&op->out[0]) * (double)(satu_min(o->y.kernel, x->dim[1]) * satu_min(o->x.kernel, x->dim[2]));
}

static void pool_describe(const satu_op_view *op, satu_description *description) {
  const satu_pool_params *p = op->params;
  satu_describe_window(description, &p->y, &p->x);
}
#endif

const satu_op_methods satu_pool_2d = {.options = &pool_layout,
                                      .infer = satu_pool_infer,
                                      .prepare = satu_pool_prepare,
                                      SATU_ON_HOSTS(.work = satu_pool_work, .describe = pool_describe)};
