// Element-wise operators that follow no layer: a chain of them runs block by block.
#include "backends/cpu/lower/epilogue.h"
#include "backends/cpu/lower/layers/layer.h"
#include "ops/binary/binary.h"

enum { ELEMENTWISE_BLOCK_BYTES = 8 << 10, ELEMENTWISE_CYCLES_PER_VECTOR = 5 };

typedef struct {
  satu_task_list tasks;
  satu_epilogue chain; // Its first operation reads the input.
  size_t rows, cols, in_element;
  size_t block_rows, block_cols, blocks_per_task;
  size_t out_offset, out_stride;
} chain_step;

static void chain_task(const satu_task *task, size_t index) {
  const chain_step *s = task->params;
  const size_t across = satu_ceil_div(s->cols, s->block_cols), in_stride = s->cols * s->in_element;
  const size_t end = satu_min_size((index + 1) * s->blocks_per_task, across * satu_ceil_div(s->rows, s->block_rows));
  for (size_t i = index * s->blocks_per_task; i < end; i++) {
    const size_t row = i / across * s->block_rows, col = i % across * s->block_cols;
    const satu_output_tile block = {.row = row,
                                    .col = col,
                                    .rows = satu_min_size(s->rows - row, s->block_rows),
                                    .cols = satu_min_size(s->cols - col, s->block_cols),
                                    .data = (uint8_t *)task->io->out[0] + s->out_offset + row * s->out_stride +
                                            col * s->chain.element,
                                    .stride = s->out_stride};
    const uint8_t *in = (const uint8_t *)task->io->in[0] + row * in_stride + col * s->in_element;
    satu_run_epilogue_op(&s->chain.ops[0], in, s->in_element, in_stride, task->io, &block, s->chain.element);
    satu_run_epilogue(&s->chain, 1, task->io, &block);
  }
}

static uint64_t elementwise_cycles(const satu_lowering *l, const satu_operand *out, int operations) {
  return satu_elements(out) / l->cpu->kernels.lanes * ELEMENTWISE_CYCLES_PER_VECTOR * (uint64_t)operations;
}

static satu_status chain_lower(satu_lowering *l, const satu_epilogue_op *head, int side, satu_error *err) {
  const satu_bound_node *node = l->node;
  SATU_NEW(l, chain_step, s, 1, err);
  satu_reads reads = {0};
  satu_add_read(&reads, node->node->in[side]);
  if (l->taken_count == 0) satu_take(l, node); // A table has taken its own.
  satu_start_epilogue(&s->chain, satu_last_taken(l));
  satu_epilogue_op *op = &s->chain.ops[s->chain.count++];
  *op = *head;
  op->run = l->cpu->kernels.map[op->map.kind];
  op->read = op->map.kind != SATU_MAP_TABLE && node->view.in_count == 2
                 ? satu_add_read(&reads, node->node->in[1 - side])
                 : SATU_NONE;
  SATU_TRY(satu_extend_epilogue(l, &s->chain, true, &reads, err));

  const satu_destination to = satu_claim_destination(l, s->chain.value, s->chain.operand);
  s->out_offset = to.offset;
  s->out_stride = to.stride;
  s->in_element = satu_type_size(node->view.in[side].type);
  s->cols = s->chain.cols;
  s->rows = satu_elements(s->chain.operand) / s->cols;
  s->block_cols = satu_min_size(s->cols, ELEMENTWISE_BLOCK_BYTES / s->chain.element);
  s->block_rows = ELEMENTWISE_BLOCK_BYTES / s->chain.element / s->block_cols;
  const size_t blocks = satu_ceil_div(s->cols, s->block_cols) * satu_ceil_div(s->rows, s->block_rows);
  s->blocks_per_task = satu_items_per_task(l, blocks, elementwise_cycles(l, s->chain.operand, s->chain.count));
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = chain_task,
                              .count = satu_ceil_div(blocks, s->blocks_per_task),
                              .spread = true};

  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, &reads, to.value, &step, err));
  step->params = s;
  step->kernel = op->map.kind == SATU_MAP_TABLE ? "table" : "elementwise";
  if (to.value == s->chain.value && s->in_element == s->chain.element)
    step->overwritable =
        SATU_IN(0) |
        (op->read != SATU_NONE && satu_same_shape(&node->view.in[1 - side], s->chain.operand) ? SATU_IN(1) : 0);
  return SATU_OK;
}

