// A file compiled with options. Nothing in it changes once it is open, except inside the backends' own locks
// and its atomic fields.
#ifndef SATU_RUNTIME_MODEL_MODEL_H
#define SATU_RUNTIME_MODEL_MODEL_H

#include <stdatomic.h>

#include "backends/plugin/plugin.h"
#include "files/companions.h"
#include "os/file.h"
#include "runtime/model/placement.h"
#include "runtime/model/runner.h"
#include "runtime/model/schedule.h"
#include "satu/outline.h"

typedef struct {
  const satu_backend *backend;
  void *context;
  const char *name;
  const satu_plugin *plugin; // NULL for one that is built in.
} satu_model_backend;

// What a model was read from. Models that are read again from another, or compiled from an outline, share it.
typedef struct {
  atomic_int holders;
  const char *path;            // NULL if it was not opened by one.
  satu_package_model file;     // The model or the archive. No data for a folder.
  satu_file opened;            // Holds those bytes, unless they are the caller's.
  satu_allocation translation; // Or this does. See translate.h.
  satu_package *package;
  const satu_package_model *models; // The package's, or else `file`.
  size_t model_count;
  satu_companions companions;
  size_t bytes;
  uint32_t fingerprint; // Tells models apart, for saved state.
  satu_region region;
} satu_model_source;

struct satu_model {
  atomic_int holders;
  const satu_model *origin; // If it was read again from another model, whose backends it borrows.
  satu_model_source *source;
  size_t borrowed_files; // Of the source's files. All their bytes are in memory from reading to compiling.
  const satu_runner *runner;
  size_t micro_capacity;
  satu_module module;
  satu_schedule *schedules; // Per graph; all zero for one that nothing runs.
  satu_custom_op *custom_ops;
  int custom_op_count;
  const satu_custom_op **custom_op_list;          // The same, NULL-terminated.
  satu_model_backend backends[SATU_MAX_BACKENDS]; // In order of preference, then those that only rules name.
  int preferred_count, backend_count;
  satu_backend_options backend_options;
  const satu_plugin *const *given_plugins; // While the options are read.
  satu_placement placement;
  struct satu_package_files *bulk_files; // That RUN_MODEL operators name.
  _Atomic(satu_model *) plain;           // See satu_model_plain.
};

// The two halves of opening a model. The source is `path` or, if that is NULL, `data`. Close *result even on failure.
// Compiling succeeds when there are blockers, which are then in the module and its entries.
satu_status satu_model_read(const char *path, const void *data, size_t size, const satu_model_options *given,
                            satu_model **result, satu_error *err);
satu_status satu_model_compile(satu_model *model, satu_error *err);

// The first half for a model of the same source, with options of its own.
satu_status satu_model_read_like(const satu_model *like, const satu_model_options *given, satu_model **result,
                                 satu_error *err);
satu_status satu_model_read_outlined(const satu_outline *outline, const satu_model_options *given, satu_model **result,
                                     satu_error *err);

const satu_model *satu_outline_model(const satu_outline *outline); // It has been read, and is never compiled.

// The index of a signature's entry; 0 for NULL.
satu_status satu_model_find_entry(const satu_model *model, const char *signature, int *entry, satu_error *err);

// Compiles a model for which reading gave `status`. It fails if no entry can run, and is then closed and set to NULL.
satu_status satu_model_finish(satu_status status, satu_model **model, satu_error *err);

// For a model that will not be compiled, so that others of its source can unload their weights.
void satu_model_return_files(satu_model *model);

// A model that has read the same file, and is not compiled. Close *result even on failure, and before `origin`.
satu_status satu_model_read_again(const satu_model *origin, satu_model **result, satu_error *err);

// The model compiled without the passes that make tensors vanish. It is made on first use, and belongs to `model`.
satu_status satu_model_plain(satu_model *model, satu_model **plain, satu_error *err);

// source.c. A source starts with one holder. It opens a path, a descriptor or memory, and is then read. `any_format`
// reads a file whose first bytes are of no format that satu knows.
satu_status satu_source_create(satu_model_source **source, satu_error *err);
satu_status satu_source_open_path(satu_model_source *source, const char *path, satu_error *err);
satu_status satu_source_read(satu_model_source *source, bool allow_native_code, bool any_format, satu_error *err);
void satu_source_release(satu_model_source *source);

// Its models, and then their companions. NULL past the last.
const satu_package_model *satu_source_file(const satu_model_source *source, size_t index);

// For whatever reads the files themselves after compiling: all their bytes come into memory, and stay.
satu_status satu_source_keep(const satu_model_source *source, satu_error *err);

// The model's one file, aligned as the interpreter needs. `copy` holds it if it had to move.
satu_status satu_model_micro_file(const satu_model *model, satu_allocation *copy, satu_vector *file, satu_error *err);

// run/caches.c: marks the slots that can grow, once the graphs that run have their schedules.
void satu_let_caches_grow(satu_model *model, const int *graphs, int count);

// backends.c. Adding a backend that is open already only finds it.
satu_status satu_model_choose_backends(satu_model *model, const satu_model_options *options, satu_error *err);
satu_status satu_model_add_backend(satu_model *model, satu_string name, int *index, satu_error *err);
const char *satu_model_claim(const satu_model *model, satu_string name); // As satu_plugin_claim, for any plug-in.

// claimed.c: operators that satu has no code for, and a plug-in claims.
extern const satu_op satu_claimed_op;
const satu_op *satu_model_find_claimed(const satu_model *model, const satu_schema_operator *source,
                                       satu_op_options *options);
void satu_claim_composite(const satu_plugin *plugin, satu_node *node);
bool satu_is_for_npu(const satu_package_model *file); // Its package or its name says that it is a tvn model.
satu_status satu_model_import_bulk(const void *context, satu_module *module, const satu_package_model *file,
                                   bool *imported, satu_error *err); // For satu_import_hooks.
satu_status satu_model_read_bulk_files(satu_model *model, satu_error *err);
void satu_model_close_bulk_files(satu_model *model);

// Registers a NULL-terminated list of custom operators. Of two with one name, the first counts.
satu_status satu_model_add_custom_ops(satu_model *model, const satu_custom_op *const *ops, satu_error *err);

// Gives each use of a custom operator with state its slot.
satu_status satu_model_add_custom_slots(satu_model *model, satu_error *err);

// For satu_import_hooks, with the model as the context.
const satu_op *satu_model_find_custom_op(const void *context, const satu_schema_operator *source,
                                         satu_op_options *options);

#endif
