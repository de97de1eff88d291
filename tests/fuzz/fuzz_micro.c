// Configures and runs a model as firmware does: the interpreter gets a file that nothing else has checked.
#include "fuzz.h"
#include "satu/micro.h"
#include "wire/schema.h"

enum { MOST_ARENA_BYTES = 48 << 10, MOST_STEPS = 64 };

static satu_error error;

// It touches all that it is handed, and reads its options in every way.
static satu_status run_custom(void *context, const satu_micro_call *call) {
  for (size_t i = 0; i < call->input_count; i++) fuzz_read(call->inputs[i].data, call->inputs[i].bytes);
  for (size_t i = 0; i < call->output_count; i++)
    if (call->outputs[i].bytes > 0) memset(call->outputs[i].data, 0, call->outputs[i].bytes);
  double taps[4];
  const char *text = NULL;
  size_t count, length = 0;
  (void)satu_custom_option_numbers(call->options, call->options_size, "taps", taps, 4, &count);
  (void)satu_custom_option_int(call->options, call->options_size, "first", &(int32_t){0});
  (void)satu_custom_option_text(call->options, call->options_size, "first", &text, &length);
  fuzz_read(text, length);
  return SATU_OK;
}

static const satu_micro_custom_op npu = {.name = "ethos-u", .run = run_custom};
static const satu_micro_custom_op filter = {.name = "Filter", .run = run_custom};
static const satu_micro_custom_op *const custom_ops[] = {&npu, &filter, NULL};

// The model's description serves as the values of its inputs.
static void run(satu_micro *micro, satu_string values) {
  satu_micro_tensor tensor;
  for (size_t i = 0, next = 0; satu_micro_describe_input(micro, i, &tensor); i++)
    for (size_t at = 0; at < tensor.bytes; at++)
      ((uint8_t *)tensor.data)[at] = values.data[next++ % values.size] & (tensor.type == SATU_BOOL ? 1 : 255);
  bool done = false;
  for (int step = 0; step < MOST_STEPS && !done; step++)
    if (!fuzz_ok(satu_micro_step(micro, &done, NULL), &error)) return;
  for (size_t i = 0; done && satu_micro_describe_output(micro, i, &tensor); i++) fuzz_read(tensor.data, tensor.bytes);
  satu_micro_cancel(micro);
}

// The arena has exactly this size, so that AddressSanitizer guards its end. Returns the size that the model needs.
static size_t use_arena(satu_micro_options options, size_t bytes, satu_string values, bool must_fit) {
  satu_micro *micro;
  satu_micro_report report = {0};
  FUZZ_EXPECT(posix_memalign(&options.arena, SATU_MICRO_ALIGNMENT, bytes) == 0);
  options.arena_size = bytes;
  memset(options.arena, must_fit ? 0xff : 0, bytes);
  const bool configured = fuzz_ok(satu_micro_configure(&options, &micro, &report), &error);
  FUZZ_EXPECT(configured || !must_fit);
  if (configured) run(micro, must_fit && values.size > 0 ? values : (satu_string){"", 1});
  if (configured) satu_micro_reset(micro);
  free(options.arena);
  return configured ? report.arena_size : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  satu_schema schema = {0};
  (void)satu_schema_open(&schema, data, size, NULL);
  const satu_micro_options options = {sizeof options,     data,       size,
                                      satu_micro_all_ops, custom_ops, .least_capacity = size / 4 % 2 * 512,
                                      .error = &error};
  const size_t needed = use_arena(options, MOST_ARENA_BYTES, schema.description, false);
  if (needed > 0) use_arena(options, needed, schema.description, true);
  return 0;
}
