// A file of class names.
#ifndef SATU_CLI_IO_LABELS_H
#define SATU_CLI_IO_LABELS_H

#include "job.h"

typedef struct {
  const char *path; // NULL if none was given.
  const satu_label_file *contents;
} cli_label_file;

// It must be UTF-8, and name at least one class. A job has one such file, and keeps it.
satu_status cli_label_file_read(cli_job *job, const char *path, cli_label_file *file, satu_error *err);

// See satu_choose_labels.
satu_status cli_labels_for(const cli_label_file *file, size_t classes, bool detector, satu_labels *labels,
                           satu_error *err);

// Both, for classes that the file itself defines.
satu_status cli_labels_read(cli_job *job, const char *path, satu_labels *labels, satu_error *err);

// NULL for a class that the list does not name.
static inline const char *cli_label(satu_labels labels, size_t index) {
  return index < labels.count && *labels.names[index] ? labels.names[index] : NULL;
}

#endif
