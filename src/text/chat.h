#ifndef SATU_TEXT_CHAT_H
#define SATU_TEXT_CHAT_H
#ifndef SATU_CORE_ONLY

#include "base/string_tensor.h"
#include "text/chat_settings.h"
#include "text/generator.h"

// The reply that is being made.
typedef struct {
  satu_decoder *decoder; // NULL once the last token has come.
  satu_region region;
  const char **stops; // NULL-terminated.
  char *text;
  size_t size, given; // What has not been given may be the start of a stop text.
  char hidden;        // The byte at `given`, where the last piece has its NUL.
  cJSON *message;     // Which is to hold the text. May be NULL.
} satu_chat_reply;

struct satu_chat {
  satu_session *session; // NULL with a generator of the caller's.
  satu_generator *generator;
  satu_tokenizer *tokenizer;
  satu_template *format; // May be NULL.
  satu_chat_settings settings;
  cJSON *variables, *messages;
  satu_chat_reply reply;
  satu_region printed; // For satu_chat_get_messages.
};

// chat.c: puts what the reply has given into its message.
satu_status satu_chat_record_reply(satu_chat *chat, satu_error *err);

// chat.c: takes over a list, unless it fails because that is not one of messages.
satu_status satu_chat_adopt_messages(satu_chat *chat, cJSON *messages, satu_error *err);

// prompt.c: the tokens after which the assistant speaks. They live in the region.
satu_status satu_chat_prompt(const satu_chat *chat, satu_region *region, int32_t **tokens, size_t *count,
                             satu_error *err);

// messages.c. cJSON's strings end at a NUL, so inside a tree that character is the two bytes C0 80, which UTF-8 never
// has. Texts live in the region and have a NUL after them; NULL means out of memory.
const char *satu_hide_nuls(satu_region *region, satu_string text);
satu_string satu_show_nuls(satu_region *region, satu_string text);
satu_status satu_parse_chat_json(satu_string json, const char *what, cJSON **tree, satu_error *err);
const char *satu_print_chat_json(satu_region *region, const cJSON *tree);
satu_status satu_check_messages(const cJSON *messages, satu_error *err);

#endif
#endif
