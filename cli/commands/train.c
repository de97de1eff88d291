// satu train: a better model from the user's own data.
#include <math.h>
#include <signal.h>

#include "commands/train_settings.h"
#include "io/files.h"
#include "io/save.h"
#include "io/train_data.h"
#include "print/metadata.h"
#include "print/progress.h"
#include "print/train_plot.h"
#include "satu/export.h"
#include "session.h"
#include "support/paths.h"
#include "support/system.h"

enum { TRAIN_EPOCHS = 10, TRAIN_HEAD_EPOCHS = 50 };

static struct {
  const char *x, *y, *data, *val_x, *val_y, *output, *checkpoint, *cache_limit, *state;
  double val_split;
  int epochs, seed;
  bool in_order, resume, restart, plot, store_settings;
} train_given = {.cache_limit = "512M"};

static const cli_flag train_flags[] = {
    {"output", "FILE", CLI_TEXT, &train_given.output, "The trained model to write", 'o', .required = true},
    {"x", "FILE", CLI_TEXT, &train_given.x, "The samples, as .npy or .npz; one for each input, with commas between"},
    {"y", "FILE", CLI_TEXT, &train_given.y, "Their targets, likewise, as classes or values; one for each output"},
    {"data", "DIR", CLI_TEXT, &train_given.data, "In place of those, a folder of pictures or sounds for each class"},
    {"state", "FILE", CLI_TEXT, &train_given.state, "Start from what firmware has learnt; without data, just write it"},
    {"epochs", "N", CLI_COUNT, &train_given.epochs, "Passes over the data in all (default: 10; 50 for a new head)"},
    CLI_TRAIN_FLAGS("32"),
    {"learning-rate", "R", CLI_REAL, &cli_train_given.learning_rate, "Default: 0.001 for adam, 0.01 for sgd"},
    {"val-split", "SHARE", CLI_REAL, &train_given.val_split, "Hold out this share of the samples, as in 0.2"},
    {"val-x", "FILE", CLI_TEXT, &train_given.val_x, "Or validate on these samples"},
    {"val-y", "FILE", CLI_TEXT, &train_given.val_y, "And their targets"},
    {"seed", "N", CLI_WHOLE, &train_given.seed, "Decides the order of the samples (default: 0)"},
    {"in-order", NULL, CLI_SWITCH, &train_given.in_order, "Do not shuffle"},
    {"checkpoint", "FILE", CLI_TEXT, &train_given.checkpoint, "Where progress is kept (default: OUT.checkpoint)"},
    {"resume", NULL, CLI_SWITCH, &train_given.resume, "Go on from the checkpoint, if there is one"},
    {"restart", NULL, CLI_SWITCH, &train_given.restart, "Start anew, though the checkpoint holds an unfinished run"},
    {"cache-limit", "SIZE", CLI_TEXT, &train_given.cache_limit, "For the frozen layers' features (default: 512M)"},
    {"plot", NULL, CLI_SWITCH, &train_given.plot, "Draw the curves to a last word that ends in .svg, or to OUT.svg"},
    {"store-settings", NULL, CLI_SWITCH, &train_given.store_settings, "Write CIRCLE_TRAINING metadata into the model"},
    {0},
};

typedef struct {
  cli_job *job;
  satu_trainer *trainer;
  cli_train_data data, validation;
  satu_labels labels; // Of a new head.
  size_t *order;      // The samples of `data`, with those that are held out last.
  satu_fit_options fit;
  const char *plot;
  const char *model_file; // The output, or in a package's folder the model.
  size_t cached_bytes, epochs_shown;
  cli_progress progress;
  satu_phase phase;
  bool load_failed;
} train_work;

static volatile sig_atomic_t train_interrupted;

// ---- Setting up ----

static const char *train_beside_output(cli_job *job, const char *suffix) {
  size_t length = strlen(train_given.output);
  while (length > 1 && strchr(CLI_SEPARATORS, train_given.output[length - 1])) length--; // A package's folder.
  char *path = cli_region_take(&job->region, length + strlen(suffix) + 1, 1);
  if (path) stpcpy(stpncpy(path, train_given.output, length), suffix);
  return path;
}

static bool train_only_converts(void) {
  return train_given.state && !train_given.data && !train_given.x && !train_given.y;
}

