#include "backends/cpu/weights/pack.h"

static size_t pack_per_word(const satu_kernels *kernels, satu_unit unit) {
  return unit == SATU_UNIT_FLOAT32 ? 1 : unit == SATU_UNIT_BF16 ? 2 : kernels->word_integers;
}

satu_packing satu_plan_packing(const satu_kernels *kernels, const satu_filter *filter, satu_unit unit, size_t groups,
                               size_t columns, bool whole_lines) {
  satu_packing p = {
      .kernels = kernels, .filter = *filter, .unit = unit, .groups = groups, .group_cols = columns / groups};
  p.padded_cols = satu_round_up(p.group_cols, kernels->lanes);
  p.group_panels = satu_ceil_div(p.group_cols, kernels->panel_cols);
  p.tap_pixels = whole_lines && filter->width > 0 ? filter->width : 1;
  p.taps = filter->height * filter->width / p.tap_pixels;
  p.words = satu_ceil_div(p.tap_pixels * filter->channels, pack_per_word(kernels, unit));
  return p;
}

size_t satu_packing_work(const satu_packing *p) { return p->kernels->panel_cols * satu_column_bytes(p); }

void satu_widen_weights(const int8_t *restrict stored, size_t count, int32_t zero, int16_t *restrict out) {
  for (size_t i = 0; i < count; i++) out[i] = (int16_t)(stored[i] - zero);
}

// Converts `count` elements, `step` apart, into what words hold.
static void pack_run(const satu_packing *p, const void *data, ptrdiff_t at, ptrdiff_t step, size_t count,
                     int32_t offset, uint8_t *out) {
  const satu_filter *filter = &p->filter;
  const bool bytes = p->unit == SATU_UNIT_INT8 && p->kernels->word_integers == 4;
  if (step == 1 && (p->unit != SATU_UNIT_INT8 || (bytes && filter->type != SATU_INT4))) {
    const uint8_t *from = (const uint8_t *)data + at * (ptrdiff_t)satu_type_size(filter->type);
    p->kernels->stage[p->unit](&(satu_rows){.rows = 1, .cols = count, .a = from, .out = out}, (uint8_t)offset);
    return;
  }
  if (step == 1 && filter->type == SATU_INT8) {
    satu_widen_weights((const int8_t *)data + at, count, offset, (void *)out);
    return;
  }
  for (size_t i = 0; i < count; i++, at += step) {
    if (p->unit == SATU_UNIT_FLOAT32)
      ((float *)(void *)out)[i] = ((const float *)data)[at];
    else if (p->unit == SATU_UNIT_BF16)
      ((uint16_t *)(void *)out)[i] = satu_float_to_bf16(((const float *)data)[at]);
    else if (bytes)
      out[i] = (uint8_t)(satu_filter_integer(filter, data, at) - offset);
    else
      ((int16_t *)(void *)out)[i] = (int16_t)(satu_filter_integer(filter, data, at) - offset);
  }
}

static void pack_column(const satu_packing *p, const void *data, size_t col, uint8_t *out) {
  const satu_filter *f = &p->filter;
  const size_t pixel_bytes = f->channels * SATU_WORD / pack_per_word(p->kernels, p->unit),
               tap_bytes = p->words * SATU_WORD;
  for (size_t tap = 0; tap < p->taps; tap++, out += tap_bytes) {
    memset(out + tap_bytes - SATU_WORD, 0, SATU_WORD);
    const size_t y = tap * p->tap_pixels / f->width, x = tap * p->tap_pixels % f->width;
    const ptrdiff_t at =
        f->first + (ptrdiff_t)col * f->column_step + (ptrdiff_t)y * f->y_step + (ptrdiff_t)x * f->x_step;
    for (size_t i = 0; i < p->tap_pixels; i++)
      pack_run(p, data, at + (ptrdiff_t)i * f->x_step, f->channel_step, f->channels, satu_packing_offset(p, col),
               out + i * pixel_bytes);
  }
}

