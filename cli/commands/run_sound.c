#include "commands/run_sound.h"

#include <float.h>
#include <math.h>

#include "io/npy.h"
#include "io/peek.h"
#include "io/sound.h"
#include "io/sound_input.h"
#include "print/heard.h"
#include "print/metadata.h"
#include "support/system.h"

enum { LISTEN_BLOCK_SAMPLES = 4096, LISTEN_MOST_ARRAY_CHANNELS = 8, LISTEN_MOST_WINDOW = 1 << 26 };

typedef struct {
  cli_job *job;
  const cli_listening *given;
  const char *name; // Of the sound, as the user gave it.
  satu_audio_options options;
  satu_listener *listener;
  cli_heard heard;
} listen_work;

static satu_status listen_find_open_axes(cli_job *job, unsigned *open_dims, satu_error *err) {
  cli_ports ports;
  CLI_TRY(cli_job_stored_inputs(job, &ports, err));
  *open_dims = cli_port(&ports, 0)->open_dims;
  return SATU_OK;
}

// A model that takes any length stores 1 for it, on its last open axis.
static satu_status listen_size_window(const listen_work *w, satu_tensor *input, satu_error *err) {
  const satu_sound_metadata *stated = w->options.metadata->sound;
  const int64_t channels = stated && stated->channels > 1 ? stated->channels : 1;
  const double seconds = w->given->window != 0 ? w->given->window : 1;
  const double frames = round(seconds * w->options.model_rate);
  if (w->given->window == 0 && satu_tensor_elements(input) > channels) return SATU_OK;
  unsigned open_dims;
  CLI_TRY(listen_find_open_axes(w->job, &open_dims, err));
  cli_array shape = cli_shape_of(input);
  int axis = shape.rank - 1;
  while (axis >= 0 && !(open_dims >> axis & 1)) axis--;
  if (axis < 0 || satu_tensor_elements(input) > channels * shape.dim[axis])
    return w->given->window == 0 ? SATU_OK : cli_wrong_usage(w->job, err, "the model fixes its window's length");
  if (!(frames >= 1 && frames <= LISTEN_MOST_WINDOW))
    return cli_wrong_usage(w->job, err, "--window takes from 1 to %d samples, not %g s", LISTEN_MOST_WINDOW, seconds);
  if (w->given->window == 0) cli_print_message("the model takes any length: assumed --window 1");
  shape.dim[axis] = (int64_t)frames;
  return satu_tensor_resize(input, shape.rank, shape.dim, err);
}

static satu_status listen_prepare(listen_work *w, satu_error *err) {
  cli_job *job = w->job;
  if (job->options.steps || w->given->drawing)
    return cli_wrong_usage(job, err, "a sound is taken in windows, so it excludes --steps and --draw");
  CLI_TRY(satu_model_check_signature(job->model, job->options.signature, err));
  satu_tensor *input = satu_session_input(job->session, 0);
  const satu_status status = cli_sound_options(job, input, &w->options, err);
  if (status != SATU_OK) return cli_wrap(err, status, "%.500s is a sound, but ", w->name);
  CLI_TRY(listen_size_window(w, input, err));
  CLI_TRY(satu_session_prepare(job->session, err));
  const double threshold = w->given->threshold;
  w->options.threshold = isnan(threshold) ? 0 : threshold == 0 ? DBL_MIN : threshold;
  w->options.hop = w->given->hop;
  w->heard = (cli_heard){.job = job,
                         .given_labels = w->given->labels,
                         .output_folder = w->given->output_folder,
                         .rate = w->options.model_rate,
                         .has_events = !isnan(threshold)};
  CLI_TRY(cli_heard_start(&w->heard, err));
  w->options.output = w->heard.scored;
  return SATU_OK;
}

static satu_status listen_start(listen_work *w, uint32_t rate, uint32_t channels, satu_error *err) {
  w->options.rate = rate;
  w->options.channels = channels;
  return cli_job_check_flags(w->job, satu_listener_create(w->job->session, &w->options, &w->listener, err));
}

// No frames end the sound.
static satu_status listen_to_block(listen_work *w, const float *samples, size_t frames, satu_error *err) {
  CLI_TRY(frames > 0 ? satu_listener_write(w->listener, samples, frames, err) : satu_listener_end(w->listener, err));
  for (;;) {
    const satu_heard *result;
    const uint64_t start = cli_now_ns();
    CLI_TRY(satu_listener_next(w->listener, &result, err));
    w->heard.nanoseconds += cli_now_ns() - start;
    if (!result) return SATU_OK;
    CLI_TRY(cli_heard_add(&w->heard, result, err));
  }
}

static satu_status listen_to_file(listen_work *w, const char *path, const cli_raw_sound *raw, satu_error *err) {
  cli_sound sound = {0};
  satu_status status = cli_sound_open(path, raw, w->options.model_rate, &sound, err);
  if (status == SATU_OK) status = listen_start(w, w->options.model_rate, sound.channels, err);
  for (size_t frames = 1; status == SATU_OK && frames > 0;) {
    const float *samples;
    status = cli_sound_read(&sound, &samples, &frames, err);
    if (status == SATU_OK) status = listen_to_block(w, samples, frames, err);
  }
  cli_sound_close(&sound);
  return status;
}

// The channels of an array that is one row of samples, or [frames, channels]. Otherwise 0.
static size_t listen_array_channels(const cli_array *array) {
  const size_t count = cli_elements(array), last = (size_t)cli_last_dim(array);
  for (int axis = 0; axis < array->rank && count > 0; axis++) {
    const size_t size = (size_t)array->dim[axis];
    if (size == count) return 1;
    if (size * last == count && last <= LISTEN_MOST_ARRAY_CHANNELS && size > last) return last;
  }
  return 0;
}

