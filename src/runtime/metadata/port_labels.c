// From the attached label files to the classes of each input and output.
#include "runtime/metadata/parts.h"

typedef struct {
  const satu_schema *schema;
  const satu_schema_subgraph *subgraph;
  satu_file_metadata *metadata;
} port_labels_job;

// Training stores the names of a new head exactly as it got them, so a number at the start of one is part of it.
static satu_status port_labels_find_head(const port_labels_job *job, satu_error *err) {
  for (size_t i = 0; i < job->subgraph->tensors.offsets.count && !job->metadata->new_head; i++) {
    satu_schema_tensor tensor;
    SATU_TRY(satu_schema_read_tensor(job->schema, job->subgraph, i, &tensor, err));
    job->metadata->new_head = satu_string_equal(tensor.name, satu_string_of("head/logits"));
  }
  return SATU_OK;
}

static satu_attachment *port_labels_find_file(const satu_file_metadata *metadata, const char *name) {
  for (size_t i = 0; name && i < metadata->about.file_count; i++)
    if (metadata->attachments[i].file.data && strcmp(metadata->attachments[i].file.name, name) == 0)
      return &metadata->attachments[i];
  return NULL;
}

// 0 if unknown.
static size_t port_labels_count_classes(const satu_port_metadata *port, const satu_operand *shape) {
  if (port->role != SATU_PORT_CLASS_SCORES && port->role != SATU_PORT_SCORE_MAP) return port->class_count;
  for (int axis = shape->rank - 1; axis >= 0; axis--)
    if (shape->dim[axis] != 1) return (size_t)shape->dim[axis];
  return 0;
}

static satu_status port_labels_fill(const port_labels_job *job, int32_t index, satu_port_metadata *port,
                                    satu_error *err) {
  satu_attachment *attachment = port_labels_find_file(job->metadata, port->label_file);
  if (!attachment) return SATU_OK;
  const satu_label_file *file = &attachment->labels;
  const satu_string text = {attachment->file.data, attachment->file.size};
  const satu_status status =
      attachment->parsed ? SATU_OK : satu_parse_labels(text, job->metadata->region, &attachment->labels, err);
  if (status != SATU_OK)
    return satu_wrap(err, status == SATU_NO_MEMORY ? status : SATU_INVALID_MODEL, "%.200s: ", port->label_file);
  attachment->parsed = true;

  satu_schema_tensor tensor;
  SATU_TRY(satu_schema_read_tensor(job->schema, job->subgraph, (size_t)index, &tensor, err));
  const size_t classes = port_labels_count_classes(port, &tensor.operand);
  satu_labels labels = file->lines;
  // The format has one line for each class, which settles a doubtful file if the counts agree.
  if (!job->metadata->new_head &&
      satu_choose_labels(file, classes, port->role == SATU_PORT_BOX_CLASSES, &labels, NULL) != SATU_OK)
    labels = file->lines.count == classes ? file->lines : (satu_labels){0};
  port->labels = labels.names;
  port->label_count = labels.count;
  return SATU_OK;
}

satu_status satu_read_port_labels(const satu_schema *schema, const satu_schema_subgraph *subgraph,
                                  satu_file_metadata *metadata, satu_error *err) {
  const port_labels_job job = {.schema = schema, .subgraph = subgraph, .metadata = metadata};
  if (metadata->about.file_count == 0) return SATU_OK;
  SATU_TRY(port_labels_find_head(&job, err));
  for (size_t i = 0; i < subgraph->inputs.count; i++)
    SATU_TRY(port_labels_fill(&job, satu_read_i32(subgraph->inputs.data, i), &metadata->inputs[i], err));
  for (size_t i = 0; i < subgraph->outputs.count; i++)
    SATU_TRY(port_labels_fill(&job, satu_read_i32(subgraph->outputs.data, i), &metadata->outputs[i], err));
  return SATU_OK;
}
