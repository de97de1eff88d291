#include "io/samples.h"

#include "io/inputs.h"
#include "print/metadata.h"
#include "satu/image.h"

#define samples_fail(err, ...) cli_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__)

static satu_status samples_expect_some(const cli_array *array, satu_error *err) {
  if (array->rank > 0 && cli_elements(array) > 0) return SATU_OK;
  return samples_fail(err, "its shape %s has no samples along a first axis", cli_shape_text(array).text);
}

satu_status cli_samples_read_named(const char *path, const char *name, cli_region *region, cli_array *array,
                                   satu_error *err) {
  cli_data_file file;
  satu_status status = cli_data_file_read(path, region, &file, err);
  if (status == SATU_OK) status = cli_data_file_array(&file, (cli_npz_choice){{name}, true}, region, array, err);
  if (status == SATU_OK) status = samples_expect_some(array, err);
  return status == SATU_OK ? SATU_OK : cli_wrap(err, status, "%.500s: ", path);
}

static cli_array samples_squeeze(const cli_array *shape) {
  cli_array squeezed = {0};
  for (int i = 0; i < shape->rank; i++)
    if (shape->dim[i] != 1) squeezed.dim[squeezed.rank++] = shape->dim[i];
  return squeezed;
}

// Axes of size 1 may come and go, and a flat sample takes any shape of its size. Other axes are never regrouped.
static bool samples_fits(const cli_array *sample, const cli_array *shape) {
  const cli_array given = samples_squeeze(sample), wanted = samples_squeeze(shape);
  return cli_same_shape(&given, &wanted) || (sample->rank == 1 && cli_elements(sample) == cli_elements(shape));
}

static satu_status samples_choose_shape(const cli_array *sample, const satu_tensor *input, cli_array *shape,
                                        satu_error *err) {
  const cli_array stored = cli_shape_of(input);
  *shape = stored;
  if (samples_fits(sample, shape)) return SATU_OK;
  shape->dim[0] = 1;
  if (samples_fits(sample, shape)) return SATU_OK;
  *shape = *sample;
  if (sample->rank + 1 == stored.rank) return cli_array_add_axis(shape, 1, err);
  if (sample->rank == stored.rank) return SATU_OK;
  return samples_fail(err, "a sample of the shape %s does not suit the input %s", cli_shape_text(sample).text,
                      cli_shape_text(&stored).text);
}

static cli_array samples_slice(const cli_pair *pair, const cli_sample_file *file, size_t index, size_t step) {
  const cli_array sample = cli_array_slice(&file->array, index);
  return pair->jobs[0]->options.steps ? cli_array_slice(&sample, step) : sample;
}

// Without flags, pixels are pictures for a model that was trained on pictures, and for one that cannot take them as
// they are. A float model that states nothing is then refused with the usual normalisations.
static bool samples_are_pictures(const cli_pair *pair, size_t index, const cli_array *sample) {
  if (cli_has_picture_flags(&pair->jobs[0]->options)) return true;
  bool trained = false, suited = false, as_they_are = false;
  for (size_t side = 0; side < pair->count; side++) {
    const satu_tensor *input = cli_pair_input(pair, side, index);
    const satu_type type = satu_tensor_type(input);
    satu_image_shape shape;
    if (!cli_holds_pixels(sample) || satu_image_shape_of(input, SATU_LAYOUT_FROM_SHAPE, &shape, NULL) != SATU_OK)
      return false;
    const satu_port_metadata *port = cli_input_metadata(pair->jobs[side], side ? pair->inputs[index] : index);
    trained |= port->picture != NULL;
    suited |= port->role == SATU_PORT_PICTURE || type == SATU_FLOAT32 || type == SATU_FLOAT16;
    as_they_are |= type == SATU_UINT8;
  }
  return trained || (suited && !as_they_are);
}

