// A SentencePiece model, which is a protobuf message.
#include "text/tokenizer/build.h"
#include "wire/protobuf.h"

// The numbers of the fields of the model, a piece, the trainer's settings and the normalizer's.
enum { SPM_PIECE = 1, SPM_TRAINER = 2, SPM_NORMALIZER = 3 };
enum { SPM_SPELLING = 1, SPM_SCORE = 2, SPM_TYPE = 3 };
enum { SPM_MODEL_TYPE = 3, SPM_SPACE_AS_SUFFIX = 24, SPM_BYTE_FALLBACK = 35 };
enum { SPM_CHARSMAP = 2, SPM_DUMMY_PREFIX = 3, SPM_COLLAPSE_SPACES = 4, SPM_ESCAPE_SPACES = 5 };
enum { SPM_UNIGRAM = 1, SPM_BPE = 2, SPM_WORD = 3 };

static void spm_check(satu_pipeline_builder *b, const satu_proto *message) {
  if (message->broken) satu_pipeline_fail(b, SATU_INVALID_MODEL, "the SentencePiece model is cut or corrupt");
}

// The last field with that number, or one with the default value.
static satu_proto_field spm_field(satu_pipeline_builder *b, satu_vector bytes, uint32_t number, uint64_t fallback) {
  satu_proto message = {.rest = bytes};
  satu_proto_field found = {.value = fallback};
  for (satu_proto_field field; satu_proto_next(&message, &field);)
    if (field.number == number) found = field;
  spm_check(b, &message);
  return found;
}

static void spm_read_settings(satu_pipeline_builder *b, satu_vector file) {
  satu_tokenizer *t = b->tokenizer;
  const satu_vector trainer = spm_field(b, file, SPM_TRAINER, 0).bytes;
  const satu_vector normalizer = spm_field(b, file, SPM_NORMALIZER, 0).bytes;
  // The settings come last, so a file that is cut between two pieces lacks them.
  if (!trainer.data || !normalizer.data)
    satu_pipeline_fail(b, SATU_INVALID_MODEL,
                       "the SentencePiece model is cut: it lacks its trainer_spec or normalizer_spec");
  const uint64_t type = spm_field(b, trainer, SPM_MODEL_TYPE, SPM_UNIGRAM).value;
  if (type != SPM_UNIGRAM && type != SPM_BPE)
    satu_pipeline_fail(b, SATU_UNSUPPORTED, "satu lacks SentencePiece's model type \"%s\"",
                       type == SPM_WORD ? "word" : "char");
  if (spm_field(b, trainer, SPM_SPACE_AS_SUFFIX, false).value)
    satu_pipeline_fail(b, SATU_UNSUPPORTED, "satu lacks SentencePiece's treat_whitespace_as_suffix");
  if (!spm_field(b, normalizer, SPM_ESCAPE_SPACES, true).value)
    satu_pipeline_fail(b, SATU_UNSUPPORTED, "satu lacks SentencePiece without escape_whitespaces");
  t->model.kind = type == SPM_BPE ? SATU_MODEL_SCORED_BPE : SATU_MODEL_UNIGRAM;
  t->model.fuse_unknown = t->model.float_sums = true;
  t->model.byte_fallback = t->decoding.byte_fallback = spm_field(b, trainer, SPM_BYTE_FALLBACK, false).value;
  const satu_proto_field charsmap = spm_field(b, normalizer, SPM_CHARSMAP, 0);
  satu_pipeline_charsmap(b, satu_proto_text(&charsmap), false);
  const bool collapse = spm_field(b, normalizer, SPM_COLLAPSE_SPACES, true).value;
  satu_pipeline_sentencepiece_spaces(b, collapse, spm_field(b, normalizer, SPM_DUMMY_PREFIX, true).value);
}

static void spm_read_piece(satu_pipeline_builder *b, satu_vector piece, int32_t id, double *score) {
  const satu_proto_field spelling = spm_field(b, piece, SPM_SPELLING, 0);
  const uint64_t type = spm_field(b, piece, SPM_TYPE, SATU_PIECE_TYPE_NORMAL).value;
  const unsigned flags = satu_flags_of_type((double)type);
  const satu_added_token token = {.text = satu_proto_text(&spelling), .id = id, .special = flags & SATU_PIECE_SPECIAL};
  *score = satu_bits_float((uint32_t)spm_field(b, piece, SPM_SCORE, 0).value);
  SATU_PIPELINE_TRY(b, satu_vocabulary_add(&b->tokenizer->vocabulary, id, token.text, flags, b->err));
  if (token.special) satu_pipeline_added(b, token);
  if (type == SATU_PIECE_TYPE_USER_DEFINED) satu_pipeline_added_as_normalized(b, token);
  if (type == SATU_PIECE_TYPE_UNKNOWN) b->tokenizer->model.unknown = id;
}

void satu_read_sentencepiece(satu_pipeline_builder *b, satu_string file) {
  satu_tokenizer *t = b->tokenizer;
  const satu_vector bytes = {(const uint8_t *)file.data, file.size};
  spm_read_settings(b, bytes);
  size_t count = 0;
  satu_proto_field field;
  for (satu_proto model = {.rest = bytes}; satu_proto_next(&model, &field);) count += field.number == SPM_PIECE;
  SATU_PIPELINE_TRY(b, satu_vocabulary_reserve(&t->vocabulary, count, 0, b->err));
  double *scores = b->status == SATU_OK ? SATU_TAKE(&t->region, double, count) : NULL;
  if (!scores) SATU_PIPELINE_TRY(b, satu_no_memory(b->err));
  t->model.scores = scores;
  int32_t id = 0;
  for (satu_proto model = {.rest = bytes}; scores && b->status == SATU_OK && satu_proto_next(&model, &field);) {
    if (field.number != SPM_PIECE) continue;
    spm_read_piece(b, field.bytes, id, &scores[id]);
    id++;
  }
}
