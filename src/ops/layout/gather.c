// GATHER, GATHER_ND and EMBEDDING_LOOKUP.
#include "ops/layout/gather.h"

#include "base/fixed.h"
#include "ops/describe.h"
#include "ops/layout/indices.h"
#include "ops/nn/blocks.h"

static const satu_option gather_fields[] = {
    SATU_FIELD(satu_gather_options, axis, INT32, 0, "axis"),
    SATU_FIELD(satu_gather_options, batch_dims, INT32, 1, "batch_dims"),
};
static const satu_options_layout gather_layout = SATU_LAYOUT(table, satu_gather_options, gather_fields, NULL);

// Checks the node, shapes its output and derives the parameters. EMBEDDING_LOOKUP has the inputs the other way round.
static satu_status gather_plan(satu_op_view *op, satu_gather_params *p, satu_error *err) {
  const int source = op->op->id == SATU_OP_EMBEDDING_LOOKUP;
  const satu_gather_options o = source ? (satu_gather_options){0, 0} : *(const satu_gather_options *)op->options;
  const satu_operand *x = &op->in[source], *indices = &op->in[1 - source];
  int axis;
  SATU_TRY(satu_expect_types(indices, "the indices", SATU_INDICES, err));
  SATU_TRY(satu_resolve_axis(o.axis, x->rank, &axis, err));
  const int shared = o.batch_dims < 0 ? o.batch_dims + indices->rank : o.batch_dims;
  bool fits = shared >= 0 && shared <= axis && shared <= indices->rank;
  for (int i = 0; i < shared && fits; i++) fits = x->dim[i] == indices->dim[i];
  SATU_REQUIRE(fits, err, "the input %s and the indices %s do not share %d batch axes before axis %d",
               satu_shape_text(x).text, satu_shape_text(indices).text, o.batch_dims, axis);
  int64_t dims[2 * SATU_MAX_RANK] = {0};
  int rank = 0;
  for (int i = 0; i < axis; i++) dims[rank++] = x->dim[i];
  for (int i = shared; i < indices->rank; i++) dims[rank++] = indices->dim[i];
  for (int i = axis + 1; i < x->rank; i++) dims[rank++] = x->dim[i];
  *p = (satu_gather_params){
      .type = x->type,
      .index_type = indices->type,
      .source = source,
      .batches = satu_dims_product(x, 0, shared),
      .outer = satu_dims_product(x, shared, axis),
      .size = (size_t)x->dim[axis],
      .picks = satu_dims_product(indices, shared, indices->rank),
      .span = satu_dims_product(x, axis + 1, x->rank),
  };
  return satu_set_shape(&op->out[0], rank, dims, err);
}

static satu_status gather_append(const satu_gather_params *p, const void *x, const void *indices, satu_appender *out,
                                 satu_error *err) {
  if (p->picks == 0 || p->span == 0) return SATU_OK;
  for (size_t row = 0; row < p->batches * p->outer; row++) {
    const size_t first_pick = row / p->outer * p->picks;
    for (size_t i = 0; i < p->picks; i++) {
      size_t index;
      SATU_TRY(satu_read_index(p->index_type, indices, first_pick + i, p->size, &index, err));
      satu_append(out, x, (row * p->size + index) * p->span, p->span);
    }
  }
  return SATU_OK;
}

static satu_status gather_infer(satu_op_view *op, satu_error *err) {
  satu_operand *out = &op->out[0];
  const satu_gather_options *o = op->options;
  if (op->op->id == SATU_OP_GATHER && satu_is_block_table(op))
    return satu_infer_block_lookup(op, o->axis, o->batch_dims, err);
  satu_gather_params p;
  SATU_TRY(gather_plan(op, &p, err));
  SATU_TRY(satu_expect_passed_on(&op->in[p.source], "the input", SATU_MOVABLE, out, err));
  op->family = (satu_family)out->type;
  if (out->type != SATU_STRING) return SATU_OK;
  satu_appender measure;
  SATU_TRY(satu_measure_begin(out, &measure, err));
  SATU_TRY(gather_append(&p, op->in[p.source].data, op->in[1 - p.source].data, &measure, err));
  return satu_measure_end(&measure, out, err);
}

static satu_status gather_prepare(satu_op_view *op, satu_error *err) {
  if (satu_is_block_table(op)) return satu_block_lookup_prepare(op, err);
  SATU_NEW_PARAMS(satu_gather_params, p, op, 0, err);
  return gather_plan(op, p, err);
}

satu_status satu_gather_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_gather_params *p = params;
  satu_appender out = satu_appender_start(p->type, io->out[0], p->batches * p->outer * p->picks * p->span);
  return gather_append(p, io->in[p->source], io->in[1 - p->source], &out, err);
}

// A quantized table whose rows come out as floats.
typedef struct {
  satu_gather_params rows;
  bool half, per_row;
  satu_encoding encodings[];
} embedding_params;
SATU_FLEXIBLE_RECORD(embedding_params, SATU_ENDS_IN(satu_encoding, encodings), SATU_OF(satu_gather_params, rows),
                     SATU_OF(bool, half, per_row));