static satu_status train_check_flags(train_work *w, satu_error *err) {
  cli_job *job = w->job;
  const char *word = job->options.input_count > 0 ? job->options.inputs[0] : NULL;
  const bool about_epochs = train_given.epochs || train_given.checkpoint || train_given.resume || train_given.restart ||
                            train_given.plot || train_given.val_x || train_given.val_split != 0;
  const bool has_data = train_given.data ? !train_given.x && !train_given.y : train_given.x && train_given.y;
  if (!has_data && (about_epochs || !train_only_converts()))
    return cli_wrong_usage(job, err, "train needs either --x FILE and --y FILE, or --data DIR");
  if (!train_given.val_x != !train_given.val_y ||
      (train_given.val_x && (train_given.data || train_given.val_split != 0)))
    return cli_wrong_usage(job, err, "--val-x and --val-y go together, and not with --data or --val-split");
  if (train_given.val_split < 0 || train_given.val_split >= 1)
    return cli_wrong_usage(job, err, "--val-split takes a share from 0 to below 1, not %g", train_given.val_split);
  if (job->options.signature) return cli_wrong_usage(job, err, "train takes no --signature: it trains the main graph");
  if (word && (!train_given.plot || !cli_has_extension(word, (const char *[]){".svg", NULL})))
    return cli_wrong_usage(job, err, "train takes one model, and with --plot a file that ends in .svg, not \"%s\"",
                           word);
  w->plot = word ? word : train_beside_output(job, ".svg");
  w->fit.checkpoint = train_given.checkpoint ? train_given.checkpoint : train_beside_output(job, ".checkpoint");
  if (!w->plot || !w->fit.checkpoint) return cli_no_memory(err);
  if (train_given.resume && train_given.restart)
    return cli_wrong_usage(job, err, "give --resume or --restart, not both");
  if (word) cli_forget_input(word);
  return cli_read_size(job, "cache-limit", train_given.cache_limit, &w->fit.cache_bytes, err);
}

static satu_status train_open(train_work *w, satu_error *err) {
  satu_trainer_close(w->trainer);
  return cli_job_check_flags(
      w->job, satu_trainer_open_outline(w->job->outline, &w->job->options.model_options, &w->trainer, err));
}

static satu_status train_read_data(train_work *w, satu_error *err) {
  const satu_outline_graph *graph = satu_outline_get_graph(w->job->outline, 0);
  const size_t inputs = graph->inputs.count, outputs = graph->outputs.count;
  if (train_given.data && (inputs != 1 || outputs != 1))
    return cli_fail(err, SATU_INVALID_ARGUMENT, "--data needs one input and one output, but the model has %zu and %zu",
                    inputs, outputs);
  const cli_train_paths paths = {.x = train_given.x, .y = train_given.y};
  CLI_TRY(train_given.data ? cli_train_read_folders(w->job, train_given.data, &w->data, err)
                           : cli_train_read_arrays(w->job, paths, NULL, &w->data, err));
  if (train_given.val_x)
    CLI_TRY(cli_train_read_arrays(w->job, (cli_train_paths){.x = train_given.val_x, .y = train_given.val_y}, &paths,
                                  &w->validation, err));
  return cli_train_given.new_head ? cli_train_choose_labels(w->job, &w->data, &w->labels, err) : SATU_OK;
}

static satu_status train_prepare(train_work *w, satu_train_options *options, satu_loss default_loss, satu_error *err) {
  if (cli_train_given.new_head) CLI_TRY(satu_trainer_replace_head(w->trainer, w->labels.names, w->labels.count, err));
  CLI_TRY(cli_train_options(w->job, w->trainer, options, err));
  if (options->loss == SATU_LOSS_AUTO) options->loss = default_loss;
  CLI_TRY(cli_train_shape_inputs(&w->data, w->trainer, err));
  return satu_trainer_prepare(w->trainer, options, err);
}

