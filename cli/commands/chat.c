// satu chat: a language model answers each line. Only the replies go to standard output.
#include <stdlib.h>

#include "io/save.h"
#include "job.h"
#include "satu/text.h"
#include "support/system.h"

static struct {
  const char *prompt, *system, *state, *stop, *variables;
  double temperature, top_p, min_p, repetition_penalty;
  int top_k, seed, max_tokens, context;
} chat_given = {.temperature = 0.7, .top_p = 0.9, .repetition_penalty = 1, .seed = -1, .max_tokens = -1};

static const cli_flag chat_flags[] = {
    {"prompt", "TEXT", CLI_TEXT, &chat_given.prompt, "Answer this, and read nothing", 'p'},
    {"system", "TEXT", CLI_TEXT, &chat_given.system, "The system message of a new conversation"},
    {"state", "FILE", CLI_TEXT, &chat_given.state,
     "Take up the conversation in this file, and save it after each reply"},
    {"temperature", "T", CLI_REAL, &chat_given.temperature, "0 takes the likeliest token (default: 0.7)"},
    {"top-k", "K", CLI_WHOLE, &chat_given.top_k, "Draw from the K likeliest tokens (default: all)"},
    {"top-p", "P", CLI_REAL, &chat_given.top_p, "And from the fewest that are together this likely (default: 0.9)"},
    {"min-p", "P", CLI_REAL, &chat_given.min_p, "And from those with this share of the first one's chance"},
    {"repetition-penalty", "R", CLI_REAL, &chat_given.repetition_penalty, "Above 1, makes earlier tokens less likely"},
    {"seed", "N", CLI_WHOLE, &chat_given.seed, "Make the replies repeatable"},
    {"max-tokens", "N", CLI_WHOLE, &chat_given.max_tokens, "The longest reply (default: what the context allows)"},
    {"stop", "TEXT", CLI_TEXT, &chat_given.stop, "End a reply before this"},
    {"context", "N", CLI_WHOLE, &chat_given.context, "The most tokens in a conversation (default: the model's limit)"},
    {"variables", "JSON", CLI_TEXT, &chat_given.variables,
     "For the chat template, as in '{\"enable_thinking\": false}'"},
    {0},
};

typedef struct {
  satu_generator *generator;
  satu_chat *chat;
  const char *stops[2];
  satu_reply_options reply;
  bool interactive;
  satu_generator_state all; // The tokens and seconds of all replies.
} chat_run;

// ---- One reply ----

static satu_generator *volatile chat_interruptible;

static void chat_on_interrupt(int number) { satu_generator_cancel(chat_interruptible); }

// A model must not command the terminal, so of the control codes only tabs and line feeds pass.
static void chat_print_piece(const char *text, size_t size) {
  for (size_t i = 0; i < size; i++) {
    const unsigned char byte = (unsigned char)text[i];
    if (byte == 0xc2 && (unsigned char)text[i + 1] < 0xa0)
      i++;
    else if (byte == '\t' || byte == '\n' || (byte >= ' ' && byte != 0x7f))
      (void)putchar(byte);
  }
  (void)fflush(stdout);
}

// Ctrl-C ends the reply, which keeps what it has said.
static satu_status chat_print_reply(chat_run *run, satu_error *err) {
  chat_interruptible = run->generator;
  cli_catch_interrupts(CLI_EVERY_INTERRUPT, chat_on_interrupt);
  const char *piece;
  size_t size;
  satu_status status;
  while ((status = satu_chat_next(run->chat, &piece, &size, err)) == SATU_OK && piece) chat_print_piece(piece, size);
  cli_stop_catching();
  const satu_generator_state *state = satu_generator_get_state(run->generator);
  if (status == SATU_OK && state->stop_reason == SATU_STOP_CANCELLED) (void)fputs(" (cancelled)", stderr);
  chat_print_piece("\n", 1);
  run->all.prompt_tokens += state->prompt_tokens;
  run->all.prompt_seconds += state->prompt_seconds;
  run->all.reply_tokens += state->reply_tokens;
  run->all.reply_seconds += state->reply_seconds;
  return status;
}

// At a terminal the chat goes on, so that it can still be saved.
static satu_status chat_explain_full_context(const chat_run *run, satu_error *err) {
  if (chat_given.state)
    cli_error_append(err, ". %.500s has the conversation", chat_given.state);
  else if (run->interactive)
    cli_error_append(err, ". /save FILE keeps the conversation for --state");
  cli_error_append(err, ". Start a new one, or go on with a larger --context or another model");
  if (!run->interactive) return SATU_BAD_DATA;
  cli_print_message(err->text);
  return SATU_OK;
}

static satu_status chat_answer(chat_run *run, const char *question, satu_error *err) {
  const satu_generator_state *state = satu_generator_get_state(run->generator);
  satu_status status = satu_chat_ask(run->chat, question, &run->reply, err);
  if (status != SATU_OK) return state->stop_reason == SATU_STOP_CONTEXT ? chat_explain_full_context(run, err) : status;
  status = chat_print_reply(run, err);
  if (chat_given.state) CLI_TRY(satu_chat_save(run->chat, chat_given.state, err));
  if (status != SATU_OK || state->stop_reason != SATU_STOP_CONTEXT) return status;
  cli_error_set(err, "the context is full: it holds %zu tokens", state->context);
  return chat_explain_full_context(run, err);
}

