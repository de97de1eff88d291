#include "satu/convert.h"

#include "base/options.h"
#include "files/read.h"
#include "files/tflite/write.h"
#include "os/path.h"
#include "passes/passes.h"
#include "runtime/model/translate.h"

static satu_status convert_choose_format(const char *output, bool *circle, satu_error *err) {
  *circle = output && satu_name_ends_in(output, ".circle");
  if (*circle || (output && satu_name_ends_in(output, ".tflite"))) return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT, "the output's name must end in .tflite or .circle");
}

static satu_status convert_save(const satu_model_source *source, const satu_convert_options *options, bool circle,
                                const char *output, satu_error *err) {
  satu_module module = {0};
  satu_written_model written = {0};
  satu_status status = satu_import_to_write(source, options->channels_last, &(satu_import_hooks){0}, &module, err);
  if (status == SATU_OK) status = satu_standardize(&module, circle, err);
  if (status == SATU_OK) status = satu_write_model(&module, circle, &(satu_attachment_edit){0}, &written, err);
  if (status == SATU_OK) status = satu_replace_file(output, written.pieces, written.piece_count, err);
  satu_written_model_free(&written);
  satu_region_free(&module.region);
  return status;
}

// Compiling finds what is wrong with a model. What satu merely cannot run, such as a custom operator, may be written.
satu_status satu_convert_with(const char *path, const void *data, size_t size, const char *output,
                              const satu_convert_options *given, satu_error *err) {
  satu_convert_options wanted;
  SATU_TRY(satu_copy_options(&wanted, sizeof wanted, given, err));
  bool circle;
  SATU_TRY(convert_choose_format(output, &circle, err));
  satu_model *model;
  const satu_model_options options = {.size = sizeof options, .backends = "reference"};
  satu_status status = satu_model_read(path, data, size, &options, &model, err);
  if (status == SATU_OK) status = satu_source_keep(model->source, err);
  if (status == SATU_OK && !satu_needs_translation(model->source)) status = satu_model_compile(model, err);
  if (status == SATU_OK) status = convert_save(model->source, &wanted, circle, output, err);
  satu_model_close(model);
  return status;
}

satu_status satu_convert(const char *path, const char *output, satu_error *err) {
  return satu_convert_with(path, NULL, 0, output, NULL, err);
}

satu_status satu_convert_memory(const void *data, size_t size, const char *output, satu_error *err) {
  return satu_convert_with(NULL, data, size, output, NULL, err);
}
