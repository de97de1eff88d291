// From samples at any rate and with any channels to the windows of an input.
#include "audio/stream.h"

#include <math.h>

#include "base/options.h"
#include "runtime/tensor.h"

static bool stream_takes_pcm(const satu_tensor *input) {
  return input->operand.type == SATU_INT16 && input->operand.quant.count == 0;
}

static satu_status stream_read_shape(satu_audio_stream *s, const satu_tensor *input, satu_error *err) {
  const satu_operand *x = &input->operand;
  const size_t channels = s->queue.channels;
  if (!satu_tensor_holds_reals(input) && !stream_takes_pcm(input))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "samples need a float, quantized or int16 input, not plain %s",
                     satu_type_name(x->type));
  size_t sizes[SATU_MAX_RANK] = {1, 1}, count = 0;
  for (int i = 0; i < x->rank; i++)
    if (x->dim[i] != 1) sizes[count++] = (size_t)x->dim[i];
  s->planar = channels > 1 && sizes[1] != channels;
  s->length = sizes[s->planar];
  if (count <= 2 && sizes[!s->planar] == channels && s->length > 0) return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT,
                   "the input has shape %s, which is no row of samples in %zu channel%s. A model that takes frames of "
                   "features needs a front end",
                   satu_shape_text(x).text, channels, channels == 1 ? "" : "s");
}

static satu_status stream_set_up(satu_audio_stream *s, const satu_tensor *input, const satu_audio_options *o,
                                 satu_error *err) {
  const satu_sound_metadata stated = o->metadata && o->metadata->sound ? *o->metadata->sound : (satu_sound_metadata){0};
  s->rate = o->model_rate ? o->model_rate : stated.rate;
  s->queue.channels = o->model_channels ? o->model_channels : satu_max_size(stated.channels, 1);
  s->given_channels = satu_max_size(o->channels, 1);
  if (s->given_channels > SATU_AUDIO_MOST_CHANNELS || s->queue.channels > SATU_AUDIO_MOST_CHANNELS)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "a sound may have at most %d channels", SATU_AUDIO_MOST_CHANNELS);
  SATU_TRY(stream_read_shape(s, input, err));
  if (s->rate == 0) return satu_fail(err, SATU_INVALID_ARGUMENT, "the model states no sample rate, so give model_rate");
  SATU_TRY(satu_check_rate("the model's sample rate", s->rate, err));
  if (o->rate) SATU_TRY(satu_check_rate("the sample rate", o->rate, err));
  const double hop = o->hop == 0 ? (double)s->length : round(o->hop * s->rate);
  if (!(hop >= 1 && hop <= (double)s->length))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the hop is %g s, but must be from one sample to a window of %g s",
                     o->hop, (double)s->length / s->rate);
  s->hop = (size_t)hop;
  s->values = satu_allocate(s->length * s->queue.channels * sizeof(float));
  const bool resamples = o->rate && o->rate != s->rate;
  if (!s->values || (resamples && !satu_converter_open(&s->resampler, o->rate, s->rate, s->queue.channels)))
    return satu_no_memory(err);
  return SATU_OK;
}

satu_status satu_audio_stream_create(const satu_tensor *input, const satu_audio_options *given,
                                     satu_audio_stream **stream, satu_error *err) {
  *stream = NULL;
  satu_audio_options options;
  SATU_TRY(satu_copy_options(&options, sizeof options, given, err));
  if (!input) return satu_fail(err, SATU_INVALID_ARGUMENT, "no input was given");
  satu_audio_stream *s = satu_allocate_zeroed(sizeof *s);
  if (!s) return satu_no_memory(err);
  const satu_status status = stream_set_up(s, input, &options, err);
  if (status == SATU_OK)
    *stream = s;
  else
    satu_audio_stream_destroy(s);
  return status;
}

void satu_audio_stream_destroy(satu_audio_stream *s) {
  if (!s) return;
  satu_converter_close(&s->resampler);
  satu_allocation_free(&s->queue.block);
  satu_free(s->values);
  satu_free(s);
}

