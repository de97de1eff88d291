// satu export-c: a model compiled ahead of time into a folder of C.
#include "commands/custom_ops.h"
#include "commands/train_settings.h"
#include "satu/export.h"

static struct {
  const char *folder, *name, *target, *signature;
  cli_texts custom;
  bool train;
} export_given = {.name = "model"};

static const cli_flag export_flags[] = {
    {"output", "DIR", CLI_TEXT, &export_given.folder, "The folder to write", 'o', .required = true},
    {"name", "PREFIX", CLI_TEXT, &export_given.name, "Of the files, functions and macros (default: model)"},
    {"target", "T", CLI_TEXT, &export_given.target, "The board: cortex-m4, rv32... The code builds for all of them"},
    {"signature", "NAME", CLI_TEXT, &export_given.signature, "The entry point (default: the main graph)"},
    CLI_CUSTOM_FLAG(&export_given.custom),
    {"train", NULL, CLI_SWITCH, &export_given.train, "Export a training step, which these flags set up:"},
    CLI_TRAIN_FLAGS("1"),
    {0}};

static void export_report(const cli_job *job, const satu_export_sizes *sizes) {
  if (!job->options.json) {
    printf("arena  %zu bytes\nstate  %zu bytes\n", sizes->arena_bytes, sizes->state_bytes);
    return;
  }
  cJSON *document = cJSON_CreateObject();
  cJSON_AddNumberToObject(document, "arena_bytes", (double)sizes->arena_bytes);
  cJSON_AddNumberToObject(document, "state_bytes", (double)sizes->state_bytes);
  cli_json_print_and_delete(document);
}

static satu_status export_training(cli_job *job, const satu_export_options *options, satu_export_sizes *sizes,
                                   satu_error *err) {
  satu_trainer *trainer;
  CLI_TRY(satu_trainer_open_outline(job->outline, &job->options.model_options, &trainer, err));
  satu_status status = cli_train_prepare_as_exported(job, trainer, err);
  if (status == SATU_OK)
    status = cli_job_check_flags(job, satu_trainer_export_c(trainer, export_given.folder, options, sizes, err));
  satu_trainer_close(trainer);
  return status;
}

static satu_status export_main(cli_job *job, satu_error *err) {
  satu_export_options options = {.size = sizeof options,
                                 .name = export_given.name,
                                 .signature = export_given.signature,
                                 .target = export_given.target,
                                 .custom_op_count = export_given.custom.count};
  CLI_TRY(cli_read_custom_ops(job, export_given.custom, &options.custom_ops, err));
  if (export_given.train && options.signature)
    return cli_wrong_usage(job, err, "--train takes the main graph, and no --signature");
  if (!export_given.train && cli_train_any_given())
    return cli_wrong_usage(job, err, "the flags of training need --train");
  const satu_outline_entry *entry;
  satu_export_sizes sizes;
  job->options.model_options.backends = "reference";
  CLI_TRY(cli_job_open_outline(job, err));
  CLI_TRY(cli_job_find_entry(job, options.signature, &entry, err));
  CLI_TRY(export_given.train
              ? export_training(job, &options, &sizes, err)
              : cli_job_check_flags(job, satu_export_c(job->outline, export_given.folder, &options, &sizes, err)));
  export_report(job, &sizes);
  return SATU_OK;
}

const cli_command cli_export_c_command = {
    .name = "export-c",
    .arguments = "MODEL",
    .help = "Compile a model into a folder of C for a microcontroller",
    .example = "int8.tflite --name digits -o firmware",
    .run = export_main,
    .least_words = 1,
    .most_words = 1,
    .flags = export_flags,
};
