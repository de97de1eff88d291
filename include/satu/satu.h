// satu: run neural networks.
//
// A model is a compiled file and holds the weights. A session holds the shapes, memory and state of one user of it.
//
// Threads: any number of threads may use one model or one pool at once. A session and its tensors belong to one thread
// at a time; only satu_session_cancel may be called beside that.
// Errors: a function that can fail returns a status and, if `error` is not NULL, writes the cause there. The library
// never prints or aborts, and keeps no global state.
// Options: set `size` to the struct's sizeof and leave the rest zero for the defaults. NULL means all defaults.
#ifndef SATU_SATU_H
#define SATU_SATU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(SATU_API) // The build has chosen.
#elif defined(_WIN32) // Callers need no dllimport, since the import library has a stub for each function.
#define SATU_API
#elif defined(__GNUC__)
#define SATU_API __attribute__((visibility("default")))
#else
#define SATU_API
#endif

#define SATU_VERSION "0.1.0"
#define SATU_MAX_RANK 8

// Later releases may add values to any enum in this file.
typedef enum {
  SATU_OK = 0,
  SATU_INVALID_ARGUMENT = 1, // The call is wrong: a size, a shape, a name or an option.
  SATU_IO_ERROR = 2,         // A file cannot be read.
  SATU_INVALID_MODEL = 3,    // The file is cut, corrupt or contradicts itself.
  SATU_UNSUPPORTED = 4,      // The model is valid, but satu cannot run it. The text lists the blockers.
  SATU_NO_MEMORY = 5,        // Also when a session would pass its memory limit.
  // After these three the outputs are undefined. A session whose state may be partly updated refuses to run or save
  // until it is reset or restored. Any other goes on as it is.
  SATU_BAD_DATA = 6, // A run met a value that an operator cannot take.
  SATU_CANCELLED = 7,
  SATU_TIMED_OUT = 8,
  SATU_RUNNING = 9,       // From satu_session_wait: the run goes on.
  SATU_DEVICE_ERROR = 10, // A plug-in's device is missing or has failed.
  // No failure: a streaming model has taken its input, and ended the run before the outputs. Give it the next input.
  SATU_NOT_READY = 15,
} satu_status;

// Owned by the caller. Holds a NUL-terminated message after a failure, and is left alone on success.
typedef struct {
  char text[2048];
} satu_error;

typedef enum {
  SATU_TYPE_NONE = 0,
  SATU_FLOAT32 = 1,
  SATU_FLOAT16 = 2,
  SATU_BFLOAT16 = 3,
  SATU_FLOAT64 = 4,
  SATU_INT8 = 5,
  SATU_INT16 = 6,
  SATU_INT32 = 7,
  SATU_INT64 = 8,
  SATU_UINT8 = 9,
  SATU_UINT16 = 10,
  SATU_UINT32 = 11,
  SATU_UINT64 = 12,
  SATU_BOOL = 13, // One byte, 0 or 1.
  SATU_COMPLEX64 = 14,
  SATU_COMPLEX128 = 15,
  SATU_STRING = 16, // An int32 count n, n + 1 int32 offsets from the start of the tensor, then the bytes.
  SATU_INT4 = 17,   // Two to a byte, the low half first.
  SATU_UINT4 = 18,
  SATU_RESOURCE = 19, // A handle to a variable or table, meaningful only inside the model.
  // Weights in blocks of 32, and from Q4_K on of 256. Never the type of an input or an output.
  SATU_GGML_Q4_0 = 20,
  SATU_GGML_Q8_0 = 21,
  SATU_GGML_Q4_1 = 22,
  SATU_GGML_Q5_0 = 23,
  SATU_GGML_Q5_1 = 24,
  SATU_GGML_IQ4_NL = 25,
  SATU_GGML_MXFP4 = 26,
  SATU_GGML_Q4_K = 27,
  SATU_GGML_Q5_K = 28,
  SATU_GGML_Q6_K = 29,
  SATU_GGML_IQ4_XS = 30,
} satu_type;

