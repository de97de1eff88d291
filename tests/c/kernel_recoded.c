// The AVX-VNNI kernels, with the AVX-512 encoding of their one new instruction.
#define SATU_AVXVNNI_ENCODING ""
#define satu_kernels_avxvnni test_kernels_avxvnni_recoded
#include "backends/cpu/isa/avxvnni.c" // NOLINT(bugprone-suspicious-include)
