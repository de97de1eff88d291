// What a container or a bundle says of its language model, without reading the model.
#include "files/litertlm/litertlm.h"

#include "files/package/package.h"

#ifdef SATU_CORE_ONLY

satu_status satu_litertlm_describe(const satu_file *opened, satu_region *region, satu_litertlm_facts *facts,
                                   satu_error *err) {
  return satu_fail(err, SATU_UNSUPPORTED, "LiteRT-LM files and bundles were left out of this build (SATU_CORE_ONLY)");
}

#else

#include <zlib.h>

#include "files/litertlm/sections.h"
#include "files/litertlm/settings.h"
#include "files/package/members.h"

static satu_status summary_check_size(const char *what, uint64_t size, size_t limit, satu_error *err) {
  if (size <= limit) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "its %s has %llu bytes, past the limit of %zu", what,
                   (unsigned long long)size, limit);
}

// A NULL section is empty.
static satu_status summary_read(const satu_file *file, const satu_section *section, const char *what, size_t limit,
                                satu_region *region, satu_vector *bytes, satu_error *err) {
  *bytes = (satu_vector){0};
  if (!section) return SATU_OK;
  SATU_TRY(summary_check_size(what, section->size, limit, err));
  uint8_t *data = SATU_TAKE(region, uint8_t, section->size);
  if (!data) return satu_no_memory(err);
  *bytes = (satu_vector){.data = data, .count = section->size};
  return satu_file_read_part(file, section->offset, section->size, data, err);
}

// The section is the size of the text in 64 bits, and then a zlib stream.
static satu_status summary_inflate(satu_vector stored, satu_region *region, satu_vector *text, satu_error *err) {
  enum { SIZE_BYTES = 8, BEST_RATIO = 1032 }; // Of deflate.
  const uint64_t size = stored.count >= SIZE_BYTES ? (uint64_t)satu_read_i64(stored.data, 0) : 0;
  SATU_TRY(summary_check_size("tokenizer.json", size, SATU_LITERTLM_MAX_TOKENIZER_BYTES, err));
  int result = Z_DATA_ERROR;
  uLongf inflated = (uLongf)size;
  if (size > 0 && size / BEST_RATIO <= stored.count) {
    uint8_t *data = SATU_TAKE(region, uint8_t, (size_t)size);
    *text = (satu_vector){.data = data, .count = (size_t)size};
    result = data ? uncompress(data, &inflated, stored.data + SIZE_BYTES, stored.count - SIZE_BYTES) : Z_MEM_ERROR;
  }
  if (result == Z_MEM_ERROR) return satu_no_memory(err);
  if (result == Z_OK && inflated == size) return SATU_OK;
  return satu_fail(err, SATU_INVALID_MODEL,
                   "its tokenizer.json is corrupt: it does not inflate to the stated %llu bytes",
                   (unsigned long long)size);
}

// What only this call needs goes into `work`.
static satu_status summary_of_container(const satu_file *file, satu_region *work, satu_region *region,
                                        satu_litertlm_facts *facts, satu_error *err) {
  satu_section header = {.offset = 0};
  satu_sections sections;
  satu_vector bytes;
  SATU_TRY(satu_measure_sections(file->head, file->length, &header.size, err));
  SATU_TRY(summary_read(file, &header, "header", SATU_LITERTLM_MAX_HEADER_BYTES, work, &bytes, err));
  SATU_TRY(satu_read_sections(bytes, file->length, work, &sections, err));
  const satu_section *settings = satu_find_section(&sections, SATU_SECTION_METADATA, SATU_SECTION_OF_TEXT_MODEL);
  SATU_TRY(summary_read(file, settings, "metadata", SATU_LITERTLM_MAX_METADATA_BYTES, work, &bytes, err));
  SATU_TRY(satu_read_container_settings(bytes, region, facts, err));
  const size_t limit = SATU_LITERTLM_MAX_TOKENIZER_BYTES;
  const satu_section *pieces = satu_find_section(&sections, SATU_SECTION_SENTENCEPIECE, SATU_SECTION_OF_TEXT_MODEL);
  const satu_section *json = satu_find_section(&sections, SATU_SECTION_TOKENIZER_JSON, SATU_SECTION_OF_TEXT_MODEL);
  if (pieces || !json) return summary_read(file, pieces, "tokenizer", limit, region, &facts->tokenizer, err);
  facts->tokenizer_is_json = true;
  SATU_TRY(summary_read(file, json, "tokenizer", limit, work, &bytes, err));
  return summary_inflate(bytes, region, &facts->tokenizer, err);
}

static satu_status summary_of_bundle(const satu_file *file, satu_package_files *files, satu_region *region,
                                     satu_litertlm_facts *facts, satu_error *err) {
  const satu_package_file *settings, *tokenizer;
  SATU_TRY(satu_package_files_open_zip_file(files, file, err));
  SATU_TRY(satu_package_files_read(files, "", "METADATA", SATU_LITERTLM_MAX_METADATA_BYTES, &settings, err));
  const satu_piece bytes = settings ? settings->bytes : (satu_piece){0};
  SATU_TRY(satu_read_bundle_settings((satu_vector){.data = bytes.data, .count = bytes.size}, region, facts, err));
  SATU_TRY(satu_package_files_read(files, "", "TOKENIZER_MODEL", SATU_LITERTLM_MAX_TOKENIZER_BYTES, &tokenizer, err));
  if (!tokenizer) return SATU_OK;
  facts->tokenizer = (satu_vector){.data = satu_region_copy(region, tokenizer->bytes.data, tokenizer->bytes.size),
                                   .count = tokenizer->bytes.size};
  return facts->tokenizer.data ? SATU_OK : satu_no_memory(err);
}

satu_status satu_litertlm_describe(const satu_file *opened, satu_region *region, satu_litertlm_facts *facts,
                                   satu_error *err) {
  const size_t head = satu_file_head_bytes(opened);
  satu_package_files files = {0};
  satu_status status;
  if (satu_is_litertlm(opened->head, head))
    status = summary_of_container(opened, &files.region, region, facts, err);
  else if (satu_is_zip(opened->head, head))
    status = summary_of_bundle(opened, &files, region, facts, err);
  else
    status = satu_fail(err, SATU_INVALID_MODEL, "not a LiteRT-LM file or a .task bundle");
  satu_package_files_close(&files);
  return status;
}

#endif

satu_status satu_describe_if_language_file(const satu_file *opened, satu_region *region, satu_litertlm_facts *facts,
                                           satu_error *err) {
  if (satu_is_litertlm(opened->head, sizeof opened->head)) return satu_litertlm_describe(opened, region, facts, err);
  const satu_status status = satu_is_zip(opened->head, sizeof opened->head)
                                 ? satu_litertlm_describe(opened, region, facts, NULL)
                                 : SATU_INVALID_MODEL;
  if (status != SATU_OK) *facts = (satu_litertlm_facts){.start_id = -1};
  return status == SATU_NO_MEMORY ? satu_no_memory(err) : SATU_OK;
}
