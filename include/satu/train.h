// satu: train a .tflite or .circle model on the device.
//
// Open a trainer, prepare it, then either call satu_trainer_fit, or fill its inputs and targets and take steps.
// A trainer belongs to one thread at a time. Errors and option structs work as in satu.h. A call that fails leaves the
// weights, the optimizer's state and all files as they were after the last step or save that succeeded.
#ifndef SATU_TRAIN_H
#define SATU_TRAIN_H

#include "satu/files.h"
#include "satu/image.h"
#include "satu/outline.h"
#include "satu/satu.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct satu_trainer satu_trainer;

// Later releases may add values to any enum in this file.
// A cross-entropy takes an output that a SOFTMAX (for BINARY a LOGISTIC) makes as probabilities, and others as logits.
typedef enum {
  SATU_LOSS_AUTO = 0, // CATEGORICAL after a SOFTMAX, BINARY after a LOGISTIC, else MEAN_SQUARED_ERROR.
  SATU_LOSS_MEAN_SQUARED_ERROR = 1,
  SATU_LOSS_MEAN_ABSOLUTE_ERROR = 2,
  SATU_LOSS_BINARY_CROSS_ENTROPY = 3,
  SATU_LOSS_CATEGORICAL_CROSS_ENTROPY = 4,
  SATU_LOSS_SPARSE_CROSS_ENTROPY = 5, // The target is int32 class numbers, shaped as the output less its last axis.
} satu_loss;

typedef enum { SATU_REDUCTION_MEAN = 0, SATU_REDUCTION_SUM = 1 } satu_reduction; // Over the samples of a batch.

typedef enum {
  SATU_OPTIMIZER_ADAM = 0,
  SATU_OPTIMIZER_SGD = 1,
  SATU_OPTIMIZER_NONE = 2, // A step leaves the weights alone, and keeps their gradients for satu_trainer_gradient.
} satu_optimizer;

// Everything here is copied during the call.
typedef struct {
  size_t size;
  int batch_size; // Default 32. It replaces the first dimension of every input. No sample affects another.
  int threads;    // Default 1.
  satu_loss loss;
  satu_reduction reduction;
  satu_optimizer optimizer;
  float learning_rate;         // Default 0.001 for Adam and 0.01 for SGD.
  float momentum;              // SGD.
  float beta1, beta2, epsilon; // Adam. Defaults 0.9, 0.999 and 1e-7.

  // What learns: all that these three select or, if none is given, every layer. A layer is an operator with weights.
  int last_layers;
  const char *const *names; // NULL-terminated patterns, with * and ?, for a layer's weights or its output.
  const int32_t *operators; // Indices in the file's main graph. An empty list that is not NULL selects nothing.
  size_t operator_count;
} satu_train_options;

// ---- Setting up ----

// Opens a .tflite, a .circle or an nnpackage of one model. The trainer keeps its own copy of the bytes, so
// the file may change, and an export may replace it. On failure *trainer is NULL.
SATU_API satu_status satu_trainer_open(const char *path, const satu_model_options *options, satu_trainer **trainer,
                                       satu_error *error);

// The same from memory. The bytes are borrowed, never written, and must outlive the trainer.
SATU_API satu_status satu_trainer_open_memory(const void *data, size_t size, const satu_model_options *options,
                                              satu_trainer **trainer, satu_error *error);

// The same from the bytes that an outline was read from.
SATU_API satu_status satu_trainer_open_outline(const satu_outline *outline, const satu_model_options *options,
                                               satu_trainer **trainer, satu_error *error);
SATU_API void satu_trainer_close(satu_trainer *trainer); // NULL is ignored.

// Of the file's main graph, with or without weights.
SATU_API size_t satu_trainer_operator_count(const satu_trainer *trainer);

// The settings in the file's CIRCLE_TRAINING metadata, or NULL if it has none. They live as long as the trainer.
SATU_API const satu_train_options *satu_trainer_stored_options(const satu_trainer *trainer);

// Before satu_trainer_prepare: replaces the classifier (the last fully connected or 1x1 layer, and all after it) with a
// float layer of zeros and a softmax for these classes. By default only that layer then learns. An export carries the
// labels in its metadata.
SATU_API satu_status satu_trainer_replace_head(satu_trainer *trainer, const char *const *labels, size_t count,
                                               satu_error *error);

