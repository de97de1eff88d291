// LiteRT lacks CALL and Circle's norms, and no format has IDENTITY. What cannot be spelled out is left to the writer to
// refuse.
#include "graph/build.h"
#include "ops/binary/binary.h"
#include "ops/control/control.h"
#include "ops/nn/norm.h"
#include "passes/passes.h"

// A composite that nothing recognises is run by calling its graph.
static void standard_call(satu_node *node) {
  static const uint8_t empty_map[] = {0, 0, 1, 0, 0, 0x24, 1};
  satu_call_options *call = SATU_NODE_OPTIONS(node, satu_call_options);
  call->composite_name = satu_string_of("satu.call");
  call->composite_attributes = (satu_vector){.data = empty_map, .count = sizeof empty_map};
  node->op = satu_op_get(SATU_OP_STABLEHLO_COMPOSITE);
  node->name = node->op->name;
  node->stored = (satu_stored_operator){0};
}

// x / sqrt(mean(x * x) + epsilon)
static int standard_unit_power(satu_builder *b, int x, unsigned axes, float epsilon) {
  const int power = satu_build_reduce(b, SATU_OP_MEAN, satu_build_binary(b, SATU_OP_MUL, x, x), axes);
  const int guarded = satu_build_binary(b, SATU_OP_ADD, power, satu_build_number(b, epsilon));
  return satu_build_binary(b, SATU_OP_MUL, x, satu_build_unary(b, SATU_OP_RSQRT, guarded));
}

// One number for each channel, shaped to broadcast along the last axis or, with a rank of 2, the one before.
static int standard_per_channel(satu_builder *b, int value, int rank) {
  const int64_t channels = (int64_t)satu_elements(&b->graph->values[value].operand);
  return satu_build_reshape(b, value, (satu_operand){.rank = rank, .dim = {channels, 1}});
}

static void standard_rms_norm(satu_builder *b, const satu_node *node, int rank) {
  const float epsilon = SATU_NODE_OPTIONS(node, satu_row_norm_options)->epsilon;
  const int scaled = standard_unit_power(b, node->in[0], 1U << (rank - 1), epsilon);
  satu_build_binary(b, SATU_OP_MUL, scaled, standard_per_channel(b, node->in[1], 1));
}

// The channels are the last axis, but in [batch, channels, length].
static void standard_instance_norm(satu_builder *b, const satu_node *node, int rank) {
  const satu_channel_norm_options *options = SATU_NODE_OPTIONS(node, satu_channel_norm_options);
  const unsigned axes = rank == 3 ? 1U << 2 : (1U << (rank - 1)) - 2;
  const int x = node->in[0], channel_rank = rank == 3 ? 2 : 1;
  const int centred = satu_build_binary(b, SATU_OP_SUB, x, satu_build_reduce(b, SATU_OP_MEAN, x, axes));
  const int scaled = standard_unit_power(b, centred, axes, options->epsilon);
  const int gained = satu_build_binary(b, SATU_OP_MUL, scaled, standard_per_channel(b, node->in[1], channel_rank));
  const int in[] = {gained, standard_per_channel(b, node->in[2], channel_rank)};
  const satu_binary_options last = {.activation = options->activation};
  satu_build_float(b, SATU_OP_ADD, &last, sizeof last, in, 2);
}

static void standard_spell_out(satu_builder *b, int index, bool circle) {
  satu_graph *graph = b->graph;
  const satu_node node = b->source = graph->nodes[index]; // Building moves the nodes.
  if (!node.op || node.problem) return;
  if (node.op->id == SATU_OP_IDENTITY) {
    graph->values[node.out[0]].replacement = node.in[0];
    graph->nodes[index].dead = true;
  }
  if (circle) return;
  if (node.op->id == SATU_OP_CALL) standard_call(&graph->nodes[index]);
  if (node.op->id != SATU_OP_RMS_NORM && node.op->id != SATU_OP_INSTANCE_NORM) return;
  const satu_operand x = graph->values[node.in[0]].operand;
  if (x.type != SATU_FLOAT32 || x.rank == 0) return;
  (node.op->id == SATU_OP_RMS_NORM ? standard_rms_norm : standard_instance_norm)(b, &node, x.rank);
  satu_build_into(b, node.out[0]);
  graph->nodes[index].dead = true;
}

satu_status satu_standardize(satu_module *module, bool circle, satu_error *err) {
  satu_builder b = {.module = module, .err = err};
  for (b.graph = module->graphs; b.graph < module->graphs + module->graph_count && b.status == SATU_OK; b.graph++) {
    for (int i = 0, count = b.graph->node_count; i < count; i++) standard_spell_out(&b, i, circle);
    if (b.status == SATU_OK) b.status = satu_graph_sort(module, b.graph, err);
  }
  satu_region_free(&b.work);
  return b.status;
}
