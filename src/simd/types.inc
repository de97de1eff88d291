// The vector types of one instruction set, and what needs nothing but them.
#ifdef SATU_SIGNED_INPUTS
#define SATU_INPUT_OFFSET 0
#else
#define SATU_INPUT_OFFSET 128
#endif

typedef float vf32 __attribute__((vector_size(SATU_LANES * SATU_WORD)));
typedef int32_t vi32 __attribute__((vector_size(SATU_LANES * SATU_WORD)));
typedef uint32_t vu32 __attribute__((vector_size(SATU_LANES * SATU_WORD)));
typedef uint64_t vu64 __attribute__((vector_size(SATU_LANES * SATU_WORD)));
typedef double vf64 __attribute__((vector_size(SATU_LANES * SATU_WORD)));
typedef int16_t vi16 __attribute__((vector_size(SATU_LANES * SATU_WORD)));
typedef uint8_t vu8 __attribute__((vector_size(SATU_LANES * SATU_WORD)));
typedef uint32_t for_isa(unaligned) __attribute__((vector_size(SATU_LANES * SATU_WORD), aligned(1), may_alias));

// Memory and sums are plain words, whatever they hold.
SATU_INLINE vu32 v_load(const void *address) { return *(const for_isa(unaligned) *)address; }
SATU_INLINE void v_store(void *address, vu32 x) { *(for_isa(unaligned) *)address = x; }

SATU_INLINE vf32 v_splat(float x) { return x - (vf32){0}; }
SATU_INLINE vu32 v_splat_int(uint32_t x) { return x + (vu32){0}; }
SATU_INLINE vu8 v_splat_byte(int32_t x) { return (uint8_t)x + (vu8){0}; }
SATU_INLINE vf32 v_select(vi32 mask, vf32 yes, vf32 no) { return (vf32)((mask & (vi32)yes) | (~mask & (vi32)no)); }
SATU_INLINE vf32 v_to_float(vu32 x) { return __builtin_convertvector((vi32)x, vf32); } // As a signed number.
SATU_INLINE vu32 v_to_int(vf32 x) { return (vu32) __builtin_convertvector(x, vi32); }  // Towards zero.
SATU_INLINE vf32 v_abs(vf32 x) { return (vf32)((vu32)x & 0x7fffffff); }
SATU_INLINE vi32 v_is_nan(vf32 x) { return x != x; } // NOLINT(misc-redundant-expression)
