// Patches a .tflite or .circle file. What is not edited keeps its bytes: if only constants change, that is all the
// rest.
#ifndef SATU_FILES_TFLITE_PATCH_H
#define SATU_FILES_TFLITE_PATCH_H

#include "files/tflite/tables.h"
#include "wire/schema.h"

typedef struct {
  satu_ref *items;
  size_t count;
} satu_ref_list;

// A graph's tensors and operators, as the new file will list them.
typedef struct {
  satu_ref_list tensors, operators;
  bool edited;
} satu_graph_edit;

// Must not move once open. Failures gather in writer.status.
typedef struct {
  satu_region region;
  satu_schema schema;
  satu_schema_subgraph main;
  satu_flat_writer writer;
  satu_graph_edit *graphs; // See satu_edit_graph.
  satu_ref_list buffers, metadata;
  struct satu_edit_patch *patches;
  size_t patch_count;
} satu_model_edit;

// The bytes are borrowed. Close the edit even on failure.
satu_status satu_edit_open(satu_model_edit *edit, const void *data, size_t size, satu_error *err);
void satu_edit_close(satu_model_edit *edit);

// Memory that lives as long as the edit. NULL after a failure.
void *satu_edit_take(satu_model_edit *edit, size_t count, size_t size);

// The lists of one of the file's graphs, to be changed.
satu_graph_edit *satu_edit_graph(satu_model_edit *edit, size_t index);

// Overwrites bytes of the file. The data is borrowed.
void satu_edit_patch(satu_model_edit *edit, satu_vector stored, const void *data, size_t bytes);

// These yield the index of what they add.
int32_t satu_edit_append(satu_model_edit *edit, satu_ref_list *list, satu_ref ref);
int32_t satu_edit_add_buffer(satu_model_edit *edit, const void *data, size_t bytes);

// A float32 constant, for a graph's `tensors`.
satu_ref satu_edit_write_tensor(satu_model_edit *edit, satu_string name, const satu_operand *shape, int32_t buffer);

// Adds or replaces a named entry of the metadata.
void satu_edit_set_metadata(satu_model_edit *edit, const char *name, int32_t buffer);

// Gives the new file, which the caller frees with satu_free.
satu_status satu_edit_finish(satu_model_edit *edit, satu_piece *file);

#endif
