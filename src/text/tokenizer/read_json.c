// A tokenizer.json of the tokenizers library. Its truncation and padding are settings of a past use, and are not
// applied.
#include "text/tokenizer/build.h"

#ifdef SATU_CORE_ONLY

void satu_read_tokenizer_json(satu_pipeline_builder *b, satu_string file) {
  satu_pipeline_fail(b, SATU_UNSUPPORTED, "JSON was left out of this build (SATU_CORE_ONLY)");
}

#else

#include <errno.h>

#include "text/tokenizer/json_steps.h"
#include "text/tokenizer/json_walk.h"

enum { TOKENIZER_JSON_MAX_SETTINGS = 1 << 25 }; // Bytes besides the vocabulary and the merges.

typedef struct {
  satu_pipeline_builder *b;
  satu_json_walk walk;
  satu_byte_list scratch[2];
  size_t vocab_at, merges_at; // Where those values start, or 0.
  size_t settings_bytes;
} tokenizer_json;

static bool tokenizer_json_ok(tokenizer_json *j) {
  if (j->scratch[0].failed || j->scratch[1].failed) SATU_PIPELINE_TRY(j->b, satu_no_memory(j->b->err));
  if (j->walk.broken)
    satu_pipeline_fail(j->b, SATU_INVALID_MODEL, "its JSON is cut, or is not a tokenizer's, at byte %zu of %zu",
                       j->walk.at, j->walk.text.size);
  return j->b->status == SATU_OK;
}

static bool tokenizer_json_item(tokenizer_json *j, char open, size_t index) {
  const bool more = j->b->status == SATU_OK && satu_walk_item(&j->walk, open, index);
  return tokenizer_json_ok(j) && more;
}

// The next value as a tree, or NULL.
static cJSON *tokenizer_json_parse(tokenizer_json *j, size_t limit) {
  const satu_string text = satu_walk_skip(&j->walk);
  if (text.size > limit)
    satu_pipeline_fail(j->b, SATU_UNSUPPORTED, "its settings pass the limit of %d MiB",
                       TOKENIZER_JSON_MAX_SETTINGS >> 20);
  if (!tokenizer_json_ok(j)) return NULL;
  errno = 0;
  cJSON *value = cJSON_ParseWithLength(text.data, text.size);
  if (!value && errno == ENOMEM) SATU_PIPELINE_TRY(j->b, satu_no_memory(j->b->err));
  j->walk.broken = !value;
  return value;
}

// Reads the file's object or the model's, but only notes where the vocabulary and the merges are.
static void tokenizer_json_read_settings(tokenizer_json *j, cJSON *object, bool is_model) {
  if (!object) SATU_PIPELINE_TRY(j->b, satu_no_memory(j->b->err));
  for (size_t i = 0; tokenizer_json_item(j, '{', i); i++) {
    const size_t start = j->walk.at;
    const satu_string key = satu_walk_string(&j->walk, &j->scratch[0]);
    char name[64] = {0};
    memcpy(name, key.data, satu_min_size(key.size, sizeof name - 1));
    satu_walk_expect(&j->walk, ':');
    if (is_model && (strcmp(name, "vocab") == 0 || strcmp(name, "merges") == 0)) {
      *(name[0] == 'v' ? &j->vocab_at : &j->merges_at) = j->walk.at;
      satu_walk_skip(&j->walk);
    } else if (!is_model && strcmp(name, "model") == 0) {
      tokenizer_json_read_settings(j, cJSON_AddObjectToObject(object, name), true);
    } else {
      cJSON *value = tokenizer_json_parse(j, TOKENIZER_JSON_MAX_SETTINGS - j->settings_bytes);
      j->settings_bytes = satu_min_size(j->settings_bytes + (j->walk.at - start), TOKENIZER_JSON_MAX_SETTINGS);
      if (!value || cJSON_AddItemToObject(object, name, value)) continue;
      cJSON_Delete(value);
      SATU_PIPELINE_TRY(j->b, satu_no_memory(j->b->err));
    }
  }
}

