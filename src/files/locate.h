// Which file a path stands for, where it is a folder or only a part of a model.
#ifndef SATU_FILES_LOCATE_H
#define SATU_FILES_LOCATE_H

#include "base/status.h"
#include "os/memory.h"

typedef struct {
  const char *file;   // NULL for a folder that can only be a package.
  const char *folder; // In which the file lies.
  bool checkpoint;    // The file is the config.json of safetensors files.
} satu_model_location;

// A checkpoint is known by its folder, its config.json or any of its safetensors files, and a GGUF model also by a
// folder that holds no other. Any other path stands for itself. Results live in the region.
satu_status satu_locate_model(satu_region *region, const char *path, satu_model_location *location, satu_error *err);

#endif
