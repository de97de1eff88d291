// ROPE: rotates pairs of elements along the last axis, by tables of sines and cosines that broadcast over the others.
#include "ops/sequence/rope.h"

#include "ops/check.h"

void satu_rope_row(satu_rope_mode mode, const float *x, const float *sines, const float *cosines, size_t depth,
                   float *out) {
  const size_t step = mode == SATU_ROPE_HALVES ? 1 : 2, distance = mode == SATU_ROPE_HALVES ? depth / 2 : 1;
  for (size_t pair = 0; pair < depth / 2; pair++) {
    const size_t i = pair * step, j = i + distance;
    const float first = x[i], second = x[j];
    out[i] = first * cosines[i] - second * sines[i];
    out[j] = first * sines[j] + second * cosines[j];
  }
}

static satu_status rope_check(void *options, satu_error *err) {
  const satu_rope_options *o = options;
  SATU_REQUIRE(o->mode == SATU_ROPE_HALVES || o->mode == SATU_ROPE_NEIGHBOURS, err, "%d is not a mode", (int)o->mode);
  return SATU_OK;
}

static const satu_option rope_fields[] = {SATU_FIELD(satu_rope_options, mode, INT32, 0, "mode")};
static const satu_options_layout rope_layout = SATU_LAYOUT(table, satu_rope_options, rope_fields, rope_check);

static satu_status rope_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  SATU_REQUIRE(satu_last_dim(x) % 2 == 0, err, "the input has shape %s, but needs an even last size",
               satu_shape_text(x).text);
  for (const satu_operand *table = x + 1; table <= x + 2; table++) {
    SATU_TRY(satu_expect_types(table, "a table", SATU_F32, err));
    SATU_TRY(satu_broadcast_shape(x, table, &op->out[0], err));
    SATU_REQUIRE(satu_same_shape(x, &op->out[0]) && satu_last_dim(table) == satu_last_dim(x), err,
                 "a table of shape %s does not fit an input of shape %s", satu_shape_text(table).text,
                 satu_shape_text(x).text);
  }
  return SATU_OK;
}

static satu_status rope_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_NEW_PARAMS(satu_rope_params, p, op, 0, err);
  p->mode = ((const satu_rope_options *)op->options)->mode;
  p->outer_rank = x->rank - 1;
  p->rows = satu_dims_product(x, 0, p->outer_rank);
  p->depth = (size_t)satu_last_dim(x);
  for (int axis = 0; axis < p->outer_rank; axis++) {
    p->dims[axis] = (size_t)x->dim[axis];
    for (int i = 0; i < 2; i++) {
      const satu_operand *table = &op->in[1 + i];
      const int own = axis + table->rank - x->rank;
      if (own >= 0 && table->dim[own] > 1) p->table_strides[i][axis] = satu_dims_product(table, own + 1, table->rank);
    }
  }
  return SATU_OK;
}

const float *satu_rope_table_row(const satu_rope_params *p, const satu_buffers *io, int table, size_t row) {
  const float *values = io->in[1 + table];
  for (int axis = p->outer_rank - 1; axis >= 0; row /= p->dims[axis--])
    values += row % p->dims[axis] * p->table_strides[table][axis];
  return values;
}

satu_status satu_rope_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_rope_params *p = params;
  for (size_t row = 0; row < p->rows; row++)
    satu_rope_row(p->mode, (const float *)io->in[0] + row * p->depth, satu_rope_table_row(p, io, 0, row),
                  satu_rope_table_row(p, io, 1, row), p->depth, (float *)io->out[0] + row * p->depth);
  return SATU_OK;
}

const satu_op_methods satu_rope = {.options = &rope_layout, .infer = rope_infer, .prepare = rope_prepare};
