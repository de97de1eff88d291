// Convolution as a matrix product whose rows are output pixels, numbered through the batch.
//
// There is no im2col and no table of pointers. The lines that a block of pixels needs are staged, with their padding,
// in the form that the kernel reads; a pixel's taps are then fixed offsets from its address.
#ifndef SATU_BACKENDS_CPU_LOWER_LAYERS_CONV_H
#define SATU_BACKENDS_CPU_LOWER_LAYERS_CONV_H

#include "backends/cpu/lower/layers/layer.h"

typedef struct {
  satu_layer layer;
  satu_packing packing;
  const uint8_t *packed; // These two are NULL when the weights are packed in every run.
  const uint32_t *columns;
  bool pointwise, direct;          // A direct one reads the input as it lies.
  bool single_line;                // One dimension, as in sound. A block stages only its own stretch of the line.
  size_t pixel_bytes, line_pixels; // Of what the kernel reads.
  size_t y_sample, x_sample;       // A window of one pixel lets staging skip what the stride would.
  size_t y_stride, x_stride;       // What is left of the strides after that.
  satu_gemm job;                   // The parts that never change.
  bool unary_epilogue;             // It takes no other operand, so it may run on past the last column.
  bool prefetches;
  const uint32_t *term_weights; // For the row terms of weights with a zero point, or NULL.
  const int32_t *term_factors;  // Per padded column, if each has its own zero point.
  int residual;                 // The read that the kernel itself adds, or SATU_NONE.
} satu_conv;

// A run of pixels, which lies in one image unless the layer is pointwise, ready for the kernel.
typedef struct {
  size_t first, count;
  const uint8_t *start; // Of the first pixel's line, or of the first pixel if the layer is pointwise.
  const int32_t *row_terms;
  const uint8_t *packed;
  const uint32_t *columns;
} satu_conv_block;

// Where pixels go: at `stride`, and `skip` more after each line.
typedef struct {
  uint8_t *first; // The first pixel's first column of the panel.
  size_t stride;
  ptrdiff_t skip;
  bool padded; // Pixels have room for whole vectors.
} satu_conv_target;

satu_status satu_prepare_conv(satu_lowering *l, const satu_layer *layer, satu_conv *conv, satu_error *err);

// For staging a block of at most this many pixels.
size_t satu_conv_staging_bytes(const satu_conv *conv, size_t pixels);

// `input` is the whole input or, if the layer is pointwise, the block's first pixel.
satu_conv_block satu_stage_conv(const satu_conv *conv, const satu_buffers *io, const uint8_t *input, size_t first,
                                size_t count, uint8_t *staging);

// Computes `count` of the block's pixels from `first` on, and runs the epilogue on them. The columns may be several
// panels of one group.
void satu_compute_conv(const satu_conv *conv, const satu_buffers *io, const satu_conv_block *block, size_t first,
                       size_t count, satu_panel panel, const satu_conv_target *target);

// One convolution cut into tasks, each a block of pixels by a range of panels.
typedef struct {
  satu_conv conv;
  satu_gate gate;
  size_t span;                      // Blocks do not cross multiples of this many pixels.
  size_t block_pixels, span_blocks; // Per span.
  size_t panel_groups, tasks;
  bool spread;
  size_t out_offset, out_stride, out_line, out_image; // Bytes.
  size_t gate_bytes;
} satu_conv_work;

// Fills in all but the output's layout. Raises the step's scratch sizes to what the work needs.
satu_status satu_plan_conv_work(satu_lowering *l, const satu_layer *layer, const satu_gate *gate, satu_conv_work *work,
                                satu_step *step, satu_error *err);
void satu_run_conv_work(const satu_conv_work *work, const satu_step *step, const satu_host *host);

#endif