// ---- The conversation ----

static void chat_copy_line(FILE *line, void *unused) {
  for (int c; (c = getchar()) != EOF && c != '\n';) (void)fputc(c ? c : ' ', line);
}

// NULL at the end of the input. The caller frees it.
static char *chat_read_line(const chat_run *run) {
  if (run->interactive) return cli_edit_line("> ");
  size_t length = 0;
  char *line = ungetc(getchar(), stdin) != EOF ? cli_print_to_memory(chat_copy_line, NULL, &length) : NULL;
  while (line && length > 0 && line[length - 1] == '\r') line[--length] = '\0';
  return line;
}

// At a terminal, a failure costs only that line.
static satu_status chat_converse(chat_run *run, satu_error *err) {
  static const char save[] = "/save ";
  satu_status status = SATU_OK;
  for (char *line; status == SATU_OK && (line = chat_read_line(run)); free(line)) {
    if (run->interactive && strncmp(line, save, strlen(save)) == 0)
      status = satu_chat_save(run->chat, line + strlen(save), err);
    else if (line[strspn(line, " \t")])
      status = chat_answer(run, line, err);
    if (status == SATU_OK || !run->interactive) continue;
    cli_print_message(err->text);
    status = SATU_OK;
  }
  return status;
}

static satu_status chat_take_up(chat_run *run, const char *path, satu_error *err) {
  if (cli_look_at(path).bytes == 0) return cli_make_room_for(path, SATU_FILE_ZIP, err);
  bool cache = true;
  CLI_TRY(satu_chat_restore(run->chat, path, &cache, err));
  if (!cache) cli_print_message("the saved cache does not suit this model or context, so the messages are run again");
  return SATU_OK;
}

static void chat_print_speed(const satu_generator_state *all) {
  if (all->prompt_tokens == 0) return;
  (void)fprintf(stderr, "prompt: %zu tokens, %.1f tokens a second", all->prompt_tokens,
                (double)all->prompt_tokens / all->prompt_seconds);
  if (all->reply_tokens > 0)
    (void)fprintf(stderr, "; reply: %zu tokens, %.1f tokens a second", all->reply_tokens,
                  (double)all->reply_tokens / all->reply_seconds);
  (void)fputc('\n', stderr);
}

static satu_status chat_open(cli_job *job, chat_run *run, satu_error *err) {
  int32_t token;
  if (job->options.json || job->options.signature)
    return cli_wrong_usage(job, err, "chat takes no --json or --signature");
  if (chat_given.top_p == 0 || chat_given.repetition_penalty == 0)
    return cli_wrong_usage(job, err, "--top-p and --repetition-penalty must be above 0");
  CLI_TRY(
      cli_job_check_flags(job, satu_sample(&run->reply, &(float){0}, 1, NULL, 0, &token, err))); // Checks the flags.
  CLI_TRY(cli_job_open(job, err));
  CLI_TRY(
      cli_job_check_flags(job, satu_generator_create(job->session, (size_t)chat_given.context, &run->generator, err)));
  const satu_chat_options options = {.size = sizeof options,
                                     .system = chat_given.system,
                                     .variables = chat_given.variables,
                                     .generator = run->generator};
  CLI_TRY(cli_job_check_flags(job, satu_chat_open(job->options.model, &options, &run->chat, err)));
  return chat_given.state ? chat_take_up(run, chat_given.state, err) : SATU_OK;
}

static satu_status chat_main(cli_job *job, satu_error *err) {
  chat_run run = {.stops = {chat_given.stop}, .interactive = !chat_given.prompt && cli_is_terminal(stdin)};
  run.reply = (satu_reply_options){.size = sizeof run.reply,
                                   .repetition_penalty = chat_given.repetition_penalty,
                                   .temperature = chat_given.temperature,
                                   .top_k = chat_given.top_k,
                                   .top_p = chat_given.top_p,
                                   .min_p = chat_given.min_p,
                                   .seeded = chat_given.seed >= 0,
                                   .seed = (uint64_t)chat_given.seed,
                                   .limit = chat_given.max_tokens < 0   ? 0
                                            : chat_given.max_tokens > 0 ? chat_given.max_tokens
                                                                        : -1,
                                   .stop = run.stops};
  satu_status status = chat_open(job, &run, err);
  if (status == SATU_OK)
    status = chat_given.prompt ? chat_answer(&run, chat_given.prompt, err) : chat_converse(&run, err);
  chat_print_speed(&run.all);
  satu_chat_close(run.chat);
  satu_generator_destroy(run.generator);
  return status;
}

const cli_command cli_chat_command = {
    .name = "chat",
    .arguments = "MODEL",
    .help = "Chat with a language model",
    .example = "model.gguf -p \"Why is the sky blue?\"",
    .run = chat_main,
    .least_words = 1,
    .most_words = 1,
    .flags = chat_flags,
    .shared_flags = CLI_MODEL_FLAGS | CLI_SESSION_FLAGS,
    .all_cores = true,
};
