// Joins the metadata of a model's file, or of a package's files.
#include "runtime/metadata/parts.h"
#include "runtime/metadata/stated_format.h"
#include "runtime/model/translate.h"

enum { METADATA_MAX_ATTACHED_BYTES = 256 << 20 };

typedef struct {
  satu_metadata shown;
  satu_region region;
} metadata_owner;

static satu_status metadata_find_subgraph(const satu_schema *schema, const char *signature, size_t *subgraph,
                                          satu_error *err) {
  *subgraph = 0;
  if (!signature) return SATU_OK;
  for (size_t i = 0; i < schema->signatures.offsets.count; i++) {
    satu_schema_signature found;
    SATU_TRY(satu_schema_read_signature(schema, i, &found, err));
    *subgraph = found.subgraph;
    if (satu_string_equal(found.name, satu_string_of(signature))) return SATU_OK;
  }
  return satu_fail(err, SATU_INVALID_ARGUMENT, "there is no signature \"%.200s\"", signature);
}

static satu_status metadata_read_file(const satu_package_model *file, const char *signature, size_t *budget,
                                      satu_file_metadata *metadata, satu_error *err) {
  satu_schema schema;
  satu_schema_subgraph subgraph;
  size_t index;
  SATU_TRY(satu_schema_open(&schema, file->data, file->size, err));
  SATU_TRY(metadata_find_subgraph(&schema, signature, &index, err));
  SATU_TRY(satu_schema_read_subgraph(&schema, index, &subgraph, err));
  metadata->about = (satu_metadata){.input_count = subgraph.inputs.count, .output_count = subgraph.outputs.count};
  metadata->inputs = SATU_TAKE(metadata->region, satu_port_metadata, subgraph.inputs.count);
  metadata->outputs = SATU_TAKE(metadata->region, satu_port_metadata, subgraph.outputs.count);
  if (!metadata->inputs || !metadata->outputs) return satu_no_memory(err);

  satu_vector entry;
  satu_status status = satu_schema_find_metadata(&schema, SATU_STATED_ENTRY, &entry, err);
  if (status == SATU_OK) status = satu_read_attachments(file->data, file->size, budget, metadata, err);
  if (status == SATU_OK && entry.data) status = satu_read_stated_metadata(entry, index, metadata, err);
  if (status == SATU_OK) status = satu_read_output_roles(&schema, &subgraph, metadata, err);
  if (status == SATU_OK) status = satu_read_port_labels(&schema, &subgraph, metadata, err);
  if (status == SATU_OK) status = satu_read_ultralytics(&schema, &subgraph, metadata, err);
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, "the model's metadata: ");
}

// `ports` is NULL for a single file. Opening the model has checked a package's positions.
static const satu_port_metadata *const *
metadata_list_ports(const satu_file_metadata *parts, const satu_package_port *ports, size_t count, bool outputs) {
  const satu_port_metadata **list = SATU_TAKE(parts->region, const satu_port_metadata *, count);
  for (size_t i = 0; list && i < count; i++) {
    const satu_package_port port = ports ? ports[i] : (satu_package_port){0, i};
    list[i] = &(outputs ? parts[port.model].outputs : parts[port.model].inputs)[port.position];
  }
  return list;
}

static satu_status metadata_join(const satu_package *package, const satu_file_metadata *parts, size_t part_count,
                                 satu_metadata *shown, satu_error *err) {
  const bool joined = package && part_count > 1;
  *shown = joined ? (satu_metadata){.input_count = package->input_count, .output_count = package->output_count}
                  : parts->about;
  shown->inputs = metadata_list_ports(parts, joined ? package->inputs : NULL, shown->input_count, false);
  shown->outputs = metadata_list_ports(parts, joined ? package->outputs : NULL, shown->output_count, true);

  shown->file_count = 0;
  for (size_t i = 0; i < part_count; i++) shown->file_count += parts[i].about.file_count;
  const satu_attached_file **files = SATU_TAKE(parts->region, const satu_attached_file *, shown->file_count);
  if (!shown->inputs || !shown->outputs || !files) return satu_no_memory(err);
  shown->files = files;
  for (size_t i = 0; i < part_count; i++)
    for (size_t k = 0; k < parts[i].about.file_count; k++) *files++ = &parts[i].attachments[k].file;
  return SATU_OK;
}

