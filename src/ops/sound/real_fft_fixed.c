// The definition of the integer transforms: both types, both directions, and any length that they take.
#include "ops/sound/real_fft.h"

// Arithmetic is done in these, and wrapped to the type's width wherever a result is multiplied, halved or stored.
typedef struct {
  int64_t re, im;
} fixed_point;

typedef struct {
  const satu_fixed_fft_params *p;
  int bits; // Fractional ones: 15 or 31.
} fixed_fft;

static int64_t fixed_wrap(const fixed_fft *f, int64_t x) { return f->bits == 15 ? (int16_t)x : (int32_t)x; }
static int64_t fixed_round(const fixed_fft *f, int64_t x) {
  return fixed_wrap(f, (x + (INT64_C(1) << (f->bits - 1))) >> f->bits);
}

static fixed_point fixed_load(const int32_t *points, size_t i) {
  return (fixed_point){points[2 * i], points[2 * i + 1]};
}

static void fixed_store(const fixed_fft *f, int32_t *points, size_t i, fixed_point x) {
  points[2 * i] = (int32_t)fixed_wrap(f, x.re);
  points[2 * i + 1] = (int32_t)fixed_wrap(f, x.im);
}

static fixed_point fixed_add(fixed_point a, fixed_point b) { return (fixed_point){a.re + b.re, a.im + b.im}; }
static fixed_point fixed_sub(fixed_point a, fixed_point b) { return (fixed_point){a.re - b.re, a.im - b.im}; }
static fixed_point fixed_conjugate(fixed_point a) { return (fixed_point){a.re, -a.im}; }
static fixed_point fixed_times_i(fixed_point a) { return (fixed_point){-a.im, a.re}; }

static fixed_point fixed_scale(const fixed_fft *f, fixed_point a, int64_t factor) {
  return (fixed_point){fixed_round(f, fixed_wrap(f, a.re) * factor), fixed_round(f, fixed_wrap(f, a.im) * factor)};
}

static fixed_point fixed_divide(const fixed_fft *f, fixed_point a, size_t divisor) {
  return fixed_scale(f, a, (int64_t)(((UINT32_C(1) << f->bits) - 1) / divisor));
}

static fixed_point fixed_twiddle(const fixed_fft *f, fixed_point a, size_t index) {
  const fixed_point w = fixed_load(f->p->twiddles, index);
  const int64_t re = fixed_wrap(f, a.re), im = fixed_wrap(f, a.im);
  return (fixed_point){fixed_round(f, re * w.re - im * w.im), fixed_round(f, re * w.im + im * w.re)};
}

// Terms j and 5 - j meet conjugate roots, so their sum takes the cosine and their difference the sine.
static void fixed_butterfly_5(const fixed_fft *f, fixed_point *x) {
  const size_t fifth = f->p->fft.points / 5;
  const fixed_point a = fixed_load(f->p->twiddles, fifth), b = fixed_load(f->p->twiddles, 2 * fifth), first = x[0];
  const fixed_point outer = fixed_add(x[1], x[4]), inner = fixed_add(x[2], x[3]);
  const fixed_point outer_gap = fixed_sub(x[1], x[4]), inner_gap = fixed_sub(x[2], x[3]);
  const fixed_point cosines[] = {fixed_add(fixed_scale(f, outer, a.re), fixed_scale(f, inner, b.re)),
                                 fixed_add(fixed_scale(f, outer, b.re), fixed_scale(f, inner, a.re))};
  const fixed_point sines[] = {fixed_add(fixed_scale(f, outer_gap, a.im), fixed_scale(f, inner_gap, b.im)),
                               fixed_sub(fixed_scale(f, outer_gap, b.im), fixed_scale(f, inner_gap, a.im))};
  x[0] = fixed_add(first, fixed_add(outer, inner));
  for (int k = 0; k < 2; k++) {
    x[1 + k] = fixed_add(fixed_add(first, cosines[k]), fixed_times_i(sines[k]));
    x[4 - k] = fixed_sub(fixed_add(first, cosines[k]), fixed_times_i(sines[k]));
  }
}

static void fixed_butterfly_3(const fixed_fft *f, fixed_point *x) {
  const fixed_point sum = fixed_add(x[1], x[2]), root = fixed_load(f->p->twiddles, f->p->fft.points / 3);
  const fixed_point cosines = {x[0].re - (fixed_wrap(f, sum.re) >> 1), x[0].im - (fixed_wrap(f, sum.im) >> 1)};
  const fixed_point sines = fixed_times_i(fixed_scale(f, fixed_sub(x[1], x[2]), root.im));
  x[0] = fixed_add(x[0], sum);
  x[1] = fixed_add(cosines, sines);
  x[2] = fixed_sub(cosines, sines);
}

