// Shows findings on the picture that they came from.
#ifndef SATU_CLI_PRINT_DRAW_H
#define SATU_CLI_PRINT_DRAW_H

#include "findings.h"

// Writes a PNG of the picture's size.
satu_status cli_draw(const char *path, const cli_findings *findings, cli_region *region, satu_error *err);

#endif
