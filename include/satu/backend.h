// Plug-ins: backends that are built apart from satu, such as those for a GPU or an NPU. docs/backends.md is the guide.
//
// satu offers a plug-in each operator, then hands it the ones that it took as parts: runs of operators with fixed
// shapes. A part becomes one step of a run. Only the tensors on its border exist in host memory, so inside it the
// plug-in keeps data where it likes and fuses as it likes. A plug-in calls no function of satu and does not link to it.
//
// Threads: sessions on different threads call `refuses` and `bind` with one context at the same time. Different bound
// parts may run at the same time; each is used by one thread at a time, but not always the same.
// Errors: `error` is never NULL. Write the cause there when returning a status other than SATU_OK.
// Versions: structs only grow at their ends. SATU_PLUGIN_VERSION changes if anything else does.
#ifndef SATU_BACKEND_H
#define SATU_BACKEND_H

#include <string.h>

#include "satu.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SATU_PLUGIN_VERSION 1

// Flags for the form in which a border tensor is handed over. With none it has its own type, in row-major order.
enum {
  SATU_FORM_CHANNELS_FIRST = 1 << 0, // A tensor of rank 4 lies as NCHW, though its `dims` stay NHWC.
  SATU_FORM_FLOAT32 = 1 << 1,        // The real values of a float or quantized tensor, as float32,
  SATU_FORM_FLOAT16 = 1 << 2,        // or as float16.
};

typedef struct {
  size_t id; // Its position in the part's `tensors`.
  const char *name;
  satu_type type;
  int rank;
  int64_t dims[SATU_MAX_RANK];
  size_t elements, bytes; // The bytes are those of its own type, whatever the form.
  // real = scale * (stored - zero_point). Both arrays have `scale_count` entries: 0, 1 or the size of `scale_axis`.
  const float *scales;
  const int64_t *zero_points;
  size_t scale_count;
  int scale_axis;
  // The elements of a constant, or of an input that decides shapes. Otherwise NULL. A constant's address is the same in
  // all sessions and holds until `close`, so it can be the key for weights that are uploaded once.
  const void *data;
  bool constant;
  int readers; // Operator inputs anywhere, and graph outputs, that need it. With one reader it can be fused away.
} satu_part_tensor;

typedef struct {
  const char *name;
  double value;
} satu_part_option;

// Its types, shapes and options have been checked against each other. Some output has elements.
typedef struct {
  // The builtin's name ("CONV_2D"), a custom operator's or a composite's, or one of satu's own: "IDENTITY" (a copy),
  // "SWISH" (x * logistic(x)) and "BULK" (a whole precompiled model).
  const char *name;
  int subgraph, index;                   // Where it stands in the file. The index is -1 for one that satu added.
  const satu_part_tensor *const *inputs; // In the file's order. An absent one is NULL.
  const satu_part_tensor *const *outputs;
  size_t input_count, output_count;
  // Resolved for these shapes; docs/backends.md lists them. Clamp the result to "low" and "high" where they are given.
  const satu_part_option *options;
  size_t option_count;
  const void *bytes; // A custom operator's options, a composite's attributes, or the model of a BULK.
  size_t byte_count;
} satu_part_operator;

static inline double satu_part_option_or(const satu_part_operator *op, const char *name, double otherwise) {
  for (size_t i = 0; i < op->option_count; i++)
    if (strcmp(op->options[i].name, name) == 0) return op->options[i].value;
  return otherwise;
}

// All that it points to stays valid until `unbind`.
typedef struct {
  const satu_part_operator *const *operators; // In an order in which they can run.
  const satu_part_tensor *const *tensors;     // All that they touch.
  const satu_part_tensor *const *inputs;      // The border: those made elsewhere, other than constants,
  const satu_part_tensor *const *outputs;     // and those needed elsewhere.
  size_t operator_count, tensor_count, input_count, output_count;
  const satu_custom_op *const *custom_ops; // The model's registry. NULL-terminated.
  int threads;                             // That `parallel_for` may use.
  bool linear;                             // No other step of the session runs beside this one.

  // `bind` may set these, which start as zero. satu converts to and from the forms, where no neighbour has done so.
  unsigned *input_forms, *output_forms;
  size_t scratch_bytes;
  const char *kernel; // For profiles and traces. Valid until `unbind`.
} satu_part;

