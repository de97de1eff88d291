// The loops of integer.inc in C, blocked to fit the core's registers.

#ifndef PLAIN_COLUMNS
// The channels that are summed together: with a tile, where each takes SATU_MICRO_TILE registers; with one pixel; and
// in a depthwise convolution.
#if defined(__riscv) && !defined(__riscv_32e)
#define PLAIN_COLUMNS 3
#define PLAIN_ROWS 4
#define PLAIN_LANES 8
#elif defined(SATU_MICRO_THUMB1)
#define PLAIN_COLUMNS 1
#define PLAIN_ROWS 2
#define PLAIN_LANES 4
#else
#define PLAIN_COLUMNS 2
#define PLAIN_ROWS 4
#define PLAIN_LANES 4
#endif

// Thumb-1 has no signed load at a constant offset, so there a tile holds its values plus this, unsigned.
#ifdef SATU_MICRO_THUMB1
#define PLAIN_EXCESS 0x8000
#else
#define PLAIN_EXCESS 0
#endif

// Has a value made here, in a register. Compilers otherwise put off additions, and then spill the products.
#if defined(__riscv) || defined(__arm__)
#define PLAIN_SETTLE(sum) __asm__ volatile("" : "+r"(sum))
#else
#define PLAIN_SETTLE(sum) (void)0
#endif
#endif

SATU_SPECIALISED int32_t for_type(plain_input)(const int8_t *in, int32_t index, int32_t zero) {
  return satu_load_narrow(LAYER_TYPE, in, (size_t)index) - (LAYER_INT16 ? 0 : zero);
}

SATU_SPECIALISED int32_t for_type(plain_weight)(const int8_t *weights, int32_t index, int32_t zero) {
  return LAYER_UINT8 ? (uint8_t)weights[index] - zero : weights[index];
}

// Writes the outputs of one channel of the pixel at `out`.
SATU_SPECIALISED void for_type(plain_store)(const satu_micro_filter *f, uint32_t sum, int32_t channel, int8_t *out) {
#if LAYER_INT16
  ((int16_t *)out)[channel] = (int16_t)mcu_output_i16(f, sum, channel);
#else
  out[channel] = (int8_t)satu_micro_requantize(f, sum, channel);
#endif
}

// Writes the outputs of `count` channels from `first` on, of `pixels` pixels. `sums` has a row for each channel, and
// the layer has a multiplier for each, with no left shift.
SATU_SPECIALISED void for_type(plain_output)(const satu_micro_filter *f, const uint32_t *sums, int32_t first,
                                             int32_t count, int32_t pixels, int8_t *out) {
  const int32_t channels = f->channels;
#if LAYER_INT16
  for (int32_t c = first; c < first + count; c++)
    for (int32_t i = 0; i < pixels; i++) for_type(plain_store)(f, *sums++, c, out + 2 * i * channels);
#else
  // These count half steps, and `bump` adds the zero point and rounds.
  const int32_t low = 2 * (f->low - f->output_zero), high = 2 * (f->high - f->output_zero),
                bump = 2 * f->output_zero + 1;
  const int32_t *bias = f->bias + first, *mantissas = f->mantissas + first;
  const int8_t *shifts = f->shifts + first;
  out += first;
  SATU_MICRO_UNROLL
  for (int32_t c = 0; c < count; c++) {
    const uint32_t offset = (uint32_t)bias[c];
    const satu_multiplier m = {mantissas[c], shifts[c]};
    SATU_MICRO_UNROLL
    for (int32_t i = 0; i < pixels; i++) {
      int32_t halves = satu_micro_halves((int32_t)(sums[c * pixels + i] + offset), m);
      if (__builtin_expect(halves < low, 0)) halves = low;
      if (__builtin_expect(halves > high, 0)) halves = high;
      PLAIN_SETTLE(halves);
      out[c + i * channels] = (int8_t)((halves + bump) >> 1);
    }
  }
#endif
}

// A tile holds the first input of each pixel, then the second, and so on.
static void for_type(plain_stage)(const satu_micro_filter *f, const int8_t *in, int index, void *tile) {
  const int32_t zero = f->input_zero, size = satu_micro_value_size(LAYER_TYPE);
  uint16_t *to = (uint16_t *)tile + index;
  const int8_t *end = in + f->depth * size;
  for (int32_t odd = f->depth % 4; odd > 0; odd--, in += size, to += SATU_MICRO_TILE)
    *to = (uint16_t)(for_type(plain_input)(in, 0, zero) + PLAIN_EXCESS);
  do {
    SATU_MICRO_UNROLL
    for (int32_t k = 0; k < 4; k++)
      to[k * SATU_MICRO_TILE] = (uint16_t)(for_type(plain_input)(in, k, zero) + PLAIN_EXCESS);
    in += 4 * size;
    to += 4 * SATU_MICRO_TILE;
  } while (in != end);
}

