// Reductions over a sliding window with any number of axes: REDUCE_WINDOW, STABLEHLO_REDUCE_WINDOW and the 3-D pools.
//
// A window is a box, and the reductions are associative, so each axis is reduced in a pass of its own. A 3x3x3 window
// then costs 9 steps for each output and not 27.
#include <math.h>

#include "ops/control/body.h"
#include "ops/layout/elements.h"
#include "ops/nn/window.h"
#include "ops/work.h"

typedef struct {
  satu_body body;
  satu_vector sizes, strides, spacings, dilations, margins; // StableHLO's lists of int64.
} reduce_window_options;

typedef struct {
  satu_combiner combiner; // A sum stands for the mean.
  satu_padding padding;
  satu_window_axis_options axes[3];
} pool_3d_options;

static satu_status reduce_window_check(void *options, satu_error *err) {
  const satu_combiner combiner = ((const reduce_window_options *)options)->body.combiner;
  SATU_REQUIRE(combiner >= SATU_COMBINE_ADD && combiner <= SATU_COMBINE_ANY, err, "%d is not a reduce function",
               (int)combiner);
  return SATU_OK;
}

static const satu_option reduce_window_fields[] = {
    SATU_FIELD(reduce_window_options, body.combiner, INT32, 0, "reduce_function")};
static const satu_options_layout reduce_window_layout =
    SATU_LAYOUT(table, reduce_window_options, reduce_window_fields, reduce_window_check);

static const satu_option padded_window_fields[] = {
    SATU_FIELD(reduce_window_options, sizes, INT64S, 0, "window_dimensions"),
    SATU_FIELD(reduce_window_options, strides, INT64S, 1, "window_strides"),
    SATU_FIELD(reduce_window_options, spacings, INT64S, 2, "base_dilations"),
    SATU_FIELD(reduce_window_options, dilations, INT64S, 3, "window_dilations"),
    SATU_FIELD(reduce_window_options, margins, INT64S, 4, "padding"),
    SATU_FIELD(reduce_window_options, body.graph, SUBGRAPH, 5, "body_subgraph_index"),
};
static const satu_options_layout padded_window_layout =
    SATU_LAYOUT(reducer, reduce_window_options, padded_window_fields, reduce_window_check);
_Static_assert(sizeof(reduce_window_options) <= sizeof(satu_op_options), "options have a fixed room");

#define POOL_3D_AXIS(axis)                                                \
  SATU_KEY_ITEM(pool_3d_options, axes[axis].kernel, "ksize", (axis) + 1), \
      SATU_KEY_ITEM(pool_3d_options, axes[axis].stride, "strides", (axis) + 1)
static const satu_option pool_3d_fields[] = {SATU_KEY(pool_3d_options, combiner, INT32, "combiner"),
                                             SATU_KEY(pool_3d_options, padding, PADDING, "padding"), POOL_3D_AXIS(0),
                                             POOL_3D_AXIS(1), POOL_3D_AXIS(2)};
static const satu_options_layout pool_3d_layout = SATU_LAYOUT(map, pool_3d_options, pool_3d_fields, NULL);

// One pass, over a tensor of [outer, axis.in, inner]. Its elements stand `spacing` positions apart under the window,
// and the positions between them are padding.
typedef struct {
  size_t outer, inner;
  satu_window_axis axis;
  int32_t spacing;
} window_pass;
SATU_RECORD(window_pass, SATU_OF(size_t, outer, inner), SATU_OF(satu_window_axis, axis), SATU_OF(int32_t, spacing));

typedef struct {
  satu_type type;
  satu_combiner combiner;
  bool pools; // There is no initial value, and padding takes no part.
  int pass_count;
  size_t out_count, spare_bytes; // Passes alternate between two spares of that size in scratch.
  window_pass passes[SATU_MAX_RANK];
} reduce_window_params;
SATU_RECORD(reduce_window_params, SATU_OF(satu_type, type), SATU_OF(satu_combiner, combiner), SATU_OF(bool, pools),
            SATU_OF(int, pass_count), SATU_OF(size_t, out_count, spare_bytes), SATU_OF(window_pass, passes));

typedef struct {
  int64_t size, stride, spacing, dilation, before, after;
} window_extent;

