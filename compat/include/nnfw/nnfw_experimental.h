// onert's further interface, on satu: custom operators, signatures, settings and training. The rules of nnfw.h apply.
#ifndef SATU_NNFW_EXPERIMENTAL_H
#define SATU_NNFW_EXPERIMENTAL_H

#include <stdbool.h>

#include "nnfw.h"

#ifdef __cplusplus
#define NNFW_DEFAULT(value) = value
extern "C" {
#else
#define NNFW_DEFAULT(value)
#endif

// Any state. The text of the session's last failure; INSUFFICIENT_OUTPUT_SIZE if it does not fit with its NUL.
NNFW_API NNFW_STATUS nnfw_get_last_error_message(nnfw_session *session, char *buffer, size_t length);

// ---- Custom operators ----

typedef struct {
  nnfw_tensorinfo type;
  void *allocation; // NULL for an absent input.
} nnfw_operand;

typedef struct {
  size_t ninputs;
  nnfw_operand *inputs;
  size_t noutputs;
  nnfw_operand *outputs; // With the shapes stored in the file.
} nnfw_custom_kernel_params;

// Fills the outputs. `userdata` is the operator's option bytes. All of it is valid only during the call.
typedef void (*nnfw_custom_eval)(nnfw_custom_kernel_params *params, char *userdata, size_t userdata_size);

typedef struct {
  nnfw_custom_eval eval_function;
} custom_kernel_registration_info;

// Any state, but it counts only before preparing. `id` is the operator's name in the file. Both are copied.
NNFW_API NNFW_STATUS nnfw_register_custom_op_info(nnfw_session *session, const char *id,
                                                  custom_kernel_registration_info *info);

// ---- Inputs, outputs and signatures ----

// Any state but new. The first with that tensor name, which must be under 64 characters.
NNFW_API NNFW_STATUS nnfw_input_tensorindex(nnfw_session *session, const char *name, uint32_t *index);
NNFW_API NNFW_STATUS nnfw_output_tensorindex(nnfw_session *session, const char *name, uint32_t *index);

// Loaded. FLOAT32 is the one choice: once the session is prepared, a quantized tensor's buffer then holds real values.
NNFW_API NNFW_STATUS nnfw_set_input_type(nnfw_session *session, uint32_t index, NNFW_TYPE type);
NNFW_API NNFW_STATUS nnfw_set_output_type(nnfw_session *session, uint32_t index, NNFW_TYPE type);

// Loaded. Chooses whose tensors are described and resized, until the session is prepared.
NNFW_API NNFW_STATUS nnfw_configure_signature(nnfw_session *session, const char *signature);

// Prepared. Chooses what runs, in place of the main graph. Its buffers must be set anew.
NNFW_API NNFW_STATUS nnfw_set_signature_run(nnfw_session *session, const char *signature);

// ---- Settings ----

typedef enum { NNFW_PREPARE_CONFIG_PROFILE = 0, NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC = 1 } NNFW_PREPARE_CONFIG;
typedef enum {
  NNFW_RUN_CONFIG_DUMP_MINMAX = 0,
  NNFW_RUN_CONFIG_TRACE = 1,
  NNFW_RUN_CONFIG_PROFILE = 2
} NNFW_RUN_CONFIG;

// Loaded. As in "0=cpu;1=acl_cl", by the operators' positions.
NNFW_API NNFW_STATUS nnfw_set_backends_per_operation(nnfw_session *session, const char *backends);

// Loaded. `value` is not read. Resetting switches off PROFILE alone.
NNFW_API NNFW_STATUS nnfw_set_prepare_config(nnfw_session *session, NNFW_PREPARE_CONFIG key, const char *value);
NNFW_API NNFW_STATUS nnfw_reset_prepare_config(nnfw_session *session);

// Prepared. `value` is not read. Each run adds to the workspace's minmax.bin; trace.chrome.json is written there when
// tracing is reset or the session closes.
NNFW_API NNFW_STATUS nnfw_set_execute_config(nnfw_session *session, NNFW_RUN_CONFIG key, const char *value);
NNFW_API NNFW_STATUS nnfw_reset_execute_config(nnfw_session *session);

// ---- Training ----
// loaded -> (train_prepare) -> training -> (train) -> trained, which is also training.

typedef enum {
  NNFW_TRAIN_LOSS_UNDEFINED = 0,
  NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR = 1,
  NNFW_TRAIN_LOSS_CATEGORICAL_CROSSENTROPY = 2,
} NNFW_TRAIN_LOSS;

typedef enum {
  NNFW_TRAIN_LOSS_REDUCTION_UNDEFINED = 0,
  NNFW_TRAIN_LOSS_REDUCTION_SUM_OVER_BATCH_SIZE = 1,
  NNFW_TRAIN_LOSS_REDUCTION_SUM = 2,
} NNFW_TRAIN_LOSS_REDUCTION;

typedef enum {
  NNFW_TRAIN_OPTIMIZER_UNDEFINED = 0,
  NNFW_TRAIN_OPTIMIZER_SGD = 1,
  NNFW_TRAIN_OPTIMIZER_ADAM = 2,
} NNFW_TRAIN_OPTIMIZER;

typedef enum {
  NNFW_TRAIN_TRAINABLE_INCORRECT_STATE = -2, // The file's trainable operators are not the last ones.
  NNFW_TRAIN_TRAINABLE_ALL = -1,
  NNFW_TRAIN_TRAINABLE_NONE = 0,
} NNFW_TRAIN_NUM_OF_TRAINABLE_OPS_SPECIAL_VALUES;

typedef struct nnfw_loss_info {
  NNFW_TRAIN_LOSS loss;
  NNFW_TRAIN_LOSS_REDUCTION reduction_type;
} nnfw_loss_info;

typedef struct nnfw_train_info {
  float learning_rate NNFW_DEFAULT(0.001F);
  uint32_t batch_size NNFW_DEFAULT(1);
  nnfw_loss_info loss_info NNFW_DEFAULT((nnfw_loss_info{NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR,
                                                        NNFW_TRAIN_LOSS_REDUCTION_SUM_OVER_BATCH_SIZE}));
  NNFW_TRAIN_OPTIMIZER opt NNFW_DEFAULT(NNFW_TRAIN_OPTIMIZER_SGD);
  int32_t num_of_trainable_ops NNFW_DEFAULT(NNFW_TRAIN_TRAINABLE_NONE); // The last ones, with or without weights.
} nnfw_train_info;

// Any state but new. What was set, else what the file's CIRCLE_TRAINING holds, else zeros.
NNFW_API NNFW_STATUS nnfw_train_get_traininfo(nnfw_session *session, nnfw_train_info *info);

// Loaded. Preparing gives each input the batch size, and counts the expected values as further inputs.
NNFW_API NNFW_STATUS nnfw_train_set_traininfo(nnfw_session *session, const nnfw_train_info *info);
NNFW_API NNFW_STATUS nnfw_train_prepare(nnfw_session *session);

// Training. Buffers hold a batch, and are borrowed for each later step. `info`, unless NULL, must agree in size.
NNFW_API NNFW_STATUS nnfw_train_input_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo *info);
NNFW_API NNFW_STATUS nnfw_train_expected_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo *info);
NNFW_API NNFW_STATUS nnfw_train_set_input(nnfw_session *session, uint32_t index, const void *input,
                                          const nnfw_tensorinfo *info);
