// SEGMENT_SUM and the UNSORTED_SEGMENT operators: each row of the data joins the output row that its id names.
#include <float.h>

#include "ops/reduce/combine.h"

typedef struct {
  size_t rows, segments, length;
  satu_type type, id_type;
  satu_combiner combiner;
} segment_params;
SATU_RECORD(segment_params, SATU_OF(size_t, rows, segments, length), SATU_OF(satu_type, type, id_type),
            SATU_OF(satu_combiner, combiner));

// The ids' shape is the start of the data's, and the segments take its place in the output's.
static satu_status segment_shape(satu_op_view *op, int64_t segments, satu_error *err) {
  const satu_operand *x = &op->in[0], *ids = &op->in[1];
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(x->type), err));
  SATU_TRY(satu_expect_rank(x, "the data", ids->rank, SATU_MAX_RANK, err));
  SATU_TRY(satu_expect_shape(ids, "the id list", ids->rank, x->dim, err));
  int64_t dims[SATU_MAX_RANK + 1] = {segments};
  for (int i = ids->rank; i < x->rank; i++) dims[1 + i - ids->rank] = x->dim[i];
  return satu_set_shape(&op->out[0], 1 + x->rank - ids->rank, dims, err);
}

static satu_status segment_sorted_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *ids = &op->in[1];
  SATU_TRY(satu_expect_types(ids, "the id list", SATU_I32 | SATU_I64, err));
  SATU_TRY(satu_expect_rank(ids, "the id list", 1, 1, err));
  int64_t last = -1;
  for (size_t i = 0; i < satu_elements(ids); i++) {
    const int64_t id = satu_integer_at(ids, i);
    SATU_REQUIRE(id >= satu_max(last, 0), err, "segment id %lld at position %zu is negative or out of order",
                 (long long)id, i);
    last = id;
  }
  return segment_shape(op, satu_add_saturated(last, 1), err);
}

static satu_status segment_unsorted_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_types(&op->in[1], "the id list", SATU_I32 | SATU_I64, err));
  SATU_TRY(satu_expect_types(&op->in[2], "the number of segments", SATU_I32 | SATU_I64, err));
  SATU_TRY(satu_expect_elements(&op->in[2], "the number of segments", 1, err));
  return segment_shape(op, satu_integer_at(&op->in[2], 0), err);
}

static bool segment_sums_are_long(const segment_params *p) {
  return p->type == SATU_FLOAT32 && p->combiner == SATU_COMBINE_ADD && p->rows > SATU_SHORT_SUM;
}

static satu_status segment_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *out = &op->out[0];
  SATU_NEW_PARAMS(segment_params, p, op, 0, err);
  p->rows = satu_elements(&op->in[1]);
  p->segments = (size_t)out->dim[0];
  p->length = satu_dims_product(out, 1, out->rank);
  p->type = out->type;
  p->id_type = op->in[1].type;
  switch (op->op->id) {
    case SATU_OP_UNSORTED_SEGMENT_PROD: p->combiner = SATU_COMBINE_MUL; break;
    case SATU_OP_UNSORTED_SEGMENT_MAX: p->combiner = SATU_COMBINE_MAXIMUM; break;
    case SATU_OP_UNSORTED_SEGMENT_MIN: p->combiner = SATU_COMBINE_MINIMUM; break;
    default: p->combiner = SATU_COMBINE_ADD; break;
  }
  if (segment_sums_are_long(p)) op->scratch_bytes = p->segments * p->length * sizeof(double);
  return SATU_OK;
}

static void segment_combine(const segment_params *p, const satu_buffers *io, size_t row, size_t segment) {
  const size_t bytes = p->length * satu_type_size(p->type);
  const satu_combine_block line = {.rows = 1, .columns = p->length, .from_step = 1, .to_step = 1};
  satu_combine(p->combiner, p->type, &line, (const uint8_t *)io->in[0] + row * bytes,
               (uint8_t *)io->out[0] + segment * bytes);
}

static void segment_add_to_doubles(const segment_params *p, const satu_buffers *io, size_t row, size_t segment) {
  const float *x = (const float *)io->in[0] + row * p->length;
  double *totals = (double *)io->scratch + segment * p->length;
  for (size_t i = 0; i < p->length; i++) totals[i] += x[i];
}

// As in TensorFlow, a negative id drops its row.
static satu_status segment_join_rows(const segment_params *p, const satu_buffers *io,
                                     void (*join)(const segment_params *, const satu_buffers *, size_t, size_t),
                                     satu_error *err) {
  for (size_t row = 0; row < p->rows; row++) {
    const int64_t id = satu_read_integer(p->id_type, io->in[1], row);
    if (id >= (int64_t)p->segments)
      return satu_fail(err, SATU_BAD_DATA, "segment id %lld at position %zu is out of range for %zu segments",
                       (long long)id, row, p->segments);
    if (id >= 0) join(p, io, row, (size_t)id);
  }
  return SATU_OK;
}

static satu_status segment_long_sums(const segment_params *p, const satu_buffers *io, satu_error *err) {
  double *totals = io->scratch;
  for (size_t i = 0; i < p->segments * p->length; i++) totals[i] = 0;
  SATU_TRY(segment_join_rows(p, io, segment_add_to_doubles, err));
  for (size_t i = 0; i < p->segments * p->length; i++) ((float *)io->out[0])[i] = (float)totals[i];
  return SATU_OK;
}

satu_status satu_segment_f32(const void *params, const satu_buffers *io, satu_error *err) {
  const segment_params *p = params;
  if (segment_sums_are_long(p)) return segment_long_sums(p, io, err);
  const float empty[] = {[SATU_COMBINE_ADD] = 0,
                         [SATU_COMBINE_MUL] = 1,
                         [SATU_COMBINE_MAXIMUM] = -FLT_MAX,
                         [SATU_COMBINE_MINIMUM] = FLT_MAX};
  for (size_t i = 0; i < p->segments * p->length; i++)
    satu_store_float(SATU_FLOAT32, io->out[0], i, empty[p->combiner]);
  return segment_join_rows(p, io, segment_combine, err);
}

satu_status satu_segment_integers(const void *params, const satu_buffers *io, satu_error *err) {
  const segment_params *p = params;
  const int64_t highest = p->type == SATU_INT64 ? INT64_MAX : INT32_MAX;
  const int64_t empty[] = {[SATU_COMBINE_ADD] = 0,
                           [SATU_COMBINE_MUL] = 1,
                           [SATU_COMBINE_MAXIMUM] = -highest - 1,
                           [SATU_COMBINE_MINIMUM] = highest};
  for (size_t i = 0; i < p->segments * p->length; i++) satu_store_integer(p->type, io->out[0], i, empty[p->combiner]);
  return segment_join_rows(p, io, segment_combine, err);
}

const satu_op_methods satu_segment_sorted_op = {.infer = segment_sorted_infer, .prepare = segment_prepare};
const satu_op_methods satu_segment_unsorted_op = {.infer = segment_unsorted_infer, .prepare = segment_prepare};
