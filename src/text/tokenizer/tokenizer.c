// Finding, opening and closing a tokenizer, and its vocabulary as callers see it.
#include "files/litertlm/litertlm.h"
#include "files/safetensors/checkpoint.h"
#include "os/folder.h"
#include "os/path.h"
#include "text/tokenizer/build.h"
#include "text/tokenizer/json_walk.h"

enum { TOKENIZER_MAX_FILE = 1 << 28 };

typedef enum { TOKENIZER_NONE, TOKENIZER_JSON, TOKENIZER_SENTENCEPIECE, TOKENIZER_GGUF } tokenizer_format;

static satu_string tokenizer_without_bom(satu_string file) {
  return satu_text_part(file, satu_text_begins(file, satu_string_of("\xEF\xBB\xBF")) ? 3 : 0, file.size);
}

// A model's file may begin with any byte, but has a zero among its first eight. A SentencePiece model begins with a
// piece, and that with its spelling: twice the tag of field 1, each with a size after it.
static tokenizer_format tokenizer_recognise(satu_string head) {
  if (satu_is_gguf(head.data, head.size)) return TOKENIZER_GGUF;
  satu_json_walk walk = {.text = tokenizer_without_bom(head)};
  if (satu_walk_peek(&walk) == '{' && !memchr(head.data, 0, satu_min_size(head.size, 8))) return TOKENIZER_JSON;
  if (head.size >= 4 && head.data[0] == 0x0A && head.data[2] == 0x0A && head.data[3] != 0)
    return TOKENIZER_SENTENCEPIECE;
  return TOKENIZER_NONE;
}

static satu_status tokenizer_refuse_format(satu_string head, satu_error *err) {
  if (satu_text_begins(head, satu_string_of("version https://git-lfs")))
    return satu_fail(err, SATU_INVALID_MODEL, "it is a Git LFS pointer, and not the file itself: run git lfs pull");
  return satu_fail(err, SATU_INVALID_MODEL, "it is no tokenizer.json, SentencePiece model or GGUF file");
}

static satu_status tokenizer_check_size(uint64_t size, satu_error *err) {
  if (size <= TOKENIZER_MAX_FILE) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "it has %llu bytes, and the limit for a tokenizer is %d MiB",
                   (unsigned long long)size, TOKENIZER_MAX_FILE >> 20);
}

// From the header if there is one, and otherwise from the file.
static satu_status tokenizer_build(const satu_gguf *gguf, satu_string file, satu_tokenizer **tokenizer,
                                   satu_error *err) {
  *tokenizer = NULL;
#ifdef SATU_CORE_ONLY
  return satu_fail(err, SATU_UNSUPPORTED, "tokenizers were left out of this build (SATU_CORE_ONLY)");
#endif
  satu_pipeline_builder b = {.tokenizer = satu_allocate_zeroed(sizeof *b.tokenizer), .err = err};
  if (!b.tokenizer) return satu_no_memory(err);
  b.tokenizer->model.unknown = b.tokenizer->padding = -1;
  if (gguf)
    satu_read_gguf_tokenizer(&b, gguf);
  else if (tokenizer_recognise(file) == TOKENIZER_JSON)
    satu_read_tokenizer_json(&b, tokenizer_without_bom(file));
  else
    satu_read_sentencepiece(&b, file);
  satu_pipeline_finish(&b);
  if (b.status == SATU_OK)
    *tokenizer = b.tokenizer;
  else
    satu_tokenizer_close(b.tokenizer);
  return b.status;
}

satu_status satu_tokenizer_open_gguf(const satu_gguf *gguf, satu_tokenizer **tokenizer, satu_error *err) {
  return tokenizer_build(gguf, (satu_string){0}, tokenizer, err);
}

