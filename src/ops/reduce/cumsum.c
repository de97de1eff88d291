// CUMSUM and CUMPROD: running sums and products along one axis.
#include "ops/elements.h"
#include "ops/reduce/along.h"

static const satu_option cumsum_fields[] = {
    SATU_FIELD(satu_cumsum_options, exclusive, BOOL, 0, "exclusive"),
    SATU_FIELD(satu_cumsum_options, reverse, BOOL, 1, "reverse"),
};
static const satu_options_layout cumsum_layout = SATU_LAYOUT(table, satu_cumsum_options, cumsum_fields, NULL);

static satu_status cumsum_infer(satu_op_view *op, satu_error *err) {
  satu_along along = {0};
  SATU_TRY(satu_along_axis(op, &along, err));
  satu_copy_shape(&op->out[0], &op->in[0]);
  return satu_expect_types(&op->out[0], "the output", SATU_SET(op->in[0].type), err);
}

static satu_status cumsum_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(satu_cumsum_params, p, op, 0, err);
  p->type = op->in[0].type;
  p->options = *(const satu_cumsum_options *)op->options;
  return satu_along_axis(op, &p->along, err);
}

// The index of the k-th term of one of the outer * inner sums.
static size_t cumsum_index(const satu_cumsum_params *p, size_t line, size_t k) {
  const size_t length = p->along.length, inner = p->along.inner;
  return (line / inner * length + (p->options.reverse ? length - 1 - k : k)) * inner + line % inner;
}

satu_status satu_cumsum_floats(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_cumsum_params *p = params;
  for (size_t line = 0; line < p->along.outer * p->along.inner; line++) {
    double sum = 0;
    for (size_t k = 0; k < p->along.length; k++) {
      const size_t i = cumsum_index(p, line, k);
      const double before = sum;
      sum += satu_load_float(p->type, io->in[0], i);
      satu_store_float(p->type, io->out[0], i, (float)(p->options.exclusive ? before : sum));
    }
  }
  return SATU_OK;
}

satu_status satu_cumsum_integers(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_cumsum_params *p = params;
  for (size_t line = 0; line < p->along.outer * p->along.inner; line++) {
    int64_t sum = 0;
    for (size_t k = 0; k < p->along.length; k++) {
      const size_t i = cumsum_index(p, line, k);
      const int64_t before = sum;
      sum = satu_add_wrapped(sum, satu_load_integer(p->type, io->in[0], i));
      satu_store_integer(p->type, io->out[0], i, p->options.exclusive ? before : sum);
    }
  }
  return SATU_OK;
}

satu_status satu_cumprod_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_cumsum_params *p = params;
  const bool exclusive = p->options.exclusive;
  for (size_t line = 0; line < p->along.outer * p->along.inner; line++) {
    double real = 1;
    int64_t integer = 1;
    for (size_t k = 0; k < p->along.length; k++) {
      const size_t i = cumsum_index(p, line, k);
      if (p->type == SATU_FLOAT32) {
        const double before = real;
        real *= ((const float *)io->in[0])[i];
        ((float *)io->out[0])[i] = (float)(exclusive ? before : real);
      } else {
        const int64_t before = integer;
        integer = satu_mul_wrapped(integer, satu_load_integer(p->type, io->in[0], i));
        satu_store_integer(p->type, io->out[0], i, exclusive ? before : integer);
      }
    }
  }
  return SATU_OK;
}

const satu_op_methods satu_cumsum_op = {.options = &cumsum_layout, .infer = cumsum_infer, .prepare = cumsum_prepare};
