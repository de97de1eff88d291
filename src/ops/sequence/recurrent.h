// What recurrent layers share: options, the walk along a sequence in either direction, state and activations.
#ifndef SATU_OPS_SEQUENCE_RECURRENT_H
#define SATU_OPS_SEQUENCE_RECURRENT_H

#include "ops/activation.h"
#include "ops/sequence/weights.h"

typedef struct {
  satu_activation activation;
  bool sequence; // The input has a time axis.
  bool time_major, bidirectional, merge_outputs;
  bool asymmetric;                  // See satu_products.
  float cell_clip, projection_clip; // Of an LSTM, where positive.
  int8_t kernel_type;               // Of LSTM: 0 is the full kernel, and 1 the basic one.
  bool diagonal;                    // As the file states it. The shapes of the recurrent weights count.
} satu_recurrent_options;

// One direction of a layer. Its tensors are rows, one for each step of each sequence in the batch.
typedef struct {
  size_t steps, batch;
  bool time_major, backward;
  int input, aux_input, output;  // Indices among the operator's tensors.
  size_t features, aux_features; // The lengths of input rows. The second is 0 without an auxiliary input.
  size_t width;                  // Of its own part of an output row,
  size_t out_offset, out_stride; // which may be merged with the other direction's.
} satu_layer_pass;
SATU_RECORD(satu_layer_pass, SATU_OF(size_t, steps, batch), SATU_OF(bool, time_major, backward),
            SATU_OF(int, input, aux_input, output),
            SATU_OF(size_t, features, aux_features, width, out_offset, out_stride));

static inline size_t satu_pass_row(const satu_layer_pass *pass, size_t sequence, size_t step) {
  const size_t time = pass->backward ? pass->steps - 1 - step : step;
  return pass->time_major ? time * pass->batch + sequence : sequence * pass->steps + time;
}

static inline size_t satu_pass_longest_row(const satu_layer_pass *pass) {
  return satu_max_size(satu_max_size(pass->features, pass->aux_features), pass->width);
}

// Checks the inputs of a direction that yields `width` values a step. `aux_input` is the index of an optional second
// input, or 0. Without `aux_weights` it is the backward direction's only input.
satu_status satu_describe_pass(const satu_op_view *op, bool backward, int aux_input, bool aux_weights, int64_t width,
                               satu_layer_pass *pass, satu_error *err);

// For `infer`, the forward direction first.
satu_status satu_shape_pass_output(satu_op_view *op, const satu_layer_pass *pass, satu_error *err);

// Gives the size of an axis of a matrix that must be present and not empty.
satu_status satu_layer_size(const satu_op_view *op, int input, int axis, int64_t *size, satu_error *err);

// State has `width` values for each sequence, in any shape.
satu_status satu_expect_state(const satu_op_view *op, int input, satu_type type, size_t batch, size_t width,
                              satu_error *err);

// The first three fields of every LSTM's options.
#define SATU_LSTM_FIELDS                                                                      \
  SATU_FIELD(satu_recurrent_options, activation, ACTIVATION, 0, "fused_activation_function"), \
      SATU_FIELD(satu_recurrent_options, cell_clip, FLOAT, 1, "cell_clip"),                   \
      SATU_FIELD(satu_recurrent_options, projection_clip, FLOAT, 2, "proj_clip")

void satu_activate(satu_activation activation, float *values, size_t count);

void satu_apply_logistic(float *values, size_t count);

#endif
