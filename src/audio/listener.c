// Runs a model over a stream, and turns its results into events and overall scores.
#include <math.h>

#include "audio/stream.h"
#include "base/options.h"
#include "runtime/run/session.h"

enum { LISTENER_MOST_AVERAGED = 1000, LISTENER_MOST_LEVELS = 4096, LISTENER_MOST_SILENT_SECONDS = 60 };
#define LISTENER_THRESHOLD 0.3
#define LISTENER_LEAST_WEIGHT 1e-9 // Far below any recorded level. It makes the mean of pure silence a plain one.

// The account of one output.
typedef struct {
  size_t classes; // 0 if it has no scores.
  float *latest, *overall;
  double *sums; // Weighted.
} listener_output;

struct satu_listener {
  satu_session *session;
  satu_audio_stream *stream;
  satu_region region, work;
  listener_output *outputs;
  size_t output_count, scored; // The second is the output that makes events.
  double threshold;
  size_t average;

  double context; // The seconds of sound that a result stands for.
  double *powers; // A ring, with the squared level of each window in the context.
  size_t power_count;
  uint64_t windows, results;
  double weight; // Of all results.

  float *recent, *peaks;           // A ring of [average, classes], and the highest average of each class.
  satu_audio_event *open, *closed; // Per class. An event is open while its score is not NaN.
  satu_heard heard;
  size_t silent_frames;   // Added at the end.
  bool waiting, finished; // The first: the last run ended before the outputs.
};

static satu_status listener_set_up(satu_listener *l, const satu_audio_options *o, satu_error *err) {
  const satu_sound_metadata stated = o->metadata && o->metadata->sound ? *o->metadata->sound : (satu_sound_metadata){0};
  l->output_count = satu_session_output_count(l->session);
  l->scored = o->output;
  l->threshold = o->threshold != 0 ? o->threshold : stated.threshold != 0 ? stated.threshold : LISTENER_THRESHOLD;
  l->average = o->average ? o->average : satu_max_size(stated.average, 1);
  if (satu_session_input_count(l->session) != 1)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "a sound fills one input, but the model has %zu",
                     satu_session_input_count(l->session));
  if (l->scored >= l->output_count)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "there is no output %zu: the model has %zu", l->scored,
                     l->output_count);
  if (l->average > LISTENER_MOST_AVERAGED || isnan(l->threshold))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "events need a threshold, and an average of at most %d results",
                     LISTENER_MOST_AVERAGED);
  SATU_TRY(satu_audio_stream_create(satu_session_input(l->session, 0), o, &l->stream, err));
  satu_audio_stream *s = l->stream;
  if (o->hop == 0 && l->session->model->module.slot_count == 0) s->hop = satu_ceil_div(s->length, 2);
  const size_t context = satu_max_size(stated.context, s->length);
  l->context = (double)context / s->rate;
  l->power_count = satu_min_size(1 + (context - s->length) / s->hop, LISTENER_MOST_LEVELS);
  l->powers = SATU_TAKE(&l->region, double, l->power_count);
  l->outputs = SATU_TAKE(&l->region, listener_output, l->output_count);
  return l->powers && l->outputs ? SATU_OK : satu_no_memory(err);
}

satu_status satu_listener_create(satu_session *session, const satu_audio_options *given, satu_listener **listener,
                                 satu_error *err) {
  *listener = NULL;
  satu_audio_options options;
  SATU_TRY(satu_copy_options(&options, sizeof options, given, err));
  options.size = sizeof options;
  satu_listener *l = satu_allocate_zeroed(sizeof *l);
  if (!l) return satu_no_memory(err);
  l->session = session;
  const satu_status status = listener_set_up(l, &options, err);
  if (status == SATU_OK)
    *listener = l;
  else
    satu_listener_destroy(l);
  return status;
}

void satu_listener_destroy(satu_listener *l) {
  if (!l) return;
  satu_audio_stream_destroy(l->stream);
  satu_region_free(&l->region);
  satu_region_free(&l->work);
  satu_free(l);
}

satu_status satu_listener_write(satu_listener *l, const float *samples, size_t frames, satu_error *err) {
  return satu_audio_stream_write(l->stream, samples, frames, err);
}

satu_status satu_listener_end(satu_listener *l, satu_error *err) { return satu_audio_stream_end(l->stream, err); }

// ---- Scores ----

static size_t listener_count_classes(const satu_operand *x) {
  if (x->type == SATU_STRING || x->type == SATU_COMPLEX64 || x->type == SATU_COMPLEX128 || satu_elements(x) == 0)
    return 0;
  for (int axis = x->rank - 1; axis >= 0; axis--)
    if (x->dim[axis] > 1) return (size_t)x->dim[axis];
  return 1;
}

// The first result tells the classes.
static satu_status listener_open_accounts(satu_listener *l, satu_error *err) {
  for (size_t i = 0; i < l->output_count; i++) {
    const size_t classes = listener_count_classes(&satu_session_output(l->session, i)->operand);
    listener_output *output = &l->outputs[i];
    *output = (listener_output){.classes = classes,
                                .latest = SATU_TAKE(&l->region, float, classes),
                                .overall = SATU_TAKE(&l->region, float, classes),
                                .sums = SATU_TAKE(&l->region, double, classes)};
    if (!output->latest || !output->overall || !output->sums) return satu_no_memory(err);
  }
  const size_t classes = l->outputs[l->scored].classes;
  l->recent = satu_region_take(&l->region, classes, l->average * sizeof(float));
  l->peaks = SATU_TAKE(&l->region, float, classes);
  l->open = SATU_TAKE(&l->region, satu_audio_event, classes);
  l->closed = SATU_TAKE(&l->region, satu_audio_event, classes);
  if (!l->recent || !l->peaks || !l->open || !l->closed) return satu_no_memory(err);
  for (size_t c = 0; c < classes; c++) l->open[c].score = l->peaks[c] = NAN;
  return SATU_OK;
}

