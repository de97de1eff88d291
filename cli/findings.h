// What a detector or a segmentation model found: its outputs, read by their roles.
#ifndef SATU_CLI_FINDINGS_H
#define SATU_CLI_FINDINGS_H

#include "io/inputs.h"
#include "io/labels.h"

typedef struct {
  size_t index;
  double share;
} cli_segment;

typedef enum { CLI_FOUND_NOTHING, CLI_FOUND_BOXES, CLI_FOUND_MAP } cli_findings_kind;

typedef struct {
  cli_findings_kind kind;
  const cli_input *picture; // The first input that was one, or NULL.
  satu_labels labels;
  double threshold;
  satu_detection *detections; // In the picture's pixels, or without one as fractions of the input.
  cli_segment *segments;      // The largest first.
  size_t count;               // Of either.
  uint32_t *map;              // The class at each of width by height places.
  size_t width, height, map_output;
  satu_error why_no_boxes; // For CLI_FOUND_NOTHING.
} cli_findings;

typedef struct {
  const cli_inputs *inputs;
  const cli_array *outputs; // As real values.
  size_t output_count;
  const cli_label_file *labels; // Used in place of the model's, if it has a path.
  double threshold, overlap;
  bool guess; // Take an output that lies over the picture like a map for one, though it has no role.
} cli_findings_source;

satu_status cli_findings_read(cli_job *job, const cli_findings_source *source, cli_findings *findings, satu_error *err);

// The label, or else "class 7".
const char *cli_findings_name(const cli_findings *findings, size_t index, cli_text *room);

void cli_findings_print(const cli_findings *findings);
void cli_findings_add(const cli_findings *findings, cJSON *document);

#endif
