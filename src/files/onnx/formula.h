// The words in which ONNX's operators are spelled. Sizes are int32 values like any other: constants where they are
// known, and otherwise arithmetic on SHAPE, which a session works out when an input is resized.
//
// An axis may count from the end. A failure yields a scalar, so the sizes of results are read with satu_onnx_dim.
#ifndef SATU_FILES_ONNX_FORMULA_H
#define SATU_FILES_ONNX_FORMULA_H

#include "files/onnx/reader.h"

// Two arguments: an array of values, and its length.
#define ONNX_LIST(...) \
  (onnx_value *[]){__VA_ARGS__}, (int)(sizeof((onnx_value *[]){__VA_ARGS__}) / sizeof(onnx_value *))
#define ONNX_END INT32_MAX // Of a slice.

// ---- Values and nodes: values.c ----

// An option by its name in the schema. A list of them ends in {0}. Those that are left out have their defaults.
typedef struct {
  const char *name;
  double value;
} onnx_setting;
#define ONNX_SET(...) ((const onnx_setting[]){__VA_ARGS__, {0}})

satu_operand satu_onnx_like(const onnx_value *x);               // Its type, quantization and shape.
satu_operand satu_onnx_open_like(const onnx_value *x);          // The same with every size open.
onnx_value *satu_onnx_value(onnx_reader *r, satu_operand like); // A constant if it has `data`, which is borrowed.
onnx_value *satu_onnx_alias(onnx_reader *r, const onnx_value *constant, satu_operand like);
int satu_onnx_place(onnx_reader *r, const onnx_value *x); // A new value like it, in the graph that is being built.
int satu_onnx_local(onnx_reader *r, onnx_value *x);       // Its index in that graph.

// Adds a node with the given outputs, or folds it.
void satu_onnx_emit_many(onnx_reader *r, satu_op_id id, const onnx_setting *settings, const satu_operand *like,
                         onnx_value **out, int out_count, onnx_value *const *in, int in_count);
onnx_value *satu_onnx_emit(onnx_reader *r, satu_op_id id, const onnx_setting *settings, satu_operand like,
                           onnx_value *const *in, int in_count);

onnx_value *satu_onnx_number(onnx_reader *r, satu_type type, double number); // A scalar.
onnx_value *satu_onnx_vector(onnx_reader *r, satu_type type, const int64_t *list,
                             int count); // Of integers, which int32 saturates.
static inline onnx_value *satu_onnx_index(onnx_reader *r, int64_t number) {
  return satu_onnx_number(r, SATU_INT32, (double)number);
}

static inline int64_t satu_onnx_dim(const onnx_value *x, int axis) {
  return axis >= -x->rank && axis < x->rank ? x->dim[axis < 0 ? axis + x->rank : axis] : ONNX_OPEN;
}
static inline bool satu_onnx_is_float(const onnx_value *x) {
  return x->type >= SATU_FLOAT32 && x->type <= SATU_FLOAT64;
}
int64_t satu_onnx_elements(const onnx_value *x);                // Or ONNX_OPEN.
int satu_onnx_length(onnx_reader *r, const onnx_value *list);   // Of a list of axes or sizes, which must be known.
int64_t satu_onnx_known(const onnx_value *list, int64_t index); // An integer element, or ONNX_UNKNOWN.
bool satu_onnx_scalar(const onnx_value *x, float *number);      // Whether it is a constant float32 of one element.
int satu_onnx_axis(onnx_reader *r, int64_t axis, int rank);     // From 0. It is 0 after a failure.

// ---- Sizes and layout: moves.c ----

onnx_value *satu_onnx_shape(onnx_reader *r, onnx_value *x);
onnx_value *satu_onnx_sizes(onnx_reader *r, onnx_value *x, int begin, int end);   // A list.
onnx_value *satu_onnx_size(onnx_reader *r, onnx_value *x, int axis);              // A scalar.
onnx_value *satu_onnx_product(onnx_reader *r, onnx_value *x, int begin, int end); // Of those sizes, as a scalar.
onnx_value *satu_onnx_join(onnx_reader *r, onnx_value *const *parts, int count);  // Scalars and lists as one list.
onnx_value *satu_onnx_narrow(onnx_reader *r, onnx_value *x);                      // Integers as int32, saturated.

