#include "export/trained/board_state.h"

#include "files/crc32.h"
#include "micro/memory.h"
#include "satu/export.h"

static size_t learnt_slot_bytes(const satu_trainer *trainer, int slot) {
  return satu_bytes(&trainer->model->module.slots[slot].initial);
}

// Places the weights that are recurrent, or those that are not, from `end` on. Returns the new end.
static size_t learnt_place_weights(const satu_trainer *trainer, bool recurrent, size_t end, satu_board_state *state) {
  const satu_training *t = &trainer->training;
  for (int w = 0; w < t->weight_count; w++) {
    if (t->weights[w].recurrent != recurrent) continue;
    const int slot = t->weights[w].slot;
    const size_t bytes = learnt_slot_bytes(trainer, slot);
    state->layout->weights[w] = (satu_learnt_weight){.offset = (uint32_t)end, .bytes = (uint32_t)bytes};
    for (int i = 0; i <= t->moment_count; i++, end += satu_learnt_stride(bytes)) state->offsets[slot + i] = end;
  }
  return end;
}

static satu_status learnt_hash_layers(const satu_trainer *trainer, satu_region *region, uint32_t *hash,
                                      satu_error *err) {
  const satu_training *t = &trainer->training;
  satu_stored_key *keys = SATU_TAKE(region, satu_stored_key, (size_t)t->weight_count);
  if (!keys) return satu_no_memory(err);
  for (int w = 0; w < t->weight_count; w++) keys[w] = satu_key_of_weight(trainer, w);
  *hash = satu_crc32(&(satu_piece){.data = keys, .size = (size_t)t->weight_count * sizeof *keys}, 1);
  return SATU_OK;
}

// Version 1 has no recurrent weights. They come last, so that it is the start of version 2.
satu_status satu_lay_out_board_state(satu_trainer *trainer, satu_region *region, satu_board_state *state,
                                     satu_error *err) {
  const satu_training *t = &trainer->training;
  if (t->own_slot_count > 0)
    return satu_fail(err, SATU_UNSUPPORTED, "the model has state of its own, which would carry over between samples");
  if (t->options.optimizer == SATU_OPTIMIZER_NONE)
    return satu_fail(err, SATU_UNSUPPORTED, "an exported step needs an optimizer");
  state->layout_bytes = sizeof *state->layout + (size_t)t->weight_count * sizeof(satu_learnt_weight);
  state->offsets = SATU_TAKE(region, size_t, (size_t)trainer->model->module.slot_count);
  satu_learnt_layout *layout = state->layout = satu_region_take(region, state->layout_bytes, 1);
  if (!layout || !state->offsets) return satu_no_memory(err);
  size_t end = learnt_place_weights(trainer, false, 0, state);
  const bool has_version_1 = end > 0;
  if (t->rate_slot != SATU_NONE) {
    state->offsets[t->rate_slot] = end;
    layout->corrections = (uint32_t)end;
    end += satu_learnt_stride(learnt_slot_bytes(trainer, t->rate_slot));
  }
  layout->unmarked_bytes = has_version_1 ? (uint32_t)end : 0;
  end = learnt_place_weights(trainer, true, end, state) + sizeof layout->footer;
  if (end >= SATU_MICRO_MAX_BYTES) return satu_fail(err, SATU_UNSUPPORTED, "the state passes the limit of 1 GiB");
  layout->footer = (satu_learnt_footer){.version = SATU_LEARNT_VERSION,
                                        .moments = (uint16_t)t->moment_count,
                                        .bytes = (uint32_t)end,
                                        .model = satu_trainer_file_checksum(trainer),
                                        .weights = (uint32_t)t->weight_count};
  memcpy(layout->footer.magic, SATU_LEARNT_MAGIC, sizeof layout->footer.magic);
  return learnt_hash_layers(trainer, region, &layout->footer.layers, err);
}

// The count of moments with which version 1 of these layers has this size, or -1.
static int learnt_guess_moments(const satu_learnt_layout *layout, size_t size) {
  size_t bytes = 0;
  for (size_t w = 0; w < layout->footer.weights; w++)
    if (layout->weights[w].offset < layout->unmarked_bytes) bytes += satu_learnt_stride(layout->weights[w].bytes);
  for (int moments = 0; moments <= SATU_ADAM_MOMENTS; moments++)
    if (size == (size_t)(moments + 1) * bytes + (moments == SATU_ADAM_MOMENTS ? 2 * sizeof(double) : 0)) return moments;
  return -1;
}

