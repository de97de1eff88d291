// The float model runs once on each sample, with a custom operator that reads every value of interest.
#include <math.h>

#include "ops/nn/conv.h"
#include "quantize/quantizer.h"
#include "runtime/tensor.h"

// A score this far below the largest of its row adds nothing to a softmax. A row below the second is masked whole.
#define OBSERVING_SOFTMAX_REACH 12
#define OBSERVING_MASKED_ROW (-5000)

// Second moments settle once they have seen many more rows than they have columns.
enum { OBSERVING_LEAST_ROWS = 8192, OBSERVING_ROWS_PER_COLUMN = 16 };

static satu_status observing_add_values(satu_quantizer *q, satu_value_plan *plan, const satu_tensor *x) {
  if (!plan->histogram) plan->histogram = SATU_TAKE(&q->region, satu_histogram, 1);
  if (!plan->histogram) return satu_no_memory(q->err);
  const float *values = x->data;
  const size_t count = satu_elements(&x->operand), depth = (size_t)satu_last_dim(&x->operand);
  if (!plan->scores) satu_histogram_add(plan->histogram, values, count, plan->limits);
  for (const float *row = values; plan->scores && row < values + count; row += depth) {
    const float largest = q->calculator.kernels.largest(row, depth);
    if (largest < OBSERVING_MASKED_ROW) continue;
    plan->floor = fminf(plan->floor, largest - OBSERVING_SOFTMAX_REACH);
    satu_histogram_add(plan->histogram, row, depth,
                       (satu_span){.low = largest - OBSERVING_SOFTMAX_REACH, .high = INFINITY});
  }
  return SATU_OK;
}

typedef struct {
  satu_window_axis y, x;
  size_t channels, count;
} observing_windows;

static satu_status observing_find_windows(const satu_node *node, const satu_layer_matrix *weights,
                                          const satu_operand *in, observing_windows *w, satu_error *err) {
  const satu_window_axis pixel = {.in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1};
  *w = (observing_windows){
      .y = pixel, .x = pixel, .channels = weights->matrix.depth, .count = satu_elements(in) / weights->matrix.depth};
  if (!weights->windowed) return SATU_OK;
  if (in->rank != 4) return SATU_INVALID_MODEL;
  const satu_window_options *options = SATU_NODE_OPTIONS(node, satu_window_options);
  const int64_t *kernel = weights->matrix.operand.dim;
  SATU_TRY(satu_window_over(&options->y, options->padding, in->dim[1], kernel[1], &w->y, err));
  SATU_TRY(satu_window_over(&options->x, options->padding, in->dim[2], kernel[2], &w->x, err));
  w->channels = (size_t)in->dim[3];
  w->count = (size_t)in->dim[0] * (size_t)w->y.out * (size_t)w->x.out;
  return SATU_OK;
}

static void observing_copy_window(const observing_windows *w, const float *in, size_t index, float *row) {
  const size_t taps = (size_t)w->y.kernel * (size_t)w->x.kernel, line = index / (size_t)w->x.out;
  in += line / (size_t)w->y.out * (size_t)w->y.in * (size_t)w->x.in * w->channels;
  for (int32_t ky = 0; ky < w->y.kernel; ky++)
    for (int32_t kx = 0; kx < w->x.kernel; kx++, row++) {
      const int32_t y = satu_window_source(&w->y, false, (int32_t)(line % (size_t)w->y.out), ky);
      const int32_t x = satu_window_source(&w->x, false, (int32_t)(index % (size_t)w->x.out), kx);
      const float *pixel = y < 0 || x < 0 ? NULL : in + ((size_t)y * (size_t)w->x.in + (size_t)x) * w->channels;
      for (size_t c = 0; c < w->channels; c++) row[c * taps] = pixel ? pixel[c] : 0;
    }
}

