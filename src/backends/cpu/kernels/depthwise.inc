// The depthwise kernel: a tile of neighbouring pixels by one vector of channels. With the kernel width and the stride
// as constants, each input is loaded once for all the outputs that it serves.

SATU_INLINE void for_isa(depthwise_sum)(const satu_depthwise *d, size_t offset, const uint32_t *w, vu32 *sums,
                                        satu_unit unit, int pixels, int kernel, int stride) {
  enum { WIDEST = 5 };
  const size_t pixel = satu_round_up(d->cols, SATU_LANES) * SATU_WORD;
  for (size_t row = 0; row < d->row_count; row++) {
    const uint8_t *in = d->rows[row] + offset;
    if (kernel == 0) {
      for (size_t k = 0; k < d->kernel; k++, w += SATU_LANES, in += d->dilation * pixel)
        SATU_EACH(p, pixels)
          sums[p] = for_isa(multiply_add)(unit, sums[p], v_load(in + (size_t)p * d->stride * pixel), v_load(w));
      continue;
    }
    vu32 weights[WIDEST];
    SATU_EACH(k, kernel) weights[k] = v_load(w + (size_t)k * SATU_LANES);
    w += (size_t)kernel * SATU_LANES;
    SATU_EACH(i, (pixels - 1) * stride + kernel) {
      const vu32 x = v_load(in);
      in += pixel;
      SATU_EACH(k, kernel) {
        const int p = (i - k) / stride;
        if (i >= k && (i - k) % stride == 0 && p < pixels)
          sums[p] = for_isa(multiply_add)(unit, sums[p], x, weights[k]);
      }
    }
  }
}

SATU_INLINE void for_isa(depthwise_output_bytes)(const satu_depthwise *d, const uint32_t *columns, vu32 *sums,
                                                 uint8_t *out, size_t count, size_t cols, int pixels, bool in_full,
                                                 bool in_floats) {
  const v_byte_range range = v_splat_range(&d->output_stage->bytes);
  vu32 steps[SATU_DEPTHWISE_TILE] = {0};
  uint8_t *outs[SATU_DEPTHWISE_TILE];
  if (in_full && !in_floats && d->output_stage->shifts_left)
    SATU_EACH(p, pixels) sums[p] <<= v_load_rescaling(columns).left;
  SATU_EACH(p, pixels) {
    steps[p] = v_rescale_by_columns(sums[p], columns, in_full, in_floats);
    outs[p] = out + (size_t)p * d->out_stride;
  }
  if (cols >= SATU_LANES)
    v_store_byte_rows(steps, pixels, 1, outs, count, SATU_LANES, &range, in_full);
  else
    v_store_byte_rows(steps, pixels, 1, outs, count, cols, &range, in_full);
}

// The line may end before the tile does.
SATU_INLINE void for_isa(depthwise_tile)(const satu_depthwise *d, size_t x, satu_unit unit, int pixels, int kernel,
                                         int stride) {
  const size_t pixel = satu_round_up(d->cols, SATU_LANES) * SATU_WORD, count = d->width - x;
  const size_t column_vectors = unit == SATU_UNIT_INT8 ? SATU_COLUMN_VECTORS : 1;
  const satu_output_kind kind = unit == SATU_UNIT_INT8 ? d->output_stage->kind : SATU_OUTPUT_STAGE_FLOAT;
  for (size_t c = 0; c < d->cols; c += SATU_LANES) {
    const uint32_t *columns = d->columns + c * column_vectors;
    const size_t cols = d->cols - c, out_stride = d->out_stride;
    vu32 sums[SATU_DEPTHWISE_TILE];
    SATU_EACH(p, pixels) sums[p] = v_load(columns);
    for_isa(depthwise_sum)(d, x * d->stride * pixel + c * SATU_WORD, d->weights + c * d->row_count * d->kernel, sums,
                           unit, pixels, kernel, stride);
    uint8_t *out = d->out + x * out_stride;
    if (SATU_IN_FLOATS && kind == SATU_OUTPUT_STAGE_RELU_IN_FLOATS) {
      for_isa(depthwise_output_bytes)(d, columns, sums, out + c, count, cols, pixels, false, true);
    } else if (SATU_IN_FLOATS && kind == SATU_OUTPUT_STAGE_BYTES_IN_FLOATS) {
      for_isa(depthwise_output_bytes)(d, columns, sums, out + c, count, cols, pixels, true, true);
    } else if (kind == SATU_OUTPUT_STAGE_RELU) {
      for_isa(depthwise_output_bytes)(d, columns, sums, out + c, count, cols, pixels, false, false);
    } else if (kind == SATU_OUTPUT_STAGE_BYTES) {
      for_isa(depthwise_output_bytes)(d, columns, sums, out + c, count, cols, pixels, true, false);
    } else {
      const vf32 low = v_splat(d->output_stage->low), high = v_splat(d->output_stage->high);
      SATU_EACH(p, pixels) {
        const vf32 real = unit == SATU_UNIT_INT8 ? v_dynamic(sums[p], columns, d->row_quant) : (vf32)sums[p];
        if ((size_t)p < count)
          v_store_some(out + (size_t)p * out_stride + c * SATU_WORD, (vu32)v_clamp(real, low, high), cols * SATU_WORD);
      }
    }
  }
}

SATU_INLINE void for_isa(depthwise_line)(const satu_depthwise *d, satu_unit unit, int kernel, int stride) {
  size_t x = 0;
  for (; x + 6 < d->width; x += SATU_DEPTHWISE_TILE)
    for_isa(depthwise_tile)(d, x, unit, SATU_DEPTHWISE_TILE, kernel, stride);
  if (x + 4 < d->width)
    for_isa(depthwise_tile)(d, x, unit, 6, kernel, stride);
  else if (x < d->width)
    for_isa(depthwise_tile)(d, x, unit, 4, kernel, stride);
}

#define SATU_DEPTHWISE_LINE(name, unit, kernel, stride)                          \
  SATU_APART void for_isa(name##_##kernel##_##stride)(const satu_depthwise *d) { \
    for_isa(depthwise_line)(d, unit, kernel, stride);                            \
  }

// A kernel width of 0 stands for any window.
#define SATU_DEPTHWISE(name, unit)                                               \
  SATU_DEPTHWISE_LINE(name, unit, 3, 1)                                          \
  SATU_DEPTHWISE_LINE(name, unit, 3, 2)                                          \
  SATU_DEPTHWISE_LINE(name, unit, 5, 1)                                          \
  SATU_DEPTHWISE_LINE(name, unit, 5, 2)                                          \
  SATU_DEPTHWISE_LINE(name, unit, 0, 1)                                          \
  static void for_isa(name)(const satu_depthwise *d) {                           \
    if (d->dilation != 1 || d->stride > 2 || (d->kernel != 3 && d->kernel != 5)) \
      for_isa(name##_0_1)(d);                                                    \
    else if (d->kernel == 3)                                                     \
      (d->stride == 1 ? for_isa(name##_3_1) : for_isa(name##_3_2))(d);           \
    else                                                                         \
      (d->stride == 1 ? for_isa(name##_5_1) : for_isa(name##_5_2))(d);           \
  }
