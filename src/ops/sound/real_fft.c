// Rfft and Irfft: their checks and tables.
#include "ops/sound/real_fft.h"

#include <math.h>

#include "base/real.h"
#include "ops/work.h"

static satu_status real_fft_check(void *options, satu_error *err) {
  const int32_t length = ((const satu_real_fft_options *)options)->length;
  SATU_TRY(satu_expect_option(length, "fft_length", 4, SATU_SOUND_MAX_LENGTH, err));
  SATU_REQUIRE(length % 2 == 0, err, "fft_length is %d, but must be even", length);
  return SATU_OK;
}

static const satu_option real_fft_fields[] = {
    SATU_KEY(satu_real_fft_options, type, INT32, "T"),
    SATU_KEY(satu_real_fft_options, length, INT32, "fft_length"),
};
static const satu_options_layout real_fft_layout =
    SATU_LAYOUT(map, satu_real_fft_options, real_fft_fields, real_fft_check);

// Every integer transform but the one with loops of its own joins the family SATU_INT32.
static satu_status real_fft_infer(satu_op_view *op, satu_error *err) {
  const int32_t length = ((const satu_real_fft_options *)op->options)->length;
  const satu_operand *x = &op->in[0];
  const bool inverse = op->op->id == SATU_OP_SIGNAL_IRFFT;
  SATU_REQUIRE(inverse ? satu_last_dim(x) == length + 2 : satu_last_dim(x) <= length, err,
               "the input has shape %s, which does not fit an fft_length of %d", satu_shape_text(x).text, length);
  size_t rest = (size_t)length / 2;
  while (rest % satu_real_fft_radix(rest) == 0) rest /= satu_real_fft_radix(rest);
  if (rest > 1)
    return satu_fail(err, SATU_UNSUPPORTED, "fft_length is %d, but its only factors may be 2, 3 and 5", length);
  if (x->type == SATU_INT16 && (inverse || (length & (length - 1)) != 0)) op->family = SATU_INT32;
  return satu_shape_rows(&op->out[0], x->type, x, inverse ? length : length + 2, err);
}

static void real_fft_fill_twiddles(const satu_real_fft *fft, satu_type stored, void *twiddles) {
  const double one = fft->wide ? INT32_MAX : INT16_MAX, points = (double)fft->points;
  for (size_t i = 0; i < fft->points + fft->points / 2; i++) {
    const double forward =
        i < fft->points ? -2 * SATU_PI * (double)i / points : -SATU_PI * ((double)(i + 1 - fft->points) / points + 0.5);
    const double angle = fft->inverse ? -forward : forward;
    for (size_t part = 0; part < 2; part++) {
      const double value = part == 0 ? cos(angle) : sin(angle);
      if (stored == SATU_FLOAT32)
        ((float *)twiddles)[2 * i + part] = (float)value;
      else
        satu_store_integer(stored, twiddles, 2 * i + part, (int32_t)floor(0.5 + one * value));
    }
  }
}

static satu_status real_fft_prepare(satu_op_view *op, satu_error *err) {
  const size_t length = (size_t)((const satu_real_fft_options *)op->options)->length;
  const satu_real_fft fft = {.rows = satu_dims_product(op->in, 0, op->in->rank - 1),
                             .given = (size_t)satu_last_dim(op->in),
                             .points = length / 2,
                             .inverse = op->op->id == SATU_OP_SIGNAL_IRFFT,
                             .wide = op->in->type == SATU_INT32};
  if (op->family == SATU_FLOAT32) {
    SATU_NEW_PARAMS(satu_float_fft_params, p, op, 3 * fft.points * sizeof(float), err);
    p->fft = fft;
    real_fft_fill_twiddles(&fft, SATU_FLOAT32, p->twiddles);
    op->scratch_bytes = (length + 2) * sizeof(float);
  } else if (op->family == SATU_INT32) {
    SATU_NEW_PARAMS(satu_fixed_fft_params, p, op, 3 * fft.points * sizeof(int32_t), err);
    p->fft = fft;
    real_fft_fill_twiddles(&fft, SATU_INT32, p->twiddles);
    op->scratch_bytes = 2 * (length + 2) * sizeof(int32_t);
  } else {
    SATU_NEW_PARAMS(satu_short_fft_params, p, op, 3 * fft.points * sizeof(int16_t), err);
    p->fft = fft;
    real_fft_fill_twiddles(&fft, SATU_INT16, p->twiddles);
  }
  return SATU_OK;
}

const satu_op_methods satu_real_fft_op = {.options = &real_fft_layout,
                                          .infer = real_fft_infer,
                                          .prepare = real_fft_prepare,
                                          SATU_ON_HOSTS(.work = satu_transform_work)};
