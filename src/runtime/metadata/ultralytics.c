// The description that Ultralytics attaches to its exports: the task, the class names and the kind of head. The rest
// follows from how that library feeds its models and reads their outputs.
#include "runtime/metadata/parts.h"

#ifdef SATU_CORE_ONLY

satu_status satu_read_ultralytics(const satu_schema *schema, const satu_schema_subgraph *subgraph,
                                  satu_file_metadata *metadata, satu_error *err) {
  return SATU_OK;
}

#else

#include <stdlib.h>

#include "files/json.h"
#include "runtime/metadata/literal.h"

enum { ULTRALYTICS_MAX_BYTES = 4 << 20, ULTRALYTICS_MAX_SIDE = 1 << 14, ULTRALYTICS_BARS = 114 };

typedef struct {
  const satu_schema *schema;
  const satu_schema_subgraph *subgraph;
  satu_file_metadata *metadata;
  const char *file; // The attachment's name.
  const cJSON *root;
  satu_labels names;
  bool channels_last;
} ultralytics_reader;

static const cJSON *ultralytics_item(const ultralytics_reader *r, const char *key) {
  return cJSON_GetObjectItemCaseSensitive(r->root, key);
}

static bool ultralytics_says(const ultralytics_reader *r, const char *key, const char *value) {
  const char *text = cJSON_GetStringValue(ultralytics_item(r, key));
  return text && strcmp(text, value) == 0;
}

static satu_status ultralytics_copy(const ultralytics_reader *r, const char *text, const char **copy, satu_error *err) {
  if (*copy || !text) return SATU_OK;
  *copy = satu_region_text(r->metadata->region, text, strlen(text));
  return *copy ? SATU_OK : satu_no_memory(err);
}

static satu_status ultralytics_read_shape(const ultralytics_reader *r, bool output, size_t position,
                                          satu_operand *shape, satu_error *err) {
  const satu_graph *graph = r->metadata->graph;
  if (graph) {
    *shape = graph->values[(output ? graph->outputs : graph->inputs)[position].value].operand;
    return SATU_OK;
  }
  const satu_vector ports = output ? r->subgraph->outputs : r->subgraph->inputs;
  satu_schema_tensor tensor;
  SATU_TRY(satu_schema_read_tensor(r->schema, r->subgraph, (size_t)satu_read_i32(ports.data, position), &tensor, err));
  *shape = tensor.operand;
  return SATU_OK;
}

// They are a list, or a dictionary whose keys are the classes in any order.
static satu_status ultralytics_read_names(ultralytics_reader *r, satu_error *err) {
  const cJSON *list = ultralytics_item(r, "names");
  const size_t count = (size_t)cJSON_GetArraySize(list);
  const char **names = SATU_TAKE(r->metadata->region, const char *, count);
  if (!names) return satu_no_memory(err);
  size_t position = 0;
  for (const cJSON *item = list->child; item; item = item->next, position++) {
    char *end = NULL;
    const size_t index = item->string ? strtoul(item->string, &end, 10) : position;
    if ((end && (*end || end == item->string)) || index >= count || names[index] || !cJSON_IsString(item))
      return satu_fail(err, SATU_INVALID_MODEL, "its names are not one text for each class from 0 to %zu", count - 1);
    SATU_TRY(ultralytics_copy(r, item->valuestring, &names[index], err));
  }
  r->names = (satu_labels){names, count};
  return SATU_OK;
}

// `imgsz` is the height and the width, or one number for both. 0 if it is neither.
static size_t ultralytics_side(const ultralytics_reader *r, int axis) {
  const cJSON *size = ultralytics_item(r, "imgsz");
  const double side = cJSON_GetNumberValue(cJSON_IsArray(size) ? cJSON_GetArrayItem(size, axis) : size);
  return side >= 1 && side <= ULTRALYTICS_MAX_SIDE ? (size_t)side : 0;
}

