// The inner loops for Helium (Cortex-M55 and M85). They are whole functions in assembly, since compilers make no
// tail-predicated loops of intrinsics, and so that their speed does not depend on the firmware's flags.
#include "micro/kernels/loops.h"

#ifdef SATU_MICRO_HELIUM
// clang-format off

// satu_rescale of four sums, after the multiplication: negative ones step down, so that ties go away from zero.
#define HELIUM_SHIFT(sums, shifts, spare)    \
  "vshr.s32 " spare ", " sums ", #31\n"      \
  "vadd.i32 " sums ", " sums ", " spare "\n" \
  "vrshl.s32 " sums ", " shifts "\n"

#define HELIUM_PRODUCT(sum, pointer)  \
  "vldrb.u8 q1, [" pointer "], #16\n" \
  "vmladava.s8 " sum ", q0, q1\n"

// r4, r6, r8 and r10 into the lanes of q0.
#define HELIUM_COLLECT          \
  "vmov q0[2], q0[0], r4, r8\n" \
  "vmov q0[3], q0[1], r6, r10\n"

// The output's address also counts the channels, so each array's base is moved down to suit it.
SATU_MICRO_ASSEMBLY void satu_micro_multiply(const satu_micro_filter *f, const int8_t *const in[SATU_MICRO_TILE],
                                             int8_t *out) {
  __asm__(
      "push {r4-r11, lr}\n"
      "vpush {d8-d9}\n"
      "mov r12, r2\n"
      "ldm r0, {r2-r11}\n"           // weights, bias, mantissas, shifts, output_zero, channels, depth, -, low, high
      "vdup.32 q2, r10\n"
      "vdup.32 q3, r11\n"
      "movs r0, #0\n"
      "vidup.u32 q4, r0, #1\n"
      "vmul.i32 q4, q4, r7\n"        // Where each pixel's output lies.
      "sub r3, r3, r12, lsl #2\n"
      "sub r4, r4, r12, lsl #2\n"
      "sub r5, r12\n"
      "add r7, r12\n"
      "push {r3-r7}\n"               // bias, mantissas, shifts, output_zero, end of the output
      "mov r9, sp\n"
      "mov r5, r8\n"
      "mls r11, r12, r5, r2\n"
      "ldm r1, {r0-r3}\n"
      "movs r4, #0\n"
      "movs r6, #0\n"
      "mov r8, r4\n"
      "mov r10, r4\n"
      "push {r0-r4, r6, r8, r10}\n"  // What each channel starts from: four patches and four sums.
      "1:\n"
      "ldm sp, {r0-r4, r6, r8, r10}\n"
      "mla r7, r12, r5, r11\n"
      "dlstp.8 lr, r5\n"
      "2:\n"
      "vldrb.u8 q0, [r7], #16\n"
      HELIUM_PRODUCT("r4", "r0") HELIUM_PRODUCT("r6", "r1") HELIUM_PRODUCT("r8", "r2") HELIUM_PRODUCT("r10", "r3")
      "letp lr, 2b\n"
      HELIUM_COLLECT
      "ldm r9, {r0-r4}\n"
      "ldr r0, [r0, r12, lsl #2]\n"
      "vadd.i32 q0, q0, r0\n"
      "ldr r1, [r1, r12, lsl #2]\n"
      "vqrdmulh.s32 q0, q0, r1\n"
      "ldrsb r2, [r2, r12]\n"
      HELIUM_SHIFT("q0", "r2", "q1")
      "vadd.i32 q0, q0, r3\n"
      "vmax.s32 q0, q0, q2\n"
      "vmin.s32 q0, q0, q3\n"
      "vstrb.32 q0, [r12, q4]\n"
      "add r12, #1\n"
      "cmp r12, r4\n"
      "bne 1b\n"
      "add sp, #52\n"
      "vpop {d8-d9}\n"
      "pop {r4-r11, pc}\n");
}

