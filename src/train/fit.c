// Epochs: the order of the samples, validation, cached features and when checkpoints are saved.
#include <math.h>

#include "base/options.h"
#include "os/clock.h"
#include "train/trainer.h"

typedef struct {
  satu_trainer *trainer;
  satu_fit_options o;
  satu_region region;
  size_t *order;
  void **places; // For `load`: the inputs, then the targets.
  // A record is a sample's features and then its targets. The first `cached` samples keep theirs. The frozen layers
  // run on whole batches, so the records of the others are made a batch ahead of their use, and wait in a ring.
  uint8_t *cache, *ring; // NULL without cached features.
  size_t record_bytes, cached;
  size_t ring_first, ring_count; // In records. The ring has room for two batches.
  size_t scanned;                // How far into the phase records have been made.
  bool foreign_checkpoint;       // The file at `checkpoint` is still that of another run.
  uint64_t saved_ns;
  bool stopped;
  satu_error *err;
} fitter;

// A checkpoint inside an epoch depends on this order, so it must never change.
static void fit_shuffle(const fitter *f) {
  uint64_t state = f->o.seed;
  state = satu_splitmix(&state) + f->trainer->epoch_count;
  state = satu_splitmix(&state);
  for (size_t i = 0; i < f->o.samples; i++) {
    const size_t other = f->o.in_order ? i : (size_t)(satu_splitmix(&state) % (i + 1));
    f->order[i] = f->order[other];
    f->order[other] = i;
  }
}

static void fit_report(fitter *f, satu_phase phase, size_t done, size_t total) {
  if (f->o.progress && !f->o.progress(f->o.context, phase, done, total)) f->stopped = true;
}

static satu_status fit_load(const fitter *f, size_t sample, size_t row) {
  const satu_training *t = &f->trainer->training;
  satu_trainer_point_at_row(f->trainer, row);
  for (int i = 0; i < t->input_count + t->output_count; i++) f->places[i] = t->sample_rows[i].data;
  satu_error cause;
  cause.text[0] = '\0';
  const satu_status status = f->o.load(f->o.context, sample, f->places, f->places + t->input_count, &cause);
  if (status != SATU_OK)
    return satu_fail(f->err, status, "%s", satu_callback_cause(&cause, "a sample cannot be loaded"));
  return satu_trainer_check_sample(f->trainer, row, sample, f->err);
}

static satu_tensor *fit_cached_tensor(const satu_training *t, int index) {
  return index < t->feature_count ? t->features[index] : t->inputs[t->input_count + index - t->feature_count];
}

static void fit_exchange(const fitter *f, uint8_t *cached, size_t row, bool store) {
  const satu_training *t = &f->trainer->training;
  for (int i = 0; i < t->feature_count + t->output_count; i++) {
    const satu_tensor *tensor = fit_cached_tensor(t, i);
    uint8_t *live = satu_sample_at(tensor, row);
    memcpy(store ? cached : live, store ? live : cached, satu_sample_bytes(tensor));
    cached += satu_sample_bytes(tensor);
  }
}

// What `cache_features` keeps of each sample. 0 if it cannot.
static size_t fit_feature_bytes(const satu_trainer *trainer) {
  const satu_training *t = &trainer->training;
  if (t->feature_count == 0) return 0;
  const satu_module *module = &trainer->model->module;
  const satu_graph *graph = &module->graphs[module->entries[SATU_ENTRY_FEATURES].graph];
  size_t bytes = 0;
  for (int i = 0; i < t->feature_count; i++) bytes += satu_bytes(&graph->values[graph->outputs[i].value].operand);
  for (int i = 0; i < t->output_count; i++) bytes += satu_tensor_bytes(t->inputs[t->input_count + i]);
  return bytes / (size_t)t->options.batch_size;
}

