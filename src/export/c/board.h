// What the interpreter needs on a board, found on the host by planning with the board's sizes.
#ifndef SATU_EXPORT_C_BOARD_H
#define SATU_EXPORT_C_BOARD_H

#include "export/c/layout.h"
#include "runtime/model/model.h"

typedef struct {
  const satu_c_target *target;
  const satu_c_source *sources;
  size_t subgraph, least_capacity;
  size_t arena_limit; // If not 0, what does not fit goes to a slow arena.
} satu_board_request;

typedef struct {
  size_t arena_bytes, slow_arena_bytes;
  const char **rows;    // "CONV_2D, tuned", in the order that the table needs.
  const char **customs; // The names that the second table needs. They are taken to keep their stored shapes.
  int row_count, custom_count;
} satu_board_needs;

// The model need only have been read. The results live as long as it does.
satu_status satu_plan_for_board(satu_model *model, const satu_board_request *request, satu_board_needs *needs,
                                satu_error *err);

#endif
