#include "graph/work.h"

#include "graph/view.h"
#include "ops/work.h"

double satu_inference_work(const satu_graph *graph, const satu_node *node, const satu_op_view *view) {
  const satu_op_methods *methods = view->op->methods;
  double work = methods->inference_work ? methods->inference_work(view) : 0;
  for (int i = 0; i < view->in_count; i++)
    if (satu_node_needs_value(graph, node, i)) work += satu_amount(&view->in[i]);
  return work;
}

static double work_of_operator(const satu_op_view *view) {
  const satu_op_methods *methods = view->op->methods;
  return methods->work ? methods->work(view) : (double)satu_view_multiply_adds(view);
}

// An empty tensor takes no memory, but loops may still go over its other axes.
static double work_of_empty_tensors(const satu_operand *tensors, int count) {
  double work = 0;
  for (int i = 0; i < count; i++) {
    double positions = satu_elements(&tensors[i]) == 0;
    for (int axis = 0; axis < tensors[i].rank; axis++) positions *= (double)satu_max(tensors[i].dim[axis], 1);
    work += positions;
  }
  return work;
}

double satu_run_work(const satu_op_view *view) {
  if (view->out_count == 0 || satu_view_is_idle(view)) return 0;
  return work_of_operator(view) + work_of_empty_tensors(view->in, view->in_count) +
         work_of_empty_tensors(view->out, view->out_count);
}

bool satu_module_afford(satu_module *module, double work) {
  enum { WORK_PER_BYTE = 32, ALWAYS_WORK = 64 << 20 };
  const uint64_t allowed = WORK_PER_BYTE * module->source_bytes + 8 * module->sparse_bytes + ALWAYS_WORK;
  if (work > (double)(allowed - module->folding_work)) return false;
  module->folding_work += (uint64_t)work;
  return true;
}

bool satu_module_afford_inference(satu_module *module, const satu_graph *graph, const satu_node *node,
                                  const satu_op_view *view) {
  enum { ALWAYS_WORK = 64 };                           // Shapes, axes and paddings.
  if (view->op->id == SATU_OP_SKIP_GRAM) return false; // A short sentence can have millions of them.
  const double work = satu_inference_work(graph, node, view);
  return work <= ALWAYS_WORK || satu_module_afford(module, work);
}
