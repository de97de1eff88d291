// The vocabulary of the kernel bodies (*.inc), which are compiled once per instruction set.
//
// An instruction set's file defines for_isa, which appends its name to another, and includes its family's primitives:
// portable.inc, avx2.inc, avx512.inc, neon.inc or wasm.inc. Between them they define what is listed here, and these
// sizes. Plain arithmetic is written with the operators of the compiler's vector types.
//
//   SATU_LANES                      Words in a vector.
//   SATU_WORD_INTEGERS              The integers in a word that v_dot multiplies.
//   SATU_TILE_ROWS, SATU_TILE_VECS  The sums that a matrix kernel keeps in registers.
//   SATU_PRODUCT_ROWS               The rows of those, with weights in blocks.
//   SATU_ATTENTION_VECS             The vectors of queries that attend at once.
//
// A body asks what a set can do, through the SATU_HAS_ macros, and never which set it is.
#ifndef SATU_SIMD_SIMD_H
#define SATU_SIMD_SIMD_H

#include "base/operand.h"
#include "simd/rescaling.h"
#include "simd/word.h"

#ifdef __aarch64__
#include <arm_neon.h>
#endif

#define SATU_PRAGMA(text) _Pragma(#text)
#define SATU_APART static __attribute__((noinline))

// Instrumenting every unrolled and inlined copy of a kernel would take many minutes. Without optimization nothing drops
// the cases that a call rules out, and a kernel would outgrow the reach of a branch.
#if (defined(__SANITIZE_ADDRESS__) && defined(__x86_64__)) || !defined(__OPTIMIZE__)
#define SATU_INLINE static inline __attribute__((unused))
#else
#define SATU_INLINE static inline __attribute__((always_inline))
#endif

#ifdef __SANITIZE_ADDRESS__
#define SATU_UNROLL
#elif defined(__clang__)
#define SATU_UNROLL SATU_PRAGMA(clang loop unroll(full)) // With a number, Clang unrolls before the count is known.
#else
#define SATU_UNROLL SATU_PRAGMA(GCC unroll 32)
#endif

