// What the Arm sets share. They multiply signed bytes: 8-bit weights have no offset, and narrower ones fit as they are.
#define SATU_BYTE_OFFSET 0
#include "backends/cpu/kernels/blocks/unpack.inc"

// Word `k` of both halves of a block.
SATU_INLINE void for_isa(block_halves)(v_block b, int k, vu32 halves[2]) {
  SATU_EACH(v, 2) halves[v] = v_block_integers(b, k, v);
}
