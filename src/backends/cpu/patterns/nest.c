#include "backends/cpu/patterns/nest.h"

#include "ops/layout/strided.h"

bool satu_layout_behind(const satu_bound_node *node, satu_layout *layout) {
  *layout = (satu_layout){.rank = 0};
  if (satu_is_reshape(node)) {
    satu_layout_add(layout, satu_elements(&node->view.out[0]), 1);
    return true;
  }
  if (!satu_routes_to(node, satu_lower_rearrangement)) return false;
  const satu_strided *plan = SATU_PARAMS(&node->view, satu_strided);
  const size_t element = satu_type_size(plan->type);
  if (plan->rank >= SATU_NEST_LOOPS) return false;
  layout->start = (size_t)plan->from / element;
  satu_layout_add(layout, plan->run / element, 1);
  for (int i = 0; i < plan->rank; i++) {
    if (plan->axes[i].from < 0) return false;
    satu_layout_add(layout, plan->axes[i].count, (size_t)plan->axes[i].from / element);
  }
  return true;
}

static bool nest_only_permutes(const satu_bound_node *node) {
  return satu_is_reshape(node) || node->view.op->id == SATU_OP_TRANSPOSE;
}

bool satu_reads_whole_input(const satu_bound_node *node) {
  return nest_only_permutes(node) || node->view.op->id == SATU_OP_BROADCAST_TO || node->view.op->id == SATU_OP_TILE;
}

// The input's axes are those of the output, in the order of their steps.
bool satu_layout_ahead(const satu_bound_node *node, satu_layout *layout) {
  satu_layout behind;
  if (!nest_only_permutes(node) || !satu_layout_behind(node, &behind)) return false;
  *layout = (satu_layout){.rank = 0};
  for (size_t covered = 1; covered < satu_elements(&node->view.out[0]);) {
    int axis = 0;
    size_t step = 1;
    while (behind.axes[axis].step != covered || behind.axes[axis].count == 1) step *= behind.axes[axis++].count;
    satu_layout_add(layout, behind.axes[axis].count, step);
    covered *= behind.axes[axis].count;
  }
  return true;
}

satu_layout satu_layout_of_broadcast(const satu_broadcast *plan, int array) {
  satu_layout layout = {.rank = 0};
  size_t step = 1;
  for (int i = 0; i < plan->rank; i++) {
    const bool spans = plan->spans[array] >> i & 1;
    satu_layout_add(&layout, plan->dim[i], spans ? step : 0);
    if (spans) step *= plan->dim[i];
  }
  return layout;
}

// The loop keeps its first `count` turns, and a new one goes round it.
static bool nest_split(satu_nest *nest, satu_nest_loop *loop, size_t count) {
  if (nest->rank == SATU_NEST_LOOPS || loop->count % count != 0) return false;
  satu_nest_loop *outer = &nest->loops[nest->rank++];
  *outer = *loop;
  outer->count /= count;
  for (int array = 0; array < SATU_NEST_ARRAYS; array++) outer->step[array] *= count;
  loop->count = count;
  return true;
}

// Each loop is a digit of the element's number, and so is each axis. A loop must lie within one axis.
bool satu_nest_follow(satu_nest *nest, int from, const satu_layout *layout, int to) {
  for (satu_nest_loop *loop = nest->loops; loop < nest->loops + nest->rank; loop++) {
    const size_t step = loop->count == 1 ? 0 : loop->step[from];
    size_t below = 1;
    int axis = 0;
    while (step > 0 && below * layout->axes[axis].count <= step) below *= layout->axes[axis++].count;
    const size_t above = below * layout->axes[axis].count;
    if (step > 0 && (step % below != 0 || above % step != 0)) return false;
    if (step > 0 && above / step < loop->count && !nest_split(nest, loop, above / step)) return false;
    loop->step[to] = step / below * layout->axes[axis].step;
  }
  nest->start[to] = layout->start;
  return true;
}

size_t satu_nest_offset(const satu_nest *nest, int array, size_t turn) {
  size_t offset = nest->start[array];
  for (const satu_nest_loop *loop = nest->loops; loop < nest->loops + nest->rank; turn /= loop++->count)
    offset += turn % loop->count * loop->step[array];
  return offset;
}
