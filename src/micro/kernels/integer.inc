// CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED for one type of integer. The file that includes this defines
// for_type(name), which makes a name that type's own, LAYER_TYPE, and LAYER_UINT8 and LAYER_INT16 as 0 or 1.
//
// With Helium or the DSP extension, assembly loops take most layers, and blocked C loops take what is unaligned or has
// a long bias. Other cores have only the C loops. What remains goes one output at a time: left shifts, depth
// multipliers and leftover channels.

#include "micro/kernels/integer_plain.inc"

#if defined(SATU_MICRO_HELIUM)
#include "micro/kernels/integer_helium.inc"
#elif defined(SATU_MICRO_DSP)
#include "micro/kernels/integer_dsp.inc"
#endif

#ifndef SATU_MICRO_PLAIN
// `addresses` is the bitwise OR of all addresses and steps by which the loop would load words.
static inline bool for_type(mcu_suits_assembly)(const satu_micro_filter *f, uintptr_t addresses) {
#ifdef SATU_MICRO_ALIGNED_DSP
  if (addresses % 4 != 0) return false;
#endif
  return !(LAYER_INT16 && f->flags & SATU_MICRO_LONG_BIAS);
}
#endif

// Returns how many channels it did.
SATU_SPECIALISED int32_t for_type(mcu_most_of_pixel)(const satu_micro_filter *f, const int8_t *in, int8_t *out) {
  if (f->flags & SATU_MICRO_LEFT_SHIFTS || f->channels < 4) return 0;
#ifndef SATU_MICRO_PLAIN
  if (for_type(mcu_suits_assembly)(f, (uintptr_t)f->weights | (uintptr_t)in | (uintptr_t)f->depth))
    for_type(assembly_dot)(f, in, out);
  else
#endif
    for_type(plain_dot)(f, in, out);
  return f->channels & ~3;
}

static void for_type(mcu_pixel)(const satu_micro_filter *f, const int8_t *in, int8_t *out) {
  for (int32_t c = for_type(mcu_most_of_pixel)(f, in, out); c < f->channels; c++) {
    const int8_t *weights = f->weights + (ptrdiff_t)c * f->depth;
    uint32_t sum = 0;
    for (int32_t k = 0; k < f->depth; k++)
      sum +=
          (uint32_t)(for_type(plain_input)(in, k, f->input_zero) * for_type(plain_weight)(weights, k, f->filter_zero));
    for_type(plain_store)(f, sum, c, out);
  }
}

// The channels from `first` on.
static void for_type(mcu_any_taps)(const satu_micro_filter *f, const satu_micro_taps *t, int32_t first) {
  const int32_t size = satu_micro_value_size(LAYER_TYPE);
  for (int32_t pixel = 0; pixel < t->pixels; pixel++)
    for (int32_t c = first; c < f->channels; c++) {
      const int32_t source = pixel * t->in_pixel_step + c / t->multiplier * size;
      uint32_t sum = 0;
      for (int32_t row = 0; row < t->rows; row++) {
        int32_t i = source + row * t->in_row_step, k = c + row * t->weights_row_step;
        for (int32_t n = t->columns; n > 0; n--, i += t->in_column_step, k += f->channels)
          sum += (uint32_t)(for_type(plain_input)(t->in + i, 0, f->input_zero) *
                            for_type(plain_weight)(t->weights, k, f->filter_zero));
      }
      for_type(plain_store)(f, sum, c, t->out + pixel * f->channels * size);
    }
}

// The loop for most channels of a depthwise layer, and how many it takes at once. NULL if none does.
static satu_micro_taps_fn *for_type(mcu_choose_taps)(const satu_micro_conv *p, const satu_micro_filter *f,
                                                     const int8_t *in, int32_t *lanes) {
  if (f->flags & SATU_MICRO_LEFT_SHIFTS || p->window.in_pixel != p->window.out_pixel) return NULL;
#if defined(SATU_MICRO_HELIUM)
  *lanes = 8;
  if (for_type(mcu_suits_assembly)(f, 0))
    return f->channels % 16 ? for_type(assembly_taps_by_8) : for_type(assembly_taps_by_16);
#elif defined(SATU_MICRO_DSP)
  const satu_window_axis *x = &p->window.x;
  *lanes = 4;
  if (for_type(mcu_suits_assembly)(f, (uintptr_t)f->weights | (uintptr_t)in | (uintptr_t)f->channels))
    return x->dilation == 1 || x->kernel == 1 ? for_type(assembly_taps_by_4) : NULL;
#endif
  *lanes = PLAIN_LANES;
  return for_type(plain_taps);
}

static const satu_micro_conv_loops for_type(mcu_plain_loops) = {
    .pixel = for_type(mcu_pixel), .stage = for_type(plain_stage), .multiply = for_type(plain_multiply)};
#ifndef SATU_MICRO_PLAIN
static const satu_micro_conv_loops for_type(mcu_assembly_loops) = {.pixel = for_type(mcu_pixel),
#ifdef SATU_MICRO_DSP
                                                                   .stage = for_type(assembly_stage),
#elif !LAYER_INT16
                                                                   .fold = for_type(assembly_fold),
#endif
                                                                   .multiply = for_type(assembly_multiply)};
#endif

SATU_SPECIALISED void for_type(mcu_bound_band)(const satu_micro_conv *p, const satu_micro_band *band) {
  satu_micro_bound(LAYER_TYPE, band->out, (size_t)band->count * (size_t)p->window.x.out * (size_t)p->layer.channels,
                   p->layer.low, p->layer.high);
}

static void for_type(mcu_conv_band)(const void *params, const satu_micro_band *band) {
  const satu_micro_conv *p = params;
  const satu_micro_conv_loops *loops = &for_type(mcu_plain_loops);
  satu_micro_filter f;
  satu_micro_find_filter(&p->layer, LAYER_TYPE, band->weights, band->bias, &f);
#ifndef SATU_MICRO_PLAIN
  const uintptr_t ungathered = satu_micro_is_pointwise(&p->window) ? (uintptr_t)band->in : 0;
  if (for_type(mcu_suits_assembly)(&f, (uintptr_t)f.weights | (uintptr_t)f.depth | ungathered))
    loops = &for_type(mcu_assembly_loops);
#endif
  satu_micro_conv_rows(p, band, &f, loops);
  for_type(mcu_bound_band)(p, band);
}

static void for_type(mcu_depthwise_band)(const void *params, const satu_micro_band *band) {
  const satu_micro_conv *p = params;
  if (p->layer.flags & SATU_MICRO_ONE_INPUT) {
    satu_micro_spread_rows(p, band, LAYER_TYPE, for_type(mcu_conv_band));
    return;
  }
  satu_micro_filter f;
  satu_micro_find_filter(&p->layer, LAYER_TYPE, band->weights, band->bias, &f);
  satu_micro_depthwise_loops loops = {.lanes = 1, .any = for_type(mcu_any_taps), .weight_size = 1};
  loops.groups = for_type(mcu_choose_taps)(p, &f, band->in, &loops.lanes);
  satu_micro_depthwise_rows(p, band, &f, &loops);
  for_type(mcu_bound_band)(p, band);
}

static satu_status for_type(mcu_dense)(const satu_micro_dense *p, const satu_buffers *io) {
  satu_micro_dense_rows(p, io, LAYER_TYPE, for_type(mcu_pixel));
  satu_micro_bound(LAYER_TYPE, io->out[0], (size_t)p->batch * (size_t)p->layer.channels, p->layer.low, p->layer.high);
  return SATU_OK;
}

#undef for_type
#undef LAYER_TYPE
#undef LAYER_UINT8
#undef LAYER_INT16
