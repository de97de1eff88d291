// REDUCE_ANY and REDUCE_ALL over neighbouring axes, so that the input is [outer, terms, inner].
#include "backends/cpu/cpu.h"
#include "ops/reduce/reduce.h"

typedef struct {
  satu_task_list tasks;
  const satu_reduce_params *params;
  satu_map map; // AND or OR.
  size_t outer, outer_per_task;
} any_step;

// The bytes are all alike if they equal themselves moved on by one.
static bool any_in_row(const uint8_t *x, size_t count) { return x[0] != 0 || memcmp(x, x + 1, count - 1) != 0; }

static void any_task(const satu_task *task, size_t index) {
  const any_step *s = task->params;
  const size_t terms = s->params->terms, inner = s->params->inner;
  for (size_t i = index * s->outer_per_task; i < satu_min_size((index + 1) * s->outer_per_task, s->outer); i++) {
    const uint8_t *x = (const uint8_t *)task->io->in[0] + i * terms * inner;
    uint8_t *out = (uint8_t *)task->io->out[0] + i * inner;
    if (inner == 1) {
      *out = s->map.kind == SATU_MAP_AND ? !memchr(x, 0, terms) : any_in_row(x, terms);
      continue;
    }
    memset(out, s->map.kind == SATU_MAP_AND, inner);
    const satu_rows rows = {.rows = terms, .cols = inner, .a = x, .b = out, .out = out, .a_stride = inner};
    s->tasks.kernels->map[s->map.kind](&s->map, &rows);
  }
}

satu_status satu_lower_any(satu_lowering *l, satu_error *err) {
  enum { SHORTEST_ROW = 16, BYTES_PER_CYCLE = 16 };
  const satu_bound_node *node = l->node;
  const satu_reduce_params *p = SATU_PARAMS(&node->view, satu_reduce_params);
  if (p->inner != 1 && p->inner < SHORTEST_ROW) return SATU_OK;
  SATU_NEW(l, any_step, s, 1, err);
  s->params = p;
  s->map.kind = node->view.op->id == SATU_OP_REDUCE_ALL ? SATU_MAP_AND : SATU_MAP_OR;
  s->outer = p->outputs / p->inner;
  s->outer_per_task = satu_items_per_task(l, s->outer, p->outputs * p->terms / BYTES_PER_CYCLE);
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = any_task,
                              .count = satu_ceil_div(s->outer, s->outer_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->node->in[0]}, 1}, node->node->out[0], &step, err));
  step->params = s;
  step->kernel = "reduce";
  return SATU_OK;
}
