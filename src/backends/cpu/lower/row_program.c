// Element-wise operators and reductions of the last axes, joined in any way, as one step that takes a few rows at a
// time through them all. That is every layer norm and RMS norm, whatever its spelling and type, and activations that
// branch. Each operator runs its own kernel, so integers keep every rounding, and what lies between them stays in
// cache.
#include "backends/cpu/lower/epilogue.h"
#include "backends/cpu/lower/reduction.h"
#include "ops/binary/binary.h"

enum { PROGRAM_MOST_OPS = 24, PROGRAM_MOST_VALUES = 48, PROGRAM_BLOCK_BYTES = 12 << 10, PROGRAM_LONGEST_ROW = 1 << 20 };

typedef enum { PROGRAM_READ, PROGRAM_WRITE, PROGRAM_SCRATCH } program_home;

// A tensor, under any number of reshapes.
typedef struct {
  program_home home;
  size_t at;        // Which read or write it is, or its offset in the scratch.
  size_t row_bytes; // 0 if all rows share it.
  int last_use;     // An operation.
} program_slot;

typedef struct {
  satu_map map;
  satu_row_reduction reduction; // Without parameters in a map.
  int a, b, out;                // Slots. `b` may be SATU_NONE.
  size_t cols;                  // Of the output.
  bool b_scalar, joins_rows;    // With the second, nothing repeats along one axis alone.
} program_op;

typedef struct {
  satu_task_list tasks;
  program_op *ops;
  program_slot *slots;
  int op_count;
  size_t rows, block_rows, rows_per_task;
} program_step;

static uint8_t *program_address(const program_step *s, const satu_task *task, int index, size_t row) {
  const program_slot *slot = &s->slots[index];
  if (slot->home == PROGRAM_SCRATCH) return task->scratch + slot->at;
  return (uint8_t *)(slot->home == PROGRAM_READ ? (void *)task->io->in[slot->at] : task->io->out[slot->at]) +
         row * slot->row_bytes;
}

static void program_run_op(const program_step *s, const satu_task *task, const program_op *op, size_t row,
                           size_t count) {
  const uint8_t *a = program_address(s, task, op->a, row);
  uint8_t *out = program_address(s, task, op->out, row);
  if (op->reduction.params) {
    satu_reduce_rows(s->tasks.kernels, &op->reduction, a, count, out);
    return;
  }
  const bool binary = op->b != SATU_NONE;
  s->tasks.kernels->map[op->map.kind](&op->map, &(satu_rows){.rows = op->joins_rows ? 1 : count,
                                                             .cols = op->joins_rows ? count * op->cols : op->cols,
                                                             .a = a,
                                                             .b = binary ? program_address(s, task, op->b, row) : NULL,
                                                             .out = out,
                                                             .a_stride = s->slots[op->a].row_bytes,
                                                             .b_stride = binary ? s->slots[op->b].row_bytes : 0,
                                                             .out_stride = s->slots[op->out].row_bytes,
                                                             .b_scalar = op->b_scalar});
}

static void program_task(const satu_task *task, size_t index) {
  const program_step *s = task->params;
  const size_t end = satu_min_size((index + 1) * s->rows_per_task, s->rows);
  for (size_t row = index * s->rows_per_task; row < end; row += s->block_rows)
    for (const program_op *op = s->ops; op < s->ops + s->op_count; op++)
      program_run_op(s, task, op, row, satu_min_size(end - row, s->block_rows));
}

// The program under construction.
typedef struct {
  satu_lowering *l;
  size_t rows;
  program_op ops[PROGRAM_MOST_OPS];
  program_slot slots[PROGRAM_MOST_VALUES];
  struct {
    int value, slot;
  } names[PROGRAM_MOST_VALUES];
  int op_count, slot_count, name_count;
  satu_reads reads;
  bool reduces, branches;
} program_builder;

static int program_find(const program_builder *b, int value) {
  for (int i = 0; i < b->name_count; i++)
    if (b->names[i].value == value) return b->names[i].slot;
  return SATU_NONE;
}

static int program_name(program_builder *b, int value, int slot) {
  b->names[b->name_count].value = value;
  return b->names[b->name_count++].slot = slot;
}

static int program_add_slot(program_builder *b, int value, program_home home, size_t row_bytes) {
  b->slots[b->slot_count] = (program_slot){.home = home,
                                           .at = home == PROGRAM_READ ? (size_t)satu_add_read(&b->reads, value) : 0,
                                           .row_bytes = row_bytes,
                                           .last_use = SATU_NONE};
  return program_name(b, value, b->slot_count++);
}

