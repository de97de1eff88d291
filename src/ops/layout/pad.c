// PAD, PADV2, STABLEHLO_PAD, MIRROR_PAD, DILATE and MATRIX_DIAG.
#include "ops/layout/pad.h"
#include "ops/describe.h"

satu_status satu_expect_margins(const satu_operand *margins, const char *what, int rows, satu_error *err) {
  SATU_TRY(satu_expect_types(margins, what, SATU_INDICES, err));
  SATU_TRY(satu_expect_shape(margins, what, 2, (int64_t[]){rows, 2}, err));
  for (int i = 0; i < 2 * rows; i++) {
    const int64_t amount = satu_integer_at(margins, (size_t)i);
    SATU_REQUIRE(amount >= 0 && amount <= INT32_MAX, err, "%s has the amount %lld, which is outside 0 to %d", what,
                 (long long)amount, INT32_MAX);
  }
  return SATU_OK;
}

static const satu_operand *pad_filler(const satu_op_view *op) {
  const int index = op->op->id == SATU_OP_STABLEHLO_PAD ? 1 : 2;
  return op->in_count > index && satu_present(&op->in[index]) ? &op->in[index] : NULL;
}

static satu_status pad_check_types(const satu_op_view *op, satu_error *err) {
  const satu_operand *filler = pad_filler(op), *out = &op->out[0];
  SATU_TRY(satu_expect_passed_on(&op->in[0], "the input", SATU_PLAIN, out, err));
  if (out->quant.count == 1 && (SATU_SET(out->type) & SATU_SCALABLE))
    SATU_TRY(satu_expect_quantized(out, "the output", err));
  if (!filler) return SATU_OK;
  SATU_TRY(satu_expect_passed_on(filler, "the padding value", SATU_PLAIN, out, err));
  return satu_expect_elements(filler, "the padding value", 1, err);
}

// Everything but the margins and the loops of the interior.
static void pad_start_params(satu_op_view *op, satu_pad_params *p) {
  const satu_operand *filler = pad_filler(op), *out = &op->out[0];
  p->elements = satu_elements(out);
  p->element_size = satu_type_size(out->type);
  p->value_input = filler && !filler->data ? (int)(filler - op->in) : 0;
  p->value = satu_real_zero(out);
  if (filler && filler->data) memcpy(p->value.bytes, filler->data, p->element_size);
  p->interior = satu_strided_start(out->type);
  if (p->elements == satu_elements(&op->in[0])) op->view_of = 0;
}

static satu_status pad_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0], *margins = &op->in[1];
  SATU_TRY(pad_check_types(op, err));
  SATU_TRY(satu_expect_margins(margins, "the padding", x->rank, err));
  int64_t dims[SATU_MAX_RANK] = {0};
  for (int i = 0; i < x->rank; i++)
    dims[i] = satu_margin_before(margins, i) + x->dim[i] + satu_margin_after(margins, i);
  return satu_set_shape(&op->out[0], x->rank, dims, err);
}

static void pad_fill_params(satu_op_view *op, satu_pad_params *p) {
  const satu_operand *x = &op->in[0], *out = &op->out[0];
  pad_start_params(op, p);
  for (int i = x->rank - 1; i >= 0; i--) {
    p->before[i] = (size_t)satu_margin_before(&op->in[1], i);
    p->after[i] = (size_t)satu_margin_after(&op->in[1], i);
    satu_strided_skip(&p->interior, 0, (ptrdiff_t)p->before[i] * satu_axis_step(out, i));
    satu_strided_add(&p->interior, (size_t)x->dim[i], satu_axis_step(x, i), satu_axis_step(out, i));
  }
}

static satu_status pad_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(satu_pad_params, p, op, 0, err);
  pad_fill_params(op, p);
  return SATU_OK;
}

satu_status satu_pad_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_pad_params *p = params;
  satu_fill_elements(io->out[0], p->elements, p->value_input ? io->in[p->value_input] : p->value.bytes,
                     p->element_size);
  satu_strided_copy(&p->interior, io->in[0], io->out[0]);
  return SATU_OK;
}

// STABLEHLO_PAD also puts padding between the elements, and a negative margin cuts off what lies there.
typedef struct {
  satu_vector before, after, between; // Of int64, for each axis.
} spread_pad_options;

static const satu_option spread_pad_fields[] = {
    SATU_FIELD(spread_pad_options, before, INT64S, 0, "edge_padding_low"),
    SATU_FIELD(spread_pad_options, after, INT64S, 1, "edge_padding_high"),
    SATU_FIELD(spread_pad_options, between, INT64S, 2, "interior_padding"),
};
static const satu_options_layout spread_pad_layout = SATU_LAYOUT(table, spread_pad_options, spread_pad_fields, NULL);