onnx_value *satu_onnx_reshape(onnx_reader *r, onnx_value *x, onnx_value *shape); // One size may be -1.
onnx_value *satu_onnx_flatten(onnx_reader *r, onnx_value *x);
onnx_value *satu_onnx_single(onnx_reader *r, onnx_value *x); // Its one element as a scalar.
onnx_value *satu_onnx_unsqueeze(onnx_reader *r, onnx_value *x, int axis);
onnx_value *satu_onnx_squeeze(onnx_reader *r, onnx_value *x, int axis);
onnx_value *satu_onnx_trail(onnx_reader *r, onnx_value *x, int count); // With so many axes of size 1 at the end.
onnx_value *satu_onnx_transpose(onnx_reader *r, onnx_value *x, const int64_t *order);
onnx_value *satu_onnx_move(onnx_reader *r, onnx_value *x, int from, int to); // One axis.

// By Python's rules. The first has lists as long as the rank.
onnx_value *satu_onnx_strided(onnx_reader *r, onnx_value *x, onnx_value *begin, onnx_value *end, onnx_value *step);
onnx_value *satu_onnx_slice(onnx_reader *r, onnx_value *x, int axis, int64_t begin, int64_t end, int64_t step);
onnx_value *satu_onnx_slice_by(onnx_reader *r, onnx_value *x, int axis, onnx_value *begin, onnx_value *end);
onnx_value *satu_onnx_item(onnx_reader *r, onnx_value *x, int64_t index); // Along axis 0, which goes.

onnx_value *satu_onnx_concat(onnx_reader *r, int axis, onnx_value *const *parts, int count);
onnx_value *satu_onnx_gather(onnx_reader *r, onnx_value *x, onnx_value *indices, int axis, int batch_axes);
onnx_value *satu_onnx_pad(onnx_reader *r, onnx_value *x, satu_op_id id, onnx_value *pairs,
                          onnx_value *fill); // PAD, PADV2 or MIRROR_PAD.
onnx_value *satu_onnx_broadcast(onnx_reader *r, onnx_value *x, onnx_value *shape);
onnx_value *satu_onnx_fill(onnx_reader *r, onnx_value *shape, onnx_value *scalar);
onnx_value *satu_onnx_range(onnx_reader *r, onnx_value *count); // 0, 1 and so on, as int32.

// ---- Channels last: moves.c ----
//
// satu's layers have their channels last, and a height even in one dimension. A value that comes from such a layer
// remembers that form as its `pixels`, and whatever can work on any order of axes works on that. So the transposes
// between one layer and the next lose their readers.

onnx_value *satu_onnx_pixels(onnx_reader *r, onnx_value *x);                // From [batch, channels, spatial axes].
onnx_value *satu_onnx_planes(onnx_reader *r, onnx_value *pixels, int rank); // And back.
int satu_onnx_pixel_axis(const onnx_value *x, int axis); // Where that axis of `x` is among its pixels.
// A list with an entry for each axis of `x` as one for its pixels. A height of 1 gets `height`.
onnx_value *satu_onnx_pixel_list(onnx_reader *r, const onnx_value *x, onnx_value *list, int64_t height);

// ---- Arithmetic: arithmetic.c ----

satu_operand satu_onnx_result(const onnx_reader *r,
                              const onnx_value *x); // Like `x`, but quantized as r->encoding if both are.
onnx_value *satu_onnx_cast(onnx_reader *r, onnx_value *x, satu_type type);
onnx_value *satu_onnx_map(onnx_reader *r, satu_op_id id, const onnx_setting *settings, onnx_value *x); // Of one input.
onnx_value *satu_onnx_unary(onnx_reader *r, satu_op_id id, onnx_value *x);
onnx_value *satu_onnx_binary(onnx_reader *r, satu_op_id id, onnx_value *a, onnx_value *b);
onnx_value *satu_onnx_with(onnx_reader *r, satu_op_id id, onnx_value *a, double b);
onnx_value *satu_onnx_function(onnx_reader *r, int function, onnx_value *a,
                               onnx_value *b); // UNARY_FUNCTION or, with `b`, BINARY_FUNCTION.
