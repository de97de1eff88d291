// BATCH_MATMUL and BatchMatMulV2: matrix products over the last two axes, with the others broadcast.
#include "ops/nn/batch_matmul.h"

#include "ops/elements.h"
#include "ops/nn/conv.h"
#include "ops/nn/dynamic_range.h"

static const satu_option matmul_fields[] = {
    SATU_FIELD(satu_batch_matmul_options, adj_x, BOOL, 0, "adj_x"),
    SATU_FIELD(satu_batch_matmul_options, adj_y, BOOL, 1, "adj_y"),
    SATU_FIELD(satu_batch_matmul_options, asymmetric_input, BOOL, 2, "asymmetric_quantize_inputs"),
};
static const satu_options_layout matmul_layout = SATU_LAYOUT(table, satu_batch_matmul_options, matmul_fields, NULL);

static const satu_option matmul_v2_fields[] = {
    SATU_KEY(satu_batch_matmul_options, adj_x, BOOL, "adj_x"),
    SATU_KEY(satu_batch_matmul_options, adj_y, BOOL, "adj_y"),
};
static const satu_options_layout matmul_v2_layout = SATU_LAYOUT(map, satu_batch_matmul_options, matmul_v2_fields, NULL);

// The axes that count an operand's rows and columns, once it is transposed as its option says.
static int matmul_row_axis(const satu_operand *x, bool adjoint) { return x->rank - (adjoint ? 1 : 2); }
static int matmul_column_axis(const satu_operand *x, bool adjoint) { return x->rank - (adjoint ? 2 : 1); }

static satu_status matmul_check_dynamic_range(const satu_operand *right, bool adjoint, satu_error *err) {
  SATU_TRY(satu_expect_quantized_along(right, "the right operand", matmul_column_axis(right, adjoint), err));
  for (size_t c = 0; c < (size_t)right->quant.count; c++)
    if (satu_zero_point(right, c) != 0)
      return satu_fail(err, SATU_UNSUPPORTED, "the right operand has the zero point %d, but needs 0",
                       satu_zero_point(right, c));
  return SATU_OK;
}

static satu_status matmul_check_types(satu_op_view *op, bool adj_y, satu_error *err) {
  const satu_operand *left = &op->in[0], *right = &op->in[1], *out = &op->out[0];
  SATU_TRY(satu_expect_types(left, "the left operand", SATU_F32 | SATU_I8 | SATU_I16, err));
  SATU_TRY(satu_expect_types(right, "the right operand", SATU_SET(left->type) | SATU_I8, err));
  SATU_TRY(satu_expect_types(out, "the output", SATU_SET(left->type) | (left->type == SATU_INT8 ? SATU_I32 : 0), err));
  if (right->type == SATU_FLOAT32 || out->type == SATU_INT32) return SATU_OK;
  if (left->type == SATU_FLOAT32) {
    op->family = SATU_DYNAMIC_RANGE;
    return matmul_check_dynamic_range(right, adj_y, err);
  }
  SATU_TRY(satu_expect_quantized(left, "the left operand", err));
  SATU_TRY(satu_expect_quantized(right, "the right operand", err));
  return satu_expect_quantized(out, "the output", err);
}

static satu_status matmul_infer(satu_op_view *op, satu_error *err) {
  const satu_batch_matmul_options *o = op->options;
  const satu_operand *left = &op->in[0], *right = &op->in[1];
  SATU_TRY(satu_expect_rank(left, "the left operand", 2, SATU_MAX_RANK, err));
  SATU_TRY(satu_expect_rank(right, "the right operand", 2, SATU_MAX_RANK, err));
  SATU_TRY(matmul_check_types(op, o->adj_y, err));
  SATU_REQUIRE(left->dim[matmul_column_axis(left, o->adj_x)] == right->dim[matmul_row_axis(right, o->adj_y)], err,
               "shapes %s and %s cannot be multiplied with adj_x %d and adj_y %d", satu_shape_text(left).text,
               satu_shape_text(right).text, o->adj_x, o->adj_y);
  satu_operand batch = *left, right_batch = *right;
  batch.rank -= 2;
  right_batch.rank -= 2;
  SATU_TRY(satu_broadcast_shape(&batch, &right_batch, &batch, err));
  batch.dim[batch.rank] = left->dim[matmul_row_axis(left, o->adj_x)];
  batch.dim[batch.rank + 1] = right->dim[matmul_column_axis(right, o->adj_y)];
  return satu_set_shape(&op->out[0], batch.rank + 2, batch.dim, err);
}

