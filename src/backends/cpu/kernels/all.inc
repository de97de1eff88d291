// Every kernel body, compiled for the current instruction set, and its table. Ends that set's definitions.
#include "backends/cpu/kernels/math.inc"
#include "backends/cpu/kernels/trigonometry.inc"

#include "backends/cpu/kernels/gemm.inc"

#include "backends/cpu/kernels/depthwise.inc"
#include "backends/cpu/kernels/depthwise_pixel.inc"
#include "backends/cpu/kernels/map_bytes.inc"

#include "backends/cpu/kernels/map_bools.inc"
#include "backends/cpu/kernels/map_floats.inc"
#include "backends/cpu/kernels/map_int16.inc"
#include "backends/cpu/kernels/map_int32.inc"
#include "backends/cpu/kernels/rows.inc"
#include "backends/cpu/kernels/stage.inc"
#include "backends/cpu/kernels/window.inc"
#include "backends/cpu/kernels/winograd.inc"
#include "backends/cpu/kernels/winograd_bytes.inc"

#include "backends/cpu/kernels/integer_rows.inc"
#include "backends/cpu/kernels/lstm.inc"
#include "backends/cpu/kernels/norm.inc"
#include "backends/cpu/kernels/resize.inc"

#include "backends/cpu/kernels/arg_max.inc"
#include "backends/cpu/kernels/training.inc"

#include "backends/cpu/kernels/blocks/halves.inc"
#include "backends/cpu/kernels/blocks/product.inc"
#include "backends/cpu/kernels/blocks/rows.inc"

#include "backends/cpu/kernels/attention/tile.inc"

#include "backends/cpu/kernels/attention/cached.inc"
#include "backends/cpu/kernels/attention/few.inc"
#include "backends/cpu/kernels/attention/rotation.inc"
#include "backends/cpu/kernels/attention/whole.inc"

SATU_GEMM(floats, SATU_UNIT_FLOAT32, 1)
SATU_GEMM(integers, SATU_UNIT_INT8, SATU_WORD_INTEGERS)
#ifdef SATU_HAS_BF16
SATU_GEMM(bf16, SATU_UNIT_BF16, 2)
#endif
#ifdef SATU_HAS_DOT_INT16
SATU_GEMM_KERNEL(int16, SATU_UNIT_INT16)
#endif
SATU_DEPTHWISE(depthwise_floats, SATU_UNIT_FLOAT32)
SATU_DEPTHWISE(depthwise_integers, SATU_UNIT_INT8)

