// One channel times a tile, for the Cortex-M0. It needs all eight low registers at once, which compilers do not manage.
// The tile's values are PLAIN_EXCESS too large, so that many times the sum of the weights comes off at the end.
// clang-format off

#if LAYER_UINT8
#define THUMB1_WEIGHT(k) "ldrb r0, [r2, #" k "]\n" "add r0, r8\n"
#else
#define THUMB1_WEIGHT(k) "movs r3, #" k "\n" "ldrsb r0, [r2, r3]\n"
#endif
#define THUMB1_PRODUCT(sum, offset) "ldrh r3, [r1, #" offset "]\n" "muls r3, r0, r3\n" "adds " sum ", r3\n"
#define THUMB1_STEP(k)                                                 \
  THUMB1_WEIGHT(k)                                                     \
  "add r12, r0\n"                                                      \
  THUMB1_PRODUCT("r4", "8 * " k) THUMB1_PRODUCT("r5", "8 * " k " + 2") \
  THUMB1_PRODUCT("r6", "8 * " k " + 4") THUMB1_PRODUCT("r7", "8 * " k " + 6")

SATU_MICRO_ASSEMBLY static void for_type(plain_column)(const satu_micro_filter *f, const int16_t *tile,
                                                       const int8_t *weights, uint32_t *sums) {
  __asm__(
      ".syntax unified\n"
      "push {r3-r7, lr}\n"
#if LAYER_UINT8
      "mov r4, r8\n"
      "push {r4}\n"
      "ldr r4, [r0, #44]\n"          // filter_zero
      "rsbs r4, r4, #0\n"
      "mov r8, r4\n"
#endif
      "ldr r0, [r0, #24]\n"          // depth
      "movs r4, #0\n"
      "movs r5, #0\n"
      "movs r6, #0\n"
      "movs r7, #0\n"
      "mov r12, r4\n"                // The sum of the weights.
      "adds r3, r2, r0\n"
      "mov lr, r3\n"                 // Their end.
      "lsls r0, #30\n"
      "beq 2f\n"
      "1:\n"                         // One at a time, until a multiple of four is left.
      THUMB1_STEP("0")
      "adds r1, #8\n"
      "adds r2, #1\n"
      "mov r3, lr\n"
      "subs r3, r2\n"
      "lsls r3, #30\n"
      "bne 1b\n"
      "2:\n"
      THUMB1_STEP("0") THUMB1_STEP("1") THUMB1_STEP("2") THUMB1_STEP("3")
      "adds r1, #32\n"
      "adds r2, #4\n"
      "cmp r2, lr\n"
      "bne 2b\n"
      "mov r0, r12\n"
      "lsls r0, #15\n"
      "subs r4, r0\n"
      "subs r5, r0\n"
      "subs r6, r0\n"
      "subs r7, r0\n"
#if LAYER_UINT8
      "pop {r0}\n"
      "mov r8, r0\n"
#endif
      "pop {r3}\n"
      "stm r3!, {r4-r7}\n"
      "pop {r4-r7, pc}\n");
}

// clang-format on
#undef THUMB1_WEIGHT
