// A checkpoint's package in steps, for a caller that rounds the weights itself.
#ifndef SATU_EXPORT_LANGUAGE_PACKAGE_H
#define SATU_EXPORT_LANGUAGE_PACKAGE_H

#include "files/tflite/write.h"
#include "satu/tokenizer.h"

typedef struct satu_language_package satu_language_package;

// All of it belongs to the package.
typedef struct {
  satu_module *module;             // With the checkpoint's own weights, and the caches that go with weights in blocks.
  const satu_tokenizer *tokenizer; // NULL if there is none.
  size_t context;
} satu_language_parts;

bool satu_is_checkpoint(const char *path);

// `folder` and `err` must outlive the package. End it even on failure.
satu_status satu_begin_language_package(const char *checkpoint, const char *folder, satu_language_package **package,
                                        satu_language_parts *parts, satu_error *err);
satu_status satu_save_language_package(satu_language_package *package, const satu_written_model *model);
void satu_end_language_package(satu_language_package *package); // NULL is ignored.

#endif
