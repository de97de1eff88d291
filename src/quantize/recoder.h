// What the parts of a rewrite share.
#ifndef SATU_QUANTIZE_RECODER_H
#define SATU_QUANTIZE_RECODER_H

#include "quantize/versions.h"

typedef struct {
  satu_rewriter r;
  satu_purpose purpose;
  int graph;
  // Of the node in hand:
  const satu_node *node;
  const satu_node_plan *plan;
  satu_precision precision;
  int *in;
} satu_recoder;

static inline bool satu_stays_in_floats(const satu_recoder *c) { return c->purpose >= SATU_FOR_REFERENCE; }

// What a node reads of floats. `only` is the last activation.
typedef struct {
  int activations, constants, only;
  int integers;   // Activations that are made as integers, or that come from outside and so have yet to be.
  satu_type type; // Of the last that is made so.
  bool mixed, measured;
} satu_float_inputs;

// ---- encodings.c ----

satu_precision satu_node_precision(const satu_recoder *c, const satu_node_plan *plan);
satu_float_inputs satu_survey_floats(const satu_recoder *c, const satu_node *node);

// An operator that only moves or picks values takes them as they come, so that it never lies between two conversions.
satu_type satu_node_type(const satu_recoder *c, const satu_float_inputs *in);

// A value that only goes into a join is made in the encoding of that, which saves a rounding.
satu_value_encoding satu_free_encoding(const satu_recoder *c, int value, satu_type type);

// The outputs whose encoding the formats prescribe. Its scale is 0 for any other.
satu_value_encoding satu_fixed_encoding(const satu_recoder *c, satu_type type);
satu_value_encoding satu_activation_encoding(const satu_recoder *c, int value, satu_type type);
satu_span satu_span_of_value(const satu_recoder *c, int value);

// A term that would take the sum below its range, as a mask does, need not reach further than that.
satu_value_encoding satu_input_encoding(const satu_recoder *c, int input, satu_type type);

// ---- layer_weights.c ----

// For the report on the layer.
void satu_note_rounding(const satu_recoder *c, const char *became, double noise);

// These two fill those of `in` that they change.
void satu_recode_weights(satu_recoder *c, satu_value_encoding input);

// A dynamic-range LSTM has one symmetric scale for each matrix, and all its weights in one type.
void satu_recode_recurrent_weights(satu_recoder *c);

#endif
