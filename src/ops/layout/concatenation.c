// CONCATENATION, and PACK, which concatenates along a new axis.
#include "ops/layout/concatenation.h"

#include "ops/describe.h"
#include "ops/layout/strided.h"

static const satu_option concatenation_fields[] = {
    SATU_FIELD(satu_concatenation_options, axis, INT32, 0, "axis"),
    SATU_CLAMP_FIELD(satu_concatenation_options, 1),
};
static const satu_options_layout concatenation_layout =
    SATU_LAYOUT(table, satu_concatenation_options, concatenation_fields, NULL);

static const satu_option pack_fields[] = {
    SATU_IMPLIED(INPUT_COUNT, 0, "values_count"),
    SATU_FIELD(satu_concatenation_options, axis, INT32, 1, "axis"),
};
static const satu_options_layout pack_layout = SATU_LAYOUT(table, satu_concatenation_options, pack_fields, NULL);

static bool concatenation_rescales(const satu_operand *x, const satu_operand *out) {
  return (SATU_SET(out->type) & (SATU_SCALABLE | SATU_I4 | SATU_U4)) && x->quant.count == 1 && out->quant.count == 1 &&
         !satu_same_encoding(x, out);
}

static satu_status concatenation_check_types(const satu_op_view *op, satu_error *err) {
  const satu_operand *out = &op->out[0];
  if (((const satu_concatenation_options *)op->options)->activation != SATU_ACTIVATION_NONE) {
    SATU_TRY(satu_expect_types(out, "an output with an activation", SATU_F32 | SATU_SCALABLE, err));
    if (out->type != SATU_FLOAT32 && out->quant.count > 0) SATU_TRY(satu_expect_quantized(out, "the output", err));
  }
  for (int i = 0; i < op->in_count; i++) {
    SATU_TRY(satu_expect_same_type(&op->in[i], "an input", SATU_MOVABLE, out, err));
    if (!concatenation_rescales(&op->in[i], out)) {
      SATU_TRY(satu_expect_quantized_alike(&op->in[i], "an input", out, err));
      continue;
    }
    SATU_TRY(satu_expect_types(out, "an output with another scale than its input", SATU_SCALABLE, err));
    SATU_TRY(satu_expect_quantized(&op->in[i], "an input", err));
    SATU_TRY(satu_expect_quantized(out, "the output", err));
  }
  return SATU_OK;
}

// The output has its shape already. It may be empty if it holds strings, whose header must still be written.
static size_t concatenation_rows(const satu_op_view *op) {
  if (satu_elements(&op->out[0]) == 0) return 1;
  const int axis = ((const satu_concatenation_options *)op->options)->axis;
  return satu_dims_product(&op->out[0], 0, axis < 0 ? axis + op->out[0].rank : axis);
}

static satu_status concatenation_measure(satu_op_view *op, satu_error *err) {
  if (op->out[0].type != SATU_STRING) return SATU_OK;
  satu_appender measure;
  SATU_TRY(satu_measure_begin(&op->out[0], &measure, err));
  for (int i = 0; i < op->in_count; i++) satu_append(&measure, op->in[i].data, 0, satu_elements(&op->in[i]));
  return satu_measure_end(&measure, &op->out[0], err);
}

// Scalars join as vectors of one element.
static satu_status concatenation_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *first = &op->in[0];
  const int rank = (int)satu_max(first->rank, 1);
  int axis;
  SATU_TRY(concatenation_check_types(op, err));
  SATU_TRY(satu_resolve_axis(((const satu_concatenation_options *)op->options)->axis, rank, &axis, err));
  int64_t dims[SATU_MAX_RANK];
  memcpy(dims, first->dim, sizeof dims);
  dims[axis] = 0;
  for (int i = 0; i < op->in_count; i++) {
    satu_operand x = op->in[i];
    dims[axis] += x.rank == 0 ? 1 : x.dim[axis];
    x.dim[axis] = first->dim[axis];
    SATU_REQUIRE(satu_same_shape(&x, first), err, "inputs 0 and %d have shapes %s and %s, which do not join on axis %d",
                 i, satu_shape_text(first).text, satu_shape_text(&op->in[i]).text, axis);
  }
  SATU_TRY(satu_set_shape(&op->out[0], rank, dims, err));
  return concatenation_measure(op, err);
}

static satu_status pack_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *first = &op->in[0];
  int axis;
  SATU_TRY(concatenation_check_types(op, err));
  SATU_TRY(satu_resolve_axis(((const satu_concatenation_options *)op->options)->axis, first->rank + 1, &axis, err));
  for (int i = 1; i < op->in_count; i++)
    SATU_REQUIRE(satu_same_shape(&op->in[i], first), err, "inputs 0 and %d have the different shapes %s and %s", i,
                 satu_shape_text(first).text, satu_shape_text(&op->in[i]).text);
  int64_t dims[SATU_MAX_RANK + 1] = {0};
  for (int i = 0; i <= first->rank; i++) dims[i] = i == axis ? op->in_count : first->dim[i - (i > axis)];
  SATU_TRY(satu_set_shape(&op->out[0], first->rank + 1, dims, err));
  return concatenation_measure(op, err);
}

