// The operators that the plug-in takes, and the functions that turn them into kernel calls.
#ifndef SATU_OPENCL_LOWER_H
#define SATU_OPENCL_LOWER_H

#include "plan.h"

typedef struct opencl_operator opencl_operator;

// plan->next is past `op` already. A lowering may take more.
typedef void lower_fn(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind);

struct opencl_operator {
  const char *name;
  lower_fn *lower;
  int code;        // A MAP_ or FOLD_ value, or what else tells the operators of one lowering apart.
  unsigned shapes; // A bit for each input that holds sizes or axes, which no kernel reads.
  float low, high; // Of MAP_CLAMP.
  bool integers;   // It also takes booleans, int32 and int64.
};

// NULL if the plug-in has no kernel for it.
const opencl_operator *opencl_find_operator(const satu_part_operator *op);

static inline int option(const satu_part_operator *op, const char *name) {
  return (int)satu_part_option_or(op, name, 0);
}
static inline float low_of(const satu_part_operator *op) { return (float)satu_part_option_or(op, "low", -INFINITY); }
static inline float high_of(const satu_part_operator *op) { return (float)satu_part_option_or(op, "high", INFINITY); }

static inline const satu_part_tensor *optional_input(const satu_part_operator *op, size_t index) {
  return index < op->input_count ? op->inputs[index] : NULL;
}

// Counting from the last axis, and 1 beyond the rank.
static inline int size_from_end(const satu_part_tensor *tensor, int back) {
  return back < tensor->rank ? (int)tensor->dims[tensor->rank - 1 - back] : 1;
}

static inline int64_t integer_at(const satu_part_tensor *tensor, size_t index) {
  return tensor->type == SATU_INT64 ? ((const int64_t *)tensor->data)[index] : ((const int32_t *)tensor->data)[index];
}

// Axis 1 is y, and 2 is x.
window_axis window_of(const satu_part_operator *op, const satu_part_tensor *in, int axis);

// Loops are added from the innermost on, and merge where they can.
map_arguments start_loops(void);
void add_loop(map_arguments *m, int count, int a_step, int b_step, int out_step);
int kind_of(const satu_part_tensor *tensor);
void add_copy(opencl_plan *plan, const map_arguments *m, int out, int in);

// layers.c
enum { CONV_PLAIN, CONV_DEPTHWISE, CONV_TRANSPOSED, CONV_TRANSPOSED_WITH_SHAPE };
lower_fn lower_conv, lower_fully_connected, lower_batch_matmul;

// maps.c
lower_fn lower_unary, lower_binary, lower_elements, lower_rename, lower_strided_copy, lower_concatenation, lower_split,
    lower_pad;

// gathers.c
enum { GATHER_AXIS, GATHER_COORDINATES, GATHER_ROWS };
lower_fn lower_gather;

// windows.c
row_arguments rows_of(const opencl_device *device, int rows, int length); // With a team for each.
enum { RESIZE_BILINEAR, RESIZE_NEAREST };
lower_fn lower_pool, lower_reduction, lower_softmax, lower_resize;

#endif
