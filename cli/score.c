#include "score.h"

#include <math.h>

#include "print/summary.h"

#define score_fail(err, ...) cli_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__)

// The position of the first target that is no whole number below `classes`, or their count.
static size_t score_first_non_class(const cli_array *targets, size_t classes) {
  size_t i = 0;
  for (; i < cli_elements(targets); i++) {
    const double value = cli_array_number(targets, i);
    if (!(value >= 0 && value < (double)classes && value == floor(value))) break;
  }
  return i;
}

static bool score_is_one_hot(const cli_array *targets, size_t classes) {
  if (score_first_non_class(targets, 2) < cli_elements(targets)) return false;
  for (size_t start = 0; start < cli_elements(targets); start += classes) {
    double ones = 0;
    for (size_t i = start; i < start + classes; i++) ones += cli_array_number(targets, i);
    if (ones != 1) return false;
  }
  return true;
}

static satu_status score_choose_kind(const cli_array *output, cli_task *task, satu_error *err) {
  const cli_array *targets = &task->targets;
  const size_t count = cli_elements(targets), each = count / (size_t)targets->dim[0], size = cli_elements(output);
  if (!cli_is_real_number(targets->type))
    return score_fail(err, "targets must be numbers, not %s", satu_type_name(targets->type));
  for (size_t i = 0; i < count; i++)
    if (!isfinite(cli_array_number(targets, i)))
      return score_fail(err, "the target of sample %zu is not finite", i / each);

  if (each == task->rows && task->classes > 1) {
    task->kind = CLI_TARGET_INDEX;
    const size_t stray = score_first_non_class(targets, task->classes);
    if (stray == count) return SATU_OK;
    return score_fail(err, "the target of sample %zu is %g, but the classes are 0 to %zu", stray / each,
                      cli_array_number(targets, stray), task->classes - 1);
  }
  if (each != size)
    return score_fail(err, "a sample's target has %zu values, but the output %s takes %zu, or %zu as classes", each,
                      cli_shape_text(output).text, size, task->rows);
  if (task->classes > 1 && score_is_one_hot(targets, task->classes))
    task->kind = CLI_TARGET_ONE_HOT;
  else if (!cli_is_float(output->type))
    task->kind = CLI_TARGET_CHOICE;
  else
    task->kind = size == 1 && score_first_non_class(targets, 2) == count ? CLI_TARGET_BINARY : CLI_TARGET_VALUES;
  return SATU_OK;
}

satu_status cli_task_of(const cli_array *output, const cli_array *targets, cli_task *task, satu_error *err) {
  const size_t size = cli_elements(output);
  if (size == 0 || !cli_is_real_number(output->type))
    return score_fail(err, "an output of %s %s cannot be scored", satu_type_name(output->type),
                      cli_shape_text(output).text);
  const size_t classes = cli_max_size(cli_class_count(output), 1);
  *task = (cli_task){.kind = CLI_NO_TARGET,
                     .targets = targets ? *targets : (cli_array){0},
                     .rows = size / classes,
                     .classes = classes};
  if (targets) CLI_TRY(score_choose_kind(output, task, err));
  // Wide integers come from operators such as ARG_MAX.
  if (task->kind == CLI_TARGET_CHOICE || (!targets && (output->type == SATU_INT32 || output->type == SATU_INT64)))
    *task = (cli_task){.kind = task->kind, .targets = task->targets, .rows = size, .classes = 1};
  return SATU_OK;
}

// A tie goes to the lower index.
static int64_t score_best(const cli_array *scores, size_t start, size_t classes) {
  int64_t best = -1;
  double highest = 0;
  for (size_t i = 0; i < classes; i++) {
    const double value = cli_array_number(scores, start + i);
    if (isnan(value) || (best >= 0 && value <= highest)) continue;
    best = (int64_t)i;
    highest = value;
  }
  return best;
}

int64_t cli_task_choice(const cli_task *task, const cli_array *output, size_t row) {
  if (task->classes > 1) return score_best(output, row * task->classes, task->classes);
  return cli_is_float(output->type) ? -1 : (int64_t)cli_array_number(output, row);
}

static void score_rank_row(const cli_task *task, const cli_array *output, size_t row, size_t right, cli_score *score) {
  const size_t start = row * task->classes;
  const double own = cli_array_number(output, start + right);
  size_t ahead = isnan(own) ? SIZE_MAX / 2 : 0;
  double rival = -INFINITY;
  for (size_t i = 0; i < task->classes; i++) {
    const double value = cli_array_number(output, start + i);
    ahead += value > own || (value == own && i < right);
    if (i != right) rival = fmax(rival, value);
  }
  score->right += ahead == 0;
  score->in_top_five += ahead < 5;
  score->loss += rival - own;
  if (row > 0) return;
  const int64_t best = cli_task_choice(task, output, 0);
  score->given = (double)best;
  score->expected = (double)right;
  score->score = best < 0 ? NAN : cli_array_number(output, (size_t)best);
}

static cli_score score_values(const cli_array *output, const cli_array *target) {
  const size_t size = cli_elements(output);
  cli_score score = {.given = cli_array_number(output, 0), .expected = cli_array_number(target, 0)};
  for (size_t i = 0; i < size; i++) {
    const double error = cli_array_number(output, i) - cli_array_number(target, i);
    score.right += error == 0;
    score.absolute_error += fabs(error) / (double)size;
    score.loss += error * error / (double)size;
  }
  score.loss = sqrt(score.loss);
  score.score = score.given;
  return score;
}

cli_score cli_task_score(const cli_task *task, const cli_array *output, size_t sample) {
  if (task->kind == CLI_NO_TARGET) return (cli_score){.given = (double)cli_task_choice(task, output, 0)};
  const cli_array target = cli_array_slice(&task->targets, sample);
  const bool ranked = task->kind == CLI_TARGET_INDEX || task->kind == CLI_TARGET_ONE_HOT;
  cli_score score = ranked ? (cli_score){0} : score_values(output, &target);
  for (size_t row = 0; ranked && row < task->rows; row++) {
    const size_t right = task->kind == CLI_TARGET_INDEX
                             ? (size_t)cli_array_number(&target, row)
                             : (size_t)score_best(&target, row * task->classes, task->classes);
    score_rank_row(task, output, row, right, &score);
  }
  if (task->kind == CLI_TARGET_CHOICE || (ranked && task->rows > 1)) score.loss = (double)(task->rows - score.right);
  if (isnan(score.loss)) score.loss = INFINITY;
  return score;
}

double cli_task_settle(const cli_task *task, cli_score *scores, size_t count) {
  if (task->kind != CLI_TARGET_BINARY) return NAN;
  double middle = 0.5;
  for (size_t i = 0; i < count; i++)
    if (fabs(scores[i].score - 0.5) > 0.51) middle = 0;
  for (cli_score *score = scores; score < scores + count; score++) {
    score->given = isnan(score->score) ? -1 : score->score > middle;
    score->right = score->given == score->expected;
    score->loss = isnan(score->score) ? INFINITY : (score->score - middle) * (score->expected == 1 ? -1 : 1);
  }
  return middle;
}
