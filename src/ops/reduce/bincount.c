// TensorFlow's Bincount and DenseBincount: how often each number below a bound occurs, or the sum of its weights.
#include "ops/reduce/combine.h"

typedef struct {
  bool binary; // 1 for a number that occurs at all.
  bool flat;   // A matrix is counted as a whole, and not by rows.
} bincount_options;

static const satu_option bincount_fields[] = {SATU_KEY(bincount_options, binary, BOOL, "binary_output"),
                                              SATU_KEY(bincount_options, flat, BOOL, "flat")};
static const satu_options_layout bincount_layout = SATU_LAYOUT(map, bincount_options, bincount_fields, NULL);

typedef struct {
  size_t rows, length, bins;
  satu_type type, index_type;
  bool binary, weighted;
} bincount_params;
SATU_RECORD(bincount_params, SATU_OF(size_t, rows, length, bins), SATU_OF(satu_type, type, index_type),
            SATU_OF(bool, binary, weighted));

static satu_status bincount_infer(satu_op_view *op, satu_error *err) {
  const bool flat = ((const bincount_options *)op->options)->flat;
  const satu_operand *x = &op->in[0], *bound = &op->in[1], *weights = &op->in[2];
  SATU_TRY(satu_expect_types(x, "the input", SATU_I32 | SATU_I64, err));
  SATU_TRY(satu_expect_rank(x, "the input", 0, flat ? SATU_MAX_RANK : 2, err));
  SATU_TRY(satu_expect_types(bound, "the size", SATU_I32 | SATU_I64, err));
  SATU_TRY(satu_expect_elements(bound, "the size", 1, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(weights->type), err));
  if (satu_elements(weights) > 0) SATU_TRY(satu_expect_shape(weights, "the weight tensor", x->rank, x->dim, err));
  op->family = (satu_family)weights->type;
  const int64_t dims[] = {x->dim[0], satu_integer_at(bound, 0)};
  return flat || x->rank < 2 ? satu_set_shape(&op->out[0], 1, dims + 1, err)
                             : satu_set_shape(&op->out[0], 2, dims, err);
}

static satu_status bincount_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *out = &op->out[0];
  SATU_NEW_PARAMS(bincount_params, p, op, 0, err);
  p->bins = (size_t)satu_last_dim(out);
  p->rows = satu_elements(out) / p->bins;
  p->length = satu_elements(&op->in[0]) / p->rows;
  p->type = out->type;
  p->index_type = op->in[0].type;
  p->binary = ((const bincount_options *)op->options)->binary;
  p->weighted = satu_elements(&op->in[2]) > 0 && !p->binary;
  return SATU_OK;
}

satu_status satu_bincount_run(const void *params, const satu_buffers *io, satu_error *err) {
  static const satu_combine_block single = {.rows = 1, .columns = 1};
  static const float one_float = 1;
  static const int64_t one_integer = 1;
  const bincount_params *p = params;
  const void *one = p->type == SATU_FLOAT32 ? (const void *)&one_float : &one_integer;
  const size_t size = satu_type_size(p->type);
  memset(io->out[0], 0, p->rows * p->bins * size);
  for (size_t i = 0; i < p->rows * p->length; i++) {
    const int64_t bin = satu_load_integer(p->index_type, io->in[0], i);
    if (bin < 0) return satu_fail(err, SATU_BAD_DATA, "the negative number %lld cannot be counted", (long long)bin);
    if ((uint64_t)bin < p->bins)
      satu_combine(p->binary ? SATU_COMBINE_REPLACE : SATU_COMBINE_ADD, p->type, &single,
                   p->weighted ? (const uint8_t *)io->in[2] + i * size : one,
                   (uint8_t *)io->out[0] + (i / p->length * p->bins + (size_t)bin) * size);
  }
  return SATU_OK;
}

const satu_op_methods satu_bincount = {
    .options = &bincount_layout, .infer = bincount_infer, .prepare = bincount_prepare};
