// What the steps of quantizing share. The float module is prepared once and never changed again. Every model that is
// run or saved, from the one that calibrates to the result, is a rewrite of it with a precision for each layer.
#ifndef SATU_QUANTIZE_QUANTIZER_H
#define SATU_QUANTIZE_QUANTIZER_H

#include "files/tflite/write.h"
#include "quantize/histogram.h"
#include "quantize/rounding.h"
#include "runtime/model/model.h"
#include "satu/quantize.h"

// Weights of float32 stay as they are.
typedef struct {
  const char *name;
  satu_type activations, weights;
} satu_precision;

// A form is a ladder of precisions. Each layer starts on the first rung, and a budget moves some up.
enum { SATU_RUNGS = 3, SATU_FLOAT_RUNG = SATU_RUNGS - 1 };

// Constant weights, which several nodes may read.
typedef struct satu_layer_matrix {
  satu_weight_matrix matrix;
  satu_string name;
  int layer;
  bool looked_up, multiplied; // By some node. Tied embeddings are both.
  bool windowed;              // A convolution's.
  satu_moments moments;
  struct satu_rounding *roundings;
  struct satu_layer_matrix *next;
} satu_layer_matrix;

typedef struct {
  const satu_node *first;
  satu_string name;
  int depth;                // The most layers on a path to it.
  bool weighted, statistic; // How it starts.
  bool quantizable;         // Its first rung changes it.
  bool needs_floats;        // As a norm does, whose squares and roots span more than integers hold.
  bool adds_to_residual;    // In which a few channels dwarf the others, so that 8 bits with one scale would lose those.
  bool awaits_values;       // An attention that has had its softmax.
  int rung;
  // From the last rewrite:
  const char *became;
  double noise;
} satu_planned_layer;

typedef struct {
  int layer;                  // SATU_NONE if it touches no floats.
  satu_quantizing rule;       // The row's, unless this node does not suit it.
  satu_layer_matrix *weights; // NULL for most.
  int data, matrix, bias;     // Which inputs those are, if it has weights. Each may be SATU_NONE.

  bool joins_unlike_values; // On their way to an output.
} satu_node_plan;

typedef struct {
  satu_span limits; // Beyond which its readers see no difference.
  bool scores;      // For a softmax, so only values near the largest of their row matter.
  bool output;      // It leaves the graph with its values unchanged.
  bool probabilities;
  satu_histogram *histogram;
  float floor; // Of scores: what was negligible in every row.
  // After calibration:
  bool measured, boundless;
  satu_span seen, chosen; // The second is for 8 bits.
  double noise;
} satu_value_plan;

typedef struct {
  satu_node_plan *nodes;
  satu_value_plan *values;
} satu_graph_plan;

// Against the float model. See satu_quantize_report.
typedef struct {
  double loss, cosine, agreement, divergence, float_accuracy, accuracy;
  double total; // The sum of all outputs' squared losses, to which the layers add about independently.
} satu_verdict;

typedef struct {
  satu_quantize_options options;
  void *load_context;
  uint64_t bytes_before;
  satu_precision ladder[SATU_RUNGS];
  bool as_onert; // ONE's forms keep the file's operators, and have their own least and fixed scales.
  bool language, circle;
  size_t block; // For int4, or 0.

  satu_module *module;
  int entry;
  satu_graph_plan *plans;
  satu_planned_layer *layers;
  int layer_count;
  satu_layer_matrix *weights;
  satu_port *judged; // The values of the entry's graph by which a result is judged.
  int judged_count;

  size_t *calibration, calibration_count; // Samples.
  struct satu_judged_sample *samples;
  size_t sample_count;
  bool held_out;
  double multiply_adds; // Of the weights, in one run.

  satu_calculator calculator;
  satu_region region;
  satu_error *err;
} satu_quantizer;

static inline bool satu_is_float_activation(const satu_graph *graph, int value) {
  return value != SATU_NONE && graph->values[value].operand.type == SATU_FLOAT32 &&
         !satu_value_constant(&graph->values[value]);
}

