#include "kernel_sets.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#endif

#include "os/cpu.h"

enum { GUARDED_SLOTS = 16, GUARDED_ROOM = 1 << 20, GUARDED_GAP = 1 << 16, GUARDED_PATTERN = 0xa5 };

static struct {
  satu_kernels kernels;
  bool available;
  uint64_t seed;
  char label[200];
  uint8_t *slot_ends[GUARDED_SLOTS];
  size_t slots_taken;
} kernel_run;

static bool kernel_set_choose(unsigned needed, satu_kernels *kernels) {
  unsigned offered = 0;
  if (satu_cpu_features("", &offered, NULL) != SATU_OK) offered = 0;
#ifdef __x86_64__
  if (needed == SATU_CPU_AVX_VNNI && !(offered & needed) && (offered & SATU_CPU_AVX512)) {
    test_kernels_avxvnni_recoded(kernels);
    return true;
  }
#endif
  if (((offered | SATU_CPU_NEON_A72) & needed) != needed) return false; // That one is a choice: any core can run it.
  satu_choose_kernels(needed, kernels);
  return true;
}

int test_each_kernel_set(const struct CMUnitTest *tests, size_t count) {
  static const struct {
    const char *name;
    unsigned features;
  } sets[] = {
      {"portable", 0},
#ifdef __aarch64__
      {"neon", SATU_CPU_NEON},
      {"neon-a72", SATU_CPU_NEON | SATU_CPU_NEON_A72},
      {"dotprod", SATU_CPU_NEON | SATU_CPU_DOTPROD},
      {"i8mm", SATU_CPU_NEON | SATU_CPU_DOTPROD | SATU_CPU_I8MM},
#elif defined(__x86_64__)
      {"avx2", SATU_CPU_AVX2},
      {"avxvnni", SATU_CPU_AVX_VNNI},
      {"avx512", SATU_CPU_AVX512},
      {"avx512 with VBMI", SATU_CPU_AVX512 | SATU_CPU_AVX512_VBMI},
      {"avx512 with bf16", SATU_CPU_AVX512 | SATU_CPU_AVX512_BF16},
#endif
  };
  const char *only = getenv("SATU_TEST_KERNELS"); // NOLINT(concurrency-mt-unsafe)
  int failed = 0;
  for (size_t i = 0; i < SATU_COUNT(sets); i++) {
    if (only && strcmp(only, sets[i].name) != 0) continue;
    print_message("Kernel set: %s\n", sets[i].name);
    kernel_run.available = kernel_set_choose(sets[i].features, &kernel_run.kernels);
    kernel_run.seed = 1;
    failed += _cmocka_run_group_tests(sets[i].name, tests, count, NULL, NULL);
  }
  return failed;
}

const satu_kernels *test_kernels(void) {
  if (!kernel_run.available) skip();
  return &kernel_run.kernels;
}

void test_start_case(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(kernel_run.label, sizeof kernel_run.label, format, arguments);
  va_end(arguments);
  kernel_run.slots_taken = 0;
}

