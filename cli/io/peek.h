// A look at the start of a file or a pipe that takes nothing from it.
#ifndef SATU_CLI_IO_PEEK_H
#define SATU_CLI_IO_PEEK_H

#include "support/bytes.h"
#include "support/error.h"

typedef struct {
  cli_string head;  // Up to 16 bytes. None if it cannot be opened, which whoever reads it will report.
  const char *path; // Where all of it can now be read. For a pipe that is another path.
} cli_peeked;

bool cli_is_pipe(const char *path);

// Call it at most once. "-" is the standard input. A pipe that starts with `needs_file` is first read to its end, into
// a temporary file.
satu_status cli_peek(const char *path, const char *needs_file, cli_peeked *peeked, satu_error *err);

#endif
