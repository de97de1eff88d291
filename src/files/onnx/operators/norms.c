// The norms. They are spelled out, and the cpu backend runs those over the last axes as one step.
#include "files/onnx/formula.h"

typedef struct {
  onnx_value *unit, *mean, *inverse_deviation;
} onnx_normed;

static onnx_normed onnx_normalize(onnx_reader *r, onnx_value *x, unsigned axes, float epsilon, bool centres) {
  onnx_value *mean = centres ? satu_onnx_reduce(r, SATU_OP_MEAN, x, axes, true) : NULL,
             *centred = mean ? satu_onnx_sub(r, x, mean) : x;
  onnx_value *variance = satu_onnx_reduce(r, SATU_OP_MEAN, satu_onnx_mul(r, centred, centred), axes, true);
  onnx_value *factor = satu_onnx_unary(r, SATU_OP_RSQRT, satu_onnx_plus(r, variance, epsilon));
  return (onnx_normed){.unit = satu_onnx_mul(r, centred, factor), .mean = mean, .inverse_deviation = factor};
}

static onnx_value *onnx_affine(onnx_reader *r, onnx_value *x, onnx_value *gain, onnx_value *shift) {
  if (gain) x = satu_onnx_mul(r, x, gain);
  return shift ? satu_onnx_add(r, x, shift) : x;
}

static onnx_value *onnx_channel_affine(onnx_reader *r, onnx_value *x, onnx_value *gain, onnx_value *shift) {
  return onnx_affine(r, x, satu_onnx_trail(r, gain, x->rank - 2), satu_onnx_trail(r, shift, x->rank - 2));
}

// The variant says whether it subtracts the mean.
onnx_value *satu_onnx_read_layer_norm(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0];
  satu_onnx_ignore(r, n, "stash_type");
  const unsigned axes = satu_onnx_axes_from(x, satu_onnx_axis(r, satu_onnx_int(r, n, "axis", -1), x->rank));
  const onnx_normed normed = onnx_normalize(r, x, axes, satu_onnx_float(r, n, "epsilon", 1e-5F), n->op->variant);
  n->out[1] = normed.mean;
  n->out[n->op->variant ? 2 : 1] = normed.inverse_deviation;
  return onnx_affine(r, normed.unit, n->in[1], n->in[2]);
}

static onnx_value *onnx_last_axis_norm(onnx_reader *r, const onnx_node *n, onnx_value *x, bool centres,
                                       onnx_value *gain, onnx_value *shift) {
  const unsigned axes = 1U << satu_onnx_axis(r, -1, x->rank);
  return onnx_affine(r, onnx_normalize(r, x, axes, satu_onnx_float(r, n, "epsilon", 1e-12F), centres).unit, gain,
                     shift);
}

onnx_value *satu_onnx_read_skip_layer_norm(onnx_reader *r, onnx_node *n) {
  const bool centres = n->op->variant;
  onnx_value *bias = n->in[centres ? 4 : 3];
  n->out[3] = satu_onnx_add(r, bias ? satu_onnx_add(r, n->in[0], bias) : n->in[0], n->in[1]);
  return onnx_last_axis_norm(r, n, n->out[3], centres, n->in[2], centres ? n->in[3] : NULL);
}

// The variant is 1 for the quantized form, which has scales and zero points where the other has positions.
onnx_value *satu_onnx_read_embed_layer_norm(onnx_reader *r, onnx_node *n) {
  enum { IDS, SEGMENT_IDS, TABLES, MASK = 7, POSITION_IDS, SCALES = 8, ZEROS = 13 };
  enum { WORDS, POSITIONS, SEGMENTS, GAIN, SHIFT, PARTS };
  onnx_value **in = n->in, *parts[PARTS];
  const bool quantized = n->op->variant;
  satu_onnx_ignore(r, n, "mask_index_type");
  onnx_value *positions =
      !quantized && in[POSITION_IDS] ? in[POSITION_IDS] : satu_onnx_range(r, satu_onnx_size(r, in[IDS], 1));
  onnx_value *const rows[PARTS] = {in[IDS], positions, in[SEGMENT_IDS]};
  for (int i = 0; i < PARTS; i++) {
    parts[i] = in[TABLES + i];
    if (i == SEGMENTS && !rows[i]) parts[i] = NULL;
    if (i == SEGMENTS && !rows[i]) continue;
    ONNX_REQUIRE(r, parts[i] && (!quantized || (n->in_count > ZEROS + i && in[SCALES + i])),
                 "a table or its scale is missing");
    if (rows[i]) parts[i] = satu_onnx_gather(r, parts[i], rows[i], 0, 0);
    if (quantized) parts[i] = satu_onnx_dequantize(r, parts[i], in[SCALES + i], in[ZEROS + i], -1);
  }
  onnx_value *sum = satu_onnx_add(r, parts[WORDS], parts[POSITIONS]);
  n->out[1] = in[MASK] ? satu_onnx_reduce(r, SATU_OP_SUM, in[MASK], 2, false)
                       : satu_onnx_fill(r, satu_onnx_sizes(r, in[IDS], 0, 1), satu_onnx_index(r, 0));
  n->out[2] = parts[SEGMENTS] ? satu_onnx_add(r, sum, parts[SEGMENTS]) : sum;
  return onnx_last_axis_norm(r, n, n->out[2], true, parts[GAIN], parts[SHIFT]);
}

