// Element-wise operations on floats.

// x times the normal distribution function, whose tail is 2 to the power of a polynomial in |x|.
// A looser fit often tips the rounding of a dynamic-range layer that follows.
// Each step waits for the one before, so several vectors take their steps together.
SATU_INLINE void for_isa(map_gelu)(vf32 *x, const int vecs) {
  static const float fit[] = {-1.00000000F,    -1.15111554F,     -0.459103942F,    -0.052830793F,
                              0.00754179806F,  -0.000480985764F, -5.87056602e-05F, 1.70542426e-05F,
                              -1.7132802e-06F, 8.23186994e-08F,  -1.5688485e-09F};
  vf32 distance[4], power[4];
  SATU_EACH(v, vecs) {
    distance[v] = v_min(v_splat(13), v_abs(x[v]));
    power[v] = v_splat(fit[10]);
  }
  SATU_EACH(i, 10)
    SATU_EACH(v, vecs) power[v] = v_fma(power[v], distance[v], v_splat(fit[9 - i]));
  SATU_EACH(v, vecs) {
    // At 13 the power rounds to -127. Its biased exponent is then 0, which makes the tail 0.
    const float rounder = 0x1.8p23F + 127;
    const vf32 shifted = power[v] + rounder, rest = power[v] - (shifted - rounder);
    const vf32 tail = v_fma(rest, for_isa(exp2_slope)(rest), v_splat(1)) * (vf32)((vu32)shifted << 23);
    x[v] *= v_select(x[v] < 0, tail, 1 - tail);
  }
}

// Ties go to the even neighbour. From 2^23 on, every float is whole.
SATU_INLINE vf32 for_isa(map_round)(vf32 x) {
  const vf32 size = v_abs(x);
  return v_select(size < 0x1p23F, (vf32)((vu32)(size + 0x1p23F - 0x1p23F) | ((vu32)x & 0x80000000)), x);
}

SATU_INLINE vf32 for_isa(map_floor)(vf32 x) {
  const vf32 nearest = for_isa(map_round)(x);
  return nearest - v_select(nearest > x, v_splat(1), (vf32){0});
}

SATU_INLINE vf32 for_isa(map_value)(satu_map_kind kind, vf32 a, vf32 b, vf32 low, vf32 high) {
  switch (kind) {
    case SATU_MAP_ADD: return v_clamp(a + b, low, high);
    case SATU_MAP_SUB: return v_clamp(a - b, low, high);
    case SATU_MAP_SUB_FROM: return v_clamp(b - a, low, high);
    case SATU_MAP_MUL: return v_clamp(a * b, low, high);
    case SATU_MAP_DIV: return v_clamp(a / b, low, high);
    case SATU_MAP_DIV_INTO: return v_clamp(b / a, low, high);
    case SATU_MAP_MAX: return v_max_or_nan(a, b);
    case SATU_MAP_MIN: return -v_max_or_nan(-a, -b);
    case SATU_MAP_SQUARED_DIFFERENCE: return (a - b) * (a - b);
    case SATU_MAP_PRELU:
    case SATU_MAP_LEAKY_RELU: return v_select(a >= 0, a, a * b);
    case SATU_MAP_MASK: return v_select(b > low, v_select(b < high, a, v_splat(0)), v_splat(0));
    case SATU_MAP_HARD_SWISH: return a * v_clamp(v_fma(a, v_splat(1.0F / 6), v_splat(0.5F)), v_splat(0), v_splat(1));
    case SATU_MAP_SWISH: return v_logistic(a, a);
    case SATU_MAP_LOGISTIC: return v_logistic(v_splat(1), a);
    case SATU_MAP_TANH: return v_tanh(a);
    case SATU_MAP_GELU: for_isa(map_gelu)(&a, 1); return a;
    case SATU_MAP_GELU_TANH: return v_logistic(a, a * v_fma(a * a, v_splat(0.0713548163F), v_splat(1.59576912F)));
    case SATU_MAP_EXP: return v_exp2(a * SATU_LOG2_E);
    case SATU_MAP_SQUARE: return a * a;
    case SATU_MAP_CUBE: return a * a * a;
    case SATU_MAP_LOG: return v_log(a);
    case SATU_MAP_SQRT: return v_sqrt(a);
    case SATU_MAP_RSQRT: return 1 / v_sqrt(a);
    case SATU_MAP_ABS: return v_abs(a);
    case SATU_MAP_NEG: return -a;
    case SATU_MAP_SIN:
    case SATU_MAP_COS: for_isa(sine)(&a, 1, kind == SATU_MAP_COS); return a;
    case SATU_MAP_ATAN2: return for_isa(angle)(a, b);
    case SATU_MAP_FLOOR: return for_isa(map_floor)(a);
    case SATU_MAP_CEIL: return -for_isa(map_floor)(-a);
    case SATU_MAP_ROUND: return for_isa(map_round)(a);
    default: return v_clamp(a, low, high);
  }
}

