#include "io/inputs.h"

#include "io/picture.h"
#include "io/sound.h"
#include "print/metadata.h"
#include "print/output.h"
#include "satu/image.h"
#include "satu/inspect.h"

#define inputs_fail(err, ...) cli_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__)

static const char *inputs_name(const satu_tensor *tensor) {
  return satu_tensor_alias(tensor) ? satu_tensor_alias(tensor) : satu_tensor_name(tensor);
}

static void inputs_append_description(const satu_tensor *tensor, satu_error *err) {
  const cli_array operand = cli_shape_of(tensor);
  cli_error_append(err, "\"%.200s\" %s %s", inputs_name(tensor), satu_type_name(operand.type),
                   cli_shape_text(&operand).text);
}

// Ends a message with what the model takes.
static satu_status inputs_fail_listing(const cli_inputs *inputs, satu_error *err) {
  cli_error_append(err, "; the model takes %zu input%s", inputs->count, inputs->count == 1 ? "" : "s");
  for (size_t i = 0; i < inputs->count; i++) {
    cli_error_append(err, i == 0 ? ": " : ", ");
    inputs_append_description(inputs->list[i].tensor, err);
  }
  return SATU_INVALID_ARGUMENT;
}

static satu_status inputs_fail_at(const cli_input *input, satu_status status, satu_error *err) {
  satu_error where = {""};
  inputs_append_description(input->tensor, &where);
  return cli_wrap(err, status, "%.500s, for input %s: ", input->path, where.text);
}

// ---- Which file is for which input ----

// Sets `named` if the word is NAME=FILE. Names and paths may both hold "=".
static satu_status inputs_assign_named(cli_job *job, cli_inputs *inputs, const char *word, bool *named,
                                       satu_error *err) {
  for (const char *sign = strchr(word, '='); sign; sign = strchr(sign + 1, '=')) {
    const char *name = cli_region_text(&job->region, word, (size_t)(sign - word));
    if (!name) return cli_no_memory(err);
    const satu_tensor *tensor = satu_session_find_input(job->session, name);
    for (cli_input *input = inputs->list; input < inputs->list + inputs->count; input++) {
      if (input->tensor != tensor) continue;
      if (input->path) return inputs_fail(err, "input \"%s\" is given twice", name);
      input->path = sign + 1;
      *named = true;
      return SATU_OK;
    }
  }
  if (!strchr(word, '=') || cli_data_file_path_length(word) > 0) return SATU_OK;
  cli_error_set(err, "%.500s: no such file, and no input \"%.*s\"", word, (int)strcspn(word, "="), word);
  return inputs_fail_listing(inputs, err);
}

// Files without a name take the inputs that are left, in graph order.
static satu_status inputs_assign(cli_job *job, cli_inputs *inputs, satu_error *err) {
  const cli_options *options = &job->options;
  bool *named = CLI_TAKE(&job->region, bool, options->input_count);
  if (!named) return cli_no_memory(err);
  for (size_t i = 0; i < options->input_count; i++)
    CLI_TRY(inputs_assign_named(job, inputs, options->inputs[i], &named[i], err));
  if (options->input_count == 1 && inputs->count > 1 && !named[0]) {
    cli_data_file file;
    if (cli_data_file_read(options->inputs[0], &job->region, &file, NULL) == SATU_OK &&
        cli_data_file_is_shared(&file)) {
      inputs->shared = file;
      for (size_t i = 0; i < inputs->count; i++) inputs->list[i].path = options->inputs[0];
      return SATU_OK;
    }
  }
  if (options->input_count != inputs->count) {
    cli_error_set(err, "too %s input files (%zu)", options->input_count < inputs->count ? "few" : "many",
                  options->input_count);
    return inputs_fail_listing(inputs, err);
  }
  cli_input *next = inputs->list;
  for (size_t i = 0; i < options->input_count; i++) {
    if (named[i]) continue;
    while (next->path) next++;
    next->path = options->inputs[i];
  }
  return SATU_OK;
}

// ---- Pictures ----

