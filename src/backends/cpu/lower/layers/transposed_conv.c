// A transposed convolution of stride s is s x s ordinary ones. Each makes the outputs whose position leaves one
// remainder, from every s-th weight in reverse.
#include "backends/cpu/lower/layers/conv.h"

typedef struct {
  satu_conv_work *phases;
  size_t count;
} transposed_step;

// Turns the axis into that of the outputs phase, phase + stride and so on, and the filter with it.
static void transposed_take_phase(satu_window_axis *axis, int32_t phase, size_t *taps, ptrdiff_t *first,
                                  ptrdiff_t *step) {
  const int32_t stride = axis->stride, lowest = (phase + axis->pad) % stride;
  const int32_t kernel = lowest < axis->kernel ? (axis->kernel - 1 - lowest) / stride + 1 : 0;
  const int32_t reversed = (int32_t)satu_max(kernel - 1, 0);
  *axis = (satu_window_axis){.in = axis->in,
                             .out = (axis->out - 1 - phase) / stride + 1,
                             .kernel = kernel,
                             .stride = 1,
                             .dilation = 1,
                             .pad = reversed - (phase + axis->pad) / stride};
  *taps = (size_t)kernel;
  if (kernel > 0) *first += (lowest + (ptrdiff_t)reversed * stride) * *step;
  *step *= -stride;
}

static satu_status transposed_run(const satu_step *step, const satu_host *host, satu_error *err) {
  const transposed_step *s = step->params;
  for (size_t i = 0; i < s->count; i++) satu_run_conv_work(&s->phases[i], step, host);
  return SATU_OK;
}

static bool transposed_axis_is_sane(const satu_window_axis *axis) {
  enum { LARGEST_STRIDE = 32 };
  return axis->dilation == 1 && axis->stride <= LARGEST_STRIDE && axis->pad >= 0 && axis->pad <= axis->kernel &&
         axis->out / axis->stride <= (int64_t)axis->in + axis->kernel;
}

satu_status satu_lower_transposed_conv(satu_lowering *l, satu_error *err) {
  satu_layer whole;
  return satu_describe_layer(l, l->node, &whole) ? satu_lower_transposed_layer(l, &whole, err) : SATU_OK;
}

satu_status satu_lower_transposed_layer(satu_lowering *l, const satu_layer *described, satu_error *err) {
  satu_layer whole = *described;
  if (!transposed_axis_is_sane(&whole.y) || !transposed_axis_is_sane(&whole.x)) return SATU_OK;
  satu_reads reads = {{whole.input}, 1};
  SATU_TRY(satu_take_layer(l, &whole, &reads, err));
  const satu_destination to = satu_claim_destination(l, whole.epilogue.value, whole.epilogue.operand);
  const size_t line = (size_t)whole.x.out * to.stride;
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, &reads, to.value, &step, err));
  SATU_NEW(l, transposed_step, s, 1, err);
  SATU_NEW(l, satu_conv_work, phases, (size_t)whole.y.stride * (size_t)whole.x.stride, err);
  for (int32_t y = 0; y < satu_min(whole.y.stride, whole.y.out); y++)
    for (int32_t x = 0; x < satu_min(whole.x.stride, whole.x.out); x++) {
      satu_layer layer = whole;
      transposed_take_phase(&layer.y, y, &layer.filter.height, &layer.filter.first, &layer.filter.y_step);
      transposed_take_phase(&layer.x, x, &layer.filter.width, &layer.filter.first, &layer.filter.x_step);
      satu_conv_work *work = &phases[s->count++];
      SATU_TRY(satu_plan_conv_work(l, &layer, &(satu_gate){0}, work, step, err));
      work->out_offset = to.offset + (size_t)y * line + (size_t)x * to.stride;
      work->out_stride = (size_t)whole.x.stride * to.stride;
      work->out_line = (size_t)whole.y.stride * line;
      work->out_image = (size_t)whole.y.out * line;
    }
  s->phases = phases;
  step->run = transposed_run;
  step->params = s;
  step->kernel = "transposed conv";
  return SATU_OK;
}
