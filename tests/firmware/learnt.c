// Firmware that keeps what it learns. `stored.h` has its samples, and the pages of flash that it wakes up to.
#include <string.h>

#include "board.h"
#include "model.h"
#include "stored.h"

static _Alignas(16) uint8_t arena[MODEL_ARENA_SIZE], state[MODEL_STATE_SIZE];

static void print_bytes(const char *label, const void *data, size_t size) {
  board_print(label);
  for (const uint8_t *byte = data; size-- > 0; byte++)
    board_print((const char[]){"0123456789abcdef"[*byte >> 4], "0123456789abcdef"[*byte & 15], 0});
  board_print("\n");
}

static void print_scores(void) {
  memcpy(model_input_0(arena), samples, MODEL_INPUT_0_BYTES);
  if (model_predict(arena, state) != 0) board_exit(1);
  print_bytes("scores ", model_output_0(arena), MODEL_OUTPUT_0_BYTES);
}

int main(void) {
  for (size_t i = 0; i < sizeof pages / sizeof *pages; i++) {
    model_reset(state);
    const int verdict = model_restore(state, pages[i].data, pages[i].size);
    board_print_number("verdict", (uint32_t)verdict);
    if (verdict == MODEL_STATE_UNMARKED && model_migrate(state, pages[i].data, pages[i].size) != 0) return 2;
    print_scores();
  }
  model_reset(state);
  for (size_t i = 0; i < sizeof samples / MODEL_INPUT_0_BYTES; i++) {
    memcpy(model_input_0(arena), samples + i * MODEL_INPUT_0_BYTES, MODEL_INPUT_0_BYTES);
    *model_input_1(arena) = (int32_t)(i % 3);
    if (model_train(arena, state, 0.01F) != 0) return 3;
  }
  print_scores();
  print_bytes("state ", state, sizeof state);
  return 0;
}
