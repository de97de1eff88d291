#include "train/tape.h"

#include "graph/view.h"
#include "ops/reduce/reduce.h"
#include "ops/train/backward.h"

satu_status satu_graph_copy_node(satu_module *module, satu_graph *graph, const satu_node *node, satu_node **copy,
                                 satu_error *err) {
  SATU_TRY(satu_graph_add_node(module, graph, node, node->in_count, node->out_count, copy, err));
  int *in = memcpy((*copy)->in, node->in, (size_t)node->in_count * sizeof *in);
  int *out = memcpy((*copy)->out, node->out, (size_t)node->out_count * sizeof *out);
  **copy = *node;
  (*copy)->in = in;
  (*copy)->out = out;
  return SATU_OK;
}

void *satu_tape_take(satu_tape *t, size_t count, size_t size) {
  if (t->status != SATU_OK) return NULL;
  void *memory = satu_region_take(&t->module->region, count, size);
  if (!memory) t->status = satu_no_memory(t->err);
  return memory;
}

int satu_tape_value(satu_tape *t, satu_operand operand) {
  int value = 0;
  if (t->status == SATU_OK) t->status = satu_graph_add_value(t->module, t->graph, &operand, &value, t->err);
  return value;
}

int satu_tape_number(satu_tape *t, float number) {
  float *data = satu_tape_take(t, 1, sizeof *data);
  if (data) *data = number;
  return satu_tape_value(t, (satu_operand){SATU_FLOAT32, .data = data});
}

int satu_tape_list(satu_tape *t, const int64_t *list, int count) {
  int32_t *data = satu_tape_take(t, (size_t)count + 1, sizeof *data);
  for (int i = 0; data && i < count; i++) data[i] = (int32_t)list[i];
  return satu_tape_value(t, (satu_operand){SATU_INT32, 1, {count}, .data = data});
}

static satu_node *tape_add_node(satu_tape *t, satu_op_id id, const int *in, int in_count, int out, int out_count) {
  const satu_op *op = satu_op_get(id);
  satu_node *node = NULL;
  if (t->status == SATU_OK)
    t->status = satu_graph_add_node(t->module, t->graph, &t->source,
                                    op->max_inputs == SATU_MANY ? in_count : op->max_inputs, out_count, &node, t->err);
  if (t->status != SATU_OK) return NULL;
  node->op = op;
  node->name = op->name;
  memcpy(node->in, in, (size_t)in_count * sizeof *in);
  for (int i = 0; i < out_count; i++) node->out[i] = out + i;
  return node;
}

int satu_tape_apply(satu_tape *t, satu_op_id id, const void *options, size_t options_bytes, const int *in, int count) {
  const satu_operand like = {id == SATU_OP_EQUAL ? SATU_BOOL : SATU_FLOAT32};
  return satu_tape_apply_as(t, like, id, options, options_bytes, in, count);
}

int satu_tape_apply_as(satu_tape *t, satu_operand like, satu_op_id id, const void *options, size_t options_bytes,
                       const int *in, int count) {
  const int out = satu_tape_value(t, like);
  satu_node *node = tape_add_node(t, id, in, count, out, 1);
  if (!node) return 0;
  if (options) memcpy(&node->options, options, options_bytes);
  satu_op_view view;
  satu_region_reset(&t->work);
  t->status = satu_node_view(node, satu_graph_operand, t->graph, &t->work, &view, t->err);
  if (t->status == SATU_OK) t->status = satu_op_infer(&view, t->err);
  if (t->status == SATU_OK) satu_copy_shape(&t->graph->values[out].operand, &view.out[0]);
  return out;
}

int satu_tape_unary(satu_tape *t, satu_op_id id, int x) { return satu_tape_apply(t, id, NULL, 0, &x, 1); }

int satu_tape_binary(satu_tape *t, satu_op_id id, int a, int b) {
  return satu_tape_apply(t, id, NULL, 0, (int[]){a, b}, 2);
}

int satu_tape_reshape(satu_tape *t, int x, satu_operand shape) {
  if (satu_same_shape(&t->graph->values[x].operand, &shape)) return x;
  return satu_tape_binary(t, SATU_OP_RESHAPE, x, satu_tape_list(t, shape.dim, shape.rank));
}

int satu_tape_reduce(satu_tape *t, satu_op_id id, int x, unsigned axes) {
  int64_t list[SATU_MAX_RANK];
  int count = 0;
  for (int i = 0; i < SATU_MAX_RANK; i++)
    if (axes >> i & 1) list[count++] = i;
  if (count == 0) return x;
  const satu_reduce_options options = {.keep_dims = true};
  return satu_tape_apply(t, id, &options, sizeof options, (int[]){x, satu_tape_list(t, list, count)}, 2);
}

int satu_tape_add_backward(satu_tape *t, const satu_tape_backward *backward) {
  const int out_count = 1 + satu_present(&backward->out[1]), out = t->graph->value_count;
  for (int i = 0; i < out_count; i++) {
    satu_operand operand = {backward->out[i].type};
    satu_copy_shape(&operand, &backward->out[i]);
    satu_tape_value(t, operand);
  }
  void *params = satu_tape_take(t, backward->params_bytes, 1);
  satu_node *node = tape_add_node(t, backward->id, backward->in, backward->in_count, out, out_count);
  if (!node) return 0;
  satu_backward_options *options = SATU_NODE_OPTIONS(node, satu_backward_options);
  options->params = memcpy(params, backward->params, backward->params_bytes);
  for (int i = 0; i < backward->in_count; i++)
    options->input_bytes[i] = satu_bytes(&t->graph->values[backward->in[i]].operand);
  return out;
}
