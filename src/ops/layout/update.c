// Operators that change part of their input: DYNAMIC_UPDATE_SLICE, MATRIX_SET_DIAG, MatrixBandPart, REVERSE_SEQUENCE.
#include "ops/layout/strided.h"

static satu_status update_keep_shape(satu_op_view *op, int least_rank, satu_error *err) {
  SATU_TRY(satu_expect_passed_on(&op->in[0], "the input", SATU_PLAIN, &op->out[0], err));
  SATU_TRY(satu_expect_rank(&op->in[0], "the input", least_rank, SATU_MAX_RANK, err));
  satu_copy_shape(&op->out[0], &op->in[0]);
  return SATU_OK;
}

typedef struct {
  satu_type index_type;
  int rank;
  size_t bytes;
  bool replaces_all;
  int64_t last_start[SATU_MAX_RANK];
  ptrdiff_t step[SATU_MAX_RANK];
  satu_strided update; // As if it started at the origin.
} update_slice_params;
SATU_RECORD(update_slice_params, SATU_OF(satu_type, index_type), SATU_OF(int, rank), SATU_OF(size_t, bytes),
            SATU_OF(bool, replaces_all), SATU_OF(int64_t, last_start), SATU_OF(ptrdiff_t, step),
            SATU_OF(satu_strided, update));

static satu_status update_slice_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0], *update = &op->in[1];
  SATU_TRY(update_keep_shape(op, 0, err));
  SATU_TRY(satu_expect_passed_on(update, "the update", SATU_PLAIN, &op->out[0], err));
  bool fits = update->rank == x->rank;
  for (int i = 0; i < x->rank && fits; i++) fits = update->dim[i] <= x->dim[i];
  SATU_REQUIRE(fits, err, "the update %s does not fit into %s", satu_shape_text(update).text, satu_shape_text(x).text);
  return satu_expect_list(&op->in[2], "the start list", (size_t)x->rank, err);
}

static satu_status update_slice_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0], *update = &op->in[1];
  SATU_NEW_PARAMS(update_slice_params, p, op, 0, err);
  p->index_type = op->in[2].type;
  p->rank = x->rank;
  p->bytes = satu_bytes(x);
  p->replaces_all = satu_same_shape(x, update);
  p->update = satu_strided_start(x->type);
  for (int i = x->rank - 1; i >= 0; i--) {
    p->last_start[i] = x->dim[i] - update->dim[i];
    p->step[i] = satu_axis_step(x, i);
    satu_strided_add(&p->update, (size_t)update->dim[i], satu_axis_step(update, i), p->step[i]);
  }
  if (p->replaces_all) op->view_of = 1;
  return SATU_OK;
}

// A start is clamped so that the update fits. The output may be any of the inputs, so the starts are read first.
satu_status satu_update_slice_run(const void *params, const satu_buffers *io, satu_error *err) {
  const update_slice_params *p = params;
  satu_strided update = p->update;
  for (int i = 0; i < p->rank; i++) {
    const int64_t start = satu_clamp(satu_read_integer(p->index_type, io->in[2], (size_t)i), 0, p->last_start[i]);
    satu_strided_skip(&update, 0, (ptrdiff_t)start * p->step[i]);
  }
  const void *base = io->in[p->replaces_all ? 1 : 0];
  if (base != io->out[0]) memcpy(io->out[0], base, p->bytes);
  if (!p->replaces_all) satu_strided_copy(&update, io->in[1], io->out[0]);
  return SATU_OK;
}

typedef struct {
  size_t bytes;
  satu_strided diagonal;
} set_diag_params;
SATU_RECORD(set_diag_params, SATU_OF(size_t, bytes), SATU_OF(satu_strided, diagonal));

static satu_status set_diag_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_TRY(update_keep_shape(op, 2, err));
  SATU_TRY(satu_expect_passed_on(&op->in[1], "the diagonal", SATU_PLAIN, &op->out[0], err));
  int64_t dims[SATU_MAX_RANK];
  memcpy(dims, x->dim, sizeof dims);
  dims[x->rank - 2] = satu_min(dims[x->rank - 2], dims[x->rank - 1]);
  return satu_expect_shape(&op->in[1], "the diagonal", x->rank - 1, dims, err);
}

