// A graph while it is rewritten. Each value of the float graph has versions: the one that its producer makes, and those
// that its readers have asked for, each behind a QUANTIZE or a DEQUANTIZE.
#ifndef SATU_QUANTIZE_VERSIONS_H
#define SATU_QUANTIZE_VERSIONS_H

#include "graph/build.h"
#include "quantize/quantizer.h"

typedef struct {
  satu_type type;
  float scale;
  int32_t zero_point;
} satu_value_encoding;

// The value as the float graph has it, whatever its type.
#define SATU_UNCHANGED ((satu_value_encoding){.type = SATU_FLOAT32})

typedef struct satu_value_version {
  satu_value_encoding encoding; // float16 stands for floats that come from a constant of halves.
  int value;                    // In the new graph.
  struct satu_value_version *next;
} satu_value_version;

typedef struct {
  satu_quantizer *q;
  satu_builder b;
  const satu_graph *old;
  const satu_graph_plan *plans;
  satu_value_version **versions; // By old value.
} satu_rewriter;

// For 16 bits the span should be the whole one. There is then room for twice as much.
satu_value_encoding satu_encoding_of_span(const satu_quantizer *q, satu_type type, satu_span span);
satu_span satu_span_for(const satu_value_plan *plan, satu_type type);

// Adds the version that a node is about to make, or that is a graph's input.
int satu_make_version(satu_rewriter *r, int value, satu_value_encoding encoding);

// For the result of a DEQUANTIZE, whose first version is simply the integers that it had.
void satu_adopt_version(satu_rewriter *r, int value, int integers);

// The first version's encoding. SATU_UNCHANGED if there is none yet.
satu_value_encoding satu_made_encoding(const satu_rewriter *r, int value);

// Finds or derives a version.
int satu_version_of(satu_rewriter *r, int value, satu_value_encoding encoding);

// A constant of the new graph alone, named after an old value.
int satu_add_constant(satu_rewriter *r, int named_after, satu_operand operand);

#endif
