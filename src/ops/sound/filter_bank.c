// FilterBank, and the Signal operators that work on its channels: SquareRoot, SpectralSubtraction, PCAN and Log.
#include "base/real.h"
#include "ops/sound/sound.h"
#include "ops/work.h"

typedef struct {
  size_t channels;
  size_t bins, weights; // FilterBank's.
  int32_t shift;        // PCAN's.
} bank_params;
SATU_RECORD(bank_params, SATU_OF(size_t, channels, bins, weights), SATU_OF(int32_t, shift));

static satu_status bank_prepare_channels(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(bank_params, p, op, 0, err);
  p->channels = satu_elements(op->out);
  return SATU_OK;
}

// ---- FilterBank ----
// Triangular filters overlap their neighbours by half, so C of them make C + 1 bands. A band's weights are the falling
// side of one filter, and its unweights the rising side of the next.

enum { BANK_ENERGIES, BANK_WEIGHTS, BANK_UNWEIGHTS, BANK_FIRST_BINS, BANK_FIRST_WEIGHTS, BANK_WIDTHS };

static const satu_option bank_fields[] = {SATU_KEY(satu_filter_bank_options, channels, INT32, "num_channels")};
static const satu_options_layout bank_layout = SATU_LAYOUT(map, satu_filter_bank_options, bank_fields, NULL);

static satu_status bank_infer(satu_op_view *op, satu_error *err) {
  const int32_t channels = ((const satu_filter_bank_options *)op->options)->channels;
  SATU_TRY(satu_expect_option(channels, "num_channels", 1, INT16_MAX, err));
  for (int i = BANK_WEIGHTS; i <= BANK_WIDTHS; i++) SATU_TRY(satu_expect_types(&op->in[i], "a table", SATU_I16, err));
  SATU_TRY(satu_expect_elements(&op->in[BANK_UNWEIGHTS], "the unweights", satu_elements(&op->in[BANK_WEIGHTS]), err));
  for (int i = BANK_FIRST_BINS; i <= BANK_WIDTHS; i++)
    SATU_TRY(satu_expect_elements(&op->in[i], "a table of bands", (size_t)channels + 1, err));
  return satu_shape_vector(&op->out[0], SATU_UINT64, op->in, channels, err);
}

static satu_status bank_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(bank_prepare_channels(op, err));
  bank_params *p = op->params;
  p->bins = satu_elements(&op->in[BANK_ENERGIES]);
  p->weights = satu_elements(&op->in[BANK_WEIGHTS]);
  return SATU_OK;
}

// Processors multiply and accumulate two signed words in one instruction, but not a signed and an unsigned one. So each
// energy x is taken as x - 2^31, and 2^31 times the sum of the weights is added back.
static uint64_t bank_weigh(const uint32_t *energies, const int16_t *weights, int32_t width) {
  int64_t sum = 0;
  int32_t total = 0;
  for (const int16_t *end = weights + width; weights != end;) {
    const int32_t weight = *weights++;
    sum += (int64_t)weight * (int32_t)(*energies++ ^ 0x80000000U);
    total += weight;
  }
  return (uint64_t)(sum + total * (INT64_C(1) << 31));
}

satu_status satu_filter_bank_run(const void *params, const satu_buffers *io, satu_error *err) {
  const bank_params *p = params;
  const int16_t *weights = io->in[BANK_WEIGHTS], *unweights = io->in[BANK_UNWEIGHTS];
  uint64_t *out = io->out[0];
  for (size_t band = 0; band <= p->channels; band++) {
    const int32_t bin = ((const int16_t *)io->in[BANK_FIRST_BINS])[band];
    const int32_t first = ((const int16_t *)io->in[BANK_FIRST_WEIGHTS])[band];
    const int32_t width = ((const int16_t *)io->in[BANK_WIDTHS])[band];
    if ((bin | first | width) < 0 || (size_t)bin + (size_t)width > p->bins ||
        (size_t)first + (size_t)width > p->weights)
      return satu_fail(err, SATU_BAD_DATA, "band %zu takes %d of %zu bins from %d on, and of %zu weights from %d on",
                       band, width, p->bins, bin, p->weights, first);
    const uint32_t *energies = (const uint32_t *)io->in[BANK_ENERGIES] + bin;
    if (band > 0) out[band - 1] += bank_weigh(energies, weights + first, width);
    if (band < p->channels) out[band] = bank_weigh(energies, unweights + first, width);
  }
  return SATU_OK;
}

