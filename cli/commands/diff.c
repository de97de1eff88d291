// satu diff: two backends, or a float model and its quantized twin, layer by layer.
#include <math.h>
#include <sys/stat.h>

#include "files/package/package.h"
#include "io/inputs.h"
#include "layers.h"
#include "os/file.h"
#include "pair.h"
#include "print/metadata.h"
#include "wire/schema.h"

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
  const cli_layer *first, *second;
  double largest;  // Of the absolute differences.
  double relative; // That over the first's largest magnitude.
  double noise;    // The root mean square of the differences over that of the first.
  size_t differing;
  bool parts;
} diff_row;

typedef struct {
  cli_pair pair;
  bool one_model;
  cli_layers layers[2];
  diff_row *rows; // The layers, then the outputs.
  size_t layer_count, count, step;
  const diff_row *first_difference, *parting;
  const diff_row *jump; // Where the noise passes all before it by the most.
  double most_noise, jump_size;
} diff_work;

// ---- Measuring ----

static double diff_ratio(double part, double whole) { return part == 0 ? 0 : part / whole; }

static void diff_measure_numbers(const cli_array *a, const cli_array *b, diff_row *row) {
  double magnitude = 0, signal = 0, noise = 0;
  for (size_t i = 0; i < satu_elements(a); i++) {
    const double value = cli_array_number(a, i);
    double distance = cli_distance(value, cli_array_number(b, i));
    // A double cannot tell all 64-bit integers apart.
    if (distance == 0 && a->type == b->type && (a->type == SATU_INT64 || a->type == SATU_UINT64))
      distance = satu_read_i64(a->data, i) != satu_read_i64(b->data, i);
    row->largest = fmax(row->largest, distance);
    row->differing += distance > 0;
    noise += distance * distance;
    if (!isfinite(value)) continue;
    magnitude = fmax(magnitude, fabs(value));
    signal += value * value;
  }
  row->relative = diff_ratio(row->largest, magnitude);
  row->noise = sqrt(diff_ratio(noise, signal));
}

// Complex numbers as twice as many reals.
static cli_array diff_flatten(const cli_array *array) {
  const bool complex = array->type == SATU_COMPLEX64 || array->type == SATU_COMPLEX128;
  cli_array flat = {.type = !complex                        ? array->type
                            : array->type == SATU_COMPLEX64 ? SATU_FLOAT32
                                                            : SATU_FLOAT64,
                    .rank = 1};
  flat.dim[0] = (int64_t)satu_elements(array) * (complex ? 2 : 1);
  flat.data = array->data;
  return flat;
}

// Backends owe the same integers, and floats within 1e-4. A quantized twin always differs, so there the noise counts.
static bool diff_parts(const diff_work *work, const diff_row *row) {
  const satu_type type = row->first->values.type;
  const bool floats =
      row->first->scale == 0 && (type == SATU_FLOAT32 || type == SATU_FLOAT64 || type == SATU_BFLOAT16 ||
                                 type == SATU_COMPLEX64 || type == SATU_COMPLEX128);
  const double usual = !work->one_model ? 0.1 : floats ? 1e-4 : 0;
  return (work->one_model ? row->relative : row->noise) > (isnan(diff_given.tolerance) ? usual : diff_given.tolerance);
}

static void diff_add_row(diff_work *work, const cli_layer *first) {
  diff_row *row = &work->rows[work->count++];
  *row = (diff_row){.first = first, .second = first->partner};
  const cli_array a = diff_flatten(&first->values), b = diff_flatten(&row->second->values);
  const bool strings = a.type == SATU_STRING || b.type == SATU_STRING;
  if (!satu_same_shape(&first->values, &row->second->values) || a.dim[0] != b.dim[0] || (strings && a.type != b.type))
    row->differing = satu_max_size(satu_elements(&a), 1);
  else if (!strings)
    diff_measure_numbers(&a, &b, row);
  else
    for (size_t i = 0; i < satu_elements(&a); i++)
      row->differing += !satu_string_equal(((const satu_string *)a.data)[i], ((const satu_string *)b.data)[i]);
  if (row->differing > 0 && row->largest == 0) row->largest = row->relative = row->noise = INFINITY;
  row->parts = diff_parts(work, row);
  if (row->differing > 0 && !work->first_difference) work->first_difference = row;
  if (row->parts && !work->parting) work->parting = row;
  if (row->noise - work->most_noise > work->jump_size) {
    work->jump = row;
    work->jump_size = row->noise - work->most_noise;
  }
  work->most_noise = fmax(work->most_noise, row->noise);
}

