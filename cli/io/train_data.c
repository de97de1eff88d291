#include "io/train_data.h"

#include <math.h>

#include "commands/train_settings.h"
#include "io/data_file.h"
#include "io/inputs.h"
#include "io/picture.h"
#include "print/metadata.h"
#include "satu/image.h"
#include "support/paths.h"

#define data_fail(err, ...) cli_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__)

// ---- Reading ----

// The inputs or the outputs, and the files for them.
typedef struct {
  const char *list, *what;
  cli_ports ports;
  const char *name;          // Of the array in an .npz: "x" or "y".
  const char *training_list; // NULL unless these are validation data.
} data_side;

// In an .npz, validation data go by "val_" and the usual name. In a file of their own, the usual name will do.
static cli_npz_choice data_choose_array(cli_job *job, const data_side *side, size_t index, const char *path,
                                        bool shared) {
  const char *alias = side->ports.aliases[index], *tensor = satu_tensor_name(cli_port(&side->ports, index)->tensor);
  const char *usual = !shared ? side->name : alias ? alias : tensor;
  if (!side->training_list) return (cli_npz_choice){{alias, tensor, usual}, !shared};
  char *prefixed = usual ? cli_region_take(&job->region, strlen(usual) + sizeof "val_", 1) : NULL;
  if (prefixed) stpcpy(stpcpy(prefixed, "val_"), usual);
  if (cli_same_file(path, side->training_list)) return (cli_npz_choice){{prefixed}};
  return (cli_npz_choice){{prefixed, usual, tensor}, !shared};
}

static satu_status data_check_array(const cli_array *array, satu_error *err) {
  if (array->rank == 0 || cli_elements(array) == 0)
    return data_fail(err, "its shape %s has no samples along a first axis", cli_shape_text(array).text);
  if (cli_is_real_number(array->type)) return SATU_OK;
  return data_fail(err, "it holds %s, but training needs real numbers", satu_type_name(array->type));
}

static satu_status data_read_sources(cli_job *job, const data_side *side, cli_train_source **sources, satu_error *err) {
  const char *list = side->list, **paths = &list;
  size_t given = 1;
  cli_data_file file;
  if (side->ports.count != 1) CLI_TRY(cli_split_list(&job->region, list, &paths, &given, err));
  const bool shared = given == 1 && side->ports.count > 1 &&
                      cli_data_file_read(list, &job->region, &file, NULL) == SATU_OK && cli_data_file_is_shared(&file);
  if (given != side->ports.count && !shared)
    return data_fail(err, "%.500s: the model has %zu %s, and needs a file for each, with commas between, or one .npz",
                     list, side->ports.count, side->what);
  *sources = CLI_TAKE(&job->region, cli_train_source, side->ports.count);
  if (!*sources) return cli_no_memory(err);
  for (size_t i = 0; i < side->ports.count; i++) {
    cli_train_source *source = &(*sources)[i];
    source->path = shared ? list : paths[i];
    const cli_npz_choice choice = data_choose_array(job, side, i, source->path, shared);
    satu_status status = shared ? SATU_OK : cli_data_file_read(source->path, &job->region, &file, err);
    if (status == SATU_OK) status = cli_data_file_array(&file, choice, &job->region, &source->array, err);
    if (status == SATU_OK) status = data_check_array(&source->array, err);
    if (status != SATU_OK) return cli_wrap(err, status, "%.500s: ", source->path);
  }
  return SATU_OK;
}

static bool data_holds_pixels(const cli_array *samples) {
  const cli_array first = cli_array_slice(samples, 0);
  return cli_holds_pixels(&first);
}

// Without flags, pixels are pictures for a model that was trained on pictures.
static bool data_are_pictures(cli_job *job, size_t index, const cli_array *array) {
  if (cli_has_picture_flags(&job->options)) return true;
  const satu_port_metadata *port = data_holds_pixels(array) ? cli_input_metadata(job, index) : NULL;
  return port && port->picture;
}

