// Times steps. Rows are found by their node and first value, so they survive planning again.
#include "runtime/run/session.h"

typedef struct {
  const satu_node *node;
  int value;
} profile_key;

struct satu_profile {
  satu_region region;
  satu_step_profile *rows;
  profile_key *keys;
  size_t count, expected; // Steps mostly come in the same order as before.
};

void satu_profile_destroy(struct satu_profile *profile) {
  if (profile) satu_region_free(&profile->region);
  satu_free(profile);
}

satu_status satu_session_profile(satu_session *session, bool on, satu_error *err) {
  satu_profile_destroy(session->observer.profile);
  session->observer.profile = on ? satu_allocate_zeroed(sizeof *session->observer.profile) : NULL;
  satu_observer_update(&session->observer);
  return session->observer.profile || !on ? SATU_OK : satu_no_memory(err);
}

const satu_step_profile *satu_session_get_step(const satu_session *session, size_t index) {
  const struct satu_profile *profile = session->observer.profile;
  return profile && index < profile->count ? &profile->rows[index] : NULL;
}

// A step's texts go with it when the session plans again.
static bool profile_keep_text(struct satu_profile *profile, const char *text, const char **kept) {
  const char *copy = strcmp(*kept, text) == 0 ? *kept : satu_region_text(&profile->region, text, strlen(text));
  if (copy) *kept = copy;
  return copy != NULL;
}

static satu_step_profile *profile_find_row(struct satu_profile *profile, profile_key key) {
  for (size_t i = 0; i < profile->count; i++) {
    const size_t row = (profile->expected + i) % profile->count;
    if (profile->keys[row].node != key.node || profile->keys[row].value != key.value) continue;
    profile->expected = row + 1;
    return &profile->rows[row];
  }
  satu_step_profile *rows = satu_region_grow(&profile->region, profile->rows, profile->count, sizeof *rows);
  profile_key *keys = satu_region_grow(&profile->region, profile->keys, profile->count, sizeof *keys);
  if (!rows || !keys) return NULL;
  profile->rows = rows;
  profile->keys = keys;
  keys[profile->count] = key;
  rows[profile->count] = (satu_step_profile){.subgraph = key.node->source_graph,
                                             .operator_index = key.node->source_index,
                                             .operators = "",
                                             .kernel = "",
                                             .best_ns = UINT64_MAX};
  return &rows[profile->count++];
}

satu_status satu_profile_step(const satu_plan *plan, const satu_segment_plan *planned, const satu_step *step,
                              uint64_t elapsed, satu_error *err) {
  struct satu_profile *profile = plan->session->observer.profile;
  const int value = step->write_count > 0 ? step->writes[0] : SATU_NONE;
  satu_step_profile *row = profile_find_row(profile, (profile_key){step->main->node, value});
  if (!row) return satu_no_memory(err);
  if (!profile_keep_text(profile, step->kernel, &row->kernel) ||
      !profile_keep_text(profile, step->operators, &row->operators))
    return satu_no_memory(err);
  row->backend = satu_step_backend(plan, step);
  row->tuned = step->tuned;
  if (value != SATU_NONE) {
    const satu_operand *output = satu_plan_operand(plan, planned, value);
    row->type = output->type;
    row->rank = output->rank;
    memcpy(row->dims, output->dim, sizeof row->dims);
  }
  row->live_bytes = step->live_bytes;
  row->multiply_adds = step->multiply_adds;
  row->unit = step->unit;
  row->calls++;
  row->total_ns += elapsed;
  if (elapsed < row->best_ns) row->best_ns = elapsed;
  return SATU_OK;
}
