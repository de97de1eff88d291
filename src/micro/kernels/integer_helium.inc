// The loops of integer.inc for Helium (Cortex-M55 and M85). They are whole functions in assembly, since compilers make
// no tail-predicated loops of intrinsics, and so that their speed does not depend on the firmware's flags.
// clang-format off

// HELIUM_SCALE is the first half of satu_rescale: the high product, from which VQDMLAH by 1 takes 1 if it is negative,
// so that the ties of the shift that follows go away from zero. A wide layer truncates instead, and HELIUM_START has
// set the predicate to choose. The block ends as it began, since each change between its sides inverts the predicate.
#if LAYER_INT16
#define HELIUM_START(filter, spare)     \
  "ldr " spare ", [" filter ", #48]\n"  \
  "ubfx " spare ", " spare ", #6, #1\n" \
  "sub " spare ", #1\n"                 \
  "uxth " spare ", " spare "\n"         \
  "vmsr p0, " spare "\n"
#define HELIUM_SCALE(sums, mantissas, one)            \
  "vpstet\n"                                          \
  "vqrdmulht.s32 " sums ", " sums ", " mantissas "\n" \
  "vqdmulhe.s32 " sums ", " sums ", " mantissas "\n"  \
  "vqdmlaht.s32 " sums ", " sums ", " one "\n"
#define HELIUM_LOOP "dlstp.16"
#define HELIUM_INPUTS(to, pointer) "vldrh.u16 " to ", [" pointer "], #16\n"
#define HELIUM_WEIGHTS(to, pointer) "vldrb.s16 " to ", [" pointer "], #8\n"
#define HELIUM_ADD_DOT "vmladava.s16 "
#define HELIUM_STORE "vstrh"
#define HELIUM_SCALED ", lsl #1" // From values to bytes.
#define HELIUM_SIZE "2"
_Static_assert(SATU_MICRO_WIDE == 1 << 6, "HELIUM_START reads this bit");
#else
#define HELIUM_START(filter, spare)
#define HELIUM_SCALE(sums, mantissas, one)           \
  "vqrdmulh.s32 " sums ", " sums ", " mantissas "\n" \
  "vqdmlah.s32 " sums ", " sums ", " one "\n"
#define HELIUM_LOOP "dlstp.8"
#define HELIUM_INPUTS(to, pointer) "vldrb.u8 " to ", [" pointer "], #16\n"
#define HELIUM_WEIGHTS(to, pointer) HELIUM_INPUTS(to, pointer)
#define HELIUM_ADD_DOT "vmladava." HELIUM_SIGN "8 "
#define HELIUM_STORE "vstrb"
#define HELIUM_SCALED ""
#define HELIUM_SIZE "1"
#endif

// uint8 values are multiplied as they are stored. Then, for the weights' zero point z,
//   sum(x * (w - z)) = sum(x * w) - z * sum(x)
// and the last term is worked out once for each pixel.
#if LAYER_UINT8
#define HELIUM_SIGN "u"
#define HELIUM_IF_UINT8(code) code
#else
#define HELIUM_SIGN "s"
#define HELIUM_IF_UINT8(code)
#endif

// Adds the `count` bytes at `pointer` to `sum`.
#define HELIUM_ADD_BYTES(sum, pointer, count) \
  "dlstp.8 lr, " count "\n"                   \
  "9:\n"                                      \
  HELIUM_INPUTS("q0", pointer)                \
  "vaddva." HELIUM_SIGN "8 " sum ", q0\n"     \
  "letp lr, 9b\n"

// Three channels times the two pixels at r7 and r9, into those lanes of q3, q4 and q5.
#define HELIUM_CHANNEL(pointer, first, second) \
  HELIUM_WEIGHTS("q2", pointer)                \
  HELIUM_ADD_DOT first ", q0, q2\n"            \
  HELIUM_ADD_DOT second ", q1, q2\n"
#define HELIUM_PAIR(low, high)               \
  "mla r1, r12, r11, r1\n"                   \
  "add r3, r1\n"                             \
  "add r5, r1\n"                             \
  HELIUM_LOOP " lr, r11\n"                   \
  "2:\n"                                     \
  HELIUM_INPUTS("q0", "r7")                  \
  HELIUM_INPUTS("q1", "r9")                  \
  HELIUM_CHANNEL("r1", "r0", "r6")           \
  HELIUM_CHANNEL("r3", "r2", "r8")           \
  HELIUM_CHANNEL("r5", "r4", "r10")          \
  "letp lr, 2b\n"                            \
  "vmov q3[" high "], q3[" low "], r0, r6\n" \
  "vmov q4[" high "], q4[" low "], r2, r8\n" \
  "vmov q5[" high "], q5[" low "], r4, r10\n"

