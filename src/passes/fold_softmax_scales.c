// A softmax multiplies by its beta anyway, so it can take in the scale of attention's scores. Only a factor up to 1 is
// taken, since that cannot have overflowed.
#include <math.h>

#include "ops/activation.h"
#include "ops/nn/softmax.h"
#include "passes/passes.h"

static void scales_fold(const satu_graph *graph, satu_node *scaling) {
  satu_node *softmax = satu_graph_sole_reader(graph, scaling->out[0], SATU_OP_SOFTMAX);
  const satu_operand *factor = &graph->values[scaling->in[1]].operand;
  if (!softmax || !factor->data || factor->type != SATU_FLOAT32 || factor->rank != 0 ||
      satu_fused_activation(&scaling->options) != SATU_ACTIVATION_NONE || !satu_node_is_free(graph, scaling))
    return;
  satu_softmax_options *options = SATU_NODE_OPTIONS(softmax, satu_softmax_options);
  const float scale = satu_read_f32(factor->data, 0), beta = options->beta * scale;
  if (!(scale > 0 && scale <= 1) || !isnormal(beta)) return;
  options->beta = beta;
  softmax->in[0] = scaling->in[0];
  scaling->dead = true;
}

satu_status satu_fold_softmax_scales(satu_module *module, satu_graph *graph, satu_error *err) {
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
    if (node->op->id == SATU_OP_MUL) scales_fold(graph, node);
  satu_graph_tidy(graph);
  return SATU_OK;
}
