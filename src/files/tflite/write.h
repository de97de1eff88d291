// Writes a module as a .tflite or .circle file. Values and nodes keep their indices.
#ifndef SATU_FILES_TFLITE_WRITE_H
#define SATU_FILES_TFLITE_WRITE_H

#include "files/archive.h"
#include "files/flat_writer.h"
#include "graph/graph.h"

// The file is its pieces in turn. Those of constants are borrowed from the module, so no weight is copied.
typedef struct {
  satu_piece *pieces;
  size_t piece_count;
  satu_region region;
  satu_flat_writer tables;
} satu_written_model;

// The module is as it was read or built, with no pass of compilation run on it. Whatever the format lacks is refused by
// name. Free the result even on failure.
satu_status satu_write_model(const satu_module *module, bool circle, const satu_attachment_edit *attachments,
                             satu_written_model *written, satu_error *err);
satu_status satu_join_written_model(const satu_written_model *written, satu_allocation *bytes, size_t *size,
                                    satu_error *err);
void satu_written_model_free(satu_written_model *written);

// Gives a custom operator that satu has built the bytes of its options. Its fields are integers and bools, and are
// listed in the order of their keys.
satu_status satu_store_map_options(satu_region *region, satu_node *node, satu_error *err);

#endif
