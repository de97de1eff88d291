// What quantizing cost, as text or JSON.
#ifndef SATU_CLI_PRINT_QUANTIZED_H
#define SATU_CLI_PRINT_QUANTIZED_H

#include "satu/quantize.h"

void cli_print_quantized(const satu_quantize_report *report, const char *path, bool json);

#endif
