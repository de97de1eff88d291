#include "options.h"

#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/region.h"

#define options_fail(err, ...) cli_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__)

enum {
  OPTIONS_WORD = 1,         // What getopt_long returns for a word that is no flag.
  OPTIONS_FIRST_FLAG = 256, // And for the first flag of a table.
  OPTIONS_MAX_FLAGS = 256,
  OPTIONS_MAX_COUNT = 1000000,
};

static const cli_command *const options_commands[] = {
#define CLI_TASK(heading)
#define CLI_COMMAND(name) &cli_##name##_command,
#include "commands.def"
};

static cli_options options_given = {.model_options.size = sizeof options_given.model_options, .std.values = {1, 1, 1}};

static const struct {
  unsigned group; // 0 for every command.
  cli_flag flag;
} options_shared[] = {
    {CLI_STEPS_FLAG,
     {"steps", NULL, CLI_SWITCH, &options_given.steps, "Files have a leading step axis, and state carries over"}},
    {CLI_RUNS_FLAG, {"runs", "N", CLI_COUNT, &options_given.runs, "Timed runs (default: a second's worth)"}},
    {CLI_INPUT_FLAGS,
     {"float-io", NULL, CLI_SWITCH, &options_given.float_io, "Give and get quantized tensors as floats"}},
    {CLI_INPUT_FLAGS,
     {"mean", "M[,M,M]", CLI_PER_CHANNEL, &options_given.mean, "Subtracted from a picture's pixels (0 to 255)"}},
    {CLI_INPUT_FLAGS, {"std", "S[,S,S]", CLI_PER_CHANNEL, &options_given.std, "Then divides them"}},
    {CLI_INPUT_FLAGS,
     {"fit", "NAME", CLI_TEXT, &options_given.fit,
      "For a picture: stretch, crop or letterbox (default: the model's, else stretch)"}},
    {CLI_INPUT_FLAGS, {"bgr", NULL, CLI_SWITCH, &options_given.bgr, "The model takes a picture's blue channel first"}},
    {CLI_INPUT_FLAGS, {"rgb", NULL, CLI_SWITCH, &options_given.rgb, "It takes red first, whatever its metadata says"}},
    {CLI_SOUND_FLAG,
     {"model-rate", "HZ", CLI_COUNT, &options_given.model_rate, "The sample rate of a model that states none"}},
    {CLI_MODEL_FLAGS,
     {"signature", "NAME", CLI_TEXT, &options_given.signature, "The entry point (default: the main graph)"}},
    {CLI_MODEL_FLAGS,
     {"threads", "N", CLI_COUNT, &options_given.threads,
      "Threads to run on (default: 1, or all for chat and quantize)"}},
    {CLI_MODEL_FLAGS,
     {"backend", "LIST", CLI_TEXT, &options_given.model_options.backends,
      "In order of preference: cpu, reference, micro, or a plug-in's name or path"}},
    {CLI_MODEL_FLAGS,
     {"place", "RULES", CLI_TEXT, &options_given.model_options.placement,
      "Backends by operator: 7=cpu, CONV_2D=opencl, or auto by timing"}},
    {CLI_MODEL_FLAGS,
     {"isa", "NAME", CLI_TEXT, &options_given.model_options.isa,
      "A ceiling: portable, avx2, avxvnni, avx512, neon, neon-a72, dotprod or i8mm"}},
    {CLI_MODEL_FLAGS,
     {"precision", "NAME", CLI_TEXT, &options_given.model_options.precision,
      "f32, or coarser and faster: bf16 on cpu, f16 in a plug-in"}},
    {CLI_MODEL_FLAGS,
     {"allow-native-code", NULL, CLI_SWITCH, &options_given.model_options.allow_native_code,
      "Load the libraries that a package carries"}},
    {CLI_SESSION_FLAGS,
     {"executor", "NAME", CLI_TEXT, &options_given.executor, "linear, dataflow, or parallel to overlap branches"}},
    {CLI_SESSION_FLAGS, {"timeout", "SECONDS", CLI_REAL, &options_given.timeout, "Fail a run that takes longer"}},
    {CLI_SESSION_FLAGS,
     {"memory-limit", "SIZE", CLI_TEXT, &options_given.memory_limit,
      "Fail if tensors and state need more, as in 512M"}},
    {CLI_SESSION_FLAGS,
     {"trace", "FILE", CLI_TEXT, &options_given.trace, "Write each step's times as JSON for Perfetto"}},
    {0, {"json", NULL, CLI_SWITCH, &options_given.json, "Print the result as JSON"}},
    {0, {"help", NULL, CLI_SWITCH, &options_given.help, "Print this text", 'h'}},
    {0, {"version", NULL, CLI_SWITCH, &options_given.version, "Print the version"}},
};

