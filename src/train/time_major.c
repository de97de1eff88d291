#include "train/time_major.h"

#include "graph/build.h"

static bool time_comes_first(const satu_operand *x) { return x->rank >= 3 && x->dim[0] > 1 && x->dim[1] == 1; }

static satu_operand time_swapped(satu_operand x) {
  const int64_t first = x.dim[0];
  x.dim[0] = x.dim[1];
  x.dim[1] = first;
  return x;
}

bool satu_swaps_with_time(const satu_operand *in, int batch_axis, const satu_operand *out) {
  const satu_operand swapped = time_swapped(*in);
  return batch_axis <= 1 && time_comes_first(batch_axis == 0 ? out : in) && satu_same_shape(&swapped, out);
}

// From rank 3, it is rather a sequence that becomes a picture for a convolution.
bool satu_adds_time_axis(const satu_operand *in, const satu_operand *out) {
  return in->rank >= 2 && in->rank != 3 && out->rank == in->rank + 1 && out->dim[0] == 1 && out->dim[1] == 1 &&
         memcmp(out->dim + 1, in->dim, (size_t)in->rank * sizeof *in->dim) == 0;
}

satu_status satu_isolate_time_swaps(satu_module *module, satu_error *err) {
  satu_graph *graph = &module->graphs[0];
  satu_builder b = {.module = module, .graph = graph, .err = err};
  const int count = graph->node_count;
  for (int n = 0; n < count && b.status == SATU_OK; n++) {
    b.source = graph->nodes[n];
    if (b.source.op->id != SATU_OP_RESHAPE || !satu_node_is_free(graph, &b.source)) continue;
    const satu_operand in = satu_build_shape(&b, b.source.in[0]), out = satu_build_shape(&b, b.source.out[0]);
    const bool enters = time_comes_first(&out) && !time_comes_first(&in);
    const bool leaves = time_comes_first(&in) && out.rank > 0 && out.dim[0] == 1;
    const satu_operand batch_first = time_swapped(enters ? out : in);
    if ((!enters && !leaves) || satu_elements(&in) != satu_elements(&out) || satu_same_shape(&batch_first, &out))
      continue;
    const int between = satu_build_reshape(&b, b.source.in[0], batch_first);
    graph->nodes[n].in[0] = between;
  }
  satu_region_free(&b.work);
  SATU_TRY(b.status);
  return graph->node_count > count ? satu_graph_sort(module, graph, err) : SATU_OK;
}
