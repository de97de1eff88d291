// Resize and Upsample. The usual forms for pictures are satu's own operators. Any other goes one axis at a time, and
// gathers by indices and weights that are folded once the sizes are known.
#include <math.h>

#include "files/onnx/formula.h"

enum { SAMPLING_NEAREST, SAMPLING_LINEAR, SAMPLING_CUBIC };
enum {
  MAPPING_HALF,
  MAPPING_PYTORCH,
  MAPPING_CORNERS,
  MAPPING_ASYMMETRIC,
  MAPPING_SYMMETRIC,
  MAPPING_CROP,
  MAPPING_CENTRES
};
enum { ROUNDING_HALF_DOWN, ROUNDING_HALF_UP, ROUNDING_DOWN, ROUNDING_UP, ROUNDING_BY_SCALE };

typedef struct {
  onnx_value *in, *out, *scale; // Two sizes and a float. All are NULL for an axis that stays as it is.
  onnx_value *from, *to;        // The region that is cropped.
} onnx_stretch;

typedef struct {
  int sampling, mapping, rounding;
  bool antialias, excludes_outside, by_sizes;
  float cubic_a, outside;
  onnx_stretch axis[SATU_MAX_RANK];
} onnx_resize;

onnx_value *satu_onnx_sample(onnx_reader *r, onnx_value *x, int axis, onnx_value *indices, onnx_value *weights,
                             satu_op_id combine) {
  onnx_value *taps =
      satu_onnx_mul(r, satu_onnx_gather(r, x, indices, axis, 0), satu_onnx_trail(r, weights, x->rank - 1 - axis));
  return satu_onnx_reduce(r, combine, taps, 2U << axis, false);
}

onnx_value *satu_onnx_cubic_weights(onnx_reader *r, onnx_value *distance, float a) {
  onnx_value *d = distance, *square = satu_onnx_mul(r, d, d), *zero = satu_onnx_zero(r, d);
  onnx_value *near =
      satu_onnx_plus(r, satu_onnx_mul(r, satu_onnx_plus(r, satu_onnx_times(r, d, a + 2), -(a + 3)), square), 1);
  onnx_value *beyond = satu_onnx_plus(r, d, -2),
             *far = satu_onnx_times(r, satu_onnx_mul(r, satu_onnx_plus(r, d, -1), satu_onnx_mul(r, beyond, beyond)), a);
  return satu_onnx_select(r, satu_onnx_with(r, SATU_OP_LESS_EQUAL, d, 1), near,
                          satu_onnx_select(r, satu_onnx_with(r, SATU_OP_LESS, d, 2), far, zero));
}

// Where each output position lies in the input.
static onnx_value *onnx_source_positions(onnx_reader *r, int mapping, const onnx_stretch *s) {
  onnx_value *at = satu_onnx_real(r, satu_onnx_range(r, s->out)), *in = satu_onnx_real(r, s->in),
             *out = satu_onnx_real(r, s->out);
  onnx_value *several = satu_onnx_with(r, SATU_OP_GREATER, out, 1), *zero = satu_onnx_zero(r, at),
             *last = satu_onnx_plus(r, in, -1);
  onnx_value *centres = satu_onnx_div(r, satu_onnx_plus(r, at, 0.5), s->scale),
             *half = satu_onnx_plus(r, centres, -0.5);
  switch (mapping) {
    case MAPPING_HALF: return half;
    case MAPPING_PYTORCH: return satu_onnx_select(r, several, half, zero);
    case MAPPING_CORNERS:
      return satu_onnx_select(r, several, satu_onnx_div(r, satu_onnx_mul(r, at, last), satu_onnx_plus(r, out, -1)),
                              zero);
    case MAPPING_ASYMMETRIC: return satu_onnx_div(r, at, s->scale);
    case MAPPING_CENTRES: return centres;
    case MAPPING_SYMMETRIC:
      return satu_onnx_add(
          r, satu_onnx_div(r, satu_onnx_sub(r, at, satu_onnx_times(r, satu_onnx_plus(r, out, -1), 0.5)), s->scale),
          satu_onnx_times(r, last, 0.5));
    default: break;
  }
  onnx_value *along = satu_onnx_div(r, satu_onnx_mul(r, satu_onnx_mul(r, at, satu_onnx_sub(r, s->to, s->from)), last),
                                    satu_onnx_plus(r, out, -1));
  onnx_value *middle = satu_onnx_mul(r, satu_onnx_times(r, satu_onnx_add(r, s->from, s->to), 0.5), last);
  return satu_onnx_select(r, several, satu_onnx_add(r, satu_onnx_mul(r, s->from, last), along), middle);
}