#define LEARNT_REFUSE(...) satu_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__)

// For bytes in which no footer was found.
static satu_status learnt_refuse_unmarked(const satu_learnt_layout *layout, satu_learnt_verdict verdict,
                                          satu_piece stored, satu_error *err) {
  const satu_learnt_footer *own = &layout->footer;
  const satu_file_kind kind = satu_kind_of_bytes(stored.data, stored.size);
  if (verdict == SATU_LEARNT_BLANK) return LEARNT_REFUSE("the state is blank: it is empty, or erased flash");
  if (kind != SATU_FILE_OTHER) return LEARNT_REFUSE("it is %s, not a board's state", satu_file_kind_name(kind));
  const int moments = learnt_guess_moments(layout, stored.size);
  if (moments == own->moments) return LEARNT_REFUSE("the state is corrupt, or has diverged: it holds NaN or infinity");
  if (moments >= 0)
    return LEARNT_REFUSE("the state is cut, or by its size is version 1 from training with %s, not with %s",
                         satu_optimizer_name((uint32_t)moments), satu_optimizer_name(own->moments));
  return LEARNT_REFUSE("the state is %s: its %zu bytes have no footer, where this training keeps %u bytes. Version 1, "
                       "which has none, is %u bytes for this model, these layers and this optimizer",
                       verdict == SATU_LEARNT_CUT ? "cut" : "corrupt", stored.size, own->bytes, layout->unmarked_bytes);
}

static satu_status learnt_refuse(const satu_learnt_footer *own, const satu_learnt_footer *found,
                                 satu_learnt_verdict verdict, satu_error *err) {
  switch (verdict) {
    case SATU_LEARNT_LATER_VERSION:
      return satu_fail(err, SATU_UNSUPPORTED, "the state has version %u, and is from a later release", found->version);
    case SATU_LEARNT_OTHER_MODEL:
      return LEARNT_REFUSE("the state is from another model, or has other labels: give the file, and any new head's "
                           "labels, that the firmware was exported from");
    case SATU_LEARNT_OTHER_OPTIMIZER:
      return LEARNT_REFUSE("the state is from training with %s, not with %s", satu_optimizer_name(found->moments),
                           satu_optimizer_name(own->moments));
    case SATU_LEARNT_OTHER_LAYERS:
      return LEARNT_REFUSE("the state is from training other layers: it has %u weight tensors, and %u are to learn now",
                           found->weights, own->weights);
    case SATU_LEARNT_DIVERGED:
      return LEARNT_REFUSE("training has diverged on the board: the state holds NaN or infinity");
    default: return LEARNT_REFUSE("the state is corrupt: its checksum does not match");
  }
}

static satu_status learnt_adopt(satu_trainer *trainer, satu_region *region, satu_piece stored, int *version,
                                satu_error *err) {
  satu_board_state state;
  satu_learnt_footer found;
  SATU_TRY(satu_lay_out_board_state(trainer, region, &state, err));
  const satu_learnt_layout *layout = state.layout;
  const satu_learnt_verdict verdict = satu_learnt_judge(layout, stored.data, stored.size, &found);
  if (verdict != SATU_LEARNT_OK && verdict != SATU_LEARNT_UNMARKED)
    return found.bytes == 0 ? learnt_refuse_unmarked(layout, verdict, stored, err)
                            : learnt_refuse(&layout->footer, &found, verdict, err);
  const size_t end = verdict == SATU_LEARNT_OK ? layout->footer.bytes : layout->unmarked_bytes;
  for (int slot = 0; slot < trainer->training.first_cell_copy; slot++)
    if (state.offsets[slot] < end)
      memcpy(satu_session_state(trainer->training.session, (size_t)slot)->data,
             (const uint8_t *)stored.data + state.offsets[slot], learnt_slot_bytes(trainer, slot));
  if (version) *version = verdict == SATU_LEARNT_OK ? found.version : 1;
  return SATU_OK;
}

satu_status satu_trainer_import_state(satu_trainer *trainer, const void *data, size_t size, int *version,
                                      satu_error *err) {
  SATU_TRY(satu_trainer_check_tensors(trainer, err));
  if (!data && size > 0) return satu_fail(err, SATU_INVALID_ARGUMENT, "no state was given");
  satu_region region = {0};
  const satu_status status = learnt_adopt(trainer, &region, (satu_piece){.data = data, .size = size}, version, err);
  satu_region_free(&region);
  return status;
}
