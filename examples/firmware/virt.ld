/* RV32. All of it is RAM, and the processor starts at its first address. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x80000000, LENGTH = 4M
  RAM (rw) : ORIGIN = 0x80400000, LENGTH = 4M
}
INCLUDE sections.ld
