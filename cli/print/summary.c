#include "print/summary.h"

#include <math.h>

enum { SUMMARY_TOP_CLASSES = 5, SUMMARY_ROWS = 10, SUMMARY_VALUES = 8, SUMMARY_STRING_BYTES = 200 };

typedef struct {
  double minimum, maximum, mean; // Of the values that are not NaN.
  size_t nan_count;
} summary_range;

typedef struct {
  size_t row, index;
  double score;
} summary_class;

// The best classes of a single row, or with labels the best class of each of the first rows.
typedef struct {
  summary_class list[SUMMARY_ROWS];
  size_t count, rows;
  bool labelled;
} summary_top;

static bool summary_has_range(const cli_array *array) {
  return cli_is_real_number(array->type) && cli_elements(array) > 0;
}

size_t cli_class_count(const cli_array *array) {
  if (!summary_has_range(array) || array->type == SATU_BOOL) return 0;
  for (int axis = array->rank - 1; axis >= 0; axis--)
    if (array->dim[axis] > 1) return (size_t)array->dim[axis];
  return 1;
}

static summary_range summary_range_of(const cli_array *numbers) {
  summary_range range = {.minimum = NAN, .maximum = NAN, .mean = 0, .nan_count = 0};
  const size_t count = cli_elements(numbers);
  for (size_t i = 0; i < count; i++) {
    const double value = cli_array_number(numbers, i);
    range.minimum = fmin(range.minimum, value);
    range.maximum = fmax(range.maximum, value);
    range.mean += isnan(value) ? 0 : value;
    range.nan_count += isnan(value) != 0;
  }
  range.mean = range.nan_count < count ? range.mean / (double)(count - range.nan_count) : NAN;
  return range;
}

// Appends the row's best `wanted` classes. A tie goes to the lower index, and NaN is never among them.
static void summary_rank_row(const cli_array *numbers, size_t row, size_t classes, size_t wanted, summary_top *top) {
  summary_class *best = top->list + top->count;
  size_t kept = 0;
  for (size_t index = 0; index < classes; index++) {
    const double score = cli_array_number(numbers, row * classes + index);
    if (isnan(score) || (kept == wanted && score <= best[kept - 1].score)) continue;
    size_t at = kept < wanted ? kept++ : kept - 1;
    for (; at > 0 && score > best[at - 1].score; at--) best[at] = best[at - 1];
    best[at] = (summary_class){.row = row, .index = index, .score = score};
  }
  top->count += kept;
}

static summary_top summary_top_of(const cli_summary *summary) {
  const size_t classes = cli_class_count(summary->numbers);
  if (classes == 0 || summary->unranked) return (summary_top){0};
  summary_top top = {.rows = cli_elements(summary->numbers) / classes, .labelled = classes == summary->labels.count};
  if (top.rows == 1 && (top.labelled || (classes > 1 && satu_tensor_holds_reals(summary->tensor))))
    summary_rank_row(summary->numbers, 0, classes, SUMMARY_TOP_CLASSES, &top);
  else if (top.labelled)
    for (size_t row = 0; row < top.rows && row < SUMMARY_ROWS; row++)
      summary_rank_row(summary->numbers, row, classes, 1, &top);
  return top;
}

// Integers are printed in full, which a double cannot do for all of them.
static cli_text summary_number_text(const cli_array *numbers, size_t index, int digits) {
  const satu_type type = numbers->type;
  cli_text result;
  if (type == SATU_UINT64)
    (void)snprintf(result.text, sizeof result.text, "%llu", (unsigned long long)cli_read_i64(numbers->data, index));
  else if (type == SATU_INT64 || type == SATU_INT32 || type == SATU_UINT32)
    (void)snprintf(result.text, sizeof result.text, "%lld", (long long)cli_integer_at(numbers, index));
  else
    (void)snprintf(result.text, sizeof result.text, "%.*g", digits, cli_array_number(numbers, index));
  return result;
}

