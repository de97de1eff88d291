// Which element-wise kernel does an operator, and with what constants.
#include <math.h>

#include "backends/cpu/lower/epilogue.h"
#include "backends/cpu/weights/rescaling.h"
#include "ops/binary/binary.h"
#include "ops/unary/bucketize.h"
#include "ops/unary/unary.h"

// SATU_MAP_COUNT if there is none.
static satu_map_kind map_float_kind(satu_op_id id, int side) {
  switch (id) {
    case SATU_OP_ADD:
    case SATU_OP_ADD_V2: return SATU_MAP_ADD;
    case SATU_OP_SUB: return side == 0 ? SATU_MAP_SUB : SATU_MAP_SUB_FROM;
    case SATU_OP_MUL: return SATU_MAP_MUL;
    case SATU_OP_DIV: return side == 0 ? SATU_MAP_DIV : SATU_MAP_DIV_INTO;
    case SATU_OP_MAXIMUM: return SATU_MAP_MAX;
    case SATU_OP_MINIMUM: return SATU_MAP_MIN;
    case SATU_OP_SQUARED_DIFFERENCE: return SATU_MAP_SQUARED_DIFFERENCE;
    case SATU_OP_PRELU: return side == 0 ? SATU_MAP_PRELU : SATU_MAP_COUNT;
    case SATU_OP_CLAMP_GRADIENT: return side == 0 ? SATU_MAP_MASK : SATU_MAP_COUNT;
    case SATU_OP_RELU:
    case SATU_OP_RELU6:
    case SATU_OP_RELU_N1_TO_1:
    case SATU_OP_RELU_0_TO_1: return SATU_MAP_CLAMP;
    case SATU_OP_LEAKY_RELU: return SATU_MAP_LEAKY_RELU;
    case SATU_OP_HARD_SWISH: return SATU_MAP_HARD_SWISH;
    case SATU_OP_SWISH: return SATU_MAP_SWISH;
    case SATU_OP_LOGISTIC: return SATU_MAP_LOGISTIC;
    case SATU_OP_TANH: return SATU_MAP_TANH;
    case SATU_OP_GELU: return SATU_MAP_GELU;
    case SATU_OP_EXP: return SATU_MAP_EXP;
    case SATU_OP_SQUARE: return SATU_MAP_SQUARE;
    case SATU_OP_LOG: return SATU_MAP_LOG;
    case SATU_OP_POW: return side == 0 ? SATU_MAP_SQUARE : SATU_MAP_COUNT; // Or the cube.
    case SATU_OP_SQRT: return SATU_MAP_SQRT;
    case SATU_OP_RSQRT: return SATU_MAP_RSQRT;
    case SATU_OP_ABS: return SATU_MAP_ABS;
    case SATU_OP_NEG: return SATU_MAP_NEG;
    case SATU_OP_SIN: return SATU_MAP_SIN;
    case SATU_OP_COS: return SATU_MAP_COS;
    case SATU_OP_ATAN2: return side == 0 ? SATU_MAP_ATAN2 : SATU_MAP_COUNT;
    case SATU_OP_FLOOR: return SATU_MAP_FLOOR;
    case SATU_OP_CEIL: return SATU_MAP_CEIL;
    case SATU_OP_ROUND: return SATU_MAP_ROUND;
    case SATU_OP_QUANTIZE: return SATU_MAP_QUANTIZE;
    default: return SATU_MAP_COUNT;
  }
}

static satu_map_kind map_int32_kind(satu_op_id id, int side) {
  switch (id) {
    case SATU_OP_ADD: return SATU_MAP_ADD_INT32;
    case SATU_OP_SUB: return side == 0 ? SATU_MAP_SUB_INT32 : SATU_MAP_SUB_FROM_INT32;
    case SATU_OP_MUL: return SATU_MAP_MUL_INT32;
    case SATU_OP_MAXIMUM: return SATU_MAP_MAX_INT32;
    case SATU_OP_MINIMUM: return SATU_MAP_MIN_INT32;
    default: return SATU_MAP_COUNT;
  }
}

