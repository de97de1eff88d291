// Convolution, which also serves fully connected layers, batch products and each phase of a transposed convolution.
// This is what the kernels of both kinds of device share.

#if HALF_MATH
// Four products are summed in half precision, and those sums in single precision.
typedef half4 four_factors;
typedef WIDE(half) factors;
#define load_four_factors(p) vload4(0, p)
#define load_aligned_factors(p) (*(const global half4 *)(p))
#define load_factors(p) WIDE(vload)(0, p)
#else
typedef float4 four_factors;
typedef floats factors;
#define load_four_factors load_four
#define load_aligned_factors load_aligned
#define load_factors load
#endif

INLINE floats add_four(floats sum, four_factors x, const factors *w) {
#if HALF_MATH
  return sum + WIDE(convert_float)(x.s0 * w[0] + x.s1 * w[1] + x.s2 * w[2] + x.s3 * w[3]);
#else
  return sum + x.s0 * w[0] + x.s1 * w[1] + x.s2 * w[2] + x.s3 * w[3];
#endif
}

// A work-item makes one row of a panel.
#define PACK_KERNEL(name, type, read)                                                               \
  KERNEL name(OUT out, const global type *restrict in, pack_arguments a, int items) {               \
    int group = get_global_id(0);                                                                   \
    if (group >= items) return;                                                                     \
    out += group * a.panel_cols;                                                                    \
    int at = a.first + split_off(&group, a.depth) * a.depth_step;                                   \
    at += split_off(&group, a.width) * a.x_step;                                                    \
    at += split_off(&group, a.height) * a.y_step;                                                   \
    const int col = split_off(&group, ceil_div(a.cols, a.panel_cols)) * a.panel_cols;               \
    at += group * a.group_step;                                                                     \
    for (int i = 0; i < a.panel_cols; i++)                                                          \
      store_one(col + i < a.cols ? read(in + at + (col + i) * a.col_step) : 0.0f, out + i);         \
  }

PACK_KERNEL(pack, real, load_one)
PACK_KERNEL(pack_floats, float, *)