static satu_status window_lay_out(window_extent e, int64_t in, window_pass *pass, satu_error *err) {
  const int64_t factors[] = {e.size, e.stride, e.spacing, e.dilation};
  for (size_t i = 0; i < SATU_COUNT(factors); i++)
    SATU_REQUIRE(factors[i] > 0 && factors[i] <= INT32_MAX, err, "a size, stride or dilation of the window is %lld",
                 (long long)factors[i]);
  SATU_REQUIRE(satu_clamp(e.before, -INT32_MAX, INT32_MAX) == e.before &&
                   satu_clamp(e.after, -INT32_MAX, INT32_MAX) == e.after,
               err, "a padding of %lld and %lld is too large", (long long)e.before, (long long)e.after);
  const int64_t padded = e.before + (in > 0 ? (in - 1) * e.spacing + 1 : 0) + e.after;
  const int64_t span = (e.size - 1) * e.dilation + 1, out = span > padded ? 0 : (padded - span) / e.stride + 1;
  SATU_REQUIRE(out <= INT32_MAX, err, "an axis of %lld outputs is too long", (long long)out);
  *pass = (window_pass){.spacing = (int32_t)e.spacing,
                        .axis = {.in = (int32_t)in,
                                 .out = (int32_t)out,
                                 .kernel = (int32_t)e.size,
                                 .stride = (int32_t)e.stride,
                                 .dilation = (int32_t)e.dilation,
                                 .pad = (int32_t)e.before}};
  return SATU_OK;
}

static satu_status window_from_inputs(const satu_op_view *op, size_t axis, window_pass *pass, satu_error *err) {
  static const char *const names[] = {"the window shape", "the stride list", "the dilation list"};
  for (int i = 0; i < 3; i++) {
    SATU_TRY(satu_expect_types(&op->in[2 + i], names[i], SATU_I32 | SATU_I64, err));
    SATU_TRY(satu_expect_elements(&op->in[2 + i], names[i], (size_t)op->in[0].rank, err));
  }
  const window_extent extent = {.size = satu_integer_at(&op->in[2], axis),
                                .stride = satu_integer_at(&op->in[3], axis),
                                .spacing = 1,
                                .dilation = satu_integer_at(&op->in[4], axis)};
  return window_lay_out(extent, op->in[0].dim[axis], pass, err);
}

static int64_t window_item(satu_vector list, size_t index, int64_t fallback) {
  return list.count == 0 ? fallback : satu_read_i64(list.data, index);
}

static satu_status window_from_options(const satu_op_view *op, size_t axis, window_pass *pass, satu_error *err) {
  const reduce_window_options *o = op->options;
  const size_t rank = (size_t)op->in[0].rank;
  const size_t counts[] = {o->strides.count, o->spacings.count, o->dilations.count, (o->margins.count + 1) / 2};
  for (size_t i = 0; i < SATU_COUNT(counts); i++)
    SATU_REQUIRE(o->sizes.count == rank && o->margins.count % 2 == 0 && (counts[i] == 0 || counts[i] == rank), err,
                 "its lists do not suit an input of shape %s", satu_shape_text(&op->in[0]).text);
  const window_extent extent = {.size = window_item(o->sizes, axis, 1),
                                .stride = window_item(o->strides, axis, 1),
                                .spacing = window_item(o->spacings, axis, 1),
                                .dilation = window_item(o->dilations, axis, 1),
                                .before = window_item(o->margins, 2 * axis, 0),
                                .after = window_item(o->margins, 2 * axis + 1, 0)};
  return window_lay_out(extent, op->in[0].dim[axis], pass, err);
}

static satu_status window_from_pool(const satu_op_view *op, size_t axis, window_pass *pass, satu_error *err) {
  const pool_3d_options *o = op->options;
  satu_window_axis_options options = {.stride = 1, .kernel = 1};
  if (axis >= 1 && axis <= 3) options = o->axes[axis - 1];
  options.dilation = pass->spacing = 1;
  return satu_window_over(&options, o->padding, op->in[0].dim[axis], options.kernel, &pass->axis, err);
}

// Passes that shrink the tensor go first, so that none makes more elements than the input or the output has.
static void window_order_passes(const satu_operand *x, const window_pass *per_axis, reduce_window_params *p) {
  satu_operand shape = *x;
  size_t made = 0;
  for (int grows = 0; grows < 2; grows++)
    for (int i = 0; i < x->rank; i++) {
      window_pass pass = per_axis[i];
      const satu_window_axis *a = &pass.axis;
      const bool idle = a->kernel == 1 && a->stride == 1 && a->pad == 0 && a->out == a->in && pass.spacing == 1;
      if (idle || (a->out > a->in) != grows) continue;
      pass.outer = satu_dims_product(&shape, 0, i);
      pass.inner = satu_dims_product(&shape, i + 1, shape.rank);
      p->passes[p->pass_count++] = pass;
      p->spare_bytes = satu_max_size(p->spare_bytes, satu_round_up(made, 16));
      shape.dim[i] = a->out;
      made = satu_bytes(&shape);
    }
}