// Whether the file already holds each column as the words that the kernel takes.
static bool pack_columns_are_words(const satu_packing *p) {
  const satu_filter *f = &p->filter;
  const bool bytes = p->unit == SATU_UNIT_INT8 && p->kernels->word_integers == 4 && f->type == SATU_INT8;
  return (p->unit == SATU_UNIT_FLOAT32 || (bytes && p->tap_pixels * f->channels % SATU_WORD == 0)) &&
         f->channel_step == 1 && (f->width == 1 || f->x_step == (ptrdiff_t)f->channels) &&
         (f->height == 1 || f->y_step == (ptrdiff_t)(f->width * f->channels));
}

satu_gemm satu_plain_gemm(satu_output_kind kind, size_t rows, size_t words) {
  static const uint32_t zeros[SATU_MAX_PANEL * SATU_COLUMN_VECTORS];
  static const satu_output_stage sums = {.kind = SATU_OUTPUT_STAGE_SUMS}, floats = {.kind = SATU_OUTPUT_STAGE_FLOAT,
                                                                                    .low = -__builtin_inff(),
                                                                                    .high = __builtin_inff()};
  static const size_t tap = 0;
  return (satu_gemm){.rows = rows,
                     .a_stride = words * SATU_WORD,
                     .taps = &tap,
                     .tap_count = words > 0,
                     .words = words,
                     .columns = zeros,
                     .output_stage = kind == SATU_OUTPUT_STAGE_SUMS ? &sums : &floats};
}

// The kernel itself adds the columns up, from a row of ones.
static void pack_multiply_ones(const satu_kernels *kernels, satu_gemm job, uint8_t *ones) {
  for (size_t i = 0; i < job.words; i++)
    ((uint32_t *)(void *)ones)[i] = kernels->word_integers == 4 ? 0x01010101 : 0x00010001;
  job.a = job.prefetch = ones;
  kernels->gemm[SATU_UNIT_INT8](&job);
}

void satu_sum_columns(const satu_kernels *kernels, const uint8_t *weights, size_t words, size_t cols, int32_t *sums,
                      uint8_t *workspace) {
  satu_gemm job = satu_plain_gemm(SATU_OUTPUT_STAGE_SUMS, 1, words);
  job.cols = cols;
  job.out = (uint8_t *)sums;
  job.weights = (const void *)weights;
  pack_multiply_ones(kernels, job, workspace);
}

static void pack_sum_columns(const satu_packing *p, const uint8_t *weights, satu_panel panel, int32_t *sums,
                             uint8_t *workspace) {
  satu_gemm job = satu_plain_gemm(SATU_OUTPUT_STAGE_SUMS, 1, p->taps > 0 ? p->words : 0);
  job.tap_count *= p->taps;
  job.taps = memset(workspace, 0, job.tap_count * sizeof(size_t));
  job.cols = panel.cols;
  job.out = (uint8_t *)sums;
  job.weights = (const void *)weights;
  pack_multiply_ones(p->kernels, job, workspace + job.tap_count * sizeof(size_t));
  const satu_filter *f = &p->filter;
  for (size_t i = 0; i < panel.cols; i++) {
    const int32_t missing = satu_packing_offset(p, panel.col + i) - satu_column_zero(f, panel.col + i);
    sums[i] = (int32_t)((uint32_t)sums[i] + (uint32_t)missing * (uint32_t)(f->height * f->width * f->channels));
  }
}

