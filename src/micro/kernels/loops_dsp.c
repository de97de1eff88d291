// The loops of sums, pools and copies for the DSP extension (Cortex-M4, M7 and M33).
#include "micro/kernels/loops.h"

#ifdef SATU_MICRO_DSP
// clang-format off

// Each rescaling is that of integer_dsp.inc.
SATU_MICRO_ASSEMBLY void satu_micro_add_values(const satu_micro_add *p, const int8_t *a, const int8_t *b, int8_t *out,
                                               size_t count) {
  __asm__(
      "push {r4-r11, lr}\n"
      "ldr lr, [sp, #36]\n"
      "ldm r0, {r4-r11}\n"           // a_zero, b_zero, b_left_shift, b_multiplier, multiplier, output_zero
      "lsls r7, #1\n"
      "mvn r8, r8\n"
      "lsl r9, #1\n"
      "mvn r10, r10\n"
      "lsl r11, #1\n"
      "add r11, #1\n"
      "lsls r4, #20\n"
      "rsb r4, #1\n"                 // With the inputs doubled, this rounds the finer one and removes the zero point.
      "b 2f\n"
      "1:\n"
      "ldrsb r0, [r2, lr]\n"
      "ldrsb r12, [r1, lr]\n"
      "subs r0, r5\n"
      "lsls r0, r6\n"
      "smmlar r0, r0, r7, r0\n"
      "add r0, r0, r0, asr #31\n"
      "asr r0, r8\n"
      "add r0, r4\n"
      "lsl r12, #19\n"
      "add r0, r12, r0, asr #1\n"
      "smmlar r0, r0, r9, r0\n"
      "add r0, r0, r0, asr #31\n"
      "asr r0, r10\n"
      "qadd r0, r0, r11\n"
      "ssat r0, #8, r0, asr #1\n"
      "strb r0, [r3, lr]\n"
      "2:\n"
      "subs lr, #1\n"
      "bpl 1b\n"
      "pop {r4-r11, pc}\n");
}

// Goes to the loop over bytes, unless words may be loaded at r0 and at `other`.
#ifdef SATU_MICRO_ALIGNED_DSP
#define DSP_UNLESS_WORDS(other) "orr r3, r0, " other "\n" "lsls r3, #30\n" "bne 7f\n"
#else
#define DSP_UNLESS_WORDS(other)
#endif

// A loop over r2 bytes: a word at a time, then what is left.
#define DSP_EACH(word, byte)  \
  "subs r2, #4\n"             \
  "bmi 2f\n"                  \
  "1:\n" word "subs r2, #4\n" \
  "bpl 1b\n"                  \
  "2:\n"                      \
  "adds r2, #4\n"             \
  "7:\n"                      \
  "cbz r2, 4f\n"              \
  "3:\n" byte "subs r2, #1\n" \
  "bne 3b\n"                  \
  "4:\n"
#define DSP_LARGER(suffix, step)          \
  "ldr" suffix " r3, [r0]\n"              \
  "ldr" suffix " r12, [r1], #" step "\n"  \
  "ssub8 r12, r12, r3\n"                  \
  "ldr" suffix " r12, [r1, #-" step "]\n" \
  "sel r3, r12, r3\n"                     \
  "str" suffix " r3, [r0], #" step "\n"
#define DSP_COPY(suffix, step) "ldr" suffix " r3, [r1], #" step "\n" "str" suffix " r3, [r0], #" step "\n"

SATU_MICRO_ASSEMBLY void satu_micro_keep_larger(int8_t *largest, const int8_t *in, size_t count) {
  __asm__(DSP_UNLESS_WORDS("r1") DSP_EACH(DSP_LARGER("", "4"), DSP_LARGER("b", "1")) "bx lr\n");
}

SATU_MICRO_ASSEMBLY void satu_micro_accumulate(int32_t *sums, const int8_t *in, size_t count) {
  __asm__(
      "push {r4-r6, lr}\n"
      DSP_UNLESS_WORDS("r1")
      DSP_EACH(
          "ldr r12, [r1], #4\n"
          "ldm r0, {r3-r6}\n"
          "sxtab r3, r3, r12\n"
          "sxtab r4, r4, r12, ror #8\n"
          "sxtab r5, r5, r12, ror #16\n"
          "sxtab r6, r6, r12, ror #24\n"
          "stm r0!, {r3-r6}\n",
          "ldrsb r12, [r1], #1\n"
          "ldr r3, [r0]\n"
          "add r3, r12\n"
          "str r3, [r0], #4\n")
      "pop {r4-r6, pc}\n");
}

// Copies the r2 bytes at r1 to r0, and leaves both past their ends.
#define DSP_COPY_BYTES                                                        \
  DSP_UNLESS_WORDS("r1")                                                      \
  "cmp r2, #16\n"                                                             \
  "blo 6f\n"                                                                  \
  "5:\n"                                                                      \
  DSP_COPY("", "4") DSP_COPY("", "4") DSP_COPY("", "4") DSP_COPY("", "4")     \
  "subs r2, #16\n"                                                            \
  "cmp r2, #16\n"                                                             \
  "bhs 5b\n"                                                                  \
  "6:\n"                                                                      \
  DSP_EACH(DSP_COPY("", "4"), DSP_COPY("b", "1"))

SATU_MICRO_ASSEMBLY void satu_micro_copy_block(int8_t *to, const int8_t *from, const satu_micro_block *block) {
  __asm__(
      "push {r4-r7, lr}\n"
      "ldm r2, {r4-r7}\n"            // rows, bytes, from_step, to_step
      "subs r6, r5\n"
      "subs r7, r5\n"
      "8:\n"
      "mov r2, r5\n"
      DSP_COPY_BYTES
      "add r1, r6\n"
      "add r0, r7\n"
      "subs r4, #1\n"
      "bne 8b\n"
      "pop {r4-r7, pc}\n");
}

SATU_MICRO_ASSEMBLY int8_t *satu_micro_copy(int8_t *to, const int8_t *from, size_t count) {
  __asm__(
      "orr r3, r0, r1\n"
      "lsls r3, #30\n"
      "bne 9f\n"
      "push {r4-r9}\n"               // Both are aligned.
      "subs r2, #32\n"
      "bmi 0f\n"
      "8:\n"
      "ldm r1!, {r3-r9, r12}\n"
      "stm r0!, {r3-r9, r12}\n"
      "subs r2, #32\n"
      "bpl 8b\n"
      "0:\n"
      "adds r2, #32\n"
      "pop {r4-r9}\n"
      "9:\n"
      DSP_COPY_BYTES
      "bx lr\n");
}

SATU_MICRO_ASSEMBLY int8_t *satu_micro_fill(int8_t *to, int32_t value, size_t count) {
  __asm__(
      "bfi r1, r1, #8, #8\n"
      "bfi r1, r1, #16, #16\n"
      DSP_UNLESS_WORDS("r0") DSP_EACH("str r1, [r0], #4\n", "strb r1, [r0], #1\n")
      "bx lr\n");
}

// clang-format on
#endif
