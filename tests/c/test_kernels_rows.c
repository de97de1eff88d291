// The kernels that copy, pool and reduce, against plain C.
#include <math.h>

#include "kernel_sets.h"

enum { ROWS_MOST_COLS = 2 * SATU_MAX_LANES * SATU_WORD + 3 };

// ---- Copies ----

typedef void copy_kernel_fn(const satu_rows *rows, uint8_t flip);

static void copy_element_plainly(const uint8_t *from, size_t in_element, uint8_t flip, uint8_t *to,
                                 size_t out_element) {
  uint32_t value = in_element == 1 ? *from ^ flip : satu_read_u32(from, 0);
  if (in_element > out_element) value = satu_float_to_bf16(satu_read_f32(from, 0));
  // The instruction that makes bfloat16 takes subnormal numbers for zero.
  if (in_element > out_element && fpclassify(satu_read_f32(from, 0)) == FP_SUBNORMAL) value &= 0x8000;
  memcpy(to, &value, out_element);
}

static void check_copy(copy_kernel_fn *copy, size_t in_element, size_t out_element) {
  for (size_t cols = 1; cols <= ROWS_MOST_COLS; cols++) {
    const size_t rows = test_size(1, 3), a_stride = cols + test_size(0, 3), out_stride = cols + test_size(0, 3);
    const size_t count = test_span(rows, a_stride, cols), bytes = test_span(rows, out_stride, cols) * out_element;
    const uint8_t flip = test_int(0, 1) ? 0x80 : 0;
    test_start_case("%zu rows of %zu, from %zu bytes to %zu", rows, cols, in_element, out_element);
    const uint8_t *a = in_element == 1 ? test_guarded_bytes(count) : (uint8_t *)test_guarded_wild_floats(count);
    uint8_t *got = test_guarded(bytes), *want = test_guarded(bytes);
    for (size_t row = 0; row < rows; row++)
      for (size_t col = 0; col < cols; col++)
        copy_element_plainly(a + (row * a_stride + col) * in_element, in_element, flip,
                             want + (row * out_stride + col) * out_element, out_element);
    copy(&(satu_rows){rows, cols, a, NULL, got, a_stride * in_element, 0, out_stride * out_element}, flip);
    test_expect_bytes(got, want, bytes);
  }
}

static void test_copies_and_staging(void **state) {
  const satu_kernels *kernels = test_kernels();
  check_copy(kernels->copy_bytes, 1, 1);
  check_copy(kernels->stage[SATU_UNIT_FLOAT32], SATU_WORD, SATU_WORD);
  check_copy(kernels->stage[SATU_UNIT_INT8], 1, SATU_WORD / kernels->word_integers);
  if (kernels->stage[SATU_UNIT_BF16]) check_copy(kernels->stage[SATU_UNIT_BF16], SATU_WORD, 2);
}

static void test_interleave(void **state) {
  const satu_kernels *kernels = test_kernels();
  for (size_t count = 1; count <= ROWS_MOST_COLS; count++) {
    test_start_case("%zu words", count);
    const uint8_t **rows = (const uint8_t **)test_guarded(kernels->word_integers * sizeof *rows);
    const size_t padded = satu_round_up(count, kernels->lanes);
    uint32_t *want = memset(test_guarded(padded * SATU_WORD), 0, padded * SATU_WORD);
    for (size_t r = 0; r < kernels->word_integers; r++) {
      rows[r] = test_guarded_bytes(count + SATU_SLACK);
      for (size_t i = 0; i < padded; i++) want[i] |= (uint32_t)rows[r][i] << r * 32 / kernels->word_integers;
    }
    uint8_t *got = test_guarded(count * SATU_WORD + SATU_SLACK);
    test_arrange_row(kernels, want, padded);
    kernels->interleave(rows, count, got);
    test_expect_bytes(got, want, padded * SATU_WORD);
  }
}

