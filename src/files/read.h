// Turns files and packages into a module. The module borrows their bytes.
#ifndef SATU_FILES_READ_H
#define SATU_FILES_READ_H

#include "files/package/package.h"
#include "graph/graph.h"

// What the caller has added to satu.
typedef struct {
  // Gives the row for a custom operator or RUN_MODEL, and fills in its options. NULL if there is none.
  const satu_op *(*find)(const void *context, const satu_schema_operator *source, satu_op_options *options);
  const void *context;
  // Offered a file that is neither .tflite nor .circle. May be NULL.
  satu_status (*import_other)(const void *context, satu_module *module, const satu_package_model *file, bool *imported,
                              satu_error *err);
} satu_custom_registry;

// Appends the file's graphs, and its entries with the main graph first.
satu_status satu_import_file(satu_module *module, const satu_package_model *file, const satu_custom_registry *customs,
                             satu_error *err);

// Imports every model, and adds a main graph that calls them in turn.
satu_status satu_import_package(satu_module *module, const satu_package *package, const satu_custom_registry *customs,
                                satu_error *err);

// The part of satu_import_file that deals with weights in blocks.
satu_status satu_import_blocks(satu_module *module, satu_graph *graph, const satu_schema *schema,
                               const satu_schema_subgraph *source, satu_pager *pager, satu_error *err);

// The parts of satu_import_file that deal with state: variable tensors, resources and initializers.
typedef struct {
  struct satu_known_resource *known;
  int count;
} satu_resource_names;
satu_status satu_import_state(satu_module *module, satu_graph *graph, satu_resource_names *names, satu_error *err);

#endif
