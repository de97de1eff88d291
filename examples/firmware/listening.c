// Hears a word in raw samples, with the code from
//   satu convert words.tflite --front-end micro --frame-step 0.02 -o listener.tflite
//   satu export-c listener.tflite --name words
#include <string.h>

#include "board.h"
#include "words.h"

static _Alignas(16) uint8_t arena[WORDS_ARENA_SIZE], state[WORDS_STATE_SIZE];

// A second of 16-bit samples at 16 kHz, after the file's header, stands in for a microphone.
extern const uint8_t sound_start[], sound_end[];
__asm__(".pushsection .rodata.sound\nsound_start: .incbin \"../demo/yes.wav\", 44\nsound_end:\n.popsection");

static void show_word(const int8_t *scores) {
  static const char *const words[] = {"silence", "unknown", "yes", "no"};
  size_t best = 0;
  for (size_t i = 1; i < WORDS_OUTPUT_0_ELEMENTS; i++)
    if (scores[i] > scores[best]) best = i;
  board_print("heard ");
  board_print(words[best]);
  board_print_number(", percent", (uint32_t)(scores[best] + 128) * 100 / 256);
}

int main(void) {
  enum { NOT_READY = 15 }; // The run has taken its samples, and the network is not yet due.
  board_print_number("listening, with an arena of", WORDS_ARENA_SIZE);
  words_reset(state);
  for (const uint8_t *step = sound_start; sound_end - step >= WORDS_INPUT_0_BYTES; step += WORDS_INPUT_0_BYTES) {
    memcpy(words_input_0(arena), step, WORDS_INPUT_0_BYTES);
    const int status = words_run(arena, state);
    if (status != 0 && status != NOT_READY) return 1;
    if (status == 0) show_word(words_output_0(arena));
  }
  return 0;
}
