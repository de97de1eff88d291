// What onert_run and onert_train share. They use nothing but onert's interface, and any failure ends the program.
#ifndef SATU_COMPAT_TOOL_H
#define SATU_COMPAT_TOOL_H

#include <stdio.h>
#include <stdlib.h>

#include "nnfw_experimental.h"
#include "nnfw_internal.h"

// ---- tool.c ----

enum { TOOL_WRONG_USAGE = 1, TOOL_FAILURE = 255 }; // Exit statuses.

__attribute__((noreturn, format(printf, 2, 3))) void tool_exit(int status, const char *format, ...);
void tool_check(NNFW_STATUS status);            // The library has printed the cause.
void *tool_allocate(size_t count, size_t size); // Zeroed.
// A file that is noted, by its identity, is refused as an output. Opening does both. NULL is no output.
void tool_note_file(const char *path);
void tool_check_output(const char *path);
FILE *tool_open(const char *path, const char *mode);
void tool_close(FILE *file, const char *path); // Fails if any write did.
size_t tool_file_size(FILE *file, const char *path);
void tool_announce_model(const char *path); // The report's first line.

// An input or output with its data.
typedef struct {
  nnfw_tensorinfo info;
  void *data;
  size_t bytes;
} tool_tensor;

size_t tool_elements(const nnfw_tensorinfo *info);
size_t tool_bytes(const nnfw_tensorinfo *info);

// ---- flags.c ----

typedef enum { FLAG_SWITCH, FLAG_TEXT, FLAG_INTEGER, FLAG_REAL } flag_kind; // bool, const char *, int, double

typedef struct {
  const char *name, *value_name;
  flag_kind kind;
  void *value;
  const char *help; // NULL for an alias that the help leaves out.
  char letter;
  double least, most; // For a number.
} tool_flag;

// Fills in the flags, a list that ends with a zeroed one, and handles --help and --version. Returns the model's path.
const char *tool_parse_flags(int count, char **words, const char *program, const tool_flag *flags);

// The value of one index in a JSON list of index, value pairs: a size, or a shape. False if it is not listed.
// Checking refuses a list of another form, and an index of `count` or more.
void tool_check_pairs(const char *flag, const char *json, bool shapes, uint32_t count);
bool tool_listed_size(const char *json, uint32_t index, size_t *size);
bool tool_listed_shape(const char *json, uint32_t index, nnfw_tensorinfo *info);

// ---- phases.c ----

typedef enum { PHASE_LOAD, PHASE_PREPARE, PHASE_EXECUTE, PHASE_COUNT } tool_phase;
typedef enum { MEMORY_RSS, MEMORY_HWM, MEMORY_PSS, MEMORY_KIND_COUNT } memory_kind;

typedef struct {
  bool polls_memory;
  double milliseconds[PHASE_COUNT];
  long kilobytes[PHASE_COUNT][MEMORY_KIND_COUNT]; // The most that was seen.
  struct phase_poller *poller;
} tool_phases;

double tool_milliseconds(void);
long tool_kilobytes(memory_kind kind);
long tool_peak_kilobytes(const tool_phases *phases, memory_kind kind);
void tool_begin_phase(tool_phases *phases, tool_phase phase);
void tool_end_phase(tool_phases *phases, tool_phase phase);
void tool_print_rule(void);
void tool_print_times(const tool_phases *phases, int decimals);
void tool_print_memory(const tool_phases *phases, bool with_peak);

// ---- hdf5.c: the datasets /value/0, /value/1... ----

void tool_read_hdf5_shape(const char *path, uint32_t index, nnfw_tensorinfo *info);
void tool_read_hdf5(const char *path, uint32_t index, tool_tensor *tensor);
void tool_write_hdf5(const char *path, const tool_tensor *tensors, uint32_t count);

#endif
