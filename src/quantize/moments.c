#include "quantize/moments.h"

#include <math.h>
#include <stdlib.h>

enum { MOMENTS_MOST_GROUP = 2304, MOMENTS_BATCH = 128, MOMENTS_PANEL = 64 };

// An odd number of cache lines, so that the rows of a matrix do not compete for the same sets.
static size_t moments_stride(size_t width) { return (satu_ceil_div(width, 16) | 1) * 16; }

static float *moments_take(satu_region *region, size_t rows, size_t stride) {
  return satu_region_take(region, rows + satu_ceil_div(SATU_SLACK, stride), stride * sizeof(float));
}

satu_status satu_start_moments(satu_moments *m, size_t width, size_t block, satu_region *region, satu_error *err) {
  *m = (satu_moments){.width = width,
                      .sums = SATU_TAKE(region, double, width),
                      .waiting = moments_take(region, block ? MOMENTS_BATCH : 1, moments_stride(width))};
  if (block) {
    m->group = satu_round_up(satu_ceil_div(width, satu_ceil_div(width, MOMENTS_MOST_GROUP)), block);
    m->stride = moments_stride(m->group);
    m->products = moments_take(region, width, m->stride);
  }
  return m->sums && m->waiting && (m->products || !block) ? SATU_OK : satu_no_memory(err);
}

static void moments_flush(satu_moments *m, const satu_calculator *calculator) {
  const size_t stride = moments_stride(m->width);
  for (size_t row = 0; row < m->waiting_count; row++)
    for (size_t k = 0; k < m->width; k++) m->sums[k] += m->waiting[row * stride + k];
  for (size_t first = 0; m->products && first < m->width; first += m->group) {
    const size_t size = satu_min_size(m->group, m->width - first);
    satu_add_upper_products(calculator, &(satu_outer_products){.rows = size,
                                                               .cols = size,
                                                               .depth = m->waiting_count,
                                                               .a = m->waiting + first,
                                                               .b = m->waiting + first,
                                                               .sums = m->products + first * m->stride,
                                                               .a_stride = stride,
                                                               .b_stride = stride,
                                                               .sums_stride = m->stride});
  }
  m->waiting_count = 0;
}

float *satu_next_moment_row(satu_moments *m, const satu_calculator *calculator) {
  if (m->waiting_count == (m->products ? MOMENTS_BATCH : 1)) moments_flush(m, calculator);
  m->rows++;
  return m->waiting + m->waiting_count++ * moments_stride(m->width);
}

// ---- Factoring ----

typedef struct {
  float block_power, power;
  uint32_t block, column;
} moments_rank;

static int moments_compare(const void *left, const void *right) {
  const moments_rank *a = left, *b = right;
  if (a->block_power != b->block_power) return a->block_power < b->block_power ? -1 : 1;
  if (a->block != b->block) return a->block < b->block ? -1 : 1;
  if (a->power != b->power) return a->power < b->power ? -1 : 1;
  return a->column < b->column ? -1 : 1;
}

// Rounding goes from the last position to the first. The strongest columns come last, so that most others are still
// free to make up for them.
static void moments_rank_columns(const float *h, size_t stride, size_t size, size_t block, moments_rank *ranks) {
  for (size_t k = 0; k < size; k++) {
    ranks[k] = (moments_rank){.power = h[k * stride + k], .block = (uint32_t)(k / block), .column = (uint32_t)k};
    for (size_t i = k - k % block; i < satu_min_size(k - k % block + block, size); i++)
      ranks[k].block_power = fmaxf(ranks[k].block_power, h[i * stride + i]);
  }
  qsort(ranks, size, sizeof *ranks, moments_compare);
}

