// onert_train: trains a model on raw files through onert's interface, and reports as onert's tool does.
#include <float.h>
#include <limits.h>

#include "tool.h"

#define TRAIN_UNSET INT_MIN

static struct {
  const char *model, *inputs, *expected, *checkpoint, *export_checkpoint, *export_circle, *export_circleplus;
  const char *output_sizes;
  int epochs, batch_size, loss, reduction, optimizer, trainable, metric, verbosity;
  double rate, validation_split;
  bool mem_poll;
} given = {.epochs = 5, .trainable = TRAIN_UNSET, .metric = -1};

static const tool_flag train_flags[] = {
    {"load_input:raw", "FILE", FLAG_TEXT, (void *)&given.inputs,
     "Samples back to back, tensor after tensor (required)"},
    {"load_expected:raw", "FILE", FLAG_TEXT, (void *)&given.expected, "The same for the expected outputs (required)"},
    {"epoch", "N", FLAG_INTEGER, &given.epochs, "Default 5", 0, 1, INT_MAX},
    {"batch_size", "N", FLAG_INTEGER, &given.batch_size, "This and the next five default to the model's", 0, 1,
     INT_MAX},
    {"learning_rate", "RATE", FLAG_REAL, &given.rate, "Above 0", 0, FLT_MIN, FLT_MAX},
    {"loss", "N", FLAG_INTEGER, &given.loss, "1 mean squared error, 2 categorical cross-entropy", 0, 1, 2},
    {"loss_reduction_type", "N", FLAG_INTEGER, &given.reduction, "1 sum over batch size, 2 sum", 0, 1, 2},
    {"optimizer", "N", FLAG_INTEGER, &given.optimizer, "1 SGD, 2 Adam", 0, 1, 2},
    {"num_of_trainable_ops", "N", FLAG_INTEGER, &given.trainable, "The last N operators; -1 all", 0, -1, INT_MAX},
    {"metric", "N", FLAG_INTEGER, &given.metric, "0 categorical accuracy", 0, -1, 0},
    {"validation_split", "SHARE", FLAG_REAL, &given.validation_split, "Taken from the end of the data", 0, 0, 1},
    {"checkpoint", "FILE", FLAG_TEXT, (void *)&given.checkpoint, "Start from this checkpoint"},
    {"export_checkpoint", "FILE", FLAG_TEXT, (void *)&given.export_checkpoint, "Write one after each epoch"},
    {"export_circle", "FILE", FLAG_TEXT, (void *)&given.export_circle, "Write the trained model"},
    {"export_circleplus", "FILE", FLAG_TEXT, (void *)&given.export_circleplus, "The same, with the training settings"},
    {"mem_poll", NULL, FLAG_SWITCH, &given.mem_poll, "Report memory", 'm'},
    {"verbose_level", "N", FLAG_INTEGER, &given.verbosity, "No effect", 'v', 0, INT_MAX},
    {"output_sizes", "LIST", FLAG_TEXT, (void *)&given.output_sizes, "No effect"},
    {0},
};

// The inputs or the expected outputs: a file, and one batch of each of its tensors.
typedef struct {
  const char *path;
  FILE *file;
  tool_tensor *tensors;
  uint32_t count;
  size_t samples;
} train_data;

typedef struct {
  nnfw_session *session;
  train_data inputs, expected;
  float **outputs;
  double *losses, *accuracies; // Per output, summed over a pass.
  size_t batch;
  tool_phases phases;
} train_job;

static void train_configure(train_job *job) {
  nnfw_train_info info = {0};
  const NNFW_STATUS status = nnfw_train_get_traininfo(job->session, &info);
  if (status != NNFW_STATUS_INVALID_STATE || given.trainable == TRAIN_UNSET) tool_check(status);
  if (info.opt == NNFW_TRAIN_OPTIMIZER_UNDEFINED) info.num_of_trainable_ops = NNFW_TRAIN_TRAINABLE_ALL;
  if (given.batch_size) info.batch_size = (uint32_t)given.batch_size;
  if (given.rate > 0) info.learning_rate = (float)given.rate;
  if (given.loss) info.loss_info.loss = (NNFW_TRAIN_LOSS)given.loss;
  if (given.reduction) info.loss_info.reduction_type = (NNFW_TRAIN_LOSS_REDUCTION)given.reduction;
  if (given.optimizer) info.opt = (NNFW_TRAIN_OPTIMIZER)given.optimizer;
  if (given.trainable != TRAIN_UNSET) info.num_of_trainable_ops = given.trainable;

  static const char *const losses[] = {"undefined", "mean squared error", "categorical crossentropy"};
  static const char *const reductions[] = {"undefined", "sum over batch size", "sum"};
  static const char *const optimizers[] = {"undefined", "sgd", "adam"};
  printf("== training parameter ==\n- learning_rate        = %g\n- batch_size           = %u\n"
         "- loss_info            = {loss = %s, reduction = %s}\n- optimizer            = %s\n"
         "- num_of_trainable_ops = %d\n========================\n",
         (double)info.learning_rate, info.batch_size, losses[info.loss_info.loss],
         reductions[info.loss_info.reduction_type], optimizers[info.opt], info.num_of_trainable_ops);
  tool_check(nnfw_train_set_traininfo(job->session, &info));
  job->batch = info.batch_size;
}

