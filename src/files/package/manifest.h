// The text files of a package: its manifest and its configuration. Results live in the region.
#ifndef SATU_FILES_PACKAGE_MANIFEST_H
#define SATU_FILES_PACKAGE_MANIFEST_H

#include "files/package/package.h"
#include "os/file.h"
#include "os/memory.h"

#define SATU_MAX_PACKAGE_MODELS 256

typedef struct {
  satu_package_model *models; // With only their paths.
  const char **types;         // As declared, or empty.
  const char *config;         // A name inside metadata/, or NULL.
} satu_manifest;

// Also gives `package` its model count, inputs, outputs and edges.
satu_status satu_parse_manifest(satu_region *region, satu_piece text, satu_manifest *manifest, satu_package *package,
                                satu_error *err);

// Gives `package` its settings.
satu_status satu_parse_package_config(satu_region *region, satu_piece text, satu_package *package, satu_error *err);

#endif
