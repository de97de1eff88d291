// BUCKETIZE: for each element, the number of boundaries that do not exceed it.
#include "ops/unary/bucketize.h"

typedef struct {
  satu_vector boundaries;
} bucketize_options;

static satu_status bucketize_check(void *options, satu_error *err) {
  const bucketize_options *o = options;
  for (size_t i = 1; i < o->boundaries.count; i++) {
    const float before = satu_read_f32(o->boundaries.data, i - 1), after = satu_read_f32(o->boundaries.data, i);
    SATU_REQUIRE(before <= after, err, "the boundaries are not sorted: %g follows %g", (double)after, (double)before);
  }
  return SATU_OK;
}

static const satu_option bucketize_fields[] = {SATU_FIELD(bucketize_options, boundaries, FLOATS, 0, "boundaries")};
static const satu_options_layout bucketize_layout =
    SATU_LAYOUT(table, bucketize_options, bucketize_fields, bucketize_check);

static satu_status bucketize_infer(satu_op_view *op, satu_error *err) {
  satu_copy_shape(&op->out[0], &op->in[0]);
  return satu_expect_types(&op->out[0], "the output", SATU_I32, err);
}

static satu_status bucketize_prepare(satu_op_view *op, satu_error *err) {
  const satu_vector *boundaries = &((const bucketize_options *)op->options)->boundaries;
  SATU_NEW_PARAMS(satu_bucketize_params, p, op, boundaries->count * sizeof(float), err);
  p->count = satu_elements(&op->in[0]);
  p->boundary_count = boundaries->count;
  p->type = op->in[0].type;
  for (size_t i = 0; i < boundaries->count; i++) p->boundaries[i] = satu_read_f32(boundaries->data, i);
  return SATU_OK;
}

// Integers are rounded to float32 first, as in TensorFlow.
static double bucketize_load(satu_type type, const void *x, size_t i) {
  if (type == SATU_FLOAT64) return satu_read_f64(x, i);
  return type == SATU_FLOAT32 ? satu_read_f32(x, i) : (float)satu_read_integer(type, x, i);
}

satu_status satu_bucketize_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_bucketize_params *p = params;
  int32_t *y = io->out[0];
  for (size_t i = 0; i < p->count; i++) {
    const double value = bucketize_load(p->type, io->in[0], i);
    size_t low = 0, high = p->boundary_count;
    while (low < high) {
      const size_t middle = (low + high) / 2;
      if (value < p->boundaries[middle])
        high = middle;
      else
        low = middle + 1;
    }
    y[i] = (int32_t)low;
  }
  return SATU_OK;
}

const satu_op_methods satu_bucketize_op = {
    .options = &bucketize_layout,
    .infer = bucketize_infer,
    .prepare = bucketize_prepare,
};
