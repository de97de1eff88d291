#include "io/save.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/files.h"
#include "io/npy.h"
#include "support/paths.h"
#include "support/system.h"

static satu_status save_fail(const char *path, int cause, satu_error *err) {
  return cli_fail(err, SATU_IO_ERROR, "cannot write %.1000s: %s", path, strerror(cause));
}

typedef struct save_output {
  const char *path, *target; // As given, and with its links followed.
  bool ahead;
  struct save_output *next;
} save_output;

// These last until the program ends.
static cli_region save_region;
static save_output *save_outputs;

// Fails with SATU_INVALID_ARGUMENT if the path leads to an input or to another output. A claim that is made `ahead`
// lets one more follow for the same path, when the file is written.
static satu_status save_note_output(const char *path, bool ahead, satu_error *err) {
  CLI_TRY(cli_check_not_input(path, err));
  char target[CLI_PATH_BYTES];
  CLI_TRY(satu_locate_output(path, target, sizeof target, err));
  save_output *output = CLI_TAKE(&save_region, save_output, 1);
  if (!output) return cli_no_memory(err);
  *output = (save_output){.path = cli_region_text(&save_region, path, strlen(path)),
                          .target = cli_region_text(&save_region, target, strlen(target)),
                          .ahead = ahead,
                          .next = save_outputs};
  if (!output->path || !output->target) return cli_no_memory(err);
  const bool has_other_names = cli_look_at(path).has_other_names;
  for (save_output *other = save_outputs; other; other = other->next) {
    if (other->ahead && !ahead && strcmp(other->path, path) == 0) {
      other->ahead = false;
      return SATU_OK;
    }
    if (strcmp(other->target, output->target) == 0 || (has_other_names && cli_same_file(other->target, path)))
      return cli_fail(err, SATU_INVALID_ARGUMENT,
                      "the output %.400s needs a file of its own, but is also the output %.400s", path, other->path);
  }
  save_outputs = output;
  return SATU_OK;
}

static satu_status save_claim(const char *path, satu_file_kind kind, bool ahead, satu_error *err) {
  CLI_TRY(save_note_output(path, ahead, err));
  return kind == SATU_FILE_FOLDER ? SATU_OK : satu_check_replaceable(path, kind, err);
}

satu_status cli_make_room_for(const char *path, satu_file_kind kind, satu_error *err) {
  CLI_TRY(save_claim(path, kind, true, err));
  if (kind == SATU_FILE_FOLDER) return SATU_OK;
  char target[CLI_PATH_BYTES];
  CLI_TRY(satu_locate_output(path, target, sizeof target, err));
  strrchr(target, '/')[1] = '\0';
  return access(target, W_OK) == 0 ? SATU_OK : save_fail(path, errno, err);
}

// No file is replaced until all the new ones are whole.
static satu_status save_files(const satu_new_file *files, size_t count, satu_error *err) {
  for (const satu_new_file *file = files; file < files + count; file++)
    CLI_TRY(save_claim(file->path, satu_kind_of_bytes(file->data, file->size), false, err));
  return satu_replace_files(files, count, err);
}

typedef struct {
  cli_write_fn *write;
  const void *context;
  satu_status status;
  satu_error *err;
} save_rendering;

static void save_print(FILE *stream, void *context) {
  save_rendering *rendering = context;
  rendering->status = rendering->write(stream, rendering->context, rendering->err);
}

// The caller frees the contents, even on failure.
static satu_status save_render(satu_new_file *file, cli_write_fn *write, const void *context, satu_error *err) {
  save_rendering rendering = {.write = write, .context = context, .err = err};
  file->data = cli_print_to_memory(save_print, &rendering, &file->size);
  if (rendering.status != SATU_OK) return cli_wrap(err, rendering.status, "cannot write %.1000s: ", file->path);
  return file->data ? SATU_OK : cli_no_memory(err);
}

// /dev/stdout can lead to a regular file, which the shell has opened and the command goes on printing to.
static FILE *save_standard_stream(cli_file_facts facts) {
  if (cli_are_one_file(facts, cli_look_at_stream(stdout))) return stdout;
  return cli_are_one_file(facts, cli_look_at_stream(stderr)) ? stderr : NULL;
}

static satu_status save_deliver(const satu_new_file *file, satu_error *err) {
  const cli_file_facts facts = cli_look_at(file->path);
  FILE *standard = save_standard_stream(facts);
  if (!facts.exists || (!standard && facts.is_regular)) return save_files(file, 1, err);
  FILE *stream = standard ? standard : fopen(file->path, "wb");
  if (!stream) return save_fail(file->path, errno, err);
  const bool written = fwrite(file->data, 1, file->size, stream) == file->size;
  return (standard ? fflush(stream) : fclose(stream)) == 0 && written ? SATU_OK : save_fail(file->path, errno, err);
}

satu_status cli_save_file(const char *path, cli_write_fn *write, const void *context, satu_error *err) {
  satu_new_file file = {.path = path};
  satu_status status = save_render(&file, write, context, err);
  if (status == SATU_OK) status = save_deliver(&file, err);
  free((void *)file.data);
  return status;
}

static satu_status save_write_array(FILE *stream, const void *array, satu_error *err) {
  cli_npy_write(stream, array);
  return SATU_OK;
}

satu_status cli_save_outputs(const char *folder, const cli_array *arrays, size_t count, satu_error *err) {
  cli_region region = {0};
  satu_new_file *files = CLI_TAKE(&region, satu_new_file, count);
  if (!files) return cli_no_memory(err);
  satu_status status = SATU_OK;
  for (size_t i = 0; i < count && status == SATU_OK; i++) {
    char name[40];
    (void)snprintf(name, sizeof name, "output_%zu.npy", i);
    files[i].path = cli_join_path(&region, folder, name);
    status = files[i].path ? save_render(&files[i], save_write_array, &arrays[i], err) : cli_no_memory(err);
  }
  if (status == SATU_OK) status = save_files(files, count, err);
  for (size_t i = 0; i < count; i++) free((void *)files[i].data);
  cli_region_free(&region);
  return status;
}