static satu_status set_diag_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  const ptrdiff_t length = (ptrdiff_t)satu_last_dim(&op->in[1]);
  SATU_NEW_PARAMS(set_diag_params, p, op, 0, err);
  *p = (set_diag_params){satu_bytes(x), satu_strided_start(x->type)};
  satu_strided_add(&p->diagonal, (size_t)length, 1, (ptrdiff_t)satu_last_dim(x) + 1);
  satu_strided_add(&p->diagonal, satu_dims_product(x, 0, x->rank - 2), length, satu_axis_step(x, x->rank - 3));
  return SATU_OK;
}

satu_status satu_set_diag_run(const void *params, const satu_buffers *io, satu_error *err) {
  const set_diag_params *p = params;
  memcpy(io->out[0], io->in[0], p->bytes);
  satu_strided_copy(&p->diagonal, io->in[1], io->out[0]);
  return SATU_OK;
}

typedef struct {
  satu_type lower_type, upper_type;
  size_t elements, element_size;
  int64_t rows, columns;
  satu_element zero;
} band_part_params;
SATU_RECORD(band_part_params, SATU_OF(satu_type, lower_type, upper_type), SATU_OF(size_t, elements, element_size),
            SATU_OF(int64_t, rows, columns), SATU_OF(satu_element, zero));

static satu_status band_part_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(update_keep_shape(op, 2, err));
  SATU_TRY(satu_expect_list(&op->in[1], "the number of lower diagonals", 1, err));
  return satu_expect_list(&op->in[2], "the number of upper diagonals", 1, err);
}

static satu_status band_part_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *out = &op->out[0];
  SATU_NEW_PARAMS(band_part_params, p, op, 0, err);
  *p = (band_part_params){
      .lower_type = op->in[1].type,
      .upper_type = op->in[2].type,
      .elements = satu_elements(out),
      .element_size = satu_type_size(out->type),
      .rows = out->dim[out->rank - 2],
      .columns = satu_last_dim(out),
      .zero = satu_real_zero(out),
  };
  return SATU_OK;
}

// A negative number of diagonals keeps that whole side.
satu_status satu_band_part_run(const void *params, const satu_buffers *io, satu_error *err) {
  const band_part_params *p = params;
  const int64_t lower = satu_read_integer(p->lower_type, io->in[1], 0);
  const int64_t upper = satu_read_integer(p->upper_type, io->in[2], 0);
  if (lower > p->rows || upper > p->columns)
    return satu_fail(err, SATU_BAD_DATA, "a %lldx%lld matrix does not have %lld lower and %lld upper diagonals",
                     (long long)p->rows, (long long)p->columns, (long long)lower, (long long)upper);
  satu_fill_elements(io->out[0], p->elements, p->zero.bytes, p->element_size);
  for (int64_t line = 0; line < (int64_t)p->elements / p->columns; line++) {
    const int64_t row = line % p->rows, begin = lower < 0 ? 0 : satu_max(row - lower, 0);
    const int64_t end = upper < 0 ? p->columns : satu_min(row + upper + 1, p->columns);
    if (begin >= end) continue;
    const size_t at = (size_t)(line * p->columns + begin) * p->element_size;
    memcpy((uint8_t *)io->out[0] + at, (const uint8_t *)io->in[0] + at, (size_t)(end - begin) * p->element_size);
  }
  return SATU_OK;
}

typedef struct {
  int32_t sequence_axis, batch_axis;
} reverse_sequence_options;

typedef struct {
  satu_type type, length_type;
  int rank, sequence_axis, batch_axis;
  size_t bytes, dim[SATU_MAX_RANK];
} reverse_sequence_params;
SATU_RECORD(reverse_sequence_params, SATU_OF(satu_type, type, length_type),
            SATU_OF(int, rank, sequence_axis, batch_axis), SATU_OF(size_t, bytes, dim));

