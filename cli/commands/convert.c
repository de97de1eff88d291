// satu convert: a model as a .tflite or .circle file.
#include "satu/convert.h"

#include "io/save.h"
#include "job.h"

static const char *convert_output;
static satu_convert_options convert_options = {.size = sizeof convert_options};

static satu_status convert_main(cli_job *job, satu_error *err) {
  if (job->options.json) return cli_wrong_usage(job, err, "convert takes no --json");
  CLI_TRY(cli_make_room_for(convert_output, SATU_FILE_MODEL, err));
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
    {0},
};

const cli_command cli_convert_command = {
    .name = "convert",
    .arguments = "MODEL -o FILE",
    .help = "Write a model or package as one .tflite or .circle file",
    .run = convert_main,
    .least_words = 1,
    .most_words = 1,
    .flags = convert_flags,
};
