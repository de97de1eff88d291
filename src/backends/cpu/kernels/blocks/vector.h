// What the bodies in this folder add to the vocabulary of simd/simd.h, of whose primitives they need v_fma, v_max,
// v_min and v_zip. An instruction set's file also defines SATU_TILE_ROWS for products and SATU_TILE_VECS for attention.
#ifndef SATU_BACKENDS_CPU_KERNELS_BLOCKS_VECTOR_H
#define SATU_BACKENDS_CPU_KERNELS_BLOCKS_VECTOR_H

#include "backends/cpu/kernels/blocks/kernels.h"
#include "simd/simd.h"

#define SATU_BLOCK_VECS (SATU_BLOCK / SATU_LANES) // Of floats.

#define v_from_halves for_isa(v_from_halves)   // (address)
#define v_store_halves for_isa(v_store_halves) // (address, vector)
#define v_store_block for_isa(v_store_block)   // (address, SATU_BLOCK_VECS vectors): as int8
#define v_sum_lanes for_isa(v_sum_lanes)       // (integers)
#define v_largest_lane for_isa(v_largest_lane) // (integers)
#define v_larger for_isa(v_larger)             // (integers, integers)
#define v_block_dot for_isa(v_block_dot) // (sum, a, w): as v_dot, with the weights as the unsigned side if there is one
#define v_add_pairs for_isa(v_add_pairs) // See sums_nibbles.inc.
#define v_block_sums for_isa(v_block_sums) // (sums, weights, blocks, rows, wide): adds one block's products

// Where sums[r][v] is not simply row r and half v, the set defines SATU_PAIRED_ROWS and these.
#define v_of_rows for_isa(v_of_rows)       // (a word for each row, r): each lane's own
#define v_of_columns for_isa(v_of_columns) // (a word for each column of a half, r): likewise
#define v_row_half for_isa(v_row_half)     // (sums, r, v): row r and half v

// From rows.inc.
#define v_floats for_isa(v_floats)
#define v_power_of_two for_isa(v_power_of_two)

#endif
