// The vocabulary of the kernels. The host defines these:
//   WIDTH       the floats in a vector
//   GPU         1 for a GPU's tiles, whose WIDTH is 4
//   GROUP       the size of every work-group
//   HALF_STORE  1 if tensors are float16, which any device can load and store
//   HALF_MATH   1 if the device also multiplies them
//
// Tensors are dense and row-major. A buffer may be read a little past its end, so only stores heed a row's tail.
// Kernels have one dimension, and are told how many of its `items` exist.

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define WIDE(name) JOIN(name, WIDTH)
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")

#if HALF_MATH
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

typedef WIDE(float) floats;

#if HALF_STORE
#define real half
#define load(p) WIDE(vload_half)(0, p)
#define load_four(p) vload_half4(0, p)
#define load_aligned(p) vloada_half4(0, p)
#define load_one(p) vload_half(0, p)
#define store(x, p) WIDE(vstore_half)(x, 0, p)
#define store_one(x, p) vstore_half(x, 0, p)
#else
#define real float
#define load(p) WIDE(vload)(0, p)
#define load_four(p) vload4(0, p)
#define load_aligned(p) (*(const global float4 *)(p)) // One instruction, where load_four may be four.
#define load_one(p) (*(p))
#define store(x, p) WIDE(vstore)(x, 0, p)
#define store_one(x, p) (*(p) = (x))
#endif

#define IN const global real *restrict
#define OUT global real *restrict

INLINE int ceil_div(int a, int b) { return (a + b - 1) / b; }

// Takes the lowest digit, in the given base, off an index.
INLINE int split_off(int *index, int base) {
  const uint rest = (uint)*index / (uint)base;
  const int digit = *index - (int)rest * base;
  *index = (int)rest;
  return digit;
}

INLINE int split_off_bits(int *index, int power_of_two) {
  const int digit = *index & (power_of_two - 1);
  *index >>= 31 - clz(power_of_two);
  return digit;
}

INLINE void store_some(floats x, global real *to, int count) {
  if (count >= WIDTH) {
    store(x, to);
    return;
  }
  float lanes[WIDTH];
  WIDE(vstore)(x, 0, lanes);
  for (int i = 0; i < count; i++) store_one(lanes[i], to + i);
}

// Unlike the built-in functions, these three let NaN through.
INLINE floats bounded(floats x, float low, float high) { return x < low ? (floats)low : x > high ? (floats)high : x; }
INLINE floats larger(floats a, floats b) { return select(b, a, (a > b) | isnan(a)); }
INLINE floats smaller(floats a, floats b) { return select(b, a, (a < b) | isnan(a)); }

INLINE float fold_start(int fold) { return fold == FOLD_MAX ? -INFINITY : fold == FOLD_MIN ? INFINITY : 0.0f; }
INLINE floats fold_in(int fold, floats a, floats b) {
  return fold == FOLD_MAX ? larger(a, b) : fold == FOLD_MIN ? smaller(a, b) : a + b;
}

// A fold over many values. A plain float sum drifts by percents over millions of them, so `excess` is what rounding
// has added to `total`, and comes off the next value (Kahan's summation).
typedef struct {
  floats total, excess;
} long_fold;

INLINE long_fold long_fold_start(int fold) { return (long_fold){(floats)fold_start(fold), (floats)0.0f}; }
INLINE void long_fold_in(int fold, long_fold *f, floats x) {
  if (fold == FOLD_MAX || fold == FOLD_MIN) {
    f->total = fold_in(fold, f->total, x);
    return;
  }
  const floats added = x - f->excess, total = f->total + added;
  f->excess = isfinite(total) ? (total - f->total) - added : (floats)0.0f;
  f->total = total;
}

INLINE floats leaky(floats x, floats slope) { return x >= 0.0f ? x : x * slope; }
INLINE floats hard_swish(floats x) { return x * bounded(x * (1.0f / 6) + 0.5f, 0, 1); }
INLINE floats over_logistic(floats numerator, floats x) { return numerator / (1.0f + exp(-x)); }
INLINE floats gelu(floats x) { return 0.5f * x * erfc(x * -M_SQRT1_2_F); }
INLINE floats gelu_tanh(floats x) { return over_logistic(x, x * (x * x * 0.0713548163f + 1.59576912f)); }

// Stores one vector of a layer's sums, of which `count` lanes exist.
INLINE void store_layer_output(const layer_output_stage *f, floats x, int at, int channel, int count, global real *out,
                         const global real *residual, const global real *slopes) {
  x = bounded(x, f->low, f->high);
  if (f->adds_residual) x = bounded(x + load(residual + at), f->sum_low, f->sum_high);
  if (f->activation == MAP_PRELU) x = leaky(x, load(slopes + channel));
  if (f->activation == MAP_HARD_SWISH) x = hard_swish(x);
  if (f->activation == MAP_SWISH) x = over_logistic(x, x);
  if (GPU && f->activation == MAP_GELU) x = gelu(x);
  if (GPU && f->activation == MAP_GELU_TANH) x = gelu_tanh(x);
  store_some(x, out + at, count);
}