SATU_MICRO_ASSEMBLY void satu_micro_fold(const satu_micro_filter *f, int32_t *bias) {
  __asm__(
      "push {r4-r7, lr}\n"
      "ldrd r2, r3, [r0]\n"          // weights, bias
      "ldrd r5, r6, [r0, #20]\n"     // channels, depth
      "ldr r7, [r0, #28]\n"          // input_zero
      "1:\n"
      "mov r0, r2\n"
      "movs r4, #0\n"
      "dlstp.8 lr, r6\n"
      "2:\n"
      "vldrb.u8 q0, [r0], #16\n"
      "vaddva.s8 r4, q0\n"
      "letp lr, 2b\n"
      "ldr r0, [r3], #4\n"
      "mls r0, r4, r7, r0\n"
      "str r0, [r1], #4\n"
      "add r2, r6\n"
      "subs r5, #1\n"
      "bne 1b\n"
      "pop {r4-r7, pc}\n");
}

#define HELIUM_OFFSET_PRODUCT(sum, pointer) HELIUM_PRODUCT(sum, pointer) "vmladava.s8 " sum ", q5, q1\n"

// The negative of a zero point of -128 is no int8. So with a negative zero point both it and the inputs are
// complemented, which negates their differences, and the sums are negated back.
SATU_MICRO_ASSEMBLY void satu_micro_dot(const satu_micro_filter *f, const int8_t *in, int8_t *out) {
  __asm__(
      "push {r4-r11, lr}\n"
      "vpush {d8-d11}\n"
      "mov r9, r0\n"
      "ldr r3, [r9, #28]\n"          // input_zero
      "asrs r4, r3, #31\n"
      "vdup.8 q4, r4\n"
      "eors r3, r4\n"
      "negs r3, r3\n"
      "vdup.8 q5, r3\n"
      "ldrd r3, r5, [r9, #32]\n"
      "vdup.32 q2, r3\n"             // low
      "vdup.32 q3, r5\n"             // high
      "ldm r9, {r3, r5-r8, r10, r11}\n"
      "bic r10, #3\n"
      "add r10, r2\n"
      "orr r4, #1\n"
      "ldr r12, [r9, #40]\n"
      "push {r1, r4-r8, r10, r12}\n" // in, sign, bias, mantissas, shifts, output_zero, end of the output, step
      "mov r12, r2\n"
      "1:\n"
      "mov r0, r3\n"
      "add r1, r0, r11\n"
      "add r2, r1, r11\n"
      "add r5, r2, r11\n"
      "add r3, r5, r11\n"
      "movs r4, #0\n"
      "movs r6, #0\n"
      "mov r8, #0\n"
      "mov r10, #0\n"
      "ldr r7, [r9, #28]\n"
      "cmp r7, #0\n"
      "ldr r7, [sp]\n"
      "bne 3f\n"
      "dlstp.8 lr, r11\n"
      "2:\n"
      "vldrb.u8 q0, [r7], #16\n"
      HELIUM_PRODUCT("r4", "r0") HELIUM_PRODUCT("r6", "r1") HELIUM_PRODUCT("r8", "r2") HELIUM_PRODUCT("r10", "r5")
      "letp lr, 2b\n"
      "b 5f\n"
      "3:\n"
      "dlstp.8 lr, r11\n"
      "4:\n"
      "vldrb.u8 q0, [r7], #16\n"
      "veor q0, q0, q4\n"
      HELIUM_OFFSET_PRODUCT("r4", "r0") HELIUM_OFFSET_PRODUCT("r6", "r1")
      HELIUM_OFFSET_PRODUCT("r8", "r2") HELIUM_OFFSET_PRODUCT("r10", "r5")
      "letp lr, 4b\n"
      "5:\n"
      HELIUM_COLLECT
      "ldm sp, {r0-r2, r4-r8}\n"
      "vldrw.u32 q1, [r2], #16\n"
      "vmla.s32 q1, q0, r1\n"
      "vldrw.u32 q0, [r4]\n"
      "vqrdmulh.s32 q0, q0, q1\n"
      "vshr.s32 q1, q0, #31\n"
      "vadd.i32 q0, q0, q1\n"
      "vldrb.s32 q1, [r5]\n"
      "vrshl.s32 q0, q0, q1\n"
      "vadd.i32 q0, q0, r6\n"
      "add r4, r4, r8, lsl #4\n"
      "vmax.s32 q0, q0, q2\n"
      "add r5, r5, r8, lsl #2\n"
      "vmin.s32 q0, q0, q3\n"
      "stm sp, {r0-r2, r4, r5}\n"
      "mov r0, r12\n"
      "vstrb.32 q0, [r0]\n"
      "add r12, #4\n"
      "cmp r12, r7\n"
      "bne 1b\n"
      "add sp, #32\n"
      "vpop {d8-d11}\n"
      "pop {r4-r11, pc}\n");
}

