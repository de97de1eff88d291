// satu export-c: a model compiled ahead of time into a folder of C.
#include "board.h"
#include "commands/train_settings.h"
#include "io/export_folder.h"
#include "io/labels.h"
#include "train/trainer.h"

static struct {
  const char *folder, *name, *target, *signature;
  bool train;
} export_given = {.name = "model"};

static const cli_flag export_flags[] = {
    {"output", "DIR", CLI_TEXT, &export_given.folder, "The folder to write", 'o', .required = true},
    {"name", "PREFIX", CLI_TEXT, &export_given.name, "Of the files, functions and macros (default: model)"},
    {"target", "T", CLI_TEXT, &export_given.target, "The board: cortex-m4, rv32... The code builds for all of them"},
    {"signature", "NAME", CLI_TEXT, &export_given.signature, "The entry point (default: the main graph)"},
    {"train", NULL, CLI_SWITCH, &export_given.train, "Export a training step, which these flags set up:"},
    CLI_TRAIN_FLAGS("1"),
    {0}};

static void export_report(const cli_job *job, const satu_c_folder *folder) {
  if (!job->options.json) {
    printf("arena  %zu bytes\nstate  %zu bytes\n", folder->arena_bytes, folder->state_bytes);
    return;
  }
  cJSON *document = cJSON_CreateObject();
  cJSON_AddNumberToObject(document, "arena_bytes", (double)folder->arena_bytes);
  cJSON_AddNumberToObject(document, "state_bytes", (double)folder->state_bytes);
  cli_json_print_and_delete(document);
}

static satu_status export_model(cli_job *job, satu_model *model, const satu_c_options *options, satu_error *err) {
  satu_c_folder folder;
  SATU_TRY(satu_export_c(model, options, &folder, err));
  SATU_TRY(cli_save_export(&job->region, export_given.folder, options->name, &folder, err));
  export_report(job, &folder);
  return SATU_OK;
}

static satu_status export_prepare_training(cli_job *job, satu_trainer *trainer, satu_error *err) {
  satu_labels labels;
  satu_train_options options;
  if (cli_train_given.new_head) {
    if (!cli_train_given.labels) return cli_wrong_usage(job, err, "--new-head needs --labels FILE");
    SATU_TRY(cli_labels_read(cli_train_given.labels, &job->region, &labels, err));
    SATU_TRY(satu_trainer_replace_head(trainer, labels.names, labels.count, err));
  }
  SATU_TRY(cli_train_options(job, trainer, &options, err));
  if (options.batch_size == 0) options.batch_size = 1;
  SATU_TRY(satu_trainer_prepare(trainer, &options, err));
  if (trainer->training.own_slot_count == 0) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "the model has state of its own, which would carry over between samples");
}

static satu_status export_training(cli_job *job, const satu_model_options *model_options, satu_c_options *options,
                                   satu_error *err) {
  if (export_given.signature) return cli_wrong_usage(job, err, "--train takes the main graph, and no --signature");
  satu_trainer *trainer;
  SATU_TRY(satu_trainer_open(job->options.model, model_options, &trainer, err));
  options->entry = SATU_ENTRY_STEP;
  satu_status status = export_prepare_training(job, trainer, err);
  if (status == SATU_OK) status = export_model(job, trainer->model, options, err);
  satu_trainer_close(trainer);
  return status;
}

static satu_status export_main(cli_job *job, satu_error *err) {
  const satu_c_target *target;
  satu_c_options options = {.name = export_given.name, .sources = cli_sources};
  SATU_TRY(cli_job_check_flags(job, satu_c_check_name(options.name, err)));
  if (export_given.target) SATU_TRY(cli_job_check_flags(job, satu_c_find_target(export_given.target, &target, err)));
  const satu_model_options model_options = {.size = sizeof model_options, .backends = "reference"};
  if (export_given.train) return export_training(job, &model_options, &options, err);
  if (cli_train_any_given()) return cli_wrong_usage(job, err, "the flags of training need --train");
  SATU_TRY(satu_model_open(job->options.model, &model_options, &job->model, err));
  SATU_TRY(cli_find_entry(job->model, export_given.signature, &options.entry, err));
  return export_model(job, job->model, &options, err);
}

const cli_command cli_export_c_command = {
    .name = "export-c",
    .arguments = "MODEL",
    .help = "Compile a model into a folder of C for a microcontroller",
    .run = export_main,
    .least_words = 1,
    .most_words = 1,
    .flags = export_flags,
};
