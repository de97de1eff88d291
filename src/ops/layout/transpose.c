// TRANSPOSE, and the two operators that are a transpose between two reshapes: SPACE_TO_DEPTH and DEPTH_TO_SPACE.
#include "ops/layout/strided.h"

static satu_status transpose_plan(satu_op_view *op, satu_strided *plan, satu_error *err) {
  const satu_operand *x = &op->in[0], *order = &op->in[1];
  SATU_TRY(satu_expect_list(order, "the permutation", (size_t)x->rank, err));
  int64_t dims[SATU_MAX_RANK] = {0};
  unsigned seen = 0;
  for (int i = x->rank - 1; i >= 0; i--) {
    int axis;
    SATU_TRY(satu_resolve_axis(satu_integer_at(order, (size_t)i), x->rank, &axis, err));
    SATU_REQUIRE(!(seen >> axis & 1), err, "the permutation names axis %d twice", axis);
    seen |= 1U << axis;
    dims[i] = x->dim[axis];
    satu_strided_add_dense(plan, (size_t)dims[i], satu_axis_step(x, axis));
  }
  return satu_set_shape(&op->out[0], x->rank, dims, err);
}

typedef struct {
  int32_t size;
} depth_block_options;

static satu_status depth_block_check(void *options, satu_error *err) {
  const depth_block_options *o = options;
  SATU_REQUIRE(o->size > 0, err, "the block size %d is not positive", o->size);
  return SATU_OK;
}

static const satu_option depth_block_fields[] = {SATU_FIELD(depth_block_options, size, INT32, 0, "block_size")};
static const satu_options_layout depth_block_layout =
    SATU_LAYOUT(table, depth_block_options, depth_block_fields, depth_block_check);

// Reads the input as [rest, outer, inner, span], and exchanges the two axes in the middle.
static void depth_block_exchange(const satu_operand *x, size_t outer, size_t inner, size_t span, satu_strided *plan) {
  satu_strided_add_dense(plan, span, 1);
  satu_strided_add_dense(plan, outer, (ptrdiff_t)(inner * span));
  satu_strided_add_dense(plan, inner, (ptrdiff_t)span);
  const size_t slab = outer * inner * span;
  satu_strided_add_dense(plan, slab == 0 ? 0 : satu_elements(x) / slab, (ptrdiff_t)slab);
}

static satu_status space_to_depth_plan(satu_op_view *op, satu_strided *plan, satu_error *err) {
  const satu_operand *x = &op->in[0];
  const int64_t block = ((const depth_block_options *)op->options)->size;
  SATU_TRY(satu_expect_rank(x, "the input", 4, 4, err));
  const int64_t height = x->dim[1], width = x->dim[2];
  SATU_REQUIRE(height % block == 0 && width % block == 0, err, "block size %lld does not divide %lldx%lld",
               (long long)block, (long long)height, (long long)width);
  const int64_t dims[] = {x->dim[0], height / block, width / block, satu_mul_saturated(x->dim[3], block * block)};
  SATU_TRY(satu_set_shape(&op->out[0], 4, dims, err));
  depth_block_exchange(x, (size_t)block, (size_t)dims[2], (size_t)(block * x->dim[3]), plan);
  return SATU_OK;
}

static satu_status depth_to_space_plan(satu_op_view *op, satu_strided *plan, satu_error *err) {
  const satu_operand *x = &op->in[0];
  const int64_t block = ((const depth_block_options *)op->options)->size;
  SATU_TRY(satu_expect_rank(x, "the input", 4, 4, err));
  SATU_REQUIRE(x->dim[3] % (block * block) == 0, err, "the square of block size %lld does not divide %lld channels",
               (long long)block, (long long)x->dim[3]);
  const int64_t dims[] = {x->dim[0], x->dim[1] * block, x->dim[2] * block, x->dim[3] / (block * block)};
  SATU_TRY(satu_set_shape(&op->out[0], 4, dims, err));
  depth_block_exchange(x, (size_t)x->dim[2], (size_t)block, (size_t)(block * dims[3]), plan);
  return SATU_OK;
}

SATU_REARRANGEMENT(transpose, NULL);
SATU_REARRANGEMENT(space_to_depth, &depth_block_layout);
SATU_REARRANGEMENT(depth_to_space, &depth_block_layout);