static void test_transpose(void **state) {
  const satu_kernels *kernels = test_kernels();
  for (size_t rows = 1; rows <= 2 * kernels->lanes + 1; rows++)
    for (size_t cols = 1; cols <= 2 * kernels->lanes + 1; cols++) {
      test_start_case("%zu rows of %zu", rows, cols);
      const size_t a_stride = (cols + test_size(0, 3)) * SATU_WORD, out_stride = (rows + test_size(0, 3)) * SATU_WORD;
      const size_t bytes = test_span(cols, out_stride, rows * SATU_WORD);
      const uint8_t *a = test_guarded_bytes(test_span(rows, a_stride, cols * SATU_WORD));
      uint8_t *got = test_guarded(bytes), *want = test_guarded(bytes);
      for (size_t row = 0; row < rows; row++)
        for (size_t col = 0; col < cols; col++)
          memcpy(want + col * out_stride + row * SATU_WORD, a + row * a_stride + col * SATU_WORD, SATU_WORD);
      kernels->transpose(&(satu_rows){rows, cols, a, NULL, got, a_stride, 0, out_stride});
      test_expect_bytes(got, want, bytes);
    }
}

// ---- Windows ----

static const uint8_t *window_pixel(const satu_window *w, size_t n, size_t index) {
  return w->in + n * w->step + index / w->width * w->line_stride + index % w->width * w->pixel_stride;
}

static float window_float_plainly(satu_window_kind kind, const satu_window *w, size_t n, size_t col) {
  float sum = 0, most = -INFINITY, least = INFINITY;
  for (size_t i = 0; i < w->height * w->width; i++) {
    const float x = satu_read_f32(window_pixel(w, n, i), col);
    sum += x;
    if (isnan(x) || x > most) most = x;
    if (isnan(x) || x < least) least = x;
  }
  return test_clamp_float(kind == SATU_WINDOW_MAX_FLOATS   ? most
                          : kind == SATU_WINDOW_MIN_FLOATS ? least
                                                           : sum * w->scale,
                          w->low, w->high);
}

static uint8_t window_byte_plainly(satu_window_kind kind, const satu_window *w, satu_multiplier m, size_t n,
                                   size_t col) {
  const int32_t pixels = (int32_t)(w->height * w->width);
  int32_t sum = 0, most = 0;
  for (size_t i = 0; i < (size_t)pixels; i++) {
    sum += window_pixel(w, n, i)[col] ^ w->bytes.flip;
    most = (int32_t)satu_max(most, window_pixel(w, n, i)[col] ^ w->bytes.flip);
  }
  if (kind == SATU_WINDOW_MAX_BYTES) return test_saturate_byte(most - w->bytes.zero, &w->bytes);
  if (kind == SATU_WINDOW_RESCALE_BYTES) return test_saturate_byte(satu_rescale(sum, m), &w->bytes);
  const int32_t stored = sum - pixels * w->bytes.flip;
  return test_saturate_byte(lround((double)stored / pixels), &w->bytes);
}

// `w` has its sizes, strides and input.
static void check_window(satu_window_kind kind, satu_window w) {
  const size_t element = kind <= SATU_WINDOW_SUM_FLOATS ? sizeof(float) : 1, pixels = w.height * w.width;
  const int halvings = ilogb((double)pixels);
  const satu_multiplier m = test_multiplier(-halvings - 2, -halvings);
  test_float_bounds(&w.low, &w.high);
  w.scale = 1 / (float)pixels;
  w.bytes = test_byte_range();
  w.bytes.zero = kind == SATU_WINDOW_RESCALE_BYTES ? w.bytes.zero / 4 : w.bytes.flip;
  w.rescale = satu_rescaling_of(m, 0, 255 * (int64_t)pixels);
  w.out_stride = (w.cols + test_size(0, 3)) * element;
  const size_t bytes = test_span(w.count, w.out_stride, w.cols * element);
  uint8_t *want = test_guarded(bytes);
  w.out = test_guarded(bytes);
  for (size_t n = 0; n < w.count; n++)
    for (size_t col = 0; col < w.cols; col++) {
      if (element == 1)
        want[n * w.out_stride + col] = window_byte_plainly(kind, &w, m, n, col);
      else
        ((float *)(void *)(want + n * w.out_stride))[col] = window_float_plainly(kind, &w, n, col);
    }
  test_kernels()->window[kind](&w);
  (element == 1 ? test_expect_bytes : test_expect_floats)(w.out, want, bytes / element);
}

