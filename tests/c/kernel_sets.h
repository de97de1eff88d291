// Runs tests once for each kernel set, on buffers that end at a guard page.
#ifndef SATU_TESTS_KERNEL_SETS_H
#define SATU_TESTS_KERNEL_SETS_H

#include "backends/cpu/weights/rescaling.h"
#include "support.h"

// Returns how many failed. $SATU_TEST_KERNELS names the one set to test, since emulation is slow.
int test_each_kernel_set(const struct CMUnitTest *tests, size_t count);

// The set under test. Skips the test if the processor lacks it.
const satu_kernels *test_kernels(void);

// Frees every guarded buffer, and names the case for messages.
__attribute__((format(printf, 1, 2))) void test_start_case(const char *format, ...);

// Touching the next byte faults. It is filled with one pattern, so stray stores show when whole buffers are compared.
void *test_guarded(size_t bytes);

// The bytes that rows span, which leave no gap after the last.
static inline size_t test_span(size_t rows, size_t stride, size_t row_bytes) { return (rows - 1) * stride + row_bytes; }

// From a stream that starts anew for each kernel set.
int32_t test_int(int64_t least, int64_t most);
size_t test_size(size_t least, size_t most);
int32_t test_extreme(int64_t least, int64_t most); // Often one of the two ends.

// These are guarded. Small whole numbers make float sums exact in any order.
uint8_t *test_guarded_bytes(size_t count);
float *test_guarded_whole_floats(size_t count);
float *test_guarded_wild_floats(size_t count); // With ties, the largest and smallest numbers, infinities and NaN.

satu_multiplier test_multiplier(int least_shift, int most_shift);
satu_byte_range test_byte_range(void);
void test_float_bounds(float *low, float *high);

// Puts a row of integer words, in whole vectors, into the order that the depthwise kernel reads.
static inline void test_arrange_row(const satu_kernels *kernels, uint32_t *words, size_t count) {
  if (strncmp(kernels->name, "neon", 4) == 0) kernels->arrange(words, 1, 1, count);
}

// What kernels do last, in plain C.
float test_clamp_float(float x, float low, float high);
uint8_t test_saturate_byte(int64_t steps, const satu_byte_range *range);

void test_expect_bytes(const void *got, const void *want, size_t count);
void test_expect_floats(const void *got, const void *want, size_t count); // Any two NaN are the same, as are zeros.
void test_expect_near(float got, double want, double tolerance, float input);

// kernels/avxvnni.c, built so that processors with AVX-512 can run it.
void test_kernels_avxvnni_recoded(satu_kernels *kernels);

#endif
