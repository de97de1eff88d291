// The models of a LiteRT-LM container, as a bundle.
#ifndef SATU_FILES_LITERTLM_MODELS_H
#define SATU_FILES_LITERTLM_MODELS_H

#include "files/package/package.h"

// The text model comes first. The package lives in the region, and borrows the file's bytes.
satu_status satu_read_container_models(const satu_package_model *file, satu_region *region, satu_package *package,
                                       satu_error *err);

#endif
