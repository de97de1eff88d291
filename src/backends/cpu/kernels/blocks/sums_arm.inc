// What the Arm sets share. They multiply signed bytes: 8-bit weights have no offset, and nibbles fit as they are.
SATU_INLINE vf32 v_from_halves(const void *address) { return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(address))); }

// Vector `index` of both halves of a block.
SATU_INLINE void for_isa(block_halves)(const uint8_t *w, int index, bool wide, vu32 halves[2]) {
  const vu8 stored = (vu8)v_load(w + (size_t)index * SATU_VECTOR);
  halves[0] = (vu32)(wide ? stored : stored & 15);
  halves[1] = wide ? v_load(w + (size_t)(8 + index) * SATU_VECTOR) : (vu32)(stored >> 4);
}
