// The pools. What satu's 2-D pools cannot do is done one axis at a time, with a slice for each position in the window.
#include <math.h>

#include "files/onnx/operators/window.h"
#include "ops/options.h"
#include "ops/reduce/combine.h"

typedef struct {
  onnx_window stated; // With the pads that the node asks for.
  onnx_window window; // With those that rounding up adds, too.
  onnx_value *x;      // The pixels.
  int rank;
  bool same, by_slices;
} onnx_pool;

static onnx_pool onnx_begin_pool(onnx_reader *r, const onnx_node *n) {
  onnx_pool p = {.stated = satu_onnx_window(r, n, n->in[0], NULL)};
  p.rank = n->in[0]->rank;
  p.x = satu_onnx_pixels(r, n->in[0]);
  satu_onnx_lift(&p.stated);
  p.same = satu_onnx_settle_pads(r, p.x, &p.stated);
  p.window = p.stated;
  p.by_slices = p.window.count > 2 || !(p.x->type == SATU_FLOAT32 || p.x->quant.count > 0);
  const bool rounds_up = satu_onnx_int(r, n, "ceil_mode", 0) && p.window.auto_pad < ONNX_PADS_UPPER;
  for (int i = 0; i < p.window.count; i++) {
    onnx_window_axis *a = &p.window.axis[i];
    const int64_t size = satu_onnx_dim(p.x, 1 + i);
    p.by_slices |= a->dilation > 1;
    if (a->dilation > 1 && p.window.auto_pad >= ONNX_PADS_UPPER)
      satu_onnx_lack(r, "automatic pads with dilations are not implemented");
    if (!rounds_up || (size != ONNX_OPEN && (size + a->before + a->after - satu_onnx_span(a)) % a->stride == 0))
      continue;
    // This many more give the last, partial window, but none that starts in the padding.
    a->after = satu_max(a->after, satu_min(a->after + a->stride, satu_onnx_span(a)) - 1);
    p.same &= a->after == p.stated.axis[i].after;
  }
  p.same &= !p.by_slices;
  return p;
}

static onnx_value *onnx_end_pool(onnx_reader *r, const onnx_pool *p, onnx_value *y) {
  return satu_onnx_planes(r, y, p->rank);
}

// The element at position `k` of every window.
static onnx_value *onnx_window_slice(onnx_reader *r, onnx_value *x, const onnx_window *w, int axis, int64_t k) {
  const onnx_window_axis *a = &w->axis[axis];
  const int64_t left = (a->kernel - 1 - k) * a->dilation;
  return satu_onnx_slice(r, x, 1 + axis, k * a->dilation, left > 0 ? -left : ONNX_END, a->stride);
}

// Of an input that has its pads already, unless p->same.
static onnx_value *onnx_pool_padded(onnx_reader *r, const onnx_pool *p, satu_op_id id, onnx_value *x) {
  const onnx_window *w = &p->window;
  if (!p->by_slices) {
    satu_operand to = satu_onnx_window_result(r, x, w, p->same);
    to.quant = x->quant;
    return satu_onnx_emit(
        r, id,
        ONNX_SET({"padding", p->same ? SATU_PADDING_SAME : SATU_PADDING_VALID}, {"stride_h", (double)w->axis[0].stride},
                 {"filter_height", (double)w->axis[0].kernel}, {"stride_w", (double)w->axis[1].stride},
                 {"filter_width", (double)w->axis[1].kernel}),
        to, ONNX_LIST(x));
  }
  const bool averages = id == SATU_OP_AVERAGE_POOL_2D;
  if (averages && x->quant.count > 0) return satu_onnx_lack(r, "this form has no integer kernel");
  for (int axis = 0; axis < w->count; axis++) {
    onnx_value *y = onnx_window_slice(r, x, w, axis, 0);
    for (int64_t k = 1; k < w->axis[axis].kernel && satu_onnx_ok(r); k++)
      y = satu_onnx_binary(r, averages ? SATU_OP_ADD : SATU_OP_MAXIMUM, y, onnx_window_slice(r, x, w, axis, k));
    x = averages ? satu_onnx_times(r, y, 1 / (double)w->axis[axis].kernel) : y;
  }
  return x;
}