#if LAYER_INT16
#define HELIUM_SCATTER(values) "lsl r8, r12, #1\n" "vstrh.32 " values ", [r8, q6, uxtw #1]\n"
#else
#define HELIUM_SCATTER(values) \
  "vadd.i32 " values ", " values ", r3\n" HELIUM_BOUND(values) "vstrb.32 " values ", [r12, q6]\n"
#endif
#define HELIUM_BOUND(values) "vmax.s32 " values ", " values ", q0\n" "vmin.s32 " values ", " values ", q1\n"
#define HELIUM_REQUANTIZE_CHANNEL(sums)                    \
  "ldr r8, [r0, r12, lsl #2]\n"                        \
  "vadd.i32 " sums ", " sums ", r8\n"                  \
  HELIUM_IF_UINT8("vadd.i32 " sums ", " sums ", q7\n") \
  "ldr r8, [r1, r12, lsl #2]\n"                        \
  HELIUM_SCALE(sums, "r8", "r7")                       \
  "ldrsb r8, [r2, r12]\n"                              \
  "vrshl.s32 " sums ", r8\n"                           \
  HELIUM_IF_INT16(HELIUM_BOUND(sums))                  \
  HELIUM_SCATTER(sums)                                 \
  "add r12, #1\n"
#if LAYER_INT16
#define HELIUM_IF_INT16(code) code
#else
#define HELIUM_IF_INT16(code)
#endif

// Three channels at a time, for two pixels and then the other two. The output's address, counted in values, also counts
// the channels, so each array's base is moved down to suit it. In the last three, channels that do not exist repeat the
// first.
SATU_MICRO_ASSEMBLY static void for_type(assembly_multiply)(const satu_micro_filter *f, const void *tile, int8_t *out) {
  __asm__(
      "push {r4-r11, lr}\n"
      "vpush {d8-d13}\n"
      HELIUM_START("r0", "r3")
      "mov r12, r2\n"
      HELIUM_IF_INT16("lsr r12, #1\n")
      "ldr r11, [r0, #24]\n"         // depth
#if LAYER_UINT8
      "vpush {d14-d15}\n"
      "ldm r1, {r2, r3, r5, r7}\n"
      "movs r4, #0\n" HELIUM_ADD_BYTES("r4", "r2", "r11")
      "movs r6, #0\n" HELIUM_ADD_BYTES("r6", "r3", "r11")
      "mov r8, #0\n" HELIUM_ADD_BYTES("r8", "r5", "r11")
      "mov r10, #0\n" HELIUM_ADD_BYTES("r10", "r7", "r11")
      "vmov q7[2], q7[0], r4, r8\n"
      "vmov q7[3], q7[1], r6, r10\n"
      "ldr r2, [r0, #44]\n"
      "negs r2, r2\n"
      "vmul.i32 q7, q7, r2\n"
#endif
      "ldm r0, {r0, r2-r10}\n"       // weights, bias, mantissas, shifts, output_zero, channels, -, -, low, high
      "mov r8, #0\n"
      "vidup.u32 q6, r8, #1\n"
      "vmul.i32 q6, q6, r6\n"        // Where each pixel's output lies.
      "sub r2, r2, r12, lsl #2\n"
      "sub r3, r3, r12, lsl #2\n"
      "sub r4, r12\n"
      "add r6, r12\n"
      "mov lr, #1\n"
      "push {r2-r6, r9, r10, lr}\n"  // 52: bias, mantissas, shifts, output_zero, end of the output, low, high, 1
      "ldm r1, {r7-r10}\n"
      "push {r8, r10}\n"             // 44: the second two pixels
      "mls r1, r12, r11, r0\n"
      "mov r3, r11\n"
      "lsl r5, r11, #1\n"
      "sub lr, r6, r12\n"
      "movs r0, #0\n"
      "movs r2, #0\n"
      "movs r4, #0\n"
      "movs r6, #0\n"
      "mov r8, r0\n"
      "mov r10, r0\n"
      "push {r0-r10}\n"              // 0: six sums, and between them the weights, two rows' offsets and two pixels
      "cmp lr, #2\n"
      "ble 4f\n"
      "1:\n"
      "ldm sp, {r0-r10}\n"
      HELIUM_PAIR("0", "2")
      "ldm sp, {r0-r10}\n"
      "ldrd r7, r9, [sp, #44]\n"
      HELIUM_PAIR("1", "3")
      "add r0, sp, #52\n"
      "ldm r0, {r0-r7}\n"
      "vdup.32 q0, r5\n"
      "vdup.32 q1, r6\n"
      HELIUM_REQUANTIZE_CHANNEL("q3")
      "cmp r12, r4\n"
      "beq 5f\n"
      HELIUM_REQUANTIZE_CHANNEL("q4")
      "cmp r12, r4\n"
      "beq 5f\n"
      HELIUM_REQUANTIZE_CHANNEL("q5")
      "sub lr, r4, r12\n"
      "cmp lr, #2\n"
      "bgt 1b\n"
      "4:\n"                         // lr channels are left.
      "movs r0, #0\n"
      "str r0, [sp, #20]\n"
      "cmp lr, #1\n"
      "it eq\n"
      "streq r0, [sp, #12]\n"
      "bge 1b\n"
      "5:\n"
      "add sp, #84\n"
      HELIUM_IF_UINT8("vpop {d14-d15}\n")
      "vpop {d8-d13}\n"
      "pop {r4-r11, pc}\n");
}

