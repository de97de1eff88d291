#include "files/foreign.h"

#include <string.h>

#include "base/arith.h"
#include "os/path.h"

#define FOREIGN_FROM_TORCH "Load the model in PyTorch, and convert it with litert_torch.convert"
#define FOREIGN_FROM_KERAS \
  "Load it with keras.models.load_model, and convert it with model.export(\"model.tflite\", format=\"litert\")"
#define FOREIGN_FROM_LANGUAGE_MODEL "A language model needs its config.json beside model.safetensors"
#define FOREIGN_PYTORCH "a PyTorch file. " FOREIGN_FROM_TORCH ", or for Ultralytics run `yolo export format=tflite`"
#define FOREIGN_SAVED_MODEL "a TensorFlow SavedModel. Convert its folder with tf.lite.TFLiteConverter.from_saved_model"
#define FOREIGN_SAFETENSORS \
  "weights in safetensors, without a graph. " FOREIGN_FROM_TORCH ". " FOREIGN_FROM_LANGUAGE_MODEL
#define FOREIGN_UNPACK " archive. Unpack it, and open the model inside"

enum { FOREIGN_HEAD_BYTES = 512 };

// Bytes that a format has at an offset, or anywhere up to `slack` bytes later.
typedef struct {
  const char *bytes;
  size_t offset, slack;
  const char *explanation;
} foreign_mark;

static const foreign_mark foreign_marks[] = {
    {"version https://git-lfs", 0, 3, "a Git LFS pointer to one. Fetch the file itself with `git lfs pull`"},
    {"\x89HDF\r\n\x1a\n", 0, 0, "an HDF5 file, as Keras saves. " FOREIGN_FROM_KERAS},
    {"ET12", 4, 0, "an ExecuTorch program. " FOREIGN_FROM_TORCH},
    {"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", 2, 9, FOREIGN_PYTORCH}, // Its magic number, pickled.
    {"\x08\x01\x12", 0, 0, FOREIGN_SAVED_MODEL},                                 // Version 1, and then a graph.
    {"\x1f\x8b\x08", 0, 0, "a gzip" FOREIGN_UNPACK},
    {"\xfd\x37zXZ", 0, 0, "an xz" FOREIGN_UNPACK},
    {"ustar", 257, 0, "a tar" FOREIGN_UNPACK},
};

static bool foreign_has(const uint8_t *head, size_t size, foreign_mark mark) {
  const size_t length = strlen(mark.bytes);
  for (size_t at = mark.offset; at <= mark.offset + mark.slack && at + length <= size; at++)
    if (memcmp(head + at, mark.bytes, length) == 0) return true;
  return false;
}

static bool foreign_mentions(const uint8_t *head, size_t size, const char *word) {
  return foreign_has(head, size, (foreign_mark){.bytes = word, .slack = size});
}

static bool foreign_is_page(const uint8_t *head, size_t size) {
  char text[FOREIGN_HEAD_BYTES + 1] = "";
  for (size_t i = 0; i < size; i++) text[i] = (char)(head[i] >= 'A' && head[i] <= 'Z' ? head[i] - 'A' + 'a' : head[i]);
  return text[strspn(text, " \t\r\n\xef\xbb\xbf")] == '<' && (strstr(text, "<!doctype html") || strstr(text, "<html"));
}

// The formats that have no mark of their own are known by how they start.
static const char *foreign_explain(const uint8_t *head, size_t size) {
  for (size_t i = 0; i < SATU_COUNT(foreign_marks); i++)
    if (foreign_has(head, size, foreign_marks[i])) return foreign_marks[i].explanation;
  if (foreign_is_page(head, size)) return "an HTML page. Download the file itself, by the page's raw or download link";
  if (size < 10) return NULL;
  if (memcmp(head + 4, "\0\0\0\0{\"", 6) == 0) return FOREIGN_SAFETENSORS; // A 64-bit length, and so much JSON.
  if (head[0] == 0x0a &&
      (foreign_mentions(head, size, "\x12\x0bPlaceholder") || foreign_mentions(head, size, "\x12\005Const")))
    return "a frozen TensorFlow graph. Convert it with tf.compat.v1.lite.TFLiteConverter.from_frozen_graph";
  if (head[0] == 0x80 && head[1] >= 2 && head[1] <= 5 && head[2] != 0)
    return "a Python pickle. Load it in the framework that saved it, and convert the model to .tflite there";
  return NULL;
}

static satu_status foreign_refuse(const char *explanation, satu_error *err) {
  return explanation ? satu_fail(err, SATU_INVALID_MODEL, "not a .tflite or .circle model, but %s", explanation)
                     : SATU_OK;
}

satu_status satu_refuse_foreign_file(const void *head, size_t size, satu_error *err) {
  return foreign_refuse(foreign_explain(head, satu_min_size(size, FOREIGN_HEAD_BYTES)), err);
}

satu_status satu_refuse_foreign_members(const char *const *paths, size_t count, satu_error *err) {
  static const struct {
    const char *ending, *explanation;
  } members[] = {
      {"saved_model.pb", FOREIGN_SAVED_MODEL}, {"model.weights.h5", "a Keras model. " FOREIGN_FROM_KERAS},
      {".safetensors", FOREIGN_SAFETENSORS},   {"data.pkl", FOREIGN_PYTORCH},
      {"pytorch_model.bin", FOREIGN_PYTORCH},  {"archive_format", "a PyTorch exported program. " FOREIGN_FROM_TORCH}};
  for (size_t i = 0; i < SATU_COUNT(members); i++)
    for (size_t k = 0; k < count; k++)
      if (paths[k] && satu_name_ends_in(paths[k], members[i].ending))
        return foreign_refuse(members[i].explanation, err);
  return SATU_OK;
}
