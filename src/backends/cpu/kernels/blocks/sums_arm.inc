// What the Arm sets share. They multiply signed bytes: 8-bit weights have no offset, and nibbles fit as they are.
#define SATU_WIDE_OFFSET 0

// Vector `index` of both halves of a block.
SATU_INLINE void for_isa(block_halves)(const uint8_t *w, int index, bool wide, vu32 halves[2]) {
  const vu8 stored = (vu8)v_load(w + (size_t)index * SATU_VECTOR);
  halves[0] = (vu32)(wide ? stored : stored & 15);
  halves[1] = wide ? v_load(w + (size_t)(8 + index) * SATU_VECTOR) : (vu32)(stored >> 4);
}
