// The operator contract. An operator is one row of ops.def and the methods that the row names:
//
//   options  lists the fields of its options, which are read from the file once
//   infer    checks types, quantization and shapes, and gives each output its shape
//   prepare  derives pointer-free parameters and asks for scratch
//   run      computes; there is one per type family, so that firmware links only those it uses
//
// They see a temporary view of their tensors, never the graph. They use no heap, no stdio and no global state.
#ifndef SATU_OPS_OP_H
#define SATU_OPS_OP_H

#include "base/operand.h"
#include "base/quant.h"
#include "ops/options.h"

// Which `run` serves a node. It is the type of input 0 (of output 0 if there is no input) unless `infer` says
// otherwise.
typedef int satu_family;
#define SATU_DYNAMIC_RANGE 31 // Float activations with int8 or int4 weights.
#define SATU_HALF_WEIGHTS 0   // float32 activations with float16 or bfloat16 weights. No type has this number.

// Sets of families, for rows and for satu_expect_types.
#define SATU_SET(family) (UINT32_C(1) << (family))
#define SATU_F32 SATU_SET(SATU_FLOAT32)
#define SATU_F16 SATU_SET(SATU_FLOAT16)
#define SATU_BF16 SATU_SET(SATU_BFLOAT16)
#define SATU_F64 SATU_SET(SATU_FLOAT64)
#define SATU_I4 SATU_SET(SATU_INT4)
#define SATU_I8 SATU_SET(SATU_INT8)
#define SATU_I16 SATU_SET(SATU_INT16)
#define SATU_I32 SATU_SET(SATU_INT32)
#define SATU_I64 SATU_SET(SATU_INT64)
#define SATU_U4 SATU_SET(SATU_UINT4)
#define SATU_U8 SATU_SET(SATU_UINT8)
#define SATU_U16 SATU_SET(SATU_UINT16)
#define SATU_U32 SATU_SET(SATU_UINT32)
#define SATU_B8 SATU_SET(SATU_BOOL)
#define SATU_C64 SATU_SET(SATU_COMPLEX64)
#define SATU_C128 SATU_SET(SATU_COMPLEX128)
#define SATU_STR SATU_SET(SATU_STRING)
#define SATU_HYBRID SATU_SET(SATU_DYNAMIC_RANGE)
#define SATU_HALVES SATU_SET(SATU_HALF_WEIGHTS)
#define SATU_GGML (2 * SATU_SET(SATU_GGML_IQ4_XS) - SATU_SET(SATU_GGML_Q4_0))
#define SATU_INTEGERS (SATU_I8 | SATU_I16 | SATU_I32 | SATU_I64 | SATU_U8 | SATU_U16 | SATU_U32 | SATU_SET(SATU_UINT64))
#define SATU_PLAIN (SATU_STR - SATU_F32)           // Every type whose elements are a fixed number of whole bytes.
#define SATU_PACKED (SATU_STR | SATU_I4 | SATU_U4) // Those whose elements have no address of their own.
#define SATU_MOVABLE (SATU_PLAIN | SATU_PACKED)
#define SATU_SCALABLE (SATU_I8 | SATU_U8 | SATU_I16) // Those that stand for real values when they have a scale.

typedef struct satu_op satu_op;
typedef struct satu_op_view satu_op_view;

struct satu_op_view {
  const satu_op *op;
  const void *options;
  // Unless the row is variadic, `in_count` is its maximum, and missing inputs are not satu_present.
  // The `data` of the inputs in the row's `shape_inputs` is there, as is that of all inputs when an output is a string
  // tensor. That of others is there only for constants.
  const satu_operand *in;
  satu_operand *out; // Types and quantization are the file's, and so are the shapes until `infer` sets them.
  const satu_operand *intermediates;
  int in_count, out_count, intermediate_count;

  satu_family family;   // `infer` may change it.
  size_t scratch_bytes; // `prepare` may set it. Aligned to 16 bytes, with undefined contents.
  size_t state_bytes;   // `prepare` may set it, to a size that no shape decides. Zero at first and after a reset.
  // `prepare` sets these when output 0 is simply the bytes of an input from some offset on. `run` may then be skipped.
  int view_of; // -1 otherwise.
  size_t view_offset;

  void *params; // From satu_op_params.
  void *(*allocate)(void *allocator, size_t bytes);
  void *allocator;
#if SATU_ON_HOST
  const satu_record *params_record; // NULL for a tuned kernel's, which are the same bytes on every target.
#endif
};

