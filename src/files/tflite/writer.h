// What the parts of the writer share.
#ifndef SATU_FILES_TFLITE_WRITER_H
#define SATU_FILES_TFLITE_WRITER_H

#include "files/tflite/tables.h"
#include "files/tflite/write.h"

typedef struct {
  int32_t code, version;
  const char *custom_name; // NULL for a builtin operator.
} satu_operator_kind;

// Failures gather in flat->status.
typedef struct {
  const satu_module *module;
  bool circle;
  satu_flat_writer *flat;
  satu_region *region;
  satu_operator_kind *kinds; // The file's list of operator codes.
  size_t kind_count;
} satu_model_writer;

// Zeroed memory that lives as long as the result. NULL after a failure.
void *satu_writer_take(satu_model_writer *w, size_t count, size_t size);

static inline const char *satu_writer_format(const satu_model_writer *w) { return w->circle ? ".circle" : ".tflite"; }

// A file's main graph is its first, and the others keep their order.
static inline int satu_written_graph_index(const satu_module *module, int graph) {
  const int main = module->entries[0].graph;
  return graph == main ? 0 : graph + (graph < main);
}

// The bytes that a value's buffer holds. None unless it is a constant.
satu_piece satu_value_contents(const satu_value *value);

satu_ref satu_write_tensor(satu_model_writer *w, const satu_value *value, int32_t buffer);
satu_ref satu_write_operator(satu_model_writer *w, const satu_graph *graph, const satu_node *node);
satu_ref satu_write_operator_kind(satu_model_writer *w, const satu_operator_kind *kind);

#endif