// A model that takes any size stores 1 for its height and width, and gets the picture as it is, unless it states a
// size.
static satu_status inputs_fit_open_sizes(cli_job *job, size_t index, const satu_image_shape *layout,
                                         const satu_image *pixels, satu_error *err) {
  if (layout->height > 1 && layout->width > 1) return SATU_OK;
  cli_ports ports;
  CLI_TRY(cli_job_stored_inputs(job, &ports, err));
  const unsigned open_dims = cli_port(&ports, index)->open_dims;

  satu_tensor *tensor = satu_session_input(job->session, index);
  cli_array shape = cli_shape_of(tensor);
  const satu_picture_metadata *stated = cli_input_metadata(job, index)->picture;
  const bool sized = stated && stated->width > 0 && stated->height > 0;
  int64_t *sides = shape.dim + layout->height_axis;
  if (open_dims >> layout->height_axis & 1) sides[0] = (int64_t)(sized ? stated->height : pixels->height);
  if (open_dims >> layout->height_axis & 2) sides[1] = (int64_t)(sized ? stated->width : pixels->width);
  return satu_tensor_resize(tensor, shape.rank, shape.dim, err);
}

static void inputs_note_normalisation(const char *path, const satu_image_options *shown) {
  const float *mean = shown->mean, *std = shown->std;
  satu_error note;
  if (mean[0] == mean[1])
    cli_error_set(&note, "%.500s: assumed --mean %g --std %g, so pixels become %.3g to %.3g", path, mean[0], std[0],
                  (0 - mean[0]) / std[0], (255 - mean[0]) / std[0]);
  else
    cli_error_set(&note, "%.500s: assumed --mean %g,%g,%g --std %g,%g,%g, which fill the input's range", path, mean[0],
                  mean[1], mean[2], std[0], std[1], std[2]);
  cli_print_message(note.text);
}

static satu_status inputs_read_fit(cli_job *job, satu_fit *fit, satu_error *err) {
  for (*fit = 0; *fit <= SATU_FIT_LETTERBOX; ++*fit)
    if (!job->options.fit || strcmp(job->options.fit, cli_fit_name(*fit)) == 0) return SATU_OK;
  return cli_wrong_usage(job, err, "--fit takes stretch, crop or letterbox, not \"%s\"", job->options.fit);
}

// Appends any three values in braces as a flag takes them. Returns what follows them.
static const char *inputs_respell_values(const char *text, satu_error *err) {
  char values[3][32];
  int length = 0;
  if (sscanf(text, "{%31[^,], %31[^,], %31[^}]}%n", values[0], values[1], values[2], &length) != 3) return text;
  cli_error_append(err, "%s", values[0]);
  if (strcmp(values[0], values[1]) != 0 || strcmp(values[1], values[2]) != 0)
    cli_error_append(err, ",%s,%s", values[1], values[2]);
  return text + length;
}

// The library lists the usual normalisations as C's fields. Here they become flags.
static satu_status inputs_respell(satu_status status, satu_error *err) {
  static const struct {
    const char *field, *flag;
  } words[] = {{".mean = ", "--mean "}, {", .std = ", " --std "}, {", .bgr = true", " --bgr"}};
  const satu_error fields = *err;
  err->text[0] = '\0';
  for (const char *rest = fields.text; *rest;) {
    size_t i = 0;
    while (i < CLI_LENGTH(words) && strncmp(rest, words[i].field, strlen(words[i].field)) != 0) i++;
    if (i == CLI_LENGTH(words)) {
      cli_error_append(err, "%c", *rest++);
      continue;
    }
    cli_error_append(err, "%s", words[i].flag);
    rest = inputs_respell_values(rest + strlen(words[i].field), err);
  }
  return status;
}

satu_status cli_picture_options(cli_job *job, size_t index, const satu_tensor *tensor, const char *path,
                                satu_image_options *options, satu_error *err) {
  const cli_per_channel *mean = &job->options.mean, *std = &job->options.std;
  *options =
      (satu_image_options){.size = sizeof *options,
                           .metadata = cli_input_metadata(job, index),
                           .bgr = job->options.bgr,
                           .given = (job->options.fit ? SATU_GIVEN_FIT : 0) | (job->options.rgb ? SATU_GIVEN_BGR : 0)};
  CLI_TRY(inputs_read_fit(job, &options->fit, err));
  if (mean->count > 0 || std->count > 0) {
    memcpy(options->mean, mean->values, sizeof options->mean);
    memcpy(options->std, std->values, sizeof options->std);
  }
  satu_image_shape shape;
  satu_normalised how;
  const satu_status status = satu_image_settle_options(tensor, options, &how, err);
  if (status != SATU_OK) return inputs_respell(status, err);
  CLI_TRY(satu_image_shape_of(tensor, options->layout, &shape, err));
  if (shape.channels == 1 && (mean->count == 3 || std->count == 3))
    return inputs_fail(err, "it has one channel, so --mean and --std take one value");
  if (how == SATU_NORMALISED_AS_GIVEN && mean->count == 0) cli_print_message("assumed --mean 0");
  if (how == SATU_NORMALISED_AS_GIVEN && std->count == 0) cli_print_message("assumed --std 1");
  if (how == SATU_NORMALISED_BY_TYPE) inputs_note_normalisation(path, options);
  return SATU_OK;
}

