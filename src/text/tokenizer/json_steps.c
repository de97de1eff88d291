#include "text/tokenizer/json_steps.h"

#ifndef SATU_CORE_ONLY

#include "text/tokenizer/unicode.h"

static bool step_is(const cJSON *step, const char *type) { return strcmp(satu_step_text(step, "type", ""), type) == 0; }

static void step_refuse(satu_pipeline_builder *b, const char *kind, const cJSON *step) {
  satu_pipeline_fail(b, SATU_UNSUPPORTED, "satu lacks the %s \"%.200s\"", kind, satu_step_text(step, "type", ""));
}

static const char *step_needed_text(satu_pipeline_builder *b, const cJSON *step, const char *key) {
  if (!satu_step_text(step, key, NULL))
    satu_pipeline_fail(b, SATU_INVALID_MODEL, "its step \"%.200s\" lacks \"%s\"", satu_step_text(step, "type", ""),
                       key);
  return satu_step_text(step, key, "");
}

static satu_pattern_source step_pattern(satu_pipeline_builder *b, const cJSON *step) {
  const cJSON *pattern = satu_step_member(step, "pattern");
  const char *regex = satu_step_text(pattern, "Regex", NULL), *literal = satu_step_text(pattern, "String", NULL);
  if (!regex && !literal)
    satu_pipeline_fail(b, SATU_INVALID_MODEL, "its step \"%.200s\" lacks a pattern", satu_step_text(step, "type", ""));
  return regex ? satu_regex_source(regex) : satu_literal_source(literal ? literal : "");
}

// The index of the member's text among the choices.
static size_t step_choice(satu_pipeline_builder *b, const cJSON *step, const char *key, const char *const *choices,
                          size_t fallback) {
  const char *text = satu_step_text(step, key, choices[fallback]);
  for (size_t i = 0; choices[i]; i++)
    if (strcmp(text, choices[i]) == 0) return i;
  satu_pipeline_fail(b, SATU_UNSUPPORTED, "satu lacks the %s \"%.200s\"", key, text);
  return fallback;
}

// Adds the Precompiled step, whose map is in Base64.
static void step_read_charsmap(satu_pipeline_builder *b, const char *text) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  satu_byte_list map = {0};
  for (uint32_t bits = 0, count = 0; *text && *text != '=' && b->status == SATU_OK; text++) {
    const char *digit = strchr(digits, *text);
    if (!digit) satu_pipeline_fail(b, SATU_INVALID_MODEL, "its precompiled_charsmap is not Base64");
    bits = bits << 6 | (digit ? (uint32_t)(digit - digits) : 0);
    count += 6;
    if (count >= 8) satu_byte_list_add(&map, &(uint8_t){(uint8_t)(bits >> (count - 8))}, 1);
    count %= 8;
  }
  if (map.failed) SATU_PIPELINE_TRY(b, satu_no_memory(b->err));
  satu_pipeline_charsmap(b, satu_byte_list_text(&map), true);
  satu_byte_list_free(&map);
}

static bool step_read_form(satu_pipeline_builder *b, const cJSON *step) {
  static const char *const forms[] = {[0] = "NFD",
                                      [SATU_FORM_COMPOSED] = "NFC",
                                      [SATU_FORM_COMPATIBLE] = "NFKD",
                                      [SATU_FORM_COMPATIBLE | SATU_FORM_COMPOSED] = "NFKC"};
  for (unsigned form = 0; form < SATU_COUNT(forms); form++) {
    if (!step_is(step, forms[form])) continue;
    satu_pipeline_normalizer(b, (satu_normalizer){.kind = SATU_NORMALIZE_FORM, .form = form});
    return true;
  }
  return false;
}

