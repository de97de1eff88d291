// minmax.bin: a header, then for each run two counts, the ranges of its operators and those of its inputs.
#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "session.h"

enum { RANGES_MAGIC = 0x4F4D4D44, RANGES_VERSION = 1 };

typedef struct {
  uint32_t model, subgraph, index;
  float min, max;
} range_record;

// One run's records: first those of its inputs, then one for each operator that has run.
struct onert_ranges {
  range_record *records;
  size_t input_count, count, capacity;
  bool incomplete; // Memory ran out.
};

// ---- Recording ----

// Widens the record from `first` on that has this subgraph and index, or adds one.
static void ranges_note(struct onert_ranges *ranges, size_t first, uint32_t subgraph, uint32_t index,
                        const satu_tensor *tensor, const float *values) {
  if (satu_tensor_type(tensor) != SATU_FLOAT32 || satu_tensor_elements(tensor) == 0) return;
  size_t at = first;
  while (at < ranges->count && (ranges->records[at].subgraph != subgraph || ranges->records[at].index != index)) at++;
  if (at == ranges->capacity) {
    range_record *records = realloc(ranges->records, (2 * at + 64) * sizeof *records);
    ranges->incomplete |= !records;
    if (!records) return;
    ranges->records = records;
    ranges->capacity = 2 * at + 64;
  }
  range_record *record = &ranges->records[at];
  if (at == ranges->count) *record = (range_record){0, subgraph, index, INFINITY, -INFINITY};
  ranges->count += at == ranges->count;
  for (int64_t i = 0, count = satu_tensor_elements(tensor); i < count; i++) {
    if (values[i] < record->min) record->min = values[i];
    if (values[i] > record->max) record->max = values[i];
  }
}

static satu_status ranges_watch(void *context, const satu_watched *watched, satu_error *error) {
  struct onert_ranges *ranges = context;
  if (watched->operator_index >= 0)
    ranges_note(ranges, ranges->input_count, (uint32_t)watched->subgraph, (uint32_t)watched->operator_index,
                watched->tensor, watched->data);
  return SATU_OK;
}

void onert_begin_ranges(nnfw_session *session) {
  struct onert_ranges *ranges = session->ranges;
  if (!ranges) return;
  *ranges = (struct onert_ranges){ranges->records, .capacity = ranges->capacity};
  const size_t graph = satu_outline_get_entry(session->outline, (size_t)(session->entry - session->entries))->graph;
  for (size_t i = 0; i < session->entry->inputs.count; i++) {
    satu_tensor *input = session->entry->inputs.ports[i].live;
    ranges_note(ranges, 0, (uint32_t)graph, (uint32_t)i, input, satu_tensor_data(input));
  }
  ranges->input_count = ranges->count;
}

static bool ranges_put(FILE *file, const void *data, size_t size) {
  return size == 0 || fwrite(data, size, 1, file) == 1;
}

// The header's count of runs goes up last, so it never promises more than the file has.
static bool ranges_append(FILE *file, const struct onert_ranges *ranges, uint32_t header[3]) {
  const size_t inputs = ranges->input_count, operators = ranges->count - inputs;
  const uint32_t counts[2] = {(uint32_t)operators, (uint32_t)inputs};
  if (fseek(file, 0, SEEK_END) != 0 || (header[2] == 0 && fseek(file, 3 * sizeof *header, SEEK_SET) != 0)) return false;
  header[2]++;
  return ranges_put(file, counts, sizeof counts) &&
         (operators == 0 || ranges_put(file, ranges->records + inputs, operators * sizeof(range_record))) &&
         ranges_put(file, ranges->records, inputs * sizeof(range_record)) && fseek(file, 0, SEEK_SET) == 0 &&
         ranges_put(file, header, 3 * sizeof *header);
}

