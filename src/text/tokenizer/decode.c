// From ids to text, as they come.
#include "text/tokenizer/pipeline.h"

enum { DECODE_MAX_PIECE = 8 * SATU_MAX_PIECE_BYTES }; // What replacements may make of a piece.

struct satu_decoder {
  const satu_tokenizer *tokenizer;
  bool started;
  size_t spaces_to_strip;
  satu_byte_list held; // Bytes that are not given out yet. Between calls, at most the start of one character.
  satu_byte_list piece[2], text;
};

satu_status satu_decoder_create(const satu_tokenizer *tokenizer, bool continues, satu_decoder **decoder,
                                satu_error *error) {
  if (!tokenizer || !decoder) return satu_fail(error, SATU_INVALID_ARGUMENT, "the tokenizer or the result is NULL");
  *decoder = satu_allocate(sizeof **decoder);
  if (!*decoder) return satu_no_memory(error);
  **decoder = (satu_decoder){.tokenizer = tokenizer,
                             .started = continues,
                             .spaces_to_strip = continues ? 0 : tokenizer->decoding.stripped_spaces};
  return SATU_OK;
}

void satu_decoder_destroy(satu_decoder *decoder) {
  if (!decoder) return;
  satu_byte_list_free(&decoder->held);
  satu_byte_list_free(&decoder->piece[0]);
  satu_byte_list_free(&decoder->piece[1]);
  satu_byte_list_free(&decoder->text);
  satu_free(decoder);
}

// False, with nothing added, if the piece has a character that stands for no byte.
static bool decode_byte_level(satu_byte_list *out, satu_string piece) {
  const size_t before = out->size;
  if (satu_valid_prefix(piece) != piece.size) return false;
  for (size_t at = 0; at < piece.size; at += satu_char_size(piece.data[at])) {
    const int byte = satu_byte_of_char(satu_char_at(piece.data + at));
    if (byte < 0) out->size = before;
    if (byte < 0) return false;
    satu_byte_list_add(out, &(uint8_t){(uint8_t)byte}, 1);
  }
  return true;
}

static bool decode_byte_token(satu_byte_list *out, const satu_word_model *model, int32_t token, satu_string piece) {
  if (piece.size != strlen("<0x00>") || !satu_text_begins(piece, satu_string_of("<0x"))) return false;
  for (int byte = 0; byte <= UINT8_MAX; byte++) {
    if (model->byte_tokens[byte] != token) continue;
    satu_byte_list_add(out, &(uint8_t){(uint8_t)byte}, 1);
    return true;
  }
  return false;
}

static void decode_replace(satu_byte_list *out, satu_string text, satu_string from, satu_string to) {
  for (size_t at = 0; at < text.size && out->size <= DECODE_MAX_PIECE;) {
    const bool found = satu_text_begins(satu_text_part(text, at, text.size), from);
    satu_byte_list_add_text(out, found ? to : satu_text_part(text, at, at + 1));
    at += found ? from.size : 1;
  }
}

// Adds the token's bytes to those that are held.
static satu_status decode_token(satu_decoder *d, int32_t token, satu_error *err) {
  const satu_tokenizer *t = d->tokenizer;
  const satu_decoding *how = &t->decoding;
  satu_string piece = satu_spelling_of(&t->vocabulary, token);
  // An added token is spelled as in the text, even if its characters could stand for bytes.
  const bool in_model = satu_flags_of(&t->vocabulary, token) & SATU_PIECE_IN_MODEL;
  if (how->byte_level && in_model && decode_byte_level(&d->held, piece)) return SATU_OK;
  if (how->byte_fallback && decode_byte_token(&d->held, &t->model, token, piece)) return SATU_OK;

  d->piece[0].size = 0;
  if (how->spaced && d->started && how->joined_prefix.data && satu_text_begins(piece, how->joined_prefix))
    piece = satu_text_part(piece, how->joined_prefix.size, piece.size);
  else if (how->spaced && d->started)
    satu_byte_list_add(&d->piece[0], " ", 1);
  satu_byte_list_add_text(&d->piece[0], piece);
  for (size_t i = 0; i < how->replacement_count; i++) {
    satu_byte_list *out = &d->piece[(i + 1) % 2];
    const bool dropped = how->replacements[i].dropped_at_start && !d->started;
    out->size = 0;
    decode_replace(out, satu_byte_list_text(&d->piece[i % 2]), how->replacements[i].from,
                   dropped ? satu_string_of("") : how->replacements[i].to);
    if (out->size > DECODE_MAX_PIECE)
      return satu_fail(err, SATU_UNSUPPORTED, "the decoder makes more than %d bytes of token %d", DECODE_MAX_PIECE,
                       token);
  }
  satu_byte_list_add_text(&d->held, satu_byte_list_text(&d->piece[how->replacement_count % 2]));
  return SATU_OK;
}

satu_status satu_decoder_add(satu_decoder *decoder, int32_t token, const char **text, size_t *size, satu_error *error) {
  if (!decoder || !text || !size) return satu_fail(error, SATU_INVALID_ARGUMENT, "the decoder or a result is NULL");
  *text = "";
  *size = 0;
  if (token < -1) return satu_fail(error, SATU_INVALID_ARGUMENT, "%d is no token id", token);
  const unsigned flags = satu_flags_of(&decoder->tokenizer->vocabulary, token);
  if (flags && !(flags & (SATU_PIECE_SPECIAL | SATU_PIECE_UNUSED))) {
    SATU_TRY(decode_token(decoder, token, error));
    decoder->started = true;
  }
  const satu_string held = satu_byte_list_text(&decoder->held);
  size_t used = 0;
  for (; decoder->spaces_to_strip > 0 && used < held.size && held.data[used] == ' '; used++) decoder->spaces_to_strip--;
  if (used < held.size) decoder->spaces_to_strip = 0;
  decoder->text.size = 0;
  used += satu_add_repaired(&decoder->text, satu_text_part(held, used, held.size), token != -1);
  satu_byte_list_add(&decoder->text, "", 1);
  if (used > 0) memmove(decoder->held.data, held.data + used, held.size - used);
  decoder->held.size -= used;
  if (decoder->held.failed || decoder->text.failed || decoder->piece[0].failed || decoder->piece[1].failed)
    return satu_no_memory(error);
  *text = decoder->text.data;
  *size = decoder->text.size - 1;
  return SATU_OK;
}
