// Sums and softmax over contiguous rows of quantized integers.

// Ones in the first `count` bytes.
SATU_INLINE vu8 for_isa(first_bytes)(size_t count) {
  return (vu8)((vu8)((vu32)v_lanes() * 0x04040404 + 0x03020100) <
               v_splat_byte((int32_t)satu_min_size(count, SATU_VECTOR)));
}

static int32_t for_isa(sum_integers)(const uint8_t *x, size_t count, satu_type type) {
  vu32 sums = {0};
  if (type == SATU_INT16) {
    for (size_t i = 0; i < count; i += SATU_LANES) sums += v_load_integers(x + 2 * i, count - i, SATU_INT16);
    return (int32_t)v_sum_lanes(sums);
  }
  const uint8_t flip = type == SATU_INT8 ? 0x80 : 0;
  for (size_t i = 0; i < count; i += SATU_VECTOR) sums = v_add_bytes(sums, (vu8)v_load_some(x + i, count - i) ^ flip);
  return (int32_t)(v_sum_lanes(sums) - flip * (uint32_t)satu_round_up(count, SATU_VECTOR));
}

// As an unsigned byte.
SATU_INLINE uint8_t for_isa(largest_byte)(const uint8_t *x, size_t count, uint8_t flip) {
  vu8 most = {0};
  size_t i = 0;
  for (; i + SATU_VECTOR <= count; i += SATU_VECTOR) most = v_max_bytes(most, (vu8)v_load(x + i) ^ flip);
  if (i < count)
    most = v_max_bytes(most, ((vu8)v_load_part(x + i, count - i) ^ flip) & for_isa(first_bytes)(count - i));
  most = v_max_bytes(most, (vu8)((vu32)most >> 16));
  most = v_max_bytes(most, (vu8)((vu32)most >> 8));
  return (uint8_t)v_largest_lane((vi32)most & 0xff);
}

SATU_INLINE uint64_t for_isa(softmax_byte_sum)(const satu_byte_softmax *s, const uint8_t *x, size_t count,
                                               uint8_t largest) {
  const satu_rows row = {.rows = 1, .cols = count};
  const uint8_t flip = s->in_flip;
  const size_t length = s->terms_length;
  vu32 sums[3] = {0};
  SATU_EACH_BYTE_VECTOR(row, unused, i, left, {
    vu8 found[3];
    v_look_up_short(s->terms[0], 3, length, largest - ((vu8)v_load_some(x + i, left) ^ flip), found);
    SATU_EACH(k, 3)
      sums[k] = v_add_bytes(sums[k], left < SATU_VECTOR ? found[k] & for_isa(first_bytes)(left) : found[k]);
  })
  return v_sum_lanes(sums[0]) + ((uint64_t)v_sum_lanes(sums[1]) << 8) + ((uint64_t)v_sum_lanes(sums[2]) << 16);
}

// The row's output for each distance below its largest. The factor's shift may pass 31 bits, so it is done apart.
SATU_INLINE void for_isa(softmax_byte_table)(const satu_byte_softmax *s, satu_multiplier factor, uint8_t *table) {
  const satu_rescaling product = satu_rescaling_of((satu_multiplier){.mantissa = factor.mantissa, .shift = 0}, 0, 0);
  const v_rescaling vectors = v_splat_rescaling(&product);
  const int shift = (int)satu_min(-factor.shift - 1, 31);
  for (size_t i = 0; i < s->outputs_length; i += SATU_VECTOR) {
    vu32 steps[4];
    SATU_EACH(v, 4) {
      const vu32 high =
          v_rescale(v_load(s->exponentials + i + (size_t)v * SATU_LANES) + product.start, &vectors, false);
      steps[v] = ((high >> shift) + 1) >> 1;
    }
    v_store(table + i, (vu32)v_narrow(steps, NULL));
  }
}

