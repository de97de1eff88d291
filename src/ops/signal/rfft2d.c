// RFFT2D: the spectrum of the last two axes, after they are cropped or padded with zeros to the given lengths.
#include "ops/check.h"
#include "ops/signal/fft.h"
#include "ops/work.h"

typedef struct {
  size_t planes, in_height, in_width, height, width;
  satu_complex twiddles[];
} rfft_params;
SATU_FLEXIBLE_RECORD(rfft_params, SATU_ENDS_IN(satu_complex, twiddles),
                     SATU_OF(size_t, planes, in_height, in_width, height, width));

static satu_status rfft_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0], *lengths = &op->in[1];
  SATU_TRY(satu_expect_rank(x, "the input", 2, SATU_MAX_RANK, err));
  SATU_TRY(satu_expect_types(lengths, "the lengths", SATU_I32, err));
  SATU_TRY(satu_expect_elements(lengths, "the length tensor", 2, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_C64, err));
  satu_operand shape = *x;
  for (int i = 0; i < 2; i++) {
    const int64_t length = satu_integer_at(lengths, (size_t)i);
    SATU_REQUIRE(length > 0, err, "the length %lld is not positive", (long long)length);
    if ((length & (length - 1)) != 0 || length > SATU_MAX_FFT_LENGTH)
      return satu_fail(err, SATU_UNSUPPORTED, "the length %lld is not a power of two up to %d", (long long)length,
                       SATU_MAX_FFT_LENGTH);
    shape.dim[x->rank - 2 + i] = i == 0 ? length : length / 2 + 1;
  }
  return satu_set_shape(&op->out[0], shape.rank, shape.dim, err);
}

static satu_status rfft_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  const size_t height = (size_t)satu_integer_at(&op->in[1], 0), width = (size_t)satu_integer_at(&op->in[1], 1);
  const size_t longest = satu_max_size(height, width);
  SATU_NEW_PARAMS(rfft_params, p, op, longest / 2 * sizeof(satu_complex), err);
  p->planes = satu_dims_product(x, 0, x->rank - 2);
  p->in_height = (size_t)x->dim[x->rank - 2];
  p->in_width = (size_t)x->dim[x->rank - 1];
  p->height = height;
  p->width = width;
  satu_fft_twiddles(p->twiddles, longest);
  op->scratch_bytes = (width + height * (width / 2 + 1)) * sizeof(satu_complex);
  return SATU_OK;
}

static void rfft_plane(const rfft_params *p, const float *in, float *out, satu_complex *scratch) {
  const size_t bins = p->width / 2 + 1, longest = satu_max_size(p->height, p->width);
  satu_complex *row = scratch, *columns = scratch + p->width;
  for (size_t y = 0; y < p->height; y++) {
    for (size_t x = 0; x < p->width; x++)
      row[x] = (satu_complex){y < p->in_height && x < p->in_width ? in[y * p->in_width + x] : 0, 0};
    satu_fft(row, p->width, p->twiddles, longest);
    for (size_t x = 0; x < bins; x++) columns[x * p->height + y] = row[x];
  }
  for (size_t x = 0; x < bins; x++) {
    satu_complex *column = columns + x * p->height;
    satu_fft(column, p->height, p->twiddles, longest);
    for (size_t y = 0; y < p->height; y++) {
      out[2 * (y * bins + x)] = (float)column[y].real;
      out[2 * (y * bins + x) + 1] = (float)column[y].imaginary;
    }
  }
}

satu_status satu_rfft2d_run(const void *params, const satu_buffers *io, satu_error *err) {
  const rfft_params *p = params;
  const size_t in_size = p->in_height * p->in_width, out_size = 2 * p->height * (p->width / 2 + 1);
  for (size_t i = 0; i < p->planes; i++)
    rfft_plane(p, (const float *)io->in[0] + i * in_size, (float *)io->out[0] + i * out_size, io->scratch);
  return SATU_OK;
}

const satu_op_methods satu_rfft2d = {
    .infer = rfft_infer, .prepare = rfft_prepare, SATU_ON_HOSTS(.work = satu_transform_work)};
