#include "io/labels.h"

#include "io/files.h"
#include "print/output.h"

static satu_status labels_check_text(satu_labels labels, const char *unit, size_t first, satu_error *err) {
  for (size_t i = 0; i < labels.count; i++)
    if (!cli_is_utf8(satu_string_of(labels.names[i])))
      return satu_fail(err, SATU_INVALID_ARGUMENT, "%s %zu is not UTF-8 text; save the labels as UTF-8", unit,
                       first + i);
  return SATU_OK;
}

static satu_status labels_load(const char *path, satu_region *region, satu_label_file *file, satu_error *err) {
  satu_string text;
  SATU_TRY(cli_read_file(path, SATU_MAX_LABEL_BYTES, region, &text, err));
  SATU_TRY(satu_parse_labels(text, region, file, err));
  SATU_TRY(labels_check_text(file->lines, "line", 1, err));
  SATU_TRY(labels_check_text(file->numbered, "id", 0, err));
  return file->lines.count + file->numbered.count > 0 ? SATU_OK
                                                      : satu_fail(err, SATU_INVALID_ARGUMENT, "it has no labels");
}

satu_status cli_label_file_read(const char *path, satu_region *region, cli_label_file *file, satu_error *err) {
  file->path = path;
  const satu_status status = labels_load(path, region, &file->contents, err);
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, "%s: ", path);
}

satu_status cli_labels_for(const cli_label_file *file, size_t classes, bool detector, satu_labels *labels,
                           satu_error *err) {
  const satu_status status = satu_choose_labels(&file->contents, classes, detector, labels, err);
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, "%s: ", file->path);
}

satu_status cli_labels_read(const char *path, satu_region *region, satu_labels *labels, satu_error *err) {
  cli_label_file file;
  SATU_TRY(cli_label_file_read(path, region, &file, err));
  return cli_labels_for(&file, 0, false, labels, err);
}