#if !LAYER_INT16
SATU_MICRO_ASSEMBLY static void for_type(assembly_fold)(const satu_micro_filter *f, int32_t *bias) {
  __asm__(
      "push {r4-r7, lr}\n"
      "ldrd r2, r3, [r0]\n"          // weights, bias
      "ldrd r5, r6, [r0, #20]\n"     // channels, depth
      "ldr r7, [r0, #28]\n"          // input_zero
      "ldr r0, [r0, #44]\n"          // filter_zero
      "negs r0, r0\n"
      "mul r12, r0, r6\n"
      "1:\n"
      "mov r0, r2\n"
      "mov r4, r12\n"
      HELIUM_ADD_BYTES("r4", "r0", "r6")
      "ldr r0, [r3], #4\n"
      "mls r0, r4, r7, r0\n"
      "str r0, [r1], #4\n"
      "add r2, r6\n"
      "subs r5, #1\n"
      "bne 1b\n"
      "pop {r4-r7, pc}\n");
}
#endif

// The four rows of weights that end at r3.
#define HELIUM_FIND_ROWS "sub r5, r3, r11\n" "sub r2, r5, r11\n" "sub r1, r2, r11\n" "sub r0, r1, r11\n"
#define HELIUM_ROWS(product) product("r4", "r0") product("r6", "r1") product("r8", "r2") product("r10", "r5")
#define HELIUM_PRODUCT(sum, pointer) HELIUM_WEIGHTS("q1", pointer) HELIUM_ADD_DOT sum ", q0, q1\n"
#define HELIUM_OFFSET_PRODUCT(sum, pointer) HELIUM_PRODUCT(sum, pointer) HELIUM_ADD_DOT sum ", q5, q1\n"
#define HELIUM_ZERO_PRODUCT(sum, pointer) HELIUM_WEIGHTS("q1", pointer) HELIUM_ADD_DOT sum ", q5, q1\n"
#define HELIUM_NEGATE(sum, pointer) "rsb " sum ", " sum ", #0\n"

