// Takes packed blocks apart, a vector of columns at a time. The bits are where ops/nn/block_types.c reads them, but for
// the fifth bits of Q5_0 and Q5_1: packing has moved that of weight 4k + b to bit k of byte b.
//
// The set has defined SATU_BYTE_OFFSET, and SATU_NARROW_SUMS if it multiplies 8-bit weights as two nibbles.

// One block of 32 weights of a panel.
typedef struct {
  satu_type type;
  bool packed;
  const uint8_t *at;
  int quartet, member; // Of eight blocks that are stored together, it is number 4 * quartet + member.
} v_block;

// Vector `index` of half `v`.
SATU_INLINE vu32 for_isa(block_word)(v_block b, int index, int v) {
  return v_load(b.at + (ptrdiff_t)(2 * index + v) * (ptrdiff_t)SATU_VECTOR);
}

SATU_INLINE const uint8_t *for_isa(block_field)(v_block b, int index, int v) {
  const satu_block_format f = satu_block_format_of(b.type);
  return b.at + 2 * SATU_VECTOR * (size_t)f.words + (size_t)((2 * index + v) * SATU_LANES * f.field_bytes);
}

// Moves `count` bits of each byte from bit `from` to bit `to`, and clears the others.
SATU_INLINE vu32 for_isa(byte_bits)(vu32 x, int from, int count, int to) {
  return (from > to ? x >> (from - to) : x << (to - from)) & (0x01010101U * ((1U << count) - 1) << to);
}

// Of the 16 bytes from word `first` on, the low nibbles are the first 16 weights.
SATU_INLINE vu32 for_isa(block_nibbles)(v_block b, int first, int k, int v) {
  return for_isa(byte_bits)(for_isa(block_word)(b, first + k % 4, v), k / 4 * 4, 4, 0);
}

// Weights 4k to 4k + 3 of each column of half `v`, as bytes. See satu_unpacked_bits.
SATU_INLINE vu32 v_block_integers(v_block b, int k, int v) {
  if (!b.packed) return for_isa(block_word)(b, k, v);
  const int p = b.quartet, g = b.member;
  switch (b.type) {
    case SATU_INT8:
    case SATU_GGML_Q8_0: return for_isa(block_word)(b, k, v);
    case SATU_GGML_Q5_0:
    case SATU_GGML_Q5_1:
      return for_isa(block_nibbles)(b, 1, k, v) | for_isa(byte_bits)(for_isa(block_word)(b, 0, v), k, 1, 4);
    case SATU_GGML_IQ4_NL:
    case SATU_GGML_IQ4_XS: {
      const int first = b.type == SATU_GGML_IQ4_NL ? 0 : 1 + 16 * p + 4 * g;
      return v_look_up_nibbles(satu_iq4_levels, SATU_BYTE_OFFSET, for_isa(block_nibbles)(b, first, k, v));
    }
    case SATU_GGML_MXFP4: return v_look_up_nibbles(satu_fp4_levels, 16, for_isa(block_nibbles)(b, 0, k, v));
    case SATU_GGML_Q4_K:
      return for_isa(byte_bits)(for_isa(block_word)(b, 3 + 16 * p + g / 2 * 8 + k, v), g % 2 * 4, 4, 0);
    case SATU_GGML_Q5_K:
      return for_isa(byte_bits)(for_isa(block_word)(b, 11 + 16 * p + g / 2 * 8 + k, v), g % 2 * 4, 4, 0) |
             for_isa(byte_bits)(for_isa(block_word)(b, 3 + k, v) >> 4 * p, g, 1, 4);
    case SATU_GGML_Q6_K:
      return for_isa(byte_bits)(for_isa(block_word)(b, 16 * p + g % 2 * 8 + k, v), g / 2 * 4, 4, 0) |
             for_isa(byte_bits)(for_isa(block_word)(b, 32 + 8 * p + k, v), 2 * g, 2, 4);
    default: return for_isa(block_nibbles)(b, 0, k, v);
  }
}

// The low or the high nibbles of 8-bit weights. Unpacked, the high ones follow all the low ones.
SATU_INLINE vu32 for_isa(block_plane)(v_block b, int k, int v, int high) {
  if (!b.packed) return for_isa(block_word)(b, 8 * high + k, v);
  return for_isa(byte_bits)(v_block_integers(b, k, v), 4 * high, 4, 0);
}

// A block has up to two factors for each half: its scale, and then its minimum or the scale of its last 16 weights.
SATU_INLINE int for_isa(factor_count)(satu_type type) {
  switch (satu_block_format_of(type).unpacks_as) {
    case SATU_INT4:
    case SATU_INT8: return 0;
    case SATU_GGML_Q4_1:
    case SATU_GGML_Q5_1:
    case SATU_GGML_Q6_K: return 2;
    default: return 1;
  }
}

