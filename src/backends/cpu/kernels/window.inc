// Pools and means: the maximum or sum over a window of pixels, with the channels in the lanes.

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SATU_EACH_PIXEL(w, start, pixel)                                                                         \
  for (size_t y_ = 0; y_ < (w)->height; y_++)                                                                    \
    for (const uint8_t *pixel = (start) + y_ * (w)->line_stride, *end_ = pixel + (w)->width * (w)->pixel_stride; \
         pixel != end_; pixel += (w)->pixel_stride)

// NOLINTEND(bugprone-macro-parentheses)

// Short runs of pixels are summed plainly, and the runs by Kahan's method: what rounding drops from one addition is
// carried into the next.
SATU_INLINE void for_isa(window_long_sums)(const satu_window *w, const uint8_t *in, int vecs, size_t bytes,
                                           vf32 sums[4]) {
  vf32 excess[4] = {0};
  for (size_t y = 0; y < w->height; y++)
    for (size_t x = 0; x < w->width; x += SATU_SHORT_SUM) {
      const satu_window run = {
          .height = 1, .width = satu_min_size(w->width - x, SATU_SHORT_SUM), .pixel_stride = w->pixel_stride};
      vf32 part[4] = {0};
      SATU_EACH_PIXEL(&run, in + y * w->line_stride + x * w->pixel_stride, pixel)
      SATU_EACH(v, vecs) part[v] += (vf32)v_load_some(pixel + (size_t)v * SATU_VECTOR, bytes);
      SATU_EACH(v, vecs) {
        const vf32 term = part[v] - excess[v], total = sums[v] + term, error = (total - sums[v]) - term;
        excess[v] = v_select(v_abs(error) < __builtin_inff(), error, (vf32){0}); // An infinite sum stays infinite.
        sums[v] = total;
      }
    }
}

typedef enum {
  for_isa(WINDOW_MAX),
  for_isa(WINDOW_MIN),
  for_isa(WINDOW_SHORT_SUM),
  for_isa(WINDOW_LONG_SUM)
} for_isa(window_mode);

// `vecs` vectors of channels, of which the last has `bytes` bytes.
SATU_INLINE void for_isa(window_float_vectors)(const satu_window *w, const uint8_t *in, uint8_t *out,
                                               for_isa(window_mode) mode, int vecs, size_t bytes) {
  const bool smallest = mode == for_isa(WINDOW_MIN), largest = mode == for_isa(WINDOW_MAX);
  vf32 result[4];
  vi32 not_numbers[4] = {0};
  SATU_EACH(v, vecs) result[v] = v_splat(largest ? -__builtin_inff() : smallest ? __builtin_inff() : 0);
  if (mode == for_isa(WINDOW_LONG_SUM))
    for_isa(window_long_sums)(w, in, vecs, bytes, result);
  else
    SATU_EACH_PIXEL(w, in, pixel) SATU_EACH(v, vecs) {
      const vf32 x = (vf32)v_load_some(pixel + (size_t)v * SATU_VECTOR, bytes);
      result[v] = largest ? v_max(result[v], x) : smallest ? v_min(result[v], x) : result[v] + x;
      not_numbers[v] |= v_is_nan(x);
    }
  SATU_EACH(v, vecs) {
    const vf32 whole = largest || smallest ? (vf32)((vi32)result[v] | not_numbers[v]) : result[v] * w->scale;
    const vf32 x = v_clamp(whole, v_splat(w->low), v_splat(w->high));
    v_store_some(out + (size_t)v * SATU_VECTOR, (vu32)x, bytes);
  }
}

SATU_INLINE void for_isa(window_floats)(const satu_window *job, for_isa(window_mode) mode) {
  const satu_window w = *job;
  const size_t bytes = w.cols * SATU_WORD;
  for (size_t n = 0; n < w.count; n++) {
    const uint8_t *in = w.in + n * w.step;
    uint8_t *out = w.out + n * w.out_stride;
    size_t i = 0;
    for (; i + 4 * SATU_VECTOR <= bytes; i += 4 * SATU_VECTOR)
      for_isa(window_float_vectors)(&w, in + i, out + i, mode, 4, SATU_VECTOR);
    for (; i + 2 * SATU_VECTOR <= bytes; i += 2 * SATU_VECTOR)
      for_isa(window_float_vectors)(&w, in + i, out + i, mode, 2, SATU_VECTOR);
    for (; i < bytes; i += SATU_VECTOR) for_isa(window_float_vectors)(&w, in + i, out + i, mode, 1, bytes - i);
  }
}

