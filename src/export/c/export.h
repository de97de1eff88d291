// Compiles a model ahead of time into a folder of C: lower.h, bands.h and plan.c make a program, print.h its files, and
// folder.c saves them.
#ifndef SATU_EXPORT_C_EXPORT_H
#define SATU_EXPORT_C_EXPORT_H

#include "runtime/model/model.h"
#include "satu/export.h"

#define SATU_C_MARK "Made by satu export-c" // In the first line of every file.

typedef struct {
  const char *path; // Inside the folder.
  satu_string text;
  // A generated file follows the model, and each export replaces it. Any other is written once, and is then the user's.
  bool generated;
  satu_string addition; // Unless empty: to append to such a file from the export of another model.
} satu_c_file;

typedef struct {
  satu_module module; // A shallow copy of the model's, whose own region holds all that the export makes.
  const char *name;
  satu_c_file *files;
  int file_count;
  satu_export_sizes sizes;
} satu_c_folder;

// Makes the files for an entry of a compiled model, whose nodes keep their order. Its state starts as the session's is
// now; without state, that may be NULL. `trainer` is NULL unless the entry is its step. Free the folder's region even
// on failure.
satu_status satu_c_make_folder(const satu_model *model, satu_session *session, int entry, satu_trainer *trainer,
                               const char *name, satu_c_folder *folder, satu_error *err);

// Whether a generated file differs from what was exported, by the checksum in its last line.
bool satu_c_was_edited(satu_string text);

// folder.c
satu_status satu_c_save_folder(satu_c_folder *folder, const char *path, satu_error *err);

// board.c: fails with the list of targets unless the name is one, or NULL.
satu_status satu_c_check_target(const char *name, satu_error *err);

#endif
