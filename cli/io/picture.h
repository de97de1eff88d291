// Picture files.
#ifndef SATU_CLI_IO_PICTURE_H
#define SATU_CLI_IO_PICTURE_H

#include "satu/image.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/region.h"

#define CLI_PICTURE_FORMATS "PNG, JPEG, WebP, GIF or BMP"

bool cli_is_picture(cli_string file);

// "TIFF" and the like for a picture that cannot be read, else NULL.
const char *cli_other_picture_format(cli_string file);

// The pixels live in `region`: upright, on white, grey or RGB, with no gap between rows.
// A cut or corrupt file is refused.
satu_status cli_picture_decode(cli_string file, cli_region *region, satu_image *image, satu_error *err);

// Reads and decodes. The message names the path.
satu_status cli_picture_read(const char *path, cli_region *region, satu_image *image, satu_error *err);

#endif