static onnx_value *onnx_lowest(onnx_reader *r, const onnx_value *x) {
  onnx_value *lowest = satu_onnx_number(r, x->type, -INFINITY);
  if (satu_onnx_ok(r)) lowest->quant = x->quant;
  return lowest;
}

// Where in the whole input each maximum is: the first, going along rows.
static onnx_value *onnx_pool_indices(onnx_reader *r, const onnx_node *n, const onnx_pool *p) {
  onnx_value *input = n->in[0], *at = satu_onnx_range(r, satu_onnx_product(r, input, 0, input->rank));
  int64_t order[SATU_MAX_RANK] = {0, 1};
  const bool by_columns = satu_onnx_int(r, n, "storage_order", 0);
  for (int i = 2; i < input->rank; i++) order[i] = by_columns ? input->rank + 1 - i : i;
  at =
      satu_onnx_transpose(r, satu_onnx_reshape(r, at, satu_onnx_shape(r, satu_onnx_transpose(r, input, order))), order);
  at = satu_onnx_pad_window(r, satu_onnx_pixels(r, at), &p->window, satu_onnx_index(r, -1));
  onnx_value *x = satu_onnx_pad_window(r, p->x, &p->window, onnx_lowest(r, p->x));
  for (int axis = p->window.count - 1; axis >= 0; axis--) {
    onnx_value *best = onnx_window_slice(r, x, &p->window, axis, 0),
               *where = onnx_window_slice(r, at, &p->window, axis, 0);
    for (int64_t k = 1; k < p->window.axis[axis].kernel && satu_onnx_ok(r); k++) {
      onnx_value *next = onnx_window_slice(r, x, &p->window, axis, k);
      onnx_value *wins = satu_onnx_binary(r, SATU_OP_LOGICAL_OR, satu_onnx_binary(r, SATU_OP_GREATER, next, best),
                                          satu_onnx_with(r, SATU_OP_LESS, where, 0));
      where = satu_onnx_select(r, wins, onnx_window_slice(r, at, &p->window, axis, k), where);
      best = satu_onnx_select(r, wins, next, best);
    }
    x = best;
    at = where;
  }
  return satu_onnx_cast(r, onnx_end_pool(r, p, at), SATU_INT64);
}

onnx_value *satu_onnx_read_max_pool(onnx_reader *r, onnx_node *n) {
  const onnx_pool p = onnx_begin_pool(r, n);
  satu_onnx_ignore(r, n, "storage_order");
  if (satu_onnx_wants(n, 1)) n->out[1] = onnx_pool_indices(r, n, &p);
  onnx_value *x = p.same ? p.x : satu_onnx_pad_window(r, p.x, &p.window, onnx_lowest(r, p.x));
  return onnx_end_pool(r, &p, onnx_pool_padded(r, &p, SATU_OP_MAX_POOL_2D, x));
}