static void test_small_windows(void **state) {
  for (satu_window_kind kind = 0; kind <= SATU_WINDOW_RESCALE_BYTES; kind++)
    for (size_t cols = 1; cols <= ROWS_MOST_COLS; cols++) {
      const size_t element = kind <= SATU_WINDOW_SUM_FLOATS ? sizeof(float) : 1;
      satu_window w = {.count = test_size(1, 3), .cols = cols};
      w.height = test_size(1, 4);
      w.width = test_size(1, 4);
      w.pixel_stride = (cols + test_size(0, 3)) * element;
      w.step = test_size(1, 3) * w.pixel_stride;
      const size_t line = test_span(w.count, w.step, test_span(w.width, w.pixel_stride, cols * element));
      w.line_stride = line + test_size(0, 3) * element;
      const size_t count = test_span(w.height, w.line_stride, line) / element;
      test_start_case("window %d of %zux%zux%zu", kind, w.height, w.width, cols);
      w.in = element == 1                     ? test_guarded_bytes(count)
             : kind != SATU_WINDOW_SUM_FLOATS ? (uint8_t *)test_guarded_wild_floats(count)
                                              : (uint8_t *)test_guarded_whole_floats(count);
      check_window(kind, w);
    }
}

// Each column is one byte over and over, or lies at a tie or just beside one. Sums of 257 bytes fill 16 bits.
static void test_large_windows_of_bytes(void **state) {
  enum { COLS = 67 };
  static const size_t sizes[][2] = {{16, 16}, {1, 257}, {2, 129}, {2, 257}, {5, 103}, {1, 8191}, {90, 91}, {64, 128}};
  for (size_t i = 0; i < 4 * SATU_COUNT(sizes); i++) {
    const size_t height = sizes[i / 4][0], width = sizes[i / 4][1], pixels = height * width;
    test_start_case("window of %zux%zu", height, width);
    uint8_t *in = test_guarded(pixels * COLS);
    for (size_t col = 0; col < COLS; col++) {
      const size_t lowered = col % 4 == 0 ? 0 : pixels / 2 + col % 4 - 2;
      const int32_t level = test_extreme(1, 255), flip = test_int(0, 1) ? 0x80 : 0;
      for (size_t p = 0; p < pixels; p++) in[p * COLS + col] = (uint8_t)((level - (p < lowered)) ^ flip);
    }
    check_window(i % 4 ? SATU_WINDOW_AVERAGE_BYTES : SATU_WINDOW_RESCALE_BYTES,
                 (satu_window){1, .height = height, width, COLS, in, width * COLS, COLS});
  }
}

// ---- Single rows ----

static void test_sum(void **state) {
  for (size_t count = 1; count <= ROWS_MOST_COLS; count++) {
    test_start_case("%zu floats", count);
    const float *x = test_guarded_whole_floats(count), got = test_kernels()->sum(x, count);
    float want = 0;
    for (size_t i = 0; i < count; i++) want += x[i];
    test_expect_floats(&got, &want, 1);
  }
}

static void test_sum_short_rows(void **state) {
  for (size_t cols = 1; cols <= SATU_SHORT_ROW; cols++) {
    const size_t rows = test_size(1, 40), step = cols + test_size(0, 3);
    const bool squares = test_int(0, 1);
    test_start_case("%zu rows of %zu floats", rows, cols);
    const float *x = test_guarded_whole_floats(test_span(rows, step, cols));
    float *got = test_guarded(rows * sizeof *got), *want = test_guarded(rows * sizeof *want);
    for (size_t row = 0; row < rows; row++) {
      want[row] = 0;
      for (const float *term = x + row * step; term < x + row * step + cols; term++)
        want[row] += *term * (squares ? *term : 1) / 2;
    }
    const satu_rows job = {
        .rows = rows, .cols = cols, .a = (const uint8_t *)x, .out = (uint8_t *)got, .a_stride = step * sizeof *x};
    test_kernels()->sum_short_rows(&job, squares, 0.5F);
    test_expect_floats(got, want, rows);
  }
}

