// onert_run: runs a model through onert's interface, and reports time and memory as onert's tool does.
#include <float.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "tool.h"

static struct {
  const char *model, *load, *dump, *load_raw, *dump_raw, *dump_input_raw, *signature;
  const char *shape_prepare, *shape_run, *output_sizes, *output_shape, *compiler_flag, *quantize, *quantized_path;
 int range_runs, runs, warmups, delay, verbosity;
  bool fixed_input, force_float, mem_poll, gpumem_poll, write_report;
} given = {.runs = 1, .delay = -1};

static const tool_flag run_flags[] = {
    {"load", "FILE", FLAG_TEXT, (void *)&given.load, "Read the inputs from HDF5", 'l'},
    {"dump", "FILE", FLAG_TEXT, (void *)&given.dump, "Write the outputs as HDF5", 'd'},
    {"load:raw", "PREFIX", FLAG_TEXT, (void *)&given.load_raw, "Read input i from PREFIX.i"},
    {"dump:raw", "PREFIX", FLAG_TEXT, (void *)&given.dump_raw, "Write output i to PREFIX.i"},
    {"dump_input:raw", "PREFIX", FLAG_TEXT, (void *)&given.dump_input_raw, "Write input i to PREFIX.i"},
    {"num_runs", "N", FLAG_INTEGER, &given.runs, "Timed runs (default 1)", 'r', 1, INT_MAX},
    {"warmup_runs", "N", FLAG_INTEGER, &given.warmups, "Runs before those", 'w', 0, INT_MAX},
    {"run_delay", "US", FLAG_INTEGER, &given.delay, "Microseconds between timed runs", 't', -1, INT_MAX},
    {"t", "US", FLAG_INTEGER, &given.delay, NULL, 0, -1, INT_MAX},
    {"fixed_input", NULL, FLAG_SWITCH, &given.fixed_input, "Keep random inputs the same for every run"},
    {"force_float", NULL, FLAG_SWITCH, &given.force_float, "Give and take float32, whatever the model's types"},
    {"shape_prepare", "LIST", FLAG_TEXT, (void *)&given.shape_prepare,
     "Input shapes to prepare for: [0, [1, 2]] or h5"},
    {"shape_run", "LIST", FLAG_TEXT, (void *)&given.shape_run, "Input shapes to change to after preparing"},
    {"output_sizes", "LIST", FLAG_TEXT, (void *)&given.output_sizes, "Bytes of output buffers: [0, 40]"},
    {"output_shape", "LIST", FLAG_TEXT, (void *)&given.output_shape, "Output shapes to record in the dump"},
    {"signature", "KEY", FLAG_TEXT, (void *)&given.signature, "The entry point"},
    {"mem_poll", NULL, FLAG_SWITCH, &given.mem_poll, "Report memory, sampled up to the end of the warm-up", 'm'},
    {"gpumem_poll", NULL, FLAG_SWITCH, &given.gpumem_poll, "No effect", 'g'},
    {"write_report", NULL, FLAG_SWITCH, &given.write_report, "Write onert_run-MODEL-BACKENDS.csv", 'p'},
    {"verbose_level", "N", FLAG_INTEGER, &given.verbosity, "Above 0, a line for each run", 'v', 0, INT_MAX},
    {"quantize", "TYPE", FLAG_TEXT, (void *)&given.quantize, "Run the model as uint8, int16, int8_wo or int16_wo", 'q'},
    {"qpath", "FILE", FLAG_TEXT, (void *)&given.quantized_path, "Where that goes (default: beside the model)"},
    {"minmax_runs", "N", FLAG_INTEGER, &given.range_runs, "First record ranges on random inputs", 0, 0, INT_MAX},
    {"codegen", "TARGET", FLAG_TEXT, (void *)&given.compiler_flag, "Fails: it needs an NPU vendor's compiler", 'c'},
    {"cpath", "FILE", FLAG_TEXT, (void *)&given.compiler_flag, "The same"},
    {0},
};