// Whole groups of four channels of one pixel. There is at least one.
//
// The negative of a zero point of -128 is no int8. So with a negative zero point both it and the inputs are
// complemented, which negates their differences, and the sums are negated back. uint8 takes the products of the zero
// point in a pass of their own.
SATU_MICRO_ASSEMBLY static void for_type(assembly_dot)(const satu_micro_filter *f, const int8_t *in, int8_t *out) {
  __asm__(
      "push {r4-r11, lr}\n"
      "vpush {d8-d11}\n"
      HELIUM_START("r0", "r3")
      "mov r9, r0\n"
      "ldrd r11, r3, [r9, #24]\n"    // depth, input_zero
#if LAYER_UINT8
      "vdup.8 q5, r3\n"
      "mov r0, r1\n"
      "movs r4, #0\n"
      HELIUM_ADD_BYTES("r4", "r0", "r11")
      "mul r3, r3, r11\n"
      "subs r4, r3, r4\n"
      "ldr r3, [r9, #44]\n"
      "muls r4, r3\n"
#else
      "asrs r4, r3, #31\n"
      "vdup.8 q4, r4\n"
      "eors r3, r4\n"
      "negs r3, r3\n"
      "vdup.8 q5, r3\n"
      "orr r4, #1\n"
#endif
      "ldrd r3, r5, [r9, #32]\n"
      "vdup.32 q2, r3\n"             // low
      "vdup.32 q3, r5\n"             // high
      "ldm r9, {r3, r5-r8, r10}\n"
      "bic r10, #3\n"
      "add r10, r2, r10" HELIUM_SCALED "\n"
      "ldr r12, [r9, #40]\n"
      "push {r1, r4-r8, r10, r12}\n" // in, the sign or uint8's term, bias, mantissas, shifts, output_zero, end, step
      "mov r12, r2\n"
      "1:\n"
      "add r3, r3, r11, lsl #2\n"
      HELIUM_FIND_ROWS
      "movs r4, #0\n"
      "movs r6, #0\n"
      "mov r8, #0\n"
      "mov r10, #0\n"
      "ldr r7, [r9, #28]\n"
      "cmp r7, #0\n"
      "ldr r7, [sp]\n"
      "beq 3f\n"
#if LAYER_UINT8
      "dlstp.8 lr, r11\n"
      "2:\n"
      HELIUM_ROWS(HELIUM_ZERO_PRODUCT)
      "letp lr, 2b\n"
      HELIUM_ROWS(HELIUM_NEGATE)
      HELIUM_FIND_ROWS
#elif !LAYER_INT16
      "dlstp.8 lr, r11\n"
      "2:\n"
      HELIUM_INPUTS("q0", "r7")
      "veor q0, q0, q4\n"
      HELIUM_ROWS(HELIUM_OFFSET_PRODUCT)
      "letp lr, 2b\n"
      "b 5f\n"
#endif
      "3:\n"
      HELIUM_LOOP " lr, r11\n"
      "4:\n"
      HELIUM_INPUTS("q0", "r7")
      HELIUM_ROWS(HELIUM_PRODUCT)
      "letp lr, 4b\n"
      "5:\n"
      "vmov q0[2], q0[0], r4, r8\n"
      "vmov q0[3], q0[1], r6, r10\n"
      "ldm sp, {r0-r2, r4-r8}\n"
      "vldrw.u32 q1, [r2], #16\n"
#if LAYER_UINT8
      "vadd.i32 q1, q1, q0\n"
      "vadd.i32 q1, q1, r1\n"
#else
      "vmla.s32 q1, q0, r1\n"
#endif
      "vldrw.u32 q0, [r4]\n"
      "mov r10, #1\n"
      HELIUM_SCALE("q1", "q0", "r10")
      "vldrb.s32 q0, [r5]\n"
      "vrshl.s32 q0, q1, q0\n"
      "vadd.i32 q0, q0, r6\n"
      "add r4, r4, r8, lsl #4\n"
      "vmax.s32 q0, q0, q2\n"
      "add r5, r5, r8, lsl #2\n"
      "vmin.s32 q0, q0, q3\n"
      "stm sp, {r0-r2, r4, r5}\n"
      "mov r0, r12\n"
      HELIUM_STORE ".32 q0, [r0]\n"
      "add r12, #4 * " HELIUM_SIZE "\n"
      "cmp r12, r7\n"
      "bne 1b\n"
      "add sp, #32\n"
      "vpop {d8-d11}\n"
      "pop {r4-r11, pc}\n");
}

// clang-format on
#include "micro/kernels/integer_helium_taps.inc"

#undef HELIUM_START
#undef HELIUM_SCALE
#undef HELIUM_LOOP
#undef HELIUM_INPUTS
#undef HELIUM_WEIGHTS
#undef HELIUM_ADD_DOT
#undef HELIUM_STORE
#undef HELIUM_SCALED
#undef HELIUM_SIZE
#undef HELIUM_SIGN
#undef HELIUM_IF_UINT8
#undef HELIUM_IF_INT16
#undef HELIUM_SCATTER