static size_t fit_cached_samples(const satu_trainer *trainer, const satu_fit_options *o) {
  const size_t bytes = fit_feature_bytes(trainer), total = o->samples + o->validation_samples;
  if (!o->cache_features || bytes == 0) return 0;
  return o->cache_bytes > 0 && o->cache_bytes / bytes < total ? (size_t)(o->cache_bytes / bytes) : total;
}

static satu_status fit_cache_features(fitter *f) {
  const satu_training *t = &f->trainer->training;
  const size_t total = f->o.samples + f->o.validation_samples, batch = (size_t)t->options.batch_size;
  SATU_TRY(satu_trainer_enter(f->trainer, SATU_ENTRY_FEATURES, f->err));
  f->record_bytes = fit_feature_bytes(f->trainer);
  f->cached = fit_cached_samples(f->trainer, &f->o);
  f->cache = satu_region_take(&f->region, f->cached + (f->cached < total ? 2 * batch : 0), f->record_bytes);
  if (!f->cache)
    return satu_fail(f->err, SATU_NO_MEMORY, "out of memory for %zu samples of %zu bytes", f->cached, f->record_bytes);
  f->ring = f->cache + f->cached * f->record_bytes;
  for (size_t done = 0; done < f->cached && !f->stopped;) {
    const size_t count = satu_min_size(f->cached - done, batch);
    for (size_t row = 0; row < count; row++) SATU_TRY(fit_load(f, done + row, row));
    SATU_TRY(satu_trainer_run(f->trainer, SATU_ENTRY_FEATURES, count, f->err));
    for (size_t row = 0; row < count; row++) fit_exchange(f, f->cache + done++ * f->record_bytes, row, true);
    fit_report(f, SATU_PHASE_FEATURES, done, f->cached);
  }
  return SATU_OK;
}

static size_t fit_sample_at(const fitter *f, bool learns, size_t position) {
  return learns ? f->order[position] : f->o.samples + position;
}

static uint8_t *fit_ring_record(const fitter *f, size_t index) {
  return f->ring + index % (2 * (size_t)f->trainer->training.options.batch_size) * f->record_bytes;
}

// Makes the records of the next batch's worth of samples that are not cached.
static satu_status fit_fill_ring(fitter *f, bool learns, size_t total) {
  size_t count = 0;
  for (; f->scanned < total && count < (size_t)f->trainer->training.options.batch_size; f->scanned++) {
    const size_t sample = fit_sample_at(f, learns, f->scanned);
    if (sample >= f->cached) SATU_TRY(fit_load(f, sample, count++));
  }
  SATU_TRY(satu_trainer_run(f->trainer, SATU_ENTRY_FEATURES, count, f->err));
  for (size_t row = 0; row < count; row++)
    fit_exchange(f, fit_ring_record(f, f->ring_first + f->ring_count++), row, true);
  return SATU_OK;
}

static satu_status fit_fetch_records(fitter *f, bool learns, size_t first, size_t count, size_t total) {
  size_t needed = 0;
  for (size_t row = 0; row < count; row++) needed += fit_sample_at(f, learns, first + row) >= f->cached;
  if (f->ring_count == 0) f->scanned = first;
  if (f->ring_count < needed) SATU_TRY(fit_fill_ring(f, learns, total));
  f->ring_count -= needed;
  for (size_t row = 0; row < count; row++) {
    const size_t sample = fit_sample_at(f, learns, first + row);
    fit_exchange(f, sample < f->cached ? f->cache + sample * f->record_bytes : fit_ring_record(f, f->ring_first++), row,
                 false);
  }
  return SATU_OK;
}

