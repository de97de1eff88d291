// The micro-kernels: what each is given, and the table that an instruction set fills. Strides count bytes.
//
// Matrix and depthwise kernels work on 32-bit words, so one body serves every type: a word is one float, two bfloat16,
// or the 2 or 4 integers that the instruction set multiplies and sums at once.
#ifndef SATU_BACKENDS_CPU_KERNELS_KERNELS_H
#define SATU_BACKENDS_CPU_KERNELS_KERNELS_H

#include "backends/backend.h"
#include "backends/cpu/kernels/attention/kernels.h"
#include "backends/cpu/kernels/blocks/kernels.h"
#include "backends/cpu/kernels/blocks/narrow.h"
#include "backends/cpu/kernels/training.h"
#include "ops/binary/binary.h"
#include "ops/nn/dynamic_range.h"
#include "ops/nn/softmax.h"
#include "simd/rescaling.h"
#include "simd/word.h"

#define SATU_MAX_LANES 16
#define SATU_MAX_PANEL 64 // Columns.
#define SATU_SLACK 256    // Bytes after a staging buffer that kernels may read and write.

// Products of int16 by int16. It is the matrix kernel's own, and no step counts against its peak.
#define SATU_UNIT_INT16 ((satu_unit)SATU_UNIT_COUNT)

// For satu_rescale(bias + the rest), where the rest stays within +-`reach`. Its start does not include the bias.
satu_rescaling satu_rescaling_of(satu_multiplier multiplier, int32_t bias, int64_t reach);

// How sums become outputs.
typedef enum {
  SATU_OUTPUT_STAGE_FLOAT, // Add the residual, if any, and clamp.
  SATU_OUTPUT_STAGE_RELU, // Rescale to bytes whose zero point is 0, saturate, and nothing else: no sign, no left shift.
  SATU_OUTPUT_STAGE_BYTES,   // Rescale to bytes, in full.
  SATU_OUTPUT_STAGE_DYNAMIC, // Integer sums to floats, by the row's and the column's scale; then as FLOAT.
  SATU_OUTPUT_STAGE_SUMS,    // The int32 sums themselves.
  // As RELU and BYTES, with columns from satu_set_float_rescaling.
  SATU_OUTPUT_STAGE_RELU_IN_FLOATS,
  SATU_OUTPUT_STAGE_BYTES_IN_FLOATS,
} satu_output_kind;

static inline bool satu_requantizes_in_floats(satu_output_kind kind) {
  return kind >= SATU_OUTPUT_STAGE_RELU_IN_FLOATS;
}

// Results are made as unsigned bytes: int8 is shifted up by 128, which flips its top bit. int16 is made as it is.
typedef struct {
  int32_t zero, low, high;
  uint8_t flip;
} satu_byte_range;

typedef struct {
  satu_output_kind kind;
  float low, high;
  satu_byte_range bytes;
  bool shifts_left; // Some column's multiplier is 1 or more.
} satu_output_stage;

// Rows are pixels, which come in lines: after the last of a line, both sides move on by an extra `skip`.
typedef struct {
  size_t rows, cols; // At most a panel of columns.
  const uint8_t *a;
  uint8_t *out;
  size_t a_stride, out_stride;
  size_t line, position; // Pixels per line, and where in its line the first is.
  ptrdiff_t a_skip, out_skip;
  const size_t *taps; // A row's operands are `words` words at each of these offsets from it.
  size_t tap_count, words;
  const uint32_t *weights; // [tap][word][cols rounded up to whole vectors], then through satu_kernels.arrange
  const uint32_t *columns;
  // NULL, or for one row of bytes the columns of one vector that rescale them all. `columns` are then only the starts.
  const uint32_t *common;
  const satu_output_stage *output_stage;
  const uint8_t *residual; // Floats, or NULL.
  size_t residual_stride;
  const int32_t *row_terms;    // NULL, or a vector per row to subtract from its integer sums.
  const int32_t *term_factors; // NULL, or by what each column first multiplies that.
  const satu_row_quant *row_quant;
  size_t row_quant_step;   // 0 if one serves all rows.
  const uint8_t *prefetch; // Moves on by the step with each word of each tile.
  size_t prefetch_step;
} satu_gemm;

// One line of outputs. Pixels of the input rows are `cols` words, rounded up to whole vectors. A row may be read
// SATU_DEPTHWISE_TILE - 1 outputs past its end.
#define SATU_DEPTHWISE_TILE 8
typedef struct {
  size_t width, cols;
  const uint8_t *const *rows;
  size_t row_count;
  size_t kernel, stride, dilation; // Along the line.
  const uint32_t *weights;         // [vector of columns][row][kernel][lanes]
  const uint32_t *columns;
  const satu_output_stage *output_stage;
  const satu_row_quant *row_quant;
  uint8_t *out;
  size_t out_stride;
} satu_depthwise;

