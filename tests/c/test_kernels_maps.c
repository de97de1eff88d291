// The element-wise kernels against plain C and libm, and the form of rescaling that kernels use.
#include <math.h>

#include "kernel_sets.h"

enum { MAP_MOST_COLS = 2 * SATU_MAX_LANES * SATU_WORD + 3 };

typedef struct {
  satu_rows rows;
  uint8_t *want;
  size_t out_bytes;
} map_case;

static uint8_t *map_random_operand(size_t count, size_t element) {
  return element == 1 ? test_guarded_bytes(count) : (uint8_t *)test_guarded_wild_floats(count);
}

// The second operand is whole, one row, one column or one element. The output is now and then the first operand.
static map_case map_random_case(satu_map_kind kind, size_t cols, size_t in_element, size_t out_element) {
  satu_rows r = {test_size(1, 3), cols};
  r.b_scalar = test_int(0, 2) == 0;
  const bool in_place = in_element == out_element && test_int(0, 3) == 0;
  const size_t a_stride = cols + test_size(0, 3), b_cols = r.b_scalar ? 1 : cols;
  const size_t b_stride = test_int(0, 2) ? b_cols + test_size(0, 3) : 0;
  const size_t out_stride = in_place ? a_stride : cols + test_size(0, 3);
  test_start_case("map %d on %zu rows of %zu%s", kind, r.rows, cols, in_place ? ", in place" : "");
  uint8_t *a = map_random_operand(test_span(r.rows, a_stride, cols), in_element);
  const size_t out_bytes = test_span(r.rows, out_stride, cols) * out_element;
  r.a = a;
  r.b = map_random_operand(test_span(r.rows, b_stride, b_cols), in_element);
  r.out = in_place ? a : test_guarded(out_bytes);
  r.a_stride = a_stride * in_element;
  r.b_stride = b_stride * in_element;
  r.out_stride = out_stride * out_element;
  return (map_case){r, memcpy(test_guarded(out_bytes), r.out, out_bytes), out_bytes};
}

typedef void map_plain_fn(const satu_map *map, const uint8_t *a, const uint8_t *b, void *out);

static void check_map(const satu_map *map, map_plain_fn *plain, size_t cols, size_t in_element, size_t out_element) {
  const map_case c = map_random_case(map->kind, cols, in_element, out_element);
  const satu_rows *r = &c.rows;
  for (size_t row = 0; row < r->rows; row++)
    for (size_t col = 0; col < cols; col++)
      plain(map, r->a + row * r->a_stride + col * in_element,
            r->b + row * r->b_stride + (r->b_scalar ? 0 : col * in_element),
            c.want + row * r->out_stride + col * out_element);
  test_kernels()->map[map->kind](map, r);
  if (out_element == 1 || (map->kind >= SATU_MAP_ADD_INT32 && map->kind < SATU_MAP_ADD_BYTES))
    test_expect_bytes(r->out, c.want, c.out_bytes);
  else
    test_expect_floats(r->out, c.want, c.out_bytes / out_element);
}

// ---- Floats ----

static bool map_is_approximate(satu_map_kind kind) { return kind >= SATU_MAP_HARD_SWISH && kind <= SATU_MAP_EXP; }

