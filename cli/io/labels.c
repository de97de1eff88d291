#include "io/labels.h"

#include "io/files.h"
#include "print/output.h"

static satu_status labels_check_text(satu_labels labels, const char *unit, size_t first, satu_error *err) {
  for (size_t i = 0; i < labels.count; i++)
    if (!cli_is_utf8(cli_string_of(labels.names[i])))
      return cli_fail(err, SATU_INVALID_ARGUMENT, "%s %zu is not UTF-8 text; save the labels as UTF-8", unit,
                      first + i);
  return SATU_OK;
}

static satu_status labels_load(cli_job *job, const char *path, satu_error *err) {
  cli_string text;
  CLI_TRY(cli_read_file(path, SATU_MAX_LABEL_BYTES, &job->region, &text, err));
  CLI_TRY(satu_label_file_parse(text.data, text.size, &job->label_file, err));
  const satu_label_file *file = job->label_file;
  CLI_TRY(labels_check_text(file->lines, "line", 1, err));
  CLI_TRY(labels_check_text(file->numbered, "id", 0, err));
  return file->lines.count + file->numbered.count > 0 ? SATU_OK
                                                      : cli_fail(err, SATU_INVALID_ARGUMENT, "it has no labels");
}

satu_status cli_label_file_read(cli_job *job, const char *path, cli_label_file *file, satu_error *err) {
  const satu_status status = job->label_file ? SATU_OK : labels_load(job, path, err);
  *file = (cli_label_file){.path = path, .contents = job->label_file};
  return status == SATU_OK ? SATU_OK : cli_wrap(err, status, "%s: ", path);
}

satu_status cli_labels_for(const cli_label_file *file, size_t classes, bool detector, satu_labels *labels,
                           satu_error *err) {
  const satu_status status = satu_choose_labels(file->contents, classes, detector, labels, err);
  return status == SATU_OK ? SATU_OK : cli_wrap(err, status, "%s: ", file->path);
}

satu_status cli_labels_read(cli_job *job, const char *path, satu_labels *labels, satu_error *err) {
  cli_label_file file;
  CLI_TRY(cli_label_file_read(job, path, &file, err));
  return cli_labels_for(&file, 0, false, labels, err);
}
