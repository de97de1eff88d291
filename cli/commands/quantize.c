// satu quantize: a float model in integers, and what that cost.
#include "satu/quantize.h"

#include <math.h>

#include "io/files.h"
#include "io/samples.h"
#include "io/train_data.h"
#include "print/metadata.h"
#include "print/progress.h"
#include "print/quantized.h"
#include "satu/text.h"

static struct {
  const char *output, *form, *x, *y, *data, *text;
  int block;
  bool integer_io;
  double max_loss;
} quantize_given = {.block = -1, .max_loss = NAN};

static const cli_flag quantize_flags[] = {
    {.name = "output",
     .argument = "FILE",
     .kind = CLI_TEXT,
     .value = (void *)&quantize_given.output,
     .help = "The new .tflite or .circle, or a language model's package",
     .letter = 'o',
     .required = true},
    {.name = "to",
     .argument = "FORM",
     .kind = CLI_TEXT,
     .value = (void *)&quantize_given.form,
     .help = "int8 (the default) or 16x8, with samples; dynamic, int4 or float16"},
    {.name = "x",
     .argument = "FILE",
     .kind = CLI_TEXT,
     .value = (void *)&quantize_given.x,
     .help = "The samples, as an .npy or FILE.npz:ARRAY; one for each input, with commas between"},
    {.name = "y",
     .argument = "FILE",
     .kind = CLI_TEXT,
     .value = (void *)&quantize_given.y,
     .help = "Their classes, to report the accuracy"},
    {.name = "data",
     .argument = "DIR",
     .kind = CLI_TEXT,
     .value = (void *)&quantize_given.data,
     .help = "Or a folder of pictures or sounds, which may have a folder for each class"},
    {.name = "text",
     .argument = "FILE",
     .kind = CLI_TEXT,
     .value = (void *)&quantize_given.text,
     .help = "Or, for a language model, a file of text"},
    {.name = "max-loss",
     .argument = "SHARE",
     .kind = CLI_REAL,
     .value = &quantize_given.max_loss,
     .help = "Keep layers wider until the outputs are off by at most this, as in 0.05"},
    {.name = "block",
     .argument = "N",
     .kind = CLI_WHOLE,
     .value = &quantize_given.block,
     .help = "How many int4 weights share a scale: 32 (the default) to 256, or 0 for a channel"},
    {.name = "integer-io",
     .kind = CLI_SWITCH,
     .value = &quantize_given.integer_io,
     .help = "Make the inputs and outputs integers too"},
    {0},
};

typedef struct {
  satu_quantize_options options;
  cli_pair pair;
  cli_samples arrays;
  cli_train_data files;
  cli_progress progress;
} quantize_work;

// Arrays are written into the command's own session, which knows their shapes and types, and copied from there.
static satu_status quantize_load(void *context, size_t sample, satu_tensor *const *inputs, size_t count,
                                 satu_error *err) {
  const quantize_work *work = context;
  if (quantize_given.data) return cli_train_load_input(work->files.inputs, sample, inputs[0], err);
  CLI_TRY(cli_samples_write(&work->pair, &work->arrays, sample, 0, err));
  for (size_t i = 0; i < count; i++) {
    satu_tensor *written = cli_pair_input(&work->pair, 0, i);
    const cli_array shape = cli_shape_of(written);
    CLI_TRY(cli_copy_values(written, inputs[i], &shape, err));
  }
  return SATU_OK;
}

static bool quantize_show_progress(void *context, const char *stage, size_t done, size_t total) {
  cli_progress *progress = &((quantize_work *)context)->progress;
  if (progress->what != stage || done == 0) {
    cli_progress_finish(progress);
    *progress = cli_progress_start(stage, total);
  }
  cli_progress_update(progress, done, NULL);
  return true;
}

// Class numbers, or rows with a 1 at the class.
static satu_status quantize_read_classes(cli_job *job, quantize_work *work, satu_error *err) {
  const size_t count = work->options.samples;
  cli_array y;
  CLI_TRY(cli_samples_read_named(quantize_given.y, "y", &job->region, &y, err));
  if ((size_t)y.dim[0] != count)
    return cli_fail(err, SATU_INVALID_ARGUMENT, "%.500s has %zu samples, but %.500s has %lld targets", quantize_given.x,
                    count, quantize_given.y, (long long)y.dim[0]);
  const cli_array output = cli_shape_of(satu_session_output(job->session, 0));
  const size_t width = cli_elements(&y) / count, most = cli_max_size((size_t)cli_last_dim(&output), 2);
  const bool scores = satu_tensor_holds_reals(satu_session_output(job->session, 0));
  int32_t *classes = CLI_TAKE(&job->region, int32_t, count);
  if (!classes) return cli_no_memory(err);
  for (size_t i = 0; i < count; i++) {
    size_t best = 0;
    for (size_t k = 1; k < width; k++)
      if (cli_array_number(&y, i * width + k) > cli_array_number(&y, i * width + best)) best = k;
    const double number = width == 1 ? cli_array_number(&y, i) : (double)best;
    if (!(number >= 0 && number < (scores ? (double)most : INT32_MAX)) || number != floor(number))
      return cli_fail(err, SATU_BAD_DATA, "%.500s: sample %zu has %g, which is none of the model's classes",
                      quantize_given.y, i, number);
    classes[i] = (int32_t)number;
  }
  work->options.classes = classes;
  return SATU_OK;
}