typedef struct satu_model satu_model;
typedef struct satu_session satu_session;
typedef struct satu_tensor satu_tensor;
typedef struct satu_pool satu_pool;
typedef struct satu_plugin satu_plugin; // See backend.h.

// The version of the linked library, and a type's name as NumPy spells it. Both strings are static.
SATU_API const char *satu_version(void);
SATU_API const char *satu_type_name(satu_type type);

// ---- Custom operators ----

// The memory that one use of a custom operator asks for, each below 1 GiB.
typedef struct {
  size_t table_bytes;   // What `set_up` derives from the options, shapes and constants. Aligned to 8.
  size_t state_bytes;   // What carries over from run to run. Aligned to 8. It is saved as it is: keep no pointer there.
  size_t scratch_bytes; // What one run works in. Aligned to 16, with undefined contents.
} satu_custom_needs;

// One use of a custom operator, valid during the callback. An absent optional input is NULL.
typedef struct {
  const void *options; // The operator's option bytes from the file. custom.h reads them.
  size_t options_size;
  satu_tensor *const *inputs; // Not to be written.
  size_t input_count;
  satu_tensor *const *outputs;
  size_t output_count;
  satu_custom_needs *needs; // For `infer` to fill. It starts as zeros, and is NULL in the other callbacks.
  void *tables;             // These three are NULL if it has not asked for them. `set_up` has only the first.
  void *state, *scratch;
  size_t state_size;
} satu_custom_call;

// `error` is never NULL. Sessions on different threads may call at the same time.
typedef satu_status satu_custom_fn(void *context, const satu_custom_call *call, satu_error *error);

typedef struct {
  size_t size;
  const char *name; // The operator's name in the file. It takes precedence over one that satu has built in.
  void *context;    // Passed to the callbacks. Must outlive the model.
  // Gives each output its shape with satu_tensor_resize, whenever input shapes change. Only constant inputs have data,
  // unless `shapes_depend_on_data` is set. NULL keeps the shapes stored in the file.
  satu_custom_fn *infer;
  satu_custom_fn *run; // Fills the outputs.
  bool shapes_depend_on_data;
  satu_custom_fn *set_up; // Follows each `infer` for a run, and fills the tables, which start as zeros. May be NULL.
  // Starts the state, which is zeros, before the first run and before that after a reset or a change of its size. An
  // operator with state must have it.
  satu_custom_fn *reset;
} satu_custom_op;

// The function that a package's custom_op/*.so exports under the name "satu_custom_ops". It returns a NULL-terminated
// list, which stays valid while the library is loaded.
typedef const satu_custom_op *const *satu_custom_ops_fn(void);

// ---- Models ----

// Everything here is copied during the call.
typedef struct {
  size_t size;
  // A comma-separated order of preference: each operator goes to the first that takes it. The choices are "cpu" (the
  // default), "reference", the name of one of `plugins` or of an installed plug-in ("opencl"), and a plug-in's path.
  // With `plugins`, the default is all of those and then "cpu".
  const char *backends;
  const char *isa;       // A ceiling, such as "portable", "avx2" or "neon". Default: $SATU_ISA, else the best.
  const char *precision; // "f32" (the default); "bf16" lets cpu round the operands of products, "f16" a plug-in.
  const satu_custom_op *const *custom_ops; // NULL-terminated.
  bool allow_native_code;                  // Load the custom operator libraries that a package carries.
  // Comma-separated rules that come before the order of preference, strongest first: "7=opencl" by an operator's index
  // ("1:7" in subgraph 1), "CONV_2D=opencl" by its name, and "auto" to time the backends whenever a session plans.
  const char *placement;
  const satu_plugin *const *plugins; // NULL-terminated. What they point to must outlive the model and its sessions.
} satu_model_options;

// Opens a .tflite, .circle, ONNX, GGUF or .litertlm file, a .task bundle, an nnpackage (folder or zip) or the folder of
// a safetensors checkpoint, recognised by content. On failure *model is NULL.
//
// Nothing done to the file afterwards changes a result. Weights leave memory once they are packed, so a file of 1 MiB
// or more stays open in case they are needed again; if it has been overwritten by then, that call fails with
// SATU_IO_ERROR. Renaming another file over it, or deleting it, does no harm.
SATU_API satu_status satu_model_open(const char *path, const satu_model_options *options, satu_model **model,
                                     satu_error *error);