static void fixed_butterfly_4(const fixed_fft *f, fixed_point *x) {
  const fixed_point even = fixed_add(x[0], x[2]), odd = fixed_add(x[1], x[3]), gap = fixed_sub(x[0], x[2]);
  const fixed_point turned = fixed_times_i(f->p->fft.inverse ? fixed_sub(x[1], x[3]) : fixed_sub(x[3], x[1]));
  x[0] = fixed_add(even, odd);
  x[1] = fixed_add(gap, turned);
  x[2] = fixed_sub(even, odd);
  x[3] = fixed_sub(gap, turned);
}

static void fixed_butterfly_2(const fixed_fft *f, fixed_point *x) {
  const fixed_point first = x[0];
  x[0] = fixed_add(first, x[1]);
  x[1] = fixed_sub(first, x[1]);
}

// Transforms every `stride`-th point of `in`.
static void fixed_transform(const fixed_fft *f, const int32_t *in, size_t stride, int32_t *out) {
  static void (*const butterflies[])(const fixed_fft *, fixed_point *) = {fixed_butterfly_2, fixed_butterfly_3,
                                                                          fixed_butterfly_4, fixed_butterfly_5};
  const size_t count = f->p->fft.points / stride, radix = satu_fixed_fft_radix(count);
  if (radix == 0) {
    fixed_store(f, out, 0, fixed_load(in, 0));
    return;
  }
  const size_t part = count / radix;
  for (size_t j = 0; j < radix; j++) fixed_transform(f, in + 2 * j * stride, stride * radix, out + 2 * j * part);
  for (size_t k = 0; k < part; k++) {
    fixed_point x[5];
    for (size_t j = 0; j < radix; j++) {
      x[j] = fixed_divide(f, fixed_load(out, k + j * part), radix);
      if (j > 0) x[j] = fixed_twiddle(f, x[j], j * k * stride);
    }
    butterflies[radix - 2](f, x);
    for (size_t j = 0; j < radix; j++) fixed_store(f, out, k + j * part, x[j]);
  }
}

// Turns the transform of the paired values into that of the real ones, or for the inverse the other way round.
static void fixed_untangle(const fixed_fft *f, int32_t *bins) {
  const size_t points = f->p->fft.points;
  const int halving = !f->p->fft.inverse;
  if (halving) {
    const fixed_point z = fixed_divide(f, fixed_load(bins, 0), 2);
    fixed_store(f, bins, 0, (fixed_point){z.re + z.im, 0});
    fixed_store(f, bins, points, (fixed_point){z.re - z.im, 0});
  } else {
    const int64_t first = bins[0], last = bins[2 * points];
    fixed_store(f, bins, 0, fixed_divide(f, (fixed_point){first + last, first - last}, 2));
  }
  for (size_t k = 1; k <= points / 2; k++) {
    const fixed_point a = fixed_divide(f, fixed_load(bins, k), 2);
    const fixed_point b = fixed_divide(f, fixed_conjugate(fixed_load(bins, points - k)), 2);
    const fixed_point even = fixed_add(a, b), odd = fixed_twiddle(f, fixed_sub(a, b), points + k - 1);
    const fixed_point sum = fixed_add(even, odd), gap = fixed_conjugate(fixed_sub(even, odd));
    // These sums are halved as an int, which is wider than an int16 but not than an int32.
    fixed_store(f, bins, k, (fixed_point){(int32_t)sum.re >> halving, (int32_t)sum.im >> halving});
    fixed_store(f, bins, points - k, (fixed_point){(int32_t)gap.re >> halving, (int32_t)gap.im >> halving});
  }
}

satu_status satu_real_fft_fixed(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_fixed_fft_params *p = params;
  const fixed_fft f = {.p = p, .bits = p->fft.wide ? 31 : 15};
  const satu_type type = p->fft.wide ? SATU_INT32 : SATU_INT16;
  const size_t room = 2 * p->fft.points + 2, length = p->fft.inverse ? room - 2 : room;
  int32_t *in = io->scratch, *out = in + room;
  for (size_t row = 0; row < p->fft.rows; row++) {
    for (size_t i = 0; i < room; i++)
      in[i] = i < p->fft.given ? (int32_t)satu_load_integer(type, io->in[0], row * p->fft.given + i) : 0;
    if (p->fft.inverse) fixed_untangle(&f, in);
    fixed_transform(&f, in, 1, out);
    if (!p->fft.inverse) fixed_untangle(&f, out);
    for (size_t i = 0; i < length; i++) satu_store_integer(type, io->out[0], row * length + i, out[i]);
  }
  return SATU_OK;
}
