// The loops of integer.inc in C, blocked to fit the core's registers.

#ifndef PLAIN_COLUMNS
// The channels that a tile is multiplied by at once. Each takes SATU_MICRO_TILE registers for its sums.
#if defined(__riscv) && !defined(__riscv_32e)
#define PLAIN_COLUMNS 4
#elif defined(SATU_MICRO_THUMB1)
#define PLAIN_COLUMNS 1
#else
#define PLAIN_COLUMNS 2
#endif

// Thumb-1 has no signed load at a constant offset, so there a tile holds its values plus this, unsigned.
#ifdef SATU_MICRO_THUMB1
#define PLAIN_EXCESS 0x8000
#else
#define PLAIN_EXCESS 0
#endif

// Has a sum made here. Compilers otherwise put off the additions, and run out of registers for the products.
#if defined(__riscv) || defined(__arm__)
#define PLAIN_SETTLE(sum) __asm__ volatile("" : "+r"(sum))
#else
#define PLAIN_SETTLE(sum) (void)0
#endif
#endif

SATU_NN_INLINE int32_t for_type(plain_input)(const int8_t *in, int32_t index, int32_t zero) {
  return satu_nn_load(LAYER_TYPE, in, (size_t)index) - (LAYER_INT16 ? 0 : zero);
}

SATU_NN_INLINE int32_t for_type(plain_weight)(const int8_t *weights, int32_t index, int32_t zero) {
  return LAYER_UINT8 ? (uint8_t)weights[index] - zero : weights[index];
}

// Finishes one channel of the pixel at `out`.
SATU_NN_INLINE void for_type(plain_store)(const satu_micro_filter *f, uint32_t sum, int32_t channel, int8_t *out) {
#if LAYER_INT16
  ((int16_t *)out)[channel] = (int16_t)mcu_finish_i16(f, sum, channel);
#else
  out[channel] = (int8_t)satu_micro_finish(f, sum, channel);
#endif
}

