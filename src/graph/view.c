#include "graph/view.h"

const satu_operand *satu_graph_operand(const void *graph, int value) {
  return &((const satu_graph *)graph)->values[value].operand;
}

static void *view_allocate(void *region, size_t bytes) { return satu_region_take(region, bytes, 1); }

satu_status satu_node_view(const satu_node *node, satu_operand_lookup *lookup, const void *context, satu_region *region,
                           satu_op_view *view, satu_error *err) {
  const size_t count = (size_t)node->in_count + (size_t)node->out_count + (size_t)node->intermediate_count;
  satu_operand *in = SATU_TAKE(region, satu_operand, count);
  if (!in) return satu_no_memory(err);
  satu_operand *out = in + node->in_count, *intermediates = out + node->out_count;
  for (int i = 0; i < node->in_count; i++)
    if (node->in[i] != SATU_NONE) in[i] = *lookup(context, node->in[i]);
  for (int i = 0; i < node->out_count; i++) {
    out[i] = *lookup(context, node->out[i]);
    out[i].data = NULL;
  }
  for (int i = 0; i < node->intermediate_count; i++) intermediates[i] = *lookup(context, node->intermediates[i]);
  *view = (satu_op_view){.op = node->op,
                         .options = &node->options,
                         .in = in,
                         .out = out,
                         .intermediates = intermediates,
                         .in_count = node->in_count,
                         .out_count = node->out_count,
                         .intermediate_count = node->intermediate_count,
                         .view_of = -1,
                         .allocate = view_allocate,
                         .allocator = region};
  return SATU_OK;
}

bool satu_view_is_idle(const satu_op_view *view) {
  for (int i = 0; i < view->out_count; i++)
    if (satu_bytes(&view->out[i]) > 0) return false;
  return view->op->id != SATU_OP_REGISTERED; // A caller's own operator may do more than fill its outputs.
}

satu_status satu_view_evaluate(satu_op_view *view, void *const *outputs, satu_error *err) {
  if (satu_view_is_idle(view)) return SATU_OK;
  SATU_TRY(view->op->methods->prepare(view, err));
  const void **inputs = (const void **)view->allocate(view->allocator, (size_t)view->in_count * sizeof(void *));
  void *scratch = view->allocate(view->allocator, view->scratch_bytes);
  if (!inputs || !scratch) return satu_no_memory(err);
  for (int i = 0; i < view->in_count; i++) inputs[i] = view->in[i].data;
  const satu_buffers io = {.in = inputs, .out = outputs, .scratch = scratch, .state = NULL};
  return satu_op_run_for(view->op, view->family)(view->params, &io, err);
}

uint64_t satu_view_multiply_adds(const satu_op_view *view) {
  return view->op->methods->multiply_adds ? view->op->methods->multiply_adds(view) : 0;
}
