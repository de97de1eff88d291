// Conv and ConvTranspose, in one to three dimensions.
#include "files/onnx/operators/window.h"
#include "ops/options.h"

static int64_t onnx_window_entry(onnx_reader *r, const onnx_node *n, const char *name, int index, int count,
                                 int64_t least) {
  enum { LARGEST = 1 << 24 };
  const onnx_integers list = satu_onnx_ints(r, n, name);
  if (list.count == 0) return least;
  if (list.count != count || list.at[index] < least || list.at[index] > LARGEST)
    satu_onnx_invalid(r, "its %s need %d numbers from %lld to %d", name, count, (long long)least, LARGEST);
  return satu_onnx_ok(r) ? list.at[index] : least;
}

onnx_window satu_onnx_window(onnx_reader *r, const onnx_node *n, const onnx_value *x, const onnx_value *filter) {
  onnx_window w = {.count = x->rank - 2,
                   .auto_pad = (onnx_auto_pad)satu_onnx_choice(r, n, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER")};
  if (w.count < 1 || (filter && filter->rank != x->rank))
    satu_onnx_invalid(r, "the ranks of its inputs do not suit it");
  if (w.count > ONNX_MOST_SPATIAL_AXES) satu_onnx_lack(r, "more than 3 spatial axes are not implemented");
  if (satu_onnx_ok(r) && filter && satu_onnx_elements(filter) == ONNX_OPEN)
    satu_onnx_need(r, "the shape of the filter");
  if (satu_onnx_ok(r) && filter && satu_onnx_elements(filter) == 0) satu_onnx_invalid(r, "the filter is empty");
  if (!satu_onnx_ok(r)) w.count = 1;
  for (int i = 0; i < w.count; i++) {
    onnx_window_axis *a = &w.axis[i];
    *a = (onnx_window_axis){.kernel = onnx_window_entry(r, n, "kernel_shape", i, w.count, 1),
                            .stride = onnx_window_entry(r, n, "strides", i, w.count, 1),
                            .dilation = onnx_window_entry(r, n, "dilations", i, w.count, 1),
                            .before = onnx_window_entry(r, n, "pads", i, 2 * w.count, 0),
                            .after = onnx_window_entry(r, n, "pads", w.count + i, 2 * w.count, 0)};
    if (filter && satu_onnx_ok(r)) a->kernel = filter->dim[2 + i];
    if (w.auto_pad != ONNX_PADS_GIVEN) a->before = a->after = 0;
  }
  return w;
}

void satu_onnx_lift(onnx_window *w) {
  if (w->count > 1) return;
  w->axis[w->count++] = w->axis[0];
  w->axis[0] = (onnx_window_axis){.kernel = 1, .stride = 1, .dilation = 1};
}

// All that SAME padding adds, or ONNX_OPEN.
static int64_t onnx_same_padding(const onnx_window_axis *a, int64_t size) {
  if (a->stride == 1 || satu_onnx_span(a) == 1) return satu_onnx_span(a) - 1;
  if (size == ONNX_OPEN) return ONNX_OPEN;
  return satu_max((size + a->stride - 1) / a->stride * a->stride - a->stride + satu_onnx_span(a) - size, 0);
}

bool satu_onnx_settle_pads(onnx_reader *r, const onnx_value *x, onnx_window *w) {
  bool same = true, pads = false;
  for (int i = 0; i < w->count; i++) {
    onnx_window_axis *a = &w->axis[i];
    const int64_t total = onnx_same_padding(a, satu_onnx_dim(x, 1 + i));
    if (w->auto_pad >= ONNX_PADS_UPPER && total != ONNX_OPEN) {
      a->before = (total + (w->auto_pad == ONNX_PADS_LOWER)) / 2;
      a->after = total - a->before;
    }
    same &=
        total == ONNX_OPEN ? w->auto_pad == ONNX_PADS_UPPER : a->before == total / 2 && a->before + a->after == total;
    pads |= total == ONNX_OPEN || total > 0;
  }
  return same && pads;
}

onnx_value *satu_onnx_pad_window(onnx_reader *r, onnx_value *x, const onnx_window *w, onnx_value *fill) {
  onnx_value *zero = satu_onnx_index(r, 0), *pairs[2 * (ONNX_MOST_SPATIAL_AXES + 2)] = {zero, zero};
  int count = 2;
  for (int i = 0; i < w->count; i++, count += 2) {
    const onnx_window_axis *a = &w->axis[i];
    pairs[count] = satu_onnx_index(r, a->before);
    pairs[count + 1] = satu_onnx_index(r, a->after);
    if (w->auto_pad < ONNX_PADS_UPPER || onnx_same_padding(a, satu_onnx_dim(x, 1 + i)) != ONNX_OPEN) continue;
    onnx_value *rest =
        satu_onnx_with(r, SATU_OP_FLOOR_MOD, satu_onnx_plus(r, satu_onnx_size(r, x, 1 + i), -1), (double)a->stride);
    onnx_value *total = satu_onnx_clamp(r, satu_onnx_minus(r, (double)satu_onnx_span(a) - 1, rest), zero, NULL);
    pairs[count] = satu_onnx_with(r, SATU_OP_FLOOR_DIV, satu_onnx_plus(r, total, w->auto_pad == ONNX_PADS_LOWER), 2);
    pairs[count + 1] = satu_onnx_sub(r, total, pairs[count]);
  }
  pairs[count] = pairs[count + 1] = zero;
  return satu_onnx_pad(r, x, fill ? SATU_OP_PADV2 : SATU_OP_PAD, satu_onnx_join(r, pairs, count + 2), fill);
}

satu_operand satu_onnx_window_result(onnx_reader *r, const onnx_value *x, const onnx_window *w, bool same) {
  satu_operand to = satu_onnx_result(r, x);
  for (int i = 0; i < w->count; i++) {
    const int64_t size = satu_onnx_dim(x, 1 + i), span = same ? 1 : satu_onnx_span(&w->axis[i]),
                  stride = w->axis[i].stride;
    if (size != ONNX_OPEN && size + stride < span) satu_onnx_invalid(r, "the window does not fit in the input");
    to.dim[1 + i] = size == ONNX_OPEN ? ONNX_OPEN : (size + stride - span) / stride;
  }
  return to;
}

// ---- Forwards. The filter is [out, in / groups, spatial axes]. ----

static onnx_value *onnx_convolve_volume(onnx_reader *r, onnx_value *x, onnx_value *filter, onnx_value *bias,
                                        const onnx_setting *settings, satu_operand to, int64_t groups) {
  if (x->quant.count > 0 || filter->quant.count > 0)
    return satu_onnx_lack(r, "it has no integer kernel in 3 dimensions");
  onnx_value **parts = satu_onnx_take_list(r, (size_t)groups);
  const int64_t in = satu_onnx_dim(filter, 1), out = to.dim[4] /= groups;
  for (int64_t g = 0; g < groups && satu_onnx_ok(r); g++) {
    onnx_value *own =
        satu_onnx_transpose(r, satu_onnx_slice(r, filter, 0, g * out, (g + 1) * out, 1), (int64_t[]){2, 3, 4, 1, 0});
    onnx_value *channels = groups == 1 ? x : satu_onnx_slice(r, x, 4, g * in, (g + 1) * in, 1);
    parts[g] =
        satu_onnx_emit(r, SATU_OP_CONV_3D, settings, to,
                       ONNX_LIST(channels, own, bias ? satu_onnx_slice(r, bias, 0, g * out, (g + 1) * out, 1) : NULL));
  }
  return satu_onnx_concat(r, 4, parts, (int)groups);
}

// Takes and yields pixels.
static onnx_value *onnx_convolve(onnx_reader *r, onnx_value *x, onnx_value *filter, onnx_value *bias, onnx_window w,
                                 int64_t groups) {
  const int64_t channels = satu_onnx_dim(filter, 0), depth = satu_onnx_dim(filter, 1);
  ONNX_REQUIRE(r,
               groups > 0 && channels % groups == 0 &&
                   (satu_onnx_dim(x, -1) == ONNX_OPEN || satu_onnx_dim(x, -1) == groups * depth),
               "the filter does not suit %lld groups and the input's channels", (long long)groups);
  const bool same = satu_onnx_settle_pads(r, x, &w);
  if (!same) x = satu_onnx_pad_window(r, x, &w, NULL);
  satu_operand to = satu_onnx_window_result(r, x, &w, same);
  to.dim[w.count + 1] = channels;
  const onnx_window_axis *across = &w.axis[w.count - 1], *down = &w.axis[w.count - 2];
  const bool depthwise = depth == 1 && groups > 1;
  const int64_t multiplier = channels / groups;
  const onnx_setting *settings =
      ONNX_SET({"padding", same ? SATU_PADDING_SAME : SATU_PADDING_VALID}, {"depth_multiplier", (double)multiplier},
               {"stride_w", (double)across->stride}, {"dilation_w_factor", (double)across->dilation},
               {"stride_h", (double)down->stride}, {"dilation_h_factor", (double)down->dilation},
               {"stride_d", (double)w.axis[0].stride}, {"dilation_d_factor", (double)w.axis[0].dilation});
  if (w.count == 3) return onnx_convolve_volume(r, x, filter, bias, settings, to, groups);
  filter = satu_onnx_transpose(r, filter, depthwise ? (int64_t[]){1, 2, 3, 0} : (int64_t[]){0, 2, 3, 1});
  // LiteRT wants a bias.
  if (!bias)
    bias = satu_onnx_fill(r, satu_onnx_vector(r, SATU_INT32, &channels, 1), satu_onnx_number(r, SATU_FLOAT32, 0));
  return satu_onnx_layer(r, depthwise ? SATU_OP_DEPTHWISE_CONV_2D : SATU_OP_CONV_2D, settings, to, 0,
                         ONNX_LIST(x, filter, bias));
}

onnx_value *satu_onnx_conv(onnx_reader *r, const onnx_node *n, onnx_value *x, onnx_value *filter, onnx_value *bias) {
  onnx_window w = satu_onnx_window(r, n, x, filter);
  if (w.count == 1) filter = satu_onnx_unsqueeze(r, filter, 2);
  satu_onnx_lift(&w);
  return satu_onnx_planes(r, onnx_convolve(r, satu_onnx_pixels(r, x), filter, bias, w, satu_onnx_int(r, n, "group", 1)),
                          x->rank);
}

onnx_value *satu_onnx_read_conv(onnx_reader *r, onnx_node *n) {
  return satu_onnx_conv(r, n, n->in[0], n->in[1], n->in[2]);
}

// ---- Transposed. The filter is [in, out / groups, spatial axes]. ----

// Puts stride - 1 zeros after each position.
static onnx_value *onnx_space_out(onnx_reader *r, onnx_value *x, int axis, int64_t stride) {
  if (stride == 1 || !satu_onnx_ok(r)) return x;
  int64_t pairs[2 * SATU_MAX_RANK] = {0};
  pairs[2 * axis + 3] = stride - 1;
  onnx_value *spaced = satu_onnx_pad(r, satu_onnx_unsqueeze(r, x, axis + 1), SATU_OP_PAD,
                                     satu_onnx_vector(r, SATU_INT32, pairs, 2 * x->rank + 2), NULL);
  onnx_value *size = satu_onnx_times(r, satu_onnx_size(r, x, axis), (double)stride);
  return satu_onnx_reshape(
      r, spaced,
      satu_onnx_join(r, ONNX_LIST(satu_onnx_sizes(r, x, 0, axis), size, satu_onnx_sizes(r, x, axis + 1, x->rank))));
}

// As a convolution of the spaced-out input with the filter turned over. `after` has taken in the output's padding.
static onnx_value *onnx_spread_and_convolve(onnx_reader *r, onnx_value *x, onnx_value *filter, onnx_value *bias,
                                            onnx_window w, int64_t groups) {
  onnx_value *count = satu_onnx_index(r, groups), *spatial = satu_onnx_sizes(r, filter, 2, filter->rank);
  onnx_value *in = satu_onnx_index(r, satu_onnx_dim(filter, 0) / groups), *out = satu_onnx_size(r, filter, 1);
  filter = satu_onnx_move(r, satu_onnx_reshape(r, filter, satu_onnx_join(r, ONNX_LIST(count, in, out, spatial))), 1, 2);
  filter = satu_onnx_reshape(r, filter, satu_onnx_join(r, ONNX_LIST(satu_onnx_mul(r, count, out), in, spatial)));
  for (int i = 0; i < w.count; i++) {
    onnx_window_axis *a = &w.axis[i];
    const int64_t before = satu_onnx_span(a) - 1 - a->before, after = satu_onnx_span(a) - a->stride - a->after;
    filter = satu_onnx_slice(r, filter, 2 + i, -1, -ONNX_END, -1);
    x = satu_onnx_slice(r, onnx_space_out(r, x, 1 + i, a->stride), 1 + i, satu_max(-before, 0),
                        after < 0 ? after : ONNX_END, 1);
    *a = (onnx_window_axis){.kernel = a->kernel,
                            .stride = 1,
                            .dilation = a->dilation,
                            .before = satu_max(before, 0),
                            .after = satu_max(after, 0)};
  }
  return onnx_convolve(r, x, filter, bias, w, groups);
}

static onnx_value *onnx_convolve_transposed(onnx_reader *r, onnx_value *x, onnx_value *filter, onnx_value *bias,
                                            onnx_window w) {

  bool same = true;
  for (const onnx_window_axis *a = w.axis; a < w.axis + 2; a++)
    same &= a->kernel >= a->stride && a->before + a->after == a->kernel - a->stride &&
            a->before == (a->kernel - a->stride) / 2;
  onnx_value *sizes[4] = {satu_onnx_size(r, x, 0), NULL, NULL, satu_onnx_size(r, filter, 1)};
  for (int i = 0; i < 2; i++) {
    const onnx_window_axis *a = &w.axis[i];
    const int64_t rest = same ? 0 : a->kernel - a->stride + satu_max(-a->after, 0);
    sizes[1 + i] = satu_onnx_plus(r, satu_onnx_times(r, satu_onnx_size(r, x, 1 + i), (double)a->stride), (double)rest);
  }
  satu_operand to = satu_onnx_result(r, x);
  for (int i = 0; i < 4; i++) to.dim[i] = satu_max(satu_onnx_known(sizes[i], 0), ONNX_OPEN);
  onnx_value *y = satu_onnx_layer(
      r, SATU_OP_TRANSPOSE_CONV,
      ONNX_SET({"padding", same ? SATU_PADDING_SAME : SATU_PADDING_VALID}, {"stride_h", (double)w.axis[0].stride},
               {"stride_w", (double)w.axis[1].stride}),
      to, 2, ONNX_LIST(satu_onnx_join(r, sizes, 4), satu_onnx_transpose(r, filter, (int64_t[]){1, 2, 3, 0}), x, bias));
  for (int i = 0; i < 2 && !same; i++)
    y = satu_onnx_slice(r, y, 1 + i, w.axis[i].before, w.axis[i].after > 0 ? -w.axis[i].after : ONNX_END, 1);
  return y;
}

onnx_value *satu_onnx_read_conv_transpose(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *filter = n->in[1];
  onnx_window w = satu_onnx_window(r, n, x, filter);
  const int64_t groups = satu_onnx_int(r, n, "group", 1);
  const onnx_integers shape = satu_onnx_ints(r, n, "output_shape");
  ONNX_REQUIRE(r, groups > 0 && satu_onnx_dim(filter, 0) % groups == 0, "the filter does not suit %lld groups",
               (long long)groups);
  ONNX_REQUIRE(r, shape.count == 0 || shape.count >= w.count, "its output shape is too short");
  bool plain = groups == 1 && w.count < 3;
  for (int i = 0; i < w.count; i++) {
    onnx_window_axis *a = &w.axis[i];
    const int64_t extra = onnx_window_entry(r, n, "output_padding", i, w.count, 0), size = x->dim[2 + i];
    int64_t total = satu_onnx_span(a) + extra - a->stride;
    if (shape.count > 0 && size == ONNX_OPEN) return satu_onnx_need(r, "with an output shape, the input's sizes");
    if (shape.count > 0) total += size * a->stride - satu_clamp(shape.at[shape.count - w.count + i], 0, INT32_MAX);
    if (shape.count > 0 || w.auto_pad >= ONNX_PADS_UPPER) {
      a->before = (satu_max(total, 0) + (w.auto_pad != ONNX_PADS_UPPER)) / 2;
      a->after = (shape.count > 0 ? total : satu_max(total, 0)) - a->before;
    }
    a->after -= extra;
    plain &= a->dilation == 1 && -a->after < a->stride;
  }
  w.auto_pad = ONNX_PADS_GIVEN;
  if (!plain && x->quant.count > 0) return satu_onnx_lack(r, "this form has no integer kernel");
  if (w.count == 1) filter = satu_onnx_unsqueeze(r, filter, 2);
  satu_onnx_lift(&w);
  onnx_value *y = plain ? onnx_convolve_transposed(r, satu_onnx_pixels(r, x), filter, n->in[2], w)
                        : onnx_spread_and_convolve(r, satu_onnx_pixels(r, x), filter, n->in[2], w, groups);
  return satu_onnx_planes(r, y, x->rank);
}

onnx_value *satu_onnx_read_fused_conv(onnx_reader *r, onnx_node *n) {
  static const satu_op_id activations[] = {SATU_OP_RELU, SATU_OP_LOGISTIC, SATU_OP_TANH};
  onnx_value *y = satu_onnx_read_conv(r, n);
  return satu_onnx_unary(r, activations[satu_onnx_choice(r, n, "activation", "Relu Sigmoid Tanh")],
                         n->in[3] ? satu_onnx_add(r, y, n->in[3]) : y);
}
