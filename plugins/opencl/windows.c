// Pools, reductions, softmax and resizing.
#include "lower.h"

static size_t channel_vectors(const opencl_plan *plan, int pixels, int channels) {
  return (size_t)pixels * (size_t)ceil_div(channels, plan->device->width);
}

static void add_pool(opencl_plan *plan, window_arguments a, int out, int in) {
  const size_t items = channel_vectors(plan, a.images * a.y.out * a.x.out, a.channels);
  plan_add(plan, (opencl_call){"pool", items, 2, {.window = a}, sizeof a}, (int[]){out, in});
}

// Teams grow while there are too few rows to fill the device, and each member still gets a few vectors.
row_arguments rows_of(const opencl_device *device, int rows, int length) {
  const int least_vectors = device->gpu ? 2 : 4;
  int team = 1;
  while (team < device->group && rows * team < device->busy_items &&
         length / (2 * team * device->width) >= least_vectors)
    team *= 2;
  return (row_arguments){.rows = rows, .length = length, .team = team};
}

static void add_rows(opencl_plan *plan, const char *name, row_arguments a, int out, int in) {
  a.team = rows_of(plan->device, a.rows, a.length).team;
  plan_add(plan, (opencl_call){name, (size_t)a.rows * (size_t)a.team, 2, {.row = a}, sizeof a}, (int[]){out, in});
}

// One axis at a time from the outermost, which leaves many items for the pass that reads the most.
static void add_reduction(opencl_plan *plan, const satu_part_operator *op, int fold, unsigned axes) {
  const satu_part_tensor *in = op->inputs[0], *out = op->outputs[0];
  int value = plan_read(plan, in), outer = 1, inner = (int)in->elements;
  for (int axis = 0; axis < in->rank; axis++) {
    const int length = (int)in->dims[axis];
    inner /= length;
    if (!(axes >> axis & 1) || length == 1) {
      outer *= length;
      continue;
    }
    const size_t elements = (size_t)outer * (size_t)inner;
    const bool last = elements == out->elements;
    const float low = last ? low_of(op) : -INFINITY, high = last ? high_of(op) : INFINITY;
    const int reduced = plan_temporary(plan, elements);
    const window_axis whole = {length, 1, length, 1}, point = {1, 1, 1, 1};
    if (inner == 1)
      add_rows(plan, "reduce_rows", (row_arguments){outer, length, .fold = fold, .low = low, .high = high}, reduced,
               value);
    else
      add_pool(plan, (window_arguments){whole, point, outer, inner, fold, {low, high}}, reduced, value);
    value = reduced;
  }
  plan->value_of_tensor[out->id] = value;
}

void lower_reduction(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  unsigned axes = 0;
  for (size_t i = 0; op->inputs[0]->rank > 0 && i < op->inputs[1]->elements; i++) {
    const int64_t axis = integer_at(op->inputs[1], i);
    axes |= 1U << (axis < 0 ? axis + op->inputs[0]->rank : axis);
  }
  add_reduction(plan, op, kind->code, axes);
}

static bool covers_axis(window_axis axis) { return axis.out == 1 && axis.pad >= 0 && axis.taps - axis.pad >= axis.in; }

void lower_pool(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  enum { LARGE_WINDOW = 100 };
  const satu_part_tensor *in = op->inputs[0];
  const window_arguments a = {window_of(op, in, 1), window_of(op, in, 2), (int)in->dims[0],
                              (int)in->dims[3],     kind->code,           {low_of(op), high_of(op)}};
  if (covers_axis(a.y) && covers_axis(a.x) && a.y.in * a.x.in >= LARGE_WINDOW) {
    add_reduction(plan, op, kind->code, 1 << 1 | 1 << 2);
    return;
  }
  const int value = plan_read(plan, in);
  add_pool(plan, a, plan_write(plan, op->outputs[0]), value);
}

void lower_softmax(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  const int length = size_from_end(op->inputs[0], 0), in = plan_read(plan, op->inputs[0]);
  const row_arguments a = {(int)op->inputs[0]->elements / length, length,
                           .beta = (float)satu_part_option_or(op, "beta", 1)};
  add_rows(plan, "softmax", a, plan_write(plan, op->outputs[0]), in);
}

static float resize_step(const resize_arguments *a, int in, int out) {
  return a->align_corners && out > 1 ? (float)(in - 1) / (float)(out - 1) : (float)in / (float)out;
}

void lower_resize(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  const int64_t *from = op->inputs[0]->dims, *to = op->outputs[0]->dims;
  resize_arguments a = {(int)from[0],
                        (int)from[3],
                        (int)from[1],
                        (int)from[2],
                        (int)to[1],
                        (int)to[2],
                        kind->code == RESIZE_NEAREST,
                        option(op, "align_corners"),
                        option(op, "half_pixel_centers")};
  a.y_step = resize_step(&a, a.in_height, a.height);
  a.x_step = resize_step(&a, a.in_width, a.width);
  const size_t items = channel_vectors(plan, a.images * a.height * a.width, a.channels);
  const int in = plan_read(plan, op->inputs[0]);
  plan_add(plan, (opencl_call){"resize", items, 2, {.resize = a}, sizeof a},
           (int[]){plan_write(plan, op->outputs[0]), in});
}
