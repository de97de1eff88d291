// A convolution or fully connected layer with its epilogue, as the engines that run it see it.
#ifndef SATU_BACKENDS_CPU_LOWER_LAYERS_LAYER_H
#define SATU_BACKENDS_CPU_LOWER_LAYERS_LAYER_H

#include "backends/cpu/lower/epilogue.h"
#include "backends/cpu/weights/pack.h"
#include "ops/nn/conv.h"

typedef struct {
  const satu_kernels *kernels;
  const satu_conv_params *params;
  int input, filter_value, bias_value; // The bias may be SATU_NONE.
  const void *filter_data, *bias_data;
  bool constant;   // Both are known now. Otherwise the layer packs them in every run,
  int filter_read; // from this read and the next.

  size_t batch, in_channels, out_channels, groups;
  satu_window_axis y, x;
  satu_filter filter;
  bool depthwise, dynamic;
  satu_unit unit;
  size_t in_element, out_element;
  uint8_t in_flip; // Makes the input the kind of byte that the kernels take.
  int32_t in_zero; // After that.
  bool in_slack;   // The input may be read SATU_SLACK past its end.
  int64_t reach;   // Of an integer sum.
  satu_output_stage output_stage;
  satu_epilogue epilogue;
} satu_layer;

static inline size_t satu_layer_pixels(const satu_layer *layer) { return (size_t)layer->y.out * (size_t)layer->x.out; }

// Staging copies the padding, so a window that is mostly padding is better left to the plain code.
bool satu_can_stage_axis(const satu_window_axis *axis);

// A 1x1 window that visits every pixel.
bool satu_layer_is_pointwise(const satu_layer *layer);

// False unless the node is a layer that the kernels can run. The epilogue is empty.
bool satu_describe_layer(const satu_lowering *l, const satu_bound_node *node, satu_layer *layer);

// The same for the next node, if it is the only reader of `layer` and the two can share a step.
bool satu_describe_next_layer(const satu_lowering *l, const satu_layer *layer, satu_layer *next);

// Takes the layer, which starts the step or is the sole reader of its result, and then its epilogue.
satu_status satu_take_layer(satu_lowering *l, satu_layer *layer, satu_reads *reads, satu_error *err);

// For two layers in one step: the first writes the kernels' kind of byte, into memory with slack, and the second reads
// them.
void satu_join_layers(satu_layer *first, satu_layer *second);

// A guess at the cycles that one thread takes.
uint64_t satu_layer_cycles(const satu_layer *layer);

// The words of kernel columns per column.
static inline size_t satu_layer_column_words(const satu_layer *layer) {
  return layer->unit == SATU_UNIT_INT8 ? SATU_COLUMN_VECTORS : 1;
}

// Makes the kernel columns of `count` channels from `first` on, whose weights add up to `sums` if they are integers.
void satu_fill_columns(const satu_layer *layer, const void *bias, size_t first, size_t count, const int32_t *sums,
                       uint32_t *columns);

// A dynamic-range step first quantizes its input into the start of the step's scratch. These serve any layer.
size_t satu_layer_scratch_bytes(const satu_layer *layer);
void satu_quantize_layer_input(const satu_layer *layer, const satu_step *step, const satu_host *host, bool spread);
const uint8_t *satu_layer_input(const satu_layer *layer, const satu_buffers *io); // It is read 0.
const satu_row_quant *satu_layer_row_quant(const satu_layer *layer, const satu_buffers *io, size_t image);
uint8_t satu_layer_padding(const satu_layer *layer, const satu_buffers *io, size_t image);

// The engines. Each adds a step for the nodes from `first` on, which have been taken.
typedef struct {
  satu_epilogue_op op; // Its operand has one row for each image.
  bool present;
} satu_gate;
satu_status satu_add_conv_step(satu_lowering *l, const satu_layer *layer, const satu_gate *gate,
                               const satu_reads *reads, satu_error *err);

// One output pixel. The step also takes the small layers of that kind that follow.
bool satu_layer_is_gemv(const satu_layer *layer);
satu_status satu_add_gemv_step(satu_lowering *l, const satu_layer *head, satu_reads *reads, satu_error *err);

// Each sets *added unless the plain form is faster.
satu_status satu_add_byte_winograd_step(satu_lowering *l, const satu_layer *layer, const satu_reads *reads, bool *added,
                                        satu_error *err);
satu_status satu_add_winograd_step(satu_lowering *l, const satu_layer *layer, const satu_reads *reads, bool *added,
                                   satu_error *err);

// `before`, which may be NULL, makes the input. The step also takes a pointwise layer that follows, if that pays.
bool satu_should_feed_depthwise(const satu_layer *before, const satu_layer *depthwise);
satu_status satu_add_depthwise_step(satu_lowering *l, const satu_layer *before, const satu_layer *layer,
                                    satu_reads *reads, satu_error *err);

// Takes a described transposed convolution, unless it is too odd.
satu_status satu_lower_transposed_layer(satu_lowering *l, const satu_layer *described, satu_error *err);

// A MUL by one value per image and channel, as in squeeze-and-excite, and the pointwise layer that reads it.
satu_lower_fn satu_lower_gated_layer;

#endif
