// The LSTM operators. The input's products are made for many steps at once; each step then adds the recurrent ones.
#include "ops/sequence/lstm.h"

#include "backends/cpu/lower/layers/matrix.h"
#include "backends/cpu/weights/rescaling.h"

typedef struct {
  const satu_lstm_layer *layer;
  satu_matrix input[SATU_LSTM_GATES], recurrent[SATU_LSTM_GATES], projection;
  satu_cell cell;
  bool usual_cell; // The kernels have it.
  bool spread_input, spread_recurrent;
  size_t element;     // Of the input, the output and the state.
  size_t chunk_steps; // Those whose input products are held at once.
  // The scratch starts with the input's sums: [sequence][step of the chunk][gate][cell].
  size_t recurrent_at, hidden_at, staging_at;
} lstm_direction;

typedef struct {
  const satu_kernels *kernels;
  int count;
  lstm_direction directions[2];
} lstm_step;

// The products of some rows with the matrix of each gate.
typedef struct {
  const satu_matrix *matrices;
  satu_staged_rows rows;
  satu_product product;
} lstm_products;

static size_t lstm_sums_bytes(const lstm_direction *d) { return SATU_LSTM_GATES * d->layer->cells * SATU_WORD; }

static void lstm_gate_task(const satu_task *task, size_t gate) {
  const lstm_products *products = task->params;
  const satu_matrix *matrix = &products->matrices[gate];
  satu_product product = products->product;
  product.out += gate * matrix->cols * SATU_WORD;
  if (matrix->packed) satu_multiply(matrix, &products->rows, &product);
}

// The distance, in rows of the input or the output, between one step's rows of two sequences.
static size_t lstm_sequence_rows(const satu_layer_pass *pass) { return pass->time_major ? 1 : pass->steps; }

// For the `count` steps from `first` on. Their sums lie in the order of time, whichever way the layer runs.
static void lstm_multiply_input(const lstm_direction *d, const satu_step *step, const satu_host *host, size_t first,
                                size_t count) {
  const satu_layer_pass *pass = &d->layer->pass;
  const size_t row_bytes = pass->features * d->element, sums_bytes = lstm_sums_bytes(d);
  const uint8_t *x = (const uint8_t *)step->io.in[pass->input] +
                     satu_pass_row(pass, 0, pass->backward ? first + count - 1 : first) * row_bytes;
  const size_t step_stride = (pass->time_major ? pass->batch : 1) * row_bytes;
  const size_t sequence_stride = lstm_sequence_rows(pass) * row_bytes;
  uint8_t *scratch = step->io.scratch;
  const bool by_step = pass->batch > count; // Whichever gives the kernel more rows.
  for (size_t i = 0; i < (by_step ? count : pass->batch); i++) {
    const lstm_products products = {
        .matrices = d->input,
        .rows = satu_stage_rows(&d->input[SATU_OUTPUT_GATE], x + i * (by_step ? step_stride : sequence_stride),
                                by_step ? pass->batch : count, by_step ? sequence_stride : step_stride,
                                scratch + d->staging_at),
        .product = {.out = scratch + i * (by_step ? 1 : d->chunk_steps) * sums_bytes,
                    .stride = (by_step ? d->chunk_steps : 1) * sums_bytes,
                    .add = false,
                    .limit = __builtin_inff()}};
    satu_run_tasks(step, host, &products, lstm_gate_task, SATU_LSTM_GATES, d->spread_input);
  }
}

// One step of every sequence. `sums` are those of the first. False if the run should stop.
static bool lstm_advance(const satu_kernels *kernels, const lstm_direction *d, const satu_step *step,
                         const satu_host *host, size_t time, uint8_t *sums) {
  const satu_lstm_layer *layer = d->layer;
  const satu_layer_pass *pass = &layer->pass;
  const bool integers = d->element == 1;
  const size_t state_bytes = pass->width * d->element, sums_bytes = lstm_sums_bytes(d);
  uint8_t *scratch = step->io.scratch, *state = satu_updated(&step->io, layer->state);
  uint8_t *cells = satu_updated(&step->io, layer->state + 1), *staging = scratch + d->staging_at;
  const lstm_products products = {
      .matrices = d->recurrent,
      .rows = satu_stage_rows(&d->recurrent[SATU_OUTPUT_GATE], state, pass->batch, state_bytes, staging),
      .product = integers
                     ? (satu_product){.out = scratch + d->recurrent_at, .stride = sums_bytes}
                     : (satu_product){
                           .out = sums, .stride = d->chunk_steps * sums_bytes, .add = true, .limit = __builtin_inff()}};
  if (!satu_run_tasks(step, host, &products, lstm_gate_task, SATU_LSTM_GATES, d->spread_recurrent)) return false;

  uint8_t *hidden = layer->projection.present ? scratch + d->hidden_at : state;
  const size_t hidden_bytes = layer->cells * d->element;
  satu_cell cell = d->cell;
  for (size_t i = 0; i < pass->batch; i++) {
    void *gates = sums + i * d->chunk_steps * sums_bytes;
    cell.sums = gates;
    cell.recurrent_sums = integers ? (const void *)(scratch + d->recurrent_at + i * sums_bytes) : NULL;
    cell.cell = cells + i * layer->cells * (integers ? sizeof(int16_t) : sizeof(float));
    cell.hidden = hidden + i * hidden_bytes;
    if (d->usual_cell)
      (integers ? kernels->cell_integers : kernels->cell_floats)(&cell);
    else
      satu_lstm_cell_f32(layer, step->io.in, gates, cell.cell, cell.hidden);
  }
  if (layer->projection.present) {
    const satu_staged_rows rows = satu_stage_rows(&d->projection, hidden, pass->batch, hidden_bytes, staging);
    satu_multiply(&d->projection, &rows,
                  &(satu_product){.out = state, .stride = state_bytes, .add = false, .limit = layer->projection_clip});
  }
  uint8_t *out = (uint8_t *)step->io.out[pass->output] + pass->out_offset * d->element;
  for (size_t i = 0; i < pass->batch; i++)
    memcpy(out + satu_pass_row(pass, i, time) * pass->out_stride * d->element, state + i * state_bytes, state_bytes);
  return true;
}

