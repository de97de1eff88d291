#include "backends/cpu/lower/epilogue.h"

enum { EPILOGUE_SHORT_ROW = 32, EPILOGUE_MANY_ROWS = 64 }; // The first counts bytes.

void satu_start_epilogue(satu_epilogue *epilogue, const satu_bound_node *node) {
  const satu_operand *out = &node->view.out[0];
  *epilogue = (satu_epilogue){.cols = (size_t)satu_last_dim(out),
                              .element = satu_type_size(out->type),
                              .value = node->node->out[0],
                              .operand = out};
}

bool satu_describe_operand(const satu_bound_node *node, int side, satu_epilogue_op *op) {
  const satu_operand *out = &node->view.out[0];
  op->row_step = op->col_step = 0;
  if (satu_elements(&node->view.in[side]) != satu_elements(out)) return false;
  if (node->view.in_count < 2) return true;
  const satu_operand *b = &node->view.in[1 - side];
  const size_t cols = (size_t)satu_last_dim(b), rows = satu_elements(b) / cols, element = satu_type_size(b->type);
  if (cols > 1 || (rows > 1 && satu_last_dim(out) == 1)) op->col_step = element; // Single columns then join up.
  if (rows > 1) op->row_step = cols * element;
  return rows == 1 || rows == satu_elements(out) / (size_t)satu_last_dim(out);
}

static bool epilogue_take_map(satu_lowering *l, const satu_epilogue *epilogue, bool by_position, satu_reads *reads,
                              satu_epilogue_op *op) {
  const satu_bound_node *node = satu_sole_reader(l, epilogue->value);
  if (!node || !(node->view.op->flags & SATU_ELEMENTWISE) || node->view.in_count > 2 ||
      node->view.out[0].type != epilogue->operand->type)
    return false;
  const int side = node->node->in[0] == epilogue->value ? 0 : node->view.in_count - 1;
  if (node->node->in[side] != epilogue->value || !satu_describe_map(node, side, &op->map) ||
      !satu_describe_operand(node, side, op) || (op->row_step != 0 && !by_position))
    return false;
  if (node->view.in_count == 2) op->read = satu_add_read(reads, node->node->in[1 - side]);
  satu_take(l, node);
  return true;
}

satu_status satu_extend_epilogue(satu_lowering *l, satu_epilogue *epilogue, bool by_position, satu_reads *reads,
                                 satu_error *err) {
  while (epilogue->count < SATU_MAX_EPILOGUE) {
    satu_epilogue_op op = {.read = SATU_NONE};
    bool taken;
    SATU_TRY(satu_make_table(l, epilogue->value, true, &op.map, &taken, err));
    if (!taken && !epilogue_take_map(l, epilogue, by_position, reads, &op)) break;
    op.run = l->cpu->kernels.map[op.map.kind];
    epilogue->ops[epilogue->count++] = op;
    epilogue->value = satu_last_taken(l)->node->out[0];
    epilogue->operand = &satu_last_taken(l)->view.out[0];
  }
  return SATU_OK;
}

// Rows without gaps that are shorter than a vector, as a picture's pixels are, and all take the same `b`. With that
// repeated, many of them make one long row.
static void epilogue_run_short_rows(const satu_epilogue_op *op, const satu_rows *rows) {
  enum { JOINED = SATU_MAX_LANES * SATU_WORD }; // So many rows are whole vectors of any element.
  uint8_t repeated[JOINED * EPILOGUE_SHORT_ROW];
  const size_t b_bytes = rows->cols * op->col_step, whole = rows->rows / JOINED;
  satu_repeat(rows->b, b_bytes, JOINED, repeated);
  satu_rows joined = {.rows = whole,
                      .cols = JOINED * rows->cols,
                      .a = rows->a,
                      .b = repeated,
                      .out = rows->out,
                      .a_stride = JOINED * rows->a_stride,
                      .b_stride = 0,
                      .out_stride = JOINED * rows->out_stride};
  op->run(&op->map, &joined);
  joined.a += whole * joined.a_stride;
  joined.out += whole * joined.out_stride;
  joined.rows = 1;
  joined.cols = rows->rows % JOINED * rows->cols;
  op->run(&op->map, &joined);
}

void satu_run_epilogue_op(const satu_epilogue_op *op, const uint8_t *in, size_t in_element, size_t in_stride,
                          const satu_buffers *io, const satu_output_tile *block, size_t element) {
  satu_rows rows = {.rows = block->rows,
                    .cols = block->cols,
                    .a = in,
                    .b = NULL,
                    .out = block->data,
                    .a_stride = in_stride,
                    .b_stride = op->row_step,
                    .out_stride = block->stride,
                    .b_scalar = op->col_step == 0};
  if (op->read != SATU_NONE)
    rows.b = (const uint8_t *)io->in[op->read] + block->row * op->row_step + block->col * op->col_step;
  const bool dense = in_stride == rows.cols * in_element && block->stride == rows.cols * element;
  if (dense && rows.b && op->row_step == 0 && op->col_step > 0 && rows.cols * op->col_step <= EPILOGUE_SHORT_ROW &&
      rows.rows >= EPILOGUE_MANY_ROWS) {
    epilogue_run_short_rows(op, &rows);
    return;
  }
  if (dense && op->row_step == rows.cols * op->col_step) {
    rows.cols *= rows.rows; // No gaps anywhere, so it is one long row.
    rows.rows = 1;
  }
  op->run(&op->map, &rows);
}

void satu_run_epilogue(const satu_epilogue *epilogue, int first, const satu_buffers *io,
                       const satu_output_tile *block) {
  for (int i = first; i < epilogue->count; i++)
    satu_run_epilogue_op(&epilogue->ops[i], block->data, epilogue->element, block->stride, io, block,
                         epilogue->element);
}