// Cholesky's factor in place of the upper triangle. `negated` has room for a panel. False if there is none.
static bool moments_cholesky(float *h, size_t stride, size_t size, float *negated, const satu_calculator *calculator) {
  for (size_t first = 0; first < size; first += MOMENTS_PANEL) {
    const size_t end = satu_min_size(first + MOMENTS_PANEL, size);
    for (size_t j = first; j <= end && j < size; j++) {
      const satu_outer_products update = {.rows = j < end ? 1 : size - j,
                                          .cols = size - j,
                                          .depth = j - first,
                                          .a = negated + j,
                                          .b = h + first * stride + j,
                                          .sums = h + j * stride + j,
                                          .a_stride = stride,
                                          .b_stride = stride,
                                          .sums_stride = stride};
      (j < end ? satu_add_outer_products : satu_add_upper_products)(calculator, &update);
      if (j == end) break;
      float *row = h + j * stride;
      if (!(row[j] > 0)) return false;
      const float inverse = 1 / sqrtf(row[j]);
      for (size_t k = j; k < size; k++) negated[(j - first) * stride + k] = -(row[k] *= inverse);
    }
  }
  return true;
}

typedef struct {
  size_t block;
  float damping;
  const satu_calculator *calculator;
  float *matrix, *negated;
  moments_rank *ranks;
} moments_factoring;

static bool moments_factor_group(satu_moments *m, size_t first, const moments_factoring *f) {
  const size_t size = satu_min_size(m->group, m->width - first), stride = m->stride;
  float *h = m->products + first * stride, *r = f->matrix;
  double mean = 0;
  for (size_t k = 0; k < size; k++) mean += h[k * stride + k] / (double)size;
  if (!isfinite(mean)) return false;
  moments_rank_columns(h, stride, size, f->block, f->ranks);
  // Few rows show correlations that are not there. Damping keeps the rounding from relying on them.
  const float own = 0.2F * (float)size / (float)m->rows, unit = mean > 1e-30 ? (float)(1 / mean) : 0;
  const float common = 0.003F + 0.02F * (float)size / (float)m->rows + f->damping;
  for (size_t i = 0; i < size; i++) {
    const size_t a = f->ranks[i].column;
    for (size_t j = i; j < size; j++)
      r[i * stride + j] =
          unit * h[satu_min_size(a, f->ranks[j].column) * stride + satu_max_size(a, f->ranks[j].column)];
    r[i * stride + i] += r[i * stride + i] * own + common;
    m->order[first + i] = (uint32_t)(first + a);
    m->powers[first + i] = f->ranks[i].power / (float)m->rows;
  }
  if (!moments_cholesky(r, stride, size, f->negated, f->calculator)) return false;
  for (size_t j = 0; j < size; j++) {
    const float pivot = r[j * stride + j];
    m->weights[first + j] = pivot * pivot * (float)(mean / (double)m->rows);
    for (size_t i = j + 1; i < size; i++) h[i * stride + j] = r[j * stride + i] / pivot;
  }
  return true;
}

satu_status satu_factor_moments(satu_moments *m, size_t block, float damping, const satu_calculator *calculator,
                                satu_region *region, satu_error *err) {
  if (m->rows == 0) return SATU_OK;
  moments_flush(m, calculator);
  for (size_t k = 0; k < m->width; k++)
    if (!isfinite(m->sums[k])) *m = (satu_moments){0};
  if (!m->products) return SATU_OK;
  satu_region work = {0};
  const moments_factoring f = {.block = block,
                               .damping = damping,
                               .calculator = calculator,
                               .matrix = moments_take(&work, m->group, m->stride),
                               .negated = moments_take(&work, MOMENTS_PANEL, m->stride),
                               .ranks = SATU_TAKE(&work, moments_rank, m->group)};
  m->order = SATU_TAKE(region, uint32_t, m->width);
  m->powers = SATU_TAKE(region, float, m->width);
  m->weights = SATU_TAKE(region, float, m->width);
  const bool taken = f.matrix && f.negated && f.ranks && m->order && m->powers && m->weights;
  for (size_t first = 0; taken && first < m->width; first += m->group)
    if (!moments_factor_group(m, first, &f)) *m = (satu_moments){0};
  satu_region_free(&work);
  return taken ? SATU_OK : satu_no_memory(err);
}
