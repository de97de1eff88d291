// What a host, the interpreter and exported code share in calling a custom operator.
#ifndef SATU_OPS_CUSTOM_H
#define SATU_OPS_CUSTOM_H

#include "ops/op.h"
#include "satu/custom.h"

#define SATU_CUSTOM_MAX_BYTES (UINT32_C(1) << 30) // Of each kind of memory.

// It lies before the operator's own state, and a reset zeroes it. The next run then starts the operator, so whoever
// resets state needs to know nothing of custom operators.
typedef struct {
  uint32_t started;
  uint32_t bytes; // Of the state that was started.
} satu_custom_header;

// What the runtime keeps for so much state.
static inline size_t satu_custom_kept_bytes(size_t state_bytes) {
  return state_bytes > 0 ? sizeof(satu_custom_header) + state_bytes : 0;
}

// Whether the state must be started. If so it is zeros, and the caller sets `started` once that has succeeded.
static inline bool satu_custom_must_start(satu_custom_header *header, size_t state_bytes) {
  if (header->started && header->bytes == state_bytes) return false;
  memset(header, 0, satu_custom_kept_bytes(state_bytes));
  header->bytes = (uint32_t)state_bytes;
  return true;
}

static inline satu_status satu_custom_check_needs(size_t tables, size_t state, size_t scratch, satu_error *err) {
  if ((tables | state | scratch) < SATU_CUSTOM_MAX_BYTES) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "it asks for memory past the limit of 1 GiB");
}

// Where the operator finds an input or an output in a run. `offset` is -1, or a place at the start of the scratch (see
// vela.h) to which an input is copied now, and from which satu_custom_collect takes an output.
static inline void *satu_custom_connect(const satu_buffers *io, size_t input_count, size_t port, int32_t offset,
                                        size_t bytes) {
  void *own = port < input_count ? (void *)io->in[port] : io->out[port - input_count];
  if (offset < 0) return own;
  uint8_t *place = (uint8_t *)io->scratch + offset;
  return own && port < input_count ? memcpy(place, own, bytes) : place;
}

static inline void satu_custom_collect(const satu_buffers *io, size_t output, const void *written, size_t bytes) {
  if (written != io->out[output] && bytes > 0) memcpy(io->out[output], written, bytes);
}

// ---- Exported code ----

// In place of a satu_custom_header. The tables follow, and then the state.
typedef struct {
  uint32_t started, table_bytes, state_bytes, scratch_bytes;
} satu_exported_header;

typedef struct {
  uint32_t bytes;
  int32_t type, rank, dims[SATU_MAX_RANK];
  float scale;
  int32_t zero_point;
  int32_t offset; // See satu_custom_connect.
  uint32_t constant;
} satu_exported_port;

// The same bytes on every target. The name and the options follow the ports.
typedef struct {
  uint32_t input_count, output_count;
  uint32_t name_at, options_at, options_size;
  uint32_t kept_bytes, scratch_bytes; // The room that the operator has.
  uint32_t scratch_at, tensors_at;    // In the step's scratch. The latter has SATU_EXPORTED_TENSOR_BYTES per port.
  satu_exported_port ports[];
} satu_exported_custom;
enum { SATU_EXPORTED_TENSOR_BYTES = 64 };

satu_status satu_custom_run_exported(const void *params, const satu_buffers *io,
                                     const satu_micro_custom_op *const *ops);

#endif
