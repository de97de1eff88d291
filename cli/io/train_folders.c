// A data set that is a folder of pictures for each class.
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "io/files.h"
#include "io/picture.h"
#include "io/train_data.h"
#include "support/paths.h"

#define folders_fail(err, ...) cli_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__)

typedef struct {
  cli_region *region;
  const char **files;
  int32_t *classes; // Per file.
  size_t count, skipped;
} folders_listing;

static bool folders_named_as_picture(const char *path) {
  static const char *const endings[] = {".png", ".jpg", ".jpeg", ".bmp", ".webp"};
  const char *ending = strrchr(path, '.');
  for (size_t i = 0; ending && i < CLI_LENGTH(endings); i++)
    if (strcasecmp(ending, endings[i]) == 0) return true;
  return false;
}

// A picture that cannot be read counts too, so that it is refused by name and not silently left out.
static bool folders_holds_picture(const char *path) {
  struct stat facts;
  if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode)) return false;
  if (folders_named_as_picture(path)) return true;
  FILE *stream = fopen(path, "rb");
  if (!stream) return true;
  char start[64];
  const cli_string head = {start, fread(start, 1, sizeof start, stream)};
  (void)fclose(stream);
  return cli_is_picture(head) || cli_other_picture_format(head);
}

// A folder and those that it lies in, so that a link back to one of them is not followed.
typedef struct folders_trail {
  const char *path;
  const struct folders_trail *outer;
} folders_trail;

static bool folders_on_trail(const folders_trail *trail, const char *path) {
  while (trail && !cli_same_file(trail->path, path)) trail = trail->outer;
  return trail != NULL;
}

static satu_status folders_add_pictures(folders_listing *l, const folders_trail *folder, size_t number,
                                        satu_error *err) {
  const char **paths;
  size_t count;
  CLI_TRY(cli_list_folder(l->region, folder->path, &paths, &count, err));
  for (size_t i = 0; i < count; i++) {
    if (cli_is_folder(paths[i])) {
      if (!folders_on_trail(folder, paths[i]))
        CLI_TRY(folders_add_pictures(l, &(folders_trail){paths[i], folder}, number, err));
      continue;
    }
    CLI_TRY(cli_note_input(paths[i], err));
    if (!folders_holds_picture(paths[i])) {
      l->skipped++;
      continue;
    }
    l->files = (const char **)cli_region_grow(l->region, (void *)l->files, l->count, sizeof *l->files);
    l->classes = cli_region_grow(l->region, l->classes, l->count, sizeof *l->classes);
    if (!l->files || !l->classes) return cli_no_memory(err);
    l->files[l->count] = paths[i];
    l->classes[l->count++] = (int32_t)number;
  }
  return SATU_OK;
}

satu_status cli_train_read_folders(cli_job *job, const char *path, cli_train_data *data, satu_error *err) {
  folders_listing l = {.region = &job->region};
  const char **paths;
  size_t count, classes = 0;
  CLI_TRY(cli_list_folder(l.region, path, &paths, &count, err));
  for (size_t i = 0; i < count; i++) {
    if (!cli_is_folder(paths[i])) {
      l.skipped += folders_named_as_picture(paths[i]);
      continue;
    }
    const char *name = strrchr(paths[i], '/') + 1;
    if (!cli_is_utf8(cli_string_of(name))) return folders_fail(err, "%.500s: its name is not UTF-8", paths[i]);
    const size_t before = l.count;
    CLI_TRY(folders_add_pictures(&l, &(folders_trail){paths[i], &(folders_trail){path}}, classes, err));
    if (l.count == before) return folders_fail(err, "%.500s: it has no " CLI_PICTURE_FORMATS " picture", paths[i]);
    paths[classes++] = name;
  }
  if (classes < 2)
    return folders_fail(err, "%.500s: it needs a folder of pictures for each of at least 2 classes, but has %zu", path,
                        classes);
  if (l.skipped > 0) {
    satu_error note;
    cli_error_set(&note, "%.500s: left out %zu files that are no pictures, or in no class's folder", path, l.skipped);
    cli_print_message(note.text);
  }
  cli_train_source *sources = CLI_TAKE(l.region, cli_train_source, 2);
  if (!sources) return cli_no_memory(err);
  sources[0] = (cli_train_source){.path = path, .files = l.files, .pictures = true};
  sources[1] = (cli_train_source){
      .path = path, .array = {.type = SATU_INT32, .rank = 1, .dim = {(int64_t)l.count}, .data = l.classes}};
  *data = (cli_train_data){.inputs = sources,
                           .targets = sources + 1,
                           .input_count = 1,
                           .target_count = 1,
                           .count = l.count,
                           .folders = {paths, classes}};
  return SATU_OK;
}

