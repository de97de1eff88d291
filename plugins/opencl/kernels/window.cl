// Depthwise convolution, pools and resizing. The lanes of a vector are channels, and so are neighbouring work-items.

// A work-item makes some pixels of a line, which share each vector of weights.
KERNEL depthwise(OUT out, IN in, IN weights, IN bias, IN residual, IN slopes, window_arguments a, int items) {
  int image = get_global_id(0);
  if (image >= items) return;
  const int c = split_off(&image, ceil_div(a.channels, WIDTH)) * WIDTH;
  const int x = split_off(&image, ceil_div(a.x.out, DEPTHWISE_PIXELS(GPU))) * DEPTHWISE_PIXELS(GPU);
  const int out_at = (image * a.x.out + x) * a.channels + c, y = split_off(&image, a.y.out);
  floats sums[DEPTHWISE_PIXELS(GPU)];
  UNROLL for (int p = 0; p < DEPTHWISE_PIXELS(GPU); p++) sums[p] = load(bias + c);
  for (int ky = 0; ky < a.y.taps; ky++) {
    const int in_y = y * a.y.stride - a.y.pad + ky * a.y.dilation;
    if ((uint)in_y >= (uint)a.y.in) continue;
    const global real *line = in + (image * a.y.in + in_y) * a.x.in * a.channels + c;
    for (int kx = 0; kx < a.x.taps; kx++) {
      const floats w = load(weights + (ky * a.x.taps + kx) * a.channels + c);
      UNROLL for (int p = 0; p < DEPTHWISE_PIXELS(GPU); p++) {
        const int in_x = (x + p) * a.x.stride - a.x.pad + kx * a.x.dilation;
        if ((uint)in_x < (uint)a.x.in) sums[p] += load(line + in_x * a.channels) * w;
      }
    }
  }
  UNROLL for (int p = 0; p < DEPTHWISE_PIXELS(GPU); p++) if (x + p < a.x.out) {
    store_layer_output(&a.stage, sums[p], out_at + p * a.channels, c, a.channels - c, out, residual, slopes);
  }
}

KERNEL pool(OUT out, IN in, window_arguments a, int items) {
  int image = get_global_id(0);
  if (image >= items) return;
  const int c = split_off(&image, ceil_div(a.channels, WIDTH)) * WIDTH, out_at = image * a.channels + c;
  const int left = split_off(&image, a.x.out) * a.x.stride - a.x.pad;
  const int top = split_off(&image, a.y.out) * a.y.stride - a.y.pad;
  const int y_begin = max(top, 0), y_end = min(top + a.y.taps, a.y.in);
  const int x_begin = max(left, 0), x_end = min(left + a.x.taps, a.x.in);
  long_fold window = long_fold_start(a.fold);
  for (int y = y_begin; y < y_end; y++)
    for (int x = x_begin; x < x_end; x++)
      long_fold_in(a.fold, &window, load(in + ((image * a.y.in + y) * a.x.in + x) * a.channels + c));
  floats result = window.total;
  if (a.fold == FOLD_MEAN) result /= (float)((y_end - y_begin) * (x_end - x_begin));
  store_some(bounded(result, a.stage.low, a.stage.high), out + out_at, a.channels - c);
}

// The two inputs that an output lies between, and the weight of the second. Rounding decides which, so these are the
// same operations as on the host.
INLINE int2 resize_sources(const resize_arguments *a, int o, float step, int size, float *weight) {
#pragma OPENCL FP_CONTRACT OFF
  float at = ((float)o + (a->half_pixel_centers ? 0.5f : 0.0f)) * step;
  if (a->nearest) return clamp((int)(a->align_corners ? round(at) : at), 0, size - 1);
  if (a->half_pixel_centers) at -= 0.5f;
  const int whole = (int)at;
  const int2 sources = clamp((int2)(whole, whole + (at > (float)whole)), 0, size - 1);
  *weight = at - (float)sources.s0;
  return sources;
}

KERNEL resize(OUT out, IN in, resize_arguments a, int items) {
  int image = get_global_id(0);
  if (image >= items) return;
  const int c = split_off(&image, ceil_div(a.channels, WIDTH)) * WIDTH, out_at = image * a.channels + c;
  float right = 0, down = 0;
  const int2 x = resize_sources(&a, split_off(&image, a.width), a.x_step, a.in_width, &right) * a.channels + c;
  int2 y = resize_sources(&a, split_off(&image, a.height), a.y_step, a.in_height, &down);
  y = (image * a.in_height + y) * a.in_width * a.channels;
  floats result = load(in + y.s0 + x.s0);
  if (!a.nearest) {
    result = (result * (1 - down) + load(in + y.s1 + x.s0) * down) * (1 - right) +
             (load(in + y.s0 + x.s1) * (1 - down) + load(in + y.s1 + x.s1) * down) * right;
  }
  store_some(result, out + out_at, a.channels - c);
}
