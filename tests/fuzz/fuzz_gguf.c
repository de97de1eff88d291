// Opens a GGUF file, and generates from it.
#include "generate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  satu_error error = {""};
  satu_model *model;
  if (size >= 4 && memcmp(data, "GGUF", 4) == 0 &&
      fuzz_ok(satu_model_open_memory(data, size, NULL, &model, &error), &error))
    fuzz_generate(model);
  return 0;
}