typedef struct {
  nnfw_session *session;
  tool_tensor *inputs, *outputs;
  void **output_buffers; // Those of --output_sizes.
  uint32_t input_count, output_count;
  uint64_t random;
  tool_phases phases;
  double least, most, geometric_mean; // Of the timed runs.
} run_job;

// ---- Inputs ----

static bool run_is_h5(const char *shapes) { return shapes && (strcmp(shapes, "h5") == 0 || strcmp(shapes, "H5") == 0); }
static bool run_renews_inputs(void) { return !given.load && !given.load_raw && !given.fixed_input && given.runs > 1; }

// With `last`, a dimension that is still open becomes 1.
static void run_set_shapes(run_job *job, const char *flag, const char *shapes, bool last) {
  if (!run_is_h5(shapes)) tool_check_pairs(flag, shapes, true, job->input_count);
  for (uint32_t i = 0; i < job->input_count; i++) {
    nnfw_tensorinfo *info = &job->inputs[i].info;
    tool_check(nnfw_input_tensorinfo(job->session, i, info));
    const nnfw_tensorinfo before = *info;
    if (run_is_h5(shapes))
      tool_read_hdf5_shape(given.load, i, info);
    else
      tool_listed_shape(shapes, i, info);
    for (int axis = 0; last && axis < info->rank; axis++)
      if (info->dims[axis] < 0) info->dims[axis] = 1;
    if (memcmp(info, &before, sizeof before) != 0) tool_check(nnfw_set_input_tensorinfo(job->session, i, info));
  }
}

static double run_uniform(run_job *job) {
  job->random = job->random * UINT64_C(6364136223846793005) + 1442695040888963407;
  return ((double)(job->random >> 11) + 0.5) / 0x1p53;
}

// Floats are normal with a deviation of 2. Wide integers are often indices, so they stay below 100.
static void run_randomize(run_job *job, tool_tensor *tensor) {
  const NNFW_TYPE type = tensor->info.dtype;
  const bool small =
      type != NNFW_TYPE_TENSOR_FLOAT32 && type != NNFW_TYPE_TENSOR_INT32 && type != NNFW_TYPE_TENSOR_INT64;
  for (size_t i = 0, count = small ? tensor->bytes : tool_elements(&tensor->info); i < count; i++) {
    const double u = run_uniform(job);
    if (small)
      ((uint8_t *)tensor->data)[i] = (uint8_t)(u * (type == NNFW_TYPE_TENSOR_BOOL ? 2 : 256));
    else if (type == NNFW_TYPE_TENSOR_INT32)
      ((int32_t *)tensor->data)[i] = (int32_t)(u * 100);
    else if (type == NNFW_TYPE_TENSOR_INT64)
      ((int64_t *)tensor->data)[i] = (int64_t)(u * 100);
    else
      ((float *)tensor->data)[i] = (float)(2 * sqrt(-2 * log(u)) * cos(2 * M_PI * run_uniform(job)));
  }
}

static void run_copy_raw(const char *prefix, uint32_t index, tool_tensor *tensor, bool write) {
  char path[PATH_MAX + 16];
  (void)snprintf(path, sizeof path, "%s.%u", prefix, index);
  FILE *file = tool_open(path, write ? "wb" : "rb");
  if (write)
    (void)fwrite(tensor->data, 1, tensor->bytes, file);
  else if (tool_file_size(file, path) != tensor->bytes || fread(tensor->data, 1, tensor->bytes, file) != tensor->bytes)
    tool_exit(TOOL_FAILURE, "%s has %zu bytes, but input %u takes %zu", path, tool_file_size(file, path), index,
              tensor->bytes);
  tool_close(file, path);
}

static void run_set_buffers(run_job *job) {
  for (uint32_t i = 0; i < job->input_count; i++) {
    tool_tensor *input = &job->inputs[i];
    input->bytes = tool_bytes(&input->info);
    input->data = tool_allocate(input->bytes, 1);
    if (given.load_raw)
      run_copy_raw(given.load_raw, i, input, false);
    else if (given.load)
      tool_read_hdf5(given.load, i, input);
    else
      run_randomize(job, input);
    tool_check(nnfw_set_input(job->session, i, input->info.dtype, input->data, input->bytes));
  }
  for (uint32_t i = 0; i < job->output_count; i++) {
    size_t size;
    if (!tool_listed_size(given.output_sizes, i, &size)) continue;
    job->output_buffers[i] = tool_allocate(size, 1);
    tool_check(nnfw_set_output(job->session, i, NNFW_TYPE_TENSOR_FLOAT32, job->output_buffers[i], size));
  }
}