// The same from memory, at any alignment. The bytes are borrowed, and must outlive the model and its sessions.
SATU_API satu_status satu_model_open_memory(const void *data, size_t size, const satu_model_options *options,
                                            satu_model **model, satu_error *error);

// The same from `length` bytes of an open file, from `offset` on; a length of 0 means all the rest. The descriptor
// stays the caller's, and may be closed on return.
SATU_API satu_status satu_model_open_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                                const satu_model_options *options, satu_model **model,
                                                satu_error *error);

typedef struct {
  const char *path; // Inside a package's folder. Empty for a model that is one file.
  const void *data;
  size_t size;
} satu_model_file;

// The files that the model was read from, as they were then, for sending it elsewhere. They live as long as the model.
// `path` is NULL for an index past the last.
SATU_API satu_status satu_model_get_file(const satu_model *model, size_t index, satu_model_file *file,
                                         satu_error *error);

// Gives up the caller's hold on the model; it is freed with its last session. NULL is ignored.
SATU_API void satu_model_close(satu_model *model);

// Returned strings live as long as the model. An index out of range or an unknown key gives NULL.
SATU_API const char *satu_model_isa(const satu_model *model); // The kernel set in use.
SATU_API size_t satu_model_signature_count(const satu_model *model);
SATU_API const char *satu_model_signature_name(const satu_model *model, size_t index);
SATU_API const char *satu_model_config(const satu_model *model, const char *key); // From a package's configuration.

// A model opens if any of its signatures can run. For one that cannot, this fails with SATU_UNSUPPORTED and its
// blockers, as preparing or running it would. NULL is the main graph.
SATU_API satu_status satu_model_check_signature(const satu_model *model, const char *signature, satu_error *error);

// ---- Thread pools ----

typedef struct {
  size_t size;
  int threads;           // Counting the thread that calls satu_session_run. Default 1; capped at the usable cores.
  int spin_microseconds; // How long idle workers poll after a run before they sleep. Default 100; negative for none.
} satu_pool_options;

// Workers start with the first run, which fails with SATU_NO_MEMORY if the system refuses one. While they serve one
// session, another session's step runs on its own thread.
SATU_API satu_status satu_pool_create(const satu_pool_options *options, satu_pool **pool, satu_error *error);

// Gives up the caller's hold on the pool; it is freed with its last session. NULL is ignored.
SATU_API void satu_pool_destroy(satu_pool *pool);

// ---- Sessions ----

typedef struct {
  size_t size;
  int threads;     // For a pool of the session's own. Default 1.
  satu_pool *pool; // A shared pool, used in place of `threads`.
  // "linear" (the default) runs steps in one order. "dataflow" runs whichever is ready, and so works while a plug-in's
  // device does. "parallel" does that on all the threads, so that independent branches overlap.
  const char *executor;
  uint64_t memory_limit; // Bytes of tensors, scratch and state. Default: none.
  double timeout;        // The first value for satu_session_set_timeout, which also bounds the model's initializers.
  // Called often during a long run, on the thread that began it. Returning true cancels the run.
  bool (*should_stop)(void *context);
  void *context;
} satu_session_options;

// Plans the model for the input shapes in the file. Inputs start as zero bytes. On failure *session is NULL.
SATU_API satu_status satu_session_create(satu_model *model, const satu_session_options *options, satu_session **session,
                                         satu_error *error);
SATU_API void satu_session_destroy(satu_session *session); // Cancels a started run. NULL is ignored.

// Chooses the entry point that the calls below refer to; NULL is the main graph, which a new session starts with.
// Each keeps its own inputs and outputs, and all share the session's state.
SATU_API satu_status satu_session_select(satu_session *session, const char *signature, satu_error *error);