// Adds one tap to the sums of the even channels (q2) and the odd ones (q3), and steps on.
#define HELIUM_TAP(in_step, weights_step) \
  "vldrb.s16 q0, [r1]\n"                  \
  "vsub.i16 q0, q0, r9\n"                 \
  "vldrb.s16 q1, [r2]\n"                  \
  "vmullb.s16 q4, q0, q1\n"               \
  "vadd.i32 q2, q2, q4\n"                 \
  "add r1, " in_step "\n"                 \
  "vmullt.s16 q4, q0, q1\n"               \
  "add r2, " weights_step "\n"            \
  "vadd.i32 q3, q3, q4\n"

SATU_MICRO_ASSEMBLY void satu_micro_sum_taps(const satu_micro_filter *f, const satu_micro_taps *taps) {
  __asm__(
      "push {r4-r11, lr}\n"
      "vpush {d8-d13}\n"
      "ldrd r2, r3, [r0, #32]\n"
      "vdup.16 q5, r2\n"             // low
      "vdup.16 q6, r3\n"             // high
      "ldm r1, {r1-r5, r7-r11}\n"    // r4 columns, r5 in_column_step, r11 out
      "ldr r12, [r0, #4]!\n"
      "push {r1-r3, r12}\n"          // What each group of channels starts from: in, weights, rows, bias.
      "push {r9, r10}\n"             // in_pixel_step, pixels
      "ldr r6, [r0, #16]\n"          // channels
      "ldr r9, [r0, #24]\n"          // input_zero
      "mls r7, r4, r5, r7\n"         // From the end of a row of taps to the next.
      "mls r8, r4, r6, r8\n"
      "cmp r4, #3\n"
      "itt eq\n"                     // With three columns, from the last tap.
      "addeq r7, r5\n"
      "addeq r8, r6\n"
      "adds r0, #4\n"
      "1:\n"
      "mov r10, #0\n"                // The channel.
      "2:\n"
      "add r1, sp, #8\n"
      "ldm r1, {r1-r3, r12}\n"
      "add r1, r10\n"
      "add r2, r10\n"
      "add r12, r12, r10, lsl #2\n"
      "vld20.32 {q2, q3}, [r12]\n"
      "vld21.32 {q2, q3}, [r12]\n"
      "cmp r4, #3\n"
      "bne 3f\n"
      "dls lr, r3\n"
      "5:\n"                         // Three columns.
      HELIUM_TAP("r5", "r6") HELIUM_TAP("r5", "r6") HELIUM_TAP("r7", "r8")
      "le lr, 5b\n"
      "b 6f\n"
      "3:\n"
      "dls lr, r4\n"
      "4:\n"
      HELIUM_TAP("r5", "r6")
      "le lr, 4b\n"
      "add r1, r7\n"
      "add r2, r8\n"
      "subs r3, #1\n"
      "bne 3b\n"
      "6:\n"
      "ldm r0, {r1-r3}\n"            // mantissas, shifts, output_zero
      "add r1, r1, r10, lsl #2\n"
      "vld20.32 {q0, q1}, [r1]\n"
      "vld21.32 {q0, q1}, [r1]\n"
      "vqrdmulh.s32 q2, q2, q0\n"
      "add r2, r10\n"
      "vldrb.s16 q0, [r2]\n"         // A shift reads only the lowest byte of its lane.
      "vqrdmulh.s32 q3, q3, q1\n"
      HELIUM_SHIFT("q2", "q2, q0", "q4")
      "vrev32.16 q0, q0\n"
      HELIUM_SHIFT("q3", "q3, q0", "q4")
      "vqmovnb.s32 q2, q2\n"
      "vqmovnt.s32 q2, q3\n"
      "vqadd.s16 q2, q2, r3\n"
      "add r1, r11, r10\n"
      "vmax.s16 q2, q2, q5\n"
      "add r10, #8\n"
      "vmin.s16 q2, q2, q6\n"
      "sub r2, r6, r10\n"
      "vstrb.16 q2, [r1]\n"
      "cmp r2, #8\n"
      "bge 2b\n"
      "add r11, r6\n"
      "ldm sp, {r1-r3}\n"
      "add r3, r1\n"
      "subs r2, #1\n"
      "stm sp, {r1-r3}\n"
      "bne 1b\n"
      "add sp, #24\n"
      "vpop {d8-d13}\n"
      "pop {r4-r11, pc}\n");
}

