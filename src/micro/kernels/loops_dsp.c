// The inner loops for the DSP extension (Cortex-M4, M7 and M33). The large ones use all fourteen registers, so they are
// whole functions in assembly, whose speed does not depend on the firmware's flags.
#include "micro/kernels/loops.h"

#ifdef SATU_MICRO_DSP
// clang-format off

// satu_rescale, then the zero point and saturation. `doubled` is the mantissa shifted left by one, and so 2^32 too
// small, which the addend of SMMLAR makes up for. The shift stops one bit short (`shift` is its complement), and `bump`,
// twice the zero point plus one, rounds the last bit.
#define DSP_FINISH(sum, doubled, shift, bump)       \
  "smmlar " sum ", " sum ", " doubled ", " sum "\n" \
  "add " sum ", " sum ", " sum ", asr #31\n"        \
  "asr " sum ", " sum ", " shift "\n"               \
  "qadd " sum ", " sum ", " bump "\n"               \
  "ssat " sum ", #8, " sum ", asr #1\n"

// The sums r4 to r7 of four channels, with the mantissas at r8, the shifts at r9, the output at r10 and the bump in
// r11. A shift reads only the lowest byte of its register. r1 is spare.
#define DSP_FINISH_CHANNEL(sum, index) \
  "ldr r1, [r8, #4 * " index "]\n"     \
  "lsls r1, #1\n"                      \
  DSP_FINISH(sum, "r1", "r9", "r11")   \
  "strb " sum ", [r10, #" index "]\n"
#define DSP_FINISH_CHANNELS                    \
  "ldr r9, [r9]\n"                             \
  "mvn r9, r9\n"                               \
  DSP_FINISH_CHANNEL("r4", "0") "lsr r9, #8\n" \
  DSP_FINISH_CHANNEL("r5", "1") "lsr r9, #8\n" \
  DSP_FINISH_CHANNEL("r6", "2") "lsr r9, #8\n" \
  DSP_FINISH_CHANNEL("r7", "3")

// Four weights, in r3, times the tile's next four inputs of each pixel. The sums r4 to r7 start from `a` to `d`.
#define DSP_GROUP(a, b, c, d)  \
  "sxtb16 r2, r3\n"            \
  "sxtb16 r3, r3, ror #8\n"    \
  "ldm r1!, {r8-r11}\n"        \
  "smlad r4, r2, r8, " a "\n"  \
  "smlad r5, r2, r10, " b "\n" \
  "smlad r4, r3, r9, r4\n"     \
  "smlad r5, r3, r11, r5\n"    \
  "ldm r1!, {r8-r11}\n"        \
  "smlad r6, r2, r8, " c "\n"  \
  "smlad r7, r2, r10, " d "\n" \
  "smlad r6, r3, r9, r6\n"     \
  "smlad r7, r3, r11, r7\n"
#define DSP_NEXT_GROUP "ldr r3, [r0], #4\n" DSP_GROUP("r4", "r5", "r6", "r7")

