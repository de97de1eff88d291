#include "findings.h"

#include <math.h>
#include <stdlib.h>

#include "print/metadata.h"
#include "satu/image.h"

enum { FINDINGS_MAX_CLASSES = SATU_MAX_LABELS, FINDINGS_SHOWN_SEGMENTS = 10 };

static satu_status findings_class(double value, size_t output, size_t *index, satu_error *err) {
  if (!(value >= 0 && value < FINDINGS_MAX_CLASSES))
    return cli_fail(err, SATU_BAD_DATA, "output %zu should hold classes, but has the value %g", output, value);
  *index = (size_t)lround(value);
  return SATU_OK;
}

// A list that is off by one would give every class a wrong name. Detectors leave the background out of their classes.
static satu_status findings_choose_labels(cli_job *job, const cli_findings_source *source, size_t output,
                                          size_t classes, cli_findings *findings, satu_error *err) {
  const bool detector = findings->kind == CLI_FOUND_BOXES;
  if (!source->labels->path) {
    findings->labels = cli_output_labels(job, output, detector ? 0 : classes);
    return SATU_OK;
  }
  CLI_TRY(cli_labels_for(source->labels, classes, detector, &findings->labels, err));
  const satu_labels given = findings->labels;
  if (classes == 0 || given.count == classes || source->labels->contents->numbered.count > 0) return SATU_OK;
  if (!detector || given.count != classes + 1)
    return cli_fail(err, SATU_INVALID_ARGUMENT, "--labels has %zu labels, but output %zu has %zu classes", given.count,
                    output, classes);
  findings->labels = (satu_labels){given.names + 1, classes};
  cli_print_message("took the first label for the background, since there is one more than classes");
  return SATU_OK;
}

// ---- Boxes ----

// The first output that has the role, or else the number of outputs.
static size_t findings_find_role(cli_job *job, const cli_findings_source *source, satu_port_role role) {
  size_t output = 0;
  while (output < source->output_count && cli_output_metadata(job, output)->role != role) output++;
  return output;
}

static satu_status findings_read_boxes(cli_job *job, const cli_findings_source *source, cli_findings *findings,
                                       satu_error *err) {
  const size_t raw = findings_find_role(job, source, SATU_PORT_RAW_BOXES);
  const satu_head_metadata *head = cli_output_metadata(job, raw)->head;
  size_t classes = findings_find_role(job, source, head ? SATU_PORT_RAW_SCORES : SATU_PORT_BOX_CLASSES);
  if (classes == source->output_count) classes = raw;
  const cli_input *picture = findings->picture;
  const satu_detection_options options = {.size = sizeof options,
                                          .metadata = cli_metadata_of(job),
                                          .threshold = source->threshold,
                                          .transform = picture ? &picture->transform : NULL,
                                          .width = picture ? picture->picture.width : 0,
                                          .height = picture ? picture->picture.height : 0,
                                          .overlap = source->overlap};
  size_t count;
  const satu_status status = satu_read_detections(job->session, &options, NULL, 0, &count, err);
  if (status == SATU_UNSUPPORTED) {
    findings->why_no_boxes = *err;
    if (head && !source->guess) cli_print_message(err->text);
    return SATU_OK;
  }
  CLI_TRY(status);
  findings->detections = CLI_TAKE(&job->region, satu_detection, count);
  if (!findings->detections) return cli_no_memory(err);
  CLI_TRY(satu_read_detections(job->session, &options, findings->detections, count, &findings->count, err));
  if (head && head->missing) cli_print_message(head->missing);
  findings->kind = CLI_FOUND_BOXES;
  return findings_choose_labels(job, source, classes, cli_output_metadata(job, classes)->class_count, findings, err);
}

// ---- Maps ----

typedef struct {
  size_t width, height;
  size_t channels, pixel_stride, channel_stride; // No channels: the values are classes.
} findings_form;

static bool findings_form_of(const cli_array *array, bool holds_classes, bool planar, findings_form *form) {
  if (array->rank < 3 || array->rank > 4 || array->dim[0] != 1 || array->type == SATU_STRING) return false;
  const int height_axis = array->rank == 4 && (holds_classes ? array->dim[1] == 1 : planar) ? 2 : 1;
  const size_t height = (size_t)array->dim[height_axis], width = (size_t)array->dim[height_axis + 1];
  if (width < 2 || height < 2) return false;
  const size_t channels = cli_elements(array) / (width * height);
  *form = (findings_form){.width = width,
                          .height = height,
                          .channels = holds_classes ? 0 : channels,
                          .pixel_stride = height_axis == 2 ? 1 : channels,
                          .channel_stride = height_axis == 2 ? width * height : 1};
  return holds_classes ? channels == 1 : channels > 0;
}

// Whether the two have the same proportions, to within one place of the map.
static bool findings_covers_input(const findings_form *form, const satu_image_shape *input) {
  const double across = (double)input->width / (double)form->width, down = (double)input->height / (double)form->height;
  return fabs((double)input->height / across - (double)form->height) <= 1 ||
         fabs((double)input->width / down - (double)form->width) <= 1;
}

