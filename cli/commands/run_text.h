// satu run --text: texts into an encoder.
#ifndef SATU_CLI_COMMANDS_RUN_TEXT_H
#define SATU_CLI_COMMANDS_RUN_TEXT_H

#include "job.h"

// Opens job->tokenizer from `path`, or for NULL the model's.
satu_status cli_text_open_tokenizer(cli_job *job, const char *path, satu_error *err);

// Fills the inputs and plans the session for their shapes. `count` gets the number of tokens, and may be NULL.
satu_status cli_text_write(cli_job *job, const char *text, size_t *count, satu_error *err);

// Runs each text, and prints the others by their cosine similarity to the first.
satu_status cli_text_rank(cli_job *job, const cli_texts *texts, satu_error *err);

#endif
