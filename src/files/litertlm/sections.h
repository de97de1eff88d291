// The header of a LiteRT-LM container: a table of its sections.
#ifndef SATU_FILES_LITERTLM_SECTIONS_H
#define SATU_FILES_LITERTLM_SECTIONS_H

#include "files/litertlm/litertlm.h"

#define SATU_SECTION_OF_TEXT_MODEL "prefill_decode"

// As the file numbers them. Others are passed over.
typedef enum {
  SATU_SECTION_MODEL = 3,
  SATU_SECTION_SENTENCEPIECE = 4,
  SATU_SECTION_METADATA = 5,
  SATU_SECTION_TOKENIZER_JSON = 6,
  SATU_SECTION_WEIGHTS = 7,
  SATU_SECTION_EXECUTOR = 9,
} satu_section_kind;

typedef struct {
  int kind;
  size_t offset, size; // Inside the file. No two sections overlap.
  // The model that it is or belongs to, in lower case and without "tf_lite_": "embedder". It has no colon. A section
  // that names none belongs to the text model.
  const char *model;
} satu_section;

typedef struct {
  satu_section *list;
  size_t count;
} satu_sections;

// Where the header ends, from the first 32 bytes of a file of `length` bytes, or all of a shorter one.
satu_status satu_measure_sections(const uint8_t *head, uint64_t length, size_t *header_bytes, satu_error *err);

// `header` is the file up to there.
satu_status satu_read_sections(satu_vector header, uint64_t length, satu_region *region, satu_sections *sections,
                               satu_error *err);

// The first of its kind for the model, or NULL.
const satu_section *satu_find_section(const satu_sections *sections, satu_section_kind kind, const char *model);

#endif
