// What `satu inspect --target` says of the interpreter on a board.
#ifndef SATU_CLI_PRINT_BOARD_H
#define SATU_CLI_PRINT_BOARD_H

#include "print/output.h"
#include "satu/export.h"

void cli_board_print(const satu_board_options *board, const satu_board_needs *needs);
void cli_board_add(const satu_board_options *board, const satu_board_needs *needs, cJSON *document);

#endif
