// Options and parameters of SPLIT, SPLIT_V and UNPACK. The input is `rows` rows, each made of one row of every output
// in turn.
#ifndef SATU_OPS_LAYOUT_SPLIT_H
#define SATU_OPS_LAYOUT_SPLIT_H

#include "ops/op.h"

typedef struct {
  int32_t axis; // UNPACK's. The others have an input for it.
} satu_split_options;

typedef struct {
  satu_type type;
  int source; // Which input is split.
  int part_count;
  size_t rows, span;   // In elements,
  size_t part_spans[]; // as are these.
} satu_split_params;
SATU_FLEXIBLE_RECORD(satu_split_params, SATU_ENDS_IN(size_t, part_spans), SATU_OF(satu_type, type),
                     SATU_OF(int, source, part_count), SATU_OF(size_t, rows, span));

#endif
