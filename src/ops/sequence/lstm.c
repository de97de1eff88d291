// Options, checks and parameters of the LSTM operators.
#include "ops/sequence/lstm.h"

#include "ops/check.h"
#include "ops/work.h"

// Where a direction's tensors are among the inputs. Each group is in the order of the gates; 0 means none.
typedef struct {
  int weights, state, norms, aux_weights;
} lstm_places;

// From `weights` on. The cell gate has no peephole.
enum { LSTM_RECURRENT = 4, LSTM_PEEPHOLES = 8, LSTM_BIASES = 11, LSTM_PROJECTION = 15, LSTM_PROJECTION_BIAS = 16 };
enum { LSTM_AUX_INPUT = 39 };

static const lstm_places lstm_one_way = {.weights = 1, .state = 18, .norms = 20, .aux_weights = 0},
                         lstm_forward = {.weights = 1, .state = 35, .norms = 0, .aux_weights = 40},
                         lstm_backward = {.weights = 18, .state = 37, .norms = 0, .aux_weights = 44};

static satu_status lstm_check(void *options, satu_error *err) {
  const satu_recurrent_options *o = options;
  SATU_REQUIRE(o->kernel_type == 0, err, "kernel type %d does not take the inputs of the full kernel", o->kernel_type);
  SATU_REQUIRE(o->cell_clip >= 0 && o->projection_clip >= 0, err, "the clips are %g and %g, but must be 0 or more",
               (double)o->cell_clip, (double)o->projection_clip);
  return SATU_OK;
}

static const satu_option lstm_fields[] = {
    SATU_LSTM_FIELDS,
    SATU_FIELD(satu_recurrent_options, kernel_type, INT8, 3, "kernel_type"),
    SATU_FIELD(satu_recurrent_options, asymmetric, BOOL, 4, "asymmetric_quantize_inputs"),
};
static const satu_options_layout lstm_layout = SATU_LAYOUT(table, satu_recurrent_options, lstm_fields, lstm_check);

static const satu_option sequence_lstm_fields[] = {
    SATU_LSTM_FIELDS,
    SATU_FIELD(satu_recurrent_options, time_major, BOOL, 3, "time_major"),
    SATU_FIELD(satu_recurrent_options, asymmetric, BOOL, 4, "asymmetric_quantize_inputs"),
    SATU_FIELD(satu_recurrent_options, diagonal, BOOL, 5, "diagonal_recurrent_tensors"),
    SATU_FIXED(satu_recurrent_options, sequence, BOOL, true),
};
static const satu_options_layout sequence_lstm_layout =
    SATU_LAYOUT(table, satu_recurrent_options, sequence_lstm_fields, lstm_check);

static const satu_option bidirectional_lstm_fields[] = {
    SATU_LSTM_FIELDS,
    SATU_FIELD(satu_recurrent_options, merge_outputs, BOOL, 3, "merge_outputs"),
    SATU_FIELD_OR(satu_recurrent_options, time_major, BOOL, 4, "time_major", true),
    SATU_FIELD(satu_recurrent_options, asymmetric, BOOL, 5, "asymmetric_quantize_inputs"),
    SATU_FIXED(satu_recurrent_options, sequence, BOOL, true),
    SATU_FIXED(satu_recurrent_options, bidirectional, BOOL, true),
};
static const satu_options_layout bidirectional_lstm_layout =
    SATU_LAYOUT(table, satu_recurrent_options, bidirectional_lstm_fields, lstm_check);

typedef struct {
  uint32_t matrix, peephole, norm, bias;
} lstm_types;

static lstm_types lstm_types_for(const satu_op_view *op) {
  if (op->in[0].type != SATU_FLOAT32)
    return (lstm_types){.matrix = SATU_I8,
                        .peephole = SATU_I16,
                        .norm = SATU_I16,
                        .bias = op->in[0].type == SATU_INT8 ? SATU_I32 : SATU_I64};
  return (lstm_types){
      .matrix = SATU_FLOAT_LAYER_WEIGHTS, .peephole = SATU_FLOAT_LAYER_WEIGHTS, .norm = SATU_F32, .bias = SATU_F32};
}