static void stream_mix(const float *in, size_t given, float *out, size_t wanted, size_t frames) {
  if (given == wanted) {
    memcpy(out, in, frames * given * sizeof *in);
    return;
  }
  for (size_t i = 0; i < frames; i++) {
    double sum = 0;
    for (size_t c = 0; c < given; c++) sum += *in++;
    for (size_t c = 0; c < wanted; c++) *out++ = (float)(sum / (double)given);
  }
}

satu_status satu_audio_stream_write(satu_audio_stream *s, const float *samples, size_t frames, satu_error *err) {
  if (s->ended) return satu_fail(err, SATU_INVALID_ARGUMENT, "the sound has ended");
  if (frames == 0) return SATU_OK;
  satu_sample_queue *queue = s->resampler.filters ? &s->resampler.input : &s->queue;
  for (size_t i = 0; i < frames * s->given_channels; i++)
    if (!isfinite(samples[i]))
      return satu_fail(err, SATU_BAD_DATA, "frame %llu of the sound is not a finite number",
                       (unsigned long long)(queue->end + i / s->given_channels));
  float *mixed = satu_queue_frames(queue, frames);
  if (!mixed) return satu_no_memory(err);
  stream_mix(samples, s->given_channels, mixed, queue->channels, frames);
  return !s->resampler.filters || satu_convert_rate(&s->resampler, false, &s->queue) ? SATU_OK : satu_no_memory(err);
}

satu_status satu_audio_stream_end(satu_audio_stream *s, satu_error *err) {
  if (s->resampler.filters && !satu_convert_rate(&s->resampler, true, &s->queue)) return satu_no_memory(err);
  s->ended = true;
  return SATU_OK;
}

static satu_status stream_store(const satu_audio_stream *s, satu_tensor *input, satu_error *err) {
  const size_t count = s->length * s->queue.channels;
  if (!stream_takes_pcm(input) || satu_elements(&input->operand) != count) // It has the words for a misfit.
    return satu_tensor_write_floats(input, s->values, count, err);
  int16_t *pcm = satu_tensor_data(input);
  for (size_t i = 0; i < count; i++) pcm[i] = (int16_t)fminf(fmaxf(rintf(s->values[i] * 32768), INT16_MIN), INT16_MAX);
  return SATU_OK;
}

satu_status satu_audio_stream_silence(satu_audio_stream *s, satu_tensor *input, satu_error *err) {
  memset(s->values, 0, s->length * s->queue.channels * sizeof(float));
  return stream_store(s, input, err);
}

static double stream_level(const float *samples, size_t count, size_t with_silence) {
  double sum = 0, squares = 0;
  for (size_t i = 0; i < count; i++) sum += samples[i];
  const double mean = sum / (double)count;
  for (size_t i = 0; i < count; i++) squares += (samples[i] - mean) * (samples[i] - mean);
  return sqrt(squares / (double)with_silence);
}

satu_status satu_audio_stream_read(satu_audio_stream *s, satu_tensor *input, const satu_audio_window **window,
                                   satu_error *err) {
  *window = NULL;
  const uint64_t end = s->next + s->length < s->queue.end ? s->next + s->length : s->queue.end;
  if (end < s->next + s->length && (!s->ended || end == s->covered)) return SATU_OK;
  const uint64_t start = s->hop < s->length && end >= s->length ? end - s->length : s->next;
  const size_t frames = (size_t)(end - start), channels = s->queue.channels;
  const float *samples = satu_queued_frame(&s->queue, start);
  for (size_t i = 0; i < s->length; i++)
    for (size_t c = 0; c < channels; c++)
      s->values[s->planar ? c * s->length + i : i * channels + c] = i < frames ? samples[i * channels + c] : 0;
  SATU_TRY(stream_store(s, input, err));
  s->window = (satu_audio_window){.start = (double)start / s->rate,
                                  .end = (double)end / s->rate,
                                  .level = stream_level(samples, frames * channels, s->length * channels)};
  *window = &s->window;
  s->queue.needed_from = start;
  s->next += s->hop;
  s->covered = end;
  return SATU_OK;
}
