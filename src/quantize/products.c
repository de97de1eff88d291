#include "quantize/products.h"

// A stripe of `a` stays in the second-level cache, and a kernel's panel of `b` in the first.
enum { OUTER_STRIPE = 96, OUTER_DEPTH = 128, OUTER_PIECES = 48 };

void satu_add_outer_products(const satu_calculator *calculator, const satu_outer_products *job) {
  const size_t lanes = calculator->kernels.lanes;
  for (size_t t = 0; t < job->depth; t += OUTER_DEPTH)
    for (size_t col = 0; col < job->cols;) {
      satu_filter_piece pieces[OUTER_PIECES];
      size_t count = 0;
      for (; count < OUTER_PIECES && col < job->cols; col += lanes)
        pieces[count++] = (satu_filter_piece){.in = col * sizeof(float),
                                              .out = col * sizeof(float),
                                              .bytes = satu_min_size(lanes, job->cols - col) * sizeof(float)};
      calculator->kernels.training.dense_sums(&(satu_filter_sums){.channels = job->rows,
                                                                  .lines = 1,
                                                                  .width = satu_min_size(OUTER_DEPTH, job->depth - t),
                                                                  .g = (const uint8_t *)(job->a + t * job->a_stride),
                                                                  .x = (const uint8_t *)(job->b + t * job->b_stride),
                                                                  .g_stride = job->a_stride * sizeof(float),
                                                                  .x_stride = job->b_stride * sizeof(float),
                                                                  .pieces = pieces,
                                                                  .piece_count = count,
                                                                  .sums = (uint8_t *)job->sums,
                                                                  .sums_stride = job->sums_stride * sizeof(float)});
    }
}

typedef struct {
  const satu_calculator *calculator;
  const satu_outer_products *whole;
} outer_triangle;

static void outer_add_stripe(const void *context, size_t task, int thread) {
  const outer_triangle *triangle = context;
  const size_t first = task * OUTER_STRIPE;
  satu_outer_products stripe = *triangle->whole;
  stripe.rows = satu_min_size(OUTER_STRIPE, stripe.rows - first);
  stripe.cols -= first;
  stripe.a += first;
  stripe.b += first;
  stripe.sums += first * stripe.sums_stride + first;
  satu_add_outer_products(triangle->calculator, &stripe);
}

void satu_add_upper_products(const satu_calculator *calculator, const satu_outer_products *job) {
  const outer_triangle triangle = {.calculator = calculator, .whole = job};
  satu_pool_run(calculator->pool, satu_ceil_div(job->rows, OUTER_STRIPE), outer_add_stripe, &triangle);
}