// One run of a part. It and the buffers stay valid until `run` returns or, if there is one, `wait` does.
typedef struct satu_part_run satu_part_run;
struct satu_part_run {
  const void *const *inputs; // In the part's order, aligned for their types. Addresses can change between runs.
  void *const *outputs;      // They overlap no input and no other output.
  void *scratch;             // Aligned to 64 bytes, with undefined contents.

  // Call these only on the thread that called `run` or `wait`.
  // Whether the run is cancelled or past its deadline. If so, return SATU_CANCELLED once the buffers are left alone.
  bool (*stopped)(const satu_part_run *run);
  // Does tasks 0 to count - 1 on the session's threads. No two at a time have the same `thread`.
  void (*parallel_for)(const satu_part_run *run, size_t count,
                       void (*task)(const void *context, size_t index, int thread), const void *context);
  // Runs satu's own plain code, or the registered custom operator, for an operator of the part on host buffers.
  satu_status (*run_operator)(const satu_part_run *run, const satu_part_operator *op, const void *const *inputs,
                              void *const *outputs, satu_error *error);
};

typedef struct {
  const char *precision; // The model's: "f32", "bf16" or "f16". A plug-in may always use more.
} satu_plugin_options;

// The inputs and outputs of a precompiled model. satu reads their names, types, shapes and scales, and copies them
// before it next calls the plug-in.
typedef struct {
  const satu_part_tensor *const *inputs, *const *outputs;
  size_t input_count, output_count;
} satu_bulk_ports;

// `name`, `refuses`, `bind` and `run` are required.
struct satu_plugin {
  size_t size; // sizeof(satu_plugin)
  int version; // SATU_PLUGIN_VERSION
  const char *name;
  // NULL-terminated names of operators that satu need not know: "BULK", custom operators and composites. Their outputs
  // have the shapes in the file.
  const char *const *claims;
  void *user; // Passed to `open`. Without that, it is the context.

  // Once per model. `close` follows the last `unbind`.
  satu_status (*open)(void *user, const satu_plugin_options *options, void **context, satu_error *error);
  void (*close)(void *context);
  const char *(*device)(void *context); // What it runs on, for reports. Valid until `close`.

  // NULL to take the operator, or else the reason, which is valid until `close`. `op` is valid during the call.
  // Control flow, operators with state, strings, and shuffled or blockwise weights are never offered.
  const char *(*refuses)(void *context, const satu_part_operator *op);

  // Once per session, part and shape. `unbind` follows each `bind` that succeeds.
  satu_status (*bind)(void *context, satu_part *part, void **bound, satu_error *error);
  void (*unbind)(void *bound);

  // Fills the outputs. With `wait`, it need only start the work: `wait` follows each `run` that succeeds, and the
  // dataflow executors do other steps in between.
  satu_status (*run)(void *bound, const satu_part_run *run, satu_error *error);
  satu_status (*wait)(void *bound, const satu_part_run *run, satu_error *error);

  // For a plug-in that claims "BULK": describes a file that satu does not recognise, which then becomes one BULK
  // operator. SATU_UNSUPPORTED means that the file is not for this plug-in.
  satu_status (*describe)(void *context, const void *data, size_t size, satu_bulk_ports *ports, satu_error *error);
};

// What a plug-in's library exports. The result stays valid while the library is loaded.
#ifdef _WIN32
__declspec(dllexport) const satu_plugin *satu_plugin_entry(void);
#else
SATU_API const satu_plugin *satu_plugin_entry(void);
#endif

#ifdef __cplusplus
}
#endif
#endif
