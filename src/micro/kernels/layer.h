// The parameters of the microcontroller kernels, and their forms that work on a band of rows.
#ifndef SATU_MICRO_KERNELS_LAYER_H
#define SATU_MICRO_KERNELS_LAYER_H

#include "micro/kernels/kernels.h"
#include "ops/nn/window.h"

#define SATU_MICRO_TILE 4         // Pixels that a convolution multiplies at once.
#define SATU_MICRO_LEAST_LEAD 128 // An input moves up in pieces as large as its lead.

enum {
  SATU_MICRO_ONE_SCALE = 1 << 0,   // Four equal multipliers serve all channels.
  SATU_MICRO_LEFT_SHIFTS = 1 << 1, // Some multiplier is 1/2 or more, which only the plain loops take.
  SATU_MICRO_OWN_BIAS = 1 << 2,
  SATU_MICRO_OWN_WEIGHTS = 1 << 3,
  SATU_MICRO_FOLDED = 1 << 4,    // The bias makes up for the input's zero point.
  SATU_MICRO_ONE_INPUT = 1 << 5, // A depthwise layer over one channel, which runs as a convolution.
  SATU_MICRO_WIDE = 1 << 6,      // int16: sums pass through satu_rescale_wide, whose mantissas are stored times 2^16.
  SATU_MICRO_LONG_BIAS = 1 << 7, // The bias is int64, since a sum with it may pass 32 bits.
};

// It ends the parameters. After it come the mantissas (int32) and the shifts (int8), then the bias and the weights if
// they are its own, each a whole number of words. A multiplier of 0 is stored as 2^30 with a shift of -32. A float
// layer has one scale, and the first two of its mantissas hold the bounds of its output.
typedef struct {
  int32_t channels, depth; // `depth` weights make one output.
  int16_t low, high;
  uint8_t input_zero, output_zero, filter_zero; // Signed, unless the layer is uint8. An int16 layer's are 0.
  uint8_t flags;
} satu_micro_layer;

static inline int32_t satu_micro_zero(satu_type type, uint8_t stored) {
  return type == SATU_UINT8 ? stored : (int8_t)stored;
}

// The bytes of an input or output of a layer of this type, and those of a weight.
static inline int32_t satu_micro_value_size(satu_type type) {
  return type == SATU_FLOAT32 ? 4 : type == SATU_INT16 ? 2 : 1;
}
static inline int32_t satu_micro_weight_size(satu_type type) { return type == SATU_FLOAT32 ? 4 : 1; }

static inline size_t satu_micro_words(size_t bytes) { return (bytes + 3) / 4; }

static inline size_t satu_micro_multipliers(const satu_micro_layer *layer) {
  return layer->flags & SATU_MICRO_ONE_SCALE ? 4 : (size_t)layer->channels;
}

// The words after the layer that its multipliers take.
static inline size_t satu_micro_multiplier_words(const satu_micro_layer *layer) {
  return satu_micro_multipliers(layer) + satu_micro_words(satu_micro_multipliers(layer));
}

static inline size_t satu_micro_weight_words(const satu_micro_layer *layer, satu_type type) {
  return satu_micro_words((size_t)layer->channels * (size_t)layer->depth * (size_t)satu_micro_weight_size(type));
}

// It starts the parameters of convolutions and pools. No offset that follows from it passes 2^30.
typedef struct {
  satu_window_axis y, x;
  int32_t batch;
  int32_t in_pixel, out_pixel; // Their bytes.
  int32_t lead; // In place, the input first moves up this far, and the output then never catches up with it.
} satu_micro_window;

typedef struct {
  satu_micro_window window;
  satu_micro_layer layer;
} satu_micro_conv;

typedef struct {
  int32_t batch;
  satu_micro_layer layer;
} satu_micro_dense;

typedef struct {
  satu_micro_window window;
  int32_t low, high;
} satu_micro_pool;

// The output is output_zero + R(((a - a_zero) << 19) + R((b - b_zero) << b_left_shift, b_multiplier), multiplier), for
// R = satu_rescale, where `a` is the input with the larger scale. Both shifts are negative.
typedef struct {
  int32_t a_zero, b_zero, b_left_shift;
  satu_multiplier b_multiplier, multiplier;
  int32_t output_zero, low, high;
  int32_t a_index, count;
} satu_micro_add;

// Output rows `first` to `first + count` of one item of the batch.
typedef struct {
  const int8_t *in; // Holds the input from row `in_first` on.
  int8_t *out;      // Holds the output from row `first` on.
  const void *weights, *bias;
  void *scratch;
  int32_t in_first, first, count;
} satu_micro_band;

typedef void satu_micro_band_fn(const void *params, const satu_micro_band *band);
satu_micro_band_fn satu_micro_conv_band, satu_micro_depthwise_band, satu_micro_average_pool_band,
    satu_micro_max_pool_band;

void satu_micro_add_span(const satu_micro_add *p, const int8_t *left, const int8_t *right, int8_t *out, size_t count);

// Runs all rows of each item. `band` comes with the weights and the bias.
satu_status satu_micro_window_run(const satu_micro_window *window, const satu_buffers *io, satu_micro_band *band,
                                  satu_micro_band_fn *run);

size_t satu_micro_conv_scratch(const satu_micro_conv *p, satu_type type); // Enough for any instruction set.

// From a depthwise filter's order to a convolution's.
void satu_micro_transpose(const satu_micro_layer *layer, satu_type type, const int8_t *weights, int8_t *to);

// Whether each output pixel depends on one input pixel, which a convolution then reads where it lies.
static inline bool satu_micro_is_pointwise(const satu_micro_window *w) {
  return w->y.kernel == 1 && w->x.kernel == 1 && (w->y.out - 1) * w->y.stride < w->y.in &&
         (w->x.out - 1) * w->x.stride < w->x.in && w->y.pad == 0 && w->x.pad == 0;
}

#endif