static satu_status lstm_describe_gate(satu_op_view *op, const lstm_places *at, int index, satu_lstm_layer *layer,
                                      satu_error *err) {
  const lstm_types types = lstm_types_for(op);
  const int64_t cells = (int64_t)layer->cells, width = (int64_t)layer->pass.width;
  const int first = at->weights + index;
  satu_lstm_gate *gate = &layer->gates[index];
  const bool diagonal = op->in[first + LSTM_RECURRENT].rank == 1 && width == cells && op->in[0].type == SATU_FLOAT32;

  SATU_TRY(satu_describe_weights(op, first, "the input matrix", types.matrix, cells, (int64_t)layer->pass.features,
                                 &gate->input, err));
  SATU_TRY(satu_describe_weights(op, first + LSTM_RECURRENT, "the recurrent matrix", types.matrix, cells,
                                 diagonal ? SATU_RANK_1 : width, &gate->recurrent, err));
  if (layer->pass.aux_input)
    SATU_TRY(satu_describe_weights(op, at->aux_weights + index, "the auxiliary matrix", types.matrix, cells,
                                   (int64_t)layer->pass.aux_features, &gate->aux, err));
  if (index != SATU_CELL_GATE)
    SATU_TRY(satu_describe_weights(op, at->weights + LSTM_PEEPHOLES + (int)satu_min(index, 2), "the peephole vector",
                                   types.peephole, cells, SATU_RANK_1, &gate->peephole, err));
  if (at->norms)
    SATU_TRY(satu_describe_weights(op, at->norms + index, "the normalization vector", types.norm, cells, SATU_RANK_1,
                                   &gate->norm, err));
  SATU_TRY(satu_describe_weights(op, first + LSTM_BIASES, "the bias", types.bias, cells, SATU_RANK_1,
                                 gate->norm.present ? &gate->norm_bias : &gate->bias, err));

  if (index == SATU_INPUT_GATE && !gate->input.present && !gate->recurrent.present)
    *gate = (satu_lstm_gate){0};
  else
    SATU_REQUIRE(gate->input.present && gate->recurrent.present, err, "input %d, a gate's matrix, is missing",
                 gate->input.present ? first + LSTM_RECURRENT : first);
  return SATU_OK;
}

static satu_status lstm_describe_projection(satu_op_view *op, const lstm_places *at, satu_lstm_layer *layer,
                                            satu_error *err) {
  const lstm_types types = lstm_types_for(op);
  const int64_t width = (int64_t)layer->pass.width;
  SATU_TRY(satu_describe_weights(op, at->weights + LSTM_PROJECTION, "the projection", types.matrix, width,
                                 (int64_t)layer->cells, &layer->projection, err));
  SATU_TRY(satu_describe_weights(op, at->weights + LSTM_PROJECTION_BIAS, "the projection's bias", types.bias, width,
                                 SATU_RANK_1, &layer->projection_bias, err));
  SATU_REQUIRE(layer->projection.present || !layer->projection_bias.present, err,
               "there is a projection bias, but no projection");
  return SATU_OK;
}

