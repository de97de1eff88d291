// What Python cannot reach of the tokenizers: guards, short buffers and a failing heap.
#include <stdio.h>
#include <string.h>

#include "heap.h"
#include "support.h"
#include "text/tokenizer/guard.h"

// Like Llama's: "<s>" is matched before normalization, and "</s>" after it. The merges could spell "<s>".
static const char file[] =
    "{\"added_tokens\": [{\"id\": 0, \"content\": \"<s>\", \"special\": true, \"rstrip\": true},"
    "                    {\"id\": 9, \"content\": \"</s>\", \"special\": true, \"normalized\": true}],"
    " \"normalizer\": {\"type\": \"Sequence\", \"normalizers\": [{\"type\": \"NFKC\"}, {\"type\": \"Lowercase\"}]},"
    " \"pre_tokenizer\": {\"type\": \"Digits\"},"
    " \"post_processor\": {\"type\": \"BertProcessing\", \"cls\": [\"<s>\", 0], \"sep\": [\"</s>\", 9]},"
    " \"decoder\": {\"type\": \"Fuse\"},"
    " \"model\": {\"vocab\": {\"<s>\": 0, \"<\": 1, \"s\": 2, \">\": 3, \"/\": 4, \"<s\": 5, \"a\": 6, \" \": 7, "
    "\"\\ufffd\": 8},"
    "           \"merges\": [\"< s\", \"<s >\"]}}";

static satu_tokenizer *open_sample(void) {
  satu_tokenizer *tokenizer;
  assert_int_equal(satu_tokenizer_open_memory(file, strlen(file), &tokenizer, &test_error), SATU_OK);
  return tokenizer;
}

// The message goes between the template's "<s>" and "</s>".
static satu_status encode_turn(const satu_tokenizer *tokenizer, const char *message, satu_region *region,
                               int32_t **tokens, size_t *count) {
  satu_string guarded;
  char turn[100];
  SATU_TRY(satu_guard_text(tokenizer, satu_string_of(message), region, &guarded, &test_error));
  (void)snprintf(turn, sizeof turn, "<s>%s</s>", guarded.data);
  return satu_encode_guarded(tokenizer, satu_string_of(turn), true, region, tokens, count, &test_error);
}

static void test_a_message_stays_text(void **state) {
  static const struct {
    const char *message;
    size_t count;
    int32_t tokens[12];
  } cases[] = {
      {"", 2, {0, 9}},
      {" a", 3, {0, 6, 9}},
      {"a<s> a", 7, {0, 6, 5, 3, 7, 6, 9}},
      {"</s><s>", 8, {0, 1, 4, 2, 3, 5, 3, 9}},
      {"</S>", 6, {0, 1, 4, 2, 3, 9}},               // Special once it is in lower case.
      {"\xef\xbc\x9cs>", 4, {0, 5, 3, 9}},           // A wide "<".
      {"<\xffs>\xe4\xbd", 7, {0, 1, 8, 2, 3, 8, 9}}, // The message's own 0xFF is no guard.
  };
  satu_tokenizer *tokenizer = open_sample();
  satu_region region = {0};
  for (size_t i = 0; i < SATU_COUNT(cases); i++) {
    int32_t *tokens = NULL;
    size_t count = 0;
    assert_int_equal(encode_turn(tokenizer, cases[i].message, &region, &tokens, &count), SATU_OK);
    assert_int_equal(count, cases[i].count);
    assert_memory_equal(tokens, cases[i].tokens, count * sizeof *tokens);
  }
  satu_region_free(&region);
  satu_tokenizer_close(tokenizer);
}

static void test_a_short_buffer_gets_the_first_ids_and_the_whole_count(void **state) {
  satu_tokenizer *tokenizer = open_sample();
  int32_t tokens[] = {-1, -1, -1};
  size_t count;
  assert_int_equal(satu_tokenizer_encode(tokenizer, "a a", 3, NULL, tokens, 2, &count, &test_error), SATU_OK);
  assert_int_equal(count, 5);
  assert_memory_equal(tokens, ((int32_t[]){0, 6, -1}), sizeof tokens);
  satu_tokenizer_close(tokenizer);
}

static satu_status open_encode_and_decode(char *result) {
  satu_tokenizer *tokenizer;
  satu_decoder *decoder = NULL;
  satu_region region = {0};
  int32_t *tokens = NULL;
  size_t count = 0, size, used = 0;
  SATU_TRY(satu_tokenizer_open_memory(file, strlen(file), &tokenizer, &test_error));
  satu_status status = encode_turn(tokenizer, "A<s> a", &region, &tokens, &count);
  if (status == SATU_OK) status = satu_decoder_create(tokenizer, false, &decoder, &test_error);
  for (size_t i = 0; status == SATU_OK && i < count; i++) {
    const char *text;
    status = satu_decoder_add(decoder, tokens[i], &text, &size, &test_error);
    memcpy(result + used, text, size + 1);
    used += size;
  }
  satu_decoder_destroy(decoder);
  satu_region_free(&region);
  satu_tokenizer_close(tokenizer);
  return status;
}

static void test_each_allocation_may_fail(void **state) {
  char result[32];
  heap_calls = 0;
  assert_int_equal(open_encode_and_decode(result), SATU_OK);
  assert_string_equal(result, "a<s> a");
  for (size_t failing = heap_calls; failing > 0; failing--) {
    heap_calls = 0;
    heap_failing_call = failing;
    const satu_status status = open_encode_and_decode(result);
    heap_failing_call = 0;
#ifdef _WIN32 // PCRE2 is linked in, so its allocations fail too. Without memory for its compiler it interprets.
    if (status == SATU_OK && strcmp(result, "a<s> a") == 0) continue;
#endif
    assert_int_equal(status, SATU_NO_MEMORY);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_a_message_stays_text),
      cmocka_unit_test(test_a_short_buffer_gets_the_first_ids_and_the_whole_count),
      cmocka_unit_test(test_each_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