// Before satu_trainer_prepare: checks the shape of an input's data, whose first dimension counts the samples.
// Dimensions that the file leaves open take the data's sizes. Otherwise the shapes may differ only in dimensions of
// size 1.
SATU_API satu_status satu_trainer_shape_input(satu_trainer *trainer, size_t index, int rank, const int64_t *dims,
                                              satu_error *error);

// Builds the training graph and plans its memory. It can be called again after a failure, but not after a success.
// An operator without a gradient between a trainable weight and an output is SATU_UNSUPPORTED, and is named.
SATU_API satu_status satu_trainer_prepare(satu_trainer *trainer, const satu_train_options *options, satu_error *error);

// From here on the trainer must be prepared. Otherwise calls fail, or give 0 or NULL.

// The settings in force, with the defaults filled in and `operators` listing the layers that learn.
SATU_API const satu_train_options *satu_trainer_options(const satu_trainer *trainer);

// Whether the samples of a batch run one at a time, since the graph would otherwise mix them.
SATU_API bool satu_trainer_is_unrolled(const satu_trainer *trainer);

// Bytes that a step needs.
typedef enum {
  SATU_MEMORY_TOTAL = 0,
  SATU_MEMORY_WEIGHTS = 1, // Trainable and frozen.
  SATU_MEMORY_OPTIMIZER = 2,
  SATU_MEMORY_TENSORS = 3, // Activations, gradients, inputs and scratch.
} satu_memory_use;
SATU_API size_t satu_trainer_memory(const satu_trainer *trainer, satu_memory_use use);

// ---- Steps ----

// The handles belong to the trainer, and are NULL for an index out of range. Inputs, targets and outputs have the batch
// as their first dimension; read or write them, but do not resize or bind them. Each output has one target, of the same
// shape unless the loss is sparse. The loss of the model is the sum over its outputs.
SATU_API size_t satu_trainer_input_count(const satu_trainer *trainer);
SATU_API size_t satu_trainer_output_count(const satu_trainer *trainer);
SATU_API satu_tensor *satu_trainer_input(satu_trainer *trainer, size_t index);
SATU_API satu_tensor *satu_trainer_target(satu_trainer *trainer, size_t index);
SATU_API satu_tensor *satu_trainer_output(satu_trainer *trainer, size_t index);

// Both compute the outputs, the loss and the accuracy from the first `samples` of the batch; 0 stands for all. A step
// then updates the weights. Data or a loss that is not finite, or a class
// out of range, is SATU_BAD_DATA.
SATU_API satu_status satu_trainer_step(satu_trainer *trainer, size_t samples, satu_error *error);
SATU_API satu_status satu_trainer_evaluate(satu_trainer *trainer, size_t samples, satu_error *error);

// Of one output, from the last step or evaluation. The accuracy is the share of rows whose largest value is where the
// target's is; for a binary loss or a single column, of values on the target's side of one half.
SATU_API float satu_trainer_loss(const satu_trainer *trainer, size_t output);
SATU_API float satu_trainer_accuracy(const satu_trainer *trainer, size_t output);

SATU_API uint64_t satu_trainer_step_count(const satu_trainer *trainer);
SATU_API satu_status satu_trainer_set_learning_rate(satu_trainer *trainer, float rate, satu_error *error);

// The trainable weights, to read or write, in the order of their layers. Gradients need SATU_OPTIMIZER_NONE.
SATU_API size_t satu_trainer_weight_count(const satu_trainer *trainer);
SATU_API satu_tensor *satu_trainer_weight(satu_trainer *trainer, size_t index);
SATU_API satu_tensor *satu_trainer_gradient(satu_trainer *trainer, size_t index);

// ---- Epochs ----

// Writes one sample: its part of each input and of each target. `error` is never NULL.
typedef satu_status satu_sample_fn(void *context, size_t sample, void *const *inputs, void *const *targets,
                                   satu_error *error);

// Those parts as tensors with a batch of one, for satu_image_write and the like. Outside the callback they are some
// row of the batch. They belong to the trainer, and are NULL for an index out of range.
SATU_API satu_tensor *satu_trainer_sample_input(satu_trainer *trainer, size_t index);
SATU_API satu_tensor *satu_trainer_sample_target(satu_trainer *trainer, size_t index);

// Means over an epoch's samples. The validation figures are NaN without validation samples.
typedef struct {
  double loss, accuracy, validation_loss, validation_accuracy;
} satu_epoch;

typedef enum { SATU_PHASE_FEATURES = 0, SATU_PHASE_TRAINING = 1, SATU_PHASE_VALIDATION = 2 } satu_phase;