#if SATU_ON_HOST
static double bank_work(const satu_op_view *op) {
  return 2 * satu_amount(op->out) * satu_lesser(satu_amount(op->in), satu_amount(&op->in[BANK_WEIGHTS]));
}
#endif

const satu_op_methods satu_filter_bank = {
    .options = &bank_layout, .infer = bank_infer, .prepare = bank_prepare, SATU_ON_HOSTS(.work = bank_work)};

// ---- SquareRoot: to the nearest integer, and then shifted right ----

static satu_status bank_root_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_types(&op->in[1], "the shift", SATU_I32, err));
  SATU_TRY(satu_expect_elements(&op->in[1], "the shift", 1, err));
  return satu_shape_vector(&op->out[0], SATU_UINT32, op->in, satu_last_dim(op->in), err);
}

// With x scaled to at least 2^62, Newton's method gives the root s of its high word. The root of x is then
// 2^16 s + (x - 2^32 s^2) / (2^17 s), or one less (Zimmermann's Karatsuba square root). Every division has 32 bits.
static uint32_t bank_floor_root(uint64_t x) {
  if (x == 0) return 0;
  const int half_shift = __builtin_clzll(x) / 2;
  const uint64_t scaled = x << 2 * half_shift;
  const uint32_t high = (uint32_t)(scaled >> 32);
  uint32_t s = UINT16_MAX;
  for (uint32_t next; (next = (s + high / s) / 2) < s;) s = next;
  const uint32_t rest = ((high - s * s) << 15 | (uint32_t)scaled >> 17) / s;
  const uint32_t root = ((s << 16) + (rest > UINT16_MAX ? UINT16_MAX : rest)) >> half_shift;
  return root - ((uint64_t)root * root > x);
}

satu_status satu_filter_bank_root_run(const void *params, const satu_buffers *io, satu_error *err) {
  const bank_params *p = params;
  const int32_t shift = *(const int32_t *)io->in[1];
  if (shift < 0 || shift > 31) return satu_fail(err, SATU_BAD_DATA, "the shift is %d, but must be 0 to 31", shift);
  for (size_t i = 0; i < p->channels; i++) {
    const uint64_t x = ((const uint64_t *)io->in[0])[i];
    const uint32_t root = bank_floor_root(x);
    const bool rounds_up = x - (uint64_t)root * root > root && root != UINT16_MAX && root != UINT32_MAX;
    ((uint32_t *)io->out[0])[i] = (root + rounds_up) >> shift;
  }
  return SATU_OK;
}

const satu_op_methods satu_filter_bank_root = {.infer = bank_root_infer, .prepare = bank_prepare_channels};

// ---- SpectralSubtraction: takes off a running estimate of the noise, which is the second output ----

static satu_status subtraction_check(void *options, satu_error *err) {
  const satu_subtraction_options *o = options;
  SATU_TRY(satu_expect_option(o->channels, "num_channels", 1, SATU_SOUND_MAX_LENGTH, err));
  SATU_TRY(satu_expect_option(o->estimate_bits, "smoothing_bits", 0, 31, err));
  return satu_expect_option(o->share_bits, "spectral_subtraction_bits", 0, 31, err);
}

static const satu_option subtraction_fields[] = {
    SATU_KEY(satu_subtraction_options, keep[1], INT32, "alternate_one_minus_smoothing"),
    SATU_KEY(satu_subtraction_options, take[1], INT32, "alternate_smoothing"),
    SATU_KEY(satu_subtraction_options, clamps, BOOL, "clamping"),
    SATU_KEY(satu_subtraction_options, least, INT32, "min_signal_remaining"),
    SATU_KEY(satu_subtraction_options, channels, INT32, "num_channels"),
    SATU_KEY(satu_subtraction_options, keep[0], INT32, "one_minus_smoothing"),
    SATU_KEY(satu_subtraction_options, take[0], INT32, "smoothing"),
    SATU_KEY(satu_subtraction_options, estimate_bits, INT32, "smoothing_bits"),
    SATU_KEY(satu_subtraction_options, share_bits, INT32, "spectral_subtraction_bits"),
};
static const satu_options_layout subtraction_layout =
    SATU_LAYOUT(map, satu_subtraction_options, subtraction_fields, subtraction_check);