// Whether an input can be read with these bytes from row to row.
static bool program_can_read(const program_builder *b, int value, size_t row_bytes) {
  const int slot = program_find(b, value);
  return slot == SATU_NONE || b->slots[slot].row_bytes == row_bytes;
}

static int program_read(program_builder *b, int value, size_t row_bytes) {
  const int known = program_find(b, value),
            slot = known != SATU_NONE ? known : program_add_slot(b, value, PROGRAM_READ, row_bytes);
  b->branches |= row_bytes > 0 && b->slots[slot].last_use != SATU_NONE && b->slots[slot].last_use != b->op_count;
  b->slots[slot].last_use = b->op_count;
  return slot;
}

static void program_add_op(program_builder *b, program_op op, const satu_bound_node *node) {
  op.out = program_add_slot(b, node->node->out[0], PROGRAM_SCRATCH, satu_bytes(&node->view.out[0]) / b->rows);
  b->ops[b->op_count++] = op;
}

// How an input of an element-wise node lies beside the rows. False if it is none of the four ways that a kernel takes.
static bool program_line_up(const program_builder *b, const satu_op_view *view, int input, bool *by_row,
                            bool *by_column) {
  const size_t elements = satu_elements(&view->out[0]), own = satu_elements(&view->in[input]);
  *by_row = *by_column = own == elements;
  if (own == elements || own == 1) {
    *by_row |= b->rows == 1;
    return true;
  }
  const satu_broadcast *plan = &SATU_PARAMS(view, satu_binary_params)->plan;
  *by_column = satu_broadcast_step(plan, input);
  *by_row = !*by_column;
  return plan->rank == 2 && plan->dim[1] == b->rows;
}

static bool program_try_map(program_builder *b, const satu_bound_node *node, int side) {
  const satu_op_view *view = &node->view;
  program_op op = {.b = SATU_NONE, .cols = satu_elements(&view->out[0]) / b->rows, .joins_rows = true};
  if (side >= view->in_count || !satu_describe_map(node, side, &op.map)) return false;
  size_t row_bytes[2] = {0};
  for (int i = 0; i < view->in_count; i++) {
    bool by_row, by_column;
    if (!program_line_up(b, view, i, &by_row, &by_column) || (i == side && !by_column)) return false;
    row_bytes[i] = by_row ? satu_bytes(&view->in[i]) / b->rows : 0;
    if (!program_can_read(b, node->node->in[i], row_bytes[i])) return false;
    op.joins_rows &= by_row == by_column;
    op.b_scalar |= !by_column;
  }
  op.a = program_read(b, node->node->in[side], row_bytes[side]);
  if (view->in_count == 2) op.b = program_read(b, node->node->in[1 - side], row_bytes[1 - side]);
  program_add_op(b, op, node);
  return true;
}

// There must be room for a node's inputs and output, and a reshape before it.
static bool program_has_room(const program_builder *b) {
  return b->op_count < PROGRAM_MOST_OPS && b->name_count + 4 <= PROGRAM_MOST_VALUES &&
         b->reads.count + 2 <= SATU_MAX_READS;
}

static bool program_try_node(program_builder *b, const satu_bound_node *node) {
  const satu_op_view *view = &node->view;
  if (view->in_count == 0 || view->out_count != 1 || satu_elements(&view->out[0]) % b->rows != 0 ||
      satu_max_size(satu_bytes(&view->in[0]), satu_bytes(&view->out[0])) / b->rows > PROGRAM_LONGEST_ROW)
    return false;
  program_op op = {.b = SATU_NONE, .cols = 1};
  if (satu_describe_row_reduction(node, &op.reduction)) {
    const size_t row_bytes = satu_bytes(&view->in[0]) / b->rows;
    if (op.reduction.params->outputs != b->rows || !program_can_read(b, node->node->in[0], row_bytes)) return false;
    op.a = program_read(b, node->node->in[0], row_bytes);
    program_add_op(b, op, node);
    b->reduces = true;
  } else if (!program_try_map(b, node, 0) && !program_try_map(b, node, 1)) {
    return false;
  }
  satu_take(b->l, node);
  return true;
}

