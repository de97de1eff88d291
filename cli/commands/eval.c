// satu eval: accuracy over a data set, agreement between two models, and the worst samples.
#include <math.h>
#include <stdlib.h>

#include "io/samples.h"
#include "print/metadata.h"
#include "print/progress.h"
#include "score.h"

static struct {
  const char *x, *y, *labels;
  int output, worst;
} eval_given = {.worst = 5};

static const cli_flag eval_flags[] = {
    {"x", "FILE", CLI_TEXT, &eval_given.x,
     "The samples, as an .npy or FILE.npz:ARRAY; one for each input, with commas between", .required = true},
    {"y", "FILE", CLI_TEXT, &eval_given.y, "Their targets, likewise: classes or values"},
    {"labels", "FILE", CLI_TEXT, &eval_given.labels, "Class names: lines or a .pbtxt (default: the model's)"},
    {"output-index", "N", CLI_WHOLE, &eval_given.output, "The output to score (default: 0)"},
    {"worst", "N", CLI_WHOLE, &eval_given.worst, "How many of the worst samples to list (default: 5)"},
    {0},
};

typedef struct {
  double badness;
  size_t sample;
} eval_rank;

typedef struct {
  cli_pair pair;
  cli_samples samples;
  cli_array targets;
  cli_task task;
  size_t output_size;
  satu_labels labels;
  cli_score *scores[2];
  double *differences; // The largest in each sample's outputs.
  size_t *agreeing;    // Rows in each sample.
  eval_rank *ranks;
} eval_work;

static bool eval_has_classes(const eval_work *work) {
  const cli_target_kind kind = work->task.kind;
  if (kind != CLI_NO_TARGET) return kind != CLI_TARGET_VALUES;
  return work->task.classes > 1 || !satu_tensor_holds_reals(cli_pair_output(&work->pair, 0, (size_t)eval_given.output));
}

static bool eval_has_top_five(const eval_work *work) { return eval_has_classes(work) && work->task.classes > 10; }

// ---- Running ----

static satu_status eval_choose_labels(eval_work *work, satu_error *err) {
  const size_t classes = work->task.kind == CLI_TARGET_BINARY ? 2 : work->task.classes > 1 ? work->task.classes : 0;
  if (!eval_given.labels) {
    if (work->task.kind != CLI_TARGET_BINARY)
      work->labels = cli_output_labels(work->pair.jobs[0], (size_t)eval_given.output, classes);
    return SATU_OK;
  }
  cli_label_file file;
  CLI_TRY(cli_label_file_read(work->pair.jobs[0], eval_given.labels, &file, err));
  // Class numbers with no count to hold them against mean what they say.
  if (classes == 0 && file.contents->numbered.count > 0) {
    work->labels = file.contents->numbered;
    return SATU_OK;
  }
  CLI_TRY(cli_labels_for(&file, classes, false, &work->labels, err));
  if (classes == 0 || classes == work->labels.count) return SATU_OK;
  return cli_fail(err, SATU_INVALID_ARGUMENT, "%s: it has %zu labels, but the output has %zu classes",
                  eval_given.labels, work->labels.count, classes);
}

static void eval_compare(eval_work *work, size_t sample, const cli_array outputs[2]) {
  for (size_t i = 0; i < work->output_size; i++)
    work->differences[sample] = fmax(work->differences[sample],
                                     cli_distance(cli_array_number(&outputs[0], i), cli_array_number(&outputs[1], i)));
  for (size_t row = 0; row < work->task.rows; row++)
    work->agreeing[sample] +=
        cli_task_choice(&work->task, &outputs[0], row) == cli_task_choice(&work->task, &outputs[1], row);
}

static satu_status eval_sample(eval_work *work, size_t sample, cli_region *scratch, satu_error *err) {
  const cli_pair *pair = &work->pair;
  CLI_TRY(cli_samples_run(pair, &work->samples, sample, err));
  cli_array outputs[2];
  for (size_t side = 0; side < pair->count; side++) {
    CLI_TRY(cli_array_copy_reals(cli_pair_output(pair, side, (size_t)eval_given.output), scratch, &outputs[side], err));
    if (sample == 0 && side == 0) {
      CLI_TRY(cli_task_of(outputs, eval_given.y ? &work->targets : NULL, &work->task, err));
      CLI_TRY(eval_choose_labels(work, err));
      work->output_size = cli_elements(outputs);
    }
    if (cli_elements(&outputs[side]) != work->output_size || outputs[side].type == SATU_STRING)
      return cli_pair_wrap(pair, side,
                           cli_fail(err, SATU_BAD_DATA, "the output is %s %s, where %zu numbers were expected",
                                    satu_type_name(outputs[side].type), cli_shape_text(&outputs[side]).text,
                                    work->output_size),
                           err);
    work->scores[side][sample] = cli_task_score(&work->task, &outputs[side], sample);
  }
  if (pair->count == 2) eval_compare(work, sample, outputs);
  return SATU_OK;
}