// The 6-bit scales (0) or minimums (1) of a quartet of Q4_K or Q5_K, one in each byte.
SATU_INLINE vu32 for_isa(six_bit_factors)(v_block b, int which, int v) {
  const vu32 first = for_isa(block_word)(b, which, v);
  if (b.quartet == 0) return for_isa(byte_bits)(first, 0, 6, 0);
  return for_isa(byte_bits)(for_isa(block_word)(b, 2, v), 4 * which, 4, 0) | for_isa(byte_bits)(first, 6, 2, 4);
}

// Factor `i` of half `v`, for the packed block or for each member of its quartet.
SATU_INLINE void for_isa(unpack_factor)(v_block b, int i, int v, vf32 factors[][2][2]) {
  const int p = b.quartet;
  if (b.type == SATU_GGML_MXFP4) { // 2^(e - 128), of which the first two are subnormal.
    const vu32 e = v_widen(for_isa(block_field)(b, 0, v), false);
    factors[0][i][v] = v_select((vi32)e < 2, (vf32)((e + 1) << 21), (vf32)((e - 1) << 23));
    return;
  }
  const vf32 d = v_from_halves(for_isa(block_field)(b, b.type == SATU_GGML_Q6_K ? 0 : i, v));
  if (b.type == SATU_GGML_Q4_K || b.type == SATU_GGML_Q5_K) {
    const vu32 bytes = for_isa(six_bit_factors)(b, i, v);
    SATU_EACH(g, 4) factors[g][i][v] = (i ? -d : d) * v_to_float(bytes >> 8 * g & 255);
  } else if (b.type == SATU_GGML_Q6_K) {
    SATU_EACH(g, 4) {
      const vu32 on_top = for_isa(block_word)(b, 48 + 2 * p + g / 2, v) << (24 - 16 * (g % 2) - 8 * i);
      factors[g][i][v] = d * v_to_float((vu32)((vi32)on_top >> 24));
    }
  } else if (b.type == SATU_GGML_IQ4_XS) {
    const vu32 low = for_isa(block_word)(b, 0, v) >> 16 * p,
               high = v_widen_int16(for_isa(block_field)(b, 1, v)) >> 8 * p;
    SATU_EACH(g, 4) factors[g][i][v] = d * v_to_float(((low >> 4 * g & 15) | (high >> 2 * g & 3) << 4) - 32);
  } else {
    factors[0][i][v] = d;
  }
}

SATU_INLINE void for_isa(unpack_factors)(v_block b, vf32 factors[][2][2]) {
  SATU_EACH(i, for_isa(factor_count)(b.type))
    SATU_EACH(v, 2) for_isa(unpack_factor)(b, i, v, factors);
}

// An unpacked block is its integers, as v_block_integers or block_plane read them, and then its factors.
SATU_INLINE size_t for_isa(unpacked_integer_bytes)(satu_type type) {
#ifdef SATU_NARROW_SUMS
  if (satu_unpacked_bits(type) == 8) return 32 * SATU_VECTOR;
#endif
  return 16 * SATU_VECTOR;
}

SATU_INLINE size_t for_isa(unpacked_bytes)(satu_type type) {
  return for_isa(unpacked_integer_bytes)(type) + 2 * SATU_VECTOR * (size_t)for_isa(factor_count)(type);
}

SATU_INLINE void for_isa(unpack_block)(v_block b, vf32 factors[2][2], uint8_t *out) {
  const size_t integer_bytes = for_isa(unpacked_integer_bytes)(b.type);
  SATU_EACH(k, SATU_BLOCK / 4)
    SATU_EACH(v, 2) {
      uint8_t *to = out + (size_t)(2 * k + v) * SATU_VECTOR;
#ifdef SATU_PAIRED_ROWS // Two columns of eight weights.
      v_store(to, v_zip(v_block_integers(b, k & ~1, v), v_block_integers(b, k | 1, v), k % 2));
#else
      const vu32 x = v_block_integers(b, k, v);
      const bool splits = integer_bytes > 16 * SATU_VECTOR;
      v_store(to, splits ? for_isa(byte_bits)(x, 0, 4, 0) : x);
      if (splits) v_store(to + 16 * SATU_VECTOR, for_isa(byte_bits)(x, 4, 4, 0));
#endif
    }
  SATU_EACH(i, for_isa(factor_count)(b.type))
    SATU_EACH(v, 2) v_store(out + integer_bytes + (size_t)(2 * i + v) * SATU_VECTOR, (vu32)factors[i][v]);
}

// Fetches the weights that lie some way in front of these bytes.
SATU_INLINE void for_isa(stream_ahead)(const uint8_t *at, const size_t bytes) {
  enum { DISTANCE = 8192 };
  SATU_EACH(i, (int)((bytes + SATU_CACHE_LINE - 1) / SATU_CACHE_LINE))
    __builtin_prefetch(at + DISTANCE + (size_t)i * SATU_CACHE_LINE, 0, 3);
}

// A tile has time to fetch its share of the weights that are unpacked next.
SATU_INLINE void for_isa(fetch_share)(const uint8_t **ahead, size_t step, const int lines) {
  SATU_EACH(i, lines) __builtin_prefetch(*ahead + (size_t)i * SATU_CACHE_LINE, 0, 2);
  *ahead += step;
}