onnx_value *satu_onnx_read_average_pool(onnx_reader *r, onnx_node *n) {
  onnx_pool p = onnx_begin_pool(r, n);
  const bool counts_pads = satu_onnx_int(r, n, "count_include_pad", 0);
  p.same &= !counts_pads;
  onnx_value *x = p.same ? p.x : satu_onnx_pad_window(r, p.x, &p.window, NULL);
  onnx_value *y = onnx_pool_padded(r, &p, SATU_OP_AVERAGE_POOL_2D, x);
  if (x == p.x || (counts_pads && memcmp(p.stated.axis, p.window.axis, sizeof p.window.axis) == 0))
    return onnx_end_pool(r, &p, y);
  // The pads that do not count have thinned each mean, as they do that of ones.
  if (x->quant.count > 0) return satu_onnx_lack(r, "this form has no integer kernel");
  onnx_value *one = satu_onnx_number(r, x->type, 1), *single = satu_onnx_index(r, 1);
  onnx_value *ones =
      satu_onnx_fill(r, satu_onnx_join(r, ONNX_LIST(single, satu_onnx_sizes(r, p.x, 1, p.x->rank - 1), single)), one);
  onnx_window rest = p.window;
  for (int i = 0; i < rest.count && counts_pads; i++) {
    rest.axis[i].before = 0;
    rest.axis[i].after -= p.stated.axis[i].after;
  }
  if (counts_pads) ones = satu_onnx_pad_window(r, ones, &p.stated, one);
  onnx_value *shares = onnx_pool_padded(r, &p, SATU_OP_AVERAGE_POOL_2D, satu_onnx_pad_window(r, ones, &rest, NULL));
  return onnx_end_pool(r, &p, satu_onnx_div(r, y, shares));
}

static onnx_value *onnx_raised(onnx_reader *r, const onnx_node *n, onnx_value *x) {
  return satu_onnx_with(r, SATU_OP_POW, satu_onnx_unary(r, SATU_OP_ABS, x), (double)satu_onnx_int(r, n, "p", 2));
}

onnx_value *satu_onnx_read_lp_pool(onnx_reader *r, onnx_node *n) {
  onnx_pool p = onnx_begin_pool(r, n);
  p.same = false;
  onnx_value *y = onnx_pool_padded(r, &p, SATU_OP_AVERAGE_POOL_2D,
                                   satu_onnx_pad_window(r, onnx_raised(r, n, p.x), &p.window, NULL));
  for (int i = 0; i < p.window.count; i++) y = satu_onnx_times(r, y, (double)p.window.axis[i].kernel);
  return onnx_end_pool(r, &p, satu_onnx_with(r, SATU_OP_POW, y, 1 / (double)satu_onnx_int(r, n, "p", 2)));
}

onnx_value *satu_onnx_read_global_pool(onnx_reader *r, onnx_node *n) {
  return satu_onnx_reduce(r, (satu_op_id)n->op->variant, n->in[0], satu_onnx_axes_from(n->in[0], 2), true);
}

onnx_value *satu_onnx_read_global_lp_pool(onnx_reader *r, onnx_node *n) {
  onnx_value *sum =
      satu_onnx_reduce(r, SATU_OP_SUM, onnx_raised(r, n, n->in[0]), satu_onnx_axes_from(n->in[0], 2), true);
  return satu_onnx_with(r, SATU_OP_POW, sum, 1 / (double)satu_onnx_int(r, n, "p", 2));
}

onnx_value *satu_onnx_read_max_unpool(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *sizes[1 + ONNX_MOST_SPATIAL_AXES] = {satu_onnx_sizes(r, x, 0, 2)};
  const onnx_window w = satu_onnx_window(r, n, x, NULL);
  for (int i = 0; i < w.count; i++) {
    const onnx_window_axis *a = &w.axis[i];
    sizes[1 + i] = satu_onnx_plus(r, satu_onnx_times(r, satu_onnx_size(r, x, 2 + i), (double)a->stride),
                                  (double)(a->kernel - a->stride - a->before - a->after));
  }
  onnx_value *shape = n->in[2] ? satu_onnx_narrow(r, n->in[2]) : satu_onnx_join(r, sizes, 1 + w.count);
  onnx_value *zeros = satu_onnx_flatten(r, satu_onnx_fill(r, shape, satu_onnx_zero(r, x)));
  return satu_onnx_reshape(r,
                           satu_onnx_scatter(r, zeros, satu_onnx_trail(r, satu_onnx_flatten(r, n->in[1]), 1),
                                             satu_onnx_flatten(r, x), SATU_COMBINE_REPLACE),
                           shape);
}