static satu_status samples_prepare(const cli_pair *pair, size_t index, cli_samples *samples, satu_error *err) {
  cli_sample_file *file = &samples->files[index];
  const cli_options *options = &pair->jobs[0]->options;
  if (options->steps && file->array.rank < 2) return samples_fail(err, "it lacks the second axis that --steps needs");
  const size_t count = (size_t)file->array.dim[0], steps = options->steps ? (size_t)file->array.dim[1] : 1;
  if (index > 0 && (count != samples->count || steps != samples->steps))
    return samples_fail(err, "it has the shape %s, whose samples do not match those of %s",
                        cli_shape_text(&file->array).text, cli_shape_text(&samples->files[0].array).text);
  samples->count = count;
  samples->steps = steps;

  const cli_array sample = samples_slice(pair, file, 0, 0);
  file->pictures = samples_are_pictures(pair, index, &sample);
  if (file->pictures && !cli_holds_pixels(&sample))
    return samples_fail(err, "the flags for pictures need samples of uint8 [H,W] or [H,W,C] with C 1 or 3, not %s %s",
                        satu_type_name(sample.type), cli_shape_text(&sample).text);
  for (size_t side = 0; side < pair->count; side++) {
    const satu_tensor *input = cli_pair_input(pair, side, index);
    cli_job *job = pair->jobs[side];
    CLI_TRY(file->pictures ? cli_picture_options(job, side ? pair->inputs[index] : index, input, job->options.model,
                                                 &file->picture_options[side], err)
                           : samples_choose_shape(&sample, input, &file->shapes[side], err));
  }
  return SATU_OK;
}

satu_status cli_samples_load(const cli_pair *pair, const char *paths, cli_samples *samples, satu_error *err) {
  cli_region *region = &pair->jobs[0]->region;
  const size_t inputs = satu_session_input_count(pair->jobs[0]->session);
  *samples = (cli_samples){.files = CLI_TAKE(region, cli_sample_file, inputs), .file_count = inputs};
  if (!samples->files) return cli_no_memory(err);
  size_t given = 1;
  for (const char *c = paths; inputs > 1 && *c; c++) given += *c == ',';
  cli_data_file data;
  const bool shared = given == 1 && inputs > 1 && cli_data_file_read(paths, region, &data, NULL) == SATU_OK &&
                      cli_data_file_is_shared(&data);
  if (given != inputs && !shared)
    return samples_fail(
        err, "the model has %zu inputs, and --x takes a file for each, with commas between, or one .npz", inputs);
  for (size_t i = 0; i < inputs; i++) {
    cli_sample_file *file = &samples->files[i];
    const size_t length = strcspn(paths, inputs > 1 ? "," : "");
    file->path = cli_region_text(region, paths, length);
    if (!file->path) return cli_no_memory(err);
    if (!shared) paths += length + 1;
    satu_status status = shared ? SATU_OK : cli_data_file_read(file->path, region, &data, err);
    if (status == SATU_OK)
      status = cli_data_file_input(&data, cli_pair_input(pair, 0, i), i, shared, region, &file->array, err);
    if (status == SATU_OK) status = samples_expect_some(&file->array, err);
    if (status == SATU_OK) status = samples_prepare(pair, i, samples, err);
    if (status != SATU_OK) return cli_wrap(err, status, "%.500s: ", file->path);
  }
  return SATU_OK;
}

static satu_status samples_write(const cli_pair *pair, const cli_sample_file *file, size_t input,
                                 const cli_array *sample, satu_error *err) {
  cli_array arrays[2];
  for (size_t side = 0; side < pair->count; side++) {
    arrays[side] = file->shapes[side];
    arrays[side].type = sample->type;
    arrays[side].data = sample->data;
    if (!file->pictures) continue;
    const satu_image image = cli_pixels_as_image(sample);
    CLI_TRY(satu_image_write(cli_pair_input(pair, side, input), &image, &file->picture_options[side], NULL, err));
  }
  return file->pictures ? SATU_OK : cli_pair_write(pair, input, arrays, err);
}

satu_status cli_samples_write(const cli_pair *pair, const cli_samples *samples, size_t index, size_t step,
                              satu_error *err) {
  for (size_t i = 0; i < samples->file_count; i++) {
    const cli_array sample = samples_slice(pair, &samples->files[i], index, step);
    const satu_status status = samples_write(pair, &samples->files[i], i, &sample, err);
    if (status != SATU_OK) return cli_wrap(err, status, "%.500s: ", samples->files[i].path);
  }
  return SATU_OK;
}

satu_status cli_samples_run(const cli_pair *pair, const cli_samples *samples, size_t index, satu_error *err) {
  for (size_t side = 0; side < pair->count; side++) CLI_TRY(satu_session_reset(pair->jobs[side]->session, err));
  for (size_t step = 0; step < samples->steps; step++) {
    CLI_TRY(cli_samples_write(pair, samples, index, step, err));
    for (size_t side = 0; side < pair->count; side++)
      CLI_TRY(cli_pair_wrap(pair, side, satu_session_run(pair->jobs[side]->session, err), err));
  }
  return SATU_OK;
}