// The flags that a command takes, then those of the other commands, which get a better refusal than "unknown".
typedef struct {
  const cli_flag *flags[OPTIONS_MAX_FLAGS];
  int count, taken;
  struct option names[OPTIONS_MAX_FLAGS + 1];
  char letters[2 * OPTIONS_MAX_FLAGS + 2];
} options_table;

static void options_add(options_table *table, const cli_flag *flag) {
  for (int i = 0; i < table->count; i++)
    if (strcmp(table->flags[i]->name, flag->name) == 0) return;
  table->names[table->count] = (struct option){.name = flag->name,
                                               .has_arg = flag->argument ? required_argument : no_argument,
                                               .flag = NULL,
                                               .val = OPTIONS_FIRST_FLAG + table->count};
  table->flags[table->count++] = flag;
  char *letter = table->letters + strlen(table->letters);
  letter[0] = flag->letter;
  if (flag->letter && flag->argument) letter[1] = ':';
}

static void options_add_command(options_table *table, const cli_command *command) {
  for (const cli_flag *flag = command->flags; flag && flag->name; flag++) options_add(table, flag);
  for (size_t i = 0; i < CLI_LENGTH(options_shared); i++)
    if ((options_shared[i].group & ~command->shared_flags) == 0) options_add(table, &options_shared[i].flag);
}

static void options_fill_table(options_table *table, const cli_command *command) {
  *table = (options_table){.letters = "-"};
  options_add_command(table, command ? command : &(cli_command){0});
  table->taken = table->count;
  for (size_t i = 0; i < CLI_LENGTH(options_commands); i++) options_add_command(table, options_commands[i]);
}

static void options_print_overview(void) {
  puts("Usage: satu COMMAND [FILE...] [FLAG...]");
#define CLI_TASK(heading) puts("\n" heading ":");
#define CLI_COMMAND(x) printf("  %-9s %s\n", cli_##x##_command.name, cli_##x##_command.help);
#include "commands.def"
  puts("\nMODEL is a .tflite, .circle, .onnx, .gguf or .litertlm file, or a package's or a\n"
       "checkpoint's folder. An INPUT is an .npy or .npz, a picture, a sound, or raw\n"
       "bytes. Give inputs in graph order, or as NAME=FILE.\n"
       "satu COMMAND --help shows a command's flags, and satu --version the version.\n"
       "Exit status: 0 done, 1 refused or failed, 2 wrong usage.");
}

void cli_print_help(const cli_command *command) {
  if (!command) {
    options_print_overview();
    return;
  }
  options_table table;
  options_fill_table(&table, command);
  printf("Usage: satu %s %s [FLAG...]\n\n%s.\n\n", command->name, command->arguments, command->help);
  for (int i = 0; i < table.taken; i++) {
    const cli_flag *flag = table.flags[i];
    const char letter[] = {'-', flag->letter, ',', 0};
    const int used =
        printf("  %-3s --%s %s", flag->letter ? letter : "", flag->name, flag->argument ? flag->argument : "");
    printf("%*s  %s\n", used < 27 ? 27 - used : 0, "", flag->help);
  }
  printf("\nExample:\n  satu %s %s\n", command->name, command->example);
}

static satu_status options_read_whole(const cli_flag *flag, const char *text, int least, int most, satu_error *err) {
  char *end;
  const long long value = strtoll(text, &end, 10);
  *(int *)flag->value = (int)value;
  if (end != text && *end == 0 && value >= least && value <= most) return SATU_OK;
  return options_fail(err, "--%s takes a whole number from %d to %d, not \"%s\"", flag->name, least, most, text);
}

static bool options_read_real(const char *text, double *value) {
  char *end;
  *value = strtod(text, &end);
  return end != text && *end == 0 && isfinite(*value);
}

static bool options_read_per_channel(const char *text, cli_per_channel *list) {
  for (list->count = 1; list->count <= 3; list->count++) {
    char *end;
    const float value = strtof(text, &end);
    if (end == text || !isfinite(value)) return false;
    for (int i = list->count - 1; i < 3; i++) list->values[i] = value;
    if (*end != ',') return *end == 0 && list->count != 2;
    text = end + 1;
  }
  return false;
}

static satu_status options_add_text(cli_texts *list, const char *text, satu_error *err) {
  static cli_region region; // Like the flags' values, it lasts until the program ends.
  list->items = cli_region_grow(&region, list->items, list->count, sizeof text);
  if (!list->items) return cli_no_memory(err);
  list->items[list->count++] = text;
  return SATU_OK;
}