typedef struct {
  uint32_t sums[PLAIN_COLUMNS][SATU_MICRO_TILE];
  const int8_t *weights[PLAIN_COLUMNS];
  const int16_t *tile;
} for_type(plain_block);

// Adds the products of the next `count` inputs.
SATU_SPECIALISED void for_type(plain_advance)(for_type(plain_block) * b, int columns, int32_t count,
                                              int32_t filter_zero) {
  SATU_MICRO_UNROLL
  for (int32_t k = 0; k < count; k++) {
    const int16_t *x = b->tile + k * SATU_MICRO_TILE;
    SATU_MICRO_UNROLL
    for (int c = 0; c < columns; c++) {
      const uint32_t weight = (uint32_t)for_type(plain_weight)(b->weights[c], k, filter_zero);
      SATU_MICRO_UNROLL
      for (int i = 0; i < SATU_MICRO_TILE; i++) {
        b->sums[c][i] += weight * (uint32_t)x[i];
        PLAIN_SETTLE(b->sums[c][i]);
      }
    }
  }
  b->tile += count * SATU_MICRO_TILE;
  SATU_MICRO_UNROLL
  for (int c = 0; c < columns; c++) b->weights[c] += count;
}

// The sums of a tile with the `columns` channels whose weights start at `weights`.
SATU_SPECIALISED void for_type(plain_products)(const satu_micro_filter *f, const int16_t *tile, const int8_t *weights,
                                               int columns, uint32_t *sums) {
  const int32_t depth = f->depth, filter_zero = f->filter_zero;
  for_type(plain_block) b;
  b.tile = tile;
  SATU_MICRO_UNROLL
  for (int c = 0; c < columns; c++) {
    b.weights[c] = weights + c * depth;
    SATU_MICRO_UNROLL
    for (int i = 0; i < SATU_MICRO_TILE; i++) b.sums[c][i] = 0;
  }
  const int16_t *end = tile + (depth & -4) * SATU_MICRO_TILE;
  do for_type(plain_advance)(&b, columns, 4, filter_zero);
  while (b.tile != end);
  end += (depth & 3) * SATU_MICRO_TILE;
  if (b.tile != end) {
    do for_type(plain_advance)(&b, columns, 1, filter_zero);
    while (b.tile != end);
  }
  SATU_MICRO_UNROLL
  for (int c = 0; c < columns; c++) {
    SATU_MICRO_UNROLL
    for (int i = 0; i < SATU_MICRO_TILE; i++) *sums++ = b.sums[c][i];
  }
}

SATU_MICRO_OWN_FRAME static void for_type(plain_columns)(const satu_micro_filter *f, const int16_t *tile,
                                                         const int8_t *weights, uint32_t *sums) {
  for_type(plain_products)(f, tile, weights, PLAIN_COLUMNS, sums);
}

#ifdef SATU_MICRO_THUMB1
#include "micro/kernels/integer_thumb1.inc"
#else
SATU_MICRO_OWN_FRAME static void for_type(plain_column)(const satu_micro_filter *f, const int16_t *tile,
                                                        const int8_t *weights, uint32_t *sums) {
  for_type(plain_products)(f, tile, weights, 1, sums);
}
#endif

static void for_type(plain_multiply)(const satu_micro_filter *layer, const void *tile, int8_t *out) {
  const satu_micro_filter f = *layer; // No output can change a copy.
  uint32_t sums[PLAIN_COLUMNS * SATU_MICRO_TILE];
  for (int32_t c = 0; c < f.channels;) {
    const bool whole = PLAIN_COLUMNS > 1 && c + PLAIN_COLUMNS <= f.channels;
    (whole ? for_type(plain_columns) : for_type(plain_column))(layer, tile, f.weights + c * f.depth, sums);
    const uint32_t *next = sums;
    for (const int32_t end = c + (whole ? PLAIN_COLUMNS : 1); c < end; c++, next += SATU_MICRO_TILE)
      for_type(plain_output)(LAYER_INT16 ? layer : &f, next, c, 1, SATU_MICRO_TILE, out);
  }
}

