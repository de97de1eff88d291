// Spells out the fused LSTM, RNN and GRU operators step by step, in operators that have gradients. No size of the batch
// is baked in. The products with the input are made for all steps at once, and those of all gates together.
#include <math.h>

#include "graph/view.h"
#include "ops/nn/conv.h"
#include "ops/sequence/gru.h"
#include "ops/sequence/lstm.h"
#include "ops/sequence/rnn.h"
#include "train/trainer.h"

uint64_t satu_recurrent_weight_inputs(satu_op_id id) {
  switch (id) {
    case SATU_OP_LSTM:
    case SATU_OP_UNIDIRECTIONAL_SEQUENCE_LSTM: return SATU_INS(1, 17) | SATU_INS(20, 23);
    case SATU_OP_BIDIRECTIONAL_SEQUENCE_LSTM: return SATU_INS(1, 34) | SATU_INS(40, 47);
    case SATU_OP_RNN:
    case SATU_OP_UNIDIRECTIONAL_SEQUENCE_RNN: return SATU_INS(1, 3);
    case SATU_OP_BIDIRECTIONAL_SEQUENCE_RNN: return SATU_INS(1, 3) | SATU_INS(5, 7) | SATU_INS(10, 11);
    case SATU_OP_GRU: return SATU_INS(1, 4);
    default: return 0;
  }
}

// For formulas, in a function that has the builder `b`, whose `source` is the fused operator.
#define CELL_APPLY(op, x) satu_build_unary(b, SATU_OP_##op, x)
#define CELL_COMBINE(op, x, y) satu_build_binary(b, SATU_OP_##op, x, y)

static int cell_weights(const satu_builder *b, const satu_weights *weights) {
  return weights->present ? b->source.in[weights->input] : SATU_NONE;
}

static int cell_product(satu_builder *b, int x, int matrix, int bias) {
  const satu_fully_connected_options options = {.keep_num_dims = true};
  return satu_build_float(b, SATU_OP_FULLY_CONNECTED, &options, sizeof options, (int[]){x, matrix, bias}, 3);
}

static int cell_activate(satu_builder *b, satu_activation activation, int x) {
  switch (activation) {
    case SATU_ACTIVATION_NONE: return x;
    case SATU_ACTIVATION_RELU: return CELL_APPLY(RELU, x);
    case SATU_ACTIVATION_RELU_N1_TO_1: return CELL_APPLY(RELU_N1_TO_1, x);
    case SATU_ACTIVATION_RELU6: return CELL_APPLY(RELU6, x);
    case SATU_ACTIVATION_TANH: return CELL_APPLY(TANH, x);
    default:
      if (b->status == SATU_OK) b->status = satu_fail(b->err, SATU_UNSUPPORTED, "its activation has no gradient");
      return 0;
  }
}

static int cell_clip(satu_builder *b, int x, float limit) {
  if (isinf(limit)) return x;
  const int below = CELL_COMBINE(MINIMUM, x, satu_build_number(b, limit));
  return CELL_COMBINE(MAXIMUM, below, satu_build_number(b, -limit));
}

// What each sample starts from, as [batch, width], or as one row of zeros for all.
static int cell_first_state(satu_builder *b, int input, size_t width) {
  int value = b->source.in[input];
  const satu_value state = b->graph->values[value];
  if (state.updated && state.readers > 1 && b->status == SATU_OK)
    b->status = satu_fail(b->err, SATU_UNSUPPORTED, "it has no gradient, since other operators use its state");
  if (state.updated && state.slot != SATU_NONE) {
    const satu_operand initial = b->module->slots[state.slot].initial;
    if (!initial.data)
      return satu_build_zeros(b, (satu_operand){.type = SATU_FLOAT32, .rank = 2, .dim = {1, (int64_t)width}});
    value = satu_build_value(b, initial);
  }
  return CELL_COMBINE(RESHAPE, value, satu_build_list(b, (int64_t[]){-1, (int64_t)width}, 2));
}

// One direction of a layer, as it is being spelled out.
typedef struct {
  const satu_layer_pass *pass;
  int time_axis;  // SATU_NONE for an operator of one step.
  int first_sums; // Consecutive values, one for each time: the bias plus the products with the input.
  int *outputs;   // For each time.
} cell_sequence;

