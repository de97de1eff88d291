#include "backends/cpu/weights/rescaling.h"

#define RESCALING_TOP (INT64_C(1) << 31)

static int64_t rescaling_half_step(satu_multiplier m) { return m.shift < 0 ? INT64_C(1) << (-m.shift - 1) : 0; }

// The first product is at most the mantissa, and the rounding of the second is added to it in 32 bits.
static bool rescaling_may_overflow(satu_multiplier m, int64_t largest_sum) {
  return satu_min(m.mantissa, largest_sum) + rescaling_half_step(m) >= RESCALING_TOP;
}

bool satu_can_rescale(satu_multiplier multiplier, int64_t reach) {
  return multiplier.mantissa >= 0 && !rescaling_may_overflow(multiplier, 2 * reach);
}

// With x the sum after its left shift, m the mantissa and r the right shift, satu_rescale computes
//
//   high = floor((x * m + 2^30) / 2^31),   then   floor((high + 2^(r-1) - (high < 0)) / 2^r).
//
// AArch64 has an instruction for each. Elsewhere both roundings become one addend, since whole numbers pass through a
// floor: high + 2^(r-1) is the upper half of x * 2m + 2 * (2^30 + 2^(r-1) * 2^31). The vector multiply is unsigned, so
// the sum starts at 2^31, and the addend takes 2^31 * 2m off again. As a signed number that sum is 0 or more exactly
// where x < 0, and `sign` is what it is compared with to take off the one. Where x < 0 but high = 0 the result is 0
// either way.
satu_rescaling satu_rescaling_of(satu_multiplier m, int32_t bias, int64_t reach) {
  const int left = (int)satu_max(m.shift, 0), right = (int)satu_max(-m.shift, 0);
#ifdef __aarch64__
  return (satu_rescaling){.factor = (uint32_t)m.mantissa, .right = -right, .left = left};
#else
  // Only a huge bias, as a dead channel has, can overflow. The sum is then positive, so its sign takes no part, and
  // that frees the lowest bit of the high half.
  const bool halved = rescaling_may_overflow(m, bias + reach);
  const uint64_t scale = halved ? 1 : 2, factor = scale * (uint64_t)m.mantissa;
  const uint64_t roundings = scale * ((UINT64_C(1) << 30) + ((uint64_t)rescaling_half_step(m) << 31));
  return (satu_rescaling){.start = UINT32_C(1) << (31 - left),
                          .factor = (uint32_t)factor,
                          .addend = roundings - (factor << 31),
                          .right = right - halved,
                          .left = left,
                          .sign = right > 0 && !halved ? -1 : INT32_MAX};
#endif
}

void satu_set_rescaling(uint32_t *columns, size_t lanes, size_t lane, const satu_rescaling *r) {
  columns[SATU_COLUMN_START * lanes + lane] = r->start;
  columns[SATU_COLUMN_FACTOR * lanes + lane] = r->factor;
  columns[SATU_COLUMN_RIGHT * lanes + lane] = (uint32_t)r->right;
  columns[SATU_COLUMN_LEFT * lanes + lane] = (uint32_t)r->left;
#ifndef __aarch64__
  memcpy(&columns[(SATU_COLUMN_EVEN_ADDENDS + lane % 2) * lanes + lane / 2 * 2], &r->addend, sizeof r->addend);
  columns[SATU_COLUMN_SIGN * lanes + lane] = (uint32_t)r->sign;
#endif
}

bool satu_can_rescale_in_floats(satu_multiplier m) {
  return m.shift <= 0 && m.shift >= -14 && (m.mantissa == 0 || m.mantissa >= RESCALING_TOP / 2);
}

void satu_set_float_rescaling(uint32_t *columns, size_t lanes, size_t lane, satu_multiplier m) {
  const int32_t fine = m.mantissa & ((1 << (8 - m.shift)) - 1);
  const float step = 1.0F / (float)(1 << -m.shift), unit = step * 0x1p-31F, first_half = m.shift < 0 ? step / 2 : 0;
  columns[SATU_COLUMN_COARSE * lanes + lane] = satu_float_bits((float)(m.mantissa - fine) * unit);
  columns[SATU_COLUMN_FINE * lanes + lane] = satu_float_bits((float)fine * unit);
  columns[SATU_COLUMN_POSITIVE * lanes + lane] = satu_float_bits(0.5F + first_half);
  columns[SATU_COLUMN_NEGATIVE * lanes + lane] = satu_float_bits(0.5F - first_half);
}

// A result that is not clamped lies below 2^17 and is a multiple of 2^-shift, so it is exact in 53 bits. Any other only
// has to fit in an int32.
bool satu_wide_factor(satu_multiplier m, double reach, double *factor) {
  const int shift = satu_wide_shift(m);
  *factor = (double)satu_wide_mantissa(m) / (double)(INT64_C(1) << shift);
  return m.mantissa >= 0 && shift <= 53 - 17 && reach < 0x1p52 && reach * *factor < 0x1p30;
}
