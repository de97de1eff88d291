// The depthwise loops of integer_helium.inc.
// clang-format off

// Adds one tap of the eight channels from `first` on to the sums of the even ones and the odd ones. r9 holds the
// inputs' zero point, and r11 the weights'.
#if LAYER_INT16
#define HELIUM_TAP_INPUTS(first) "vldrh.u16 q0, [r1, #2 * " first "]\n"
#else
#define HELIUM_TAP_INPUTS(first) "vldrb." HELIUM_SIGN "16 q0, [r1, #" first "]\n" "vsub.i16 q0, q0, r9\n"
#endif
#define HELIUM_TAP(first, even, odd)               \
  HELIUM_TAP_INPUTS(first)                         \
  "vldrb." HELIUM_SIGN "16 q1, [r2, #" first "]\n" \
  HELIUM_IF_UINT8("vsub.i16 q1, q1, r11\n")        \
  "vmullb.s16 q6, q0, q1\n"                        \
  "vadd.i32 " even ", " even ", q6\n"              \
  "vmullt.s16 q6, q0, q1\n"                        \
  "vadd.i32 " odd ", " odd ", q6\n"
#define HELIUM_TAPS(second, in_step, weights_step) \
  HELIUM_TAP("0", "q2", "q3")                      \
  second(HELIUM_TAP("8", "q4", "q5"))              \
  "add r1, " in_step "\n"                          \
  "add r2, " weights_step "\n"

#define HELIUM_SPLIT(even, odd, pointer)          \
  "vld20.32 {" even ", " odd "}, [" pointer "]\n" \
  "vld21.32 {" even ", " odd "}, [" pointer "]!\n"

// Leaves the eight results in `even`. A shift reads only the lowest byte of its lane.
#define HELIUM_NARROW(first, even, odd) \
  HELIUM_SPLIT("q0", "q1", "r0")        \
  HELIUM_SCALE(even, "q0", "r12")       \
  "vldrb.s16 q0, [r1, #" first "]\n"    \
  HELIUM_SCALE(odd, "q1", "r12")        \
  "vrshl.s32 " even ", " even ", q0\n"  \
  "vrev32.16 q0, q0\n"                  \
  "vrshl.s32 " odd ", " odd ", q0\n"    \
  "vqmovnb.s32 " even ", " even "\n"    \
  "vqmovnt.s32 " even ", " odd "\n"
#define HELIUM_OUTPUT(first, values)       \
  "vqadd.s16 " values ", " values ", r2\n" \
  "vmax.s16 " values ", " values ", q0\n"  \
  "vmin.s16 " values ", " values ", q1\n"  \
  HELIUM_STORE ".16 " values ", [r3, #" HELIUM_SIZE " * " first "]\n"