static satu_status options_set(const cli_flag *flag, const char *text, satu_error *err) {
  switch (flag->kind) {
    case CLI_SWITCH: *(bool *)flag->value = true; return SATU_OK;
    case CLI_TEXT:
      *(const char **)flag->value = text;
      return *text ? SATU_OK : options_fail(err, "--%s needs a value", flag->name);
    case CLI_TEXTS: return options_add_text(flag->value, text, err);
    case CLI_COUNT: return options_read_whole(flag, text, 1, OPTIONS_MAX_COUNT, err);
    case CLI_WHOLE: return options_read_whole(flag, text, 0, INT_MAX, err);
    case CLI_REAL:
      if (options_read_real(text, flag->value)) return SATU_OK;
      return options_fail(err, "--%s takes a number, not \"%s\"", flag->name, text);
    default:
      if (options_read_per_channel(text, flag->value)) return SATU_OK;
      return options_fail(err, "--%s takes one number, or three with commas between, not \"%s\"", flag->name, text);
  }
}

// The index in the table for a code from getopt_long, or -1.
static int options_index_of(const options_table *table, int code) {
  for (int i = 0; code != 0 && i < table->count; i++)
    if (code == OPTIONS_FIRST_FLAG + i || code == table->flags[i]->letter) return i;
  return -1;
}

static satu_status options_refuse_flag(const options_table *table, const char *word, satu_error *err) {
  const int index = options_index_of(table, optopt);
  if (index < 0)
    return optopt ? options_fail(err, "unknown flag -%c", optopt) : options_fail(err, "unknown flag %s", word);
  const cli_flag *flag = table->flags[index];
  return options_fail(err, flag->argument ? "--%s needs a value" : "--%s takes no value", flag->name);
}

// Flags may come before the command, so a first pass skips over them. Without any word the command stays NULL.
static satu_status options_find_command(int argc, char **argv, const cli_command **command, satu_error *err) {
  options_table table;
  options_fill_table(&table, NULL);
  int code;
  while ((code = getopt_long(argc, argv, table.letters, table.names, NULL)) != -1 && code != OPTIONS_WORD)
    if (options_index_of(&table, code) < 0) return options_refuse_flag(&table, argv[optind - 1], err);
  const char *word = code == OPTIONS_WORD ? optarg : argv[optind];
  for (size_t i = 0; word && i < CLI_LENGTH(options_commands); i++)
    if (strcmp(word, options_commands[i]->name) == 0) *command = options_commands[i];
  return *command || !word ? SATU_OK : options_fail(err, "unknown command \"%s\"", word);
}

static satu_status options_read_flags(int argc, char **argv, const options_table *table, bool *given,
                                      size_t *word_count, satu_error *err) {
  optind = 0; // Starts getopt_long afresh.
  for (int code; (code = getopt_long(argc, argv, table->letters, table->names, NULL)) != -1;) {
    if (code == OPTIONS_WORD) {
      argv[(*word_count)++] = optarg;
      continue;
    }
    const int index = options_index_of(table, code);
    if (index < 0) return options_refuse_flag(table, argv[optind - 1], err);
    given[index] = true;
    CLI_TRY(options_set(table->flags[index], optarg, err));
  }
  while (optind < argc) argv[(*word_count)++] = argv[optind++];
  return SATU_OK;
}

// `words` follow the command's name.
static satu_status options_take_words(const char *const *words, size_t count, cli_options *options, satu_error *err) {
  const cli_command *command = options->command;
  if (count == 0 && command->least_words > 0) return options_fail(err, "%s needs a model", command->name);
  if (count > 1 && command->most_words == 1)
    return options_fail(err, "%s takes one model and no inputs", command->name);
  if (count < command->least_words || count > command->most_words)
    return options_fail(err, "%s takes %s", command->name, command->arguments);
  if (count == 0) return SATU_OK;
  options->model = words[0];
  options->inputs = words + 1;
  options->input_count = count - 1;
  return SATU_OK;
}

satu_status cli_parse_options(int argc, char **argv, cli_options *options, satu_error *err) {
  opterr = 0;
  CLI_TRY(options_find_command(argc, argv, &options_given.command, err));
  const cli_command *command = options->command = options_given.command;
  options_table table;
  options_fill_table(&table, command);
  bool given[OPTIONS_MAX_FLAGS] = {0};
  size_t word_count = 0;
  CLI_TRY(options_read_flags(argc, argv, &table, given, &word_count, err));
  *options = options_given;
  if (options->help || options->version) return SATU_OK;
  if (!command) return options_fail(err, "a command is needed");
  if (options->threads == 0) options->threads = command->all_cores ? OPTIONS_MAX_COUNT : 1;

  CLI_TRY(options_take_words((const char *const *)argv + 1, word_count - 1, options, err));
  for (int i = 0; i < table.count; i++) {
    const cli_flag *flag = table.flags[i];
    if (given[i] && i >= table.taken) return options_fail(err, "%s takes no --%s", command->name, flag->name);
    if (!given[i] && i < table.taken && flag->required)
      return options_fail(err, "%s needs --%s %s", command->name, flag->name, flag->argument);
  }
  if (options->rgb && options->bgr) return options_fail(err, "--rgb and --bgr exclude each other");
  for (int i = 0; i < 3; i++)
    if (options->std.values[i] == 0) return options_fail(err, "--std cannot be 0");
  return SATU_OK;
}
