// Ends one instruction set's definitions, so that the next can follow in the same translation unit.
#undef for_isa
#undef SATU_ISA_NAME
#undef SATU_LANES
#undef SATU_TILE_ROWS
#undef SATU_TILE_VECS
#undef SATU_WORD_INTEGERS
#undef SATU_INPUT_OFFSET
#undef SATU_SIGNED_INPUTS
#undef SATU_NEON
#undef SATU_HAS_BF16
#undef SATU_HAS_BYTE_PERMUTE
#undef SATU_HAS_ROUNDING_MODES
#undef SATU_IN_FLOATS
#undef SATU_GEMM_SUM
