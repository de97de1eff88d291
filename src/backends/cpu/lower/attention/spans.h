// The keys that each row of a mask leaves in sight. A language model's mask hides all of its cache past the tokens so
// far, and attention need not read those keys.
#ifndef SATU_BACKENDS_CPU_LOWER_ATTENTION_SPANS_H
#define SATU_BACKENDS_CPU_LOWER_ATTENTION_SPANS_H

#include "backends/cpu/lower/attention/attention.h"

typedef struct satu_mask_spans {
  int value;
  satu_mask_kind kind;
  size_t keys, rows;
  satu_key_span *of_rows; // They change in each run.
  const struct satu_mask_spans *earlier;
} satu_mask_spans;

// For attention with one mask, which is `array`. *spans is NULL if it cannot skip keys. The layers of a model share a
// mask, so *measures is set only for the step that must call satu_measure_spans before it and the later ones attend.
satu_status satu_plan_spans(satu_lowering *l, const satu_attention_pattern *a, const satu_attention_job *job, int array,
                            const satu_mask_spans **spans, bool *measures, satu_error *err);
void satu_measure_spans(const satu_mask_spans *spans, const uint8_t *mask);

#endif