static satu_status diff_compare(diff_work *work, satu_error *err) {
  cli_layers *first = &work->layers[0];
  const size_t outputs = satu_session_output_count(work->pair.jobs[0]->session);
  cli_layer *ends = SATU_TAKE(&first->region, cli_layer, 2 * outputs);
  work->rows = SATU_TAKE(&first->region, diff_row, first->count + outputs);
  if (!ends || !work->rows) return satu_no_memory(err);
  work->count = 0;
  work->first_difference = work->parting = work->jump = NULL;
  work->most_noise = work->jump_size = 0;
  cli_layers_pair(first, &work->layers[1], work->one_model);
  for (size_t i = 0; i < first->count; i++)
    if (first->list[i].partner) diff_add_row(work, &first->list[i]);
  work->layer_count = work->count;
  for (size_t i = 0; i < outputs; i++, ends += 2) {
    for (size_t side = 0; side < 2; side++)
      SATU_TRY(cli_layer_read(cli_pair_output(&work->pair, side, i), &first->region, &ends[side], err));
    ends->partner = ends + 1;
    diff_add_row(work, ends);
  }
  return SATU_OK;
}

// ---- Running ----

// A picture or noise is in the first side's input already.
static satu_status diff_share_input(const cli_pair *pair, size_t index, const cli_input *input, satu_error *err) {
  satu_tensor *from = cli_pair_input(pair, 0, index), *to = cli_pair_input(pair, 1, index);
  const satu_operand shape = cli_tensor_operand(from), other = cli_tensor_operand(to);
  const bool convertible = cli_same_encoding(from, to) || (cli_holds_reals(from) && cli_holds_reals(to));
  const bool resized = pair->jobs[0]->options.model == pair->jobs[1]->options.model || satu_elements(&other) <= 3;
  // A second model that states how it takes pictures gets them that way.
  const bool own_way = !resized && cli_input_metadata(pair->jobs[1], pair->inputs[index])->normalisation_count > 0;
  if (!input || (!own_way && convertible && (resized || satu_same_shape(&shape, &other))))
    return cli_copy_values(from, to, &shape, err);
  satu_image_options options;
  SATU_TRY(cli_picture_options(pair->jobs[1], pair->inputs[index], to, pair->jobs[1]->options.model, &options, err));
  return satu_image_write(to, &input->picture, &options, NULL, err);
}

static satu_status diff_write_inputs(const cli_pair *pair, const cli_inputs *inputs, size_t step, satu_error *err) {
  for (size_t i = 0; i < satu_session_input_count(pair->jobs[0]->session); i++) {
    const cli_input *input = inputs->list ? &inputs->list[i] : NULL;
    satu_status status;
    if (input && satu_present(&input->array)) {
      const cli_array array = pair->jobs[0]->options.steps ? cli_array_slice(&input->array, step) : input->array;
      status = cli_pair_write(pair, i, (cli_array[]){array, array}, err);
    } else {
      status = diff_share_input(pair, i, input, err);
    }
    if (status != SATU_OK) return input ? satu_wrap(err, status, "%.500s: ", input->path) : status;
  }
  return SATU_OK;
}

// The microcontroller interpreter shows nothing but its outputs.
static satu_status diff_watch(diff_work *work, satu_error *err) {
  for (size_t side = 0; side < 2; side++) {
    const char *backends = work->pair.jobs[side]->options.model_options.backends;
    if (!backends || strcmp(backends, "micro") != 0) continue;
    cli_print_message("only the outputs are compared, since the micro backend cannot be watched");
    return SATU_OK;
  }
  for (size_t side = 0; side < 2; side++)
    SATU_TRY(satu_session_watch(work->pair.jobs[side]->session, cli_layers_record, &work->layers[side],
                                diff_given.all || !work->one_model, err));
  return SATU_OK;
}

