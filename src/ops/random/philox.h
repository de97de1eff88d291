// The Philox 4x32-10 generator (Salmon and others, 2011), seeded and consumed as TensorFlow does.
#ifndef SATU_OPS_RANDOM_PHILOX_H
#define SATU_OPS_RANDOM_PHILOX_H

#include "base/arith.h"

typedef struct {
  uint64_t key, stream; // The stream is the upper half of the counter.
} satu_philox;
SATU_RECORD(satu_philox, SATU_OF(uint64_t, key, stream));

typedef struct {
  uint32_t word[4];
} satu_philox_block;

static inline satu_philox_block satu_philox_at(satu_philox generator, uint64_t position) {
  uint32_t key_low = (uint32_t)generator.key, key_high = (uint32_t)(generator.key >> 32);
  satu_philox_block block = {
      {(uint32_t)position, (uint32_t)(position >> 32), (uint32_t)generator.stream, (uint32_t)(generator.stream >> 32)}};
  for (int round = 0; round < 10; round++) {
    const uint64_t a = UINT64_C(0xD2511F53) * block.word[0], b = UINT64_C(0xCD9E8D57) * block.word[2];
    block = (satu_philox_block){{(uint32_t)(b >> 32) ^ block.word[1] ^ key_low, (uint32_t)b,
                                 (uint32_t)(a >> 32) ^ block.word[3] ^ key_high, (uint32_t)a}};
    key_low += 0x9E3779B9U;
    key_high += 0xBB67AE85U;
  }
  return block;
}

// Both are uniform in [0, 1).
static inline float satu_unit_float(uint32_t word) { return (float)(word & 0x7fffff) * 0x1p-23F; }

static inline double satu_unit_double(uint32_t high, uint32_t low) {
  return (double)((uint64_t)(high & 0xfffff) << 32 | low) * 0x1p-52;
}

#endif
