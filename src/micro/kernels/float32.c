// The float32 layers with a filter.
#include "micro/kernels/loops.h"

// Boards fuse a product with its sum where they have the instruction. A host gives the same bits on all processors.
#if !SATU_ON_HOST && \
    (defined(__riscv_flen) || (defined(__ARM_FEATURE_FMA) && __ARM_ARCH_PROFILE == 'M' && defined(__ARM_FP)))
#define REAL_ADD_PRODUCT(sum, a, b) ((sum) = __builtin_fmaf(a, b, sum))
#else
#define REAL_ADD_PRODUCT(sum, a, b) ((sum) += (a) * (b))
#endif

#if defined(SATU_MICRO_HELIUM) && __ARM_FEATURE_MVE & 2
#define REAL_HELIUM 1
#include "micro/kernels/float32_helium.inc"
#endif

enum { REAL_BLOCK = 4, REAL_LANES = 8 }; // Channels that are summed together: in a convolution, and in a depthwise one.

// Writes the outputs of `count` channels from `first` on, of `pixels` pixels. `sums` has a row for each channel. A NaN
// stays one.
SATU_SPECIALISED void real_output(const satu_micro_filter *f, const float *sums, int32_t first, int32_t count,
                                  int32_t pixels, float *out) {
  const float low = satu_read_f32(f->mantissas, 0), high = satu_read_f32(f->mantissas, 1);
  const int32_t channels = f->channels;
  for (int32_t c = first; c < first + count; c++) {
    const float bias = ((const float *)f->bias)[c];
    SATU_MICRO_UNROLL
    for (int32_t i = 0; i < pixels; i++) {
      const float y = *sums++ + bias;
      out[c + i * channels] = y < low ? low : y > high ? high : y;
    }
  }
}

// The weights of the block of channels from `first` on. Those past the last channel repeat it. Returns how many exist.
SATU_SPECIALISED int32_t real_find_rows(const satu_micro_filter *f, int32_t first, const float *rows[REAL_BLOCK]) {
  const int32_t left = f->channels - first;
  rows[0] = (const float *)f->weights + first * f->depth;
  SATU_MICRO_UNROLL
  for (int c = 1; c < REAL_BLOCK; c++) rows[c] = rows[c - 1] + (c < left ? f->depth : 0);
  return left < REAL_BLOCK ? left : REAL_BLOCK;
}

// A block of channels times `pixels` pixels.
SATU_SPECIALISED void real_multiply_block(const satu_micro_filter *f, const float *const *in, int32_t first,
                                          int32_t pixels, float *out) {
  const float *rows[REAL_BLOCK], *x[SATU_MICRO_TILE];
  const int32_t count = real_find_rows(f, first, rows);
  float sums[REAL_BLOCK * SATU_MICRO_TILE], results[REAL_BLOCK * SATU_MICRO_TILE];
  SATU_MICRO_UNROLL
  for (int32_t i = 0; i < pixels; i++) x[i] = in[i];
  SATU_MICRO_UNROLL
  for (int32_t i = 0; i < REAL_BLOCK * pixels; i++) sums[i] = 0;
  const float *end = x[0] + f->depth;
  do {
    SATU_MICRO_UNROLL
    for (int32_t c = 0; c < REAL_BLOCK; c++) {
      const float weight = *rows[c]++;
      SATU_MICRO_UNROLL
      for (int32_t i = 0; i < pixels; i++) REAL_ADD_PRODUCT(sums[c * pixels + i], weight, *x[i]);
    }
    SATU_MICRO_UNROLL
    for (int32_t i = 0; i < pixels; i++) x[i]++;
  } while (x[0] != end);
  SATU_MICRO_UNROLL
  for (int32_t i = 0; i < REAL_BLOCK * pixels; i++) results[i] = sums[i]; // So those stay in registers.
  real_output(f, results, first, count, pixels, out);
}

#ifndef REAL_HELIUM
static void real_multiply(const satu_micro_filter *f, const void *tile, int8_t *out) {
  const int8_t *const *patches = tile;
  const float *in[SATU_MICRO_TILE];
  for (int i = 0; i < SATU_MICRO_TILE; i++) in[i] = (const float *)patches[i];
  for (int32_t c = 0; c < f->channels; c += REAL_BLOCK) real_multiply_block(f, in, c, SATU_MICRO_TILE, (float *)out);
}
#endif