// A reshape joins only together with all that reads it. Anything else would need a copy of it.
static bool program_try_reshape(program_builder *b, const satu_bound_node *node, int slot) {
  const int value = node->node->out[0], kept = b->l->taken_count;
  if (!satu_is_reshape(node)) return false;
  const program_builder before = *b;
  satu_take(b->l, node);
  program_name(b, value, slot);
  const satu_readers readers = satu_ready_readers(b->l, value);
  int joined = 0;
  for (int i = 0; i < readers.count && program_has_room(b) && program_try_node(b, readers.nodes[i]); i++)
    for (int input = 0; input < readers.nodes[i]->node->in_count; input++)
      joined += readers.nodes[i]->node->in[input] == value;
  if (joined > 0 && joined == b->l->partition->readers[value]) return true;
  *b = before;
  satu_give_back(b->l, kept);
  return false;
}

// Operators of one byte, such as a norm's RSQRT, are tables.
static satu_status program_try_table(program_builder *b, int value, int slot, bool *grown, satu_error *err) {
  program_op op = {.b = SATU_NONE, .cols = b->slots[slot].row_bytes, .joins_rows = true};
  SATU_TRY(satu_make_table(b->l, value, false, &op.map, grown, err));
  if (!*grown) return SATU_OK;
  op.a = program_read(b, value, op.cols);
  program_add_op(b, op, satu_last_taken(b->l));
  return SATU_OK;
}

// Takes one more reader, of the latest value that has one.
static satu_status program_grow(program_builder *b, bool *grown, satu_error *err) {
  *grown = false;
  for (int i = b->name_count - 1; i >= 0 && !*grown && program_has_room(b); i--) {
    const int value = b->names[i].value, slot = b->names[i].slot;
    if (b->slots[slot].row_bytes == 0) continue;
    if (b->reduces && b->slots[slot].home != PROGRAM_READ) SATU_TRY(program_try_table(b, value, slot, grown, err));
    const satu_readers readers = satu_ready_readers(b->l, value);
    for (int r = 0; r < readers.count && !*grown; r++)
      *grown = program_try_node(b, readers.nodes[r]) || program_try_reshape(b, readers.nodes[r], slot);
  }
  return SATU_OK;
}

// What anything outside reads is written. The widest comes first, since that may take an input's place.
static int program_find_writes(program_builder *b, int *writes) {
  const satu_lowering *l = b->l;
  int count = 0;
  for (int wide = 1; wide >= 0; wide--)
    for (int i = 0; i < b->name_count; i++) {
      program_slot *slot = &b->slots[b->names[i].slot];
      int readers = l->partition->readers[b->names[i].value];
      for (int n = 0; n < l->taken_count; n++) {
        const satu_node *node = l->partition->nodes[l->taken[n]].node;
        for (int input = 0; input < node->in_count; input++) readers -= node->in[input] == b->names[i].value;
      }
      if (slot->home != PROGRAM_SCRATCH || readers == 0 || (wide && slot->row_bytes <= SATU_WORD)) continue;
      slot->home = PROGRAM_WRITE;
      slot->at = (size_t)count;
      writes[count++] = b->names[i].value;
    }
  return count;
}

static bool program_is_square(const program_op *op) {
  if (op->reduction.params) return false;
  return op->map.kind == SATU_MAP_SQUARE || (op->map.kind == SATU_MAP_MUL && op->a == op->b &&
                                             op->map.low == -__builtin_inff() && op->map.high == __builtin_inff());
}

// Squares that only the next operation reads, and sums, are never stored.
static void program_fold_squares(program_builder *b) {
  for (int i = 0; i + 1 < b->op_count; i++) {
    program_op *square = &b->ops[i], *sum = &b->ops[i + 1];
    const program_slot *between = &b->slots[square->out];
    if (!program_is_square(square) || !sum->reduction.params || !satu_sums_short_rows(&sum->reduction) ||
        sum->a != square->out || between->home != PROGRAM_SCRATCH || between->last_use != i + 1 ||
        b->slots[square->a].row_bytes != between->row_bytes)
      continue;
    sum->a = square->a;
    sum->reduction.squares = true;
    *square = *sum;
    memmove(sum, sum + 1, (size_t)(--b->op_count - (i + 1)) * sizeof *sum);
    for (program_slot *slot = b->slots; slot < b->slots + b->slot_count; slot++) slot->last_use -= slot->last_use > i;
  }
}