satu_status cli_train_read_files(cli_job *job, const char *path, cli_train_data *data, satu_error *err) {
  folders_listing l = {.region = &job->region};
  CLI_TRY(folders_add_pictures(&l, &(folders_trail){.path = path}, 0, err));
  if (l.count == 0) return folders_fail(err, "%.500s: it has no " CLI_PICTURE_FORMATS " picture", path);
  *data = (cli_train_data){.inputs = CLI_TAKE(l.region, cli_train_source, 1), .input_count = 1, .count = l.count};
  if (!data->inputs) return cli_no_memory(err);
  *data->inputs = (cli_train_source){.path = path, .files = l.files, .pictures = true};
  return SATU_OK;
}

satu_status cli_train_check_pictures(const cli_train_data *data, satu_error *err) {
  cli_region scratch = {0};
  size_t failed = 0;
  for (size_t i = 0; i < data->count; i++) {
    satu_image image;
    satu_error cause;
    cli_region_free(&scratch);
    if (cli_picture_read(data->inputs->files[i], &scratch, &image, &cause) == SATU_OK) continue;
    cli_print_message(cause.text);
    failed++;
  }
  cli_region_free(&scratch);
  if (failed == 0) return SATU_OK;
  return cli_fail(err, SATU_BAD_DATA, "%.500s: %zu of its %zu pictures cannot be read", data->inputs->path, failed,
                  data->count);
}

static bool folders_are_numbered(satu_labels folders) {
  for (size_t i = 0; i < folders.count; i++)
    if (folders.names[i][strspn(folders.names[i], "0123456789")] != '\0') return false;
  return true;
}

// Among folders that are named by numbers, the place of one in the order of their values: 2 comes before 10.
static int32_t folders_place_by_value(satu_labels folders, size_t folder) {
  const unsigned long long value = strtoull(folders.names[folder], NULL, 10);
  int32_t place = 0;
  for (size_t i = 0; i < folders.count; i++) {
    const unsigned long long other = strtoull(folders.names[i], NULL, 10);
    place += other < value || (other == value && i < folder);
  }
  return place;
}

satu_status cli_train_match_folders(cli_train_data *data, satu_labels labels, size_t classes, satu_error *err) {
  const char *path = data->targets->path;
  if (labels.count == 0 && data->folders.count != cli_max_size(classes, 2))
    return folders_fail(err, "%.500s: it has %zu classes, but the model has %zu; --new-head gives it yours", path,
                        data->folders.count, classes);
  int32_t *numbers = (int32_t *)data->targets->array.data;
  const bool by_value = labels.count == 0 && folders_are_numbered(data->folders);
  int32_t folder = -1, by_its_value = 0;
  for (size_t i = 0; by_value && i < data->count; i++) {
    if (numbers[i] != folder) by_its_value = folders_place_by_value(data->folders, (size_t)numbers[i]);
    folder = numbers[i];
    numbers[i] = by_its_value;
  }
  for (size_t i = 0; labels.count > 0 && i < data->count; i++) {
    const char *name = data->folders.names[numbers[i]];
    size_t place = 0;
    while (place < labels.count && strcmp(labels.names[place], name) != 0) place++;
    if (place == labels.count)
      return folders_fail(err, "%.500s: \"%.200s\" is not among the labels; --new-head makes the folders the classes",
                          path, name);
    numbers[i] = (int32_t)place;
  }
  return SATU_OK;
}
