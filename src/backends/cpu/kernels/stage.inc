// Copies that put data into the form in which other kernels read it.

// Rows of one to two pieces, as two that overlap.
SATU_INLINE void for_isa(copy_short_rows)(const satu_rows *r, size_t bytes, const size_t piece) {
  for (size_t row = 0; row < r->rows; row++) {
    uint8_t first[SATU_VECTOR / 2], last[SATU_VECTOR / 2];
    memcpy(first, r->a + row * r->a_stride, piece);
    memcpy(last, r->a + row * r->a_stride + bytes - piece, piece);
    memcpy(r->out + row * r->out_stride, first, piece);
    memcpy(r->out + row * r->out_stride + bytes - piece, last, piece);
  }
}

// A part of a vector is slow to load and store on most sets, so the last vector of a row overlaps the one before.
SATU_INLINE void for_isa(copy_rows)(const satu_rows *rows, size_t bytes, uint8_t flip) {
  const satu_rows r = *rows;
  const vu32 flips = (vu32)v_splat_byte(flip);
  if (bytes >= SATU_VECTOR) {
    for (size_t row = 0; row < r.rows; row++) {
      const uint8_t *from = r.a + row * r.a_stride;
      uint8_t *to = r.out + row * r.out_stride;
      const vu32 last = v_load(from + bytes - SATU_VECTOR);
      for (size_t i = 0; i + SATU_VECTOR < bytes; i += SATU_VECTOR) v_store(to + i, v_load(from + i) ^ flips);
      v_store(to + bytes - SATU_VECTOR, last ^ flips);
    }
  } else if (flip == 0) {
    SATU_EACH(bit, __builtin_ctz(SATU_VECTOR))
      if (bytes >> bit == 1) for_isa(copy_short_rows)(&r, bytes, (size_t)1 << bit);
  } else {
    for (size_t row = 0; row < r.rows; row++)
      v_store_part(r.out + row * r.out_stride, v_load_part(r.a + row * r.a_stride, bytes) ^ flips, bytes);
  }
}

static void for_isa(copy_bytes)(const satu_rows *rows, uint8_t flip) { for_isa(copy_rows)(rows, rows->cols, flip); }
static void for_isa(stage_floats)(const satu_rows *rows, uint8_t flip) {
  for_isa(copy_rows)(rows, rows->cols * SATU_WORD, 0);
}

static void for_isa(stage_integers)(const satu_rows *rows, uint8_t flip) {
#if SATU_WORD_INTEGERS == 4
  for_isa(copy_bytes)(rows, flip);
#else
  const satu_rows r = *rows;
  const vu32 flips = v_splat_int(flip * 0x10001U);
  for (size_t row = 0; row < r.rows; row++) {
    const uint8_t *from = r.a + row * r.a_stride;
    uint16_t *to = (void *)(r.out + row * r.out_stride);
    size_t i = 0;
    for (; i + SATU_VECTOR / 2 <= r.cols; i += SATU_VECTOR / 2) v_store(to + i, v_widen_pairs(from + i) ^ flips);
    for (; i < r.cols; i++) to[i] = from[i] ^ flip;
  }
#endif
}

#ifdef SATU_HAS_BF16
static void for_isa(stage_bf16)(const satu_rows *rows, uint8_t flip) {
  const satu_rows r = *rows;
  for (size_t row = 0; row < r.rows; row++)
    for (size_t i = 0; i < r.cols; i += (size_t)2 * SATU_LANES) {
      const uint8_t *from = r.a + row * r.a_stride + i * SATU_WORD;
      const size_t bytes = (r.cols - i) * SATU_WORD;
      const vu32 second = bytes > SATU_VECTOR ? v_load_some(from + SATU_VECTOR, bytes - SATU_VECTOR) : (vu32){0};
      v_store_some(r.out + row * r.out_stride + 2 * i, v_narrow_bf16(v_load_some(from, bytes), second), bytes / 2);
    }
}
#endif

static void for_isa(interleave)(const uint8_t *const *rows, size_t count, uint8_t *words) {
  const uint8_t *from[SATU_WORD_INTEGERS];
  SATU_EACH(r, SATU_WORD_INTEGERS) from[r] = rows[r];
  for (size_t i = 0; i < count; i += SATU_VECTOR) {
    vu32 mixed[4];
    v_interleave(from, i, mixed);
    SATU_EACH(v, 4) v_store(words + i * SATU_WORD + (size_t)v * SATU_VECTOR, mixed[v]);
  }
}

