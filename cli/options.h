// The command line's words and flags. A command declares itself and its own flags in its file; see commands.def.
#ifndef SATU_CLI_OPTIONS_H
#define SATU_CLI_OPTIONS_H

#include "support/bytes.h"
#include "support/error.h"

typedef struct {
  float values[3];
  int count; // 0 when not given, else 1 or 3. One value is repeated.
} cli_per_channel;

typedef struct {
  const char **items;
  size_t count;
} cli_texts;

typedef enum {
  CLI_SWITCH,      // bool
  CLI_TEXT,        // const char *, not empty
  CLI_TEXTS,       // cli_texts, with an item for each use of the flag
  CLI_COUNT,       // int, from 1 to a million
  CLI_WHOLE,       // int, from 0 up
  CLI_REAL,        // double, finite
  CLI_PER_CHANNEL, // cli_per_channel
} cli_flag_kind;

typedef struct {
  const char *name;
  const char *argument; // What the help calls the value. NULL for a switch.
  cli_flag_kind kind;
  void *value; // A static variable of the kind's type, which starts as the default.
  const char *help;
  char letter;
  bool required;
} cli_flag;

// Groups of flags that several commands take. Their values are in cli_options.
enum {
  CLI_MODEL_FLAGS = 1, // How to compile and run the model.
  CLI_INPUT_FLAGS = 2, // How cli_inputs_load converts files.
  CLI_RUNS_FLAG = 4,
  CLI_STEPS_FLAG = 8,
  CLI_SESSION_FLAGS = 16, // For commands that use cli_job_open.
  CLI_SOUND_FLAG = 32,    // For those that read sounds.
};

enum { CLI_ANY_NUMBER = 1 << 30 };

typedef struct cli_job cli_job;

typedef struct {
  const char *name, *arguments, *help;
  const char *example; // What follows the name.
  satu_status (*run)(cli_job *job, satu_error *err);
  size_t least_words, most_words; // After the command's name. The first is the model.
  const cli_flag *flags;          // Its own, ended by {0}. May be NULL.
  unsigned shared_flags;
  bool all_cores; // Without --threads.
} cli_command;

#define CLI_TASK(heading)
#define CLI_COMMAND(name) extern const cli_command cli_##name##_command;
#include "commands.def"

typedef struct {
  const cli_command *command; // NULL only with --help or --version.
  const char *model;
  const char *const *inputs; // The words after the model.
  size_t input_count;

  satu_model_options model_options;
  const char *signature, *fit, *executor, *memory_limit, *trace;
  double timeout;
  int threads, runs, model_rate; // The last two are 0 when not given.
  cli_per_channel mean, std;
  bool json, steps, float_io, bgr, rgb, help, version;
} cli_options;

static inline bool cli_has_picture_flags(const cli_options *o) {
  return o->mean.count > 0 || o->std.count > 0 || o->fit || o->bgr || o->rgb;
}

// Call once. A failure is wrong usage. The words that are no flags are gathered at the start of `argv`.
satu_status cli_parse_options(int argc, char **argv, cli_options *options, satu_error *err);

// The list of commands, or one command's flags.
void cli_print_help(const cli_command *command);

#endif
