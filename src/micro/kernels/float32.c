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

enum { REAL_BLOCK = 4 }; // Channels that are summed together.

// Finishes `count` channels from `first` on, of `pixels` pixels. `sums` has a row for each channel. A NaN stays one.
SATU_NN_INLINE void real_finish(const satu_micro_filter *f, const float *sums, int32_t first, int32_t count,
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
SATU_NN_INLINE int32_t real_find_rows(const satu_micro_filter *f, int32_t first, const float *rows[REAL_BLOCK]) {
  const int32_t left = f->channels - first;
  rows[0] = (const float *)f->weights + first * f->depth;
  SATU_MICRO_UNROLL
  for (int c = 1; c < REAL_BLOCK; c++) rows[c] = rows[c - 1] + (c < left ? f->depth : 0);
  return left < REAL_BLOCK ? left : REAL_BLOCK;
}

// A block of channels times `pixels` pixels.
SATU_NN_INLINE void real_multiply_block(const satu_micro_filter *f, const float *const *in, int32_t first,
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
  real_finish(f, results, first, count, pixels, out);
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
    satu_micro_dots_f32(rows, x, f->depth, sums);
    real_finish(f, sums, c, count, 1, (float *)out);
#else
    real_multiply_block(f, &x, c, 1, (float *)out);
#endif
  }
}

// `count` channels from `first` on of one pixel, whose inputs start `source` floats into its window.
SATU_NN_INLINE void real_sum_taps(const satu_micro_filter *f, const satu_micro_taps *t, int32_t pixel, int32_t source,
                                  int32_t first, int32_t count) {
  const int32_t tap_bytes = f->channels * 4, row_bytes = t->columns * tap_bytes;
  uintptr_t in = (uintptr_t)(t->in + pixel * t->in_pixel_step + source * 4),
            weights = (uintptr_t)(t->weights + first * 4);
  float sums[REAL_BLOCK] = {0, 0, 0, 0}, results[REAL_BLOCK];
  for (int32_t row = 0; row < t->rows;
       row++, in += (uintptr_t)t->in_row_step, weights += (uintptr_t)t->weights_row_step) {
    uintptr_t x = in, w = weights;
    do {
      SATU_MICRO_UNROLL
      for (int32_t c = 0; c < count; c++) REAL_ADD_PRODUCT(sums[c], ((const float *)x)[c], ((const float *)w)[c]);
      x += (uintptr_t)t->in_column_step;
      w += (uintptr_t)tap_bytes;
    } while (w != weights + (uintptr_t)row_bytes);
  }
  SATU_MICRO_UNROLL
  for (int32_t c = 0; c < count; c++) results[c] = sums[c];
  real_finish(f, results, first, count, 1, (float *)t->out + pixel * f->channels);
}

#ifndef REAL_HELIUM
static void real_taps(const satu_micro_filter *f, const satu_micro_taps *t) {
  for (int32_t pixel = 0; pixel < t->pixels; pixel++)
    for (int32_t c = 0; c + REAL_BLOCK <= f->channels; c += REAL_BLOCK) real_sum_taps(f, t, pixel, c, c, REAL_BLOCK);
}
#endif

static void real_any_taps(const satu_micro_filter *f, const satu_micro_taps *t, int32_t first) {
  for (int32_t pixel = 0; pixel < t->pixels; pixel++)
    for (int32_t c = first; c < f->channels; c++) real_sum_taps(f, t, pixel, c / t->multiplier, c, 1);
}

static const satu_micro_conv_loops real_loops = {.pixel = real_pixel,
#ifdef REAL_HELIUM
                                                 .multiply = satu_micro_multiply_f32
#else
                                                 .multiply = real_multiply
#endif
};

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
#ifdef REAL_HELIUM
  satu_micro_depthwise_loops loops = {
      .groups = satu_micro_taps_f32, .lanes = 8, .any = real_any_taps, .weight_size = sizeof(float)};
#else
  satu_micro_depthwise_loops loops = {
      .groups = real_taps, .lanes = REAL_BLOCK, .any = real_any_taps, .weight_size = sizeof(float)};
#endif
  if (p->window.in_pixel != p->window.out_pixel) loops.groups = NULL;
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
