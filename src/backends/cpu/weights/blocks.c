#include "backends/cpu/weights/blocks.h"

#include "backends/cpu/weights/pack.h"

// Packing moves four words of four columns at a time, in vectors that every processor has.
typedef uint32_t weights_quad __attribute__((vector_size(16)));
typedef uint16_t weights_octet __attribute__((vector_size(16)));

enum { WEIGHTS_LARGEST_BLOCK = 210 }; // Bytes, of Q6_K.

satu_panel_layout satu_panel_layout_of(const satu_block_weights *w) {
  satu_panel_layout p = {
      .type = w->matrix.type, .cols = 2 * w->kernels->lanes, .blocks = satu_ceil_div(w->matrix.depth, SATU_BLOCK)};
  if (w->scaling == SATU_SCALED_WEIGHTS) p.type = p.type == SATU_INT8 ? SATU_GGML_Q8_0 : SATU_GGML_Q4_0;
  if (w->scaling == SATU_SCALED_WEIGHTS || w->scaling == SATU_SCALED_WHOLE) p.header_bytes = 2 * p.cols * SATU_WORD;
  p.format = satu_block_format_of(p.type);
  p.block_bytes = satu_format_bytes(p.format) * p.cols / (size_t)p.format.blocks;
  p.bytes = p.header_bytes + p.blocks * p.block_bytes;
  return p;
}

// What makes each word of 8-bit weights unsigned, where the kernels want that.
static uint32_t weights_flip(const satu_block_weights *w, satu_type type) {
  return type == SATU_INT8 || type == SATU_GGML_Q8_0 ? 0x01010101U * (uint32_t)w->kernels->byte_offset : 0;
}

static bool weights_have_fifth_bits(satu_type type) { return type == SATU_GGML_Q5_0 || type == SATU_GGML_Q5_1; }

// Moves bit 4k + b of each word to 8b + k, or back. That rotates the five bits of a bit's number, by four exchanges of
// two of them.
static inline weights_quad weights_spread_bits(weights_quad x, bool back) {
  static const uint32_t masks[] = {0x0a0a0a0a, 0x00cc00cc, 0x0000f0f0, 0x0000ff00}, distances[] = {3, 6, 12, 8};
#pragma GCC unroll 4
  for (int step = 0; step < 4; step++) {
    const int i = back ? 3 - step : step;
    const weights_quad differs = (x >> distances[i] ^ x) & masks[i];
    x ^= differs | differs << distances[i];
  }
  return x;
}

// The four words at `offset` in each of four columns, by word.
static inline void weights_transpose(const uint8_t *const from[4], size_t offset, weights_quad words[4]) {
  weights_quad a, b, c, d;
  memcpy(&a, from[0] + offset, sizeof a);
  memcpy(&b, from[1] + offset, sizeof b);
  memcpy(&c, from[2] + offset, sizeof c);
  memcpy(&d, from[3] + offset, sizeof d);
  const weights_quad low[2] = {{a[0], b[0], a[1], b[1]}, {c[0], d[0], c[1], d[1]}};
  const weights_quad high[2] = {{a[2], b[2], a[3], b[3]}, {c[2], d[2], c[3], d[3]}};
  words[0] = (weights_quad){low[0][0], low[0][1], low[1][0], low[1][1]};
  words[1] = (weights_quad){low[0][2], low[0][3], low[1][2], low[1][3]};
  words[2] = (weights_quad){high[0][0], high[0][1], high[1][0], high[1][1]};
  words[3] = (weights_quad){high[0][2], high[0][3], high[1][2], high[1][3]};
}

// Packs `count` stored blocks of four columns, from `col` on. It is compiled for each type.
SATU_SPECIALISED void weights_move_as(const satu_type type, const uint8_t *const stored[4], size_t count, uint32_t flip,
                                      size_t cols, size_t col, uint8_t *to) {
  const satu_block_format f = satu_block_format_of(type);
  const size_t bytes = satu_format_bytes(f), words = (size_t)f.words, field_bytes = (size_t)f.field_bytes;
  const uint8_t *const from[4] = {stored[0], stored[1], stored[2], stored[3]};
  for (size_t at = 0; at < count * bytes; at += bytes, to += cols * bytes) {
    // Rows are too short for the processor to see the streams. The next four follow these.
    for (size_t line = 0; line < 4 * bytes; line += SATU_CACHE_LINE)
      __builtin_prefetch(from[3] + count * bytes + 4 * at + line);
    weights_quad x[4];
    for (size_t next = 0; next < words; next += 4) {
      const size_t word = satu_min_size(next, words - 4); // The last four may overlap those before.
      weights_transpose(from, at + (size_t)f.words_at + word * SATU_WORD, x);
      if (word == 0 && weights_have_fifth_bits(type)) x[0] = weights_spread_bits(x[0], false);
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; i++) {
        x[i] ^= flip;
        memcpy(to + ((word + i) * cols + col) * SATU_WORD, &x[i], sizeof x[i]);
      }
    }
    uint8_t *fields = to + words * cols * SATU_WORD + col * field_bytes;
    for (size_t field = 0; field < (size_t)f.fields && type == SATU_FLOAT16; field += 8) {
      weights_transpose(from, at + field * field_bytes, x);
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; i++) {
        const weights_octet pairs = (weights_octet)x[i];
        const weights_octet apart = {pairs[0], pairs[2], pairs[4], pairs[6], pairs[1], pairs[3], pairs[5], pairs[7]};
        memcpy(fields + (field + 2 * i) * cols * field_bytes, &apart, sizeof apart / 2);
        memcpy(fields + (field + 2 * i + 1) * cols * field_bytes, (const uint8_t *)&apart + 8, sizeof apart / 2);
      }
    }
    for (size_t field = 0; field < (size_t)f.fields && type != SATU_FLOAT16; field++)
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; i++)
        memcpy(fields + (field * cols + i) * field_bytes, from[i] + at + f.fields_at + field * field_bytes,
               field_bytes);
  }
}

