// Transposes, slices and broadcasts: the operator's own loops, with the innermost two done by a kernel.
#include "backends/cpu/cpu.h"
#include "ops/layout/strided.h"

typedef enum { REARRANGE_RUNS, REARRANGE_REPEATS, REARRANGE_WORDS, REARRANGE_SMALL } rearrange_kind;

typedef struct {
  satu_task_list tasks;
  satu_strided outer; // The loops that are left.
  rearrange_kind kind;
  satu_rows plane;
  size_t slices, slice_rows; // Each plane is cut by its rows, so that there is enough to share out.
  size_t items, items_per_task;
} rearrange_step;

SATU_SPECIALISED void rearrange_small(const satu_rows *plane, size_t rows, size_t size) {
  const satu_rows r = *plane;
  for (size_t col = 0; col < r.cols; col++)
    for (size_t row = 0; row < rows; row++)
      memcpy(r.out + col * r.out_stride + row * size, r.a + row * r.a_stride + col * size, size);
}

// Each row of the output is copies of one element of 1, 2, 4 or 8 bytes, written 16 bytes at a time.
static void rearrange_repeats(const satu_rows *plane, size_t size) {
  enum { CHUNK = 16 };
  const satu_rows r = *plane;
  for (size_t row = 0; row < r.rows; row++) {
    const uint8_t *x = r.a + row * r.a_stride;
    const uint64_t word = size == 1   ? *x * (UINT64_MAX / UINT8_MAX)
                          : size == 2 ? satu_read_u16(x, 0) * (UINT64_MAX / UINT16_MAX)
                          : size == 4 ? satu_read_u32(x, 0) * (UINT64_MAX / UINT32_MAX)
                                      : (uint64_t)satu_read_i64(x, 0);
    const uint64_t chunk[2] = {word, word};
    uint8_t *out = r.out + row * r.out_stride;
    for (size_t at = 0; at + CHUNK < r.cols; at += CHUNK) memcpy(out + at, chunk, CHUNK);
    memcpy(out + r.cols - CHUNK, chunk, CHUNK);
  }
}

static void rearrange_plane(const rearrange_step *s, const satu_rows *plane) {
  if (s->kind == REARRANGE_RUNS)
    s->tasks.kernels->copy_bytes(plane, 0);
  else if (s->kind == REARRANGE_REPEATS)
    rearrange_repeats(plane, s->outer.run);
  else if (s->kind == REARRANGE_WORDS)
    s->tasks.kernels->transpose(plane);
  else if (s->outer.run == 2)
    rearrange_small(plane, plane->rows, 2);
  else if (plane->rows == 3) // The colours of a picture.
    rearrange_small(plane, 3, 1);
  else
    rearrange_small(plane, plane->rows, 1);
}

static void rearrange_task(const satu_task *task, size_t index) {
  const rearrange_step *s = task->params;
  for (size_t item = index * s->items_per_task; item < satu_min_size((index + 1) * s->items_per_task, s->items);
       item++) {
    const size_t row = item % s->slices * s->slice_rows;
    satu_rows plane = s->plane;
    const size_t row_step = s->kind <= REARRANGE_REPEATS ? plane.out_stride : s->outer.run;
    ptrdiff_t from = s->outer.from + (ptrdiff_t)(row * plane.a_stride), to = s->outer.to + (ptrdiff_t)(row * row_step);
    size_t rest = item / s->slices;
    for (const satu_strided_axis *axis = s->outer.axes; axis < s->outer.axes + s->outer.rank; rest /= axis++->count) {
      from += (ptrdiff_t)(rest % axis->count) * axis->from;
      to += (ptrdiff_t)(rest % axis->count) * axis->to;
    }
    plane.rows = satu_min_size(plane.rows - row, s->slice_rows);
    plane.a = (const uint8_t *)task->io->in[0] + from;
    plane.out = (uint8_t *)task->io->out[0] + to;
    rearrange_plane(s, &plane);
  }
}

static satu_strided_axis rearrange_take_axis(satu_strided *plan, int index) {
  const satu_strided_axis axis = plan->axes[index];
  memmove(&plan->axes[index], &plan->axes[index + 1], (size_t)(--plan->rank - index) * sizeof axis);
  return axis;
}

// The innermost loop walks the output. If another walks the input, single elements make a transposition.
static bool rearrange_choose_plane(rearrange_step *s) {
  enum { SHORTEST_RUN = 8, SHORTEST_REPEAT = 16 };
  satu_strided *plan = &s->outer;
  if (plan->rank == 0 || plan->axes[0].from < 0) return false;
  const satu_strided_axis inner = rearrange_take_axis(plan, 0);
  s->plane = (satu_rows){
      .rows = inner.count, .cols = plan->run, .a_stride = (size_t)inner.from, .out_stride = (size_t)inner.to};
  const bool one_element = plan->run == 1 || plan->run == 2 || plan->run == SATU_WORD;
  if (inner.from == 0 && (one_element || plan->run == 8) && inner.count * plan->run >= SHORTEST_REPEAT) {
    const bool has_rows = plan->rank > 0 && plan->axes[0].from >= 0;
    const satu_strided_axis rows = has_rows ? rearrange_take_axis(plan, 0) : (satu_strided_axis){.count = 1};
    s->kind = REARRANGE_REPEATS;
    s->plane = (satu_rows){.rows = rows.count,
                           .cols = inner.count * plan->run,
                           .a_stride = (size_t)rows.from,
                           .out_stride = (size_t)rows.to};
    return true;
  }
  for (int i = 0; i < plan->rank && one_element; i++) {
    if (plan->axes[i].from != (ptrdiff_t)plan->run || inner.to != (ptrdiff_t)plan->run) continue;
    const satu_strided_axis across = rearrange_take_axis(plan, i);
    s->kind = plan->run == SATU_WORD ? REARRANGE_WORDS : REARRANGE_SMALL;
    s->plane.cols = across.count;
    s->plane.out_stride = (size_t)across.to;
    return true;
  }
  return plan->run >= SHORTEST_RUN;
}

satu_status satu_lower_rearrangement(satu_lowering *l, satu_error *err) {
  enum { BYTES_PER_CYCLE = 8, SLICE_ROWS = 64 };
  const satu_bound_node *node = l->node;
  SATU_NEW(l, rearrange_step, s, 1, err);
  s->outer = *SATU_PARAMS(&node->view, satu_strided);
  if (!rearrange_choose_plane(s)) return SATU_OK;
  s->slice_rows = SLICE_ROWS * satu_max_size(SLICE_ROWS / s->plane.cols, 1);
  s->items = s->slices = satu_ceil_div(s->plane.rows, s->slice_rows);
  for (int i = 0; i < s->outer.rank; i++) s->items *= s->outer.axes[i].count;
  s->items_per_task = satu_items_per_task(
      l, s->items, satu_bytes(&node->view.out[0]) / (s->kind == REARRANGE_SMALL ? 1 : BYTES_PER_CYCLE));
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = rearrange_task,
                              .count = satu_ceil_div(s->items, s->items_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->node->in[0]}, 1}, node->node->out[0], &step, err));
  step->params = s;
  step->kernel = s->kind <= REARRANGE_REPEATS ? "copy" : "transpose";
  return SATU_OK;
}
