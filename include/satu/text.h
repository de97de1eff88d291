// Language models: chat, and under it generation from token ids. The conventions of satu.h hold here, and a chat or a
// generator belongs to one thread at a time.
#ifndef SATU_TEXT_H
#define SATU_TEXT_H

#include "template.h"
#include "tokenizer.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct satu_generator satu_generator;
typedef struct satu_chat satu_chat;

// ---- Sampling ----

// How a reply is made. All zero takes the likeliest token each time, until the model stops.
typedef struct {
  size_t size;
  // These apply in this order, as in `transformers`.
  double repetition_penalty; // Above 1, it makes each token of the sequence so far less likely. Default 1.
  double temperature;        // 0 takes the likeliest token.
  int top_k;                 // Draws from so many of the likeliest. Default: all.
  double top_p;              // Of those, from the fewest that are together this likely. Default 1.
  double min_p;              // Of those, from the ones that are at least this share as likely as the first.
  bool seeded;               // Each draw is then a function of the seed, the logits and the position.
  uint64_t seed;
  int64_t limit;           // The most tokens. Default: no limit; negative for none at all.
  const char *const *stop; // In a chat: NULL-terminated texts, of which the first to appear ends the reply before it.
} satu_reply_options;

// Chooses the token that follows `tokens`, from the model's logits for it.
SATU_API satu_status satu_sample(const satu_reply_options *options, const float *logits, size_t vocabulary,
                                 const int32_t *tokens, size_t count, int32_t *token, satu_error *error);

// ---- Token ids ----

// Whether it is one that a generator can run.
SATU_API bool satu_is_language_model(const satu_model *model);

// One sequence of tokens and its cache. The session must outlive it, and serve nothing else.
// `context` is the most tokens that it may hold, or 0 for the model's limit. The cache grows as it is used.
SATU_API satu_status satu_generator_create(satu_session *session, size_t context, satu_generator **generator,
                                           satu_error *error);
SATU_API void satu_generator_destroy(satu_generator *generator); // NULL is ignored.

// Later releases may add values.
typedef enum {
  SATU_STOP_NONE = 0,
  SATU_STOP_END = 1,     // A stop token or a stop text.
  SATU_STOP_LENGTH = 2,  // The limit of the options.
  SATU_STOP_CONTEXT = 3, // Also after tokens that do not fit have been refused, with SATU_BAD_DATA and no change.
  SATU_STOP_CANCELLED = 4,
} satu_stop_reason;

// It belongs to the generator, which keeps it current. Later releases may add members.
typedef struct {
  size_t context, vocabulary;
  const int32_t *tokens; // What the cache holds.
  size_t token_count;
  const int32_t *stop_tokens;
  size_t stop_token_count;
  satu_stop_reason stop_reason; // Of the last generation.
  // The tokens that it has run, and their time: at first those of the prompt that the cache lacked, then one by one.
  size_t prompt_tokens, reply_tokens;
  double prompt_seconds, reply_seconds;
} satu_generator_state;
SATU_API const satu_generator_state *satu_generator_get_state(const satu_generator *generator);

// In place of the model's own.
SATU_API satu_status satu_generator_set_stop_tokens(satu_generator *generator, const int32_t *tokens, size_t count,
                                                    satu_error *error);

// Both append tokens. The first gives the logits for the token after them, which last until the next call. The second
// writes a row of logits after each.
SATU_API satu_status satu_generator_feed(satu_generator *generator, const int32_t *tokens, size_t count,
                                         const float **logits, satu_error *error);
SATU_API satu_status satu_generator_score(satu_generator *generator, const int32_t *tokens, size_t count, float *logits,
                                          satu_error *error);
SATU_API void satu_generator_rewind(satu_generator *generator, size_t count); // Keeps at most so many tokens.

// Begins a generation that follows the whole prompt. Only the part of it that the cache lacks will be run.
SATU_API satu_status satu_generator_start(satu_generator *generator, const int32_t *prompt, size_t count,
                                          const satu_reply_options *options, satu_error *error);
// *token is -1 at the end, and then the state has the reason. A stop token is not given.
SATU_API satu_status satu_generator_next(satu_generator *generator, int32_t *token, satu_error *error);

// Ends the generation in progress, also in the middle of its prompt, and fails a feed or a score with SATU_CANCELLED.
// Safe from any thread and from a signal handler.
SATU_API void satu_generator_cancel(satu_generator *generator);

// ---- Chat ----

typedef struct {
  size_t size;
  const char *system;    // The first message.
  const char *variables; // A JSON object of more for the template, such as {"enable_thinking": false} or "tools".
  int threads;           // Default: all usable cores.
  size_t context;        // As for satu_generator_create.
  // A generator of the same model, which must outlive the chat. It is used in place of the two above.
  satu_generator *generator;
} satu_chat_options;

// Opens a model with its tokenizer and its chat template. Without a template, a reply continues the text so far.
SATU_API satu_status satu_chat_open(const char *path, const satu_chat_options *options, satu_chat **chat,
                                    satu_error *error);
SATU_API void satu_chat_close(satu_chat *chat); // NULL is ignored.

SATU_API satu_generator *satu_chat_generator(satu_chat *chat); // To cancel a reply, and to see why it ended.

// Adds the user's message, and begins the reply. A special token that a message spells stays text. With a NULL text, it
// replies to the messages as they are. A failure changes nothing.
SATU_API satu_status satu_chat_ask(satu_chat *chat, const char *text, const satu_reply_options *options,
                                   satu_error *error);
// Gives the next piece of the reply, or NULL at its end. It is whole UTF-8 with a NUL after it, and lasts until the
// next call. `size` may be NULL. What has been given stays in the messages, however the reply ends.
SATU_API satu_status satu_chat_next(satu_chat *chat, const char **text, size_t *size, satu_error *error);

// The messages as a JSON list of objects, each with a "role" and usually a "content". *json lasts until the next call.
SATU_API satu_status satu_chat_get_messages(satu_chat *chat, const char **json, satu_error *error);
SATU_API satu_status satu_chat_set_messages(satu_chat *chat, const char *json, satu_error *error);

// Writes the messages and the used part of the cache, as satu/files.h does. It replaces only an earlier conversation or
// an empty file.
SATU_API satu_status satu_chat_save(satu_chat *chat, const char *path, satu_error *error);
// Takes up a saved conversation. With *cache, it also takes the cache if that suits the model and the context, and then
// tells whether it did. Otherwise the next reply runs all messages again. A failure changes nothing.
SATU_API satu_status satu_chat_restore(satu_chat *chat, const char *path, bool *cache, satu_error *error);

// ---- Packages ----

typedef struct {
  size_t size;
  const char *weights;                // The type of every matrix: "q8_0" (the default), "q4_0" or "f32".
  size_t context;                     // A lower limit than the model's.
  bool (*should_stop)(void *context); // Asked between matrices. Returning true cancels the export.
  void *stop_context;
} satu_language_export_options;

// Writes a checkpoint's folder as an nnpackage, into a folder that is new, empty or an earlier export. A failure leaves
// that as it was.
SATU_API satu_status satu_export_language_model(const char *checkpoint, const char *package,
                                                const satu_language_export_options *options, satu_error *error);

#ifdef __cplusplus
}
#endif
#endif
