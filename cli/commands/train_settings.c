#include "commands/train_settings.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "io/labels.h"

cli_train_settings cli_train_given = {.learning_rate = NAN};

// In the order of train.h's enums.
static const char *const settings_losses[] = {"auto", "mse", "mae", "binary", "categorical", "sparse", NULL};
static const char *const settings_reductions[] = {"mean", "sum", NULL};
static const char *const settings_optimizers[] = {"adam", "sgd", NULL};

const char *cli_loss_name(satu_loss loss) { return settings_losses[loss]; }

bool cli_train_any_given(void) {
  const cli_train_settings *s = &cli_train_given;
  return s->layers || s->loss || s->reduction || s->optimizer || s->labels || s->momentum != 0 || s->batch_size ||
         s->new_head;
}

satu_status cli_split_list(cli_region *region, const char *list, const char ***items, size_t *count, satu_error *err) {
  char *text = cli_region_text(region, list, strlen(list));
  *items = CLI_TAKE(region, const char *, strlen(list) + 2);
  if (!text || !*items) return cli_no_memory(err);
  for (*count = 0; text;) (*items)[(*count)++] = strsep(&text, ",");
  return SATU_OK;
}

static satu_status settings_choose(cli_job *job, const char *flag, const char *given, const char *const *names,
                                   int *choice, satu_error *err) {
  if (!given) return SATU_OK;
  for (*choice = 0; names[*choice]; ++*choice)
    if (strcmp(given, names[*choice]) == 0) return SATU_OK;
  const satu_status status = cli_wrong_usage(job, err, "--%s takes %s", flag, names[0]);
  while (*++names) cli_error_append(err, "%s%s", names[1] ? ", " : " or ", *names);
  cli_error_append(err, ", not \"%.100s\"", given);
  return status;
}

static satu_status settings_choose_layers(cli_job *job, satu_train_options *o, satu_error *err) {
  const char *layers = cli_train_given.layers;
  if (layers || o->operator_count == 0) o->operators = NULL;
  if (!layers) return SATU_OK;
  char *end;
  const long count = strtol(layers, &end, 10);
  if (*end == 0 && (count < 1 || count > INT_MAX))
    return cli_wrong_usage(job, err, "--layers takes a count from 1, or names, not \"%s\"", layers);
  if (*end == 0) {
    o->last_layers = (int)count;
    return SATU_OK;
  }
  const char **names;
  size_t name_count;
  CLI_TRY(cli_split_list(&job->region, layers, &names, &name_count, err));
  o->names = names;
  return SATU_OK;
}

satu_status cli_train_options(cli_job *job, const satu_trainer *trainer, satu_train_options *o, satu_error *err) {
  const cli_train_settings *s = &cli_train_given;
  const satu_train_options *stored = satu_trainer_stored_options(trainer);
  *o = stored ? *stored : (satu_train_options){.size = sizeof *o};
  int loss = (int)o->loss, reduction = (int)o->reduction, optimizer = (int)o->optimizer;
  CLI_TRY(settings_choose(job, "loss", s->loss, settings_losses, &loss, err));
  CLI_TRY(settings_choose(job, "reduction", s->reduction, settings_reductions, &reduction, err));
  CLI_TRY(settings_choose(job, "optimizer", s->optimizer, settings_optimizers, &optimizer, err));
  o->loss = (satu_loss)loss;
  o->reduction = (satu_reduction)reduction;
  o->optimizer = (satu_optimizer)optimizer;
  o->momentum = (float)s->momentum;
  o->threads = job->options.threads;
  if (s->batch_size) o->batch_size = s->batch_size;
  if (!isnan(s->learning_rate)) o->learning_rate = (float)s->learning_rate;
  if (!isnan(s->learning_rate) && !(o->learning_rate > 0 && isfinite(o->learning_rate)))
    return cli_wrong_usage(job, err, "--learning-rate takes a positive number, not %g", s->learning_rate);
  if (o->momentum != 0 && (o->optimizer != SATU_OPTIMIZER_SGD || o->momentum < 0 || o->momentum >= 1))
    return cli_wrong_usage(job, err, "--momentum needs --optimizer sgd, and lies from 0 to below 1");
  if (s->labels && !s->new_head) return cli_wrong_usage(job, err, "--labels needs --new-head");
  return settings_choose_layers(job, o, err);
}

satu_status cli_train_prepare_as_exported(cli_job *job, satu_trainer *trainer, satu_error *err) {
  satu_labels labels;
  satu_train_options options;
  if (cli_train_given.new_head) {
    if (!cli_train_given.labels) return cli_wrong_usage(job, err, "--new-head needs --labels FILE");
    CLI_TRY(cli_labels_read(job, cli_train_given.labels, &labels, err));
    CLI_TRY(satu_trainer_replace_head(trainer, labels.names, labels.count, err));
  }
  CLI_TRY(cli_train_options(job, trainer, &options, err));
  if (options.batch_size == 0) options.batch_size = 1;
  return satu_trainer_prepare(trainer, &options, err);
}