static satu_status eval_run(eval_work *work, satu_error *err) {
  const size_t count = work->samples.count;
  cli_progress progress = cli_progress_start("samples", count);
  cli_region scratch = {0};
  satu_status status = SATU_OK;
  for (size_t sample = 0; sample < count && status == SATU_OK; sample++) {
    status = eval_sample(work, sample, &scratch, err);
    if (status != SATU_OK && sample > 0) cli_error_prefix(err, "sample %zu: ", sample);
    cli_region_free(&scratch);
    if (status == SATU_OK) cli_progress_update(&progress, sample + 1, NULL);
  }
  cli_progress_finish(&progress);
  cli_region_free(&scratch);
  CLI_TRY(status);

  for (size_t side = 0; side < work->pair.count; side++)
    if (cli_task_settle(&work->task, work->scores[side], count) == 0)
      cli_print_message("the output leaves 0 to 1, so it was taken for a logit and split at 0");
  for (size_t i = 0; work->task.kind == CLI_TARGET_BINARY && work->pair.count == 2 && i < count; i++)
    work->agreeing[i] = work->scores[0][i].given == work->scores[1][i].given;
  return SATU_OK;
}

// ---- Totals ----

typedef struct {
  size_t rows, right, in_top_five;
  double absolute_error, root_mean_square_error;
} eval_totals;

static eval_totals eval_total(const eval_work *work, size_t side) {
  const size_t count = work->samples.count;
  eval_totals totals = {.rows = count * work->task.rows};
  for (const cli_score *score = work->scores[side]; score < work->scores[side] + count; score++) {
    totals.right += score->right;
    totals.in_top_five += score->in_top_five;
    totals.absolute_error += score->absolute_error / (double)count;
    totals.root_mean_square_error += score->loss * score->loss / (double)count;
  }
  totals.root_mean_square_error = sqrt(totals.root_mean_square_error);
  return totals;
}

typedef struct {
  size_t rows, agreeing;
  double largest_difference;
} eval_agreement;

static eval_agreement eval_agreement_of(const eval_work *work) {
  eval_agreement agreement = {.rows = work->samples.count * work->task.rows};
  for (size_t i = 0; i < work->samples.count; i++) {
    agreement.agreeing += work->agreeing[i];
    agreement.largest_difference = fmax(agreement.largest_difference, work->differences[i]);
  }
  return agreement;
}

static int eval_compare_ranks(const void *a, const void *b) {
  const eval_rank *left = a, *right = b;
  if (left->badness != right->badness) return left->badness < right->badness ? 1 : -1;
  return left->sample > right->sample ? 1 : -1;
}

// Fills `ranks` with the samples that a side gets wrong, the worst first, and returns how many to show.
static size_t eval_rank_worst(const eval_work *work, size_t side) {
  size_t count = 0;
  for (size_t i = 0; i < work->samples.count; i++) {
    const cli_score *score = &work->scores[side][i];
    if (eval_has_classes(work) ? score->right < work->task.rows : score->loss > 0)
      work->ranks[count++] = (eval_rank){score->loss, i};
  }
  qsort(work->ranks, count, sizeof *work->ranks, eval_compare_ranks);
  return cli_min_size(count, (size_t)eval_given.worst);
}

// The same for where the two sides choose other classes, or if they never do, give other values.
static size_t eval_rank_apart(const eval_work *work) {
  const eval_agreement agreement = eval_agreement_of(work);
  const bool by_class = eval_has_classes(work) && agreement.agreeing < agreement.rows;
  size_t count = 0;
  for (size_t i = 0; i < work->samples.count; i++)
    if (by_class ? work->agreeing[i] < work->task.rows : work->differences[i] > 0)
      work->ranks[count++] = (eval_rank){work->differences[i], i};
  qsort(work->ranks, count, sizeof *work->ranks, eval_compare_ranks);
  return cli_min_size(count, (size_t)eval_given.worst);
}

