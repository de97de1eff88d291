// Saves an export into a folder that may hold earlier exports, and the user's edits to them.
#ifndef SATU_CLI_IO_EXPORT_FOLDER_H
#define SATU_CLI_IO_EXPORT_FOLDER_H

#include "export/c/export.h"

satu_status cli_save_export(satu_region *region, const char *path, const char *name, const satu_c_folder *folder,
                            satu_error *err);

#endif
