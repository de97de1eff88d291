// How the kernels see each type of weights.
//
// A panel is two vectors of columns, its halves, and each column is a row of the stored matrix. Packing only
// transposes: for each stored block come the first 32-bit word of every column, then the second, and so on, and then
// likewise the fields, which are the scales that are shorter than a word. So packed weights are as large as stored
// ones, a lane holds four neighbouring weights of one column, and the kernels take a block's bits apart in all lanes at
// once.
#ifndef SATU_BACKENDS_CPU_KERNELS_BLOCKS_FORMATS_H
#define SATU_BACKENDS_CPU_KERNELS_BLOCKS_FORMATS_H

#include "base/operand.h"

typedef struct {
  int blocks;                         // Of 32 weights, in a stored block.
  int words_at, words;                // Where in a stored block the words begin, and how many there are.
  int fields_at, fields, field_bytes; // Likewise.
  satu_type unpacks_as;               // Types whose integers and factors mean the same share their matrix kernel.
} satu_block_format;

// SATU_INT4 and SATU_INT8 stand for the integers of Q4_0 and Q8_0 without a scale.
#define SATU_INTEGER_FORMATS(X)                     \
  /* type, then as in satu_block_format */          \
  X(INT4, 1, 0, 4, 0, 0, 2, SATU_INT4)              \
  X(INT8, 1, 0, 8, 0, 0, 2, SATU_INT8)              \
  X(GGML_Q4_0, 1, 2, 4, 0, 1, 2, SATU_GGML_Q4_0)    \
  X(GGML_Q4_1, 1, 4, 4, 0, 2, 2, SATU_GGML_Q4_1)    \
  X(GGML_Q5_0, 1, 2, 5, 0, 1, 2, SATU_GGML_Q5_0)    \
  X(GGML_Q5_1, 1, 4, 5, 0, 2, 2, SATU_GGML_Q5_1)    \
  X(GGML_Q8_0, 1, 2, 8, 0, 1, 2, SATU_GGML_Q8_0)    \
  X(GGML_IQ4_NL, 1, 2, 4, 0, 1, 2, SATU_GGML_Q8_0)  \
  X(GGML_MXFP4, 1, 1, 4, 0, 1, 1, SATU_GGML_Q5_0)   \
  X(GGML_Q4_K, 8, 4, 35, 0, 2, 2, SATU_GGML_Q4_1)   \
  X(GGML_Q5_K, 8, 4, 43, 0, 2, 2, SATU_GGML_Q5_1)   \
  X(GGML_Q6_K, 8, 0, 52, 208, 1, 2, SATU_GGML_Q6_K) \
  X(GGML_IQ4_XS, 8, 4, 33, 0, 2, 2, SATU_GGML_Q8_0)

// Processors convert float16 a vector at a time, so each of those is a field. A word of bfloat16 needs only a shift
// and a mask.
#define SATU_HALF_FORMATS(X)                  \
  X(FLOAT16, 1, 0, 0, 0, 32, 2, SATU_FLOAT32) \
  X(BFLOAT16, 1, 0, 16, 0, 0, 2, SATU_FLOAT32)

SATU_SPECIALISED satu_block_format satu_block_format_of(satu_type type) {
#define SATU_FORMAT_CASE(name, ...) \
  case SATU_##name: return (satu_block_format){__VA_ARGS__};
  switch (type) {
    SATU_INTEGER_FORMATS(SATU_FORMAT_CASE)
    SATU_HALF_FORMATS(SATU_FORMAT_CASE) // NOLINT(bugprone-branch-clone)
    default: return (satu_block_format){.blocks = 1};
  }
#undef SATU_FORMAT_CASE
}

// Of one column's share of a packed block.
static inline size_t satu_format_bytes(satu_block_format f) {
  return (size_t)f.words * sizeof(uint32_t) + (size_t)f.fields * (size_t)f.field_bytes;
}

// The width of the unsigned integers that a type unpacks to. Unless the type has minimums, they are stored with half
// their range added.
SATU_SPECIALISED int satu_unpacked_bits(satu_type type) {
  switch (satu_block_format_of(type).unpacks_as) {
    case SATU_GGML_Q5_0:
    case SATU_GGML_Q5_1: return 5;
    case SATU_GGML_Q6_K: return 6;
    case SATU_INT8:
    case SATU_GGML_Q8_0: return 8;
    default: return 4;
  }
}

#endif
