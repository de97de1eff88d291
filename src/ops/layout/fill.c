// FILL, ZEROS_LIKE, ONE_HOT and RANGE: tensors made from a few scalars.
#include <math.h>

#include "ops/layout/elements.h"

typedef struct {
  satu_type type;
  size_t count;
  satu_element zero; // For ZEROS_LIKE.
} fill_params;
SATU_RECORD(fill_params, SATU_OF(satu_type, type), SATU_OF(size_t, count), SATU_OF(satu_element, zero));

static void fill_append(satu_appender *out, const void *value, size_t count) {
  for (size_t i = 0; i < count; i++) satu_append(out, value, 0, 1);
}

static satu_status fill_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *value = &op->in[1];
  satu_operand *out = &op->out[0];
  SATU_TRY(satu_expect_passed_on(value, "the value", SATU_MOVABLE, out, err));
  SATU_TRY(satu_expect_elements(value, "the value", 1, err));
  SATU_TRY(satu_shape_from_values(&op->in[0], out, err));
  op->family = (satu_family)out->type;
  if (out->type != SATU_STRING) return SATU_OK;
  satu_appender measure;
  SATU_TRY(satu_measure_begin(out, &measure, err));
  measure.repeats = satu_elements(out);
  satu_append(&measure, value->data, 0, 1);
  return satu_measure_end(&measure, out, err);
}

static satu_status fill_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(fill_params, p, op, 0, err);
  *p = (fill_params){.type = op->out[0].type, .count = satu_elements(&op->out[0]), .zero = satu_real_zero(&op->out[0])};
  return SATU_OK;
}

satu_status satu_fill_run(const void *params, const satu_buffers *io, satu_error *err) {
  const fill_params *p = params;
  satu_fill_elements(io->out[0], p->count, io->in[1], satu_type_size(p->type));
  return SATU_OK;
}

satu_status satu_fill_run_packed(const void *params, const satu_buffers *io, satu_error *err) {
  const fill_params *p = params;
  satu_appender out = satu_appender_start(p->type, io->out[0], p->count);
  fill_append(&out, io->in[1], p->count);
  return SATU_OK;
}

static satu_status zeros_like_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_same_type(&op->in[0], "the input", SATU_PLAIN, &op->out[0], err));
  satu_copy_shape(&op->out[0], &op->in[0]);
  return SATU_OK;
}

satu_status satu_zeros_like_run(const void *params, const satu_buffers *io, satu_error *err) {
  const fill_params *p = params;
  satu_fill_elements(io->out[0], p->count, p->zero.bytes, satu_type_size(p->type));
  return SATU_OK;
}

typedef struct {
  satu_type index_type;
  size_t outer, depth, inner, element_size;
} one_hot_params;
SATU_RECORD(one_hot_params, SATU_OF(satu_type, index_type), SATU_OF(size_t, outer, depth, inner, element_size));

typedef struct {
  int32_t axis;
} one_hot_options;

static const satu_option one_hot_fields[] = {SATU_FIELD(one_hot_options, axis, INT32, 0, "axis")};
static const satu_options_layout one_hot_layout = SATU_LAYOUT(table, one_hot_options, one_hot_fields, NULL);

static satu_status one_hot_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *indices = &op->in[0], *depth = &op->in[1];
  int axis;
  SATU_TRY(satu_expect_types(indices, "the indices", SATU_INDICES | SATU_U8, err));
  SATU_TRY(satu_expect_types(depth, "the depth", SATU_INDICES, err));
  SATU_TRY(satu_expect_elements(depth, "the depth", 1, err));
  for (int i = 2; i < 4; i++) {
    const char *what = i == 2 ? "the on value" : "the off value";
    SATU_TRY(satu_expect_passed_on(&op->in[i], what, SATU_PLAIN, &op->out[0], err));
    SATU_TRY(satu_expect_elements(&op->in[i], what, 1, err));
  }
  SATU_TRY(satu_resolve_axis(((const one_hot_options *)op->options)->axis, indices->rank + 1, &axis, err));
  int64_t dims[SATU_MAX_RANK + 1] = {0};
  for (int i = 0; i <= indices->rank; i++)
    dims[i] = i == axis ? satu_integer_at(depth, 0) : indices->dim[i - (i > axis)];
  op->family = (satu_family)op->out[0].type;
  return satu_set_shape(&op->out[0], indices->rank + 1, dims, err);
}