// {"piece": id, ...}
static void tokenizer_json_read_ids(tokenizer_json *j) {
  for (size_t i = 0; tokenizer_json_item(j, '{', i); i++) {
    const satu_string piece = satu_walk_string(&j->walk, &j->scratch[0]);
    satu_walk_expect(&j->walk, ':');
    cJSON *id = tokenizer_json_parse(j, TOKENIZER_JSON_MAX_SETTINGS);
    if (tokenizer_json_ok(j))
      j->b->status = satu_vocabulary_add(&j->b->tokenizer->vocabulary, satu_whole_number(id), piece,
                                         SATU_PIECE_IN_MODEL, j->b->err);
    cJSON_Delete(id);
  }
}

// [["piece", score], ...]
static void tokenizer_json_read_scores(tokenizer_json *j) {
  satu_tokenizer *t = j->b->tokenizer;
  satu_byte_list scores = {0};
  for (size_t id = 0; tokenizer_json_item(j, '[', id); id++) {
    satu_walk_expect(&j->walk, '[');
    const satu_string piece = satu_walk_string(&j->walk, &j->scratch[0]);
    satu_walk_expect(&j->walk, ',');
    cJSON *score = tokenizer_json_parse(j, TOKENIZER_JSON_MAX_SETTINGS);
    satu_byte_list_add(&scores, &(double){cJSON_GetNumberValue(score)}, sizeof(double));
    cJSON_Delete(score);
    satu_walk_expect(&j->walk, ']');
    if (tokenizer_json_ok(j))
      j->b->status = satu_vocabulary_add(&t->vocabulary, (int64_t)id, piece, SATU_PIECE_IN_MODEL, j->b->err);
  }
  t->model.scores = scores.failed ? NULL : satu_region_copy(&t->region, scores.data, scores.size);
  if (!t->model.scores) SATU_PIPELINE_TRY(j->b, satu_no_memory(j->b->err));
  satu_byte_list_free(&scores);
}

// ["left right", ...] or [["left", "right"], ...]
static void tokenizer_json_read_merges(tokenizer_json *j) {
  satu_vocabulary *vocabulary = &j->b->tokenizer->vocabulary;
  for (size_t i = 0; tokenizer_json_item(j, '[', i); i++) {
    if (satu_walk_peek(&j->walk) != '[') {
      const satu_string line = satu_walk_string(&j->walk, &j->scratch[0]);
      if (tokenizer_json_ok(j) && !satu_text_begins(line, satu_string_of("#version")))
        j->b->status = satu_vocabulary_add_merge_line(vocabulary, line, j->b->err);
      continue;
    }
    satu_walk_expect(&j->walk, '[');
    const satu_string left = satu_walk_string(&j->walk, &j->scratch[0]);
    satu_walk_expect(&j->walk, ',');
    const satu_string right = satu_walk_string(&j->walk, &j->scratch[1]);
    satu_walk_expect(&j->walk, ']');
    if (tokenizer_json_ok(j)) j->b->status = satu_vocabulary_add_merge(vocabulary, left, right, j->b->err);
  }
}

// Older files do not say it.
static const char *tokenizer_json_model_type(tokenizer_json *j, const cJSON *model) {
  j->walk.at = j->vocab_at;
  const char *implied = j->merges_at                                          ? "BPE"
                        : satu_walk_peek(&j->walk) == '['                     ? "Unigram"
                        : satu_step_member(model, "max_input_chars_per_word") ? "WordPiece"
                                                                              : "WordLevel";
  return satu_step_text(model, "type", implied);
}

