// Opens, prepares and runs a model on the reference backend and on one kernel set or the micro backend, and compares
// their integers. The model's description serves as the values of its inputs.
#include <string.h>

#include "fuzz.h"
#include "graph/work.h"
#include "runtime/run/session.h"
#include "wire/schema.h"

enum { MOST_WORK = 1 << 20 };

static satu_error error;

static void fill_inputs(satu_session *session, satu_string values) {
  size_t next = 0;
  for (size_t i = 0; values.size > 0 && i < satu_session_input_count(session); i++) {
    satu_tensor *input = satu_session_input(session, i);
    const satu_type type = satu_tensor_type(input);
    const size_t bytes = type == SATU_STRING ? values.size : satu_tensor_bytes(input);
    uint8_t *data = malloc(bytes + !bytes);
    FUZZ_EXPECT(data);
    for (size_t at = 0; at < bytes; at++) data[at] = values.data[next++ % values.size] & (type == SATU_BOOL ? 1 : 255);
    fuzz_ok(satu_tensor_write(input, data, bytes, &error), &error);
    free(data);
  }
}

// A step that the time limit admits can still take a second under the sanitizers.
static bool is_quick(const satu_session *session) {
  const satu_plan *plan = session->selected;
  for (const satu_segment_plan *at = plan->segments; at < plan->segments + plan->schedule->segment_count; at++)
    for (int i = 0; at->planned && i < at->node_count; i++)
      if (satu_run_work(&at->nodes[i].view) > MOST_WORK) return false;
  return true;
}

// A hash of the outputs' shapes and bytes, or 0 if the run fails.
static uint64_t run(satu_session *session, satu_string values) {
  if (!fuzz_ok(satu_session_prepare(session, &error), &error) || !is_quick(session)) return 0;
  fill_inputs(session, values);
  if (!fuzz_ok(satu_session_run(session, &error), &error)) return 0;
  uint64_t digest = 1;
  for (size_t i = 0; i < satu_session_output_count(session); i++) {
    satu_tensor *output = satu_session_output(session, i);
    const uint8_t *bytes = satu_tensor_data(output);
    for (int axis = 0; axis < satu_tensor_rank(output); axis++) digest = digest * 31 + satu_tensor_dims(output)[axis];
    for (size_t at = 0, count = satu_tensor_bytes(output); at < count; at++) digest = digest * 257 + bytes[at];
  }
  return digest | 1;
}

static void save_and_restore(satu_session *session, uint64_t seed) {
  const size_t size = satu_session_saved_size(session);
  uint8_t *saved = malloc(size);
  if (!fuzz_ok(satu_session_save(session, saved, size, &error), &error)) {
    FUZZ_EXPECT(satu_session_expect_whole(session, NULL) != SATU_OK); // A run failed after it had changed the state.
    free(saved);
    return;
  }
  fuzz_ok(satu_session_reset(session, &error), &error);
  fuzz_ok(satu_session_restore(session, saved, size, &error), &error);
  // The saved form has a parser of its own.
  for (int round = 0; round < 32; round++) {
    uint8_t *at = saved + fuzz_random(&seed) % satu_min_size(size, 512);
    const uint8_t change = (uint8_t)fuzz_random(&seed);
    *at ^= change;
    const size_t kept = change % 8 ? size : fuzz_random(&seed) % size;
    if (!fuzz_ok(satu_session_restore(session, saved, kept, &error), &error)) *at ^= change;
  }
  free(saved);
}

static void grow_inputs(satu_session *session, uint64_t seed) {
  const int axis = (int)(fuzz_random(&seed) % 3);
  for (size_t i = 0; i < satu_session_input_count(session); i++) {
    satu_tensor *input = satu_session_input(session, i);
    int64_t dims[SATU_MAX_RANK];
    if (satu_tensor_rank(input) <= axis) continue;
    memcpy(dims, satu_tensor_dims(input), (size_t)satu_tensor_rank(input) * sizeof *dims);
    dims[axis] += 2;
    fuzz_ok(satu_tensor_resize(input, satu_tensor_rank(input), dims, &error), &error);
  }
}

// Returns the first run's hash.
static uint64_t use_model(const uint8_t *data, size_t size, satu_model_options options, satu_string values) {
  satu_model *model;
  satu_session *session = NULL;
  uint64_t digest = 0;
  options.size = sizeof options;
  if (fuzz_ok(satu_model_open_memory(data, size, &options, &model, &error), &error) &&
      fuzz_ok(satu_session_create(model, &fuzz_limits, &session, &error), &error)) {
    digest = run(session, values);
    if (satu_session_state_count(session) > 0) save_and_restore(session, digest + size);
    const char *signature = satu_model_signature_name(model, satu_model_signature_count(model) - 1);
    if (signature) fuzz_ok(satu_session_select(session, signature, &error), &error);
    if (size / 4 % 2) grow_inputs(session, size);
    // Zeros are valid indices and positions, where the values may not have been.
    if (size / 4 % 2 || signature || !digest || satu_session_state_count(session) > 0)
      run(session, digest ? values : (satu_string){"", 1});
  }
  satu_session_destroy(session);
  satu_model_close(model);
  return digest;
}

// Only then are the bytes promised to be the same.
static bool has_only_integers(const satu_schema *schema) {
  for (size_t i = 0; i < schema->subgraphs.offsets.count; i++) {
    satu_schema_subgraph graph;
    satu_schema_tensor tensor;
    if (satu_schema_read_subgraph(schema, i, &graph, NULL) != SATU_OK) return false;
    for (size_t t = 0; t < graph.tensors.offsets.count; t++)
      if (satu_schema_read_tensor(schema, &graph, t, &tensor, NULL) != SATU_OK || tensor.operand.type < SATU_INT8 ||
          tensor.operand.type > SATU_BOOL)
        return false;
  }
  return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char *const kernel_sets[] = {"portable", "avx2", "avxvnni", NULL};
  satu_schema schema = {0};
  const bool readable = satu_schema_open(&schema, data, size, NULL) == SATU_OK;
  uint64_t choice = 0;
  for (size_t i = 0; i < size; i += 4) choice += data[i];
  const satu_model_options tuned = {.backends = choice % 5 == 0 ? "micro:4096" : "cpu",
                                    .isa = kernel_sets[choice % 4],
                                    .precision = choice % 32 == 3 ? "bf16" : NULL};
  const uint64_t want = use_model(data, size, (satu_model_options){.backends = "reference"}, schema.description);
  const uint64_t got = use_model(data, size, tuned, schema.description);
  if (readable && want && got && has_only_integers(&schema)) FUZZ_EXPECT(got == want);
  return 0;
}