onnx_value *satu_onnx_select(onnx_reader *r, onnx_value *condition, onnx_value *a, onnx_value *b);
onnx_value *satu_onnx_clamp(onnx_reader *r, onnx_value *x, onnx_value *low, onnx_value *high);
onnx_value *satu_onnx_reduce(onnx_reader *r, satu_op_id id, onnx_value *x, unsigned axes,
                             bool keep); // The axes are bits.
onnx_value *satu_onnx_softmax(onnx_reader *r, satu_op_id id, onnx_value *x, int axis);
onnx_value *satu_onnx_gelu(onnx_reader *r, onnx_value *x, bool approximate);
onnx_value *satu_onnx_matmul(onnx_reader *r, onnx_value *a, onnx_value *b); // By NumPy's rules.
onnx_value *satu_onnx_dense(onnx_reader *r, onnx_value *x, onnx_value *weights,
                            onnx_value *bias); // The weights are [outputs, inputs].
// A node that has a filter. `in` has the input at `at`, the filter at 1 and the float bias, or NULL, last.
onnx_value *satu_onnx_layer(onnx_reader *r, satu_op_id id, const onnx_setting *settings, satu_operand like, int at,
                            onnx_value **in, int count);

static inline onnx_value *satu_onnx_add(onnx_reader *r, onnx_value *a, onnx_value *b) {
  return satu_onnx_binary(r, SATU_OP_ADD, a, b);
}
static inline onnx_value *satu_onnx_sub(onnx_reader *r, onnx_value *a, onnx_value *b) {
  return satu_onnx_binary(r, SATU_OP_SUB, a, b);
}
static inline onnx_value *satu_onnx_mul(onnx_reader *r, onnx_value *a, onnx_value *b) {
  return satu_onnx_binary(r, SATU_OP_MUL, a, b);
}
static inline onnx_value *satu_onnx_div(onnx_reader *r, onnx_value *a, onnx_value *b) {
  return satu_onnx_binary(r, SATU_OP_DIV, a, b);
}
static inline onnx_value *satu_onnx_plus(onnx_reader *r, onnx_value *a, double b) {
  return b == 0 ? a : satu_onnx_with(r, SATU_OP_ADD, a, b);
}
static inline onnx_value *satu_onnx_times(onnx_reader *r, onnx_value *a, double b) {
  return b == 1 ? a : satu_onnx_with(r, SATU_OP_MUL, a, b);
}
static inline onnx_value *satu_onnx_minus(onnx_reader *r, double a, onnx_value *b) {
  return satu_onnx_sub(r, satu_onnx_number(r, b->type, a), b);
}
static inline onnx_value *satu_onnx_real(onnx_reader *r, onnx_value *x) { return satu_onnx_cast(r, x, SATU_FLOAT32); }
static inline onnx_value *satu_onnx_zero(onnx_reader *r, const onnx_value *like) {
  return satu_onnx_number(r, like->type, 0);
}
static inline unsigned satu_onnx_axes_from(const onnx_value *x, int axis) {
  return ((1U << x->rank) - 1) >> axis << axis;
}

// ---- Graphs that nodes call: frames.c ----

onnx_frame *satu_onnx_enter(onnx_reader *r); // A new graph. NULL after a failure.
void satu_onnx_leave(onnx_reader *r, const onnx_frame *frame);
onnx_value *satu_onnx_add_input(onnx_reader *r, satu_operand like);
void satu_onnx_add_output(onnx_reader *r, onnx_value *x);
int satu_onnx_capture(onnx_reader *r, onnx_value *x);

// Ends in an IF. Each frame has been left, and has its outputs.
void satu_onnx_branch(onnx_reader *r, onnx_value *condition, onnx_frame *const frames[2], const satu_operand *like,
                      onnx_value **out, int count);

// A WHILE. What is built between its beginning and its end is the body.
typedef struct {
  onnx_value *turn;       // From 0, as int32.
  onnx_value *goes_on;    // A bool, which the body may replace.
  onnx_value **variables; // The body replaces them by their next values. After the end they are the last ones.
  int count;
  onnx_frame *frame;
  onnx_value **initial;
} onnx_loop;