SATU_INLINE void for_isa(map_float_rows)(const satu_map *map, const satu_rows *rows, satu_map_kind kind,
                                         bool b_varies) {
  const satu_rows r = *rows;
  const size_t bytes = r.cols * SATU_WORD;
  const vf32 low = v_splat(map->low), high = v_splat(map->high);
  const bool sine = kind == SATU_MAP_SIN || kind == SATU_MAP_COS;
  vf32 b = v_splat(map->scalar);
  for (size_t row = 0; row < r.rows; row++) {
    const uint8_t *a = r.a + row * r.a_stride, *b_row = kind < SATU_MAP_CLAMP ? r.b + row * r.b_stride : NULL;
    uint8_t *out = r.out + row * r.out_stride;
    if (kind < SATU_MAP_CLAMP && !b_varies) b = v_splat(satu_read_f32(b_row, 0));
    size_t i = 0;
    for (; (kind == SATU_MAP_GELU || sine) && i + 4 * SATU_VECTOR <= bytes; i += 4 * SATU_VECTOR) {
      vf32 x[4];
      SATU_EACH(v, 4) x[v] = (vf32)v_load(a + i + (size_t)v * SATU_VECTOR);
      if (sine)
        for_isa(sine)(x, 4, kind == SATU_MAP_COS);
      else
        for_isa(map_gelu)(x, 4);
      SATU_EACH(v, 4) v_store(out + i + (size_t)v * SATU_VECTOR, (vu32)x[v]);
    }
    for (; i + SATU_VECTOR <= bytes; i += SATU_VECTOR) {
      if (b_varies) b = (vf32)v_load(b_row + i);
      v_store(out + i, (vu32)for_isa(map_value)(kind, (vf32)v_load(a + i), b, low, high));
    }
    if (i == bytes) continue;
    if (b_varies) b = (vf32)v_load_part(b_row + i, bytes - i);
    v_store_part(out + i, (vu32)for_isa(map_value)(kind, (vf32)v_load_part(a + i, bytes - i), b, low, high), bytes - i);
  }
}

// clang-format off
#define SATU_FLOAT_MAPS(X) \
  X(ADD) X(SUB) X(SUB_FROM) X(MUL) X(DIV) X(DIV_INTO) X(MAX) X(MIN) \
  X(SQUARED_DIFFERENCE) X(PRELU) X(MASK) X(CLAMP) X(LEAKY_RELU) X(HARD_SWISH) X(SWISH) X(LOGISTIC) X(TANH) \
  X(GELU) X(GELU_TANH) X(EXP) X(SQUARE) X(CUBE) X(LOG) X(SQRT) X(RSQRT) X(ABS) X(NEG) \
  X(SIN) X(COS) X(ATAN2) X(FLOOR) X(CEIL) X(ROUND)
// clang-format on

#define SATU_FLOAT_MAP(kind)                                                    \
  static void for_isa(map_##kind)(const satu_map *map, const satu_rows *rows) { \
    if (SATU_MAP_##kind < SATU_MAP_CLAMP && !rows->b_scalar)                    \
      for_isa(map_float_rows)(map, rows, SATU_MAP_##kind, true);                \
    else                                                                        \
      for_isa(map_float_rows)(map, rows, SATU_MAP_##kind, false);               \
  }
SATU_FLOAT_MAPS(SATU_FLOAT_MAP)
#undef SATU_FLOAT_MAP
