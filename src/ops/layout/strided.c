#include "ops/layout/strided.h"
#include "ops/describe.h"

static ptrdiff_t strided_unit(satu_type type) { return satu_is_packed(type) ? 1 : (ptrdiff_t)satu_type_size(type); }

static size_t strided_size(const satu_strided *plan) {
  size_t size = plan->run;
  for (int i = 0; i < plan->rank; i++) size *= plan->axes[i].count;
  return size;
}

satu_strided satu_strided_start(satu_type type) {
  return (satu_strided){.type = type, .run = (size_t)strided_unit(type)};
}

void satu_strided_add(satu_strided *plan, size_t count, ptrdiff_t from, ptrdiff_t to) {
  if (count == 0) plan->run = 0;
  if (count == 1 || plan->run == 0) return;
  const satu_strided_axis axis = {
      .count = count, .from = from * strided_unit(plan->type), .to = to * strided_unit(plan->type)};
  if (plan->rank == 0 && axis.from == (ptrdiff_t)plan->run && axis.to == axis.from) {
    plan->run *= count;
    return;
  }
  if (plan->rank > 0) {
    satu_strided_axis *inner = &plan->axes[plan->rank - 1];
    if (axis.from == inner->from * (ptrdiff_t)inner->count && axis.to == inner->to * (ptrdiff_t)inner->count) {
      inner->count *= count;
      return;
    }
  }
  plan->axes[plan->rank++] = axis;
}

void satu_strided_add_dense(satu_strided *plan, size_t count, ptrdiff_t from) {
  satu_strided_add(plan, count, from, (ptrdiff_t)strided_size(plan) / strided_unit(plan->type));
}

void satu_strided_skip(satu_strided *plan, ptrdiff_t from, ptrdiff_t to) {
  plan->from += from * strided_unit(plan->type);
  plan->to += to * strided_unit(plan->type);
}

typedef struct {
  ptrdiff_t from, to;
  size_t index[SATU_STRIDED_RANK];
} strided_cursor;

// Steps the loops from `first_axis` outward. False after their last turn.
static bool strided_advance(const satu_strided *plan, int first_axis, strided_cursor *at) {
  for (int i = first_axis; i < plan->rank; i++) {
    const satu_strided_axis *axis = &plan->axes[i];
    const bool wraps = ++at->index[i] == axis->count;
    const ptrdiff_t steps = wraps ? 1 - (ptrdiff_t)axis->count : 1;
    at->from += steps * axis->from;
    at->to += steps * axis->to;
    if (!wraps) return true;
    at->index[i] = 0;
  }
  return false;
}

SATU_SPECIALISED void strided_copy_runs(satu_strided_axis axis, size_t run, const uint8_t *from, uint8_t *to) {
  for (ptrdiff_t i = 0; i < (ptrdiff_t)axis.count; i++) memcpy(to + i * axis.to, from + i * axis.from, run);
}

// A constant size turns memcpy into one load and one store.
static void strided_copy_axis(satu_strided_axis axis, size_t run, const uint8_t *from, uint8_t *to) {
  switch (run) {
    case 1: strided_copy_runs(axis, 1, from, to); break;
    case 2: strided_copy_runs(axis, 2, from, to); break;
    case 4: strided_copy_runs(axis, 4, from, to); break;
    case 8: strided_copy_runs(axis, 8, from, to); break;
    case 16: strided_copy_runs(axis, 16, from, to); break;
    default: strided_copy_runs(axis, run, from, to);
  }
}

void satu_strided_copy(const satu_strided *plan, const void *from, void *to) {
  if (plan->run == 0) return;
  const satu_strided_axis inner = plan->rank > 0 ? plan->axes[0] : (satu_strided_axis){.count = 1, .from = 0, .to = 0};
  strided_cursor at = {.from = plan->from, .to = plan->to, .index = {0}};
  do {
    strided_copy_axis(inner, plan->run, (const uint8_t *)from + at.from, (uint8_t *)to + at.to);
  } while (strided_advance(plan, 1, &at));
}

void satu_strided_append(const satu_strided *plan, const void *from, satu_appender *to) {
  if (plan->run == 0) return;
  strided_cursor at = {.from = plan->from, .to = plan->to, .index = {0}};
  do {
    satu_append(to, from, (size_t)at.from, plan->run);
  } while (strided_advance(plan, 0, &at));
}

satu_status satu_strided_measure(const satu_strided *plan, const satu_operand *x, satu_operand *out, satu_error *err) {
  if (out->type != SATU_STRING) return SATU_OK;
  satu_appender measure;
  SATU_TRY(satu_measure_begin(out, &measure, err));
  satu_strided once = *plan;
  for (satu_strided_axis *axis = once.axes; axis < once.axes + once.rank; axis++) {
    if (axis->from != 0) continue;
    measure.repeats *= axis->count;
    axis->count = 1;
  }
  satu_strided_append(&once, x->data, &measure);
  return satu_measure_end(&measure, out, err);
}

satu_status satu_rearrange_infer(satu_op_view *op, satu_rearrange_fn *rearrange, satu_error *err) {
  SATU_TRY(satu_expect_passed_on(&op->in[0], "the input", SATU_MOVABLE, &op->out[0], err));
  satu_strided plan = satu_strided_start(op->in[0].type);
  SATU_TRY(rearrange(op, &plan, err));
  return satu_strided_measure(&plan, &op->in[0], &op->out[0], err);
}

satu_status satu_rearrange_prepare(satu_op_view *op, satu_rearrange_fn *rearrange, satu_error *err) {
  SATU_NEW_PARAMS(satu_strided, plan, op, 0, err);
  *plan = satu_strided_start(op->in[0].type);
  SATU_TRY(rearrange(op, plan, err));
  if (plan->rank == 0 && !satu_is_packed(plan->type)) {
    op->view_of = 0;
    op->view_offset = (size_t)plan->from;
  }
  return SATU_OK;
}

satu_status satu_strided_run(const void *params, const satu_buffers *io, satu_error *err) {
  satu_strided_copy(params, io->in[0], io->out[0]);
  return SATU_OK;
}

satu_status satu_strided_run_packed(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_strided *plan = params;
  satu_appender out = satu_appender_start(plan->type, io->out[0], strided_size(plan));
  satu_strided_append(plan, io->in[0], &out);
  return SATU_OK;
}

#if SATU_ON_HOST
void satu_rearrange_describe(const satu_op_view *op, satu_description *description) {
  const satu_strided *plan = op->params;
  const double unit = satu_is_packed(plan->type) ? 1 : (double)satu_type_size(plan->type);
  satu_describe(description, "offset", (double)plan->from / unit);
  satu_describe(description, "run", (double)plan->run / unit);
  satu_describe(description, "loops", plan->rank);
  for (int i = 0; i < plan->rank; i++) {
    satu_describe_nth(description, "count", i, (double)plan->axes[i].count);
    satu_describe_nth(description, "step", i, (double)plan->axes[i].from / unit);
  }
}
#endif