void satu_read_json_normalizer(satu_pipeline_builder *b, const cJSON *step) {
  const cJSON *part;
  if (!step || step_read_form(b, step)) return;
  if (step_is(step, "Sequence")) {
    cJSON_ArrayForEach(part, satu_step_member(step, "normalizers")) satu_read_json_normalizer(b, part);
  } else if (step_is(step, "BertNormalizer")) {
    const bool lowercase = satu_step_flag(step, "lowercase", true);
    satu_pipeline_bert_normalizer(
        b, (satu_bert_settings){.clean = satu_step_flag(step, "clean_text", true),
                                .space_chinese = satu_step_flag(step, "handle_chinese_chars", true),
                                .strip_accents = satu_step_flag(step, "strip_accents", lowercase),
                                .lowercase = lowercase});
  } else if (step_is(step, "Lowercase")) {
    satu_pipeline_normalizer(b, (satu_normalizer){.kind = SATU_NORMALIZE_LOWERCASE});
  } else if (step_is(step, "Strip")) {
    if (satu_step_flag(step, "strip_left", true)) satu_pipeline_replace(b, satu_regex_source("\\A\\s+"), "");
    if (satu_step_flag(step, "strip_right", true)) satu_pipeline_replace(b, satu_regex_source("(?<!\\s)\\s++\\z"), "");
  } else if (step_is(step, "StripAccents")) {
    satu_pipeline_replace(b, satu_regex_source("\\p{M}"), "");
  } else if (step_is(step, "Replace")) {
    const satu_pattern_source pattern = step_pattern(b, step);
    satu_pipeline_replace(b, pattern, step_needed_text(b, step, "content"));
  } else if (step_is(step, "Prepend")) {
    satu_pipeline_prepend(b, step_needed_text(b, step, "prepend"));
  } else if (step_is(step, "Precompiled")) {
    step_read_charsmap(b, satu_step_text(step, "precompiled_charsmap", ""));
  } else if (step_is(step, "Nmt")) {
    satu_pipeline_replace(b, satu_regex_source("[\\x01-\\x08\\x0b\\x0e-\\x1f\\x7f\\x{8f}\\x{9f}]"), "");
    satu_pipeline_replace(
        b, satu_regex_source("[\\t\\n\\f\\r\\x{1680}\\x{200b}-\\x{200f}\\x{2028}\\x{2029}\\x{2581}\\x{feff}\\x{fffd}]"),
        " ");
  } else {
    step_refuse(b, "normalizer", step);
  }
}

static satu_splitter_kind step_behavior(satu_pipeline_builder *b, const cJSON *step) {
  static const char *const names[] = {[SATU_SPLIT_REMOVED] = "Removed",
                                      [SATU_SPLIT_ISOLATED] = "Isolated",
                                      [SATU_SPLIT_WITH_PREVIOUS] = "MergedWithPrevious",
                                      [SATU_SPLIT_WITH_NEXT] = "MergedWithNext",
                                      [SATU_SPLIT_CONTIGUOUS] = "Contiguous",
                                      NULL};
  return (satu_splitter_kind)step_choice(b, step, "behavior", names, SATU_SPLIT_ISOLATED);
}

// Older files have add_prefix_space in place of prepend_scheme.
static satu_marked_words step_marked_words(satu_pipeline_builder *b, const cJSON *step) {
  static const char *const names[] = {
      [SATU_MARK_NO_WORD] = "never", [SATU_MARK_FIRST_WORD] = "first", [SATU_MARK_EVERY_WORD] = "always", NULL};
  if (!satu_step_flag(step, "add_prefix_space", true)) return SATU_MARK_NO_WORD;
  return (satu_marked_words)step_choice(b, step, "prepend_scheme", names, SATU_MARK_EVERY_WORD);
}

void satu_read_json_pre_tokenizer(satu_pipeline_builder *b, const cJSON *step) {
  const cJSON *part;
  if (!step) return;
  if (step_is(step, "Sequence")) {
    cJSON_ArrayForEach(part, satu_step_member(step, "pretokenizers")) satu_read_json_pre_tokenizer(b, part);
  } else if (step_is(step, "ByteLevel")) {
    if (satu_step_flag(step, "add_prefix_space", true)) satu_pipeline_mark_spaces(b, " ", SATU_MARK_EVERY_WORD);
    if (satu_step_flag(step, "use_regex", true))
      satu_pipeline_split(b, satu_regex_source(SATU_GPT2_PATTERN), SATU_SPLIT_ISOLATED, false);
    satu_pipeline_byte_level(b);
  } else if (step_is(step, "Metaspace")) {
    const char *mark = step_needed_text(b, step, "replacement");
    satu_pipeline_mark_spaces(b, mark, step_marked_words(b, step));
    if (satu_step_flag(step, "split", true))
      satu_pipeline_split(b, satu_literal_source(mark), SATU_SPLIT_WITH_NEXT, false);
  } else if (step_is(step, "Split")) {
    const satu_pattern_source pattern = step_pattern(b, step);
    satu_pipeline_split(b, pattern, step_behavior(b, step), satu_step_flag(step, "invert", false));
  } else if (step_is(step, "BertPreTokenizer")) {
    satu_pipeline_bert_splitter(b);
  } else if (step_is(step, "Whitespace")) {
    satu_pipeline_split(b, satu_regex_source("\\w+|[^\\w\\s]+"), SATU_SPLIT_REMOVED, true);
  } else if (step_is(step, "WhitespaceSplit")) {
    satu_pipeline_split(b, satu_regex_source("\\s+"), SATU_SPLIT_REMOVED, false);
  } else if (step_is(step, "Punctuation")) {
    satu_pipeline_split(b, satu_regex_source(SATU_PUNCTUATION_PATTERN), step_behavior(b, step), false);
  } else if (step_is(step, "Digits")) {
    const char *digits = satu_step_flag(step, "individual_digits", false) ? "\\p{N}" : "\\p{N}+";
    satu_pipeline_split(b, satu_regex_source(digits), SATU_SPLIT_ISOLATED, false);
  } else if (step_is(step, "CharDelimiterSplit")) {
    satu_pipeline_split(b, satu_literal_source(step_needed_text(b, step, "delimiter")), SATU_SPLIT_REMOVED, false);
  } else {
    step_refuse(b, "pre-tokenizer", step);
  }
}

