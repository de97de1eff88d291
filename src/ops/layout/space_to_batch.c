// SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND. Each position within a block (a phase) has its own part of the batch axis.
// The two are one copy in opposite directions, since the padding of one is the cropping of the other.
#include "ops/layout/pad.h"

typedef struct {
  ptrdiff_t block, before;          // `before` positions of padding precede the space tensor.
  ptrdiff_t size;                   // In the space tensor.
  ptrdiff_t space_step, batch_step; // In elements.
} batch_block_axis;
SATU_RECORD(batch_block_axis, SATU_OF(ptrdiff_t, block, before, size, space_step, batch_step));

typedef struct {
  satu_type type;
  bool to_batch;
  int axis_count;
  size_t phases, span, output_elements;
  size_t images;                      // The first axis of the space tensor,
  ptrdiff_t space_image, batch_image; // and the steps along the first axis of each.
  satu_element zero;
  batch_block_axis axes[SATU_MAX_RANK - 1];
} batch_block_params;
SATU_RECORD(batch_block_params, SATU_OF(satu_type, type), SATU_OF(bool, to_batch), SATU_OF(int, axis_count),
            SATU_OF(size_t, phases, span, output_elements, images), SATU_OF(ptrdiff_t, space_image, batch_image),
            SATU_OF(satu_element, zero), SATU_OF(batch_block_axis, axes));

static satu_status batch_block_check(const satu_op_view *op, const char *margins, int64_t *phases, satu_error *err) {
  const satu_operand *x = &op->in[0], *blocks = &op->in[1];
  const size_t count = satu_elements(blocks);
  SATU_TRY(satu_expect_passed_on(x, "the input", SATU_PLAIN, &op->out[0], err));
  SATU_TRY(satu_expect_list(blocks, "the block shape", count, err));
  SATU_REQUIRE(count < (size_t)x->rank, err, "blocks of %zu axes do not fit the input %s", count,
               satu_shape_text(x).text);
  *phases = 1;
  for (size_t i = 0; i < count; i++) {
    const int64_t block = satu_integer_at(blocks, i);
    SATU_REQUIRE(block > 0 && block <= INT32_MAX, err, "the block size %lld is outside 1 to %d", (long long)block,
                 INT32_MAX);
    *phases = satu_mul_saturated(*phases, block);
  }
  return satu_expect_margins(&op->in[2], margins, (int)count, err);
}

static satu_status space_to_batch_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  int64_t phases, dims[SATU_MAX_RANK];
  SATU_TRY(batch_block_check(op, "the padding", &phases, err));
  memcpy(dims, x->dim, sizeof dims);
  dims[0] = satu_mul_saturated(dims[0], phases);
  for (int i = 0; i < (int)satu_elements(&op->in[1]); i++) {
    const int64_t block = satu_integer_at(&op->in[1], (size_t)i);
    const int64_t padded = satu_margin_before(&op->in[2], i) + x->dim[i + 1] + satu_margin_after(&op->in[2], i);
    SATU_REQUIRE(padded % block == 0, err, "block size %lld does not divide axis %d, of size %lld with its padding",
                 (long long)block, i + 1, (long long)padded);
    dims[i + 1] = padded / block;
  }
  return satu_set_shape(&op->out[0], x->rank, dims, err);
}

static satu_status batch_to_space_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  int64_t phases, dims[SATU_MAX_RANK];
  SATU_TRY(batch_block_check(op, "the cropping", &phases, err));
  SATU_REQUIRE(x->dim[0] % phases == 0, err, "blocks of %lld positions do not divide the batch size %lld",
               (long long)phases, (long long)x->dim[0]);
  memcpy(dims, x->dim, sizeof dims);
  dims[0] /= phases;
  for (int i = 0; i < (int)satu_elements(&op->in[1]); i++) {
    const int64_t whole = x->dim[i + 1] * satu_integer_at(&op->in[1], (size_t)i);
    const int64_t cropped = satu_margin_before(&op->in[2], i) + satu_margin_after(&op->in[2], i);
    SATU_REQUIRE(cropped <= whole, err, "cannot crop %lld positions from axis %d, of size %lld", (long long)cropped,
                 i + 1, (long long)whole);
    dims[i + 1] = whole - cropped;
  }
  return satu_set_shape(&op->out[0], x->rank, dims, err);
}

