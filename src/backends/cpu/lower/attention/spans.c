#include "backends/cpu/lower/attention/spans.h"

// A key is skipped only where its weight is exactly zero whatever the scores, up to about 1e29: the mask puts it at
// SPANS_HIDDEN or below, and another key of the row above SPANS_SHOWN. A mask of -1e4 or -1e9 is an ordinary bias.
#define SPANS_HIDDEN (-1e30F)
#define SPANS_SHOWN (-1e20F)
#define SPANS_LEAST_BETA 1e-20F

static bool spans_hides(satu_mask_kind kind, const uint8_t *row, size_t key) {
  return kind == SATU_MASK_ADD ? satu_read_f32(row, key) <= SPANS_HIDDEN : (row[key] != 0) == (kind == SATU_MASK_DROP);
}

// In a row that hides every key, they all count alike.
static satu_key_span spans_of_row(satu_mask_kind kind, const uint8_t *row, size_t keys) {
  satu_key_span span = {.first = 0, .end = keys};
  while (span.end > 0 && spans_hides(kind, row, span.end - 1)) span.end--;
  if (span.end == 0 || (kind == SATU_MASK_ADD && !(satu_read_f32(row, span.end - 1) > SPANS_SHOWN)))
    return (satu_key_span){.first = 0, .end = keys};
  while (spans_hides(kind, row, span.first)) span.first++;
  return span;
}

void satu_measure_spans(const satu_mask_spans *spans, const uint8_t *mask) {
  const size_t row_bytes = spans->keys * (spans->kind == SATU_MASK_ADD ? SATU_WORD : 1);
  for (size_t row = 0; row < spans->rows; row++)
    spans->of_rows[row] = spans_of_row(spans->kind, mask + row * row_bytes, spans->keys);
}

// Whether each query's part of the mask is one of the rows into which the whole mask is cut.
static bool spans_are_rows(const satu_attention_pattern *a, int array) {
  const size_t keys = a->keys.count;
  bool rows = a->heads.start[array] % keys == 0 && a->queries.step[array] % keys == 0;
  for (int i = 0; i < a->heads.rank; i++) rows &= a->heads.loops[i].step[array] % keys == 0;
  return rows;
}

static size_t spans_count_rows(const satu_attention_pattern *a, int array) {
  const size_t last_head = satu_nest_offset(&a->heads, array, a->head_count - 1);
  return (last_head + (a->queries.count - 1) * a->queries.step[array]) / a->keys.count + 1;
}

satu_status satu_plan_spans(satu_lowering *l, const satu_attention_pattern *a, const satu_attention_job *job, int array,
                            const satu_mask_spans **spans, bool *measures, satu_error *err) {
  enum { MOST_COMPARED = 4 }; // Layers with a sliding window alternate with others.
  const satu_attention_mask *mask = job->masks;
  *spans = NULL;
  *measures = false;
  if (job->keys <= SATU_ATTENTION_KEYS || job->beta < SPANS_LEAST_BETA || !spans_are_rows(a, array) ||
      (mask->kind != SATU_MASK_ADD && mask->fill > SPANS_HIDDEN))
    return SATU_OK;
  const satu_mask_spans wanted = {.value = a->values[array],
                                  .kind = mask->kind,
                                  .keys = job->keys,
                                  .rows = spans_count_rows(a, array),
                                  .earlier = l->mask_spans};
  const satu_mask_spans *known = l->partition->linear ? l->mask_spans : NULL;
  for (int i = 0; known && i < MOST_COMPARED && !*spans; i++, known = known->earlier)
    if (known->value == wanted.value && known->kind == wanted.kind && known->keys == wanted.keys &&
        known->rows == wanted.rows)
      *spans = known;
  if (*spans) return SATU_OK;
  SATU_NEW(l, satu_mask_spans, added, 1, err);
  SATU_NEW(l, satu_key_span, of_rows, wanted.rows, err);
  *added = wanted;
  added->of_rows = of_rows;
  *spans = l->mask_spans = added;
  *measures = true;
  return SATU_OK;
}