// Takes one window from each of equal shares, at a place that varies, so that no stride of the picture is favoured.
static satu_status observing_add_rows(satu_quantizer *q, const satu_node *node, satu_layer_matrix *weights,
                                      const satu_tensor *x) {
  observing_windows w;
  SATU_TRY(observing_find_windows(node, weights, &x->operand, &w, q->err));
  const satu_weight_matrix *matrix = &weights->matrix;
  satu_moments *m = &weights->moments;
  const size_t width = w.channels * matrix->taps, block = satu_block_for(q, weights, q->ladder[0].weights);
  const bool grouped = matrix->depthwise || width != matrix->depth;
  if (!m->sums) SATU_TRY(satu_start_moments(m, width, grouped ? 0 : block ? block : matrix->taps, &q->region, q->err));
  q->multiply_adds += (double)w.count * (double)(matrix->rows * matrix->depth) / (double)q->calibration_count;
  const bool fits = m->width == width && width % matrix->depth == 0 && matrix->rows % (width / matrix->depth) == 0;
  if (!fits) return SATU_INVALID_MODEL;
  const size_t wanted = satu_max_size(OBSERVING_LEAST_ROWS, OBSERVING_ROWS_PER_COLUMN * m->group);
  const size_t taken = satu_min_size(w.count, satu_ceil_div(wanted, q->calibration_count));
  for (uint64_t i = 0; i < taken; i++) {
    const uint64_t scatter = (m->rows * UINT64_C(0x9e3779b97f4a7c15) >> 32) % w.count;
    observing_copy_window(&w, x->data, (size_t)((i * w.count + scatter) / taken),
                          satu_next_moment_row(m, &q->calculator));
  }
  return SATU_OK;
}

static satu_status observing_run(void *context, const satu_custom_call *call, satu_error *err) {
  satu_quantizer *q = context;
  satu_observed what;
  memcpy(&what, call->options, sizeof what);
  const satu_graph_plan *plans = &q->plans[what.graph];
  if (satu_tensor_elements(call->inputs[0]) == 0) return SATU_OK;
  const satu_status status = what.for_weights ? observing_add_rows(q, &q->module->graphs[what.graph].nodes[what.index],
                                                                   plans->nodes[what.index].weights, call->inputs[0])
                                              : observing_add_values(q, &plans->values[what.index], call->inputs[0]);
  if (status == SATU_NO_MEMORY) return satu_no_memory(err);
  return status == SATU_OK ? SATU_OK : satu_fail(err, status, "a layer's input does not suit its weights");
}

static satu_status observing_run_samples(satu_quantizer *q, satu_session *session) {
  for (size_t i = 0; i < q->calibration_count; i++) {
    SATU_TRY(satu_quantizer_progress(q, "calibrating", i, q->calibration_count));
    SATU_TRY(satu_run_sample(q, q->calibration[i], session));
  }
  return SATU_OK;
}

satu_status satu_calibrate(satu_quantizer *q) {
  const satu_custom_op observer = {
      .size = sizeof observer, .name = SATU_OBSERVER_NAME, .context = q, .run = observing_run};
  satu_rewritten observed;
  satu_status status = satu_open_rewritten(q, SATU_FOR_CALIBRATING, &observer, &observed);
  if (status == SATU_OK) status = observing_run_samples(q, observed.session);
  satu_rewritten_free(&observed);
  size_t done = 0, total = 0;
  for (const satu_layer_matrix *w = q->weights; w; w = w->next) total++;
  for (satu_layer_matrix *w = q->weights; w && status == SATU_OK; w = w->next) {
    SATU_TRY(satu_quantizer_progress(q, "factoring", done++, total));
    const size_t block = satu_max_size(satu_block_for(q, w, q->ladder[0].weights), 1);
    // A row that is also looked up must itself stay close to what it was.
    const float damping = w->looked_up ? 0.05F : 0;
    status = satu_factor_moments(&w->moments, block, damping, &q->calculator, &q->region, q->err);
  }
  return status;
}
