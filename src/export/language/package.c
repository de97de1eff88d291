// A checkpoint as an nnpackage. docs/formats.md describes it, and every later release must read it.
#include "export/language/package.h"

#include "satu/text.h"

#ifdef SATU_CORE_ONLY

satu_status satu_export_language_model(const char *checkpoint, const char *package,
                                       const satu_language_export_options *options, satu_error *err) {
  return satu_fail(err, SATU_UNSUPPORTED, "nnpackages were left out of this build (SATU_CORE_ONLY)");
}

bool satu_is_checkpoint(const char *path) { return false; }

satu_status satu_begin_language_package(const char *checkpoint, const char *folder, satu_language_package **package,
                                        satu_language_parts *parts, satu_error *err) {
  *package = NULL;
  return satu_export_language_model(checkpoint, folder, NULL, err);
}

satu_status satu_save_language_package(satu_language_package *package, const satu_written_model *model) {
  return SATU_UNSUPPORTED;
}

void satu_end_language_package(satu_language_package *package) {}

#else

#include "base/options.h"
#include "export/language/round_weights.h"
#include "files/locate.h"
#include "files/package/members.h"
#include "files/read.h"
#include "files/safetensors/checkpoint.h"
#include "files/tflite/write.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/replace.h"
#include "runtime/model/model.h"
#include "text/chat_settings.h"

#define LLM_PACKAGE_TOKENIZER "tokenizer.json"
#define LLM_PACKAGE_SETTINGS "metadata/llm.cfg"

struct satu_language_package {
  const char *folder;
  satu_language_export_options options;
  satu_type type;
  satu_model_source *source;
  satu_module module;
  satu_language_model *model;
  satu_tokenizer *tokenizer;
  satu_chat_settings chat;
  satu_piece tokenizer_file;
  char *chat_file;
  satu_written_model written;
  satu_error *err;
};

static satu_status llm_package_choose_type(satu_language_package *e) {
  const char *name = e->options.weights ? e->options.weights : "q8_0";
  e->type = strcmp(name, "q8_0") == 0 ? SATU_GGML_Q8_0 : strcmp(name, "q4_0") == 0 ? SATU_GGML_Q4_0 : SATU_FLOAT32;
  if (e->type != SATU_FLOAT32 || strcmp(name, "f32") == 0) return SATU_OK;
  return satu_fail(e->err, SATU_INVALID_ARGUMENT, "unknown weights '%.100s': the choices are q4_0, q8_0, f32", name);
}

static satu_status llm_package_check_folder(satu_language_package *e, const char *folder) {
  const char **names, *settings = satu_join_path(&e->module.region, folder, LLM_PACKAGE_SETTINGS);
  size_t count = 0;
  if (!settings) return satu_no_memory(e->err);
  if (!satu_look_at_path(folder).exists || satu_look_at_path(settings).exists) return SATU_OK;
  if (satu_is_folder(folder)) SATU_TRY(satu_list_folder(&e->module.region, folder, &names, &count, e->err));
  if (satu_is_folder(folder) && count <= 2) return SATU_OK;
  return satu_fail(e->err, SATU_INVALID_ARGUMENT,
                   "%.1000s exists, and is neither an empty folder nor an earlier export", folder);
}

// A checkpoint without a tokenizer gives a package for token ids.
static satu_status llm_package_read_text(satu_language_package *e, const char *path) {
  bool found;
  SATU_TRY(satu_add_companion(&e->source->companions, LLM_PACKAGE_TOKENIZER, NULL, &found, e->err));
  if (!found) return SATU_OK;
  const satu_package_model *file = satu_find_companion(&e->source->companions, LLM_PACKAGE_TOKENIZER);
  e->tokenizer_file = (satu_piece){.data = file->data, .size = file->size};
  SATU_TRY(satu_tokenizer_open_memory(file->data, file->size, &e->tokenizer, e->err));
  SATU_TRY(satu_read_chat_settings(path, e->tokenizer, &e->chat, e->err));
  for (size_t i = 0; i < e->chat.stop_token_count; i++)
    SATU_TRY(satu_add_stop_token(&e->model->architecture, e->chat.stop_tokens[i], e->err));
  e->chat_file = cJSON_Print(e->chat.texts);
  return e->chat_file ? SATU_OK : satu_no_memory(e->err);
}

static satu_status llm_package_read(satu_language_package *e, const char *path) {
  SATU_TRY(satu_source_create(&e->source, e->err));
  SATU_TRY(satu_source_open_path(e->source, path, e->err));
  if (e->source->file.format != &satu_checkpoint_format)
    return satu_fail(e->err, SATU_INVALID_MODEL,
                     "it is no folder with a " SATU_CHECKPOINT_CONFIG " and safetensors files");
  SATU_TRY(satu_source_read(e->source, false, false, e->err));
  SATU_TRY(satu_read_checkpoint(&e->module, &e->source->file, &e->model, e->err));
  int64_t *context = &e->model->architecture.context;
  if (e->options.context > (size_t)*context)
    return satu_fail(e->err, SATU_INVALID_ARGUMENT, "the context must be from 1 to this model's %lld tokens, not %zu",
                     (long long)*context, e->options.context);
  if (e->options.context > 0) *context = (int64_t)e->options.context;
  return llm_package_read_text(e, path);
}

