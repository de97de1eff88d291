// The gradients of MAX_POOL_2D and AVERAGE_POOL_2D.
#include "ops/nn/pool.h"
#include "ops/train/backward.h"

// One window, as offsets into the input.
typedef struct {
  size_t first, rows, columns, line, channels;
} pool_gradient_window;

static void pool_gradient_share(const pool_gradient_window *w, const float *restrict g, float *restrict sums) {
  const float share = 1 / (float)(w->rows * w->columns);
  for (size_t y = 0; y < w->rows; y++)
    for (size_t x = 0; x < w->columns; x++) {
      float *pixel = sums + w->first + y * w->line + x * w->channels;
      for (size_t c = 0; c < w->channels; c++) pixel[c] += g[c] * share;
    }
}

// Channels go together, without branches, since which position wins is unpredictable.
static void pool_gradient_route(const pool_gradient_window *w, const float *g, const float *in, float *sums) {
  enum { BLOCK = 32 };
  for (size_t first = 0; first < w->channels; first += BLOCK) {
    const size_t count = satu_min_size(w->channels - first, BLOCK), start = w->first + first;
    float largest[BLOCK];
    uint32_t where[BLOCK] = {0};
    memcpy(largest, in + start, count * sizeof(float));
    for (size_t y = 0; y < w->rows; y++)
      for (size_t x = 0; x < w->columns; x++) {
        const size_t offset = y * w->line + x * w->channels;
        for (size_t c = 0; c < count; c++) {
          const float value = in[start + offset + c];
          const uint32_t wins = 0 - (uint32_t)(value > largest[c]);
          where[c] = (where[c] & ~wins) | ((uint32_t)offset & wins);
          largest[c] = value > largest[c] ? value : largest[c];
        }
      }
    for (size_t c = 0; c < count; c++) sums[start + where[c] + c] += g[first + c];
  }
}

// `in` is NULL for an average.
static void pool_gradient_batch(const satu_pool_params *p, const float *g, const float *in, float *sums) {
  const size_t line = (size_t)p->x.in * p->channels;
  memset(sums, 0, p->batch * (size_t)p->y.in * line * sizeof(float));
  for (size_t n = 0; n < p->batch; n++)
    for (int32_t y = 0; y < p->y.out; y++)
      for (int32_t x = 0; x < p->x.out; x++, g += p->channels) {
        const satu_pool_span rows = satu_pool_span_at(&p->y, y), columns = satu_pool_span_at(&p->x, x);
        const pool_gradient_window window = {.first = (n * (size_t)p->y.in + (size_t)rows.begin) * line +
                                                      (size_t)columns.begin * p->channels,
                                             .rows = (size_t)(rows.end - rows.begin),
                                             .columns = (size_t)(columns.end - columns.begin),
                                             .line = line,
                                             .channels = p->channels};
        if (in)
          pool_gradient_route(&window, g, in, sums);
        else
          pool_gradient_share(&window, g, sums);
      }
}

satu_status satu_max_pool_gradient_run(const void *params, const satu_buffers *io, satu_error *err) {
  pool_gradient_batch(params, io->in[0], io->in[1], io->out[0]);
  return SATU_OK;
}

satu_status satu_average_pool_gradient_run(const void *params, const satu_buffers *io, satu_error *err) {
  pool_gradient_batch(params, io->in[0], NULL, io->out[0]);
  return SATU_OK;
}

SATU_BACKWARD_METHODS(pool_gradient, satu_pool_params);
