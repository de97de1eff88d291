// A trainer is a model whose main graph has been rewritten into several entries, and one session of it.
#ifndef SATU_TRAIN_TRAINER_H
#define SATU_TRAIN_TRAINER_H

#include "graph/build.h"
#include "runtime/model/model.h"
#include "runtime/tensor.h"
#include "satu/train.h"

// An input of an operator of the file.
typedef struct {
  int32_t op, input;
} satu_weight_use;

typedef struct {
  int value;           // Which takes the constant's place, in the main graph.
  int graph, tensor;   // The constant, as a tensor of the file. All uses are in that graph.
  int slot;            // The optimizer's moments for it are in the slots that follow.
  bool uniform;        // All its elements start out equal.
  int filter;          // For a bias: the weight that its layer multiplies by. Else SATU_NONE.
  bool held;           // It gets no gradient, since it only stands in for a bias that is added later.
  bool recurrent;      // It belongs to a loop or a recurrent operator.
  bool in_arithmetic;  // Its first use is an ADD, a MUL or the like.
  int original;        // SATU_NONE, or the weight that it is a copy of (see ties.c),
  size_t offset, span; // from this element on, and of so many. Each of its rows may repeat them.
  bool ends_tie;       // It is the last in the list of an original and its copies.
  satu_weight_use *uses;
  int use_count;
} satu_weight;

// The entries of the rewritten model. The first two take the model's inputs and the next two its features; then come
// the targets, the count of samples and the learning rate. They give the model's outputs, a loss and an accuracy for
// each, and any gradients that are kept.
typedef enum {
  SATU_ENTRY_STEP,
  SATU_ENTRY_EVALUATE,
  SATU_ENTRY_STEP_FROM_FEATURES,
  SATU_ENTRY_EVALUATE_FROM_FEATURES,
  SATU_ENTRY_FEATURES, // From the model's inputs to all that the trainable part reads of the frozen part.
  SATU_ENTRY_COUNT
} satu_train_entry;

static inline bool satu_takes_features(satu_train_entry entry) {
  return entry == SATU_ENTRY_STEP_FROM_FEATURES || entry == SATU_ENTRY_EVALUATE_FROM_FEATURES;
}
static inline bool satu_entry_learns(satu_train_entry entry) {
  return entry == SATU_ENTRY_STEP || entry == SATU_ENTRY_STEP_FROM_FEATURES;
}

// Where satu_trainer_fit stands inside an epoch.
typedef struct {
  uint64_t steps;
  uint64_t done, samples, seed; // Samples; and the order that they come in, if any is done.
  double loss, accuracy;        // Summed over them.
} satu_train_progress;

// What preparing makes. All zero until then.
typedef struct {
  satu_train_options options;
  const int32_t *listed; // The operators for CIRCLE_TRAINING, which counts those without weights too.
  size_t listed_count;
  satu_weight *weights;
  int weight_count, moment_count; // The latter per weight.
  bool *reached;                  // Per graph of the file: the main graph runs it.
  int own_slot_count;             // The file's own state comes first.
  int rate_slot;                  // Adam's bias corrections, or SATU_NONE.
  int first_cell_copy;            // The slots from here on are the recurrent cells of an unrolled graph.
  bool unrolled;                  // The samples run one at a time.
  int *stacked_features;          // The values through which an unrolled graph's features pass.
  int stacked_feature_count;
  bool *batch_first; // Per forward value: it has a row for each sample, which depends on no other.
  int input_count, output_count;
  int feature_count; // 0 if features cannot be cached, and then there are only two entries.
  satu_session *session;
  satu_tensor **inputs, **outputs; // Of SATU_ENTRY_STEP. The other entries are bound to the same memory.
  satu_tensor *sample_rows;        // Of each input and target: see satu_trainer_sample_input.
  satu_tensor **features;          // The outputs of SATU_ENTRY_FEATURES, once it has been entered.
  uint8_t *spare_rows;             // Room for the inputs, whose unused rows a short batch borrows.
  bool entered[SATU_ENTRY_COUNT];
  size_t session_bytes;
} satu_training;

struct satu_trainer {
  satu_model *model;
  satu_package_model file, opened; // With any new head, and as it was opened.
  const char *package_folder;      // The real path of a package that is a folder.
  satu_image_options *pictures;    // NULL, or per input how pictures become it, unless its `size` is 0.
  uint32_t *checkpoints;           // The checksums of those that this trainer has saved or restored.
  size_t checkpoint_count;
  satu_piece head_labels; // One to a line. Empty unless the head is new.
  bool changed;           // The module is no longer as it was imported.
  size_t operator_count;
  satu_operand *input_shapes; // NULL, or per input a shape that is present if it replaces the file's.
  const satu_train_options *stored_options;
  satu_training training;
  satu_train_progress progress;
  satu_epoch *epochs;
  size_t epoch_count;
  uint32_t file_checksum;
  bool file_summed;
};