static void train_open_data(train_job *job, train_data *data, const char *path) {
  const bool expected = data == &job->expected;
  data->path = path;
  data->file = tool_open(path, "rb");
  data->tensors = tool_allocate(data->count, sizeof(tool_tensor));
  size_t sample_bytes = 0;
  for (uint32_t i = 0; i < data->count; i++) {
    tool_tensor *tensor = &data->tensors[i];
    tool_check(
        (expected ? nnfw_train_expected_tensorinfo : nnfw_train_input_tensorinfo)(job->session, i, &tensor->info));
    tensor->bytes = tool_bytes(&tensor->info);
    tensor->data = tool_allocate(tensor->bytes, 1);
    sample_bytes += tensor->bytes / job->batch;
    tool_check((expected ? nnfw_train_set_expected : nnfw_train_set_input)(job->session, i, tensor->data, NULL));
  }
  const size_t size = tool_file_size(data->file, path);
  if (sample_bytes == 0 || size % sample_bytes != 0)
    tool_exit(TOOL_FAILURE, "%s has %zu bytes, which is no whole number of samples of %zu", path, size, sample_bytes);
  data->samples = size / sample_bytes;
}

static void train_close_data(train_data *data) {
  for (uint32_t i = 0; i < data->count; i++) free(data->tensors[i].data);
  free(data->tensors);
  (void)fclose(data->file);
}

static void train_read_batch(const train_job *job, const train_data *data, size_t first) {
  size_t start = 0;
  for (const tool_tensor *tensor = data->tensors; tensor < data->tensors + data->count; tensor++) {
    const size_t sample_bytes = tensor->bytes / job->batch;
    if (fseeko(data->file, (off_t)(start + first * sample_bytes), SEEK_SET) != 0 ||
        fread(tensor->data, 1, tensor->bytes, data->file) != tensor->bytes)
      tool_exit(TOOL_FAILURE, "cannot read %s", data->path);
    start += data->samples * sample_bytes;
  }
}

static void train_set_up(train_job *job) {
  tool_check(nnfw_create_session(&job->session));
  tool_begin_phase(&job->phases, PHASE_LOAD);
  tool_check(nnfw_load_model_from_file(job->session, given.model));
  tool_end_phase(&job->phases, PHASE_LOAD);
  tool_check(nnfw_set_available_backends(job->session, "train"));
  tool_check(nnfw_input_size(job->session, &job->inputs.count));
  tool_check(nnfw_output_size(job->session, &job->expected.count));
  train_configure(job);
  tool_begin_phase(&job->phases, PHASE_PREPARE);
  tool_check(nnfw_train_prepare(job->session));
  if (given.checkpoint) tool_check(nnfw_train_import_checkpoint(job->session, given.checkpoint));
  tool_end_phase(&job->phases, PHASE_PREPARE);

  train_open_data(job, &job->inputs, given.inputs);
  train_open_data(job, &job->expected, given.expected);
  if (job->inputs.samples != job->expected.samples)
    tool_exit(TOOL_FAILURE, "%s has %zu samples, but %s has %zu", given.inputs, job->inputs.samples, given.expected,
              job->expected.samples);
  job->outputs = (float **)tool_allocate(job->expected.count, sizeof(float *));
  job->losses = tool_allocate(job->expected.count, sizeof(double));
  job->accuracies = tool_allocate(job->expected.count, sizeof(double));
  for (uint32_t i = 0; i < job->expected.count; i++) {
    const tool_tensor *expected = &job->expected.tensors[i];
    if (expected->info.dtype != NNFW_TYPE_TENSOR_FLOAT32) tool_exit(TOOL_FAILURE, "output %u is not float32", i);
    job->outputs[i] = tool_allocate(expected->bytes, 1);
    tool_check(nnfw_train_set_output(job->session, i, expected->info.dtype, job->outputs[i], expected->bytes));
  }
}

static size_t train_arg_max(const float *values, size_t count) {
  size_t best = 0;
  for (size_t i = 1; i < count; i++)
    if (values[i] > values[best]) best = i;
  return best;
}