// An element-wise operation. Those that take `b` come first in each group.
typedef enum {
  SATU_MAP_ADD,
  SATU_MAP_SUB,
  SATU_MAP_SUB_FROM,
  SATU_MAP_MUL,
  SATU_MAP_DIV,
  SATU_MAP_DIV_INTO,
  SATU_MAP_MAX,
  SATU_MAP_MIN,
  SATU_MAP_SQUARED_DIFFERENCE,
  SATU_MAP_PRELU,
  SATU_MAP_ATAN2,
  SATU_MAP_MASK, // a where b lies strictly between the bounds, else 0.
  SATU_MAP_CLAMP,
  SATU_MAP_LEAKY_RELU,
  SATU_MAP_HARD_SWISH,
  SATU_MAP_SWISH,
  SATU_MAP_LOGISTIC,
  SATU_MAP_TANH,
  SATU_MAP_GELU,
  SATU_MAP_GELU_TANH,
  SATU_MAP_LOG,
  SATU_MAP_EXP,
  SATU_MAP_SQUARE,
  SATU_MAP_CUBE,
  SATU_MAP_SQRT,
  SATU_MAP_RSQRT,
  SATU_MAP_ABS,
  SATU_MAP_NEG,
  SATU_MAP_SIN,
  SATU_MAP_COS,
  SATU_MAP_FLOOR,
  SATU_MAP_CEIL,
  SATU_MAP_ROUND,
  SATU_MAP_ADD_INT32, // These four wrap.
  SATU_MAP_SUB_INT32,
  SATU_MAP_SUB_FROM_INT32,
  SATU_MAP_MUL_INT32,
  SATU_MAP_MAX_INT32,
  SATU_MAP_MIN_INT32,
  SATU_MAP_FLOAT_TO_INT32, // These five are casts.
  SATU_MAP_INT32_TO_FLOAT,
  SATU_MAP_UINT8_TO_FLOAT,
  SATU_MAP_BOOL_TO_FLOAT,
  SATU_MAP_BOOL_TO_INT32,
  SATU_MAP_BUCKETIZE,
  SATU_MAP_ADD_BYTES,
  SATU_MAP_MUL_BYTES,
  SATU_MAP_SQUARED_DIFFERENCE_BYTES,
  SATU_MAP_TABLE,
  SATU_MAP_QUANTIZE,
  SATU_MAP_DEQUANTIZE,
  SATU_MAP_ADD_INT16, // The inputs of these three have the zero point 0.
  SATU_MAP_MUL_INT16,
  SATU_MAP_RESCALE_INT16,
  SATU_MAP_TABLE_INT16,
  SATU_MAP_QUANTIZE_INT16,
  SATU_MAP_DEQUANTIZE_INT16,
  SATU_MAP_COMPARE_FLOATS, // These four make bools.
  SATU_MAP_COMPARE_INT32,
  SATU_MAP_AND,
  SATU_MAP_OR,
  SATU_MAP_COUNT
} satu_map_kind;

typedef struct {
  satu_map_kind kind;
  float low, high;
  float scalar;          // The slope of LEAKY_RELU; the scale of QUANTIZE and DEQUANTIZE.
  satu_byte_range bytes; // Of the output. A table uses only the flip.
  bool is_signed;        // The byte inputs.
  int32_t a_zero, b_zero;
  int32_t left_shift; // Of both inputs of a sum or difference, before they are rescaled.
  satu_rescaling rescale_a, rescale_b, rescale_out;
  bool halves_a, halves_b; // That input's multiplier is exactly 1/2, and it has been shifted left.
  // ADD_BYTES first tries a * a_factor + b * b_factor + offset in fixed point. That is exact unless its fraction is
  // below `doubt`.
  struct {
    int32_t a_factor, b_factor, offset, fraction_bits;
    uint32_t doubt;
  } estimate;
  int32_t a_sign, b_sign; // -1 makes it a subtraction.
  const uint8_t *table;
  const satu_lut16 *knots;
  uint32_t relation;       // Of a comparison.
  const float *boundaries; // Of BUCKETIZE.
  size_t boundary_count;
} satu_map;

// `out` may be `a` or `b`.
typedef struct {
  size_t rows, cols;
  const uint8_t *a, *b;
  uint8_t *out;
  size_t a_stride, b_stride, out_stride;
  bool b_scalar; // One element serves a whole row.
} satu_rows;

