// The parsers of plain text: labels, placement rules, and a package's configuration.
#include <string.h>

#include "files/package/manifest.h"
#include "fuzz.h"
#include "runtime/metadata/labels.h"

static void read_labels(satu_string text, satu_region *region) {
  satu_error error = {""};
  satu_label_file file;
  if (!fuzz_ok(satu_parse_labels(text, region, &file, &error), &error)) return;
  const size_t counts[] = {0, 3, file.lines.count, file.numbered.count, file.numbered.count - file.first};
  for (size_t way = 0; way < 2 * SATU_COUNT(counts); way++) {
    satu_labels labels;
    if (fuzz_ok(satu_choose_labels(&file, counts[way / 2], way % 2, &labels, &error), &error))
      for (size_t i = 0; i < labels.count; i++) fuzz_read_text(labels.names[i]);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  satu_region region = {0};
  satu_error error = {""};
  read_labels((satu_string){(const char *)data, size}, &region);

  satu_package package = {0};
  if (fuzz_ok(satu_parse_package_config(&region, (satu_piece){data, size}, &package, &error), &error)) {
    for (size_t i = 0; i < package.setting_count; i++) {
      fuzz_read_text(package.settings[i].key);
      fuzz_read_text(package.settings[i].value);
    }
  }

  // A backend's name with a slash would be a library to load.
  const char *rules = satu_region_text(&region, (const char *)data, size);
  const satu_model_options options = {sizeof options, .backends = "reference", .placement = rules};
  satu_model *model = NULL;
  if (!strchr(rules, '/')) fuzz_ok(satu_model_open(FUZZ_DEMO_MODEL, &options, &model, &error), &error);
  satu_model_close(model);
  satu_region_free(&region);
  return 0;
}