static satu_map_kind map_cast_kind(satu_type from, satu_type to) {
  if (to == SATU_INT32 && from == SATU_FLOAT32) return SATU_MAP_FLOAT_TO_INT32;
  if (to == SATU_INT32 && from == SATU_BOOL) return SATU_MAP_BOOL_TO_INT32;
  if (to == SATU_FLOAT32 && from == SATU_INT32) return SATU_MAP_INT32_TO_FLOAT;
  if (to == SATU_FLOAT32 && from == SATU_UINT8) return SATU_MAP_UINT8_TO_FLOAT;
  return to == SATU_FLOAT32 && from == SATU_BOOL ? SATU_MAP_BOOL_TO_FLOAT : SATU_MAP_COUNT;
}

// QUANTIZE and the RELU family have the same slope on both sides.
static bool map_rescales_int16(const satu_op *op) { return op->id == SATU_OP_QUANTIZE || op->methods == &satu_relu_op; }

uint32_t satu_map_families(satu_op_id id) {
  if (id >= SATU_OP_COUNT) return 0;
  const satu_op *op = satu_op_get(id);
  if (op->methods == &satu_compare_op) return SATU_F32 | SATU_I32;
  if (id == SATU_OP_LOGICAL_AND || id == SATU_OP_LOGICAL_OR) return SATU_B8;
  if (id == SATU_OP_CAST) return SATU_F32 | SATU_I32 | SATU_B8 | SATU_I8 | SATU_U8;
  if (id == SATU_OP_BUCKETIZE) return SATU_F32;
  const bool arithmetic = id == SATU_OP_ADD || id == SATU_OP_SUB || id == SATU_OP_MUL;
  // Any operator of one byte is a table.
  const bool bytes =
      arithmetic || id == SATU_OP_SQUARED_DIFFERENCE || ((op->flags & SATU_ELEMENTWISE) && op->max_inputs == 1);
  const bool int16 = arithmetic || id == SATU_OP_DEQUANTIZE || map_rescales_int16(op) ||
                     satu_op_run_for(op, SATU_INT16) == satu_table16_run;
  return (map_float_kind(id, 0) != SATU_MAP_COUNT ? SATU_F32 : 0) | (bytes ? SATU_I8 | SATU_U8 : 0) |
         (int16 ? SATU_I16 : 0) | (map_int32_kind(id, 0) != SATU_MAP_COUNT ? SATU_I32 : 0);
}

static bool map_describe_floats(const satu_op_view *view, int side, satu_map *map) {
  const satu_operand *out = &view->out[0];
  map->kind = map_float_kind(view->op->id, side);
  if (map->kind == SATU_MAP_QUANTIZE) {
    map->scalar = satu_scale(out, 0);
    if (out->type == SATU_INT16) map->kind = SATU_MAP_QUANTIZE_INT16;
    if ((!satu_is_byte(out->type) && out->type != SATU_INT16) || out->quant.count != 1) return false;
    const satu_bounds bounds = satu_activation_bounds(SATU_ACTIVATION_NONE, out);
    map->bytes = satu_byte_range_of(out->type, satu_zero_point(out, 0), &bounds);
    return true;
  }
  if (map->kind == SATU_MAP_COUNT || out->type != SATU_FLOAT32) return false;
  if (view->in_count == 2) {
    const satu_bounds bounds = SATU_PARAMS(view, satu_binary_params)->bounds;
    map->low = bounds.low;
    map->high = bounds.high;
    if (view->op->id != SATU_OP_POW) return view->in[1].type == SATU_FLOAT32;
    const float exponent =
        view->in[1].data && satu_elements(&view->in[1]) == 1 ? satu_read_f32(view->in[1].data, 0) : 0;
    if (exponent == 3) map->kind = SATU_MAP_CUBE;
    return exponent == 2 || exponent == 3;
  }
  const satu_unary_params *unary = satu_unary_params_of(view);
  map->low = unary->bounds.low;
  map->high = unary->bounds.high;
  if (map->kind == SATU_MAP_LEAKY_RELU) map->scalar = unary->options.alpha;
  if (map->kind == SATU_MAP_GELU && unary->options.approximate) map->kind = SATU_MAP_GELU_TANH;
  return true;
}

static double map_real(satu_multiplier m) { return ldexp(m.mantissa, m.shift - 31); }

