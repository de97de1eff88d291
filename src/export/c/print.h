// The files of an export, each printed from a planned program.
#ifndef SATU_EXPORT_C_PRINT_H
#define SATU_EXPORT_C_PRINT_H

#include "export/c/export.h"
#include "export/c/program.h"
#include "export/c/sources.h"

typedef struct {
  const satu_c_program *program;
  const char *name, *upper_name;
  FILE *out;
} satu_c_printer;

typedef satu_status satu_c_print_fn(satu_c_printer *p, satu_error *err);
satu_c_print_fn satu_c_print_header, satu_c_print_code;

// What the two files gain when the program is a training step. The second includes its `reset`.
void satu_c_print_training_header(const satu_c_printer *p);
void satu_c_print_training_code(const satu_c_printer *p);

// The statements that give the state its first value, from this offset on.
void satu_c_print_first_values(const satu_c_printer *p, size_t from);

// As printf, with the name for each $ in the format and the name in capitals for each @.
void satu_c_say(const satu_c_printer *p, const char *format, ...) SATU_PRINTF(2);

// For a line comment: the harmless characters of a name from the model.
satu_text satu_c_harmless(const char *text);

#endif
