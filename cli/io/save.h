// Writing files, whole or not at all, and never over the command's inputs, its other outputs or another kind of file.
#ifndef SATU_CLI_IO_SAVE_H
#define SATU_CLI_IO_SAVE_H

#include <stdio.h>

#include "io/array.h"
#include "satu/files.h"

// Writes output_0.npy... into a folder, which it creates. No file is replaced until all the new ones are whole.
satu_status cli_save_outputs(const char *folder, const cli_array *arrays, size_t count, satu_error *err);

// Creates the file's folder, and fails now if the file could not be replaced later.
satu_status cli_make_room_for(const char *path, satu_file_kind kind, satu_error *err);

// Creates the file's folder, and replaces the file once `write` has made all of it. `write` need not check the stream.
// A pipe, a device or the standard output is written through.
typedef satu_status cli_write_fn(FILE *stream, const void *context, satu_error *err);
satu_status cli_save_file(const char *path, cli_write_fn *write, const void *context, satu_error *err);

#endif