static onnx_value *onnx_nearest_positions(onnx_reader *r, int rounding, onnx_value *at, onnx_value *scale) {
  onnx_value *down = satu_onnx_unary(r, SATU_OP_FLOOR, satu_onnx_plus(r, at, rounding == ROUNDING_HALF_UP ? 0.5 : 0));
  onnx_value *up = satu_onnx_unary(r, SATU_OP_CEIL, satu_onnx_plus(r, at, rounding == ROUNDING_HALF_DOWN ? -0.5 : 0));
  if (rounding == ROUNDING_BY_SCALE) return satu_onnx_select(r, satu_onnx_with(r, SATU_OP_LESS, scale, 1), up, down);
  return rounding == ROUNDING_HALF_UP || rounding == ROUNDING_DOWN ? down : up;
}

static onnx_value *onnx_interpolate(onnx_reader *r, const onnx_resize *z, onnx_value *x, int axis, onnx_value *at) {
  const onnx_stretch *s = &z->axis[axis];
  onnx_value *one = satu_onnx_number(r, SATU_FLOAT32, 1), *zero = satu_onnx_zero(r, one);
  onnx_value *sharpness = z->antialias ? satu_onnx_clamp(r, s->scale, NULL, one) : one;
  onnx_value *reach = satu_onnx_unary(
      r, SATU_OP_CEIL,
      satu_onnx_div(r, satu_onnx_number(r, SATU_FLOAT32, z->sampling == SAMPLING_CUBIC ? 2 : 1), sharpness));
  onnx_value *offsets = satu_onnx_sub(
      r, satu_onnx_real(r, satu_onnx_range(r, satu_onnx_cast(r, satu_onnx_times(r, reach, 2), SATU_INT32))),
      satu_onnx_plus(r, reach, -1));
  at = satu_onnx_trail(r, at, 1);
  onnx_value *taps = satu_onnx_add(r, satu_onnx_unary(r, SATU_OP_FLOOR, at), offsets);
  onnx_value *distance = satu_onnx_mul(r, satu_onnx_unary(r, SATU_OP_ABS, satu_onnx_sub(r, taps, at)), sharpness);
  onnx_value *weights = z->sampling == SAMPLING_CUBIC ? satu_onnx_cubic_weights(r, distance, z->cubic_a)
                                                      : satu_onnx_clamp(r, satu_onnx_minus(r, 1, distance), zero, NULL);
  onnx_value *inside = satu_onnx_clamp(r, taps, zero, satu_onnx_plus(r, satu_onnx_real(r, s->in), -1));
  if (z->excludes_outside)
    weights = satu_onnx_select(r, satu_onnx_binary(r, SATU_OP_EQUAL, inside, taps), weights, zero);
  if (z->excludes_outside || z->antialias)
    weights = satu_onnx_div(r, weights, satu_onnx_reduce(r, SATU_OP_SUM, weights, 2, true));
  return satu_onnx_sample(r, x, axis, satu_onnx_cast(r, inside, SATU_INT32), weights, SATU_OP_SUM);
}

static onnx_value *onnx_resize_axes(onnx_reader *r, const onnx_resize *z, onnx_value *x) {
  onnx_value *outside = NULL;
  for (int axis = x->rank - 1; axis >= 0 && satu_onnx_ok(r); axis--) {
    const onnx_stretch *s = &z->axis[axis];
    if (!s->in) continue;
    onnx_value *at = onnx_source_positions(r, z->mapping, s), *zero = satu_onnx_zero(r, at),
               *last = satu_onnx_plus(r, satu_onnx_real(r, s->in), -1);
    if (z->sampling == SAMPLING_NEAREST) {
      onnx_value *nearest = satu_onnx_clamp(r, onnx_nearest_positions(r, z->rounding, at, s->scale), zero, last);
      x = satu_onnx_gather(r, x, satu_onnx_cast(r, nearest, SATU_INT32), axis, 0);
    } else {
      x = onnx_interpolate(r, z, x, axis, at);
    }
    if (z->mapping != MAPPING_CROP) continue;
    onnx_value *off = satu_onnx_trail(r, satu_onnx_binary(r, SATU_OP_NOT_EQUAL, at, satu_onnx_clamp(r, at, zero, last)),
                                      x->rank - 1 - axis);
    outside = outside ? satu_onnx_binary(r, SATU_OP_LOGICAL_OR, outside, off) : off;
  }
  return outside ? satu_onnx_select(r, outside, satu_onnx_number(r, x->type, z->outside), x) : x;
}

