// The loops of integer.inc for the DSP extension (Cortex-M4, M7 and M33). They use all fourteen registers, so they are
// whole functions in assembly, whose speed does not depend on the firmware's flags.
// clang-format off

// DSP_REQUANTIZE is satu_rescale, then the zero point and saturation. `doubled` is the mantissa shifted left by one,
// and so 2^32 too small, which the addend of SMMLAR makes up for. The shift stops one bit short (`shift` is its
// complement), and `bump`, twice the zero point plus one, rounds the last bit. DSP_BUMP makes that from the zero point.
#define DSP_BUMP(reg, filter) "ldr " reg ", [" filter ", #16]\n" "lsl " reg ", #1\n" "add " reg ", #1\n"
#define DSP_REQUANTIZE(product, sum, doubled, shift, bump) \
  product(sum, doubled)                                \
  "asr " sum ", " sum ", " shift "\n"                  \
  "qadd " sum ", " sum ", " bump "\n"                  \
  DSP_SIGN "sat " sum ", #8 * " DSP_SIZE ", " sum ", asr #1\n"

// Each function has that in two forms. At label 8, a negative product steps down, so that ties go away from zero. The
// one at label 9 is for wide layers, which truncate, and for those of 8 bits whose bounds cut off all negative results.
// DSP_CHOOSE_REQUANTIZE gives the address of the layer's form.
#define DSP_PRODUCT(sum, doubled) \
  "smmlar " sum ", " sum ", " doubled ", " sum "\n" "add " sum ", " sum ", " sum ", asr #31\n"
#define DSP_CHOOSE_REQUANTIZE(reg, filter, spare) \
  DSP_COMPARE_FORMS(reg, filter, spare)       \
  "ite ge\n"                                  \
  "adrge.w " reg ", 9f\n"                     \
  "adrlt.w " reg ", 8f\n"                     \
  "add " reg ", #1\n"
#if LAYER_INT16
#define DSP_SHORT_PRODUCT(sum, doubled) "smmla " sum ", " sum ", " doubled ", " sum "\n"
#define DSP_COMPARE_FORMS(reg, filter, spare) \
  "ldr " reg ", [" filter ", #48]\n" "and " reg ", #1 << 6\n" "cmp " reg ", #1\n"
#define DSP_STORE "strh "
#define DSP_SCALED ", lsl #1" // From values to bytes.
#define DSP_SIZE "2"
_Static_assert(SATU_MICRO_WIDE == 1 << 6, "DSP_COMPARE_FORMS tests this bit");
#else
#define DSP_SHORT_PRODUCT(sum, doubled) "smmlar " sum ", " sum ", " doubled ", " sum "\n"
#define DSP_COMPARE_FORMS(reg, filter, spare) \
  "ldr " reg ", [" filter ", #32]\n" "ldr " spare ", [" filter ", #16]\n" "cmp " reg ", " spare "\n"
#define DSP_STORE "strb "
#define DSP_SCALED ""
#define DSP_SIZE "1"
#endif

// The four bytes of `odd` as 16-bit differences: the even ones in `even`, and the odd ones in place. DSP_OFFSETS makes
// `offsets`, the negated zero point twice, from the filter's field at `at`.
#define DSP_OFFSETS(reg, filter, at)     \
  "ldr " reg ", [" filter ", #" at "]\n" \
  "rsb " reg ", " reg ", #0\n"           \
  "pkhbt " reg ", " reg ", " reg ", lsl #16\n"
#define DSP_WIDEN(even, odd, offsets)                \
  DSP_SIGN "xtab16 " even ", " offsets ", " odd "\n" \
  DSP_SIGN "xtab16 " odd ", " offsets ", " odd ", ror #8\n"
#if LAYER_UINT8
#define DSP_SIGN "u"
#define DSP_WIDEN_WEIGHTS(even, odd, offsets) DSP_WIDEN(even, odd, offsets)
#define DSP_IF_UINT8(code) code
#else
#define DSP_SIGN "s"
#define DSP_WIDEN_WEIGHTS(even, odd, offsets) "sxtb16 " even ", " odd "\n" "sxtb16 " odd ", " odd ", ror #8\n"
#define DSP_IF_UINT8(code)
#endif

