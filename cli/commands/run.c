// satu run: inputs from files, a sound or a text, then a summary and the outputs as files.
#include <math.h>

#include "commands/run_sound.h"
#include "commands/run_text.h"
#include "io/save.h"
#include "print/draw.h"
#include "print/metadata.h"
#include "print/summary.h"
#include "support/paths.h"

static struct {
  const char *output_folder, *labels, *drawing, *tokenizer;
  cli_texts texts;
  double threshold, overlap;
  cli_listening sound;
} run_given = {.threshold = NAN, .overlap = NAN};

static const cli_flag run_flags[] = {
    {"output", "DIR", CLI_TEXT, &run_given.output_folder, "Write output_0.npy... there", 'o'},
    {"text", "TEXT", CLI_TEXTS, &run_given.texts, "An encoder's input. Several are ranked by likeness to the first"},
    {"tokenizer", "FILE", CLI_TEXT, &run_given.tokenizer, "For --text (default: tokenizer.json beside the model)"},
    {"labels", "FILE", CLI_TEXT, &run_given.labels, "Class names: lines or a .pbtxt (default: the model's)"},
    {"draw", "FILE", CLI_TEXT, &run_given.drawing, "Write a PNG with the detections or the segmentation"},
    {"threshold", "SCORE", CLI_REAL, &run_given.threshold,
     "The lowest score of a detection or an event (default: 0.3, or a wake word's)"},
    {"overlap", "IOU", CLI_REAL, &run_given.overlap,
     "Drop a box that overlaps a better one more (default: the model's)"},
    {"hop", "SECONDS", CLI_REAL, &run_given.sound.hop,
     "Between a sound's windows (default: half of one, or with state one)"},
    {"window", "SECONDS", CLI_REAL, &run_given.sound.window,
     "For a model that takes a sound of any length (default: 1)"},
    {"rate", "HZ", CLI_COUNT, &run_given.sound.rate, "The input is samples without a header, at this rate"},
    {"channels", "N", CLI_COUNT, &run_given.sound.channels, "Of such samples (default: 1)"},
    {"sample-type", "TYPE", CLI_TEXT, &run_given.sound.sample_type,
     "And their type: int16 (default), int24, int32, int8, uint8 or float32"},
    {0},
};

typedef struct {
  size_t count, steps, kept; // The last counts the steps that gave outputs.
  cli_array *stored;         // As the model gives them.
  cli_array *reals;          // Quantized and float16 ones as float32, and the rest as they are.
  uint64_t nanoseconds;
  cli_inputs inputs;
  satu_labels *labels; // Of the classes that each output scores.
  cli_findings findings;
} run_results;

// Copies the tensor to its step's place in `array`, which the first step creates.
static satu_status run_keep(cli_job *job, satu_tensor *tensor, bool floats, size_t step, size_t steps, cli_array *array,
                            satu_error *err) {
  cli_array one = cli_shape_of(tensor);
  if (floats) one.type = SATU_FLOAT32;
  if (step == 0) {
    *array = one;
    if (job->options.steps) CLI_TRY(cli_array_add_axis(array, steps, err));
    array->data = cli_region_take(&job->region, cli_elements(array), cli_element_size(array->type));
    if (!array->data) return cli_no_memory(err);
  }
  const cli_array place = job->options.steps ? cli_array_slice(array, step) : *array;
  if (!cli_same_shape(&place, &one))
    return cli_fail(err, SATU_BAD_DATA, "output \"%.200s\" changes shape from %s to %s, so its steps cannot be stacked",
                    satu_tensor_name(tensor), cli_shape_text(&place).text, cli_shape_text(&one).text);
  return cli_array_read(tensor, floats, &job->region, (void *)place.data, err);
}

static satu_status run_step(cli_job *job, size_t step, run_results *results, satu_error *err) {
  uint64_t nanoseconds;
  CLI_TRY(job->tokenizer ? cli_text_write(job, run_given.texts.items[0], NULL, err)
                         : cli_inputs_write(job, &results->inputs, step, err));
  const satu_status status = cli_job_timed_run(job, &nanoseconds, err);
  results->nanoseconds += nanoseconds;
  if (status == SATU_NOT_READY && (results->kept > 0 || step + 1 < results->steps)) return SATU_OK;
  CLI_TRY(status);
  const size_t place = results->kept++;
  for (size_t i = 0; i < results->count; i++) {
    satu_tensor *output = satu_session_output(job->session, i);
    CLI_TRY(run_keep(job, output, false, place, results->steps, &results->stored[i], err));
    if (satu_tensor_holds_reals(output) && satu_tensor_type(output) != SATU_FLOAT32)
      CLI_TRY(run_keep(job, output, true, place, results->steps, &results->reals[i], err));
    else
      results->reals[i] = results->stored[i];
  }
  return SATU_OK;
}

