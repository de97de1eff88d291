// Runs two sessions, and measures how far each pair of their tensors lies apart.
#include <math.h>

#include "base/options.h"
#include "runtime/compare/recording.h"
#include "runtime/run/session.h"
#include "satu/compare.h"

struct satu_comparison {
  satu_session *sessions[2];
  satu_comparison_options options;
  double tolerance; // NaN for the usual one.
  bool watches;
  satu_recording recordings[2]; // The first's region also holds the result.
  satu_differences result;
  double most_noise, largest_growth;
};

// A complex tensor counts as twice as many reals.
static bool compare_is_complex(satu_type type) { return type == SATU_COMPLEX64 || type == SATU_COMPLEX128; }

// A NaN is the same as another, and endlessly far from a number.
static double compare_distance(const satu_operand *a, const satu_operand *b, size_t index) {
  const double x = satu_number_at(a, index), y = satu_number_at(b, index);
  if (isnan(x) || isnan(y)) return isnan(x) && isnan(y) ? 0 : INFINITY;
  if (x != y) return fabs(x - y);
  // A double cannot tell all 64-bit integers apart.
  const bool wide = a->type == b->type && (a->type == SATU_INT64 || a->type == SATU_UINT64);
  return wide && satu_read_i64(a->data, index) != satu_read_i64(b->data, index);
}

static double compare_ratio(double part, double whole) { return part == 0 ? 0 : part / whole; }

static void compare_numbers(const satu_operand *a, const satu_operand *b, satu_difference *row) {
  const size_t count = satu_elements(a) * (compare_is_complex(a->type) ? 2 : 1);
  double magnitude = 0, signal = 0, noise = 0;
  for (size_t i = 0; i < count; i++) {
    const double value = satu_number_at(a, i), distance = compare_distance(a, b, i);
    row->largest = fmax(row->largest, distance);
    row->differing += distance > 0;
    noise += distance * distance;
    if (!isfinite(value)) continue;
    magnitude = fmax(magnitude, fabs(value));
    signal += value * value;
  }
  row->relative = compare_ratio(row->largest, magnitude);
  row->noise = sqrt(compare_ratio(noise, signal));
}

static void compare_values(const satu_operand *a, const satu_operand *b, satu_difference *row) {
  const bool strings = a->type == SATU_STRING;
  if (!satu_same_shape(a, b) || strings != (b->type == SATU_STRING) ||
      compare_is_complex(a->type) != compare_is_complex(b->type))
    row->differing = satu_max_size(satu_elements(a), 1);
  else if (!strings)
    compare_numbers(a, b, row);
  else
    for (size_t i = 0; i < satu_elements(a); i++)
      row->differing += !satu_string_equal(satu_strings_at(a->data, i), satu_strings_at(b->data, i));
  if (row->differing > 0 && row->largest == 0) row->largest = row->relative = row->noise = INFINITY;
}

// Backends owe the same integers, and floats within 1e-4. A quantized twin always differs, so there the noise counts.
static bool compare_parts(const satu_comparison *c, const satu_recorded *first, const satu_difference *row) {
  const satu_type type = first->values.type;
  const bool floats = first->scale == 0 && (type == SATU_FLOAT32 || type == SATU_FLOAT64 || type == SATU_BFLOAT16 ||
                                            compare_is_complex(type));
  const double usual = c->options.two_models ? 0.1 : floats ? 1e-4 : 0;
  return (c->options.two_models ? row->noise : row->relative) > (isnan(c->tolerance) ? usual : c->tolerance);
}

static satu_compared_tensor compare_describe(const satu_recorded *recorded) {
  satu_compared_tensor tensor = {.name = recorded->name, .rank = recorded->values.rank, .scale = recorded->scale};
  memcpy(tensor.dims, recorded->values.dim, sizeof tensor.dims);
  return tensor;
}