static satu_status window_plan(const satu_op_view *op, satu_operand *out, reduce_window_params *p, satu_error *err) {
  const satu_operand *x = &op->in[0];
  const bool pools = op->op->id == SATU_OP_POOL_3D;
  window_pass per_axis[SATU_MAX_RANK] = {{0}};
  int64_t dims[SATU_MAX_RANK] = {0};
  for (int i = 0; i < x->rank; i++) {
    SATU_TRY((pools                                 ? window_from_pool
              : op->op->id == SATU_OP_REDUCE_WINDOW ? window_from_inputs
                                                    : window_from_options)(op, (size_t)i, &per_axis[i], err));
    dims[i] = per_axis[i].axis.out;
  }
  SATU_TRY(satu_set_shape(out, x->rank, dims, err));
  *p = (reduce_window_params){.type = x->type,
                              .combiner = pools ? ((const pool_3d_options *)op->options)->combiner
                                                : ((const reduce_window_options *)op->options)->body.combiner,
                              .pools = pools,
                              .out_count = satu_elements(out)};
  window_order_passes(x, per_axis, p);
  return SATU_OK;
}

static satu_status reduce_window_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  reduce_window_params p;
  if (op->op->id == SATU_OP_POOL_3D) {
    SATU_TRY(satu_expect_rank(x, "the input", 5, 5, err));
  } else {
    SATU_TRY(satu_expect_types(&op->in[1], "the initial value", SATU_SET(x->type), err));
    SATU_TRY(satu_expect_elements(&op->in[1], "the initial value", 1, err));
  }
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(x->type), err));
  SATU_TRY(window_plan(op, &op->out[0], &p, err));
  if (op->op->id == SATU_OP_REDUCE_WINDOW) return SATU_OK; // Like LiteRT's, it ignores scales.
  SATU_TRY(satu_expect_quantized_alike(x, "the input", &op->out[0], err));
  return satu_expect_combinable(p.combiner, x, err);
}

static satu_status reduce_window_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(reduce_window_params, p, op, 0, err);
  SATU_TRY(window_plan(op, &(satu_operand){0}, p, err));
  op->scratch_bytes = p->spare_bytes * (p->pass_count > 2 ? 2 : 1);
  return SATU_OK;
}

// The element that output `o` has under tap `k`, or -1 for padding.
static int64_t window_element(const window_pass *pass, int64_t o, int64_t k) {
  const int64_t at = o * pass->axis.stride + k * pass->axis.dilation - pass->axis.pad;
  if (pass->spacing == 1) return at >= 0 && at < pass->axis.in ? at : -1;
  return at >= 0 && at % pass->spacing == 0 && at / pass->spacing < pass->axis.in ? at / pass->spacing : -1;
}

// How many outputs from `o` on have under tap `k` either only padding, or elements that are a stride apart.
static int64_t window_stretch(const window_pass *pass, int64_t o, int64_t k) {
  const satu_window_axis *axis = &pass->axis;
  const int64_t at = o * axis->stride + k * axis->dilation - axis->pad, rest = axis->out - o;
  if (pass->spacing > 1) return 1;
  return at >= axis->in ? rest : satu_min(((at < 0 ? 0 : axis->in) - at - 1) / axis->stride + 1, rest);
}

// Folds tap `k` of `slabs` slabs into the output.
static void window_fold_tap(const reduce_window_params *p, const window_pass *pass, int64_t k, size_t slabs,
                            const uint8_t *from, const void *padding, uint8_t *to) {
  const satu_combiner combiner = k == 0 ? SATU_COMBINE_REPLACE : p->combiner;
  const size_t inner = pass->inner, line = inner * satu_type_size(p->type), stride = (size_t)pass->axis.stride;
  const size_t in = (size_t)pass->axis.in, out = (size_t)pass->axis.out;
  for (size_t o = 0, count; o < out; o += count) {
    count = (size_t)window_stretch(pass, (int64_t)o, k);
    const int64_t element = window_element(pass, (int64_t)o, k);
    satu_combine_block block = {.rows = slabs, .columns = count * inner, .to_row_step = out * inner, .to_step = 1};
    if (element < 0) {
      satu_combine(combiner, p->type, &block, padding, to + o * line);
    } else if (inner == 1 || stride == 1) {
      block.from_row_step = in * inner;
      block.from_step = stride;
      satu_combine(combiner, p->type, &block, from + (size_t)element * line, to + o * line);
    } else {
      block = (satu_combine_block){.rows = count,
                                   .columns = inner,
                                   .from_row_step = stride * inner,
                                   .from_step = 1,
                                   .to_row_step = inner,
                                   .to_step = 1};
      for (size_t slab = 0; slab < slabs; slab++)
        satu_combine(combiner, p->type, &block, from + (slab * in + (size_t)element) * line,
                     to + (slab * out + o) * line);
    }
  }
}