static satu_status spread_pad_infer(satu_op_view *op, satu_error *err) {
  const spread_pad_options *o = op->options;
  const satu_operand *x = &op->in[0];
  const size_t rank = (size_t)x->rank;
  SATU_TRY(pad_check_types(op, err));
  SATU_REQUIRE(o->before.count == rank && o->after.count == rank && o->between.count == rank, err,
               "its lists do not suit an input of shape %s", satu_shape_text(x).text);
  int64_t dims[SATU_MAX_RANK] = {0};
  for (size_t i = 0; i < rank; i++) {
    const int64_t amounts[] = {satu_read_i64(o->before.data, i), satu_read_i64(o->after.data, i),
                               satu_read_i64(o->between.data, i)};
    for (int k = 0; k < 3; k++)
      SATU_REQUIRE(amounts[k] >= (k < 2 ? -INT32_MAX : 0) && amounts[k] <= INT32_MAX, err,
                   "axis %zu has the padding %lld", i, (long long)amounts[k]);
    dims[i] = satu_max(amounts[0] + amounts[1] + x->dim[i] + satu_max(x->dim[i] - 1, 0) * amounts[2], 0);
  }
  return satu_set_shape(&op->out[0], x->rank, dims, err);
}

static satu_status spread_pad_prepare(satu_op_view *op, satu_error *err) {
  const spread_pad_options *o = op->options;
  const satu_operand *x = &op->in[0], *out = &op->out[0];
  SATU_NEW_PARAMS(satu_pad_params, p, op, 0, err);
  pad_start_params(op, p);
  op->view_of = -1; // As many elements may be cut off as are added.
  for (int i = x->rank - 1; i >= 0; i--) {
    const int64_t before = satu_read_i64(o->before.data, (size_t)i),
                  pitch = satu_read_i64(o->between.data, (size_t)i) + 1;
    const int64_t first = before < 0 ? (pitch - 1 - before) / pitch : 0, start = before + first * pitch;
    const int64_t count = satu_min(x->dim[i] - first, start < out->dim[i] ? (out->dim[i] - 1 - start) / pitch + 1 : 0);
    if (count > 0)
      satu_strided_skip(&p->interior, (ptrdiff_t)first * satu_axis_step(x, i),
                        (ptrdiff_t)start * satu_axis_step(out, i));
    satu_strided_add(&p->interior, (size_t)satu_max(count, 0), satu_axis_step(x, i),
                     (count > 1 ? (ptrdiff_t)pitch : 1) * satu_axis_step(out, i));
  }
  return SATU_OK;
}

static satu_status dilate_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_TRY(pad_check_types(op, err));
  SATU_TRY(satu_expect_list(&op->in[1], "the list of dilations", (size_t)x->rank, err));
  int64_t dims[SATU_MAX_RANK] = {0};
  for (int i = 0; i < x->rank; i++) {
    const int64_t dilation = satu_integer_at(&op->in[1], (size_t)i);
    SATU_REQUIRE(dilation > 0, err, "axis %d has the dilation %lld, which is not positive", i, (long long)dilation);
    dims[i] = x->dim[i] == 0 ? 0 : satu_add_saturated(satu_mul_saturated(x->dim[i] - 1, dilation), 1);
  }
  return satu_set_shape(&op->out[0], x->rank, dims, err);
}

static satu_status dilate_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_NEW_PARAMS(satu_pad_params, p, op, 0, err);
  pad_start_params(op, p);
  for (int i = x->rank - 1; i >= 0; i--) {
    const ptrdiff_t dilation = x->dim[i] > 1 ? (ptrdiff_t)satu_integer_at(&op->in[1], (size_t)i) : 1;
    satu_strided_add(&p->interior, (size_t)x->dim[i], satu_axis_step(x, i), dilation * satu_axis_step(&op->out[0], i));
  }
  return SATU_OK;
}

static satu_status matrix_diag_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_TRY(pad_check_types(op, err));
  SATU_TRY(satu_expect_rank(x, "the input", 1, SATU_MAX_RANK, err));
  int64_t dims[SATU_MAX_RANK + 1] = {0};
  memcpy(dims, x->dim, sizeof x->dim);
  dims[x->rank] = satu_last_dim(x);
  return satu_set_shape(&op->out[0], x->rank + 1, dims, err);
}

static satu_status matrix_diag_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  const ptrdiff_t side = (ptrdiff_t)satu_last_dim(x);
  SATU_NEW_PARAMS(satu_pad_params, p, op, 0, err);
  pad_start_params(op, p);
  satu_strided_add(&p->interior, (size_t)side, 1, side + 1);
  satu_strided_add(&p->interior, satu_dims_product(x, 0, x->rank - 1), side, side * side);
  return SATU_OK;
}