static satu_status compare_add_row(satu_comparison *c, const satu_recorded *first, int output, satu_error *err) {
  satu_differences *result = &c->result;
  satu_region *region = &c->recordings[0].region;
  satu_difference *row = SATU_TAKE(region, satu_difference, 1);
  const satu_difference **rows =
      (const satu_difference **)satu_region_grow(region, (void *)result->rows, result->row_count, sizeof(void *));
  if (!row || !rows) return satu_no_memory(err);
  rows[result->row_count++] = row;
  result->rows = rows;
  *row = (satu_difference){.first = compare_describe(first),
                           .second = compare_describe(first->partner),
                           .output = output,
                           .subgraph = first->subgraph,
                           .index = first->index,
                           .operator_index = first->operator_index,
                           .operator_name = first->operator_name,
                           .paired_by_order = first->by_order};
  compare_values(&first->values, &first->partner->values, row);
  row->parts = compare_parts(c, first, row);
  if (row->differing > 0 && !result->first_difference) result->first_difference = row;
  if (row->parts && !result->first_parting) result->first_parting = row;
  if (row->noise - c->most_noise > c->largest_growth) {
    result->largest_growth = row;
    c->largest_growth = row->noise - c->most_noise;
  }
  c->most_noise = fmax(c->most_noise, row->noise);
  return SATU_OK;
}

static satu_status compare_outputs(satu_comparison *c, satu_error *err) {
  satu_region *region = &c->recordings[0].region;
  const size_t count = satu_session_output_count(c->sessions[0]);
  size_t *positions = SATU_TAKE(region, size_t, count);
  if (!positions) return satu_no_memory(err);
  SATU_TRY(satu_match_tensors(c->sessions[0], c->sessions[1], NULL, positions, err));
  for (size_t i = 0; i < count; i++) {
    satu_recorded first, second;
    SATU_TRY(satu_record_tensor(satu_session_output(c->sessions[0], i), region, &first, err));
    SATU_TRY(satu_record_tensor(satu_session_output(c->sessions[1], positions[i]), region, &second, err));
    first.partner = &second;
    SATU_TRY(compare_add_row(c, &first, (int)i, err));
  }
  return SATU_OK;
}

satu_status satu_comparison_run(satu_comparison *c, const satu_differences **differences, satu_error *err) {
  *differences = NULL;
  satu_recording *first = &c->recordings[0], *second = &c->recordings[1];
  for (int side = 0; side < 2; side++) {
    satu_recording_clear(&c->recordings[side]);
    const satu_status status = satu_session_run(c->sessions[side], err);
    if (status != SATU_OK)
      return c->options.names[side] ? satu_wrap(err, status, "%.500s: ", c->options.names[side]) : status;
  }
  c->result = (satu_differences){.tensor_counts = {first->count, second->count},
                                 .outputs_only = !c->watches,
                                 .truncated = first->full || second->full};
  c->most_noise = c->largest_growth = 0;
  satu_recordings_pair(first, second, !c->options.two_models);
  for (size_t i = 0; i < first->count; i++)
    if (first->list[i].partner) SATU_TRY(compare_add_row(c, &first->list[i], -1, err));
  SATU_TRY(compare_outputs(c, err));
  *differences = &c->result;
  return SATU_OK;
}

static satu_status compare_set_up(satu_comparison *c, const satu_comparison_options *options, satu_error *err) {
  SATU_TRY(satu_copy_options(&c->options, sizeof c->options, options, err));
  c->tolerance = c->options.tolerance ? *c->options.tolerance : NAN;
  if (c->options.tolerance && !(c->tolerance >= 0))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the tolerance must be 0 or more, not %g", c->tolerance);
  if (c->sessions[0] == c->sessions[1]) return satu_fail(err, SATU_INVALID_ARGUMENT, "the two sessions are one");
  c->watches = c->sessions[0]->model->runner == &satu_step_runner && c->sessions[1]->model->runner == &satu_step_runner;
  for (int side = 0; side < 2 && c->watches; side++)
    SATU_TRY(satu_session_watch(c->sessions[side], satu_recording_add, &c->recordings[side],
                                c->options.all || c->options.two_models, err));
  return SATU_OK;
}

satu_status satu_comparison_create(satu_session *first, satu_session *second, const satu_comparison_options *options,
                                   satu_comparison **comparison, satu_error *err) {
  satu_comparison *c = *comparison = satu_allocate_zeroed(sizeof *c);
  if (!c) return satu_no_memory(err);
  c->sessions[0] = first;
  c->sessions[1] = second;
  const satu_status status = compare_set_up(c, options, err);
  if (status == SATU_OK) return SATU_OK;
  satu_comparison_destroy(c);
  *comparison = NULL;
  return status;
}

void satu_comparison_destroy(satu_comparison *c) {
  for (int side = 0; c && side < 2; side++) {
    if (c->watches) (void)satu_session_watch(c->sessions[side], NULL, NULL, false, NULL);
    satu_region_free(&c->recordings[side].region);
  }
  satu_free(c);
}
