// TensorFlow's ResizeBicubic.
#include <math.h>

#include "ops/layout/elements.h"
#include "ops/nn/resize.h"
#include "ops/picture/sample.h"

static const satu_option bicubic_fields[] = {
    SATU_KEY(satu_resize_options, align_corners, BOOL, "align_corners"),
    SATU_KEY(satu_resize_options, half_pixel_centers, BOOL, "half_pixel_centers"),
};
static const satu_options_layout bicubic_layout = SATU_LAYOUT(map, satu_resize_options, bicubic_fields, NULL);

typedef struct {
  satu_picture_shape in, out;
  satu_resize_options options;
} bicubic_params;
SATU_RECORD(bicubic_params, SATU_OF(satu_picture_shape, in, out), SATU_OF(satu_resize_options, options));

typedef struct {
  size_t at[4];
  float weight[4];
} bicubic_taps;

static satu_status bicubic_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  return satu_resize_shape(op, err);
}

static satu_status bicubic_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(bicubic_params, p, op, 0, err);
  p->in = satu_picture_shape_of(&op->in[0]);
  p->out = satu_picture_shape_of(&op->out[0]);
  p->options = *(const satu_resize_options *)op->options;
  op->scratch_bytes = p->in.width * p->in.channels * sizeof(float);
  return SATU_OK;
}

// Keys's cubic convolution kernel at a distance below 2.
static float bicubic_kernel(float a, float x) {
  return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
}

// TensorFlow rounds the position to 1/1024. With half-pixel centres it leaves out taps beyond the edge; without them it
// repeats the edge, and has a sharper kernel.
static bicubic_taps bicubic_taps_at(satu_resize_options options, size_t in, size_t out, size_t o) {
  const bool centred = options.half_pixel_centers, corners = options.align_corners && out > 1;
  const float step = (float)(in - corners) / (float)(out - corners);
  const float at = centred ? ((float)o + 0.5F) * step - 0.5F : (float)o * step;
  const float whole = floorf(at), past = rintf((at - whole) * 1024) / 1024;
  bicubic_taps taps;
  float sum = 0;
  for (int i = 0; i < 4; i++) {
    const int64_t wanted = (int64_t)whole + i - 1, inside = satu_clamp(wanted, 0, (int64_t)in - 1);
    taps.at[i] = (size_t)inside;
    taps.weight[i] =
        centred && inside != wanted ? 0 : bicubic_kernel(centred ? -0.5F : -0.75F, fabsf((float)(i - 1) - past));
    sum += taps.weight[i];
  }
  for (int i = 0; i < 4 && centred && sum != 0; i++) taps.weight[i] /= sum;
  return taps;
}

satu_status satu_resize_bicubic_run(const void *params, const satu_buffers *io, satu_error *err) {
  const bicubic_params *p = params;
  const size_t channels = p->in.channels, length = p->in.width * channels;
  float *line = io->scratch, *out = io->out[0];
  for (size_t row = 0; row < p->out.batch * p->out.height; row++) {
    const bicubic_taps y = bicubic_taps_at(p->options, p->in.height, p->out.height, row % p->out.height);
    const size_t top = row / p->out.height * p->in.height;
    for (size_t i = 0; i < length; i++) {
      line[i] = 0;
      for (int k = 0; k < 4; k++)
        line[i] += y.weight[k] * satu_picture_value(&p->in, io->in[0], (top + y.at[k]) * length + i);
    }
    for (size_t column = 0; column < p->out.width; column++) {
      const bicubic_taps x = bicubic_taps_at(p->options, p->in.width, p->out.width, column);
      for (size_t c = 0; c < channels; c++, out++) {
        *out = 0;
        for (int k = 0; k < 4; k++) *out += x.weight[k] * line[x.at[k] * channels + c];
      }
    }
  }
  return SATU_OK;
}

#if SATU_ON_HOST
static double bicubic_work(const satu_op_view *op) {
  const satu_operand *out = &op->out[0];
  return 4 * (double)out->dim[0] * (double)out->dim[1] * (double)(op->in[0].dim[2] + out->dim[2]) * (double)out->dim[3];
}
#endif

const satu_op_methods satu_resize_bicubic = {.options = &bicubic_layout,
                                             .infer = bicubic_infer,
                                             .prepare = bicubic_prepare,
                                             SATU_ON_HOSTS(.work = bicubic_work)};
