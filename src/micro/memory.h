// An arena that is filled from both ends: what lasts from the bottom, and what only configuring needs from the top.
#ifndef SATU_MICRO_MEMORY_H
#define SATU_MICRO_MEMORY_H

#include "base/record.h"

#define SATU_MICRO_MAX_BUFFERS 8192
#define SATU_MICRO_MAX_BYTES (UINT32_C(1) << 30) // Of one buffer, and of all together.
#define SATU_MICRO_END UINT16_MAX                // A time after every step.

// How a host counts for a board: the size there of `bytes` bytes of a type, or of an array of it.
typedef struct satu_micro_board satu_micro_board;
struct satu_micro_board {
  size_t (*bytes)(const satu_micro_board *board, const satu_record *type, size_t bytes);
  bool short_enums; // As GCC has them on Arm without an operating system.
};

// Assigning an earlier value frees what was taken since.
typedef struct {
  size_t bytes, counted; // The same, unless there is a board.
} satu_micro_stack;

typedef struct {
  uint8_t *base; // Aligned to 16 bytes.
  size_t size;   // A multiple of 8.
  satu_micro_stack kept, temporary;
  size_t peak; // Of the counted bytes, with any request that failed.
  const satu_micro_board *board;
} satu_micro_memory;

// Zeroed and aligned to 8 bytes; NULL if there is no room. A NULL type has the same size everywhere.
void *satu_micro_take(satu_micro_memory *memory, satu_micro_stack *stack, size_t bytes, const satu_record *type);

#define SATU_MICRO_TAKE(memory, stack, type, bytes) \
  ((type *)satu_micro_take(memory, &(memory)->stack, bytes, SATU_RECORD_OF(type)))
#define SATU_MICRO_KEEP(memory, type, extra) SATU_MICRO_TAKE(memory, kept, type, sizeof(type) + (extra))
#define SATU_MICRO_BORROW(memory, type, count) SATU_MICRO_TAKE(memory, temporary, type, sizeof(type) * (count))

#endif
