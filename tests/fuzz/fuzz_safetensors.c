// Opens a checkpoint, and generates from it. An input is config.json, a NUL, and model.safetensors.
#include <unistd.h>

#include "generate.h"

static char fuzz_folder[] = "/tmp/satu-fuzz-XXXXXX";
static char fuzz_paths[2][64];

static void fuzz_remove_folder(void) {
  for (int i = 0; i < 2; i++) unlink(fuzz_paths[i]);
  rmdir(fuzz_folder);
}

static void fuzz_write(int index, const char *name, const uint8_t *data, size_t size) {
  (void)snprintf(fuzz_paths[index], sizeof *fuzz_paths, "%s/%s", fuzz_folder, name);
  unlink(fuzz_paths[index]); // Truncating would wait for the disk.
  FILE *file = fopen(fuzz_paths[index], "wb");
  FUZZ_EXPECT(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const uint8_t *end = size > 0 ? memchr(data, 0, size) : NULL;
  if (!end) return 0;
  if (!fuzz_paths[0][0]) FUZZ_EXPECT(mkdtemp(fuzz_folder) && atexit(fuzz_remove_folder) == 0);
  fuzz_write(0, "config.json", data, (size_t)(end - data));
  fuzz_write(1, "model.safetensors", end + 1, size - (size_t)(end + 1 - data));
  satu_error error = {""};
  satu_model *model;
  if (fuzz_ok(satu_model_open(fuzz_folder, NULL, &model, &error), &error)) fuzz_generate(model);
  return 0;
}
