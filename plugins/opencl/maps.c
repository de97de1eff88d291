// Element-wise operators, and those that only move elements.
#include <stdio.h>

#include "lower.h"

map_arguments start_loops(void) {
  return (map_arguments){1, .count = {1}, .out_step = {1}, .low = -INFINITY, .high = INFINITY};
}

static void add_loop_of_three(map_arguments *m, int count, int a_step, int b_step, int condition_step, int out_step) {
  if (count == 1) return;
  int i = m->rank - 1;
  const int64_t inner = m->count[i];
  if (inner * m->a_step[i] == a_step && inner * m->b_step[i] == b_step &&
      inner * m->condition_step[i] == condition_step && inner * m->out_step[i] == out_step) {
    m->count[i] *= count;
    return;
  }
  if (inner > 1 || out_step != 1) i = m->rank++;
  m->count[i] = count;
  m->a_step[i] = a_step;
  m->b_step[i] = b_step;
  m->condition_step[i] = condition_step;
  m->out_step[i] = out_step;
}

void add_loop(map_arguments *m, int count, int a_step, int b_step, int out_step) {
  add_loop_of_three(m, count, a_step, b_step, 0, out_step);
}

// Over the output, for up to three operands that broadcast.
static map_arguments broadcast_loops(const satu_part_tensor *out, const satu_part_tensor *const operands[3]) {
  map_arguments m = start_loops();
  int steps[3] = {1, 1, 1};
  for (int back = 0, out_step = 1; back < out->rank; out_step *= size_from_end(out, back++)) {
    int used[3];
    for (int i = 0; i < 3; i++) {
      const int size = operands[i] ? size_from_end(operands[i], back) : 1;
      used[i] = size > 1 ? steps[i] : 0;
      steps[i] *= size;
    }
    add_loop_of_three(&m, size_from_end(out, back), used[0], used[1], used[2], out_step);
  }
  return m;
}

int kind_of(const satu_part_tensor *tensor) {
  return tensor->type == SATU_BOOL    ? KIND_BOOL
         : tensor->type == SATU_INT32 ? KIND_INT32
         : tensor->type == SATU_INT64 ? KIND_INT64
                                      : KIND_REAL;
}

static void add_map(opencl_plan *plan, const char *name, const map_arguments *m, int buffer_count, const int *values) {
  size_t items = (size_t)ceil_div(m->count[0], plan->device->width);
  for (int i = 1; i < m->rank; i++) items *= (size_t)m->count[i];
  plan_add(plan, (opencl_call){name, items, buffer_count, {.map = *m}, sizeof *m}, values);
}

// `values` are the output, both operands and the condition.
static void add_elements(opencl_plan *plan, const map_arguments *m, const int values[4]) {
  size_t items = 1;
  for (int i = 0; i < m->rank; i++) items *= (size_t)m->count[i];
  plan_add(plan, (opencl_call){"elements", items, 4, {.map = *m}, sizeof *m}, values);
}

void add_copy(opencl_plan *plan, const map_arguments *m, int out, int in) {
  if (m->kind == KIND_REAL)
    add_map(plan, "copy", m, 2, (int[]){out, in});
  else
    add_elements(plan, m, (int[]){out, in, PLAN_ZEROS, PLAN_ZEROS});
}

static map_arguments start_copy_of(const satu_part_tensor *tensor) {
  map_arguments m = start_loops();
  m.operation = MAP_CAST;
  m.kind = m.out_kind = kind_of(tensor);
  return m;
}

void lower_elements(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  const size_t first = kind->code == MAP_SELECT;
  const satu_part_tensor *operands[3] = {op->inputs[first], optional_input(op, first + 1),
                                         first ? op->inputs[0] : NULL};
  map_arguments m = broadcast_loops(op->outputs[0], operands);
  m.operation = kind->code;
  m.kind = kind_of(operands[0]);
  m.out_kind = kind_of(op->outputs[0]);
  int values[4];
  for (int i = 0; i < 3; i++) values[i + 1] = operands[i] ? plan_read(plan, operands[i]) : PLAN_ZEROS;
  values[0] = plan_write(plan, op->outputs[0]);
  add_elements(plan, &m, values);
}