// Any other broadcast: planes of the two innermost merged axes.
typedef struct {
  satu_task_list tasks;
  satu_map map;
  const satu_broadcast *plan;
  int side; // The operand that moves along a row.
  size_t element, out_element, rows_per_task;
} broadcast_step;

static void broadcast_task(const satu_task *task, size_t index) {
  const broadcast_step *s = task->params;
  const satu_broadcast *plan = s->plan;
  const size_t plane = plan->rank > 1 ? plan->dim[1] : 1,
               end = satu_min_size((index + 1) * s->rows_per_task, plan->rows);
  for (size_t row = index * s->rows_per_task, count; row < end; row += count) {
    count = satu_min_size(plane - row % plane, end - row);
    const uint8_t *start[2];
    size_t stride[2];
    for (int i = 0; i < 2; i++) {
      start[i] = (const uint8_t *)task->io->in[i] + satu_broadcast_start(plan, i, row) * s->element;
      stride[i] = plan->spans[i] & 2 ? (satu_broadcast_step(plan, i) ? plan->dim[0] : 1) * s->element : 0;
    }
    const size_t row_bytes = plan->dim[0] * s->out_element;
    const satu_rows rows = {.rows = count,
                            .cols = plan->dim[0],
                            .a = start[s->side],
                            .b = start[1 - s->side],
                            .out = (uint8_t *)task->io->out[0] + row * row_bytes,
                            .a_stride = stride[s->side],
                            .b_stride = stride[1 - s->side],
                            .out_stride = row_bytes,
                            .b_scalar = !satu_broadcast_step(plan, 1 - s->side)};
    s->tasks.kernels->map[s->map.kind](&s->map, &rows);
  }
}

static satu_status broadcast_lower(satu_lowering *l, satu_error *err) {
  const satu_bound_node *node = l->node;
  const satu_broadcast *plan = &SATU_PARAMS(&node->view, satu_binary_params)->plan;
  SATU_NEW(l, broadcast_step, s, 1, err);
  s->side = satu_broadcast_step(plan, 0) ? 0 : 1;
  if (!satu_describe_map(node, s->side, &s->map)) return SATU_OK;
  s->plan = plan;
  s->element = satu_type_size(node->view.in[0].type);
  s->out_element = satu_type_size(node->view.out[0].type);
  s->rows_per_task = satu_items_per_task(l, plan->rows, elementwise_cycles(l, &node->view.out[0], 1));
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = broadcast_task,
                              .count = satu_ceil_div(plan->rows, s->rows_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(
      satu_add_lone_step(l, &(satu_reads){{node->node->in[0], node->node->in[1]}, 2}, node->node->out[0], &step, err));
  step->params = s;
  step->kernel = "elementwise";
  for (int i = 0; i < 2; i++)
    if (s->element == s->out_element && satu_same_shape(&node->view.in[i], &node->view.out[0]))
      step->overwritable |= SATU_IN(i);
  return SATU_OK;
}

satu_status satu_lower_elementwise(satu_lowering *l, satu_error *err) {
  const satu_bound_node *node = l->node;
  satu_epilogue_op op = {0};
  for (int side = 0; side < node->view.in_count; side++) {
    bool taken;
    SATU_TRY(satu_make_table(l, node->node->in[side], false, &op.map, &taken, err));
    if (taken) return chain_lower(l, &op, side, err);
  }
  if (node->view.op->id == SATU_OP_MUL) {
    SATU_TRY(satu_lower_gated_layer(l, err));
    if (l->taken_count > 0) return SATU_OK;
  }
  SATU_TRY(satu_lower_row_program(l, err));
  if (l->taken_count > 0) return SATU_OK;
  for (int side = 0; side < node->view.in_count; side++)
    if (satu_describe_map(node, side, &op.map) && satu_describe_operand(node, side, &op))
      return chain_lower(l, &op, side, err);
  return node->view.in_count == 2 && satu_describe_map(node, 0, &op.map) ? broadcast_lower(l, err) : SATU_OK;
}