typedef void satu_map_fn(const satu_map *map, const satu_rows *rows);

// `count` windows of `height` x `width` pixels, `step` apart, each giving one output pixel.
typedef struct {
  size_t count, step, out_stride;
  size_t height, width, cols;
  const uint8_t *in;
  size_t line_stride, pixel_stride;
  uint8_t *out;
  float scale, low, high;
  satu_byte_range bytes; // Its flip also applies to the input.
  satu_rescaling rescale;
} satu_window;

typedef enum {
  SATU_WINDOW_MAX_FLOATS,
  SATU_WINDOW_MIN_FLOATS,
  SATU_WINDOW_SUM_FLOATS, // Times `scale`.
  SATU_WINDOW_MAX_BYTES,
  SATU_WINDOW_AVERAGE_BYTES, // Of at most SATU_MAX_AVERAGED pixels, as pools round it. `bytes.zero` is the flip.
  SATU_WINDOW_RESCALE_BYTES, // The sum of the unsigned bytes, through `rescale`.
  SATU_WINDOW_MAX_INT16,
  SATU_WINDOW_COUNT
} satu_window_kind;
#define SATU_MAX_AVERAGED 8192

// The softmax kernel subtracts the largest input before it scales, so its factor must be positive and finite.
static inline bool satu_softmax_takes_beta(float beta) { return beta > 1e-30F && beta < 1e30F; }

// A byte can differ from its row's largest in only 256 ways, so its exponential comes from a table. Most of that is
// zero.
typedef struct {
  const satu_softmax_params *params;
  uint8_t in_flip, out_flip;
  int32_t exponentials[256];           // By the distance below the largest.
  uint8_t terms[3][256];               // What each adds to its row's sum, lowest byte first.
  size_t terms_length, outputs_length; // From these distances on, a term is zero, and so is an output.
} satu_byte_softmax;

#define SATU_SHORT_ROW 256
#define SATU_MAX_INTEGER_ROW 32768 // Sums of so many int16 fit in 31 bits.

// Sums that need more than 32 bits, on their way to int16 by satu_rescale_wide: floor(sum * factor + 1/2), in doubles.
// Each is its column's start plus its parts, which are int32. Parts, starts and factors are read in whole vectors.
typedef struct {
  size_t rows, cols, parts;
  const uint8_t *sums;
  size_t stride, part_stride;
  bool split; // Every other part, from the first, comes from the high bytes of an operand and counts 256 times.
  const double *starts, *factors;
  size_t column_step; // 0 if one vector of each serves all columns, else 1.
  satu_byte_range range;
  uint8_t *out;
  size_t out_stride;
} satu_wide_sums;

// A Winograd transform along one axis, at the points 0, +-p for each pair, and infinity. `size` 1 changes nothing.
#define SATU_MAX_PAIRS 4
#define SATU_MAX_POINTS (2 * SATU_MAX_PAIRS + 2)
#define SATU_MAX_TILE_POINTS 48
typedef struct {
  int size, outputs;
  float point[SATU_MAX_PAIRS];
  float others[SATU_MAX_PAIRS][SATU_MAX_PAIRS]; // Coefficients of the product of (t - q^2) over the other pairs.
  float all[SATU_MAX_PAIRS];                    // The same over all pairs. Leading ones are left out.
  float power[SATU_MAX_POINTS][SATU_MAX_PAIRS];
  float gain[SATU_MAX_PAIRS]; // The square of the largest power by which a pair's points reach an output.
} satu_transform;

// Every point of a tile mixes all of the tile's inputs, so its rounding error reaches outputs that do not depend on
// them. An output is off by 2^-24 times the norm of the points, weighted by their gains, and by up to ten times that
// since each point is a long sum. While that norm is at most this many times the norm of the smallest output pixel,
// every pixel is so right to about 1e-4 of its own size. Tiles of real pictures stay below that ratio.
#define SATU_WINOGRAD_SPREAD 256

// One tile. Its points lie `point_stride` apart, and hold whole vectors of columns.
typedef struct {
  const satu_transform *y, *x;
  size_t cols;
  uint8_t *points;
  size_t point_stride;
  uint8_t *image; // Where the tile's pixel (top, left) is.
  size_t line_stride, pixel_stride;
  int top, bottom, left, right; // The part of the tile that lies inside the image.
  const uint32_t *columns;      // These two are for the output only.
  const satu_output_stage *output_stage;
} satu_winograd_tile;

