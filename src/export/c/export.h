// Compiles a model ahead of time into a folder of C that needs nothing of satu. docs/micro.md describes the result.
#ifndef SATU_EXPORT_C_EXPORT_H
#define SATU_EXPORT_C_EXPORT_H

#include "export/c/layout.h"
#include "runtime/model/model.h"

#define SATU_C_MARK "Made by satu export-c" // In the first line of every file.

typedef struct {
  const char *name; // The prefix of files, functions and macros.
  const satu_c_source *sources;
  int entry;
} satu_c_options;

typedef struct {
  const char *path; // Inside the folder.
  satu_string text;
  // A generated file follows the model, and each export replaces it. Any other is written once, and is then the user's.
  bool generated;
  satu_string addition; // Unless empty: to append to such a file from the export of another model.
} satu_c_file;

typedef struct {
  satu_c_file *files;
  int file_count;
  size_t arena_bytes, state_bytes;
} satu_c_folder;

// Whether a generated file differs from what was exported, by the checksum in its last line.
bool satu_c_was_edited(satu_string text);

// Fails unless the text can be the name of an export.
satu_status satu_c_check_name(const char *name, satu_error *err);

// The model is compiled and has no blockers. Its nodes keep their order. The folder lives as long as the model.
satu_status satu_export_c(satu_model *model, const satu_c_options *options, satu_c_folder *folder, satu_error *err);

#endif
