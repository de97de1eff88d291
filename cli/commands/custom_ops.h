// The flag that states a board's custom operators, which `inspect --target` and `export-c` share.
#ifndef SATU_CLI_COMMANDS_CUSTOM_OPS_H
#define SATU_CLI_COMMANDS_CUSTOM_OPS_H

#include "job.h"
#include "satu/export.h"

// A row for a table of cli_flag.
#define CLI_CUSTOM_FLAG(texts)                                                \
  {                                                                           \
    "custom", "NAME[=KEPT[,SCRATCH]]", CLI_TEXTS, texts,                      \
        "A custom operator of the firmware's, and the bytes that it asks for" \
  }

// Gives one for each text.
satu_status cli_read_custom_ops(cli_job *job, cli_texts texts, const satu_board_custom_op **ops, satu_error *err);

#endif
