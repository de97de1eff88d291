// The inner loops of the microcontroller kernels. One of the loops_*.c files defines them, as the target allows.
#ifndef SATU_MICRO_KERNELS_LOOPS_H
#define SATU_MICRO_KERNELS_LOOPS_H

#include "micro/kernels/layer.h"

#if defined(__ARM_FEATURE_MVE)
#define SATU_MICRO_HELIUM 1
#define SATU_MICRO_LANES 8 // Channels that satu_micro_sum_taps takes at once.
#elif defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_UNALIGNED) && __ARM_ARCH_PROFILE == 'M'
#define SATU_MICRO_DSP 1
#define SATU_MICRO_LANES 4
#else
#define SATU_MICRO_PLAIN 1
#define SATU_MICRO_LANES 4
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
  bool left_shifts;
} satu_micro_filter;

// Neighbouring output pixels of a depthwise convolution, whose windows the edges clip alike.
typedef struct {
  const int8_t *in, *weights; // At the first tap that lies inside the input.
  int32_t rows, columns;
  int32_t in_column_step, in_row_step, weights_row_step, in_pixel_step;
  int32_t pixels;
  int8_t *out;
} satu_micro_taps;

#ifndef SATU_MICRO_PLAIN
_Static_assert(offsetof(satu_micro_filter, step) == 40 && offsetof(satu_micro_taps, out) == 36 &&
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

void satu_micro_find_filter(const satu_micro_layer *layer, const void *weights, const void *bias, satu_micro_filter *f);

// From a sum, bias included, to the stored output.
int8_t satu_micro_finish(const satu_micro_filter *f, uint32_t sum, int32_t channel);

// Returns how many taps of the window at output position `o` lie inside the input, from tap `*first` on.
int32_t satu_micro_clip(const satu_window_axis *axis, int32_t o, int32_t *first);

// Returns where the bytes now are. `distance` is positive.
const int8_t *satu_micro_move_up(int8_t *bytes, int32_t count, int32_t distance);

// All channels of one pixel, from its `depth` inputs.
void satu_micro_pixel(const satu_micro_filter *f, const int8_t *in, int8_t *out);

// The DSP loops only saturate. This applies narrower bounds afterwards.
void satu_micro_clamp(int8_t *values, size_t count, int32_t low, int32_t high);
static inline void satu_micro_bound(int8_t *values, size_t count, int32_t low, int32_t high) {
#ifdef SATU_MICRO_DSP
  satu_micro_clamp(values, count, low, high);
#else
  (void)values, (void)count, (void)low, (void)high;
#endif
}

// The tuned loops. They take no left shifts.

// Whole groups of four channels of one pixel. There is at least one.
void satu_micro_dot(const satu_micro_filter *f, const int8_t *in, int8_t *out);

// Whole groups of SATU_MICRO_LANES channels. There is at least one, and at least one tap, and on DSP the columns are
// not dilated.
void satu_micro_sum_taps(const satu_micro_filter *f, const satu_micro_taps *taps);

#ifdef SATU_MICRO_DSP
// Stores the inputs of pixel `index` of a tile as 16-bit differences. The depth is at least 4.
void satu_micro_widen(const satu_micro_filter *f, const int8_t *in, int index, uint32_t *tile);
void satu_micro_multiply(const satu_micro_filter *f, const uint32_t *tile, int8_t *out);
#else
// Writes the bias with the input's zero point folded into it, as satu_micro_multiply needs it.
void satu_micro_fold(const satu_micro_filter *f, int32_t *bias);
void satu_micro_multiply(const satu_micro_filter *f, const int8_t *const in[SATU_MICRO_TILE], int8_t *out);
#endif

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

// satu_rescale, for a negative shift and a mantissa of at least 2^30.
static inline int32_t satu_micro_rescale_down(int32_t x, satu_multiplier m) {
  const int32_t high = (int32_t)(((int64_t)x * m.mantissa + (1 << 30)) >> 31);
  const int32_t halves = (high - (high < 0)) >> ~m.shift;
  return (halves >> 1) + (halves & 1);
}

#endif
