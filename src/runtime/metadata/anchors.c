// MediaPipe's description of a detector that ends before decoding: a FlatBuffer with its anchors and their use.
#include <math.h>

#include "runtime/metadata/parts.h"

// Field slots. Two tables of one field each lie between the root and the list of anchors.
enum { ANCHORS_OPTIONS = 1, ANCHORS_DECODING };
enum { ANCHORS_FIXED = 0, ANCHORS_LIST = 0 };
enum { ANCHORS_CLASSES = 0, ANCHORS_KEYPOINTS = 4, ANCHORS_SCALES = 6, ANCHORS_EXPONENTIAL = 10, ANCHORS_SIGMOID };

// An anchor and the scales both have x, y, width and height in four slots in a row.
static satu_anchor anchors_read_four(satu_table table, int first) {
  return (satu_anchor){.x = satu_field_f32(table, first, 0),
                       .y = satu_field_f32(table, first + 1, 0),
                       .width = satu_field_f32(table, first + 2, 0),
                       .height = satu_field_f32(table, first + 3, 0)};
}

static satu_status anchors_read_head(satu_table root, satu_region *region, satu_head_metadata *head, satu_error *err) {
  const satu_table decoding = satu_field_table(root, ANCHORS_DECODING);
  const satu_table fixed = satu_field_table(satu_field_table(root, ANCHORS_OPTIONS), ANCHORS_FIXED);
  const satu_tables list = satu_field_tables(fixed, ANCHORS_LIST);
  const satu_anchor scales = anchors_read_four(decoding, ANCHORS_SCALES);
  if (list.offsets.count == 0 ||
      !(isnormal(scales.x) && isnormal(scales.y) && isnormal(scales.width) && isnormal(scales.height))) {
    head->missing = "the detector's metadata lacks its anchors, or the scales of its boxes";
    return SATU_OK;
  }
  satu_anchor *anchors = SATU_TAKE(region, satu_anchor, list.offsets.count);
  if (!anchors) return satu_no_memory(err);
  for (size_t i = 0; i < list.offsets.count; i++) anchors[i] = anchors_read_four(satu_tables_at(list, i), 0);
  const bool keypoints = satu_field_i32(decoding, ANCHORS_KEYPOINTS, 0) > 0;
  *head = (satu_head_metadata){.form = SATU_HEAD_ANCHORED,
                               .missing = keypoints ? "the model's keypoints are not decoded, only its boxes" : NULL,
                               .overlap = 0.3, // As in MediaPipe's object detector.
                               .across_classes = true,
                               .anchors = anchors,
                               .anchor_count = list.offsets.count,
                               .scales = scales,
                               .logarithmic = satu_field_bool(decoding, ANCHORS_EXPONENTIAL, false),
                               .logits = satu_field_bool(decoding, ANCHORS_SIGMOID, false)};
  return SATU_OK;
}

static bool anchors_is_named(const satu_port_metadata *port, const char *name) {
  return port->name && strcmp(port->name, name) == 0;
}

satu_status satu_read_anchors(satu_vector entry, satu_file_metadata *metadata, satu_error *err) {
  if (metadata->about.output_count != 2) return SATU_OK; // A detector that decodes its own boxes has four.
  satu_reader reader = {.data = entry.data, .size = entry.count};
  const satu_table root = satu_root_table(&reader);
  satu_head_metadata *head = SATU_TAKE(metadata->region, satu_head_metadata, 1);
  if (!head) return satu_no_memory(err);
  SATU_TRY(anchors_read_head(root, metadata->region, head, err));
  const int32_t classes = satu_field_i32(satu_field_table(root, ANCHORS_DECODING), ANCHORS_CLASSES, 0);
  if (reader.broken || classes < 0) return satu_fail(err, SATU_INVALID_MODEL, "it is cut or corrupt");

  const bool swapped =
      anchors_is_named(&metadata->outputs[0], "score") || anchors_is_named(&metadata->outputs[1], "location");
  satu_port_metadata *boxes = &metadata->outputs[swapped], *scores = &metadata->outputs[!swapped];
  boxes->role = SATU_PORT_RAW_BOXES;
  boxes->head = head;
  scores->role = SATU_PORT_RAW_SCORES;
  scores->class_count = (size_t)classes;
  return SATU_OK;
}
