// Start-up and a few services for QEMU's mps2-an386 (Cortex-M4), mps3-an547 (Cortex-M55), microbit (Cortex-M0) and virt
// (RV32). `main` is called with any floating-point unit on, and what it returns becomes QEMU's exit status. A fault
// exits with 99.
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

// These need semihosting: an emulator or a debugger.
void board_print(const char *text);
void board_print_number(const char *label, uint32_t number); // The label, a space, the number and a new line.
__attribute__((noreturn)) void board_exit(int status);

// SysTick on the processor's clock. The reading is UINT32_MAX after 2^24 ticks. On RV32 a tick is an instruction.
void board_start_ticks(void);
uint32_t board_ticks(void);

// The deepest that the stack has been since reset, in bytes.
size_t board_stack_used(void);

#endif