// Puts the template for a single text around the start and end tokens so far.
static void step_read_template(satu_pipeline_builder *b, const cJSON *step) {
  satu_tokenizer *t = b->tokenizer;
  const satu_fixed_tokens inner = t->before;
  const cJSON *item, *id;
  size_t texts = 0;
  t->before.count = 0;
  cJSON_ArrayForEach(item, satu_step_member(step, "single")) {
    if (satu_step_member(item, "Sequence")) {
      for (size_t i = 0; i < inner.count; i++) satu_pipeline_fixed_token(b, &t->before, inner.ids[i]);
      texts++;
      continue;
    }
    const char *name = satu_step_text(satu_step_member(item, "SpecialToken"), "id", "");
    const cJSON *ids = satu_step_member(satu_step_member(satu_step_member(step, "special_tokens"), name), "ids");
    if (cJSON_GetArraySize(ids) == 0)
      satu_pipeline_fail(b, SATU_INVALID_MODEL, "its post-processor has no ids for \"%.200s\"", name);
    cJSON_ArrayForEach(id, ids) satu_pipeline_fixed_token(b, texts ? &t->after : &t->before, satu_whole_number(id));
    if (b->status != SATU_OK) return;
  }
  if (texts != 1)
    satu_pipeline_fail(b, SATU_UNSUPPORTED, "its post-processor has the text %zu times, and not once", texts);
}

void satu_read_json_post_processor(satu_pipeline_builder *b, const cJSON *step) {
  satu_tokenizer *t = b->tokenizer;
  const cJSON *part;
  if (!step || step_is(step, "ByteLevel")) return; // That one changes only offsets.
  if (step_is(step, "Sequence")) {
    cJSON_ArrayForEach(part, satu_step_member(step, "processors")) satu_read_json_post_processor(b, part);
  } else if (step_is(step, "TemplateProcessing")) {
    step_read_template(b, step);
  } else if (step_is(step, "BertProcessing") || step_is(step, "RobertaProcessing")) {
    satu_pipeline_fixed_token(b, &t->before, satu_whole_number(cJSON_GetArrayItem(satu_step_member(step, "cls"), 1)));
    satu_pipeline_fixed_token(b, &t->after, satu_whole_number(cJSON_GetArrayItem(satu_step_member(step, "sep"), 1)));
  } else {
    step_refuse(b, "post-processor", step);
  }
}

// *fused says whether an earlier step has joined the pieces. Only then does Strip mean the start of the text.
static void step_read_decoder(satu_pipeline_builder *b, const cJSON *step, bool *fused) {
  satu_decoding *decoding = &b->tokenizer->decoding;
  const cJSON *part;
  if (step_is(step, "Sequence")) {
    cJSON_ArrayForEach(part, satu_step_member(step, "decoders")) step_read_decoder(b, part, fused);
  } else if (step_is(step, "ByteLevel")) {
    decoding->byte_level = *fused = true;
  } else if (step_is(step, "ByteFallback")) {
    decoding->byte_fallback = true;
  } else if (step_is(step, "Fuse")) {
    *fused = true;
  } else if (step_is(step, "Metaspace") && !decoding->byte_level) {
    const bool prefixed = step_marked_words(b, step) != SATU_MARK_NO_WORD;
    satu_pipeline_decoding_replace(b, step_needed_text(b, step, "replacement"), " ", prefixed);
  } else if (step_is(step, "Replace") && !decoding->byte_level && step_pattern(b, step).literal) {
    const char *from = step_pattern(b, step).source;
    satu_pipeline_decoding_replace(b, from, step_needed_text(b, step, "content"), false);
  } else if (step_is(step, "WordPiece")) {
    decoding->spaced = true;
    decoding->joined_prefix = satu_pipeline_text(b, satu_string_of(satu_step_text(step, "prefix", "##")));
    if (satu_step_flag(step, "cleanup", true)) satu_pipeline_decoding_cleanup(b);
  } else if (step_is(step, "Strip") && *fused && strcmp(satu_step_text(step, "content", ""), " ") == 0 &&
             satu_whole_number(satu_step_member(step, "stop")) <= 0) {
    decoding->stripped_spaces = (size_t)satu_max(satu_whole_number(satu_step_member(step, "start")), 0);
  } else if (step_is(step, "Metaspace") || step_is(step, "Replace") || step_is(step, "Strip")) {
    step_refuse(b, "form or the place that this file gives to the decoder", step);
  } else {
    step_refuse(b, "decoder", step);
  }
}

void satu_read_json_decoder(satu_pipeline_builder *b, const cJSON *step) {
  b->tokenizer->decoding.spaced = !step;
  if (step) step_read_decoder(b, step, &(bool){false});
}

#endif