static cell_sequence cell_begin(satu_builder *b, const satu_layer_pass *pass, int matrix, int aux_matrix, int bias) {
  const int x = b->source.in[pass->input];
  int sums = cell_product(b, x, matrix, bias);
  if (aux_matrix != SATU_NONE)
    sums = CELL_COMBINE(ADD, sums, cell_product(b, b->source.in[pass->aux_input], aux_matrix, SATU_NONE));
  const int axis = satu_build_shape(b, x).rank == 2 ? SATU_NONE : pass->time_major ? 0 : 1;
  return (cell_sequence){
      .pass = pass,
      .time_axis = axis,
      .first_sums = axis == SATU_NONE ? sums : satu_build_split(b, SATU_OP_UNPACK, sums, (int)pass->steps, axis),
      .outputs = satu_build_take(b, pass->steps, sizeof(int))};
}

static int cell_time(const cell_sequence *s, size_t step) {
  return (int)(s->pass->backward ? s->pass->steps - 1 - step : step);
}

static int cell_end(satu_builder *b, const cell_sequence *s) {
  if (b->status != SATU_OK) return 0;
  if (s->time_axis == SATU_NONE) return s->outputs[0];
  return satu_build_join(b, SATU_OP_PACK, s->outputs, (int)s->pass->steps, s->time_axis);
}

static int cell_rnn(satu_builder *b, const satu_rnn_layer *layer, satu_activation activation) {
  const cell_sequence s = cell_begin(b, &layer->pass, cell_weights(b, &layer->input), cell_weights(b, &layer->aux),
                                     cell_weights(b, &layer->bias));
  int state = cell_first_state(b, layer->state, layer->pass.width);
  for (size_t step = 0; step < layer->pass.steps && b->status == SATU_OK; step++) {
    const int time = cell_time(&s, step),
              product = cell_product(b, state, cell_weights(b, &layer->recurrent), SATU_NONE);
    state = s.outputs[time] = cell_activate(b, activation, CELL_COMBINE(ADD, s.first_sums + time, product));
  }
  return cell_end(b, &s);
}

static int cell_gru(satu_builder *b, const satu_gru_params *p) {
  enum { KEEP, RESET, CANDIDATE, GATES };
  const cell_sequence s = cell_begin(b, &p->pass, cell_weights(b, &p->input), SATU_NONE, cell_weights(b, &p->bias));
  int state = cell_first_state(b, p->state, p->pass.width);
  for (int time = 0; time < (int)p->pass.steps && b->status == SATU_OK; time++) {
    const int product = cell_product(b, state, cell_weights(b, &p->recurrent), cell_weights(b, &p->recurrent_bias));
    const int from_input = satu_build_split(b, SATU_OP_SPLIT, s.first_sums + time, GATES, 1);
    const int from_state = satu_build_split(b, SATU_OP_SPLIT, product, GATES, 1);
    if (b->status != SATU_OK) break;
    const int keep = CELL_APPLY(LOGISTIC, CELL_COMBINE(ADD, from_input + KEEP, from_state + KEEP));
    const int reset = CELL_APPLY(LOGISTIC, CELL_COMBINE(ADD, from_input + RESET, from_state + RESET));
    const int candidate =
        CELL_APPLY(TANH, CELL_COMBINE(ADD, from_input + CANDIDATE, CELL_COMBINE(MUL, reset, from_state + CANDIDATE)));
    state = s.outputs[time] =
        CELL_COMBINE(ADD, CELL_COMBINE(MUL, keep, CELL_COMBINE(SUB, state, candidate)), candidate);
  }
  return p->every_step ? cell_end(b, &s) : satu_build_join(b, SATU_OP_PACK, &state, 1, s.time_axis);
}

// A coupled input gate has no weights.
static int cell_first_gate(const satu_lstm_layer *layer) {
  return layer->gates[SATU_INPUT_GATE].input.present ? SATU_INPUT_GATE : SATU_FORGET_GATE;
}

