// A data set that is a folder of pictures, or of sounds, for each class.
#include <stdlib.h>

#include "io/files.h"
#include "io/picture.h"
#include "io/sound.h"
#include "io/train_data.h"
#include "support/paths.h"
#include "support/system.h"

#define folders_fail(err, ...) cli_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__)

typedef struct {
  cli_region *region;
  const char **files;
  int32_t *classes; // Per sample.
  size_t count, skipped;
  const char *skipped_sound;
  // For a model that takes sound:
  const satu_tensor *input;
  satu_audio_options options;
  cli_clip *clips;
  size_t unreadable;
} folders_listing;

static bool folders_named_as_picture(const char *path) {
  static const char *const extensions[] = {".png", ".jpg", ".jpeg", ".bmp", ".webp", NULL};
  return cli_has_extension(path, extensions);
}

typedef enum { FOLDERS_OTHER, FOLDERS_PICTURE, FOLDERS_SOUND } folders_kind;

// A file that cannot be read counts as what is wanted, so that it is refused by name and not silently left out.
static folders_kind folders_kind_of(const char *path, folders_kind wanted) {
  const cli_file_facts facts = cli_look_at(path);
  if (facts.exists && !facts.is_regular) return FOLDERS_OTHER;
  if (folders_named_as_picture(path)) return FOLDERS_PICTURE;
  FILE *stream = fopen(path, "rb");
  if (!stream) return wanted;
  char start[64];
  const cli_string head = {start, fread(start, 1, sizeof start, stream)};
  (void)fclose(stream);
  if (cli_is_picture(head) || cli_other_picture_format(head)) return FOLDERS_PICTURE;
  return cli_is_sound(path, head) ? FOLDERS_SOUND : FOLDERS_OTHER;
}

// Each sound that cannot be opened is reported, and the listing goes on.
static satu_status folders_add_file(folders_listing *l, const char *path, size_t number, satu_error *err) {
  const folders_kind wanted = l->input ? FOLDERS_SOUND : FOLDERS_PICTURE, kind = folders_kind_of(path, wanted);
  size_t end = l->count;
  if (kind != wanted) {
    l->skipped++;
    if (kind == FOLDERS_SOUND) l->skipped_sound = path;
  } else if (kind == FOLDERS_PICTURE) {
    end++;
  } else {
    const satu_status status = cli_list_clips(path, l->input, &l->options, l->region, &l->clips, &end, err);
    if (status == SATU_NO_MEMORY) return status;
    if (status != SATU_OK) cli_print_message(err->text);
    l->unreadable += status != SATU_OK;
  }
  while (l->count < end) {
    l->files = (const char **)cli_region_grow(l->region, (void *)l->files, l->count, sizeof *l->files);
    l->classes = cli_region_grow(l->region, l->classes, l->count, sizeof *l->classes);
    if (!l->files || !l->classes) return cli_no_memory(err);
    l->files[l->count] = path;
    l->classes[l->count++] = (int32_t)number;
  }
  return SATU_OK;
}