void *test_guarded(size_t bytes) {
  assert_true(kernel_run.slots_taken < GUARDED_SLOTS && bytes <= GUARDED_ROOM);
  uint8_t **end = &kernel_run.slot_ends[kernel_run.slots_taken++];
  if (!*end) {
#ifdef _WIN32
    uint8_t *start = VirtualAlloc(NULL, GUARDED_ROOM + GUARDED_GAP, MEM_RESERVE, PAGE_NOACCESS);
    assert_true(start && VirtualAlloc(start, GUARDED_ROOM, MEM_COMMIT, PAGE_READWRITE));
#else
    uint8_t *start = mmap(NULL, GUARDED_ROOM + GUARDED_GAP, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(start != MAP_FAILED && mprotect(start, GUARDED_ROOM, PROT_READ | PROT_WRITE) == 0);
#endif
    *end = start + GUARDED_ROOM;
  }
  return memset(*end - bytes, GUARDED_PATTERN, bytes);
}

int32_t test_int(int64_t least, int64_t most) { return (int32_t)test_between(&kernel_run.seed, least, most); }
size_t test_size(size_t least, size_t most) { return (size_t)test_int((int64_t)least, (int64_t)most); }

int32_t test_extreme(int64_t least, int64_t most) {
  const int32_t choice = test_int(0, 7);
  return choice == 0 ? (int32_t)least : choice == 1 ? (int32_t)most : test_int(least, most);
}

uint8_t *test_guarded_bytes(size_t count) {
  uint8_t *bytes = test_guarded(count);
  for (size_t i = 0; i < count; i++)
    bytes[i] = (uint8_t)(test_int(0, 1) ? test_extreme(0, 255) : test_extreme(-128, 127));
  return bytes;
}

float *test_guarded_whole_floats(size_t count) {
  float *floats = test_guarded(count * sizeof *floats);
  for (size_t i = 0; i < count; i++) floats[i] = (float)test_int(-8, 8);
  return floats;
}

float *test_guarded_wild_floats(size_t count) {
  static const float edges[] = {0, 0.49999997F, 0.5F, 3, 0x1p31F, FLT_MIN, FLT_TRUE_MIN, FLT_MAX, INFINITY, NAN};
  float *floats = test_guarded(count * sizeof *floats);
  for (size_t i = 0; i < count; i++) {
    const int32_t choice = test_int(0, 7);
    const float size = choice == 0   ? edges[test_size(0, SATU_COUNT(edges) - 1)]
                       : choice == 1 ? (float)test_int(0, 600) / 2
                                     : (float)test_int(0, 1 << 24) * 0x1p-21F;
    floats[i] = test_int(0, 1) ? size : -size;
  }
  return floats;
}

satu_multiplier test_multiplier(int least_shift, int most_shift) {
  const int32_t mantissa = test_extreme(1 << 30, INT32_MAX);
  return (satu_multiplier){.mantissa = mantissa, .shift = test_int(least_shift, most_shift)};
}

satu_byte_range test_byte_range(void) {
  satu_byte_range range = {test_extreme(0, 255), 0, 255};
  range.flip = test_int(0, 1) ? 0x80 : 0;
  if (test_int(0, 2) > 0) return range;
  range.low = test_int(0, 130);
  range.high = test_int(range.low, 255);
  return range;
}

void test_float_bounds(float *low, float *high) {
  *low = test_int(0, 1) ? -INFINITY : (float)test_int(-30, 0);
  *high = test_int(0, 1) ? INFINITY : (float)test_int(1, 30);
}

float test_clamp_float(float x, float low, float high) { return x < low ? low : x > high ? high : x; }

uint8_t test_saturate_byte(int64_t steps, const satu_byte_range *range) {
  return (uint8_t)satu_clamp(steps + range->zero, range->low, range->high) ^ range->flip;
}

void test_expect_bytes(const void *got, const void *want, size_t count) {
  const uint8_t *a = got, *b = want;
  for (size_t i = 0; i < count; i++)
    if (a[i] != b[i]) fail_msg("%s: byte %zu is %d, not %d", kernel_run.label, i, a[i], b[i]);
}

void test_expect_floats(const void *got, const void *want, size_t count) {
  const float *a = got, *b = want;
  for (size_t i = 0; i < count; i++)
    if (a[i] != b[i] && !(isnan(a[i]) && isnan(b[i])))
      fail_msg("%s: float %zu is %.9g, not %.9g", kernel_run.label, i, a[i], b[i]);
}

void test_expect_near(float got, double want, double tolerance, float input) {
  const bool same = got == (float)want || (isnan(got) && isnan(want));
  if (!same && !(isfinite(want) && fabs(got - want) <= tolerance))
    fail_msg("%s: %.9g gives %.9g, not %.9g", kernel_run.label, input, got, want);
}
