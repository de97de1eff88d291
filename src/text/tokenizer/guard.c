#include "text/tokenizer/guard.h"

#include "text/tokenizer/encoding.h"

static bool guard_is_special(const void *context, const satu_added_token *token, const char *place) {
  return token->special;
}

satu_status satu_guard_text(const satu_tokenizer *tokenizer, satu_string text, satu_region *region,
                            satu_string *guarded, satu_error *err) {
  satu_byte_list repaired = {0}, out = {0};
  if (text.size > 0) satu_add_repaired(&repaired, text, false);
  const satu_string valid = satu_byte_list_text(&repaired);
  for (size_t at = 0; at < valid.size && !repaired.failed; at += satu_char_size(valid.data[at])) {
    satu_byte_list_add(&out, valid.data + at, satu_char_size(valid.data[at]));
    if (satu_match_added(&tokenizer->added, valid, at, guard_is_special, NULL))
      satu_byte_list_add(&out, &(uint8_t){SATU_GUARD}, 1);
  }
  *guarded =
      (satu_string){repaired.failed || out.failed ? NULL : satu_region_text(region, out.data, out.size), out.size};
  satu_byte_list_free(&repaired);
  satu_byte_list_free(&out);
  return guarded->data ? SATU_OK : satu_no_memory(err);
}

// Parts the text into valid UTF-8 and a flag for each place in it, the end included.
static void guard_separate(satu_string text, satu_byte_list *valid, satu_byte_list *guards) {
  for (size_t start = 0, end; start <= text.size; start = end + 1) {
    const char *guard = memchr(text.data + start, SATU_GUARD, text.size - start);
    end = guard ? (size_t)(guard - text.data) : text.size;
    satu_add_repaired(valid, satu_text_part(text, start, end), false);
    const size_t more = valid->size + 1 - guards->size;
    char *flags = satu_byte_list_extend(guards, more, 1);
    if (!flags) return;
    memset(flags, false, more);
    guards->data[valid->size] |= guard != NULL;
  }
}

satu_status satu_encode_guarded(const satu_tokenizer *tokenizer, satu_string text, bool bare, satu_region *region,
                                int32_t **tokens, size_t *count, satu_error *err) {
  satu_byte_list valid = {0}, guards = {0};
  satu_text_encoding e = {.tokenizer = tokenizer, .no_specials = true};
  guard_separate(text.data ? text : satu_string_of(""), &valid, &guards);
  satu_status status = valid.failed || guards.failed
                           ? satu_no_memory(err)
                           : satu_encode_valid_text(&e, satu_byte_list_text(&valid), guards.data, bare, err);
  if (status == SATU_OK) {
    *tokens = satu_region_copy(region, e.ids.data, e.ids.size);
    *count = e.ids.size / sizeof **tokens;
    if (!*tokens) status = satu_no_memory(err);
  }
  satu_encoding_free(&e);
  satu_byte_list_free(&valid);
  satu_byte_list_free(&guards);
  return status;
}
