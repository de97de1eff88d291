// RNN, GRU and LSTM. satu's own keep their state inside, where ONNX's take and give it, so each direction is a loop.
// The inputs of all steps go through their weights before it, as one product.
#include "files/onnx/formula.h"

enum { CELL_X, CELL_WEIGHTS, CELL_RECURRENT, CELL_BIAS, CELL_LENGTHS, CELL_STATE, CELL_MEMORY, CELL_PEEPHOLES };
enum { CELL_SCALES = CELL_PEEPHOLES + 1 }; // DynamicQuantizeLSTM has a scale and a zero point for each of the weights.
enum { CELL_RNN = 1, CELL_GRU = 3, CELL_LSTM = 4 }; // The variants, and the numbers of gates.

typedef struct {
  const onnx_node *n;
  int gates, direction;
  int64_t width;
  satu_op_id activations[3];
  float clip; // 0 for none.
  bool resets_after;
} onnx_cell;

static void onnx_find_activations(onnx_reader *r, onnx_cell *c) {
  enum { VALUE_TEXTS = 9 };
  static const satu_op_id known[] = {SATU_OP_LOGISTIC, SATU_OP_TANH, SATU_OP_RELU};
  const int count = c->gates == CELL_RNN ? 1 : c->gates - 1;
  for (int i = 0; i < count; i++) c->activations[i] = i == 0 && count > 1 ? SATU_OP_LOGISTIC : SATU_OP_TANH;
  satu_proto_field field;
  int at = -c->direction * count;
  for (satu_proto rest = {.rest = satu_onnx_attribute(r, c->n, "activations")};
       satu_onnx_next(r, &rest, VALUE_TEXTS, &field); at++) {
    const satu_string name = satu_proto_text(&field);
    const int index = satu_onnx_find_word(name, "Sigmoid Tanh Relu sigmoid tanh relu");
    if (index < 0) satu_onnx_lack(r, "the activation %.*s is not implemented", ONNX_SHOWN(name));
    if (index >= 0 && at >= 0 && at < count) c->activations[at] = known[index % 3];
  }
  satu_onnx_ignore(r, c->n, "activation_alpha"); // Those three have neither.
  satu_onnx_ignore(r, c->n, "activation_beta");
}

static onnx_value *onnx_gate(onnx_reader *r, const onnx_cell *c, int activation, onnx_value *x) {
  if (c->clip > 0)
    x = satu_onnx_clamp(r, x, satu_onnx_number(r, x->type, -c->clip), satu_onnx_number(r, x->type, c->clip));
  return satu_onnx_unary(r, c->activations[activation], x);
}

static onnx_value *onnx_gates(onnx_reader *r, const onnx_cell *c, onnx_value *x, int axis, int first, int count) {
  return satu_onnx_slice(r, x, axis, first * c->width, (first + count) * c->width, 1);
}

// This direction's part of an input.
static onnx_value *onnx_own(onnx_reader *r, const onnx_cell *c, int input) {
  onnx_value *all = c->n->in[input];
  return all ? satu_onnx_squeeze(r, satu_onnx_slice(r, all, 0, c->direction, c->direction + 1, 1), 0) : NULL;
}

// As [outputs, inputs]. Quantized ones are the other way round, and become floats.
static onnx_value *onnx_own_weights(onnx_reader *r, const onnx_cell *c, int input) {
  const int at = CELL_SCALES + 2 * (input - CELL_WEIGHTS);
  onnx_value *weights = onnx_own(r, c, input), *scale = onnx_own(r, c, at);
  return scale ? satu_onnx_move(r, satu_onnx_dequantize(r, weights, scale, onnx_own(r, c, at + 1), 1), 0, 1) : weights;
}

static onnx_value *onnx_peep(onnx_reader *r, const onnx_cell *c, onnx_value *sums, int gate, onnx_value *memory) {
  onnx_value *peepholes = onnx_own(r, c, CELL_PEEPHOLES), *sum = onnx_gates(r, c, sums, 1, gate, 1);
  return onnx_gate(r, c, 0,
                   peepholes ? satu_onnx_add(r, sum, satu_onnx_mul(r, memory, onnx_gates(r, c, peepholes, 0, gate, 1)))
                             : sum);
}