// Class numbers for an output that no SOFTMAX or LOGISTIC makes show that it holds logits.
static satu_status train_set_up(train_work *w, satu_error *err) {
  satu_train_options options;
  CLI_TRY(cli_job_open_outline(w->job, err));
  CLI_TRY(train_open(w, err));
  CLI_TRY(train_read_data(w, err));
  CLI_TRY(train_prepare(w, &options, SATU_LOSS_AUTO, err));
  if (train_given.data) {
    const cli_array output = cli_shape_of(satu_trainer_output(w->trainer, 0));
    const size_t classes = (size_t)cli_last_dim(&output);
    const satu_labels labels = cli_train_given.new_head ? w->labels : cli_output_labels(w->job, 0, classes);
    CLI_TRY(cli_train_match_folders(&w->data, labels, classes, err));
  }
  CLI_TRY(cli_train_check_data(w->job, &w->data, NULL, w->trainer, err));
  bool logits =
      options.loss == SATU_LOSS_AUTO && satu_trainer_options(w->trainer)->loss == SATU_LOSS_MEAN_SQUARED_ERROR;
  for (size_t i = 0; i < w->data.target_count; i++) logits &= w->data.targets[i].classes;
  if (logits) CLI_TRY(train_open(w, err));
  if (logits) CLI_TRY(train_prepare(w, &options, SATU_LOSS_CATEGORICAL_CROSS_ENTROPY, err));
  for (size_t i = 0; i < w->data.input_count; i++)
    if (w->data.inputs[i].pictures)
      CLI_TRY(satu_trainer_describe_input(w->trainer, i, &w->data.inputs[i].picture_options, err));
  return cli_train_check_data(w->job, &w->validation, &w->data, w->trainer, err);
}

static satu_status train_import_state(train_work *w, int *version, satu_error *err) {
  enum { MOST_STATE_BYTES = 1 << 30 };
  cli_string state;
  satu_status status = cli_read_file(train_given.state, MOST_STATE_BYTES, &w->job->region, &state, err);
  if (status == SATU_OK) status = satu_trainer_import_state(w->trainer, state.data, state.size, version, err);
  if (status != SATU_OK) return cli_wrap(err, status, "%.500s: ", train_given.state);
  if (*version == 1)
    cli_print_message("the state has version 1, which does not name its model: only its size was checked");
  return SATU_OK;
}

// One sample is held out of each equal stretch, so sorted data give each class its share. Its place there varies, or
// classes that come in turn could be held out whole.
static size_t train_held_sample(uint64_t number, uint64_t held, uint64_t count) {
  const uint64_t first = number * count / held, length = (number + 1) * count / held - first;
  const uint64_t scattered = (number + 1) * (number + 1) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
  return (size_t)(first + scattered % length);
}

static satu_status train_split(train_work *w, satu_error *err) {
  const size_t count = w->data.count, held = (size_t)ceil(train_given.val_split * (double)count - 1e-9);
  if (held >= count) return cli_fail(err, SATU_INVALID_ARGUMENT, "--val-split leaves none of %zu samples", count);
  w->order = CLI_TAKE(&w->job->region, size_t, count);
  if (!w->order) return cli_no_memory(err);
  for (size_t i = 0, taken = 0; i < count; i++) {
    const bool holds = taken < held && i == train_held_sample(taken, held, count);
    w->order[holds ? count - held + taken : i - taken] = i;
    taken += holds;
  }
  w->fit.samples = count - held;
  w->fit.validation_samples = held + w->validation.count;
  return SATU_OK;
}

static unsigned train_export_flags(void) { return train_given.store_settings ? SATU_EXPORT_SETTINGS : 0; }

// Every output is checked before the first step. The trained model alone may replace an input: the old model.
static satu_status train_make_room(train_work *w, satu_error *err) {
  const char *output = train_given.output;
  if (!train_only_converts()) CLI_TRY(cli_check_not_input(w->fit.checkpoint, err));
  if (train_given.plot) CLI_TRY(cli_check_not_input(w->plot, err));
  if (cli_same_file(output, w->job->options.model)) cli_forget_input(output);
  CLI_TRY(cli_check_not_input(output, err));
  satu_file_kind kind;
  const char *member, *folder = train_beside_output(w->job, "");
  CLI_TRY(satu_trainer_check_export(w->trainer, output, train_export_flags(), &kind, &member, err));
  w->model_file = kind == SATU_FILE_FOLDER ? cli_join_path(&w->job->region, output, member) : output;
  if (!folder || !w->model_file) return cli_no_memory(err);
  CLI_TRY(cli_make_room_for(kind == SATU_FILE_FOLDER ? folder : output, kind, err));
  if (train_only_converts()) return SATU_OK;
  CLI_TRY(cli_make_room_for(w->fit.checkpoint, SATU_FILE_CHECKPOINT, err));
  return train_given.plot ? cli_make_room_for(w->plot, SATU_FILE_OTHER, err) : SATU_OK;
}