static inline size_t satu_sample_bytes(const satu_tensor *batch) {
  return satu_tensor_bytes(batch) / (size_t)batch->operand.dim[0];
}

static inline uint8_t *satu_sample_at(const satu_tensor *batch, size_t row) {
  return (uint8_t *)batch->data + row * satu_sample_bytes(batch);
}

// trainer.c
satu_status satu_trainer_import(satu_trainer *trainer, satu_error *err); // Makes the module anew from `file`.
satu_status satu_trainer_expect_prepared(const satu_trainer *trainer, satu_error *err);
satu_status satu_trainer_expect_fresh(satu_trainer *trainer, satu_error *err); // Undoes what a failed prepare did.

// step.c
satu_status satu_trainer_enter(satu_trainer *trainer, satu_train_entry entry, satu_error *err); // Plans and selects it.
satu_status satu_trainer_run(satu_trainer *trainer, satu_train_entry entry, size_t samples, satu_error *err);
void satu_trainer_point_at_row(satu_trainer *trainer, size_t row); // Sets `sample_rows`.
satu_status satu_trainer_check_tensors(satu_trainer *trainer, satu_error *err);
satu_status satu_trainer_check_sample(const satu_trainer *trainer, size_t row, size_t number, satu_error *err);
satu_status satu_trainer_expect_finite(satu_trainer *trainer, satu_error *err); // The weights and their moments.

// checkpoint.c: how stored weights tell what they belong to. A weight is known by its first use, with its graph in the
// upper half of `input`, and a random generator by its operator.
typedef struct {
  satu_weight_use use;
  uint64_t bytes;
} satu_stored_key;
satu_stored_key satu_key_of_weight(const satu_trainer *trainer, int index);
uint32_t satu_trainer_file_checksum(satu_trainer *trainer); // Of the file as opened, and the labels of any new head.
const char *satu_optimizer_name(uint32_t moments);          // By its moments per weight.

// checkpoint.c: fails unless a fit with these options may save to their checkpoint. *foreign tells whether the file
// there is from another run, and must first be set aside.
satu_status satu_trainer_check_checkpoint(const satu_trainer *trainer, const satu_fit_options *options, bool *foreign,
                                          satu_error *err);
satu_status satu_set_checkpoint_aside(const char *path, satu_error *err);
#define SATU_PREVIOUS_CHECKPOINT ".previous"

// settings.c
satu_status satu_read_stored_options(satu_trainer *trainer, satu_error *err);
satu_status satu_settle_options(const satu_train_options *given, size_t operator_count, satu_train_options *o,
                                satu_error *err);
satu_status satu_check_learning_rate(float rate, satu_error *err);

// The passes, in their order. All work on graph 0.

// weights.c: turns the constants that learn into state.
satu_status satu_choose_weights(satu_module *module, satu_training *training, satu_error *err);

// Sets `depends`, per value, for the weights and all that follows from their elements.
void satu_find_dependents(const satu_graph *graph, const satu_training *training, bool *depends);
bool satu_node_depends(const satu_node *node, const bool *depends); // On the elements of such a value.

// ties.c: finds the weights that are copies of others.
void satu_find_ties(const satu_module *module, satu_training *training);

// ties.c: gives a weight and its copies the sum of their gradients. Those are per value, or SATU_NONE.
void satu_tie_gradients(satu_builder *b, const satu_training *training, int original, int *gradients);

// loops.c: replaces each WHILE that depends on a weight with its steps, and infers the shapes for the file's batch.
satu_status satu_unroll_loops(satu_module *module, satu_training *training, satu_error *err);

// loop_rows.c: where steps write or read a tensor row by row, one node joins the rows or takes them apart.
satu_status satu_gather_loop_rows(satu_builder *b);

// recurrent.c: spells out the steps of each LSTM, RNN and GRU operator that depends on a weight.
satu_status satu_spell_out_recurrent(satu_module *module, satu_training *training, satu_error *err);
uint64_t satu_recurrent_weight_inputs(satu_op_id id); // 0 for any other operator.

// unroll.c: raises the limits on a graph's size, which go by its file's, for copies that training needs.
enum { SATU_MOST_UNROLLED_NODES = 1 << 16 };
void satu_allow_nodes(satu_module *module, uint64_t count);

// batch.c: gives every value its shape for the batch. Where that could mix samples, it unrolls the graph instead.
satu_status satu_set_batch(satu_module *module, satu_training *training, satu_error *err);
satu_status satu_unroll_batch(satu_module *module, satu_training *training, satu_error *err); // unroll.c

// batch.c: works the shapes out again once the graph is optimized, and sets `batch_first`.
satu_status satu_settle_shapes(satu_module *module, satu_training *training, satu_error *err);

// entries.c: replaces the module's entries.
satu_status satu_build_entries(satu_module *module, satu_training *training, satu_error *err);

// The SOFTMAX, LOG_SOFTMAX or LOGISTIC that makes an output, or NULL. Reshapes that keep its rows are looked through.
const satu_node *satu_find_last_activation(const satu_graph *graph, int value);

#endif
