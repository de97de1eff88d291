#include "io/files.h"
#include "support/system.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>

typedef struct {
  uint64_t device, inode;
  const char *path;
} files_input;

// These last until the program ends.
static cli_region files_region;
static void *files_inputs; // A tree for tsearch.

static bool files_identify(const char *path, files_input *input) {
  const cli_file_facts facts = cli_look_at(path);
  *input = (files_input){.device = facts.device, .inode = facts.node};
  return facts.is_regular;
}

static int files_compare_inputs(const void *left, const void *right) {
  const files_input *a = left, *b = right;
  if (a->device != b->device) return a->device < b->device ? -1 : 1;
  return (a->inode > b->inode) - (a->inode < b->inode);
}

satu_status cli_note_input(const char *path, satu_error *err) {
  files_input key;
  if (!files_identify(path, &key) || tfind(&key, &files_inputs, files_compare_inputs)) return SATU_OK;
  key.path = cli_region_text(&files_region, path, strlen(path));
  const files_input *input = key.path ? cli_region_copy(&files_region, &key, sizeof key) : NULL;
  return input && tsearch(input, &files_inputs, files_compare_inputs) ? SATU_OK : cli_no_memory(err);
}

void cli_forget_input(const char *path) {
  files_input key;
  if (files_identify(path, &key)) tdelete(&key, &files_inputs, files_compare_inputs);
}

satu_status cli_check_not_input(const char *path, satu_error *err) {
  files_input key, **found = NULL;
  if (files_identify(path, &key)) found = (files_input **)tfind(&key, &files_inputs, files_compare_inputs);
  if (!found) return SATU_OK;
  return cli_fail(err, SATU_INVALID_ARGUMENT, "the output %.400s needs a file of its own, but is also the input %.400s",
                  path, (*found)->path);
}

static satu_status files_read_stream(FILE *stream, size_t limit, cli_region *region, cli_string *contents,
                                     satu_error *err) {
  const cli_file_facts facts = cli_look_at_stream(stream);
  if (!facts.is_regular && !facts.is_pipe) return cli_fail(err, SATU_IO_ERROR, "not a file or a pipe");

  // A pipe does not know its size. One byte of room to spare shows that the end was reached.
  *contents = (cli_string){"", 0};
  for (uint64_t size = facts.bytes; size <= limit; size = cli_min_size(4 * size + 4096, limit)) {
    char *data = cli_region_take(region, (size_t)size + 1, 1);
    if (!data) return cli_no_memory(err);
    memcpy(data, contents->data, contents->size);
    *contents = (cli_string){data, contents->size + fread(data + contents->size, 1, size + 1 - contents->size, stream)};
    if (ferror(stream)) return cli_fail(err, SATU_IO_ERROR, "%s", strerror(errno));
    if (contents->size <= size) return SATU_OK;
    if (size == limit) break;
  }
  return cli_fail(err, SATU_IO_ERROR, "it is past the limit of %zu MB", limit >> 20);
}

satu_status cli_read_file(const char *path, size_t limit, cli_region *region, cli_string *contents, satu_error *err) {
  CLI_TRY(cli_note_input(path, err));
  if (cli_look_at(path).is_folder) return cli_fail(err, SATU_IO_ERROR, "it is a folder");
  FILE *stream = fopen(path, "rb");
  if (!stream) return cli_fail(err, SATU_IO_ERROR, "%s", strerror(errno));
  const satu_status status = files_read_stream(stream, limit, region, contents, err);
  (void)fclose(stream);
  return status;
}