// A detector's raw head also has three or four axes. It is a list of boxes, whose shape is unlike the input's, or a
// grid that is at least 4 times coarser, and at that stride never the model's only output. A segmentation that is as
// coarse is known by --labels, which then has a name for each channel.
static bool findings_looks_like_map(const cli_findings_source *source, const cli_input *picture,
                                    const findings_form *form) {
  satu_image_shape input;
  const satu_image_layout layout = picture->planar ? SATU_LAYOUT_CHANNELS_FIRST : SATU_LAYOUT_CHANNELS_LAST;
  if (satu_image_shape_of(picture->tensor, layout, &input, NULL) != SATU_OK || !findings_covers_input(form, &input))
    return false;
  const size_t stride = source->output_count == 1 ? 4 : 2;
  if (form->channels == 0 || (form->width >= input.width / stride && form->width <= input.width)) return true;
  satu_labels labels;
  return source->labels->path && cli_labels_for(source->labels, form->channels, false, &labels, NULL) == SATU_OK &&
         labels.count == form->channels;
}

static bool findings_find_map(cli_job *job, const cli_findings_source *source, cli_findings *findings,
                              findings_form *form) {
  const cli_input *picture = findings->picture;
  const bool planar = picture && picture->planar;
  for (size_t i = 0; i < source->output_count; i++) {
    const satu_port_role role = cli_output_metadata(job, i)->role;
    findings->map_output = i;
    if ((role == SATU_PORT_CLASS_MAP || role == SATU_PORT_SCORE_MAP) &&
        findings_form_of(&source->outputs[i], role == SATU_PORT_CLASS_MAP, planar, form))
      return true;
  }
  // Converters may change the layout of the input and leave that of the output, so the other one is tried too.
  for (int other = 0; source->guess && picture && other < 2; other++)
    for (size_t i = 0; i < source->output_count; i++) {
      if (cli_output_metadata(job, i)->role == SATU_PORT_RAW_BOXES) return false;
      const cli_array *array = &source->outputs[i];
      findings->map_output = i;
      if (findings_form_of(array, array->type != SATU_FLOAT32, planar != other, form) &&
          findings_looks_like_map(source, picture, form))
        return true;
    }
  return false;
}

// A single channel is a probability, or if it leaves 0 to 1, a logit.
static void findings_split_mask(const cli_array *array, cli_findings *findings) {
  const size_t count = cli_elements(array);
  double middle = 0.5;
  for (size_t i = 0; i < count; i++)
    if (fabs(cli_array_number(array, i) - 0.5) > 0.51) middle = 0;
  for (size_t i = 0; i < count; i++) findings->map[i] = cli_array_number(array, i) > middle;
}

static satu_status findings_fill_map(const cli_array *array, const findings_form *form, cli_findings *findings,
                                     satu_error *err) {
  if (form->channels == 1) findings_split_mask(array, findings);
  for (size_t i = 0; form->channels != 1 && i < form->width * form->height; i++) {
    size_t best = 0;
    double highest = -INFINITY;
    for (size_t c = 0; c < form->channels; c++) {
      const double score = cli_array_number(array, i * form->pixel_stride + c * form->channel_stride);
      if (score > highest) best = c;
      highest = fmax(highest, score);
    }
    if (form->channels == 0) CLI_TRY(findings_class(cli_array_number(array, i), findings->map_output, &best, err));
    findings->map[i] = (uint32_t)best;
  }
  return SATU_OK;
}

static int findings_compare_segments(const void *a, const void *b) {
  const cli_segment *left = a, *right = b;
  if (left->share != right->share) return left->share < right->share ? 1 : -1;
  return left->index > right->index ? 1 : -1;
}

// A letterbox's bars do not count.
static bool findings_in_picture(const cli_findings *findings, size_t x, size_t y) {
  if (!findings->picture) return true;
  const satu_image_transform *back = &findings->picture->transform;
  const double across = back->x + ((double)x + 0.5) / (double)findings->width * back->width,
               down = back->y + ((double)y + 0.5) / (double)findings->height * back->height;
  return across >= 0 && across < (double)findings->picture->picture.width && down >= 0 &&
         down < (double)findings->picture->picture.height;
}

static satu_status findings_count_segments(cli_region *region, cli_findings *findings, satu_error *err) {
  size_t classes = 0, total = 0;
  for (size_t i = 0; i < findings->width * findings->height; i++) classes = cli_max_size(classes, findings->map[i] + 1);
  cli_segment *segments = findings->segments = CLI_TAKE(region, cli_segment, classes);
  if (!segments) return cli_no_memory(err);
  for (size_t y = 0; y < findings->height; y++)
    for (size_t x = 0; x < findings->width; x++) {
      if (!findings_in_picture(findings, x, y)) continue;
      segments[findings->map[y * findings->width + x]].share++;
      total++;
    }
  for (size_t i = 0; i < classes; i++)
    if (segments[i].share > 0) segments[findings->count++] = (cli_segment){i, segments[i].share / (double)total};
  qsort(segments, findings->count, sizeof *segments, findings_compare_segments);
  return SATU_OK;
}

