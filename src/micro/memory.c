#include "micro/memory.h"

void *satu_micro_take(satu_micro_memory *memory, satu_micro_stack *stack, size_t bytes, const satu_record *type) {
  const satu_micro_board *board = SATU_ON_HOST && type ? memory->board : NULL;
  const bool too_large = bytes > SATU_MICRO_MAX_BYTES;
  if (too_large) bytes = SATU_MICRO_MAX_BYTES;
  const size_t counted = satu_round_up(board ? board->bytes(board, type, bytes) : bytes, 8);
  bytes = satu_round_up(bytes, 8);
  memory->peak = satu_max_size(memory->peak, memory->kept.counted + memory->temporary.counted + counted);
  if (too_large || bytes > memory->size - memory->kept.bytes - memory->temporary.bytes) return NULL;
  const size_t offset = stack == &memory->kept ? stack->bytes : memory->size - stack->bytes - bytes;
  stack->bytes += bytes;
  stack->counted += counted;
  return memset(memory->base + offset, 0, bytes);
}
