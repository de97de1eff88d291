// What a model's files say of chatting with it.
#ifndef SATU_TEXT_CHAT_SETTINGS_H
#define SATU_TEXT_CHAT_SETTINGS_H
#ifndef SATU_CORE_ONLY

#include "files/json.h"
#include "satu/tokenizer.h"

#define SATU_PACKAGE_CHAT_FILE "chat.json"
#define SATU_TEMPLATE_KEY "chat_template"

// All zero may be freed.
typedef struct {
  cJSON *texts;        // As in a package's chat.json: the template, and the special tokens that it may name.
  int32_t start_token; // With which a prompt must begin, if the template leaves it out. Or -1.
  // What ends a reply, beside the model's own stop tokens.
  int32_t *stop_tokens;
  const char **stop_texts;
  size_t stop_token_count, stop_text_count;
  satu_region region;
} satu_chat_settings;

// From a GGUF file, a .litertlm or a .task, or from the files of a package, of a checkpoint or beside a model.
satu_status satu_read_chat_settings(const char *path, const satu_tokenizer *tokenizer, satu_chat_settings *settings,
                                    satu_error *err);
void satu_free_chat_settings(satu_chat_settings *settings);

#endif
#endif
