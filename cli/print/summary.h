// What `satu run` says about one output.
#ifndef SATU_CLI_PRINT_SUMMARY_H
#define SATU_CLI_PRINT_SUMMARY_H

#include "io/array.h"
#include "io/labels.h"
#include "print/output.h"

typedef struct {
  const satu_tensor *tensor;
  const cli_array *array;   // As it is saved.
  const cli_array *numbers; // The same with quantized values as reals.
  satu_labels labels;
  bool unranked; // It is known to hold something other than the scores of classes.
} cli_summary;

// The size of the last axis that is not 1, along which a numeric output may score classes. 0 if it cannot.
size_t cli_class_count(const cli_array *array);

void cli_summary_print(const cli_summary *summary, size_t index);
void cli_summary_append(const cli_summary *summary, cJSON *outputs);

#endif