typedef struct {
  satu_pad_params pad;
  int rank;
  size_t dim[SATU_MAX_RANK];     // Of the input.
  ptrdiff_t step[SATU_MAX_RANK]; // Of the output.
  ptrdiff_t gap;                 // 1 if the mirror image leaves out the edge, else 0.
} mirror_pad_params;
SATU_RECORD(mirror_pad_params, SATU_OF(satu_pad_params, pad), SATU_OF(int, rank), SATU_OF(size_t, dim),
            SATU_OF(ptrdiff_t, step, gap));

// A reflection leaves out the element on the edge, which a symmetric copy repeats.
typedef enum { MIRROR_REFLECT, MIRROR_SYMMETRIC } mirror_mode;

typedef struct {
  mirror_mode mode;
} mirror_pad_options;

static satu_status mirror_pad_check(void *options, satu_error *err) {
  const mirror_pad_options *o = options;
  SATU_REQUIRE(o->mode == MIRROR_REFLECT || o->mode == MIRROR_SYMMETRIC, err, "%d is not a mirror mode", (int)o->mode);
  return SATU_OK;
}

static const satu_option mirror_pad_fields[] = {SATU_FIELD(mirror_pad_options, mode, INT8, 0, "mode")};
static const satu_options_layout mirror_pad_layout =
    SATU_LAYOUT(table, mirror_pad_options, mirror_pad_fields, mirror_pad_check);

static bool mirror_pad_reflects(const satu_op_view *op) {
  return ((const mirror_pad_options *)op->options)->mode == MIRROR_REFLECT;
}

static satu_status mirror_pad_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_TRY(pad_infer(op, err));
  for (int i = 0; i < x->rank; i++) {
    const int64_t amount = satu_max(satu_margin_before(&op->in[1], i), satu_margin_after(&op->in[1], i));
    SATU_REQUIRE(amount <= satu_max(x->dim[i] - mirror_pad_reflects(op), 0), err,
                 "axis %d of %s is too short to mirror %lld positions", i, satu_shape_text(x).text, (long long)amount);
  }
  return SATU_OK;
}

static satu_status mirror_pad_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(mirror_pad_params, p, op, 0, err);
  pad_fill_params(op, &p->pad);
  p->rank = op->in[0].rank;
  p->gap = mirror_pad_reflects(op);
  for (int i = 0; i < p->rank; i++) {
    p->dim[i] = (size_t)op->in[0].dim[i];
    p->step[i] = satu_axis_step(&op->out[0], i);
  }
  return SATU_OK;
}

// Copies `count` positions of an axis, backward from `from` and forward from `to`. The axes inside it are complete.
static void mirror_pad_margin(const mirror_pad_params *p, int axis, size_t count, ptrdiff_t from, ptrdiff_t to,
                              void *out) {
  const ptrdiff_t step = p->step[axis];
  satu_strided plan = satu_strided_start(p->pad.interior.type);
  satu_strided_add(&plan, (size_t)step, 1, 1);
  satu_strided_add(&plan, count, -step, step);
  satu_strided_skip(&plan, from * step, to * step);
  for (int i = axis - 1; i >= 0; i--) {
    const ptrdiff_t start = (ptrdiff_t)p->pad.before[i] * p->step[i];
    satu_strided_add(&plan, p->dim[i], p->step[i], p->step[i]);
    satu_strided_skip(&plan, start, start);
  }
  satu_strided_copy(&plan, out, out);
}

satu_status satu_mirror_pad_run(const void *params, const satu_buffers *io, satu_error *err) {
  const mirror_pad_params *p = params;
  satu_strided_copy(&p->pad.interior, io->in[0], io->out[0]);
  for (int i = p->rank - 1; i >= 0; i--) {
    const ptrdiff_t begin = (ptrdiff_t)p->pad.before[i], end = begin + (ptrdiff_t)p->dim[i];
    mirror_pad_margin(p, i, p->pad.before[i], 2 * begin - 1 + p->gap, 0, io->out[0]);
    mirror_pad_margin(p, i, p->pad.after[i], end - 1 - p->gap, end, io->out[0]);
  }
  return SATU_OK;
}

#if SATU_ON_HOST
static void mirror_pad_describe(const satu_op_view *op, satu_description *description) {
  satu_describe(description, "reflect", mirror_pad_reflects(op));
}
#endif

const satu_op_methods satu_pad = {.infer = pad_infer, .prepare = pad_prepare};
const satu_op_methods satu_spread_pad = {
    .options = &spread_pad_layout, .infer = spread_pad_infer, .prepare = spread_pad_prepare};
const satu_op_methods satu_dilate = {.infer = dilate_infer, .prepare = dilate_prepare};
const satu_op_methods satu_matrix_diag = {.infer = matrix_diag_infer, .prepare = matrix_diag_prepare};
const satu_op_methods satu_mirror_pad = {.options = &mirror_pad_layout,
                                         .infer = mirror_pad_infer,
                                         .prepare = mirror_pad_prepare,
                                         SATU_ON_HOSTS(.describe = mirror_pad_describe)};