// Runs the next batch of a phase and adds it to `sums`.
static satu_status fit_batch(fitter *f, bool learns, satu_train_progress *sums) {
  satu_trainer *trainer = f->trainer;
  const satu_training *t = &trainer->training;
  const size_t total = learns ? f->o.samples : f->o.validation_samples, first = (size_t)sums->done;
  const size_t count = satu_min_size(total - first, (size_t)t->options.batch_size);
  if (f->cache) SATU_TRY(fit_fetch_records(f, learns, first, count, total));
  for (size_t row = 0; row < count && !f->cache; row++)
    SATU_TRY(fit_load(f, fit_sample_at(f, learns, first + row), row));
  const int entry = (f->cache ? SATU_ENTRY_STEP_FROM_FEATURES : SATU_ENTRY_STEP) + !learns;
  const satu_status status = satu_trainer_run(trainer, (satu_train_entry)entry, count, f->err);
  if (status != SATU_OK)
    return satu_wrap(f->err, status, "epoch %zu, after %zu %ssamples: ", trainer->epoch_count + 1, first,
                     learns ? "" : "validation ");
  for (size_t i = 0; i < (size_t)t->output_count; i++) {
    sums->loss += satu_trainer_loss(trainer, i) * (t->options.reduction == SATU_REDUCTION_SUM ? 1 : (double)count);
    sums->accuracy += satu_trainer_accuracy(trainer, i) * (double)count / t->output_count;
  }
  sums->done += count;
  return SATU_OK;
}

static size_t fit_epochs(const fitter *f) { return f->o.epochs > 0 ? (size_t)f->o.epochs : 1; }

static bool fit_save_is_due(const fitter *f) {
  return (double)(satu_now_ns() - f->saved_ns) >= f->o.checkpoint_seconds * 1e9;
}

static satu_status fit_save(fitter *f) {
  const satu_trainer *trainer = f->trainer;
  const bool early =
      (f->o.flags & SATU_SPARE_CHECKPOINT) && !fit_save_is_due(f) && trainer->epoch_count < fit_epochs(f);
  if (f->foreign_checkpoint && early) return SATU_OK;
  if (f->foreign_checkpoint) SATU_TRY(satu_set_checkpoint_aside(f->o.checkpoint, f->err));
  f->foreign_checkpoint = false;
  if (f->o.checkpoint) SATU_TRY(satu_trainer_save(f->trainer, f->o.checkpoint, f->err));
  f->saved_ns = satu_now_ns();
  return SATU_OK;
}

static satu_status fit_end_epoch(const fitter *f, const satu_train_progress *validation) {
  satu_trainer *trainer = f->trainer;
  satu_train_progress *p = &trainer->progress;
  satu_epoch *epochs =
      satu_region_grow(&trainer->model->module.region, trainer->epochs, trainer->epoch_count, sizeof *epochs);
  if (!epochs) return satu_no_memory(f->err);
  const double checked = validation->done > 0 ? (double)validation->done : NAN;
  epochs[trainer->epoch_count++] = (satu_epoch){.loss = p->loss / (double)p->done,
                                                .accuracy = p->accuracy / (double)p->done,
                                                .validation_loss = validation->loss / checked,
                                                .validation_accuracy = validation->accuracy / checked};
  trainer->epochs = epochs;
  *p = (satu_train_progress){.steps = p->steps};
  return SATU_OK;
}

// The last report of an epoch waits until the epoch is on record.
static satu_status fit_epoch(fitter *f) {
  satu_train_progress *p = &f->trainer->progress, validation = {0};
  const size_t samples = f->o.samples, checked = f->o.validation_samples;
  fit_shuffle(f);
  while (p->done < samples && !f->stopped) {
    SATU_TRY(fit_batch(f, true, p));
    p->samples = samples;
    p->seed = f->o.in_order ? UINT64_MAX : f->o.seed;
    if (p->done < samples || checked > 0) fit_report(f, SATU_PHASE_TRAINING, (size_t)p->done, samples);
    if (f->o.checkpoint && fit_save_is_due(f)) SATU_TRY(fit_save(f));
  }
  while (validation.done < checked && !f->stopped) {
    SATU_TRY(fit_batch(f, false, &validation));
    if (validation.done < checked) fit_report(f, SATU_PHASE_VALIDATION, (size_t)validation.done, checked);
  }
  if (f->stopped) return fit_save(f);
  SATU_TRY(fit_end_epoch(f, &validation));
  SATU_TRY(fit_save(f));
  fit_report(f, checked > 0 ? SATU_PHASE_VALIDATION : SATU_PHASE_TRAINING, checked > 0 ? checked : samples,
             checked > 0 ? checked : samples);
  return SATU_OK;
}