// It takes `limit` turns at most, and none unless `goes_on`, which may be NULL. Variables from `first_open` on may
// change their sizes. False after a failure, and the loop then needs no end.
bool satu_onnx_begin_loop(onnx_reader *r, onnx_loop *loop, onnx_value *limit, onnx_value *goes_on, int first_open,
                          onnx_value *const *initial, int count);
onnx_value *satu_onnx_add_variable(onnx_reader *r, onnx_loop *loop, onnx_value *initial,
                                   satu_operand like); // One more, which may move the list.
void satu_onnx_end_loop(onnx_reader *r, onnx_loop *loop);

// ---- Shared among the files in operators/ ----

// layout.c
onnx_value *satu_onnx_list(onnx_reader *r, const onnx_node *n, const char *name,
                           int input); // That input, or else the attribute, or else NULL.
onnx_value *satu_onnx_floats(onnx_reader *r, const onnx_node *n, const char *name);
unsigned satu_onnx_known_axes(onnx_reader *r, const onnx_value *axes, int rank); // A constant list, as bits.

// indexing.c
onnx_value *satu_onnx_wrap(onnx_reader *r, onnx_value *indices, onnx_value *size); // Negative ones count from the end.
onnx_value *satu_onnx_scatter(onnx_reader *r, onnx_value *x, onnx_value *tuples, onnx_value *updates, int combiner);
onnx_value *satu_onnx_take_along(onnx_reader *r, onnx_value *x, onnx_value *indices, int axis);

// control.c
onnx_value *satu_onnx_store(onnx_reader *r, onnx_value *list, onnx_value *index,
                            onnx_value *item); // Along axis 0. A loop does it in place.

// convolutions.c
onnx_value *satu_onnx_conv(onnx_reader *r, const onnx_node *n, onnx_value *x, onnx_value *filter,
                           onnx_value *bias); // With the node's window.

// products.c
onnx_value *satu_onnx_drop_softmax_guard(onnx_reader *r,
                                         const onnx_node *where); // The softmax, or NULL if the Where is needed.

// resize.c. Each new position on the axis combines some old ones: `indices` and `weights` are [positions, taps].
onnx_value *satu_onnx_sample(onnx_reader *r, onnx_value *x, int axis, onnx_value *indices, onnx_value *weights,
                             satu_op_id combine);
onnx_value *satu_onnx_cubic_weights(onnx_reader *r, onnx_value *distance, float a);

// quantized.c
onnx_value *satu_onnx_scaled(onnx_reader *r, onnx_value *x, const onnx_value *scale, const onnx_value *zero,
                             int64_t axis); // As int8. NULL unless they are constant.
onnx_value *satu_onnx_dress(onnx_reader *r, onnx_value *scaled,
                            satu_type type); // As the file has it: floats, or integers without a scale.
onnx_value *satu_onnx_requantize(onnx_reader *r, onnx_value *x, satu_operand like);
satu_operand satu_onnx_unsigned_like(onnx_reader *r, satu_operand like);
onnx_value *satu_onnx_quantize_bias(onnx_reader *r, onnx_value *bias, const onnx_value *x, const onnx_value *filter);
onnx_value *satu_onnx_quantize(onnx_reader *r, onnx_value *x, onnx_value *scale, onnx_value *zero,
                               satu_type type); // To the type of `zero`, unless that is NULL.
onnx_value *satu_onnx_dequantize(onnx_reader *r, onnx_value *x, onnx_value *scale, onnx_value *zero, int64_t axis);

// dynamic.c
onnx_value *satu_onnx_dynamic_input(onnx_reader *r, onnx_value *x, onnx_value *scale,
                                    onnx_value *zero); // The floats that these were made from, or stand for.
onnx_value *satu_onnx_dynamic_product(onnx_reader *r, onnx_value *x, onnx_value *weights, onnx_value *scale,
                                      onnx_value *zero);
onnx_value *satu_onnx_find_dynamic_layer(onnx_reader *r, onnx_value *a,
                                         onnx_value *b); // One that the product of the two completes, or NULL.

#endif
