// Weights for the kernels of kernels/blocks/narrow.h. They are a flag that says whether the rest is there, each tile's
// satu_narrow_columns, the clipped weights, and the excess.
#include "backends/cpu/weights/blocks.h"
#include "backends/cpu/weights/pack.h"

enum { CLIP_MOST_WORDS = 3 }; // Of excess, from one group.

typedef struct {
  size_t tiles, columns_at, weights_at, excess_at;
} clip_layout;

static clip_layout clip_layout_of(const satu_block_matrix *m) {
  clip_layout layout = {.tiles = satu_round_up(m->rows, SATU_BLOCK) / SATU_NARROW_COLS, .columns_at = SATU_ALIGNMENT};
  layout.weights_at = layout.columns_at + satu_round_up(layout.tiles * sizeof(satu_narrow_columns), SATU_ALIGNMENT);
  layout.excess_at = layout.weights_at + layout.tiles * SATU_NARROW_COLS * m->depth;
  return layout;
}

satu_narrow_product satu_narrow_weights_at(const satu_block_weights *w, size_t col) {
  const clip_layout layout = clip_layout_of(&w->matrix);
  const satu_narrow_columns *columns = (const void *)(w->packed + layout.columns_at);
  return (satu_narrow_product){.depth = w->matrix.depth,
                               .weights = (const int8_t *)w->packed + layout.weights_at + col * w->matrix.depth,
                               .columns = columns + col / SATU_NARROW_COLS,
                               .excess = (const void *)(w->packed + layout.excess_at)};
}

// Moves as much from `rest` to `kept` as is within reach, for one word or the two of a group.
static void clip_to_reach(int8_t *rest, size_t count, int8_t *kept) {
  int32_t above[2] = {SATU_NARROW_REACH, SATU_NARROW_REACH}, below[2] = {SATU_NARROW_REACH, SATU_NARROW_REACH};
  for (size_t i = 0; i < count; i++) {
    const size_t half = i / 2 % 2;
    kept[i] = (int8_t)satu_clamp(rest[i], -below[half], above[half]);
    rest[i] = (int8_t)(rest[i] - kept[i]);
    above[half] -= (int32_t)satu_max(kept[i], 0);
    below[half] += (int32_t)satu_min(kept[i], 0);
  }
}

// Clips a group of the tile's column `c`, whose excess so far is `count` words. Gives the new count.
static size_t clip_group(int8_t *column, size_t group, size_t c, satu_excess *excess, size_t count) {
  int8_t rest[SATU_NARROW_GROUP];
  memcpy(rest, column + group * sizeof rest, sizeof rest);
  clip_to_reach(rest, sizeof rest, column + group * sizeof rest);
  for (size_t word = 0; word < 2; word++)
    for (; satu_read_u32(rest, word) != 0; count++) {
      clip_to_reach(rest + word * SATU_WORD, SATU_WORD, (int8_t *)&excess[count].weights[c]);
      excess[count].offsets[c] = (uint32_t)((2 * group + word) * SATU_NARROW_ROWS * SATU_WORD);
    }
  return count;
}

typedef struct {
  const satu_block_weights *weights;
  const satu_narrow_kernels *kernels;
  clip_layout layout;
  size_t most_excess, *used;
} clip_job;

// `excess` starts as zeros, which add nothing where a column has less of it than another.
static void clip_tile(const clip_job *job, size_t tile, int8_t *weights, satu_narrow_columns *columns,
                      satu_excess *excess, uint32_t *groups) {
  const satu_block_matrix *m = &job->weights->matrix;
  const satu_operand *source = &job->weights->value->operand;
  for (size_t c = 0, col = tile * SATU_NARROW_COLS; c < SATU_NARROW_COLS; c++, col++) {
    int8_t *column = weights + col * m->depth;
    if (col >= m->rows) {
      memset(column, 0, m->depth);
      continue;
    }
    const size_t over = job->kernels->survey((const int8_t *)source->data + col * m->depth, m->depth, column,
                                             &columns->sums[c], groups);
    size_t count = 0;
    for (size_t i = 0; i < over; i++) count = clip_group(column, groups[i], c, excess, count);
    columns->scales[c] = satu_scale(source, col);
    columns->excess_count = (uint32_t)satu_max_size(columns->excess_count, count);
  }
}

static size_t clip_excess_bytes(size_t depth) {
  return depth / SATU_NARROW_GROUP * CLIP_MOST_WORDS * sizeof(satu_excess);
}

static void clip_pack(const void *context, uint8_t *packed, uint8_t *workspace) {
  const clip_job *job = context;
  const size_t work = clip_excess_bytes(job->weights->matrix.depth);
  satu_narrow_columns *columns = (void *)(packed + job->layout.columns_at);
  satu_excess *excess = (void *)(packed + job->layout.excess_at), *own = memset(workspace, 0, work);
  size_t count = 0;
  *packed = false;
  *job->used = 1;
  for (size_t tile = 0; tile < job->layout.tiles; count += columns[tile++].excess_count) {
    columns[tile] = (satu_narrow_columns){.first_excess = (uint32_t)count};
    clip_tile(job, tile, (int8_t *)packed + job->layout.weights_at, &columns[tile], own, (void *)(workspace + work));
    if (count + columns[tile].excess_count > job->most_excess) return;
    memcpy(excess + count, own, columns[tile].excess_count * sizeof *own);
    memset(own, 0, columns[tile].excess_count * sizeof *own);
  }
  *packed = true;
  *job->used = job->layout.excess_at + count * sizeof *excess;
}

satu_status satu_pack_narrow_weights(satu_lowering *l, satu_block_weights *w, satu_error *err) {
  const satu_block_matrix *m = &w->matrix;
  const satu_operand *source = &w->value->operand;
  const size_t groups = m->depth / SATU_NARROW_GROUP;
  size_t used = 0;
  clip_job job = {.weights = w, .kernels = &l->cpu->kernels.narrow, .layout = clip_layout_of(m), .used = &used};
  // With more than two words of excess for every three groups, the kernels that widen bytes are as fast.
  job.most_excess = satu_min_size(job.layout.tiles * groups / 3 * 2, UINT32_MAX);
  const satu_weight_request request = {.key = {source->data,
                                               {SATU_LAYOUT_NARROW, (int64_t)m->rows, (int64_t)m->depth,
                                                (int64_t)(uintptr_t)source->quant.scales, source->quant.count}},
                                       .bytes = job.layout.excess_at + job.most_excess * sizeof(satu_excess),
                                       .work = clip_excess_bytes(m->depth) + groups * sizeof(uint32_t),
                                       .pack = clip_pack,
                                       .context = &job,
                                       .used = &used};
  SATU_TRY(satu_get_packed(l, (int)(w->value - l->partition->graph->values), &request, &w->packed, err));
  if (!*w->packed) w->packed = NULL;
  return SATU_OK;
}