static satu_status run_all_steps(cli_job *job, cli_inputs inputs, run_results *results, satu_error *err) {
  const size_t count = satu_session_output_count(job->session);
  *results = (run_results){.count = count,
                           .steps = inputs.step_count,
                           .stored = CLI_TAKE(&job->region, cli_array, count),
                           .reals = CLI_TAKE(&job->region, cli_array, count),
                           .inputs = inputs,
                           .labels = CLI_TAKE(&job->region, satu_labels, count)};
  if (!results->stored || !results->reals || !results->labels) return cli_no_memory(err);
  for (size_t step = 0; step < inputs.step_count; step++) {
    const satu_status status = run_step(job, step, results, err);
    if (status != SATU_OK) return job->options.steps ? cli_wrap(err, status, "step %zu: ", step) : status;
  }
  for (size_t i = 0; i < count && job->options.steps; i++)
    results->stored[i].dim[0] = results->reals[i].dim[0] = (int64_t)results->kept;
  return SATU_OK;
}

// A list that is off by one, as with and without "background", would give every class a wrong name.
static satu_status run_give_labels(const cli_label_file *given, run_results *results, satu_error *err) {
  bool used = false;
  satu_status status = SATU_OK;
  for (size_t i = 0; i < results->count; i++) {
    const size_t classes = cli_class_count(&results->reals[i]);
    satu_labels labels;
    if (classes == 0 || (status = cli_labels_for(given, classes, false, &labels, err)) != SATU_OK) continue;
    if (labels.count == classes) results->labels[i] = labels;
    used |= labels.count == classes;
  }
  if (used) return SATU_OK;
  CLI_TRY(status);
  cli_error_set(err, "%s: it has %zu labels, but no output has as many classes:", given->path,
                given->contents->lines.count);
  for (size_t i = 0; i < results->count; i++) cli_error_append(err, " %s", cli_shape_text(&results->reals[i]).text);
  return SATU_INVALID_ARGUMENT;
}

static satu_status run_interpret(cli_job *job, const cli_label_file *given, run_results *results, satu_error *err) {
  const cli_findings_source source = {.inputs = &results->inputs,
                                      .outputs = results->reals,
                                      .output_count = results->count,
                                      .labels = given,
                                      .threshold = isnan(run_given.threshold) ? 0.3 : run_given.threshold,
                                      .overlap = isnan(run_given.overlap) ? 0 : run_given.overlap,
                                      .guess = run_given.drawing != NULL};
  if (!job->options.steps && !job->tokenizer) CLI_TRY(cli_findings_read(job, &source, &results->findings, err));
  if (given->path) return results->findings.kind == CLI_FOUND_NOTHING ? run_give_labels(given, results, err) : SATU_OK;
  for (size_t i = 0; i < results->count; i++)
    if (cli_output_metadata(job, i)->role == SATU_PORT_CLASS_SCORES)
      results->labels[i] = cli_output_labels(job, i, cli_class_count(&results->reals[i]));
  return SATU_OK;
}

static const cli_array *run_arrays(const cli_job *job, const run_results *results) {
  return job->options.float_io ? results->reals : results->stored;
}

// An .npy pads its strings with NUL bytes, so those at the end of a string would be lost.
static satu_status run_check_strings(const run_results *results, satu_error *err) {
  for (size_t i = 0; i < results->count; i++) {
    const cli_array *array = &results->stored[i];
    const cli_string *strings = array->data;
    for (size_t k = 0; array->type == SATU_STRING && k < cli_elements(array); k++)
      if (strings[k].size > 0 && strings[k].data[strings[k].size - 1] == 0)
        return cli_fail(err, SATU_BAD_DATA, "string %zu of output %zu ends in a NUL byte, which an .npy cannot hold", k,
                        i);
  }
  return SATU_OK;
}

static cli_summary run_summary(cli_job *job, const run_results *results, size_t index) {
  const satu_port_role role = cli_output_metadata(job, index)->role;
  return (cli_summary){.tensor = satu_session_output(job->session, index),
                       .array = &run_arrays(job, results)[index],
                       .numbers = &results->reals[index],
                       .labels = results->labels[index],
                       .unranked = (role >= SATU_PORT_BOXES && role <= SATU_PORT_BOX_COUNT) ||
                                   role == SATU_PORT_RAW_BOXES || role == SATU_PORT_RAW_SCORES};
}

static void run_print_text(cli_job *job, const run_results *results) {
  for (size_t i = 0; i < results->count; i++) {
    const cli_summary summary = run_summary(job, results, i);
    cli_summary_print(&summary, i);
  }
  cli_findings_print(&results->findings);
  printf("ran ");
  if (job->options.steps) printf("%zu step%s ", results->steps, results->steps == 1 ? "" : "s");
  printf("in %.3f ms (", (double)results->nanoseconds / 1e6);
  cli_job_print_setup(job);
  puts(")");
}

