// Opens the backends that a model's options name.
#include <stdlib.h>

#include "os/cpu.h"
#include "runtime/model/model.h"

static satu_status backends_find(satu_model *model, const char *name, satu_model_backend *found, satu_error *err) {
  static const satu_backend *const built_in[] = {&satu_cpu_backend, &satu_reference_backend};
  for (size_t i = 0; i < SATU_COUNT(built_in); i++) {
    *found = (satu_model_backend){.backend = built_in[i], .name = built_in[i]->name};
    if (strcmp(name, found->name) == 0) return SATU_OK;
  }
  satu_plugin *plugin = SATU_TAKE(&model->module.region, satu_plugin, 1);
  if (!plugin) return satu_no_memory(err);
  bool given = false;
  for (const satu_plugin *const *next = model->given_plugins; next && *next && !given; next++) {
    SATU_TRY(satu_plugin_copy(*next, plugin, err));
    given = strcmp(name, plugin->name) == 0;
  }
  if (!given) SATU_TRY(satu_plugin_load(name, plugin, err));
  *found = (satu_model_backend){.backend = &satu_plugin_backend, .name = plugin->name, .plugin = plugin};
  return SATU_OK;
}

static bool backends_have(const satu_model *model, satu_string name, int *index) {
  for (*index = 0; *index < model->backend_count; ++*index)
    if (satu_string_equal(name, satu_string_of(model->backends[*index].name))) return true;
  return false;
}

satu_status satu_model_add_backend(satu_model *model, satu_string name, int *index, satu_error *err) {
  if (backends_have(model, name, index)) return SATU_OK;
  const char *text = satu_region_text(&model->module.region, name.data, name.size);
  if (!text) return satu_no_memory(err);
  satu_model_backend added;
  SATU_TRY(backends_find(model, text, &added, err));
  if (backends_have(model, satu_string_of(added.name), index)) return SATU_OK; // A path to one that is open.
  if (*index == SATU_MAX_BACKENDS)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "a model may have at most %d backends", SATU_MAX_BACKENDS);
  satu_backend_options options = model->backend_options;
  options.plugin = added.plugin;
  if (added.backend->compile) SATU_TRY(added.backend->compile(&options, &added.context, err));
  model->backends[model->backend_count++] = added;
  return SATU_OK;
}

static satu_status backends_read_options(const satu_model_options *options, satu_backend_options *chosen,
                                         satu_error *err) {
  static const char *const precisions[] = {"f32", "bf16", "f16"};
  for (size_t i = 0; i < SATU_COUNT(precisions) && !chosen->precision; i++)
    if (!options->precision || strcmp(options->precision, precisions[i]) == 0) chosen->precision = precisions[i];
  if (!chosen->precision)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "unknown precision \"%s\": the choices are f32, bf16 and f16",
                     options->precision);
  chosen->bf16 = strcmp(chosen->precision, "bf16") == 0;
  return satu_cpu_features(options->isa, &chosen->cpu_features, err);
}

// The list of backends may be "micro" or "micro:BYTES", with the least capacity of a tensor.
static satu_status backends_choose_runner(satu_model *model, const char *backends, satu_error *err) {
  model->runner = &satu_step_runner;
  const char *name = SATU_HAS_MICRO_BACKEND && backends ? strstr(backends, "micro") : NULL;
  if (!name || (name != backends && name[-1] != ',') || (name[5] != 0 && !strchr(",:", name[5]))) return SATU_OK;
  if (strchr(backends, ','))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the micro backend runs the whole model, so it takes no other");
  model->runner = &satu_micro_runner;
  if (name[5] == 0) return SATU_OK;
  char *end;
  model->micro_capacity = strtoul(name + 6, &end, 10);
  if (*end == 0 && name[6] >= '0' && name[6] <= '9') return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT, "\"micro:\" takes a number of bytes, not \"%.100s\"", name + 6);
}

satu_status satu_model_choose_backends(satu_model *model, const satu_model_options *options, satu_error *err) {
  SATU_TRY(backends_read_options(options, &model->backend_options, err));
  model->given_plugins = options->plugins;
  int index;
  for (const satu_plugin *const *given = options->plugins; !options->backends && given && *given; given++) {
    satu_plugin plugin;
    SATU_TRY(satu_plugin_copy(*given, &plugin, err));
    SATU_TRY(satu_model_add_backend(model, satu_string_of(plugin.name), &index, err));
  }
  SATU_TRY(backends_choose_runner(model, options->backends, err));
  for (const char *name = model->runner->reads_file ? "reference"
                          : options->backends       ? options->backends
                                                    : "cpu";
       ; name++) {
    const size_t length = strcspn(name, ",");
    SATU_TRY(satu_model_add_backend(model, (satu_string){name, length}, &index, err));
    name += length;
    if (!*name) break;
  }
  model->preferred_count = model->backend_count;
  SATU_TRY(satu_placement_parse(model, options->placement, err));
  model->given_plugins = NULL;
  return SATU_OK;
}

const char *satu_model_claim(const satu_model *model, satu_string name) {
  const char *claim = NULL;
  for (int i = 0; i < model->backend_count && !claim; i++)
    if (model->backends[i].plugin) claim = satu_plugin_claim(model->backends[i].plugin, name);
  return claim;
}