// ---- Text ----

static void eval_print_class(const eval_work *work, double index) {
  const char *label = index >= 0 ? cli_label(work->labels, (size_t)index) : NULL;
  cli_print_text(label);
  if (index < 0 && work->task.kind != CLI_TARGET_CHOICE)
    printf("NaN");
  else
    printf(label ? " (class %.0f)" : "class %.0f", index);
}

static void eval_print_share(const char *name, size_t part, size_t whole) {
  printf("  %-10s %.2f%% (%zu of %zu)\n", name, 100 * (double)part / (double)whole, part, whole);
}

static void eval_print_miss(const eval_work *work, const cli_score *score) {
  if (!eval_has_classes(work) && work->output_size == 1) {
    printf("%g, not %g", score->given, score->expected);
  } else if (!eval_has_classes(work)) {
    printf("root mean square error %.4g", score->loss);
  } else if (work->task.rows > 1) {
    printf("%zu of %zu wrong", work->task.rows - score->right, work->task.rows);
  } else {
    eval_print_class(work, score->given);
    if (work->task.kind != CLI_TARGET_CHOICE) printf(" with a score of %.4g", score->score);
    printf(", not ");
    eval_print_class(work, score->expected);
  }
}

static void eval_print_side(const eval_work *work, size_t side) {
  const eval_totals totals = eval_total(work, side);
  putchar('\n');
  cli_print_text(work->pair.jobs[side]->options.model);
  putchar('\n');
  if (eval_has_classes(work))
    eval_print_share("accuracy", totals.right, totals.rows);
  else
    printf("  mean absolute error %.6g, root mean square error %.6g\n", totals.absolute_error,
           totals.root_mean_square_error);
  if (eval_has_top_five(work)) eval_print_share("top 5", totals.in_top_five, totals.rows);
  for (size_t i = 0, count = eval_rank_worst(work, side); i < count; i++) {
    printf("%s    sample %zu: ", i == 0 ? "  worst samples\n" : "", work->ranks[i].sample);
    eval_print_miss(work, &work->scores[side][work->ranks[i].sample]);
    putchar('\n');
  }
}

static void eval_print_text(const eval_work *work) {
  printf("%zu sample%s\n", work->samples.count, work->samples.count == 1 ? "" : "s");
  for (size_t side = 0; eval_given.y && side < work->pair.count; side++) eval_print_side(work, side);
  if (work->pair.count == 1) return;
  const eval_agreement agreement = eval_agreement_of(work);
  puts("\nbetween the two");
  if (eval_has_classes(work)) eval_print_share("agreement", agreement.agreeing, agreement.rows);
  printf("  largest difference %.4g\n", agreement.largest_difference);
  for (size_t i = 0, count = eval_rank_apart(work); i < count; i++) {
    const size_t sample = work->ranks[i].sample;
    printf("%s    sample %zu: by %.4g", i == 0 ? "  furthest apart\n" : "", sample, work->differences[sample]);
    for (size_t side = 0; eval_has_classes(work) && work->task.rows == 1 && work->agreeing[sample] == 0 && side < 2;
         side++) {
      printf(side ? " against " : ", ");
      eval_print_class(work, work->scores[side][sample].given);
    }
    putchar('\n');
  }
}

// ---- JSON ----

static void eval_add_side(const eval_work *work, size_t side, cJSON *model) {
  const eval_totals totals = eval_total(work, side);
  if (eval_has_classes(work)) {
    cJSON_AddNumberToObject(model, "accuracy", (double)totals.right / (double)totals.rows);
    cJSON_AddNumberToObject(model, "correct", (double)totals.right);
  } else {
    cJSON_AddNumberToObject(model, "mean_absolute_error", totals.absolute_error);
    cJSON_AddNumberToObject(model, "root_mean_square_error", totals.root_mean_square_error);
  }
  if (eval_has_top_five(work))
    cJSON_AddNumberToObject(model, "top_5_accuracy", (double)totals.in_top_five / (double)totals.rows);
  cJSON *worst = cJSON_AddArrayToObject(model, "worst");
  for (size_t i = 0, count = eval_rank_worst(work, side); i < count; i++) {
    const cli_score *score = &work->scores[side][work->ranks[i].sample];
    cJSON *item = cli_json_append_object(worst);
    cJSON_AddNumberToObject(item, "sample", (double)work->ranks[i].sample);
    cJSON_AddNumberToObject(item, "loss", score->loss);
    if (eval_has_classes(work) ? work->task.rows > 1 : work->output_size > 1) continue;
    cJSON_AddNumberToObject(item, "predicted", score->given);
    cJSON_AddNumberToObject(item, "expected", score->expected);
  }
}