static void for_isa(window_max_floats)(const satu_window *job) { for_isa(window_floats)(job, for_isa(WINDOW_MAX)); }
static void for_isa(window_min_floats)(const satu_window *job) { for_isa(window_floats)(job, for_isa(WINDOW_MIN)); }

static void for_isa(window_sum_floats)(const satu_window *job) {
  if (job->height * job->width > SATU_SHORT_SUM)
    for_isa(window_floats)(job, for_isa(WINDOW_LONG_SUM));
  else
    for_isa(window_floats)(job, for_isa(WINDOW_SHORT_SUM));
}

static void for_isa(window_max_bytes)(const satu_window *job) {
  const satu_window w = *job;
  const v_byte_range range = v_splat_range(&w.bytes);
  const satu_rows outputs = {.rows = w.count, .cols = w.cols};
  SATU_EACH_BYTE_VECTOR(outputs, n, i, count, {
    vu8 most = range.low;
    SATU_EACH_PIXEL(&w, w.in + n * w.step + i, pixel)
    most = v_max_bytes(most, (vu8)v_load_some(pixel, count) ^ range.flip);
    v_store_some(w.out + n * w.out_stride + i, (vu32)(v_min_bytes(most, range.high) ^ range.flip), count);
  })
}

static void for_isa(window_max_int16)(const satu_window *job) {
  const satu_window w = *job;
  const vi32 low = (vi32)v_splat_int((uint32_t)w.bytes.low), high = (vi32)v_splat_int((uint32_t)w.bytes.high);
  for (size_t n = 0; n < w.count; n++)
    for (size_t i = 0; i < w.cols; i += SATU_LANES) {
      vi32 most = low;
      SATU_EACH_PIXEL(&w, w.in + n * w.step + 2 * i, pixel)
      most = v_larger(most, (vi32)v_load_integers(pixel, w.cols - i, SATU_INT16));
      v_store_some_int16(w.out + n * w.out_stride + 2 * i, (vu32)v_smaller(most, high), w.cols - i);
    }
}

// Lane j of sums[k] is for channel 4j + k. Bytes are summed two to a word, in 16 bits each, until those could overflow.
SATU_INLINE void for_isa(window_sum_bytes)(const satu_window *w, const uint8_t *in, size_t count, vu32 flips,
                                           vu32 sums[4]) {
  enum { MOST_IN_16_BITS = 257 };
  vu32 even = {0}, odd = {0};
  SATU_EACH(k, 4) sums[k] = (vu32){0};
  size_t room = MOST_IN_16_BITS, left = w->height * w->width;
  SATU_EACH_PIXEL(w, in, pixel) {
    const vu32 x = v_load_some(pixel, count) ^ flips;
    even += x & 0x00ff00ff;
    odd += x >> 8 & 0x00ff00ff;
    if (--room > 0 && left != MOST_IN_16_BITS - room) continue;
    SATU_EACH(k, 4) sums[k] += k < 2 ? (k % 2 ? odd : even) & 0xffff : (k % 2 ? odd : even) >> 16;
    even = odd = (vu32){0};
    left -= MOST_IN_16_BITS - room;
    room = MOST_IN_16_BITS;
  }
}

SATU_INLINE void for_isa(window_mean_bytes)(const satu_window *job, bool rescale) {
  const satu_window w = *job;
  const v_byte_range range = v_splat_range(&w.bytes);
  const satu_rows outputs = {.rows = w.count, .cols = w.cols};
  const uint32_t pixels = (uint32_t)(w.height * w.width), shift = pixels * w.bytes.flip;
  // The extra half keeps exact quotients clear of the error of multiplying by the inverse.
  const float inverse = 1 / (float)pixels, half = (float)(pixels >> 1) + 0.5F;
  SATU_EACH_BYTE_VECTOR(outputs, n, i, count, {
    vu32 sums[4];
    for_isa(window_sum_bytes)(&w, w.in + n * w.step + i, count, (vu32)range.flip, sums);
    SATU_EACH(k, 4) {
      const vf32 stored = v_to_float(sums[k] - shift);
      const vf32 away = (vf32)(((vu32)stored & 0x80000000) | satu_float_bits(half));
      sums[k] = rescale ? for_isa(map_rescale)(sums[k], &w.rescale) : v_to_int((stored + away) * inverse);
    }
    v_transpose(sums, 4);
    v_store_some(w.out + n * w.out_stride + i, v_saturate_bytes(sums, &range, true), count);
  })
}

static void for_isa(window_average_bytes)(const satu_window *job) { for_isa(window_mean_bytes)(job, false); }
static void for_isa(window_rescale_bytes)(const satu_window *job) { for_isa(window_mean_bytes)(job, true); }
