// RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR.
#include "ops/nn/resize.h"

#include "ops/elements.h"

static satu_status bilinear_check(void *options, satu_error *err) {
  const satu_resize_options *o = options;
  SATU_REQUIRE(!o->align_corners || !o->half_pixel_centers, err, "align_corners and half_pixel_centers are both set");
  return SATU_OK;
}

static const satu_option bilinear_fields[] = {
    SATU_FIELD(satu_resize_options, align_corners, BOOL, 2, "align_corners"),
    SATU_FIELD(satu_resize_options, half_pixel_centers, BOOL, 3, "half_pixel_centers"),
};
static const satu_options_layout bilinear_layout =
    SATU_LAYOUT(table, satu_resize_options, bilinear_fields, bilinear_check);

static const satu_option nearest_fields[] = {
    SATU_FIELD(satu_resize_options, align_corners, BOOL, 0, "align_corners"),
    SATU_FIELD(satu_resize_options, half_pixel_centers, BOOL, 1, "half_pixel_centers"),
};
static const satu_options_layout nearest_layout = SATU_LAYOUT(table, satu_resize_options, nearest_fields, NULL);

satu_status satu_resize_shape(satu_op_view *op, satu_error *err) {
  const satu_operand *in = &op->in[0], *size = &op->in[1];
  SATU_TRY(satu_expect_rank(in, "the input", 4, 4, err));
  SATU_TRY(satu_expect_types(size, "the size", SATU_I32, err));
  SATU_TRY(satu_expect_elements(size, "the size", 2, err));
  const int64_t height = satu_integer_at(size, 0), width = satu_integer_at(size, 1);
  SATU_REQUIRE(height > 0 && width > 0 && in->dim[1] > 0 && in->dim[2] > 0, err,
               "an input of shape %s cannot be resized to %lldx%lld", satu_shape_text(in).text, (long long)height,
               (long long)width);
  return satu_set_shape(&op->out[0], 4, (int64_t[]){in->dim[0], height, width, in->dim[3]}, err);
}

static satu_status resize_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_same_steps(&op->in[0], &op->out[0], err));
  return satu_resize_shape(op, err);
}

static satu_status resize_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *in = &op->in[0], *out = &op->out[0];
  SATU_NEW_PARAMS(satu_resize_params, p, op, 0, err);
  p->batch = (size_t)in->dim[0];
  p->channels = (size_t)in->dim[3];
  p->element_size = satu_type_size(in->type);
  p->y = (satu_resize_axis){(int32_t)in->dim[1], (int32_t)out->dim[1]};
  p->x = (satu_resize_axis){(int32_t)in->dim[2], (int32_t)out->dim[2]};
  p->options = *(const satu_resize_options *)op->options;
  return SATU_OK;
}

// The lengths whose ratio is the step between outputs.
static satu_resize_axis resize_lengths(satu_resize_axis axis, satu_resize_options options) {
  return options.align_corners && axis.out > 1 ? (satu_resize_axis){axis.in - 1, axis.out - 1} : axis;
}

static size_t resize_inside(satu_resize_axis axis, int64_t position) {
  return (size_t)satu_clamp(position, 0, axis.in - 1);
}

satu_resize_taps satu_bilinear_taps(satu_resize_axis axis, satu_resize_options options, bool fixed_point, int32_t o) {
  const satu_resize_axis lengths = resize_lengths(axis, options);
  if (fixed_point) {
    const int64_t step = (INT64_C(1024) * lengths.in + lengths.out / 2) / lengths.out;
    const int64_t at = o * step + (options.half_pixel_centers ? step / 2 - 512 : 0);
    const size_t low = resize_inside(axis, at / 1024);
    return (satu_resize_taps){
        .low = low, .high = resize_inside(axis, (at + 1023) / 1024), .weight_1024 = at - 1024 * (int64_t)low};
  }
  const float step = (float)lengths.in / (float)lengths.out;
  const float at = options.half_pixel_centers ? ((float)o + 0.5F) * step - 0.5F : (float)o * step;
  const int64_t whole = (int64_t)at;
  const size_t low = resize_inside(axis, whole);
  return (satu_resize_taps){
      .low = low, .high = resize_inside(axis, whole + (at > (float)whole)), .weight = at - (float)low};
}

