// The tensors that one run makes, and which of them stand for each other in two runs.
#ifndef SATU_CLI_LAYERS_H
#define SATU_CLI_LAYERS_H

#include "io/array.h"

typedef struct cli_layer {
  const char *name, *operator_name;
  int subgraph, index, operator_index;
  satu_type type;
  float scale;      // 0 unless it has exactly one.
  cli_array values; // Quantized ones as float32.
  const struct cli_layer *partner;
  bool by_order; // Only its place among like operators found the partner.
} cli_layer;

// All zero is empty.
typedef struct {
  satu_region region;
  cli_layer *list;
  size_t count, bytes;
  bool full; // Later tensors were left out.
} cli_layers;

void cli_layers_clear(cli_layers *layers);

// Copies the tensor into `region`.
satu_status cli_layer_read(const satu_tensor *tensor, satu_region *region, cli_layer *layer, satu_error *err);

// A satu_watch_fn whose context is a cli_layers.
satu_status cli_layers_record(void *context, const satu_watched *watched, satu_error *err);

// Sets `partner` on both sides: by the file's numbering for one model, and for two by name, operator and shape.
void cli_layers_pair(cli_layers *first, cli_layers *second, bool one_model);

#endif