// Whole groups of `lanes` channels of a depthwise convolution. There is at least one, and at least one tap. `second`
// keeps or drops the code for a second eight. The taps are walked in lines, which are rows or columns; a line of three
// has a loop of its own.
#define HELIUM_DEPTHWISE(lanes, second)                                                                                \
  "push {r4-r11, lr}\n"                                                                                                \
  "vpush {d8-d13}\n"                                                                                                   \
  HELIUM_START("r0", "r3")                                                                                             \
  "ldr r6, [r0, #20]\n"                                                                                                \
  "ldrd r2, r3, [r1, #28]\n"                                                                                           \
  "push {r2, r3, r6}\n"              /* 60: in_pixel_step, pixels, channels */                                         \
  "ldr r5, [r1, #36]\n"                                                                                                \
  "ldm r0, {r2-r4, r7, r8}\n"                                                                                          \
  "mov r2, r4\n"                                                                                                       \
  "mov r4, r8\n"                                                                                                       \
  "mov r12, r3\n"                                                                                                      \
  "mov r3, r7\n"                                                                                                       \
  "ldrd r7, r8, [r0, #32]\n"                                                                                           \
  "mov r9, #1\n"                                                                                                       \
  "sub r10, r6, #" lanes "\n"                                                                                          \
  "push {r2-r5, r7-r10}\n"           /* 28: mantissas, shifts, output_zero, out, low, high, 1, last group */           \
  "ldr r9, [r0, #28]\n"                                                                                                \
  "ldr r11, [r0, #44]\n"                                                                                               \
  "ldm r1, {r1-r5, r7, r8}\n"        /* in, weights, lines, taps in one, and r5 to r8 the steps in and between them */ \
  "adr.w r0, 5f\n"                                                                                                     \
  "cmp r4, #3\n"                                                                                                       \
  "beq 0f\n"                                                                                                           \
  "cmp r3, #3\n"                                                                                                       \
  "bne 7f\n"                                                                                                           \
  "mov r3, r4\n"                     /* The lines are columns. */                                                      \
  "movs r4, #3\n"                                                                                                      \
  "mov lr, r5\n" "mov r5, r7\n" "mov r7, lr\n"                                                                         \
  "mov lr, r6\n" "mov r6, r8\n" "mov r8, lr\n"                                                                         \
  "0:\n"                                                                                                               \
  "sub r7, r7, r5, lsl #1\n"         /* From the last tap of a line. */                                                \
  "sub r8, r8, r6, lsl #1\n"                                                                                           \
  "b 8f\n"                                                                                                             \
  "7:\n"                                                                                                               \
  "adr.w r0, 3f\n"                                                                                                     \
  "mls r7, r4, r5, r7\n"             /* From past the end of a line. */                                                \
  "mls r8, r4, r6, r8\n"                                                                                               \
  "8:\n"                                                                                                               \
  "adds r0, #1\n"                                                                                                      \
  "push {r0-r4, r11, r12}\n"         /* 0: the loop, in, weights, lines, taps in one, filter_zero, bias */             \
  "1:\n"                                                                                                               \
  "mov r10, #0\n"                    /* The channel. */                                                                \
  "2:\n"                                                                                                               \
  "ldm sp, {r0-r4, r11, r12}\n"                                                                                        \
  "add r1, r1, r10" HELIUM_SCALED "\n"                                                                                 \
  "add r2, r10\n"                                                                                                      \
  "add r12, r12, r10, lsl #2\n"                                                                                        \
  HELIUM_SPLIT("q2", "q3", "r12")                                                                                      \
  second(HELIUM_SPLIT("q4", "q5", "r12"))                                                                              \
  "bx r0\n"                                                                                                            \
  ".balign 4\n"                                                                                                        \
  "3:\n"                                                                                                               \
  "dls lr, r4\n"                                                                                                       \
  "4:\n"                                                                                                               \
  HELIUM_TAPS(second, "r5", "r6")                                                                                      \
  "le lr, 4b\n"                                                                                                        \
  "add r1, r7\n"                                                                                                       \
  "add r2, r8\n"                                                                                                       \
  "subs r3, #1\n"                                                                                                      \
  "bne 3b\n"                                                                                                           \
  "b 6f\n"                                                                                                             \
  ".balign 4\n"                                                                                                        \
  "5:\n"                                                                                                               \
  "dls lr, r3\n"                                                                                                       \
  "9:\n"                                                                                                               \
  HELIUM_TAPS(second, "r5", "r6") HELIUM_TAPS(second, "r5", "r6") HELIUM_TAPS(second, "r7", "r8")                      \
  "le lr, 9b\n"                                                                                                        \
  "6:\n"                                                                                                               \
  "add r0, sp, #28\n"                                                                                                  \
  "ldm r0, {r0-r4, r11, r12, lr}\n"                                                                                    \
  "add r0, r0, r10, lsl #2\n"                                                                                          \
  "add r1, r10\n"                                                                                                      \
  "add r3, r3, r10" HELIUM_SCALED "\n"                                                                                 \
  HELIUM_NARROW("0", "q2", "q3")                                                                                       \
  second(HELIUM_NARROW("8", "q4", "q5"))                                                                               \
  "vdup.16 q0, r4\n"                                                                                                   \
  "vdup.16 q1, r11\n"                                                                                                  \
  HELIUM_OUTPUT("0", "q2")                                                                                             \
  second(HELIUM_OUTPUT("8", "q4"))                                                                                     \
  "add r10, #" lanes "\n"                                                                                              \
  "cmp r10, lr\n"                                                                                                      \
  "ble 2b\n"                                                                                                           \
  "add r0, sp, #60\n"                                                                                                  \
  "ldm r0, {r0-r2}\n"                                                                                                  \
  "ldr r3, [sp, #4]\n"                                                                                                 \
  "ldr r4, [sp, #40]\n"                                                                                                \
  "add r3, r0\n"                                                                                                       \
  "add r4, r4, r2" HELIUM_SCALED "\n"                                                                                  \
  "str r3, [sp, #4]\n"                                                                                                 \
  "str r4, [sp, #40]\n"                                                                                                \
  "subs r1, #1\n"                                                                                                      \
  "str r1, [sp, #64]\n"                                                                                                \
  "bne 1b\n"                                                                                                           \
  "add sp, #72\n"                                                                                                      \
  "vpop {d8-d13}\n"                                                                                                    \
  "pop {r4-r11, pc}\n"
#define HELIUM_KEEP(code) code
#define HELIUM_DROP(code)

SATU_MICRO_ASSEMBLY static void for_type(assembly_taps_by_8)(const satu_micro_filter *f, const satu_micro_taps *taps) {
  __asm__(HELIUM_DEPTHWISE("8", HELIUM_DROP));
}

SATU_MICRO_ASSEMBLY static void for_type(assembly_taps_by_16)(const satu_micro_filter *f, const satu_micro_taps *taps) {
  __asm__(HELIUM_DEPTHWISE("16", HELIUM_KEEP));
}

// clang-format on
#undef HELIUM_TAP_INPUTS