static satu_status fit_check(const fitter *f) {
  const satu_fit_options *o = &f->o;
  const satu_train_progress *p = &f->trainer->progress;
  if (!o->load || o->samples == 0 || o->validation_samples > SIZE_MAX - o->samples)
    return satu_fail(f->err, SATU_INVALID_ARGUMENT, "there are no samples to train on");
  if (o->epochs < 0 || !(o->checkpoint_seconds >= 0))
    return satu_fail(f->err, SATU_INVALID_ARGUMENT, "the epochs and the seconds between checkpoints must be positive");
  if (o->flags & ~(uint64_t)SATU_SPARE_CHECKPOINT) return satu_fail(f->err, SATU_INVALID_ARGUMENT, "unknown flags");
  if (p->done > 0 && p->samples != o->samples)
    return satu_fail(f->err, SATU_INVALID_ARGUMENT,
                     "training stands inside an epoch of %llu samples, but now there are %zu",
                     (unsigned long long)p->samples, o->samples);
  if (p->done > 0 && p->seed != (o->in_order ? UINT64_MAX : o->seed))
    return satu_fail(f->err, SATU_INVALID_ARGUMENT,
                     "training stands inside an epoch that was begun with another seed or order");
  return SATU_OK;
}

static satu_status fit_run(fitter *f) {
  const satu_training *t = &f->trainer->training;
  const size_t epochs = fit_epochs(f);
  if (f->trainer->epoch_count >= epochs) return SATU_OK;
  f->order = SATU_TAKE(&f->region, size_t, f->o.samples);
  f->places = SATU_TAKE(&f->region, void *, (size_t)(t->input_count + t->output_count));
  if (!f->order || !f->places) return satu_no_memory(f->err);
  if (f->o.checkpoint_seconds == 0) f->o.checkpoint_seconds = 60;
  if (f->o.checkpoint) SATU_TRY(satu_trainer_check_checkpoint(f->trainer, &f->o, &f->foreign_checkpoint, f->err));
  if (fit_cached_samples(f->trainer, &f->o) > 0) SATU_TRY(fit_cache_features(f));
  if (f->stopped) return fit_save(f);
  f->saved_ns = satu_now_ns();
  while (f->trainer->epoch_count < epochs && !f->stopped) SATU_TRY(fit_epoch(f));
  return SATU_OK;
}

satu_status satu_trainer_fit(satu_trainer *trainer, const satu_fit_options *options, satu_error *err) {
  fitter f = {.trainer = trainer, .err = err};
  SATU_TRY(satu_trainer_check_tensors(trainer, err));
  SATU_TRY(satu_copy_options(&f.o, sizeof f.o, options, err));
  SATU_TRY(fit_check(&f));
  const satu_status status = fit_run(&f);
  satu_region_free(&f.region);
  return status;
}

satu_status satu_trainer_check_fit(const satu_trainer *trainer, const satu_fit_options *given, size_t *cached_bytes,
                                   bool *foreign_checkpoint, satu_error *err) {
  satu_fit_options options;
  SATU_TRY(satu_trainer_expect_prepared(trainer, err));
  SATU_TRY(satu_copy_options(&options, sizeof options, given, err));
  *cached_bytes = fit_cached_samples(trainer, &options) * fit_feature_bytes(trainer);
  *foreign_checkpoint = false;
  return options.checkpoint ? satu_trainer_check_checkpoint(trainer, &options, foreign_checkpoint, err) : SATU_OK;
}

size_t satu_trainer_epoch_count(const satu_trainer *trainer) { return trainer->epoch_count; }

const satu_epoch *satu_trainer_epoch(const satu_trainer *trainer, size_t index) {
  return index < trainer->epoch_count ? &trainer->epochs[index] : NULL;
}
