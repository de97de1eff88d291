// satu convert: a model as a .tflite or .circle file.
#include "satu/convert.h"

#include <math.h>

#include "io/save.h"
#include "job.h"

static const char *convert_output;
static satu_convert_options convert_options = {.size = sizeof convert_options};

// Numbers that were not given are 0.
static struct {
  const char *kind;
  satu_front_end_options options;
  int rate, bands, stride;
} convert_front = {.options = {.size = sizeof convert_front.options, .lowest = NAN}};

// Leaves job->sound_model NULL unless the model gets a front end, by the flags or by being a wake word's manifest.
static satu_status convert_add_front_end(cli_job *job, satu_error *err) {
  satu_front_end_options o = convert_front.options;
  o.rate = (uint32_t)convert_front.rate;
  o.bands = (uint32_t)convert_front.bands;
  o.stride = (size_t)convert_front.stride;
  o.lowest = isnan(o.lowest) ? 0 : o.lowest == 0 ? -1 : o.lowest;
  const bool asked = o.step != 0 || o.length != 0 || o.lowest != 0 || o.highest != 0 || o.offset != 0 || o.rate ||
                     o.bands || o.stride || o.power;
  if (!convert_front.kind && asked) return cli_wrong_usage(job, err, "the flags of a front end need --front-end");
  if (!convert_front.kind) return satu_read_wake_word(job->options.model, &job->sound_model, err);
  o.kind = strcmp(convert_front.kind, "micro") == 0 ? SATU_FRONT_END_MICRO : SATU_FRONT_END_LOG_MEL;
  if (o.kind == SATU_FRONT_END_LOG_MEL && strcmp(convert_front.kind, "log-mel") != 0)
    return cli_wrong_usage(job, err, "--front-end takes micro or log-mel, not \"%s\"", convert_front.kind);
  if (o.step == 0)
    return cli_wrong_usage(job, err, "--front-end needs the --frame-step that the model was trained with");
  return satu_add_front_end(job->options.model, NULL, 0, &o, &job->sound_model, err);
}

static satu_status convert_main(cli_job *job, satu_error *err) {
  if (job->options.json) return cli_wrong_usage(job, err, "convert takes no --json");
  CLI_TRY(cli_make_room_for(convert_output, SATU_FILE_MODEL, err));
  CLI_TRY(convert_add_front_end(job, err));
  const satu_sound_model *made = job->sound_model;
  if (made) return satu_convert_with(NULL, made->data, made->size, convert_output, &convert_options, err);
  return satu_convert_with(job->options.model, NULL, 0, convert_output, &convert_options, err);
}

static const cli_flag convert_flags[] = {
    {.name = "output",
     .argument = "FILE",
     .kind = CLI_TEXT,
     .value = (void *)&convert_output,
     .help = "The new model, whose extension is .tflite or .circle",
     .letter = 'o',
     .required = true},
    {.name = "channels-last",
     .kind = CLI_SWITCH,
     .value = &convert_options.channels_last,
     .help = "Take an ONNX model's pictures as [batch, height, width, channels]"},
    {"front-end", "NAME", CLI_TEXT, &convert_front.kind, "Make it take samples in place of features: micro or log-mel"},
    {"frame-step", "SECONDS", CLI_REAL, &convert_front.options.step, "From one frame of features to the next"},
    {"frame-length", "SECONDS", CLI_REAL, &convert_front.options.length, "Under each (default: 0.03; log-mel: 0.025)"},
    {"rate", "HZ", CLI_COUNT, &convert_front.rate, "Of the samples (default: 16000)"},
    {"bands", "N", CLI_COUNT, &convert_front.bands, "In a frame (default: the input's last axis, or if flat 40)"},
    {"lowest", "HZ", CLI_REAL, &convert_front.options.lowest, "The filters' lower edge (default: 125)"},
    {"highest", "HZ", CLI_REAL, &convert_front.options.highest, "And their upper one (default: 7500)"},
    {"stride", "N", CLI_COUNT, &convert_front.stride,
     "New frames for each result (default: an eighth, or with state all)"},
    {"power", NULL, CLI_SWITCH, &convert_front.options.power, "For log-mel: square the magnitudes"},
    {"log-offset", "X", CLI_REAL, &convert_front.options.offset,
     "For log-mel: added before the logarithm (default: 0.001)"},
    {0},
};

const cli_command cli_convert_command = {
    .name = "convert",
    .arguments = "MODEL -o FILE",
    .help = "Write a model or package as one .tflite or .circle file",
    .example = "model.onnx -o model.tflite --channels-last",
    .run = convert_main,
    .least_words = 1,
    .most_words = 1,
    .flags = convert_flags,
};