satu_status cli_train_read_arrays(cli_job *job, cli_train_paths paths, const cli_train_paths *training,
                                  cli_train_data *data, satu_error *err) {
  const satu_outline_entry *entry = satu_outline_get_entry(job->outline, 0);
  const data_side x = {.list = paths.x,
                       .what = "inputs",
                       .ports = cli_job_ports(job, entry, false),
                       .name = "x",
                       .training_list = training ? training->x : NULL};
  const data_side y = {.list = paths.y,
                       .what = "outputs",
                       .ports = cli_job_ports(job, entry, true),
                       .name = "y",
                       .training_list = training ? training->y : NULL};
  const size_t inputs = x.ports.count, outputs = y.ports.count;
  if (inputs == 0 || outputs == 0) return data_fail(err, "the model has no %s", inputs ? "outputs" : "inputs");
  *data = (cli_train_data){.input_count = inputs, .target_count = outputs};
  CLI_TRY(data_read_sources(job, &x, &data->inputs, err));
  CLI_TRY(data_read_sources(job, &y, &data->targets, err));
  data->count = (size_t)data->inputs->array.dim[0];
  for (size_t i = 0; i < inputs + outputs; i++) {
    cli_train_source *source = i < inputs ? &data->inputs[i] : &data->targets[i - inputs];
    source->pictures = i < inputs && data_are_pictures(job, i, &source->array);
    if ((size_t)source->array.dim[0] != data->count)
      return data_fail(err, "%.500s has %zu samples, but %.500s has %lld", data->inputs->path, data->count,
                       source->path, (long long)source->array.dim[0]);
  }
  return SATU_OK;
}

// One more than the largest class number. Only the first `limit` are classes.
static satu_status data_count_classes(const cli_train_source *source, size_t limit, size_t *count, satu_error *err) {
  const size_t rows = cli_elements(&source->array) / (size_t)source->array.dim[0];
  *count = 0;
  for (size_t i = 0; i < rows * (size_t)source->array.dim[0]; i++) {
    const double number = cli_array_number(&source->array, i);
    if (!(number >= 0 && number < (double)limit) || number != floor(number))
      return cli_fail(err, SATU_BAD_DATA, "%.500s: sample %zu has the class %g, but the classes are 0 to %zu",
                      source->path, i / rows, number, limit - 1);
    *count = cli_max_size(*count, (size_t)number + 1);
  }
  return SATU_OK;
}

satu_status cli_train_choose_labels(cli_job *job, const cli_train_data *data, satu_labels *labels, satu_error *err) {
  enum { MOST_CLASSES = 100000, NAME_BYTES = 24 };
  *labels = data->folders;
  if (cli_train_given.labels) return cli_labels_read(job, cli_train_given.labels, labels, err);
  if (labels->count > 0) return SATU_OK;
  size_t count = cli_elements(&data->targets->array) / data->count;
  if (count == 1) CLI_TRY(data_count_classes(data->targets, MOST_CLASSES, &count, err));
  const char **names = CLI_TAKE(&job->region, const char *, count);
  char *text = cli_region_take(&job->region, count, NAME_BYTES);
  if (!names || !text) return cli_no_memory(err);
  for (size_t i = 0; i < count; i++, text += NAME_BYTES) {
    (void)snprintf(text, NAME_BYTES, "%zu", i);
    names[i] = text;
  }
  *labels = (satu_labels){names, count};
  return SATU_OK;
}

// ---- Checking ----

// A flat sample takes any shape of its size, which is checked after preparing.
satu_status cli_train_shape_inputs(const cli_train_data *data, satu_trainer *trainer, satu_error *err) {
  for (size_t i = 0; i < data->input_count; i++) {
    const cli_train_source *source = &data->inputs[i];
    if (source->pictures || source->clips) continue;
    const satu_status status = satu_trainer_shape_input(trainer, i, source->array.rank, source->array.dim, err);
    if (status != SATU_OK && (status != SATU_INVALID_ARGUMENT || source->array.rank != 2))
      return cli_wrap(err, status, "%.500s: ", source->path);
  }
  return SATU_OK;
}

