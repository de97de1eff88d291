// A task takes ROUNDER_LANES rows and transposes them, so that every loop runs across rows, which are independent.
#include "quantize/rounding.h"

#include <math.h>

#include "files/language/weights.h"

enum { ROUNDER_LANES = 64, ROUNDER_PANEL = 32 };
#define ROUNDER_EACH(lane) for (size_t lane = 0; (lane) < ROUNDER_LANES; (lane)++) // NOLINT(bugprone-macro-parentheses)

typedef struct {
  float at[ROUNDER_LANES];
} rounder_column;

typedef struct {
  double error, power;
} rounder_loss;

typedef struct {
  const satu_weight_matrix *matrix;
  const satu_weight_grid *grid;
  const satu_moments *moments;
  const satu_calculator *calculator;
  satu_rounded_weights *result;
  int64_t *zero_points;
  float low, high;         // The integers.
  size_t *offsets;         // By position: where its weight lies from the start of a row.
  rounder_column *scratch; // Two matrices for each thread.
  rounder_loss *losses;    // By task.
} rounder_job;

typedef struct {
  const rounder_job *job;
  size_t first, count;     // Rows.
  rounder_column *errors;  // The weights, and once a position is rounded, what it lacks of them.
  rounder_column *targets; // The weights, plus what each position makes up for.
  rounder_column scale, zero;
  rounder_loss loss;
} rounder_task;

static float rounder_importance(const rounder_job *job, size_t position) {
  return job->moments->weights ? job->moments->weights[position] : 1;
}

static size_t rounder_column_of(const rounder_job *job, size_t position) {
  return job->moments->order ? job->moments->order[position] : position;
}

static size_t rounder_index(const rounder_job *job, size_t row, size_t position) {
  return row * (job->matrix->depthwise ? 1 : job->matrix->depth) + job->offsets[position];
}

static inline float rounder_level(float x, float low, float high) {
  const float shift = 0x1.8p23F; // Floats of this size are integers.
  x = x < low ? low : x;
  x = x > high ? high : x;
  return (x + shift) - shift;
}

// ---- Scales ----

// A block's scale is a float16. XNNPACK keeps only the 8 bits of it that a bfloat16 has.
static float rounder_storable(const rounder_job *job, float scale) {
  if (job->grid->block == 0) return fmaxf(scale, 0x1p-40F);
  if (job->grid->type == SATU_INT4) scale = satu_bf16_to_float(satu_float_to_bf16(scale));
  return copysignf(satu_f16_to_float(satu_float_to_f16(fminf(fmaxf(fabsf(scale), 0x1p-24F), 65280))), scale);
}

static rounder_column rounder_try(const rounder_task *t, size_t begin, size_t end, const rounder_column *scale) {
  rounder_column inverse, error = {0};
  const float low = t->job->low, high = t->job->high;
  ROUNDER_EACH(lane) inverse.at[lane] = 1 / scale->at[lane];
  for (size_t k = begin; k < end; k++) {
    const float importance = rounder_importance(t->job, k);
    ROUNDER_EACH(lane) {
      const float steps = t->targets[k].at[lane] * inverse.at[lane], miss = steps - rounder_level(steps, low, high);
      error.at[lane] += importance * miss * miss;
    }
  }
  ROUNDER_EACH(lane) error.at[lane] *= scale->at[lane] * scale->at[lane];
  return error;
}

// With four bits, clipping the largest weights pays, and so does a scale that happens to fit a block's few values.
static void rounder_search(rounder_task *t, size_t begin, size_t end) {
  const bool blocks = t->job->grid->block > 0;
  const rounder_column whole = t->scale;
  rounder_column least = rounder_try(t, begin, end, &whole), tried;
  for (int step = 0; step < (blocks ? 14 : 20); step++) {
    const float factor = blocks ? 1.135F - 0.03F * (float)step : powf(0.95F, (float)step + 1);
    ROUNDER_EACH(lane) tried.at[lane] = rounder_storable(t->job, whole.at[lane] * factor);
    const rounder_column error = rounder_try(t, begin, end, &tried);
    ROUNDER_EACH(lane) {
      if (!(error.at[lane] < least.at[lane])) continue;
      least.at[lane] = error.at[lane];
      t->scale.at[lane] = tried.at[lane];
    }
  }
}