static satu_status lstm_run(const satu_step *step, const satu_host *host, satu_error *err) {
  const lstm_step *s = step->params;
  for (const lstm_direction *d = s->directions; d < s->directions + s->count; d++) {
    const satu_layer_pass *pass = &d->layer->pass;
    for (size_t first = 0; first < pass->steps; first += d->chunk_steps) {
      const size_t count = satu_min_size(pass->steps - first, d->chunk_steps);
      lstm_multiply_input(d, step, host, first, count);
      for (size_t i = 0; i < count; i++) {
        uint8_t *sums = (uint8_t *)step->io.scratch + (pass->backward ? count - 1 - i : i) * lstm_sums_bytes(d);
        if (!lstm_advance(s->kernels, d, step, host, first + i, sums))
          return satu_control_check(host->control, false, err);
      }
    }
  }
  return SATU_OK;
}

// The data of an input that is present and constant, else NULL.
static const void *lstm_constant(const satu_lowering *l, const satu_weights *weights) {
  if (!weights->present) return NULL;
  return l->partition->graph->values[l->node->node->in[weights->input]].operand.data;
}

// A matrix that is absent has no columns. False if the kernels cannot take it.
static bool lstm_describe_matrix(const satu_lowering *l, const satu_weights *weights, const satu_weights *bias,
                                 int32_t input_zero, satu_matrix *matrix) {
  if (!weights->present) return true;
  const satu_bound_node *node = l->node;
  const satu_family family = node->view.family;
  *matrix = (satu_matrix){.kind = family == SATU_FLOAT32 ? SATU_MATRIX_FLOAT
                                  : family == SATU_INT8  ? SATU_MATRIX_SUMS
                                                         : SATU_MATRIX_DYNAMIC,
                          .value = node->node->in[weights->input],
                          .cols = (size_t)weights->rows,
                          .depth = (size_t)weights->columns,
                          .bias = lstm_constant(l, bias),
                          .scale = weights->scale,
                          .asymmetric = SATU_PARAMS(&node->view, satu_lstm_params)->asymmetric,
                          .input_zero = input_zero};
  return lstm_constant(l, weights) && (matrix->bias || !bias->present) && weights->columns > 0 &&
         weights->quantized == (family != SATU_FLOAT32);
}

// For sums of at most `largest` in magnitude.
static bool lstm_describe_rescaling(satu_multiplier factor, int64_t largest, satu_rescaling *rescaling) {
  *rescaling = satu_rescaling_of(factor, 0, largest);
  return satu_can_rescale(factor, (largest + 1) / 2);
}

static int64_t lstm_largest_sum(const satu_matrix *matrix) {
  int64_t bias = 0;
  for (size_t i = 0; matrix->bias && i < matrix->cols; i++) {
    const int64_t value = satu_read_i32(matrix->bias, i);
    bias = satu_max(bias, satu_max(value, -value));
  }
  return bias + (int64_t)matrix->depth * 255 * 128;
}

static bool lstm_describe_integer_cell(lstm_direction *d) {
  const satu_lstm_layer *layer = d->layer;
  satu_cell *cell = &d->cell;
  cell->cell_bits = layer->cell_bits;
  cell->cell_low = (int32_t)satu_max(-layer->stored_cell_clip, INT16_MIN);
  cell->cell_high = (int32_t)satu_min(layer->stored_cell_clip, INT16_MAX);
  cell->hidden_zero = layer->hidden_zero_point;
  for (int i = 0; i < SATU_LSTM_GATES; i++) {
    const satu_lstm_gate *gate = &layer->gates[i];
    if (!lstm_describe_rescaling(gate->input_factor, lstm_largest_sum(&d->input[i]), &cell->input[i]) ||
        !lstm_describe_rescaling(gate->recurrent_factor, lstm_largest_sum(&d->recurrent[i]), &cell->recurrent[i]))
      return false;
  }
  return lstm_describe_rescaling(layer->hidden_factor, INT64_C(1) << 30, &cell->hidden_rescaling);
}