static cli_array data_sample_shape(const cli_array *batch) {
  cli_array sample = {0};
  for (int i = 1; i < batch->rank; i++)
    if (batch->dim[i] != 1) sample.dim[sample.rank++] = batch->dim[i];
  return sample;
}

static bool data_fits(const cli_array *array, const cli_array *batch) {
  const cli_array given = data_sample_shape(array), wanted = data_sample_shape(batch);
  return cli_same_shape(&given, &wanted) || (array->rank == 2 && cli_elements(&given) == cli_elements(&wanted));
}

static satu_status data_refuse_shape(const cli_train_source *source, const char *what, size_t index,
                                     const cli_array *batch, size_t count, satu_error *err) {
  cli_array wanted = *batch;
  wanted.dim[0] = (int64_t)count;
  return data_fail(err, "%.500s: it has the shape %s, but %s %zu needs %s", source->path,
                   cli_shape_text(&source->array).text, what, index, cli_shape_text(&wanted).text);
}

static bool data_is_index(satu_type type) { return type == SATU_INT32 || type == SATU_INT64; }

static satu_status data_check_pictures(const cli_train_source *source, const satu_tensor *input, satu_error *err) {
  const cli_array *array = &source->array;
  if (!source->files && !data_holds_pixels(array))
    return data_fail(err, "the flags for pictures need uint8 [N,H,W] or [N,H,W,C] with C 1 or 3, not %s %s",
                     satu_type_name(array->type), cli_shape_text(array).text);
  satu_image_shape shape;
  CLI_TRY(satu_image_shape_of(input, SATU_LAYOUT_FROM_SHAPE, &shape, err));
  if (shape.height > 1 && shape.width > 1) return SATU_OK;
  return data_fail(err, "the model states no height and width for pictures; give it an .npy of its own type");
}

satu_status cli_train_check_input(cli_job *job, const cli_train_data *data, const cli_train_data *like, size_t index,
                                  const satu_tensor *row, satu_error *err) {
  cli_train_source *source = &data->inputs[index];
  if (source->clips) return SATU_OK; // They were cut to fit.
  if (source->pictures) {
    satu_status status = data_check_pictures(source, row, err);
    const bool lent = like && like->inputs[index].pictures;
    if (lent) source->picture_options = like->inputs[index].picture_options;
    if (status == SATU_OK && !lent)
      status = cli_picture_options(job, index, row, job->options.model, &source->picture_options, err);
    return status == SATU_OK ? SATU_OK : cli_wrap(err, status, "%.500s: ", source->path);
  }
  const cli_array shape = cli_shape_of(row);
  if (!data_fits(&source->array, &shape)) return data_refuse_shape(source, "input", index, &shape, data->count, err);
  const satu_type given = source->array.type, wanted = shape.type;
  const bool convertible = cli_is_float(given) && satu_tensor_holds_reals(row);
  if (given == wanted || (convertible && (wanted == SATU_FLOAT32 || job->options.float_io)) ||
      (data_is_index(given) && data_is_index(wanted)))
    return SATU_OK;
  return data_fail(err, "%.500s: it holds %s, not %s%s", source->path, satu_type_name(given), satu_type_name(wanted),
                   convertible           ? "; --float-io converts it"
                   : given == SATU_UINT8 ? "; for pixels, --std 255 makes them 0 to 1"
                                         : "");
}

static satu_status data_check_target(const cli_train_data *data, size_t index, satu_trainer *trainer, satu_error *err) {
  cli_train_source *source = &data->targets[index];
  const cli_array output = cli_shape_of(satu_trainer_output(trainer, index));
  const cli_array target = cli_shape_of(satu_trainer_target(trainer, index));
  if (target.type == SATU_FLOAT32 && data_fits(&source->array, &target)) return SATU_OK;
  cli_array rows = output;
  if (rows.rank > 1) rows.rank--;
  if (!data_fits(&source->array, &rows)) {
    data_refuse_shape(source, "output", index, &target, data->count, err);
    if (target.type == SATU_FLOAT32 && cli_last_dim(&output) > 1) cli_error_append(err, ", or class numbers");
    return SATU_INVALID_ARGUMENT;
  }
  size_t used;
  source->classes = true;
  return data_count_classes(source, output.rank > 1 ? (size_t)cli_last_dim(&output) : 1, &used, err);
}