static satu_status concatenation_prepare(satu_op_view *op, satu_error *err) {
  const satu_activation activation = ((const satu_concatenation_options *)op->options)->activation;
  const satu_operand *out = &op->out[0];
  SATU_NEW_PARAMS(satu_concatenation_params, p, op, (size_t)op->in_count * sizeof(satu_concatenation_part), err);
  p->type = out->type;
  p->rows = concatenation_rows(op);
  p->copies_only = activation == SATU_ACTIVATION_NONE;
  p->bounds = satu_activation_bounds(activation, out);
  p->zero_point = satu_zero_point(out, 0);
  p->part_count = op->in_count;
  for (int i = 0; i < op->in_count; i++) {
    const satu_operand *x = &op->in[i];
    satu_concatenation_part *part = &p->parts[i];
    *part = (satu_concatenation_part){
        .offset = p->span, .span = satu_elements(x) / p->rows, .rescaled = concatenation_rescales(x, out)};
    p->span += part->span;
    if (!part->rescaled) continue;
    p->copies_only = false;
    part->scale = satu_scale(x, 0) * (1 / satu_scale(out, 0));
    part->bias = (float)-satu_zero_point(x, 0) * part->scale;
  }
  for (int i = 0; i < op->in_count; i++)
    if (p->copies_only && p->parts[i].span == p->span && !satu_is_packed(p->type)) op->view_of = i;
  return SATU_OK;
}

static void concatenation_copy_part(const satu_concatenation_params *p, int index, const satu_buffers *io) {
  const satu_concatenation_part *part = &p->parts[index];
  satu_strided plan = satu_strided_start(p->type);
  satu_strided_add(&plan, part->span, 1, 1);
  satu_strided_add(&plan, p->rows, (ptrdiff_t)part->span, (ptrdiff_t)p->span);
  satu_strided_skip(&plan, 0, (ptrdiff_t)part->offset);
  satu_strided_copy(&plan, io->in[index], io->out[0]);
}

satu_status satu_concatenation_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_concatenation_params *p = params;
  for (int i = 0; i < p->part_count; i++) concatenation_copy_part(p, i, io);
  if (p->copies_only) return SATU_OK;
  float *out = io->out[0]; // Of these types only float32 takes an activation.
  for (size_t i = 0; i < p->rows * p->span; i++) out[i] = satu_bound_float(out[i], &p->bounds);
  return SATU_OK;
}

static int32_t concatenation_convert(const satu_concatenation_params *p, const satu_concatenation_part *part,
                                     int64_t value) {
  if (part->rescaled) value = (int64_t)satu_round_to_int((float)value * part->scale + part->bias) + p->zero_point;
  return satu_bound_stored(value, &p->bounds);
}

static void concatenation_convert_part(const satu_concatenation_params *p, int index, const satu_buffers *io) {
  const satu_concatenation_part *part = &p->parts[index];
  if (p->type == SATU_INT16) {
    const int16_t *in = io->in[index];
    for (size_t row = 0; row < p->rows; row++) {
      int16_t *out = (int16_t *)io->out[0] + row * p->span + part->offset;
      for (size_t i = 0; i < part->span; i++) out[i] = (int16_t)concatenation_convert(p, part, *in++);
    }
    return;
  }
  uint8_t table[256];
  for (int i = 0; i < 256; i++)
    table[i] = (uint8_t)concatenation_convert(p, part, p->type == SATU_INT8 ? (int8_t)i : i);
  const uint8_t *in = io->in[index];
  for (size_t row = 0; row < p->rows; row++) {
    uint8_t *out = (uint8_t *)io->out[0] + row * p->span + part->offset;
    for (size_t i = 0; i < part->span; i++) out[i] = table[*in++];
  }
}

satu_status satu_concatenation_run_quantized(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_concatenation_params *p = params;
  const bool clamps = p->bounds.stored_low > satu_type_min(p->type) || p->bounds.stored_high < satu_type_max(p->type);
  for (int i = 0; i < p->part_count; i++) {
    if (clamps || p->parts[i].rescaled)
      concatenation_convert_part(p, i, io);
    else
      concatenation_copy_part(p, i, io);
  }
  return SATU_OK;
}

satu_status satu_concatenation_run_packed(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_concatenation_params *p = params;
  satu_appender out = satu_appender_start(p->type, io->out[0], p->rows * p->span);
  for (size_t row = 0; row < p->rows; row++)
    for (int i = 0; i < p->part_count; i++) satu_append(&out, io->in[i], row * p->parts[i].span, p->parts[i].span);
  return SATU_OK;
}

#if SATU_ON_HOST
static void concatenation_describe(const satu_op_view *op, satu_description *description) {
  satu_describe_activation(op, description);
  satu_describe(description, "outer", (double)((const satu_concatenation_params *)op->params)->rows);
}
#endif

const satu_op_methods satu_concatenation = {.options = &concatenation_layout,
                                            .infer = concatenation_infer,
                                            .prepare = concatenation_prepare,
                                            SATU_ON_HOSTS(.describe = concatenation_describe)};
const satu_op_methods satu_pack = {.options = &pack_layout,
                                   .infer = pack_infer,
                                   .prepare = concatenation_prepare,
                                   SATU_ON_HOSTS(.describe = concatenation_describe)};