static void run_print_json(cli_job *job, const run_results *results) {
  cJSON *document = cJSON_CreateObject();
  cli_job_add_setup(job, document);
  cli_json_add_milliseconds(document, "load_ms", (double)job->load_ns);
  cli_json_add_milliseconds(document, "run_ms", (double)results->nanoseconds);
  cJSON_AddNumberToObject(document, "steps", (double)results->steps);
  cJSON *outputs = cJSON_AddArrayToObject(document, "outputs");
  for (size_t i = 0; i < results->count; i++) {
    const cli_summary summary = run_summary(job, results, i);
    cli_summary_append(&summary, outputs);
  }
  cli_findings_add(&results->findings, document);
  cli_json_print_and_delete(document);
}

// A bundle's signatures are named after files, of which none is the main one. So a run that chose none says which it
// got.
static void run_note_other_models(const cli_job *job) {
  const size_t count = satu_model_signature_count(job->model);
  if (job->options.signature || count < 2) return;
  if (!cli_has_extension(satu_model_signature_name(job->model, 0), (const char *[]){".tflite", ".circle", NULL}))
    return;
  satu_error note;
  cli_error_set(&note, "this runs %.200s; --signature chooses another:", satu_model_signature_name(job->model, 0));
  for (size_t i = 1; i < count; i++) cli_error_append(&note, " %.200s", satu_model_signature_name(job->model, i));
  cli_print_message(note.text);
}

static satu_status run_check_text_flags(cli_job *job, satu_error *err) {
  const size_t texts = run_given.texts.count;
  if (texts == 0 && run_given.tokenizer) return cli_wrong_usage(job, err, "--tokenizer needs --text");
  if (texts > 0 && (job->options.input_count > 0 || job->options.steps || run_given.drawing))
    return cli_wrong_usage(job, err, "--text fills all inputs, so it excludes input files, --steps and --draw");
  if (texts > 1 && (run_given.output_folder || run_given.labels))
    return cli_wrong_usage(job, err, "--output and --labels take a single --text");
  return SATU_OK;
}

static satu_status run_listen_or_load(cli_job *job, const cli_label_file *labels, cli_inputs *inputs, bool *done,
                                      satu_error *err) {
  cli_listening given = run_given.sound;
  given.threshold = run_given.threshold;
  given.output_folder = run_given.output_folder;
  given.drawing = run_given.drawing;
  given.labels = labels;
  return cli_listen_or_load(job, &given, inputs, done, err);
}

static satu_status run_main(cli_job *job, satu_error *err) {
  cli_label_file labels = {0};
  run_results results;
  if (run_given.overlap <= 0 || run_given.overlap > 1)
    return cli_wrong_usage(job, err, "--overlap takes a number above 0 and up to 1, not %g", run_given.overlap);
  CLI_TRY(run_check_text_flags(job, err));
  CLI_TRY(cli_job_open(job, err));
  run_note_other_models(job);
  if (run_given.texts.count > 0) CLI_TRY(cli_text_open_tokenizer(job, run_given.tokenizer, err));
  if (run_given.texts.count > 1) return cli_text_rank(job, &run_given.texts, err);
  if (run_given.labels) CLI_TRY(cli_label_file_read(job, run_given.labels, &labels, err));
  cli_inputs inputs = {.step_count = 1};
  bool done = false;
  if (!job->tokenizer) CLI_TRY(run_listen_or_load(job, &labels, &inputs, &done, err));
  if (done) return SATU_OK;
  CLI_TRY(run_all_steps(job, inputs, &results, err));
  CLI_TRY(run_interpret(job, &labels, &results, err));
  if (run_given.output_folder) CLI_TRY(run_check_strings(&results, err));
  if (run_given.drawing) CLI_TRY(cli_draw(run_given.drawing, &results.findings, &job->region, err));
  if (run_given.output_folder)
    CLI_TRY(cli_save_outputs(run_given.output_folder, run_arrays(job, &results), results.count, err));
  (job->options.json ? run_print_json : run_print_text)(job, &results);
  return SATU_OK;
}

const cli_command cli_run_command = {
    .name = "run",
    .arguments = "MODEL INPUT...",
    .help = "Run a model and summarise its outputs",
    .example = "detector.tflite street.jpg --draw found.png",
    .run = run_main,
    .least_words = 1,
    .most_words = CLI_ANY_NUMBER,
    .flags = run_flags,
    .shared_flags = CLI_MODEL_FLAGS | CLI_SESSION_FLAGS | CLI_INPUT_FLAGS | CLI_STEPS_FLAG | CLI_SOUND_FLAG,
};