// Called after each batch, with the samples of the phase that are done, and with `done` equal to `total` at its end.
// Returning false stops the training, which is no failure.
typedef bool satu_progress_fn(void *context, satu_phase phase, size_t done, size_t total);

typedef struct {
  size_t size;
  size_t samples, validation_samples; // The validation samples are numbered after the others.
  satu_sample_fn *load;
  satu_progress_fn *progress; // May be NULL.
  void *context;              // Passed to both.
  int epochs;                 // In all, counting those that earlier calls or a checkpoint did. Default 1.
  uint64_t seed;              // With the epoch's number, decides the order of the samples.
  bool in_order;              // Do not shuffle.
  bool cache_features;        // Load each sample once, and keep what the frozen front of the network makes of it.
  const char *checkpoint;     // Unless NULL, saved after each epoch, on a stop, and every `checkpoint_seconds`.
  double checkpoint_seconds;  // Default 60.
  uint64_t cache_bytes;       // The most that `cache_features` keeps; other samples are loaded each time. Default: all.
  bool restart;               // Go ahead even if `checkpoint` holds the unfinished work of another run.
  uint64_t flags;
} satu_fit_options;

// Leave the checkpoint of another run alone until this one is done, or has `checkpoint_seconds` of work to lose.
enum { SATU_SPARE_CHECKPOINT = 1 << 0 };

// Trains from where the trainer stands, which may be inside an epoch.
//
// A file at `checkpoint` that this trainer has neither restored nor saved belongs to another run. If that run did just
// these `epochs`, or with `restart`, the file is kept as PATH.previous. Otherwise the
// call fails before it trains.
SATU_API satu_status satu_trainer_fit(satu_trainer *trainer, const satu_fit_options *options, satu_error *error);

// What such a fit would meet: the bytes of features that it would keep, and whether the checkpoint belongs to another
// run. It fails where the fit would for its checkpoint.
SATU_API satu_status satu_trainer_check_fit(const satu_trainer *trainer, const satu_fit_options *options,
                                            size_t *cached_bytes, bool *foreign_checkpoint, satu_error *error);

// The epochs that are done, or NULL for an index out of range. The pointer holds until the next fit or restore.
SATU_API size_t satu_trainer_epoch_count(const satu_trainer *trainer);
SATU_API const satu_epoch *satu_trainer_epoch(const satu_trainer *trainer, size_t index);

// ---- Files ----
// Each is written beside its path and renamed, so the path holds the old file or the new one, whole. A replaced file
// keeps its mode and any symbolic link to it. A file of another kind, such as a model in a checkpoint's place, is never
// replaced. Weights that are not finite are refused.

// A checkpoint has the weights, the optimizer's state and the progress. Restoring needs the same trainable layers and
// kind of optimizer, and the same model file or one that was exported with the checkpoint's weights.
SATU_API satu_status satu_trainer_save(satu_trainer *trainer, const char *path, satu_error *error);
SATU_API satu_status satu_trainer_restore(satu_trainer *trainer, const char *path, satu_error *error);

// States how pictures became this input's samples, for exports to record in the model's metadata: the normalisation,
// fit, layout, channel order and bars. Whoever runs the model then prepares pictures alike. `options` is read as by
// satu_image_write, during the call.
SATU_API satu_status satu_trainer_describe_input(satu_trainer *trainer, size_t index, const satu_image_options *options,
                                                 satu_error *error);

enum {
  SATU_EXPORT_SETTINGS = 1 << 0,   // Add or replace the CIRCLE_TRAINING metadata.
  SATU_EXPORT_MODEL_ONLY = 1 << 1, // Of a package, write the model alone.
};

// Writes the model with the trained weights, in the format that came in, with its metadata and attached files.
// A package stays a package, as a folder or a zip archive like the one that came in, unless the path asks otherwise:
// by what it holds already, or by ending in a slash, in .zip, or for the model alone in .tflite or .circle.
SATU_API satu_status satu_trainer_export(satu_trainer *trainer, const char *path, unsigned flags, satu_error *error);

// Fails now where that call would for its path or flags. *kind is SATU_FILE_MODEL, SATU_FILE_ZIP or SATU_FILE_FOLDER.
// *member is the model's path inside a package, which lives as long as the trainer, or else NULL.
SATU_API satu_status satu_trainer_check_export(const satu_trainer *trainer, const char *path, unsigned flags,
                                               satu_file_kind *kind, const char **member, satu_error *error);

#ifdef __cplusplus
}
#endif
#endif
