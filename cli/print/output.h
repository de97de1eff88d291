// Text and JSON for the user. Whatever comes from a file passes through here, so it stays plain UTF-8 text.
#ifndef SATU_CLI_PRINT_OUTPUT_H
#define SATU_CLI_PRINT_OUTPUT_H

#include <cJSON.h>
#include <stdio.h>

#include "io/array.h"
#include "support/bytes.h"

// Call first. Afterwards cJSON ends the program if it runs out of memory.
void cli_output_start(void);

bool cli_is_utf8(cli_string text);

// Control codes and bytes that are not UTF-8 print as U+FFFD. NULL prints nothing.
void cli_print_string(FILE *stream, cli_string text);
void cli_print_text(const char *text);
void cli_print_short_name(const char *name);         // A tensor's, for a table.
void cli_print_cell(const char *text, size_t width); // Padded to a column, and two blanks more.

// "satu: " and the message on standard error, with its line breaks kept.
void cli_print_message(const char *message);

cli_text cli_duration_text(double nanoseconds); // "1.23 ms"
cli_text cli_bytes_text(double bytes);          // "4.56 MB"
cli_text cli_count_text(double count);          // "7.89 G"

// For the ticks of a chart: the next number from `least` up that is 1, 2 or 5 times a power of ten.
double cli_tick_step(double least);

// Prints `"alias" (name) int8 [1,4]` and any quantization of `quantized`, which may be NULL. Bit i of `open_dims` shows
// dimension i as "?".
void cli_print_tensor(const char *name, const char *alias, const cli_array *shape, const satu_tensor *quantized,
                      unsigned open_dims);

// A document is built without checks: running out of memory there ends the program.
cJSON *cli_json_string(cli_string text);
void cli_json_add_text(cJSON *object, const char *key, const char *text); // NULL is null.
void cli_json_add_milliseconds(cJSON *object, const char *key, double nanoseconds);
void cli_json_add_shape(cJSON *object, const char *key, const cli_array *shape);
cJSON *cli_json_append_object(cJSON *array);
cJSON *cli_json_append_tensor(cJSON *array, const char *name, const char *alias, const cli_array *shape,
                              const satu_tensor *quantized);
void cli_json_print_and_delete(cJSON *document);

#endif