// See SATU_SHORT_SUM.
static void window_long_sums(const window_pass *pass, const float *from, float padding, float *to) {
  for (size_t slab = 0; slab < pass->outer; slab++, from += (size_t)pass->axis.in * pass->inner)
    for (int32_t o = 0; o < pass->axis.out; o++)
      for (size_t i = 0; i < pass->inner; i++) {
        double sum = 0;
        for (int32_t k = 0; k < pass->axis.kernel; k++) {
          const int64_t element = window_element(pass, o, k);
          sum += element < 0 ? padding : from[(size_t)element * pass->inner + i];
        }
        *to++ = (float)sum;
      }
}

static void window_average(const window_pass *pass, float *sums) {
  const satu_window_axis *axis = &pass->axis;
  const satu_combine_block block = {
      .rows = pass->outer, .columns = pass->inner, .to_row_step = (size_t)axis->out * pass->inner, .to_step = 1};
  for (int32_t o = 0; o < axis->out; o++) {
    const int64_t start = (int64_t)o * axis->stride - axis->pad;
    const float share = 1 / (float)(satu_min(start + axis->kernel, axis->in) - satu_max(start, 0));
    satu_combine(SATU_COMBINE_MUL, SATU_FLOAT32, &block, &share, sums + (size_t)o * pass->inner);
  }
}

static void window_run_pass(const reduce_window_params *p, const window_pass *pass, const uint8_t *from,
                            const void *padding, uint8_t *to) {
  enum { CACHED_BYTES = 16 << 10 };
  const size_t line = pass->inner * satu_type_size(p->type);
  const size_t in = (size_t)pass->axis.in * line, out = (size_t)pass->axis.out * line;
  const bool sums = p->combiner == SATU_COMBINE_ADD && p->type == SATU_FLOAT32;
  if (pass->outer == 0 || line == 0) return;
  if (sums && pass->axis.kernel > SATU_SHORT_SUM) {
    window_long_sums(pass, (const float *)from, *(const float *)padding, (float *)to);
  } else {
    const size_t together = satu_ceil_div(CACHED_BYTES, in + out);
    for (size_t slab = 0; slab < pass->outer; slab += together)
      for (int32_t k = 0; k < pass->axis.kernel; k++)
        window_fold_tap(p, pass, k, satu_min_size(pass->outer - slab, together), from + slab * in, padding,
                        to + slab * out);
  }
  if (sums && p->pools) window_average(pass, (float *)to);
}

satu_status satu_reduce_window_run(const void *params, const satu_buffers *io, satu_error *err) {
  static const satu_combine_block one = {.rows = 1, .columns = 1};
  const reduce_window_params *p = params;
  const size_t size = satu_type_size(p->type);
  const float neutral = p->combiner == SATU_COMBINE_ADD ? 0 : -INFINITY;
  _Alignas(double) satu_element padding = {{0}};
  memcpy(padding.bytes, p->pools ? &neutral : io->in[1], size);
  const uint8_t *from = io->in[0];
  if (p->pass_count == 0) memcpy(io->out[0], from, p->out_count * size);
  for (int i = 0; i < p->pass_count; i++) {
    uint8_t *to = i + 1 == p->pass_count ? io->out[0] : (uint8_t *)io->scratch + (size_t)(i % 2) * p->spare_bytes;
    window_run_pass(p, &p->passes[i], from, padding.bytes, to);
    from = to;
    // What the later passes take for padding has been through this one too.
    _Alignas(double) const satu_element tap = padding;
    for (int32_t k = 1; k < p->passes[i].axis.kernel && i + 1 < p->pass_count; k++)
      satu_combine(p->combiner, p->type, &one, tap.bytes, padding.bytes);
  }
  const satu_combine_block all = {.rows = 1, .columns = p->out_count, .to_step = 1};
  if (!p->pools) satu_combine(p->combiner, p->type, &all, io->in[1], io->out[0]);
  return SATU_OK;
}

#if SATU_ON_HOST
static double reduce_window_work(const satu_op_view *op) {
  reduce_window_params p;
  double work = 0;
  if (window_plan(op, &(satu_operand){0}, &p, NULL) != SATU_OK) return 0;
  for (const window_pass *pass = p.passes; pass < p.passes + p.pass_count; pass++)
    work += ((double)pass->outer * (double)pass->inner + 1) * pass->axis.out * pass->axis.kernel;
  return work;
}
#endif

#define WINDOW_METHODS(layout)                                                            \
  {                                                                                       \
    .options = &(layout), .infer = reduce_window_infer, .prepare = reduce_window_prepare, \
    SATU_ON_HOSTS(.work = reduce_window_work)                                             \
  }
const satu_op_methods satu_reduce_window = WINDOW_METHODS(reduce_window_layout);
const satu_op_methods satu_padded_reduce_window = WINDOW_METHODS(padded_window_layout);
const satu_op_methods satu_pool_3d = WINDOW_METHODS(pool_3d_layout);