size_t satu_nearest_source(satu_resize_axis axis, satu_resize_options options, int32_t o) {
  const satu_resize_axis lengths = resize_lengths(axis, options);
  const float at = ((float)o + (options.half_pixel_centers ? 0.5F : 0)) * ((float)lengths.in / (float)lengths.out);
  return resize_inside(axis, options.align_corners ? satu_round_to_int(at) : (int64_t)at);
}

// `at` indexes the four corners: top left, bottom left, top right, bottom right.
SATU_SPECIALISED void bilinear_element(satu_type type, const void *in, const size_t at[4], const satu_resize_taps *y,
                                       const satu_resize_taps *x, void *out, size_t index) {
  if (type == SATU_INT8 || type == SATU_INT16) {
    const int64_t down = y->weight_1024, right = x->weight_1024;
    int64_t sum = 0;
    for (int i = 0; i < 4; i++)
      sum += satu_load_narrow(type, in, at[i]) * (i % 2 ? down : 1024 - down) * (i / 2 ? right : 1024 - right);
    satu_store_narrow(type, out, index, (int32_t)((sum + (sum > 0 ? 1 << 19 : -(1 << 19))) / (1 << 20)));
    return;
  }
  float sum = 0;
  for (int i = 0; i < 4; i++) {
    const float value = type == SATU_FLOAT32 ? ((const float *)in)[at[i]] : (float)satu_load_narrow(type, in, at[i]);
    sum += value * (i % 2 ? y->weight : 1 - y->weight) * (i / 2 ? x->weight : 1 - x->weight);
  }
  if (type == SATU_FLOAT32)
    ((float *)out)[index] = sum;
  else
    satu_store_narrow(type, out, index, (int32_t)(sum + 0.5F));
}

SATU_SPECIALISED void bilinear_batch(satu_type type, const satu_resize_params *p, const satu_buffers *io) {
  const bool fixed_point = type == SATU_INT8 || type == SATU_INT16;
  const size_t row = (size_t)p->x.in * p->channels;
  size_t index = 0;
  for (size_t n = 0; n < p->batch; n++)
    for (int32_t out_y = 0; out_y < p->y.out; out_y++) {
      const satu_resize_taps y = satu_bilinear_taps(p->y, p->options, fixed_point, out_y);
      const size_t top = (n * (size_t)p->y.in + y.low) * row, bottom = (n * (size_t)p->y.in + y.high) * row;
      for (int32_t out_x = 0; out_x < p->x.out; out_x++) {
        const satu_resize_taps x = satu_bilinear_taps(p->x, p->options, fixed_point, out_x);
        for (size_t c = 0; c < p->channels; c++) {
          const size_t left = x.low * p->channels + c, right = x.high * p->channels + c;
          const size_t at[4] = {top + left, bottom + left, top + right, bottom + right};
          bilinear_element(type, io->in[0], at, &y, &x, io->out[0], index++);
        }
      }
    }
}

SATU_SPECIALISED_RUN(satu_resize_bilinear_run_f32, bilinear_batch, SATU_FLOAT32)
SATU_SPECIALISED_RUN(satu_resize_bilinear_run_i8, bilinear_batch, SATU_INT8)
SATU_SPECIALISED_RUN(satu_resize_bilinear_run_u8, bilinear_batch, SATU_UINT8)
SATU_SPECIALISED_RUN(satu_resize_bilinear_run_i16, bilinear_batch, SATU_INT16)

satu_status satu_resize_nearest_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_resize_params *p = params;
  const size_t pixel = p->channels * p->element_size;
  uint8_t *out = io->out[0];
  for (size_t n = 0; n < p->batch; n++)
    for (int32_t y = 0; y < p->y.out; y++) {
      const size_t in_y = n * (size_t)p->y.in + satu_nearest_source(p->y, p->options, y);
      const uint8_t *row = (const uint8_t *)io->in[0] + in_y * (size_t)p->x.in * pixel;
      for (int32_t x = 0; x < p->x.out; x++, out += pixel)
        memcpy(out, row + satu_nearest_source(p->x, p->options, x) * pixel, pixel);
    }
  return SATU_OK;
}

const satu_op_methods satu_resize_bilinear = {
    .options = &bilinear_layout,
    .infer = resize_infer,
    .prepare = resize_prepare,
};
const satu_op_methods satu_resize_nearest = {
    .options = &nearest_layout,
    .infer = resize_infer,
    .prepare = resize_prepare,
};