// Narrows a bundle to the model that a signature names, and the signature to that model's own.
static satu_status metadata_choose_model(const satu_package *bundle, const char **signature,
                                         const satu_package_model **file, satu_error *err) {
  *file = bundle->models;
  if (!*signature) return SATU_OK;
  const satu_string name = {*signature, strcspn(*signature, ":")};
  for (; *file < bundle->models + bundle->model_count; ++*file) {
    if (!satu_string_equal(name, satu_string_of((*file)->path))) continue;
    *signature = name.data[name.size] ? name.data + name.size + 1 : NULL;
    return SATU_OK;
  }
  return satu_fail(err, SATU_INVALID_ARGUMENT, "there is no signature \"%.200s\"", *signature);
}

static satu_status metadata_fill(const satu_model *model, const char *signature, metadata_owner *owner,
                                 satu_error *err) {
  const satu_model_source *source = model->source;
  const bool bundle = source->package && source->package->bundle;
  const satu_package_model *files = source->models;
  const size_t count = bundle ? 1 : source->model_count;
  if (bundle) SATU_TRY(metadata_choose_model(source->package, &signature, &files, err));
  if (signature && count > 1)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "there is no signature \"%.200s\"", signature);
  satu_file_metadata *parts = SATU_TAKE(&owner->region, satu_file_metadata, count);
  if (!parts) return satu_no_memory(err);
  size_t budget = METADATA_MAX_ATTACHED_BYTES;
  for (size_t i = 0; i < count; i++) {
    parts[i].region = &owner->region;
    if (satu_needs_translation(source) && !signature)
      SATU_TRY(satu_read_properties(&model->module, &parts[i], err));
    else
      SATU_TRY(metadata_read_file(&files[i], signature, &budget, &parts[i], err));
  }
  return metadata_join(source->package, parts, count, &owner->shown, err);
}

satu_status satu_metadata_read(const satu_model *model, const char *signature, const satu_metadata **metadata,
                               satu_error *err) {
  *metadata = NULL;
  metadata_owner *owner = satu_allocate_zeroed(sizeof *owner);
  if (!owner) return satu_no_memory(err);
  const satu_status status = metadata_fill(model, signature, owner, err);
  if (status == SATU_OK)
    *metadata = &owner->shown;
  else
    satu_metadata_destroy(&owner->shown);
  return status;
}

satu_status satu_outline_read_metadata(const satu_outline *outline, const char *signature,
                                       const satu_metadata **metadata, satu_error *err) {
  return satu_metadata_read(satu_outline_model(outline), signature, metadata, err);
}

void satu_metadata_destroy(const satu_metadata *metadata) {
  metadata_owner *owner = (metadata_owner *)metadata;
  if (owner) satu_region_free(&owner->region);
  satu_free(owner);
}

const char *satu_port_role_name(satu_port_role role) {
  static const char *const names[] = {
      [SATU_PORT_PICTURE] = "picture",       [SATU_PORT_CLASS_SCORES] = "class_scores",
      [SATU_PORT_BOXES] = "boxes",           [SATU_PORT_BOX_CLASSES] = "box_classes",
      [SATU_PORT_BOX_SCORES] = "box_scores", [SATU_PORT_BOX_COUNT] = "box_count",
      [SATU_PORT_CLASS_MAP] = "class_map",   [SATU_PORT_SCORE_MAP] = "score_map",
      [SATU_PORT_RAW_BOXES] = "raw_boxes",   [SATU_PORT_RAW_SCORES] = "raw_scores",
      [SATU_PORT_SOUND] = "sound",
  };
  return (size_t)role < SATU_COUNT(names) ? names[role] : NULL;
}
