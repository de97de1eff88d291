// The outline of a file or package: its graphs, tensors and operators as stored, with the file's own numbering.
//
// Opening one checks the file but compiles nothing, so it also works for a model that satu cannot run.
// Threads: an outline never changes, and any number of threads may read it.
// Ownership: all that these functions return belongs to the outline. An index out of range gives NULL.
// Later releases may add fields to the end of each struct.
#ifndef SATU_OUTLINE_H
#define SATU_OUTLINE_H

#include "metadata.h"
#include "satu.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct satu_outline satu_outline;

// Indices of tensors in one graph. An operator's absent input is -1.
typedef struct {
  const int *indices;
  size_t count;
} satu_outline_list;

// What satu_session_select chooses. Entry 0 is the main graph.
typedef struct {
  const char *signature; // NULL for a main graph that no signature names.
  size_t graph;
  const char *const *input_aliases, *const *output_aliases; // By position. NULL where the signature gives none.
} satu_outline_entry;

// A package numbers the graphs of its models in turn. With several models, one more graph calls them.
typedef struct {
  size_t tensor_count, operator_count;
  satu_outline_list inputs, outputs;
} satu_outline_graph;

typedef struct {
  satu_tensor *tensor; // For reading. Only a constant has data, and a sparse one has been expanded.
  unsigned open_dims;  // Bit i: the file leaves dimension i open, and its size is only a placeholder.
  int state;           // A variable tensor's index for satu_session_state, or -1.
  bool constant;
} satu_outline_tensor;

// In an order in which they can run. VAR_HANDLE, HASHTABLE and CALL_ONCE act when a session starts, and are left out.
typedef struct {
  const char *name; // As in "CONV_2D", or a custom operator's own.
  int index;        // Its position in the file, or -1 in the graph that joins a package's models.
  satu_outline_list inputs, outputs;
} satu_outline_operator;

// Sources are as for satu_model_open and satu_model_open_memory. On failure *outline is NULL.
SATU_API satu_status satu_outline_open(const char *path, satu_outline **outline, satu_error *error);
SATU_API satu_status satu_outline_open_memory(const void *data, size_t size, satu_outline **outline, satu_error *error);
// With what the options bring: a package's native code, custom operators, and files that only a plug-in reads.
SATU_API satu_status satu_outline_open_with(const char *path, const satu_model_options *options, satu_outline **outline,
                                            satu_error *error);
SATU_API void satu_outline_close(satu_outline *outline); // NULL is ignored.

// As satu_model_open, from the very bytes that the outline was read from, which the two then share. The model may
// outlive the outline. A package's native code is there only if the outline has loaded it.
SATU_API satu_status satu_outline_compile(const satu_outline *outline, const satu_model_options *options,
                                          satu_model **model, satu_error *error);

SATU_API const satu_outline_entry *satu_outline_get_entry(const satu_outline *outline, size_t index);
SATU_API const satu_outline_graph *satu_outline_get_graph(const satu_outline *outline, size_t index);
SATU_API const satu_outline_tensor *satu_outline_get_tensor(const satu_outline *outline, size_t graph, size_t index);
SATU_API const satu_outline_operator *satu_outline_get_operator(const satu_outline *outline, size_t graph,
                                                                size_t index);
SATU_API const char *satu_outline_config(const satu_outline *outline, const char *key); // As satu_model_config.

// As satu_metadata_read, and the result is likewise the caller's.
SATU_API satu_status satu_outline_read_metadata(const satu_outline *outline, const char *signature,
                                                const satu_metadata **metadata, satu_error *error);

// What satu_session_dump gives for SATU_DUMP_GRAPH_TEXT, or with `dot` for SATU_DUMP_GRAPH_DOT. Release it with
// satu_outline_free_dump. `free` does the same, except on Windows, where a DLL has a heap of its own.
SATU_API satu_status satu_outline_dump(const satu_outline *outline, bool dot, char **text, satu_error *error);
SATU_API void satu_outline_free_dump(char *text);

#ifdef __cplusplus
}
#endif
#endif