static satu_status ultralytics_describe_input(ultralytics_reader *r, satu_error *err) {
  static const float mean = 0, std = 255;
  satu_operand shape;
  SATU_TRY(ultralytics_read_shape(r, false, 0, &shape, err));
  if (shape.rank != 4) return SATU_OK;
  const cJSON *channels = ultralytics_item(r, "channels");
  r->channels_last =
      !r->metadata->graph && (double)shape.dim[3] == (cJSON_IsNumber(channels) ? channels->valuedouble : 3);
  satu_port_metadata *port = r->metadata->inputs;
  port->role = SATU_PORT_PICTURE;
  if (port->picture) return SATU_OK; // What training recorded holds.

  const satu_picture_metadata picture = {.fit = ultralytics_says(r, "task", "classify")        ? SATU_FIT_CROP
                                                : ultralytics_says(r, "head", "RTDETRDecoder") ? SATU_FIT_STRETCH
                                                                                               : SATU_FIT_LETTERBOX,
                                         .layout =
                                             r->channels_last ? SATU_LAYOUT_CHANNELS_LAST : SATU_LAYOUT_CHANNELS_FIRST,
                                         .bars = {ULTRALYTICS_BARS, ULTRALYTICS_BARS, ULTRALYTICS_BARS},
                                         .width = ultralytics_side(r, 1),
                                         .height = ultralytics_side(r, 0)};
  port->picture = satu_region_copy(r->metadata->region, &picture, sizeof picture);
  if (!port->picture) return satu_no_memory(err);
  if (shape.type != SATU_FLOAT32 && shape.type != SATU_FLOAT16 && shape.quant.count == 0) {
    port->normalisation_count = 0; // Plain integers are pixels as they are.
  } else if (port->normalisation_count == 0) {
    port->mean = &mean;
    port->std = &std;
    port->normalisation_count = 1;
  }
  return SATU_OK;
}

static satu_head_metadata ultralytics_head(const ultralytics_reader *r, const satu_operand *shape) {
  if (ultralytics_says(r, "task", "obb"))
    return (satu_head_metadata){.missing = "the rotated boxes of an obb model are not decoded"};
  if (ultralytics_says(r, "head", "RTDETRDecoder"))
    return (satu_head_metadata){.missing = "the queries of an RTDETRDecoder head are not decoded"};
  const char *missing = ultralytics_says(r, "task", "segment") ? "the model's masks are not decoded, only its boxes"
                        : ultralytics_says(r, "task", "pose")  ? "the model's keypoints are not decoded, only its boxes"
                                                               : NULL;
  const int64_t values = 4 + (int64_t)r->names.count;
  const bool raw = missing ? shape->dim[1] > values : shape->dim[1] == values;
  // Older exports of end-to-end models do not say so.
  if (cJSON_IsTrue(ultralytics_item(r, "end2end")) ||
      cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(ultralytics_item(r, "args"), "nms")) ||
      (!raw && shape->dim[2] == 6))
    return (satu_head_metadata){.form = SATU_HEAD_END_TO_END, .missing = missing, .in_pixels = !r->channels_last};
  if (raw)
    return (satu_head_metadata){
        .form = SATU_HEAD_YOLO, .missing = missing, .overlap = 0.7, .in_pixels = r->metadata->graph};
  return (satu_head_metadata){.missing = "the output does not have the shape [1, 4 + classes, anchors] of a YOLO head "
                                         "for the classes that the model names"};
}

static satu_port_role ultralytics_role(const ultralytics_reader *r, const satu_operand *shape) {
  static const struct {
    const char *task;
    int rank;
    satu_port_role role;
  } outputs[] = {{"classify", 2, SATU_PORT_CLASS_SCORES}, {"detect", 3, SATU_PORT_RAW_BOXES},
                 {"segment", 3, SATU_PORT_RAW_BOXES},     {"pose", 3, SATU_PORT_RAW_BOXES},
                 {"obb", 3, SATU_PORT_RAW_BOXES},         {"semantic", 3, SATU_PORT_CLASS_MAP}};
  for (size_t i = 0; i < SATU_COUNT(outputs); i++)
    if (shape->rank == outputs[i].rank && ultralytics_says(r, "task", outputs[i].task)) return outputs[i].role;
  return SATU_PORT_UNKNOWN;
}

