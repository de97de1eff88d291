// Mfcc: a power spectrogram [channels, frames, bins] to mel-frequency cepstral coefficients.
// The magnitudes are summed under triangular filters spaced evenly in mels, and their logarithms go through a DCT-II.
#include <math.h>

#include "base/real.h"
#include "ops/check.h"
#include "ops/signal/fft.h"
#include "ops/work.h"

#define MFCC_MAX_FILTERS 1024
#define MFCC_FLOOR 1e-12

typedef struct {
  int32_t low_hertz, high_hertz, filters, coefficients;
} mfcc_options;

typedef struct {
  size_t frames, bins, filters, coefficients;
  size_t first_bin, used_bins;
  // Each used bin's place among the filters, where filter f peaks at f + 1. Then the DCT, [coefficients, filters].
  double tables[];
} mfcc_params;
SATU_FLEXIBLE_RECORD(mfcc_params, SATU_ENDS_IN(double, tables),
                     SATU_OF(size_t, frames, bins, filters, coefficients, first_bin, used_bins));

static satu_status mfcc_check(void *options, satu_error *err) {
  const mfcc_options *o = options;
  SATU_REQUIRE(o->low_hertz >= 0 && o->low_hertz < o->high_hertz, err, "%d to %d Hz is not a range of frequencies",
               o->low_hertz, o->high_hertz);
  SATU_REQUIRE(o->filters > 0 && o->filters <= MFCC_MAX_FILTERS, err,
               "filterbank_channel_count is %d, but must be 1 to %d", o->filters, MFCC_MAX_FILTERS);
  SATU_REQUIRE(o->coefficients > 0 && o->coefficients <= o->filters, err,
               "dct_coefficient_count is %d, but must be 1 to %d", o->coefficients, o->filters);
  return SATU_OK;
}

static const satu_option mfcc_fields[] = {
    SATU_KEY(mfcc_options, low_hertz, INT32, "lower_frequency_limit"),
    SATU_KEY(mfcc_options, high_hertz, INT32, "upper_frequency_limit"),
    SATU_KEY(mfcc_options, filters, INT32, "filterbank_channel_count"),
    SATU_KEY(mfcc_options, coefficients, INT32, "dct_coefficient_count"),
};
static const satu_options_layout mfcc_layout = SATU_LAYOUT(map, mfcc_options, mfcc_fields, mfcc_check);

static double mfcc_hertz_per_bin(const satu_op_view *op) {
  return 0.5 * (double)satu_integer_at(&op->in[1], 0) / (double)(op->in[0].dim[2] - 1);
}

static satu_status mfcc_infer(satu_op_view *op, satu_error *err) {
  const mfcc_options *o = op->options;
  const satu_operand *x = &op->in[0];
  SATU_TRY(satu_expect_rank(x, "the spectrogram", 3, 3, err));
  SATU_TRY(satu_expect_types(&op->in[1], "the sample rate", SATU_I32, err));
  SATU_TRY(satu_expect_elements(&op->in[1], "the sample rate", 1, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  SATU_REQUIRE(x->dim[2] >= 2, err, "the spectrogram has shape %s, but needs 2 bins", satu_shape_text(x).text);
  const int64_t rate = satu_integer_at(&op->in[1], 0);
  SATU_REQUIRE(rate > 0 && o->high_hertz / mfcc_hertz_per_bin(op) < (double)x->dim[2], err,
               "the sample rate %lld is too low for frequencies up to %d Hz", (long long)rate, o->high_hertz);
  return satu_set_shape(&op->out[0], 3, (int64_t[]){x->dim[0], x->dim[1], o->coefficients}, err);
}

// Up to a factor, which cancels.
static double mfcc_mel(double hertz) { return satu_log(1 + hertz / 700); }

static satu_status mfcc_prepare(satu_op_view *op, satu_error *err) {
  const mfcc_options *o = op->options;
  const double hertz_per_bin = mfcc_hertz_per_bin(op);
  const size_t first = (size_t)(1.5 + o->low_hertz / hertz_per_bin), end = (size_t)(o->high_hertz / hertz_per_bin) + 1;
  const size_t used = end > first ? end - first : 0, filters = (size_t)o->filters;
  SATU_NEW_PARAMS(mfcc_params, p, op, (used + (size_t)o->coefficients * filters) * sizeof(double), err);
  p->frames = satu_dims_product(&op->in[0], 0, 2);
  p->bins = (size_t)op->in[0].dim[2];
  p->filters = filters;
  p->coefficients = (size_t)o->coefficients;
  p->first_bin = first;
  p->used_bins = used;

  const double low = mfcc_mel(o->low_hertz), spacing = (mfcc_mel(o->high_hertz) - low) / (o->filters + 1);
  double *entry = p->tables;
  for (size_t bin = first; bin < end; bin++) *entry++ = (mfcc_mel((double)bin * hertz_per_bin) - low) / spacing;
  for (int32_t c = 0; c < o->coefficients; c++)
    for (int32_t f = 0; f < o->filters; f++)
      *entry++ = sqrt(2.0 / o->filters) * cos(SATU_PI * c * (f + 0.5) / o->filters);
  op->scratch_bytes = (filters + 2) * sizeof(double);
  return SATU_OK;
}

// `sums` has a spare entry at each end, for the outer slopes of the first and last filter.
static void mfcc_frame(const mfcc_params *p, const float *power, float *out, double *sums) {
  for (size_t i = 0; i < p->filters + 2; i++) sums[i] = 0;
  for (size_t i = 0; i < p->used_bins; i++) {
    const size_t below = (size_t)satu_clamp((int64_t)p->tables[i], 0, (int64_t)p->filters);
    const double magnitude = sqrt((double)power[p->first_bin + i]), upper_share = p->tables[i] - (double)below;
    sums[below] += magnitude * (1 - upper_share);
    sums[below + 1] += magnitude * upper_share;
  }
  double *energies = sums + 1;
  for (size_t f = 0; f < p->filters; f++) energies[f] = satu_log(energies[f] < MFCC_FLOOR ? MFCC_FLOOR : energies[f]);
  for (size_t c = 0; c < p->coefficients; c++) {
    const double *cosines = p->tables + p->used_bins + c * p->filters;
    double sum = 0;
    for (size_t f = 0; f < p->filters; f++) sum += cosines[f] * energies[f];
    out[c] = (float)sum;
  }
}

satu_status satu_mfcc_run(const void *params, const satu_buffers *io, satu_error *err) {
  const mfcc_params *p = params;
  for (size_t i = 0; i < p->frames; i++)
    mfcc_frame(p, (const float *)io->in[0] + i * p->bins, (float *)io->out[0] + i * p->coefficients, io->scratch);
  return SATU_OK;
}

#if SATU_ON_HOST
static double mfcc_work(const satu_op_view *op) {
  enum { FRAMES_PER_TABLE = 32 }; // What filling the table of cosines costs.
  return (satu_amount(op->out) + FRAMES_PER_TABLE * (double)satu_last_dim(op->out)) * MFCC_MAX_FILTERS;
}
#endif

const satu_op_methods satu_mfcc = {
    .options = &mfcc_layout, .infer = mfcc_infer, .prepare = mfcc_prepare, SATU_ON_HOSTS(.work = mfcc_work)};
