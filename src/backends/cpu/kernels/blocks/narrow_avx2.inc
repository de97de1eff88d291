// The kernels of narrow.h. A group costs five instructions for 64 products, where pairs of int16 take eight.

static const int16_t narrow_ones[16] __attribute__((aligned(32))) = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

// x[word][vector of rows] times one group of a column. The sums of a tile, these inputs and the four temporaries are
// all the registers there are, so the ones stay in memory.
SATU_INLINE void narrow_add_group(vu32 sums[2], vu32 x[2][2], const int8_t *weights, const int vecs) {
  vu32 first = v_splat_int(satu_read_u32(weights, 0)), second = v_splat_int(satu_read_u32(weights, 1)), low, high;
  if (vecs == 1) {
    sums[0] += v_add_pairs(v_add_narrow(v_mul_narrow(x[0][0], first), v_mul_narrow(x[1][0], second)), 1);
    return;
  }
  __asm__ volatile(
      "vpmaddubsw %[first], %[x00], %[low]\n\tvpmaddubsw %[second], %[x10], %[high]\n\t"
      "vpmaddubsw %[first], %[x01], %[first]\n\tvpmaddubsw %[second], %[x11], %[second]\n\t"
      "vpaddw %[high], %[low], %[low]\n\tvpaddw %[second], %[first], %[first]\n\t"
      "vpmaddwd %[ones], %[low], %[low]\n\tvpmaddwd %[ones], %[first], %[first]\n\t"
      "vpaddd %[low], %[sum0], %[sum0]\n\tvpaddd %[first], %[sum1], %[sum1]"
      : [sum0] "+x"(sums[0]), [sum1] "+x"(sums[1]), [first] "+&x"(first), [second] "+&x"(second), [low] "=&x"(low),
        [high] "=&x"(high)
      : [x00] "x"(x[0][0]), [x01] "x"(x[0][1]), [x10] "x"(x[1][0]), [x11] "x"(x[1][1]), [ones] "m"(narrow_ones));
}

// Each half of the vectors is four rows by four columns.
SATU_INLINE void narrow_store_rows(const vf32 columns[SATU_NARROW_COLS], float *out, size_t step) {
  const __m256 low[2] = {_mm256_unpacklo_ps(columns[0], columns[1]), _mm256_unpacklo_ps(columns[2], columns[3])};
  const __m256 high[2] = {_mm256_unpackhi_ps(columns[0], columns[1]), _mm256_unpackhi_ps(columns[2], columns[3])};
  const __m256 rows[4] = {_mm256_shuffle_ps(low[0], low[1], 0x44), _mm256_shuffle_ps(low[0], low[1], 0xee),
                          _mm256_shuffle_ps(high[0], high[1], 0x44), _mm256_shuffle_ps(high[0], high[1], 0xee)};
  SATU_EACH(r, 4) _mm256_storeu2_m128(out + (size_t)(r + 4) * step, out + (size_t)r * step, rows[r]);
}

SATU_INLINE void narrow_tile(const satu_narrow_product *p, size_t row, size_t col, const int vecs) {
  const size_t depth = p->depth;
  const satu_narrow_rows *in = (const void *)(p->in + row * satu_narrow_row_bytes(depth));
  const satu_narrow_columns *columns = &p->columns[col / SATU_NARROW_COLS];
  const int8_t *weights = p->weights + col * depth, *ahead = weights + SATU_NARROW_COLS * depth;
  const uint8_t *words = (const uint8_t *)in->words, *next = words;
  vu32 sums[SATU_NARROW_COLS][2] = {0};
  for (const int8_t *end = weights + depth; weights < end; weights += SATU_NARROW_GROUP, next += 4 * SATU_VECTOR) {
    vu32 x[2][2];
    SATU_EACH(word, 2)
      SATU_EACH(v, vecs) x[word][v] = v_load(next + (size_t)(2 * word + v) * SATU_VECTOR);
    __builtin_prefetch(ahead, 0, 2);
    ahead += SATU_NARROW_COLS * (size_t)SATU_NARROW_GROUP;
    SATU_EACH(c, SATU_NARROW_COLS) narrow_add_group(sums[c], x, weights + (size_t)c * depth, vecs);
  }
  for (const satu_excess *e = p->excess + columns->first_excess, *end = e + columns->excess_count; e < end; e++)
    SATU_EACH(c, SATU_NARROW_COLS)
      SATU_EACH(v, vecs) {
        const vu32 x = v_load(words + e->offsets[c] + (size_t)v * SATU_VECTOR);
        sums[c][v] += v_add_pairs(v_mul_narrow(x, v_splat_int(e->weights[c])), 1);
      }
  SATU_EACH(v, vecs) {
    const vu32 zeros = v_load(in->zeros + (size_t)v * SATU_LANES);
    const vf32 scales = (vf32)v_load(in->scales + (size_t)v * SATU_LANES);
    vf32 results[SATU_NARROW_COLS];
    SATU_EACH(c, SATU_NARROW_COLS)
      results[c] = v_to_float(sums[c][v] - zeros * columns->sums[c]) * (scales * columns->scales[c]);
    narrow_store_rows(results, p->out + (row + (size_t)v * SATU_LANES) * p->cols + col, p->cols);
  }
}

static void narrow_multiply(const satu_narrow_product *product) {
  const satu_narrow_product p = *product;
  for (size_t col = 0; col < p.cols; col += SATU_NARROW_COLS)
    for (size_t row = 0; row < p.rows; row += SATU_NARROW_ROWS) {
      if (p.rows - row > SATU_LANES)
        narrow_tile(&p, row, col, 2);
      else
        narrow_tile(&p, row, col, 1);
    }
}

// Both halves of a group get the sums of its magnitudes.
SATU_INLINE __m256i narrow_magnitudes(__m256i bytes) {
  const __m256i pairs = _mm256_maddubs_epi16(bytes, _mm256_set1_epi8(1));
  return _mm256_add_epi16(pairs, _mm256_shuffle_epi32(pairs, 0xb1));
}

static size_t narrow_survey(const int8_t *weights, size_t depth, int8_t *copy, uint32_t *sum, uint32_t *groups) {
  vu32 total = {0};
  size_t count = 0;
  for (size_t k = 0; k < depth; k += SATU_VECTOR) {
    const __m256i w = (__m256i)v_load(weights + k), positive = _mm256_max_epi8(w, (__m256i){0});
    const __m256i most = _mm256_max_epi16(narrow_magnitudes(positive), narrow_magnitudes(_mm256_sub_epi8(positive, w)));
    const uint32_t over =
        (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi16(most, _mm256_set1_epi16(SATU_NARROW_REACH)));
    v_store(copy + k, (vu32)w);
    total = v_add_bytes(total, (vu8)w ^ 128);
    for (size_t i = 0; over && i < SATU_VECTOR; i += SATU_NARROW_GROUP)
      if (over >> i & 0xff) groups[count++] = (uint32_t)((k + i) / SATU_NARROW_GROUP);
  }
  *sum = v_sum_lanes(total) - 128 * (uint32_t)depth;
  return count;
}
