// Reading a picture between its pixels, for the operators that crop and warp.
#ifndef SATU_OPS_PICTURE_SAMPLE_H
#define SATU_OPS_PICTURE_SAMPLE_H

#include "ops/elements.h"

// [batch, height, width, channels], of float32 or an integer type.
typedef struct {
  size_t batch, height, width, channels;
  satu_type type;
} satu_picture_shape;
SATU_RECORD(satu_picture_shape, SATU_OF(size_t, batch, height, width, channels), SATU_OF(satu_type, type));

static inline satu_picture_shape satu_picture_shape_of(const satu_operand *x) {
  return (satu_picture_shape){.batch = (size_t)x->dim[0],
                              .height = (size_t)x->dim[1],
                              .width = (size_t)x->dim[2],
                              .channels = (size_t)x->dim[3],
                              .type = x->type};
}

static inline float satu_picture_value(const satu_picture_shape *shape, const void *data, size_t index) {
  if (shape->type == SATU_FLOAT32) return ((const float *)data)[index];
  return (float)satu_load_integer(shape->type, data, index);
}

// Writes the channels at (y, x) of one picture of the batch, by bilinear interpolation. Beyond the centres of the outer
// pixels, or at NaN, they are all `outside`.
static inline void satu_sample_picture(const satu_picture_shape *shape, const void *data, size_t picture, float y,
                                       float x, float outside, float *out) {
  if (!(y >= 0 && (double)y <= (double)shape->height - 1 && x >= 0 && (double)x <= (double)shape->width - 1)) {
    for (size_t c = 0; c < shape->channels; c++) out[c] = outside;
    return;
  }
  const size_t top = (size_t)y, left = (size_t)x;
  const float down = y - (float)top, across = x - (float)left;
  const size_t first = ((picture * shape->height + top) * shape->width + left) * shape->channels;
  const size_t below = down > 0 ? shape->width * shape->channels : 0, beside = across > 0 ? shape->channels : 0;
  for (size_t c = 0; c < shape->channels; c++) {
    float lines[2];
    for (size_t i = 0; i < 2; i++) {
      const float near = satu_picture_value(shape, data, first + i * below + c);
      lines[i] = near + (satu_picture_value(shape, data, first + i * below + beside + c) - near) * across;
    }
    out[c] = lines[0] + (lines[1] - lines[0]) * down;
  }
}

#endif
