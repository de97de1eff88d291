// All that describes a model without running it: its outline, its metadata, the dumps of its graphs and its
// conversion.
#include <stdio.h>
#include <unistd.h>

#include "export/trained/describe_input.h"
#include "fuzz.h"
#include "os/memory.h"
#include "satu/convert.h"
#include "satu/image.h"
#include "satu/outline.h"

static satu_error error;

static void read_outline(const uint8_t *data, size_t size) {
  satu_outline *outline;
  if (!fuzz_ok(satu_outline_open_memory(data, size, &outline, &error), &error)) return;
  const satu_outline_graph *graph;
  for (size_t g = 0; (graph = satu_outline_get_graph(outline, g)); g++) {
    for (size_t i = 0; i < graph->operator_count; i++) fuzz_read_text(satu_outline_get_operator(outline, g, i)->name);
    for (size_t i = 0; i < graph->tensor_count; i++) {
      satu_tensor *tensor = satu_outline_get_tensor(outline, g, i)->tensor;
      fuzz_read_text(satu_tensor_name(tensor));
      if (satu_tensor_data(tensor)) fuzz_read(satu_tensor_data(tensor), satu_tensor_bytes(tensor));
    }
  }
  satu_outline_close(outline);
}

static void read_ports(const satu_port_metadata *const *ports, size_t count) {
  for (size_t i = 0; i < count; i++) {
    fuzz_read_text(ports[i]->name);
    fuzz_read(ports[i]->mean, ports[i]->normalisation_count * sizeof(float));
    fuzz_read(ports[i]->std, ports[i]->normalisation_count * sizeof(float));
    for (size_t label = 0; label < ports[i]->label_count; label++) fuzz_read_text(ports[i]->labels[label]);
    for (int edge = 0; edge < 4; edge++) FUZZ_EXPECT(ports[i]->box_order[edge] >= 0 && ports[i]->box_order[edge] < 4);
  }
}

// Only a model that describes a raw head is run.
static void read_detections(satu_model *model, const satu_metadata *metadata) {
  bool raw = false;
  for (size_t i = 0; i < metadata->output_count; i++) raw |= metadata->outputs[i]->head != NULL;
  const satu_detection_options options = {.size = sizeof options, .metadata = metadata};
  satu_session *session = NULL;
  satu_detection best;
  size_t count;
  if (raw && fuzz_ok(satu_session_create(model, &fuzz_limits, &session, &error), &error) &&
      fuzz_ok(satu_session_run(session, &error), &error))
    fuzz_ok(satu_read_detections(session, &options, &best, 1, &count, &error), &error);
  satu_session_destroy(session);
}

static void read_metadata(satu_model *model) {
  const satu_metadata *metadata;
  if (!fuzz_ok(satu_metadata_read(model, satu_model_signature_name(model, 0), &metadata, &error), &error)) return;
  read_ports(metadata->inputs, metadata->input_count);
  read_ports(metadata->outputs, metadata->output_count);
  for (size_t i = 0; i < metadata->file_count; i++)
    if (metadata->files[i]->data) fuzz_read(metadata->files[i]->data, metadata->files[i]->size);
  read_detections(model, metadata);
  satu_metadata_destroy(metadata);
}

static void describe_input(const uint8_t *data, size_t size) {
  const satu_image_options options = {.size = sizeof options, .std = {1, 1, 1}};
  satu_piece described;
  if (!fuzz_ok(satu_describe_picture_input((satu_piece){data, size}, 0, &options, &described, &error), &error)) return;
  fuzz_read(described.data, described.size);
  satu_free((void *)described.data);
}

// The copy may be smaller, and so pass a limit that is tied to a file's size, but it is never invalid.
static void convert(const uint8_t *data, size_t size) {
  char path[64];
  (void)snprintf(path, sizeof path, "%s/satu-fuzz-%ld.%s", fuzz_scratch_folder(), (long)getpid(),
                 size % 2 ? "circle" : "tflite");
  if (!fuzz_ok(satu_convert_memory(data, size, path, &error), &error)) return;
  satu_outline *outline;
  const satu_status status = satu_outline_open(path, &outline, &error);
  FUZZ_EXPECT(status != SATU_INVALID_MODEL);
  if (status == SATU_OK) satu_outline_close(outline);
  unlink(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  read_outline(data, size);
  describe_input(data, size);
  convert(data, size);
  satu_model *model;
  satu_session *session;
  if (!fuzz_ok(satu_model_open_memory(data, size, NULL, &model, &error), &error)) return 0;
  read_metadata(model);
  if (fuzz_ok(satu_session_create(model, &fuzz_limits, &session, &error), &error)) {
    const char *text;
    for (satu_dump what = SATU_DUMP_TRACE; what <= SATU_DUMP_PLACEMENT; what++)
      if (fuzz_ok(satu_session_dump(session, what, &text, &error), &error)) fuzz_read_text(text);
  }
  satu_session_destroy(session);
  satu_model_close(model);
  return 0;
}
