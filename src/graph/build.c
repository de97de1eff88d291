#include "graph/build.h"

#include "graph/view.h"
#include "ops/layout/concatenation.h"
#include "ops/layout/split.h"
#include "ops/reduce/reduce.h"

void *satu_build_take(satu_builder *b, size_t count, size_t size) {
  if (b->status != SATU_OK) return NULL;
  void *memory = satu_region_take(&b->module->region, count, size);
  if (!memory) b->status = satu_no_memory(b->err);
  return memory;
}

int satu_build_value(satu_builder *b, satu_operand operand) {
  int value = 0;
  if (b->status == SATU_OK) b->status = satu_graph_add_value(b->module, b->graph, &operand, &value, b->err);
  return value;
}

int satu_build_zeros(satu_builder *b, satu_operand shape) {
  shape.data = satu_build_take(b, satu_bytes(&shape), 1);
  return satu_build_value(b, shape);
}

int satu_build_number(satu_builder *b, float number) {
  float *data = satu_build_take(b, 1, sizeof *data);
  if (data) *data = number;
  return satu_build_value(b, (satu_operand){.type = SATU_FLOAT32, .data = data});
}

int satu_build_list(satu_builder *b, const int64_t *list, int count) {
  int32_t *data = satu_build_take(b, (size_t)count + 1, sizeof *data);
  for (int i = 0; data && i < count; i++) data[i] = (int32_t)list[i];
  return satu_build_value(b, (satu_operand){.type = SATU_INT32, .rank = 1, .dim = {count}, .data = data});
}

static satu_status build_infer(satu_builder *b, const satu_node *node) {
  satu_op_view view;
  satu_region_reset(&b->work);
  SATU_TRY(satu_node_view(node, satu_graph_operand, b->graph, &b->work, &view, b->err));
  SATU_TRY(satu_op_infer(&view, b->err));
  for (int i = 0; i < node->out_count; i++) satu_copy_shape(&b->graph->values[node->out[i]].operand, &view.out[i]);
  return SATU_OK;
}

int satu_build_node(satu_builder *b, const satu_new_node *given) {
  const satu_op *op = satu_op_get(given->id);
  const int first = b->graph->value_count, in_count = op->max_inputs == SATU_MANY ? given->in_count : op->max_inputs;
  for (int i = 0; i < given->out_count; i++) {
    satu_operand out = given->out[i];
    out.data = NULL;
    satu_build_value(b, out);
  }
  satu_node *node = NULL;
  if (b->status == SATU_OK)
    b->status = satu_graph_add_node(b->module, b->graph, &b->source, in_count, given->out_count, &node, b->err);
  if (b->status != SATU_OK) return 0;
  node->op = op;
  node->name = op->name;
  if (given->options) memcpy(&node->options, given->options, given->options_bytes);
  for (int i = 0; i < given->in_count; i++) node->in[i] = given->in[i];
  for (int i = 0; i < given->out_count; i++) node->out[i] = first + i;
  if (!given->shaped) b->status = build_infer(b, node);
  return first;
}

int satu_build_as(satu_builder *b, satu_operand like, satu_op_id id, const void *options, size_t options_bytes,
                  const int *in, int count) {
  return satu_build_node(b, &(satu_new_node){.id = id,
                                             .options = options,
                                             .options_bytes = options_bytes,
                                             .in = in,
                                             .in_count = count,
                                             .out = &like,
                                             .out_count = 1});
}

int satu_build_float(satu_builder *b, satu_op_id id, const void *options, size_t options_bytes, const int *in,
                     int count) {
  return satu_build_as(b, (satu_operand){.type = SATU_FLOAT32}, id, options, options_bytes, in, count);
}

int satu_build_unary(satu_builder *b, satu_op_id id, int x) { return satu_build_float(b, id, NULL, 0, &x, 1); }

int satu_build_binary(satu_builder *b, satu_op_id id, int x, int y) {
  return satu_build_float(b, id, NULL, 0, (int[]){x, y}, 2);
}

int satu_build_reshape(satu_builder *b, int x, satu_operand shape) {
  if (satu_same_shape(&b->graph->values[x].operand, &shape)) return x;
  const int in[] = {x, satu_build_list(b, shape.dim, shape.rank)};
  return satu_build_as(b, satu_build_shape(b, x), SATU_OP_RESHAPE, NULL, 0, in, 2);
}

int satu_build_reduce(satu_builder *b, satu_op_id id, int x, unsigned axes) {
  int64_t list[SATU_MAX_RANK];
  int count = 0;
  for (int i = 0; i < SATU_MAX_RANK; i++)
    if (axes >> i & 1) list[count++] = i;
  if (count == 0) return x;
  const satu_reduce_options options = {.keep_dims = true};
  const int in[] = {x, satu_build_list(b, list, count)};
  return satu_build_as(b, satu_build_shape(b, x), id, &options, sizeof options, in, 2);
}

int satu_build_slice(satu_builder *b, int x, const int64_t *begin, const int64_t *size) {
  const satu_operand like = satu_build_shape(b, x);
  const int starts = satu_build_list(b, begin, like.rank), sizes = satu_build_list(b, size, like.rank);
  return satu_build_as(b, like, SATU_OP_SLICE, NULL, 0, (int[]){x, starts, sizes}, 3);
}

int satu_build_join(satu_builder *b, satu_op_id id, const int *parts, int count, int axis) {
  const satu_concatenation_options options = {.axis = axis};
  if (b->status != SATU_OK) return 0;
  return satu_build_as(b, satu_build_shape(b, parts[0]), id, &options, sizeof options, parts, count);
}

int satu_build_split(satu_builder *b, satu_op_id id, int x, int count, int axis) {
  const satu_split_options options = {.axis = axis};
  satu_operand *parts = satu_build_take(b, (size_t)count, sizeof *parts);
  if (!parts) return 0;
  for (int i = 0; i < count; i++) parts[i] = satu_build_shape(b, x);
  const bool unpacks = id == SATU_OP_UNPACK;
  const int in[] = {unpacks ? x : satu_build_list(b, (int64_t[]){axis}, 1), x};
  return satu_build_node(b, &(satu_new_node){.id = id,
                                             .options = &options,
                                             .options_bytes = sizeof options,
                                             .in = in,
                                             .in_count = unpacks ? 1 : 2,
                                             .out = parts,
                                             .out_count = count});
}

int satu_build_name(satu_builder *b, int value, const char *name) {
  if (b->status == SATU_OK) b->graph->values[value].name = satu_string_of(name);
  return value;
}

void satu_build_into(satu_builder *b, int value) {
  if (b->status != SATU_OK) return;
  satu_graph *graph = b->graph;
  graph->nodes[graph->node_count - 1].out[0] = value;
  graph->values[value].operand = graph->values[--graph->value_count].operand;
}