// A quantized sum is round(a_factor * (a - a_zero) + b_factor * (b - b_zero)), but for its inner roundings. The
// estimate computes that in fixed point, with as many fraction bits as leave the sum within 31. It can be off by:
//
//   128 units   from rounding the two factors, each by half a unit times a byte within 128 of `centre`
//   2 units     from rounding the offset
//   in steps,   up to one output multiplier for each input's own rescaling, and 2^shift for the output's first rounding
//
// That `margin` is added to the offset. The exact value then lies at most twice the margin below the estimate, and so
// in the same step unless the estimate's fraction is below `doubt`.
static void map_estimate_sum(satu_map *map, double a_factor, double b_factor, satu_multiplier out, int32_t centre) {
  const double reach = (fabs(a_factor) + fabs(b_factor)) * 256 + 2;
  int bits = 23;
  while (bits > 0 && ldexp(reach, bits) >= 0x1p31) bits--;
  const double unit = ldexp(1, bits);
  const double margin = ceil(128 + 2 + (2 * map_real(out) + ldexp(1, out.shift)) * unit);
  map->estimate.doubt = UINT32_MAX;
  if (bits == 0 || 2 * margin >= unit) return;
  const int64_t a = llround(a_factor * unit), b = llround(b_factor * unit);
  const int64_t at_centre =
      llround((a_factor * (centre - map->a_zero) + b_factor * (centre - map->b_zero) + 0.5) * unit + margin);
  map->estimate.a_factor = (int32_t)a;
  map->estimate.b_factor = (int32_t)b;
  map->estimate.offset = (int32_t)(uint32_t)(at_centre - (a + b) * centre);
  map->estimate.fraction_bits = bits;
  map->estimate.doubt = (uint32_t)(2 * margin) + 1;
}

static bool map_describe_binary_integers(const satu_op_view *view, int side, satu_map *map) {
  enum { BYTE_HEADROOM = 20, REACH = 1 << 30 }; // Of whatever is rescaled.
  const satu_binary_params *p = SATU_PARAMS(view, satu_binary_params);
  const satu_op_id id = view->op->id;
  const bool int16 = p->out_type == SATU_INT16;
  const satu_multiplier a = side == 0 ? p->a_multiplier : p->b_multiplier,
                        b = side == 0 ? p->b_multiplier : p->a_multiplier;
  if (p->a_type != p->out_type || p->b_type != p->out_type || (int16 && (p->a_zero_point != 0 || p->b_zero_point != 0)))
    return false;
  const int64_t reach = int16 || id == SATU_OP_SQUARED_DIFFERENCE ? REACH : REACH / 2;
  if (!satu_can_rescale(a, reach / 2) || !satu_can_rescale(b, reach / 2) ||
      !satu_can_rescale(p->out_multiplier, reach / 2))
    return false;
  map->bytes = satu_byte_range_of(p->out_type, p->out_zero_point, &p->bounds);
  map->a_zero = side == 0 ? p->a_zero_point : p->b_zero_point;
  map->b_zero = side == 0 ? p->b_zero_point : p->a_zero_point;
  map->left_shift = p->left_shift;
  map->rescale_a = satu_rescaling_of(a, 0, reach);
  map->rescale_b = satu_rescaling_of(b, 0, reach);
  map->rescale_out = satu_rescaling_of(p->out_multiplier, 0, reach);
  map->halves_a = a.mantissa == 1 << 30 && a.shift == 0 && p->left_shift > 0;
  map->halves_b = b.mantissa == 1 << 30 && b.shift == 0 && p->left_shift > 0;
  map->a_sign = id == SATU_OP_SUB && side == 1 ? -1 : 1;
  map->b_sign = id == SATU_OP_SUB && side == 0 ? -1 : 1;
  if (id == SATU_OP_SQUARED_DIFFERENCE)
    map->kind = SATU_MAP_SQUARED_DIFFERENCE_BYTES;
  else if (id == SATU_OP_MUL)
    map->kind = int16 ? SATU_MAP_MUL_INT16 : SATU_MAP_MUL_BYTES;
  else
    map->kind = int16 ? SATU_MAP_ADD_INT16 : SATU_MAP_ADD_BYTES;
  if (map->kind != SATU_MAP_ADD_BYTES) return true;
  const double common = ldexp(map_real(p->out_multiplier), BYTE_HEADROOM);
  map_estimate_sum(map, map->a_sign * map_real(a) * common, map->b_sign * map_real(b) * common, p->out_multiplier,
                   map->is_signed ? 0 : 128);
  return p->left_shift == BYTE_HEADROOM;
}

