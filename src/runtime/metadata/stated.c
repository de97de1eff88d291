// The FlatBuffer in a model's TFLITE_METADATA entry. Texts and numbers point into one aligned copy of it.
#include <math.h>

#include "runtime/metadata/parts.h"
#include "runtime/metadata/stated_format.h"

// Tensors can share lists, so without this a small file could cost much.
enum { STATED_MAX_LIST = 256, STATED_MAX_CHANNELS = 1 << 16 };

static const char *stated_text(satu_table table, int slot) {
  const satu_string text = satu_field_string(table, slot);
  if (text.size == 0) return NULL;
  if (text.data[text.size] != 0) table.reader->broken = true;
  return text.data;
}

static satu_status stated_normalisation(satu_table options, satu_port_metadata *port, satu_error *err) {
  const satu_vector mean = satu_field_vector(options, STATED_MEAN, 4), std = satu_field_vector(options, STATED_STD, 4);
  if (mean.count != std.count || mean.count > STATED_MAX_CHANNELS)
    return satu_fail(err, SATU_INVALID_MODEL, "its normalisation has %zu means and %zu deviations", mean.count,
                     std.count);
  if (((uintptr_t)mean.data | (uintptr_t)std.data) % sizeof(float) != 0)
    return satu_fail(err, SATU_INVALID_MODEL, "its normalisation is misaligned");
  port->mean = (const void *)mean.data;
  port->std = (const void *)std.data;
  port->normalisation_count = mean.count;
  for (size_t i = 0; i < mean.count; i++)
    if (!isfinite(port->mean[i]) || !isfinite(port->std[i]) || port->std[i] == 0)
      return satu_fail(err, SATU_INVALID_MODEL, "it is normalised with mean %g and std %g", (double)port->mean[i],
                       (double)port->std[i]);
  return SATU_OK;
}

// Other forms of boxes get no role.
static void stated_boxes(satu_table properties, satu_port_metadata *port) {
  const satu_vector order = satu_field_vector(properties, STATED_BOX_ORDER, 4);
  if (satu_field_i8(properties, STATED_BOX_FORM, 0) != STATED_BY_EDGES ||
      satu_field_i8(properties, STATED_BOX_UNIT, 0) != STATED_AS_FRACTIONS || (order.count != 0 && order.count != 4))
    return;
  for (size_t i = 0; i < order.count; i++)
    if (satu_read_u32(order.data, i) > 3) return;
  for (size_t i = 0; i < 4; i++) port->box_order[i] = order.count ? satu_read_i32(order.data, i) : (int)i;
  port->role = SATU_PORT_BOXES;
}

static satu_status stated_sound(satu_table properties, satu_region *region, satu_port_metadata *port, satu_error *err) {
  const satu_sound_metadata sound = {.rate = (uint32_t)satu_field_i32(properties, STATED_SAMPLE_RATE, 0),
                                     .channels = (uint32_t)satu_field_i32(properties, STATED_SOUND_CHANNELS, 0)};
  port->role = SATU_PORT_SOUND;
  port->sound = satu_region_copy(region, &sound, sizeof sound);
  return port->sound ? SATU_OK : satu_no_memory(err);
}

static satu_status stated_port(satu_table tensor, satu_region *region, satu_port_metadata *port, satu_error *err) {
  port->name = stated_text(tensor, STATED_NAME);
  port->description = stated_text(tensor, STATED_DESCRIPTION);
  const satu_table content = satu_field_table(tensor, STATED_TENSOR_CONTENT);
  const int content_kind = satu_field_u8(content, STATED_UNION_TAG, 0);
  if (content_kind == STATED_IS_IMAGE) port->role = SATU_PORT_PICTURE;
  if (content_kind == STATED_IS_BOXES) stated_boxes(satu_field_table(content, STATED_UNION_VALUE), port);
  if (content_kind == STATED_IS_SOUND)
    SATU_TRY(stated_sound(satu_field_table(content, STATED_UNION_VALUE), region, port, err));

  const satu_tables units = satu_field_tables(tensor, STATED_TENSOR_PROCESSING);
  for (size_t i = 0; i < units.offsets.count && i < STATED_MAX_LIST; i++) {
    const satu_table unit = satu_tables_at(units, i);
    if (satu_field_u8(unit, STATED_UNION_TAG, 0) != STATED_IS_NORMALISATION) continue;
    SATU_TRY(stated_normalisation(satu_field_table(unit, STATED_UNION_VALUE), port, err));
    break;
  }

  // Further label files are translations.
  const satu_tables files = satu_field_tables(tensor, STATED_TENSOR_FILES);
  for (size_t i = 0; i < files.offsets.count && i < STATED_MAX_LIST; i++) {
    const satu_table file = satu_tables_at(files, i);
    const int kind = satu_field_i8(file, STATED_FILE_KIND, 0);
    if (kind != STATED_AXIS_LABELS && kind != STATED_VALUE_LABELS) continue;
    port->label_file = stated_text(file, STATED_NAME);
    if (kind == STATED_VALUE_LABELS)
      port->role = content_kind == STATED_IS_IMAGE ? SATU_PORT_CLASS_MAP : SATU_PORT_BOX_CLASSES;
    else
      port->role = content_kind == STATED_IS_IMAGE ? SATU_PORT_SCORE_MAP : SATU_PORT_CLASS_SCORES;
    break;
  }
  return SATU_OK;
}

