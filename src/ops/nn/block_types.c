#include "ops/nn/block_types.h"

enum { GGML_HALF = SATU_GGML_BLOCK / 2 };

static float ggml_half(const uint8_t *bytes) { return satu_f16_to_float(satu_read_u16(bytes, 0)); }

// In 16 bytes, the low nibbles are the first 16 weights.
static int ggml_nibble(const uint8_t *bytes, size_t i) { return bytes[i % GGML_HALF] >> (i / GGML_HALF * 4) & 15; }

// Q4_0, Q4_1, Q5_0 and Q5_1: a scale, perhaps a minimum, perhaps 32 fifth bits, and the nibbles.
static void ggml_read_linear(const uint8_t *bytes, bool has_minimum, bool five_bits, satu_weight_block *block) {
  block->scales[0] = ggml_half(bytes);
  if (has_minimum) block->minimum = ggml_half(bytes + 2);
  bytes += has_minimum ? 4 : 2;
  const uint32_t high = five_bits ? satu_read_u32(bytes, 0) : 0;
  const int offset = has_minimum ? 0 : five_bits ? 16 : 8;
  for (size_t i = 0; i < SATU_GGML_BLOCK; i++)
    block->integers[i] = (int8_t)(ggml_nibble(bytes + (five_bits ? 4 : 0), i) + 16 * (int)(high >> i & 1) - offset);
}

static void ggml_read_levels(const uint8_t *nibbles, const int8_t *levels, float scale, satu_weight_block *block) {
  block->scales[0] = scale;
  for (size_t i = 0; i < SATU_GGML_BLOCK; i++) block->integers[i] = levels[ggml_nibble(nibbles, i)];
}

// Block j of Q4_K and Q5_K: two float16 factors, 12 bytes of 6-bit scales and minimums, perhaps fifth bits, and
// nibbles.
static void ggml_read_k(const uint8_t *bytes, size_t j, bool five_bits, satu_weight_block *block) {
  const uint8_t *s = bytes + 4, *high = s + 12, *low = high + (five_bits ? 32 : 0) + j / 2 * 32;
  const int scale = j < 4 ? s[j] & 63 : (s[j + 4] & 15) + 16 * (s[j - 4] >> 6);
  const int minimum = j < 4 ? s[j + 4] & 63 : (s[j + 4] >> 4) + 16 * (s[j] >> 6);
  block->scales[0] = ggml_half(bytes) * (float)scale;
  block->minimum = -ggml_half(bytes + 2) * (float)minimum;
  for (size_t i = 0; i < SATU_GGML_BLOCK; i++)
    block->integers[i] = (int8_t)((low[i] >> (j % 2 * 4) & 15) + (five_bits ? 16 * (high[i] >> j & 1) : 0));
}

// Block j of Q6_K: 128 bytes of nibbles, 64 of upper bits, 16 int8 scales and their float16 factor.
static void ggml_read_q6_k(const uint8_t *bytes, size_t j, satu_weight_block *block) {
  const uint8_t *low = bytes + j / 4 * 64 + j % 2 * 32, *high = bytes + 128 + j / 4 * 32;
  for (size_t i = 0; i < 2; i++) block->scales[i] = ggml_half(bytes + 208) * (float)(int8_t)bytes[192 + 2 * j + i];
  for (size_t i = 0; i < SATU_GGML_BLOCK; i++)
    block->integers[i] = (int8_t)((low[i] >> (j % 4 / 2 * 4) & 15) + 16 * (high[i] >> (j % 4 * 2) & 3) - 32);
}

// Block j of IQ4_XS: a float16 factor, the upper two and the lower four bits of eight scales, and the nibbles.
static void ggml_read_iq4_xs(const uint8_t *bytes, size_t j, satu_weight_block *block) {
  const int scale = (bytes[4 + j / 2] >> (j % 2 * 4) & 15) + 16 * (satu_read_u16(bytes, 1) >> 2 * j & 3);
  ggml_read_levels(bytes + 8 + GGML_HALF * j, satu_iq4_levels, ggml_half(bytes) * (float)(scale - 32), block);
}

void satu_read_ggml_block(satu_type type, const void *data, size_t index, satu_weight_block *block) {
  const size_t together = satu_ggml_block_weights(type) / SATU_GGML_BLOCK, j = index % together;
  const uint8_t *bytes = (const uint8_t *)data + index / together * satu_ggml_block_bytes(type);
  block->minimum = 0;
  switch (type) {
    case SATU_GGML_Q8_0:
      block->scales[0] = ggml_half(bytes);
      memcpy(block->integers, bytes + 2, SATU_GGML_BLOCK);
      break;
    case SATU_GGML_IQ4_NL: ggml_read_levels(bytes + 2, satu_iq4_levels, ggml_half(bytes), block); break;
    case SATU_GGML_MXFP4: { // The scale is 2^(e - 128), of which the first two are subnormal.
      const uint32_t e = bytes[0];
      ggml_read_levels(bytes + 1, satu_fp4_levels, satu_bits_float(e < 2 ? (e + 1) << 21 : (e - 1) << 23), block);
      break;
    }
    case SATU_GGML_Q4_K:
    case SATU_GGML_Q5_K: ggml_read_k(bytes, j, type == SATU_GGML_Q5_K, block); break;
    case SATU_GGML_Q6_K: ggml_read_q6_k(bytes, j, block); return;
    case SATU_GGML_IQ4_XS: ggml_read_iq4_xs(bytes, j, block); break;
    default:
      ggml_read_linear(bytes, type == SATU_GGML_Q4_1 || type == SATU_GGML_Q5_1,
                       type == SATU_GGML_Q5_0 || type == SATU_GGML_Q5_1, block);
  }
  block->scales[1] = block->scales[0];
}

void satu_read_real_weights(satu_type type, const void *data, size_t first, size_t count, float *out) {
  if (!satu_is_ggml(type)) {
    for (size_t i = 0; i < count; i++) {
      const uint16_t bits = satu_read_u16(data, first + i);
      out[i] = type == SATU_FLOAT16 ? satu_f16_to_float(bits) : satu_bf16_to_float(bits);
    }
    return;
  }
  for (size_t done = 0; done < count; done += SATU_GGML_BLOCK) {
    satu_weight_block block;
    satu_read_ggml_block(type, data, (first + done) / SATU_GGML_BLOCK, &block);
    for (size_t i = 0; i < SATU_GGML_BLOCK; i++) {
      const float scaled = block.scales[i / GGML_HALF] * (float)block.integers[i];
      out[done + i] = block.minimum == 0 ? scaled : scaled + block.minimum;
    }
  }
}
