// The tokenizer in a GGUF header.
#include "text/tokenizer/build.h"
#include "text/tokenizer/gguf_rules.h"
#include "text/tokenizer/unicode.h"

#define GGML_KEY(name) "tokenizer.ggml." name

// What a kind of tokenizer has where the keys say nothing.
typedef struct {
  double unknown, start, end; // Ids, or -1.
  bool add_start, add_end;
} ggml_defaults;

static bool ggml_flag(const satu_gguf *gguf, const char *key, bool fallback) {
  return satu_gguf_number(gguf, key, fallback) != 0;
}

static int32_t ggml_id(const satu_gguf *gguf, const char *key, double fallback) {
  const double id = satu_gguf_number(gguf, key, fallback);
  return id >= 0 && id < SATU_MAX_PIECES ? (int32_t)id : -1;
}

static bool ggml_says(const satu_gguf *gguf, const char *key, const char *text) {
  return satu_string_equal(satu_gguf_text(gguf, key), satu_string_of(text));
}

// NULL if it is absent or the builder has failed.
static const satu_gguf_pair *ggml_list(satu_pipeline_builder *b, const satu_gguf *gguf, const char *key, bool strings,
                                       bool required) {
  const satu_gguf_pair *pair = satu_gguf_find(gguf, key);
  if (!pair && required) satu_pipeline_fail(b, SATU_INVALID_MODEL, "it lacks %s", key);
  if (pair && (!pair->array || (pair->kind == SATU_GGUF_STRING) != strings))
    satu_pipeline_fail(b, SATU_INVALID_MODEL, "%s is no list of %s", key, strings ? "strings" : "numbers");
  return b->status == SATU_OK ? pair : NULL;
}

// A list with a number for each token.
static const satu_gguf_pair *ggml_column(satu_pipeline_builder *b, const satu_gguf *gguf, const char *key,
                                         size_t count) {
  const satu_gguf_pair *pair = ggml_list(b, gguf, key, false, false);
  if (pair && pair->count < count)
    satu_pipeline_fail(b, SATU_INVALID_MODEL, "%s has %zu entries for %zu tokens", key, pair->count, count);
  return b->status == SATU_OK ? pair : NULL;
}

// GGUF has no place for the flags of added tokens. In Phi-3's vocabulary, all but three take the white space after
// them.
static bool ggml_phi3_strips_after(satu_string token) {
  static const char *const others[] = {"<unk>", "<s>", "<|endoftext|>"};
  for (size_t i = 0; i < SATU_COUNT(others); i++)
    if (satu_string_equal(token, satu_string_of(others[i]))) return false;
  return true;
}

static void ggml_read_pieces(satu_pipeline_builder *b, const satu_gguf *gguf) {
  satu_tokenizer *t = b->tokenizer;
  const satu_gguf_pair *tokens = ggml_list(b, gguf, GGML_KEY("tokens"), true, true);
  if (!tokens) return;
  const satu_gguf_pair *types = ggml_column(b, gguf, GGML_KEY("token_type"), tokens->count);
  const bool phi3 = ggml_says(gguf, "general.architecture", "phi3") && ggml_says(gguf, GGML_KEY("model"), "llama");
  const uint8_t *cursor = tokens->items;
  size_t bytes = 0;
  for (size_t id = 0; id < tokens->count; id++) bytes += satu_gguf_next_string(&cursor).size;
  SATU_PIPELINE_TRY(b, satu_vocabulary_reserve(&t->vocabulary, tokens->count, bytes, b->err));
  cursor = tokens->items;
  for (int32_t id = 0; (size_t)id < tokens->count && b->status == SATU_OK; id++) {
    const satu_string text = satu_gguf_next_string(&cursor);
    const double type = types ? satu_gguf_number_at(types, (size_t)id) : SATU_PIECE_TYPE_NORMAL;
    const bool user_defined = type == SATU_PIECE_TYPE_USER_DEFINED;
    // Those are spelled as in the text, and not in the characters that stand for bytes.
    const unsigned flags = user_defined && t->decoding.byte_level ? 0 : satu_flags_of_type(type);
    const bool special = flags & SATU_PIECE_SPECIAL;
    SATU_PIPELINE_TRY(b, satu_vocabulary_add(&t->vocabulary, id, text, flags, b->err));
    if ((special || user_defined) && satu_valid_prefix(text) == text.size)
      satu_pipeline_added(
          b, (satu_added_token){
                 .text = text, .id = id, .special = special, .rstrip = phi3 && ggml_phi3_strips_after(text)});
  }
}

