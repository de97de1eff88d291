// satu_rescale on vectors, from the columns of rescaling.h.
#ifdef __aarch64__
typedef struct {
  vi32 mantissas, right;
  vu32 left;
} v_rescaling;

SATU_INLINE v_rescaling v_load_rescaling(const uint32_t *columns) {
  return (v_rescaling){(vi32)v_load(columns + (size_t)SATU_COLUMN_FACTOR * SATU_LANES),
                       (vi32)v_load(columns + (size_t)SATU_COLUMN_RIGHT * SATU_LANES),
                       v_load(columns + (size_t)SATU_COLUMN_LEFT * SATU_LANES)};
}

SATU_INLINE v_rescaling v_splat_rescaling(const satu_rescaling *r) {
  return (v_rescaling){(vi32)v_splat_int(r->factor), (vi32)v_splat_int((uint32_t)r->right),
                       v_splat_int((uint32_t)r->left)};
}

// Both instructions round ties upward. For the second to round them away from zero, negative numbers first lose one.
SATU_INLINE vu32 v_rescale(vu32 sum, const v_rescaling *r, bool in_full) {
  vi32 high = vqrdmulhq_s32((vi32)sum, r->mantissas);
  if (in_full) high = vsraq_n_s32(high, high & r->right, 31);
  return (vu32)vrshlq_s32(high, r->right);
}
#else
typedef struct {
  vu64 even_factors, odd_factors, even_addends, odd_addends;
  vi32 right, sign;
  vu32 left;
} v_rescaling;

SATU_INLINE v_rescaling v_load_rescaling(const uint32_t *columns) {
  const vu64 factors = (vu64)v_load(columns + (size_t)SATU_COLUMN_FACTOR * SATU_LANES);
  return (v_rescaling){.even_factors = factors,
                       .odd_factors = factors >> 32,
                       .even_addends = (vu64)v_load(columns + (size_t)SATU_COLUMN_EVEN_ADDENDS * SATU_LANES),
                       .odd_addends = (vu64)v_load(columns + (size_t)SATU_COLUMN_ODD_ADDENDS * SATU_LANES),
                       .right = (vi32)v_load(columns + (size_t)SATU_COLUMN_RIGHT * SATU_LANES),
                       .sign = (vi32)v_load(columns + (size_t)SATU_COLUMN_SIGN * SATU_LANES),
                       .left = v_load(columns + (size_t)SATU_COLUMN_LEFT * SATU_LANES)};
}

SATU_INLINE v_rescaling v_splat_rescaling(const satu_rescaling *r) {
  const vu64 factors = (vu64)v_splat_int(r->factor), addends = r->addend + (vu64){0};
  return (v_rescaling){.even_factors = factors,
                       .odd_factors = factors,
                       .even_addends = addends,
                       .odd_addends = addends,
                       .right = (vi32)v_splat_int((uint32_t)r->right),
                       .sign = (vi32)v_splat_int((uint32_t)r->sign),
                       .left = v_splat_int((uint32_t)r->left)};
}

// Both roundings of satu_rescale in one multiply-add. `sum` includes the rescaling's start, and is shifted left.
SATU_INLINE vu32 v_rescale(vu32 sum, const v_rescaling *r, bool in_full) {
  vu32 high = v_high_halves(v_mul_even((vu64)sum, r->even_factors) + r->even_addends,
                            v_mul_even(v_odd_lanes(sum), r->odd_factors) + r->odd_addends);
  if (in_full) high = v_less_one_above(high, (vi32)sum, r->sign);
  return (vu32)((vi32)high >> r->right);
}
#endif

#ifdef SATU_HAS_ROUNDING_MODES
#define SATU_IN_FLOATS true
#else
#define SATU_IN_FLOATS false
#endif

SATU_INLINE vu32 v_rescale_by_columns(vu32 sum, const uint32_t *columns, bool in_full, bool in_floats) {
#ifdef SATU_HAS_ROUNDING_MODES
  if (in_floats) return v_rescale_in_floats(sum, columns, in_full);
#endif
  const v_rescaling rescaling = v_load_rescaling(columns);
  return v_rescale(sum, &rescaling, in_full);
}
