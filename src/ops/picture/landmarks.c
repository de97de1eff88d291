// Version 2 of MediaPipe's three operators that zoom in on part of a face. Landmarks2TransformMatrix frames some
// landmarks, TransformTensorBilinear cuts that frame out of a feature map, and TransformLandmarks takes what is found
// there back to the picture. A matrix is 4x4 and row-major, and maps (x, y, z, 1) of the frame to the picture.
#include <math.h>

#include "ops/picture/sample.h"
#include "wire/flexbuffer.h"

enum { LANDMARKS_MATRIX = 16, LANDMARKS_Y_ROW = 4, LANDMARKS_SHIFT = 3 };

typedef struct {
  int32_t height, width;        // Of the frame, in its own pixels.
  int32_t left, right;          // The line through these two landmarks
  float angle;                  // is to have this angle in the frame.
  float x_scale, y_scale;       // The frame's size over that of the box around the landmarks.
  int32_t version_1_dimensions; // Only version 1 states them.
  satu_flex_list framed;
} landmarks_options;

static satu_status satu_read_landmarks_options(const satu_options_layout *layout, const satu_schema_operator *source,
                                               void *options, satu_error *err) {
  satu_flex_map map;
  SATU_TRY(satu_flex_open(source->custom_options, &map, err));
  ((landmarks_options *)options)->framed = satu_flex_integers(&map, "subset_idxs");
  return satu_read_map_options(layout, source, options, err);
}

static satu_status landmarks_check_version(void *options, satu_error *err) {
  if (((const landmarks_options *)options)->version_1_dimensions == 0) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "only its version 2 is implemented");
}

static satu_status landmarks_check_frame(void *options, satu_error *err) {
  const landmarks_options *o = options;
  if (o->height > 0 && o->width > 0) return landmarks_check_version(options, err);
  return satu_fail(err, SATU_UNSUPPORTED,
                   "only its version 2 is implemented, which states the output's height and width");
}

static const satu_option landmarks_fields[] = {
    SATU_KEY(landmarks_options, height, INT32, "output_height"),
    SATU_KEY(landmarks_options, width, INT32, "output_width"),
    SATU_KEY(landmarks_options, left, INT32, "left_rotation_idx"),
    SATU_KEY(landmarks_options, right, INT32, "right_rotation_idx"),
    SATU_KEY(landmarks_options, angle, FLOAT, "target_rotation_radians"),
    SATU_KEY(landmarks_options, x_scale, FLOAT, "scale_x"),
    SATU_KEY(landmarks_options, y_scale, FLOAT, "scale_y"),
    SATU_KEY(landmarks_options, version_1_dimensions, INT32, "dimensions"),
};
static const satu_options_layout landmarks_frame_layout =
    SATU_LAYOUT(landmarks, landmarks_options, landmarks_fields, landmarks_check_frame);
static const satu_options_layout landmarks_transform_layout =
    SATU_LAYOUT(map, landmarks_options, landmarks_fields, landmarks_check_version);

typedef struct {
  int32_t height, width, left, right;
  float angle, x_scale, y_scale;
  size_t count;
  int32_t framed[];
} landmarks_frame_params;
SATU_FLEXIBLE_RECORD(landmarks_frame_params, SATU_ENDS_IN(int32_t, framed),
                     SATU_OF(int32_t, height, width, left, right), SATU_OF(float, angle, x_scale, y_scale),
                     SATU_OF(size_t, count));