static void weights_move(satu_type type, const uint8_t *const stored[4], size_t count, uint32_t flip, size_t cols,
                         size_t col, uint8_t *to) {
#define WEIGHTS_CASE(name, ...) \
  case SATU_##name: weights_move_as(SATU_##name, stored, count, flip, cols, col, to); break;
  switch (type) {
    SATU_INTEGER_FORMATS(WEIGHTS_CASE)
    SATU_HALF_FORMATS(WEIGHTS_CASE)
    default: break;
  }
#undef WEIGHTS_CASE
}

// Writes one block of LiteRT's integers as Q4_0 or Q8_0 has it, with the scale unless SATU_SCALED_WHOLE. Returns the
// sum of the integers.
static int32_t weights_restate_block(const satu_block_weights *w, size_t at, uint8_t *to) {
  enum { HALF = SATU_BLOCK / 2 };
  const uint8_t *data = w->value->operand.data;
  if (w->scaling == SATU_SCALED_WEIGHTS) {
    memcpy(to, (const uint8_t *)w->scales + at / w->matrix.block * sizeof(uint16_t), sizeof(uint16_t));
    to += sizeof(uint16_t);
  }
  int32_t sum = 0;
  if (w->matrix.type == SATU_INT8) {
    memcpy(to, data + at, SATU_BLOCK);
    for (size_t i = 0; i < SATU_BLOCK; i++) sum += (int8_t)data[at + i];
    return sum;
  }
  uint8_t nibbles[SATU_BLOCK]; // Plus 8.
  for (size_t i = 0; i < HALF; i++) {
    nibbles[2 * i] = (data[at / 2 + i] & 15) ^ 8;
    nibbles[2 * i + 1] = (data[at / 2 + i] >> 4) ^ 8;
  }
  for (size_t i = 0; i < HALF; i++) to[i] = (uint8_t)(nibbles[i] | nibbles[HALF + i] << 4);
  for (size_t i = 0; i < SATU_BLOCK; i++) sum += nibbles[i];
  return sum - 8 * SATU_BLOCK;
}

// Four rows from `row` on go through a copy of each block, which LiteRT's types need, and the ends of the matrix.
static void weights_pack_copies(const satu_block_weights *w, const satu_panel_layout *p, size_t row, size_t first_block,
                                uint8_t *panel) {
  const satu_block_matrix *m = &w->matrix;
  const satu_operand *x = &w->value->operand;
  const size_t bytes = satu_format_bytes(p->format), row_bytes = satu_bytes(x) / m->rows, col = row % p->cols;
  const size_t together = (size_t)p->format.blocks, present = satu_min_size(m->rows - satu_min_size(row, m->rows), 4);
  uint8_t copies[4][WEIGHTS_LARGEST_BLOCK] = {0};
  const uint8_t *const from[4] = {copies[0], copies[1], copies[2], copies[3]};
  double sums[4] = {0};
  for (size_t b = first_block; b < p->blocks; b += together) {
    for (size_t i = 0; i < present; i++)
      if (p->header_bytes > 0) {
        const int32_t sum = weights_restate_block(w, (row + i) * m->depth + b * SATU_BLOCK, copies[i]);
        sums[i] += w->scaling == SATU_SCALED_WHOLE ? sum : (double)satu_f16_to_float(satu_read_u16(copies[i], 0)) * sum;
      } else {
        const size_t at = b / together * bytes;
        memcpy(copies[i], (const uint8_t *)x->data + (row + i) * row_bytes + at, satu_min_size(bytes, row_bytes - at));
        if (at + bytes > row_bytes) memset(copies[i] + (row_bytes - at), 0, at + bytes - row_bytes);
      }
    weights_move(p->type, from, 1, weights_flip(w, p->type), p->cols, col,
                 panel + p->header_bytes + b * p->block_bytes);
  }
  const bool whole = w->scaling == SATU_SCALED_WHOLE;
  uint32_t *header = (void *)panel;
  for (size_t i = 0; i < 4 && p->header_bytes > 0; i++) {
    header[col + i] = satu_float_bits(whole && i < present ? satu_scale(x, row + i) : 1);
    header[p->cols + col + i] = whole ? (uint32_t)(int32_t)sums[i] : satu_float_bits((float)sums[i]);
  }
}

