// The rotary position embedding of one head.

static void for_isa(rotate_halves)(const float *x, const float *sines, const float *cosines, size_t depth, float *out) {
  for (size_t i = 0, j = depth / 2; j < depth; i += SATU_LANES, j += SATU_LANES) {
    const vf32 first = v_floats(x + i), second = v_floats(x + j);
    v_store(out + i, (vu32)(first * v_floats(cosines + i) - second * v_floats(sines + i)));
    v_store(out + j, (vu32)(first * v_floats(sines + j) + second * v_floats(cosines + j)));
  }
}

static void for_isa(rotate_neighbours)(const float *x, const float *sines, const float *cosines, size_t depth,
                                       float *out) {
  typedef uint64_t pairs __attribute__((vector_size(SATU_VECTOR)));
  for (size_t i = 0; i < depth; i += SATU_LANES) {
    const vf32 own = v_floats(x + i);
    const vf32 partners = (vf32)(((pairs)own << 32 | (pairs)own >> 32) ^ 0x80000000U); // The first of two subtracts.
    v_store(out + i, (vu32)(own * v_floats(cosines + i) + partners * v_floats(sines + i)));
  }
}