static satu_status inputs_write_picture(cli_job *job, cli_input *input, size_t index, satu_error *err) {
  if (job->options.steps) return inputs_fail(err, "a picture has no step axis, which --steps needs");
  satu_image_shape shape;
  satu_image_options options;
  CLI_TRY(cli_picture_options(job, index, input->tensor, input->path, &options, err));
  CLI_TRY(satu_image_shape_of(input->tensor, options.layout, &shape, err));
  if (shape.batch > 1) return inputs_fail(err, "a picture needs the shape of one, not of a batch of %zu", shape.batch);
  CLI_TRY(inputs_fit_open_sizes(job, index, &shape, &input->picture, err));
  input->planar = shape.planar;
  options.layout = shape.planar ? SATU_LAYOUT_CHANNELS_FIRST : SATU_LAYOUT_CHANNELS_LAST;
  return satu_image_write(input->tensor, &input->picture, &options, &input->transform, err);
}

// ---- Arrays ----

// Raw bytes have the tensor's shape, and its type or with --float-io float32. For one string, the file is that string.
static satu_status inputs_read_raw(cli_job *job, cli_input *input, cli_string file, satu_error *err) {
  const cli_options *options = &job->options;
  cli_array array = cli_shape_of(input->tensor);
  array.type = options->float_io && satu_tensor_holds_reals(input->tensor) ? SATU_FLOAT32 : cli_array_type(array.type);
  array.data = file.data;
  if (array.type == SATU_STRING) {
    if (cli_elements(&array) != 1 || options->steps) return inputs_fail(err, "several strings need an .npy");
    array.data = cli_region_copy(&job->region, &file, sizeof file);
    if (!array.data) return cli_no_memory(err);
  } else {
    const size_t bytes = cli_array_bytes(&array);
    if (options->steps ? bytes == 0 || file.size % bytes != 0 : file.size != bytes)
      return inputs_fail(err,
                         "it is no .npy, .npz, " CLI_PICTURE_FORMATS ", and as raw %s it needs %zu bytes%s, not %zu",
                         satu_type_name(array.type), bytes, options->steps ? " a step" : "", file.size);
    if (options->steps) CLI_TRY(cli_array_add_axis(&array, file.size / bytes, err));
  }
  input->array = array;
  return SATU_OK;
}

static satu_status inputs_read(cli_job *job, const cli_inputs *inputs, size_t index, satu_error *err) {
  cli_input *input = &inputs->list[index];
  cli_data_file data = inputs->shared;
  const bool shared = data.contents.data != NULL;
  if (!shared) CLI_TRY(cli_data_file_read(input->path, &job->region, &data, err));
  if (cli_data_file_has_arrays(&data))
    return cli_data_file_input(&data, input->tensor, index, shared, &job->region, &input->array, err);
  const cli_string file = data.contents;
  if (cli_is_sound(input->path, file) && satu_tensor_type(input->tensor) != SATU_STRING)
    return inputs_fail(err, "it is a sound, which satu run takes for a model with one input and a sample rate "
                            "(--model-rate gives that)");
  const bool other_picture = cli_other_picture_format(file) && !job->options.steps && !job->options.float_io;
  if (!(cli_is_picture(file) || other_picture) || satu_tensor_type(input->tensor) == SATU_STRING)
    return inputs_read_raw(job, input, file, err);

  const satu_status status = cli_picture_decode(file, &job->region, &input->picture, err);
  if (status == SATU_OK) return inputs_write_picture(job, input, index, err);
  // Raw bytes can start like a picture by chance.
  if (file.size != satu_tensor_bytes(input->tensor) || inputs_read_raw(job, input, file, NULL) != SATU_OK)
    return status;
  cli_error_prefix(err, "%.500s: taken as raw bytes, since ", input->path);
  cli_print_message(err->text);
  return SATU_OK;
}