static const satu_option reverse_sequence_fields[] = {
    SATU_FIELD(reverse_sequence_options, sequence_axis, INT32, 0, "seq_dim"),
    SATU_FIELD(reverse_sequence_options, batch_axis, INT32, 1, "batch_dim"),
};
static const satu_options_layout reverse_sequence_layout =
    SATU_LAYOUT(table, reverse_sequence_options, reverse_sequence_fields, NULL);

static satu_status reverse_sequence_axes(const satu_op_view *op, int *sequence, int *batch, satu_error *err) {
  const reverse_sequence_options *o = op->options;
  SATU_TRY(satu_resolve_axis(o->sequence_axis, op->in[0].rank, sequence, err));
  SATU_TRY(satu_resolve_axis(o->batch_axis, op->in[0].rank, batch, err));
  SATU_REQUIRE(*sequence != *batch, err, "axis %d is both the sequence axis and the batch axis", *batch);
  return SATU_OK;
}

static satu_status reverse_sequence_infer(satu_op_view *op, satu_error *err) {
  int sequence, batch;
  SATU_TRY(update_keep_shape(op, 2, err));
  SATU_TRY(reverse_sequence_axes(op, &sequence, &batch, err));
  return satu_expect_list(&op->in[1], "the length list", (size_t)op->in[0].dim[batch], err);
}

static satu_status reverse_sequence_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_NEW_PARAMS(reverse_sequence_params, p, op, 0, err);
  *p = (reverse_sequence_params){
      .type = x->type, .length_type = op->in[1].type, .rank = x->rank, .bytes = satu_bytes(x)};
  for (int i = 0; i < x->rank; i++) p->dim[i] = (size_t)x->dim[i];
  return reverse_sequence_axes(op, &p->sequence_axis, &p->batch_axis, err);
}

static satu_strided reverse_sequence_plan(const reverse_sequence_params *p, ptrdiff_t batch, ptrdiff_t length) {
  satu_strided plan = satu_strided_start(p->type);
  ptrdiff_t step = 1;
  for (int i = p->rank - 1; i >= 0; step *= (ptrdiff_t)p->dim[i--]) {
    if (i == p->batch_axis) {
      satu_strided_skip(&plan, batch * step, batch * step);
    } else if (i == p->sequence_axis) {
      satu_strided_skip(&plan, (length - 1) * step, 0);
      satu_strided_add(&plan, (size_t)length, -step, step);
    } else {
      satu_strided_add(&plan, p->dim[i], step, step);
    }
  }
  return plan;
}

satu_status satu_reverse_sequence_run(const void *params, const satu_buffers *io, satu_error *err) {
  const reverse_sequence_params *p = params;
  memcpy(io->out[0], io->in[0], p->bytes);
  for (size_t batch = 0; batch < p->dim[p->batch_axis]; batch++) {
    const int64_t length = satu_read_integer(p->length_type, io->in[1], batch);
    if (length < 0 || length > (int64_t)p->dim[p->sequence_axis])
      return satu_fail(err, SATU_BAD_DATA, "sequence %zu has length %lld, which is outside 0 to %zu", batch,
                       (long long)length, p->dim[p->sequence_axis]);
    const satu_strided plan = reverse_sequence_plan(p, (ptrdiff_t)batch, (ptrdiff_t)length);
    satu_strided_copy(&plan, io->in[0], io->out[0]);
  }
  return SATU_OK;
}

const satu_op_methods satu_update_slice = {.infer = update_slice_infer, .prepare = update_slice_prepare};
const satu_op_methods satu_set_diag = {.infer = set_diag_infer, .prepare = set_diag_prepare};
const satu_op_methods satu_band_part = {.infer = band_part_infer, .prepare = band_part_prepare};
const satu_op_methods satu_reverse_sequence = {
    .options = &reverse_sequence_layout,
    .infer = reverse_sequence_infer,
    .prepare = reverse_sequence_prepare,
};