// Aligned for their types. An absent input is NULL. Outputs overlap no input unless the row says SATU_IN_PLACE.
typedef struct {
  const void *const *in;
  void *const *out;
  void *scratch, *state;
} satu_buffers;

typedef struct satu_description satu_description;

typedef struct {
  const satu_options_layout *options; // NULL if it has none. Those that it is given are then zero.
  satu_status (*infer)(satu_op_view *op, satu_error *err);
  satu_status (*prepare)(satu_op_view *op, satu_error *err); // Follows a successful `infer` on the same view.
#if SATU_ON_HOST
  // All of these may be NULL. The first is as the operator defines them, however a kernel does the work.
  uint64_t (*multiply_adds)(const satu_op_view *op);
  // For an operator that can take much longer than its tensors and multiply-adds suggest: rough arithmetic operations
  // for the worst values that the shapes allow. Those of `infer` are asked of a view that need not be valid.
  double (*inference_work)(const satu_op_view *op);
  double (*work)(const satu_op_view *op);
  // What a plug-in needs beside the options, from a prepared view. See describe.h.
  void (*describe)(const satu_op_view *op, satu_description *description);
#endif
} satu_op_methods;

// Neither `prepare` nor `run` is called when every output is empty, but inputs may be empty when an output is not.
typedef satu_status satu_run_fn(const void *params, const satu_buffers *io, satu_error *err);

enum {
  SATU_IN_PLACE = 1 << 0,       // Output 0 may be the very buffer of any input with its shape and element size.
  SATU_SIDE_EFFECTS = 1 << 1,   // Never folded or dropped: it is random, or updates something.
  SATU_HAS_ACTIVATION = 1 << 2, // Its options start with a satu_activation, which passes may set.
  SATU_SPARSE_INPUTS = 1 << 3,  // Any input may be absent; `infer` checks which.
  SATU_SHAPE_ONLY = 1 << 4,     // It never reads the elements of its inputs.
  SATU_ELEMENTWISE = 1 << 5,    // Each element of its one output depends only on the inputs at that position.
  SATU_HOSTED = 1 << 6,         // The runtime carries it out: control flow and resources.
  SATU_REPEATABLE = 1 << 7,     // It updates state at a given position, so that running it again does no harm.
};

// How an operator on floats becomes one on integers. Those from SATU_DENSE on have weights with a scale for each
// channel.
typedef enum {
  SATU_STAYS_FLOAT,
  SATU_OWN_SCALE,        // Each input and output has the scale of its own range.
  SATU_SHARED_SCALE,     // All have one.
  SATU_REDUCTION,        // Own scales. It may start a norm.
  SATU_POWER,            // It stays float, and may start a norm.
  SATU_PRODUCT,          // Own scales, for a matrix product of two activations.
  SATU_RECTIFIER,        // Own scales. Inputs below 0 are all alike,
  SATU_GATE,             // and here those below -4.
  SATU_SIGMOID,          // The output's scale is fixed for 0 to 1, and large inputs saturate.
  SATU_SIGNED_SIGMOID,   // The same for -1 to 1.
  SATU_SIGNED_UNIT,      // Fixed for -1 to 1.
  SATU_DISTRIBUTION,     // Fixed for 0 to 1. Only inputs near the largest of their row matter.
  SATU_LOG_DISTRIBUTION, // Fixed for -16 to 0.
  SATU_SELECTION,        // It stays float, and its outputs are a choice among its inputs.
  SATU_RECURRENT,        // Only its weights can become integers.
  SATU_DENSE,
  SATU_CONVOLUTION,
  SATU_DEPTHWISE,
  SATU_TRANSPOSED,
  SATU_LOOKUP, // Its rows come out as floats.
} satu_quantizing;
enum { SATU_RULE_BITS = 31, SATU_ONLY_8_BITS = 32 }; // The second is added where LiteRT has no code for int16.

#define SATU_MANY INT32_MAX // As a maximum count: variadic.
#define SATU_IN(index) (UINT64_C(1) << (index))
#define SATU_INS(first, last) (2 * SATU_IN(last) - SATU_IN(first))
#define SATU_MAX_RUNS (SATU_ON_HOST ? 12 : 1) // The rows of firmware name their own.