// The sums r4 to r7 of four channels, with the mantissas at r8, the four shifts in r9, the output at r10 and the bump
// in r11. A shift reads only the lowest byte of its register. r1 and lr are spare.
#define DSP_REQUANTIZE_CHANNEL(product, sum, mantissa, index) \
  "lsl " mantissa ", #1\n"                                \
  DSP_REQUANTIZE(product, sum, mantissa, "r9", "r11")         \
  DSP_STORE sum ", [r10, #" DSP_SIZE " * " index "]\n"
#define DSP_REQUANTIZE_CHANNELS(product)                          \
  "mvn r9, r9\n"                                              \
  "ldrd r1, lr, [r8]\n"                                       \
  DSP_REQUANTIZE_CHANNEL(product, "r4", "r1", "0") "lsr r9, #8\n" \
  DSP_REQUANTIZE_CHANNEL(product, "r5", "lr", "1") "lsr r9, #8\n" \
  "ldrd r1, lr, [r8, #8]\n"                                   \
  DSP_REQUANTIZE_CHANNEL(product, "r6", "r1", "2") "lsr r9, #8\n" \
  DSP_REQUANTIZE_CHANNEL(product, "r7", "lr", "3")

// Both forms of `requantize`.
#define DSP_FORMS(requantize) \
  ".balign 4\n" "8:\n" requantize(DSP_PRODUCT) "b 0f\n" ".balign 4\n" "9:\n" requantize(DSP_SHORT_PRODUCT) "0:\n"

// Four weights, in r3, times the tile's next four inputs of each pixel. The sums r4 to r7 start from `a` to `d`.
#define DSP_GROUP(a, b, c, d)         \
  DSP_WIDEN_WEIGHTS("r2", "r3", "lr") \
  "ldm r1!, {r8-r11}\n"               \
  "smlad r4, r2, r8, " a "\n"         \
  "smlad r5, r2, r10, " b "\n"        \
  "smlad r4, r3, r9, r4\n"            \
  "smlad r5, r3, r11, r5\n"           \
  "ldm r1!, {r8-r11}\n"               \
  "smlad r6, r2, r8, " c "\n"         \
  "smlad r7, r2, r10, " d "\n"        \
  "smlad r6, r3, r9, r6\n"            \
  "smlad r7, r3, r11, r7\n"

#define DSP_REQUANTIZE_PIXELS(product)                                                          \
  "ldr r8, [r8, lr, lsl #2]\n"                                                              \
  "ldrsb r9, [r9, lr]\n"                                                                    \
  "lsl r8, #1\n"                                                                            \
  "mvn r9, r9\n"                                                                            \
  DSP_REQUANTIZE(product, "r4", "r8", "r9", "r12") DSP_REQUANTIZE(product, "r5", "r8", "r9", "r12") \
  DSP_REQUANTIZE(product, "r6", "r8", "r9", "r12") DSP_REQUANTIZE(product, "r7", "r8", "r9", "r12")

