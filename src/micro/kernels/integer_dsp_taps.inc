// The depthwise loops of integer_dsp.inc.
// clang-format off

// Adds a tap to the sums of four channels. Its weights lie `offset` from r1, and its inputs `scaled` from r0. r12 holds
// the inputs' offsets, or for int16 the address of their second half, which DSP_START_ROW sets.
#if LAYER_INT16
#define DSP_START_ROW "add r12, r0, #4\n"
#define DSP_TAP(offset, scaled)       \
  "ldr r11, [r1" offset "]\n"         \
  "ldr r8, [r0" scaled "]\n"          \
  "ldr r9, [r12" scaled "]\n"         \
  DSP_WIDEN_WEIGHTS("r10", "r11", "") \
  "smlabb r4, r8, r10, r4\n"          \
  "smlatb r5, r8, r11, r5\n"          \
  "smlabt r6, r9, r10, r6\n"          \
  "smlatt r7, r9, r11, r7\n"
#else
#define DSP_START_ROW
#define DSP_TAP(offset, scaled)         \
  "ldr r11, [r1" offset "]\n"           \
  "ldr r9, [r0" offset "]\n"            \
  DSP_IF_UINT8("ldr r8, [sp, #68]\n")   \
  DSP_WIDEN_WEIGHTS("r10", "r11", "r8") \
  DSP_WIDEN("r8", "r9", "r12")          \
  "smlabb r4, r8, r10, r4\n"            \
  "smlabb r5, r9, r11, r5\n"            \
  "smlatt r6, r8, r10, r6\n"            \
  "smlatt r7, r9, r11, r7\n"
#endif
#define DSP_NEXT_ROW         \
  "ldrd r8, r9, [sp, #52]\n" \
  "add r0, r8\n"             \
  "add r1, r9\n"             \
  "subs lr, #1\n"
#define DSP_LEAVE_ROWS "add r0, sp, #20\n" "ldm r0, {r0, r8-r11, pc}\n"
#define DSP_REQUANTIZE_GROUP(product)    \
  "add r8, r8, r2, lsl #2\n"         \
  "ldr r9, [r9, r2]\n"               \
  "add r10, r10, r2" DSP_SCALED "\n" \
  DSP_REQUANTIZE_CHANNELS(product)

// Whole groups of four channels of a depthwise convolution. There is at least one, and at least one tap, and the
// columns are not dilated. Rows of two and of three taps have loops of their own.
SATU_MICRO_ASSEMBLY static void for_type(assembly_taps_by_4)(const satu_micro_filter *f, const satu_micro_taps *taps) {
  __asm__(
      "push {r4-r11, lr}\n"
      DSP_IF_UINT8(DSP_OFFSETS("r4", "r0", "44") "push {r4, r5}\n") // 68: the weights' offsets
      "ldr r3, [r0, #20]\n"          // channels
      "ldm r1, {r1, r2, r4-r11}\n"   // in, weights, rows, columns, -, three steps, pixels, out
      "subs r5, #1\n"
      "mul r6, r5, r3\n"
      "push {r5-r10}\n"              // 44: room for the channel, last column, the three steps, pixels
      "adr r6, 2f\n"
      "cmp r5, #2\n"
      "beq 0f\n"
      "adr r6, 3f\n"
      "cmp r5, #1\n"
      "beq 0f\n"
      "adr r6, 4f\n"
      "0:\n"
      "adds r6, #1\n"
      "mov lr, r4\n"
      "mov r10, r11\n"
      DSP_BUMP("r11", "r0")
      DSP_OFFSETS("r12", "r0", "28")
      DSP_CHOOSE_REQUANTIZE("r4", "r0", "r5")
      "push {r4}\n"
      "ldm r0, {r0, r5, r8, r9}\n"
      "subs r0, r3, #4\n"
      "push {r0, r8-r11}\n"          // 20: last group, mantissas, shifts, out, bump, form
      "push {r1, r2, r5, r6, lr}\n"  // 0: in, weights, bias, the loop over rows, rows
      "movs r2, #0\n"                // The channel.
      "1:\n"
      "ldm sp, {r0, r1, r9, r10, lr}\n"
      "add r0, r0, r2" DSP_SCALED "\n"
      "add r1, r2\n"
      "add r9, r9, r2, lsl #2\n"
      "ldm r9, {r4-r7}\n"
      "bx r10\n"
      ".balign 4\n"
      "4:\n"
      "str r2, [sp, #44]\n"
      "5:\n"
      "ldr r2, [sp, #48]\n"
      DSP_START_ROW
      "6:\n"
      DSP_TAP(", r2", ", r2, lsl #1")
      "subs r2, r3\n"
      "bpl 6b\n"
      DSP_NEXT_ROW
      "bne 5b\n"
      "ldr r2, [sp, #44]\n"
      DSP_LEAVE_ROWS
      ".balign 4\n"
      "3:\n"
      DSP_START_ROW DSP_TAP("", "") DSP_TAP(", r3", ", r3, lsl #1") DSP_NEXT_ROW
      "bne 3b\n"
      DSP_LEAVE_ROWS
      ".balign 4\n"
      "2:\n"
      DSP_START_ROW DSP_TAP("", "") DSP_TAP(", r3", ", r3, lsl #1") DSP_TAP(", r3, lsl #1", ", r3, lsl #2") DSP_NEXT_ROW
      "bne 2b\n"
      DSP_LEAVE_ROWS
      DSP_FORMS(DSP_REQUANTIZE_GROUP)
      "adds r2, #4\n"
      "cmp r2, r0\n"
      "ble 1b\n"
      "ldrd r4, r5, [sp, #60]\n"
      "ldr r0, [sp]\n"
      "ldr r1, [sp, #32]\n"
      "add r0, r4\n"
      "add r1, r1, r3" DSP_SCALED "\n"
      "str r0, [sp]\n"
      "str r1, [sp, #32]\n"
      "movs r2, #0\n"
      "subs r5, #1\n"
      "str r5, [sp, #64]\n"
      "bne 1b\n"
      "add sp, #68" DSP_IF_UINT8(" + 8") "\n"
      "pop {r4-r11, pc}\n");
}

// clang-format on
#undef DSP_START_ROW
#undef DSP_TAP
