// Chats with a language model: chat MODEL.gguf, and then a message on each line.
#include <stdio.h>
#include <string.h>

#include "satu/text.h"

static satu_status answer(satu_chat *chat, const char *message, satu_error *error) {
  const satu_reply_options options = {.size = sizeof options, .temperature = 0.7, .top_p = 0.9};
  const char *piece = "";
  satu_status status = satu_chat_ask(chat, message, &options, error);
  while (status == SATU_OK && piece) {
    (void)fputs(piece, stdout);
    (void)fflush(stdout);
    status = satu_chat_next(chat, &piece, NULL, error);
  }
  (void)puts("");
  return status;
}

int main(int argc, char **argv) {
  satu_chat *chat = NULL;
  satu_error error = {"usage: chat MODEL"};
  satu_status status = argc == 2 ? satu_chat_open(argv[1], NULL, &chat, &error) : SATU_INVALID_ARGUMENT;
  for (char line[4096]; status == SATU_OK && fgets(line, sizeof line, stdin);) {
    line[strcspn(line, "\r\n")] = '\0';
    status = answer(chat, line, &error);
  }
  if (status != SATU_OK) (void)fprintf(stderr, "chat: %s\n", error.text);
  satu_chat_close(chat);
  return status != SATU_OK;
}
