// A safetensors file: the 64-bit length of a header, which is JSON and lists the tensors, and then their bytes.
#include "files/safetensors/checkpoint.h"

#ifndef SATU_CORE_ONLY

#include <math.h>

#include "files/foreign.h"
#include "ops/check.h"

// False unless it is a list of at most `most` whole numbers.
static bool safetensors_read_list(const cJSON *list, int most, int64_t *numbers, int *count) {
  *count = 0;
  for (const cJSON *item = cJSON_IsArray(list) ? list->child : NULL; item; item = item->next) {
    const double number = cJSON_GetNumberValue(item);
    if (*count == most || !(number >= 0 && number < 0x1p53) || number != floor(number)) return false;
    numbers[(*count)++] = (int64_t)number;
  }
  return cJSON_IsArray(list);
}

static satu_status safetensors_add(satu_module *module, const satu_package_model *file, uint64_t data_start,
                                   const cJSON *record, satu_tensor_list *list, satu_error *err) {
  static const char *const types[] = {
      [SATU_FLOAT32] = "F32", [SATU_FLOAT16] = "F16", [SATU_BFLOAT16] = "BF16", [SATU_FLOAT64] = "F64"};
  satu_named_tensor tensor = {0};
  satu_operand *x = &tensor.operand;
  SATU_TRY(satu_module_name(module, satu_string_of(record->string), &tensor.name, err));
  const char *type = satu_json_text(record, "dtype");
  int64_t span[2];
  int ends;
  SATU_REQUIRE(type && safetensors_read_list(satu_json_member(record, "shape"), SATU_MAX_RANK, x->dim, &x->rank) &&
                   safetensors_read_list(satu_json_member(record, "data_offsets"), 2, span, &ends) && ends == 2,
               err, "%.200s lacks a valid dtype, shape or data_offsets", tensor.name);
  for (size_t i = SATU_FLOAT32; i < SATU_COUNT(types); i++)
    if (strcmp(type, types[i]) == 0) x->type = (satu_type)i;
  if (!satu_present(x)) SATU_TRY(satu_module_name(module, satu_string_of(type), &tensor.unknown_type, err));
  SATU_TRY(satu_list_tensor(module, list, tensor, file, data_start + (uint64_t)span[0], err));
  SATU_REQUIRE(tensor.unknown_type || span[1] - span[0] == (int64_t)satu_bytes(x), err,
               "%.200s has %lld bytes, which do not suit %s %s", tensor.name, (long long)(span[1] - span[0]), type,
               satu_shape_text(x).text);
  return SATU_OK;
}

enum { SAFETENSORS_HEADER_AT = 8 }; // After its length.

static satu_status safetensors_check(const char *head, size_t head_bytes, uint64_t file_bytes, satu_error *err) {
  if (file_bytes <= SAFETENSORS_HEADER_AT || head[SAFETENSORS_HEADER_AT] != '{') {
    SATU_TRY(satu_refuse_foreign_file(head, head_bytes, err));
    return satu_fail(err, SATU_INVALID_MODEL, "not a safetensors file");
  }
  const uint64_t length = (uint64_t)satu_read_i64(head, 0);
  SATU_REQUIRE(length <= file_bytes - SAFETENSORS_HEADER_AT, err,
               "the file is cut or corrupt: its header goes on past its end");
  if (length <= SATU_MAX_CONFIG_BYTES) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "its header passes the limit of %d MiB", SATU_MAX_CONFIG_BYTES >> 20);
}

satu_status satu_check_safetensors(const satu_file *file, satu_error *err) {
  return safetensors_check((const char *)file->head, satu_file_head_bytes(file), file->length, err);
}

satu_status satu_list_safetensors(satu_module *module, const satu_package_model *file, satu_tensor_list *list,
                                  satu_error *err) {
  const char *bytes = file->data;
  SATU_TRY(safetensors_check(bytes, file->size, file->size, err));
  const uint64_t length = (uint64_t)satu_read_i64(bytes, 0);
  module->source_bytes += file->size;
  cJSON *header;
  satu_status status =
      satu_parse_json_object((satu_piece){bytes + SAFETENSORS_HEADER_AT, (size_t)length}, "its header", &header, err);
  for (const cJSON *record = header ? header->child : NULL; record && status == SATU_OK; record = record->next)
    if (strcmp(record->string, "__metadata__") != 0)
      status = safetensors_add(module, file, SAFETENSORS_HEADER_AT + length, record, list, err);
  cJSON_Delete(header);
  return status;
}

#endif