// The first group takes the odd one to four weights, against zeros in the tile, so that no load passes the filter's
// end. The others enter an unrolled loop part of the way in.
SATU_MICRO_ASSEMBLY void satu_micro_multiply(const satu_micro_filter *f, const uint32_t *tile, int8_t *out) {
  __asm__(
      "push {r4-r11, lr}\n"
      "mov r10, r2\n"
      "ldm r0, {r0, r3, r8, r9, r11, r12, lr}\n" // weights, bias, mantissas, shifts, output_zero, channels, depth
      "sub lr, #1\n"
      "and r2, lr, #3\n"
      "adds r2, #1\n"                // Weights in the first group.
      "lsrs r4, lr, #2\n"            // Further groups.
      "adr r6, 3f\n"
      "beq 0f\n"
      "negs r5, r4\n"
      "and r5, #3\n"
      "movs r7, #(3f - 2f - 4) / 4\n"
      "adr r6, 2f\n"
      "mla r6, r5, r7, r6\n"
      "0:\n"
      "adds r6, #1\n"
      "adds r4, #1\n"
      "add r4, r1, r4, lsl #5\n"
      "push {r4, r6}\n"              // The tile's end, and where the loop is entered.
      "lsl r4, r11, #1\n"
      "mov r11, r12\n"
      "add r12, r4, #1\n"
      "push {r1-r3, r8-r12}\n"       // tile, first weights, bias, mantissas, shifts, out, channels, bump
      "mov lr, #0\n"                 // The channel.
      "1:\n"
      "ldr r7, [r3, lr, lsl #2]\n"
      "ldr r3, [r0]\n"
      "ldr r12, [sp, #32]\n"
      "add r0, r2\n"
      DSP_GROUP("r7", "r7", "r7", "r7")
      "ldr pc, [sp, #36]\n"
      ".balign 4\n"
      "2:\n"
      DSP_NEXT_GROUP DSP_NEXT_GROUP DSP_NEXT_GROUP DSP_NEXT_GROUP
      "cmp r1, r12\n"
      "bne.n 2b\n"
      "3:\n"
      "ldm sp, {r1-r3, r8-r12}\n"
      "ldr r8, [r8, lr, lsl #2]\n"
      "ldrsb r9, [r9, lr]\n"
      "lsl r8, #1\n"
      "mvn r9, r9\n"
      DSP_FINISH("r4", "r8", "r9", "r12") DSP_FINISH("r5", "r8", "r9", "r12")
      DSP_FINISH("r6", "r8", "r9", "r12") DSP_FINISH("r7", "r8", "r9", "r12")
      "strb r4, [r10, lr]\n"
      "add r10, lr\n"
      "strb r5, [r10, r11]\n"
      "add r10, r10, r11, lsl #1\n"
      "strb r6, [r10]\n"
      "strb r7, [r10, r11]\n"
      "add lr, #1\n"
      "cmp lr, r11\n"
      "bne 1b\n"
      "add sp, #40\n"
      "pop {r4-r11, pc}\n");
}

// The negated zero point in `reg`, twice.
#define DSP_OFFSETS(reg) "rsb " reg ", " reg ", #0\n" "pkhbt " reg ", " reg ", " reg ", lsl #16\n"

// The four inputs in r9 as differences: the even ones in r8, and the odd ones in r9.
#define DSP_WIDEN(offsets) "sxtab16 r8, " offsets ", r9\n" "sxtab16 r9, " offsets ", r9, ror #8\n"

SATU_MICRO_ASSEMBLY void satu_micro_widen(const satu_micro_filter *f, const int8_t *in, int index, uint32_t *tile) {
  __asm__(
      "push {r8, r9, lr}\n"
      "add r3, r3, r2, lsl #3\n"
      "ldrd r2, r12, [r0, #24]\n"    // depth, input_zero
      "ldr r9, [r1]\n"
      "ands r0, r2, #3\n"
      "beq 1f\n"
      "uxtb r8, r12\n"               // The bytes past the odd ones become the zero point.
      "mov lr, #0x01010101\n"
      "mul r8, r8, lr\n"
      "eor r9, r8\n"
      "rsb lr, r0, #4\n"
      "sub r1, lr\n"
      "lsl lr, #3\n"
      "lsl r9, lr\n"
      "lsr r9, lr\n"
      "eor r9, r8\n"
      "1:\n"
      DSP_OFFSETS("r12")
      "b 3f\n"
      "2:\n"
      "ldr r9, [r1, #4]!\n"
      "3:\n"
      DSP_WIDEN("r12")
      "strd r8, r9, [r3], #32\n"
      "subs r2, #4\n"
      "bgt 2b\n"
      "pop {r8, r9, pc}\n");
}

#define DSP_DOT(sum, address)         \
  "ldr r11, " address "\n"            \
  "sxtb16 r10, r11\n"                 \
  "sxtb16 r11, r11, ror #8\n"         \
  "smlad " sum ", r8, r10, " sum "\n" \
  "smlad " sum ", r9, r11, " sum "\n"
#define DSP_DOT_BYTE(sum, address) "ldrsb r11, " address "\n" "smlabb " sum ", r8, r11, " sum "\n"
#define DSP_ROWS(dot) dot("r5", "[r0, r2]") dot("r6", "[r0, r2, lsl #1]") dot("r7", "[r0, r12]")