static void ggml_read_scores(satu_pipeline_builder *b, const satu_gguf *gguf) {
  satu_tokenizer *t = b->tokenizer;
  const satu_gguf_pair *given = ggml_column(b, gguf, GGML_KEY("scores"), t->vocabulary.size);
  double *scores = SATU_TAKE(&t->region, double, t->vocabulary.size);
  if (!scores) SATU_PIPELINE_TRY(b, satu_no_memory(b->err));
  for (size_t id = 0; scores && given && id < t->vocabulary.size; id++) scores[id] = satu_gguf_number_at(given, id);
  t->model.scores = scores;
}

static void ggml_read_merges(satu_pipeline_builder *b, const satu_gguf *gguf) {
  satu_vocabulary *vocabulary = &b->tokenizer->vocabulary;
  const satu_gguf_pair *merges = ggml_list(b, gguf, GGML_KEY("merges"), true, true);
  if (!merges) return;
  satu_byte_list_reserve(&vocabulary->merges, satu_min_size(merges->count, SATU_MAX_MERGES) * sizeof(satu_merge));
  const uint8_t *cursor = merges->items;
  for (size_t i = 0; i < merges->count && b->status == SATU_OK; i++)
    b->status = satu_vocabulary_add_merge_line(vocabulary, satu_gguf_next_string(&cursor), b->err);
}

static ggml_defaults ggml_read_byte_level(satu_pipeline_builder *b, const satu_gguf *gguf) {
  const satu_string name = satu_gguf_text(gguf, GGML_KEY("pre"));
  const satu_gguf_rule *rule = satu_find_gguf_rule(name);
  if (name.size == 0)
    satu_pipeline_fail(b, SATU_UNSUPPORTED,
                       "it names no splitting rule in " GGML_KEY("pre") ", as files from before May 2024 "
                                                                        "do not: convert the model again");
  else if (!rule)
    satu_pipeline_fail(b, SATU_UNSUPPORTED, "satu lacks the splitting rule \"%.*s\" (" GGML_KEY("pre") ")",
                       SATU_QUOTED(name));
  if (!rule) return (ggml_defaults){0};
  if (ggml_flag(gguf, GGML_KEY("normalizer.nfc"), rule->composed))
    satu_pipeline_normalizer(b, (satu_normalizer){.kind = SATU_NORMALIZE_FORM, .form = SATU_FORM_COMPOSED});
  for (size_t i = 0; i < SATU_COUNT(rule->patterns) && rule->patterns[i]; i++)
    satu_pipeline_split(b, satu_regex_source(rule->patterns[i]), SATU_SPLIT_ISOLATED, false);
  satu_pipeline_byte_level(b);
  b->tokenizer->model.whole_words = rule->whole_words;
  b->tokenizer->decoding.byte_level = true;
  ggml_read_pieces(b, gguf);
  ggml_read_merges(b, gguf);
  return (ggml_defaults){
      .unknown = -1, .start = -1, .end = -1, .add_start = rule->start_token, .add_end = rule->end_token};
}

// The three kinds that come from SentencePiece.
static void ggml_read_marked(satu_pipeline_builder *b, const satu_gguf *gguf, satu_word_model_kind kind, bool prefix) {
  satu_tokenizer *t = b->tokenizer;
  const satu_gguf_pair *map = ggml_list(b, gguf, GGML_KEY("precompiled_charsmap"), false, false);
  if (map) satu_pipeline_charsmap(b, (satu_string){(const char *)map->items, map->count}, false);
  satu_pipeline_sentencepiece_spaces(b, ggml_flag(gguf, GGML_KEY("remove_extra_whitespaces"), false),
                                     ggml_flag(gguf, GGML_KEY("add_space_prefix"), prefix));
  t->model.kind = kind;
  t->model.byte_fallback = t->decoding.byte_fallback = t->model.fuse_unknown = t->model.float_sums = true;
  ggml_read_pieces(b, gguf);
  (kind == SATU_MODEL_BPE ? ggml_read_merges : ggml_read_scores)(b, gguf);
}

// Older files do not say whether the model is cased.
static bool ggml_has_capitals(const satu_tokenizer *t) {
  char piece[] = SATU_WORD_MARK "A", *letter = &piece[sizeof piece - 2];
  while (*letter <= 'Z' && satu_tokenizer_find(t, piece) < 0) ++*letter;
  return *letter <= 'Z';
}