SATU_INLINE void for_isa(transpose_square)(const satu_rows *r, size_t row, size_t col, size_t rows, size_t cols) {
  vu32 x[SATU_LANES];
  const uint8_t *from = r->a + row * r->a_stride + col * SATU_WORD;
  uint8_t *to = r->out + col * r->out_stride + row * SATU_WORD;
  SATU_EACH(i, SATU_LANES)
    x[i] = (size_t)i < rows ? v_load_some(from + (size_t)i * r->a_stride, cols * SATU_WORD) : (vu32){0};
  v_transpose(x, SATU_LANES);
  SATU_EACH(i, SATU_LANES)
    if ((size_t)i < cols) v_store_some(to + (size_t)i * r->out_stride, x[i], rows * SATU_WORD);
}

// Two or four rows into an output without gaps. Gives the columns that it has done.
SATU_INLINE size_t for_isa(transpose_few_rows)(const satu_rows *r, const int rows) {
  size_t col = 0;
  for (; col + SATU_LANES <= r->cols; col += SATU_LANES) {
    vu32 x[4];
    SATU_EACH(i, rows) x[i] = v_load(r->a + (size_t)i * r->a_stride + col * SATU_WORD);
    v_transpose(x, rows);
    SATU_EACH(i, rows) v_store(r->out + col * r->out_stride + (size_t)i * SATU_VECTOR, x[i]);
  }
  return col;
}

// Squares would be mostly empty, so the words go one by one, along the long side.
SATU_INLINE void for_isa(transpose_thin)(const satu_rows *r) {
  if (r->cols < r->rows) {
    for (size_t col = 0; col < r->cols; col++)
      for (size_t row = 0; row < r->rows; row++)
        memcpy(r->out + col * r->out_stride + row * SATU_WORD, r->a + row * r->a_stride + col * SATU_WORD, SATU_WORD);
    return;
  }
  const bool dense = r->out_stride == r->rows * SATU_WORD;
  const size_t done = dense && r->rows == 2   ? for_isa(transpose_few_rows)(r, 2)
                      : dense && r->rows == 4 ? for_isa(transpose_few_rows)(r, 4)
                                              : 0;
  for (size_t row = 0; row < r->rows; row++)
    for (size_t col = done; col < r->cols; col++)
      memcpy(r->out + col * r->out_stride + row * SATU_WORD, r->a + row * r->a_stride + col * SATU_WORD, SATU_WORD);
}

static void for_isa(transpose)(const satu_rows *rows) {
  const satu_rows r = *rows;
  if (satu_min_size(r.rows, r.cols) <= satu_min_size(SATU_LANES - 1, 4)) {
    for_isa(transpose_thin)(&r);
    return;
  }
  for (size_t row = 0; row < r.rows; row += SATU_LANES)
    for (size_t col = 0; col < r.cols; col += SATU_LANES) {
      if (row + SATU_LANES <= r.rows && col + SATU_LANES <= r.cols)
        for_isa(transpose_square)(&r, row, col, SATU_LANES, SATU_LANES);
      else
        for_isa(transpose_square)(&r, row, col, r.rows - row, r.cols - col);
    }
}

SATU_INLINE void for_isa(weave_words)(const satu_rows *rows, satu_type type, int per_word, int32_t offset) {
  const satu_rows r = *rows;
  const int bits = 32 / per_word;
  for (size_t row = 0; row < r.rows; row += (size_t)per_word)
    for (size_t col = 0; col < r.cols; col += SATU_LANES) {
      vu32 words = {0};
      SATU_EACH(i, per_word) {
        if (row + (size_t)i >= r.rows) break;
        const uint8_t *from = r.a + (row + (size_t)i) * r.a_stride + col * (type == SATU_INT16 ? 2 : 1);
        words |= ((v_load_integers(from, r.cols - col, type) - (uint32_t)offset) & ((1U << bits) - 1)) << (i * bits);
      }
      v_store(r.out + row / (size_t)per_word * r.out_stride + col * SATU_WORD, words);
    }
}

static void for_isa(weave)(const satu_rows *rows, satu_type type, size_t per_word, int32_t offset) {
  if (type == SATU_INT16)
    for_isa(weave_words)(rows, SATU_INT16, 2, offset);
  else if (per_word == 2)
    for_isa(weave_words)(rows, SATU_INT8, 2, offset);
  else
    for_isa(weave_words)(rows, SATU_INT8, 4, offset);
}

static void for_isa(expand_weights)(const int8_t *stored, const float *scales, size_t depth, size_t cols, float *out) {
  for (size_t k = 0; k < depth; k++)
    SATU_EACH(v, SATU_TILE_VECS) {
      const size_t col = (size_t)v * SATU_LANES;
      if (col >= cols) break;
      const vf32 integers = v_to_float(v_widen((const uint8_t *)stored + k * cols + col, true));
      v_store(out + k * cols + col, (vu32)(integers * (vf32)v_load(scales + col)));
    }
}
