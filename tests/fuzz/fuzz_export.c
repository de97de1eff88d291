// Makes the files of export-c in memory.
#include "export/c/export.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const satu_model_options options = {sizeof options, .backends = "reference"};
  satu_error error = {""};
  satu_model *model;
  satu_session *session = NULL;
  satu_c_folder folder = {0};
  // An export has no limits of its own.
  if (fuzz_ok(satu_model_open_memory(data, size, &options, &model, &error), &error) &&
      fuzz_ok(satu_session_create(model, &fuzz_limits, &session, &error), &error) &&
      fuzz_ok(satu_session_run(session, &error), &error))
    fuzz_ok(satu_c_make_folder(model, session, 0, NULL, "model", &folder, &error), &error);
  satu_region_free(&folder.module.region);
  satu_session_destroy(session);
  satu_model_close(model);
  return 0;
}