static satu_status inputs_count_steps(cli_inputs *inputs, const cli_input *input, satu_error *err) {
  const cli_array *array = &input->array;
  const int rank = satu_tensor_rank(input->tensor);
  if (array->rank == 0 || array->rank == rank)
    return inputs_fail(err, "the file's shape %s lacks the leading axis that --steps needs",
                       cli_shape_text(array).text);
  const size_t count = (size_t)array->dim[0];
  if (count == 0) return inputs_fail(err, "the file has no steps");
  if (input != inputs->list && count != inputs->step_count)
    return inputs_fail(err, "the file has %zu steps, but %s has %zu", count, inputs->list[0].path, inputs->step_count);
  inputs->step_count = count;
  return SATU_OK;
}

satu_status cli_inputs_load(cli_job *job, cli_inputs *inputs, satu_error *err) {
  CLI_TRY(satu_model_check_signature(job->model, job->options.signature, err)); // No input could mend that.
  const size_t count = satu_session_input_count(job->session);
  *inputs = (cli_inputs){.list = CLI_TAKE(&job->region, cli_input, count), .count = count, .step_count = 1};
  if (!inputs->list) return cli_no_memory(err);
  for (size_t i = 0; i < count; i++) inputs->list[i].tensor = satu_session_input(job->session, i);
  CLI_TRY(inputs_assign(job, inputs, err));
  if (job->options.steps && count == 0)
    return inputs_fail(err, "--steps needs an input to count them, and the model has none");
  for (size_t i = 0; i < count; i++) {
    cli_input *input = &inputs->list[i];
    satu_status status = inputs_read(job, inputs, i, err);
    if (status == SATU_OK && job->options.steps) status = inputs_count_steps(inputs, input, err);
    if (status != SATU_OK) return inputs_fail_at(input, status, err);
  }
  return SATU_OK;
}

satu_status cli_inputs_write(cli_job *job, const cli_inputs *inputs, size_t step, satu_error *err) {
  satu_error resized = {""};
  for (const cli_input *input = inputs->list; input < inputs->list + inputs->count; input++) {
    if (!cli_present(&input->array)) continue;
    const cli_array array = job->options.steps ? cli_array_slice(&input->array, step) : input->array;
    const cli_array before = cli_shape_of(input->tensor);
    const satu_status status = cli_array_write(&array, input->tensor, job->options.float_io, err);
    if (status != SATU_OK) return inputs_fail_at(input, status, err);
    if (!cli_same_shape(&before, &array))
      cli_error_append(&resized, "%.200s resizes input \"%.200s\" from %s to %s: ", input->path,
                       inputs_name(input->tensor), cli_shape_text(&before).text, cli_shape_text(&array).text);
  }
  const satu_status status = satu_session_prepare(job->session, err);
  return status == SATU_OK ? SATU_OK : cli_wrap(err, status, "%s", resized.text);
}

// Zeros would time too well where a kernel's work depends on the data.
static satu_status inputs_write_noise(satu_tensor *tensor, satu_error *err) {
  const satu_type type = satu_tensor_type(tensor);
  const size_t count = (size_t)satu_tensor_elements(tensor);
  cli_region scratch = {0};
  uint8_t *data = type == SATU_FLOAT16 ? cli_region_take(&scratch, count, sizeof(float)) : satu_tensor_data(tensor);
  if (!data && count > 0) return cli_no_memory(err);
  const bool floats = type == SATU_FLOAT32 || type == SATU_FLOAT16;
  const size_t size = floats ? sizeof(float) : cli_element_size(type);
  uint32_t state = 1;
  for (size_t i = 0; i < count; i++) {
    state = state * 1664525 + 1013904223;
    const float real = (float)(state >> 8) * 0x1p-24F;
    const uint32_t bits = floats ? cli_read_u32(&real, 0) : state >> 16;
    memcpy(data + i * size, &bits, size);
  }
  const satu_status status =
      type == SATU_FLOAT16 ? satu_tensor_write_floats(tensor, (float *)data, count, err) : SATU_OK;
  cli_region_free(&scratch);
  return status;
}

satu_status cli_inputs_fill(cli_job *job, satu_error *err) {
  if (job->options.input_count > 0) {
    cli_inputs inputs;
    CLI_TRY(cli_inputs_load(job, &inputs, err));
    return cli_inputs_write(job, &inputs, 0, err);
  }
  for (size_t i = 0; i < satu_session_input_count(job->session); i++)
    if (satu_tensor_holds_reals(satu_session_input(job->session, i)))
      CLI_TRY(inputs_write_noise(satu_session_input(job->session, i), err));
  return SATU_OK;
}