static void rounder_choose_scales(rounder_task *t, size_t begin, size_t end) {
  const rounder_job *job = t->job;
  const satu_weight_grid *grid = job->grid;
  rounder_column low = {0}, high = {0};
  for (const rounder_column *x = t->targets + begin; x < t->targets + end; x++) ROUNDER_EACH(lane) {
      low.at[lane] = x->at[lane] < low.at[lane] ? x->at[lane] : low.at[lane];
      high.at[lane] = x->at[lane] > high.at[lane] ? x->at[lane] : high.at[lane];
    }
  ROUNDER_EACH(lane) {
    const float below = -low.at[lane], above = high.at[lane];
    float scale = grid->type == SATU_UINT8       ? (above + below) / job->high
                  : grid->type == SATU_GGML_Q4_0 ? (above > below ? above : -below) / job->low // It has a sign.
                                                 : fmaxf(above / job->high, below / -job->low);
    if (scale == 0) scale = 0x1p-20F;
    if (grid->least_scales && lane < t->count) scale = fmaxf(scale, grid->least_scales[t->first + lane]);
    t->scale.at[lane] = rounder_storable(job, scale);
    t->zero.at[lane] = grid->type == SATU_UINT8 ? roundf(below / t->scale.at[lane]) : 0;
  }
  if (job->high < 8) rounder_search(t, begin, end);
  const size_t blocks = grid->block ? job->matrix->depth / grid->block : 1;
  const size_t block = grid->block ? rounder_column_of(job, begin) / grid->block : 0;
  for (size_t lane = 0; lane < t->count; lane++) {
    const size_t index = (t->first + lane) * blocks + block;
    job->result->scales[index] = t->scale.at[lane];
    if (job->zero_points) job->zero_points[index] = (int64_t)t->zero.at[lane];
    if (satu_is_ggml(grid->type))
      memcpy((uint8_t *)job->result->operand.data + index * satu_ggml_block_bytes(grid->type),
             &(uint16_t){satu_float_to_f16(t->scale.at[lane])}, sizeof(uint16_t));
  }
}

// ---- Integers ----

static void rounder_store(const satu_operand *x, size_t index, int level) {
  uint8_t *data = (uint8_t *)x->data;
  if (satu_is_ggml(x->type)) {
    data += index / SATU_GGML_BLOCK * satu_ggml_block_bytes(x->type) + sizeof(uint16_t);
    index %= SATU_GGML_BLOCK;
  }
  switch (x->type) {
    case SATU_GGML_Q4_0: data[index % 16] |= (uint8_t)((level + 8) << (index / 16 * 4)); break;
    case SATU_INT4: data[index / 2] |= (uint8_t)((level & 15) << (index % 2 * 4)); break;
    case SATU_INT16: ((int16_t *)(void *)data)[index] = (int16_t)level; break;
    default: data[index] = (uint8_t)level;
  }
}

static void rounder_round_position(rounder_task *t, size_t k) {
  const rounder_job *job = t->job;
  const float low = job->low, high = job->high;
  const rounder_column target = t->targets[k], scale = t->scale, zero = t->zero;
  rounder_column level, error = t->errors[k], miss;
  ROUNDER_EACH(lane) {
    level.at[lane] = rounder_level(target.at[lane] / scale.at[lane] + zero.at[lane], low, high);
    const float real = (level.at[lane] - zero.at[lane]) * scale.at[lane];
    miss.at[lane] = target.at[lane] - real;
    error.at[lane] -= real;
  }
  float missed = 0, power = 0;
  for (size_t lane = 0; lane < t->count; lane++) {
    rounder_store(&job->result->operand, rounder_index(job, t->first + lane, k), (int)level.at[lane]);
    missed += miss.at[lane] * miss.at[lane];
    power += t->errors[k].at[lane] * t->errors[k].at[lane];
  }
  t->errors[k] = error;
  t->loss.error += (double)missed * rounder_importance(job, k);
  t->loss.power += (double)power * (job->moments->powers ? job->moments->powers[k] : 1);
}

// Positions from `begin` to `end` take up their shares of the errors from there to `last`, all in one group.
static void rounder_feed_back(rounder_task *t, size_t begin, size_t end, size_t last) {
  const satu_moments *m = t->job->moments;
  if (!m->products || end == last) return;
  satu_add_outer_products(t->job->calculator,
                          &(satu_outer_products){.rows = end - begin,
                                                 .cols = ROUNDER_LANES,
                                                 .depth = last - end,
                                                 .a = m->products + end * m->stride + begin % m->group,
                                                 .b = t->errors[end].at,
                                                 .sums = t->targets[begin].at,
                                                 .a_stride = m->stride,
                                                 .b_stride = ROUNDER_LANES,
                                                 .sums_stride = ROUNDER_LANES});
}

static void rounder_round_group(rounder_task *t, size_t first, size_t last) {
  const size_t block = t->job->grid->block, panel = block ? block : ROUNDER_PANEL;
  for (size_t end = last; end > first;) {
    const size_t begin = first + (end - 1 - first) / panel * panel;
    rounder_feed_back(t, begin, end, last);
    if (block) rounder_choose_scales(t, begin, end);
    for (size_t k = end; k-- > begin;) {
      rounder_feed_back(t, k, k + 1, end);
      rounder_round_position(t, k);
    }
    end = begin;
  }
}