static void matmul_batch_steps(const satu_operand *x, int out_rank, size_t *steps) {
  for (int axis = 0; axis < x->rank - 2; axis++)
    steps[axis + out_rank - x->rank] = x->dim[axis] == 1 ? 0 : satu_dims_product(x, axis + 1, x->rank - 2);
}

static satu_status matmul_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *left = &op->in[0], *right = &op->in[1], *out = &op->out[0];
  const size_t columns = (size_t)satu_last_dim(out), scales = op->family == SATU_DYNAMIC_RANGE ? columns : 0;
  SATU_NEW_PARAMS(satu_batch_matmul_params, p, op, scales * sizeof(float), err);
  p->options = *(const satu_batch_matmul_options *)op->options;
  p->batch_rank = out->rank - 2;
  p->batch = satu_dims_product(out, 0, p->batch_rank);
  p->rows = (size_t)out->dim[p->batch_rank];
  p->depth = (size_t)left->dim[matmul_column_axis(left, p->options.adj_x)];
  p->columns = columns;
  for (int axis = 0; axis < p->batch_rank; axis++) p->batch_dim[axis] = (size_t)out->dim[axis];
  matmul_batch_steps(left, out->rank, p->left_step);
  matmul_batch_steps(right, out->rank, p->right_step);
  p->right_type = right->type;
  p->output_type = out->type;
  for (size_t c = 0; c < scales; c++) p->right_scale[c] = satu_scale(right, c);
  if (op->family == SATU_DYNAMIC_RANGE) op->scratch_bytes = p->depth * (sizeof(float) + 1);
  if (out->type == SATU_FLOAT32 || out->type == SATU_INT32) return SATU_OK;
  p->left_zero = satu_zero_point(left, 0);
  p->right_zero = satu_zero_point(right, 0);
  p->output_zero = satu_zero_point(out, 0);
  p->multiplier = satu_product_multiplier(satu_scale(left, 0), satu_scale(right, 0), satu_scale(out, 0), false);
  return SATU_OK;
}

// A row or a column: element k is at first + k * stride.
typedef struct {
  const void *data;
  size_t first, stride;
  int32_t zero;
} matmul_line;

static float matmul_dot_floats(matmul_line a, matmul_line b, size_t depth) {
  float sum = 0;
  for (size_t k = 0; k < depth; k++)
    sum += ((const float *)a.data)[a.first + k * a.stride] * ((const float *)b.data)[b.first + k * b.stride];
  return sum;
}

SATU_SPECIALISED int64_t matmul_dot(satu_type a_type, matmul_line a, satu_type b_type, matmul_line b, size_t depth) {
  int64_t sum = 0; // At most 2^31 products below 2^32.
  for (size_t k = 0; k < depth; k++)
    sum += (int64_t)(satu_load_narrow(a_type, a.data, a.first + k * a.stride) - a.zero) *
           (satu_load_narrow(b_type, b.data, b.first + k * b.stride) - b.zero);
  return sum;
}

// Replaces a float row by its quantized form in `scratch`, and returns the scale.
static float matmul_quantize_row(const satu_batch_matmul_params *p, matmul_line *row, float *scratch) {
  for (size_t k = 0; k < p->depth; k++) scratch[k] = ((const float *)row->data)[row->first + k * row->stride];
  int8_t *stored = (int8_t *)(scratch + p->depth);
  const satu_row_quant quant = satu_quantize_row(scratch, p->depth, true, stored);
  *row = (matmul_line){.data = stored, .first = 0, .stride = 1, .zero = quant.zero};
  return quant.scale;
}

