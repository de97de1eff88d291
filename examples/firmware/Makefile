# Firmware for QEMU's boards. `make` runs the digit demo, interpreted and exported, and hears a word.
# BOARD chooses where.
BOARD ?= mps2-an386
CORE_mps2-an386 := cortex-m4
CORE_mps3-an547 := cortex-m55
CORE_microbit := cortex-m0
CORE_virt := rv32
CORE ?= $(CORE_$(BOARD))
ROOT := $(abspath ../..)
SATU ?= $(ROOT)/build/satu
OUT ?= $(ROOT)/build/firmware/$(CORE)
MODEL := $(ROOT)/examples/demo/digits.tflite

ifeq ($(CORE),rv32)
TOOLS = riscv64-unknown-elf-
TARGET = -march=rv32imac -mabi=ilp32 --specs=picolibc.specs
MACHINE = qemu-system-riscv32 -M $(BOARD) -bios none
else
TOOLS = arm-none-eabi-
TARGET = -mcpu=$(CORE) -mthumb -mfloat-abi=$(if $(filter cortex-m0,$(CORE)),soft,hard) --specs=nano.specs
MACHINE = qemu-system-arm -M $(BOARD) $(if $(filter microbit,$(BOARD)),$(LARGER_MICROBIT))
endif
LARGER_MICROBIT = -global nrf51-soc.flash-size=0x400000 -global nrf51-soc.sram-size=0x1400000
FLAGS ?= -Os

CC = $(TOOLS)gcc
CFLAGS = $(TARGET) $(FLAGS) -ffunction-sections -fdata-sections -Wall -I. -I$(OUT)
LINK = $(CC) $(CFLAGS) -nostartfiles -Wl,--gc-sections -T $(BOARD).ld board.c
QEMU = $(MACHINE) -nic none -display none -monitor none -serial none \
  -semihosting-config enable=on,target=native -icount shift=0

SATU_SOURCES := $(shell find $(ROOT)/include $(addprefix $(ROOT)/src/,base wire ops memory micro) -type f)
BOARD_FILES := board.c board.h sections.ld $(BOARD).ld

.PHONY: demo learning library image

demo: $(OUT)/interpreted.elf $(OUT)/exported.elf $(OUT)/listening.elf
	$(QEMU) -kernel $(OUT)/interpreted.elf
	$(QEMU) -kernel $(OUT)/exported.elf
	$(QEMU) -kernel $(OUT)/listening.elf
	@$(TOOLS)size $^

$(OUT)/interpreted.elf: interpreted.c digit.h $(MODEL) $(OUT)/satu_micro.o $(BOARD_FILES)
	$(LINK) interpreted.c $(OUT)/satu_micro.o -lm -o $@

$(OUT)/exported.elf: exported.c digit.h $(MODEL) $(SATU) $(BOARD_FILES)
	$(SATU) export-c $(MODEL) --name digits --target $(CORE) -o $(OUT)/digits
	$(LINK) -I$(OUT)/digits exported.c $(OUT)/digits/*.c -lm -o $@

$(OUT)/listening.elf: listening.c ../demo/words.tflite ../demo/yes.wav $(SATU) $(BOARD_FILES)
	$(SATU) convert ../demo/words.tflite --front-end micro --frame-step 0.02 -o $(OUT)/listener.tflite
	$(SATU) export-c $(OUT)/listener.tflite --name words --target $(CORE) -o $(OUT)/words
	$(LINK) -I$(OUT)/words listening.c $(OUT)/words/*.c -lm -o $@

# The digits' network learns three new classes on the board.
learning: $(OUT)/learning.elf
	$(QEMU) -kernel $<
	@$(TOOLS)size $<

$(OUT)/learning.elf: learning.c shapes.txt $(MODEL) $(SATU) $(BOARD_FILES)
	$(SATU) export-c $(MODEL) --train --new-head --labels shapes.txt --loss sparse --name shapes -o $(OUT)/shapes
	$(LINK) -I$(OUT)/shapes learning.c $(OUT)/shapes/*.c -lm -o $@

library: $(OUT)/satu_micro.o

# Any other firmware: make image IMAGE=x.elf WITH='x.c FLAGS AND LIBRARIES'
image:
	$(LINK) $(WITH) -lm -o $(IMAGE)

$(OUT)/satu_micro.c: $(ROOT)/scripts/amalgamate.py $(SATU_SOURCES)
	python3 $< $(OUT) satu_micro

$(OUT)/satu_micro.o: $(OUT)/satu_micro.c
	$(CC) $(CFLAGS) -c $< -o $@