// With one of satu's operators, if the two axes from `first` on are all that changes and it gives the same. Else NULL.
static onnx_value *onnx_resize_picture(onnx_reader *r, const onnx_resize *z, onnx_value *x, int first) {
  if (x->rank != 4 || z->axis[0].in || z->axis[first == 1 ? 3 : 1].in || z->antialias || z->sampling == SAMPLING_CUBIC)
    return NULL;
  bool whole_factors = true;
  onnx_value *sizes[2];
  for (int i = 0; i < 2; i++) {
    const onnx_stretch *s = &z->axis[first + i];
    float scale = 1;
    whole_factors &= !s->in || (satu_onnx_scalar(s->scale, &scale) && scale == floorf(scale));
    sizes[i] = s->in ? s->out : satu_onnx_size(r, x, first + i);
  }
  const bool corners = z->mapping == MAPPING_CORNERS, nearest = z->sampling == SAMPLING_NEAREST;
  const bool several = whole_factors || (satu_onnx_known(sizes[0], 0) > 1 && satu_onnx_known(sizes[1], 0) > 1);
  const bool half = z->mapping == MAPPING_HALF || (z->mapping == MAPPING_PYTORCH && several);
  const bool repeats =
      half ? z->rounding <= ROUNDING_HALF_UP : z->rounding == ROUNDING_DOWN || z->rounding == ROUNDING_BY_SCALE;
  if (!half && z->mapping != MAPPING_ASYMMETRIC && (nearest || !corners)) return NULL;
  if (nearest ? !whole_factors || !repeats : !whole_factors && !z->by_sizes && !corners) return NULL;
  x = first == 1 ? x : satu_onnx_pixels(r, x);
  satu_operand to = satu_onnx_like(x);
  for (int i = 0; i < 2; i++) to.dim[1 + i] = satu_max(satu_onnx_known(sizes[i], 0), ONNX_OPEN);
  onnx_value *y = satu_onnx_emit(r, nearest ? SATU_OP_RESIZE_NEAREST_NEIGHBOR : SATU_OP_RESIZE_BILINEAR,
                                 ONNX_SET({"align_corners", corners}, {"half_pixel_centers", half || nearest}), to,
                                 ONNX_LIST(x, satu_onnx_join(r, sizes, 2)));
  return first == 1 ? y : satu_onnx_planes(r, y, 4);
}

static onnx_value *onnx_unless_empty(onnx_value *x) { return x && satu_onnx_elements(x) != 0 ? x : NULL; }

// One scale for all the axes: the largest or the smallest of those that the sizes ask for.
static void onnx_keep_aspect(onnx_reader *r, onnx_resize *z, satu_op_id extreme) {
  onnx_value *scale = NULL;
  for (onnx_stretch *s = z->axis; s < z->axis + SATU_MAX_RANK; s++)
    if (s->in) scale = scale ? satu_onnx_binary(r, extreme, scale, s->scale) : s->scale;
  for (onnx_stretch *s = z->axis; s < z->axis + SATU_MAX_RANK; s++) {
    if (!s->in) continue;
    s->scale = scale;
    s->out = satu_onnx_cast(r, satu_onnx_plus(r, satu_onnx_mul(r, scale, satu_onnx_real(r, s->in)), 0.5), SATU_INT32);
  }
  z->by_sizes = false;
}

