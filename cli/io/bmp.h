// BMP files.
#ifndef SATU_CLI_IO_BMP_H
#define SATU_CLI_IO_BMP_H

#include "base/status.h"
#include "base/string_tensor.h"

bool cli_is_bmp(satu_string file);
satu_status cli_bmp_measure(satu_string file, size_t *width, size_t *height, satu_error *err);

// Fills `rgba`, which has room for the measured size.
satu_status cli_bmp_decode(satu_string file, size_t width, size_t height, uint8_t *rgba, satu_error *err);

#endif
