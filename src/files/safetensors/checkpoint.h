// A language model as `transformers` saves it: a folder with config.json and safetensors files.
#ifndef SATU_FILES_SAFETENSORS_CHECKPOINT_H
#define SATU_FILES_SAFETENSORS_CHECKPOINT_H

#include "files/json.h"
#include "files/language/weights.h"

#define SATU_CHECKPOINT_CONFIG "config.json"
#define SATU_GENERATION_CONFIG "generation_config.json"
enum { SATU_MAX_CONFIG_BYTES = 1 << 24 }; // Of each JSON file, and of a safetensors header.

satu_file_check satu_check_config;

// `config` is config.json, with its companions. The model lives in the module, and borrows the files.
satu_status satu_read_checkpoint(satu_module *module, const satu_package_model *config, satu_language_model **model,
                                 satu_error *err);

// tensors.c
satu_file_check satu_check_safetensors;
satu_status satu_list_safetensors(satu_module *module, const satu_package_model *file, satu_tensor_list *list,
                                  satu_error *err);

#ifndef SATU_CORE_ONLY
// config.c. Stop tokens are those of `generation`, if it is there and names any.
satu_status satu_read_model_config(const cJSON *config, const cJSON *generation, satu_architecture *a,
                                   satu_weight_naming *naming, satu_error *err);
#endif

#endif
