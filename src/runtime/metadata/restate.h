// Changes what a model's TFLITE_METADATA states of its main graph, and keeps all else that it says.
#ifndef SATU_RUNTIME_METADATA_RESTATE_H
#define SATU_RUNTIME_METADATA_RESTATE_H

#include "files/flat_writer.h"
#include "runtime/metadata/stated_format.h"

// Writes the graph's new table, which may refer to parts of the old one. That may be absent. A failure goes in the
// writer's status.
typedef satu_ref satu_restate_fn(void *context, satu_flat_writer *w, satu_table old_graph);

// `entry` is the metadata, or empty, and becomes a new one in the region.
satu_status satu_restate_main_graph(satu_region *region, satu_vector *entry, satu_restate_fn *restate, void *context,
                                    satu_error *err);

#endif