static satu_status train_resume(train_work *w, satu_error *err) {
  const char *path = w->fit.checkpoint;
  satu_error note;
  if (train_given.resume && !cli_look_at(path).exists) {
    cli_error_set(&note, "there is no %.500s, so starting anew", path);
  } else if (train_given.resume) {
    CLI_TRY(satu_trainer_restore(w->trainer, path, err));
    w->epochs_shown = satu_trainer_epoch_count(w->trainer);
    cli_error_set(&note, "going on after %zu epochs, at step %llu", w->epochs_shown,
                  (unsigned long long)satu_trainer_step_count(w->trainer));
  } else {
    bool foreign;
    w->fit.restart = true;
    CLI_TRY(satu_trainer_check_fit(w->trainer, &w->fit, &w->cached_bytes, &foreign, err));
    if (!foreign) return SATU_OK;
    // A run that finished wrote its model after its last checkpoint.
    if (!train_given.restart && !cli_changed_since(w->model_file, path))
      return cli_fail(err, SATU_IO_ERROR,
                      "%.500s holds an unfinished run: add --resume to go on with it, or --restart to start anew",
                      path);
    w->fit.flags = train_given.restart ? 0 : SATU_SPARE_CHECKPOINT; // The user may only have forgotten --resume.
    cli_error_set(&note, "starting anew; the last run's checkpoint will be kept as %.500s.previous", path);
  }
  cli_print_message(note.text);
  return SATU_OK;
}

// ---- Reports ----

// Accuracy means nothing for a regression.
static bool train_has_accuracy(const train_work *w) {
  const satu_loss loss = satu_trainer_options(w->trainer)->loss;
  return w->data.targets->classes || (loss != SATU_LOSS_MEAN_SQUARED_ERROR && loss != SATU_LOSS_MEAN_ABSOLUTE_ERROR);
}

static cli_text train_memory_text(const train_work *w, satu_memory_use use) {
  return cli_bytes_text((double)satu_trainer_memory(w->trainer, use));
}

static void train_print_plan(const train_work *w, FILE *out) {
  const satu_train_options *o = satu_trainer_options(w->trainer);
  long long weights = 0;
  for (size_t i = 0; i < satu_trainer_weight_count(w->trainer); i++)
    weights += satu_tensor_elements(satu_trainer_weight(w->trainer, i));
  (void)fprintf(out, "data    %zu samples in batches of %d", w->fit.samples, o->batch_size);
  if (satu_trainer_is_unrolled(w->trainer)) (void)fputs(" (run one at a time)", out);
  if (w->fit.validation_samples) (void)fprintf(out, ", and %zu to validate", w->fit.validation_samples);
  (void)fprintf(out, "\nlearns  %lld weights in %zu layer%s, by %s at a rate of %g, with the %s loss\n", weights,
                o->operator_count, o->operator_count == 1 ? "" : "s",
                o->optimizer == SATU_OPTIMIZER_SGD ? "SGD" : "Adam", (double)o->learning_rate, cli_loss_name(o->loss));
  (void)fprintf(out, "memory  %s: weights %s, optimizer %s, tensors %s", train_memory_text(w, SATU_MEMORY_TOTAL).text,
                train_memory_text(w, SATU_MEMORY_WEIGHTS).text, train_memory_text(w, SATU_MEMORY_OPTIMIZER).text,
                train_memory_text(w, SATU_MEMORY_TENSORS).text);
  if (w->cached_bytes) (void)fprintf(out, "; and %s of features", cli_bytes_text((double)w->cached_bytes).text);
  (void)fputs("\n", out);
  (void)fflush(out);
}

