// What inspect --target and export-c share.
#ifndef SATU_CLI_BOARD_H
#define SATU_CLI_BOARD_H

#include "export/c/index.h"
#include "job.h"

extern const satu_c_source cli_sources[]; // The build makes it.

// The flags of inspect --target, and their values.
typedef struct {
  const char *target;
  int arena, capacity;
} cli_board_given;
extern cli_board_given cli_board;
extern const cli_flag cli_board_flags[];

satu_status cli_check_board(satu_error *err);

// Prints what the interpreter needs on the target, or adds it to the document if there is one.
satu_status cli_show_board(const cli_options *options, cJSON *document, satu_error *err);

// The index of a signature's entry; 0 for NULL.
satu_status cli_find_entry(const satu_model *model, const char *signature, int *entry, satu_error *err);

#endif