static float map_exact_value(const satu_map *map, float a, float b) {
  switch (map->kind) {
    case SATU_MAP_ADD: return test_clamp_float(a + b, map->low, map->high);
    case SATU_MAP_SUB: return test_clamp_float(a - b, map->low, map->high);
    case SATU_MAP_SUB_FROM: return test_clamp_float(b - a, map->low, map->high);
    case SATU_MAP_MUL: return test_clamp_float(a * b, map->low, map->high);
    case SATU_MAP_DIV: return test_clamp_float(a / b, map->low, map->high);
    case SATU_MAP_DIV_INTO: return test_clamp_float(b / a, map->low, map->high);
    case SATU_MAP_MAX: return isnan(a) || a > b ? a : b;
    case SATU_MAP_MIN: return isnan(a) || a < b ? a : b;
    case SATU_MAP_SQUARED_DIFFERENCE: return (a - b) * (a - b);
    case SATU_MAP_PRELU: return a >= 0 ? a : a * b;
    case SATU_MAP_MASK: return b > map->low && b < map->high ? a : 0;
    case SATU_MAP_CLAMP: return test_clamp_float(a, map->low, map->high);
    case SATU_MAP_LEAKY_RELU: return a >= 0 ? a : a * map->scalar;
    case SATU_MAP_SQUARE: return a * a;
    case SATU_MAP_CUBE: return a * a * a;
    case SATU_MAP_SQRT: return sqrtf(a);
    case SATU_MAP_RSQRT: return 1 / sqrtf(a);
    case SATU_MAP_ABS: return fabsf(a);
    case SATU_MAP_NEG: return -a;
    case SATU_MAP_FLOOR: return floorf(a);
    case SATU_MAP_CEIL: return ceilf(a);
    case SATU_MAP_ROUND: return rintf(a);
    default: fail_msg("map %d has no plain form", map->kind); return 0;
  }
}

// An approximate kernel must at least give an element the same result wherever it lies.
static void map_floats_plainly(const satu_map *map, const uint8_t *a, const uint8_t *b, void *out) {
  const satu_map_kind kind = map->kind;
  if (map_is_approximate(kind) || kind == SATU_MAP_SIN || kind == SATU_MAP_COS || kind == SATU_MAP_ATAN2)
    test_kernels()->map[kind](map, &(satu_rows){1, 1, a, b, .out = out});
  else
    *(float *)out = map_exact_value(map, satu_read_f32(a, 0), satu_read_f32(b, 0));
}

static void test_float_maps(void **state) {
  for (satu_map_kind kind = SATU_MAP_ADD; kind < SATU_MAP_ADD_INT32; kind++)
    for (size_t cols = 1; cols <= 4 * test_kernels()->lanes + 1; cols++) {
      satu_map map = {kind, .scalar = (float)test_int(-20, 20) / 7};
      test_float_bounds(&map.low, &map.high);
      check_map(&map, map_floats_plainly, cols, sizeof(float), sizeof(float));
    }
}

static int32_t map_exact_word(const satu_map *map, const uint8_t *a, const uint8_t *b) {
  if (map->kind == SATU_MAP_UINT8_TO_FLOAT) return (int32_t)satu_float_bits(*a);
  if (map->kind == SATU_MAP_BOOL_TO_FLOAT) return (int32_t)satu_float_bits(*a != 0);
  if (map->kind == SATU_MAP_BOOL_TO_INT32) return *a != 0;
  const int64_t x = satu_read_i32(a, 0), y = satu_read_i32(b, 0);
  const double real = satu_read_f32(a, 0);
  switch (map->kind) {
    case SATU_MAP_ADD_INT32: return (int32_t)(x + y);
    case SATU_MAP_SUB_INT32: return (int32_t)(x - y);
    case SATU_MAP_SUB_FROM_INT32: return (int32_t)(y - x);
    case SATU_MAP_MUL_INT32: return (int32_t)(x * y);
    case SATU_MAP_MAX_INT32: return (int32_t)satu_max(x, y);
    case SATU_MAP_MIN_INT32: return (int32_t)satu_min(x, y);
    case SATU_MAP_FLOAT_TO_INT32: return isnan(real) ? 0 : (int32_t)fmin(fmax(real, INT32_MIN), INT32_MAX);
    case SATU_MAP_INT32_TO_FLOAT: return (int32_t)satu_float_bits((float)x);
    default: return real < map->boundaries[0] ? 0 : real < map->boundaries[1] ? 1 : 2;
  }
}

static void map_words_plainly(const satu_map *map, const uint8_t *a, const uint8_t *b, void *out) {
  *(int32_t *)out = map_exact_word(map, a, b);
}