// A map's output takes the place of an input that nothing reads later. Returns the bytes.
static size_t program_place_scratch(program_builder *b, size_t block_rows) {
  size_t bytes = 0;
  for (int i = 0; i < b->op_count; i++) {
    const program_op *op = &b->ops[i];
    const program_slot *a = &b->slots[op->a];
    program_slot *out = &b->slots[op->out];
    if (out->home != PROGRAM_SCRATCH) continue;
    const bool in_place = a->home == PROGRAM_SCRATCH && a->last_use == i && a->row_bytes == out->row_bytes;
    out->at = in_place ? a->at : bytes;
    if (!in_place) bytes += satu_round_up(block_rows * out->row_bytes, SATU_ALIGNMENT);
  }
  return bytes;
}

// The reads whose rows are as long as those of write 0, and are done with by the time that it is made.
static uint64_t program_overwritable(const program_builder *b) {
  int maker = 0;
  while (b->slots[b->ops[maker].out].home != PROGRAM_WRITE || b->slots[b->ops[maker].out].at != 0) maker++;
  const program_op *op = &b->ops[maker];
  uint64_t reads = 0;
  for (int i = 0; i < b->slot_count; i++) {
    const program_slot *slot = &b->slots[i];
    if (slot->home == PROGRAM_READ && slot->row_bytes == b->slots[op->out].row_bytes && slot->last_use <= maker)
      reads |= SATU_IN(slot->at);
  }
  return reads;
}

static satu_status program_add_step(program_builder *b, satu_error *err) {
  enum { CYCLES_PER_VECTOR = 3, CYCLES_PER_CALL = 8 };
  satu_lowering *l = b->l;
  SATU_NEW(l, program_step, s, 1, err);
  SATU_NEW(l, int, writes, (size_t)b->op_count, err);
  const int write_count = program_find_writes(b, writes);
  if (write_count == 0) { // Only their shapes are needed.
    satu_give_back(l, 0);
    return SATU_OK;
  }
  program_fold_squares(b);
  size_t widest = 1;
  uint64_t cycles = 0;
  for (int i = 0; i < b->slot_count; i++) widest = satu_max_size(widest, b->slots[i].row_bytes);
  for (const program_op *op = b->ops; op < b->ops + b->op_count; op++) {
    const size_t cols = op->reduction.params ? op->reduction.params->terms : op->cols;
    cycles +=
        b->rows * cols * CYCLES_PER_VECTOR / l->cpu->kernels.lanes + (op->joins_rows ? 0 : b->rows * CYCLES_PER_CALL);
  }
  *s = (program_step){
      .op_count = b->op_count, .rows = b->rows, .rows_per_task = satu_items_per_task(l, b->rows, cycles)};
  const size_t together = widest <= SATU_SHORT_ROW * SATU_WORD ? l->cpu->kernels.lanes : 1; // Short rows are summed so.
  s->block_rows = satu_min_size(satu_round_up(satu_ceil_div(PROGRAM_BLOCK_BYTES, widest), together), s->rows_per_task);
  const size_t scratch_bytes = program_place_scratch(b, s->block_rows);
  s->ops = satu_region_copy(l->partition->region, b->ops, (size_t)b->op_count * sizeof *b->ops);
  s->slots = satu_region_copy(l->partition->region, b->slots, (size_t)b->slot_count * sizeof *b->slots);
  if (!s->ops || !s->slots) return satu_no_memory(err);
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = program_task,
                              .count = satu_ceil_div(s->rows, s->rows_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, &b->reads, writes[0], &step, err));
  step->params = s;
  step->writes = writes;
  step->write_count = write_count;
  step->thread_scratch_bytes = scratch_bytes;
  step->overwritable = program_overwritable(b);
  step->kernel = b->reduces ? "norm" : "elementwise";
  return SATU_OK;
}

satu_status satu_lower_row_program(satu_lowering *l, satu_error *err) {
  const satu_operand *out = &l->node->view.out[0];
  satu_row_reduction reduction;
  const size_t cols = satu_describe_row_reduction(l->node, &reduction) ? 1 : (size_t)satu_last_dim(out);
  program_builder b = {.l = l, .rows = satu_elements(out) / cols};
  for (bool grown = program_try_node(&b, l->node); grown;) SATU_TRY(program_grow(&b, &grown, err));
  // A chain of maps is better left to a step that can also cut long rows, and write into a concatenation.
  if (b.op_count > 1 && (b.reduces || (b.branches && b.rows >= (size_t)l->partition->threads)))
    return program_add_step(&b, err);
  satu_give_back(l, 0);
  return SATU_OK;
}