onnx_value *satu_onnx_read_batch_norm(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *mean = n->in[3], *variance = n->in[4];
  const float momentum = satu_onnx_float(r, n, "momentum", 0.9F);
  if (satu_onnx_int(r, n, "spatial", 1) != 1)
    return satu_onnx_lack(r, "statistics for each position are not implemented");
  if (satu_onnx_int(r, n, "training_mode", 0)) {
    const unsigned axes = satu_onnx_axes_from(x, 0) & ~2U;
    mean = satu_onnx_reduce(r, SATU_OP_MEAN, x, axes, false);
    onnx_value *centred = satu_onnx_sub(r, x, satu_onnx_trail(r, mean, x->rank - 2));
    variance = satu_onnx_reduce(r, SATU_OP_MEAN, satu_onnx_mul(r, centred, centred), axes, false);
    n->out[1] = satu_onnx_add(r, satu_onnx_times(r, n->in[3], momentum), satu_onnx_times(r, mean, 1 - momentum));
    n->out[2] = satu_onnx_add(r, satu_onnx_times(r, n->in[4], momentum), satu_onnx_times(r, variance, 1 - momentum));
  } else if (n->out_count > 1 && satu_onnx_wants(n, 1)) {
    return satu_onnx_lack(r, "training mode is implemented from opset 14 on");
  }
  onnx_value *gain = satu_onnx_div(
      r, n->in[1],
      satu_onnx_unary(r, SATU_OP_SQRT, satu_onnx_plus(r, variance, satu_onnx_float(r, n, "epsilon", 1e-5F))));
  return onnx_channel_affine(r, x, gain, satu_onnx_sub(r, n->in[2], satu_onnx_mul(r, mean, gain)));
}

onnx_value *satu_onnx_read_instance_norm(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0];
  ONNX_REQUIRE(r, x->rank >= 3, "the input has rank %d, but needs at least 3", x->rank);
  const float epsilon = satu_onnx_float(r, n, "epsilon", 1e-5F);
  if (x->pixels && x->pixels->rank == 4 && x->type == SATU_FLOAT32 && n->in[1]->data && n->in[2]->data)
    return satu_onnx_planes(r,
                            satu_onnx_emit(r, SATU_OP_INSTANCE_NORM, ONNX_SET({"epsilon", epsilon}),
                                           satu_onnx_like(x->pixels), ONNX_LIST(x->pixels, n->in[1], n->in[2])),
                            x->rank);
  const onnx_normed normed = onnx_normalize(r, x, satu_onnx_axes_from(x, 2), epsilon, true);
  return onnx_channel_affine(r, normed.unit, n->in[1], n->in[2]);
}

onnx_value *satu_onnx_read_group_norm(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *groups = satu_onnx_index(r, satu_onnx_int(r, n, "num_groups", 0));
  satu_onnx_ignore(r, n, "stash_type");
  ONNX_REQUIRE(r, x->rank >= 2 && satu_onnx_known(groups, 0) > 0, "it needs channels and a number of groups");
  onnx_value *rows =
      satu_onnx_reshape(r, x,
                        satu_onnx_join(r, ONNX_LIST(satu_onnx_size(r, x, 0), groups,
                                                    satu_onnx_div(r, satu_onnx_product(r, x, 1, x->rank), groups))));
  rows = onnx_normalize(r, rows, 1U << 2, satu_onnx_float(r, n, "epsilon", 1e-5F), true).unit;
  // Before opset 21 the gain and the shift are those of groups.
  if (n->opset < 21)
    return satu_onnx_reshape(r, onnx_channel_affine(r, rows, n->in[1], n->in[2]), satu_onnx_shape(r, x));
  return onnx_channel_affine(r, satu_onnx_reshape(r, rows, satu_onnx_shape(r, x)), n->in[1], n->in[2]);
}

onnx_value *satu_onnx_read_mean_variance_norm(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *list = satu_onnx_list(r, n, "axes", 1);
  const unsigned axes = list ? satu_onnx_known_axes(r, list, x->rank) : satu_onnx_axes_from(x, 0) & ~2U;
  return onnx_normalize(r, x, list && !axes ? satu_onnx_axes_from(x, 0) : axes, 1e-18F, true).unit;
}

onnx_value *satu_onnx_read_lp_norm(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0];
  const int64_t order = satu_onnx_int(r, n, "p", 2);
  const unsigned axes = 1U << satu_onnx_axis(r, satu_onnx_int(r, n, "axis", -1), x->rank);
  ONNX_REQUIRE(r, order == 1 || order == 2, "p is %lld, and not 1 or 2", (long long)order);
  onnx_value *norm = satu_onnx_reduce(
      r, SATU_OP_SUM, order == 1 ? satu_onnx_unary(r, SATU_OP_ABS, x) : satu_onnx_mul(r, x, x), axes, true);
  if (order == 2) norm = satu_onnx_unary(r, SATU_OP_SQRT, norm);
  return satu_onnx_div(
      r, x, satu_onnx_select(r, satu_onnx_with(r, SATU_OP_EQUAL, norm, 0), satu_onnx_number(r, x->type, 1), norm));
}

onnx_value *satu_onnx_read_local_norm(onnx_reader *r, onnx_node *n) {
  const int64_t size = satu_onnx_int(r, n, "size", 0), radius = size / 2;
  if (size % 2 != 1 || n->in[0]->rank != 4) return satu_onnx_lack(r, "it is implemented for odd sizes and a rank of 4");
  onnx_value *x = satu_onnx_pixels(r, n->in[0]);
  const double alpha = satu_onnx_float(r, n, "alpha", 1e-4F) / (double)size,
               beta = satu_onnx_float(r, n, "beta", 0.75F);
  onnx_value *y = satu_onnx_emit(r, SATU_OP_LOCAL_RESPONSE_NORMALIZATION,
                                 ONNX_SET({"radius", (double)radius}, {"bias", satu_onnx_float(r, n, "bias", 1)},
                                          {"alpha", alpha}, {"beta", beta}),
                                 satu_onnx_like(x), ONNX_LIST(x));
  return satu_onnx_planes(r, y, 4);
}