static void real_pixel(const satu_micro_filter *f, const int8_t *in, int8_t *out) {
  const float *x = (const float *)in;
  for (int32_t c = 0; c < f->channels; c += REAL_BLOCK) {
#ifdef REAL_HELIUM
    const float *rows[REAL_BLOCK];
    float sums[REAL_BLOCK];
    const int32_t count = real_find_rows(f, c, rows);
    real_dots(rows, x, f->depth, sums);
    real_output(f, sums, c, count, 1, (float *)out);
#else
    real_multiply_block(f, &x, c, 1, (float *)out);
#endif
  }
}

// The sums of `count` channels over a window, whose first tap has these addresses.
SATU_SPECIALISED void real_sum_window(const satu_micro_filter *f, const satu_micro_taps *t, uintptr_t in,
                                      uintptr_t weights, int32_t count, float *results) {
  const uintptr_t in_step = (uintptr_t)t->in_column_step, weights_step = (uintptr_t)f->channels * sizeof(float);
  const uintptr_t row_bytes = (uintptr_t)t->columns * weights_step;
  const uintptr_t in_skip = (uintptr_t)t->in_row_step - (uintptr_t)t->columns * in_step;
  float sums[REAL_LANES];
  SATU_MICRO_UNROLL
  for (int32_t c = 0; c < count; c++) sums[c] = 0;
  for (int32_t rows = t->rows; rows > 0; rows--, in += in_skip, weights += (uintptr_t)t->weights_row_step - row_bytes) {
    const uintptr_t row_end = weights + row_bytes;
    do {
      SATU_MICRO_UNROLL
      for (int32_t c = 0; c < count; c++)
        REAL_ADD_PRODUCT(sums[c], ((const float *)in)[c], ((const float *)weights)[c]);
      in += in_step;
      weights += weights_step;
    } while (weights != row_end);
  }
  SATU_MICRO_UNROLL
  for (int32_t c = 0; c < count; c++) results[c] = sums[c];
}

// Groups of `count` channels from `first` on.
SATU_SPECIALISED void real_sum_taps(const satu_micro_filter *f, const satu_micro_taps *t, int32_t first,
                                    int32_t count) {
  for (int32_t pixel = 0; pixel < t->pixels; pixel++) {
    const float *in = (const float *)(t->in + pixel * t->in_pixel_step), *weights = (const float *)t->weights;
    for (int32_t c = first; c + count <= f->channels; c += count) {
      float sums[REAL_LANES];
      real_sum_window(f, t, (uintptr_t)(in + (count > 1 ? c : c / t->multiplier)), (uintptr_t)(weights + c), count,
                      sums);
      real_output(f, sums, c, count, 1, (float *)t->out + pixel * f->channels);
    }
  }
}

static void real_any_taps(const satu_micro_filter *f, const satu_micro_taps *t, int32_t first) {
  real_sum_taps(f, t, first, 1);
}

#ifndef REAL_HELIUM
static void real_taps(const satu_micro_filter *f, const satu_micro_taps *t) { real_sum_taps(f, t, 0, REAL_LANES); }
#endif

static const satu_micro_conv_loops real_loops = {.pixel = real_pixel, .multiply = real_multiply};

static void real_conv_band(const void *params, const satu_micro_band *band) {
  const satu_micro_conv *p = params;
  satu_micro_filter f;
  satu_micro_find_filter(&p->layer, SATU_FLOAT32, band->weights, band->bias, &f);
  satu_micro_conv_rows(p, band, &f, &real_loops);
}

static void real_depthwise_band(const void *params, const satu_micro_band *band) {
  const satu_micro_conv *p = params;
  if (p->layer.flags & SATU_MICRO_ONE_INPUT) {
    satu_micro_spread_rows(p, band, SATU_FLOAT32, real_conv_band);
    return;
  }
  satu_micro_filter f;
  satu_micro_find_filter(&p->layer, SATU_FLOAT32, band->weights, band->bias, &f);
  const satu_micro_depthwise_loops loops = {.groups = p->window.in_pixel == p->window.out_pixel ? real_taps : NULL,
                                            .lanes = REAL_LANES,
                                            .any = real_any_taps,
                                            .weight_size = sizeof(float)};
  satu_micro_depthwise_rows(p, band, &f, &loops);
}

satu_status satu_micro_conv_f32_run(const void *params, const satu_buffers *io, satu_error *err) {
  return satu_micro_layer_run(params, io, real_conv_band);
}

satu_status satu_micro_depthwise_f32_run(const void *params, const satu_buffers *io, satu_error *err) {
  return satu_micro_layer_run(params, io, real_depthwise_band);
}

satu_status satu_micro_dense_f32_run(const void *params, const satu_buffers *io, satu_error *err) {
  satu_micro_dense_rows(params, io, SATU_FLOAT32, real_pixel);
  return SATU_OK;
}
