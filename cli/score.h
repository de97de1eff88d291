// How one sample's output compares with its target.
#ifndef SATU_CLI_SCORE_H
#define SATU_CLI_SCORE_H

#include "io/array.h"

// What the targets say about each row of `classes` values of the output.
typedef enum {
  CLI_NO_TARGET,
  CLI_TARGET_INDEX,   // Which of the row's scores should be the best.
  CLI_TARGET_ONE_HOT, // The same as a row with a single 1.
  CLI_TARGET_CHOICE,  // The output is itself the chosen class.
  CLI_TARGET_BINARY,  // 0 or 1, for a single score.
  CLI_TARGET_VALUES,  // What the values should be.
} cli_target_kind;

typedef struct {
  cli_target_kind kind;
  cli_array targets; // With the samples along the first axis.
  size_t rows, classes;
} cli_task;

// `output` holds real values. `targets` may be NULL.
satu_status cli_task_of(const cli_array *output, const cli_array *targets, cli_task *task, satu_error *err);

// The class of each row of the output, or -1 if it has none, as when all its scores are NaN.
int64_t cli_task_choice(const cli_task *task, const cli_array *output, size_t row);

typedef struct {
  double loss; // Higher is worse: how far the best other score passes the right one, or the root mean square error.
  size_t right, in_top_five; // Rows.
  double absolute_error;     // The mean.
  double given, expected;    // Of the first row: a class or a value.
  double score;              // Of the class given.
} cli_score;

cli_score cli_task_score(const cli_task *task, const cli_array *output, size_t sample);

// Only all the samples together show if a binary task's scores are probabilities or logits. Returns where they split.
double cli_task_settle(const cli_task *task, cli_score *scores, size_t count);

#endif