static void train_print_epoch(const train_work *w, size_t index, FILE *out) {
  const satu_epoch *e = satu_trainer_epoch(w->trainer, index);
  (void)fprintf(out, "epoch %zu/%d  loss %#.4g", index + 1, w->fit.epochs, e->loss);
  if (train_has_accuracy(w)) (void)fprintf(out, "  accuracy %.2f%%", 100 * e->accuracy);
  if (w->fit.validation_samples) (void)fprintf(out, "  validation loss %#.4g", e->validation_loss);
  if (w->fit.validation_samples && train_has_accuracy(w))
    (void)fprintf(out, "  accuracy %.2f%%", 100 * e->validation_accuracy);
  (void)fputs("\n", out);
  (void)fflush(out);
}

static void train_print_json(const train_work *w) {
  static const char *const uses[] = {"total", "weights", "optimizer", "tensors"};
  cJSON *document = cJSON_CreateObject();
  cli_json_add_text(document, "output", train_given.output);
  cli_json_add_text(document, "checkpoint", w->fit.checkpoint);
  cli_json_add_text(document, "loss", cli_loss_name(satu_trainer_options(w->trainer)->loss));
  cJSON_AddNumberToObject(document, "samples", (double)w->fit.samples);
  cJSON_AddNumberToObject(document, "validation_samples", (double)w->fit.validation_samples);
  cJSON_AddNumberToObject(document, "steps", (double)satu_trainer_step_count(w->trainer));
  cJSON_AddBoolToObject(document, "one_at_a_time", satu_trainer_is_unrolled(w->trainer));
  cJSON *memory = cJSON_AddObjectToObject(document, "memory_bytes"),
        *epochs = cJSON_AddArrayToObject(document, "epochs");
  for (size_t use = 0; use < CLI_LENGTH(uses); use++)
    cJSON_AddNumberToObject(memory, uses[use], (double)satu_trainer_memory(w->trainer, (satu_memory_use)use));
  cJSON_AddNumberToObject(memory, "features", (double)w->cached_bytes);
  for (size_t i = 0; i < satu_trainer_epoch_count(w->trainer); i++) {
    const satu_epoch *e = satu_trainer_epoch(w->trainer, i);
    cJSON *item = cli_json_append_object(epochs);
    cJSON_AddNumberToObject(item, "loss", e->loss);
    cJSON_AddNumberToObject(item, "accuracy", train_has_accuracy(w) ? e->accuracy : NAN);
    cJSON_AddNumberToObject(item, "validation_loss", e->validation_loss);
    cJSON_AddNumberToObject(item, "validation_accuracy", train_has_accuracy(w) ? e->validation_accuracy : NAN);
  }
  cli_json_print_and_delete(document);
}

// ---- Training ----

static satu_status train_load(void *context, size_t sample, void *const *inputs, void *const *targets,
                              satu_error *err) {
  train_work *w = context;
  const satu_status status = sample < w->data.count
                                 ? cli_train_load(&w->data, w->trainer, w->order[sample], err)
                                 : cli_train_load(&w->validation, w->trainer, sample - w->data.count, err);
  w->load_failed = status != SATU_OK;
  return status;
}

static bool train_show_progress(void *context, satu_phase phase, size_t done, size_t total) {
  static const char *const counted[] = {"features", "samples", "validation samples"};
  train_work *w = context;
  if (phase != w->phase || !w->progress.what) {
    cli_progress_finish(&w->progress);
    w->progress = cli_progress_start(counted[phase], total);
    w->phase = phase;
  }
  char note[64];
  (void)snprintf(note, sizeof note, "epoch %zu, loss %#.3g", w->epochs_shown + 1,
                 (double)satu_trainer_loss(w->trainer, 0));
  if (done < total) cli_progress_update(&w->progress, done, phase == SATU_PHASE_FEATURES ? NULL : note);
  if (done == total) {
    cli_progress_finish(&w->progress);
    w->progress.what = NULL;
  }
  while (w->epochs_shown < satu_trainer_epoch_count(w->trainer))
    train_print_epoch(w, w->epochs_shown++, w->job->options.json ? stderr : stdout);
  return !train_interrupted;
}

static void train_on_signal(int number) { train_interrupted = 1; }

