// The inner loops of the microcontroller kernels, and the walks over a layer that call them. Those of a layer's
// products are compiled for each type, from integer.inc or in float32.c. One of the loops_*.c files defines the rest.
#ifndef SATU_MICRO_KERNELS_LOOPS_H
#define SATU_MICRO_KERNELS_LOOPS_H

#include "micro/kernels/layer.h"
#include "ops/elements.h"

#if defined(__ARM_FEATURE_MVE)
#define SATU_MICRO_HELIUM 1
#elif defined(__ARM_FEATURE_DSP) && __ARM_ARCH_PROFILE == 'M'
#define SATU_MICRO_DSP 1
#ifndef __ARM_FEATURE_UNALIGNED
#define SATU_MICRO_ALIGNED_DSP 1 // The loops that load words run only where those are aligned.
#endif
#else
#define SATU_MICRO_PLAIN 1
#endif

#if defined(__ARM_ARCH_ISA_THUMB) && __ARM_ARCH_ISA_THUMB == 1 && defined(__thumb__)
#define SATU_MICRO_THUMB1 1 // The Cortex-M0 and M23: eight registers for arithmetic, and no 64-bit product.
#endif

// For a loop over a tile in registers, which must be unrolled at -Os too.
#if defined(__clang__)
#define SATU_MICRO_UNROLL _Pragma("unroll")
#elif __GNUC__ >= 8
#define SATU_MICRO_UNROLL _Pragma("GCC unroll 16")
#else
#define SATU_MICRO_UNROLL
#endif

// A layer with its arrays found. The assembly loops rely on the order of the fields, in this and the next struct.
typedef struct {
  const int8_t *weights;
  const int32_t *bias, *mantissas;
  const int8_t *shifts;
  int32_t output_zero, channels, depth;
  int32_t input_zero; // 0 once it is folded into the bias.
  int32_t low, high;
  int32_t step; // From one channel's multiplier to the next: 1 or 0.
  int32_t filter_zero;
  uint32_t flags;
} satu_micro_filter;

// Neighbouring output pixels of a depthwise convolution, whose windows the edges clip alike. Steps are in bytes.
typedef struct {
  const int8_t *in, *weights; // At the first tap that lies inside the input.
  int32_t rows, columns;      // Both are 0 if none does.
  int32_t in_column_step, in_row_step, weights_row_step, in_pixel_step;
  int32_t pixels;
  int8_t *out;
  int32_t multiplier; // The channels that share an input channel.
} satu_micro_taps;

#if !defined(SATU_MICRO_PLAIN) || defined(SATU_MICRO_THUMB1)
_Static_assert(offsetof(satu_micro_filter, flags) == 48 && offsetof(satu_micro_taps, out) == 36 &&
                   offsetof(satu_micro_add, high) == 36,
               "the assembly loops read these structs by offset");
// A whole function in assembly. `naked` drops only the prologue: stack protection, function hooks, profiling and
// coverage would each still put code first that spoils the arguments, or writes to a frame that does not exist.
#if __has_attribute(no_stack_protector)
#define SATU_MICRO_NO_CANARY no_stack_protector
#else // Before GCC 11.
#define SATU_MICRO_NO_CANARY optimize("no-stack-protector")
#endif
#if __has_attribute(no_profile_instrument_function)
#define SATU_MICRO_NO_COUNTERS no_profile_instrument_function
#else // Before Clang 13.
#define SATU_MICRO_NO_COUNTERS
#endif
#if __has_attribute(no_sanitize_coverage)
#define SATU_MICRO_NO_TRACING no_sanitize_coverage
#elif defined(__clang__)
#define SATU_MICRO_NO_TRACING no_sanitize("coverage")
#else // Before GCC 12.
#define SATU_MICRO_NO_TRACING
#endif
#define SATU_MICRO_ASSEMBLY                                                                             \
  __attribute__((naked, noinline, no_instrument_function, SATU_MICRO_NO_CANARY, SATU_MICRO_NO_COUNTERS, \
                 SATU_MICRO_NO_TRACING))
#endif

void satu_micro_find_filter(const satu_micro_layer *layer, satu_type type, const void *weights, const void *bias,
                            satu_micro_filter *f);

// From a sum of products to the stored output, for any multiplier. Wide layers have their own.
int32_t satu_micro_requantize(const satu_micro_filter *f, uint32_t sum, int32_t channel);

// Returns how many taps of the window at output position `o` lie inside the input, from tap `*first` on.
int32_t satu_micro_clip(const satu_window_axis *axis, int32_t o, int32_t *first);

// Returns where the bytes now are. `distance` is positive.
const int8_t *satu_micro_move_up(int8_t *bytes, int32_t count, int32_t distance);

// The DSP loops only saturate. This applies narrower bounds afterwards.
SATU_SPECIALISED void satu_micro_clamp_as(satu_type type, void *values, size_t count, int32_t low, int32_t high) {
  if (high - low == (type == SATU_INT16 ? UINT16_MAX : UINT8_MAX)) return;
  for (size_t i = 0; i < count; i++) {
    const int32_t x = satu_load_narrow(type, values, i);
    satu_store_narrow(type, values, i, x < low ? low : x > high ? high : x);
  }
}
void satu_micro_clamp(int8_t *values, size_t count, int32_t low, int32_t high);
SATU_SPECIALISED void satu_micro_bound(satu_type type, void *values, size_t count, int32_t low, int32_t high) {
#ifdef SATU_MICRO_DSP
  if (type == SATU_INT8)
    satu_micro_clamp(values, count, low, high);
  else
    satu_micro_clamp_as(type, values, count, low, high);
#endif
}