static satu_status embedding_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *table = &op->in[1];
  if (table->type == op->out[0].type) return gather_infer(op, err);
  SATU_TRY(
      satu_expect_types(table, "a table of another type than the output", SATU_I8 | SATU_U8 | SATU_I4 | SATU_U4, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32 | SATU_F16, err));
  SATU_TRY(satu_expect_quantized_along(table, "the table", 0, err));
  op->family = SATU_DYNAMIC_RANGE;
  satu_gather_params p;
  return gather_plan(op, &p, err);
}

static satu_status embedding_prepare(satu_op_view *op, satu_error *err) {
  if (op->family != SATU_DYNAMIC_RANGE) return gather_prepare(op, err);
  const satu_operand *table = &op->in[1];
  const size_t count = (size_t)table->quant.count;
  SATU_NEW_PARAMS(embedding_params, p, op, count * sizeof p->encodings[0], err);
  SATU_TRY(gather_plan(op, &p->rows, err));
  p->half = op->out[0].type == SATU_FLOAT16;
  p->per_row = count > 1;
  bool symmetric = true;
  for (size_t i = 0; i < count; i++) {
    p->encodings[i].scale = satu_scale(table, i);
    p->encodings[i].zero_point = satu_zero_point(table, i);
    symmetric = symmetric && p->encodings[i].zero_point == 0;
  }
  // Early converters stored symmetric int8 weights under the type uint8.
  if (table->type == SATU_UINT8 && symmetric) p->rows.type = SATU_INT8;
  return SATU_OK;
}

satu_status satu_embedding_run_dynamic_range(const void *params, const satu_buffers *io, satu_error *err) {
  const embedding_params *p = params;
  const satu_gather_params *rows = &p->rows;
  for (size_t pick = 0, at = 0; pick < rows->picks; pick++) {
    size_t row;
    SATU_TRY(satu_read_index(rows->index_type, io->in[0], pick, rows->size, &row, err));
    const float scale = p->encodings[p->per_row ? row : 0].scale;
    const int32_t zero_point = p->encodings[p->per_row ? row : 0].zero_point;
    for (size_t i = row * rows->span; i < (row + 1) * rows->span; i++, at++) {
      const float value = (float)((int32_t)satu_read_integer(rows->type, io->in[1], i) - zero_point) * scale;
      if (p->half)
        ((uint16_t *)io->out[0])[at] = satu_float_to_f16(value);
      else
        ((float *)io->out[0])[at] = value;
    }
  }
  return SATU_OK;
}

static satu_status gather_nd_append(const satu_tuples *tuples, const void *x, const void *indices, satu_appender *out,
                                    satu_error *err) {
  if (tuples->span == 0) return SATU_OK;
  for (size_t i = 0; i < tuples->count; i++) {
    size_t first;
    SATU_TRY(satu_tuples_locate(tuples, indices, i, &first, err));
    satu_append(out, x, first, tuples->span);
  }
  return SATU_OK;
}

static satu_status gather_nd_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0], *indices = &op->in[1];
  satu_operand *out = &op->out[0];
  SATU_TRY(satu_expect_passed_on(x, "the input", SATU_MOVABLE, out, err));
  SATU_TRY(satu_tuples_shape(indices, x, out, err));
  if (out->type != SATU_STRING) return SATU_OK;
  const satu_tuples tuples = satu_tuples_of(indices, x);
  satu_appender measure;
  SATU_TRY(satu_measure_begin(out, &measure, err));
  SATU_TRY(gather_nd_append(&tuples, x->data, indices->data, &measure, err));
  return satu_measure_end(&measure, out, err);
}

static satu_status gather_nd_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(satu_gather_nd_params, p, op, 0, err);
  *p = (satu_gather_nd_params){op->in[0].type, satu_tuples_of(&op->in[1], &op->in[0])};
  return SATU_OK;
}

satu_status satu_gather_nd_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_gather_nd_params *p = params;
  satu_appender out = satu_appender_start(p->type, io->out[0], p->tuples.count * p->tuples.span);
  return gather_nd_append(&p->tuples, io->in[0], io->in[1], &out, err);
}

#if SATU_ON_HOST
// The size of a string output is found by going through every run of elements.
static double gather_inference_work(const satu_op_view *op) {
  enum { WORK_PER_RUN = 32 };
  satu_op_view view = *op;
  satu_gather_params p;
  view.out = &(satu_operand){0};
  if (op->in[0].type != SATU_STRING || gather_plan(&view, &p, NULL) != SATU_OK || p.span == 0) return 0;
  return WORK_PER_RUN * (double)p.batches * (double)p.outer * (double)p.picks;
}

static void gather_describe(const satu_op_view *op, satu_description *description) {
  const satu_gather_options *o = op->options;
  satu_describe(description, "axis", o->axis < 0 ? o->axis + op->in[0].rank : o->axis);
  satu_describe(description, "batch_dims", o->batch_dims < 0 ? o->batch_dims + op->in[1].rank : o->batch_dims);
}
#endif

const satu_op_methods satu_gather = {
    .options = &gather_layout,
    .infer = gather_infer,
    .prepare = gather_prepare,
    SATU_ON_HOSTS(.inference_work = gather_inference_work, .describe = gather_describe)};
const satu_op_methods satu_embedding_lookup = {.infer = embedding_infer, .prepare = embedding_prepare};
const satu_op_methods satu_gather_nd = {.infer = gather_nd_infer, .prepare = gather_nd_prepare};
