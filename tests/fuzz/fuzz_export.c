// Lowers and plans a model as export-c does, and prints its header. Reading satu's own sources for the code would take
// nearly all of the time, so there are none, and the export ends there.
#include "export/c/export.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const satu_c_source no_sources[1];
  const satu_model_options options = {sizeof options, .backends = "reference"};
  satu_error error = {""};
  satu_model *model;
  satu_session *session = NULL;
  satu_c_folder folder;
  // An export has no limits of its own.
  if (fuzz_ok(satu_model_open_memory(data, size, &options, &model, &error), &error) &&
      fuzz_ok(satu_session_create(model, &fuzz_limits, &session, &error), &error) &&
      fuzz_ok(satu_session_run(session, &error), &error))
    fuzz_ok(satu_export_c(model, &(satu_c_options){"model", no_sources}, &folder, &error), &error);
  satu_session_destroy(session);
  satu_model_close(model);
  return 0;
}
