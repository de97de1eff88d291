#include "files/safetensors/checkpoint.h"

#include "files/companions.h"
#include "files/read.h"

#ifdef SATU_CORE_ONLY

static satu_status hub_gather(const satu_package_model *config, satu_companions *companions, satu_error *err) {
  return satu_fail(err, SATU_UNSUPPORTED, "safetensors checkpoints were left out of this build (SATU_CORE_ONLY)");
}

satu_status satu_read_checkpoint(satu_module *module, const satu_package_model *config, satu_language_model **model,
                                 satu_error *err) {
  return hub_gather(config, NULL, err);
}

#else

#include <stdio.h>

#include "ops/check.h"
#include "os/path.h"

#define HUB_WEIGHTS "model.safetensors"
#define HUB_INDEX HUB_WEIGHTS ".index.json"

// *object stays NULL if there is no such file.
static satu_status hub_parse(const satu_package_model *file, const char *name, cJSON **object, satu_error *err) {
  return file ? satu_parse_json_object((satu_piece){file->data, file->size}, name, object, err) : SATU_OK;
}

static satu_status hub_read_configs(const satu_package_model *file, const satu_companions *companions,
                                    satu_architecture *a, satu_weight_naming *naming, satu_error *err) {
  cJSON *config = NULL, *generation = NULL;
  satu_status status = hub_parse(file, SATU_CHECKPOINT_CONFIG, &config, err);
  if (status == SATU_OK)
    status =
        hub_parse(satu_find_companion(companions, SATU_GENERATION_CONFIG), SATU_GENERATION_CONFIG, &generation, err);
  if (status == SATU_OK) {
    status = satu_read_model_config(config, generation, a, naming, err);
    if (status != SATU_OK) satu_error_prefix(err, SATU_CHECKPOINT_CONFIG ": ");
  }
  cJSON_Delete(config);
  cJSON_Delete(generation);
  return status;
}

static satu_status hub_add_shards(const cJSON *index, satu_companions *companions, satu_error *err) {
  const cJSON *map = satu_json_member(index, "weight_map");
  SATU_REQUIRE(cJSON_IsObject(map), err, HUB_INDEX " has no weight_map");
  for (const cJSON *entry = map->child; entry; entry = entry->next) {
    SATU_REQUIRE(cJSON_IsString(entry) && satu_name_ends_in(entry->valuestring, ".safetensors"), err,
                 HUB_INDEX " names no safetensors file for %.200s", entry->string);
    SATU_TRY(satu_add_companion(companions, entry->valuestring, satu_check_safetensors, NULL, err));
  }
  return SATU_OK;
}

// A model that satu cannot build is refused before its weights are read.
static satu_status hub_gather(const satu_package_model *config, satu_companions *companions, satu_error *err) {
  bool found;
  satu_architecture *a = SATU_TAKE(&companions->region, satu_architecture, 1);
  if (!a) return satu_no_memory(err);
  SATU_TRY(satu_add_companion(companions, SATU_GENERATION_CONFIG, satu_check_config, &found, err));
  SATU_TRY(hub_read_configs(config, companions, a, &(satu_weight_naming){0}, err));
  SATU_TRY(satu_add_companion(companions, HUB_WEIGHTS, satu_check_safetensors, &found, err));
  if (found) return SATU_OK;
  SATU_TRY(satu_add_companion(companions, HUB_INDEX, satu_check_config, &found, err));
  if (!found) return satu_fail(err, SATU_IO_ERROR, "the checkpoint has neither " HUB_WEIGHTS " nor " HUB_INDEX);
  cJSON *index = NULL;
  satu_status status = hub_parse(satu_find_companion(companions, HUB_INDEX), HUB_INDEX, &index, err);
  if (status == SATU_OK) status = hub_add_shards(index, companions, err);
  cJSON_Delete(index);
  return status;
}

// It depends on the class that saved the model.
static const char *hub_find_prefix(const satu_tensor_list *list) {
  static const char *const prefixes[] = {"model.", "language_model.model.", "model.language_model.", ""};
  for (size_t i = 0; i < SATU_COUNT(prefixes); i++) {
    char name[64];
    (void)snprintf(name, sizeof name, "%snorm.weight", prefixes[i]);
    if (satu_find_tensor(list, name)) return prefixes[i];
  }
  return prefixes[0];
}

satu_status satu_read_checkpoint(satu_module *module, const satu_package_model *config, satu_language_model **model,
                                 satu_error *err) {
  const satu_companions *companions = config->companions;
  *model = SATU_TAKE(&module->region, satu_language_model, 1);
  if (!*model) return satu_no_memory(err);
  satu_weight_naming naming;
  SATU_TRY(hub_read_configs(config, companions, &(*model)->architecture, &naming, err));
  satu_tensor_list list = {0};
  for (const satu_package_model *file = companions->files; file < companions->files + companions->count; file++) {
    if (!satu_name_ends_in(file->path, ".safetensors")) continue;
    const satu_status status = satu_list_safetensors(module, file, &list, err);
    if (status != SATU_OK) return satu_wrap(err, status, "%s: ", file->path);
  }
  SATU_TRY(satu_sort_tensors(module, &list, err));
  naming.prefix = hub_find_prefix(&list);
  module->format = "safetensors";
  module->description = "";
  return satu_gather_weights(module, &list, &naming, *model, err);
}

#endif

satu_status satu_check_config(const satu_file *file, satu_error *err) {
  if (file->length <= SATU_MAX_CONFIG_BYTES) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "it passes the limit of %d MiB", SATU_MAX_CONFIG_BYTES >> 20);
}

static satu_status hub_check(const satu_file *config, satu_error *err) {
  const satu_status status = satu_check_config(config, err);
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, SATU_CHECKPOINT_CONFIG ": ");
}

static satu_status hub_read(satu_module *module, const satu_package_model *file, const satu_import_hooks *hooks,
                            satu_error *err) {
  satu_language_model *model = NULL;
  SATU_TRY(satu_read_checkpoint(module, file, &model, err));
  return satu_build_language_model(module, model, err);
}

const satu_file_format satu_checkpoint_format = {.check = hub_check, .gather = hub_gather, .read = hub_read};