// Advances the state and, in an LSTM, the memory after it.
static void onnx_step(onnx_reader *r, const onnx_cell *c, onnx_value *from_input, onnx_value *state[2]) {
  onnx_value *weights = onnx_own_weights(r, c, CELL_RECURRENT), *bias = onnx_own(r, c, CELL_BIAS), *h = state[0];
  if (bias) bias = onnx_gates(r, c, bias, 0, c->gates, c->gates);
  const int joint = c->gates == CELL_GRU && !c->resets_after ? 2 : c->gates;
  onnx_value *from_state =
      satu_onnx_dense(r, h, onnx_gates(r, c, weights, 0, 0, joint), bias ? onnx_gates(r, c, bias, 0, 0, joint) : NULL);
  if (c->gates == CELL_RNN) {
    state[0] = onnx_gate(r, c, 0, satu_onnx_add(r, from_state, from_input));
  } else if (c->gates == CELL_LSTM) { // The gates are input, output, forget and cell.
    onnx_value *sums = satu_onnx_add(r, from_state, from_input),
               *kept = satu_onnx_mul(r, onnx_peep(r, c, sums, 2, state[1]), state[1]);
    onnx_value *added =
        satu_onnx_mul(r, onnx_peep(r, c, sums, 0, state[1]), onnx_gate(r, c, 1, onnx_gates(r, c, sums, 1, 3, 1)));
    state[1] = satu_onnx_add(r, kept, added);
    state[0] = satu_onnx_mul(r, onnx_peep(r, c, sums, 1, state[1]), satu_onnx_unary(r, c->activations[2], state[1]));
  } else { // Update, reset and candidate.
    onnx_value *both = onnx_gate(
        r, c, 0, satu_onnx_add(r, onnx_gates(r, c, from_state, 1, 0, 2), onnx_gates(r, c, from_input, 1, 0, 2)));
    onnx_value *reset = onnx_gates(r, c, both, 1, 1, 1);
    onnx_value *recalled = c->resets_after
                               ? satu_onnx_mul(r, reset, onnx_gates(r, c, from_state, 1, 2, 1))
                               : satu_onnx_dense(r, satu_onnx_mul(r, reset, h), onnx_gates(r, c, weights, 0, 2, 1),
                                                 bias ? onnx_gates(r, c, bias, 0, 2, 1) : NULL);
    onnx_value *candidate = onnx_gate(r, c, 1, satu_onnx_add(r, recalled, onnx_gates(r, c, from_input, 1, 2, 1)));
    state[0] =
        satu_onnx_add(r, candidate, satu_onnx_mul(r, onnx_gates(r, c, both, 1, 0, 1), satu_onnx_sub(r, h, candidate)));
  }
}

// A sequence that has ended keeps its state, and gives zeros.
static onnx_value *onnx_step_at(onnx_reader *r, const onnx_cell *c, onnx_value *inputs, onnx_value *time,
                                onnx_value *state[2]) {
  onnx_value *lengths = c->n->in[CELL_LENGTHS], *before[2] = {state[0], c->gates == CELL_LSTM ? state[1] : NULL};
  onnx_step(r, c, time->data ? satu_onnx_squeeze(r, inputs, 0) : satu_onnx_gather(r, inputs, time, 0, 0), state);
  if (!lengths) return state[0];
  onnx_value *live = satu_onnx_binary(r, SATU_OP_LESS, time, satu_onnx_trail(r, lengths, 1));
  for (int i = 0; i < 2 && before[i]; i++) state[i] = satu_onnx_select(r, live, state[i], before[i]);
  return satu_onnx_select(r, live, state[0], satu_onnx_zero(r, state[0]));
}

