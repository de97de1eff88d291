#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK_VALUE REGISTER(0xE000E018)
#define CONFIGURATION REGISTER(0xE000ED14)
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)

#define SYSTICK_MASK 0xFFFFFFU
#define STACK_PAINT 0x5AFEC0DEU

enum { SEMIHOST_WRITE = 0x04, SEMIHOST_EXIT = 0x20, SEMIHOST_APPLICATION_EXIT = 0x20026 };

// From sections.ld.
extern uint32_t board_data_image[], board_data_start[], board_data_end[], board_bss_end[];
extern uint32_t board_stack_limit[], board_stack_top[];

int main(void);
_Noreturn void board_reset(void);

#ifdef __riscv
// Only the start-up code needs the instructions for control registers.
#define WITH_CSR(code) ".option push\n.option arch, +zicsr\n" code "\n.option pop"

// The three instructions must be whole words on one page.
static void semihost(uint32_t operation, const void *argument) {
  register uint32_t a0 __asm__("a0") = operation;
  register const void *a1 __asm__("a1") = argument;
  __asm__ volatile(
      ".balign 16\n.option push\n.option norvc\nslli zero, zero, 31\nebreak\nsrai zero, zero, 7\n.option pop"
      : "+r"(a0)
      : "r"(a1)
      : "memory");
}

static uint32_t instructions_retired(void) {
  uint32_t count;
  __asm__ volatile(WITH_CSR("csrr %0, minstret") : "=r"(count));
  return count;
}

static uint32_t first_tick;
void board_start_ticks(void) { first_tick = instructions_retired(); }
uint32_t board_ticks(void) { return instructions_retired() - first_tick; }

#else
static void semihost(uint32_t operation, const void *argument) {
  register uint32_t r0 __asm__("r0") = operation;
  register const void *r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void board_start_ticks(void) {
  SYSTICK_RELOAD = SYSTICK_MASK;
  SYSTICK_CONTROL = 5; // Counts the processor's clock, with no interrupt.
  SYSTICK_VALUE = 0;
}

uint32_t board_ticks(void) {
  const uint32_t ticks = -SYSTICK_VALUE & SYSTICK_MASK;
  return SYSTICK_CONTROL & 1U << 16 ? UINT32_MAX : ticks;
}
#endif

void board_print(const char *text) { semihost(SEMIHOST_WRITE, text); }

void board_print_number(const char *label, uint32_t number) {
  char text[13], *first = text + sizeof text;
  *--first = '\0';
  *--first = '\n';
  do *--first = (char)('0' + number % 10);
  while ((number /= 10) > 0);
  *--first = ' ';
  board_print(label);
  board_print(first);
}

void board_exit(int status) {
  const uint32_t reason[] = {SEMIHOST_APPLICATION_EXIT, (uint32_t)status};
  for (;;) semihost(SEMIHOST_EXIT, reason);
}

#if __ARM_ARCH_ISA_THUMB == 2 && !defined(__ARM_FEATURE_UNALIGNED)
// The toolchain's C library makes unaligned accesses here, whatever the firmware's flags are.
__attribute__((used)) void *memcpy(void *restrict to, const void *restrict from, size_t count) {
  for (size_t i = 0; i < count; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
  return to;
}
#endif

size_t board_stack_used(void) {
  const uint32_t *word = board_stack_limit;
  while (*word == STACK_PAINT) word++;
  return (uintptr_t)board_stack_top - (uintptr_t)word;
}

void board_reset(void) {
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
  COPROCESSOR_ACCESS |= 0xFU << 20;
#endif
#ifdef __ARM_FEATURE_MVE
  CONFIGURATION |= 1U << 19; // Low-overhead loops.
#endif
#ifndef __riscv
#ifndef __ARM_FEATURE_UNALIGNED
  CONFIGURATION |= 1U << 3; // Unaligned accesses fault.
#endif
  __asm__ volatile("dsb\nisb" ::: "memory");
#endif
  const uint32_t *image = board_data_image;
  volatile uint32_t *word = board_data_start;
  while (word != board_data_end) *word++ = *image++;
  while (word != board_bss_end) *word++ = 0;
  const uint32_t *stack;
#ifdef __riscv
  __asm__ volatile("mv %0, sp" : "=r"(stack));
#else
  __asm__ volatile("mov %0, sp" : "=r"(stack));
#endif
  for (word = board_stack_limit; word != stack; word++) *word = STACK_PAINT;
  board_exit(main());
}

__attribute__((used, aligned(4))) static void fault(void) {
  board_print("fault\n");
  board_exit(99);
}

#ifdef __riscv
__attribute__((used, naked, section(".vectors"))) static void start(void) {
  __asm__(WITH_CSR("la sp, board_stack_top\n"
                   "la t0, fault\n"
                   "csrw mtvec, t0\n"
                   "li t0, 1 << 13\n" // The floating-point unit.
                   "csrs mstatus, t0\n"
                   "tail board_reset"));
}
#else
// No interrupt is enabled, and every fault escalates to HardFault.
__attribute__((used, section(".vectors"))) static const struct {
  uint32_t *stack;
  void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {board_stack_top, board_reset, fault, fault};
#endif
