// The loops of float32.c for Helium with floating point.
// clang-format off

// The inner products of the `count` floats at r7 with those at each of r0 to r3, into the lanes of q0.
#define REAL_PRODUCT(sums, pointer) "vldrw.u32 q5, [" pointer "], #16\n" "vfma.f32 " sums ", q4, q5\n"
#define REAL_TOTAL(total, a, b, c, d) \
  "vadd.f32 " a ", " a ", " b "\n"    \
  "vadd.f32 " c ", " c ", " d "\n"    \
  "vadd.f32 " total ", " a ", " c "\n"
#define REAL_DOTS(count)                                                                              \
  "vmov.i32 q0, #0\n" "vmov.i32 q1, #0\n" "vmov.i32 q2, #0\n" "vmov.i32 q3, #0\n"                     \
  "dlstp.32 lr, " count "\n"                                                                          \
  "2:\n"                                                                                              \
  "vldrw.u32 q4, [r7], #16\n"                                                                         \
  REAL_PRODUCT("q0", "r0") REAL_PRODUCT("q1", "r1") REAL_PRODUCT("q2", "r2") REAL_PRODUCT("q3", "r3") \
  "letp lr, 2b\n"                                                                                     \
  REAL_TOTAL("s0", "s0", "s1", "s2", "s3") REAL_TOTAL("s1", "s4", "s5", "s6", "s7")                   \
  REAL_TOTAL("s2", "s8", "s9", "s10", "s11") REAL_TOTAL("s3", "s12", "s13", "s14", "s15")

// VMAXNM and VMINNM would lose a NaN. The lower bound is in q7.
#define REAL_BOUND(values, high)       \
  "vpt.f32 gt, q7, " values "\n"       \
  "vorrt " values ", q7, q7\n"         \
  "vpt.f32 gt, " values ", " high "\n" \
  "vdupt.32 " values ", " high "\n"

SATU_MICRO_ASSEMBLY static void real_multiply(const satu_micro_filter *f, const void *tile, int8_t *out) {
  __asm__(
      "push {r4-r11, lr}\n"
      "vpush {d8-d15}\n"
      "mov r11, r1\n"
      "mov r12, r2\n"
      "ldm r0, {r4-r10}\n"           // weights, bias, bounds, -, -, channels, depth
      "ldrd r0, r6, [r6]\n"
      "vdup.32 q7, r0\n"
      "movs r0, #0\n"
      "vidup.u32 q6, r0, #4\n"
      "vmul.i32 q6, q6, r9\n"        // Where each pixel's output lies.
      "1:\n"
      "ldm r11, {r0-r3}\n"
      "mov r7, r4\n"
      REAL_DOTS("r10")
      "ldr r0, [r5], #4\n"
      "vadd.f32 q0, q0, r0\n"
      "add r4, r4, r10, lsl #2\n"
      REAL_BOUND("q0", "r6")
      "vstrw.32 q0, [r12, q6]\n"
      "add r12, #4\n"
      "subs r9, #1\n"
      "bne 1b\n"
      "vpop {d8-d15}\n"
      "pop {r4-r11, pc}\n");
}

SATU_MICRO_ASSEMBLY static void real_dots(const float *const rows[4], const float *in, int32_t depth, float sums[4]) {
  __asm__(
      "push {r4, r7, lr}\n"
      "vpush {d8-d11}\n"
      "mov r7, r1\n"
      "mov r4, r2\n"
      "mov r12, r3\n"
      "ldm r0, {r0-r3}\n"
      REAL_DOTS("r4")
      "vstrw.32 q0, [r12]\n"
      "vpop {d8-d11}\n"
      "pop {r4, r7, pc}\n");
}

#define REAL_TAP(sums, offset)        \
  "vldrw.u32 q0, [r0, #" offset "]\n" \
  "vldrw.u32 q1, [r1, #" offset "]\n" \
  "vfma.f32 " sums ", q0, q1\n"

// Whole groups of eight channels of a depthwise convolution. There is at least one, and at least one tap.
SATU_MICRO_ASSEMBLY static void real_taps(const satu_micro_filter *f, const satu_micro_taps *taps) {
  __asm__(
      "push {r4-r11, lr}\n"
      "vpush {d14-d15}\n"
      "ldr r6, [r0, #20]\n"
      "lsls r6, #2\n"                // The bytes of a tap, and of an output pixel.
      "ldrd r12, r0, [r0, #4]\n"     // bias, bounds
      "ldm r1, {r1-r5, r7-r11}\n"    // in, weights, rows, columns, four steps, pixels, out
      "push {r9, r10}\n"             // 16: in_pixel_step, pixels
      "push {r1-r3, r12}\n"          // 0: in, weights, rows, bias
      "ldrd r0, r9, [r0]\n"
      "vdup.32 q7, r0\n"
      "mls r7, r4, r5, r7\n"         // From past the end of a row of taps to the next.
      "mls r8, r4, r6, r8\n"
      "sub r12, r6, #32\n"           // The last group.
      "1:\n"
      "mov r10, #0\n"                // The channel, in bytes.
      "2:\n"
      "ldm sp, {r0-r3}\n"
      "add r0, r10\n"
      "add r1, r10\n"
      "add r3, r10\n"
      "vldrw.u32 q2, [r3]\n"
      "vldrw.u32 q3, [r3, #16]\n"
      "3:\n"
      "dls lr, r4\n"
      "4:\n"
      REAL_TAP("q2", "0") REAL_TAP("q3", "16")
      "add r0, r5\n"
      "add r1, r6\n"
      "le lr, 4b\n"
      "add r0, r7\n"
      "add r1, r8\n"
      "subs r2, #1\n"
      "bne 3b\n"
      "add r0, r11, r10\n"
      REAL_BOUND("q2", "r9")
      "vstrw.32 q2, [r0]\n"
      REAL_BOUND("q3", "r9")
      "vstrw.32 q3, [r0, #16]\n"
      "add r10, #32\n"
      "cmp r10, r12\n"
      "ble 2b\n"
      "add r11, r6\n"
      "ldrd r1, r2, [sp, #16]\n"
      "ldr r0, [sp]\n"
      "add r0, r1\n"
      "str r0, [sp]\n"
      "subs r2, #1\n"
      "str r2, [sp, #20]\n"
      "bne 1b\n"
      "add sp, #24\n"
      "vpop {d14-d15}\n"
      "pop {r4-r11, pc}\n");
}

// clang-format on