// The samples have classes if each lies in a folder that is named after one of the model's labels.
static satu_status quantize_find_classes(cli_job *job, quantize_work *work, satu_error *err) {
  const satu_labels labels = cli_output_labels(job, 0, 0);
  int32_t *classes = CLI_TAKE(&job->region, int32_t, work->files.count);
  if (!classes) return cli_no_memory(err);
  for (size_t i = 0; i < work->files.count; i++) {
    const char *name = work->files.inputs->files[i] + strlen(quantize_given.data);
    name += strspn(name, "/");
    const size_t length = strcspn(name, "/");
    size_t place = 0;
    while (place < labels.count && (strncmp(labels.names[place], name, length) != 0 || labels.names[place][length]))
      place++;
    if (place == labels.count) return SATU_OK;
    classes[i] = (int32_t)place;
  }
  work->options.classes = classes;
  return SATU_OK;
}

static satu_status quantize_read_samples(cli_job *job, quantize_work *work, satu_error *err) {
  CLI_TRY(cli_pair_open(&work->pair, job, NULL, err));
  if (satu_is_language_model(job->model))
    return cli_fail(err, SATU_INVALID_ARGUMENT, "a language model is calibrated with --text");
  if (quantize_given.x) {
    CLI_TRY(cli_samples_load(&work->pair, quantize_given.x, &work->arrays, err));
    work->options.samples = work->arrays.count;
    return quantize_given.y ? quantize_read_classes(job, work, err) : SATU_OK;
  }
  if (satu_session_input_count(job->session) != 1)
    return cli_fail(err, SATU_INVALID_ARGUMENT, "--data fills one input, and the model has %zu: give --x",
                    satu_session_input_count(job->session));
  CLI_TRY(cli_train_read_files(job, quantize_given.data, &work->files, err));
  CLI_TRY(cli_train_check_input(job, &work->files, NULL, 0, satu_session_input(job->session, 0), err));
  work->options.samples = work->files.count;
  return quantize_find_classes(job, work, err);
}

static satu_status quantize_read_text(cli_job *job, satu_quantize_options *options, satu_error *err) {
  enum { MOST_BYTES = 64 << 20 };
  cli_string text;
  const satu_status status = cli_read_file(quantize_given.text, MOST_BYTES, &job->region, &text, err);
  if (status != SATU_OK) return cli_wrap(err, status, "%.500s: ", quantize_given.text);
  if (!cli_is_utf8(text) || memchr(text.data, 0, text.size))
    return cli_fail(err, SATU_BAD_DATA, "%.500s: it is no UTF-8 text", quantize_given.text);
  options->text = text.data;
  options->text_size = text.size;
  return SATU_OK;
}

static satu_status quantize_run(cli_job *job, quantize_work *work, satu_error *err) {
  if (quantize_given.x || quantize_given.data) CLI_TRY(quantize_read_samples(job, work, err));
  if (quantize_given.text) CLI_TRY(quantize_read_text(job, &work->options, err));
  CLI_TRY(cli_check_not_input(quantize_given.output, err));
  const satu_quantize_report *report;
  const satu_status status =
      satu_quantize_model(job->options.model, NULL, 0, quantize_given.output, &work->options, &report, err);
  cli_progress_finish(&work->progress);
  CLI_TRY(status);
  cli_print_quantized(report, quantize_given.output, job->options.json);
  satu_quantize_report_destroy(report);
  return SATU_OK;
}

static satu_status quantize_main(cli_job *job, satu_error *err) {
  if (!!quantize_given.x + !!quantize_given.data + !!quantize_given.text > 1)
    return cli_wrong_usage(job, err, "--x, --data and --text exclude each other");
  if (quantize_given.y && !quantize_given.x) return cli_wrong_usage(job, err, "--y goes with --x");
  if (quantize_given.max_loss <= 0) return cli_wrong_usage(job, err, "--max-loss must be above 0");
  quantize_work work = {.options = {.size = sizeof work.options,
                                    .form = quantize_given.form,
                                    .block_size = quantize_given.block == 0  ? -1
                                                  : quantize_given.block < 0 ? 0
                                                                             : quantize_given.block,
                                    .integer_io = quantize_given.integer_io,
                                    .max_loss = isnan(quantize_given.max_loss) ? 0 : quantize_given.max_loss,
                                    .signature = job->options.signature,
                                    .load = quantize_load,
                                    .progress = quantize_show_progress,
                                    .context = &work,
                                    .threads = job->options.threads}};
  const satu_status status = quantize_run(job, &work, err);
  cli_pair_close(&work.pair);
  return status;
}

const cli_command cli_quantize_command = {
    .name = "quantize",
    .arguments = "MODEL -o FILE [--x X.npy | --data DIR]",
    .help = "Make a float model smaller and faster, and say what that cost",
    .example = "model.tflite --data pictures -o int8.tflite",
    .run = quantize_main,
    .least_words = 1,
    .most_words = 1,
    .flags = quantize_flags,
    .shared_flags = CLI_MODEL_FLAGS | CLI_INPUT_FLAGS | CLI_SOUND_FLAG,
    .all_cores = true,
};
