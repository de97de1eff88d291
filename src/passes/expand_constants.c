// Sparse constants become dense, and int2 becomes int4. LiteRT's blockwise weights name their scales in their
// quantization: the operators that can use such weights become forms that take the scales as a last input, and for all
// others they stay unsupported.
#include "ops/check.h"
#include "passes/passes.h"
#include "wire/slots.h"

static satu_status expand_sparse(satu_module *module, const satu_schema_tensor *tensor, satu_value *value,
                                 satu_error *err) {
  const size_t bytes = satu_bytes(&tensor->operand);
  module->sparse_bytes += bytes;
  if (bytes > INT32_MAX || module->sparse_bytes > 256 * module->source_bytes + (64 << 20))
    return satu_fail(err, SATU_UNSUPPORTED,
                     "sparse tensors expand past the limit of 2 GB each, or 256 times the file's size plus 64 MiB");
  void *dense = satu_region_take(&module->region, bytes, 1);
  value->operand.data = dense;
  return dense ? satu_densify(tensor, dense, err) : satu_no_memory(err);
}

static satu_status blockwise_check(const satu_graph *graph, const satu_schema_tensor *tensor, int32_t scales,
                                   satu_error *err) {
  const satu_operand *x = &tensor->operand;
  const int32_t size = satu_field_i32(tensor->blockwise, BLOCKWISE_SIZE, 0);
  SATU_REQUIRE(scales >= 0 && scales < graph->value_count && graph->values[scales].source_index == scales, err,
               "the scales of its weights are tensor %d, which does not exist", scales);
  SATU_REQUIRE(tensor->int2 || tensor->stored.count >= satu_bytes(x), err,
               "its weights have %zu bytes of data, but need %zu", tensor->stored.count, satu_bytes(x));
  const size_t count = satu_elements(&graph->values[scales].operand);
  SATU_REQUIRE(size > 0 && satu_mul_saturated((int64_t)count, size) == (int64_t)satu_elements(x), err,
               "its weights of shape %s are not %zu blocks of %d", satu_shape_text(x).text, count, size);
  return SATU_OK;
}

// The field's default is 0, so a writer that leaves it unset seems to name tensor 0. That tensor counts only if it
// could be zero points: constant, and one for each scale.
static bool blockwise_has_zero_points(const satu_graph *graph, const satu_schema_tensor *tensor, int32_t scales) {
  const int32_t index = satu_field_i32(tensor->blockwise, BLOCKWISE_ZERO_POINTS, 0);
  if (index != 0) return index > 0;
  const satu_value *first = &graph->values[0];
  return scales != 0 && satu_value_constant(first) &&
         satu_same_shape(&first->operand, &graph->values[scales].operand) && first->operand.type != SATU_FLOAT16;
}

static satu_status blockwise_adopt(satu_module *module, satu_graph *graph, satu_node *node,
                                   const satu_schema_tensor *tensor, satu_pager *pager, satu_error *err) {
  if (satu_field_vector(tensor->blockwise, BLOCKWISE_SHAPE, 4).count > 0) {
    node->problem = "blockwise weights with a block shape are not implemented";
    return SATU_OK;
  }
  const int32_t scales = satu_field_i32(tensor->blockwise, BLOCKWISE_SCALES, 0);
  SATU_TRY(blockwise_check(graph, tensor, scales, err));
  if (blockwise_has_zero_points(graph, tensor, scales)) {
    node->problem = "blockwise weights with zero points are not implemented";
    return SATU_OK;
  }
  int *in = SATU_TAKE(&module->region, int, (size_t)node->in_count + 1);
  if (!in) return satu_no_memory(err);
  memcpy(in, node->in, (size_t)node->in_count * sizeof *in);
  SATU_TRY(satu_graph_add_value(module, graph, &tensor->operand, &in[1], err));
  satu_value *weights = &graph->values[in[1]];
  weights->name = tensor->name;
  weights->operand.data = tensor->stored.data;
  weights->pager = tensor->int2 ? NULL : pager;
  if (tensor->int2) SATU_TRY(expand_sparse(module, tensor, weights, err));
  module->weight_bytes += tensor->stored.count;
  in[node->in_count++] = scales;
  node->in = in;
  node->op = satu_op_get(node->op->id == SATU_OP_FULLY_CONNECTED ? SATU_OP_BLOCKWISE_FULLY_CONNECTED
                                                                 : SATU_OP_BLOCKWISE_EMBEDDING_LOOKUP);
  return SATU_OK;
}

static satu_status expand_value(satu_module *module, satu_value *value, satu_error *err) {
  if (value->unsupported) return SATU_OK;
  if (value->stored && satu_needs_densifying(&value->stored->tensor) && !value->input)
    return expand_sparse(module, &value->stored->tensor, value, err);
  if (satu_is_ggml(value->operand.type) && !satu_value_constant(value))
    value->unsupported = "a GGML type but no constant value";
  return SATU_OK;
}

static satu_status expand_weights(satu_module *module, satu_graph *graph, satu_node *node, satu_error *err) {
  if (!node->op || (node->op->id != SATU_OP_FULLY_CONNECTED && node->op->id != SATU_OP_EMBEDDING_LOOKUP) ||
      node->in_count != node->op->max_inputs || node->in[1] == SATU_NONE || !graph->values[node->in[1]].stored)
    return SATU_OK;
  const satu_stored_tensor *stored = graph->values[node->in[1]].stored;
  const satu_schema_tensor *tensor = &stored->tensor;
  const satu_type type = tensor->operand.type;
  if (!satu_table_present(tensor->blockwise) || !tensor->constant || (type != SATU_INT4 && type != SATU_INT8))
    return SATU_OK;
  return blockwise_adopt(module, graph, node, tensor, stored->pager, err);
}

satu_status satu_expand_constants(satu_module *module, satu_graph *graph, satu_error *err) {
  for (int i = 0; i < graph->value_count; i++) {
    const satu_status status = expand_value(module, &graph->values[i], err);
    if (status != SATU_OK) return satu_wrap(err, status, "tensor %d: ", i);
  }
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    const satu_status status = expand_weights(module, graph, node, err);
    if (status != SATU_OK) return satu_node_wrap(node, status, err);
  }
  return satu_graph_sort(module, graph, err);
}
