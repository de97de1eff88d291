// From a text to ids: the cuts at added tokens, and the start and end tokens.
#include "base/options.h"
#include "text/tokenizer/encoding.h"
#include "text/tokenizer/unicode.h"

void satu_encoding_free(satu_text_encoding *e) {
  satu_byte_list *const lists[] = {&e->ids, &e->normalized[0], &e->normalized[1], &e->word, &e->nodes, &e->queue};
  for (size_t i = 0; i < SATU_COUNT(lists); i++) satu_byte_list_free(lists[i]);
  for (size_t i = 0; i < SATU_COUNT(e->rewritten); i++) satu_byte_list_free(&e->rewritten[i]);
  satu_matcher_free(&e->matcher);
}

void satu_emit_unknown(satu_text_encoding *e, satu_string text, bool *fused) {
  const satu_word_model *model = &e->tokenizer->model;
  bool in_bytes = model->byte_fallback;
  for (size_t i = 0; i < text.size && in_bytes; i++) in_bytes = model->byte_tokens[(uint8_t)text.data[i]] >= 0;
  for (size_t i = 0; i < text.size && in_bytes; i++) satu_emit_id(e, model->byte_tokens[(uint8_t)text.data[i]]);
  if (!in_bytes && !*fused && model->unknown >= 0) satu_emit_id(e, model->unknown);
  *fused = !in_bytes && model->fuse_unknown;
}

// A text that is being cut at added tokens, before normalization or after it.
typedef struct {
  satu_text_encoding *e;
  satu_string text;
  const char *guards;
  bool normalized;
  bool first; // It starts the whole text.
} encode_pass;

// Guards cannot be followed through normalization. So in a guarded text all special tokens are matched before it.
static bool encode_accepts(const void *context, const satu_added_token *token, const char *place) {
  const encode_pass *pass = context;
  const size_t start = (size_t)(place - pass->text.data), end = start + token->text.size;
  if (token->special && pass->guards) {
    const size_t reach = satu_max_size(token->text.size - 1, satu_char_size(*place));
    if (memchr(pass->guards + start + 1, true, reach)) return false;
  } else if (token->normalized != pass->normalized || (token->special && pass->e->no_specials)) {
    return false;
  }
  if (!token->single_word) return true;
  const char *text = pass->text.data;
  return (start == 0 || !satu_is_word_char(satu_char_at(text + satu_char_before(pass->text, start)))) &&
         (end == pass->text.size || !satu_is_word_char(satu_char_at(text + end)));
}

static satu_status encode_cut(const encode_pass *pass, satu_error *err);

// The text between two added tokens. `continued` says that the one before belongs to the same normalized stretch.
static satu_status encode_stretch(const encode_pass *pass, size_t start, size_t end, bool continued, satu_error *err) {
  const satu_string text = satu_text_part(pass->text, start, end);
  const bool first = pass->first && start == 0;
  if (pass->normalized) return satu_encode_words(pass->e, text, first, err);
  encode_pass inner = {.e = pass->e, .normalized = true, .first = first};
  SATU_TRY(satu_normalize_text(pass->e, text, continued, &inner.text, err));
  return encode_cut(&inner, err);
}

static satu_status encode_cut(const encode_pass *pass, satu_error *err) {
  const satu_tokenizer *t = pass->e->tokenizer;
  const satu_added_tokens *list = pass->normalized ? &t->added_normalized : &t->added;
  const satu_string text = pass->text;
  size_t start = 0;
  bool continued = false;
  for (size_t at = 0; list->count > 0 && at < text.size;) {
    const satu_added_token *token = satu_match_added(list, text, at, encode_accepts, pass);
    if (!token) {
      at += satu_char_size(text.data[at]);
      continue;
    }
    size_t end = at;
    while (token->lstrip && end > start && satu_is_white_space(satu_char_at(text.data + satu_char_before(text, end))))
      end = satu_char_before(text, end);
    SATU_TRY(encode_stretch(pass, start, end, continued, err));
    satu_emit_id(pass->e, token->id);
    at += token->text.size;
    while (token->rstrip && at < text.size && satu_is_white_space(satu_char_at(text.data + at)))
      at += satu_char_size(text.data[at]);
    start = at;
    continued = token->normalized;
  }
  return encode_stretch(pass, start, text.size, continued, err);
}

static satu_status encode_check_size(size_t size, satu_error *err) {
  if (size <= SATU_TOKENIZER_MAX_TEXT) return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT, "the text has %zu bytes, and the limit is %d MiB", size,
                   SATU_TOKENIZER_MAX_TEXT >> 20);
}

satu_status satu_encode_valid_text(satu_text_encoding *e, satu_string text, const char *guards, bool bare,
                                   satu_error *err) {
  const satu_tokenizer *t = e->tokenizer;
  SATU_TRY(encode_check_size(text.size, err));
  if (!bare) satu_byte_list_add(&e->ids, t->before.ids, t->before.count * sizeof(int32_t));
  SATU_TRY(encode_cut(&(encode_pass){.e = e, .text = text, .guards = guards, .first = true}, err));
  if (!bare) satu_byte_list_add(&e->ids, t->after.ids, t->after.count * sizeof(int32_t));
  return e->ids.failed ? satu_no_memory(err) : SATU_OK;
}

satu_status satu_encode_text(satu_text_encoding *e, satu_string text, bool bare, satu_error *err) {
  SATU_TRY(encode_check_size(text.size, err));
  if (satu_valid_prefix(text) == text.size) return satu_encode_valid_text(e, text, NULL, bare, err);
  satu_byte_list valid = {0};
  satu_add_repaired(&valid, text, false);
  const satu_status status =
      valid.failed ? satu_no_memory(err) : satu_encode_valid_text(e, satu_byte_list_text(&valid), NULL, bare, err);
  satu_byte_list_free(&valid);
  return status;
}

satu_status satu_tokenizer_encode(const satu_tokenizer *tokenizer, const char *text, size_t size,
                                  const satu_encode_options *options, int32_t *tokens, size_t capacity, size_t *count,
                                  satu_error *error) {
  if (!tokenizer || !count || (!text && size > 0) || (!tokens && capacity > 0))
    return satu_fail(error, SATU_INVALID_ARGUMENT, "the tokenizer, the text, the tokens or the count is NULL");
  *count = 0;
  satu_encode_options given = {0};
  SATU_TRY(satu_copy_options(&given, sizeof given, options, error));
  satu_text_encoding e = {.tokenizer = tokenizer, .no_specials = given.plain};
  const satu_status status = satu_encode_text(&e, (satu_string){text ? text : "", size}, given.bare, error);
  if (status == SATU_OK) *count = e.ids.size / sizeof *tokens;
  if (*count > 0 && capacity > 0) memcpy(tokens, e.ids.data, satu_min_size(*count, capacity) * sizeof *tokens);
  satu_encoding_free(&e);
  return status;
}