void satu_pack_panel(const satu_packing *p, const void *data, satu_panel panel, uint8_t *weights, int32_t *sums,
                     uint8_t *workspace) {
  const satu_filter *f = &p->filter;
  const size_t words = p->taps * p->words, width = satu_round_up(panel.cols, p->kernels->lanes) * SATU_WORD;
  const ptrdiff_t element = (ptrdiff_t)satu_type_size(f->type);
  const uint8_t *first = (const uint8_t *)data + (f->first + (ptrdiff_t)panel.col * f->column_step) * element;
  if (width != panel.cols * SATU_WORD) memset(weights, 0, words * width);
  if (p->unit == SATU_UNIT_FLOAT32 && f->column_step == 1) {
    satu_rows rows = {
        .rows = f->channels, .cols = panel.cols, .a_stride = (size_t)(f->channel_step * element), .out_stride = width};
    for (size_t tap = 0; tap < f->height * f->width; tap++) {
      rows.a = first + ((ptrdiff_t)(tap / f->width) * f->y_step + (ptrdiff_t)(tap % f->width) * f->x_step) * element;
      rows.out = weights + tap * f->channels * width;
      p->kernels->stage[SATU_UNIT_FLOAT32](&rows, 0);
    }
    return;
  }
  satu_rows rows = {.rows = panel.cols,
                    .cols = words,
                    .a = first,
                    .out = weights,
                    .a_stride = (size_t)(f->column_step * element),
                    .out_stride = width};
  if (!pack_columns_are_words(p)) {
    rows.a = workspace;
    rows.a_stride = satu_column_bytes(p);
    for (size_t i = 0; i < panel.cols; i++) pack_column(p, data, panel.col + i, workspace + i * rows.a_stride);
  }
  p->kernels->transpose(&rows);
  if (p->unit != SATU_UNIT_INT8) return;
  if (p->kernels->arrange) p->kernels->arrange((void *)weights, p->taps, p->words, width / SATU_WORD);
  pack_sum_columns(p, weights, panel, sums, workspace);
}

satu_weight_key satu_filter_key(const satu_filter *f, const void *data, satu_layout_kind kind,
                                const int64_t details[4]) {
  return (satu_weight_key){data,
                           {kind, f->type, f->zero, (int64_t)f->height, (int64_t)f->width, (int64_t)f->channels,
                            f->first, f->column_step, f->y_step, f->x_step, f->channel_step, details[0], details[1],
                            details[2], details[3], (intptr_t)f->zeros}};
}

satu_status satu_get_packed(satu_lowering *l, int index, const satu_weight_request *request, const uint8_t **packed,
                            satu_error *err) {
  const satu_value *value = &l->partition->graph->values[index];
  satu_allowance *allowance = l->partition->region->allowance;
  if (allowance && (uint64_t)satu_weight_cache_bytes(&l->cpu->cache) + request->bytes > allowance->limit) {
    allowance->passed = true;
    return satu_no_memory(err);
  }
  return satu_weight_cache_get(&l->cpu->cache, value, request, packed, err);
}

typedef struct {
  const satu_packing *packing;
  const void *data;
} pack_source;

static void pack_all_panels(const void *context, uint8_t *packed, uint8_t *workspace) {
  const pack_source *source = context;
  const satu_packing *p = source->packing;
  int32_t *sums = (void *)(packed + satu_sums_offset(p));
  for (size_t i = 0; i < satu_panel_count(p); i++) {
    const satu_panel panel = satu_panel_at(p, i);
    satu_pack_panel(p, source->data, panel, packed + panel.padded_col * satu_column_bytes(p), sums + panel.padded_col,
                    workspace);
  }
}

satu_status satu_get_panels(satu_lowering *l, int value, const satu_packing *p, const uint8_t **packed,
                            satu_error *err) {
  const pack_source source = {p, l->partition->graph->values[value].operand.data};
  const int64_t details[4] = {p->unit, (int64_t)p->groups, (int64_t)p->group_cols, (int64_t)p->tap_pixels};
  const satu_weight_request request = {.key = satu_filter_key(&p->filter, source.data, SATU_LAYOUT_PANELS, details),
                                       .bytes = satu_packed_bytes(p),
                                       .work = satu_packing_work(p),
                                       .pack = pack_all_panels,
                                       .context = &source};
  return satu_get_packed(l, value, &request, packed, err);
}