static satu_status findings_read_map(cli_job *job, const cli_findings_source *source, cli_findings *findings,
                                     satu_error *err) {
  findings_form form;
  if (!findings_find_map(job, source, findings, &form)) return SATU_OK;
  const size_t output = findings->map_output;
  findings->kind = CLI_FOUND_MAP;
  findings->width = form.width;
  findings->height = form.height;
  findings->map = CLI_TAKE(&job->region, uint32_t, form.width * form.height);
  if (!findings->map) return cli_no_memory(err);
  CLI_TRY(findings_choose_labels(job, source, output,
                                 form.channels ? form.channels : cli_output_metadata(job, output)->class_count,
                                 findings, err));
  if (form.channels == 1) {
    const char *mask[] = {"background", findings->labels.count ? findings->labels.names[0] : "foreground"};
    findings->labels = (satu_labels){(const char **)cli_region_copy(&job->region, (void *)mask, sizeof mask), 2};
    if (!findings->labels.names) return cli_no_memory(err);
  }
  CLI_TRY(findings_fill_map(&source->outputs[output], &form, findings, err));
  return findings_count_segments(&job->region, findings, err);
}

satu_status cli_findings_read(cli_job *job, const cli_findings_source *source, cli_findings *findings,
                              satu_error *err) {
  *findings = (cli_findings){.threshold = source->threshold};
  for (size_t i = 0; i < source->inputs->count && !findings->picture; i++)
    if (source->inputs->list[i].picture.pixels) findings->picture = &source->inputs->list[i];
  CLI_TRY(findings_read_boxes(job, source, findings, err));
  return findings->kind == CLI_FOUND_NOTHING ? findings_read_map(job, source, findings, err) : SATU_OK;
}

// ---- Showing them ----

const char *cli_findings_name(const cli_findings *findings, size_t index, cli_text *room) {
  const char *label = cli_label(findings->labels, index);
  (void)snprintf(room->text, sizeof room->text, "class %zu", index);
  return label ? label : room->text;
}

static void findings_print_class(const cli_findings *findings, size_t index) {
  cli_text room;
  const char *name = cli_findings_name(findings, index, &room);
  cli_print_text(name);
  if (name != room.text) printf(" (class %zu)", index);
}

void cli_findings_print(const cli_findings *findings) {
  if (findings->kind == CLI_FOUND_BOXES)
    printf("%zu detection%s with a score of %g or more\n", findings->count, findings->count == 1 ? "" : "s",
           findings->threshold);
  for (size_t i = 0; findings->kind == CLI_FOUND_BOXES && i < findings->count; i++) {
    const satu_detection *box = &findings->detections[i];
    const int decimals = findings->picture ? 0 : 3;
    printf("  %10.4g  ", box->score);
    findings_print_class(findings, box->class_index);
    printf(" from (%.*f, %.*f) to (%.*f, %.*f)\n", decimals, box->left, decimals, box->top, decimals, box->right,
           decimals, box->bottom);
  }
  if (findings->kind != CLI_FOUND_MAP) return;
  printf("share of each class in output %zu\n", findings->map_output);
  for (size_t i = 0; i < findings->count && i < FINDINGS_SHOWN_SEGMENTS; i++) {
    printf("  %9.1f%%  ", 100 * findings->segments[i].share);
    findings_print_class(findings, findings->segments[i].index);
    putchar('\n');
  }
  if (findings->count > FINDINGS_SHOWN_SEGMENTS) printf("  and %zu more\n", findings->count - FINDINGS_SHOWN_SEGMENTS);
}

void cli_findings_add(const cli_findings *findings, cJSON *document) {
  if (findings->kind == CLI_FOUND_NOTHING) return;
  const bool boxes = findings->kind == CLI_FOUND_BOXES;
  cJSON *list = cJSON_AddArrayToObject(document, boxes ? "detections" : "segments");
  for (size_t i = 0; i < findings->count; i++) {
    cJSON *item = cli_json_append_object(list);
    const size_t index = boxes ? findings->detections[i].class_index : findings->segments[i].index;
    cJSON_AddNumberToObject(item, "index", (double)index);
    cli_json_add_text(item, "label", cli_label(findings->labels, index));
    if (boxes) {
      const satu_detection *box = &findings->detections[i];
      cJSON_AddNumberToObject(item, "score", box->score);
      cJSON_AddItemToObject(item, "box",
                            cJSON_CreateDoubleArray((double[]){box->left, box->top, box->right, box->bottom}, 4));
    } else {
      cJSON_AddNumberToObject(item, "share", findings->segments[i].share);
    }
  }
}
