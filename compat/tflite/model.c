// Models, versions and error reports.
#include <stdio.h>

#include "lite.h"

const char *TfLiteVersion(void) { return "2.19.0+satu." SATU_VERSION; }
const char *TfLiteExtensionApisVersion(void) { return TfLiteVersion(); }
int TfLiteSchemaVersion(void) { return 3; }

static void model_print_report(void *user_data, const char *format, va_list arguments) {
  (void)fputs("ERROR: ", stderr);
  (void)vfprintf(stderr, format, arguments);
  (void)fputc('\n', stderr);
}

TfLiteStatus lite_fail(const lite_reporter *reporter, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (reporter->function ? reporter->function : model_print_report)(reporter->user_data, format, arguments);
  va_end(arguments);
  return kTfLiteError;
}

TfLiteStatus lite_check(const TfLiteInterpreter *interpreter, satu_status status, const satu_error *error) {
  if (status == SATU_OK) return kTfLiteOk;
  lite_fail(&interpreter->options.reporter, "%s", error->text);
  return status == SATU_CANCELLED ? kTfLiteCancelled : kTfLiteError;
}

// The source is `path` or, if that is NULL, `data`.
static TfLiteModel *model_create(const char *path, const void *data, size_t size, lite_reporter reporter) {
  TfLiteModel *model = calloc(1, sizeof *model);
  if (!model) return lite_fail(&reporter, "out of memory"), NULL;
  atomic_init(&model->holders, 1);
  satu_error *error = &model->refusal;
  satu_status status = path ? satu_outline_open(path, &model->outline, error)
                            : satu_outline_open_memory(data, size, &model->outline, error);
  if (status == SATU_OK) status = satu_outline_compile(model->outline, NULL, &model->compiled, error);
  if (status == SATU_OK || (status == SATU_UNSUPPORTED && model->outline)) return model;
  lite_fail(&reporter, "%s", error->text);
  TfLiteModelDelete(model);
  return NULL;
}

TfLiteModel *TfLiteModelCreate(const void *data, size_t size) {
  return model_create(NULL, data, size, (lite_reporter){0});
}

TfLiteModel *TfLiteModelCreateWithErrorReporter(const void *data, size_t size, TfLiteReporter *reporter,
                                                void *user_data) {
  return model_create(NULL, data, size, (lite_reporter){reporter, user_data});
}

TfLiteModel *TfLiteModelCreateFromFile(const char *path) { return model_create(path, NULL, 0, (lite_reporter){0}); }

TfLiteModel *TfLiteModelCreateFromFileWithErrorReporter(const char *path, TfLiteReporter *reporter, void *user_data) {
  return model_create(path, NULL, 0, (lite_reporter){reporter, user_data});
}

void TfLiteModelDelete(TfLiteModel *model) {
  if (!model || atomic_fetch_sub(&model->holders, 1) > 1) return;
  satu_model_close(model->compiled);
  satu_outline_close(model->outline);
  free(model);
}
