// A step of layers with block weights. layers.c finds them, and layers_step.c runs them in up to three passes:
//   1. the input is normalized, if the step has the norm, and quantized once for all its layers, whatever their
//   types (for 16-bit weights it stays in floats);
//   2. in a gated feed-forward, the gate and its values are multiplied and quantized at once, and never exist as
//   floats;
//   3. the other layers write their outputs.
#ifndef SATU_BACKENDS_CPU_LOWER_LANGUAGE_LAYERS_H
#define SATU_BACKENDS_CPU_LOWER_LANGUAGE_LAYERS_H

#include "backends/cpu/lower/epilogue.h"
#include "backends/cpu/lower/norm.h"
#include "backends/cpu/weights/blocks.h"

enum { SATU_MOST_SIBLINGS = 3 };

typedef struct {
  satu_block_weights weights;
  size_t rows; // Of the input.
  const float *bias;
  bool asymmetric; // With SATU_SCALED_NARROW, the input is quantized as the operator says.
  satu_bounds bounds;
  satu_epilogue epilogue;
} satu_block_layer;

typedef struct {
  const satu_row_norm_params *norm; // Or NULL. Read 0 is the input, and read 1 then the norm's gamma.
  bool gated, gelu;                 // The gate is a swish, or GELU in its form with tanh.
  satu_block_layer gate, up;
  satu_block_layer layers[SATU_MOST_SIBLINGS];
  int count;
} satu_block_layers;

// The layer that takes the step's input.
static inline const satu_block_layer *satu_first_block_layer(const satu_block_layers *all) {
  return all->gated ? &all->gate : all->layers;
}

satu_status satu_add_block_step(satu_lowering *l, const satu_block_layers *all, const satu_reads *reads,
                                satu_error *err);

#endif
