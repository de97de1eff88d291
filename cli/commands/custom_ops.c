#include "commands/custom_ops.h"

#include <ctype.h>
#include <stdlib.h>

// Moves past the digits. Too many of them give a size that the library refuses.
static bool custom_read_bytes(char **text, size_t *bytes) {
  if (!isdigit((unsigned char)**text)) return false;
  const unsigned long long number = strtoull(*text, text, 10);
  *bytes = number < SIZE_MAX ? (size_t)number : SIZE_MAX;
  return true;
}

static bool custom_read_sizes(char *text, satu_board_custom_op *op) {
  if (!custom_read_bytes(&text, &op->kept_bytes)) return false;
  if (*text != ',') return *text == 0;
  text++;
  return custom_read_bytes(&text, &op->scratch_bytes) && *text == 0;
}

satu_status cli_read_custom_ops(cli_job *job, cli_texts texts, const satu_board_custom_op **ops, satu_error *err) {
  satu_board_custom_op *list = CLI_TAKE(&job->region, satu_board_custom_op, texts.count + 1);
  if (!list) return cli_no_memory(err);
  for (size_t i = 0; i < texts.count; i++) {
    char *name = cli_region_text(&job->region, texts.items[i], strlen(texts.items[i]));
    if (!name) return cli_no_memory(err);
    list[i] = (satu_board_custom_op){.name = name};
    char *sign = strrchr(name, '=');
    if (sign) *sign = 0;
    if (sign && !custom_read_sizes(sign + 1, &list[i]))
      return cli_wrong_usage(job, err, "--custom takes NAME, NAME=KEPT or NAME=KEPT,SCRATCH in bytes, not \"%.200s\"",
                             texts.items[i]);
  }
  *ops = list;
  return SATU_OK;
}
