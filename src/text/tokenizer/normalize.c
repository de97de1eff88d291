// The normalizers, one after the other.
#include "text/tokenizer/charsmap.h"
#include "text/tokenizer/encoding.h"
#include "text/tokenizer/unicode.h"

// Unicode's forms make a text 11 times as long at most, and a word mark and byte-level spelling 6 times.
enum { NORMALIZE_MAX_GROWTH = 32, NORMALIZE_MAX_BYTES = 1 << 30 };

satu_status satu_refuse_growth(satu_error *err) {
  return satu_fail(err, SATU_UNSUPPORTED, "the tokenizer makes the text more than %d times as long, or over %d MiB",
                   NORMALIZE_MAX_GROWTH, NORMALIZE_MAX_BYTES >> 20);
}

static satu_status normalize_matches(satu_text_encoding *e, const satu_normalizer *step, satu_string text,
                                     satu_byte_list *out, satu_error *err) {
  satu_pattern_scan scan = {.pattern = step->pattern, .matcher = &e->matcher, .text = text};
  const bool surround = step->kind == SATU_NORMALIZE_SURROUND;
  while (out->size <= e->limit) {
    SATU_TRY(satu_pattern_next(&scan, err));
    if (scan.done) break;
    if (scan.matched) satu_byte_list_add_text(out, step->text);
    if (!scan.matched || surround) satu_byte_list_add_text(out, satu_text_part(text, scan.start, scan.end));
    if (scan.matched && surround) satu_byte_list_add_text(out, step->text);
  }
  return SATU_OK;
}

static satu_status normalize_step(satu_text_encoding *e, const satu_normalizer *step, satu_string text,
                                  satu_byte_list *out, satu_error *err) {
  switch (step->kind) {
    case SATU_NORMALIZE_REPLACE:
    case SATU_NORMALIZE_SURROUND: return normalize_matches(e, step, text, out, err);
    case SATU_NORMALIZE_PREPEND:
      satu_byte_list_add_text(out, step->text);
      satu_byte_list_add_text(out, text);
      break;
    case SATU_NORMALIZE_FORM: satu_add_normal_form(out, text, step->form); break;
    case SATU_NORMALIZE_LOWERCASE: satu_add_lowercase(out, text); break;
    case SATU_NORMALIZE_CHARSMAP:
    case SATU_NORMALIZE_CHARSMAP_BY_GRAPHEME:
      satu_add_mapped(out, text, step->text, step->kind != SATU_NORMALIZE_CHARSMAP, e->limit);
      break;
  }
  return SATU_OK;
}

satu_status satu_normalize_text(satu_text_encoding *e, satu_string text, bool continued, satu_string *normalized,
                                satu_error *err) {
  e->limit = (size_t)satu_min(((int64_t)text.size + 4) * NORMALIZE_MAX_GROWTH, NORMALIZE_MAX_BYTES);
  e->word_bytes = 0;
  for (size_t i = 0, turn = 0; i < e->tokenizer->normalizer_count && text.size > 0; i++) {
    const satu_normalizer *step = &e->tokenizer->normalizers[i];
    if (continued && step->kind == SATU_NORMALIZE_PREPEND) continue;
    satu_byte_list *out = &e->normalized[turn++ % 2];
    out->size = 0;
    SATU_TRY(normalize_step(e, step, text, out, err));
    if (out->failed) return satu_no_memory(err);
    if (out->size > e->limit) return satu_refuse_growth(err);
    text = satu_byte_list_text(out);
  }
  *normalized = text;
  return SATU_OK;
}
