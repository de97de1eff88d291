#include "files/litertlm/models.h"

#include <stdio.h>

#include "files/litertlm/sections.h"
#include "files/litertlm/settings.h"
#include "wire/protobuf.h"
#include "wire/schema.h"

enum { CONTAINER_NUMBER_BYTES = sizeof "2147483647" };

static satu_vector container_bytes(const satu_package_model *file, const satu_section *section) {
  if (!section) return (satu_vector){0};
  return (satu_vector){.data = (const uint8_t *)file->data + section->offset, .count = section->size};
}

static satu_status container_add_model(const satu_package_model *file, const satu_sections *sections,
                                       const satu_section *section, satu_package_model *model, satu_error *err) {
  if (satu_find_section(sections, SATU_SECTION_MODEL, section->model) != section)
    return satu_fail(err, SATU_INVALID_MODEL, "it has two models of the type %s", section->model);
  const satu_vector bytes = container_bytes(file, section);
  const satu_vector weights = container_bytes(file, satu_find_section(sections, SATU_SECTION_WEIGHTS, section->model));
  *model = (satu_package_model){.path = section->model,
                                .data = bytes.data,
                                .size = bytes.count,
                                .pager = file->pager,
                                .weights = {.data = weights.data, .size = weights.count}};
  return SATU_OK;
}

// The sliding window lies at fields 1, 3 and 3 of ExecutorMetadata. 0 if it is not there.
static int32_t container_window(satu_vector message) {
  static const uint32_t path[] = {1, 3, 3};
  satu_proto_field found = {.bytes = message};
  for (size_t i = 0; i < SATU_COUNT(path); i++) {
    satu_proto rest = {.rest = found.bytes};
    found = (satu_proto_field){0};
    for (satu_proto_field field; satu_proto_next(&rest, &field);)
      if (field.number == path[i]) found = field;
  }
  return !found.bytes.data && found.value <= INT32_MAX ? (int32_t)found.value : 0;
}

// Adds a number to the package's last setting, or starts one if that has another key.
static void container_add_number(satu_package *package, satu_package_setting *settings, const char *key, int32_t number,
                                 char **text) {
  const bool continues = package->setting_count > 0 && strcmp(settings[package->setting_count - 1].key, key) == 0;
  if (continues)
    (*text)[-1] = ',';
  else
    settings[package->setting_count++] = (satu_package_setting){.key = key, .value = *text};
  *text += snprintf(*text, CONTAINER_NUMBER_BYTES, "%d", (int)number) + 1;
}

// STOP_TOKENS lists the stops that are one id. Faulty metadata harms only chat, which reports it.
static satu_status container_add_settings(satu_vector metadata, int32_t window, satu_region *region,
                                          satu_package *package, satu_error *err) {
  satu_litertlm_facts facts;
  const satu_status status = metadata.count > SATU_LITERTLM_MAX_METADATA_BYTES
                                 ? SATU_UNSUPPORTED
                                 : satu_read_container_settings(metadata, region, &facts, NULL);
  if (status != SATU_OK) facts = (satu_litertlm_facts){0};
  char *text = satu_region_take(region, facts.stop_sequence_count + 2, CONTAINER_NUMBER_BYTES);
  satu_package_setting *settings = SATU_TAKE(region, satu_package_setting, 3);
  if (!text || !settings || status == SATU_NO_MEMORY) return satu_no_memory(err);
  package->settings = settings;
  for (size_t i = 0; i < facts.stop_sequence_count; i++)
    if (facts.stop_sequences[i].count == 1)
      container_add_number(package, settings, "STOP_TOKENS", facts.stop_sequences[i].ids[0], &text);
  if (facts.max_tokens > 0) container_add_number(package, settings, "MAX_TOKENS", (int32_t)facts.max_tokens, &text);
  if (window > 0) container_add_number(package, settings, "SLIDING_WINDOW", window, &text);
  return SATU_OK;
}

satu_status satu_read_container_models(const satu_package_model *file, satu_region *region, satu_package *package,
                                       satu_error *err) {
  satu_vector header = {.data = file->data};
  satu_sections sections;
  SATU_TRY(satu_measure_sections(file->data, file->size, &header.count, err));
  SATU_TRY(satu_read_sections(header, file->size, region, &sections, err));
  satu_package_model *models = SATU_TAKE(region, satu_package_model, sections.count);
  if (!models) return satu_no_memory(err);
  *package = (satu_package){.models = models, .bundle = true, .litertlm = true};
  const satu_section *text = satu_find_section(&sections, SATU_SECTION_MODEL, SATU_SECTION_OF_TEXT_MODEL);
  if (text) SATU_TRY(container_add_model(file, &sections, text, &models[package->model_count++], err));
  // Another section that is marked as a model and is none must not keep the text model from opening.
  for (const satu_section *section = sections.list; section < sections.list + sections.count; section++)
    if (section != text && section->kind == SATU_SECTION_MODEL &&
        satu_schema_recognises(container_bytes(file, section).data, section->size))
      SATU_TRY(container_add_model(file, &sections, section, &models[package->model_count++], err));
  if (package->model_count == 0) return satu_fail(err, SATU_INVALID_MODEL, "the LiteRT-LM file holds no .tflite model");
  const satu_section *metadata = satu_find_section(&sections, SATU_SECTION_METADATA, SATU_SECTION_OF_TEXT_MODEL);
  const satu_section *executor = satu_find_section(&sections, SATU_SECTION_EXECUTOR, SATU_SECTION_OF_TEXT_MODEL);
  return container_add_settings(container_bytes(file, metadata), container_window(container_bytes(file, executor)),
                                region, package, err);
}