static satu_status ultralytics_describe_output(const ultralytics_reader *r, size_t position, satu_error *err) {
  satu_port_metadata *port = &r->metadata->outputs[position];
  if (port->label_file && strcmp(port->label_file, r->file) != 0) return SATU_OK; // It has labels of its own.
  satu_operand shape;
  SATU_TRY(ultralytics_read_shape(r, true, position, &shape, err));
  const satu_port_role role = r->metadata->new_head ? SATU_PORT_UNKNOWN : ultralytics_role(r, &shape);
  // Older exports pass the description off as the label file of every output.
  if (port->label_file) *port = (satu_port_metadata){.name = port->name, .description = port->description};
  if (role == SATU_PORT_UNKNOWN || (port->role != SATU_PORT_UNKNOWN && port->role != role)) return SATU_OK;
  port->role = role;
  port->label_file = r->file;
  port->labels = r->names.names;
  port->label_count = r->names.count;
  if (role != SATU_PORT_RAW_BOXES) return SATU_OK;
  const satu_head_metadata head = ultralytics_head(r, &shape);
  port->class_count = r->names.count;
  port->head = satu_region_copy(r->metadata->region, &head, sizeof head);
  return port->head ? SATU_OK : satu_no_memory(err);
}

static satu_status ultralytics_describe(ultralytics_reader *r, satu_error *err) {
  satu_metadata *about = &r->metadata->about;
  // Other tools attach a metadata.json too.
  if (!cJSON_IsString(ultralytics_item(r, "task")) || cJSON_GetArraySize(ultralytics_item(r, "names")) == 0 ||
      !ultralytics_item(r, "imgsz") || about->input_count != 1)
    return SATU_OK;
  static const char *const keys[] = {"description", "version", "author", "license"};
  const char **texts[] = {&about->description, &about->version, &about->author, &about->license};
  for (size_t i = 0; i < SATU_COUNT(keys); i++)
    SATU_TRY(ultralytics_copy(r, cJSON_GetStringValue(ultralytics_item(r, keys[i])), texts[i], err));
  SATU_TRY(ultralytics_read_names(r, err));
  SATU_TRY(ultralytics_describe_input(r, err));
  for (size_t i = 0; i < about->output_count; i++) SATU_TRY(ultralytics_describe_output(r, i, err));
  return SATU_OK;
}

// Older exports have a Python dictionary as their only attachment, under a name that has varied.
static const satu_attached_file *ultralytics_find_file(const satu_file_metadata *metadata, bool *literal) {
  for (size_t i = 0; i < metadata->about.file_count; i++) {
    const satu_attached_file *file = &metadata->attachments[i].file;
    if (!file->data || file->size < 2 || file->size > ULTRALYTICS_MAX_BYTES) continue;
    *literal = memcmp(file->data, "{'", 2) == 0;
    if (strcmp(file->name, "metadata.json") == 0 || (*literal && metadata->about.file_count == 1)) return file;
  }
  return NULL;
}

satu_status satu_read_ultralytics(const satu_schema *schema, const satu_schema_subgraph *subgraph,
                                  satu_file_metadata *metadata, satu_error *err) {
  bool literal;
  const satu_attached_file *file = ultralytics_find_file(metadata, &literal);
  if (!file) return SATU_OK;
  const char *text = satu_region_text(metadata->region, file->data, file->size);
  if (text && literal) text = satu_literal_as_json(text, metadata->region);
  if (!text) return satu_no_memory(err);
  cJSON *root;
  const satu_status parsed = satu_parse_json_object((satu_piece){text, strlen(text)}, file->name, &root, NULL);
  if (parsed != SATU_OK) return parsed == SATU_NO_MEMORY ? satu_no_memory(err) : SATU_OK; // It is another tool's.
  ultralytics_reader r = {
      .schema = schema, .subgraph = subgraph, .metadata = metadata, .file = file->name, .root = root};
  const satu_status status = ultralytics_describe(&r, err);
  cJSON_Delete(root);
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, "%.200s: ", file->name);
}

#endif