static satu_status stated_ports(satu_tables tensors, const char *kind, satu_region *region, satu_port_metadata *ports,
                                size_t count, satu_error *err) {
  if (tensors.offsets.count != count && tensors.offsets.count != 0)
    return satu_fail(err, SATU_INVALID_MODEL, "it describes %zu %ss, but the graph has %zu", tensors.offsets.count,
                     kind, count);
  for (size_t i = 0; i < tensors.offsets.count; i++) {
    const satu_status status = stated_port(satu_tables_at(tensors, i), region, &ports[i], err);
    if (status != SATU_OK) return satu_wrap(err, status, "%s %zu: ", kind, i);
  }
  return SATU_OK;
}

static satu_status stated_picture(satu_vector bytes, satu_region *region, satu_port_metadata *port, satu_error *err) {
  if (bytes.count < STATED_PICTURE_BYTES || bytes.data[STATED_PICTURE_FIT] > SATU_FIT_LETTERBOX ||
      bytes.data[STATED_PICTURE_LAYOUT] > SATU_LAYOUT_CHANNELS_FIRST || bytes.data[STATED_PICTURE_BGR] > 1)
    return satu_fail(err, SATU_INVALID_MODEL, "it states a fit, layout or channel order that satu %s does not know",
                     SATU_VERSION);
  satu_picture_metadata picture = {.fit = (satu_fit)bytes.data[STATED_PICTURE_FIT],
                                   .layout = (satu_image_layout)bytes.data[STATED_PICTURE_LAYOUT],
                                   .bgr = bytes.data[STATED_PICTURE_BGR]};
  memcpy(picture.bars, bytes.data + STATED_PICTURE_BARS, sizeof picture.bars);
  port->picture = satu_region_copy(region, &picture, sizeof picture);
  return port->picture ? SATU_OK : satu_no_memory(err);
}

// The last entry of this name in a graph's custom metadata, or the absent table.
static satu_table stated_find_custom(satu_tables custom, const char *name) {
  for (size_t i = satu_min_size(custom.offsets.count, STATED_MAX_LIST); i-- > 0;) {
    const satu_table entry = satu_tables_at(custom, i);
    if (satu_string_equal(satu_field_string(entry, STATED_NAME), satu_string_of(name))) return entry;
  }
  return (satu_table){0};
}

static satu_status stated_pictures(satu_tables custom, satu_file_metadata *metadata, satu_error *err) {
  for (size_t input = 0; input < metadata->about.input_count && input < STATED_MAX_LIST; input++) {
    const satu_table entry = stated_find_custom(custom, satu_stated_picture_name(input).text);
    if (satu_table_present(entry))
      SATU_TRY(stated_picture(satu_field_vector(entry, STATED_CUSTOM_DATA, 1), metadata->region,
                              &metadata->inputs[input], err));
  }
  return SATU_OK;
}

