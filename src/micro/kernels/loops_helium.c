// The loops of sums, pools and copies for Helium (Cortex-M55 and M85).
#include "micro/kernels/loops.h"

#ifdef SATU_MICRO_HELIUM
// clang-format off

// satu_rescale of q0, as in integer_helium.inc. r0 holds 1.
#define HELIUM_RESCALE(mantissa, shift)  \
  "vqrdmulh.s32 q0, q0, " mantissa "\n" \
  "vqdmlah.s32 q0, q0, r0\n"            \
  "vrshl.s32 q0, " shift "\n"

SATU_MICRO_ASSEMBLY void satu_micro_add_values(const satu_micro_add *p, const int8_t *a, const int8_t *b, int8_t *out,
                                               size_t count) {
  __asm__(
      "push {r4-r11, lr}\n"
      "ldrd r4, r5, [r0, #32]\n"
      "vdup.32 q2, r4\n"             // low
      "vdup.32 q3, r5\n"             // high
      "ldm r0, {r4-r11}\n"           // a_zero, b_zero, b_left_shift, b_multiplier, multiplier, output_zero
      "mov r12, #1 << 19\n"
      "movs r0, #1\n"
      "ldr lr, [sp, #36]\n"
      "wlstp.32 lr, lr, 2f\n"
      "1:\n"
      "vldrb.s32 q0, [r2], #4\n"
      "vsub.i32 q0, q0, r5\n"
      "vshl.s32 q0, r6\n"
      HELIUM_RESCALE("r7", "r8")
      "vldrb.s32 q1, [r1], #4\n"
      "vsub.i32 q1, q1, r4\n"
      "vmla.s32 q0, q1, r12\n"
      HELIUM_RESCALE("r9", "r10")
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
