// Finds the first smallest of each lane's candidates. A flip of their bits has put the wanted one there.

// A byte candidate is kept in the top of `best` with its position below, so that one minimum decides both.
typedef struct {
  vu32 best, winner;
} for_isa(arg_state);

SATU_INLINE void for_isa(arg_compare)(bool floats, for_isa(arg_state) * c, vu32 x, size_t position) {
  if (!floats) {
    c->best = v_min_unsigned(c->best, (x & 0xff000000) | (uint32_t)position);
    return;
  }
  const vi32 better = (vf32)x < (vf32)c->best;
  c->winner = (vu32)v_select(better, (vf32)v_splat_int((uint32_t)position), (vf32)c->winner);
#ifdef SATU_MAX_KEEPS_NAN
  c->best = position == 0 ? x : (vu32)v_select(better, (vf32)x, (vf32)c->best);
#else
  c->best = position == 0 ? x : (vu32)v_min((vf32)x, (vf32)c->best);
#endif
}

// The lanes are neighbours in memory.
SATU_INLINE void for_isa(arg_search_across)(bool floats, const satu_arg_max *j, size_t first, for_isa(arg_state) * c) {
  const uint8_t *at = j->in + first * (floats ? SATU_WORD : 1);
  for (size_t k = 0; k < j->length; k++) {
    const vu32 x = for_isa(load_before)(floats ? SATU_FLOAT32 : SATU_UINT8, at + k * j->stride, j->end);
    for_isa(arg_compare)(floats, c, (floats ? x : x << 24) ^ j->flip, k);
  }
}

// Each lane's candidates are neighbours, so squares of words are transposed.
SATU_INLINE void for_isa(arg_search_along)(bool floats, const satu_arg_max *j, size_t first, for_isa(arg_state) * c) {
  const size_t element = floats ? SATU_WORD : 1, per_word = SATU_WORD / element;
  const bool inside =
      first + SATU_LANES <= j->count && (first + SATU_LANES) * j->stride + SATU_VECTOR <= (size_t)(j->end - j->in);
  for (size_t k = 0; k < j->length;) {
    vu32 x[SATU_LANES], words[SATU_LANES];
    if (inside) {
      SATU_EACH(i, SATU_LANES) x[i] = v_load(j->in + (first + (size_t)i) * j->stride + k * element);
    } else {
      for (size_t i = 0; i < SATU_LANES; i++) {
        const uint8_t *at = j->in + satu_min_size(first + i, j->count - 1) * j->stride + k * element;
        words[i] = v_load_some(at, (size_t)(j->end - at));
      }
      SATU_EACH(i, SATU_LANES) x[i] = words[i];
    }
    v_transpose(x, SATU_LANES);
    SATU_EACH(i, SATU_LANES) words[i] = x[i];
    for (size_t i = 0; i < SATU_LANES && k < j->length; i++, k += per_word) {
      const vu32 word = words[i] ^ j->flip;
      SATU_EACH(part, (int)per_word) {
        if (k + (size_t)part < j->length)
          for_isa(arg_compare)(floats, c, floats ? word : word << (24 - 8 * part), k + (size_t)part);
      }
    }
  }
}

SATU_INLINE void for_isa(arg_search_all)(bool floats, const satu_arg_max *job) {
  const satu_arg_max j = *job;
  for (size_t first = 0; first < j.count; first += SATU_LANES) {
    for_isa(arg_state) c = {v_splat_int(UINT32_MAX), {0}};
    if (j.along)
      for_isa(arg_search_along)(floats, &j, first, &c);
    else
      for_isa(arg_search_across)(floats, &j, first, &c);
    const vu32 winners = floats ? c.winner : c.best & 0xffffff;
    const size_t bytes = (j.count - first) * j.out_element;
    uint8_t *out = j.out + first * j.out_element;
    if (j.out_element == SATU_WORD) {
      v_store_some(out, winners, bytes);
      continue;
    }
    v_store_some(out, v_zip(winners, (vu32){0}, false), bytes);
    if (bytes > SATU_VECTOR) v_store_some(out + SATU_VECTOR, v_zip(winners, (vu32){0}, true), bytes - SATU_VECTOR);
  }
}

static void for_isa(arg_max)(const satu_arg_max *job) {
  if (job->floats)
    for_isa(arg_search_all)(true, job);
  else
    for_isa(arg_search_all)(false, job);
}