static void onnx_find_stretches(onnx_reader *r, const onnx_node *n, onnx_resize *z, onnx_value *scales,
                                onnx_value *sizes) {
  onnx_value *x = n->in[0], *region = z->mapping == MAPPING_CROP ? onnx_unless_empty(n->in[1]) : NULL;
  const onnx_integers axes = satu_onnx_ints(r, n, "axes");
  const int count = axes.count > 0 ? axes.count : x->rank,
            aspect = satu_onnx_choice(r, n, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
  const int64_t length = satu_onnx_elements(sizes ? sizes : scales);
  if (count > x->rank || (length != ONNX_OPEN && length != count))
    satu_onnx_invalid(r, "it needs %d scales or sizes", count);
  if (z->mapping == MAPPING_CROP && (!region || !sizes))
    satu_onnx_lack(r, "cropping is implemented with a region and sizes");
  for (int i = 0; i < count && satu_onnx_ok(r); i++) {
    const int axis = satu_onnx_axis(r, axes.count > 0 ? axes.at[i] : i, x->rank);
    onnx_stretch s = {.in = satu_onnx_size(r, x, axis)};
    s.out = sizes ? satu_onnx_item(r, satu_onnx_cast(r, sizes, SATU_INT32), i) : NULL;
    s.scale =
        sizes ? satu_onnx_div(r, satu_onnx_real(r, s.out), satu_onnx_real(r, s.in)) : satu_onnx_item(r, scales, i);
    if (!sizes) s.out = satu_onnx_cast(r, satu_onnx_mul(r, satu_onnx_real(r, s.in), s.scale), SATU_INT32);
    if (region)
      s.from = satu_onnx_real(r, satu_onnx_item(r, region, i)),
      s.to = satu_onnx_real(r, satu_onnx_item(r, region, count + i));
    float scale = 0;
    if (region || (sizes && aspect) || !satu_onnx_scalar(s.scale, &scale) || scale != 1) z->axis[axis] = s;
  }
  if (sizes && aspect) onnx_keep_aspect(r, z, aspect == 1 ? SATU_OP_MINIMUM : SATU_OP_MAXIMUM);
}

onnx_value *satu_onnx_read_resize(onnx_reader *r, onnx_node *n) {
  const bool old = n->opset < 11;
  onnx_value *x = n->in[0], *sizes = onnx_unless_empty(n->in[3]);
  onnx_value *scales =
      satu_onnx_has(r, n, "scales") ? satu_onnx_floats(r, n, "scales") : onnx_unless_empty(n->in[old ? 1 : 2]);
  ONNX_REQUIRE(r, scales || sizes, "it has neither scales nor sizes");
  const int mapping = satu_onnx_choice(r, n, "coordinate_transformation_mode",
                                       "half_pixel pytorch_half_pixel align_corners asymmetric half_pixel_symmetric "
                                       "tf_crop_and_resize tf_half_pixel_for_nn");
  const int rounding = satu_onnx_choice(r, n, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil");
  onnx_resize z = {.sampling = satu_onnx_choice(r, n, "mode", "nearest linear cubic"),
                   .mapping = old ? MAPPING_ASYMMETRIC : mapping,
                   .rounding = old ? ROUNDING_BY_SCALE : rounding,
                   .antialias = satu_onnx_int(r, n, "antialias", 0),
                   .excludes_outside = satu_onnx_int(r, n, "exclude_outside", 0),
                   .by_sizes = sizes,
                   .cubic_a = satu_onnx_float(r, n, "cubic_coeff_a", -0.75F),
                   .outside = satu_onnx_float(r, n, "extrapolation_value", 0)};
  if (z.sampling != SAMPLING_NEAREST && x->type != SATU_FLOAT32)
    return satu_onnx_lack(r, "it interpolates only floats");
  onnx_find_stretches(r, n, &z, scales, sizes);
  // Exporters copy an open batch into the sizes. It is taken to stay, and a reshape fails the run if it does not.
  onnx_value *batch =
      z.by_sizes && x->rank > 2 && z.axis[0].in && !z.axis[0].out->data && !z.axis[0].from ? z.axis[0].out : NULL;
  if (batch) z.axis[0].in = NULL;
  onnx_value *y = onnx_resize_picture(r, &z, x, 2);
  if (!y) y = onnx_resize_picture(r, &z, x, 1);
  if (!y) y = onnx_resize_axes(r, &z, x);
  if (!batch) return y;
  onnx_value *last = y->pixels ? y->pixels : y;
  satu_operand to = satu_onnx_like(last);
  last = satu_onnx_emit(r, SATU_OP_RESHAPE, NULL, to,
                        ONNX_LIST(last, satu_onnx_join(r, ONNX_LIST(batch, satu_onnx_sizes(r, last, 1, last->rank)))));
  return y->pixels ? satu_onnx_planes(r, last, y->rank) : last;
}
