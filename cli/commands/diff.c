// satu diff: two backends, or a float model and its quantized twin, layer by layer.
#include <math.h>

#include "io/inputs.h"
#include "pair.h"
#include "print/metadata.h"
#include "satu/compare.h"
#include "satu/files.h"
#include "support/paths.h"
#include "support/system.h"

static struct {
  const char *against;
  double tolerance;
  bool all;
} diff_given = {.tolerance = NAN};

static const cli_flag diff_flags[] = {
    {"against", "LIST", CLI_TEXT, &diff_given.against,
     "The backends of the first side (default for one model: reference)"},
    {"tolerance", "T", CLI_REAL, &diff_given.tolerance, "The relative difference past which the sides part"},
    {"all", NULL, CLI_SWITCH, &diff_given.all, "Also compare the tensors inside fused steps, from an unfused pass"},
    {0},
};

typedef struct {
  cli_pair pair;
  bool one_model;
  satu_comparison *comparison;
  const satu_differences *found;
  size_t step;
} diff_work;

// ---- Running ----

// A picture or noise is in the first side's input already.
static satu_status diff_share_input(const cli_pair *pair, size_t index, const cli_input *input, satu_error *err) {
  satu_tensor *from = cli_pair_input(pair, 0, index), *to = cli_pair_input(pair, 1, index);
  const cli_array shape = cli_shape_of(from), other = cli_shape_of(to);
  const bool convertible =
      cli_same_encoding(from, to) || (satu_tensor_holds_reals(from) && satu_tensor_holds_reals(to));
  const bool resized = pair->jobs[0]->options.model == pair->jobs[1]->options.model || cli_elements(&other) <= 3;
  // A second model that states how it takes pictures gets them that way.
  const bool own_way = !resized && cli_input_metadata(pair->jobs[1], pair->inputs[index])->normalisation_count > 0;
  if (!input || (!own_way && convertible && (resized || cli_same_shape(&shape, &other))))
    return cli_copy_values(from, to, &shape, err);
  satu_image_options options;
  CLI_TRY(cli_picture_options(pair->jobs[1], pair->inputs[index], to, pair->jobs[1]->options.model, &options, err));
  return satu_image_write(to, &input->picture, &options, NULL, err);
}

static satu_status diff_write_inputs(const cli_pair *pair, const cli_inputs *inputs, size_t step, satu_error *err) {
  for (size_t i = 0; i < satu_session_input_count(pair->jobs[0]->session); i++) {
    const cli_input *input = inputs->list ? &inputs->list[i] : NULL;
    satu_status status;
    if (input && cli_present(&input->array)) {
      const cli_array array = pair->jobs[0]->options.steps ? cli_array_slice(&input->array, step) : input->array;
      status = cli_pair_write(pair, i, (cli_array[]){array, array}, err);
    } else {
      status = diff_share_input(pair, i, input, err);
    }
    if (status != SATU_OK) return input ? cli_wrap(err, status, "%.500s: ", input->path) : status;
  }
  return SATU_OK;
}

static satu_status diff_start(diff_work *work, satu_error *err) {
  cli_job *const *jobs = work->pair.jobs;
  const satu_comparison_options options = {.size = sizeof options,
                                           .two_models = !work->one_model,
                                           .all = diff_given.all,
                                           .tolerance = isnan(diff_given.tolerance) ? NULL : &diff_given.tolerance,
                                           .names = {jobs[0]->options.model, jobs[1]->options.model}};
  return satu_comparison_create(jobs[0]->session, jobs[1]->session, &options, &work->comparison, err);
}

// With --steps, it stops at the first step in which the sides part.
static satu_status diff_run(cli_job *job, diff_work *work, satu_error *err) {
  cli_inputs inputs = {.step_count = 1};
  const bool noise = job->options.input_count == 0 && !job->options.steps && satu_session_input_count(job->session) > 0;
  CLI_TRY(noise ? cli_inputs_fill(job, err) : cli_inputs_load(job, &inputs, err));
  if (noise) cli_print_message("no inputs were given, so they are seeded noise");
  CLI_TRY(diff_start(work, err));
  for (;; work->step++) {
    CLI_TRY(diff_write_inputs(&work->pair, &inputs, work->step, err));
    CLI_TRY(satu_comparison_run(work->comparison, &work->found, err));
    if (work->found->first_parting || work->step + 1 == inputs.step_count) break;
  }
  if (work->found->outputs_only)
    cli_print_message("only the outputs are compared, since the micro backend cannot be watched");
  if (work->found->truncated)
    cli_print_message("the run makes too many tensors to keep, so the later ones are not compared");
  return SATU_OK;
}

