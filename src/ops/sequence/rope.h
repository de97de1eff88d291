// Rotary position embedding.
#ifndef SATU_OPS_SEQUENCE_ROPE_H
#define SATU_OPS_SEQUENCE_ROPE_H

#include "ops/op.h"

typedef enum {
  SATU_ROPE_HALVES,    // GPT_NEOX: element i turns with element i + depth / 2.
  SATU_ROPE_NEIGHBOURS // GPT_J: element 2i turns with element 2i + 1.
} satu_rope_mode;
SATU_ENUM_RECORD(satu_rope_mode);

typedef struct {
  satu_rope_mode mode;
} satu_rope_options;

typedef struct {
  satu_rope_mode mode;
  int outer_rank;
  size_t rows, depth;
  size_t dims[SATU_MAX_RANK], table_strides[2][SATU_MAX_RANK];
} satu_rope_params;
SATU_RECORD(satu_rope_params, SATU_OF(satu_rope_mode, mode), SATU_OF(int, outer_rank),
            SATU_OF(size_t, rows, depth, dims, table_strides));

// The sines (table 0) or the cosines (table 1) for a row of the input.
const float *satu_rope_table_row(const satu_rope_params *p, const satu_buffers *io, int table, size_t row);

// Rotates a row of even depth. The tables have an entry for each element. `out` may be `x`.
void satu_rope_row(satu_rope_mode mode, const float *x, const float *sines, const float *cosines, size_t depth,
                   float *out);

#endif