// A row is SATU_OP(NAME, methods, arity, fields, runs) for the builtin code NAME, SATU_CUSTOM_OP(ID, "name", ...) for a
// custom operator that is built in, or SATU_INTERNAL_OP(ID, ...) for one that only passes create.
// SATU_ALIASED_OP(ID, ...) is one that files name only through aliases.def.
// SATU_FORM_OP(ID, NAME, ...) is a second form of a builtin, which its number of inputs tells apart.
//   arity   SATU_ARITY(fewest inputs, most inputs, fewest outputs, most outputs)
//   fields  SATU_WITH(.flags = ..., .shape_inputs = SATU_IN(1), ...), or SATU_WITH(.flags = 0)
//   runs    SATU_RUN(families, function) SATU_RUN(...) ...
#define SATU_ARITY(a, b, c, d) .min_inputs = (a), .max_inputs = (b), .min_outputs = (c), .max_outputs = (d)
#define SATU_WITH(...) __VA_ARGS__

typedef enum {
#define SATU_ROW(id, ...) SATU_OP_##id,
#include "ops/rows.inc"
  SATU_OP_COUNT,
  SATU_OP_REGISTERED = SATU_OP_COUNT, // A custom operator of the caller's.
} satu_op_id;

typedef struct {
  uint32_t families;
  satu_run_fn *run;
} satu_op_run;

struct satu_op {
  satu_op_id id;
  const char *name;
  int32_t code; // SATU_CODE_CUSTOM for custom operators, SATU_NO_CODE for internal ones.
  const satu_op_methods *methods;
  int min_inputs, max_inputs, min_outputs, max_outputs;
  uint16_t flags;
  uint8_t moved_inputs;    // The inputs whose elements `run` copies to the outputs, stored values unchanged.
  uint8_t quantizing;      // A satu_quantizing.
  uint32_t weight_inputs;  // Those that a backend may repack. `infer` and `prepare` never read their elements.
  uint64_t shape_inputs;   // The inputs whose values `infer` and `prepare` need.
  uint64_t updated_inputs; // The inputs that `run` updates in place, through satu_updated.
  satu_op_run runs[SATU_MAX_RUNS];
};
#define SATU_NO_CODE INT32_MIN

#define SATU_RUN(families, function) SATU_DECLARED satu_run_fn function;
#ifdef SATU_EXPORTED // There a declaration is static, and GCC would keep the methods in a build without optimization.
#define SATU_ROW(id, name, code, methods, arity, fields, runs) runs
#else
#define SATU_ROW(id, name, code, methods, arity, fields, runs) \
  extern const satu_op_methods methods;                        \
  runs
#endif
#include "ops/rows.inc"
#undef SATU_RUN

const satu_op *satu_op_get(satu_op_id id);
const satu_op *satu_op_find(const satu_schema_operator *source);     // NULL if satu lacks it.
satu_run_fn *satu_op_run_for(const satu_op *op, satu_family family); // NULL if it has none.

// Sets the default family, calls `infer`, and checks that a `run` serves the family.
satu_status satu_op_infer(satu_op_view *op, satu_error *err);

// Zeroed parameters, aligned to 8 bytes, which `run` will receive. Call it at most once. NULL when out of memory.
static inline void *satu_op_params(satu_op_view *op, size_t bytes) {
  op->params = op->allocate(op->allocator, bytes);
  return op->params;
}

#if SATU_ON_HOST
#define SATU_NAME_PARAMS(op, type) ((op)->params_record = SATU_RECORD_OF(type))
#else
#define SATU_NAME_PARAMS(op, type) ((void)0)
#endif

// Declares `name` as the new parameters, with `extra` bytes for a flexible array, or returns from `prepare`.
// The type has a record: see base/record.h.
#define SATU_NEW_PARAMS(type, name, op, extra, err)                                                 \
  SATU_NAME_PARAMS(op, type);                                                                       \
  type *name = satu_op_params(op, sizeof(type) + (extra)); /* NOLINT(bugprone-macro-parentheses) */ \
  if (!(name)) return satu_no_memory(err)

// The options of a view and the parameters of a prepared one, for code outside the operator's own files. An operator
// may have other parameters for each form of its weights, so a debug build checks the struct's name.
#if SATU_ON_HOST
const void *satu_checked_options(const satu_op *op, const void *options, const char *type);
const void *satu_checked_params(const satu_op_view *op, const char *type);
#define SATU_OPTIONS(view, type) ((const type *)satu_checked_options((view)->op, (view)->options, #type))
#define SATU_PARAMS(view, type) ((const type *)satu_checked_params(view, #type))
#else
#define SATU_OPTIONS(view, type) ((const type *)(view)->options)
#define SATU_PARAMS(view, type) ((const type *)(view)->params)
#endif

static inline void *satu_updated(const satu_buffers *io, int index) { return (void *)io->in[index]; }

#endif
