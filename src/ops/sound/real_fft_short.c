// The forward transform of int16 whose length is a power of two, in place in the output. It is what a board's front end
// spends most on. With Arm's DSP instructions a complex point is one word, and both parts are computed at once.
#include "ops/sound/real_fft.h"

enum { SHORT_HALF = INT16_MAX / 2, SHORT_QUARTER = INT16_MAX / 4, SHORT_ROUNDING = 1 << 14 };

#if defined(__ARM_FEATURE_SIMD32) && defined(__ARM_FEATURE_UNALIGNED)
typedef uint32_t short_point;

#define SHORT_INSTRUCTION(name, text)                               \
  SATU_SPECIALISED short_point name(short_point a, short_point b) { \
    short_point result;                                             \
    __asm__(text : "=r"(result) : "r"(a), "r"(b));                  \
    return result;                                                  \
  }
SHORT_INSTRUCTION(short_add, "sadd16 %0, %1, %2")
SHORT_INSTRUCTION(short_sub, "ssub16 %0, %1, %2")
SHORT_INSTRUCTION(short_add_turned, "sasx %0, %1, %2") // a + ib
SHORT_INSTRUCTION(short_sub_turned, "ssax %0, %1, %2") // a - ib
SHORT_INSTRUCTION(short_half_sum, "shadd16 %0, %1, %2")
SHORT_INSTRUCTION(short_half_gap, "shsub16 %0, %1, %2")
SHORT_INSTRUCTION(short_join, "pkhbt %0, %1, %2") // The real part of a and the imaginary part of b.

SATU_SPECIALISED short_point short_load(const int16_t *from) { return satu_read_u32(from, 0); }
SATU_SPECIALISED void short_store(int16_t *to, short_point x) { __builtin_memcpy(to, &x, sizeof x); }

// Bits 15 to 30 of each.
SATU_SPECIALISED short_point short_narrow(uint32_t re, uint32_t im) {
  short_point result;
  __asm__("pkhtb %0, %1, %2, asr #15" : "=r"(result) : "r"(im << 1), "r"(re));
  return result;
}

SATU_SPECIALISED short_point short_scale(short_point a, int32_t factor) {
  uint32_t re, im;
  __asm__("smlabb %0, %1, %2, %3" : "=r"(re) : "r"(a), "r"(factor), "r"(SHORT_ROUNDING));
  __asm__("smlatb %0, %1, %2, %3" : "=r"(im) : "r"(a), "r"(factor), "r"(SHORT_ROUNDING));
  return short_narrow(re, im);
}

SATU_SPECIALISED short_point short_multiply(short_point a, short_point w) {
  uint32_t re, im;
  __asm__("smlsd %0, %1, %2, %3" : "=r"(re) : "r"(a), "r"(w), "r"(SHORT_ROUNDING));
  __asm__("smladx %0, %1, %2, %3" : "=r"(im) : "r"(a), "r"(w), "r"(SHORT_ROUNDING));
  return short_narrow(re, im);
}

SATU_SPECIALISED short_point short_conjugate(short_point a) { return short_join(a, short_sub(0, a)); }
#else
typedef struct {
  int32_t re, im; // Sums wrap only when they are stored, which comes to the same.
} short_point;

SATU_SPECIALISED short_point short_add(short_point a, short_point b) { return (short_point){a.re + b.re, a.im + b.im}; }
SATU_SPECIALISED short_point short_sub(short_point a, short_point b) { return (short_point){a.re - b.re, a.im - b.im}; }

SATU_SPECIALISED short_point short_add_turned(short_point a, short_point b) {
  return (short_point){a.re - b.im, a.im + b.re};
}

SATU_SPECIALISED short_point short_sub_turned(short_point a, short_point b) {
  return (short_point){a.re + b.im, a.im - b.re};
}

SATU_SPECIALISED short_point short_half_sum(short_point a, short_point b) {
  return (short_point){((int16_t)a.re + (int16_t)b.re) >> 1, ((int16_t)a.im + (int16_t)b.im) >> 1};
}

SATU_SPECIALISED short_point short_half_gap(short_point a, short_point b) {
  return (short_point){((int16_t)a.re - (int16_t)b.re) >> 1, ((int16_t)a.im - (int16_t)b.im) >> 1};
}

SATU_SPECIALISED short_point short_join(short_point a, short_point b) { return (short_point){a.re, b.im}; }
SATU_SPECIALISED short_point short_load(const int16_t *from) { return (short_point){from[0], from[1]}; }

SATU_SPECIALISED void short_store(int16_t *to, short_point x) {
  to[0] = (int16_t)x.re;
  to[1] = (int16_t)x.im;
}

SATU_SPECIALISED short_point short_scale(short_point a, int32_t factor) {
  return (short_point){(a.re * factor + SHORT_ROUNDING) >> 15, (a.im * factor + SHORT_ROUNDING) >> 15};
}

