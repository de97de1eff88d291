// For writing custom operators: a reader for their options, and the form that they have in firmware, where the same
// definition serves the interpreter of micro.h and exported code. That for hosts is satu_custom_op in satu.h.
#ifndef SATU_CUSTOM_H
#define SATU_CUSTOM_H

#include "satu/satu.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Options ----

#ifndef SATU_OPTION_API
#define SATU_OPTION_API SATU_API
#endif

// Converters store an operator's attributes as a FlexBuffer map. Each of these reads one from a call's option bytes,
// and leaves its results alone if the key is missing, so give those their defaults first. Bytes that are no such map,
// and a value of another kind or out of range, are SATU_INVALID_MODEL. Integers, floats and bools are all numbers.
SATU_OPTION_API satu_status satu_custom_option_int(const void *options, size_t size, const char *key, int32_t *value);
SATU_OPTION_API satu_status satu_custom_option_number(const void *options, size_t size, const char *key, double *value);

// A list of at most `capacity` numbers.
SATU_OPTION_API satu_status satu_custom_option_numbers(const void *options, size_t size, const char *key,
                                                       double *values, size_t capacity, size_t *count);

// A string or a blob, which lies in the options and need not end in a NUL.
SATU_OPTION_API satu_status satu_custom_option_text(const void *options, size_t size, const char *key,
                                                    const char **text, size_t *length);

// ---- Operators in firmware ----

typedef struct {
  void *data;
  size_t bytes;
  int32_t type; // A satu_type; SATU_TYPE_NONE for an absent optional input.
  int32_t rank, dims[SATU_MAX_RANK];
  float scale; // real = scale * (stored - zero_point). 0 if not quantized; the first of several.
  int32_t zero_point;
} satu_micro_tensor;

typedef struct satu_micro_needs satu_micro_needs;

// One use of a custom operator, valid during the callback.
typedef struct {
  const void *options; // The operator's option bytes from the file.
  size_t options_size;
  const satu_micro_tensor *inputs;
  size_t input_count;
  satu_micro_tensor *outputs;
  size_t output_count;
  satu_micro_needs *needs; // For `infer` to fill. It starts as zeros, and is NULL in the other callbacks.
  void *tables;            // These three are NULL if it has not asked for them. `set_up` has only the first.
  void *state, *scratch;
  size_t state_size;
} satu_micro_call;

typedef satu_status satu_micro_custom_fn(void *context, const satu_micro_call *call);

// The sizes are those of satu_custom_needs. Either callback may be NULL.
struct satu_micro_needs {
  size_t table_bytes, state_bytes, scratch_bytes;
  satu_micro_custom_fn *set_up; // Follows `infer`, and fills the tables, which start as zeros.
  satu_micro_custom_fn *reset;  // Starts the state, which is zeros, before the first run and that after a reset.
};

typedef struct {
  const char *name;          // The operator's name in the file. It takes precedence over one that satu has built in.
  void *context;             // Passed to the callbacks.
  satu_micro_custom_fn *run; // Fills the outputs.
  // Sets each output's `rank` and `dims`, and the call's `needs`. Only constant inputs have data, unless
  // `shapes_depend_on_data` is set. NULL keeps the shapes stored in the file.
  satu_micro_custom_fn *infer;
  bool shapes_depend_on_data;
} satu_micro_custom_op;

#ifdef __cplusplus
}
#endif
#endif
