// Text to token ids and back, with a model's own tokenizer: byte-level BPE, SentencePiece, Unigram or WordPiece.
//
// A tokenizer never changes, so any number of threads may use it at once. A decoder belongs to one thread at a time.
// The conventions of satu.h hold here.
#ifndef SATU_TOKENIZER_H
#define SATU_TOKENIZER_H

#include "satu.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct satu_tokenizer satu_tokenizer;
typedef struct satu_decoder satu_decoder;

// The path is a tokenizer.json, a SentencePiece model, a GGUF file (only its header is read), a folder that has one of
// these, or a model with a tokenizer.json beside it. A part that satu lacks gives SATU_UNSUPPORTED, and is named.
SATU_API satu_status satu_tokenizer_open(const char *path, satu_tokenizer **tokenizer, satu_error *error);
// The same from a file's bytes, which are recognised by their content and borrowed only during the call.
SATU_API satu_status satu_tokenizer_open_memory(const void *data, size_t size, satu_tokenizer **tokenizer,
                                                satu_error *error);
SATU_API void satu_tokenizer_close(satu_tokenizer *tokenizer); // NULL is ignored.

typedef struct {
  size_t size;
  bool bare;  // No start or end tokens are added.
  bool plain; // Special tokens that are spelled in the text stay text.
} satu_encode_options;

// Writes up to `capacity` ids, and sets *count to the whole number even if that is more. `tokens` may be NULL if the
// capacity is 0. Bytes that are not UTF-8 count as U+FFFD.
SATU_API satu_status satu_tokenizer_encode(const satu_tokenizer *tokenizer, const char *text, size_t size,
                                           const satu_encode_options *options, int32_t *tokens, size_t capacity,
                                           size_t *count, satu_error *error);

// The vocabulary. Its size is the highest id plus one. A piece is a token as the tokenizer's file spells it, and lives
// as long as the tokenizer.
SATU_API size_t satu_tokenizer_size(const satu_tokenizer *tokenizer);
SATU_API int32_t satu_tokenizer_find(const satu_tokenizer *tokenizer, const char *piece);  // -1 if there is none.
SATU_API const char *satu_tokenizer_piece(const satu_tokenizer *tokenizer, int32_t token); // NULL if there is none.
SATU_API bool satu_tokenizer_is_special(const satu_tokenizer *tokenizer, int32_t token);

// Turns ids into text as they come. With `continues`, the text goes on from earlier text, so a first word keeps its
// space. The tokenizer must outlive the decoder.
SATU_API satu_status satu_decoder_create(const satu_tokenizer *tokenizer, bool continues, satu_decoder **decoder,
                                         satu_error *error);
// Gives the text that the token completes, which may be empty. It is whole, valid UTF-8 with a NUL after it, and lasts
// until the next call. Stray bytes become U+FFFD. Special tokens and ids past the vocabulary give nothing. A token of
// -1 ends the text, and gives what was held back.
SATU_API satu_status satu_decoder_add(satu_decoder *decoder, int32_t token, const char **text, size_t *size,
                                      satu_error *error);
SATU_API void satu_decoder_destroy(satu_decoder *decoder); // NULL is ignored.

// Encodes the text into the inputs of an encoder such as BERT: token ids, and an attention mask and token types if it
// takes them, each int32 or int64. They are told apart by name, or as args_0 to args_2 in that order. An open length
// is set to the text's. A fixed one is padded, and a text that does not fit is refused. *count gets the number of
// tokens, and `count` may be NULL.
SATU_API satu_status satu_session_write_text(satu_session *session, const satu_tokenizer *tokenizer, const char *text,
                                             size_t size, size_t *count, satu_error *error);

// After a run on a text of `count` tokens, gives its embedding: the output that is one vector, or the mean over the
// text's tokens of one with a row for each. Of several outputs it takes the one named sentence_embedding,
// last_hidden_state, token_embeddings, sequence_output or output_0. It sets *width, and writes the values only if that
// many fit in `capacity`.
SATU_API satu_status satu_session_read_embedding(satu_session *session, size_t count, float *values, size_t capacity,
                                                 size_t *width, satu_error *error);

#ifdef __cplusplus
}
#endif

#endif