static void stated_front_end(satu_tables custom, satu_file_metadata *metadata) {
  satu_sound_metadata *sound = metadata->about.input_count > 0 ? (satu_sound_metadata *)metadata->inputs->sound : NULL;
  const satu_table entry = stated_find_custom(custom, SATU_STATED_SOUND);
  if (!sound || !satu_table_present(entry)) return;
  const satu_vector words = satu_field_vector(entry, STATED_CUSTOM_DATA, 1);
  custom.reader->broken |= words.count < STATED_SOUND_WORDS * sizeof(uint32_t);
  if (custom.reader->broken) return;
  sound->context = satu_read_u32(words.data, STATED_SOUND_CONTEXT);
  sound->average = satu_read_u32(words.data, STATED_SOUND_AVERAGE);
  sound->threshold = satu_read_f32(words.data, STATED_SOUND_THRESHOLD);
}

static satu_status stated_anchors(satu_tables custom, satu_file_metadata *metadata, satu_error *err) {
  const satu_table entry = stated_find_custom(custom, SATU_STATED_DETECTOR);
  if (!satu_table_present(entry)) return SATU_OK;
  const satu_status status = satu_read_anchors(satu_field_vector(entry, STATED_CUSTOM_DATA, 1), metadata, err);
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, SATU_STATED_DETECTOR ": ");
}

// Beside boxes, the other outputs of a detector are known by the names that metadata writers give them.
static void stated_detector(satu_file_metadata *metadata) {
  static const struct {
    const char *name;
    satu_port_role role;
  } known[] = {{"category", SATU_PORT_BOX_CLASSES},
               {"classes", SATU_PORT_BOX_CLASSES},
               {"score", SATU_PORT_BOX_SCORES},
               {"scores", SATU_PORT_BOX_SCORES},
               {"number of detections", SATU_PORT_BOX_COUNT}};
  satu_port_metadata *outputs = metadata->outputs, *end = outputs + metadata->about.output_count;
  bool boxes = false;
  for (const satu_port_metadata *port = outputs; port < end; port++) boxes |= port->role == SATU_PORT_BOXES;
  for (satu_port_metadata *port = outputs; port < end; port++) {
    if (!boxes && port->role == SATU_PORT_BOX_CLASSES) port->role = SATU_PORT_UNKNOWN;
    for (size_t i = 0; boxes && port->role == SATU_PORT_UNKNOWN && port->name && i < SATU_COUNT(known); i++)
      if (strcmp(port->name, known[i].name) == 0) port->role = known[i].role;
  }
}

satu_status satu_read_stated_metadata(satu_vector entry, size_t subgraph, satu_file_metadata *metadata,
                                      satu_error *err) {
  if (entry.count < 8 || memcmp(entry.data + 4, SATU_STATED_IDENTIFIER, 4) != 0)
    return satu_fail(err, SATU_INVALID_MODEL, "it lacks the identifier " SATU_STATED_IDENTIFIER);
  satu_reader reader = {.data =
                            (const uint8_t *)satu_region_text(metadata->region, (const char *)entry.data, entry.count),
                        .size = entry.count};
  if (!reader.data) return satu_no_memory(err);
  const satu_table root = satu_root_table(&reader);
  satu_metadata *about = &metadata->about;
  about->name = stated_text(root, STATED_NAME);
  about->description = stated_text(root, STATED_DESCRIPTION);
  about->version = stated_text(root, STATED_VERSION);
  about->author = stated_text(root, STATED_AUTHOR);
  about->license = stated_text(root, STATED_LICENSE);

  const satu_tables graphs = satu_field_tables(root, STATED_GRAPHS);
  const satu_table graph = subgraph < graphs.offsets.count ? satu_tables_at(graphs, subgraph) : (satu_table){0};
  SATU_TRY(stated_ports(satu_field_tables(graph, STATED_GRAPH_INPUTS), "input", metadata->region, metadata->inputs,
                        about->input_count, err));
  SATU_TRY(stated_ports(satu_field_tables(graph, STATED_GRAPH_OUTPUTS), "output", metadata->region, metadata->outputs,
                        about->output_count, err));
  SATU_TRY(stated_pictures(satu_field_tables(graph, STATED_GRAPH_CUSTOM), metadata, err));
  SATU_TRY(stated_anchors(satu_field_tables(graph, STATED_GRAPH_CUSTOM), metadata, err));
  stated_front_end(satu_field_tables(graph, STATED_GRAPH_CUSTOM), metadata);
  stated_detector(metadata);
  return reader.broken ? satu_fail(err, SATU_INVALID_MODEL, "it is cut or corrupt") : SATU_OK;
}
