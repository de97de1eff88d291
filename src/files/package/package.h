// Reads an nnpackage, as a folder or a zip archive, or a bundle of models, into memory.
#ifndef SATU_FILES_PACKAGE_PACKAGE_H
#define SATU_FILES_PACKAGE_PACKAGE_H

#include "os/file.h"

typedef struct {
  const char *path; // Inside the package.
  const void *data;
  size_t size;
  satu_pager *pager;                        // For `data`, or NULL.
  bool for_npu;                             // The package says that it is a tvn model.
  const struct satu_file_format *format;    // Where its bytes do not tell.
  const struct satu_companions *companions; // May be NULL.
  satu_piece weights; // The bytes of its external buffers, or none. They lie in the same file as `data`.
} satu_package_model;

// All of a model's bytes, with whatever lies between them.
static inline satu_piece satu_model_extent(const satu_package_model *model) {
  const uint8_t *graph = model->data, *weights = model->weights.data;
  if (!weights) return (satu_piece){graph, model->size};
  return weights > graph ? (satu_piece){graph, (size_t)(weights - graph) + model->weights.size}
                         : (satu_piece){weights, (size_t)(graph - weights) + model->size};
}

// "model:subgraph:position", with the model index checked and the subgraph 0. The position is not checked.
typedef struct {
  size_t model, position;
} satu_package_port;

typedef struct {
  satu_package_port from, to; // `from` belongs to an earlier model than `to`.
} satu_package_edge;

typedef struct {
  const char *key, *value;
} satu_package_setting;

typedef struct {
  const satu_package_model *models;          // At least one.
  const satu_package_port *inputs, *outputs; // These and the edges are empty when there is one model.
  const satu_package_edge *edges;
  const satu_package_setting *settings;    // With no key twice.
  const satu_custom_op *const *custom_ops; // From its native libraries. NULL-terminated.
  size_t model_count, input_count, output_count, edge_count, setting_count;
  size_t unloaded_library_count; // Native libraries left alone because the caller did not allow them.
  bool bundle;   // It has no manifest, and its models stand alone. Their paths differ, and have no colon.
  bool litertlm; // It is a bundle from a LiteRT-LM container.
} satu_package;

// MediaPipe starts its archives with up to four zero bytes, which align the first member.
static inline bool satu_is_zip(const void *data, size_t size) {
  const char *start = data;
  size_t zeros = 0;
  while (zeros < 4 && zeros < size && start[zeros] == 0) zeros++;
  return size >= zeros + 4 && __builtin_memcmp(start + zeros, "PK\3\4", 4) == 0;
}

// Everything in the package lives until it is closed. The bytes of an archive are borrowed until then.
satu_status satu_package_open_folder(const char *path, bool allow_native_code, satu_package **package, satu_error *err);
satu_status satu_package_open_zip(const void *data, size_t size, bool allow_native_code, satu_package **package,
                                  satu_error *err);
satu_status satu_package_open_litertlm(const satu_package_model *file, satu_package **package, satu_error *err);

// The files that have been read from it.
const struct satu_package_files *satu_package_contents(const satu_package *package);

void satu_package_close(satu_package *package); // NULL is ignored.

#endif
