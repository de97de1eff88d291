// A checkpoint's three signatures share their weights, so calibrating "score" serves them all.
#include "export/language/package.h"
#include "quantize/quantizer.h"

enum { PASSAGE_TOKENS = 256, PASSAGE_LEAST_TOKENS = 16, PASSAGE_MOST = 160 };

struct satu_language_source {
  satu_language_package *package;
  int32_t *tokens;
  size_t count, length, passages; // Tokens in all and in a sample, and the samples.
};

// Samples are spread over the whole text, and each starts a new sequence.
static satu_status passage_load(void *context, size_t sample, satu_tensor *const *inputs, size_t count,
                                satu_error *err) {
  const satu_language_source *source = context;
  const int32_t *tokens = source->tokens + (uint64_t)sample * source->count / source->passages;
  SATU_TRY(satu_tensor_resize(inputs[0], 1, &(int64_t){(int64_t)source->length}, err));
  return satu_tensor_write(inputs[0], tokens, source->length * sizeof *tokens, err);
}

static satu_status passage_encode(satu_quantizer *q, satu_language_source *source, const satu_language_parts *parts) {
  const satu_quantize_options *o = &q->options;
  if (!parts->tokenizer)
    return satu_fail(q->err, SATU_INVALID_ARGUMENT, "the text needs a tokenizer.json in the checkpoint");
  SATU_TRY(satu_tokenizer_encode(parts->tokenizer, o->text, o->text_size, NULL, NULL, 0, &source->count, q->err));
  if (source->count < PASSAGE_LEAST_TOKENS)
    return satu_fail(q->err, SATU_INVALID_ARGUMENT, "the text has %zu tokens, and needs at least %d", source->count,
                     PASSAGE_LEAST_TOKENS);
  source->tokens = SATU_TAKE(&q->region, int32_t, source->count);
  if (!source->tokens) return satu_no_memory(q->err);
  source->length = satu_min_size(satu_min_size(PASSAGE_TOKENS, parts->context), source->count);
  q->options.samples = source->passages = satu_min_size(source->count / source->length, PASSAGE_MOST);
  q->options.load = passage_load;
  q->load_context = source;
  return satu_tokenizer_encode(parts->tokenizer, o->text, o->text_size, NULL, source->tokens, source->count,
                               &source->count, q->err);
}

satu_status satu_open_language_source(satu_quantizer *q, const char *path, const char *output,
                                      satu_language_source **result) {
  if (q->options.samples > 0 || q->options.signature)
    return satu_fail(q->err, SATU_INVALID_ARGUMENT, "a language model takes text, and no samples or signature");
  satu_language_source *source = *result = SATU_TAKE(&q->region, satu_language_source, 1);
  if (!source) return satu_no_memory(q->err);
  satu_language_parts parts;
  SATU_TRY(satu_begin_language_package(path, output, &source->package, &parts, q->err));
  q->module = parts.module;
  q->bytes_before = q->module->source_bytes;
  while (strcmp(q->module->entries[q->entry].name, "score") != 0) q->entry++;
  return q->options.text ? passage_encode(q, source, &parts) : SATU_OK;
}

satu_status satu_save_language_source(satu_language_source *source, const satu_written_model *written) {
  return satu_save_language_package(source->package, written);
}

void satu_close_language_source(satu_language_source *source) {
  if (source) satu_end_language_package(source->package);
}
