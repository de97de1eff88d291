// SHAPE, RANK and BROADCAST_ARGS: a short list of sizes, which `prepare` knows already.
#include "ops/check.h"

typedef struct {
  size_t bytes;
  uint8_t values[];
} shape_params;
SATU_FLEXIBLE_RECORD(shape_params, SATU_ENDS_IN(uint8_t, values), SATU_OF(size_t, bytes));

static satu_status shape_infer_list(satu_op_view *op, int rank, int64_t count, satu_error *err) {
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_I32 | SATU_I64, err));
  op->family = (satu_family)op->out[0].type;
  return satu_set_shape(&op->out[0], rank, &count, err);
}

static satu_status shape_prepare_list(satu_op_view *op, const int64_t *values, satu_error *err) {
  const size_t size = satu_type_size(op->out[0].type), count = satu_elements(&op->out[0]);
  SATU_NEW_PARAMS(shape_params, p, op, count * size, err);
  p->bytes = count * size;
  for (size_t i = 0; i < count; i++) memcpy(p->values + i * size, &values[i], size);
  return SATU_OK;
}

satu_status satu_shape_run(const void *params, const satu_buffers *io, satu_error *err) {
  const shape_params *p = params;
  memcpy(io->out[0], p->values, p->bytes);
  return SATU_OK;
}

static satu_status shape_infer(satu_op_view *op, satu_error *err) {
  return shape_infer_list(op, 1, op->in[0].rank, err);
}

static satu_status shape_prepare(satu_op_view *op, satu_error *err) {
  return shape_prepare_list(op, op->in[0].dim, err);
}

static satu_status rank_infer(satu_op_view *op, satu_error *err) { return shape_infer_list(op, 0, 1, err); }

static satu_status rank_prepare(satu_op_view *op, satu_error *err) {
  return shape_prepare_list(op, (int64_t[]){op->in[0].rank}, err);
}

static satu_status broadcast_args_result(const satu_op_view *op, satu_operand *result, satu_error *err) {
  satu_operand other = {0};
  SATU_TRY(satu_shape_from_values(&op->in[0], result, err));
  SATU_TRY(satu_shape_from_values(&op->in[1], &other, err));
  return satu_broadcast_shape(result, &other, result, err);
}

static satu_status broadcast_args_infer(satu_op_view *op, satu_error *err) {
  satu_operand result = {0};
  SATU_TRY(broadcast_args_result(op, &result, err));
  return shape_infer_list(op, 1, result.rank, err);
}

static satu_status broadcast_args_prepare(satu_op_view *op, satu_error *err) {
  satu_operand result = {0};
  SATU_TRY(broadcast_args_result(op, &result, err));
  return shape_prepare_list(op, result.dim, err);
}

static const satu_option shape_fields[] = {SATU_IMPLIED(OUTPUT_TYPE, 0, "out_type")};
static const satu_options_layout shape_layout = SATU_LAYOUT(table, satu_op_options, shape_fields, NULL);

const satu_op_methods satu_shape = {.options = &shape_layout, .infer = shape_infer, .prepare = shape_prepare};
const satu_op_methods satu_rank = {.infer = rank_infer, .prepare = rank_prepare};
const satu_op_methods satu_broadcast_args = {.infer = broadcast_args_infer, .prepare = broadcast_args_prepare};
