// LOSS: the loss of a batch, its accuracy, and its gradient.
#include <math.h>

#include "ops/train/backward.h"

typedef struct {
  size_t columns;
  const float *x, *target;
  size_t label;    // In place of the target, if that is NULL.
  float *gradient; // May be NULL.
  float scale;     // Of the gradient.
} loss_row;

static size_t loss_largest(const float *x, size_t count) {
  size_t best = 0;
  for (size_t i = 1; i < count; i++) best = x[i] > x[best] ? i : best;
  return best;
}

static float loss_categorical(const loss_row *row) {
  const float largest = row->x[loss_largest(row->x, row->columns)];
  float sum = 0, mass = 0, agreement = 0;
  for (size_t i = 0; i < row->columns; i++) {
    const float y = row->target ? row->target[i] : (float)(i == row->label), e = expf(row->x[i] - largest);
    if (row->gradient) row->gradient[i] = e;
    sum += e;
    mass += y;
    if (y != 0) agreement += y * (row->x[i] - largest); // A class may be ruled out by a logit of minus infinity.
  }
  for (size_t i = 0; row->gradient && i < row->columns; i++) {
    const float y = row->target ? row->target[i] : (float)(i == row->label);
    row->gradient[i] = (row->gradient[i] * mass / sum - y) * row->scale;
  }
  return mass * logf(sum) - agreement;
}

static float loss_of_element(satu_loss_kind kind, float x, float y, float *slope) {
  const float error = x - y;
  if (kind == SATU_LOSS_SQUARED) {
    *slope = 2 * error;
    return error * error;
  }
  if (kind == SATU_LOSS_ABSOLUTE) {
    *slope = (float)((error > 0) - (error < 0));
    return fabsf(error);
  }
  const float e = expf(-fabsf(x));
  *slope = (x >= 0 ? 1 : e) / (1 + e) - y;
  return (x > 0 ? x : 0) - x * y + log1pf(e);
}

static float loss_by_element(satu_loss_kind kind, const loss_row *row) {
  const float share = 1 / (float)row->columns;
  float sum = 0;
  for (size_t i = 0; i < row->columns; i++) {
    float slope;
    sum += loss_of_element(kind, row->x[i], row->target[i], &slope);
    if (row->gradient) row->gradient[i] = slope * share * row->scale;
  }
  return sum * share;
}

static float loss_accuracy(satu_loss_kind kind, const loss_row *row) {
  if (!row->target) return (float)(loss_largest(row->x, row->columns) == row->label);
  if (kind != SATU_LOSS_BINARY && row->columns > 1)
    return (float)(loss_largest(row->x, row->columns) == loss_largest(row->target, row->columns));
  const float border = kind == SATU_LOSS_BINARY ? 0 : 0.5F;
  size_t right = 0;
  for (size_t i = 0; i < row->columns; i++) right += (row->x[i] > border) == (row->target[i] > 0.5F);
  return (float)right / (float)row->columns;
}

satu_status satu_loss_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_loss_params *p = params;
  const satu_loss_kind kind = (satu_loss_kind)p->kind;
  const int32_t samples = satu_read_i32(io->in[2], 0);
  if (samples < 1 || (uint32_t)samples > p->batch)
    return satu_fail(err, SATU_BAD_DATA, "a batch holds 1 to %u samples, not %d", (unsigned)p->batch, (int)samples);
  const size_t columns = p->columns, rows = (size_t)samples * p->rows;
  float *gradient = p->with_gradient ? io->out[1] : NULL, *figures = io->out[0];
  loss_row row = {.columns = columns, .scale = 1 / (float)(p->sums ? p->rows : rows)};
  double loss = 0, right = 0;
  for (size_t r = 0; r < rows; r++) {
    row.x = (const float *)io->in[0] + r * columns;
    row.gradient = gradient ? gradient + r * columns : NULL;
    if (kind == SATU_LOSS_SPARSE) {
      const int32_t label = satu_read_i32(io->in[1], r);
      if (label < 0 || (size_t)label >= columns)
        return satu_fail(err, SATU_BAD_DATA, "a target is class %d, but the model has the classes 0 to %zu", (int)label,
                         columns - 1);
      row.label = (size_t)label;
    } else {
      row.target = (const float *)io->in[1] + r * columns;
    }
    loss += kind >= SATU_LOSS_CATEGORICAL ? loss_categorical(&row) : loss_by_element(kind, &row);
    right += loss_accuracy(kind, &row);
  }
  if (gradient) memset(gradient + rows * columns, 0, ((size_t)p->batch * p->rows - rows) * columns * sizeof(float));
  figures[0] = (float)(loss * row.scale);
  figures[1] = (float)(right / (double)rows);
  if (isfinite(figures[0])) return SATU_OK;
  return satu_fail(err, SATU_BAD_DATA, "the loss is %s; try a lower learning rate, or scale the data",
                   isnan(figures[0]) ? "NaN" : "infinite");
}

SATU_BACKWARD_METHODS(loss_op, satu_loss_params);
