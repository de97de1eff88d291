// Convolution on a CPU. A work-item sums a tile of pixels by a panel of columns in registers. Neighbouring items read
// the same weights.
#if !GPU

INLINE void add_tap(floats sums[CPU_PIXELS][2], const global real **in, const global real *weights, int depth,
                    int pixels, int vectors) {
  int k = 0;
  // Wider vectors broadcast single floats straight from memory.
  for (; (WIDTH == 4 || HALF_STORE) && k + 4 <= depth; k += 4, weights += 4 * vectors * WIDTH) {
    four_factors x[CPU_PIXELS];
    UNROLL for (int p = 0; p < CPU_PIXELS; p++) if (p < pixels) x[p] = load_four_factors(in[p] + k);
    UNROLL for (int v = 0; v < 2; v++) if (v < vectors) {
      factors w[4];
      UNROLL for (int i = 0; i < 4; i++) w[i] = load_factors(weights + (i * vectors + v) * WIDTH);
      UNROLL for (int p = 0; p < CPU_PIXELS; p++) if (p < pixels) sums[p][v] = add_four(sums[p][v], x[p], w);
    }
  }
  for (; k < depth; k++, weights += vectors * WIDTH) {
    UNROLL for (int v = 0; v < 2; v++) if (v < vectors) {
      const floats w = load(weights + v * WIDTH);
      UNROLL for (int p = 0; p < CPU_PIXELS; p++) if (p < pixels) sums[p][v] += load_one(in[p] + k) * w;
    }
  }
}

// `pixels` and `vectors` are constants. Taps in the padding read `zeros`.
INLINE void convolve(global real *out, const global real *in, const global real *weights, const global real *bias,
                     const global real *residual, const global real *slopes, const global real *zeros,
                     const conv_arguments *a, int pixels, int vectors) {
  const int all_pixels = a->images * a->y.out * a->x.out, panel_cols = vectors * WIDTH;
  int group = get_global_id(0);
  const int first = split_off(&group, ceil_div(all_pixels, pixels)) * pixels;
  weights += group * a->y.taps * a->x.taps * a->depth * panel_cols;
  const int col = split_off(&group, ceil_div(a->cols, panel_cols)) * panel_cols, channel = group * a->bias_group + col;

  // A tile's spare rows repeat the last pixel.
  int image = first, x = split_off(&image, a->x.out), y = split_off(&image, a->y.out);
  int top[CPU_PIXELS], left[CPU_PIXELS], image_line[CPU_PIXELS], out_at[CPU_PIXELS];
  floats sums[CPU_PIXELS][2];
  UNROLL for (int p = 0; p < CPU_PIXELS; p++) if (p < pixels) {
    top[p] = y * a->y.stride - a->y.pad;
    left[p] = x * a->x.stride - a->x.pad;
    image_line[p] = image * a->y.in;
    out_at[p] = a->out_first + image * a->out_image + y * a->out_line + x * a->out_pixel + group * a->out_group + col;
    UNROLL for (int v = 0; v < 2; v++) if (v < vectors) sums[p][v] = load(bias + channel + v * WIDTH);
    if (first + p + 1 < all_pixels && ++x == a->x.out) {
      x = 0;
      if (++y == a->y.out) y = 0, image++;
    }
  }

  in += group * a->in_group;
  for (int ky = 0; ky < a->y.taps; ky++)
    for (int kx = 0; kx < a->x.taps; kx++, weights += a->depth * panel_cols) {
      const global real *rows[CPU_PIXELS];
      UNROLL for (int p = 0; p < CPU_PIXELS; p++) if (p < pixels) {
        const int in_y = top[p] + ky * a->y.dilation, in_x = left[p] + kx * a->x.dilation;
        const bool inside = (uint)in_y < (uint)a->y.in && (uint)in_x < (uint)a->x.in;
        rows[p] = inside ? in + ((image_line[p] + in_y) * a->x.in + in_x) * a->in_pixel : zeros;
      }
      add_tap(sums, rows, weights, a->depth, pixels, vectors);
    }

  UNROLL for (int p = 0; p < CPU_PIXELS; p++) if (p < pixels && first + p < all_pixels) {
    UNROLL for (int v = 0; v < 2; v++) if (v < vectors && col + v * WIDTH < a->cols) {
      store_layer_output(&a->stage, sums[p][v], out_at[p] + v * WIDTH, channel + v * WIDTH, a->cols - col - v * WIDTH,
                         out, residual, slopes);
    }
  }
}

#define CONV_KERNEL(name, pixels, vectors)                                                                \
  KERNEL name(OUT out, IN in, IN weights, IN bias, IN residual, IN slopes, IN zeros, conv_arguments a,    \
              int items) {                                                                                \
    if (get_global_id(0) < items) convolve(out, in, weights, bias, residual, slopes, zeros, &a, pixels, vectors); \
  }

CONV_KERNEL(conv, CPU_PIXELS, 2)
CONV_KERNEL(conv_narrow, CPU_PIXELS, 1)
CONV_KERNEL(conv_row, 1, 2)

#endif