static satu_status listener_add_scores(satu_listener *l, size_t index, double weight, satu_error *err) {
  listener_output *output = &l->outputs[index];
  const satu_tensor *tensor = satu_session_output(l->session, index);
  if (listener_count_classes(&tensor->operand) != output->classes) output->classes = 0;
  if (output->classes == 0) return SATU_OK;
  satu_operand numbers;
  satu_region_reset(&l->work);
  SATU_TRY(satu_tensor_copy_reals(tensor, &l->work, &numbers, err));
  const size_t rows = satu_elements(&numbers) / output->classes;
  for (size_t c = 0; c < output->classes; c++) {
    double sum = 0;
    for (size_t row = 0; row < rows; row++) sum += satu_number_at(&numbers, row * output->classes + c);
    output->latest[c] = (float)(sum / (double)rows);
    output->sums[c] += weight * output->latest[c];
  }
  return SATU_OK;
}

const float *satu_listener_overall(satu_listener *l, size_t index, size_t *class_count) {
  const listener_output *output = index < l->output_count && l->results > 0 ? &l->outputs[index] : NULL;
  *class_count = output ? output->classes : 0;
  if (*class_count == 0) return NULL;
  if (index == l->scored && l->average > 1 && l->results >= l->average) return l->peaks;
  for (size_t c = 0; c < output->classes; c++) output->overall[c] = (float)(output->sums[c] / l->weight);
  return output->overall;
}

// ---- Events ----

static void listener_close_event(satu_listener *l, size_t class_index) {
  if (!isnan(l->open[class_index].score)) l->closed[l->heard.event_count++] = l->open[class_index];
  l->open[class_index].score = NAN;
}

// No event starts before there are enough results to average.
static void listener_follow_events(satu_listener *l) {
  const size_t classes = l->heard.class_count;
  memcpy(l->recent + (size_t)((l->results - 1) % l->average) * classes, l->heard.scores, classes * sizeof(float));
  for (size_t c = 0; c < classes && l->results >= l->average; c++) {
    double sum = 0;
    for (size_t i = 0; i < l->average; i++) sum += l->recent[i * classes + c];
    const double score = sum / (double)l->average;
    satu_audio_event *event = &l->open[c];
    l->peaks[c] = fmaxf(l->peaks[c], (float)score);
    if (score > l->threshold)
      *event = (satu_audio_event){.class_index = c,
                                  .start = isnan(event->score) ? l->heard.start : event->start,
                                  .end = l->heard.end,
                                  .score = fmaxf(event->score, (float)score)};
    else
      listener_close_event(l, c);
  }
}

// ---- Running ----

static satu_status listener_take_result(satu_listener *l, satu_error *err) {
  if (l->results == 0) SATU_TRY(listener_open_accounts(l, err));
  double power = 0;
  for (size_t i = 0; i < l->power_count; i++) power += l->powers[i];
  const double weight = sqrt(power / (double)l->power_count) + LISTENER_LEAST_WEIGHT;
  for (size_t i = 0; i < l->output_count; i++) SATU_TRY(listener_add_scores(l, i, weight, err));
  l->weight += weight;
  l->results++;
  const satu_audio_window *window = &l->stream->window;
  const double earlier = l->context - (double)(l->stream->length + l->silent_frames) / l->stream->rate;
  l->heard = (satu_heard){.start = fmax(window->start - fmax(earlier, 0), 0),
                          .end = window->end,
                          .scores = l->outputs[l->scored].latest,
                          .class_count = l->outputs[l->scored].classes,
                          .events = l->closed};
  listener_follow_events(l);
  return SATU_OK;
}

// Sets *filled unless the stream has nothing more for now.
static satu_status listener_fill_input(satu_listener *l, bool *filled, satu_error *err) {
  satu_audio_stream *s = l->stream;
  satu_tensor *input = satu_session_input(l->session, 0);
  const satu_audio_window *window;
  SATU_TRY(satu_audio_stream_read(s, input, &window, err));
  *filled = window || (s->ended && l->waiting);
  if (*filled) l->powers[l->windows++ % l->power_count] = window ? window->level * window->level : 0;
  if (window || !*filled) return SATU_OK;
  l->silent_frames += s->hop;
  if (l->silent_frames > (size_t)s->rate * LISTENER_MOST_SILENT_SECONDS + s->hop)
    return satu_fail(err, SATU_BAD_DATA, "the model has no result even %d s after the sound's end",
                     LISTENER_MOST_SILENT_SECONDS);
  return satu_audio_stream_silence(s, input, err);
}

satu_status satu_listener_next(satu_listener *l, const satu_heard **heard, satu_error *err) {
  *heard = NULL;
  for (bool filled; !l->finished;) {
    SATU_TRY(listener_fill_input(l, &filled, err));
    if (!filled) break;
    satu_error cause;
    const satu_status status = satu_session_run(l->session, &cause);
    l->waiting = status == SATU_NOT_READY;
    if (l->waiting) continue;
    if (status != SATU_OK) return satu_fail(err, status, "at %.2f s: %s", l->stream->window.start, cause.text);
    SATU_TRY(listener_take_result(l, err));
    *heard = &l->heard;
    return SATU_OK;
  }
  if (!l->stream->ended || l->finished) return SATU_OK;
  l->finished = true;
  l->heard.scores = NULL;
  l->heard.event_count = 0;
  for (size_t c = 0; c < l->heard.class_count; c++) listener_close_event(l, c);
  *heard = &l->heard;
  return SATU_OK;
}
