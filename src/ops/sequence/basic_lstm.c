// LSTM's basic kernel: one step, with one matrix over the input and the last output joined. The joined vector and the
// gates are outputs too. In the uint8 form activations have the zero point 128 and the scale 1/128, and the cells are
// Q4.
#include "base/fixed.h"
#include "ops/check.h"
#include "ops/sequence/lstm.h"
#include "ops/work.h"

enum { BASIC_X, BASIC_LAST_OUTPUT, BASIC_WEIGHTS, BASIC_BIAS, BASIC_LAST_CELL };
enum { BASIC_OUTPUT, BASIC_CELL, BASIC_JOINED, BASIC_GATES };
enum { BASIC_INPUT_GATE, BASIC_CELL_GATE, BASIC_FORGET_GATE, BASIC_OUTPUT_GATE }; // The order of the gates.
enum { BASIC_GATE_BITS = 3, BASIC_CELL_BITS = 4, BASIC_ZERO_POINT = 128 };

typedef struct {
  size_t batch, features, cells;
  int32_t weight_zero_point;
  satu_multiplier factor;
} basic_lstm_params;
SATU_RECORD(basic_lstm_params, SATU_OF(size_t, batch, features, cells), SATU_OF(int32_t, weight_zero_point),
            SATU_OF(satu_multiplier, factor));

static satu_status basic_lstm_check(void *options, satu_error *err) {
  const satu_recurrent_options *o = options;
  SATU_REQUIRE(o->kernel_type == 1, err, "only the basic kernel takes 5 inputs");
  if ((o->activation == SATU_ACTIVATION_TANH || o->activation == SATU_ACTIVATION_NONE) && o->cell_clip == 0)
    return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "the basic kernel has no clip, and no activation but TANH");
}

static const satu_option basic_lstm_fields[] = {
    SATU_LSTM_FIELDS,
    SATU_FIELD(satu_recurrent_options, kernel_type, INT8, 3, "kernel_type"),
};
static const satu_options_layout basic_lstm_layout =
    SATU_LAYOUT(table, satu_recurrent_options, basic_lstm_fields, basic_lstm_check);

static satu_status basic_lstm_check_integer(const satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_quantized(&op->in[BASIC_WEIGHTS], "the matrix", err));
  SATU_TRY(satu_expect_quantized(&op->in[BASIC_BIAS], "the bias", err));
  int32_t bits;
  SATU_TRY(satu_lstm_cell_bits(&op->out[BASIC_CELL], &bits, err));
  if (bits == BASIC_CELL_BITS) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "the cell state has %d integer bits, but needs %d", bits, BASIC_CELL_BITS);
}

static satu_status basic_lstm_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[BASIC_X];
  SATU_TRY(satu_expect_types(x, "the input", SATU_F32 | SATU_U8, err));
  SATU_TRY(satu_expect_rank(x, "the input", 2, 2, err));
  const bool integer = x->type == SATU_UINT8;
  const uint32_t narrow = SATU_SET(x->type), wide = integer ? SATU_I16 : SATU_F32;
  const int64_t batch = x->dim[0], cells = satu_last_dim(&op->in[BASIC_LAST_CELL]), joined = x->dim[1] + cells;
  const struct {
    const char *what;
    uint32_t types;
    int64_t dims[2];
  } inputs[] = {{"the last output", narrow, {batch, cells}},
                {"the matrix", narrow, {4 * cells, joined}},
                {"the bias", integer ? SATU_I32 : SATU_F32, {4 * cells, SATU_RANK_1}},
                {"the cell state", wide, {batch, cells}}},
    outputs[] = {{"the output", narrow, {batch, cells}},
                 {"the new cell state", wide, {batch, cells}},
                 {"the joined input", narrow, {batch, joined}},
                 {"the gate tensor", wide, {batch, 4 * cells}}};
  for (int i = 0; i < 4; i++) {
    const int rank = inputs[i].dims[1] == SATU_RANK_1 ? 1 : 2;
    SATU_TRY(satu_expect_types(&op->in[i + 1], inputs[i].what, inputs[i].types, err));
    SATU_TRY(satu_expect_shape(&op->in[i + 1], inputs[i].what, rank, inputs[i].dims, err));
    SATU_TRY(satu_expect_types(&op->out[i], outputs[i].what, outputs[i].types, err));
    SATU_TRY(satu_set_shape(&op->out[i], 2, outputs[i].dims, err));
  }
  return integer ? basic_lstm_check_integer(op, err) : SATU_OK;
}

static satu_status basic_lstm_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(basic_lstm_params, p, op, 0, err);
  p->batch = (size_t)op->in[BASIC_X].dim[0];
  p->features = (size_t)op->in[BASIC_X].dim[1];
  p->cells = (size_t)op->out[BASIC_CELL].dim[1];
  p->weight_zero_point = satu_zero_point(&op->in[BASIC_WEIGHTS], 0);
  p->factor = satu_multiplier_from(0x1p12 * satu_scale(&op->in[BASIC_BIAS], 0));
  if (op->family == SATU_FLOAT32) op->scratch_bytes = 4 * p->cells * sizeof(float);
  return SATU_OK;
}

static void basic_lstm_join(const basic_lstm_params *p, const satu_buffers *io, size_t element_size) {
  const size_t x_bytes = p->features * element_size, state_bytes = p->cells * element_size;
  uint8_t *joined = io->out[BASIC_JOINED];
  for (size_t row = 0; row < p->batch; row++, joined += x_bytes + state_bytes) {
    memcpy(joined, (const uint8_t *)io->in[BASIC_X] + row * x_bytes, x_bytes);
    memcpy(joined + x_bytes, (const uint8_t *)io->in[BASIC_LAST_OUTPUT] + row * state_bytes, state_bytes);
  }
}