// Several rows go through each stage together, since a row's stages wait for one another.
static void for_isa(softmax_bytes)(const satu_byte_softmax *s, const satu_rows *rows) {
  enum { GROUP = 6 };
  const satu_rows r = *rows, one = {.rows = 1, .cols = r.cols};
  const uint8_t in_flip = s->in_flip, out_flip = s->out_flip;
  const size_t length = s->outputs_length;
  uint8_t tables[GROUP][256] = {0};
  for (size_t first = 0; first < r.rows; first += GROUP) {
    const size_t count = satu_min_size(r.rows - first, GROUP);
    const uint8_t *in = r.a + first * r.a_stride;
    uint8_t largest[GROUP];
    uint64_t sums[GROUP];
    satu_multiplier factors[GROUP];
    for (size_t n = 0; n < count; n++) largest[n] = for_isa(largest_byte)(in + n * r.a_stride, r.cols, in_flip);
    for (size_t n = 0; n < count; n++) sums[n] = for_isa(softmax_byte_sum)(s, in + n * r.a_stride, r.cols, largest[n]);
    for (size_t n = 0; n < count; n++) factors[n] = satu_softmax_factor(s->params, sums[n]);
    for (size_t n = 0; n < count; n++) for_isa(softmax_byte_table)(s, factors[n], tables[n]);
    for (size_t n = 0; n < count; n++) {
      const vu8 most = v_splat_byte(largest[n]);
      SATU_EACH_BYTE_VECTOR(one, unused, i, left, {
        vu8 found;
        v_look_up_short(tables[n], 1, length, most - ((vu8)v_load_some(in + n * r.a_stride + i, left) ^ in_flip),
                        &found);
        v_store_some(r.out + (first + n) * r.out_stride + i, (vu32)(found ^ out_flip), left);
      })
    }
  }
}

SATU_INLINE int32_t for_isa(largest_int16)(const uint8_t *x, size_t count) {
  vi32 most = (vi32)v_splat_int((uint32_t)INT16_MIN);
  size_t i = 0;
  for (; i + SATU_LANES <= count; i += SATU_LANES) most = v_larger(most, (vi32)v_widen_int16(x + 2 * i));
  int32_t largest = v_largest_lane(most);
  for (; i < count; i++) largest = (int32_t)satu_max(largest, (int16_t)satu_read_u16(x, i));
  return largest;
}

static void for_isa(softmax_int16)(const satu_softmax_params *p, const satu_rows *rows) {
  const satu_rows r = *rows;
  const satu_rescaling to_position = satu_rescaling_of(p->multiplier, 0, UINT16_MAX);
  const vi32 least = (vi32)v_splat_int((uint32_t)satu_softmax_least_int16(p));
  const vi32 lowest = (vi32)v_splat_int((uint32_t)INT16_MIN), highest = (vi32)v_splat_int(INT16_MAX);
  for (size_t row = 0; row < r.rows; row++) {
    const uint8_t *in = r.a + row * r.a_stride;
    uint8_t *out = r.out + row * r.out_stride;
    const int32_t largest = for_isa(largest_int16)(in, r.cols);
    vi32 sums = {0};
    for (size_t i = 0; i < r.cols; i += SATU_LANES) {
      const size_t left = r.cols - i;
      const vi32 distance = v_larger((vi32)v_load_integers(in + 2 * i, left, SATU_INT16) - largest, least);
      const vi32 inside = left < SATU_LANES ? v_lanes() < (int32_t)left : ~(vi32){0};
      const vi32 position = (vi32)for_isa(map_rescale)((vu32)(distance & inside), &to_position) + INT16_MAX;
      const vi32 power = v_lut16(&p->tables[0], v_larger(position, lowest));
      sums += power & inside;
      v_store_some_int16(out + 2 * i, (vu32)power, left);
    }
    const satu_softmax_reciprocal by = satu_softmax_reciprocal_of(p, v_sum_lanes((vu32)sums));
    for (size_t i = 0; i < r.cols; i += SATU_LANES) {
      const vi32 product = (vi32)v_load_integers(out + 2 * i, r.cols - i, SATU_INT16) * by.mantissa;
      v_store_some_int16(out + 2 * i, (vu32)v_smaller((product + (1 << (by.shift - 1))) >> by.shift, highest),
                         r.cols - i);
    }
  }
}
