// BMP files.
#ifndef SATU_CLI_IO_BMP_H
#define SATU_CLI_IO_BMP_H

#include "support/bytes.h"
#include "support/error.h"

bool cli_is_bmp(cli_string file);
satu_status cli_bmp_measure(cli_string file, size_t *width, size_t *height, satu_error *err);

// Fills `rgba`, which has room for the measured size.
satu_status cli_bmp_decode(cli_string file, size_t width, size_t height, uint8_t *rgba, satu_error *err);

#endif
