#include "commands/run_text.h"

#include <math.h>
#include <stdlib.h>

#include "io/files.h"

typedef struct {
  float *values;
  size_t width;
} text_embedding;

typedef struct {
  size_t index;
  double similarity;
} text_match;

satu_status cli_text_open_tokenizer(cli_job *job, const char *path, satu_error *err) {
  if (path) CLI_TRY(cli_note_input(path, err));
  const satu_status status = satu_tokenizer_open(path ? path : job->options.model, &job->tokenizer, err);
  if (status == SATU_IO_ERROR && !path) cli_error_append(err, "; name the model's with --tokenizer FILE");
  return status;
}

satu_status cli_text_write(cli_job *job, const char *text, size_t *count, satu_error *err) {
  CLI_TRY(satu_session_write_text(job->session, job->tokenizer, text, strlen(text), count, err));
  return satu_session_prepare(job->session, err);
}

// The first call allocates `result`.
static satu_status text_embed(cli_job *job, const char *text, text_embedding *result, uint64_t *total_ns,
                              satu_error *err) {
  size_t count, width;
  uint64_t nanoseconds;
  CLI_TRY(cli_text_write(job, text, &count, err));
  CLI_TRY(cli_job_timed_run(job, &nanoseconds, err));
  *total_ns += nanoseconds;
  CLI_TRY(satu_session_read_embedding(job->session, count, NULL, 0, &width, err));
  if (!result->values) *result = (text_embedding){CLI_TAKE(&job->region, float, width), width};
  if (!result->values) return cli_no_memory(err);
  if (width != result->width)
    return cli_fail(err, SATU_BAD_DATA, "its embedding has %zu values, and the first has %zu", width, result->width);
  return satu_session_read_embedding(job->session, count, result->values, width, &width, err);
}

// 0 if either vector is all zero.
static double text_cosine(const text_embedding *a, const text_embedding *b) {
  double product = 0, a_squared = 0, b_squared = 0;
  for (size_t i = 0; i < a->width; i++) {
    product += (double)a->values[i] * b->values[i];
    a_squared += (double)a->values[i] * a->values[i];
    b_squared += (double)b->values[i] * b->values[i];
  }
  return product == 0 ? 0 : product / sqrt(a_squared * b_squared);
}

static int text_compare_matches(const void *a, const void *b) {
  const text_match *x = a, *y = b;
  if (x->similarity != y->similarity) return x->similarity > y->similarity ? -1 : 1;
  return x->index < y->index ? -1 : 1;
}

static void text_print_ranking(const cli_job *job, const cli_texts *texts, const text_match *matches,
                               uint64_t total_ns) {
  for (size_t i = 0; i + 1 < texts->count; i++) {
    printf("%7.4f  ", matches[i].similarity);
    cli_print_text(texts->items[matches[i].index]);
    putchar('\n');
  }
  printf("ran %zu texts in %.3f ms (", texts->count, (double)total_ns / 1e6);
  cli_job_print_setup(job);
  puts(")");
}

static void text_print_json(const cli_job *job, const cli_texts *texts, const text_match *matches, uint64_t total_ns) {
  cJSON *document = cJSON_CreateObject();
  cli_job_add_setup(job, document);
  cli_json_add_milliseconds(document, "load_ms", (double)job->load_ns);
  cli_json_add_milliseconds(document, "run_ms", (double)total_ns);
  cJSON *list = cJSON_AddArrayToObject(document, "matches");
  for (size_t i = 0; i + 1 < texts->count; i++) {
    cJSON *item = cli_json_append_object(list);
    cJSON_AddNumberToObject(item, "index", (double)matches[i].index);
    cli_json_add_text(item, "text", texts->items[matches[i].index]);
    cJSON_AddNumberToObject(item, "similarity", matches[i].similarity);
  }
  cli_json_print_and_delete(document);
}

satu_status cli_text_rank(cli_job *job, const cli_texts *texts, satu_error *err) {
  text_match *matches = CLI_TAKE(&job->region, text_match, texts->count - 1);
  text_embedding first = {0};
  uint64_t total_ns = 0;
  satu_status status = matches ? text_embed(job, texts->items[0], &first, &total_ns, err) : cli_no_memory(err);
  if (status != SATU_OK) return cli_wrap(err, status, "text 1 of %zu: ", texts->count);
  text_embedding other = {CLI_TAKE(&job->region, float, first.width), first.width};
  if (!other.values) return cli_no_memory(err);
  for (size_t i = 1; i < texts->count; i++) {
    status = text_embed(job, texts->items[i], &other, &total_ns, err);
    matches[i - 1] = (text_match){.index = i, .similarity = text_cosine(&first, &other)};
    if (status == SATU_OK && !isfinite(matches[i - 1].similarity))
      status = cli_fail(err, SATU_BAD_DATA, "its embedding or the first is not finite");
    if (status != SATU_OK) return cli_wrap(err, status, "text %zu of %zu: ", i + 1, texts->count);
  }
  qsort(matches, texts->count - 1, sizeof *matches, text_compare_matches);
  (job->options.json ? text_print_json : text_print_ranking)(job, texts, matches, total_ns);
  return SATU_OK;
}