satu_status satu_tokenizer_open_memory(const void *data, size_t size, satu_tokenizer **tokenizer, satu_error *error) {
  if (tokenizer) *tokenizer = NULL;
  if (!data || !tokenizer) return satu_fail(error, SATU_INVALID_ARGUMENT, "the data or the result is NULL");
  const satu_string file = {data, size};
  const tokenizer_format format = tokenizer_recognise(file);
  if (format == TOKENIZER_NONE) return tokenizer_refuse_format(file, error);
  if (format != TOKENIZER_GGUF) {
    SATU_TRY(tokenizer_check_size(size, error));
    return tokenizer_build(NULL, file, tokenizer, error);
  }
  satu_region region = {0};
  satu_gguf gguf;
  satu_status status = satu_gguf_parse((satu_vector){data, size}, &region, &gguf, error);
  if (status == SATU_OK) status = satu_tokenizer_open_gguf(&gguf, tokenizer, error);
  satu_region_free(&region);
  return status;
}

// What opening a path holds until it is done.
typedef struct {
  satu_region region;
  satu_file file;
  satu_allocation bytes;
  const char *path; // The file or folder that a message is about.
} tokenizer_search;

static satu_string tokenizer_head(const satu_file *file) {
  return (satu_string){(const char *)file->head, (size_t)satu_min((int64_t)file->length, sizeof file->head)};
}

// Moves s->path to the folder's tokenizer, if it has one.
static satu_status tokenizer_look_in(tokenizer_search *s, const char *folder, bool *found, satu_error *err) {
  static const char *const names[] = {"tokenizer.json", "tokenizer.model", "spiece.model"};
  for (size_t i = 0; i < SATU_COUNT(names) && !*found; i++) {
    const char *path = satu_join_path(&s->region, folder, names[i]);
    if (!path) return satu_no_memory(err);
    *found = satu_look_at_path(path).exists;
    if (*found) s->path = path;
  }
  return SATU_OK;
}

static satu_status tokenizer_find_in_folder(tokenizer_search *s, satu_error *err) {
  const char *folder = s->path, **names, *gguf = NULL;
  bool found = false;
  size_t count, candidates = 0;
  SATU_TRY(tokenizer_look_in(s, folder, &found, err));
  if (found) return SATU_OK;
  SATU_TRY(satu_list_folder(&s->region, folder, &names, &count, err));
  for (size_t i = 0; i < count; i++) {
    const bool later_part = satu_name_matches(names[i], "*-of-?????.gguf") && !strstr(names[i], "-00001-of-");
    if (!satu_name_ends_in(names[i], ".gguf") || later_part) continue;
    gguf = names[i];
    candidates++;
  }
  if (candidates > 1)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the folder has %zu GGUF models: name one", candidates);
  if (!gguf) return satu_fail(err, SATU_IO_ERROR, "the folder has no tokenizer.json, tokenizer.model or GGUF file");
  const char *path = satu_join_path(&s->region, folder, gguf);
  if (!path) return satu_no_memory(err);
  s->path = path;
  return SATU_OK;
}

static satu_status tokenizer_find_beside(tokenizer_search *s, satu_error *err) {
  const size_t length = satu_folder_length(s->path);
  const char *folder = length > 0 ? satu_region_text(&s->region, s->path, length) : ".";
  bool found = false;
  if (!folder) return satu_no_memory(err);
  SATU_TRY(tokenizer_look_in(s, folder, &found, err));
  if (!found) return satu_fail(err, SATU_IO_ERROR, "it holds no tokenizer, and no tokenizer.json lies beside it");
  satu_file_close(&s->file);
  s->file = (satu_file){0};
  return satu_file_open(s->path, &s->file, err);
}

// *tokenizer stays NULL unless the file is a container or a bundle that holds one.
static satu_status tokenizer_open_contained(tokenizer_search *s, satu_tokenizer **tokenizer, satu_error *err) {
  satu_litertlm_facts facts;
  SATU_TRY(satu_describe_if_language_file(&s->file, &s->region, &facts, err));
  if (facts.bytes_as_characters)
    return satu_fail(err, SATU_UNSUPPORTED,
                     "a SentencePiece model that spells bytes in GPT-2's alphabet is not implemented");
  return facts.tokenizer.count > 0
             ? satu_tokenizer_open_memory(facts.tokenizer.data, facts.tokenizer.count, tokenizer, err)
             : SATU_OK;
}

