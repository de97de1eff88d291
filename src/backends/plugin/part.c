#include "backends/plugin/part.h"

enum { PART_NAME_BYTES = 4096 };

typedef struct {
  satu_part_tensor shown;
  int value, reads; // The reads are those inside the part.
  bool made;
} part_tensor;

typedef struct {
  const satu_partition *partition;
  part_tensor *tensors;
  size_t count;
} part_builder;

// The file's arrays may be misaligned, and may have one zero point for many scales.
static bool part_copy_scales(satu_region *region, const satu_operand *x, satu_part_tensor *shown) {
  const size_t count = (size_t)x->quant.count;
  float *scales = SATU_TAKE(region, float, count);
  int64_t *zero_points = SATU_TAKE(region, int64_t, count);
  if (!scales || !zero_points) return false;
  for (size_t i = 0; i < count; i++) {
    scales[i] = satu_scale(x, i);
    zero_points[i] = satu_zero_point(x, i);
  }
  shown->scales = scales;
  shown->zero_points = zero_points;
  shown->scale_count = count;
  shown->scale_axis = x->quant.axis;
  return true;
}

// NULL when out of memory.
static part_tensor *part_find_tensor(part_builder *b, int index, const satu_operand *x) {
  const satu_partition *partition = b->partition;
  const satu_value *value = &partition->graph->values[index];
  if (partition->marks[index] == SATU_NONE) {
    partition->marks[index] = (int)b->count;
    part_tensor *added = &b->tensors[b->count];
    added->value = index;
    added->shown = (satu_part_tensor){
        .id = b->count++,
        .name = satu_region_text(partition->region, value->name.data, satu_min_size(value->name.size, PART_NAME_BYTES)),
        .type = x->type,
        .rank = x->rank,
        .elements = satu_elements(x),
        .bytes = satu_bytes(x),
        .data = value->operand.data,
        .constant = satu_value_constant(value),
        .readers = partition->readers[index] + (value->slot != SATU_NONE)};
    memcpy(added->shown.dims, x->dim, (size_t)x->rank * sizeof *x->dim);
    if (!added->shown.name || !part_copy_scales(partition->region, x, &added->shown)) return NULL;
  }
  part_tensor *tensor = &b->tensors[partition->marks[index]];
  if (!x->data || tensor->shown.data) return tensor;
  tensor->shown.data = satu_region_copy(partition->region, x->data, satu_bytes(x)); // The original can move.
  return tensor->shown.data ? tensor : NULL;
}

static bool part_add_operator(part_builder *b, const satu_bound_node *bound, satu_shown_operator *op) {
  const satu_node *node = bound->node;
  const size_t inputs = (size_t)node->in_count, count = inputs + (size_t)node->out_count;
  const satu_part_tensor **edges = SATU_TAKE(b->partition->region, const satu_part_tensor *, count);
  if (!edges) return false;
  for (size_t i = 0; i < count; i++) {
    const int value = i < inputs ? node->in[i] : node->out[i - inputs];
    if (value == SATU_NONE) continue;
    part_tensor *tensor = part_find_tensor(b, value, i < inputs ? &bound->view.in[i] : &bound->view.out[i - inputs]);
    if (!tensor) return false;
    tensor->reads += i < inputs;
    tensor->made |= i >= inputs;
    edges[i] = &tensor->shown;
  }
  *op = (satu_shown_operator){{.name = node->stored.aliased ? node->op->name : node->name,
                               .subgraph = node->source_graph,
                               .index = node->source_index,
                               .inputs = edges,
                               .outputs = edges + inputs,
                               .input_count = inputs,
                               .output_count = count - inputs},
                              bound};
  return satu_describe_options(bound, b->partition->region, &op->shown);
}

static bool part_list_tensors(const part_builder *b, satu_part *part, int **border) {
  satu_region *region = b->partition->region;
  const satu_part_tensor **all = SATU_TAKE(region, const satu_part_tensor *, 2 * b->count);
  unsigned *forms = SATU_TAKE(region, unsigned, b->count);
  *border = SATU_TAKE(region, int, b->count);
  if (!all || !forms || !*border) return false;
  const satu_part_tensor **crossing = all + b->count;
  size_t count = 0;
  for (int outputs = 0; outputs < 2; outputs++) {
    part->input_count = count;
    for (const part_tensor *tensor = b->tensors; tensor < b->tensors + b->count; tensor++) {
      all[tensor->shown.id] = &tensor->shown;
      if (outputs ? !tensor->made || tensor->reads >= tensor->shown.readers : tensor->made || tensor->shown.constant)
        continue;
      (*border)[count] = tensor->value;
      crossing[count++] = &tensor->shown;
    }
  }
  part->tensors = all;
  part->tensor_count = b->count;
  part->inputs = crossing;
  part->outputs = crossing + part->input_count;
  part->output_count = count - part->input_count;
  part->input_forms = forms;
  part->output_forms = forms + part->input_count;
  return true;
}

satu_status satu_describe_part(const satu_partition *partition, satu_part *part, int **border, satu_error *err) {
  const size_t count = (size_t)partition->count;
  size_t edges = 0;
  for (size_t i = 0; i < count; i++)
    edges += (size_t)partition->nodes[i].node->in_count + (size_t)partition->nodes[i].node->out_count;
  part_builder b = {.partition = partition, .tensors = SATU_TAKE(partition->region, part_tensor, edges)};
  satu_shown_operator *operators = SATU_TAKE(partition->region, satu_shown_operator, count);
  const satu_part_operator **list = SATU_TAKE(partition->region, const satu_part_operator *, count);
  bool described = b.tensors && operators && list;
  for (size_t i = 0; described && i < count; i++) {
    described = part_add_operator(&b, &partition->nodes[i], &operators[i]);
    list[i] = &operators[i].shown;
  }
  for (size_t i = 0; i < b.count; i++) partition->marks[b.tensors[i].value] = SATU_NONE;
  *part = (satu_part){.operators = list, .operator_count = count};
  return described && part_list_tensors(&b, part, border) ? SATU_OK : satu_no_memory(err);
}