static void eval_print_json(const eval_work *work) {
  cJSON *document = cJSON_CreateObject();
  cJSON_AddNumberToObject(document, "samples", (double)work->samples.count);
  cJSON *models = cJSON_AddArrayToObject(document, "models");
  for (size_t side = 0; side < work->pair.count; side++) {
    cJSON *model = cli_json_append_object(models);
    cli_json_add_text(model, "path", work->pair.jobs[side]->options.model);
    if (eval_given.y) eval_add_side(work, side, model);
  }
  if (work->pair.count == 2) {
    const eval_agreement agreement = eval_agreement_of(work);
    if (eval_has_classes(work))
      cJSON_AddNumberToObject(document, "agreement", (double)agreement.agreeing / (double)agreement.rows);
    cJSON_AddNumberToObject(document, "largest_difference", agreement.largest_difference);
    cJSON *apart = cJSON_AddArrayToObject(document, "furthest_apart");
    for (size_t i = 0, count = eval_rank_apart(work); i < count; i++) {
      cJSON *item = cli_json_append_object(apart);
      cJSON_AddNumberToObject(item, "sample", (double)work->ranks[i].sample);
      cJSON_AddNumberToObject(item, "difference", work->ranks[i].badness);
    }
  }
  cli_json_print_and_delete(document);
}

// ---- The command ----

static satu_status eval_load(cli_job *job, eval_work *work, satu_error *err) {
  const size_t outputs = satu_session_output_count(job->session);
  if ((size_t)eval_given.output >= outputs)
    return cli_fail(err, SATU_INVALID_ARGUMENT, "there is no output %d: the model has %zu", eval_given.output, outputs);
  CLI_TRY(cli_samples_load(&work->pair, eval_given.x, &work->samples, err));
  const size_t count = work->samples.count;
  if (eval_given.y) CLI_TRY(cli_samples_read_named(eval_given.y, "y", &job->region, &work->targets, err));
  if (eval_given.y && (size_t)work->targets.dim[0] != count)
    return cli_fail(err, SATU_INVALID_ARGUMENT, "%.500s has %zu samples, but %.500s has %lld targets", eval_given.x,
                    count, eval_given.y, (long long)work->targets.dim[0]);
  for (size_t side = 0; side < 2; side++) work->scores[side] = CLI_TAKE(&job->region, cli_score, count);
  work->differences = CLI_TAKE(&job->region, double, count);
  work->agreeing = CLI_TAKE(&job->region, size_t, count);
  work->ranks = CLI_TAKE(&job->region, eval_rank, count);
  const bool taken = work->scores[0] && work->scores[1] && work->differences && work->agreeing && work->ranks;
  return taken ? SATU_OK : cli_no_memory(err);
}

static satu_status eval_main(cli_job *job, satu_error *err) {
  const bool twins = job->options.input_count > 0;
  if (!twins && !eval_given.y) return cli_wrong_usage(job, err, "eval needs --y FILE, or a second model");
  cli_options second = job->options;
  if (twins) second.model = job->options.inputs[0];
  eval_work work = {0};
  satu_status status = cli_pair_open(&work.pair, job, twins ? &second : NULL, err);
  if (status == SATU_OK) status = eval_load(job, &work, err);
  if (status == SATU_OK) status = eval_run(&work, err);
  if (status == SATU_OK) (job->options.json ? eval_print_json : eval_print_text)(&work);
  cli_pair_close(&work.pair);
  return status;
}

const cli_command cli_eval_command = {
    .name = "eval",
    .arguments = "A [B] --x X.npy --y Y.npy",
    .help = "Measure accuracy over a data set, and the agreement of two models",
    .example = "float.tflite int8.tflite --x images.npy --y classes.npy",
    .run = eval_main,
    .least_words = 1,
    .most_words = 2,
    .flags = eval_flags,
    .shared_flags = CLI_MODEL_FLAGS | CLI_INPUT_FLAGS | CLI_STEPS_FLAG,
};