static satu_status tokenizer_open_path(tokenizer_search *s, satu_tokenizer **tokenizer, satu_error *err) {
  if (satu_is_folder(s->path)) SATU_TRY(tokenizer_find_in_folder(s, err));
  SATU_TRY(satu_file_open(s->path, &s->file, err));
  SATU_TRY(tokenizer_open_contained(s, tokenizer, err));
  if (*tokenizer) return SATU_OK;
  // A damaged tokenizer must not be mistaken for a model, and replaced by its neighbour.
  static const char *const endings[] = {".json", ".model", ".gguf"};
  bool named_as_one = false;
  for (size_t i = 0; i < SATU_COUNT(endings); i++) named_as_one |= satu_name_ends_in(s->path, endings[i]);
  const bool checkpoint = strcmp(satu_last_name(s->path), SATU_CHECKPOINT_CONFIG) == 0;
  if (checkpoint || (tokenizer_recognise(tokenizer_head(&s->file)) == TOKENIZER_NONE && !named_as_one))
    SATU_TRY(tokenizer_find_beside(s, err));

  const tokenizer_format format = tokenizer_recognise(tokenizer_head(&s->file));
  if (format == TOKENIZER_NONE) return tokenizer_refuse_format(tokenizer_head(&s->file), err);
  if (format == TOKENIZER_GGUF) {
    satu_gguf gguf;
    SATU_TRY(satu_gguf_read_header(&s->file, &s->bytes, &s->region, &gguf, err));
    return satu_tokenizer_open_gguf(&gguf, tokenizer, err);
  }
  SATU_TRY(tokenizer_check_size(s->file.length, err));
  const size_t size = (size_t)s->file.length;
  if (!satu_allocation_reserve(&s->bytes, size)) return satu_no_memory(err);
  SATU_TRY(satu_file_read_part(&s->file, 0, size, s->bytes.data, err));
  return satu_tokenizer_open_memory(s->bytes.data, size, tokenizer, err);
}

satu_status satu_tokenizer_open(const char *path, satu_tokenizer **tokenizer, satu_error *error) {
  if (tokenizer) *tokenizer = NULL;
  if (!path || !tokenizer) return satu_fail(error, SATU_INVALID_ARGUMENT, "the path or the result is NULL");
  tokenizer_search s = {.path = path};
  const satu_status status = tokenizer_open_path(&s, tokenizer, error);
  if (status != SATU_OK) satu_error_prefix(error, "%s: ", s.path);
  satu_file_close(&s.file);
  satu_allocation_free(&s.bytes);
  satu_region_free(&s.region);
  return status;
}

void satu_tokenizer_close(satu_tokenizer *tokenizer) {
  if (!tokenizer) return;
  for (size_t i = 0; i < tokenizer->normalizer_count; i++) satu_pattern_free(tokenizer->normalizers[i].pattern);
  for (size_t i = 0; i < tokenizer->splitter_count; i++) satu_pattern_free(tokenizer->splitters[i].pattern);
  satu_vocabulary_free(&tokenizer->vocabulary);
  satu_region_free(&tokenizer->region);
  satu_free(tokenizer);
}

size_t satu_tokenizer_size(const satu_tokenizer *tokenizer) { return tokenizer->vocabulary.size; }

int32_t satu_tokenizer_find(const satu_tokenizer *tokenizer, const char *piece) {
  return piece ? satu_vocabulary_find(&tokenizer->vocabulary, satu_string_of(piece)) : -1;
}

const char *satu_tokenizer_piece(const satu_tokenizer *tokenizer, int32_t token) {
  return satu_flags_of(&tokenizer->vocabulary, token) ? satu_spelling_of(&tokenizer->vocabulary, token).data : NULL;
}

bool satu_tokenizer_is_special(const satu_tokenizer *tokenizer, int32_t token) {
  return satu_flags_of(&tokenizer->vocabulary, token) & SATU_PIECE_SPECIAL;
}