// A second signal ends the program at once, which costs only the progress since the last checkpoint.
static satu_status train_fit(train_work *w, satu_error *err) {
  cli_catch_interrupts(CLI_FIRST_STOP, train_on_signal);
  train_print_plan(w, w->job->options.json ? stderr : stdout);
  const satu_status status = satu_trainer_fit(w->trainer, &w->fit, err);
  cli_progress_finish(&w->progress);
  if (w->load_failed && train_given.data) CLI_TRY(cli_train_check_pictures(&w->data, err));
  CLI_TRY(status);
  const size_t epochs = satu_trainer_epoch_count(w->trainer);
  if (train_given.plot && epochs > 0) CLI_TRY(cli_train_plot(w->plot, w->trainer, train_has_accuracy(w), err));
  if (epochs >= (size_t)w->fit.epochs) return SATU_OK;
  bool foreign;
  CLI_TRY(satu_trainer_check_fit(w->trainer, &w->fit, &w->cached_bytes, &foreign, err));
  if (foreign) return cli_fail(err, SATU_CANCELLED, "stopped, and left %.500s as it was", w->fit.checkpoint);
  return cli_fail(err, SATU_CANCELLED, "stopped in epoch %zu, and saved %.500s; add --resume to go on", epochs + 1,
                  w->fit.checkpoint);
}

static void train_print_output(void) {
  printf("wrote   ");
  cli_print_text(train_given.output);
  putchar('\n');
}

static satu_status train_convert_state(train_work *w, satu_error *err) {
  int version;
  CLI_TRY(cli_job_open_outline(w->job, err));
  CLI_TRY(train_open(w, err));
  CLI_TRY(cli_train_prepare_as_exported(w->job, w->trainer, err));
  CLI_TRY(train_import_state(w, &version, err));
  CLI_TRY(cli_job_check_flags(w->job, train_make_room(w, err)));
  CLI_TRY(satu_trainer_export(w->trainer, train_given.output, train_export_flags(), err));
  if (!w->job->options.json) {
    train_print_output();
    return SATU_OK;
  }
  cJSON *document = cJSON_CreateObject();
  cli_json_add_text(document, "output", train_given.output);
  cJSON_AddNumberToObject(document, "state_version", version);
  cli_json_print_and_delete(document);
  return SATU_OK;
}

static satu_status train_run(train_work *w, satu_error *err) {
  int version;
  CLI_TRY(train_check_flags(w, err));
  if (train_only_converts()) return train_convert_state(w, err);
  CLI_TRY(train_set_up(w, err));
  if (train_given.state) CLI_TRY(train_import_state(w, &version, err));
  CLI_TRY(train_split(w, err));
  CLI_TRY(cli_job_check_flags(w->job, train_make_room(w, err)));
  CLI_TRY(train_resume(w, err));
  // The cache saves decoding pictures and running frozen layers.
  w->fit.cache_features = cli_train_given.new_head || cli_train_given.layers || train_given.data;
  bool foreign;
  CLI_TRY(satu_trainer_check_fit(w->trainer, &w->fit, &w->cached_bytes, &foreign, err));
  CLI_TRY(train_fit(w, err));
  CLI_TRY(satu_trainer_export(w->trainer, train_given.output, train_export_flags(), err));
  if (w->job->options.json)
    train_print_json(w);
  else
    train_print_output();
  return SATU_OK;
}

static satu_status train_main(cli_job *job, satu_error *err) {
  train_work work = {.job = job};
  work.fit = (satu_fit_options){.size = sizeof work.fit,
                                .load = train_load,
                                .progress = train_show_progress,
                                .context = &work,
                                .epochs = cli_train_given.new_head ? TRAIN_HEAD_EPOCHS : TRAIN_EPOCHS,
                                .seed = (uint64_t)train_given.seed,
                                .in_order = train_given.in_order};
  if (train_given.epochs) work.fit.epochs = train_given.epochs;
  const satu_status status = train_run(&work, err);
  satu_trainer_close(work.trainer);
  return status;
}

const cli_command cli_train_command = {
    .name = "train",
    .arguments = "MODEL (--x X.npy --y Y.npy | --data DIR | --state FILE) -o OUT",
    .help = "Train a model on your own data, or give it your own classes",
    .example = "mobilenet.tflite --new-head --data pictures -o mine.tflite",
    .run = train_main,
    .least_words = 1,
    .most_words = 2,
    .flags = train_flags,
    .shared_flags = CLI_MODEL_FLAGS | CLI_INPUT_FLAGS | CLI_SOUND_FLAG,
};