static void tokenizer_json_read_model(tokenizer_json *j, const cJSON *settings) {
  satu_pipeline_builder *b = j->b;
  satu_word_model *model = &b->tokenizer->model;
  const char *type = tokenizer_json_model_type(j, settings);
  const char *prefix = satu_step_text(settings, "continuing_subword_prefix", NULL);
  model->byte_fallback = satu_step_flag(settings, "byte_fallback", false);
  if (strcmp(type, "Unigram") == 0) {
    model->kind = SATU_MODEL_UNIGRAM;
    model->fuse_unknown = true;
    model->unknown = satu_whole_number(satu_step_member(settings, "unk_id"));
    tokenizer_json_read_scores(j);
    if (model->unknown >= 0 && !satu_flags_of(&b->tokenizer->vocabulary, model->unknown))
      satu_pipeline_fail(b, SATU_INVALID_MODEL, "its unk_id %d is past its vocabulary", model->unknown);
    return;
  }
  if (strcmp(type, "WordPiece") == 0) {
    const int32_t longest = satu_whole_number(satu_step_member(settings, "max_input_chars_per_word"));
    model->kind = SATU_MODEL_WORDPIECE;
    model->later_prefix = satu_pipeline_text(b, satu_string_of(prefix ? prefix : "##"));
    model->longest_word = longest < 0 ? 100 : (size_t)longest;
  } else if (strcmp(type, "BPE") == 0) {
    if (prefix && *prefix) satu_pipeline_fail(b, SATU_UNSUPPORTED, "satu lacks BPE with a continuing_subword_prefix");
    model->fuse_unknown = satu_step_flag(settings, "fuse_unk", false);
    model->whole_words = satu_step_flag(settings, "ignore_merges", false);
    model->word_suffix = satu_pipeline_text(b, satu_string_of(satu_step_text(settings, "end_of_word_suffix", "")));
  } else {
    satu_pipeline_fail(b, SATU_UNSUPPORTED, "satu lacks the tokenizer model \"%.200s\"", type);
  }
  tokenizer_json_read_ids(j);
  const char *unknown = satu_step_text(settings, "unk_token", NULL);
  model->unknown = unknown ? satu_tokenizer_find(b->tokenizer, unknown) : -1;
}

// As in the tokenizers library, a token that the vocabulary has keeps that id, and one whose id is taken gets a new
// one.
static void tokenizer_json_read_added(satu_pipeline_builder *b, const cJSON *item) {
  satu_vocabulary *vocabulary = &b->tokenizer->vocabulary;
  const bool special = satu_step_flag(item, "special", false);
  satu_added_token token = {.text = satu_string_of(satu_step_text(item, "content", "")),
                            .special = special,
                            .normalized = satu_step_flag(item, "normalized", !special),
                            .single_word = satu_step_flag(item, "single_word", false),
                            .lstrip = satu_step_flag(item, "lstrip", false),
                            .rstrip = satu_step_flag(item, "rstrip", false)};
  if (token.text.size == 0) return;
  token.id = satu_vocabulary_find(vocabulary, token.text);
  if (token.id < 0) {
    token.id = satu_whole_number(satu_step_member(item, "id"));
    if (satu_flags_of(vocabulary, token.id)) token.id = (int32_t)vocabulary->size;
    SATU_PIPELINE_TRY(b, satu_vocabulary_add(vocabulary, token.id, token.text, 0, b->err));
  }
  satu_pipeline_added(b, token);
}

static void tokenizer_json_read_all(tokenizer_json *j, cJSON *root) {
  satu_pipeline_builder *b = j->b;
  tokenizer_json_read_settings(j, root, false);
  if (!j->vocab_at)
    satu_pipeline_fail(b, SATU_INVALID_MODEL, "it is JSON, but no tokenizer.json: it has no model.vocab");
  if (b->status != SATU_OK) return;
  satu_read_json_normalizer(b, satu_step_member(root, "normalizer"));
  satu_read_json_pre_tokenizer(b, satu_step_member(root, "pre_tokenizer"));
  satu_read_json_decoder(b, satu_step_member(root, "decoder"));
  tokenizer_json_read_model(j, satu_step_member(root, "model"));
  const cJSON *item;
  cJSON_ArrayForEach(item, satu_step_member(root, "added_tokens")) tokenizer_json_read_added(b, item);
  j->walk.at = j->merges_at;
  if (j->merges_at) tokenizer_json_read_merges(j);
  satu_read_json_post_processor(b, satu_step_member(root, "post_processor"));
  b->tokenizer->padding = satu_whole_number(satu_step_member(satu_step_member(root, "padding"), "pad_id"));
}

void satu_read_tokenizer_json(satu_pipeline_builder *b, satu_string file) {
  tokenizer_json j = {.b = b, .walk.text = file};
  cJSON *root = cJSON_CreateObject();
  tokenizer_json_read_all(&j, root);
  cJSON_Delete(root);
  satu_byte_list_free(&j.scratch[0]);
  satu_byte_list_free(&j.scratch[1]);
}

#endif