typedef struct {
  const satu_block_weights *weights;
  satu_panel_layout layout;
  satu_pool *pool;
  size_t panels, task_panels;
  uint8_t *packed;
} weights_packing;

// The file's pages go as the packed ones come, so the largest matrix is never in memory twice.
static void weights_pack_task(const void *context, size_t task, int thread) {
  const weights_packing *job = context;
  const satu_block_weights *w = job->weights;
  const satu_panel_layout *p = &job->layout;
  const uint8_t *data = w->value->operand.data;
  const size_t rows = w->matrix.rows, row_bytes = satu_bytes(&w->value->operand) / rows;
  const size_t first = task * job->task_panels * p->cols;
  const size_t end = satu_min_size((task + 1) * job->task_panels, job->panels) * p->cols;
  for (size_t row = first; row < end; row += 4) {
    uint8_t *panel = job->packed + row / p->cols * p->bytes;
    const size_t direct = p->header_bytes == 0 && row + 4 <= rows ? w->matrix.depth / SATU_BLOCK : 0;
    if (direct > 0) {
      const uint8_t *at = data + row * row_bytes;
      const uint8_t *const from[4] = {at, at + row_bytes, at + 2 * row_bytes, at + 3 * row_bytes};
      weights_move(p->type, from, direct / (size_t)p->format.blocks, weights_flip(w, p->type), p->cols, row % p->cols,
                   panel);
    }
    if (direct < p->blocks) weights_pack_copies(w, p, row, direct, panel);
  }
  if (first < rows)
    satu_pager_unload(w->value->pager, data + first * row_bytes, (satu_min_size(end, rows) - first) * row_bytes);
}

static void weights_pack(const void *context, uint8_t *packed, uint8_t *workspace) {
  weights_packing job = *(const weights_packing *)context;
  job.packed = packed;
  const size_t tasks = satu_ceil_div(job.panels, job.task_panels);
  if (!job.pool || tasks == 1) {
    for (size_t task = 0; task < tasks; task++) weights_pack_task(&job, task, 0);
    return;
  }
  satu_pool_run(job.pool, tasks, weights_pack_task, &job);
  satu_pool_rest(job.pool);
}

satu_status satu_pack_block_weights(satu_lowering *l, satu_block_weights *w, satu_error *err) {
  enum { TASK_BYTES = 1 << 20 };
  const satu_block_matrix *m = &w->matrix;
  const satu_quant *quant = &w->value->operand.quant;
  const void *scales = w->scaling == SATU_SCALED_WHOLE ? quant->scales : w->scales;
  weights_packing job = {.weights = w, .layout = satu_panel_layout_of(w), .pool = l->partition->pool};
  job.panels = satu_round_up(m->rows, SATU_BLOCK) / job.layout.cols;
  job.task_panels = satu_ceil_div(TASK_BYTES, satu_max_size(job.layout.bytes, 1));
  const satu_weight_request request = {.key = {w->value->operand.data,
                                               {SATU_LAYOUT_BLOCKS, m->type, (int64_t)m->rows, (int64_t)m->depth,
                                                (int64_t)m->block, (int64_t)(uintptr_t)scales, quant->count}},
                                       .bytes = job.panels * job.layout.bytes,
                                       .pack = weights_pack,
                                       .context = &job};
  return satu_get_packed(l, (int)(w->value - l->partition->graph->values), &request, &w->packed, err);
}

// Each block is put together again as it was stored.
void satu_unpack_block_row(const satu_block_weights *w, size_t row, float *out) {
  const satu_panel_layout p = satu_panel_layout_of(w);
  const satu_block_format f = p.format;
  const size_t col = row % p.cols, step = (size_t)f.blocks * SATU_BLOCK, field_bytes = (size_t)f.field_bytes;
  const uint8_t *block = w->packed + row / p.cols * p.bytes;
  for (size_t k = 0; k < w->matrix.depth; k += step, block += (size_t)f.blocks * p.block_bytes) {
    uint8_t stored[WEIGHTS_LARGEST_BLOCK];
    for (size_t i = 0; i < (size_t)f.words; i++) {
      uint32_t word = satu_read_u32(block, i * p.cols + col) ^ weights_flip(w, p.type);
      if (i == 0 && weights_have_fifth_bits(p.type)) word = weights_spread_bits((weights_quad){word}, true)[0];
      memcpy(stored + f.words_at + i * SATU_WORD, &word, sizeof word);
    }
    const uint8_t *fields = block + (size_t)f.words * p.cols * SATU_WORD;
    for (size_t i = 0; i < (size_t)f.fields; i++)
      for (size_t byte = 0; byte < field_bytes; byte++)
        stored[(size_t)f.fields_at + i * field_bytes + byte] = fields[(i * p.cols + col) * field_bytes + byte];
    satu_read_real_weights(p.type, stored, 0, satu_min_size(step, w->matrix.depth - k), out + k);
  }
}