// Finishes `count` channels from `first` on, of `pixels` pixels. `sums` has a row for each channel, and the layer has
// a multiplier for each, with no left shift.
SATU_NN_INLINE void for_type(plain_finish)(const satu_micro_filter *f, const uint32_t *sums, int32_t first,
                                           int32_t count, int32_t pixels, int8_t *out) {
  const int32_t channels = f->channels;
#if LAYER_INT16
  for (int32_t c = first; c < first + count; c++)
    for (int32_t i = 0; i < pixels; i++) for_type(plain_store)(f, *sums++, c, out + 2 * i * channels);
#else
  const int32_t zero = f->output_zero, low = f->low - zero, high = f->high - zero;
  const int32_t *bias = f->bias + first, *mantissas = f->mantissas + first;
  const int8_t *shifts = f->shifts + first;
  out += first;
  SATU_MICRO_UNROLL for (int32_t c = 0; c < count; c++) {
    const uint32_t offset = (uint32_t)bias[c];
    const satu_multiplier m = {mantissas[c], shifts[c]};
    SATU_MICRO_UNROLL for (int32_t i = 0; i < pixels; i++) {
      const int32_t y = satu_micro_rescale_down((int32_t)(sums[c * pixels + i] + offset), m);
      out[c + i * channels] = (int8_t)((y < low ? low : y > high ? high : y) + zero);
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
    SATU_MICRO_UNROLL for (int32_t k = 0; k < 4; k++) to[k * SATU_MICRO_TILE] =
        (uint16_t)(for_type(plain_input)(in, k, zero) + PLAIN_EXCESS);
    in += 4 * size;
    to += 4 * SATU_MICRO_TILE;
  } while (in != end);
}

typedef struct {
  uint32_t sums[PLAIN_COLUMNS][SATU_MICRO_TILE];
  uint32_t weight_sums[PLAIN_COLUMNS]; // For PLAIN_EXCESS.
  const int8_t *weights[PLAIN_COLUMNS];
  const int16_t *tile;
} for_type(plain_block);

// Adds the products of the next `count` inputs.
SATU_NN_INLINE void for_type(plain_advance)(for_type(plain_block) * b, int32_t count, int32_t filter_zero) {
  SATU_MICRO_UNROLL for (int32_t k = 0; k < count; k++) {
    const int16_t *x = b->tile + k * SATU_MICRO_TILE;
    SATU_MICRO_UNROLL for (int c = 0; c < PLAIN_COLUMNS; c++) {
      const uint32_t weight = (uint32_t)for_type(plain_weight)(b->weights[c], k, filter_zero);
      b->weight_sums[c] += weight;
      SATU_MICRO_UNROLL for (int i = 0; i < SATU_MICRO_TILE; i++) {
        b->sums[c][i] += weight * (PLAIN_EXCESS ? (uint16_t)x[i] : (uint32_t)x[i]);
        PLAIN_SETTLE(b->sums[c][i]);
      }
    }
  }
  b->tile += count * SATU_MICRO_TILE;
  SATU_MICRO_UNROLL for (int c = 0; c < PLAIN_COLUMNS; c++) b->weights[c] += count;
}

// The sums of the channels from `first` on. Columns past the last channel repeat it.
SATU_MICRO_OWN_FRAME static void for_type(plain_products)(const satu_micro_filter *f, const int16_t *tile,
                                                          int32_t first, uint32_t *sums) {
  const int32_t depth = f->depth, filter_zero = f->filter_zero;
  for_type(plain_block) b;
  b.tile = tile;
  SATU_MICRO_UNROLL for (int c = 0; c < PLAIN_COLUMNS; c++) {
    b.weights[c] = c == 0 ? f->weights + first * depth : b.weights[c - 1] + (first + c < f->channels ? depth : 0);
    b.weight_sums[c] = 0;
    SATU_MICRO_UNROLL for (int i = 0; i < SATU_MICRO_TILE; i++) b.sums[c][i] = 0;
  }
  const int16_t *end = tile + depth * SATU_MICRO_TILE;
  for (const int16_t *odd = tile + (depth & 3) * SATU_MICRO_TILE; b.tile != odd;)
    for_type(plain_advance)(&b, 1, filter_zero);
  do for_type(plain_advance)(&b, 4, filter_zero);
  while (b.tile != end);
  SATU_MICRO_UNROLL for (int c = 0; c < PLAIN_COLUMNS; c++) {
    SATU_MICRO_UNROLL for (int i = 0; i < SATU_MICRO_TILE; i++) *sums++ =
        b.sums[c][i] - PLAIN_EXCESS * b.weight_sums[c];
  }
}

static void for_type(plain_multiply)(const satu_micro_filter *layer, const void *tile, int8_t *out) {
  const satu_micro_filter f = *layer; // No output can change a copy.
  uint32_t sums[PLAIN_COLUMNS][SATU_MICRO_TILE];
  for (int32_t c = 0; c < f.channels; c++) {
    if ((c & (PLAIN_COLUMNS - 1)) == 0) for_type(plain_products)(layer, tile, c, *sums);
    for_type(plain_finish)(LAYER_INT16 ? layer : &f, sums[c & (PLAIN_COLUMNS - 1)], c, 1, SATU_MICRO_TILE, out);
  }
}

// Whole groups of four channels of one pixel.
static void for_type(plain_dot)(const satu_micro_filter *f, const int8_t *in, int8_t *out) {
  enum { ROWS = PLAIN_COLUMNS > 2 ? 4 : 2 };
  const int32_t depth = f->depth, zero = f->input_zero, filter_zero = f->filter_zero;
  for (int32_t c = 0; c < (f->channels & ~3); c += ROWS) {
    const int8_t *weights[ROWS], *x = in, *end = in + depth * satu_micro_value_size(LAYER_TYPE);
    uint32_t sums[ROWS];
    SATU_MICRO_UNROLL for (int i = 0; i < ROWS; i++) {
      weights[i] = f->weights + (c + i) * depth;
      sums[i] = 0;
    }
    do {
      const int32_t value = for_type(plain_input)(x, 0, zero);
      SATU_MICRO_UNROLL for (int i = 0; i < ROWS; i++) sums[i] +=
          (uint32_t)(value * for_type(plain_weight)(weights[i]++, 0, filter_zero));
      x += satu_micro_value_size(LAYER_TYPE);
    } while (x != end);
    SATU_MICRO_UNROLL for (int i = 0; i < ROWS; i++) for_type(plain_store)(f, sums[i], c + i, out);
  }
}

// Whole groups of four channels of a depthwise convolution with a multiplier of 1. There is at least one tap.
static void for_type(plain_taps)(const satu_micro_filter *layer, const satu_micro_taps *taps) {
  const satu_micro_filter f = *layer; // No output can change a copy.
  satu_micro_taps t = *taps;
  const int32_t size = satu_micro_value_size(LAYER_TYPE), row_bytes = t.columns * f.channels;
  const int32_t in_skip = t.in_row_step - t.columns * t.in_column_step, weights_skip = t.weights_row_step - row_bytes;
  for (int32_t pixel = 0; pixel < t.pixels; pixel++, t.out += f.channels * size)
    for (int32_t c = 0; c + 4 <= f.channels; c += 4) {
      uintptr_t in = (uintptr_t)(t.in + pixel * t.in_pixel_step + c * size), weights = (uintptr_t)(t.weights + c);
      uint32_t sums[4] = {0, 0, 0, 0};
      int32_t rows = t.rows;
      do {
        const uintptr_t end = weights + (uintptr_t)row_bytes;
        do {
          SATU_MICRO_UNROLL for (int32_t i = 0; i < 4; i++) {
            sums[i] += (uint32_t)(for_type(plain_input)((const int8_t *)in, i, f.input_zero) *
                                  for_type(plain_weight)((const int8_t *)weights, i, f.filter_zero));
            PLAIN_SETTLE(sums[i]);
          }
          in += (uintptr_t)t.in_column_step;
          weights += (uintptr_t)f.channels;
        } while (weights != end);
        in += (uintptr_t)in_skip;
        weights += (uintptr_t)weights_skip;
      } while (--rows > 0);
      for_type(plain_finish)(LAYER_INT16 ? layer : &f, sums, c, 4, 1, t.out);
    }
}
