// onert's inference interface, on satu. docs/from-onert.md lists the differences.
//
// A session goes through these states, and each function names those in which it may be called:
//   new -> (load) -> loaded -> (prepare) -> prepared -> (run) -> finished, which is also prepared.
// Threads: a session belongs to one thread at a time. Sessions are independent of each other.
// Errors: a NULL session or pointer gives UNEXPECTED_NULL, a wrong state INVALID_STATE, and most else ERROR. The cause
// goes to standard error, and to nnfw_get_last_error_message. A failure leaves the state as it was.
#ifndef SATU_NNFW_H
#define SATU_NNFW_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define NNFW_API __attribute__((visibility("default")))
#else
#define NNFW_API
#endif

#define NNFW_MAX_RANK (6)

typedef struct nnfw_session nnfw_session;

typedef enum {
  NNFW_STATUS_NO_ERROR = 0,
  NNFW_STATUS_ERROR = 1,
  NNFW_STATUS_UNEXPECTED_NULL = 2,
  NNFW_STATUS_INVALID_STATE = 3,
  NNFW_STATUS_OUT_OF_MEMORY = 4,
  NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE = 5,
  NNFW_STATUS_DEPRECATED_API = 6,
} NNFW_STATUS;

typedef enum {
  NNFW_TYPE_TENSOR_FLOAT32 = 0,
  NNFW_TYPE_TENSOR_INT32 = 1,
  NNFW_TYPE_TENSOR_QUANT8_ASYMM = 2, // Every uint8 tensor, with or without a scale.
  NNFW_TYPE_TENSOR_BOOL = 3,
  NNFW_TYPE_TENSOR_UINT8 = 4,
  NNFW_TYPE_TENSOR_INT64 = 5,
  NNFW_TYPE_TENSOR_QUANT8_ASYMM_SIGNED = 6,
  NNFW_TYPE_TENSOR_QUANT16_SYMM_SIGNED = 7,
} NNFW_TYPE;

typedef enum { NNFW_LAYOUT_NONE = 0, NNFW_LAYOUT_CHANNELS_LAST = 1, NNFW_LAYOUT_CHANNELS_FIRST = 2 } NNFW_LAYOUT;

typedef enum { NNFW_INFO_ID_VERSION = 0 } NNFW_INFO_ID; // Of the interface, as 0xMMmmmmPP: 1.31.0.

typedef struct nnfw_tensorinfo {
  NNFW_TYPE dtype;
  int32_t rank;
  int32_t dims[NNFW_MAX_RANK]; // -1 for a size that is still open.
} nnfw_tensorinfo;

// On failure *session is NULL. Closing cancels a run in progress, and ignores NULL.
NNFW_API NNFW_STATUS nnfw_create_session(nnfw_session **session);
NNFW_API NNFW_STATUS nnfw_close_session(nnfw_session *session);

// Any state, and the session may be NULL.
NNFW_API NNFW_STATUS nnfw_query_info_u32(nnfw_session *session, NNFW_INFO_ID id, uint32_t *value);

// ---- New ----

// The folder for traces and ranges.
NNFW_API NNFW_STATUS nnfw_set_workspace(nnfw_session *session, const char *folder);

// A model file, or a package as a folder or a zip archive. Preparing fails if it has changed since.
NNFW_API NNFW_STATUS nnfw_load_model_from_file(nnfw_session *session, const char *path);

// ---- Loaded ----

// As in "acl_cl;cpu", in under 32 characters. Preparing skips those that are absent, and fails if all are.
NNFW_API NNFW_STATUS nnfw_set_available_backends(nnfw_session *session, const char *backends);

// With CHANNELS_FIRST, a tensor of rank 4 has NCHW data and sizes once the session is prepared.
NNFW_API NNFW_STATUS nnfw_set_input_layout(nnfw_session *session, uint32_t index, NNFW_LAYOUT layout);
NNFW_API NNFW_STATUS nnfw_set_output_layout(nnfw_session *session, uint32_t index, NNFW_LAYOUT layout);

NNFW_API NNFW_STATUS nnfw_prepare(nnfw_session *session);

// ---- Any state but new ----

NNFW_API NNFW_STATUS nnfw_input_size(nnfw_session *session, uint32_t *count);
NNFW_API NNFW_STATUS nnfw_output_size(nnfw_session *session, uint32_t *count);

// An output has the shape that the last preparation or run gave it. A type or rank that the struct cannot hold fails.
NNFW_API NNFW_STATUS nnfw_input_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo *info);
NNFW_API NNFW_STATUS nnfw_output_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo *info);

// Resizes an input, for the next preparation or run. Sizes must be positive, and `dtype` is not read.
NNFW_API NNFW_STATUS nnfw_set_input_tensorinfo(nnfw_session *session, uint32_t index, const nnfw_tensorinfo *info);

// ---- Prepared ----

// The buffer is borrowed for each later run, which checks its length. `type` converts nothing: a run fails if it is
// FLOAT32 and the buffer has one float for each element of a quantized tensor. nnfw_set_input_type asks for floats.
NNFW_API NNFW_STATUS nnfw_set_input(nnfw_session *session, uint32_t index, NNFW_TYPE type, const void *buffer,
                                    size_t length);
NNFW_API NNFW_STATUS nnfw_set_output(nnfw_session *session, uint32_t index, NNFW_TYPE type, void *buffer,
                                     size_t length);

// INSUFFICIENT_OUTPUT_SIZE when a resize or the data made an output outgrow its buffer. Its new shape can then be read.
NNFW_API NNFW_STATUS nnfw_run(nnfw_session *session);

// The same on another thread. Leave the buffers alone until nnfw_await, which gives the result.
NNFW_API NNFW_STATUS nnfw_run_async(nnfw_session *session);
NNFW_API NNFW_STATUS nnfw_await(nnfw_session *session); // ERROR if no run was started.

// ---- Withdrawn: these give DEPRECATED_API ----

NNFW_API NNFW_STATUS nnfw_apply_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo info);
NNFW_API NNFW_STATUS nnfw_set_op_backend(nnfw_session *session, const char *op, const char *backend);

#ifdef __cplusplus
}
#endif
#endif