static void test_int32_maps(void **state) {
  for (satu_map_kind kind = SATU_MAP_ADD_INT32; kind < SATU_MAP_ADD_BYTES; kind++)
    for (size_t cols = 1; cols <= 4 * test_kernels()->lanes + 1; cols++) {
      const satu_map map = {kind, .boundaries = (const float[]){-1, 0}, .boundary_count = 2};
      const bool bytes = kind >= SATU_MAP_UINT8_TO_FLOAT && kind <= SATU_MAP_BOOL_TO_INT32;
      check_map(&map, map_words_plainly, cols, bytes ? 1 : SATU_WORD, SATU_WORD);
    }
}

static double map_true_value(satu_map_kind kind, double x) {
  switch (kind) {
    case SATU_MAP_HARD_SWISH: return x * fmin(fmax(x + 3, 0), 6) / 6;
    case SATU_MAP_SWISH: return x / (1 + exp(-x));
    case SATU_MAP_LOGISTIC: return 1 / (1 + exp(-x));
    case SATU_MAP_TANH: return tanh(x);
    case SATU_MAP_GELU: return x * erfc(-x / M_SQRT2) / 2;
    case SATU_MAP_GELU_TANH: return x / (1 + exp(-2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    case SATU_MAP_LOG: return log(x);
    default: return exp(x);
  }
}

// Rounding the argument of an exponential costs in proportion to that argument. GELU's polynomial is fitted less
// closely where the result is negligible. Results near the smallest normal number may become 0.
static double map_tolerance(satu_map_kind kind, double x, double want) {
  const double size = fabs(want);
  if (kind == SATU_MAP_HARD_SWISH) return 2e-7 * fabs(x) + 1e-36;
  if (kind == SATU_MAP_LOG) return 4e-7 * size;
  if (kind == SATU_MAP_GELU) return fmin(3e-7 * fabs(x), fmin(1e-5 * size + 3e-8, 3e-3 * size)) + 1e-36;
  const double power = kind == SATU_MAP_SWISH || kind == SATU_MAP_GELU_TANH ? want / x : size;
  const double exponent = kind == SATU_MAP_TANH || want == 0 ? 0 : fabs(log(power));
  return (1e-6 + 3e-7 * exponent) * size + 1e-36;
}

static void check_activation(satu_map_kind kind, const float *x, size_t count) {
  float *y = test_guarded(count * sizeof *y);
  test_kernels()->map[kind](&(satu_map){kind}, &(satu_rows){1, count, (const uint8_t *)x, .out = (uint8_t *)y});
  for (size_t i = 0; i < count; i++) {
    const double want = map_true_value(kind, x[i]);
    test_expect_near(y[i], want, map_tolerance(kind, x[i], want), x[i]);
  }
}

static void test_activations_over_all_floats(void **state) {
  enum { COUNT = 1 << 17, WILD = 999 };
  for (satu_map_kind kind = SATU_MAP_HARD_SWISH; map_is_approximate(kind); kind++) {
    test_start_case("map %d", kind);
    uint32_t *spread = test_guarded(COUNT * sizeof *spread);
    float *dense = test_guarded(COUNT * sizeof *dense);
    for (uint32_t i = 0; i < COUNT; i++) {
      spread[i] = i << 15 | (uint32_t)test_int(0, 0x7fff);
      dense[i] = ((float)i / COUNT - 0.5F) * 211;
    }
    check_activation(kind, (const void *)spread, COUNT);
    check_activation(kind, dense, COUNT);
    check_activation(kind, test_guarded_wild_floats(WILD), WILD);
  }
}

// ---- Bytes ----

// What the rescalings of the map under test were made from.
static satu_multiplier map_a_multiplier, map_b_multiplier, map_out_multiplier;

static int32_t map_stored(const satu_map *map, const uint8_t *byte) { return map->is_signed ? (int8_t)*byte : *byte; }

static void map_bytes_plainly(const satu_map *map, const uint8_t *a_byte, const uint8_t *b_byte, void *out) {
  enum { HEADROOM = 1 << 20 };
  const int32_t a = map_stored(map, a_byte), b = map_stored(map, b_byte);
  int32_t steps;
  if (map->kind == SATU_MAP_MUL_BYTES) {
    steps = satu_rescale((a - map->a_zero) * (b - map->b_zero), map_out_multiplier);
  } else if (map->estimate.doubt == 0) {
    steps =
        (a * map->estimate.a_factor + b * map->estimate.b_factor + map->estimate.offset) >> map->estimate.fraction_bits;
  } else {
    steps = satu_rescale(map->a_sign * satu_rescale((a - map->a_zero) * HEADROOM, map_a_multiplier) +
                             map->b_sign * satu_rescale((b - map->b_zero) * HEADROOM, map_b_multiplier),
                         map_out_multiplier);
  }
  *(uint8_t *)out = test_saturate_byte(steps, &map->bytes);
}

static satu_map map_random_bytes(satu_map_kind kind, int least_shift, int most_shift) {
  enum { REACH = 1 << 29 };
  satu_map map = {kind, .bytes = test_byte_range()};
  map.is_signed = test_int(0, 1);
  map.a_zero = test_extreme(0, 255) - (map.is_signed ? 128 : 0);
  map.b_zero = test_extreme(0, 255) - (map.is_signed ? 128 : 0);
  map.a_sign = test_int(0, 1) ? 1 : -1;
  map.b_sign = test_int(0, 1) ? 1 : -1;
  map.scalar = test_int(0, 1) ? 1 : (float)test_int(1, 999) * 1e-4F;
  map.rescale_a = satu_rescaling_of(map_a_multiplier = test_multiplier(-4, -1), 0, REACH);
  map.rescale_b = satu_rescaling_of(map_b_multiplier = test_multiplier(-4, -1), 0, REACH);
  map.rescale_out = satu_rescaling_of(map_out_multiplier = test_multiplier(least_shift, most_shift), 0, REACH);
  return map;
}

static void test_byte_sums_that_always_doubt_the_estimate(void **state) {
  for (size_t cols = 1; cols <= MAP_MOST_COLS; cols++) {
    satu_map map = map_random_bytes(SATU_MAP_ADD_BYTES, -21, -14);
    map.estimate.doubt = UINT32_MAX;
    map.left_shift = 20;
    check_map(&map, map_bytes_plainly, cols, 1, 1);
  }
}

static void test_byte_sums_that_never_doubt_the_estimate(void **state) {
  for (size_t cols = 1; cols <= MAP_MOST_COLS; cols++) {
    satu_map map = map_random_bytes(SATU_MAP_ADD_BYTES, -21, -14);
    map.estimate.a_factor = test_extreme(-(1 << 21), 1 << 21);
    map.estimate.b_factor = test_extreme(-(1 << 21), 1 << 21);
    map.estimate.offset = test_int(-(1 << 28), 1 << 28);
    map.estimate.fraction_bits = test_extreme(10, 23);
    check_map(&map, map_bytes_plainly, cols, 1, 1);
  }
}

static void test_byte_products(void **state) {
  for (size_t cols = 1; cols <= MAP_MOST_COLS; cols++) {
    const satu_map map = map_random_bytes(SATU_MAP_MUL_BYTES, -10, 2);
    check_map(&map, map_bytes_plainly, cols, 1, 1);
  }
}

static void map_table_plainly(const satu_map *map, const uint8_t *a, const uint8_t *b, void *out) {
  *(uint8_t *)out = map->table[*a] ^ map->bytes.flip;
}

static void test_tables(void **state) {
  uint8_t table[256];
  for (size_t cols = 1; cols <= 3 * sizeof table; cols += cols < MAP_MOST_COLS ? 1 : 37) {
    for (size_t i = 0; i < sizeof table; i++) table[i] = (uint8_t)test_int(0, 255);
    check_map(&(satu_map){SATU_MAP_TABLE, .bytes = test_byte_range(), .table = table}, map_table_plainly, cols, 1, 1);
  }
}

static void map_quantize_plainly(const satu_map *map, const uint8_t *a, const uint8_t *b, void *out) {
  *(uint8_t *)out = test_saturate_byte(satu_round_to_int(satu_read_f32(a, 0) / map->scalar), &map->bytes);
}

static void map_dequantize_plainly(const satu_map *map, const uint8_t *a, const uint8_t *b, void *out) {
  *(float *)out = (float)(map_stored(map, a) - map->a_zero) * map->scalar;
}

static void test_quantize_and_dequantize(void **state) {
  for (size_t cols = 1; cols <= MAP_MOST_COLS; cols++) {
    satu_map map = map_random_bytes(SATU_MAP_QUANTIZE, 0, 0);
    check_map(&map, map_quantize_plainly, cols, sizeof(float), 1);
    map.kind = SATU_MAP_DEQUANTIZE;
    check_map(&map, map_dequantize_plainly, cols, 1, sizeof(float));
  }
}

// ---- Rescaling ----

// As kernels.h defines it.
static int32_t rescaling_apply(const satu_rescaling *r, int32_t sum) {
  const uint32_t u = ((uint32_t)sum + r->start) << r->left;
#ifdef __aarch64__
  return satu_shift_round(satu_mul_high((int32_t)u, (int32_t)r->factor), -r->right);
#else
  const uint32_t high = (uint32_t)(((uint64_t)u * r->factor + r->addend) >> 32);
  return (int32_t)(high - ((int32_t)u > r->sign)) >> r->right;
#endif
}

// Anywhere, at an end, near 0, or next to a value that rescales to a half.
static int32_t rescaling_random_sum(satu_multiplier m, int64_t least, int64_t most) {
  const int32_t choice = test_int(0, 2);
  if (choice == 0 || m.mantissa == 0) return test_extreme(least, most);
  const double tie = choice == 1 ? 0 : ldexp(test_int(-300, 300) + 0.5, 31 - m.shift) / m.mantissa;
  return (int32_t)satu_clamp((int64_t)tie + test_int(-2, 2), least, most);
}

static void test_rescaling_matches_the_definition(void **state) {
  enum { TRIES = 100000, SUMS = 20 };
  int served = 0;
  for (int i = 0; i < TRIES; i++) {
    satu_multiplier m = test_multiplier(-31, i % 4 ? 0 : 30);
    if (i % 100 == 0) m.mantissa = 0;
    const int64_t reach = test_extreme(0, (INT64_C(1) << test_int(0, 31)) - 1);
    const int32_t bias = i % 2 ? test_extreme(INT32_MIN + reach, INT32_MAX - reach) : 0;
    if (!satu_can_rescale(m, reach)) continue;
    served++;
    const satu_rescaling rescaling = satu_rescaling_of(m, bias, reach);
    for (int j = 0; j < SUMS; j++) {
      const int32_t sum = rescaling_random_sum(m, bias - reach, bias + reach);
      if (rescaling_apply(&rescaling, sum) != satu_rescale(sum, m))
        fail_msg("%d, with bias %d, by %d and shift %d gives %d, not %d", sum, bias, m.mantissa, m.shift,
                 rescaling_apply(&rescaling, sum), satu_rescale(sum, m));
    }
  }
  assert_true(served > TRIES * 9 / 10);
}

int main(void) {
  const struct CMUnitTest once[] = {cmocka_unit_test(test_rescaling_matches_the_definition)};
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_float_maps),
      cmocka_unit_test(test_int32_maps),
      cmocka_unit_test(test_activations_over_all_floats),
      cmocka_unit_test(test_byte_sums_that_always_doubt_the_estimate),
      cmocka_unit_test(test_byte_sums_that_never_doubt_the_estimate),
      cmocka_unit_test(test_byte_products),
      cmocka_unit_test(test_tables),
      cmocka_unit_test(test_quantize_and_dequantize),
  };
  const int failed = cmocka_run_group_tests(once, NULL, NULL);
  return failed + test_each_kernel_set(tests, SATU_COUNT(tests));
}