// One kind of weights of all gates, one below the other, or SATU_NONE if no gate has it. `member` is its offset in
// satu_lstm_gate, and `columns` is SATU_RANK_1 for vectors.
static int cell_stack_gates(satu_builder *b, const satu_lstm_layer *layer, size_t member, int64_t columns) {
  const int64_t cells = (int64_t)layer->cells;
  const satu_operand shape = {
      .type = SATU_FLOAT32, .rank = columns == SATU_RANK_1 ? 1 : 2, .dim = {cells, satu_max(columns, 0)}};
  int parts[SATU_LSTM_GATES], count = 0;
  bool any = false;
  for (int gate = cell_first_gate(layer); gate < SATU_LSTM_GATES; gate++) {
    parts[count] = cell_weights(b, (const satu_weights *)((const char *)&layer->gates[gate] + member));
    any |= parts[count++] != SATU_NONE;
  }
  for (int i = 0; i < count && any; i++) {
    if (parts[i] == SATU_NONE) {
      parts[i] = satu_build_zeros(b, shape);
    } else if (satu_build_shape(b, parts[i]).rank < shape.rank) { // The vector stands for a diagonal matrix.
      satu_operand identity = shape;
      float *ones = satu_build_take(b, layer->cells, layer->cells * sizeof *ones);
      for (int64_t k = 0; ones && k < cells; k++) ones[k * cells + k] = 1;
      identity.data = ones;
      parts[i] = CELL_COMBINE(MUL, satu_build_value(b, identity), parts[i]);
    }
  }
  return any ? satu_build_join(b, SATU_OP_CONCATENATION, parts, count, 0) : SATU_NONE;
}

static int cell_open_gate(satu_builder *b, const satu_lstm_layer *layer, int index, int first_sums, int cell) {
  const satu_lstm_gate *gate = &layer->gates[index];
  int x = first_sums + index - cell_first_gate(layer);
  if (b->status != SATU_OK) return 0;
  if (gate->peephole.present) x = CELL_COMBINE(ADD, x, CELL_COMBINE(MUL, cell, cell_weights(b, &gate->peephole)));
  if (gate->norm.present) {
    const int centred = CELL_COMBINE(SUB, x, satu_build_reduce(b, SATU_OP_MEAN, x, 1U << 1));
    const int variance = satu_build_reduce(b, SATU_OP_MEAN, CELL_APPLY(SQUARE, centred), 1U << 1);
    const int factor = CELL_APPLY(RSQRT, CELL_COMBINE(ADD, variance, satu_build_number(b, 1e-8F)));
    x = CELL_COMBINE(MUL, CELL_COMBINE(MUL, centred, factor), cell_weights(b, &gate->norm));
    if (gate->norm_bias.present) x = CELL_COMBINE(ADD, x, cell_weights(b, &gate->norm_bias));
  }
  return index == SATU_CELL_GATE ? cell_activate(b, layer->activation, x) : CELL_APPLY(LOGISTIC, x);
}

// Updates the cell, and yields the step's output.
static int cell_lstm_step(satu_builder *b, const satu_lstm_layer *layer, int sums, int *cell) {
  const int first_gate = cell_first_gate(layer);
  const int gates = satu_build_split(b, SATU_OP_SPLIT, sums, SATU_LSTM_GATES - first_gate, 1);
  const int keep = cell_open_gate(b, layer, SATU_FORGET_GATE, gates, *cell);
  const int admit = first_gate == SATU_INPUT_GATE ? cell_open_gate(b, layer, SATU_INPUT_GATE, gates, *cell)
                                                  : CELL_COMBINE(SUB, satu_build_number(b, 1), keep);
  const int admitted = CELL_COMBINE(MUL, admit, cell_open_gate(b, layer, SATU_CELL_GATE, gates, *cell));
  *cell = cell_clip(b, CELL_COMBINE(ADD, CELL_COMBINE(MUL, keep, *cell), admitted), layer->cell_clip);
  const int show = cell_open_gate(b, layer, SATU_OUTPUT_GATE, gates, *cell);
  const int hidden = CELL_COMBINE(MUL, show, cell_activate(b, layer->activation, *cell));
  if (!layer->projection.present) return hidden;
  const int projected =
      cell_product(b, hidden, cell_weights(b, &layer->projection), cell_weights(b, &layer->projection_bias));
  return cell_clip(b, projected, layer->projection_clip);
}

static int cell_lstm(satu_builder *b, const satu_lstm_layer *layer) {
  const satu_layer_pass *pass = &layer->pass;
  const int matrix = cell_stack_gates(b, layer, offsetof(satu_lstm_gate, input), (int64_t)pass->features);
  const int aux_matrix = cell_stack_gates(b, layer, offsetof(satu_lstm_gate, aux), (int64_t)pass->aux_features);
  const int recurrent = cell_stack_gates(b, layer, offsetof(satu_lstm_gate, recurrent), (int64_t)pass->width);
  const int bias = cell_stack_gates(b, layer, offsetof(satu_lstm_gate, bias), SATU_RANK_1);
  const cell_sequence s = cell_begin(b, pass, matrix, aux_matrix, bias);
  int state = cell_first_state(b, layer->state, pass->width);
  int cell = cell_first_state(b, layer->state + 1, layer->cells);
  for (size_t step = 0; step < pass->steps && b->status == SATU_OK; step++) {
    const int time = cell_time(&s, step);
    const int sums = CELL_COMBINE(ADD, s.first_sums + time, cell_product(b, state, recurrent, SATU_NONE));
    state = s.outputs[time] = cell_lstm_step(b, layer, sums, &cell);
  }
  return cell_end(b, &s);
}