SATU_MICRO_ASSEMBLY void satu_micro_add_values(const satu_micro_add *p, const int8_t *a, const int8_t *b, int8_t *out,
                                               size_t count) {
  __asm__(
      "push {r4-r11, lr}\n"
      "ldrd r4, r5, [r0, #32]\n"
      "vdup.32 q2, r4\n"             // low
      "vdup.32 q3, r5\n"             // high
      "ldm r0, {r4-r11}\n"           // a_zero, b_zero, b_left_shift, b_multiplier, multiplier, output_zero
      "mov r12, #1 << 19\n"
      "ldr r0, [sp, #36]\n"
      "wlstp.32 lr, r0, 2f\n"
      "1:\n"
      "vldrb.s32 q0, [r2], #4\n"
      "vsub.i32 q0, q0, r5\n"
      "vshl.s32 q0, r6\n"
      "vqrdmulh.s32 q0, q0, r7\n"
      HELIUM_SHIFT("q0", "r8", "q1")
      "vldrb.s32 q1, [r1], #4\n"
      "vsub.i32 q1, q1, r4\n"
      "vmla.s32 q0, q1, r12\n"
      "vqrdmulh.s32 q0, q0, r9\n"
      HELIUM_SHIFT("q0", "r10", "q1")
      "vadd.i32 q0, q0, r11\n"
      "vmax.s32 q0, q0, q2\n"
      "vmin.s32 q0, q0, q3\n"
      "vstrb.32 q0, [r3], #4\n"
      "letp lr, 1b\n"
      "2:\n"
      "pop {r4-r11, pc}\n");
}

// A loop over the r2 elements at r0, which returns their end if they are bytes.
#define HELIUM_EACH(bits, body) \
  "mov r12, lr\n"               \
  "mov r3, r0\n"                \
  "add r0, r2\n"                \
  "wlstp." bits " lr, r2, 2f\n" \
  "1:\n" body "letp lr, 1b\n"   \
  "2:\n"                        \
  "bx r12\n"

SATU_MICRO_ASSEMBLY void satu_micro_keep_larger(int8_t *largest, const int8_t *in, size_t count) {
  __asm__(HELIUM_EACH("8",
      "vldrb.u8 q0, [r3]\n"
      "vldrb.u8 q1, [r1], #16\n"
      "vmax.s8 q0, q0, q1\n"
      "vstrb.8 q0, [r3], #16\n"));
}

SATU_MICRO_ASSEMBLY void satu_micro_accumulate(int32_t *sums, const int8_t *in, size_t count) {
  __asm__(HELIUM_EACH("32",
      "vldrw.u32 q0, [r3]\n"
      "vldrb.s32 q1, [r1], #4\n"
      "vadd.i32 q0, q0, q1\n"
      "vstrw.32 q0, [r3], #16\n"));
}

SATU_MICRO_ASSEMBLY int8_t *satu_micro_copy(int8_t *to, const int8_t *from, size_t count) {
  __asm__(HELIUM_EACH("8",
      "vldrb.u8 q0, [r1], #16\n"
      "vstrb.8 q0, [r3], #16\n"));
}

SATU_MICRO_ASSEMBLY void satu_micro_copy_block(int8_t *to, const int8_t *from, const satu_micro_block *block) {
  __asm__(
      "push {r4-r6, lr}\n"
      "ldm r2, {r2, r4-r6}\n"        // rows, bytes, from_step, to_step
      "1:\n"
      "mov r3, r0\n"
      "mov r12, r1\n"
      "dlstp.8 lr, r4\n"
      "2:\n"
      "vldrb.u8 q0, [r12], #16\n"
      "vstrb.8 q0, [r3], #16\n"
      "letp lr, 2b\n"
      "add r1, r5\n"
      "add r0, r6\n"
      "subs r2, #1\n"
      "bne 1b\n"
      "pop {r4-r6, pc}\n");
}

SATU_MICRO_ASSEMBLY int8_t *satu_micro_fill(int8_t *to, int32_t value, size_t count) {
  __asm__("vdup.8 q0, r1\n" HELIUM_EACH("8", "vstrb.8 q0, [r3], #16\n"));
}

// clang-format on
#endif
