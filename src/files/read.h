// Reads files and packages into a module, as they are: writing it gives a file that means the same. The module borrows
// their bytes.
#ifndef SATU_FILES_READ_H
#define SATU_FILES_READ_H

#include "files/companions.h"
#include "graph/graph.h"

// What the caller adds to reading. Any of it may be NULL.
typedef struct {
  // Gives the row for a custom operator or RUN_MODEL, and fills in its options. NULL if there is none.
  const satu_op *(*find)(const void *context, const satu_schema_operator *source, satu_op_options *options);
  // Offered a file of no format that satu knows.
  satu_status (*import_other)(const void *context, satu_module *module, const satu_package_model *file, bool *imported,
                              satu_error *err);
  const void *context;
  // Follows the reading of each file, whose graphs are the last ones of the module.
  satu_status (*finish)(satu_module *module, int first_graph, satu_error *err);
} satu_import_hooks;

// All but `read` may be NULL.
typedef struct satu_file_format {
  bool (*recognises)(const void *head, size_t size); // From the first 8 bytes or more.
  satu_file_check *check;
  // Adds the files beside it that belong to it, which `read` then finds in `file->companions`.
  satu_status (*gather)(const satu_package_model *file, satu_companions *companions, satu_error *err);
  // Appends the file's graphs, each sorted, and its entries with the main graph first.
  satu_status (*read)(satu_module *module, const satu_package_model *file, const satu_import_hooks *hooks,
                      satu_error *err);
  // Adds what only a writer needs: metadata and attached files.
  satu_status (*read_extras)(satu_module *module, const satu_package_model *file, satu_error *err);
} satu_file_format;

extern const satu_file_format satu_tflite_format; // And Circle.
extern const satu_file_format satu_onnx_format;
extern const satu_file_format satu_gguf_format, satu_checkpoint_format;

// Fails with a message that names their format, if it is a known one. Give it 512 bytes or more, if there are.
satu_status satu_find_format(const void *head, size_t size, const satu_file_format **format, satu_error *err);
satu_status satu_format_of(const satu_package_model *file, const satu_file_format **format, satu_error *err);

satu_status satu_import_file(satu_module *module, const satu_package_model *file, const satu_import_hooks *hooks,
                             satu_error *err);
satu_status satu_import_extras(satu_module *module, const satu_package_model *file, satu_error *err);

// Imports every model, and adds a main graph that calls them in turn. Those of a bundle become signatures instead.
satu_status satu_import_package(satu_module *module, const satu_package *package, const satu_import_hooks *hooks,
                                satu_error *err);

#endif