// Replaces the builder's `source`. `nodes_left` counts down.
static satu_status cell_spell_out(satu_builder *b, satu_region *region, int64_t *nodes_left) {
  enum { NODES_PER_STEP = 16 }; // Of a usual LSTM or GRU.
  const satu_node *node = &b->source;
  satu_op_view view;
  SATU_TRY(satu_node_view(node, satu_graph_operand, b->graph, region, &view, b->err));
  SATU_TRY(satu_op_infer(&view, b->err));
  if (view.family != SATU_FLOAT32 || satu_view_is_idle(&view))
    return satu_fail(b->err, SATU_UNSUPPORTED,
                     "it has no gradient, since it is quantized or empty, so only the layers after it can learn");
  SATU_TRY(node->op->methods->prepare(&view, b->err));
  const satu_op_id id = node->op->id;
  const bool rnn =
      id == SATU_OP_RNN || id == SATU_OP_UNIDIRECTIONAL_SEQUENCE_RNN || id == SATU_OP_BIDIRECTIONAL_SEQUENCE_RNN;
  const satu_gru_params *gru = id == SATU_OP_GRU ? SATU_PARAMS(&view, satu_gru_params) : NULL;
  const satu_rnn_params *simple = rnn ? SATU_PARAMS(&view, satu_rnn_params) : NULL;
  const satu_lstm_params *lstm = gru || simple ? NULL : SATU_PARAMS(&view, satu_lstm_params);
  const int directions = gru ? 1 : simple ? simple->count : lstm->count;
  const satu_layer_pass *pass = gru ? &gru->pass : simple ? &simple->layers[0].pass : &lstm->layers[0].pass;
  const int64_t nodes = (int64_t)pass->steps * directions * NODES_PER_STEP;
  *nodes_left -= nodes;
  if (*nodes_left < 0)
    return satu_fail(b->err, SATU_UNSUPPORTED,
                     "recurrent operators pass the limit of %d steps, so only the layers after it can learn",
                     SATU_MOST_UNROLLED_NODES / NODES_PER_STEP);
  satu_allow_nodes(b->module, 2 * (uint64_t)nodes); // Normalization and peepholes take more.
  int results[2] = {0};
  for (int i = 0; i < directions; i++)
    results[i] = gru      ? cell_gru(b, gru)
                 : simple ? cell_rnn(b, &simple->layers[i], simple->activation)
                          : cell_lstm(b, &lstm->layers[i]);
  if (directions > node->out_count) results[0] = satu_build_join(b, SATU_OP_CONCATENATION, results, directions, 2);
  SATU_TRY(b->status);
  for (int i = 0; i < node->out_count && i < directions; i++) b->graph->values[node->out[i]].replacement = results[i];
  return SATU_OK;
}

satu_status satu_spell_out_recurrent(satu_module *module, satu_training *training, satu_error *err) {
  satu_graph *graph = &module->graphs[0];
  bool *depends = SATU_TAKE(&module->region, bool, (size_t)graph->value_count);
  if (!depends) return satu_no_memory(err);
  satu_find_dependents(graph, training, depends);
  satu_builder b = {.module = module, .graph = graph, .err = err};
  satu_region views = {0};
  satu_status status = SATU_OK;
  int64_t nodes_left = SATU_MOST_UNROLLED_NODES;
  const int count = graph->node_count;
  for (int n = 0; n < count && status == SATU_OK; n++) {
    b.source = graph->nodes[n];
    if (!satu_recurrent_weight_inputs(b.source.op->id) || !satu_node_depends(&b.source, depends)) continue;
    graph->nodes[n].dead = true;
    status = cell_spell_out(&b, &views, &nodes_left);
  }
  satu_region_free(&views);
  satu_region_free(&b.work);
  if (status != SATU_OK) return satu_node_wrap(&b.source, status, err);
  return graph->node_count > count ? satu_graph_sort(module, graph, err) : SATU_OK;
}
