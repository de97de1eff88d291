// Bilinear resizing: input lines are stretched to the output's width, and each output line blends two of those.

// The next lanes of elements of type `type`, as words. Nothing from `end` on is read.
SATU_INLINE vu32 for_isa(load_before)(satu_type type, const uint8_t *at, const uint8_t *end) {
  const size_t left = (size_t)(end - at);
  if (type == SATU_FLOAT32) return v_load_some(at, left);
  if (left >= SATU_LANES) return v_widen(at, type == SATU_INT8);
  uint8_t padded[SATU_VECTOR];
  v_store(padded, v_load_part(at, left));
  return v_widen(padded, type == SATU_INT8);
}

SATU_INLINE vu32 for_isa(resize_mix)(bool floats, vu32 low, vu32 high, satu_resize_weight weight) {
  if (floats) return (vu32)v_fma((vf32)high, v_splat(weight.real), (vf32)low * (1 - weight.real));
  return (low << 10) + (high - low) * weight.fixed;
}

// A pixel's last vector spills over into the next pixel, which is written later.
SATU_INLINE void for_isa(stretch_line)(satu_type type, const satu_stretch *job) {
  const satu_stretch j = *job;
  const size_t element = type == SATU_FLOAT32 ? SATU_WORD : 1;
  for (size_t x = 0; x < j.width; x++) {
    const satu_resize_tap tap = j.taps[x];
    for (size_t c = 0; c < j.channels; c += SATU_LANES) {
      const vu32 low = for_isa(load_before)(type, j.in + (tap.low + c) * element, j.end),
                 high = for_isa(load_before)(type, j.in + (tap.high + c) * element, j.end);
      v_store(j.out + x * j.channels + c, for_isa(resize_mix)(type == SATU_FLOAT32, low, high, tap.weight));
    }
  }
}

static void for_isa(stretch)(const satu_stretch *job) {
  if (job->type == SATU_FLOAT32)
    for_isa(stretch_line)(SATU_FLOAT32, job);
  else if (job->type == SATU_INT8)
    for_isa(stretch_line)(SATU_INT8, job);
  else
    for_isa(stretch_line)(SATU_UINT8, job);
}

// The same float operations, in the same order, as the operator's own code for uint8.
static void for_isa(stretch_between)(const satu_stretch *job, const uint8_t *below, float down) {
  const satu_stretch j = *job;
  for (size_t x = 0; x < j.width; x++) {
    const satu_resize_tap tap = j.taps[x];
    for (size_t c = 0; c < j.channels; c += SATU_LANES) {
      vf32 sum = {0};
      SATU_EACH(i, 4) {
        const uint8_t *corner = (i % 2 ? below : j.in) + (i / 2 ? tap.high : tap.low) + c;
        sum += v_to_float(for_isa(load_before)(SATU_UINT8, corner, j.end)) * (i % 2 ? down : 1 - down) *
               (i / 2 ? tap.weight.real : 1 - tap.weight.real);
      }
      v_store(j.out + x * j.channels + c, v_to_int(sum + 0.5F) << 10);
    }
  }
}

static void for_isa(blend)(const satu_blend *job) {
  const satu_blend j = *job;
  if (j.type == SATU_FLOAT32) {
    for (size_t i = 0; i < j.count; i += SATU_LANES)
      v_store_some(j.out + i * SATU_WORD, for_isa(resize_mix)(true, v_load(j.low + i), v_load(j.high + i), j.weight),
                   (j.count - i) * SATU_WORD);
    return;
  }
  const uint8_t flip = j.type == SATU_INT8 ? 0x80 : 0;
  const v_byte_range range = v_splat_range(&(satu_byte_range){.zero = flip, .low = 0, .high = 255, .flip = flip});
  for (size_t i = 0; i < j.count; i += SATU_VECTOR) {
    vu32 steps[4];
    SATU_EACH(v, 4) {
      const size_t at = i + (size_t)v * SATU_LANES;
      const vi32 sum = (vi32)for_isa(resize_mix)(false, v_load(j.low + at), v_load(j.high + at), j.weight);
      steps[v] = (vu32)((sum + (sum >> 31) + (1 << 19)) >> 20);
    }
    v_store_some(j.out + i, (vu32)(v_narrow(steps, &range.zero) ^ range.flip), j.count - i);
  }
}
