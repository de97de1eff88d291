// NumPy's .npy files.
#ifndef SATU_CLI_IO_NPY_H
#define SATU_CLI_IO_NPY_H

#include <stdio.h>

#include "io/array.h"

bool cli_is_npy(cli_string file);

// Takes versions 1 to 3, in either memory order and byte order. The array may point into `file`.
satu_status cli_npy_parse(cli_string file, cli_region *region, cli_array *array, satu_error *err);

// Writes version 1, little-endian and row-major. The caller checks the stream for errors.
void cli_npy_write(FILE *stream, const cli_array *array);

#endif