SATU_SPECIALISED void matmul_store_integer(satu_type type, const satu_batch_matmul_params *p, int64_t sum, void *out,
                                           size_t index) {
  if (p->output_type == SATU_INT32) {
    ((int32_t *)out)[index] = (int32_t)sum;
    return;
  }
  const int64_t limit = type == SATU_INT16 ? INT16_MAX : INT8_MAX;
  const int64_t scaled =
      type == SATU_INT16 ? satu_rescale_wide(sum, p->multiplier) : satu_rescale((int32_t)sum, p->multiplier);
  satu_store_narrow(type, out, index, (int32_t)satu_clamp(scaled + p->output_zero, -limit - 1, limit));
}

SATU_SPECIALISED void matmul_batch(satu_family family, const satu_batch_matmul_params *p, const satu_buffers *io) {
  const bool adj_x = p->options.adj_x, adj_y = p->options.adj_y;
  const satu_type right_type = family == SATU_INT16 ? p->right_type : SATU_INT8;
  size_t index = 0;
  for (size_t n = 0; n < p->batch; n++) {
    const size_t left = satu_batch_matmul_source(p, p->left_step, n) * p->rows * p->depth;
    const size_t right = satu_batch_matmul_source(p, p->right_step, n) * p->depth * p->columns;
    for (size_t r = 0; r < p->rows; r++) {
      matmul_line row = {.data = io->in[0],
                         .first = left + (adj_x ? r : r * p->depth),
                         .stride = adj_x ? p->rows : 1,
                         .zero = p->left_zero};
      const float row_scale = family == SATU_DYNAMIC_RANGE ? matmul_quantize_row(p, &row, io->scratch) : 1;
      for (size_t c = 0; c < p->columns; c++, index++) {
        const matmul_line column = {.data = io->in[1],
                                    .first = right + (adj_y ? c * p->depth : c),
                                    .stride = adj_y ? 1 : p->columns,
                                    .zero = p->right_zero};
        if (family == SATU_FLOAT32) {
          ((float *)io->out[0])[index] = matmul_dot_floats(row, column, p->depth);
          continue;
        }
        const satu_type type = family == SATU_INT16 ? SATU_INT16 : SATU_INT8;
        const int64_t sum = matmul_dot(type, row, right_type, column, p->depth);
        if (family == SATU_DYNAMIC_RANGE)
          ((float *)io->out[0])[index] = (float)(int32_t)sum * (row_scale * p->right_scale[c]);
        else
          matmul_store_integer(type, p, sum, io->out[0], index);
      }
    }
  }
}

SATU_SPECIALISED_RUN(satu_batch_matmul_run_f32, matmul_batch, SATU_FLOAT32)
SATU_SPECIALISED_RUN(satu_batch_matmul_run_i8, matmul_batch, SATU_INT8)
SATU_SPECIALISED_RUN(satu_batch_matmul_run_i16, matmul_batch, SATU_INT16)
SATU_SPECIALISED_RUN(satu_batch_matmul_run_hybrid, matmul_batch, SATU_DYNAMIC_RANGE)

#if SATU_ON_HOST
// Either way round, the right operand's matrices hold depth times columns.
static uint64_t matmul_multiply_adds(const satu_op_view *op) {
  const satu_operand *right = &op->in[1], *out = &op->out[0];
  const uint64_t rows = satu_elements(out) / (uint64_t)satu_max(satu_last_dim(out), 1);
  return right->rank < 2 ? 0 : rows * satu_dims_product(right, right->rank - 2, right->rank);
}
#endif

const satu_op_methods satu_batch_matmul = {.options = &matmul_layout,
                                           .infer = matmul_infer,
                                           .prepare = matmul_prepare,
                                           SATU_ON_HOSTS(.multiply_adds = matmul_multiply_adds)};
const satu_op_methods satu_batch_matmul_v2 = {.options = &matmul_v2_layout,
                                              .infer = matmul_infer,
                                              .prepare = matmul_prepare,
                                              SATU_ON_HOSTS(.multiply_adds = matmul_multiply_adds)};