// All channels of one pixel, from its `depth` inputs.
typedef void satu_micro_pixel_fn(const satu_micro_filter *f, const int8_t *in, int8_t *out);

// The loops of a depthwise convolution.
typedef void satu_micro_taps_fn(const satu_micro_filter *f, const satu_micro_taps *taps);
typedef struct {
  satu_micro_taps_fn
      *groups; // Whole groups of `lanes` channels, given at least one, and at least one tap. It may be NULL.
  int32_t lanes;
  void (*any)(const satu_micro_filter *f, const satu_micro_taps *taps, int32_t first); // The channels from `first` on.
  int32_t weight_size;
} satu_micro_depthwise_loops;

// The loops of a convolution. All but `pixel` need a depth of at least 4, and take no left shifts.
typedef struct {
  satu_micro_pixel_fn *pixel;
  // Stores the inputs of pixel `index` in a tile, as 16-bit differences from the zero point. If this is NULL, a tile is
  // SATU_MICRO_TILE pointers to the inputs,
  void (*stage)(const satu_micro_filter *f, const int8_t *in, int index, void *tile);
  // and this writes the bias with any zero point of the input folded into it.
  void (*fold)(const satu_micro_filter *f, int32_t *bias);
  void (*multiply)(const satu_micro_filter *f, const void *tile, int8_t *out);
} satu_micro_conv_loops;

// The walks. They leave satu_micro_bound to the caller.
void satu_micro_conv_rows(const satu_micro_conv *p, const satu_micro_band *band, satu_micro_filter *f,
                          const satu_micro_conv_loops *loops);
void satu_micro_depthwise_rows(const satu_micro_conv *p, const satu_micro_band *band, const satu_micro_filter *f,
                               const satu_micro_depthwise_loops *loops);
void satu_micro_dense_rows(const satu_micro_dense *p, const satu_buffers *io, satu_type type,
                           satu_micro_pixel_fn *pixel);

// Runs a depthwise layer over one input channel as a convolution.
void satu_micro_spread_rows(const satu_micro_conv *p, const satu_micro_band *band, satu_type type,
                            satu_micro_band_fn *conv);

// satu_micro_window_run, for a layer with a filter and a bias.
satu_status satu_micro_layer_run(const void *params, const satu_buffers *io, satu_micro_band_fn *run);

void satu_micro_add_values(const satu_micro_add *p, const int8_t *a, const int8_t *b, int8_t *out, size_t count);
void satu_micro_keep_larger(int8_t *largest, const int8_t *in, size_t count);
void satu_micro_accumulate(int32_t *sums, const int8_t *in, size_t count);

// The C libraries of small systems copy a byte at a time. These return the end of what they wrote. A copy may overlap
// if it goes to a lower address.
int8_t *satu_micro_copy(int8_t *to, const int8_t *from, size_t count);
int8_t *satu_micro_fill(int8_t *to, int32_t value, size_t count);

// A rectangle that is not empty, and the distances between its rows on both sides.
typedef struct {
  int32_t rows, bytes, from_step, to_step;
} satu_micro_block;
void satu_micro_copy_block(int8_t *to, const int8_t *from, const satu_micro_block *block);

// satu_mul_high, for a mantissa that is not negative.
SATU_SPECIALISED int32_t satu_micro_mul_high(int32_t x, int32_t mantissa) {
#ifdef SATU_MICRO_THUMB1 // Long multiplication in 16-bit digits.
  const int32_t x_high = x >> 16, m_high = mantissa >> 16;
  const uint32_t x_low = (uint16_t)x, m_low = (uint16_t)mantissa;
  const int32_t middle = x_high * (int32_t)m_low + (int32_t)(x_low * m_low >> 16);
  const uint32_t rest = x_low * (uint32_t)m_high + (uint16_t)middle + (1U << 14);
  return (int32_t)(2 * (uint32_t)(x_high * m_high + (middle >> 16)) + (rest >> 15));
#elif defined(__riscv) // With the mantissa doubled, the result is the upper word and the top bit of the lower one.
  const int64_t product = (int64_t)x * (int64_t)(2 * (uint32_t)mantissa);
  return (int32_t)(product >> 32) + (int32_t)((uint32_t)product >> 31);
#else
  return (int32_t)(((int64_t)x * mantissa + (1 << 30)) >> 31);
#endif
}

// satu_rescale, for a negative shift and a mantissa of at least 2^30. The first stops before the last bit is rounded
// off, and never gives INT32_MAX.
SATU_SPECIALISED int32_t satu_micro_halves(int32_t x, satu_multiplier m) {
  const int32_t high = satu_micro_mul_high(x, m.mantissa);
  return (high + (high >> 31)) >> ~m.shift;
}
static inline int32_t satu_micro_rescale_down(int32_t x, satu_multiplier m) {
  return (satu_micro_halves(x, m) + 1) >> 1;
}

#endif
