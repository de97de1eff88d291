/* The layout that the boards share. The stack comes first in RAM, so that on Arm an overflow faults. */
ENTRY(board_reset)

SECTIONS {
  .text : {
    KEEP(*(.vectors))
    *(.text .text.*)
    *(.rodata .rodata.* .srodata .srodata.*)
  } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH

  .stack (NOLOAD) : {
    board_stack_limit = .;
    . += 16K;
    board_stack_top = .;
  } > RAM
  .data : ALIGN(4) {
    board_data_start = .;
    *(.data .data.* .sdata .sdata.*)
    . = ALIGN(4);
    board_data_end = .;
  } > RAM AT > FLASH
  board_data_image = LOADADDR(.data);
  .bss (NOLOAD) : {
    *(.bss .bss.* .sbss .sbss.* COMMON)
    . = ALIGN(4);
    board_bss_end = .;
  } > RAM
}