static void basic_lstm_keep_state(const basic_lstm_params *p, const satu_buffers *io, size_t output_size,
                                  size_t cell_size) {
  memcpy(satu_updated(io, BASIC_LAST_OUTPUT), io->out[BASIC_OUTPUT], p->batch * p->cells * output_size);
  memcpy(satu_updated(io, BASIC_LAST_CELL), io->out[BASIC_CELL], p->batch * p->cells * cell_size);
}

static void basic_lstm_row_f32(const basic_lstm_params *p, const satu_buffers *io, size_t row) {
  const size_t cells = p->cells, depth = p->features + cells;
  const float *joined = (const float *)io->out[BASIC_JOINED] + row * depth, *bias = io->in[BASIC_BIAS];
  float *sums = (float *)io->out[BASIC_GATES] + row * 4 * cells, *gates = io->scratch;
  for (size_t i = 0; i < 4 * cells; i++)
    gates[i] = sums[i] = satu_dot_f32((const float *)io->in[BASIC_WEIGHTS] + i * depth, joined, depth) + bias[i];
  float *input_gate = gates + BASIC_INPUT_GATE * cells, *update = gates + BASIC_CELL_GATE * cells;
  float *forget_gate = gates + BASIC_FORGET_GATE * cells, *output_gate = gates + BASIC_OUTPUT_GATE * cells;
  satu_apply_logistic(input_gate, cells);
  satu_activate(SATU_ACTIVATION_TANH, update, cells);
  satu_apply_logistic(forget_gate, cells);
  satu_apply_logistic(output_gate, cells);

  const float *last_cell = (const float *)io->in[BASIC_LAST_CELL] + row * cells;
  float *cell = (float *)io->out[BASIC_CELL] + row * cells, *out = (float *)io->out[BASIC_OUTPUT] + row * cells;
  for (size_t i = 0; i < cells; i++) out[i] = cell[i] = input_gate[i] * update[i] + forget_gate[i] * last_cell[i];
  satu_activate(SATU_ACTIVATION_TANH, out, cells);
  for (size_t i = 0; i < cells; i++) out[i] *= output_gate[i];
}

satu_status satu_basic_lstm_f32_run(const void *params, const satu_buffers *io, satu_error *err) {
  const basic_lstm_params *p = params;
  basic_lstm_join(p, io, sizeof(float));
  for (size_t row = 0; row < p->batch; row++) basic_lstm_row_f32(p, io, row);
  basic_lstm_keep_state(p, io, sizeof(float), sizeof(float));
  return SATU_OK;
}

static void basic_lstm_row_u8(const basic_lstm_params *p, const satu_buffers *io, size_t row) {
  const size_t cells = p->cells, depth = p->features + cells;
  const uint8_t *joined = (const uint8_t *)io->out[BASIC_JOINED] + row * depth, *weights = io->in[BASIC_WEIGHTS];
  int16_t *gates = (int16_t *)io->out[BASIC_GATES] + row * 4 * cells;
  for (size_t i = 0; i < 4 * cells; i++, weights += depth) {
    uint32_t sum = satu_read_u32(io->in[BASIC_BIAS], i);
    for (size_t k = 0; k < depth; k++)
      sum += (uint32_t)((joined[k] - BASIC_ZERO_POINT) * (weights[k] - p->weight_zero_point));
    gates[i] = satu_lstm_saturate(satu_rescale((int32_t)sum, p->factor));
  }

  const int16_t *last_cell = (const int16_t *)io->in[BASIC_LAST_CELL] + row * cells;
  int16_t *cell = (int16_t *)io->out[BASIC_CELL] + row * cells;
  uint8_t *out = (uint8_t *)io->out[BASIC_OUTPUT] + row * cells;
  for (size_t i = 0; i < cells; i++) {
    const int16_t input_gate = satu_fixed_logistic16(gates[BASIC_INPUT_GATE * cells + i], BASIC_GATE_BITS);
    const int16_t update = satu_fixed_tanh16(gates[BASIC_CELL_GATE * cells + i], BASIC_GATE_BITS);
    const int16_t forget_gate = satu_fixed_logistic16(gates[BASIC_FORGET_GATE * cells + i], BASIC_GATE_BITS);
    const int16_t output_gate = satu_fixed_logistic16(gates[BASIC_OUTPUT_GATE * cells + i], BASIC_GATE_BITS);
    const int32_t added = satu_shift_round(satu_mul_high16(input_gate, update), BASIC_CELL_BITS);
    cell[i] = satu_lstm_saturate(added + satu_mul_high16(forget_gate, last_cell[i]));
    const int16_t narrowed = satu_lstm_saturate(satu_fixed_scale(cell[i], BASIC_CELL_BITS - BASIC_GATE_BITS));
    const int16_t hidden = satu_mul_high16(output_gate, satu_fixed_tanh16(narrowed, BASIC_GATE_BITS));
    out[i] = (uint8_t)satu_clamp(BASIC_ZERO_POINT + satu_shift_round(hidden, 8), 0, UINT8_MAX);
  }
}

satu_status satu_basic_lstm_u8_run(const void *params, const satu_buffers *io, satu_error *err) {
  const basic_lstm_params *p = params;
  basic_lstm_join(p, io, sizeof(uint8_t));
  for (size_t row = 0; row < p->batch; row++) basic_lstm_row_u8(p, io, row);
  basic_lstm_keep_state(p, io, sizeof(uint8_t), sizeof(int16_t));
  return SATU_OK;
}

const satu_op_methods satu_basic_lstm = {.options = &basic_lstm_layout,
                                         .infer = basic_lstm_infer,
                                         .prepare = basic_lstm_prepare,
                                         SATU_ON_HOSTS(.multiply_adds = satu_recurrent_multiply_adds)};