static satu_status subtraction_infer(satu_op_view *op, satu_error *err) {
  const int32_t channels = ((const satu_subtraction_options *)op->options)->channels;
  SATU_TRY(satu_expect_elements(op->in, "the input", (size_t)channels, err));
  SATU_TRY(satu_shape_vector(&op->out[0], SATU_UINT32, op->in, channels, err));
  return satu_shape_vector(&op->out[1], SATU_UINT32, op->in, channels, err);
}

static satu_status subtraction_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(satu_subtraction_options, p, op, 0, err);
  *p = *(const satu_subtraction_options *)op->options;
  op->state_bytes = satu_bytes(op->in);
  return SATU_OK;
}

satu_status satu_spectral_subtraction_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_subtraction_options *p = params;
  uint32_t *estimates = io->state;
  for (int32_t i = 0; i < p->channels; i++) {
    const uint32_t x = ((const uint32_t *)io->in[0])[i], scaled = x << p->estimate_bits;
    const uint64_t mixed =
        (uint64_t)scaled * (uint32_t)p->take[i & 1] + (uint64_t)estimates[i] * (uint32_t)p->keep[i & 1];
    const uint32_t estimate = (uint32_t)(mixed >> p->share_bits), noise = estimate < scaled ? estimate : scaled;
    const uint32_t left = (scaled - noise) >> p->estimate_bits;
    const uint32_t least = (uint32_t)((uint64_t)x * (uint32_t)p->least >> p->share_bits);
    ((uint32_t *)io->out[0])[i] = left > least ? left : least;
    ((uint32_t *)io->out[1])[i] = estimates[i] = p->clamps ? noise : estimate;
  }
  return SATU_OK;
}

const satu_op_methods satu_spectral_subtraction = {
    .options = &subtraction_layout, .infer = subtraction_infer, .prepare = subtraction_prepare};

// ---- PCAN: per-channel amplitude normalisation, by a gain that falls as the noise rises ----

static const satu_option pcan_fields[] = {SATU_KEY(satu_shift_options, shift, INT32, "snr_shift")};
static const satu_options_layout pcan_layout = SATU_LAYOUT(map, satu_shift_options, pcan_fields, NULL);

static satu_status pcan_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_option(((const satu_shift_options *)op->options)->shift, "snr_shift", 0, 63, err));
  SATU_TRY(satu_expect_types(&op->in[1], "the estimate", SATU_U32, err));
  SATU_TRY(satu_expect_elements(&op->in[1], "the estimate", satu_elements(op->in), err));
  SATU_TRY(satu_expect_types(&op->in[2], "the table", SATU_I16, err));
  SATU_REQUIRE(satu_elements(&op->in[2]) >= SATU_PCAN_TABLE_LENGTH, err, "the table has %zu entries, but needs %d",
               satu_elements(&op->in[2]), SATU_PCAN_TABLE_LENGTH);
  return satu_shape_vector(&op->out[0], SATU_UINT32, op->in, satu_last_dim(op->in), err);
}

static satu_status pcan_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(bank_prepare_channels(op, err));
  ((bank_params *)op->params)->shift = ((const satu_shift_options *)op->options)->shift;
  return SATU_OK;
}

// The table has a parabola for each octave, over the 10 bits that follow the noise's highest.
static int16_t pcan_gain(const int16_t *table, uint32_t noise) {
  if (noise <= 2) return table[noise];
  const int length = satu_bit_length(noise);
  const int16_t *terms = table + 4 * (ptrdiff_t)length - 6;
  const int32_t fraction = (int32_t)(noise << (33 - length) >> 22);
  const int32_t slope = (terms[2] * fraction >> 5) + terms[1] * 32;
  return (int16_t)(terms[0] + ((int32_t)((uint32_t)slope * (uint32_t)fraction + 16384) >> 15));
}