static bool map_describe_unary_int16(const satu_op_view *view, satu_map *map) {
  const satu_unary_params *p = satu_unary_params_of(view);
  map->bytes = satu_byte_range_of(SATU_INT16, p->out_zero_point, &p->bounds);
  if (!map_rescales_int16(view->op)) {
    map->kind = SATU_MAP_TABLE_INT16;
    map->knots = &SATU_PARAMS(view, satu_table16_params)->table;
    return true;
  }
  const satu_multiplier slope = SATU_PARAMS(view, satu_slopes_params)->above;
  map->kind = SATU_MAP_RESCALE_INT16;
  map->rescale_out = satu_rescaling_of(slope, 0, UINT16_MAX);
  return p->out_type == SATU_INT16 && p->zero_point == 0 && satu_can_rescale(slope, UINT16_MAX);
}

// Integers of 8 and 16 bits without scales share the family of int32.
static bool map_describe_comparison(const satu_op_view *view, int side, satu_map *map) {
  enum { EITHER_WAY = SATU_COMPARE_LESS | SATU_COMPARE_GREATER };
  const uint32_t relation = SATU_PARAMS(view, satu_binary_params)->relation, ways = relation & EITHER_WAY;
  map->kind = view->family == SATU_FLOAT32 ? SATU_MAP_COMPARE_FLOATS : SATU_MAP_COMPARE_INT32;
  map->relation = side == 1 && ways != 0 && ways != EITHER_WAY ? relation ^ EITHER_WAY : relation;
  return satu_type_size(view->in[0].type) == SATU_WORD;
}

static bool map_describe_int32(const satu_op_view *view, int side, satu_map *map) {
  const satu_binary_params *p = SATU_PARAMS(view, satu_binary_params);
  map->kind = map_int32_kind(view->op->id, side);
  return p->a_type == SATU_INT32 && p->b_type == SATU_INT32 && p->out_type == SATU_INT32 &&
         !satu_is_scaled(&view->in[0]) && isinf(p->bounds.low) && isinf(p->bounds.high);
}

// The kernel compares with every boundary, where the operator bisects.
static bool map_describe_buckets(const satu_op_view *view, satu_map *map) {
  enum { MOST_BOUNDARIES = 256 };
  const satu_bucketize_params *p = SATU_PARAMS(view, satu_bucketize_params);
  map->kind = SATU_MAP_BUCKETIZE;
  map->boundaries = p->boundaries;
  map->boundary_count = p->boundary_count;
  return p->boundary_count <= MOST_BOUNDARIES;
}

bool satu_describe_map(const satu_bound_node *node, int side, satu_map *map) {
  const satu_op_view *view = &node->view;
  const satu_op_id id = view->op->id;
  *map = (satu_map){.is_signed = view->in[0].type == SATU_INT8};
  if (!(satu_map_families(id) & SATU_SET(view->family))) return false;
  if (view->op->methods == &satu_compare_op) return map_describe_comparison(view, side, map);
  if (id == SATU_OP_BUCKETIZE) return map_describe_buckets(view, map);
  if (id == SATU_OP_CAST) {
    map->kind = map_cast_kind(view->in[0].type, view->out[0].type);
    return map->kind != SATU_MAP_COUNT;
  }
  if (view->family == SATU_INT32) return map_describe_int32(view, side, map);
  if (view->family == SATU_BOOL) {
    map->kind = id == SATU_OP_LOGICAL_AND ? SATU_MAP_AND : SATU_MAP_OR;
    return true;
  }
  if (view->family == SATU_FLOAT32) return map_describe_floats(view, side, map);
  if (view->in_count == 2) return map_describe_binary_integers(view, side, map);
  if (id != SATU_OP_DEQUANTIZE) return view->family == SATU_INT16 && map_describe_unary_int16(view, map);
  map->kind = view->family == SATU_INT16 ? SATU_MAP_DEQUANTIZE_INT16 : SATU_MAP_DEQUANTIZE;
  map->scalar = satu_scale(&view->in[0], 0);
  map->a_zero = satu_zero_point(&view->in[0], 0);
  return view->in[0].quant.count == 1 && view->out[0].type == SATU_FLOAT32;
}
