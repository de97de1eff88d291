// Weights in the order in which the matrix kernel reads them: panels of columns, each [tap][word][column].
#ifndef SATU_BACKENDS_CPU_WEIGHTS_PACK_H
#define SATU_BACKENDS_CPU_WEIGHTS_PACK_H

#include "backends/cpu/cpu.h"

// Element (column, y, x, channel) is at first + column * column_step + y * y_step + x * x_step + channel *
// channel_step.
typedef struct {
  satu_type type; // float32, int8, uint8 or int4.
  int32_t zero;
  const void *zeros; // NULL, or an int64 for each column in place of `zero`. Only uint8 has them.
  size_t height, width, channels;
  ptrdiff_t first, column_step, y_step, x_step, channel_step;
} satu_filter;

static inline int32_t satu_filter_integer(const satu_filter *filter, const void *data, ptrdiff_t index) {
  if (filter->type == SATU_INT4) return satu_read_i4(data, (size_t)index);
  return filter->type == SATU_INT8 ? ((const int8_t *)data)[index] : ((const uint8_t *)data)[index];
}

static inline int32_t satu_column_zero(const satu_filter *filter, size_t column) {
  return filter->zeros ? (int32_t)satu_read_i64(filter->zeros, column) : filter->zero;
}

// Each group's columns are padded to whole vectors. After the weights comes an int32 per padded column: the sum of its
// weights less their zero point.
typedef struct {
  const satu_kernels *kernels;
  satu_filter filter;
  satu_unit unit;
  size_t groups, group_cols, padded_cols, group_panels;
  size_t tap_pixels; // 1, or the filter's width when a whole line of it is one tap.
  size_t taps, words;
} satu_packing;

// What packing takes off a column's stored integers. Pairs of int16 have room for the whole zero point. Four-byte
// products take signed weights, and the row's sum makes up the difference.
static inline int32_t satu_packing_offset(const satu_packing *p, size_t column) {
  return p->kernels->word_integers == 2 ? satu_column_zero(&p->filter, column) : p->filter.type == SATU_UINT8 ? 128 : 0;
}

satu_packing satu_plan_packing(const satu_kernels *kernels, const satu_filter *filter, satu_unit unit, size_t groups,
                               size_t columns, bool whole_lines);

typedef struct {
  size_t group, col, cols; // `col` counts over all groups.
  size_t padded_col;
} satu_panel;

static inline size_t satu_panel_count(const satu_packing *p) { return p->groups * p->group_panels; }

static inline satu_panel satu_panel_at(const satu_packing *p, size_t index) {
  const size_t group = p->groups == 1 ? 0 : index / p->group_panels;
  const size_t col = (index - group * p->group_panels) * p->kernels->panel_cols;
  return (satu_panel){.group = group,
                      .col = group * p->group_cols + col,
                      .cols = satu_min_size(p->group_cols - col, p->kernels->panel_cols),
                      .padded_col = group * p->padded_cols + col};
}

// Panels from `*index` up to `end` as one, as many as make SATU_MAX_PANEL columns. An epilogue needs such rows to fill
// its vectors. Moves the index on.
static inline satu_panel satu_next_panels(const satu_packing *p, size_t *index, size_t end) {
  satu_panel panels = satu_panel_at(p, (*index)++);
  for (; p->groups == 1 && *index < end && panels.cols < SATU_MAX_PANEL; ++*index)
    panels.cols += satu_panel_at(p, *index).cols;
  return panels;
}

static inline size_t satu_column_bytes(const satu_packing *p) { return p->taps * p->words * SATU_WORD; }
static inline size_t satu_sums_offset(const satu_packing *p) {
  return p->groups * p->padded_cols * satu_column_bytes(p);
}
static inline size_t satu_packed_bytes(const satu_packing *p) {
  return satu_sums_offset(p) + p->groups * p->padded_cols * SATU_WORD;
}
size_t satu_packing_work(const satu_packing *p);

// For a job of this many rows to bring in the next panel's weights, as far as a cache line per step allows.
static inline size_t satu_prefetch_step(const satu_kernels *kernels, size_t rows) {
  const size_t steps = kernels->panel_cols * SATU_WORD * kernels->tile_rows;
  return satu_min_size(steps / satu_max_size(rows, 1) + 1, SATU_ALIGNMENT);
}

// A job for dense rows of `words` words, with no bias and no clamp. `kind` is FLOAT or SUMS.
satu_gemm satu_plain_gemm(satu_output_kind kind, size_t rows, size_t words);

// Writes one panel at `weights`, and its sums, for integers, at `sums`.
void satu_pack_panel(const satu_packing *p, const void *data, satu_panel panel, uint8_t *weights, int32_t *sums,
                     uint8_t *workspace);

// Parts of that: weights less their zero point for a set that multiplies int16, and the sums of a panel of one tap.
void satu_widen_weights(const int8_t *stored, size_t count, int32_t zero, int16_t *out);
void satu_sum_columns(const satu_kernels *kernels, const uint8_t *weights, size_t words, size_t cols, int32_t *sums,
                      uint8_t *workspace);

// The key for a filter in the layout `kind`, which `details` tell apart further.
typedef enum {
  SATU_LAYOUT_PANELS,
  SATU_LAYOUT_DEPTHWISE,
  SATU_LAYOUT_PIXEL,
  SATU_LAYOUT_WINOGRAD,
  SATU_LAYOUT_WEIGHT_ONLY,
  SATU_LAYOUT_NARROW,
  SATU_LAYOUT_BLOCKS
} satu_layout_kind;
satu_weight_key satu_filter_key(const satu_filter *filter, const void *data, satu_layout_kind kind,
                                const int64_t details[4]);

// Gets weights from the model's cache, within the session's memory limit. `index` is the constant that they come from.
satu_status satu_get_packed(satu_lowering *l, int index, const satu_weight_request *request, const uint8_t **packed,
                            satu_error *err);

// The same for all panels of a constant.
satu_status satu_get_panels(satu_lowering *l, int value, const satu_packing *packing, const uint8_t **packed,
                            satu_error *err);

#endif
