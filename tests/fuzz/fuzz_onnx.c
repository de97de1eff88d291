// Opens an ONNX model, runs it at two sizes, reads its metadata, and translates it as `satu convert` does.
#include "fuzz.h"
#include "graph/work.h"
#include "runtime/model/translate.h"
#include "runtime/run/session.h"
#include "satu/metadata.h"

static satu_error error;

// A step that the time limit admits can still take a second under the sanitizers.
static bool is_quick(const satu_session *session) {
  enum { MOST_WORK = 1 << 20 };
  const satu_plan *plan = session->selected;
  for (const satu_segment_plan *at = plan->segments; at < plan->segments + plan->schedule->segment_count; at++)
    for (int i = 0; at->planned && i < at->node_count; i++)
      if (satu_run_work(&at->nodes[i].view) > MOST_WORK) return false;
  return true;
}

// Open sizes become `size`, and integers small numbers, which are often valid as axes and indices.
static void run(satu_session *session, int64_t size, uint64_t seed) {
  const satu_graph *graph = session->selected->graph;
  for (size_t i = 0; i < satu_session_input_count(session); i++) {
    const satu_value *stated = &graph->values[graph->inputs[i].value];
    satu_tensor *input = satu_session_input(session, i);
    satu_operand shape = stated->operand;
    for (int axis = 0; axis < shape.rank; axis++)
      if (stated->open_dims >> axis & 1) shape.dim[axis] = size;
    if (!fuzz_ok(satu_tensor_resize(input, shape.rank, shape.dim, &error), &error)) return;
    uint8_t *data = satu_tensor_data(input);
    for (size_t at = 0; data && at < satu_tensor_bytes(input); at += satu_type_size(shape.type))
      data[at] = (uint8_t)(fuzz_random(&seed) % (shape.type == SATU_BOOL ? 2 : 3));
  }
  if (fuzz_ok(satu_session_prepare(session, &error), &error) && is_quick(session))
    fuzz_ok(satu_session_run(session, &error), &error);
}

static void translate(const satu_model *model) {
  satu_allocation bytes = {0};
  size_t size;
  if (satu_needs_translation(model->source))
    fuzz_ok(satu_translate_to_bytes(model->source, &bytes, &size, &error), &error);
  satu_allocation_free(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const satu_model_options options = {sizeof options, .backends = size % 2 ? "cpu" : "reference"};
  satu_model *model;
  satu_session *session = NULL;
  const satu_metadata *metadata = NULL;
  if (!fuzz_ok(satu_model_open_memory(data, size, &options, &model, &error), &error)) return 0;
  if (fuzz_ok(satu_session_create(model, &fuzz_limits, &session, &error), &error)) {
    run(session, 4, size);
    run(session, (int64_t)(size / 2 % 4), size + 1);
  }
  fuzz_ok(satu_metadata_read(model, NULL, &metadata, &error), &error);
  if (size / 2 % 4 == 0) translate(model);
  satu_metadata_destroy(metadata);
  satu_session_destroy(session);
  satu_model_close(model);
  return 0;
}
