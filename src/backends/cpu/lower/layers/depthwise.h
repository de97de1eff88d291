// Depthwise convolution, together with the convolution that feeds it and the pointwise one that follows.
//
// A task takes a range of output lines, in bands. For each panel of channels, input lines pass through a small ring
// that has the padding in place: the layer before computes them straight into it, or they are copied in. The band that
// comes out is consumed by the layer after. So neither wide tensor ever exists whole.
#ifndef SATU_BACKENDS_CPU_LOWER_LAYERS_DEPTHWISE_H
#define SATU_BACKENDS_CPU_LOWER_LAYERS_DEPTHWISE_H

#include "backends/cpu/lower/layers/conv.h"
#include "backends/cpu/weights/depthwise.h"

typedef struct {
  satu_layer layer;
  satu_depthwise_packing packing;
  const uint8_t *packed; // These two are NULL when the weights are packed in every run.
  const uint32_t *columns;
  satu_conv *before, *after; // Either may be NULL.
  satu_destination to;

  size_t panels, panel_groups, ranges, band_lines, tasks;
  bool spread;
  bool whole_bands; // Lines are too short to be worth a call each, so the ring holds a band's worth.
  bool own_rings;   // Each panel keeps its ring from band to band.
  size_t ring_pixels, ring_lines, ring_bytes; // A ring's last line is all padding.
  size_t word_row_bytes;
  size_t words_at, band_at, before_at, after_at; // In a thread's scratch, after the rings.
} satu_depthwise_step;

satu_status satu_run_depthwise_step(const satu_step *step, const satu_host *host, satu_error *err);

#endif
