// Reading the user's files, and remembering which they are, so that no output replaces one.
#ifndef SATU_CLI_IO_FILES_H
#define SATU_CLI_IO_FILES_H

#include "support/bytes.h"
#include "support/error.h"
#include "support/region.h"

// Reads a file or a pipe of at most `limit` bytes. The message gives the cause but not the path.
// It notes the file as an input.
satu_status cli_read_file(const char *path, size_t limit, cli_region *region, cli_string *contents, satu_error *err);

// Inputs are known by their identity, not by their paths. A path that leads to no regular file is passed over.
satu_status cli_note_input(const char *path, satu_error *err);
void cli_forget_input(const char *path);                            // For one that the user has asked to replace.
satu_status cli_check_not_input(const char *path, satu_error *err); // Fails with SATU_INVALID_ARGUMENT.

static inline bool cli_starts_with(cli_string contents, const char *magic) {
  return contents.size >= strlen(magic) && memcmp(contents.data, magic, strlen(magic)) == 0;
}

#endif