// The first group takes the odd one to four weights, against zeros in the tile, so that no load passes the filter's
// end. The others enter an unrolled loop part of the way in. The output's address, counted in values, also counts the
// channels, so each array's base is moved down to suit it.
SATU_MICRO_ASSEMBLY static void for_type(assembly_multiply)(const satu_micro_filter *f, const void *tile, int8_t *out) {
  __asm__(
      "push {r4-r11, lr}\n"
#if LAYER_INT16
      "lsr r10, r2, #1\n"
#else
      "mov r10, r2\n"
#endif
#if LAYER_UINT8
      DSP_OFFSETS("r5", "r0", "44")
      "push {r4, r5}\n"              // 48: room for lr, the weights' offsets
#endif
      DSP_BUMP("r12", "r0")
      DSP_CHOOSE_REQUANTIZE("r7", "r0", "r4")
      "ldrd r11, lr, [r0, #20]\n"    // channels, depth
      "ldm r0, {r0, r3, r8, r9}\n"   // weights, bias, mantissas, shifts
      "sub r3, r3, r10, lsl #2\n"
      "sub r8, r8, r10, lsl #2\n"
      "sub r9, r10\n"
      "sub lr, #1\n"
      "and r2, lr, #3\n"
      "adds r2, #1\n"                // Weights in the first group.
      "lsrs r4, lr, #2\n"            // Further groups.
      "adr.w r6, 3f\n"
      "beq 0f\n"
      "negs r5, r4\n"
      "and r5, #7\n"
      "mov lr, #(3f - 2f - 6) / 8\n" // The bytes of a group.
      "adr.w r6, 2f\n"
      "mla r6, r5, lr, r6\n"
      "0:\n"
      "adds r6, #1\n"
      "adds r4, #1\n"
      "add r4, r1, r4, lsl #5\n"
      "add r5, r10, r11\n"
      "push {r4-r6}\n"               // 36: the tile's end, the output's, and where the loop is entered
      "mov lr, r10\n"
      "add r10, r11, r11, lsl #1\n"
      "push {r7}\n"
      "push {r1-r3, r8-r12}\n"       // 0: tile, first weights, bias, mantissas, shifts, 3 x and 1 x channels,
                                     // bump, form
      "1:\n"
      "ldr r7, [r3, lr, lsl #2]\n"
      DSP_IF_UINT8("str lr, [sp, #48]\n" "ldr lr, [sp, #52]\n")
      "ldr r3, [r0]\n"
      "ldr r12, [sp, #36]\n"
      "add r0, r2\n"
      DSP_GROUP("r7", "r7", "r7", "r7")
      "ldr pc, [sp, #44]\n"
      ".balign 4\n"
      "2:\n"
      ".rept 8\n"
      "ldr r3, [r0], #4\n"
      DSP_GROUP("r4", "r5", "r6", "r7")
      ".endr\n"
      "cmp r1, r12\n"
      "bne.w 2b\n"
      "3:\n"
      DSP_IF_UINT8("ldr lr, [sp, #48]\n")
      "ldm sp, {r1-r3, r8-r12, pc}\n"
      DSP_FORMS(DSP_REQUANTIZE_PIXELS)
#if LAYER_INT16
      "lsl r8, lr, #1\n"
      "strh r4, [r8]\n"
      "strh r5, [r8, r11, lsl #1]\n"
      "strh r6, [r8, r11, lsl #2]\n"
      "strh r7, [r8, r10, lsl #1]\n"
      "add lr, #1\n"
#else
      "strb r5, [lr, r11]\n"
      "strb r6, [lr, r11, lsl #1]\n"
      "strb r7, [lr, r10]\n"
      "strb r4, [lr], #1\n"
#endif
      "ldr r4, [sp, #40]\n"
      "cmp lr, r4\n"
      "bne 1b\n"
      "add sp, #48" DSP_IF_UINT8(" + 8") "\n"
      "pop {r4-r11, pc}\n");
}

// A tile holds each group of four inputs in the order 0, 2, 1, 3, for one pixel after another.
#if LAYER_INT16
static void for_type(assembly_stage)(const satu_micro_filter *f, const int8_t *in, int index, void *tile) {
  const int16_t *x = (const int16_t *)in, *end = x + f->depth;
  const int32_t first = (f->depth - 1) % 4 + 1;
  int16_t *to = (int16_t *)tile + 4 * index;
  to[0] = x[0], to[1] = first > 2 ? x[2] : 0, to[2] = first > 1 ? x[1] : 0, to[3] = first > 3 ? x[3] : 0;
  for (x += first; x != end; x += 4) {
    to += 4 * SATU_MICRO_TILE;
    to[0] = x[0], to[1] = x[2], to[2] = x[1], to[3] = x[3];
  }
}
#else
SATU_MICRO_ASSEMBLY static void for_type(assembly_stage)(const satu_micro_filter *f, const int8_t *in, int index,
                                                         void *tile) {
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
      "rsb r12, r12, #0\n"
      "pkhbt r12, r12, r12, lsl #16\n"
      "subs r2, #1\n"
      "lsrs r2, #3\n"                // Further pairs of groups. The first turn is a pair too if this carries.
      "bcc 4f\n"
      "b 3f\n"
      "2:\n"
      "ldr r9, [r1, #4]!\n"
      "3:\n"
      DSP_WIDEN("r8", "r9", "r12")
      "strd r8, r9, [r3], #32\n"
      "ldr r9, [r1, #4]!\n"
      "4:\n"
      DSP_WIDEN("r8", "r9", "r12")
      "strd r8, r9, [r3], #32\n"
      "subs r2, #1\n"
      "bpl 2b\n"
      "pop {r8, r9, pc}\n");
}
#endif

// r3 holds the offsets of the inputs, or for uint8 those of the weights.
#define DSP_DOT(sum, address)           \
  "ldr r11, " address "\n"              \
  DSP_WIDEN_WEIGHTS("r10", "r11", "r3") \
  "smlad " sum ", r8, r10, " sum "\n"   \
  "smlad " sum ", r9, r11, " sum "\n"