static satu_status batch_block_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(batch_block_params, p, op, 0, err);
  p->to_batch = op->op->id == SATU_OP_SPACE_TO_BATCH_ND;
  const satu_operand *out = &op->out[0], *space = p->to_batch ? &op->in[0] : out,
                     *batch = p->to_batch ? out : &op->in[0];
  p->type = out->type;
  p->axis_count = (int)satu_elements(&op->in[1]);
  p->images = (size_t)space->dim[0];
  p->phases = (size_t)batch->dim[0] / p->images;
  p->span = (size_t)satu_axis_step(space, p->axis_count);
  p->output_elements = satu_elements(out);
  p->space_image = satu_axis_step(space, 0);
  p->batch_image = satu_axis_step(batch, 0);
  p->zero = satu_real_zero(out);
  for (int i = 0; i < p->axis_count; i++)
    p->axes[i] = (batch_block_axis){
        .block = (ptrdiff_t)satu_integer_at(&op->in[1], (size_t)i),
        .before = (ptrdiff_t)satu_margin_before(&op->in[2], i),
        .size = (ptrdiff_t)space->dim[i + 1],
        .space_step = satu_axis_step(space, i + 1),
        .batch_step = satu_axis_step(batch, i + 1),
    };
  if (p->phases == 1 && satu_same_shape(space, batch)) op->view_of = 0;
  return SATU_OK;
}

// Adds a loop and moves the start, given in elements of the space tensor and of the batch tensor.
static void batch_block_add(const batch_block_params *p, satu_strided *plan, size_t count, const ptrdiff_t start[2],
                            const ptrdiff_t step[2]) {
  const int from = p->to_batch ? 0 : 1;
  satu_strided_skip(plan, start[from], start[1 - from]);
  satu_strided_add(plan, count, step[from], step[1 - from]);
}

static satu_strided batch_block_phase_plan(const batch_block_params *p, size_t phase) {
  satu_strided plan = satu_strided_start(p->type);
  satu_strided_add(&plan, p->span, 1, 1);
  ptrdiff_t rest = (ptrdiff_t)phase;
  for (int i = p->axis_count - 1; i >= 0; rest /= p->axes[i--].block) {
    const batch_block_axis *axis = &p->axes[i];
    // Position k of the batch tensor is position k * block + shift of the space tensor.
    const int64_t block = axis->block, shift = rest % block - axis->before;
    const int64_t first = (block - 1 - shift) / block, space_first = first * block + shift;
    if (space_first >= axis->size) return (satu_strided){.run = 0};
    const int64_t count = (axis->size - space_first + block - 1) / block;
    batch_block_add(p, &plan, (size_t)count,
                    (ptrdiff_t[]){(ptrdiff_t)space_first * axis->space_step, (ptrdiff_t)first * axis->batch_step},
                    (ptrdiff_t[]){count > 1 ? axis->block * axis->space_step : 0, axis->batch_step});
  }
  batch_block_add(p, &plan, p->images, (ptrdiff_t[]){0, (ptrdiff_t)(phase * p->images) * p->batch_image},
                  (ptrdiff_t[]){p->space_image, p->batch_image});
  return plan;
}

satu_status satu_batch_block_run(const void *params, const satu_buffers *io, satu_error *err) {
  const batch_block_params *p = params;
  const bool padded = p->output_elements > p->images * (size_t)p->space_image;
  if (padded) satu_fill_elements(io->out[0], p->output_elements, p->zero.bytes, satu_type_size(p->type));
  for (size_t phase = 0; phase < p->phases; phase++) {
    const satu_strided plan = batch_block_phase_plan(p, phase);
    satu_strided_copy(&plan, io->in[0], io->out[0]);
  }
  return SATU_OK;
}

const satu_op_methods satu_space_to_batch = {.infer = space_to_batch_infer, .prepare = batch_block_prepare};
const satu_op_methods satu_batch_to_space = {.infer = batch_to_space_infer, .prepare = batch_block_prepare};