static satu_kernels for_isa(table)(void) {
  return (satu_kernels){
      .name = SATU_ISA_NAME,
      .lanes = SATU_LANES,
      .tile_rows = SATU_TILE_ROWS,
      .panel_cols = (size_t)SATU_TILE_VECS * SATU_LANES,
      .word_integers = SATU_WORD_INTEGERS,
      .input_offset = SATU_INPUT_OFFSET,
      .gemm = {for_isa(gemm_floats), for_isa(gemm_integers)},
#ifdef SATU_HAS_DOT_INT16
      .gemm_int16 = for_isa(gemm_int16),
#else // Its products of integers take any int16.
      .gemm_int16 = for_isa(gemm_integers),
#endif
      .requantize_wide = for_isa(requantize_wide),
      .depthwise_floats = for_isa(depthwise_floats),
      .depthwise_integers = for_isa(depthwise_integers),
      .depthwise_pixel = {for_isa(pixel_floats), for_isa(pixel_integers)},
      .stage = {for_isa(stage_floats), for_isa(stage_integers)},
      .copy_bytes = for_isa(copy_bytes),
      .interleave = for_isa(interleave),
      .weave = for_isa(weave),
      .expand_weights = for_isa(expand_weights),
      .transpose = for_isa(transpose),
#define SATU_MAP_ENTRY(kind) [SATU_MAP_##kind] = for_isa(map_##kind),
      .map = {[SATU_MAP_ADD_BYTES] = for_isa(map_add_bytes),
              [SATU_MAP_MUL_BYTES] = for_isa(map_mul_bytes),
              [SATU_MAP_TABLE] = for_isa(map_table),
              [SATU_MAP_QUANTIZE] = for_isa(map_quantize),
              [SATU_MAP_DEQUANTIZE] = for_isa(map_dequantize),
              [SATU_MAP_SQUARED_DIFFERENCE_BYTES] = for_isa(map_squared_difference_bytes),
              [SATU_MAP_DEQUANTIZE_INT16] = for_isa(map_dequantize_int16),
              SATU_BOOL_MAPS(SATU_MAP_ENTRY) SATU_FLOAT_MAPS(SATU_MAP_ENTRY) SATU_INT16_MAPS(SATU_MAP_ENTRY)
                  SATU_INT32_MAPS(SATU_MAP_ENTRY)},
#undef SATU_MAP_ENTRY
      .select = for_isa(select),
      .window = {[SATU_WINDOW_MAX_FLOATS] = for_isa(window_max_floats),
                 [SATU_WINDOW_MIN_FLOATS] = for_isa(window_min_floats),
                 [SATU_WINDOW_SUM_FLOATS] = for_isa(window_sum_floats),
                 [SATU_WINDOW_MAX_BYTES] = for_isa(window_max_bytes),
                 [SATU_WINDOW_AVERAGE_BYTES] = for_isa(window_average_bytes),
                 [SATU_WINDOW_RESCALE_BYTES] = for_isa(window_rescale_bytes),
                 [SATU_WINDOW_MAX_INT16] = for_isa(window_max_int16)},
      .range = for_isa(row_range),
      .quantize_row = for_isa(row_quantize),
      .sum = for_isa(row_sum),
      .sum_short_rows = for_isa(sum_short_rows),
      .softmax = for_isa(row_softmax),
      .largest = for_isa(row_largest),
      .smallest = for_isa(row_smallest),
      .sum_integers = for_isa(sum_integers),
      .softmax_bytes = for_isa(softmax_bytes),
      .softmax_int16 = for_isa(softmax_int16),
      .winograd_input = for_isa(winograd_input),
      .winograd_output = for_isa(winograd_output),
      .exact_input = for_isa(exact_input),
      .exact_output = for_isa(exact_output),
      .combine = for_isa(combine),
      .stretch = for_isa(stretch),
      .stretch_between = for_isa(stretch_between),
      .blend = for_isa(blend),
      .arg_max = for_isa(arg_max),
      .cell_floats = for_isa(cell_floats),
      .cell_integers = for_isa(cell_integers),
      .row_moments = for_isa(row_moments),
      .column_moments = for_isa(column_moments),
      .normalize = for_isa(normalize),
      .attention = {.tile_queries = (size_t)SATU_ATTENTION_VECS * SATU_LANES,
                    .has_int16 = SATU_ATTENDS_INT16,
                    .pack = for_isa(attention_pack),
                    .attend = for_isa(attend),
                    .attend_few = for_isa(attend_few),
                    .merge_few = for_isa(merge_few),
                    .rotate = {for_isa(rotate_halves), for_isa(rotate_neighbours)},
                    .attend_tile = for_isa(attend_tile),
                    .attend_keys = for_isa(attend_keys),
                    .attend_merge = for_isa(attend_merge)},
      .training = {.dense_sums = for_isa(dense_sums),
                   .depthwise_sums = for_isa(depthwise_sums),
                   .tap_sums = for_isa(tap_sums),
                   .update = for_isa(update)},
      .product = for_isa(products),
      .half_product = for_isa(half_products),
      .language = {.quantize_blocks = for_isa(quantize_blocks),
                   .quantize_row = for_isa(quantize_row),
                   .add_bias = for_isa(add_bias),
                   .gate = for_isa(gate),
                   .to_halves = for_isa(to_halves),
                   .lanes = SATU_LANES},
      .peak_loop = {for_isa(peak_loop_floats), for_isa(peak_loop_integers)},
  };
}

#include "simd/end.inc"
