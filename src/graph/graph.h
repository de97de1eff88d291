// The mutable form of a model: graphs of nodes and values, which passes rewrite.
#ifndef SATU_GRAPH_GRAPH_H
#define SATU_GRAPH_GRAPH_H

#include "ops/op.h"
#include "os/pager.h"

#define SATU_NONE (-1)           // For the index of a value, a node or a state slot.
#define SATU_MAX_ITEMS (1 << 22) // Values, nodes and edges of a model, together.
#define SATU_MAX_PORTS (1 << 14) // Inputs or outputs of a graph, and graphs or signatures in a file.
#define SATU_MAX_NESTING 64      // Graphs that call graphs.

// What a file says of a tensor beyond its operand. It points into the file, and is only good until compiling.
typedef struct {
  satu_schema_tensor tensor; // A sparse, int2 or blockwise constant has its bytes only here, until a pass expands it.
  satu_vector minimum, maximum; // Float ranges that calibration has recorded.
  satu_pager *pager;
  int32_t block_size, block_scales; // For new blockwise weights: how many share a scale, and the value that has those.
} satu_stored_tensor;

// What a file says of an operator beyond its row, its options and its tensors.
typedef struct {
  int32_t code, version;
  int input_count; // With the absent ones that it lists at the end.
  satu_vector custom_options;
  bool aliased; // The code and the name are those of an alias of the row.
} satu_stored_operator;

typedef struct {
  satu_operand operand; // `data` is set for a constant. Any other shape is a hint.
  satu_string name;
  int source_index;
  unsigned open_dims;
  int slot;                         // The state slot that it is, or SATU_NONE.
  satu_pager *pager;                // For a constant whose elements can leave memory. See constants.h.
  int refolds;                      // How many folded nodes must run again to load it.
  bool variable;                    // The file marks it as state.
  bool list;                        // The file has it as a tensor list.
  const char *unsupported;          // See satu_schema_tensor.
  const satu_stored_tensor *stored; // NULL for most.
  int replacement;                  // Set by a pass; satu_graph_tidy makes all readers and outputs use that value.
  // Kept by satu_graph_tidy:
  int producer, readers; // A graph output counts as a reader.
  int last_reader;       // A node, or SATU_NONE.
  bool input, updated;   // `updated`: some node changes it in place.
} satu_value;

typedef struct {
  const satu_op *op; // NULL if satu lacks the operator.
  const char *name;
  satu_op_options options;
  int *in, *out, *intermediates; // Values. An absent input is SATU_NONE.
  int in_count, out_count, intermediate_count;
  int source_graph, source_index;
  satu_stored_operator stored; // All zero for a node that satu has made.
  int slot;                    // For the operator's own state, or SATU_NONE.
  const char *problem;         // Why it cannot run, if that is known from the file alone.
  bool dead;                   // Set by a pass; satu_graph_tidy removes it.
} satu_node;

// A node's options, to read or change. See SATU_OPTIONS.
#define SATU_NODE_OPTIONS(node, type) ((type *)satu_checked_options((node)->op, &(node)->options, #type))

typedef struct {
  int value;
  const char *name;
} satu_port;

typedef struct {
  satu_string name;
  satu_value *values;
  satu_node *nodes; // In an order in which they can run, once sorted.
  satu_port *inputs, *outputs;
  int value_count, node_count, input_count, output_count;
  bool entry;   // Callers run it directly.
  bool strict;  // Its nodes rely on the sizes of its inputs that are not open, so those cannot be resized.
  bool ordered; // Whatever built it has chosen the order of its nodes.
} satu_graph;

typedef struct {
  const char *name; // NULL for a main graph that no signature names.
  int graph;
  const char **input_aliases, **output_aliases; // By position; NULL where the signature gives none.
  const char **blockers;                        // What keeps this entry from running. See survey.h.
  int blocker_count;
} satu_entry;

typedef enum {
  SATU_SLOT_TENSOR,     // A variable tensor, which starts as its `data` or as zeros.
  SATU_SLOT_VARIABLE,   // A resource variable, which starts unassigned.
  SATU_SLOT_TABLE_KEYS, // A hash table's keys. The next slot has its values.
  SATU_SLOT_TABLE_VALUES,
  SATU_SLOT_OPERATOR, // Private bytes of one node.
} satu_slot_kind;

// A piece of state, of which each session has its own copy.
typedef struct {
  satu_slot_kind kind;
  const char *name;
  satu_operand initial;
  bool grows; // A cache, of whose first axis a session holds only what it has needed.
} satu_slot;

typedef struct {
  const char *key, *value;
} satu_setting;

typedef struct {
  satu_string name;
  satu_vector bytes;
} satu_metadata_entry;