// ---- Showing ----

static cli_array diff_shape(const satu_compared_tensor *tensor) {
  return cli_shape(SATU_TYPE_NONE, tensor->rank, tensor->dims);
}

static cli_text diff_shape_text(const satu_compared_tensor *tensor) {
  const cli_array shape = diff_shape(tensor);
  return cli_shape_text(&shape);
}

static cli_text diff_place_text(const satu_difference *row) {
  cli_text place;
  if (row->output >= 0)
    (void)snprintf(place.text, sizeof place.text, "output %d", row->output);
  else
    (void)snprintf(place.text, sizeof place.text, "%d:%d %s", row->subgraph, row->operator_index, row->operator_name);
  return place;
}

// The step of whichever side is quantized, or 0.
static double diff_scale(const satu_difference *row) {
  return row->second.scale > 0 ? row->second.scale : row->first.scale;
}

static void diff_print_rows(const satu_differences *found) {
  size_t place_width = strlen("operator"), shape_width = strlen("shape");
  for (size_t i = 0; i < found->row_count; i++) {
    const satu_difference *row = found->rows[i];
    place_width = cli_max_size(place_width, strlen(diff_place_text(row).text));
    shape_width = cli_max_size(shape_width, strlen(diff_shape_text(&row->first).text));
  }
  printf("\n  %-*s  %-*s     largest   steps   relative      noise  tensor\n", (int)place_width, "operator",
         (int)shape_width, "shape");
  for (size_t i = 0; i < found->row_count; i++) {
    const satu_difference *row = found->rows[i];
    printf("%c ", row->parts ? '*' : ' ');
    cli_print_cell(diff_place_text(row).text, place_width);
    cli_print_cell(diff_shape_text(&row->first).text, shape_width);
    printf("%10.3g ", row->largest);
    if (diff_scale(row) > 0)
      printf("%7.1f", row->largest / diff_scale(row));
    else
      printf("%7s", "-");
    printf(" %10.2g %10.2g  ", row->relative, row->noise);
    cli_print_short_name(row->first.name);
    puts(row->paired_by_order ? " (paired by order)" : "");
  }
}

static void diff_print_finding(const char *verb, const satu_difference *row) {
  printf("%s at %s", verb, row->output >= 0 ? "" : "operator ");
  cli_print_text(diff_place_text(row).text);
  printf(", tensor \"");
  cli_print_text(row->first.name);
  if (strcmp(diff_shape_text(&row->first).text, diff_shape_text(&row->second).text) == 0)
    printf("\": %zu values differ, by up to %.3g\n", row->differing, row->largest);
  else
    printf("\": the shapes are %s and %s\n", diff_shape_text(&row->first).text, diff_shape_text(&row->second).text);
}

static void diff_print_text(const diff_work *work) {
  for (size_t side = 0; side < 2; side++) {
    printf(side ? "second  " : "first   ");
    cli_print_text(work->pair.jobs[side]->options.model);
    printf(" (");
    cli_job_print_setup(work->pair.jobs[side]);
    puts(")");
  }
  const satu_differences *found = work->found;
  diff_print_rows(found);
  printf("\npaired %zu of the first's %zu tensors and the second's %zu",
         found->row_count - satu_session_output_count(work->pair.jobs[0]->session), found->tensor_counts[0],
         found->tensor_counts[1]);
  if (work->pair.jobs[0]->options.steps) printf(", in step %zu", work->step);
  putchar('\n');
  if (found->first_difference && !found->first_parting)
    diff_print_finding("they first differ", found->first_difference);
  if (found->first_parting) diff_print_finding("they first part", found->first_parting);
  if (found->largest_growth &&
      found->largest_growth != (found->first_parting ? found->first_parting : found->first_difference))
    diff_print_finding("the noise grows most", found->largest_growth);
  if (!found->first_parting) puts(found->first_difference ? "all are within the tolerance" : "all are identical");
}