// ---- Phases ----

// STEM_quantized_SUFFIX.circle beside a file, or inside a package's folder.
static const char *run_name_quantized(const char *suffix) {
  static char path[2 * PATH_MAX + 32];
  char model[PATH_MAX];
  struct stat facts;
  if (!realpath(given.model, model) || stat(model, &facts) != 0) tool_exit(TOOL_FAILURE, "%s is gone", given.model);
  char *name = strrchr(model, '/'), *extension = strrchr(name, '.');
  if (extension && !S_ISDIR(facts.st_mode)) *extension = 0;
  (void)snprintf(path, sizeof path, "%s%s_quantized_%s.circle", model, S_ISDIR(facts.st_mode) ? name : "", suffix);
  return path;
}

static void run_record_ranges(run_job *job) {
  tool_check(nnfw_set_prepare_config(job->session, NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC, NULL));
  if (given.shape_prepare) run_set_shapes(job, "shape_prepare", given.shape_prepare, false);
  tool_check(nnfw_prepare(job->session));
  if (given.signature) tool_check(nnfw_set_signature_run(job->session, given.signature));
  run_set_shapes(job, "shape_run", given.shape_run, true);
  tool_check(nnfw_set_execute_config(job->session, NNFW_RUN_CONFIG_DUMP_MINMAX, NULL));
  for (int run = 0; run < given.range_runs; run++) {
    for (uint32_t i = 0; i < job->input_count; i++) {
      tool_tensor *input = &job->inputs[i];
      input->bytes = tool_bytes(&input->info);
      input->data = tool_allocate(input->bytes, 1);
      run_randomize(job, input);
      tool_check(nnfw_set_input(job->session, i, input->info.dtype, input->data, input->bytes));
    }
    tool_check(nnfw_run(job->session));
    for (uint32_t i = 0; i < job->input_count; i++) free(job->inputs[i].data);
  }
  tool_check(nnfw_reset_execute_config(job->session));
}

static void run_quantize(run_job *job) {
  static const char *const types[][2] = {{"uint8", "q8"}, {"int16", "q16"}, {"int8_wo", "q8wo"}, {"int16_wo", "q16wo"}};
  size_t type = 0;
  while (type < 4 && strcmp(given.quantize, types[type][0]) != 0) type++;
  if (type == 4) tool_exit(TOOL_WRONG_USAGE, "--quantize takes uint8, int16, int8_wo or int16_wo");
  const char *path = given.quantized_path ? given.quantized_path : run_name_quantized(types[type][1]);
  tool_check_output(path);
  if (given.range_runs > 0) run_record_ranges(job);
  tool_check(nnfw_set_quantization_type(job->session, (NNFW_QUANTIZE_TYPE)(NNFW_QUANTIZE_TYPE_U8_ASYM + type)));
  tool_check(nnfw_set_quantized_model_path(job->session, path));
  tool_check(nnfw_quantize(job->session));
  if (given.signature) tool_check(nnfw_configure_signature(job->session, given.signature));
}

static void run_load(run_job *job) {
  tool_check(nnfw_create_session(&job->session));
  tool_begin_phase(&job->phases, PHASE_LOAD);
  tool_check(nnfw_load_model_from_file(job->session, given.model));
  tool_end_phase(&job->phases, PHASE_LOAD);
  if (given.signature) tool_check(nnfw_configure_signature(job->session, given.signature));
  tool_check(nnfw_input_size(job->session, &job->input_count));
  tool_check(nnfw_output_size(job->session, &job->output_count));
  job->inputs = tool_allocate(job->input_count, sizeof(tool_tensor));
  job->outputs = tool_allocate(job->output_count, sizeof(tool_tensor));
  job->output_buffers = (void **)tool_allocate(job->output_count, sizeof(void *));
  tool_check_pairs("output_sizes", given.output_sizes, false, job->output_count);
  tool_check_pairs("output_shape", given.output_shape, true, job->output_count);
}