NNFW_API NNFW_STATUS nnfw_train_set_expected(nnfw_session *session, uint32_t index, const void *expected,
                                             const nnfw_tensorinfo *info);
NNFW_API NNFW_STATUS nnfw_train_set_output(nnfw_session *session, uint32_t index, NNFW_TYPE type, void *buffer,
                                           size_t length);
NNFW_API NNFW_STATUS nnfw_train(nnfw_session *session, bool update_weights);
NNFW_API NNFW_STATUS nnfw_train_import_checkpoint(nnfw_session *session, const char *path); // One that satu wrote.

// Trained.
NNFW_API NNFW_STATUS nnfw_train_get_loss(nnfw_session *session, uint32_t index, float *loss);
NNFW_API NNFW_STATUS nnfw_train_export_circle(nnfw_session *session, const char *path); // In the format that came in.
NNFW_API NNFW_STATUS nnfw_train_export_checkpoint(nnfw_session *session, const char *path);

// ---- Quantizing ----

typedef enum {
  NNFW_QUANTIZE_TYPE_NOT_SET = 0,
  NNFW_QUANTIZE_TYPE_U8_ASYM = 1,
  NNFW_QUANTIZE_TYPE_I16_SYM = 2,
  NNFW_QUANTIZE_TYPE_WO_I8_SYM = 3,
  NNFW_QUANTIZE_TYPE_WO_I16_SYM = 4,
} NNFW_QUANTIZE_TYPE;

typedef enum {
  NNFW_CODEGEN_PREF_DEFAULT = 0,
  NNFW_CODEGEN_PREF_PERFORMANCE_FIRST = 1,
  NNFW_CODEGEN_PREF_MEMORY_FIRST = 2,
  NNFW_CODEGEN_PREF_COMPILE_TIME_FIRST = 3,
} NNFW_CODEGEN_PREF;

// Any state but new and running. Quantizes the model's file, and loads the result in its place. The types with integer
// activations take their ranges from the workspace's minmax.bin.
NNFW_API NNFW_STATUS nnfw_quantize(nnfw_session *session);

// It needs an NPU vendor's compiler, so it always fails, and leaves the session usable.
NNFW_API NNFW_STATUS nnfw_codegen(nnfw_session *session, const char *target, NNFW_CODEGEN_PREF preference);

// Prepared. Runs the float model and records ranges, until there are enough to quantize it. Once the quantized model's
// file exists, it runs that, with the same float buffers.
NNFW_API NNFW_STATUS nnfw_run_with_auto_compilation(nnfw_session *session, const char *target,
                                                    NNFW_CODEGEN_PREF preference);

// Any state but new and running. The quantized model's path ends in .circle or .tflite. The count is the process's.
NNFW_API NNFW_STATUS nnfw_set_quantization_type(nnfw_session *session, NNFW_QUANTIZE_TYPE type);
NNFW_API NNFW_STATUS nnfw_set_quantized_model_path(nnfw_session *session, const char *path);
NNFW_API NNFW_STATUS nnfw_set_codegen_model_path(nnfw_session *session, const char *path);
NNFW_API NNFW_STATUS nnfw_set_odc_param_minmax_records_count(nnfw_session *session, int count);

// Any state but running. Removes the workspace's minmax.bin.
NNFW_API NNFW_STATUS nnfw_odc_delete_minmax_file(nnfw_session *session);

// ---- Withdrawn: these give DEPRECATED_API ----

NNFW_API NNFW_STATUS nnfw_prepare_pipeline(nnfw_session *session, const char *path NNFW_DEFAULT(nullptr));
NNFW_API NNFW_STATUS nnfw_push_pipeline_input(nnfw_session *session, void *inputs, void *lengths);
NNFW_API NNFW_STATUS nnfw_pop_pipeline_output(nnfw_session *session, void *outputs);

#ifdef __cplusplus
}
#endif
#undef NNFW_DEFAULT
#endif