// All that a file or package holds. Everything in it lives in `region` or in the file.
typedef struct {
  satu_region region;
  const char *format, *description;
  satu_graph *graphs;
  satu_entry *entries; // The main graph comes first.
  satu_slot *slots;
  int *initializers;             // Graphs that set up the state.
  const char **blockers;         // Listed only when no entry can run.
  const char **stored_operators; // The name of every operator in the files.
  int graph_count, entry_count, slot_count, initializer_count, blocker_count, stored_operator_count;
  satu_setting *settings; // What a file without a package says for satu_model_config.
  int setting_count;
  size_t weight_bytes;
  // Only satu_import_extras fills these, since running needs neither. ONNX's reader leaves its properties here.
  satu_metadata_entry *metadata;
  int metadata_count;
  satu_vector attached_to; // The file at whose end any attached files lie.
  // Tables in a file can share storage, and calls can nest, so a small file can stand for a vast model. What opening
  // may cost is therefore tied to `source_bytes`, the size of the files.
  uint64_t source_bytes, charged_bytes, sparse_bytes, folding_work;
  int item_count;
  bool has_growing_slots;
  bool keeps_small_weights; // Only the cpu backend will run it, which has kernels for weight-only layers.
  bool keeps_constants;     // Folded ones stay in memory, for an owner that reads them as it likes.
} satu_module;

// Counts work as the bytes that would stand for it in a file whose tables share nothing. Fails past the limit.
satu_status satu_module_charge(satu_module *module, uint64_t bytes, satu_error *err);

// A NUL-terminated copy of a name from the file, cut to 4096 bytes.
satu_status satu_module_name(satu_module *module, satu_string name, const char **copy, satu_error *err);

// Appends a zeroed element to an array in the module, and yields it, or NULL when out of memory. The array may move.
#define SATU_APPEND(module, array, count) satu_module_append(module, (void *)&(array), &(count), sizeof *(array))
void *satu_module_append(satu_module *module, void *array_pointer, int *count, size_t size);

satu_status satu_module_add_blocker(satu_module *module, const char *text, satu_error *err);
satu_status satu_module_add_setting(satu_module *module, const char *key, const char *value,
                                    satu_error *err); // Copies the value.

// Both may move the graph's arrays. The new node has absent inputs and outputs, and the source of `like` if given.
satu_status satu_graph_add_value(satu_module *module, satu_graph *graph, const satu_operand *operand, int *index,
                                 satu_error *err);
satu_status satu_graph_add_node(satu_module *module, satu_graph *graph, const satu_node *like, int in_count,
                                int out_count, satu_node **node, satu_error *err);

// Appends a copy of a node from another graph, with lists of inputs and outputs of its own.
satu_status satu_graph_copy_node(satu_module *module, satu_graph *graph, const satu_node *node, satu_node **copy,
                                 satu_error *err);

// Adds a node with one input and one output.
satu_status satu_graph_add_unary(satu_module *module, satu_graph *graph, satu_op_id id, const satu_node *like, int in,
                                 int out, satu_error *err);

// Turns a node into another operator with no options. Its inputs become `first` and, unless SATU_NONE, `second`.
void satu_node_become(satu_node *node, satu_op_id id, int first, int second);

// Applies replacements, removes dead nodes, and recounts producers and readers.
void satu_graph_tidy(satu_graph *graph);

// Removes the nodes that do nothing but make values that nothing reads. It takes and leaves the graph sorted and tidy.
void satu_graph_drop_unread(satu_graph *graph);

// Orders the nodes so that each follows its producers, and otherwise as they are. Fails on a cycle.
satu_status satu_graph_sort(satu_module *module, satu_graph *graph, satu_error *err);

// Checks arities, that each value has one source, that nodes are in order, and that calls match their callees.
satu_status satu_graph_verify(const satu_module *module, const satu_graph *graph, satu_error *err);

int satu_node_callee(const satu_node *node, int index); // A graph that it calls, or SATU_NONE past the last.

// The graphs that unblocked entries reach, callees first. Fails on recursion. `order` has room for every graph.
satu_status satu_module_order_graphs(satu_module *module, int *order, int *count, satu_error *err);

static inline bool satu_value_constant(const satu_value *value) { return value->operand.data != NULL; }

// Nothing changes it once it is made, so it can be read at any later time, or through another name.
static inline bool satu_value_steady(const satu_value *value) { return value->slot == SATU_NONE && !value->updated; }

// The node that makes the value, if it is the given operator.
satu_node *satu_graph_producer(const satu_graph *graph, int value, satu_op_id id);

// The node that is all that reads the value, if it is the given operator.
satu_node *satu_graph_sole_reader(const satu_graph *graph, int value, satu_op_id id);

// Whether the node's output shapes depend on the elements of this input.
bool satu_node_needs_value(const satu_graph *graph, const satu_node *node, int input);
bool satu_node_is_pure(const satu_node *node); // Its outputs depend on its inputs alone, and it does nothing else.
bool satu_node_is_free(const satu_graph *graph, const satu_node *node); // Only its inputs decide when it may run.

// Prefixes the message with "operator 7 (CONV_2D): ".
satu_status satu_node_wrap(const satu_node *node, satu_status status, satu_error *err);

#endif