SATU_SPECIALISED short_point short_multiply(short_point a, short_point w) {
  return (short_point){(a.re * w.re - a.im * w.im + SHORT_ROUNDING) >> 15,
                       (a.re * w.im + a.im * w.re + SHORT_ROUNDING) >> 15};
}

SATU_SPECIALISED short_point short_conjugate(short_point a) { return (short_point){a.re, (int16_t)-a.im}; }
#endif

// Puts each point where the innermost stage wants it: at its index with the digits of the radices reversed.
static void short_scatter(const int16_t *in, size_t given, int16_t *out, size_t points) {
  const size_t top_digit = satu_max_size(points / 4, 1);
  for (size_t i = 0, place = 0; i < 2 * points; i += 2) {
    if (i + 1 < given) {
      short_store(out + 2 * place, short_load(in + i));
    } else {
      out[2 * place] = i < given ? in[i] : 0;
      out[2 * place + 1] = 0;
    }
    size_t digit = top_digit;
    for (; (~place & 3 * digit) == 0; digit = (digit + 3) / 4) place -= 3 * digit;
    place += digit;
  }
}

static void short_stage_of_2(const satu_short_fft_params *p, int16_t *x) {
  const short_point one = short_load(p->twiddles);
  for (const int16_t *end = x + 2 * p->fft.points; x != end; x += 4) {
    const short_point a = short_scale(short_load(x), SHORT_HALF);
    const short_point b = short_multiply(short_scale(short_load(x + 2), SHORT_HALF), one);
    short_store(x, short_add(a, b));
    short_store(x + 2, short_sub(a, b));
  }
}

// `count` butterflies that share their twiddles. Their inputs lie `gap` elements apart.
SATU_SPECIALISED void short_butterflies(int16_t *x, size_t count, size_t gap, const short_point w[3]) {
  for (;; x += 4 * gap) {
    const short_point a = short_scale(short_load(x), SHORT_QUARTER);
    const short_point c = short_multiply(short_scale(short_load(x + 2 * gap), SHORT_QUARTER), w[1]);
    const short_point even = short_add(a, c), even_gap = short_sub(a, c);
    const short_point b = short_multiply(short_scale(short_load(x + gap), SHORT_QUARTER), w[0]);
    const short_point d = short_multiply(short_scale(short_load(x + 3 * gap), SHORT_QUARTER), w[2]);
    const short_point odd = short_add(b, d), odd_gap = short_sub(b, d);
    short_store(x, short_add(even, odd));
    short_store(x + gap, short_sub_turned(even_gap, odd_gap));
    short_store(x + 2 * gap, short_sub(even, odd));
    short_store(x + 3 * gap, short_add_turned(even_gap, odd_gap));
    if (--count == 0) return;
  }
}

// Joins each four transforms of `part` points.
static void short_stage_of_4(const satu_short_fft_params *p, int16_t *x, size_t part) {
  const size_t groups = p->fft.points / (4 * part);
  for (size_t k = 0; k < part; k++) {
    const size_t angle = 2 * k * groups;
    const short_point w[] = {short_load(p->twiddles + angle), short_load(p->twiddles + 2 * angle),
                             short_load(p->twiddles + 3 * angle)};
    short_butterflies(x + 2 * k, groups, 2 * part, w);
  }
}

// Turns the transform of the paired values into that of the real ones.
static void short_untangle(const satu_short_fft_params *p, int16_t *low) {
  int16_t *high = low + 2 * p->fft.points;
  const int16_t *twiddle = p->twiddles + 2 * p->fft.points;
  short_store(low, short_scale(short_load(low), SHORT_HALF));
  high[0] = (int16_t)(low[0] - low[1]);
  low[0] = (int16_t)(low[0] + low[1]);
  low[1] = high[1] = 0;
  for (low += 2, high -= 2; low <= high; low += 2, high -= 2, twiddle += 2) {
    const short_point a = short_scale(short_load(low), SHORT_HALF);
    const short_point b = short_scale(short_conjugate(short_load(high)), SHORT_HALF);
    const short_point even = short_add(a, b), odd = short_multiply(short_sub(a, b), short_load(twiddle));
    short_store(low, short_half_sum(even, odd));
    short_store(high, short_join(short_half_gap(even, odd), short_half_gap(odd, even)));
  }
}

satu_status satu_real_fft_short(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_short_fft_params *p = params;
  const size_t points = p->fft.points;
  const bool odd_power = (points & 0xAAAAAAAAU) != 0;
  for (size_t row = 0; row < p->fft.rows; row++) {
    int16_t *out = (int16_t *)io->out[0] + row * (2 * points + 2);
    short_scatter((const int16_t *)io->in[0] + row * p->fft.given, p->fft.given, out, points);
    if (odd_power) short_stage_of_2(p, out);
    for (size_t part = odd_power ? 2 : 1; part < points; part *= 4) short_stage_of_4(p, out, part);
    short_untangle(p, out);
  }
  return SATU_OK;
}
