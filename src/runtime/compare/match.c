// Pairs the inputs and outputs of two sessions.
#include <string.h>

#include "base/status.h"
#include "satu/compare.h"

typedef struct {
  satu_session *first, *second;
  satu_tensor *(*at)(satu_session *session, size_t index);
  size_t count;
} match_sides;

// Whether each name of the first side is that of exactly one tensor of the second, and of no earlier one.
static bool match_by(const match_sides *sides, const char *(*name_of)(const satu_tensor *), size_t *positions) {
  for (size_t i = 0; i < sides->count; i++) {
    const char *name = name_of(sides->at(sides->first, i));
    size_t matches = 0;
    for (size_t k = 0; name && k < sides->count; k++) {
      const char *other = name_of(sides->at(sides->second, k));
      if (!other || strcmp(name, other) != 0) continue;
      positions[i] = k;
      matches++;
    }
    if (matches != 1) return false;
    for (size_t k = 0; k < i; k++)
      if (positions[k] == positions[i]) return false;
  }
  return true;
}

static satu_status match_side(const match_sides *sides, size_t other_count, const char *kind, size_t *positions,
                              satu_error *err) {
  if (sides->count != other_count)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the models cannot be compared: they have %zu and %zu %s",
                     sides->count, other_count, kind);
  if (!match_by(sides, satu_tensor_alias, positions) && !match_by(sides, satu_tensor_name, positions))
    for (size_t i = 0; i < sides->count; i++) positions[i] = i;
  return SATU_OK;
}

satu_status satu_match_tensors(satu_session *first, satu_session *second, size_t *inputs, size_t *outputs,
                               satu_error *err) {
  match_sides sides = {
      .first = first, .second = second, .at = satu_session_input, .count = satu_session_input_count(first)};
  if (inputs) SATU_TRY(match_side(&sides, satu_session_input_count(second), "inputs", inputs, err));
  sides.at = satu_session_output;
  sides.count = satu_session_output_count(first);
  return outputs ? match_side(&sides, satu_session_output_count(second), "outputs", outputs, err) : SATU_OK;
}
