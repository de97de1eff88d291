// SKIP_GRAM: every run of words in a sentence, with a bounded number of words skipped between neighbours.
#include "ops/check.h"

#define GRAM_MAX_WORDS 16
#define GRAM_MAX_COUNT (1 << 22)

typedef struct {
  int32_t words, most_skipped;
  bool shorter_too;
} gram_options;
SATU_RECORD(gram_options, SATU_OF(int32_t, words, most_skipped), SATU_OF(bool, shorter_too));

typedef struct {
  gram_options options;
  size_t count;
} gram_params;
SATU_RECORD(gram_params, SATU_OF(gram_options, options), SATU_OF(size_t, count));

typedef struct {
  size_t number, begin, end; // Its place among the words, and its bytes.
} gram_word;

// Counts the n-grams and their bytes, and writes them too if there is an output.
typedef struct {
  satu_string sentence;
  gram_word words[GRAM_MAX_WORDS];
  size_t count, bytes;
  size_t scanned; // Bytes of the sentence gone through, again and again.
  void *out;
  size_t header; // The size of the output's table of offsets.
} gram_walk;

static satu_status gram_check(void *options, satu_error *err) {
  const gram_options *o = options;
  SATU_REQUIRE(o->words > 0, err, "ngram_size is %d, but must be positive", o->words);
  SATU_REQUIRE(o->most_skipped >= 0, err, "max_skip_size is %d, which is negative", o->most_skipped);
  if (o->words <= GRAM_MAX_WORDS) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "ngram_size is %d, past the limit of %d", o->words, GRAM_MAX_WORDS);
}

static const satu_option gram_fields[] = {
    SATU_FIELD(gram_options, words, INT32, 0, "ngram_size"),
    SATU_FIELD(gram_options, most_skipped, INT32, 1, "max_skip_size"),
    SATU_FIELD(gram_options, shorter_too, BOOL, 2, "include_all_ngrams"),
};
static const satu_options_layout gram_layout = SATU_LAYOUT(table, gram_options, gram_fields, gram_check);

static bool gram_is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// Words count from 1, so all zero is the place before the first. Past the last one, a word is empty.
static gram_word gram_word_after(satu_string sentence, gram_word word) {
  size_t begin = word.end;
  while (begin < sentence.size && gram_is_space(sentence.data[begin])) begin++;
  size_t end = begin;
  while (end < sentence.size && !gram_is_space(sentence.data[end])) end++;
  return (gram_word){.number = word.number + 1, .begin = begin, .end = end};
}

static void gram_put(gram_walk *walk, const char *data, size_t size) {
  if (walk->out) memcpy((uint8_t *)walk->out + walk->header + walk->bytes, data, size);
  walk->bytes += size;
}

static void gram_emit(gram_walk *walk, size_t length) {
  for (size_t i = 0; i < length; i++) {
    if (i > 0) gram_put(walk, " ", 1);
    gram_put(walk, walk->sentence.data + walk->words[i].begin, walk->words[i].end - walk->words[i].begin);
  }
  walk->count++;
  const uint32_t end = (uint32_t)(walk->header + walk->bytes);
  if (walk->out) memcpy((uint8_t *)walk->out + (walk->count + 1) * sizeof end, &end, sizeof end);
}

// Depth first, each n-gram after those that extend it. False if there are too many.
static bool gram_visit_all(const gram_options *o, gram_walk *walk) {
  size_t total = 0;
  gram_word word = gram_word_after(walk->sentence, (gram_word){0});
  for (; word.end > word.begin; word = gram_word_after(walk->sentence, word)) total++;
  const size_t longest = (size_t)o->words;
  if (total < longest) return true;

  gram_word *words = walk->words; // words[length] is the last word tried at the next place.
  for (size_t length = 0; walk->count <= GRAM_MAX_COUNT && satu_max_size(walk->bytes, walk->scanned) < INT32_MAX / 2;) {
    const size_t needed = o->shorter_too ? 1 : longest - length;
    if (length < longest && words[length].number + needed <= total &&
        (length == 0 || words[length].number - words[length - 1].number <= (size_t)o->most_skipped)) {
      const size_t from = words[length].end;
      words[length] = gram_word_after(walk->sentence, words[length]);
      walk->scanned += words[length].end - from;
      if (++length < longest) words[length] = words[length - 1];
    } else if (length == 0) {
      return true;
    } else {
      if (length == longest || o->shorter_too) gram_emit(walk, length);
      length--;
    }
  }
  return false;
}

static satu_status gram_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_types(&op->in[0], "the input", SATU_STR, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_STR, err));
  SATU_TRY(satu_expect_elements(&op->in[0], "the input", 1, err));
  gram_walk walk = {.sentence = satu_strings_at(op->in[0].data, 0)};
  if (!gram_visit_all(op->options, &walk))
    return satu_fail(err, SATU_BAD_DATA, "the n-grams would pass the limit of %d strings or 1 GiB", GRAM_MAX_COUNT);
  op->out[0].string_bytes = satu_strings_header_size(walk.count) + walk.bytes;
  return satu_set_shape(&op->out[0], 1, (int64_t[]){(int64_t)walk.count}, err);
}

static satu_status gram_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(gram_params, p, op, 0, err);
  p->options = *(const gram_options *)op->options;
  p->count = satu_elements(&op->out[0]);
  return SATU_OK;
}

satu_status satu_skip_gram_run(const void *params, const satu_buffers *io, satu_error *err) {
  const gram_params *p = params;
  satu_strings_begin(io->out[0], p->count);
  gram_walk walk = {.sentence = satu_strings_at(io->in[0], 0), .out = io->out[0]};
  walk.header = satu_strings_header_size(p->count);
  gram_visit_all(&p->options, &walk);
  return SATU_OK;
}

const satu_op_methods satu_skip_gram = {.options = &gram_layout, .infer = gram_infer, .prepare = gram_prepare};
