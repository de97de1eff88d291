// satu tokenize: a text's token ids and pieces.
#include "job.h"

// The bytes of the character at `text` if it is a control code or the backslash, and otherwise 0.
static size_t tokenize_escaped_size(const uint8_t *text) {
  if (text[0] == 0xC2 && text[1] >= 0x80 && text[1] < 0xA0) return 2;
  return text[0] < ' ' || text[0] == 0x7F || text[0] == '\\';
}

static void tokenize_print_piece(const char *piece) {
  for (const uint8_t *at = (const uint8_t *)piece;;) {
    const uint8_t *start = at;
    while (!tokenize_escaped_size(at)) at++;
    cli_print_string(stdout, (cli_string){(const char *)start, (size_t)(at - start)});
    if (*at == 0) return;
    at += tokenize_escaped_size(at);
    const uint8_t code = at[-1];
    if (code == '\n' || code == '\t' || code == '\\')
      printf("\\%c", code == '\n' ? 'n' : code == '\t' ? 't' : '\\');
    else
      printf("\\x%02x", code);
  }
}

static void tokenize_print_text(const satu_tokenizer *tokenizer, const int32_t *tokens, size_t count) {
  for (size_t i = 0; i < count; i++) {
    printf("%7d  ", tokens[i]);
    tokenize_print_piece(satu_tokenizer_piece(tokenizer, tokens[i]));
    putchar('\n');
  }
  printf("%zu token%s\n", count, count == 1 ? "" : "s");
}

static void tokenize_print_json(const int32_t *tokens, size_t count) {
  cJSON *document = cJSON_CreateObject(), *list = cJSON_AddArrayToObject(document, "tokens");
  for (size_t i = 0; i < count; i++) cJSON_AddItemToArray(list, cJSON_CreateNumber(tokens[i]));
  cli_json_print_and_delete(document);
}

static satu_status tokenize_main(cli_job *job, satu_error *err) {
  const char *text = job->options.inputs[0];
  size_t count;
  CLI_TRY(satu_tokenizer_open(job->options.model, &job->tokenizer, err));
  CLI_TRY(satu_tokenizer_encode(job->tokenizer, text, strlen(text), NULL, NULL, 0, &count, err));
  int32_t *tokens = CLI_TAKE(&job->region, int32_t, count);
  if (!tokens) return cli_no_memory(err);
  CLI_TRY(satu_tokenizer_encode(job->tokenizer, text, strlen(text), NULL, tokens, count, &count, err));
  if (job->options.json)
    tokenize_print_json(tokens, count);
  else
    tokenize_print_text(job->tokenizer, tokens, count);
  return SATU_OK;
}

const cli_command cli_tokenize_command = {
    .name = "tokenize",
    .arguments = "MODEL TEXT",
    .help = "Show a text's tokens, as a model or a tokenizer file encodes it",
    .example = "model.gguf \"Hello, world\"",
    .run = tokenize_main,
    .least_words = 2,
    .most_words = 2,
};