static satu_status landmarks_frame_infer(satu_op_view *op, satu_error *err) {
  const landmarks_options *o = op->options;
  const satu_operand *x = &op->in[0];
  SATU_TRY(satu_expect_shape(x, "the landmark tensor", 3, (int64_t[]){1, x->dim[1], 3}, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  SATU_REQUIRE(o->framed.items.count > 0, err, "it frames no landmarks");
  for (size_t i = 0; i < o->framed.items.count + 2; i++) {
    const int64_t index = i >= 2 ? satu_flex_item(o->framed, i - 2) : i == 0 ? o->left : o->right;
    SATU_REQUIRE(index >= 0 && index < x->dim[1], err, "it names landmark %lld of %lld", (long long)index,
                 (long long)x->dim[1]);
  }
  return satu_set_shape(&op->out[0], 3, (int64_t[]){1, 4, 4}, err);
}

static satu_status landmarks_frame_prepare(satu_op_view *op, satu_error *err) {
  const landmarks_options *o = op->options;
  SATU_NEW_PARAMS(landmarks_frame_params, p, op, o->framed.items.count * sizeof(int32_t), err);
  *p = (landmarks_frame_params){.height = o->height,
                                .width = o->width,
                                .left = o->left,
                                .right = o->right,
                                .angle = o->angle,
                                .x_scale = o->x_scale,
                                .y_scale = o->y_scale,
                                .count = o->framed.items.count};
  for (size_t i = 0; i < p->count; i++) p->framed[i] = (int32_t)satu_flex_item(o->framed, i);
  return SATU_OK;
}

satu_status satu_frame_landmarks_run(const void *params, const satu_buffers *io, satu_error *err) {
  const landmarks_frame_params *p = params;
  const float(*points)[3] = (const float(*)[3])io->in[0];
  const float *left = points[p->left], *right = points[p->right];
  const float turn = p->angle - atan2f(right[1] - left[1], right[0] - left[0]), c = cosf(turn), s = sinf(turn);
  float low[2] = {INFINITY, INFINITY}, high[2] = {-INFINITY, -INFINITY};
  for (size_t i = 0; i < p->count; i++) {
    const float *point = points[p->framed[i]];
    const float turned[] = {c * point[0] - s * point[1], s * point[0] + c * point[1]};
    for (int axis = 0; axis < 2; axis++) {
      low[axis] = satu_min_float(low[axis], turned[axis]);
      high[axis] = satu_max_float(high[axis], turned[axis]);
    }
  }
  // The frame's size and its first corner are found while it is upright, and then turned back.
  const float width = p->x_scale * (high[0] - low[0]), height = p->y_scale * (high[1] - low[1]);
  const float x = (low[0] + high[0] - width) / 2, y = (low[1] + high[1] - height) / 2;
  const float x_step = width / (float)p->width, y_step = height / (float)p->height;
  const float matrix[4][4] = {{c * x_step, s * y_step, 0, c * x + s * y},
                              {-s * x_step, c * y_step, 0, c * y - s * x},
                              {0, 0, 1, 0},
                              {0, 0, 0, 1}};
  memcpy(io->out[0], matrix, sizeof matrix);
  return SATU_OK;
}

static satu_status landmarks_expect_matrix(const satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_types(&op->in[1], "the matrix", SATU_F32, err));
  SATU_TRY(satu_expect_elements(&op->in[1], "the matrix", LANDMARKS_MATRIX, err));
  return satu_expect_types(&op->out[0], "the output", SATU_F32, err);
}

static float landmarks_apply(const float *row, float x, float y) {
  return row[0] * x + row[1] * y + row[LANDMARKS_SHIFT];
}

typedef struct {
  satu_picture_shape in, out;
} landmarks_warp_params;
SATU_RECORD(landmarks_warp_params, SATU_OF(satu_picture_shape, in, out));

static satu_status landmarks_warp_infer(satu_op_view *op, satu_error *err) {
  const landmarks_options *o = op->options;
  const satu_operand *x = &op->in[0];
  SATU_TRY(satu_expect_shape(x, "the input", 4, (int64_t[]){1, x->dim[1], x->dim[2], x->dim[3]}, err));
  SATU_TRY(landmarks_expect_matrix(op, err));
  return satu_set_shape(&op->out[0], 4, (int64_t[]){1, o->height, o->width, x->dim[3]}, err);
}

static satu_status landmarks_warp_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(landmarks_warp_params, p, op, 0, err);
  *p = (landmarks_warp_params){.in = satu_picture_shape_of(&op->in[0]), .out = satu_picture_shape_of(&op->out[0])};
  return SATU_OK;
}

// The matrix is for coordinates in which a pixel's centre is at one half.
satu_status satu_warp_tensor_run(const void *params, const satu_buffers *io, satu_error *err) {
  const landmarks_warp_params *p = params;
  const float *matrix = io->in[1];
  float *out = io->out[0];
  for (size_t row = 0; row < p->out.height; row++)
    for (size_t column = 0; column < p->out.width; column++, out += p->out.channels) {
      const float x = (float)column + 0.5F, y = (float)row + 0.5F;
      satu_sample_picture(&p->in, io->in[0], 0, landmarks_apply(matrix + LANDMARKS_Y_ROW, x, y) - 0.5F,
                          landmarks_apply(matrix, x, y) - 0.5F, 0, out);
    }
  return SATU_OK;
}

typedef struct {
  size_t count, dimensions;
} landmarks_move_params;
SATU_RECORD(landmarks_move_params, SATU_OF(size_t, count, dimensions));

static satu_status landmarks_move_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_REQUIRE(satu_last_dim(x) == 2 || satu_last_dim(x) == 3, err,
               "landmarks of shape %s have neither 2 nor 3 coordinates", satu_shape_text(x).text);
  satu_copy_shape(&op->out[0], x);
  return landmarks_expect_matrix(op, err);
}

static satu_status landmarks_move_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(landmarks_move_params, p, op, 0, err);
  p->dimensions = (size_t)satu_last_dim(&op->in[0]);
  p->count = satu_elements(&op->in[0]) / p->dimensions;
  return SATU_OK;
}

satu_status satu_move_landmarks_run(const void *params, const satu_buffers *io, satu_error *err) {
  const landmarks_move_params *p = params;
  const float *point = io->in[0], *matrix = io->in[1];
  float *out = io->out[0];
  for (size_t i = 0; i < p->count; i++, point += p->dimensions, out += p->dimensions) {
    out[0] = landmarks_apply(matrix, point[0], point[1]);
    out[1] = landmarks_apply(matrix + LANDMARKS_Y_ROW, point[0], point[1]);
    if (p->dimensions == 3) out[2] = point[2];
  }
  return SATU_OK;
}

const satu_op_methods satu_frame_landmarks = {
    .options = &landmarks_frame_layout, .infer = landmarks_frame_infer, .prepare = landmarks_frame_prepare};
const satu_op_methods satu_warp_tensor = {
    .options = &landmarks_frame_layout, .infer = landmarks_warp_infer, .prepare = landmarks_warp_prepare};
const satu_op_methods satu_move_landmarks = {
    .options = &landmarks_transform_layout, .infer = landmarks_move_infer, .prepare = landmarks_move_prepare};