// With --steps, it stops at the first step in which the sides part.
static satu_status diff_run(cli_job *job, diff_work *work, satu_error *err) {
  cli_inputs inputs = {.step_count = 1};
  const bool noise = job->options.input_count == 0 && !job->options.steps && satu_session_input_count(job->session) > 0;
  SATU_TRY(noise ? cli_inputs_fill(job, err) : cli_inputs_load(job, &inputs, err));
  if (noise) cli_print_message("no inputs were given, so they are seeded noise");
  SATU_TRY(diff_watch(work, err));
  for (size_t step = 0; step < inputs.step_count && !work->parting; step++) {
    work->step = step;
    SATU_TRY(diff_write_inputs(&work->pair, &inputs, step, err));
    for (size_t side = 0; side < 2; side++) {
      cli_layers_clear(&work->layers[side]);
      SATU_TRY(cli_pair_wrap(&work->pair, side, satu_session_run(work->pair.jobs[side]->session, err), err));
    }
    SATU_TRY(diff_compare(work, err));
  }
  if (work->layers[0].full || work->layers[1].full)
    cli_print_message("the run makes too many tensors to keep, so the later ones are not compared");
  return SATU_OK;
}

// ---- Showing ----

static bool diff_is_output(const diff_work *work, const diff_row *row) { return row >= work->rows + work->layer_count; }

static satu_text diff_place_text(const diff_work *work, const diff_row *row) {
  satu_text place;
  if (diff_is_output(work, row))
    (void)snprintf(place.text, sizeof place.text, "output %zu", (size_t)(row - work->rows) - work->layer_count);
  else
    (void)snprintf(place.text, sizeof place.text, "%d:%d %s", row->first->subgraph, row->first->operator_index,
                   row->first->operator_name);
  return place;
}

// The step of whichever side is quantized, or 0.
static double diff_scale(const diff_row *row) {
  return row->second->scale > 0 ? row->second->scale : row->first->scale;
}

static void diff_print_rows(const diff_work *work) {
  enum { NAME_BYTES = 48 };
  size_t place_width = strlen("operator"), shape_width = strlen("shape");
  for (const diff_row *row = work->rows; row < work->rows + work->count; row++) {
    place_width = satu_max_size(place_width, strlen(diff_place_text(work, row).text));
    shape_width = satu_max_size(shape_width, strlen(satu_shape_text(&row->first->values).text));
  }
  printf("\n  %-*s  %-*s     largest   steps   relative      noise  tensor\n", (int)place_width, "operator",
         (int)shape_width, "shape");
  for (const diff_row *row = work->rows; row < work->rows + work->count; row++) {
    printf("%c ", row->parts ? '*' : ' ');
    cli_print_cell(diff_place_text(work, row).text, place_width);
    cli_print_cell(satu_shape_text(&row->first->values).text, shape_width);
    printf("%10.3g ", row->largest);
    if (diff_scale(row) > 0)
      printf("%7.1f", row->largest / diff_scale(row));
    else
      printf("%7s", "-");
    printf(" %10.2g %10.2g  ", row->relative, row->noise);
    const satu_string name = satu_string_of(row->first->name);
    cli_print_string(stdout, (satu_string){name.data, satu_min_size(name.size, NAME_BYTES)});
    printf("%s%s\n", name.size > NAME_BYTES ? "..." : "", row->first->by_order ? " (paired by order)" : "");
  }
}

static void diff_print_finding(const diff_work *work, const char *verb, const diff_row *row) {
  printf("%s at %s", verb, diff_is_output(work, row) ? "" : "operator ");
  cli_print_text(diff_place_text(work, row).text);
  printf(", tensor \"");
  cli_print_text(row->first->name);
  if (satu_same_shape(&row->first->values, &row->second->values))
    printf("\": %zu values differ, by up to %.3g\n", row->differing, row->largest);
  else
    printf("\": the shapes are %s and %s\n", satu_shape_text(&row->first->values).text,
           satu_shape_text(&row->second->values).text);
}

static void diff_print_text(const diff_work *work) {
  for (size_t side = 0; side < 2; side++) {
    printf(side ? "second  " : "first   ");
    cli_print_text(work->pair.jobs[side]->options.model);
    printf(" (");
    cli_job_print_setup(work->pair.jobs[side]);
    puts(")");
  }
  diff_print_rows(work);
  printf("\npaired %zu of the first's %zu tensors and the second's %zu", work->layer_count, work->layers[0].count,
         work->layers[1].count);
  if (work->pair.jobs[0]->options.steps) printf(", in step %zu", work->step);
  putchar('\n');
  if (work->first_difference && !work->parting) diff_print_finding(work, "they first differ", work->first_difference);
  if (work->parting) diff_print_finding(work, "they first part", work->parting);
  if (work->jump && work->jump != (work->parting ? work->parting : work->first_difference))
    diff_print_finding(work, "the noise grows most", work->jump);
  if (!work->parting) puts(work->first_difference ? "all are within the tolerance" : "all are identical");
}

