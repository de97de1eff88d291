// MediaPipe's MaxPoolingWithArgmax2D and MaxUnpooling2D. An index is a position in its window, counted row by row and
// stored as a float, with 0.1 added.
#include <math.h>

#include "ops/check.h"
#include "ops/nn/pool.h"

static satu_status argmax_pool_check(void *options, satu_error *err) {
  const satu_window_options *o = options;
  SATU_REQUIRE((int64_t)o->x.kernel * o->y.kernel <= 1 << 20, err, "a window of %dx%d is too large for float indices",
               o->y.kernel, o->x.kernel);
  return SATU_OK;
}

static const satu_option argmax_pool_fields[] = {
    SATU_WINDOW_FIELDS,
    SATU_UNDILATED_FIELDS,
    SATU_FIELD(satu_window_options, x.kernel, INT32, 3, "filter_width"),
    SATU_FIELD(satu_window_options, y.kernel, INT32, 4, "filter_height"),
    SATU_CLAMP_FIELD(satu_window_options, 5),
};
static const satu_options_layout argmax_pool_layout =
    SATU_LAYOUT(struct, satu_window_options, argmax_pool_fields, argmax_pool_check);

static satu_status argmax_pool_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_types(&op->out[1], "the index output", SATU_F32, err));
  SATU_TRY(satu_pool_infer(op, err));
  satu_copy_shape(&op->out[1], &op->out[0]);
  return SATU_OK;
}

// The largest value of one channel under the window of an output position, and where it first occurs.
static float argmax_pool_window(const satu_pool_params *p, const float *channel, int32_t y, int32_t x, float *index) {
  const satu_pool_span rows = satu_pool_span_at(&p->y, y), columns = satu_pool_span_at(&p->x, x);
  const int64_t top = (int64_t)y * p->y.stride - p->y.pad, left = (int64_t)x * p->x.stride - p->x.pad;
  float largest = 0;
  for (int32_t in_y = rows.begin; in_y < rows.end; in_y++)
    for (int32_t in_x = columns.begin; in_x < columns.end; in_x++) {
      const float value = channel[((size_t)in_y * (size_t)p->x.in + (size_t)in_x) * p->channels];
      const bool first = in_y == rows.begin && in_x == columns.begin;
      if (!first && (value <= largest || isnan(largest))) continue;
      largest = value;
      *index = (float)((in_y - top) * p->x.kernel + in_x - left) + 0.1F;
    }
  return largest;
}

satu_status satu_max_pool_argmax_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_pool_params *p = params;
  float *out = io->out[0], *indices = io->out[1];
  for (size_t n = 0; n < p->batch; n++) {
    const float *image = (const float *)io->in[0] + n * (size_t)p->y.in * (size_t)p->x.in * p->channels;
    for (int32_t y = 0; y < p->y.out; y++)
      for (int32_t x = 0; x < p->x.out; x++)
        for (size_t c = 0; c < p->channels; c++)
          *out++ = satu_bound_float(argmax_pool_window(p, image + c, y, x, indices++), &p->bounds);
  }
  return SATU_OK;
}

// The output is `kernel` times the input, whatever the stride and the padding option.
static satu_status unpool_axis(const satu_window_axis_options *o, int64_t in, satu_window_axis *axis, satu_error *err) {
  SATU_TRY(satu_window_onto(o, SATU_PADDING_VALID, in, o->kernel, in * o->kernel, axis, err));
  const int64_t pad = satu_max((in - 1) * ((int64_t)o->stride - o->kernel), 0) / 2;
  SATU_REQUIRE(pad <= INT32_MAX, err, "stride %d is too large", o->stride);
  axis->pad = (int32_t)pad;
  return SATU_OK;
}

static satu_status unpool_geometry(const satu_op_view *op, satu_pool_params *p, satu_error *err) {
  const satu_window_options *o = op->options;
  const satu_operand *in = &op->in[0];
  p->batch = (size_t)in->dim[0];
  p->channels = (size_t)in->dim[3];
  SATU_TRY(unpool_axis(&o->y, in->dim[1], &p->y, err));
  return unpool_axis(&o->x, in->dim[2], &p->x, err);
}

static satu_status unpool_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *in = &op->in[0];
  satu_pool_params p;
  SATU_TRY(satu_expect_rank(in, "the input", 4, 4, err));
  SATU_TRY(satu_expect_shape(&op->in[1], "the index input", 4, in->dim, err));
  SATU_TRY(satu_expect_types(&op->in[1], "the index input", SATU_F32, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  SATU_TRY(unpool_geometry(op, &p, err));
  return satu_set_shape(&op->out[0], 4, (int64_t[]){in->dim[0], p.y.out, p.x.out, in->dim[3]}, err);
}

static satu_status unpool_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(satu_pool_params, p, op, 0, err);
  return unpool_geometry(op, p, err);
}

// Finds the output pixel to which `index` sends a value of an input position.
static satu_status unpool_target(const satu_pool_params *p, int32_t y, int32_t x, float index, size_t *pixel,
                                 satu_error *err) {
  if (index > -1 && index < (float)(p->y.kernel * p->x.kernel)) {
    const int64_t out_y = (int64_t)y * p->y.stride - p->y.pad + (int32_t)index / p->x.kernel;
    const int64_t out_x = (int64_t)x * p->x.stride - p->x.pad + (int32_t)index % p->x.kernel;
    *pixel = (size_t)out_y * (size_t)p->x.out + (size_t)out_x;
    if (out_y >= 0 && out_y < p->y.out && out_x >= 0 && out_x < p->x.out) return SATU_OK;
  }
  return satu_fail(err, SATU_BAD_DATA, "index %g at row %d and column %d is out of range", (double)index, y, x);
}

satu_status satu_max_unpool_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_pool_params *p = params;
  const float *in = io->in[0], *indices = io->in[1];
  const size_t image_size = (size_t)p->y.out * (size_t)p->x.out * p->channels;
  memset(io->out[0], 0, p->batch * image_size * sizeof(float));
  for (size_t n = 0; n < p->batch; n++)
    for (int32_t y = 0; y < p->y.in; y++)
      for (int32_t x = 0; x < p->x.in; x++)
        for (size_t c = 0; c < p->channels; c++) {
          size_t pixel = 0;
          SATU_TRY(unpool_target(p, y, x, *indices++, &pixel, err));
          ((float *)io->out[0])[n * image_size + pixel * p->channels + c] = *in++;
        }
  return SATU_OK;
}

const satu_op_methods satu_max_pool_argmax = {.options = &argmax_pool_layout,
                                              .infer = argmax_pool_infer,
                                              .prepare = satu_pool_prepare,
                                              SATU_ON_HOSTS(.work = satu_pool_work)};
const satu_op_methods satu_max_unpool = {
    .options = &argmax_pool_layout,
    .infer = unpool_infer,
    .prepare = unpool_prepare,
};