static double train_accuracy(const train_job *job, uint32_t output) {
  const float *expected = job->expected.tensors[output].data;
  const size_t width = tool_elements(&job->expected.tensors[output].info) / job->batch;
  size_t right = 0;
  for (size_t at = 0; at < job->batch * width; at += width)
    right += train_arg_max(job->outputs[output] + at, width) == train_arg_max(expected + at, width);
  return (double)right / (double)job->batch;
}

// Returns the time of the steps alone.
static double train_pass(train_job *job, size_t first, size_t steps, bool learn) {
  double milliseconds = 0;
  for (uint32_t i = 0; i < job->expected.count; i++) job->losses[i] = job->accuracies[i] = 0;
  for (size_t step = 0; step < steps; step++) {
    train_read_batch(job, &job->inputs, first + step * job->batch);
    train_read_batch(job, &job->expected, first + step * job->batch);
    const double start = tool_milliseconds();
    tool_check(nnfw_train(job->session, learn));
    milliseconds += tool_milliseconds() - start;
    for (uint32_t i = 0; i < job->expected.count; i++) {
      float loss;
      tool_check(nnfw_train_get_loss(job->session, i, &loss));
      job->losses[i] += loss / (double)steps;
      job->accuracies[i] += train_accuracy(job, i) / (double)steps;
    }
  }
  return milliseconds;
}

static void train_print_means(const train_job *job, const char *prefix) {
  printf(" - %sloss: ", prefix);
  for (uint32_t i = 0; i < job->expected.count; i++) printf("[%u] %.4f", i, job->losses[i]);
  if (given.metric < 0) return;
  printf(" - %scategorical_accuracy: ", prefix);
  for (uint32_t i = 0; i < job->expected.count; i++) printf("[%u] %.4f", i, job->accuracies[i]);
}

static void train_epochs(train_job *job, double *milliseconds) {
  // The slack keeps a share such as 0.3 of 10 from rounding down a sample too far.
  const size_t training = (size_t)((1 - given.validation_split) * (double)job->inputs.samples + 1e-6);
  const size_t validation = job->inputs.samples - training, steps = training / job->batch;
  if (steps == 0 || (validation > 0 && validation < job->batch))
    tool_exit(TOOL_FAILURE, "there are %zu samples for %s, too few for a batch of %zu", steps ? validation : training,
              steps ? "validation" : "training", job->batch);
  tool_begin_phase(&job->phases, PHASE_EXECUTE);
  for (int epoch = 0; epoch < given.epochs; epoch++) {
    milliseconds[epoch] = train_pass(job, 0, steps, true);
    if (given.export_checkpoint) tool_check(nnfw_train_export_checkpoint(job->session, given.export_checkpoint));
    printf("Epoch %d/%d - time: %.3fms/step", epoch + 1, given.epochs, milliseconds[epoch] / (double)steps);
    train_print_means(job, "");
    if (validation > 0) {
      train_pass(job, training, validation / job->batch, false);
      train_print_means(job, "val_");
    }
    putchar('\n');
    (void)fflush(stdout);
  }
  tool_end_phase(&job->phases, PHASE_EXECUTE);
}

int main(int count, char **words) {
  given.model = tool_parse_flags(count, words, "onert_train", train_flags);
  if (!given.inputs || !given.expected)
    tool_exit(TOOL_WRONG_USAGE, "both --load_input:raw and --load_expected:raw are needed");
  tool_announce_model(given.model);
  train_job job = {.phases.polls_memory = given.mem_poll};
  train_set_up(&job);
  tool_check_output(given.export_circle); // These two may replace the model.
  tool_check_output(given.export_circleplus);
  tool_note_file(given.model);
  tool_check_output(given.export_checkpoint);
  double *milliseconds = tool_allocate((size_t)given.epochs, sizeof(double));
  train_epochs(&job, milliseconds);
  if (given.export_circle) tool_check(nnfw_train_export_circle(job.session, given.export_circle));
  if (given.export_circleplus) tool_check(nnfw_train_export_circleplus(job.session, given.export_circleplus));
  tool_check(nnfw_close_session(job.session));

  tool_print_times(&job.phases, 4);
  for (int epoch = 0; epoch < given.epochs; epoch++)
    printf("- Epoch %d%12s%.4f ms\n", epoch + 1, " takes ", milliseconds[epoch]);
  tool_print_rule();
  if (given.mem_poll) tool_print_memory(&job.phases, false);

  for (uint32_t i = 0; i < job.expected.count; i++) free(job.outputs[i]);
  train_close_data(&job.inputs);
  train_close_data(&job.expected);
  free((void *)job.outputs);
  free(job.losses);
  free(job.accuracies);
  free(milliseconds);
  tool_close(stdout, "the report");
  return 0;
}
