// TensorFlow's Roll, which rotates axes, and MatrixDiagPart, which picks a diagonal.
#include "ops/layout/strided.h"

typedef struct {
  int rank;
  size_t element_size, dim[SATU_MAX_RANK], shift[SATU_MAX_RANK]; // Up to the last axis that moves.
} roll_params;
SATU_RECORD(roll_params, SATU_OF(int, rank), SATU_OF(size_t, element_size, dim, shift));

static satu_status roll_plan(const satu_op_view *op, roll_params *p, satu_error *err) {
  const satu_operand *x = &op->in[0], *shifts = &op->in[1], *axes = &op->in[2];
  SATU_TRY(satu_expect_types(shifts, "the shift", SATU_INDICES, err));
  SATU_TRY(satu_expect_types(axes, "the axis", SATU_INDICES, err));
  SATU_TRY(satu_expect_elements(shifts, "the shift", satu_elements(axes), err));
  SATU_TRY(satu_expect_rank(x, "the input", 1, SATU_MAX_RANK, err));
  *p = (roll_params){.rank = 1};
  for (size_t i = 0; i < satu_elements(axes); i++) {
    int axis;
    SATU_TRY(satu_resolve_axis(satu_integer_at(axes, i), x->rank, &axis, err));
    const int64_t size = satu_max(x->dim[axis], 1);
    p->shift[axis] = (size_t)(((int64_t)p->shift[axis] + satu_integer_at(shifts, i) % size + size) % size);
    p->rank = (int)satu_max(p->rank, axis + 1);
  }
  for (int axis = 0; axis < p->rank; axis++) p->dim[axis] = (size_t)x->dim[axis];
  p->element_size = satu_dims_product(x, p->rank, x->rank) * satu_type_size(x->type);
  return SATU_OK;
}

static satu_status roll_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_passed_on(&op->in[0], "the input", SATU_PLAIN, &op->out[0], err));
  satu_copy_shape(&op->out[0], &op->in[0]);
  return roll_plan(op, &(roll_params){0}, err);
}

static satu_status roll_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(roll_params, p, op, 0, err);
  return roll_plan(op, p, err);
}

// `from` and `to` count the slabs of the axes before this one. It recurses once for each axis.
static void roll_axis(const roll_params *p, const satu_buffers *io, int axis, size_t from, size_t to) {
  const size_t size = p->dim[axis], shift = p->shift[axis], unit = p->element_size;
  if (axis + 1 < p->rank) {
    for (size_t i = 0; i < size; i++) roll_axis(p, io, axis + 1, from * size + i, to * size + (i + shift) % size);
    return;
  }
  const uint8_t *x = (const uint8_t *)io->in[0] + from * size * unit;
  uint8_t *y = (uint8_t *)io->out[0] + to * size * unit;
  memcpy(y + shift * unit, x, (size - shift) * unit);
  memcpy(y, x + (size - shift) * unit, shift * unit);
}

satu_status satu_roll_run(const void *params, const satu_buffers *io, satu_error *err) {
  roll_axis(params, io, 0, 0, 0);
  return SATU_OK;
}

const satu_op_methods satu_roll = {.infer = roll_infer, .prepare = roll_prepare};

// Input 1, if present, is the diagonal's distance above the main one, or the two ends of a band.
static satu_status matrix_diag_part_plan(satu_op_view *op, satu_strided *plan, satu_error *err) {
  const satu_operand *x = &op->in[0], *band = &op->in[1];
  SATU_TRY(satu_expect_rank(x, "the input", 2, SATU_MAX_RANK, err));
  const int64_t rows = x->dim[x->rank - 2], columns = x->dim[x->rank - 1];
  int64_t above = 0;
  if (satu_present(band)) {
    SATU_TRY(satu_expect_types(band, "the diagonal", SATU_I32, err));
    const size_t count = satu_elements(band);
    if (count == 0 || count > 2 || satu_integer_at(band, 0) != satu_integer_at(band, count - 1))
      return satu_fail(err, SATU_UNSUPPORTED, "a band of several diagonals is not implemented");
    above = satu_integer_at(band, 0);
  }
  SATU_REQUIRE(above == 0 || (above > -rows && above < columns), err, "%s has no diagonal %lld",
               satu_shape_text(x).text, (long long)above);
  satu_operand shape = *x;
  const int64_t length = shape.dim[x->rank - 2] = satu_min(rows + satu_min(above, 0), columns - satu_max(above, 0));
  satu_strided_skip(plan, (ptrdiff_t)(above >= 0 ? above : -above * columns), 0);
  satu_strided_add_dense(plan, (size_t)length, (ptrdiff_t)columns + 1);
  satu_strided_add_dense(plan, satu_dims_product(x, 0, x->rank - 2), satu_axis_step(x, x->rank - 3));
  return satu_set_shape(&op->out[0], x->rank - 1, shape.dim, err);
}

SATU_REARRANGEMENT(matrix_diag_part, NULL);
