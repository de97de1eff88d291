// LiteRT-LM containers, which hold a language model's graphs with its tokenizer and its settings for chat. MediaPipe's
// .task bundles of language models say the same things in another way.
#ifndef SATU_FILES_LITERTLM_LITERTLM_H
#define SATU_FILES_LITERTLM_LITERTLM_H

#include "os/file.h"
#include "wire/flatbuffer.h"

enum {
  SATU_LITERTLM_MAX_HEADER_BYTES = 1 << 20,
  SATU_LITERTLM_MAX_SECTIONS = 256,
  SATU_LITERTLM_MAX_METADATA_BYTES = 4 << 20,
  SATU_LITERTLM_MAX_TOKENIZER_BYTES = 256 << 20, // Stored, and inflated.
  SATU_LITERTLM_MAX_STOPS = 4096,                // Ids and texts, together.
};

typedef struct {
  const int32_t *ids;
  size_t count; // At least one. No id is negative.
} satu_token_sequence;

// What a file does not say is zero or NULL, except for `start_id`. Texts are NUL-terminated, and may be invalid UTF-8.
typedef struct {
  satu_vector tokenizer; // A SentencePiece model, or tokenizer.json.
  bool tokenizer_is_json;
  bool bytes_as_characters; // The SentencePiece model's pieces spell bytes with GPT-2's alphabet. Only in bundles.
  // Jinja: the file's own, or one that is made from its affixes. That one leaves out the start token.
  const char *chat_template;
  int32_t start_id; // Or -1. The file gives the start token as an id or as text.
  const char *start_text;
  const satu_token_sequence *stop_sequences;
  const char *const *stop_texts;
  size_t stop_sequence_count, stop_text_count;
  size_t max_tokens;
  int top_k; // 1 if the file asks for greedy sampling.
  float top_p, temperature;
} satu_litertlm_facts;

bool satu_is_litertlm(const void *head, size_t size);

// For a container or a .task bundle that is open and has not been read. It reads none of the models. All that the facts
// point to lives in the region.
satu_status satu_litertlm_describe(const satu_file *opened, satu_region *region, satu_litertlm_facts *facts,
                                   satu_error *err);

// The same for any file. One of another kind, such as a bundle of other models, has facts that say nothing.
satu_status satu_describe_if_language_file(const satu_file *opened, satu_region *region, satu_litertlm_facts *facts,
                                           satu_error *err);

#endif
