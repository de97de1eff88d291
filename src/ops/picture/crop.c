// TensorFlow's CropAndResize: boxes of a batch of pictures, each sampled at the same number of points.
#include <math.h>

#include "ops/layout/indices.h"
#include "ops/picture/sample.h"

enum { CROP_PICTURES, CROP_BOXES, CROP_SOURCES, CROP_SIZE };

typedef struct {
  bool nearest;
  float outside;
} crop_options;
SATU_RECORD(crop_options, SATU_OF(bool, nearest), SATU_OF(float, outside));

static const satu_option crop_fields[] = {SATU_KEY(crop_options, nearest, BOOL, "method"),
                                          SATU_KEY(crop_options, outside, FLOAT, "extrapolation_value")};
static const satu_options_layout crop_layout = SATU_LAYOUT(map, crop_options, crop_fields, NULL);

typedef struct {
  satu_picture_shape in, out;
  crop_options options;
} crop_params;
SATU_RECORD(crop_params, SATU_OF(satu_picture_shape, in, out), SATU_OF(crop_options, options));

static satu_status crop_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[CROP_PICTURES], *boxes = &op->in[CROP_BOXES], *size = &op->in[CROP_SIZE];
  SATU_TRY(satu_expect_rank(x, "the input", 4, 4, err));
  SATU_TRY(satu_expect_types(boxes, "the boxes", SATU_F32, err));
  SATU_TRY(satu_expect_shape(boxes, "the box tensor", 2, (int64_t[]){boxes->dim[0], 4}, err));
  SATU_TRY(satu_expect_types(&op->in[CROP_SOURCES], "the boxes' pictures", SATU_I32, err));
  SATU_TRY(satu_expect_elements(&op->in[CROP_SOURCES], "the list of the boxes' pictures", (size_t)boxes->dim[0], err));
  SATU_TRY(satu_expect_list(size, "the size", 2, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  const int64_t dims[] = {boxes->dim[0], satu_integer_at(size, 0), satu_integer_at(size, 1), x->dim[3]};
  return satu_set_shape(&op->out[0], 4, dims, err);
}

static satu_status crop_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(crop_params, p, op, 0, err);
  p->in = satu_picture_shape_of(&op->in[CROP_PICTURES]);
  p->out = satu_picture_shape_of(&op->out[0]);
  p->options = *(const crop_options *)op->options;
  return SATU_OK;
}

// Where point `i` of `count` lies between two edges, which are fractions of the way from the first pixel to the last.
static float crop_position(const crop_params *p, float begin, float end, size_t pixels, size_t i, size_t count) {
  const float last = (float)pixels - 1;
  const float at =
      count > 1 ? begin * last + (float)i * ((end - begin) * last / (float)(count - 1)) : 0.5F * (begin + end) * last;
  return p->options.nearest && at >= 0 && at <= last ? roundf(at) : at;
}

satu_status satu_crop_and_resize_run(const void *params, const satu_buffers *io, satu_error *err) {
  const crop_params *p = params;
  float *out = io->out[0];
  for (size_t n = 0, picture; n < p->out.batch; n++) {
    const float *box = (const float *)io->in[CROP_BOXES] + 4 * n;
    SATU_TRY(satu_read_index(SATU_INT32, io->in[CROP_SOURCES], n, p->in.batch, &picture, err));
    for (size_t row = 0; row < p->out.height; row++) {
      const float y = crop_position(p, box[0], box[2], p->in.height, row, p->out.height);
      for (size_t column = 0; column < p->out.width; column++, out += p->out.channels)
        satu_sample_picture(&p->in, io->in[CROP_PICTURES], picture, y,
                            crop_position(p, box[1], box[3], p->in.width, column, p->out.width), p->options.outside,
                            out);
    }
  }
  return SATU_OK;
}

const satu_op_methods satu_crop_and_resize = {.options = &crop_layout, .infer = crop_infer, .prepare = crop_prepare};