// A tile of the exact form for bytes, which makes 2x2 outputs from 4x4 inputs. Its 16 points lie `point_stride` apart.
typedef struct {
  size_t cols; // Whole vectors of int16 for the input, and at most a panel for the output.
  uint8_t *points;
  size_t point_stride;
  const uint8_t *in[16];
  uint8_t flip; // Makes an input an unsigned byte,
  int32_t zero; // whose zero point is this.
  uint8_t *out[4];
  const uint32_t *columns;
  const satu_output_stage *output_stage;
} satu_exact_tile;

// Bilinear resizing. Stretched lines hold a word per element, floats or 1024ths, and need SATU_SLACK.
typedef union {
  float real;
  uint32_t fixed; // In 1024ths.
} satu_resize_weight;

typedef struct {
  size_t low, high;          // Elements from the start of the line.
  satu_resize_weight weight; // Of `high`.
} satu_resize_tap;

typedef struct {
  satu_type type;
  size_t width, channels;
  const satu_resize_tap *taps;
  const uint8_t *in, *end; // Anything before the end may be read.
  uint32_t *out;
} satu_stretch;

typedef struct {
  satu_type type;
  size_t count;
  const uint32_t *low, *high;
  satu_resize_weight weight;
  uint8_t *out;
} satu_blend;

// For each of `count` outputs, the position of the first smallest of `length` floats or unsigned bytes.
#define SATU_MAX_CANDIDATES (1 << 24)
typedef struct {
  size_t count, length;
  bool floats;
  bool along; // Candidates are neighbours and outputs `stride` apart. Otherwise the reverse.
  size_t stride;
  uint32_t flip;           // Applied to each word first.
  const uint8_t *in, *end; // Anything before the end may be read.
  uint8_t *out;
  size_t out_element; // 4 or 8.
} satu_arg_max;

// One step of one sequence of an LSTM. Sums are [input, forget, cell and output gate][count].
typedef struct {
  size_t count;
  bool coupled; // The input gate's sums do not count.
  const uint32_t *sums;
  void *cell, *hidden; // Floats, or int16 and int8.
  float clip;

  // For integers, whose `sums` are those of the input alone.
  const uint32_t *recurrent_sums;
  satu_rescaling input[4], recurrent[4], hidden_rescaling;
  int32_t cell_bits, cell_low, cell_high, hidden_zero;
} satu_cell;

// (x - centre) * scale * gain + shift, clamped.
typedef struct {
  float common;
  const float *per_column; // In its place, unless NULL.
} satu_norm_term;

typedef struct {
  satu_norm_term centre, gain, shift;
  float scale, low, high;
} satu_norm;

