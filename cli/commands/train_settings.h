// The flags that set a trainer up, which `train` and `export-c --train` share.
#ifndef SATU_CLI_COMMANDS_TRAIN_SETTINGS_H
#define SATU_CLI_COMMANDS_TRAIN_SETTINGS_H

#include "job.h"
#include "satu/train.h"

typedef struct {
  const char *layers, *loss, *reduction, *optimizer, *labels;
  double momentum, learning_rate; // The rate is NaN when not given.
  int batch_size;
  bool new_head;
} cli_train_settings;

extern cli_train_settings cli_train_given;

// Rows for a table of cli_flag.
// clang-format off
#define CLI_TRAIN_FLAGS(default_batch_size)                                                                            \
  {"new-head", NULL, CLI_SWITCH, &cli_train_given.new_head, "Replace the classifier with one for your own classes"},   \
  {"labels", "FILE", CLI_TEXT, &cli_train_given.labels, "The names of the new head's classes, one to a line"},         \
  {"layers", "N|NAMES", CLI_TEXT, &cli_train_given.layers, "What learns: the last N layers, or patterns with commas"}, \
  {"batch-size", "N", CLI_COUNT, &cli_train_given.batch_size, "Samples in a step (default: " default_batch_size ")"},  \
  {"loss", "NAME", CLI_TEXT, &cli_train_given.loss, "mse, mae, binary, categorical or sparse (default: what suits)"},  \
  {"reduction", "NAME", CLI_TEXT, &cli_train_given.reduction, "Of the loss over a batch: mean (default) or sum"},      \
  {"optimizer", "NAME", CLI_TEXT, &cli_train_given.optimizer, "adam (default) or sgd"},                                \
  {"momentum", "M", CLI_REAL, &cli_train_given.momentum, "For sgd (default: 0)"}
// clang-format on

bool cli_train_any_given(void);

// The flags over the file's stored settings. Call it after replacing the head, which drops those.
satu_status cli_train_options(cli_job *job, const satu_trainer *trainer, satu_train_options *options, satu_error *err);

// Sets a trainer up from the flags alone, without data, as for a board.
satu_status cli_train_prepare_as_exported(cli_job *job, satu_trainer *trainer, satu_error *err);

// As --loss takes it.
const char *cli_loss_name(satu_loss loss);

// Splits a list at its commas. The result ends in NULL.
satu_status cli_split_list(cli_region *region, const char *list, const char ***items, size_t *count, satu_error *err);

#endif
