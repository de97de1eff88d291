#include "ops/train/learnt.h"

_Static_assert(sizeof(satu_learnt_footer) == 32, "this is the stored layout");

// Each training step ends with this, so it takes a word at a time and needs no table. A round can be undone, so that
// any change to one word shows. The rotation brings the high bits, which a product never carries down, to the low ones.
static uint32_t learnt_checksum(const void *state, size_t state_bytes) {
  uint32_t sum = 0;
  for (size_t i = 0; i < state_bytes / sizeof sum - 1; i++)
    sum = ((sum << 13 | sum >> 19) ^ satu_read_u32(state, i)) * UINT32_C(0x9e3779b1);
  return sum;
}

void satu_learnt_write_footer(const satu_learnt_layout *layout, void *state) {
  uint8_t *end = (uint8_t *)state + layout->footer.bytes;
  memcpy(end - sizeof layout->footer, &layout->footer, sizeof layout->footer);
  const uint32_t checksum = learnt_checksum(state, layout->footer.bytes);
  memcpy(end - sizeof checksum, &checksum, sizeof checksum);
}

satu_status satu_learnt_footer_run(const void *params, const satu_buffers *io, satu_error *err) {
  satu_learnt_write_footer(params, io->state);
  return SATU_OK;
}

// Another model's state has another size, so its footer may lie anywhere.
static bool learnt_find_footer(const uint8_t *stored, size_t size, satu_learnt_footer *found) {
  for (size_t at = 0; at + sizeof *found <= size; at += SATU_LEARNT_ALIGNMENT) {
    if (memcmp(stored + at, SATU_LEARNT_MAGIC, sizeof found->magic) != 0) continue;
    memcpy(found, stored + at, sizeof *found);
    if (found->bytes == at + sizeof *found) return true;
  }
  memset(found, 0, sizeof *found);
  return false;
}

// Whether the tensors before `end` are finite.
static bool learnt_is_finite(const satu_learnt_layout *layout, const uint8_t *stored, size_t end) {
  enum { FLOAT_EXPONENT = 0x7f800000, DOUBLE_EXPONENT = 0x7ff00000 }; // The latter in the high word.
  bool finite = true;
  for (size_t w = 0; w < layout->footer.weights; w++) {
    const satu_learnt_weight weight = layout->weights[w];
    for (size_t m = 0; m <= layout->footer.moments && weight.offset < end; m++) {
      const uint8_t *tensor = stored + weight.offset + m * satu_learnt_stride(weight.bytes);
      for (size_t i = 0; i < weight.bytes / sizeof(float); i++)
        finite &= (satu_read_u32(tensor, i) & FLOAT_EXPONENT) != FLOAT_EXPONENT;
    }
  }
  for (size_t i = 0; layout->footer.moments == SATU_ADAM_MOMENTS && i < 2; i++)
    finite &= (satu_read_u32(stored + layout->corrections, 2 * i + 1) & DOUBLE_EXPONENT) != DOUBLE_EXPONENT;
  return finite;
}

// Erased flash reads as 0xff, and so as NaN.
static satu_learnt_verdict learnt_judge_unmarked(const satu_learnt_layout *layout, const uint8_t *stored, size_t size) {
  size_t written = size;
  while (written > 0 && stored[written - 1] == 0xff) written--;
  if (written == 0) return SATU_LEARNT_BLANK;
  const size_t wanted = layout->unmarked_bytes;
  if (written <= wanted && wanted <= size && learnt_is_finite(layout, stored, wanted)) return SATU_LEARNT_UNMARKED;
  const bool ends_early = size < layout->footer.bytes || written + sizeof(uint32_t) < layout->footer.bytes;
  return ends_early && written != wanted ? SATU_LEARNT_CUT : SATU_LEARNT_CORRUPT;
}

satu_learnt_verdict satu_learnt_judge(const satu_learnt_layout *layout, const void *stored, size_t size,
                                      satu_learnt_footer *found) {
  const satu_learnt_footer *own = &layout->footer;
  if (!learnt_find_footer(stored, size, found)) return learnt_judge_unmarked(layout, stored, size);
  if (found->checksum != learnt_checksum(stored, found->bytes)) return SATU_LEARNT_CORRUPT;
  if (found->version != own->version)
    return found->version > own->version ? SATU_LEARNT_LATER_VERSION : SATU_LEARNT_CORRUPT;
  if (found->model != own->model) return SATU_LEARNT_OTHER_MODEL;
  if (found->moments != own->moments) return SATU_LEARNT_OTHER_OPTIMIZER;
  if (found->layers != own->layers || found->weights != own->weights || found->bytes != own->bytes)
    return SATU_LEARNT_OTHER_LAYERS;
  return learnt_is_finite(layout, stored, own->bytes) ? SATU_LEARNT_OK : SATU_LEARNT_DIVERGED;
}