static satu_status lstm_describe(satu_op_view *op, bool backward, satu_lstm_layer *layer, satu_error *err) {
  const satu_recurrent_options *o = op->options;
  const lstm_places *at = !o->bidirectional ? &lstm_one_way : backward ? &lstm_backward : &lstm_forward;
  SATU_TRY(
      satu_expect_types(&op->in[0], "the input", o->bidirectional ? SATU_F32 : SATU_F32 | SATU_I8 | SATU_I16, err));
  const bool integer = op->in[0].type != SATU_FLOAT32;

  int64_t cells, width;
  SATU_TRY(satu_layer_size(op, at->weights + SATU_OUTPUT_GATE, 0, &cells, err));
  const bool projected = satu_present(&op->in[at->weights + LSTM_PROJECTION]);
  SATU_TRY(satu_layer_size(op, at->weights + (projected ? LSTM_PROJECTION : SATU_OUTPUT_GATE), 0, &width, err));
  *layer = (satu_lstm_layer){.cells = (size_t)cells,
                             .state = at->state,
                             .activation = o->activation,
                             .cell_clip = o->cell_clip > 0 ? o->cell_clip : __builtin_inff(),
                             .projection_clip = o->projection_clip > 0 ? o->projection_clip : __builtin_inff()};
  const bool aux_weights = at->aux_weights && satu_present(&op->in[at->aux_weights + SATU_FORGET_GATE]);
  SATU_TRY(
      satu_describe_pass(op, backward, o->bidirectional ? LSTM_AUX_INPUT : 0, aux_weights, width, &layer->pass, err));

  for (int gate = 0; gate < SATU_LSTM_GATES; gate++) SATU_TRY(lstm_describe_gate(op, at, gate, layer, err));
  SATU_TRY(lstm_describe_projection(op, at, layer, err));
  const size_t batch = layer->pass.batch;
  SATU_TRY(satu_expect_state(op, at->state, op->in[0].type, batch, layer->pass.width, err));
  SATU_TRY(satu_expect_state(op, at->state + 1, integer ? SATU_INT16 : SATU_FLOAT32, batch, layer->cells, err));
  if (op->in[0].type == SATU_INT16) return satu_lstm_describe_wide(op, layer, err);
  return integer ? satu_lstm_describe_integer(op, layer, err) : SATU_OK;
}

static satu_status lstm_infer(satu_op_view *op, satu_error *err) {
  const satu_recurrent_options *o = op->options;
  for (int backward = 0; backward <= o->bidirectional; backward++) {
    satu_lstm_layer layer;
    SATU_TRY(lstm_describe(op, backward, &layer, err));
    SATU_TRY(satu_shape_pass_output(op, &layer.pass, err));
  }
  return SATU_OK;
}

// The gates and the hidden values, then room to quantize any vector.
static size_t lstm_scratch_bytes(satu_family family, const satu_lstm_layer *layer) {
  if (family == SATU_INT16) return 0;
  if (family == SATU_INT8) return layer->cells * (SATU_LSTM_GATES * sizeof(int16_t) + 1);
  const size_t longest = satu_max_size(satu_pass_longest_row(&layer->pass), layer->cells);
  return layer->cells * (SATU_LSTM_GATES + 1) * sizeof(float) + (family == SATU_DYNAMIC_RANGE ? longest : 0);
}

static satu_status lstm_prepare(satu_op_view *op, satu_error *err) {
  const satu_recurrent_options *o = op->options;
  const int count = 1 + o->bidirectional;
  SATU_NEW_PARAMS(satu_lstm_params, p, op, (size_t)count * sizeof(satu_lstm_layer), err);
  p->asymmetric = o->asymmetric;
  p->count = count;
  size_t scratch = 0;
  for (int i = 0; i < count; i++) {
    SATU_TRY(lstm_describe(op, i == 1, &p->layers[i], err));
    scratch = satu_max_size(scratch, lstm_scratch_bytes(op->family, &p->layers[i]));
  }
  op->scratch_bytes = scratch;
  return SATU_OK;
}

const satu_op_methods satu_lstm = {.options = &lstm_layout,
                                   .infer = lstm_infer,
                                   .prepare = lstm_prepare,
                                   SATU_ON_HOSTS(.multiply_adds = satu_recurrent_multiply_adds)};
const satu_op_methods satu_sequence_lstm = {.options = &sequence_lstm_layout,
                                            .infer = lstm_infer,
                                            .prepare = lstm_prepare,
                                            SATU_ON_HOSTS(.multiply_adds = satu_recurrent_multiply_adds)};
const satu_op_methods satu_bidirectional_lstm = {.options = &bidirectional_lstm_layout,
                                                 .infer = lstm_infer,
                                                 .prepare = lstm_prepare,
                                                 SATU_ON_HOSTS(.multiply_adds = satu_recurrent_multiply_adds)};
