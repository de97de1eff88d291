// Transposes that undo one another across a reshape, as PyTorch leaves them around a convolution over time. Only the
// shapes can show that, so no pass on the graph does. They become one view.
#include "backends/cpu/patterns/nest.h"

enum { UNDONE_OUTPUT, UNDONE_SOURCE };

typedef struct {
  satu_pattern pattern; // Its first node is a reshape, which runs in place of them all.
  int source, result;
} undone_moves;

static satu_status undone_lower(satu_lowering *l, satu_error *err) {
  const undone_moves *moves = (const undone_moves *)l->pattern;
  satu_step **added = l->partition->tail;
  SATU_TRY(satu_add_reference_step(l->partition, l->node, err));
  (*added)->reads = &moves->source;
  (*added)->read_count = 1;
  (*added)->writes = &moves->result;
  return SATU_OK;
}

static bool undone_is_in_order(const satu_nest *nest) {
  for (const satu_nest_loop *loop = nest->loops; loop < nest->loops + nest->rank; loop++)
    if (loop->step[UNDONE_SOURCE] != loop->step[UNDONE_OUTPUT]) return false;
  return true;
}

static bool undone_match(const satu_lowering *l, const satu_bound_node *last, undone_moves *moves) {
  enum { MOST_NODES = 8 };
  satu_nest nest = {.loops = {{.count = satu_elements(&last->view.out[0]), .step = {1, 1}}}, .rank = 1};
  satu_pattern *pattern = &moves->pattern;
  *moves = (undone_moves){.pattern = {.lower = undone_lower}, .result = last->node->out[0]};
  for (const satu_bound_node *node = last; node && pattern->count < MOST_NODES;
       node = satu_free_maker(l, moves->source)) {
    satu_layout layout;
    const bool reshapes = satu_is_reshape(node);
    if ((!reshapes && node->view.op->id != SATU_OP_TRANSPOSE) || !satu_layout_behind(node, &layout) ||
        !satu_nest_follow(&nest, UNDONE_SOURCE, &layout, UNDONE_SOURCE))
      return false;
    pattern->nodes[pattern->count++] = reshapes ? pattern->nodes[0] : node;
    if (reshapes) pattern->nodes[0] = node;
    moves->source = node->node->in[0];
    if (undone_is_in_order(&nest)) return satu_is_reshape(pattern->nodes[0]);
  }
  return false;
}

satu_status satu_find_undone_moves(satu_lowering *l, satu_error *err) {
  for (const satu_bound_node *node = l->partition->nodes; node < l->partition->nodes + l->partition->count; node++) {
    undone_moves found;
    if (node->view.op->id != SATU_OP_TRANSPOSE || satu_is_reshape(node) || !satu_if_free(l, node) ||
        !undone_match(l, node, &found))
      continue;
    SATU_NEW(l, undone_moves, moves, 1, err);
    *moves = found;
    satu_reserve_pattern(l, &moves->pattern);
  }
  return SATU_OK;
}
