// Weights in the order in which the depthwise kernel reads them: [panel][phase][vector][row][x][lane].
//
// An integer word holds one position of several input lines. A word row with room to spare serves the next lines of
// output too, with the weights moved along it: each such shift is a phase.
#ifndef SATU_BACKENDS_CPU_WEIGHTS_DEPTHWISE_H
#define SATU_BACKENDS_CPU_WEIGHTS_DEPTHWISE_H

#include "backends/cpu/lower/layers/layer.h"

#define SATU_MAX_DEPTHWISE_ROWS 96

typedef struct {
  const satu_layer *layer;
  size_t lines_per_word, word_rows, phases;
  size_t parts; // Weights too wide for a signed byte are the sum of several, each with its own copy of the rows.
} satu_depthwise_packing;

satu_depthwise_packing satu_plan_depthwise_packing(const satu_layer *layer);

// Per channel and phase.
static inline size_t satu_depthwise_words(const satu_depthwise_packing *p) {
  return p->parts * p->word_rows * p->layer->filter.width;
}

// After the weights comes an int32 per channel: the sum of its weights less their zero point.
static inline size_t satu_depthwise_sums_offset(const satu_depthwise_packing *p) {
  return satu_round_up(p->layer->out_channels, p->layer->kernels->lanes) * p->phases * satu_depthwise_words(p) *
         SATU_WORD;
}

static inline size_t satu_depthwise_packed_bytes(const satu_depthwise_packing *p) {
  return satu_round_up(satu_depthwise_sums_offset(p) + p->layer->out_channels * SATU_WORD, SATU_ALIGNMENT);
}

void satu_pack_depthwise(const satu_depthwise_packing *p, const void *filter, uint8_t *packed);
satu_status satu_get_depthwise(satu_lowering *l, const satu_depthwise_packing *p, const uint8_t **packed,
                               satu_error *err);

// For the kernel of one pixel: [panel][tap][column], a word each and in whole vectors. The sums follow, as above.
satu_status satu_get_pixel_weights(satu_lowering *l, const satu_layer *layer, const uint32_t **weights,
                                   satu_error *err);

#endif