SATU_MICRO_ASSEMBLY void satu_micro_dot(const satu_micro_filter *f, const int8_t *in, int8_t *out) {
  __asm__(
      "push {r4-r11, lr}\n"
      "ldr lr, [r0, #40]\n"
      "mov r10, r2\n"
      "ldr r3, [r0, #28]\n"
      DSP_OFFSETS("r3")
      "ldr r2, [r0, #24]\n"          // depth
      "ldm r0, {r0, r4, r8, r9, r11, r12}\n"
      "bic r12, #3\n"
      "add r12, r10\n"
      "push {r1, r12, lr}\n"         // in, end of the output, step
      "lsl r11, #1\n"
      "add r11, #1\n"
      "push {r4, r8-r11}\n"          // bias, mantissas, shifts, out, bump
      "add r12, r2, r2, lsl #1\n"
      "1:\n"
      "ldr lr, [sp]\n"
      "ldm lr!, {r4-r7}\n"
      "str lr, [sp]\n"
      "ldr r1, [sp, #20]\n"
      "lsrs lr, r2, #2\n"
      "beq 3f\n"
      "2:\n"
      "ldr r9, [r1], #4\n"
      DSP_WIDEN("r3")
      DSP_ROWS(DSP_DOT) DSP_DOT("r4", "[r0], #4")
      "subs lr, #1\n"
      "bne 2b\n"
      "3:\n"
      "ands lr, r2, #3\n"
      "beq 5f\n"
      "4:\n"
      "ldrsb r8, [r1], #1\n"
      "add r8, r3\n"
      DSP_ROWS(DSP_DOT_BYTE) DSP_DOT_BYTE("r4", "[r0], #1")
      "subs lr, #1\n"
      "bne 4b\n"
      "5:\n"
      "add r0, r12\n"
      "ldm sp, {r1, r8-r11}\n"
      DSP_FINISH_CHANNELS
      "ldrd r4, r5, [sp, #24]\n"
      "ldr r9, [sp, #8]\n"
      "add r8, r8, r5, lsl #4\n"
      "add r9, r9, r5, lsl #2\n"
      "add r10, #4\n"
      "strd r8, r9, [sp, #4]\n"
      "str r10, [sp, #12]\n"
      "cmp r10, r4\n"
      "bne 1b\n"
      "add sp, #32\n"
      "pop {r4-r11, pc}\n");
}

// Adds the tap at `offset` from the inputs (r0) and the weights (r1) to the sums of four channels.
#define DSP_TAP(offset)       \
  "ldr r9, [r0" offset "]\n"  \
  "ldr r11, [r1" offset "]\n" \
  DSP_WIDEN("r12")            \
  "sxtb16 r10, r11\n"         \
  "sxtb16 r11, r11, ror #8\n" \
  "smlabb r4, r8, r10, r4\n"  \
  "smlabb r5, r9, r11, r5\n"  \
  "smlatt r6, r8, r10, r6\n"  \
  "smlatt r7, r9, r11, r7\n"