// Inputs and outputs, in graph order or by name (the signature's or the tensor's). NULL if there is none.
// The handles belong to the session and live as long as it does.
SATU_API size_t satu_session_input_count(const satu_session *session);
SATU_API size_t satu_session_output_count(const satu_session *session);
SATU_API satu_tensor *satu_session_input(satu_session *session, size_t index);
SATU_API satu_tensor *satu_session_output(satu_session *session, size_t index);
SATU_API satu_tensor *satu_session_find_input(satu_session *session, const char *name);
SATU_API satu_tensor *satu_session_find_output(satu_session *session, const char *name);

// Plans for resized inputs now, so that output shapes can be read before a run. A run does this when needed.
SATU_API satu_status satu_session_prepare(satu_session *session, satu_error *error);

// Computes the outputs and leaves the inputs intact. State (variables, recurrent cells) carries over to the next run.
// With static shapes it allocates nothing. The one input that is written is a cache which ATTENTION or a basic LSTM
// updates in place.
SATU_API satu_status satu_session_run(satu_session *session, satu_error *error);

// Starts a run on another thread. Until satu_session_wait has given its result, the session and its tensors may be
// used only to wait, cancel or destroy.
SATU_API satu_status satu_session_start(satu_session *session, satu_error *error);

// The result of the started run, or SATU_RUNNING if it has not ended within `seconds`. Negative waits for ever.
SATU_API satu_status satu_session_wait(satu_session *session, double seconds, satu_error *error);

// Makes a run in progress end with SATU_CANCELLED, at the latest after its current step, also inside a loop. It does
// nothing between runs. Safe from any thread and from a signal handler.
SATU_API void satu_session_cancel(satu_session *session);

// Gives each later run a deadline, this long after its start, past which it ends with SATU_TIMED_OUT. 0 for none.
SATU_API void satu_session_set_timeout(satu_session *session, double seconds);

// The session's state, as tensors to read or write. A variable has no shape until it is first assigned. Of a batch that
// runs one by one, this is the first sample's; resetting, saving and restoring cover them all.
SATU_API size_t satu_session_state_count(const satu_session *session);
SATU_API satu_tensor *satu_session_state(satu_session *session, size_t index);

// Gives all samples of such a batch the value that this piece of state has now.
SATU_API satu_status satu_session_spread_state(satu_session *session, size_t index, satu_error *error);

// Returns the state to that of a new session.
SATU_API satu_status satu_session_reset(satu_session *session, satu_error *error);

// Saved state can be restored into any session of the same model. A failed restore changes nothing.
SATU_API size_t satu_session_saved_size(const satu_session *session);
SATU_API satu_status satu_session_save(const satu_session *session, void *buffer, size_t capacity, satu_error *error);
SATU_API satu_status satu_session_restore(satu_session *session, const void *saved, size_t size, satu_error *error);

// ---- Looking inside ----

// A tensor that a run has just made. All of it is valid only during the callback.
typedef struct {
  const satu_tensor *tensor;
  const void *data;    // Its elements, which satu_tensor_read also gives.
  int subgraph, index; // Of the file's tensor whose value it holds.
  int operator_index;  // Of the operator that makes it, or into which that one was folded.
  const char *operator_name, *backend;
} satu_watched;

// `error` is never NULL. A status other than SATU_OK ends the run with that status. It must not use the session.
typedef satu_status satu_watch_fn(void *context, const satu_watched *watched, satu_error *error);

// Shows later runs' tensors to `callback`, one at a time and as they are made; NULL stops that. Outputs and state stay
// the same to the bit. Without `all`, it sees what the steps write, and so nothing inside a fused step or a plug-in's
// part. With `all`, it sees each operator's outputs, from a second, unfused pass on the same backends. That takes time
// and memory, and its floats may round differently. Constants, folded ones too, are not shown.
SATU_API satu_status satu_session_watch(satu_session *session, satu_watch_fn *callback, void *context, bool all,
                                        satu_error *error);

// Starts a new trace of every step of later runs, or stops adding to the trace.
SATU_API satu_status satu_session_trace(satu_session *session, bool on, satu_error *error);