NNFW_STATUS onert_save_ranges(nnfw_session *session) {
  if (!session->ranges) return NNFW_STATUS_NO_ERROR;
  ONERT_REQUIRE_MEMORY(!session->ranges->incomplete, session);
  const onert_path path = onert_in_workspace(session, "minmax.bin");
  uint32_t header[3] = {0};
  FILE *file = fopen(path.text, "r+b");
  if (!file || fread(header, sizeof header, 1, file) != 1 || header[0] != RANGES_MAGIC || header[1] != RANGES_VERSION) {
    file = file ? freopen(path.text, "wb", file) : fopen(path.text, "wb");
    memcpy(header, (uint32_t[]){RANGES_MAGIC, RANGES_VERSION, 0}, sizeof header);
  }
  const bool written = file && ranges_append(file, session->ranges, header);
  const bool closed = file && fclose(file) == 0;
  ONERT_REQUIRE(written && closed, session, "cannot write %s: %s", path.text, strerror(errno));
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_odc_delete_minmax_file(nnfw_session *session) {
  ONERT_ENTER(session, ONERT_ANY ^ ONERT_RUNNING);
  const onert_path path = onert_in_workspace(session, "minmax.bin");
  ONERT_REQUIRE(remove(path.text) == 0, session, "cannot remove %s: %s", path.text, strerror(errno));
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS onert_start_ranges(nnfw_session *session) {
  if (session->ranges) return NNFW_STATUS_NO_ERROR;
  struct onert_ranges *ranges = calloc(1, sizeof *ranges);
  ONERT_REQUIRE_MEMORY(ranges, session);
  const satu_status status = satu_session_watch(session->runner, ranges_watch, ranges, true, &session->error);
  if (status == SATU_OK)
    session->ranges = ranges;
  else
    free(ranges);
  return onert_check(session, status);
}

void onert_stop_ranges(nnfw_session *session) {
  if (!session->ranges) return;
    satu_session_watch(session->runner, NULL, NULL, false, NULL);
    free(session->ranges->records);
    free(session->ranges);
    session->ranges = NULL;
  }

// ---- Reading ----

static int ranges_compare_places(const satu_recorded_range *a, const satu_recorded_range *b) {
  if (a->input != b->input) return a->input ? 1 : -1;
  if (a->subgraph != b->subgraph) return a->subgraph < b->subgraph ? -1 : 1;
  return (a->index > b->index) - (a->index < b->index);
}

static int ranges_compare_lows(const void *left, const void *right) {
  const satu_recorded_range *a = left, *b = right;
  return ranges_compare_places(a, b) ? ranges_compare_places(a, b) : (a->low > b->low) - (a->low < b->low);
}

static int ranges_compare_highs(const void *left, const void *right) {
  const satu_recorded_range *a = left, *b = right;
  return (a->high < b->high) - (a->high > b->high);
}

// Leaves one range for each place: the 1st percentile of its runs' minima, and the 99th of their maxima.
static void ranges_sum_up(onert_range_list *list) {
  satu_recorded_range *end = list->ranges + list->count;
  qsort(list->ranges, list->count, sizeof *list->ranges, ranges_compare_lows);
  list->count = 0;
  for (satu_recorded_range *first = list->ranges, *next = first; first < end; first = next) {
    while (next < end && ranges_compare_places(first, next) == 0) next++;
    const size_t runs = (size_t)(next - first), at = (runs - 1) / 100, after = at + (runs > 1);
    const float share = (float)((runs - 1) % 100) / 100, low = first[at].low + share * (first[after].low - first[at].low);
    qsort(first, runs, sizeof *first, ranges_compare_highs);
    const float high = first[at].high + share * (first[after].high - first[at].high);
    list->ranges[list->count++] = (satu_recorded_range){
        .subgraph = first->subgraph, .index = first->index, .input = first->input, .low = low, .high = high};
  }
}

// `list` has room for as many records as the file could hold.
static bool ranges_read_runs(FILE *file, onert_range_list *list) {
  uint32_t header[3], counts[2];
  if (fread(header, sizeof header, 1, file) != 1 || header[0] != RANGES_MAGIC || header[1] != RANGES_VERSION) return false;
  for (; list->runs < header[2]; list->runs++) {
    if (fread(counts, sizeof counts, 1, file) != 1) return false;
    for (uint64_t i = 0; i < (uint64_t)counts[0] + counts[1]; i++) {
      range_record r;
      if (list->count == list->capacity || fread(&r, sizeof r, 1, file) != 1) return false;
      if (r.model == 0 && r.min <= r.max)
        list->ranges[list->count++] = (satu_recorded_range){
            .subgraph = (int)r.subgraph, .index = (int)r.index, .input = i >= counts[0], .low = r.min, .high = r.max};
    }
  }
  return list->count > 0;
}

NNFW_STATUS onert_read_ranges(nnfw_session *session, onert_range_list *list) {
  const onert_path path = onert_in_workspace(session, "minmax.bin");
  FILE *file = fopen(path.text, "rb");
  ONERT_REQUIRE(file, session, "cannot read %s, which runs with MINMAX_DUMP write: %s", path.text, strerror(errno));
  const long size = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
  *list = (onert_range_list){.capacity = (size_t)(size > 0 ? size : 0) / sizeof(range_record)};
  list->ranges = calloc(list->capacity + 1, sizeof *list->ranges);
  const bool whole = list->ranges && fseek(file, 0, SEEK_SET) == 0 && ranges_read_runs(file, list);
  (void)fclose(file);
  ONERT_REQUIRE_MEMORY(list->ranges, session);
  ONERT_REQUIRE(whole, session, "%s is cut, empty, or of another version", path.text);
  ranges_sum_up(list);
  return NNFW_STATUS_NO_ERROR;
}