static satu_status one_hot_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *out = &op->out[0];
  int axis;
  SATU_TRY(satu_resolve_axis(((const one_hot_options *)op->options)->axis, out->rank, &axis, err));
  SATU_NEW_PARAMS(one_hot_params, p, op, 0, err);
  *p = (one_hot_params){.index_type = op->in[0].type,
                        .outer = satu_dims_product(out, 0, axis),
                        .depth = (size_t)out->dim[axis],
                        .inner = satu_dims_product(out, axis + 1, out->rank),
                        .element_size = satu_type_size(out->type)};
  return SATU_OK;
}

// An index out of range is no error: it leaves every position off.
satu_status satu_one_hot_run(const void *params, const satu_buffers *io, satu_error *err) {
  const one_hot_params *p = params;
  satu_fill_elements(io->out[0], p->outer * p->depth * p->inner, io->in[3], p->element_size);
  for (size_t i = 0; i < p->outer * p->inner; i++) {
    const int64_t index = satu_read_integer(p->index_type, io->in[0], i);
    if (index < 0 || index >= (int64_t)p->depth) continue;
    const size_t at = (i / p->inner * p->depth + (size_t)index) * p->inner + i % p->inner;
    memcpy((uint8_t *)io->out[0] + at * p->element_size, io->in[2], p->element_size);
  }
  return SATU_OK;
}

static satu_status range_count_integers(const satu_operand *in, int64_t *count, satu_error *err) {
  const int64_t start = satu_integer_at(&in[0], 0), limit = satu_integer_at(&in[1], 0);
  const int64_t delta = satu_integer_at(&in[2], 0);
  SATU_REQUIRE(delta > 0 ? start <= limit : delta < 0 && start >= limit, err,
               "steps of %lld do not lead from %lld to %lld", (long long)delta, (long long)start, (long long)limit);
  const uint64_t distance = delta > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
  const uint64_t step = delta > 0 ? (uint64_t)delta : -(uint64_t)delta;
  const uint64_t steps = distance / step + (distance % step != 0);
  *count = steps > INT64_MAX ? INT64_MAX : (int64_t)steps;
  return SATU_OK;
}

static satu_status range_count_floats(const satu_operand *in, int64_t *count, satu_error *err) {
  const float start = satu_read_f32(in[0].data, 0), limit = satu_read_f32(in[1].data, 0);
  const float delta = satu_read_f32(in[2].data, 0);
  SATU_REQUIRE(delta > 0 ? start <= limit : delta < 0 && start >= limit, err, "steps of %g do not lead from %g to %g",
               (double)delta, (double)start, (double)limit);
  const float steps = ceilf((limit - start) / delta);
  *count = steps < 0x1p62F ? (int64_t)steps : INT64_MAX;
  return SATU_OK;
}

static satu_status range_infer(satu_op_view *op, satu_error *err) {
  static const char *const names[] = {"the start", "the limit", "the step"};
  for (int i = 0; i < 3; i++) {
    SATU_TRY(satu_expect_passed_on(&op->in[i], names[i], SATU_F32 | SATU_I32 | SATU_I64, &op->out[0], err));
    SATU_TRY(satu_expect_elements(&op->in[i], names[i], 1, err));
  }
  int64_t count;
  SATU_TRY((op->out[0].type == SATU_FLOAT32 ? range_count_floats : range_count_integers)(op->in, &count, err));
  return satu_set_shape(&op->out[0], 1, &count, err);
}

// A running sum, as in LiteRT, whose rounding a product would not reproduce.
satu_status satu_range_run_f32(const void *params, const satu_buffers *io, satu_error *err) {
  const fill_params *p = params;
  float *out = io->out[0];
  const float delta = satu_read_f32(io->in[2], 0);
  out[0] = satu_read_f32(io->in[0], 0);
  for (size_t i = 1; i < p->count; i++) out[i] = out[i - 1] + delta;
  return SATU_OK;
}

satu_status satu_range_run_integer(const void *params, const satu_buffers *io, satu_error *err) {
  const fill_params *p = params;
  const uint64_t delta = (uint64_t)satu_read_integer(p->type, io->in[2], 0);
  uint64_t value = (uint64_t)satu_read_integer(p->type, io->in[0], 0);
  for (size_t i = 0; i < p->count; i++, value += delta) {
    if (p->type == SATU_INT32)
      ((int32_t *)io->out[0])[i] = (int32_t)value;
    else
      ((int64_t *)io->out[0])[i] = (int64_t)value;
  }
  return SATU_OK;
}

const satu_op_methods satu_fill = {.infer = fill_infer, .prepare = fill_prepare};
const satu_op_methods satu_zeros_like = {.infer = zeros_like_infer, .prepare = fill_prepare};
const satu_op_methods satu_one_hot = {.options = &one_hot_layout, .infer = one_hot_infer, .prepare = one_hot_prepare};
const satu_op_methods satu_range = {.infer = range_infer, .prepare = fill_prepare};