static cJSON *diff_row_json(const satu_difference *row) {
  if (!row) return cJSON_CreateNull();
  cJSON *item = cJSON_CreateObject();
  cli_json_add_text(item, "name", row->first.name);
  cli_json_add_text(item, "second_name", row->second.name);
  if (row->output >= 0) {
    cJSON_AddNumberToObject(item, "output", row->output);
  } else {
    cJSON_AddNumberToObject(item, "subgraph", row->subgraph);
    cJSON_AddNumberToObject(item, "node", row->operator_index);
    cli_json_add_text(item, "operator", row->operator_name);
    cJSON_AddNumberToObject(item, "tensor", row->index);
    cJSON_AddBoolToObject(item, "paired_by_order", row->paired_by_order);
  }
  const cli_array shape = diff_shape(&row->first);
  cli_json_add_shape(item, "shape", &shape);
  cJSON_AddNumberToObject(item, "differing", (double)row->differing);
  cJSON_AddNumberToObject(item, "largest", row->largest);
  if (diff_scale(row) > 0) cJSON_AddNumberToObject(item, "steps", row->largest / diff_scale(row));
  cJSON_AddNumberToObject(item, "relative", row->relative);
  cJSON_AddNumberToObject(item, "noise", row->noise);
  cJSON_AddBoolToObject(item, "parts", row->parts);
  return item;
}

static void diff_print_json(const diff_work *work) {
  const satu_differences *found = work->found;
  cJSON *document = cJSON_CreateObject();
  for (size_t side = 0; side < 2; side++) {
    cJSON *object = cJSON_AddObjectToObject(document, side ? "second" : "first");
    cli_json_add_text(object, "path", work->pair.jobs[side]->options.model);
    cli_job_add_setup(work->pair.jobs[side], object);
    cJSON_AddNumberToObject(object, "tensors", (double)found->tensor_counts[side]);
  }
  cJSON_AddNumberToObject(document, "step", (double)work->step);
  cJSON *layers = cJSON_AddArrayToObject(document, "layers"), *outputs = cJSON_AddArrayToObject(document, "outputs");
  for (size_t i = 0; i < found->row_count; i++)
    cJSON_AddItemToArray(found->rows[i]->output >= 0 ? outputs : layers, diff_row_json(found->rows[i]));
  cJSON_AddItemToObject(document, "first_difference", diff_row_json(found->first_difference));
  cJSON_AddItemToObject(document, "first_parting", diff_row_json(found->first_parting));
  cJSON_AddItemToObject(document, "largest_growth", diff_row_json(found->largest_growth));
  cli_json_print_and_delete(document);
}

// ---- The command ----

// A pipe is never a model, and must not be read here.
static bool diff_is_model(const char *path) {
  if (!cli_look_at(path).is_regular) return cli_is_folder(path);
  char start[1 << 12];
  FILE *stream = fopen(path, "rb");
  const cli_string head = {start, stream ? fread(start, 1, sizeof start, stream) : 0};
  if (stream) (void)fclose(stream);
  const satu_file_kind kind = satu_kind_of_bytes(head.data, head.size);
  return kind == SATU_FILE_MODEL || (kind == SATU_FILE_ZIP && !cli_is_npz(head));
}

// With one model the flags describe the second side, and the first is the plain one that it is held against.
static void diff_split_options(cli_options *first, cli_options *second, bool one_model) {
  *second = *first;
  if (one_model) {
    const char *backends = second->model_options.backends ? second->model_options.backends : "cpu";
    const bool reference = strncmp(backends, "reference", strlen("reference")) == 0;
    if (reference && !diff_given.against) second->model_options.backends = "cpu";
    first->model_options = (satu_model_options){.size = sizeof first->model_options,
                                                .backends = "reference",
                                                .allow_native_code = second->model_options.allow_native_code};
  } else {
    second->model = first->inputs[0];
    first->inputs++;
    first->input_count--;
  }
  if (diff_given.against) first->model_options.backends = diff_given.against;
}

static satu_status diff_main(cli_job *job, satu_error *err) {
  if (diff_given.tolerance < 0) return cli_wrong_usage(job, err, "--tolerance cannot be negative");
  diff_work work = {.one_model = job->options.input_count == 0 || !diff_is_model(job->options.inputs[0])};
  cli_options second;
  diff_split_options(&job->options, &second, work.one_model);
  satu_status status = cli_pair_open(&work.pair, job, &second, err);
  if (status == SATU_OK) status = diff_run(job, &work, err);
  if (status == SATU_OK) (job->options.json ? diff_print_json : diff_print_text)(&work);
  satu_comparison_destroy(work.comparison);
  cli_pair_close(&work.pair);
  return status;
}

const cli_command cli_diff_command = {
    .name = "diff",
    .arguments = "A [B] [INPUT...]",
    .help = "Compare two backends or two models layer by layer, and show where they part",
    .example = "float.tflite int8.tflite cat.jpg",
    .run = diff_main,
    .least_words = 1,
    .most_words = CLI_ANY_NUMBER,
    .flags = diff_flags,
    .shared_flags = CLI_MODEL_FLAGS | CLI_INPUT_FLAGS | CLI_STEPS_FLAG,
};