static bool lstm_describe_direction(const satu_lowering *l, const satu_lstm_layer *layer, lstm_direction *d) {
  const satu_family family = l->node->view.family;
  const bool integers = family == SATU_INT8;
  d->layer = layer;
  d->element = integers ? 1 : sizeof(float);
  d->cell = (satu_cell){
      .count = layer->cells, .coupled = !layer->gates[SATU_INPUT_GATE].input.present, .clip = layer->cell_clip};
  // Dynamic range quantizes the state again, which would turn the last bit of another tanh into a whole step.
  d->usual_cell = integers || (family == SATU_FLOAT32 && layer->activation == SATU_ACTIVATION_TANH);
  for (int i = 0; i < SATU_LSTM_GATES; i++) {
    const satu_lstm_gate *gate = &layer->gates[i];
    d->usual_cell &= !gate->peephole.present && !gate->norm.present;
    if (gate->aux.present ||
        !lstm_describe_matrix(l, &gate->input, &gate->bias, layer->input_zero_point, &d->input[i]) ||
        !lstm_describe_matrix(l, &gate->recurrent, &(satu_weights){0}, layer->state_zero_point, &d->recurrent[i]))
      return false;
  }
  if (integers) return d->usual_cell && !layer->projection.present && lstm_describe_integer_cell(d);
  return lstm_describe_matrix(l, &layer->projection, &layer->projection_bias, 0, &d->projection);
}

// Packs the matrices, and raises `scratch_bytes` to what the direction needs.
static satu_status lstm_plan_direction(satu_lowering *l, lstm_direction *d, size_t *scratch_bytes, satu_error *err) {
  enum { CHUNK_ROWS = 48 };
  const satu_layer_pass *pass = &d->layer->pass;
  for (int i = d->cell.coupled; i < SATU_LSTM_GATES; i++) {
    SATU_TRY(satu_pack_matrix(l, &d->input[i], err));
    SATU_TRY(satu_pack_matrix(l, &d->recurrent[i], err));
  }
  if (d->layer->projection.present) SATU_TRY(satu_pack_matrix(l, &d->projection, err));
  const satu_matrix *input = &d->input[SATU_OUTPUT_GATE], *recurrent = &d->recurrent[SATU_OUTPUT_GATE];
  d->chunk_steps = satu_min_size(pass->steps, pass->batch < CHUNK_ROWS / 2 ? CHUNK_ROWS : 1);
  const size_t rows = satu_max_size(pass->batch, d->chunk_steps), step_bytes = pass->batch * lstm_sums_bytes(d);
  d->spread_input = satu_threads_for(l, SATU_LSTM_GATES * satu_matrix_cycles(input, rows)) > 1;
  d->spread_recurrent = satu_threads_for(l, SATU_LSTM_GATES * satu_matrix_cycles(recurrent, pass->batch)) > 1;
  d->recurrent_at = d->hidden_at = d->chunk_steps * step_bytes; // No layer needs both.
  d->staging_at = satu_round_up(d->recurrent_at + step_bytes, SATU_ALIGNMENT);
  const size_t staging =
      satu_max_size(satu_staging_bytes(input, rows), satu_max_size(satu_staging_bytes(recurrent, pass->batch),
                                                                   satu_staging_bytes(&d->projection, pass->batch)));
  *scratch_bytes = satu_max_size(*scratch_bytes, d->staging_at + staging);
  return SATU_OK;
}

satu_status satu_lower_lstm(satu_lowering *l, satu_error *err) {
  const satu_bound_node *node = l->node;
  const satu_lstm_params *p = SATU_PARAMS(&node->view, satu_lstm_params);
  SATU_NEW(l, lstm_step, s, 1, err);
  s->kernels = &l->cpu->kernels;
  s->count = p->count;
  for (int i = 0; i < p->count; i++)
    if (!lstm_describe_direction(l, &p->layers[i], &s->directions[i])) return SATU_OK;
  satu_step *step = satu_add_step(l->partition, node);
  if (!step) return satu_no_memory(err);
  for (int i = 0; i < p->count; i++) SATU_TRY(lstm_plan_direction(l, &s->directions[i], &step->scratch_bytes, err));
  step->run = lstm_run;
  step->params = s;
  step->tuned = true;
  step->kernel = "lstm";
  satu_take(l, l->node);
  return SATU_OK;
}