// In a grouped convolution, each group of rows has its own part of the means.
static void rounder_find_drifts(const rounder_task *t) {
  const satu_weight_matrix *matrix = t->job->matrix;
  const satu_moments *m = t->job->moments;
  for (size_t lane = 0; lane < t->count && m->rows > 0; lane++) {
    const size_t row = t->first + lane, group = row / (matrix->rows / (m->width / matrix->depth));
    double drift = 0;
    for (size_t k = 0; k < matrix->depth; k++)
      drift += t->errors[k].at[lane] * m->sums[group * matrix->depth + rounder_column_of(t->job, k)];
    t->job->result->drifts[row] = (float)(drift / (double)m->rows);
  }
}

static void rounder_run(const void *context, size_t index, int thread) {
  const rounder_job *job = context;
  const size_t depth = job->matrix->depth, group = job->moments->products ? job->moments->group : depth;
  rounder_task t = {.job = job, .first = index * ROUNDER_LANES, .errors = job->scratch + 2 * depth * (size_t)thread};
  t.count = satu_min_size(ROUNDER_LANES, job->matrix->rows - t.first);
  t.targets = t.errors + depth;
  memset(t.errors, 0, depth * sizeof *t.errors);
  for (size_t lane = 0; lane < t.count; lane++)
    for (size_t k = 0; k < depth; k++)
      satu_widen_floats(&job->matrix->operand, rounder_index(job, t.first + lane, k), 1, &t.errors[k].at[lane]);
  memcpy(t.targets, t.errors, depth * sizeof *t.errors);
  if (job->grid->block == 0) rounder_choose_scales(&t, 0, depth);
  for (size_t first = 0; first < depth; first += group)
    rounder_round_group(&t, first, satu_min_size(first + group, depth));
  rounder_find_drifts(&t);
  job->losses[index] = t.loss;
}

static bool rounder_take_result(rounder_job *job, satu_region *region) {
  const satu_weight_matrix *matrix = job->matrix;
  const satu_weight_grid *grid = job->grid;
  satu_rounded_weights *result = job->result;
  *result = (satu_rounded_weights){
      .operand = matrix->operand,
      .scales = SATU_TAKE(region, float, matrix->rows *(grid->block ? matrix->depth / grid->block : 1)),
      .drifts = SATU_TAKE(region, float, matrix->rows)};
  satu_operand *x = &result->operand;
  x->type = grid->type;
  x->data = satu_region_take(region, satu_bytes(x), 1);
  if (grid->type == SATU_UINT8) job->zero_points = SATU_TAKE(region, int64_t, matrix->rows);
  if (grid->block == 0)
    x->quant = (satu_quant){.scales = result->scales,
                            .zero_points = job->zero_points,
                            .count = (int32_t)matrix->rows,
                            .zero_point_count = job->zero_points ? (int32_t)matrix->rows : 0,
                            .axis = matrix->depthwise ? x->rank - 1 : 0};
  return result->scales && result->drifts && x->data && (job->zero_points || grid->type != SATU_UINT8);
}

satu_status satu_round_weights(const satu_weight_matrix *matrix, const satu_weight_grid *grid,
                               const satu_moments *moments, const satu_calculator *calculator, satu_region *region,
                               satu_rounded_weights *result, satu_error *err) {
  const size_t tasks = satu_ceil_div(matrix->rows, ROUNDER_LANES), depth = matrix->depth;
  const bool nibbles = grid->type == SATU_INT4 || grid->type == SATU_GGML_Q4_0;
  const float high = nibbles ? 7 : satu_is_ggml(grid->type) ? 127 : (float)satu_type_max(grid->type);
  satu_region work = {0};
  rounder_job job = {.matrix = matrix,
                     .grid = grid,
                     .moments = moments,
                     .calculator = calculator,
                     .result = result,
                     .low = nibbles                    ? -8
                            : grid->type == SATU_UINT8 ? 0
                                                       : -high,
                     .high = high,
                     .offsets = SATU_TAKE(&work, size_t, depth),
                     .scratch =
                         SATU_TAKE(&work, rounder_column, 2 * depth * (size_t)satu_pool_threads(calculator->pool)),
                     .losses = SATU_TAKE(&work, rounder_loss, tasks)};
  const bool taken = job.offsets && job.scratch && job.losses && rounder_take_result(&job, region);
  if (taken) {
    for (size_t k = 0; k < depth; k++) {
      const size_t tap = rounder_column_of(&job, k) % matrix->taps, channel = rounder_column_of(&job, k) / matrix->taps;
      job.offsets[k] = tap * (matrix->depthwise ? matrix->rows : depth / matrix->taps) + channel;
    }
    satu_pool_run(calculator->pool, tasks, rounder_run, &job);
    rounder_loss sum = {0};
    for (size_t i = 0; i < tasks; i++)
      sum = (rounder_loss){.error = sum.error + job.losses[i].error, .power = sum.power + job.losses[i].power};
    result->noise = sum.power > 0 ? sqrt(sum.error / sum.power) : 0;
  }
  satu_region_free(&work);
  return taken ? SATU_OK : satu_no_memory(err);
}
