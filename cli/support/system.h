// What the command needs of the system beyond standard C. system_posix.c and system_windows.c define it.
#ifndef SATU_CLI_SUPPORT_SYSTEM_H
#define SATU_CLI_SUPPORT_SYSTEM_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#ifdef _WIN32
#define CLI_SEPARATORS "/\\"
#else
#define CLI_SEPARATORS "/"
#endif
#define CLI_PATH_BYTES 4096

// Before anything is read or printed. Afterwards text is UTF-8 and bytes pass unchanged.
void cli_system_start(void);

uint64_t cli_now_ns(void);    // By a steady clock.
double cli_peak_memory(void); // The most bytes that this process has had resident, or 0 if unknown.

// ---- Files ----

typedef struct {
  bool exists, is_regular, is_folder, is_pipe;
  bool has_other_names;
  uint64_t bytes;
  uint64_t device, node; // Together they tell one file from another.
  uint64_t changed;      // When it was last written, in the system's own units.
} cli_file_facts;

cli_file_facts cli_look_at(const char *path); // Follows links.
cli_file_facts cli_look_at_stream(FILE *stream);

// For reading and writing. It is gone once it is closed.
FILE *cli_temporary_file(void);

// The start of a file, for reading until the program ends. NULL on failure.
const void *cli_map_file(FILE *file, size_t bytes);

// Gives `print` a stream, and then all that it has printed, with a NUL, which the caller frees. NULL if any of it was
// lost.
char *cli_print_to_memory(void (*print)(FILE *stream, void *context), void *context, size_t *size);

// A path from which `head` and then the rest of `pipe` can be read, once. With `as_file`, and always on Windows, the
// pipe is first read to its end. Call it at most once. NULL, with errno, on failure.
const char *cli_relay_pipe(FILE *pipe, const char *head, size_t size, bool as_file);

// ---- The terminal ----

bool cli_is_terminal(FILE *stream);
int cli_terminal_columns(void); // Of the standard error. 0 if unknown.

// A line with editing and history, after a prompt on the standard error. NULL at the end. The caller frees it.
char *cli_edit_line(const char *prompt);

typedef enum {
  CLI_EVERY_INTERRUPT, // Ctrl-C, until cli_stop_catching.
  CLI_FIRST_INTERRUPT, // The second one ends the program. A read that waits is cut short.
  CLI_FIRST_STOP,      // Ctrl-C or the system's request to end, likewise only once. Reads go on.
} cli_catch;

// The handler may only set flags.
void cli_catch_interrupts(cli_catch which, void (*handler)(int number));
void cli_stop_catching(void);

#endif