// A loop that is unrolled in full when `count` is a constant, so that arrays of vectors stay in registers.
#define SATU_EACH(i, count) \
  SATU_UNROLL for (int i = 0, i##_end = (count); i < i##_end; i++) // NOLINT(bugprone-macro-parentheses)

#ifdef __clang__
#define SATU_BEGIN_TARGET(features) \
  SATU_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define SATU_BEGIN_ARM_TARGET(feature) SATU_BEGIN_TARGET(feature)
#define SATU_END_TARGET SATU_PRAGMA(clang attribute pop)
#else
#define SATU_BEGIN_TARGET(features) SATU_PRAGMA(GCC push_options) SATU_PRAGMA(GCC target(features))
#define SATU_END_TARGET SATU_PRAGMA(GCC pop_options)
// The assembler wants Armv8.2 for these features, and inlining wants all that the command line has turned on.
#if defined(__ARM_FEATURE_DOTPROD) || defined(__ARM_FEATURE_COMPLEX) || defined(__ARM_FEATURE_FP16_SCALAR_ARITHMETIC)
#define SATU_BEGIN_ARM_TARGET(feature) SATU_BEGIN_TARGET("+" feature)
#else
#define SATU_BEGIN_ARM_TARGET(feature) SATU_BEGIN_TARGET("arch=armv8.2-a+crypto+" feature)
#endif
#endif

#define SATU_VECTOR ((size_t)SATU_LANES * SATU_WORD) // Bytes.
#define SATU_BLOCK_VECS (32 / SATU_LANES)            // The vectors of floats that make a block of quantized values.

// Vectors of float, double, int32, uint32, uint64, int16 and uint8.
#define vf32 for_isa(vf32)
#define vf64 for_isa(vf64)
#define vi32 for_isa(vi32)
#define vu32 for_isa(vu32)
#define vu64 for_isa(vu64)
#define vi16 for_isa(vi16)
#define vu8 for_isa(vu8)

// The primitives that each instruction set defines.
#define v_load_part for_isa(v_load_part)           // (address, bytes): the rest is zero, and is not touched in memory
#define v_store_part for_isa(v_store_part)         // (address, vector, bytes)
#define v_store_span for_isa(v_store_span)         // (address, vector, first byte, bytes)
#define v_fma for_isa(v_fma)                       // (a, b, c): a * b + c
#define v_fma_words for_isa(v_fma_words)           // (sum, a, w): the same on the words that hold the floats
#define v_max for_isa(v_max)                       // (a, b): NaN if b is. If only a is, b, unless SATU_MAX_KEEPS_NAN
#define v_min for_isa(v_min)                       // (a, b): likewise
#define v_sqrt for_isa(v_sqrt)                     // (x)
#define v_round for_isa(v_round)                   // (x): to the nearest whole number, for magnitudes below 2^22
#define v_scale for_isa(v_scale)                   // (x, n): x * 2^n for whole n within +-250
#define v_dot for_isa(v_dot)                       // (sum, a, w): adds the products of each word's integers
#define v_mul_even for_isa(v_mul_even)             // (a, b): the unsigned products of the even lanes
#define v_odd_lanes for_isa(v_odd_lanes)           // (x): moves each odd lane to the even one below
#define v_high_halves for_isa(v_high_halves)       // (even, odd): the high half of each, back in lane order
#define v_min_unsigned for_isa(v_min_unsigned)     // (a, b)
#define v_less_one_above for_isa(v_less_one_above) // (x, a, b): x - 1 where a > b, else x
#define v_any_below for_isa(v_any_below)           // (a, b): whether any lane of a is below b's, unsigned
#define v_widen for_isa(v_widen)                   // (address, is_signed): one byte per lane
#define v_widen_pairs for_isa(v_widen_pairs)       // (address): two unsigned bytes per lane, as int16
#define v_narrow for_isa(v_narrow)                 // (four vectors, zero): saturated unsigned bytes of each lane + zero
#define v_max_bytes for_isa(v_max_bytes)           // (a, b)
#define v_min_bytes for_isa(v_min_bytes)           // (a, b)
#define v_zip for_isa(v_zip)                       // (a, b, high): the lanes of one half of each, alternating
#define v_interleave for_isa(v_interleave)         // (rows, offset, four vectors): see satu_kernels.interleave
#define v_table for_isa(v_table)                   // A table of 256 bytes, in the form that v_look_up wants
#define v_load_table for_isa(v_load_table)         // (address)
#define v_look_up for_isa(v_look_up)               // (table, bytes)
#define v_larger for_isa(v_larger)                 // (a, b): of signed integers
#define v_largest_lane for_isa(v_largest_lane)     // (integers)
#define v_sum_lanes for_isa(v_sum_lanes)           // (integers)
#define v_from_halves for_isa(v_from_halves)       // (address): float16
#define v_store_halves for_isa(v_store_halves)     // (address, vector)
#define v_store_block for_isa(v_store_block)       // (address, SATU_BLOCK_VECS vectors): as int8
#define v_widen_int16 for_isa(v_widen_int16)       // (address): one int16 per lane
#define v_store_int16 for_isa(v_store_int16)       // (address, vector): its lanes fit
#define v_load_as_doubles for_isa(v_load_as_doubles) // (address): half a vector of int32
#define v_from_doubles for_isa(v_from_doubles)       // (first, second): towards zero
#define v_gather for_isa(v_gather)                   // (address, offsets): the word at each offset in bytes
#define v_add_bytes for_isa(v_add_bytes)             // (sums, bytes): adds each unsigned byte to some lane
#define v_look_up_nibbles for_isa(v_look_up_nibbles) // (16 bytes, offset, bytes below 16): each one's entry plus offset
#define v_look_up_short \
  for_isa(v_look_up_short) // (tables, count, length, bytes, found): in `count` tables of 256 bytes, which are zero from
                           // `length` on
#define v_fma_in_order \
  for_isa(v_fma_in_order) // As v_fma_words, for a loop whose sums fit the registers only as written

// Those that only some sets have. Where products have an unsigned side, it is `a`.
#define v_dot_in_order for_isa(v_dot_in_order) // As v_dot on four bytes, likewise
#define v_mul_narrow for_isa(v_mul_narrow)     // (a, w): the sum of each pair of products of bytes, in 16 bits
#define v_add_narrow for_isa(v_add_narrow)     // (sums, those)
#define v_hold for_isa(v_hold)                 // (x): x, which then stays in a register
#define v_add_pairs for_isa(v_add_pairs)       // (sums, factor): each pair of those, added and multiplied
#define v_dot_int16 for_isa(v_dot_int16)       // As v_dot, on any int16. See below
#define v_round_away for_isa(v_round_away)     // (x): as satu_round_to_int within +-2^20. SATU_HAS_ROUND_AWAY
#define v_fraction for_isa(v_fraction)         // (x): x less its floor. SATU_HAS_ROUNDING_MODES
#define v_rescale_in_floats for_isa(v_rescale_in_floats) // (sum, columns, in_full). Likewise
#define v_dot_bf16 for_isa(v_dot_bf16)                   // (sum, a, w). SATU_HAS_BF16
#define v_narrow_bf16 for_isa(v_narrow_bf16)             // (first, second). Likewise
#define v_permute_bytes for_isa(v_permute_bytes)         // As v_look_up. SATU_HAS_BYTE_PERMUTE

// SATU_HAS_DOT_INT16 says that v_dot cannot take any int16, and SATU_HAS_FAST_INT16 that v_dot_int16 outruns floats.

// AArch64 has these in place of v_mul_even and v_high_halves. The first two take one word of `a` for all lanes.
#define v_fma_lane for_isa(v_fma_lane)       // (sum, a, word, w)
#define v_dot_lane for_isa(v_dot_lane)       // (sum, a, word, part, w): with two integers to a word, each is a part
#define v_split_words for_isa(v_split_words) // (words)

// Built on those, in types.inc, rescaling.inc and the bodies.
#define v_load for_isa(v_load)
#define v_store for_isa(v_store)
#define v_load_some for_isa(v_load_some)
#define v_store_some for_isa(v_store_some)
#define v_splat for_isa(v_splat)
#define v_splat_int for_isa(v_splat_int)
#define v_splat_byte for_isa(v_splat_byte)
#define v_select for_isa(v_select)
#define v_to_float for_isa(v_to_float)
#define v_to_int for_isa(v_to_int)
#define v_abs for_isa(v_abs)
#define v_is_nan for_isa(v_is_nan)
#define v_clamp for_isa(v_clamp)
#define v_max_or_nan for_isa(v_max_or_nan)
#define v_polynomial for_isa(v_polynomial)
#define v_exp2_parts for_isa(v_exp2_parts)
#define v_exp2_bounded for_isa(v_exp2_bounded)
#define v_exp2 for_isa(v_exp2)
#define v_logistic for_isa(v_logistic)
#define v_tanh for_isa(v_tanh)
#define v_rescaling for_isa(v_rescaling)
#define v_load_rescaling for_isa(v_load_rescaling)
#define v_splat_rescaling for_isa(v_splat_rescaling)
#define v_rescale for_isa(v_rescale)
#define v_rescale_by_columns for_isa(v_rescale_by_columns)
#define v_byte_range for_isa(v_byte_range)
#define v_splat_range for_isa(v_splat_range)
#define v_saturate_bytes for_isa(v_saturate_bytes)
#define v_store_byte_rows for_isa(v_store_byte_rows)
#define v_dynamic for_isa(v_dynamic)
#define v_widen_four for_isa(v_widen_four)
#define v_floats for_isa(v_floats)
#define v_power_of_two for_isa(v_power_of_two)
#define v_block for_isa(v_block)
#define v_block_integers for_isa(v_block_integers)
#define v_block_sums for_isa(v_block_sums)
#define v_smaller for_isa(v_smaller)
#define v_load_integers for_isa(v_load_integers)
#define v_store_some_int16 for_isa(v_store_some_int16)
#define v_lut16 for_isa(v_lut16)
#define v_log for_isa(v_log)
#define v_lanes for_isa(v_lanes)
#define v_transpose for_isa(v_transpose)
#define v_of_rows for_isa(v_of_rows)
#define v_of_columns for_isa(v_of_columns)
#define v_row_half for_isa(v_row_half)

// Copies fewer than 64 bytes without a call.
SATU_INLINE void satu_copy_small(void *to, const void *from, size_t bytes) {
  size_t at = 0;
  SATU_EACH(bit, 6) {
    const size_t piece = (size_t)32 >> bit;
    if (bytes & piece) memcpy((uint8_t *)to + at, (const uint8_t *)from + at, piece);
    at += bytes & piece;
  }
}

#endif
