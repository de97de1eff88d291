// Firmware with two custom operators, as exported code or, given OPS, on the interpreter. It prints what it computes.
#include <string.h>

#include "board.h"
#ifdef OPS
#include "satu_micro.h"
#else
#include "model.h"
#endif

enum { MOST_TAPS = 8, WIDTH = 4, RUNS = 3 };

// What the filter does wrong, to show how a run then fails.
static enum { NO_FAULT, TOO_MUCH_STATE, TOO_MUCH_SCRATCH, OTHER_SHAPE, FAILS_TO_SET_UP, FAULT_COUNT } fault;
static uint32_t set_ups;

// ---- Filter: a FIR along a stream of int32. Its taps are a table, and the samples before this run's its state ----

static satu_status filter_read_taps(const satu_micro_call *call, double *taps, size_t *count) {
  *count = 0;
  const satu_status status =
      satu_custom_option_numbers(call->options, call->options_size, "taps", taps, MOST_TAPS, count);
  return *count < 2 ? SATU_INVALID_MODEL : status;
}

static satu_status filter_set_up(void *context, const satu_micro_call *call) {
  double taps[MOST_TAPS];
  size_t count;
  if (filter_read_taps(call, taps, &count) != SATU_OK || fault == FAILS_TO_SET_UP) return SATU_DEVICE_ERROR;
  for (size_t i = 0; i < count; i++) ((int32_t *)call->tables)[i] += (int32_t)taps[i]; // They start as zeros.
  set_ups++;
  return SATU_OK;
}

static satu_status filter_reset(void *context, const satu_micro_call *call) {
  int32_t first = 0;
  const satu_status status = satu_custom_option_int(call->options, call->options_size, "first", &first);
  for (size_t i = 0; i < call->state_size / sizeof first; i++) ((int32_t *)call->state)[i] += first;
  return status;
}

static satu_status filter_infer(void *context, const satu_micro_call *call) {
  double taps[MOST_TAPS];
  size_t count;
  if (filter_read_taps(call, taps, &count) != SATU_OK || call->inputs[0].data) return SATU_INVALID_MODEL;
  const size_t history = (count - 1) * sizeof(int32_t);
  *call->needs =
      (satu_micro_needs){.table_bytes = count * sizeof(int32_t),
                         .state_bytes = history + (fault == TOO_MUCH_STATE ? 64 : 0),
                         .scratch_bytes = history + call->inputs[0].bytes + (fault == TOO_MUCH_SCRATCH ? 9999 : 0),
                         .set_up = filter_set_up,
                         .reset = filter_reset};
  call->outputs[0].dims[0] = call->inputs[0].dims[0] + (fault == OTHER_SHAPE);
  return SATU_OK;
}

static satu_status filter_run(void *context, const satu_micro_call *call) {
  if ((uintptr_t)call->scratch % 16 || (uintptr_t)call->state % 8 || (uintptr_t)call->tables % 8) return SATU_BAD_DATA;
  const size_t history = call->state_size / sizeof(int32_t);
  const int32_t *taps = call->tables;
  int32_t *line = memcpy(call->scratch, call->state, call->state_size), *out = call->outputs[0].data;
  memcpy(line + history, call->inputs[0].data, call->inputs[0].bytes);
  for (size_t i = 0; i < WIDTH; i++) {
    out[i] = 0;
    for (size_t k = 0; k <= history; k++) out[i] += taps[k] * line[history + i - k];
  }
  memcpy(call->state, line + WIDTH, call->state_size);
  return SATU_OK;
}

// ---- A mock of Ethos-U's driver. Like the NPU it has base addresses only, and its commands say where in the scratch
// the input and the output lie ----

static satu_status npu_run(void *context, const satu_micro_call *call) {
  const int32_t *commands = call->inputs[0].data, *weights = call->inputs[1].data;
  uint8_t *scratch = call->inputs[2].data;
  if ((uintptr_t)scratch % 16 || call->inputs[3].data != scratch) return SATU_DEVICE_ERROR;
  int32_t in[WIDTH];
  memcpy(in, scratch + commands[0], sizeof in);
  memset(scratch, 0x77, call->inputs[2].bytes);
  for (size_t i = 0; i < WIDTH; i++) ((int32_t *)(scratch + commands[1]))[i] = in[i] * weights[i];
  return SATU_OK;
}

static const satu_micro_custom_op filter = {.name = "Filter", .run = filter_run, .infer = filter_infer};
static const satu_micro_custom_op npu = {.name = "ethos-u", .run = npu_run};
const satu_micro_custom_op *const model_custom_ops[] = {&filter, &npu, NULL};

#ifdef OPS
#include "model_bytes.h"
SATU_MICRO_TABLE(ops, OPS);
static _Alignas(16) uint8_t arena[ARENA];
static satu_micro *micro;

static int configure(size_t arena_size) {
  const satu_micro_options options = {.size = sizeof options,
                                      .model = model_bytes,
                                      .model_size = sizeof model_bytes,
                                      .ops = ops,
                                      .custom_ops = model_custom_ops,
                                      .arena = arena,
                                      .arena_size = arena_size};
  return satu_micro_configure(&options, &micro, NULL);
}

static int start(void) { return configure(sizeof arena - 1) == SATU_OK ? -1 : configure(sizeof arena); }
static void reset(void) { satu_micro_reset(micro); }
static int32_t *input(void) { return satu_micro_input(micro, 0); }
static const int32_t *output(void) { return satu_micro_output(micro, 0); }

static int run(bool profiles) {
  if (!profiles) return satu_micro_run(micro, NULL);
  satu_micro_report report;
  for (bool done = false; !done;) {
    if (satu_micro_step(micro, &done, &report) != SATU_OK) return -1;
    board_print_number("node", (uint32_t)report.node);
    board_print_number("code", (uint32_t)report.code);
  }
  return 0;
}
#else
static _Alignas(16) uint8_t arena[MODEL_ARENA_SIZE], state[MODEL_STATE_SIZE];

static void reset(void) { model_reset(state); }
static int32_t *input(void) { return model_input_0(arena); }
static const int32_t *output(void) { return model_output_0(arena); }

static int run(bool profiles) {
  if (!profiles) return model_run(arena, state);
  int position = 0;
  do {
    const model_step_operator step = model_describe_step(position);
    if (model_step(arena, state, &position) != 0) return -1;
    board_print_number(step.name, (uint32_t)step.node);
  } while (position != 0);
  return 0;
}

static int start(void) {
  memset(state, 0xa5, sizeof state);
  reset();
  return 0;
}
#endif

int main(void) {
  if (start() != 0) return 1;
  const uint32_t earlier_set_ups = set_ups;
  for (int turn = 0; turn < 2 * RUNS; turn++) {
    if (turn == RUNS) reset();
    for (int i = 0; i < WIDTH; i++) input()[i] = turn * WIDTH + i;
    if (run(turn == 1) != 0) return 2;
    for (int i = 0; i < WIDTH; i++) board_print_number("value", (uint32_t)output()[i]);
  }
  board_print_number("set_ups", set_ups - earlier_set_ups);
  for (fault = NO_FAULT + 1; fault < FAULT_COUNT; fault++) {
    const int status = start();
    board_print_number("status", (uint32_t)(status != 0 ? status : run(false)));
  }
  return 0;
}