typedef struct {
  const char *name;
  size_t lanes, tile_rows, panel_cols;
  size_t word_integers; // 4: bytes by signed bytes. 2: int16 by int16.
  // Integer products take an int8 input plus this: 128 makes it an unsigned byte, and 0 leaves it signed.
  uint8_t input_offset;
  bool rescales_in_floats; // Its matrix and depthwise kernels take the two output stages in floats.
  // NULL, or puts integer weights into the order that the matrix kernel reads, in place. In the neon sets,
  // `interleave` makes the rows of the depthwise kernel in that order too.
  void (*arrange)(uint32_t *weights, size_t taps, size_t words, size_t padded_cols);

  void (*gemm[SATU_UNIT_COUNT])(const satu_gemm *job); // NULL for a unit that the set lacks.
  // With SATU_OUTPUT_STAGE_SUMS only, and zeros for columns. `arrange_int16` is its `arrange`.
  void (*gemm_int16)(const satu_gemm *job);
  void (*arrange_int16)(uint32_t *weights, size_t taps, size_t words, size_t padded_cols);
  void (*requantize_wide)(const satu_wide_sums *job);
  void (*depthwise_floats)(const satu_depthwise *job);
  void (*depthwise_integers)(const satu_depthwise *job);
  // One row, from `tap_count` pixels that lie `a_stride` apart and need SATU_SLACK. They hold floats or unsigned bytes,
  // and each weight is a word: a float or an int32.
  void (*depthwise_pixel[SATU_UNIT_COUNT])(const satu_gemm *job);

  // Copies into the form that the matrix kernels read. `flip` is for bytes.
  void (*stage[SATU_UNIT_COUNT])(const satu_rows *rows, uint8_t flip);
  void (*copy_bytes)(const satu_rows *rows, uint8_t flip);
  // Makes `count` words, each of the bytes at one position of `word_integers` rows. Needs SATU_SLACK on all.
  void (*interleave)(const uint8_t *const *rows, size_t count, uint8_t *words);
  // Makes a row of words, in whole vectors, from each `per_word` rows of int8 or int16, less `offset`.
  void (*weave)(const satu_rows *rows, satu_type type, size_t per_word, int32_t offset);
  // Makes floats of a panel of [depth][cols] integers, with a scale for each column. `cols` is whole vectors.
  void (*expand_weights)(const int8_t *stored, const float *scales, size_t depth, size_t cols, float *out);
  // out[c][r] = a[r][c], for words.
  void (*transpose)(const satu_rows *rows);

  satu_map_fn *map[SATU_MAP_COUNT];
  // Of `count` elements of `size` bytes, which is 1, 2, 4 or 8. `out` may be `yes` or `no`.
  void (*select)(const uint8_t *conditions, const uint8_t *yes, const uint8_t *no, size_t count, size_t size,
                 uint8_t *out);
  void (*window[SATU_WINDOW_COUNT])(const satu_window *job);

  // Over the floats of one row. The range includes 0, and one end is NaN or infinite if a value is.
  void (*range)(const float *x, size_t count, float *low, float *high);
  void (*quantize_row)(const float *x, size_t count, satu_row_quant quant, uint8_t *out); // Plus the offset.
  float (*sum)(const float *x, size_t count);
  // The sum of each of several rows of up to SATU_SHORT_ROW floats, or of their squares, times `scale`. The sums have
  // no gaps, and a row's does not depend on its place.
  void (*sum_short_rows)(const satu_rows *rows, bool squares, float scale);
  void (*softmax)(const float *x, size_t count, float beta, float *out);
  float (*largest)(const float *x, size_t count);
  float (*smallest)(const float *x, size_t count);

  // Over rows of up to SATU_MAX_INTEGER_ROW int8, uint8 or int16.
  int32_t (*sum_integers)(const uint8_t *x, size_t count, satu_type type);
  void (*softmax_bytes)(const satu_byte_softmax *tables, const satu_rows *rows);
  void (*softmax_int16)(const satu_softmax_params *params, const satu_rows *rows);

  void (*winograd_input)(const satu_winograd_tile *tile);
  bool (*winograd_output)(const satu_winograd_tile *tile); // False if the tile must be computed directly instead.
  void (*exact_input)(const satu_exact_tile *tile);
  void (*exact_output)(const satu_exact_tile *tile);
  // out = the sum of factors[i] * (the `length` floats at in + i * stride). `length` is whole vectors.
  void (*combine)(const float *factors, size_t count, const uint8_t *in, size_t stride, size_t length, float *out);

  void (*stretch)(const satu_stretch *job);
  // For uint8 with `real` weights: makes whole results, `down` of the way from `in` to `below`.
  void (*stretch_between)(const satu_stretch *job, const uint8_t *below, float down);
  void (*blend)(const satu_blend *job);
  void (*arg_max)(const satu_arg_max *job);
  void (*cell_floats)(const satu_cell *job);
  void (*cell_integers)(const satu_cell *job);
  // The sums of x - centre and of its square.
  void (*row_moments)(const float *x, size_t count, float centre, float *sum, float *squares);
  void (*column_moments)(const satu_rows *rows, const float *centres, float *sums, float *squares);
  void (*normalize)(const satu_norm *norm, const satu_rows *rows);

  satu_attention_kernels attention;
  satu_training_kernels training;
  satu_product_kernels product, half_product; // With weights in blocks.
  satu_narrow_kernels narrow;
  satu_language_kernels language;

  // Does independent multiply-adds `rounds` times over, and returns how many.
  uint64_t (*peak_loop[SATU_UNIT_COUNT])(size_t rounds);
} satu_kernels;

// The best set for these satu_cpu_features.
void satu_choose_kernels(unsigned features, satu_kernels *kernels);

void satu_kernels_portable(satu_kernels *kernels);
void satu_kernels_wasm(satu_kernels *kernels);
void satu_kernels_avx2(satu_kernels *kernels);
void satu_kernels_avxvnni(satu_kernels *kernels);
void satu_kernels_avx512(satu_kernels *kernels);
void satu_kernels_add_vbmi(satu_kernels *kernels);
void satu_kernels_add_bf16(satu_kernels *kernels);

// The others build on neon, and i8mm on dotprod.
void satu_kernels_neon(satu_kernels *kernels);
void satu_kernels_take_signed_bytes(satu_kernels *kernels); // What the next two share.
void satu_kernels_add_a72(satu_kernels *kernels);
void satu_kernels_add_dotprod(satu_kernels *kernels);
void satu_kernels_add_i8mm(satu_kernels *kernels);

#endif
