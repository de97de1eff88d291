#include "files/crc32.h"

#include "base/arith.h"

uint32_t satu_crc32(const satu_piece *pieces, size_t count) {
  enum { SLICES = 8 };
  uint32_t table[SLICES][256], crc = UINT32_MAX; // Table k is for a byte that has k more after it.
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t x = byte;
    for (int bit = 1; bit <= 8 * SLICES; bit++) {
      x = x >> 1 ^ (x & 1 ? 0xedb88320 : 0);
      if (bit % 8 == 0) table[bit / 8 - 1][byte] = x;
    }
  }
  for (const satu_piece *piece = pieces; piece < pieces + count; piece++) {
    const uint8_t *data = piece->data;
    size_t at = 0;
    for (; at + SLICES <= piece->size; at += SLICES) {
      const uint64_t word = (uint64_t)satu_read_i64(data + at, 0) ^ crc;
      crc = 0;
      _Pragma("GCC unroll 8") for (int i = 0; i < SLICES; i++) crc ^= table[SLICES - 1 - i][word >> 8 * i & 255];
    }
    for (; at < piece->size; at++) crc = crc >> 8 ^ table[0][(crc ^ data[at]) & 255];
  }
  return ~crc;
}