static cJSON *diff_row_json(const diff_work *work, const diff_row *row) {
  if (!row) return cJSON_CreateNull();
  cJSON *item = cJSON_CreateObject();
  cli_json_add_text(item, "name", row->first->name);
  cli_json_add_text(item, "second_name", row->second->name);
  if (diff_is_output(work, row)) {
    cJSON_AddNumberToObject(item, "output", (double)((size_t)(row - work->rows) - work->layer_count));
  } else {
    cJSON_AddNumberToObject(item, "subgraph", row->first->subgraph);
    cJSON_AddNumberToObject(item, "node", row->first->operator_index);
    cli_json_add_text(item, "operator", row->first->operator_name);
    cJSON_AddNumberToObject(item, "tensor", row->first->index);
    cJSON_AddBoolToObject(item, "paired_by_order", row->first->by_order);
  }
  cli_json_add_shape(item, "shape", &row->first->values);
  cJSON_AddNumberToObject(item, "differing", (double)row->differing);
  cJSON_AddNumberToObject(item, "largest", row->largest);
  if (diff_scale(row) > 0) cJSON_AddNumberToObject(item, "steps", row->largest / diff_scale(row));
  cJSON_AddNumberToObject(item, "relative", row->relative);
  cJSON_AddNumberToObject(item, "noise", row->noise);
  cJSON_AddBoolToObject(item, "parts", row->parts);
  return item;
}

static void diff_print_json(const diff_work *work) {
  cJSON *document = cJSON_CreateObject();
  for (size_t side = 0; side < 2; side++) {
    cJSON *object = cJSON_AddObjectToObject(document, side ? "second" : "first");
    cli_json_add_text(object, "path", work->pair.jobs[side]->options.model);
    cli_job_add_setup(work->pair.jobs[side], object);
    cJSON_AddNumberToObject(object, "tensors", (double)work->layers[side].count);
  }
  cJSON_AddNumberToObject(document, "step", (double)work->step);
  cJSON *layers = cJSON_AddArrayToObject(document, "layers"), *outputs = cJSON_AddArrayToObject(document, "outputs");
  for (const diff_row *row = work->rows; row < work->rows + work->count; row++)
    cJSON_AddItemToArray(diff_is_output(work, row) ? outputs : layers, diff_row_json(work, row));
  cJSON_AddItemToObject(document, "first_difference", diff_row_json(work, work->first_difference));
  cJSON_AddItemToObject(document, "first_parting", diff_row_json(work, work->parting));
  cJSON_AddItemToObject(document, "largest_growth", diff_row_json(work, work->jump));
  cli_json_print_and_delete(document);
}

// ---- The command ----

// A pipe is never a model, and must not be read here.
static bool diff_is_model(const char *path) {
  struct stat facts;
  if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode)) return satu_is_folder(path);
  satu_file file;
  bool model = satu_file_open(path, &file, NULL) == SATU_OK && satu_schema_recognises(file.head, sizeof file.head);
  if (!model && satu_is_zip(file.head, sizeof file.head) && satu_file_read(&file, NULL) == SATU_OK)
    model = !cli_is_npz((satu_string){file.data, file.size});
  satu_file_close(&file);
  return model;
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
  for (size_t side = 0; side < 2; side++) satu_region_free(&work.layers[side].region);
  cli_pair_close(&work.pair);
  return status;
}

const cli_command cli_diff_command = {
    .name = "diff",
    .arguments = "A [B] [INPUT...]",
    .help = "Compare two backends or two models layer by layer, and show where they part",
    .run = diff_main,
    .least_words = 1,
    .most_words = CLI_ANY_NUMBER,
    .flags = diff_flags,
    .shared_flags = CLI_MODEL_FLAGS | CLI_INPUT_FLAGS | CLI_STEPS_FLAG,
};