static void test_range(void **state) {
  static const float peaks[] = {0, 9, -9, 3e38F, -3e38F, INFINITY, -INFINITY, NAN};
  for (size_t i = 0; i < ROWS_MOST_COLS * SATU_COUNT(peaks); i++) {
    const size_t count = i / SATU_COUNT(peaks) + 1;
    const float peak = peaks[i % SATU_COUNT(peaks)];
    test_start_case("%zu floats with %g", count, peak);
    float *x = test_guarded_whole_floats(count), got[2], want[2] = {0};
    x[test_extreme(0, (int64_t)count - 1)] = peak;
    for (size_t j = 0; j < count; j++) {
      want[0] = fminf(want[0], x[j]);
      want[1] = fmaxf(want[1], x[j]);
    }
    test_kernels()->range(x, count, &got[0], &got[1]);
    if (isnan(peak))
      assert_true(isnan(got[0]) || isnan(got[1]));
    else
      test_expect_floats(got, want, 2);
  }
}

static void test_quantize_row(void **state) {
  for (size_t count = 1; count <= ROWS_MOST_COLS; count++) {
    test_start_case("%zu floats", count);
    satu_row_quant quant = {.inverse_scale = test_int(0, 1) ? 1 : (float)test_int(1, 999) / 31};
    quant.zero = test_extreme(-128, 127);
    const float *x = test_guarded_wild_floats(count);
    uint8_t *got = test_guarded(count), *want = test_guarded(count);
    for (size_t i = 0; i < count; i++)
      want[i] = (uint8_t)(satu_quantize_in_row(x[i], quant) + test_kernels()->input_offset);
    test_kernels()->quantize_row(x, count, quant, got);
    test_expect_bytes(got, want, count);
  }
}

static void check_softmax(const float *x, size_t count, float beta) {
  double most = -INFINITY, sum = 0;
  for (size_t i = 0; i < count; i++) most = x[i] > most ? x[i] : most; // fmax crashes GCC 12 for AArch64.
  for (size_t i = 0; i < count; i++) sum += exp((x[i] - most) * beta);
  float *y = test_guarded(count * sizeof *y);
  test_kernels()->softmax(x, count, beta, y);
  for (size_t i = 0; i < count; i++) {
    const double exponent = (x[i] - most) * beta, want = exp(exponent) / sum;
    test_expect_near(y[i], want, (2e-6 - 2e-7 * fmax(exponent, -100)) * want + 1e-36, x[i]);
  }
}

static void test_softmax(void **state) {
  static const float peaks[] = {0, 100, -1e30F, 3e38F, INFINITY, -INFINITY, NAN};
  for (size_t i = 0; i < ROWS_MOST_COLS * SATU_COUNT(peaks); i++) {
    const size_t count = i / SATU_COUNT(peaks) + 1;
    const float peak = peaks[i % SATU_COUNT(peaks)], offset = test_int(0, 1) ? 0 : -1000;
    test_start_case("%zu floats with %g", count, peak);
    float *x = test_guarded_whole_floats(count);
    for (size_t j = 0; j < count; j++) x[j] += offset;
    x[test_extreme(0, (int64_t)count - 1)] = peak;
    check_softmax(x, count, (float)test_int(1, 30) / 10);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_copies_and_staging),
      cmocka_unit_test(test_interleave),
      cmocka_unit_test(test_transpose),
      cmocka_unit_test(test_small_windows),
      cmocka_unit_test(test_large_windows_of_bytes),
      cmocka_unit_test(test_sum),
      cmocka_unit_test(test_sum_short_rows),
      cmocka_unit_test(test_range),
      cmocka_unit_test(test_quantize_row),
      cmocka_unit_test(test_softmax),
  };
  return test_each_kernel_set(tests, SATU_COUNT(tests));
}
