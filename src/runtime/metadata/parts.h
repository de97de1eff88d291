// The three sources of a model file's metadata: the appended archive, the metadata entry and the graph.
#ifndef SATU_RUNTIME_METADATA_PARTS_H
#define SATU_RUNTIME_METADATA_PARTS_H

#include "graph/graph.h"
#include "runtime/metadata/labels.h"
#include "satu/metadata.h"
#include "wire/schema.h"

typedef struct {
  satu_attached_file file;
  satu_label_file labels; // Once a tensor has asked for them.
  bool parsed;
} satu_attachment;

// What one graph of one file says. Everything in it lives in `region`.
typedef struct {
  satu_region *region;
  satu_metadata about; // Its texts and counts.
  satu_port_metadata *inputs, *outputs;
  satu_attachment *attachments;
  const satu_graph *graph; // Of an ONNX model, which has no schema.
  bool new_head;           // Training has replaced the last layer. Known once the labels are read.
} satu_file_metadata;

// `budget` is the bytes that may still be unpacked. A file without a readable archive has no attachments.
satu_status satu_read_attachments(const void *data, size_t size, size_t *budget, satu_file_metadata *metadata,
                                  satu_error *err);

satu_status satu_read_stated_metadata(satu_vector entry, size_t subgraph, satu_file_metadata *metadata,
                                      satu_error *err);

// MediaPipe's anchors and the way to decode boxes against them, from an entry of the graph's custom metadata.
satu_status satu_read_anchors(satu_vector entry, satu_file_metadata *metadata, satu_error *err);

// The graph overrules what is stated, which converters leave behind when they shuffle the outputs.
satu_status satu_read_output_roles(const satu_schema *schema, const satu_schema_subgraph *subgraph,
                                   satu_file_metadata *metadata, satu_error *err);

// Gives each port the labels from its `label_file`, in the order of its classes. The roles must be known.
satu_status satu_read_port_labels(const satu_schema *schema, const satu_schema_subgraph *subgraph,
                                  satu_file_metadata *metadata, satu_error *err);

// Fills in what is still unknown from the description that Ultralytics attaches to its exports, if there is one.
satu_status satu_read_ultralytics(const satu_schema *schema, const satu_schema_subgraph *subgraph,
                                  satu_file_metadata *metadata, satu_error *err);

// All of the above for an ONNX model. Its properties become attached files.
satu_status satu_read_properties(const satu_module *module, satu_file_metadata *metadata, satu_error *err);

#endif
