#include "io/save.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/files.h"
#include "io/npy.h"
#include "os/folder.h"

static satu_status save_fail(const char *path, int cause, satu_error *err) {
  return satu_fail(err, SATU_IO_ERROR, "cannot write %.1000s: %s", path, strerror(cause));
}

typedef struct save_output {
  const char *path, *target; // As given, and with its links followed.
  bool ahead;
  struct save_output *next;
} save_output;

// These last until the program ends.
static satu_region save_region;
static save_output *save_outputs;

satu_status cli_claim_output(const char *path, bool ahead, satu_error *err) {
  SATU_TRY(cli_check_not_input(path, err));
  save_output *output = SATU_TAKE(&save_region, save_output, 1);
  const char *copy = satu_region_text(&save_region, path, strlen(path));
  if (!output || !copy) return satu_no_memory(err);
  *output = (save_output){.path = copy, .ahead = ahead, .next = save_outputs};
  SATU_TRY(satu_resolve_output(&save_region, path, &output->target, err));
  struct stat facts;
  const bool has_other_names = stat(path, &facts) == 0 && facts.st_nlink > 1;
  for (save_output *other = save_outputs; other; other = other->next) {
    if (other->ahead && !ahead && strcmp(other->path, path) == 0) {
      other->ahead = false;
      return SATU_OK;
    }
    if (strcmp(other->target, output->target) == 0 || (has_other_names && satu_same_file(other->target, path)))
      return satu_fail(err, SATU_INVALID_ARGUMENT,
                       "the output %.400s needs a file of its own, but is also the output %.400s", path, other->path);
  }
  save_outputs = output;
  return SATU_OK;
}

// What can be refused without creating a folder comes first.
static satu_status save_claim(const char *path, satu_file_kind kind, bool ahead, satu_error *err) {
  SATU_TRY(cli_check_not_input(path, err));
  SATU_TRY(satu_make_parent_folders(path, err));
  SATU_TRY(cli_claim_output(path, ahead, err));
  return satu_check_replaceable(path, kind, err);
}

satu_status cli_make_room_for(const char *path, satu_file_kind kind, satu_error *err) {
  SATU_TRY(save_claim(path, kind, true, err));
  satu_region region = {0};
  const char *target;
  satu_status status = satu_resolve_output(&region, path, &target, err);
  if (status == SATU_OK) {
    strrchr((char *)target, '/')[1] = '\0';
    if (access(target, W_OK) != 0) status = save_fail(path, errno, err);
  }
  satu_region_free(&region);
  return status;
}

satu_status cli_save_files(const satu_new_file *files, size_t count, satu_error *err) {
  for (const satu_new_file *file = files; file < files + count; file++)
    SATU_TRY(save_claim(file->path, satu_kind_of_bytes(file->contents.data, file->contents.size), false, err));
  return satu_replace_files(files, count, err);
}

// The caller frees the contents, even on failure.
static satu_status save_render(satu_new_file *file, cli_write_fn *write, const void *context, satu_error *err) {
  char *data = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&data, &size);
  if (!stream) return satu_no_memory(err);
  const satu_status status = write(stream, context, err);
  const bool written = !ferror(stream), whole = fclose(stream) == 0 && written && data;
  file->contents = (satu_piece){data, size};
  if (status != SATU_OK) return satu_wrap(err, status, "cannot write %.1000s: ", file->path);
  return whole ? SATU_OK : satu_no_memory(err);
}

// /dev/stdout can lead to a regular file, which the shell has opened and the command goes on printing to.
static FILE *save_standard_stream(const struct stat *facts) {
  struct stat standard;
  for (int number = STDOUT_FILENO; number <= STDERR_FILENO; number++)
    if (fstat(number, &standard) == 0 && standard.st_dev == facts->st_dev && standard.st_ino == facts->st_ino)
      return number == STDOUT_FILENO ? stdout : stderr;
  return NULL;
}

static satu_status save_deliver(const satu_new_file *file, satu_error *err) {
  struct stat facts;
  if (stat(file->path, &facts) != 0) return cli_save_files(file, 1, err);
  FILE *standard = save_standard_stream(&facts);
  if (!standard && S_ISREG(facts.st_mode)) return cli_save_files(file, 1, err);
  FILE *stream = standard ? standard : fopen(file->path, "wb");
  if (!stream) return save_fail(file->path, errno, err);
  const bool written = fwrite(file->contents.data, 1, file->contents.size, stream) == file->contents.size;
  return (standard ? fflush(stream) : fclose(stream)) == 0 && written ? SATU_OK : save_fail(file->path, errno, err);
}

satu_status cli_save_file(const char *path, cli_write_fn *write, const void *context, satu_error *err) {
  satu_new_file file = {.path = path};
  satu_status status = save_render(&file, write, context, err);
  if (status == SATU_OK) status = save_deliver(&file, err);
  free((void *)file.contents.data);
  return status;
}

static satu_status save_write_array(FILE *stream, const void *array, satu_error *err) {
  cli_npy_write(stream, array);
  return SATU_OK;
}

satu_status cli_save_outputs(const char *folder, const cli_array *arrays, size_t count, satu_error *err) {
  satu_region region = {0};
  satu_new_file *files = SATU_TAKE(&region, satu_new_file, count);
  if (!files) return satu_no_memory(err);
  satu_status status = SATU_OK;
  for (size_t i = 0; i < count && status == SATU_OK; i++) {
    char name[40];
    (void)snprintf(name, sizeof name, "output_%zu.npy", i);
    files[i].path = satu_join_path(&region, folder, name);
    status = files[i].path ? save_render(&files[i], save_write_array, &arrays[i], err) : satu_no_memory(err);
  }
  if (status == SATU_OK) status = cli_save_files(files, count, err);
  for (size_t i = 0; i < count; i++) free((void *)files[i].contents.data);
  satu_region_free(&region);
  return status;
}