static inline bool satu_is_float_constant(const satu_graph *graph, int value) {
  return value != SATU_NONE && graph->values[value].operand.type == SATU_FLOAT32 &&
         satu_value_constant(&graph->values[value]) && satu_value_steady(&graph->values[value]);
}

static inline bool satu_has_integer_activations(const satu_quantizer *q) {
  return q->ladder[0].activations != SATU_FLOAT32;
}

static inline satu_graph *satu_entry_graph(const satu_quantizer *q) {
  return &q->module->graphs[q->module->entries[q->entry].graph];
}

// quantize.c. Fails with SATU_CANCELLED if the caller asks for that.
satu_status satu_quantizer_progress(const satu_quantizer *q, const char *stage, size_t done, size_t total);

// prepare.c: fills the zeroed module with the source's graphs, their calls inlined and their constants folded.
satu_status satu_prepare_floats(satu_quantizer *q, const satu_model_source *source);

// fold.c: rewrites that spare roundings, or let more weights be quantized.
satu_status satu_fold_for_integers(satu_module *module, satu_graph *graph, satu_error *err);

// layers.c: fills the plans and the lists of layers and weights.
satu_status satu_find_layers(satu_quantizer *q);

// ranges.c: what is known of the values before calibration, and after it.
void satu_limit_values(satu_quantizer *q);
satu_status satu_choose_ranges(satu_quantizer *q);

// calibrate.c: runs the samples, and gathers histograms and moments.
#define SATU_OBSERVER_NAME "satu.observe"
typedef struct {
  int32_t graph, index; // Of a value, or of a node with weights whose data it reads.
  bool for_weights;
} satu_observed;
satu_status satu_calibrate(satu_quantizer *q);

// constants.c. Results are kept, so that all rewrites share them. `input_scale` is 0 for float activations.
satu_status satu_rounded_for(satu_quantizer *q, satu_layer_matrix *weights, satu_type type, const satu_operand *bias,
                             float input_scale, const satu_rounded_weights **result);
size_t satu_block_for(const satu_quantizer *q, const satu_layer_matrix *weights, satu_type type);

// rewrite.c
typedef enum {
  SATU_FOR_SAVING,
  SATU_FOR_JUDGING,     // The entry's outputs are the judged values.
  SATU_FOR_REFERENCE,   // The same, all in floats.
  SATU_FOR_CALIBRATING, // All in floats, with an observer on each value that matters.
} satu_purpose;

typedef struct {
  satu_module module;
  satu_written_model written;
  satu_allocation bytes;
  size_t size;
  satu_session *session; // With the entry selected.
} satu_rewritten;

// Free the result even on failure.
satu_status satu_rewrite(satu_quantizer *q, satu_purpose purpose, satu_rewritten *result);

// judge.c
satu_status satu_open_rewritten(satu_quantizer *q, satu_purpose purpose, const satu_custom_op *observer,
                                satu_rewritten *result);
void satu_rewritten_free(satu_rewritten *rewritten);
satu_status satu_run_sample(satu_quantizer *q, size_t sample, satu_session *session);
satu_status satu_choose_judged(satu_quantizer *q);
satu_status satu_hold_samples(satu_quantizer *q, double *float_seconds); // Also chooses those that calibrate.
// With the layers on their present rungs, on the first `samples`. `stage` is NULL to show no progress.
satu_status satu_judge(satu_quantizer *q, size_t samples, const char *stage, satu_verdict *verdict);
double satu_time_session(const satu_quantizer *q, satu_session *session);

// budget.c: moves layers up until the loss is within the options' limit.
satu_status satu_meet_budget(satu_quantizer *q, satu_verdict *verdict);

// language.c: a checkpoint as the float module, with its text as the samples.
typedef struct satu_language_source satu_language_source;
satu_status satu_open_language_source(satu_quantizer *q, const char *path, const char *output,
                                      satu_language_source **result);
satu_status satu_save_language_source(satu_language_source *source, const satu_written_model *written);
void satu_close_language_source(satu_language_source *source);

#endif