#if LAYER_UINT8
#define DSP_DOT_BYTE(sum, address) "ldrb r11, " address "\n" "add r11, r3\n" "smlabb " sum ", r8, r11, " sum "\n"
#else
#define DSP_DOT_BYTE(sum, address) "ldrsb r11, " address "\n" "smlabb " sum ", r8, r11, " sum "\n"
#endif
#define DSP_ROWS(dot) dot("r5", "[r0, r2]") dot("r6", "[r0, r2, lsl #1]") dot("r7", "[r0, r12]")

// Whole groups of four channels of one pixel. There is at least one.
SATU_MICRO_ASSEMBLY static void for_type(assembly_dot)(const satu_micro_filter *f, const int8_t *in, int8_t *out) {
  __asm__(
      "push {r4-r11, lr}\n"
      "ldr lr, [r0, #40]\n"
      "mov r10, r2\n"
      DSP_OFFSETS("r3", "r0", "28")
      DSP_IF_UINT8("push {r3, r4}\n" DSP_OFFSETS("r3", "r0", "44")) // 36: the inputs' offsets
      DSP_BUMP("r11", "r0")
      DSP_CHOOSE_REQUANTIZE("r5", "r0", "r4")
      "ldrd r12, r2, [r0, #20]\n"    // channels, depth
      "ldm r0, {r0, r4, r8, r9}\n"
      "bic r12, #3\n"
      "add r12, r10, r12" DSP_SCALED "\n"
      "push {r1, r12, lr}\n"         // 24: in, end of the output, step
      "push {r5}\n"
      "push {r4, r8-r11}\n"          // 0: bias, mantissas, shifts, out, bump, form
      "add r12, r2, r2, lsl #1\n"
      "1:\n"
      "ldr lr, [sp]\n"
      "ldm lr!, {r4-r7}\n"
      "str lr, [sp]\n"
      "ldr r1, [sp, #24]\n"
      "lsrs lr, r2, #2\n"
      "beq 3f\n"
      "2:\n"
#if LAYER_INT16
      "ldr r8, [r1], #4\n"
      "ldr r10, [r1], #4\n"
      "pkhtb r9, r10, r8, asr #16\n"
      "pkhbt r8, r8, r10, lsl #16\n"
#elif LAYER_UINT8
      "ldr r9, [r1], #4\n"
      "ldr r10, [sp, #36]\n"
      DSP_WIDEN("r8", "r9", "r10")
#else
      "ldr r9, [r1], #4\n"
      DSP_WIDEN("r8", "r9", "r3")
#endif
      DSP_ROWS(DSP_DOT) DSP_DOT("r4", "[r0], #4")
      "subs lr, #1\n"
      "bne 2b\n"
      "3:\n"
      "ands lr, r2, #3\n"
      "beq 5f\n"
      "4:\n"
#if LAYER_INT16
      "ldrsh r8, [r1], #2\n"
#elif LAYER_UINT8
      "ldrb r8, [r1], #1\n"
      "ldr r10, [sp, #36]\n"
      "add r8, r10\n"
#else
      "ldrsb r8, [r1], #1\n"
      "add r8, r3\n"
#endif
      DSP_ROWS(DSP_DOT_BYTE) DSP_DOT_BYTE("r4", "[r0], #1")
      "subs lr, #1\n"
      "bne 4b\n"
      "5:\n"
      "add r0, r12\n"
      "ldm sp, {r1, r8-r11, lr}\n"
      "ldr r9, [r9]\n"
      "bx lr\n"
      DSP_FORMS(DSP_REQUANTIZE_CHANNELS)
      "ldrd r4, r5, [sp, #28]\n"
      "ldr r9, [sp, #8]\n"
      "add r8, r8, r5, lsl #4\n"
      "add r9, r9, r5, lsl #2\n"
      "add r10, #4 * " DSP_SIZE "\n"
      "strd r8, r9, [sp, #4]\n"
      "str r10, [sp, #12]\n"
      "cmp r10, r4\n"
      "bne 1b\n"
      "add sp, #36" DSP_IF_UINT8(" + 8") "\n"
      "pop {r4-r11, pc}\n");
}

// clang-format on
#include "micro/kernels/integer_dsp_taps.inc"

#undef DSP_SHORT_PRODUCT
#undef DSP_COMPARE_FORMS
#undef DSP_STORE
#undef DSP_SCALED
#undef DSP_SIZE
#undef DSP_SIGN
#undef DSP_WIDEN_WEIGHTS
#undef DSP_IF_UINT8
#undef DSP_DOT_BYTE
