// Firmware that runs a model on inputs that QEMU has loaded, and prints the outputs and what the runs cost.
// With OPS defined it interprets the loaded model. Otherwise it runs the exported one of model.h.
#include <string.h>

#include "board.h"

// The model follows, and then each step's inputs.
typedef struct {
  uint32_t model_size, arena_size, steps, unused;
} job_header;
enum { NOT_READY = 15 }; // A step that ends before the outputs prints none.
#ifdef __riscv
#define JOB ((const job_header *)0x81000000)
#else
#define JOB ((const job_header *)0x21000000)
#endif

#ifdef OPS
#include "satu_micro.h"

SATU_MICRO_TABLE(ops, OPS);
static _Alignas(SATU_MICRO_ALIGNMENT) uint8_t arena[480 * 1024]; // The job says how much of it to use.
static satu_micro *micro;

static int set_up(void) {
  const satu_micro_options options = {.size = sizeof options,
                                      .model = JOB + 1,
                                      .model_size = JOB->model_size,
                                      .ops = ops,
                                      .arena = arena,
                                      .arena_size = JOB->arena_size};
  satu_micro_report report;
  const satu_status status = satu_micro_configure(&options, &micro, &report);
  board_print_number("arena", report.arena_size);
  return (int)status;
}

static int run(void) { return (int)satu_micro_run(micro, NULL); }
static void *input(size_t index) { return satu_micro_input(micro, index); }
static const void *output(size_t index) { return satu_micro_output(micro, index); }

static size_t port_bytes(bool (*describe)(const satu_micro *, size_t, satu_micro_tensor *), size_t index) {
  satu_micro_tensor tensor;
  return describe(micro, index, &tensor) ? tensor.bytes : 0;
}
static size_t input_bytes(size_t index) { return port_bytes(satu_micro_describe_input, index); }
static size_t output_bytes(size_t index) { return port_bytes(satu_micro_describe_output, index); }

#else
#include "model.h"

static _Alignas(16) uint8_t arena[MODEL_ARENA_SIZE];
#if MODEL_STATE_SIZE > 0
static _Alignas(16) uint8_t state[MODEL_STATE_SIZE];
#else
static void *const state = NULL;
#endif

static int set_up(void) {
  model_reset(state);
  board_print_number("arena", MODEL_ARENA_SIZE);
  return 0;
}

static int run(void) { return model_run(arena, state); }
static void *input(size_t index) { return index < MODEL_INPUT_COUNT ? model_input(arena, index) : NULL; }
static const void *output(size_t index) { return index < MODEL_OUTPUT_COUNT ? model_output(arena, index) : NULL; }
static size_t input_bytes(size_t index) { return model_input_bytes(index); }
static size_t output_bytes(size_t index) { return model_output_bytes(index); }
#endif

static void print_bytes(const uint8_t *bytes, size_t count) {
  board_print("output ");
  for (size_t i = 0; i < count; i++) {
    static const char digits[] = "0123456789abcdef";
    board_print((const char[]){digits[bytes[i] >> 4], digits[bytes[i] & 15], '\0'});
  }
  board_print("\n");
}

int main(void) {
  board_start_ticks();
  int status = set_up();
  board_print_number("set_up", board_ticks());
  const uint8_t *next = (const uint8_t *)(JOB + 1) + JOB->model_size;
  for (uint32_t step = 0; step < JOB->steps && status == 0; step++) {
    for (size_t i = 0; input(i); next += input_bytes(i++)) memcpy(input(i), next, input_bytes(i));
    board_start_ticks();
    status = run();
    board_print_number("ticks", board_ticks());
    for (size_t i = 0; status != NOT_READY && output(i); i++) print_bytes(output(i), output_bytes(i));
    if (status == NOT_READY) status = 0;
  }
  board_print_number("stack", board_stack_used());
  return status;
}