static void run_prepare(run_job *job) {
  for (uint32_t i = 0; given.force_float && i < job->input_count; i++)
    tool_check(nnfw_set_input_type(job->session, i, NNFW_TYPE_TENSOR_FLOAT32));
  for (uint32_t i = 0; given.force_float && i < job->output_count; i++)
    tool_check(nnfw_set_output_type(job->session, i, NNFW_TYPE_TENSOR_FLOAT32));
  tool_check(nnfw_set_prepare_config(job->session, NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC, NULL));
  if (given.shape_prepare) run_set_shapes(job, "shape_prepare", given.shape_prepare, false);
  tool_begin_phase(&job->phases, PHASE_PREPARE);
  tool_check(nnfw_prepare(job->session));
  if (given.signature) tool_check(nnfw_set_signature_run(job->session, given.signature));
  tool_end_phase(&job->phases, PHASE_PREPARE);
  run_set_shapes(job, "shape_run", given.shape_run, true);
  run_set_buffers(job);
}

static double run_once(run_job *job, const char *what, int number) {
  const double start = tool_milliseconds();
  tool_check(nnfw_run(job->session));
  const double time = tool_milliseconds() - start;
  if (given.verbosity > 0) printf("... %s %d takes %g ms\n", what, number + 1, time);
  return time;
}

// Memory is polled during the warm-up, so that polling does not slow the timed runs.
static void run_execute(run_job *job) {
  tool_begin_phase(&job->phases, PHASE_EXECUTE);
  for (int i = 0; i < given.warmups; i++) run_once(job, "warmup", i);
  tool_end_phase(&job->phases, PHASE_EXECUTE);
  double sum = 0, log_sum = 0;
  job->least = DBL_MAX;
  for (int i = 0; i < given.runs; i++) {
    if (i > 0 && given.delay > 0)
      nanosleep(&(struct timespec){given.delay / 1000000, given.delay % 1000000 * 1000L}, NULL);
    for (uint32_t k = 0; i > 0 && run_renews_inputs() && k < job->input_count; k++) run_randomize(job, &job->inputs[k]);
    const double time = run_once(job, "run", i);
    sum += time;
    log_sum += log(time);
    job->least = fmin(job->least, time);
    job->most = fmax(job->most, time);
  }
  job->phases.milliseconds[PHASE_EXECUTE] = sum / given.runs;
  job->geometric_mean = exp(log_sum / given.runs);
}

// ---- Results ----

static void run_dump(run_job *job) {
  for (uint32_t i = 0; given.dump_input_raw && i < job->input_count; i++)
    run_copy_raw(given.dump_input_raw, i, &job->inputs[i], true);
  for (uint32_t i = 0; (given.dump || given.dump_raw) && i < job->output_count; i++) {
    tool_tensor *output = &job->outputs[i];
    tool_check(nnfw_get_output(job->session, i, &output->info, (const void **)&output->data));
    output->bytes = tool_bytes(&output->info);
    if (tool_listed_shape(given.output_shape, i, &output->info) && tool_bytes(&output->info) != output->bytes)
      tool_exit(TOOL_FAILURE, "--output_shape gives output %u %zu bytes, but it has %zu", i, tool_bytes(&output->info),
                output->bytes);
    if (given.dump_raw) run_copy_raw(given.dump_raw, i, output, true);
  }
  if (given.dump) tool_write_hdf5(given.dump, job->outputs, job->output_count);
}

static void run_print_report(const run_job *job, long memory_at_start) {
  tool_print_times(&job->phases, 3);
  printf("- MEAN     :  %.3f ms\n- MAX      :  %.3f ms\n- MIN      :  %.3f ms\n- GEOMEAN  :  %.3f ms\n",
         job->phases.milliseconds[PHASE_EXECUTE], job->most, job->least, job->geometric_mean);
  tool_print_rule();
  if (!given.mem_poll) return;
  const long peak = tool_kilobytes(MEMORY_HWM);
  tool_print_memory(&job->phases, true);
  printf("Used Peak Memory : %ld kb\n- HWM after run  : %ld kb\n- HWM before init: %ld kb\n", peak - memory_at_start,
         peak, memory_at_start);
  tool_print_rule();
}

