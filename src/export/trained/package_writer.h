// Writes the package that a trainer was opened from, with another model in it.
#ifndef SATU_EXPORT_TRAINED_PACKAGE_WRITER_H
#define SATU_EXPORT_TRAINED_PACKAGE_WRITER_H

#include "os/replace.h"
#include "train/trainer.h"

// With a `model` of no data, it only checks that the package could be written. The form is a folder or a zip archive.
satu_status satu_write_package(const satu_trainer *trainer, satu_piece model, const char *path, satu_file_kind form,
                               satu_error *err);

#endif
