// StableHLO gives a scatter, a window reduction or a sort its function of two elements as a subgraph. satu reads what
// that is along with the options, and never runs it.
#ifndef SATU_OPS_CONTROL_BODY_H
#define SATU_OPS_CONTROL_BODY_H

#include "ops/reduce/combine.h"

// The first member of such an operator's options.
typedef struct {
  int32_t graph;
  satu_combiner combiner; // Of a reducer.
  bool descending;        // Of a comparator.
} satu_body;

// For SATU_LAYOUT. They read a table, and then the body.
satu_options_reader satu_read_reducer_options, satu_read_comparator_options;

static inline bool satu_layout_has_body(const satu_options_layout *layout) {
  return layout && (layout->read == satu_read_reducer_options || layout->read == satu_read_comparator_options);
}

#endif