satu_status cli_train_check_data(cli_job *job, cli_train_data *data, const cli_train_data *like, satu_trainer *trainer,
                                 satu_error *err) {
  for (size_t i = 0; i < data->input_count; i++)
    CLI_TRY(cli_train_check_input(job, data, like, i, satu_trainer_sample_input(trainer, i), err));
  for (size_t i = 0; i < data->target_count; i++) CLI_TRY(data_check_target(data, i, trainer, err));
  return SATU_OK;
}

// ---- Loading ----

static satu_status data_load_picture(const cli_train_source *source, size_t sample, satu_tensor *row,
                                     cli_region *scratch, satu_error *err) {
  satu_image image;
  if (source->files) {
    CLI_TRY(cli_picture_read(source->files[sample], scratch, &image, err));
  } else {
    const cli_array pixels = cli_array_slice(&source->array, sample);
    image = cli_pixels_as_image(&pixels);
  }
  return satu_image_write(row, &image, &source->picture_options, NULL, err);
}

static satu_status data_load_values(const cli_train_source *source, size_t sample, satu_tensor *row,
                                    cli_region *scratch, satu_error *err) {
  const cli_array values = cli_array_slice(&source->array, sample);
  const cli_array shape = cli_shape_of(row);
  const satu_type type = shape.type;
  void *place = satu_tensor_data(row);
  const size_t count = cli_elements(&values);
  if (values.type == type && !source->classes) {
    memcpy(place, values.data, cli_array_bytes(&values));
  } else if (source->classes && type == SATU_FLOAT32) {
    float *scores = memset(place, 0, satu_tensor_bytes(row));
    const size_t columns = (size_t)cli_last_dim(&shape);
    for (size_t i = 0; i < count; i++) scores[i * columns + (size_t)cli_array_number(&values, i)] = 1;
  } else if (data_is_index(type) && (source->classes || data_is_index(values.type))) {
    for (size_t i = 0; i < count; i++) {
      const int64_t number = (int64_t)fmin(fmax(cli_array_number(&values, i), -0x1p62), 0x1p62);
      if (type == SATU_INT32 && number != (int32_t)number)
        return cli_fail(err, SATU_BAD_DATA, "%.500s: sample %zu does not fit int32", source->path, sample);
      memcpy((char *)place + i * cli_element_size(type), &number, cli_element_size(type));
    }
  } else {
    float *reals = CLI_TAKE(scratch, float, count);
    if (!reals) return cli_no_memory(err);
    for (size_t i = 0; i < count; i++) reals[i] = (float)cli_array_number(&values, i);
    return satu_tensor_write_floats(row, reals, count, err);
  }
  return SATU_OK;
}

satu_status cli_train_load_input(const cli_train_source *source, size_t sample, satu_tensor *row, satu_error *err) {
  if (source->clips) return cli_clip_write(&source->clips[sample], &source->sound_options, row, err);
  cli_region scratch = {0};
  const satu_status status =
      (source->pictures ? data_load_picture : data_load_values)(source, sample, row, &scratch, err);
  cli_region_free(&scratch);
  return status;
}

satu_status cli_train_load(const cli_train_data *data, satu_trainer *trainer, size_t sample, satu_error *err) {
  cli_region scratch = {0};
  satu_status status = SATU_OK;
  for (size_t i = 0; i < data->input_count && status == SATU_OK; i++)
    status = cli_train_load_input(&data->inputs[i], sample, satu_trainer_sample_input(trainer, i), err);
  for (size_t i = 0; i < data->target_count && status == SATU_OK; i++) {
    satu_tensor *row = satu_trainer_sample_target(trainer, i);
    status = data_load_values(&data->targets[i], sample, row, &scratch, err);
  }
  cli_region_free(&scratch);
  return status;
}
