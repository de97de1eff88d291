// Lowers the peak memory of exported code by running neighbouring int8 layers together, a few rows at a time.
#ifndef SATU_EXPORT_C_BANDS_H
#define SATU_EXPORT_C_BANDS_H

#include "export/c/program.h"

// Replaces runs of calls by single ones, as few as give nearly the lowest peak. It comes before planning.
satu_status satu_c_run_in_bands(satu_c_program *program, satu_error *err);

#endif
