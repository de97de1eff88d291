// What each kernel is told. Both C and OpenCL C read this file, so every field is an int or a float.
// Positions and steps count elements.
#ifndef SATU_OPENCL_ARGUMENTS_H
#define SATU_OPENCL_ARGUMENTS_H

// Element-wise operations.
enum {
  MAP_ADD,
  MAP_SUB,
  MAP_MUL,
  MAP_DIV,
  MAP_MAX,
  MAP_MIN,
  MAP_POW,
  MAP_SQUARED_DIFFERENCE,
  MAP_PRELU,
  MAP_CLAMP,
  MAP_LEAKY_RELU,
  MAP_HARD_SWISH,
  MAP_SWISH,
  MAP_LOGISTIC,
  MAP_TANH,
  MAP_GELU,
  MAP_GELU_TANH,
  MAP_ELU,
  MAP_EXP,
  MAP_LOG,
  MAP_SQUARE,
  MAP_SQRT,
  MAP_RSQRT,
  MAP_ABS,
  MAP_NEG,
  MAP_FLOOR,
  MAP_CEIL,
  MAP_SIN,
  MAP_COS,
  // Only in elements.cl:
  MAP_CAST,
  MAP_SELECT,
  MAP_NOT,
  MAP_EQUAL,
  MAP_NOT_EQUAL,
  MAP_LESS,
  MAP_LESS_EQUAL,
  MAP_GREATER,
  MAP_GREATER_EQUAL,
};

// What a buffer holds.
enum { KIND_REAL, KIND_BOOL, KIND_INT32, KIND_INT64 };

enum { FOLD_SUM, FOLD_MEAN, FOLD_MAX, FOLD_MIN };

// Nested loops over two operands and the output, innermost first. The output's first step is 1.
#define MOST_LOOPS 9
typedef struct {
  int rank, a_first, out_first;
  int count[MOST_LOOPS], a_step[MOST_LOOPS], b_step[MOST_LOOPS], out_step[MOST_LOOPS];
  int operation;
  float alpha, low, high;
  int kind, out_kind, condition_step[MOST_LOOPS]; // Only for elements.cl.
} map_arguments;

// Tap k of output o reads the input at o * stride + k * dilation - pad.
typedef struct {
  int in, out, taps, stride, dilation, pad;
} window_axis;

// What follows a layer's sums: a clamp, a residual with its own clamp, and an activation.
typedef struct {
  float low, high;
  int adds_residual;
  float sum_low, sum_high;
  int activation; // MAP_CLAMP for none, MAP_PRELU, MAP_HARD_SWISH, MAP_SWISH or, on a GPU, a GELU.
} layer_output_stage;

// `groups` products, of `depth` inputs a tap and `cols` outputs each.
#define CPU_PIXELS 6
#define GPU_PIXELS 8 // At most.
typedef struct {
  window_axis y, x;
  int images, groups, depth, cols;
  int in_pixel, in_group, bias_group;
  int out_first, out_image, out_line, out_pixel, out_group;
  int lanes, team; // On a GPU, the items along a panel's columns and along the depth. Both are powers of two.
  layer_output_stage stage;
} conv_arguments;

// From any strided filter to [group][panel][y][x][depth][column], with zeros for the last panel's spare columns.
typedef struct {
  int groups, cols, height, width, depth, panel_cols;
  int first, group_step, col_step, y_step, x_step, depth_step;
} pack_arguments;

// For depthwise layers and pools.
#define DEPTHWISE_PIXELS(gpu) ((gpu) ? 1 : 4)
typedef struct {
  window_axis y, x;
  int images, channels;
  int fold;
  layer_output_stage stage;
} window_arguments;

typedef struct {
  int images, channels, in_height, in_width, height, width;
  int nearest, align_corners, half_pixel_centers;
  float y_step, x_step;
} resize_arguments;

// A team of work-items shares each row. Its size divides the work-group's.
typedef struct {
  int rows, length, team;
  int fold;
  float beta, low, high;
} row_arguments;

typedef struct {
  row_arguments row;
  int centres, has_gain, gain_step, bias_step;
  float epsilon;
} norm_arguments;

// Matrix m starts at m / inner_count * outer_step + m % inner_count * inner_step.
typedef struct {
  int inner_count, outer_step, inner_step, row_step, column_step;
} matrix_view;

// The rows of `q`, `mask` and `out` are queries, and those of `k` and `v` keys. The depth is a multiple of 4, and at
// most the size of a work-group.
#define QUERIES 8 // Of a work-group.
typedef struct {
  int queries, keys, depth;
  float scale;
  matrix_view q, k, v, mask, out;
} attention_arguments;

// The output is [batch][outer][place][slice], and the table [batch][outer][block]. Each place of a batch has `depth`
// indices, which lead to a slice of the block.
typedef struct {
  int kind, index_kind;
  int outer, places, slice, block, depth;
  int size[MOST_LOOPS], step[MOST_LOOPS];
  int number;
} gather_arguments;

#endif
