// GATHER, GATHER_ND and EMBEDDING_LOOKUP.
#include "lower.h"

static int product_of_axes(const satu_part_tensor *tensor, int first, int end) {
  int product = 1;
  for (int axis = first; axis < end; axis++) product *= (int)tensor->dims[axis];
  return product;
}

void lower_gather(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  const satu_part_tensor *table = op->inputs[kind->code == GATHER_ROWS],
                         *indices = op->inputs[kind->code != GATHER_ROWS];
  const int axis = option(op, "axis"), batch_axes = option(op, "batch_dims");
  gather_arguments a = {.kind = kind_of(table),
                        .index_kind = kind_of(indices),
                        .outer = product_of_axes(table, batch_axes, axis),
                        .block = product_of_axes(table, axis, table->rank),
                        .depth = kind->code == GATHER_COORDINATES ? size_from_end(indices, 0) : 1,
                        .number = (int)plan->next};
  a.places = product_of_axes(indices, batch_axes, indices->rank) / a.depth;
  a.slice = product_of_axes(table, axis + a.depth, table->rank);
  for (int i = 0; i < a.depth; i++) {
    a.size[i] = (int)table->dims[axis + i];
    a.step[i] = product_of_axes(table, axis + i + 1, table->rank);
  }
  int values[] = {0, plan_read(plan, table), plan_read(plan, indices), plan_fault(plan)};
  values[0] = plan_write(plan, op->outputs[0]);
  plan_add(plan, (opencl_call){"gather", op->outputs[0]->elements, COUNT(values), {.gather = a}, sizeof a}, values);
}