void lower_unary(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  map_arguments m = start_loops();
  add_loop(&m, (int)op->outputs[0]->elements, 1, 0, 1);
  m.operation = option(op, "approximate") ? MAP_GELU_TANH : kind->code;
  m.alpha = (float)satu_part_option_or(op, "alpha", 0);
  if (kind->code == MAP_CLAMP) {
    m.low = kind->low;
    m.high = kind->high;
  }
  const int in = plan_read(plan, op->inputs[0]);
  add_map(plan, "unary", &m, 2, (int[]){plan_write(plan, op->outputs[0]), in});
}

void lower_binary(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  const satu_part_tensor *out = op->outputs[0];
  if (out->type != SATU_FLOAT32) {
    lower_elements(plan, op, kind);
    return;
  }
  map_arguments m = broadcast_loops(out, (const satu_part_tensor *[]){op->inputs[0], op->inputs[1], NULL});
  m.operation = kind->code;
  m.low = low_of(op);
  m.high = high_of(op);
  const int a = plan_read(plan, op->inputs[0]), b = plan_read(plan, op->inputs[1]);
  add_map(plan, "binary", &m, 3, (int[]){plan_write(plan, out), a, b});
}

void lower_rename(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  plan->value_of_tensor[op->outputs[0]->id] = plan_read(plan, op->inputs[0]);
}

static int loop_option(const satu_part_operator *op, const char *stem, int loop) {
  char name[32];
  (void)snprintf(name, sizeof name, "%s_%d", stem, loop);
  return option(op, name);
}

void lower_strided_copy(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  map_arguments m = start_copy_of(op->outputs[0]);
  int out_step = option(op, "run");
  add_loop(&m, out_step, 1, 0, 1);
  for (int i = 0; i < option(op, "loops"); i++) {
    const int count = loop_option(op, "count", i);
    if (count > 1) add_loop(&m, count, loop_option(op, "step", i), 0, out_step);
    out_step *= count;
  }
  m.a_first = option(op, "offset");
  const int in = plan_read(plan, op->inputs[0]);
  add_copy(plan, &m, plan_write(plan, op->outputs[0]), in);
}

void lower_concatenation(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  const int rows = option(op, "outer"), out = plan_write(plan, op->outputs[0]);
  int at = 0;
  for (size_t i = 0; i < op->input_count; i++) {
    const int length = (int)op->inputs[i]->elements / rows;
    map_arguments m = start_copy_of(op->outputs[0]);
    add_loop(&m, length, 1, 0, 1);
    add_loop(&m, rows, length, 0, (int)op->outputs[0]->elements / rows);
    m.out_first = at;
    m.low = low_of(op);
    m.high = high_of(op);
    add_copy(plan, &m, out, plan_read(plan, op->inputs[i]));
    at += length;
  }
}

// The code is the position of the input that is split.
void lower_split(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  const satu_part_tensor *whole = op->inputs[kind->code];
  const int rows = option(op, "outer"), in = plan_read(plan, whole);
  int at = 0;
  for (size_t i = 0; i < op->output_count; i++) {
    const int length = (int)op->outputs[i]->elements / rows;
    map_arguments m = start_copy_of(op->outputs[0]);
    add_loop(&m, length, 1, 0, 1);
    add_loop(&m, rows, (int)whole->elements / rows, 0, length);
    m.a_first = at;
    add_copy(plan, &m, plan_write(plan, op->outputs[i]), in);
    at += length;
  }
}

// Fills the output, then copies the input into it.
void lower_pad(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  const satu_part_tensor *in = op->inputs[0], *filler = optional_input(op, 2), *out = op->outputs[0];
  map_arguments fill = start_loops(), copy = start_loops();
  add_loop(&fill, (int)out->elements, 0, 0, 1);
  for (int axis = in->rank - 1, in_step = 1, out_step = 1; axis >= 0; axis--) {
    add_loop(&copy, (int)in->dims[axis], in_step, 0, out_step);
    copy.out_first += (int)integer_at(op->inputs[1], 2 * (size_t)axis) * out_step;
    in_step *= (int)in->dims[axis];
    out_step *= (int)out->dims[axis];
  }
  const int padded = plan_write(plan, out);
  add_copy(plan, &fill, padded, filler ? plan_read(plan, filler) : PLAN_ZEROS);
  add_copy(plan, &copy, padded, plan_read(plan, in));
}
