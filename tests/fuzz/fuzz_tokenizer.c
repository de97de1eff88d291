// Opens a tokenizer in any of its formats, encodes a sample and the file's own end with it, and decodes the ids.
#include "fuzz.h"
#include "text/tokenizer/bytes.h"
#include "text/tokenizer/guard.h"

enum { MOST_TOKENS = 4096 };

static void decode(const satu_tokenizer *tokenizer, const int32_t *tokens, size_t count, satu_error *error) {
  satu_decoder *decoder;
  if (!fuzz_ok(satu_decoder_create(tokenizer, count % 2, &decoder, error), error)) return;
  for (size_t i = 0; i <= count; i++) {
    satu_string text;
    if (!fuzz_ok(satu_decoder_add(decoder, i < count ? tokens[i] : -1, &text.data, &text.size, error), error)) break;
    FUZZ_EXPECT(satu_valid_prefix(text) == text.size && text.data[text.size] == 0);
  }
  satu_decoder_destroy(decoder);
}

// The text, guarded, must get the ids that it gets as plain text.
static void check_guards(const satu_tokenizer *tokenizer, satu_string text, const int32_t *plain, size_t count,
                         satu_error *error) {
  satu_region region = {0};
  int32_t *tokens;
  size_t guarded_count;
  if (fuzz_ok(satu_guard_text(tokenizer, text, &region, &text, error), error) &&
      fuzz_ok(satu_encode_guarded(tokenizer, text, false, &region, &tokens, &guarded_count, error), error))
    FUZZ_EXPECT(guarded_count == count && memcmp(tokens, plain, count * sizeof *tokens) == 0);
  satu_region_free(&region);
}

static void encode(const satu_tokenizer *tokenizer, satu_string text, bool plain, satu_error *error) {
  static int32_t tokens[MOST_TOKENS];
  const satu_encode_options options = {.size = sizeof options, .plain = plain};
  size_t count;
  const satu_status status =
      satu_tokenizer_encode(tokenizer, text.data, text.size, &options, tokens, MOST_TOKENS, &count, error);
  if (!fuzz_ok(status, error) || count > MOST_TOKENS) return;
  for (size_t i = 0; i < count; i++) {
    FUZZ_EXPECT(satu_tokenizer_piece(tokenizer, tokens[i]) != NULL);
    fuzz_read_text(satu_tokenizer_piece(tokenizer, tokens[i]));
  }
  decode(tokenizer, tokens, count, error);
  if (plain) check_guards(tokenizer, text, tokens, count, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char sample[] =
      " <s>ab  The cat's 123\n\xe4\xbd\xa0 e\xcc\x87\xcc\xa3\xef\xbc\xa1 [CLS] <x></s>\xf0\x9f\x98\x80\xff ";
  satu_tokenizer *tokenizer;
  satu_error error = {""};
  if (!fuzz_ok(satu_tokenizer_open_memory(data, size, &tokenizer, &error), &error)) return 0;
  const size_t tail = satu_min_size(size, 200);
  for (int plain = 0; plain < 2; plain++) {
    encode(tokenizer, satu_string_of(sample), plain, &error);
    encode(tokenizer, (satu_string){(const char *)data + size - tail, tail}, plain, &error);
  }
  int32_t first[64];
  for (int32_t i = 0; i < 64; i++) first[i] = i;
  decode(tokenizer, first, 64, &error);
  satu_tokenizer_close(tokenizer);
  return 0;
}
