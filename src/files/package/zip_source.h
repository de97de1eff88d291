// Lets libzip read the parts of a file that it needs.
#ifndef SATU_FILES_PACKAGE_ZIP_SOURCE_H
#define SATU_FILES_PACKAGE_ZIP_SOURCE_H

#include "os/file.h"

// The file is open and has not been read. It and the region must outlive the source. NULL when out of memory.
struct zip_source *satu_zip_source_of(const satu_file *file, satu_region *region);

#endif