// Sets the listing's input, unless the model cannot take windows of sounds.
static satu_status folders_expect_sounds(cli_job *job, folders_listing *l, satu_error *err) {
  cli_ports ports;
  CLI_TRY(cli_job_stored_inputs(job, &ports, err));
  if (ports.count != 1) return folders_fail(err, "sounds fill one input, but the model has %zu", ports.count);
  l->input = cli_port(&ports, 0)->tensor;
  CLI_TRY(cli_sound_options(job, l->input, &l->options, err));
  const satu_sound_metadata *stated = l->options.metadata->sound;
  if (stated && stated->context > 0)
    return folders_fail(err, "the model's front end takes sound a step at a time, so a clip is not one sample");
  if (satu_tensor_elements(l->input) > (stated && stated->channels > 1 ? stated->channels : 1)) return SATU_OK;
  return folders_fail(err, "the model states no length for sounds; give it an .npy of samples");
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

static satu_status folders_add_folder(folders_listing *l, const folders_trail *folder, size_t number, satu_error *err) {
  const char **paths;
  size_t count;
  CLI_TRY(cli_list_folder(l->region, folder->path, &paths, &count, err));
  for (size_t i = 0; i < count; i++) {
    if (cli_is_folder(paths[i])) {
      if (!folders_on_trail(folder, paths[i]))
        CLI_TRY(folders_add_folder(l, &(folders_trail){paths[i], folder}, number, err));
      continue;
    }
    CLI_TRY(cli_note_input(paths[i], err));
    CLI_TRY(folders_add_file(l, paths[i], number, err));
  }
  return SATU_OK;
}

// Lists a folder that must hold samples. Sounds for a model that is not known to take them get their own message.
static satu_status folders_add_class(cli_job *job, folders_listing *l, const folders_trail *folder, size_t number,
                                     satu_error *err) {
  const size_t before = l->count;
  CLI_TRY(folders_add_folder(l, folder, number, err));
  const satu_status status = l->count == 0 && l->skipped_sound ? folders_expect_sounds(job, l, err) : SATU_OK;
  if (status != SATU_OK) return cli_wrap(err, status, "%.500s is a sound, but ", l->skipped_sound);
  if (l->count > before || l->unreadable > 0) return SATU_OK;
  return folders_fail(err, "%.500s: it has no %s", folder->path,
                      l->input ? CLI_SOUND_FORMATS " sound" : CLI_PICTURE_FORMATS " picture");
}

// Makes what has been listed the data's one input.
static satu_status folders_make_input(const folders_listing *l, const char *path, cli_train_data *data,
                                      satu_error *err) {
  if (l->unreadable > 0)
    return cli_fail(err, SATU_BAD_DATA, "%.500s: %zu of its sounds cannot be read", path, l->unreadable);
  *data = (cli_train_data){.inputs = CLI_TAKE(l->region, cli_train_source, 1), .input_count = 1, .count = l->count};
  if (!data->inputs) return cli_no_memory(err);
  *data->inputs = (cli_train_source){
      .path = path, .files = l->files, .pictures = !l->input, .clips = l->clips, .sound_options = l->options};
  return SATU_OK;
}

satu_status cli_train_read_folders(cli_job *job, const char *path, cli_train_data *data, satu_error *err) {
  folders_listing l = {.region = &job->region};
  const char **paths;
  size_t count, classes = 0;
  if (cli_takes_sound(job)) CLI_TRY(folders_expect_sounds(job, &l, err));
  const char *what = l.input ? "sounds" : "pictures";
  CLI_TRY(cli_list_folder(l.region, path, &paths, &count, err));
  for (size_t i = 0; i < count; i++) {
    if (!cli_is_folder(paths[i])) {
      l.skipped += l.input ? cli_named_as_sound(paths[i]) : folders_named_as_picture(paths[i]);
      continue;
    }
    const char *name = cli_last_name(paths[i]);
    if (!cli_is_utf8(cli_string_of(name))) return folders_fail(err, "%.500s: its name is not UTF-8", paths[i]);
    CLI_TRY(folders_add_class(job, &l, &(folders_trail){paths[i], &(folders_trail){path}}, classes, err));
    paths[classes++] = name;
  }
  if (classes < 2)
    return folders_fail(err, "%.500s: it needs a folder of %s for each of at least 2 classes, but has %zu", path, what,
                        classes);
  CLI_TRY(folders_make_input(&l, path, data, err));
  if (l.skipped > 0) {
    satu_error note;
    cli_error_set(&note, "%.500s: left out %zu files that are no %s, or in no class's folder", path, l.skipped, what);
    cli_print_message(note.text);
  }
  data->targets = CLI_TAKE(l.region, cli_train_source, 1);
  if (!data->targets) return cli_no_memory(err);
  *data->targets = (cli_train_source){
      .path = path, .array = {.type = SATU_INT32, .rank = 1, .dim = {(int64_t)l.count}, .data = l.classes}};
  data->target_count = 1;
  data->folders = (satu_labels){paths, classes};
  return SATU_OK;
}

satu_status cli_train_read_files(cli_job *job, const char *path, cli_train_data *data, satu_error *err) {
  folders_listing l = {.region = &job->region};
  if (cli_takes_sound(job)) CLI_TRY(folders_expect_sounds(job, &l, err));
  CLI_TRY(folders_add_class(job, &l, &(folders_trail){.path = path}, 0, err));
  return folders_make_input(&l, path, data, err);
}

satu_status cli_train_check_pictures(const cli_train_data *data, satu_error *err) {
  cli_region scratch = {0};
  size_t failed = 0;
  for (size_t i = 0; i < data->count && data->inputs->pictures; i++) {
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
