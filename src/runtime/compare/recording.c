#include "runtime/compare/recording.h"

// Loops make tensors without end, and pairing can take quadratic time.
enum { RECORDING_MAX_COUNT = 20000, RECORDING_MAX_BYTES = 1 << 30 };

void satu_recording_clear(satu_recording *recording) {
  satu_region_reset(&recording->region);
  *recording = (satu_recording){.region = recording->region};
}

static const char *recording_copy_text(satu_region *region, const char *text) {
  return satu_region_text(region, text, text ? strlen(text) : 0);
}

satu_status satu_record_tensor(const satu_tensor *tensor, satu_region *region, satu_recorded *recorded,
                               satu_error *err) {
  *recorded = (satu_recorded){.name = recording_copy_text(region, satu_tensor_name(tensor)),
                              .scale = satu_tensor_scale_count(tensor) == 1 ? satu_tensor_scale(tensor, 0) : 0};
  return recorded->name ? satu_tensor_copy_reals(tensor, region, &recorded->values, err) : satu_no_memory(err);
}

satu_status satu_recording_add(void *context, const satu_watched *watched, satu_error *err) {
  satu_recording *recording = context;
  recording->full = recording->count == RECORDING_MAX_COUNT || recording->bytes > RECORDING_MAX_BYTES;
  if (recording->full || satu_tensor_type(watched->tensor) == SATU_RESOURCE) return SATU_OK;
  recording->list = satu_region_grow(&recording->region, recording->list, recording->count, sizeof *recording->list);
  if (!recording->list) return satu_no_memory(err);
  satu_recorded *recorded = &recording->list[recording->count++];
  SATU_TRY(satu_record_tensor(watched->tensor, &recording->region, recorded, err));
  recorded->subgraph = watched->subgraph;
  recorded->index = watched->index;
  recorded->operator_index = watched->operator_index;
  recorded->operator_name = recording_copy_text(&recording->region, watched->operator_name);
  recording->bytes += satu_bytes(&recorded->values);
  return recorded->operator_name ? SATU_OK : satu_no_memory(err);
}

typedef bool recording_likeness(const satu_recorded *a, const satu_recorded *b);

static bool recording_same_place(const satu_recorded *a, const satu_recorded *b) {
  return a->index >= 0 && a->index == b->index && a->subgraph == b->subgraph;
}

static bool recording_same_kind(const satu_recorded *a, const satu_recorded *b) {
  return satu_same_shape(&a->values, &b->values) && strcmp(a->operator_name, b->operator_name) == 0;
}

static bool recording_same_name(const satu_recorded *a, const satu_recorded *b) {
  return *a->name && recording_same_kind(a, b) && strcmp(a->name, b->name) == 0;
}

// TensorFlow's converter joins the names of fused operations with ";", and the tail varies with the kind of conversion.
static bool recording_same_stem(const satu_recorded *a, const satu_recorded *b) {
  const size_t length = strcspn(a->name, ";");
  return length > 0 && recording_same_kind(a, b) && strcspn(b->name, ";") == length &&
         strncmp(a->name, b->name, length) == 0;
}

static size_t recording_count_free(const satu_recording *recording, const satu_recorded *like,
                                   recording_likeness *alike) {
  size_t count = 0;
  for (size_t i = 0; i < recording->count; i++)
    count += !recording->list[i].partner && alike(like, &recording->list[i]);
  return count;
}

// Like tensors pair up in order, as in the turns of a loop. With `evenly`, only if both sides have as many of them.
static void recording_pair_by(satu_recording *first, satu_recording *second, recording_likeness *alike, bool evenly) {
  for (satu_recorded *a = first->list; a < first->list + first->count; a++) {
    if (a->partner || (evenly && recording_count_free(first, a, alike) != recording_count_free(second, a, alike)))
      continue;
    for (satu_recorded *b = second->list; b < second->list + second->count && !a->partner; b++) {
      if (b->partner || !alike(a, b)) continue;
      a->partner = b;
      b->partner = a;
      a->by_order = alike == recording_same_kind;
    }
  }
}

void satu_recordings_pair(satu_recording *first, satu_recording *second, bool one_model) {
  recording_pair_by(first, second, one_model ? recording_same_place : recording_same_name, false);
  if (one_model) return;
  recording_pair_by(first, second, recording_same_stem, true);
  recording_pair_by(first, second, recording_same_kind, true);
}