static void run_put_field(FILE *file, const char *text) {
  const char *quote = strpbrk(text, ",\"\r\n") ? "\"" : "";
  (void)fputs(quote, file);
  for (; *text; text++) (void)fprintf(file, *text == '"' ? "\"%c" : "%c", *text);
  (void)fprintf(file, "%s,", quote);
}

static void run_write_csv(const run_job *job) {
  char model[PATH_MAX], path[2 * PATH_MAX];
  if (!realpath(given.model, model)) tool_exit(TOOL_FAILURE, "%s is gone", given.model);
  const char *name = basename(model), *backends = getenv("BACKENDS");
  if (!backends || !*backends) backends = "cpu";
  (void)snprintf(path, sizeof path, "onert_run-%s-%s.csv", name, backends);
  FILE *file = tool_open(path, "w");
  (void)fputs("Model,Backend,ModelLoad_Time,Prepare_Time,Execute_Time_Min,Execute_Time_Max,Execute_Time_Mean,"
              "ModelLoad_RSS,Prepare_RSS,Execute_RSS,Peak_RSS,ModelLoad_HWM,Prepare_HWM,Execute_HWM,Peak_HWM,"
              "ModelLoad_PSS,Prepare_PSS,Execute_PSS,Peak_PSS\n",
              file);
  run_put_field(file, name);
  run_put_field(file, backends);
  const double *times = job->phases.milliseconds;
  (void)fprintf(file, "%g,%g,%g,%g,%g", times[PHASE_LOAD], times[PHASE_PREPARE], job->least, job->most,
                times[PHASE_EXECUTE]);
  for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
    for (int phase = 0; phase < PHASE_COUNT; phase++) (void)fprintf(file, ",%ld", job->phases.kilobytes[phase][kind]);
    (void)fprintf(file, ",%ld", tool_peak_kilobytes(&job->phases, (memory_kind)kind));
  }
  (void)fputc('\n', file);
  tool_close(file, path);
}

static void run_settle_flags(void) {
  if (given.compiler_flag)
    tool_exit(TOOL_FAILURE, "--codegen and --cpath need an NPU vendor's compiler, which satu does not have");
  if ((run_is_h5(given.shape_prepare) || run_is_h5(given.shape_run)) && !given.load)
    tool_exit(TOOL_WRONG_USAGE, "shapes can come from h5 only with --load");
  if (run_renews_inputs() && (given.dump || given.dump_raw || given.dump_input_raw))
    tool_exit(TOOL_FAILURE, "a dump after several runs on random inputs needs --fixed_input");
  if (given.load && !given.shape_prepare && !given.shape_run) given.shape_run = "h5";
  if (given.mem_poll && given.warmups == 0) given.warmups = 1;
}

int main(int count, char **words) {
  given.model = tool_parse_flags(count, words, "onert_run", run_flags);
  run_settle_flags();
  tool_announce_model(given.model);
  tool_note_file(given.model);

  const long memory_at_start = tool_kilobytes(MEMORY_HWM);
  run_job job = {.phases.polls_memory = given.mem_poll};
  run_load(&job);
 if (given.quantize) run_quantize(&job);
  run_prepare(&job);
  run_execute(&job);
  run_dump(&job);
  tool_check(nnfw_close_session(job.session));
  run_print_report(&job, memory_at_start);
  if (given.write_report) run_write_csv(&job);

  for (uint32_t i = 0; i < job.input_count; i++) free(job.inputs[i].data);
  for (uint32_t i = 0; i < job.output_count; i++) free(job.output_buffers[i]);
  free(job.inputs);
  free(job.outputs);
  free((void *)job.output_buffers);
  tool_close(stdout, "the report");
  return 0;
}