static void summary_print_value(const cli_array *numbers, size_t index) {
  if (numbers->type == SATU_STRING) {
    const cli_string string = ((const cli_string *)numbers->data)[index];
    putchar('"');
    cli_print_string(stdout, (cli_string){string.data, cli_min_size(string.size, SUMMARY_STRING_BYTES)});
    printf(string.size > SUMMARY_STRING_BYTES ? "...\"" : "\"");
    return;
  }
  printf("%s", summary_number_text(numbers, index, 6).text);
  if (numbers->type == SATU_COMPLEX64) printf("%+gi", cli_read_f32(numbers->data, 2 * index + 1));
  if (numbers->type == SATU_COMPLEX128) printf("%+gi", cli_read_f64(numbers->data, 2 * index + 1));
}

static void summary_print_values(const cli_array *numbers) {
  const size_t count = cli_elements(numbers);
  if (count == 0) return;
  printf("  values");
  for (size_t i = 0; i < count && i < SUMMARY_VALUES; i++) {
    putchar(' ');
    summary_print_value(numbers, i);
  }
  puts(count > SUMMARY_VALUES ? " ..." : "");
}

void cli_summary_print(const cli_summary *summary, size_t index) {
  printf("output %zu ", index);
  cli_print_tensor(satu_tensor_name(summary->tensor), satu_tensor_alias(summary->tensor), summary->array, NULL, 0);
  puts(summary->numbers->type != summary->array->type ? ", shown as real values" : "");

  const summary_top top = summary_top_of(summary);
  if (!top.labelled || top.count == 0) summary_print_values(summary->numbers);
  if (summary_has_range(summary->numbers)) {
    const summary_range range = summary_range_of(summary->numbers);
    if (!top.labelled && cli_elements(summary->numbers) > SUMMARY_VALUES)
      printf("  minimum %g, maximum %g, mean %g\n", range.minimum, range.maximum, range.mean);
    if (range.nan_count > 0) printf("  %zu NaN\n", range.nan_count);
  }
  for (const summary_class *entry = top.list; entry < top.list + top.count; entry++) {
    if (top.rows > 1) printf("  row %zu:", entry->row);
    printf("  %10.4g  ", entry->score);
    if (top.labelled) cli_print_text(summary->labels.names[entry->index]);
    printf(top.labelled ? " (class %zu)\n" : "class %zu\n", entry->index);
  }
  if (top.labelled && top.rows > SUMMARY_ROWS) printf("  and %zu more rows\n", top.rows - SUMMARY_ROWS);
}

static void summary_add_values(const cli_array *numbers, cJSON *output) {
  if (cli_is_complex(numbers->type)) return;
  cJSON *values = cJSON_AddArrayToObject(output, "first_values");
  for (size_t i = 0; i < cli_elements(numbers) && i < SUMMARY_VALUES; i++) {
    if (numbers->type == SATU_STRING)
      cJSON_AddItemToArray(values, cli_json_string(((const cli_string *)numbers->data)[i]));
    else if (isfinite(cli_array_number(numbers, i)))
      cJSON_AddItemToArray(values, cJSON_CreateRaw(summary_number_text(numbers, i, 9).text));
    else
      cJSON_AddItemToArray(values, cJSON_CreateNull());
  }
}

void cli_summary_append(const cli_summary *summary, cJSON *outputs) {
  cJSON *output = cli_json_append_tensor(outputs, satu_tensor_name(summary->tensor), satu_tensor_alias(summary->tensor),
                                         summary->array, NULL);
  summary_add_values(summary->numbers, output);
  if (summary_has_range(summary->numbers)) {
    const summary_range range = summary_range_of(summary->numbers);
    cJSON_AddNumberToObject(output, "minimum", range.minimum);
    cJSON_AddNumberToObject(output, "maximum", range.maximum);
    cJSON_AddNumberToObject(output, "mean", range.mean);
    cJSON_AddNumberToObject(output, "nan_count", (double)range.nan_count);
  }
  const summary_top top = summary_top_of(summary);
  cJSON *classes = cJSON_AddArrayToObject(output, "top");
  for (const summary_class *entry = top.list; entry < top.list + top.count; entry++) {
    cJSON *item = cli_json_append_object(classes);
    if (top.rows > 1) cJSON_AddNumberToObject(item, "row", (double)entry->row);
    cJSON_AddNumberToObject(item, "index", (double)entry->index);
    if (top.labelled) cli_json_add_text(item, "label", summary->labels.names[entry->index]);
    cJSON_AddNumberToObject(item, "score", entry->score);
  }
}
