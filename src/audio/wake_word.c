#include "audio/wake_word.h"

#include "files/json.h"
#include "os/path.h"

static bool wake_is_manifest(satu_piece text) {
  return memmem(text.data, text.size, "\"wake_word\"", strlen("\"wake_word\"")) != NULL;
}

#ifdef SATU_CORE_ONLY
satu_status satu_parse_wake_word(satu_piece text, satu_region *region, satu_wake_word *manifest, satu_error *err) {
  *manifest = (satu_wake_word){0};
  if (!wake_is_manifest(text)) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "wake word manifests were left out of this build (SATU_CORE_ONLY)");
}
#else
static satu_status wake_read_number(const cJSON *settings, const char *key, double least, double most, double *number,
                                    satu_error *err) {
  *number = cJSON_GetNumberValue(satu_json_member(settings, key));
  if (*number >= least && *number <= most) return SATU_OK;
  return satu_fail(err, SATU_INVALID_MODEL, "the manifest needs \"%s\" under \"micro\", a number from %g to %g", key,
                   least, most);
}

// Version 1 has another name for the window, and always steps by 20 ms.
static satu_status wake_read_settings(const cJSON *root, satu_wake_word *manifest, satu_error *err) {
  const cJSON *settings = satu_json_member(root, "micro");
  const double version = cJSON_GetNumberValue(satu_json_member(root, "version"));
  if (version > 2)
    return satu_fail(err, SATU_UNSUPPORTED, "the manifest has version %g, and satu reads up to 2", version);
  double cutoff, window, milliseconds = 20;
  SATU_TRY(wake_read_number(settings, "probability_cutoff", 1e-6, 1, &cutoff, err));
  SATU_TRY(wake_read_number(settings, version == 1 ? "sliding_window_average_size" : "sliding_window_size", 1, 1000,
                            &window, err));
  if (version != 1) SATU_TRY(wake_read_number(settings, "feature_step_size", 1, 1000, &milliseconds, err));
  manifest->step = milliseconds / 1000;
  manifest->detector.threshold = (float)cutoff;
  manifest->detector.average = (uint32_t)window;
  return SATU_OK;
}

static satu_status wake_read(const cJSON *root, satu_region *region, satu_wake_word *manifest, satu_error *err) {
  const char *type = satu_json_text(root, "type"), *word = satu_json_text(root, "wake_word"),
             *model = satu_json_text(root, "model");
  if (type && strcmp(type, "micro") != 0)
    return satu_fail(err, SATU_UNSUPPORTED, "the manifest has the type \"%.100s\", and satu reads \"micro\"", type);
  if (!word || !model || !*model)
    return satu_fail(err, SATU_INVALID_MODEL, "the manifest needs the texts \"wake_word\" and \"model\"");
  if (strstr(model, "://"))
    return satu_fail(err, SATU_UNSUPPORTED, "the manifest's model is %.300s: fetch that, and name the file instead",
                     model);
  SATU_TRY(wake_read_settings(root, manifest, err));
  manifest->detector.word = satu_region_text(region, word, strlen(word));
  manifest->model = satu_region_text(region, model, strlen(model));
  return manifest->detector.word && manifest->model ? SATU_OK : satu_no_memory(err);
}

satu_status satu_parse_wake_word(satu_piece text, satu_region *region, satu_wake_word *manifest, satu_error *err) {
  *manifest = (satu_wake_word){0};
  if (!wake_is_manifest(text)) return SATU_OK;
  cJSON *root;
  SATU_TRY(satu_parse_json_object(text, "the manifest", &root, err));
  const satu_status status = wake_read(root, region, manifest, err);
  cJSON_Delete(root);
  return status;
}
#endif

static satu_status wake_make_model(const char *path, satu_file *file, const satu_sound_model **model, satu_error *err) {
  // Whoever opens it as another kind of model says what is wrong.
  if (satu_file_open(path, file, NULL) != SATU_OK || file->length == 0 || file->length > SATU_MAX_WAKE_WORD_BYTES)
    return SATU_OK;
  SATU_TRY(satu_file_read(file, err));
  satu_wake_word manifest;
  SATU_TRY(satu_parse_wake_word((satu_piece){file->data, file->size}, &file->region, &manifest, err));
  if (!manifest.model) return SATU_OK;
  const size_t folder = satu_root_length(manifest.model) > 0 ? 0 : satu_folder_length(path);
  char *beside = SATU_TAKE(&file->region, char, folder + strlen(manifest.model) + 1);
  if (!beside) return satu_no_memory(err);
  stpcpy(stpncpy(beside, path, folder), manifest.model);
  const satu_front_end_options options = {.size = sizeof options, .step = manifest.step, .bands = 40};
  const satu_status status = satu_make_sound_model(beside, NULL, 0, &options, &manifest.detector, model, err);
  return status == SATU_INVALID_ARGUMENT ? SATU_INVALID_MODEL : status;
}

satu_status satu_read_wake_word(const char *path, const satu_sound_model **model, satu_error *err) {
  *model = NULL;
  if (!path || !satu_name_ends_in(path, ".json")) return SATU_OK;
  satu_file file = {0};
  const satu_status status = wake_make_model(path, &file, model, err);
  satu_file_close(&file);
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, "%.500s: ", path);
}
