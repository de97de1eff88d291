// Convolution on a GPU. A work-item sums some pixels by four columns in registers. Its neighbours are first the other
// lanes of the panel, then the members of its team, which take the depth in turns. So together they read whole lines of
// weights. The team adds up its sums in local memory.
#if GPU

// Adds this member's share of a tap from `k` on, and gives where it would go on.
INLINE int add_turns(floats *sums, const global real **in, const global real *weights, const conv_arguments *a, int k,
                     int pixels) {
  const int panel_cols = 4 * a->lanes;
  if (a->depth % 4 != 0) {
    for (; k < a->depth; k += a->team) {
      const floats w = load_aligned(weights + k * panel_cols);
      UNROLL for (int p = 0; p < GPU_PIXELS; p++) if (p < pixels) sums[p] += load_one(in[p] + k) * w;
    }
    return k;
  }
#pragma unroll 2
  for (; k < a->depth; k += 4 * a->team) {
    factors w[4];
    UNROLL for (int i = 0; i < 4; i++) w[i] = load_aligned_factors(weights + (k + i) * panel_cols);
    UNROLL for (int p = 0; p < GPU_PIXELS; p++) if (p < pixels) {
      sums[p] = add_four(sums[p], load_aligned_factors(in[p] + k), w);
    }
  }
  return k;
}

// This member's sums for the pixels from `first` on. A tile's spare rows repeat the last pixel, and taps in the padding
// read `zeros`.
INLINE void sum_share(floats *sums, const global real *in, const global real *weights, const global real *zeros,
                      const conv_arguments *a, int first, int member, int pixels) {
  const int all_pixels = a->images * a->y.out * a->x.out;
  int image = first, x = split_off(&image, a->x.out), y = split_off(&image, a->y.out);
  int top[GPU_PIXELS], left[GPU_PIXELS], image_line[GPU_PIXELS];
  UNROLL for (int p = 0; p < GPU_PIXELS; p++) if (p < pixels) {
    top[p] = y * a->y.stride - a->y.pad;
    left[p] = x * a->x.stride - a->x.pad;
    image_line[p] = image * a->y.in;
    if (first + p + 1 < all_pixels && ++x == a->x.out) {
      x = 0;
      if (++y == a->y.out) y = 0, image++;
    }
  }

  for (int tap = 0, k = a->depth % 4 == 0 ? 4 * member : member;;) {
    int skipped = k;
    k = split_off(&skipped, a->depth);
    tap += skipped;
    if (tap >= a->y.taps * a->x.taps) return;
    int ky = tap;
    const int kx = split_off(&ky, a->x.taps);
    const global real *rows[GPU_PIXELS];
    UNROLL for (int p = 0; p < GPU_PIXELS; p++) if (p < pixels) {
      const int in_y = top[p] + ky * a->y.dilation, in_x = left[p] + kx * a->x.dilation;
      const bool inside = (uint)in_y < (uint)a->y.in && (uint)in_x < (uint)a->x.in;
      rows[p] = inside ? in + ((image_line[p] + in_y) * a->x.in + in_x) * a->in_pixel : zeros;
    }
    k = add_turns(sums, rows, weights + tap * a->depth * 4 * a->lanes, a, k, pixels);
  }
}

// `pixels` is a constant, and `shares` has a vector for each of them and each item of the work-group.
INLINE void convolve(global real *out, const global real *in, const global real *weights, const global real *bias,
                     const global real *residual, const global real *slopes, const global real *zeros,
                     const conv_arguments *a, bool exists, local floats *shares, int pixels) {
  const int all_pixels = a->images * a->y.out * a->x.out, panel_cols = 4 * a->lanes;
  int group = get_global_id(0);
  const int lane = split_off_bits(&group, a->lanes), member = split_off_bits(&group, a->team);
  const int first = split_off(&group, ceil_div(all_pixels, pixels)) * pixels, panel = group;
  const int col = split_off(&group, ceil_div(a->cols, panel_cols)) * panel_cols + 4 * lane;
  exists = exists && col < a->cols;

  floats sums[GPU_PIXELS];
  UNROLL for (int p = 0; p < GPU_PIXELS; p++) sums[p] = 0.0f;
  if (exists) {
    weights += panel * a->y.taps * a->x.taps * a->depth * panel_cols + 4 * lane;
    sum_share(sums, in + group * a->in_group, weights, zeros, a, first, member, pixels);
  }
  shares += get_local_id(0);
  UNROLL for (int p = 0; p < GPU_PIXELS; p++) if (p < pixels) shares[p * GROUP] = sums[p];
  barrier(CLK_LOCAL_MEM_FENCE);

  shares -= member * a->lanes;
  const int channel = group * a->bias_group + col;
  for (int p = member; exists && p < pixels && first + p < all_pixels; p += a->team) {
    floats sum = load(bias + channel);
    for (int i = 0; i < a->team; i++) sum += shares[p * GROUP + i * a->lanes];
    int image = first + p;
    const int x = split_off(&image, a->x.out), y = split_off(&image, a->y.out);
    const int at =
        a->out_first + image * a->out_image + y * a->out_line + x * a->out_pixel + group * a->out_group + col;
    store_layer_output(&a->stage, sum, at, channel, a->cols - col, out, residual, slopes);
  }
}

#define CONV_KERNEL(name, pixels)                                                                              \
  KERNEL name(OUT out, IN in, IN weights, IN bias, IN residual, IN slopes, IN zeros, conv_arguments a,         \
              int items) {                                                                                     \
    local floats shares[pixels * GROUP];                                                                       \
    convolve(out, in, weights, bias, residual, slopes, zeros, &a, get_global_id(0) < items, shares, pixels);   \
  }

CONV_KERNEL(conv, GPU_PIXELS)
CONV_KERNEL(conv_short, GPU_PIXELS / 2)
CONV_KERNEL(conv_row, 1)

#endif