satu_status satu_pcan_run(const void *params, const satu_buffers *io, satu_error *err) {
  const bank_params *p = params;
  for (size_t i = 0; i < p->channels; i++) {
    const uint32_t gain = (uint32_t)pcan_gain(io->in[2], ((const uint32_t *)io->in[1])[i]);
    const uint32_t ratio = (uint32_t)((uint64_t)((const uint32_t *)io->in[0])[i] * gain >> p->shift);
    ((uint32_t *)io->out[0])[i] = ratio < 8192 ? ratio * ratio >> 20 : (ratio >> 6) - 64;
  }
  return SATU_OK;
}

const satu_op_methods satu_pcan = {.options = &pcan_layout, .infer = pcan_infer, .prepare = pcan_prepare};

// ---- Log: the natural logarithm, times a scale ----

enum { BAND_LOG_SEGMENTS = 128, BAND_LOG_LN2 = 45426 }; // The second in 16 fractional bits, like all below.

typedef struct {
  size_t channels;
  uint32_t correction_bits, scale;
  uint16_t excess[BAND_LOG_SEGMENTS + 1]; // Of log2(1 + f) over f.
} band_log_params;
SATU_RECORD(band_log_params, SATU_OF(size_t, channels), SATU_OF(uint32_t, correction_bits, scale),
            SATU_OF(uint16_t, excess));

static const satu_option band_log_fields[] = {
    SATU_KEY(satu_band_log_options, correction_bits, INT32, "input_correction_bits"),
    SATU_KEY(satu_band_log_options, scale, INT32, "output_scale"),
};
static const satu_options_layout band_log_layout = SATU_LAYOUT(map, satu_band_log_options, band_log_fields, NULL);

static satu_status band_log_infer(satu_op_view *op, satu_error *err) {
  const satu_band_log_options *o = op->options;
  SATU_TRY(satu_expect_option(o->correction_bits, "input_correction_bits", 0, 31, err));
  return satu_shape_vector(&op->out[0], SATU_INT16, op->in, satu_last_dim(op->in), err);
}

static satu_status band_log_prepare(satu_op_view *op, satu_error *err) {
  const satu_band_log_options *o = op->options;
  SATU_NEW_PARAMS(band_log_params, p, op, 0, err);
  p->channels = satu_elements(op->in);
  p->correction_bits = (uint32_t)o->correction_bits;
  p->scale = (uint32_t)o->scale;
  const double ln2 = satu_log(2);
  for (int i = 1; i < BAND_LOG_SEGMENTS; i++) {
    const double fraction = (double)i / BAND_LOG_SEGMENTS;
    p->excess[i] = (uint16_t)__builtin_floor(65536 * (satu_log(1 + fraction) / ln2 - fraction) + 0.5);
  }
  return SATU_OK;
}

static uint32_t band_log(const band_log_params *p, uint32_t x) {
  if (x <= 1) return 0;
  const int length = satu_bit_length(x);
  const uint32_t fraction = x << (33 - length) >> 16;
  const uint16_t *excess = p->excess + (fraction >> 9);
  // A true interpolation would shift by 9.
  const int32_t between = excess[0] + ((excess[1] - excess[0]) * (int32_t)(fraction & 511) >> 16);
  const uint32_t binary = ((uint32_t)(length - 1) << 16) + fraction + (uint32_t)between;
  const uint32_t natural = (uint32_t)(((uint64_t)BAND_LOG_LN2 * binary + 32768) >> 16);
  return (p->scale * natural + 32768) >> 16;
}

satu_status satu_filter_bank_log_run(const void *params, const satu_buffers *io, satu_error *err) {
  const band_log_params *p = params;
  for (size_t i = 0; i < p->channels; i++)
    ((int16_t *)io->out[0])[i] =
        (int16_t)satu_saturate16((int32_t)band_log(p, ((const uint32_t *)io->in[0])[i] << p->correction_bits));
  return SATU_OK;
}

const satu_op_methods satu_filter_bank_log = {
    .options = &band_log_layout, .infer = band_log_infer, .prepare = band_log_prepare};