typedef enum {
  SATU_DUMP_TRACE = 0,      // JSON for Perfetto and chrome://tracing.
  SATU_DUMP_GRAPH_TEXT = 1, // The model's graphs before compilation,
  SATU_DUMP_GRAPH_DOT = 2,  // and the same for Graphviz.
  SATU_DUMP_STEPS_TEXT = 3, // The steps that the session has planned, with their backends and memory,
  SATU_DUMP_STEPS_DOT = 4,  // and the same for Graphviz, coloured by backend.
  SATU_DUMP_PLACEMENT = 5,  // A line for each planned operator: its backend, and why.
} satu_dump;

// *text is UTF-8 and belongs to the session, until the next call of this function.
SATU_API satu_status satu_session_dump(satu_session *session, satu_dump what, const char **text, satu_error *error);

// ---- Tensors ----

SATU_API const char *satu_tensor_name(const satu_tensor *tensor);  // The graph's name for it; may be empty.
SATU_API const char *satu_tensor_alias(const satu_tensor *tensor); // The signature's name for it, or NULL.
SATU_API satu_type satu_tensor_type(const satu_tensor *tensor);

// The rank is -1, and the sizes are 0, while an output's shape is known only after a run.
SATU_API int satu_tensor_rank(const satu_tensor *tensor);
SATU_API const int64_t *satu_tensor_dims(const satu_tensor *tensor);
SATU_API int64_t satu_tensor_elements(const satu_tensor *tensor);
SATU_API size_t satu_tensor_bytes(const satu_tensor *tensor);

// real = scale * (stored - zero_point). The count is 0 if not quantized, 1, or the size of the quantized axis.
// An index out of range gives 0.
SATU_API size_t satu_tensor_scale_count(const satu_tensor *tensor);
SATU_API int satu_tensor_scale_axis(const satu_tensor *tensor);
SATU_API float satu_tensor_scale(const satu_tensor *tensor, size_t index);
SATU_API int64_t satu_tensor_zero_point(const satu_tensor *tensor, size_t index);

// The elements in row-major order. The pointer holds until the tensor changes size or is bound.
SATU_API void *satu_tensor_data(satu_tensor *tensor);

// Copy in or out. `bytes` must equal satu_tensor_bytes, except that strings are written at any size.
SATU_API satu_status satu_tensor_write(satu_tensor *tensor, const void *data, size_t bytes, satu_error *error);
SATU_API satu_status satu_tensor_read(const satu_tensor *tensor, void *data, size_t bytes, satu_error *error);

// Copy real values in or out of a float32, float16 or quantized tensor. Writing rounds to the nearest step and
// saturates; a NaN for a quantized tensor is refused. `count` must equal satu_tensor_elements.
SATU_API satu_status satu_tensor_write_floats(satu_tensor *tensor, const float *values, size_t count,
                                              satu_error *error);
SATU_API satu_status satu_tensor_read_floats(const satu_tensor *tensor, float *values, size_t count, satu_error *error);

// Whether those two take the tensor.
SATU_API bool satu_tensor_holds_reals(const satu_tensor *tensor);

// Gives an input another shape. If its size changes its contents become zero. A first axis of 1 in the file can be
// raised to a batch. Where the graph would fail on that or mix the samples, they run one by one, each with its own
// state.
SATU_API satu_status satu_tensor_resize(satu_tensor *tensor, int rank, const int64_t *dims, satu_error *error);

// Makes an input or output live in the caller's buffer, which must be aligned for the element type, overlap no other
// bound output, and stay valid until the next bind. NULL returns to the session's own memory. Buffers can be swapped
// between runs at no cost. A tensor that outgrows its buffer fails the resize or run.
// An output may share memory with inputs, which a run then overwrites, with the same outputs as if they were apart.
// Where the output is the input with a part replaced (DYNAMIC_UPDATE_SLICE), as a language model's cache is, and both
// start at one address, only that part is written. Otherwise the run first copies the input, into memory that the first
// such run allocates.
SATU_API satu_status satu_tensor_bind(satu_tensor *tensor, void *buffer, size_t capacity, satu_error *error);

#ifdef __cplusplus
}
#endif
#endif