static satu_status llm_package_round(satu_language_package *e, satu_named_tensor *weights) {
  if (e->options.should_stop && e->options.should_stop(e->options.stop_context))
    return satu_fail(e->err, SATU_CANCELLED, "the export was cancelled");
  return weights->operand.rank == 2 ? satu_round_matrix(weights, e->type, &e->module.region, e->err) : SATU_OK;
}

static satu_status llm_package_round_all(satu_language_package *e) {
  satu_language_model *model = e->model;
  const bool tied = model->head.operand.data == model->embedding.operand.data;
  SATU_TRY(llm_package_round(e, &model->embedding));
  if (tied) model->head = model->embedding;
  for (int64_t layer = 0; layer < model->architecture.layers; layer++)
    for (int role = 0; role < SATU_LAYER_WEIGHTS; role++)
      SATU_TRY(llm_package_round(e, &model->layers[layer].weights[role]));
  return llm_package_round(e, &model->head);
}

satu_status satu_save_language_package(satu_language_package *e, const satu_written_model *model) {
  static const char manifest[] =
      "{\n  \"major-version\": \"1\",\n  \"minor-version\": \"3\",\n  \"patch-version\": \"0\",\n"
      "  \"models\": [\"model.circle\"],\n  \"model-types\": [\"circle\"],\n"
      "  \"configs\": [\"llm.cfg\"]\n}\n";
  satu_error settings = {""};
  for (int i = 0; i < e->module.setting_count; i++)
    satu_error_append(&settings, "%s=%s\n", e->module.settings[i].key, e->module.settings[i].value);
  const satu_piece chat = {.data = e->chat_file, .size = e->chat_file ? strlen(e->chat_file) : 0};
  satu_pieced_file files[] = {
      {.path = "model.circle", .pieces = model->pieces, .count = model->piece_count},
      {.path = LLM_PACKAGE_TOKENIZER, .pieces = &e->tokenizer_file, .count = e->tokenizer != NULL},
      {.path = SATU_PACKAGE_CHAT_FILE, .pieces = &chat, .count = e->tokenizer != NULL},
      {.path = LLM_PACKAGE_SETTINGS, .pieces = &(satu_piece){settings.text, strlen(settings.text)}, .count = 1},
      {.path = SATU_MANIFEST_PATH, .pieces = &(satu_piece){manifest, sizeof manifest - 1}, .count = 1}};
  for (size_t i = 0; i < SATU_COUNT(files); i++) {
    files[i].path = satu_join_path(&e->module.region, e->folder, files[i].path);
    if (!files[i].path) return satu_no_memory(e->err);
  }
  return satu_replace_pieced_files(files, SATU_COUNT(files), e->err);
}

bool satu_is_checkpoint(const char *path) {
  satu_region region = {0};
  satu_model_location location;
  const bool found = satu_locate_model(&region, path, &location, NULL) == SATU_OK && location.checkpoint;
  satu_region_free(&region);
  return found;
}

static satu_status llm_package_open(const char *checkpoint, const char *folder,
                                    const satu_language_export_options *options, satu_language_package **package,
                                    satu_error *err) {
  satu_language_package *e = *package = satu_allocate(sizeof *e);
  if (!e) return satu_no_memory(err);
  *e = (satu_language_package){.folder = folder, .module.description = "satu.llm", .err = err};
  SATU_TRY(satu_copy_options(&e->options, sizeof e->options, options, err));
  if (!checkpoint || !folder || !*folder) return satu_fail(err, SATU_INVALID_ARGUMENT, "no path was given");
  SATU_TRY(llm_package_choose_type(e));
  SATU_TRY(llm_package_check_folder(e, folder));
  const satu_status status = llm_package_read(e, checkpoint);
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, "%.500s: ", checkpoint);
}

satu_status satu_begin_language_package(const char *checkpoint, const char *folder, satu_language_package **package,
                                        satu_language_parts *parts, satu_error *err) {
  SATU_TRY(llm_package_open(checkpoint, folder, NULL, package, err));
  satu_language_package *e = *package;
  SATU_TRY(satu_source_keep(e->source, err));
  *parts = (satu_language_parts){
      .module = &e->module, .tokenizer = e->tokenizer, .context = (size_t)e->model->architecture.context};
  e->model->will_be_blocks = true;
  return satu_build_language_model(&e->module, e->model, err);
}

void satu_end_language_package(satu_language_package *e) {
  if (!e) return;
  satu_written_model_free(&e->written);
  cJSON_free(e->chat_file);
  satu_free_chat_settings(&e->chat);
  satu_tokenizer_close(e->tokenizer);
  satu_region_free(&e->module.region);
  satu_source_release(e->source);
  satu_free(e);
}

satu_status satu_export_language_model(const char *checkpoint, const char *package,
                                       const satu_language_export_options *options, satu_error *err) {
  satu_language_package *e;
  satu_status status = llm_package_open(checkpoint, package, options, &e, err);
  if (status == SATU_OK) status = llm_package_round_all(e);
  if (status == SATU_OK) status = satu_build_language_model(&e->module, e->model, err);
  if (status == SATU_OK) status = satu_write_model(&e->module, true, &(satu_attachment_edit){0}, &e->written, err);
  if (status == SATU_OK) status = satu_save_language_package(e, &e->written);
  satu_end_language_package(e);
  return status;
}

#endif
