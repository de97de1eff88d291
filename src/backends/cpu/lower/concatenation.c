// Concatenation without copies: the step that makes a part writes it where it belongs. Only other parts are copied.
#include "ops/layout/concatenation.h"

#include "backends/cpu/cpu.h"

struct satu_redirect {
  satu_destination to;
  bool offered, claimed;
};

static bool concat_only_copies(const satu_bound_node *node) {
  const satu_op_view *view = &node->view;
  return view->op->id == SATU_OP_CONCATENATION && (SATU_SET(view->family) & SATU_PLAIN) &&
         SATU_PARAMS(view, satu_concatenation_params)->copies_only;
}

static satu_destination concat_find_destination(const satu_lowering *l, int value, const satu_operand *operand) {
  if (l->redirects && l->redirects[value].offered) return l->redirects[value].to;
  return (satu_destination){
      .value = value, .offset = 0, .stride = (size_t)satu_last_dim(operand) * satu_type_size(operand->type)};
}

satu_destination satu_claim_destination(satu_lowering *l, int value, const satu_operand *operand) {
  if (l->redirects) l->redirects[value].claimed = l->redirects[value].offered;
  return concat_find_destination(l, value, operand);
}

static bool concat_joins_last_axis(const satu_bound_node *node) {
  return SATU_PARAMS(&node->view, satu_concatenation_params)->span == (size_t)satu_last_dim(&node->view.out[0]);
}

// Parts keep their rows whole if the last axis is joined, or if each is one stretch of the output.
static bool concat_can_redirect(const satu_bound_node *node) {
  return concat_joins_last_axis(node) || SATU_PARAMS(&node->view, satu_concatenation_params)->rows == 1;
}

// Where part `index` goes, given where the whole does.
static satu_destination concat_part_destination(const satu_bound_node *node, int index, satu_destination whole) {
  const satu_concatenation_params *p = SATU_PARAMS(&node->view, satu_concatenation_params);
  const size_t offset = p->parts[index].offset, cols = (size_t)satu_last_dim(&node->view.out[0]);
  whole.offset += concat_joins_last_axis(node) ? offset * satu_type_size(p->type) : offset / cols * whole.stride;
  return whole;
}

// From the last node back, so that a concatenation inside another goes straight to the outer one.
satu_status satu_find_redirects(satu_lowering *l, satu_error *err) {
  for (int n = l->partition->count - 1; n >= 0; n--) {
    const satu_bound_node *node = &l->partition->nodes[n];
    if (!concat_only_copies(node) || !concat_can_redirect(node)) continue;
    if (!l->redirects)
      l->redirects = SATU_TAKE(l->partition->region, struct satu_redirect, (size_t)l->partition->graph->value_count);
    if (!l->redirects) return satu_no_memory(err);
    const satu_destination whole = satu_claim_destination(l, node->node->out[0], &node->view.out[0]);
    for (int i = 0; i < node->view.in_count; i++)
      if (satu_has_one_reader(l, node->node->in[i]))
        l->redirects[node->node->in[i]] =
            (struct satu_redirect){.to = concat_part_destination(node, i, whole), .offered = true, .claimed = false};
  }
  return SATU_OK;
}

typedef struct {
  satu_rows rows; // In bytes, and without the addresses.
  size_t offset;
} concat_copy;

typedef struct {
  satu_task_list tasks;
  const concat_copy *copies; // One per read.
  size_t copy_count;
} concat_step;

static void concat_task(const satu_task *task, size_t index) {
  const concat_step *s = task->params;
  for (size_t i = 0; i < s->copy_count; i++) {
    satu_rows rows = s->copies[i].rows;
    const size_t first = rows.rows * index / s->tasks.count;
    rows.rows = rows.rows * (index + 1) / s->tasks.count - first;
    rows.a = (const uint8_t *)task->io->in[i] + first * rows.a_stride;
    rows.out = (uint8_t *)task->io->out[0] + s->copies[i].offset + first * rows.out_stride;
    s->tasks.kernels->copy_bytes(&rows, 0);
  }
}

static concat_copy concat_plan_copy(const satu_bound_node *node, int index, satu_destination whole) {
  const satu_concatenation_params *p = SATU_PARAMS(&node->view, satu_concatenation_params);
  const satu_operand *part = &node->view.in[index];
  const size_t element = satu_type_size(p->type), row = (size_t)satu_last_dim(part) * element;
  if (whole.value != node->node->out[0])
    return (concat_copy){{.rows = satu_bytes(part) / row, .cols = row, .a_stride = row, .out_stride = whole.stride},
                         concat_part_destination(node, index, whole).offset};
  const size_t span = p->parts[index].span * element;
  return (concat_copy){{.rows = p->rows, .cols = span, .a_stride = span, .out_stride = p->span * element},
                       p->parts[index].offset * element};
}

satu_status satu_lower_concatenation(satu_lowering *l, satu_error *err) {
  enum { BYTES_PER_CYCLE = 16 };
  const satu_bound_node *node = l->node;
  if (!concat_only_copies(node)) return SATU_OK;
  const int value = node->node->out[0];
  const satu_destination whole = concat_can_redirect(node) ? concat_find_destination(l, value, &node->view.out[0])
                                                           : (satu_destination){.value = value};
  SATU_NEW(l, concat_step, s, 1, err);
  SATU_NEW(l, concat_copy, copies, (size_t)node->view.in_count, err);
  SATU_NEW(l, int, reads, (size_t)node->view.in_count, err);
  size_t bytes = 0;
  for (int i = 0; i < node->view.in_count; i++) {
    if (satu_bytes(&node->view.in[i]) == 0 || (l->redirects && l->redirects[node->node->in[i]].claimed)) continue;
    reads[s->copy_count] = node->node->in[i];
    copies[s->copy_count++] = concat_plan_copy(node, i, whole);
    bytes += satu_bytes(&node->view.in[i]);
  }
  satu_take(l, l->node);
  if (s->copy_count == 0) return SATU_OK;
  s->copies = copies;
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = concat_task,
                              .count = (size_t)satu_threads_for(l, bytes / BYTES_PER_CYCLE),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, &(satu_reads){0}, whole.value, &step, err));
  step->reads = reads;
  step->read_count = (int)s->copy_count;
  step->params = s;
  step->kernel = "copy";
  return SATU_OK;
}