// Adds the products of the next `count` inputs with each of the rows.
SATU_SPECIALISED void for_type(plain_advance_rows)(const satu_micro_filter *f, const int8_t **in, int32_t count,
                                                   const int8_t *rows[PLAIN_ROWS], uint32_t sums[PLAIN_ROWS]) {
  SATU_MICRO_UNROLL
  for (int32_t k = 0; k < count; k++) {
    const int32_t x = for_type(plain_input)(*in, k, f->input_zero);
    SATU_MICRO_UNROLL
    for (int i = 0; i < PLAIN_ROWS; i++) {
      sums[i] += (uint32_t)(x * for_type(plain_weight)(rows[i], k, f->filter_zero));
      PLAIN_SETTLE(sums[i]);
    }
  }
  *in += count * satu_micro_value_size(LAYER_TYPE);
  SATU_MICRO_UNROLL
  for (int i = 0; i < PLAIN_ROWS; i++) rows[i] += count;
}

// Whole groups of four channels of one pixel.
static void for_type(plain_dot)(const satu_micro_filter *layer, const int8_t *in, int8_t *out) {
  const satu_micro_filter f = *layer;
  const int32_t size = satu_micro_value_size(LAYER_TYPE);
  const int8_t *groups_end = in + (f.depth & -4) * size, *end = in + f.depth * size;
  for (int32_t c = 0; c < (f.channels & -4); c += PLAIN_ROWS) {
    const int8_t *rows[PLAIN_ROWS], *x = in;
    uint32_t sums[PLAIN_ROWS];
    SATU_MICRO_UNROLL
    for (int i = 0; i < PLAIN_ROWS; i++) {
      rows[i] = f.weights + (c + i) * f.depth;
      sums[i] = 0;
    }
    if (x != groups_end) {
      do for_type(plain_advance_rows)(&f, &x, 4, rows, sums);
      while (x != groups_end);
    }
    if (x != end) {
      do for_type(plain_advance_rows)(&f, &x, 1, rows, sums);
      while (x != end);
    }
    SATU_MICRO_UNROLL
    for (int i = 0; i < PLAIN_ROWS; i++) for_type(plain_store)(layer, sums[i], c + i, out);
  }
}

// The sums of PLAIN_LANES channels over a window, whose first tap has these addresses.
SATU_MICRO_OWN_FRAME static void for_type(plain_window)(const satu_micro_filter *f, const satu_micro_taps *t,
                                                        uintptr_t in, uintptr_t weights, uint32_t *results) {
  const int32_t input_zero = f->input_zero, filter_zero = f->filter_zero;
  uint32_t sums[PLAIN_LANES];
  SATU_MICRO_UNROLL
  for (int32_t i = 0; i < PLAIN_LANES; i++) sums[i] = 0;
  const uintptr_t in_step = (uintptr_t)t->in_column_step, weights_step = (uintptr_t)f->channels;
  const uintptr_t in_skip = (uintptr_t)t->in_row_step - (uintptr_t)t->columns * in_step;
  const uintptr_t row_bytes = (uintptr_t)t->columns * weights_step,
                  weights_skip = (uintptr_t)t->weights_row_step - row_bytes;
  const uintptr_t end = weights + (uintptr_t)(t->rows * t->weights_row_step);
  do {
    const uintptr_t row_end = weights + row_bytes;
    do {
      SATU_MICRO_UNROLL
      for (int32_t i = 0; i < PLAIN_LANES; i++) {
        sums[i] += (uint32_t)(for_type(plain_input)((const int8_t *)in, i, input_zero) *
                              for_type(plain_weight)((const int8_t *)weights, i, filter_zero));
        PLAIN_SETTLE(sums[i]);
      }
      in += in_step;
      weights += weights_step;
    } while (weights != row_end);
    in += in_skip;
    weights += weights_skip;
  } while (weights != end);
  SATU_MICRO_UNROLL
  for (int32_t i = 0; i < PLAIN_LANES; i++) results[i] = sums[i];
}

// Whole groups of PLAIN_LANES channels of a depthwise convolution with a multiplier of 1. There is at least one tap.
static void for_type(plain_taps)(const satu_micro_filter *layer, const satu_micro_taps *t) {
  const satu_micro_filter f = *layer; // No output can change a copy.
  const int32_t size = satu_micro_value_size(LAYER_TYPE);
  for (int32_t pixel = 0; pixel < t->pixels; pixel++) {
    const int8_t *in = t->in + pixel * t->in_pixel_step, *weights = t->weights;
    int8_t *out = t->out + pixel * f.channels * size;
    for (int32_t c = 0; c + PLAIN_LANES <= f.channels; c += PLAIN_LANES) {
      uint32_t sums[PLAIN_LANES];
      for_type(plain_window)(layer, t, (uintptr_t)(in + c * size), (uintptr_t)(weights + c), sums);
      for_type(plain_output)(LAYER_INT16 ? layer : &f, sums, c, PLAIN_LANES, 1, out);
    }
  }
}
