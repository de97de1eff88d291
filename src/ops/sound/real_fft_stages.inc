// The stages of Rfft and Irfft for any length that they take, written once for integers and floats.
//
// The includer defines typed(name), and under such names the types `stored` (in memory), `number` (in arithmetic),
// `point` and `params`, and these functions: `narrow` makes a stored value of a number, `scale` and `multiply` are the
// rounded products, `divide` keeps integers in range, `half` is for a butterfly's sum, and `half_sum` for a bin's.

SATU_SPECIALISED typed(point) typed(load)(const typed(stored) * points, size_t i) {
  return (typed(point)){points[2 * i], points[2 * i + 1]};
}

SATU_SPECIALISED void typed(store)(const typed(params) * p, typed(stored) * points, size_t i, typed(point) x) {
  points[2 * i] = typed(narrow)(p, x.re);
  points[2 * i + 1] = typed(narrow)(p, x.im);
}

SATU_SPECIALISED typed(point) typed(add)(typed(point) a, typed(point) b) {
  return (typed(point)){a.re + b.re, a.im + b.im};
}

SATU_SPECIALISED typed(point) typed(sub)(typed(point) a, typed(point) b) {
  return (typed(point)){a.re - b.re, a.im - b.im};
}

SATU_SPECIALISED typed(point) typed(conjugate)(typed(point) a) { return (typed(point)){a.re, -a.im}; }
SATU_SPECIALISED typed(point) typed(times_i)(typed(point) a) { return (typed(point)){-a.im, a.re}; }

// Terms j and 5 - j meet conjugate roots, so their sum takes the cosine and their difference the sine.
static void typed(butterfly_5)(const typed(params) * p, typed(point) * x) {
  const size_t fifth = p->fft.points / 5;
  const typed(point) roots[] = {typed(load)(p->twiddles, fifth), typed(load)(p->twiddles, 2 * fifth)}, first = x[0];
  const typed(point) outer = typed(add)(x[1], x[4]), inner = typed(add)(x[2], x[3]);
  const typed(point) outer_gap = typed(sub)(x[1], x[4]), inner_gap = typed(sub)(x[2], x[3]);
  x[0] = typed(add)(first, typed(add)(outer, inner));
  for (int k = 0; k < 2; k++) {
    const typed(point) a = roots[k], b = roots[1 - k];
    const typed(point) cosines =
        typed(add)(typed(add)(first, typed(scale)(p, outer, a.re)), typed(scale)(p, inner, b.re));
    const typed(point) of_outer = typed(scale)(p, outer_gap, a.im), of_inner = typed(scale)(p, inner_gap, b.im);
    const typed(point) sines = k == 0 ? typed(add)(of_outer, of_inner) : typed(sub)(of_outer, of_inner);
    x[1 + k] = typed(add)(cosines, typed(times_i)(sines));
    x[4 - k] = typed(sub)(cosines, typed(times_i)(sines));
  }
}

static void typed(butterfly_3)(const typed(params) * p, typed(point) * x) {
  const typed(point) sum = typed(add)(x[1], x[2]), root = typed(load)(p->twiddles, p->fft.points / 3);
  const typed(point) cosines = {x[0].re - typed(half)(p, sum.re), x[0].im - typed(half)(p, sum.im)};
  const typed(point) sines = typed(times_i)(typed(scale)(p, typed(sub)(x[1], x[2]), root.im));
  x[0] = typed(add)(x[0], sum);
  x[1] = typed(add)(cosines, sines);
  x[2] = typed(sub)(cosines, sines);
}

static void typed(butterfly_4)(const typed(params) * p, typed(point) * x) {
  const typed(point) even = typed(add)(x[0], x[2]), odd = typed(add)(x[1], x[3]), gap = typed(sub)(x[0], x[2]);
  const typed(point) turned = typed(times_i)(p->fft.inverse ? typed(sub)(x[1], x[3]) : typed(sub)(x[3], x[1]));
  x[0] = typed(add)(even, odd);
  x[1] = typed(add)(gap, turned);
  x[2] = typed(sub)(even, odd);
  x[3] = typed(sub)(gap, turned);
}

static void typed(butterfly_2)(const typed(params) * p, typed(point) * x) {
  const typed(point) first = x[0];
  x[0] = typed(add)(first, x[1]);
  x[1] = typed(sub)(first, x[1]);
}

// Transforms every `stride`-th point of `in`. The recursion is as deep as the length has factors.
static void typed(transform)(const typed(params) * p, const typed(stored) * in, size_t stride, typed(stored) * out) {
  const size_t count = p->fft.points / stride, radix = satu_real_fft_radix(count), part = count / radix;
  for (size_t j = 0; j < radix; j++)
    if (part == 1)
      typed(store)(p, out, j, typed(load)(in, j * stride));
    else
      typed(transform)(p, in + 2 * j * stride, stride * radix, out + 2 * j * part);
  for (size_t k = 0; k < part; k++) {
    typed(point) x[5] = {typed(divide)(p, typed(load)(out, k), radix)};
    for (size_t j = 1; j < radix; j++)
      x[j] = typed(multiply)(p, typed(divide)(p, typed(load)(out, k + j * part), radix),
                             typed(load)(p->twiddles, j * k * stride));
    switch (radix) {
      case 2: typed(butterfly_2)(p, x); break;
      case 3: typed(butterfly_3)(p, x); break;
      case 4: typed(butterfly_4)(p, x); break;
      default: typed(butterfly_5)(p, x); break;
    }
    for (size_t j = 0; j < radix; j++) typed(store)(p, out, k + j * part, x[j]);
  }
}

// Turns the transform of the paired values into that of the real ones, or for the inverse the other way round.
static void typed(untangle)(const typed(params) * p, typed(stored) * bins) {
  const size_t points = p->fft.points;
  if (p->fft.inverse) {
    const typed(number) first = bins[0], last = bins[2 * points];
    typed(store)(p, bins, 0, typed(divide)(p, (typed(point)){first + last, first - last}, 2));
  } else {
    const typed(point) z = typed(divide)(p, typed(load)(bins, 0), 2);
    typed(store)(p, bins, 0, (typed(point)){z.re + z.im, 0});
    typed(store)(p, bins, points, (typed(point)){z.re - z.im, 0});
  }
  for (size_t k = 1; k <= points / 2; k++) {
    const typed(point) a = typed(divide)(p, typed(load)(bins, k), 2);
    const typed(point) b = typed(divide)(p, typed(conjugate)(typed(load)(bins, points - k)), 2);
    const typed(point) even = typed(add)(a, b);
    const typed(point) odd = typed(multiply)(p, typed(sub)(a, b), typed(load)(p->twiddles, points + k - 1));
    const typed(point) sum = typed(add)(even, odd), gap = typed(conjugate)(typed(sub)(even, odd));
    typed(store)(p, bins, k, p->fft.inverse ? sum : typed(half_sum)(sum));
    typed(store)(p, bins, points - k, p->fft.inverse ? gap : typed(half_sum)(gap));
  }
}

// `in` has N + 2 values, and is overwritten.
static void typed(transform_row)(const typed(params) * p, typed(stored) * in, typed(stored) * out) {
  if (p->fft.inverse) typed(untangle)(p, in);
  typed(transform)(p, in, 1, out);
  if (!p->fft.inverse) typed(untangle)(p, out);
}

#undef typed
