// TensorFlow's ExtractImagePatches: the pixels under each position of a window, as the channels of one output pixel.
#include "ops/layout/elements.h"
#include "ops/nn/window.h"

static const satu_option patches_fields[] = {SATU_KEY(satu_window_options, padding, PADDING, "padding"),
                                             SATU_KEY_ITEM(satu_window_options, y.kernel, "ksizes", 1),
                                             SATU_KEY_ITEM(satu_window_options, y.stride, "strides", 1),
                                             SATU_KEY_ITEM(satu_window_options, y.dilation, "rates", 1),
                                             SATU_KEY_ITEM(satu_window_options, x.kernel, "ksizes", 2),
                                             SATU_KEY_ITEM(satu_window_options, x.stride, "strides", 2),
                                             SATU_KEY_ITEM(satu_window_options, x.dilation, "rates", 2)};
static const satu_options_layout patches_layout = SATU_LAYOUT(map, satu_window_options, patches_fields, NULL);

typedef struct {
  size_t batch, channels, element_size;
  satu_window_axis y, x;
  satu_element zero;
} patches_params;
SATU_RECORD(patches_params, SATU_OF(size_t, batch, channels, element_size), SATU_OF(satu_window_axis, y, x),
            SATU_OF(satu_element, zero));

static satu_status patches_geometry(const satu_op_view *op, patches_params *p, satu_error *err) {
  const satu_window_options *o = op->options;
  const satu_operand *in = &op->in[0];
  *p = (patches_params){.batch = (size_t)in->dim[0],
                        .channels = (size_t)in->dim[3],
                        .element_size = satu_type_size(in->type),
                        .zero = satu_real_zero(in)};
  SATU_TRY(satu_window_over(&o->y, o->padding, in->dim[1], o->y.kernel, &p->y, err));
  return satu_window_over(&o->x, o->padding, in->dim[2], o->x.kernel, &p->x, err);
}

static satu_status patches_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *in = &op->in[0];
  patches_params p;
  SATU_TRY(satu_expect_rank(in, "the input", 4, 4, err));
  SATU_TRY(satu_expect_passed_on(in, "the input", SATU_PLAIN, &op->out[0], err));
  SATU_TRY(patches_geometry(op, &p, err));
  const int64_t depth = satu_mul_saturated((int64_t)p.y.kernel * p.x.kernel, in->dim[3]);
  return satu_set_shape(&op->out[0], 4, (int64_t[]){in->dim[0], p.y.out, p.x.out, depth}, err);
}

static satu_status patches_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(patches_params, p, op, 0, err);
  return patches_geometry(op, p, err);
}

static uint8_t *patches_copy(const patches_params *p, const uint8_t *picture, int32_t y, int32_t x, uint8_t *out) {
  const size_t pixel = p->channels * p->element_size;
  for (int32_t ky = 0; ky < p->y.kernel; ky++)
    for (int32_t kx = 0; kx < p->x.kernel; kx++, out += pixel) {
      const int32_t row = satu_window_source(&p->y, false, y, ky), column = satu_window_source(&p->x, false, x, kx);
      if (row < 0 || column < 0)
        satu_fill_elements(out, p->channels, p->zero.bytes, p->element_size);
      else
        memcpy(out, picture + ((size_t)row * (size_t)p->x.in + (size_t)column) * pixel, pixel);
    }
  return out;
}

satu_status satu_image_patches_run(const void *params, const satu_buffers *io, satu_error *err) {
  const patches_params *p = params;
  const size_t picture_bytes = (size_t)p->y.in * (size_t)p->x.in * p->channels * p->element_size;
  uint8_t *out = io->out[0];
  for (size_t n = 0; n < p->batch; n++)
    for (int32_t y = 0; y < p->y.out; y++)
      for (int32_t x = 0; x < p->x.out; x++)
        out = patches_copy(p, (const uint8_t *)io->in[0] + n * picture_bytes, y, x, out);
  return SATU_OK;
}

const satu_op_methods satu_image_patches = {
    .options = &patches_layout, .infer = patches_infer, .prepare = patches_prepare};