static satu_status listen_to_array(listen_work *w, const cli_array *array, satu_error *err) {
  const size_t channels = listen_array_channels(array), count = cli_elements(array);
  const bool real = cli_is_float(array->type);
  if (channels == 0 || (!real && array->type != SATU_INT16))
    return cli_fail(err, SATU_INVALID_ARGUMENT,
                    "it holds %s %s, but a recording is floats or int16, as [frames] or [frames, channels]",
                    satu_type_name(array->type), cli_shape_text(array).text);
  CLI_TRY(listen_start(w, (uint32_t)w->given->rate, (uint32_t)channels, err));
  for (size_t done = 0, taken = 1; taken > 0; done += taken) {
    float block[LISTEN_BLOCK_SAMPLES];
    taken = cli_min_size(count - done, LISTEN_BLOCK_SAMPLES / channels * channels);
    for (size_t i = 0; i < taken; i++) block[i] = (float)(cli_array_number(array, done + i) / (real ? 1 : 32768));
    CLI_TRY(listen_to_block(w, block, taken / channels, err));
  }
  return SATU_OK;
}

// The recording is the array or, if that is NULL, at `path`.
static satu_status listen_to(listen_work *w, const cli_array *array, const char *path, const cli_raw_sound *raw,
                             satu_error *err) {
  CLI_TRY(listen_prepare(w, err));
  satu_status status = array ? listen_to_array(w, array, err) : listen_to_file(w, path, raw, err);
  if (status != SATU_OK) cli_error_prefix(err, "%.500s: ", w->name);
  if (status == SATU_OK) status = cli_heard_finish(&w->heard, w->listener, err);
  satu_listener_destroy(w->listener);
  return status;
}

// An array that does not simply fill the input, as a batch or an input of any length would.
static satu_status listen_is_recording(cli_job *job, const cli_input *input, bool *recording, satu_error *err) {
  const cli_array *array = &input->array;
  *recording = cli_present(array) && !job->options.steps && cli_takes_sound(job) && listen_array_channels(array) > 0 &&
               (int64_t)cli_elements(array) != satu_tensor_elements(input->tensor);
  if (!*recording) return SATU_OK;
  unsigned open_dims;
  CLI_TRY(listen_find_open_axes(job, &open_dims, err));
  const int rank = satu_tensor_rank(input->tensor);
  *recording = (rank > 1 ? open_dims >> 1 : open_dims) == 0; // An open batch does not count.
  return SATU_OK;
}

// The file of a word that may be NAME=FILE.
static const char *listen_path_of(cli_job *job, const char *word) {
  const char *sign = strchr(word, '=');
  const char *name = sign ? cli_region_text(&job->region, word, (size_t)(sign - word)) : NULL;
  return name && satu_session_find_input(job->session, name) ? sign + 1 : word;
}

static satu_status listen_or_load_one(listen_work *w, bool asked, cli_inputs *inputs, bool *done, satu_error *err) {
  cli_job *job = w->job;
  const cli_listening *given = w->given;
  static cli_peeked peeked;
  CLI_TRY(cli_peek(w->name, "fLaC", &peeked, err)); // The decoder of FLAC seeks.
  const bool unnamed_mp3 = given->rate == 0 && cli_takes_sound(job) && cli_starts_as_mp3(peeked.head);
  const bool sound = unnamed_mp3 || cli_is_sound(w->name, peeked.head),
             has_arrays = cli_is_npy(peeked.head) || cli_is_npz(peeked.head);
  const bool raw = !sound && !has_arrays && peeked.head.size > 0 && given->rate > 0;
  if (!raw && (given->channels > 0 || given->sample_type || (sound && given->rate > 0)))
    return cli_wrong_usage(job, err, "--channels and --sample-type go with --rate, for samples that have no header");
  const cli_raw_sound format = {
      .rate = (uint32_t)given->rate, .channels = (uint32_t)given->channels, .type = given->sample_type};
  *done = sound || raw;
  if (*done) return listen_to(w, NULL, peeked.path, raw ? &format : NULL, err);

  if (peeked.path != w->name) job->options.inputs = &peeked.path;
  const satu_status status = cli_inputs_load(job, inputs, err);
  if (status == SATU_INVALID_ARGUMENT && !has_arrays && cli_takes_sound(job))
    cli_error_append(err, ". For samples without a header, give their rate, as in --rate 16000");
  CLI_TRY(status);
  CLI_TRY(listen_is_recording(job, inputs->list, done, err));
  *done |= asked && cli_present(&inputs->list->array);
  return *done ? listen_to(w, &inputs->list->array, NULL, NULL, err) : SATU_OK;
}

satu_status cli_listen_or_load(cli_job *job, const cli_listening *given, cli_inputs *inputs, bool *done,
                               satu_error *err) {
  *done = false;
  const bool asked =
      given->rate > 0 || given->channels > 0 || given->sample_type || given->hop != 0 || given->window != 0;
  const bool one = job->options.input_count == 1 && satu_session_input_count(job->session) == 1 &&
                   satu_tensor_type(satu_session_input(job->session, 0)) != SATU_STRING;
  if (asked && !one) return cli_wrong_usage(job, err, "the flags for a sound need one input that takes samples");
  listen_work work = {.job = job, .given = given, .name = one ? listen_path_of(job, job->options.inputs[0]) : NULL};
  if (!one || (cli_is_pipe(work.name) && !asked && !cli_takes_sound(job) && strcmp(work.name, "-") != 0))
    return cli_inputs_load(job, inputs, err);
  return listen_or_load_one(&work, asked, inputs, done, err);
}