// GGUF marks the pieces that start a word, where WordPiece marks the others.
static ggml_defaults ggml_read_bert(satu_pipeline_builder *b, const satu_gguf *gguf) {
  satu_tokenizer *t = b->tokenizer;
  t->model = (satu_word_model){
      .kind = SATU_MODEL_WORDPIECE, .first_prefix = satu_string_of(SATU_WORD_MARK), .longest_word = 100};
  ggml_read_pieces(b, gguf);
  const bool lowercase = ggml_flag(gguf, GGML_KEY("normalizer.lowercase"), !ggml_has_capitals(t));
  satu_pipeline_bert_normalizer(
      b, (satu_bert_settings){.clean = true,
                              .space_chinese = true,
                              .strip_accents = ggml_flag(gguf, GGML_KEY("normalizer.strip_accents"), lowercase),
                              .lowercase = lowercase});
  satu_pipeline_bert_splitter(b);
  satu_pipeline_decoding_replace(b, SATU_WORD_MARK, " ", false);
  satu_pipeline_decoding_cleanup(b);
  t->decoding.stripped_spaces = 1;
  return (ggml_defaults){.unknown = 100, .start = 101, .end = 102, .add_start = true, .add_end = true};
}

static ggml_defaults ggml_read_model(satu_pipeline_builder *b, const satu_gguf *gguf) {
  if (ggml_says(gguf, GGML_KEY("model"), "gpt2")) return ggml_read_byte_level(b, gguf);
  if (ggml_says(gguf, GGML_KEY("model"), "bert")) return ggml_read_bert(b, gguf);
  if (ggml_says(gguf, GGML_KEY("model"), "llama")) {
    ggml_read_marked(b, gguf, SATU_MODEL_SCORED_BPE, true);
    return (ggml_defaults){.unknown = 0, .start = 1, .end = 2, .add_start = true};
  }
  if (ggml_says(gguf, GGML_KEY("model"), "gemma4")) {
    ggml_read_marked(b, gguf, SATU_MODEL_BPE, false);
    return (ggml_defaults){.unknown = -1, .start = -1, .end = -1, .add_start = true};
  }
  if (ggml_says(gguf, GGML_KEY("model"), "t5")) {
    ggml_read_marked(b, gguf, SATU_MODEL_UNIGRAM, true);
    return (ggml_defaults){.unknown = 2, .start = -1, .end = 1, .add_end = true};
  }
  const satu_string name = satu_gguf_text(gguf, GGML_KEY("model"));
  if (name.size == 0) satu_pipeline_fail(b, SATU_INVALID_MODEL, "it has no tokenizer (" GGML_KEY("model") ")");
  satu_pipeline_fail(b, SATU_UNSUPPORTED, "satu lacks the tokenizer \"%.*s\" (" GGML_KEY("model") ")",
                     SATU_QUOTED(name));
  return (ggml_defaults){0};
}

void satu_read_gguf_tokenizer(satu_pipeline_builder *b, const satu_gguf *gguf) {
  satu_tokenizer *t = b->tokenizer;
  const ggml_defaults defaults = ggml_read_model(b, gguf);
  const int32_t unknown = ggml_id(gguf, GGML_KEY("unknown_token_id"), defaults.unknown);
  int32_t start = ggml_id(gguf, GGML_KEY("bos_token_id"), defaults.start);
  int32_t end = ggml_id(gguf, GGML_KEY("eos_token_id"), defaults.end);
  if (t->model.kind == SATU_MODEL_WORDPIECE) {
    start = ggml_id(gguf, GGML_KEY("cls_token_id"), start);
    end = ggml_id(gguf, GGML_KEY("seperator_token_id"), end); // So GGUF spells it.
  }
  // Byte-level models name a control token as unknown, and never produce it.
  t->model.unknown = satu_flags_of(&t->vocabulary, unknown) && !t->decoding.byte_level ? unknown : -1;
  t->padding = ggml_id(gguf, GGML_KEY("padding_token_id"), -1);
  const bool always = t->model.kind == SATU_MODEL_WORDPIECE;
  if (always || ggml_flag(gguf, GGML_KEY("add_bos_token"), defaults.add_start && start >= 0))
    satu_pipeline_fixed_token(b, &t->before, start);
  if (always || ggml_flag(gguf, GGML_KEY("add_eos_token"), defaults.add_end && end >= 0))
    satu_pipeline_fixed_token(b, &t->after, end);
}
