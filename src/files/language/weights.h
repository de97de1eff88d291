// A language model's weights: first as a file lists them, then sorted out by their roles.
#ifndef SATU_FILES_LANGUAGE_WEIGHTS_H
#define SATU_FILES_LANGUAGE_WEIGHTS_H

#include "files/language/architecture.h"
#include "files/package/package.h"
#include "graph/graph.h"

enum { SATU_MAX_STORED_TENSORS = 1 << 16 };

typedef struct {
  const char *name;
  satu_operand operand; // Absent for a weight that the model lacks. Without `data` if its type is `unknown_type`.
  const char *unknown_type;
  satu_pager *pager;
  bool used;
} satu_named_tensor;

// All zero is empty. It lives in the module.
typedef struct {
  satu_named_tensor *tensors;
  int count;
} satu_tensor_list;

// Adds a tensor whose bytes start at `offset` in the file, and must end inside it.
satu_status satu_list_tensor(satu_module *module, satu_tensor_list *list, satu_named_tensor tensor,
                             const satu_package_model *file, uint64_t offset, satu_error *err);

// Once all are added. Fails if two have one name, or if together they are larger than their files.
satu_status satu_sort_tensors(const satu_module *module, satu_tensor_list *list, satu_error *err);
satu_named_tensor *satu_find_tensor(const satu_tensor_list *list, const char *name); // NULL if there is none.

// Copy floats of any width: some of a tensor, or all of a vector, which must have that many.
void satu_widen_floats(const satu_operand *x, size_t first, size_t count, float *floats);
satu_status satu_read_tensor_floats(const satu_named_tensor *tensor, int64_t count, float *floats, satu_error *err);

typedef enum {
  SATU_WEIGHT_ATTENTION_NORM,
  SATU_WEIGHT_QUERY,
  SATU_WEIGHT_KEY,
  SATU_WEIGHT_VALUE,
  SATU_WEIGHT_QUERY_NORM,
  SATU_WEIGHT_KEY_NORM,
  SATU_WEIGHT_OUTPUT,
  SATU_WEIGHT_OUTPUT_NORM,
  SATU_WEIGHT_FEED_NORM,
  SATU_WEIGHT_GATE,
  SATU_WEIGHT_UP,
  SATU_WEIGHT_DOWN,
  SATU_WEIGHT_DOWN_NORM,
  SATU_LAYER_WEIGHTS
} satu_weight_role;

// Matrices are as the file has them. Vectors are float32.
typedef struct {
  satu_named_tensor weights[SATU_LAYER_WEIGHTS], biases[SATU_LAYER_WEIGHTS];
} satu_layer_weights;

typedef struct {
  satu_architecture architecture;
  satu_named_tensor embedding, final_norm, head; // A tied head has the embedding's data.
  satu_layer_weights *layers;
  bool will_be_blocks; // The matrices are rounded once the graphs are built.
} satu_language_model;

// How a format names and stores the weights.
typedef struct {
  bool gguf;
  const char *prefix; // Of a checkpoint's layers, such as "model.".
  bool tied;          // One matrix may serve as both the embedding and the head.
  unsigned biased;    // The roles that have a bias, as bits. In GGUF, any may.
} satu_weight_naming;

// Finds the weights that the architecture calls for. All other tensors leave memory.
satu_status satu_gather_weights(satu_module *module, const satu_tensor_list *list, const satu_weight_naming *naming,
                                satu_language_model *model, satu_error *err);

// network.c: adds the signatures of docs/language-models.md, with their graphs and settings.
satu_status satu_build_language_model(satu_module *module, const satu_language_model *model, satu_error *err);

#endif