// Takes and yields [time, batch, features].
static onnx_value *onnx_run_direction(onnx_reader *r, const onnx_cell *c, onnx_value *x, bool backwards,
                                      onnx_value *state[2]) {
  onnx_value *bias = onnx_own(r, c, CELL_BIAS), *steps = satu_onnx_size(r, x, 0);
  onnx_value *inputs =
      satu_onnx_dense(r, x, onnx_own_weights(r, c, CELL_WEIGHTS), bias ? onnx_gates(r, c, bias, 0, 0, c->gates) : NULL);
  if (satu_onnx_dim(x, 0) == 1)
    return satu_onnx_unsqueeze(r, onnx_step_at(r, c, inputs, satu_onnx_index(r, 0), state), 0);
  onnx_value *all = satu_onnx_fill(
      r, satu_onnx_join(r, ONNX_LIST(satu_onnx_sizes(r, x, 0, 2), satu_onnx_index(r, c->width))), satu_onnx_zero(r, x));
  const int states = c->gates == CELL_LSTM ? 2 : 1;
  onnx_loop loop;
  if (!satu_onnx_begin_loop(r, &loop, steps, NULL, 1 + states, (onnx_value *[]){all, state[0], state[1]}, 1 + states))
    return all;
  onnx_value *time = backwards ? satu_onnx_sub(r, satu_onnx_plus(r, steps, -1), loop.turn) : loop.turn;
  loop.variables[0] = satu_onnx_store(r, loop.variables[0], time, onnx_step_at(r, c, inputs, time, loop.variables + 1));
  satu_onnx_end_loop(r, &loop);
  for (int i = 0; i < states; i++) state[i] = loop.variables[1 + i];
  return loop.variables[0];
}

onnx_value *satu_onnx_read_recurrent(onnx_reader *r, onnx_node *n) {
  enum { FORWARD, REVERSE, BOTH };
  const int way = satu_onnx_choice(r, n, "direction", "forward reverse bidirectional"),
            directions = way == BOTH ? 2 : 1;
  const bool batch_first = satu_onnx_int(r, n, "layout", 0);
  onnx_cell c = {.n = n,
                 .gates = n->op->variant,
                 .width = satu_onnx_int(r, n, "hidden_size", satu_onnx_dim(n->in[CELL_RECURRENT], -1)),
                 .clip = satu_onnx_float(r, n, "clip", 0),
                 .resets_after = satu_onnx_int(r, n, "linear_before_reset", 0)};
  if (satu_onnx_int(r, n, "input_forget", 0))
    return satu_onnx_lack(r, "coupled input and forget gates are not implemented");
  ONNX_REQUIRE(r, n->in[CELL_X]->rank == 3 && c.width > 0, "it needs an input of rank 3 and a hidden size");
  onnx_value *x = satu_onnx_move(r, n->in[CELL_X], batch_first, 0), *results[3][2];
  onnx_value *zeros = satu_onnx_fill(
      r, satu_onnx_join(r, ONNX_LIST(satu_onnx_size(r, x, 1), satu_onnx_index(r, c.width))), satu_onnx_zero(r, x));
  for (; c.direction < directions; c.direction++) {
    onnx_find_activations(r, &c);
    onnx_value *state[2];
    for (int i = 0; i < 2; i++) {
      onnx_value *given = n->in[CELL_STATE + i];
      state[i] = given ? satu_onnx_reshape(r, satu_onnx_slice(r, given, batch_first, c.direction, c.direction + 1, 1),
                                           satu_onnx_shape(r, zeros))
                       : zeros;
    }
    onnx_value *y = onnx_run_direction(r, &c, x, way == REVERSE || c.direction == 1, state);
    results[0][c.direction] = satu_onnx_unsqueeze(r, satu_onnx_move(r, y, 0, batch_first), 1 + batch_first);
    for (int i = 0; i < 2; i++) results[1 + i][c.direction] = satu_onnx_unsqueeze(r, state[i], batch_first);
  }
  for (int i = 1; i < 3; i++) n->out[i] = satu_onnx_concat(r, batch_first, results[i], directions);
  return satu_onnx_concat(r, 1 + batch_first, results[0], directions);
}