SATU_MICRO_ASSEMBLY void satu_micro_sum_taps(const satu_micro_filter *f, const satu_micro_taps *taps) {
  __asm__(
      "push {r4-r11, lr}\n"
      "ldr r12, [r0, #28]\n"
      DSP_OFFSETS("r12")
      "ldr r3, [r0, #20]\n"          // channels
      "ldm r1, {r1, r2, r4-r11}\n"
      "subs r5, #1\n"
      "muls r5, r3\n"
      "mov r6, #0\n"
      "push {r5-r11}\n"              // 28: last column, channel, in_row_step, weights_row_step, in_pixel_step, pixels, out
      "ldm r0, {r0, r5-r8}\n"
      "lsl r8, #1\n"
      "add r8, #1\n"
      "push {r1, r2, r4-r8}\n"       // 0: in, weights, rows, bias, mantissas, shifts, bump
      "movs r2, #0\n"
      "1:\n"
      "ldm sp, {r0, r1, r8, r9}\n"
      "str r2, [sp, #32]\n"
      "add r0, r2\n"
      "add r1, r2\n"
      "mov lr, r8\n"
      "add r9, r9, r2, lsl #2\n"
      "ldm r9, {r4-r7}\n"
      "ldr r2, [sp, #28]\n"
      "cmp r2, r3, lsl #1\n"
      "bne 3f\n"
      "ldr r2, [sp, #36]\n"
      "2:\n"                         // Three columns.
      DSP_TAP("") DSP_TAP(", r3") DSP_TAP(", r3, lsl #1")
      "ldr r8, [sp, #40]\n"
      "add r0, r2\n"
      "add r1, r8\n"
      "subs lr, #1\n"
      "bne 2b\n"
      "b 4f\n"
      "3:\n"
      DSP_TAP(", r2")
      "subs r2, r3\n"
      "bpl 3b\n"
      "ldrd r8, r9, [sp, #36]\n"
      "ldr r2, [sp, #28]\n"
      "add r0, r8\n"
      "add r1, r9\n"
      "subs lr, #1\n"
      "bne 3b\n"
      "4:\n"
      "add r0, sp, #16\n"
      "ldm r0, {r8, r9, r11}\n"
      "ldr r2, [sp, #32]\n"
      "ldr r0, [sp, #52]\n"
      "add r8, r8, r2, lsl #2\n"
      "add r9, r2\n"
      "add r10, r0, r2\n"
      DSP_FINISH_CHANNELS
      "adds r2, #4\n"
      "subs r1, r3, r2\n"
      "cmp r1, #4\n"
      "bge 1b\n"
      "add r0, r3\n"
      "ldrd r4, r5, [sp, #44]\n"
      "ldr r1, [sp]\n"
      "add r1, r4\n"
      "str r1, [sp]\n"
      "movs r2, #0\n"
      "subs r5, #1\n"
      "strd r5, r0, [sp, #48]\n"
      "bne 1b\n"
      "add sp, #56\n"
      "pop {r4-r11, pc}\n");
}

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
      DSP_FINISH("r0", "r9", "r10", "r11")
      "strb r0, [r3, lr]\n"
      "2:\n"
      "subs lr, #1\n"
      "bpl 1b\n"
      "pop {r4-r11, pc}\n");
}

// A loop over r2 bytes: a word at a time, then what is left.
#define DSP_EACH(word, byte)  \
  "subs r2, #4\n"             \
  "bmi 2f\n"                  \
  "1:\n" word "subs r2, #4\n" \
  "bpl 1b\n"                  \
  "2:\n"                      \
  "adds r2, #4\n"             \
  "beq 4f\n"                  \
  "3:\n" byte "subs r2, #1\n" \
  "bne 3b\n"                  \
  "4:\n"                      \
  "bx lr\n"
#define DSP_LARGER(suffix, step)          \
  "ldr" suffix " r3, [r0]\n"              \
  "ldr" suffix " r12, [r1], #" step "\n"  \
  "ssub8 r12, r12, r3\n"                  \
  "ldr" suffix " r12, [r1, #-" step "]\n" \
  "sel r3, r12, r3\n"                     \
  "str" suffix " r3, [r0], #" step "\n"
#define DSP_COPY(suffix, step) "ldr" suffix " r3, [r1], #" step "\n" "str" suffix " r3, [r0], #" step "\n"

SATU_MICRO_ASSEMBLY void satu_micro_keep_larger(int8_t *largest, const int8_t *in, size_t count) {
  __asm__(DSP_EACH(DSP_LARGER("", "4"), DSP_LARGER("b", "1")));
}

SATU_MICRO_ASSEMBLY int8_t *satu_micro_copy(int8_t *to, const int8_t *from, size_t count) {
  __asm__(
      "subs r2, #16\n"
      "bmi 6f\n"
      "5:\n"
      DSP_COPY("", "4") DSP_COPY("", "4") DSP_COPY("", "4") DSP_COPY("", "4")
      "subs r2, #16\n"
      "bpl 5b\n"
      "6:\n"
      "adds r2, #16\n"
      DSP_EACH(DSP_COPY("", "4"), DSP_COPY("b", "1")));
}

SATU_MICRO_ASSEMBLY int8_t *satu_micro_fill(int8_t *to, int32_t value, size_t count) {
  __asm__(
      "bfi r1, r1, #8, #8\n"
      "bfi r1, r1, #16, #16\n"
      DSP_EACH("str r1, [r0], #4\n", "strb r1, [r0], #1\n"));
}

// clang-format on
#endif
