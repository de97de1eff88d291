// The state of reading an ONNX file: its messages, its nodes and the values between them.
//
// Each ONNX operator is a function that spells it in satu's operators, with the helpers of formula.h. A value's type
// and rank are known while reading, and its sizes where they follow from the sizes that the file fixes. After a failure
// every helper does nothing and yields a placeholder, so that a whole formula is checked once.
#ifndef SATU_FILES_ONNX_READER_H
#define SATU_FILES_ONNX_READER_H

#include <string.h>

#include "files/read.h"
#include "graph/build.h"
#include "wire/protobuf.h"

#define ONNX_OPEN (-1)                   // A size that only a run tells.
#define ONNX_UNKNOWN (INT32_MIN + 0x5a7) // An element that only a run tells.

enum {
  ONNX_NEWEST_OPSET = 29,
  ONNX_SMALL_BYTES = 64 << 10, // Constants up to this size are aligned copies, and are folded while reading.
  ONNX_USUAL_PORTS = 16,       // A node's lists of inputs and outputs are at least this long.
};

typedef struct onnx_reader onnx_reader;
typedef struct onnx_node onnx_node;
typedef struct onnx_value onnx_value;

// A graph that is being built. What it uses of the graphs around it becomes its last inputs.
typedef struct onnx_frame {
  struct onnx_frame *outer;
  int graph, captured_count;
  onnx_value **captured;
} onnx_frame;

struct onnx_value {
  satu_type type;
  int rank;
  int64_t dim[SATU_MAX_RANK]; // Each may be ONNX_OPEN.
  satu_quant quant;
  const void *data;    // Of a constant. Unless it is small, it lies in the file at any alignment.
  const void *partial; // The elements of a short list of sizes, of which some are ONNX_UNKNOWN.
  satu_pager *pager;
  bool fixed;              // It follows from constants alone, and will be one once the graph is folded.
  bool guessed;            // It stands in for the output of a blocked node.
  satu_type half;          // The 16-bit type that the file gives to this float32, if any.
  const onnx_node *origin; // The node of the file that made it.
  onnx_value *scaled;      // The same numbers as a quantized tensor, for the input or output of a DequantizeLinear.

  const onnx_frame *home, *seen_in;      // The graph that makes it, and the last other one that read it.
  int index, seen_as;                    // Its value in those.
  onnx_value *narrow;                    // The constant of 16-bit floats that it widens.
  onnx_value *pixels;                    // The same with its channels last, if a layer has made it so.
  onnx_value *shape;                     // From satu_onnx_shape.
  onnx_value *transposed, *untransposed; // The last transpose of it, and what it is a transpose of.
  int8_t order[SATU_MAX_RANK];           // Of the latter.
};

typedef struct {
  satu_string name;
  satu_vector message;
  bool used;
} onnx_attribute;

typedef onnx_value *onnx_operator_fn(onnx_reader *r, onnx_node *n); // Yields output 0, and stores the others in n->out.

enum {
  ONNX_MOVES = 1 << 0,      // It only picks among the elements of input 0, so it can work on their quantized form.
  ONNX_ON_BYTES = 1 << 1,   // It has integer kernels, for use between DequantizeLinear and QuantizeLinear.
  ONNX_OWN_TYPES = 1 << 2,  // Its outputs do not take the width of its float inputs.
  ONNX_ALL_INPUTS = 1 << 3, // None may be absent.
};

// A row of operators.def.
typedef struct {
  const char *domain, *name;
  int first_opset, required_inputs, most_inputs;
  onnx_operator_fn *read;
  int variant; // Tells apart the operators that share a function.
  unsigned flags;
} onnx_operator;

struct onnx_node {
  const onnx_operator *op; // NULL for the call of a function.
  int opset;
  onnx_value **in, **out; // NULL where absent.
  satu_string *out_names;
  int in_count, out_count, attribute_count;
  onnx_attribute *attributes;
};

typedef struct onnx_scope onnx_scope;
typedef struct onnx_function onnx_function;

struct onnx_reader {
  satu_builder b; // Its `status` is the reader's. SATU_UNSUPPORTED ends a node only, unless `stopped` is set.
  const satu_package_model *file;

  satu_region work; // Lives until the file is read.
  satu_error cause;
  onnx_frame *frame;
  onnx_scope *scope;
  onnx_function *functions;
  int function_count, depth, main_graph;
  uint64_t steps;               // Through fields and tables, which a small file could repeat without end.
  bool stopped;                 // A limit is passed or the file is damaged.
  bool blocked;                 // Some node is a blocker.
  bool needs_facts;             // The failure is for want of a rank or a constant, which a guess may be the cause of.
  bool keeps_nodes;             // Nothing is folded.
  const satu_operand *encoding; // Of the result, while an operator is read for quantized inputs.
  onnx_value nothing;
};

static inline bool satu_onnx_ok(const onnx_reader *r) { return r->b.status == SATU_OK; }

// ---- Failures: message.c. Only the first counts. They yield the placeholder. ----

onnx_value *satu_onnx_invalid(onnx_reader *r, const char *format, ...) SATU_PRINTF(2);
onnx_value *satu_onnx_lack(onnx_reader *r, const char *format, ...) SATU_PRINTF(2); // The node becomes a blocker.
onnx_value *satu_onnx_need(onnx_reader *r, const char *what); // The same, since `what` is not known while reading.
void satu_onnx_check(onnx_reader *r, satu_status status); // For a call with r->b.err whose failure ends the reading.

#define ONNX_REQUIRE(r, condition, ...)                                             \
  do {                                                                              \
    if (!satu_onnx_ok(r) || !(condition)) return satu_onnx_invalid(r, __VA_ARGS__); \
  } while (0)

// ---- Messages: message.c ----

void *satu_onnx_take(onnx_reader *r, size_t count, size_t size); // Zeroed, in r->work. NULL after a failure.
static inline onnx_value **satu_onnx_take_list(onnx_reader *r, size_t count) {
  return (onnx_value **)satu_onnx_take(r, count, sizeof(void *));
}
bool satu_onnx_step(onnx_reader *r, uint64_t steps); // False past the limit on work.

bool satu_onnx_next(onnx_reader *r, satu_proto *message, uint32_t number,
                    satu_proto_field *field); // The next one with that number.
satu_proto_field satu_onnx_field(onnx_reader *r, satu_vector message,
                                 uint32_t number); // The last. Zeros if there is none.
satu_string satu_onnx_text(onnx_reader *r, satu_vector message, uint32_t number);
int satu_onnx_count_fields(onnx_reader *r, satu_vector message, uint32_t number);

typedef struct {
  const int64_t *at;
  int count;
} onnx_integers;

// A repeated field, packed or not, of numbers of `width` bytes or, with 0, of varints.
onnx_integers satu_onnx_numbers(onnx_reader *r, satu_vector message, uint32_t number, size_t width);

static inline bool satu_onnx_is(satu_string text, const char *word) {
  return satu_string_equal(text, satu_string_of(word));
}
#define ONNX_SHOWN(text) (int)satu_min_size((text).size, 100), (text).data // For "%.*s".

// ---- Attributes: message.c. One that its operator never asks for makes the node a blocker. ----

satu_vector satu_onnx_attribute(onnx_reader *r, const onnx_node *n,
                                const char *name); // `data` is NULL if there is none.
bool satu_onnx_has(onnx_reader *r, const onnx_node *n, const char *name);
// Accepts one that has no bearing on the result.
static inline void satu_onnx_ignore(onnx_reader *r, const onnx_node *n, const char *name) { satu_onnx_has(r, n, name); }
int64_t satu_onnx_int(onnx_reader *r, const onnx_node *n, const char *name, int64_t otherwise);
float satu_onnx_float(onnx_reader *r, const onnx_node *n, const char *name, float otherwise);
onnx_integers satu_onnx_ints(onnx_reader *r, const onnx_node *n, const char *name);
satu_vector satu_onnx_message(onnx_reader *r, const onnx_node *n, const char *name,
                              uint32_t number); // A tensor or a graph.
// The position of a text among `choices`, which are separated by spaces. The first is the default.
int satu_onnx_choice(onnx_reader *r, const onnx_node *n, const char *name, const char *choices);
int satu_onnx_find_word(satu_string word, const char *choices); // -1 if it is not there.

// ---- Tensors: tensor.c ----

satu_type satu_onnx_type(onnx_reader *r, int64_t number);
onnx_value *satu_onnx_tensor(onnx_reader *r, satu_vector message);
// Adds the files that hold the external data of a model's tensors.
void satu_onnx_gather_files(onnx_reader *r, satu_vector model, satu_companions *companions);
// The type and shape in a ValueInfoProto. The rank is -1 if it has none.
satu_operand satu_onnx_declared(onnx_reader *r, satu_vector info);
onnx_value *satu_onnx_widen(onnx_reader *r, onnx_value *x); // 16-bit floats become float32, in which all is computed.

// ---- Graphs of the file: graph.c ----

extern const onnx_operator satu_onnx_operators[];
extern const size_t satu_onnx_operator_count;

void satu_onnx_main_graph(onnx_reader *r, satu_vector model);

// Reads the nodes of a GraphProto into the graph that is being built. The list of outputs is never NULL unless the
// reader has failed.
onnx_value **satu_onnx_subgraph(onnx_reader *r, satu_vector graph, onnx_value *const *in, int in_count, int *out_count);

static inline bool satu_onnx_wants(const onnx_node *n, int output) {
  return output < n->out_count && n->out_names[output].size > 0;
}

// The node that made `x`, if it is that operator.
static inline const onnx_node *satu_onnx_made_by(const onnx_value *x, const char *name) {
  return x && x->origin && strcmp(x->origin->op->name, name) == 0 ? x->origin : NULL;
}

// ---- Weights: weights.c ----

// Ends a graph: drops what nothing reads, and aligns and rearranges its large constants.
void satu_onnx_settle_graph(onnx_reader *r, satu_graph *graph);

#define ONNX_ROW(domain, name, opset, required, most, function, variant, flags) \
  onnx_operator_fn satu_onnx_read_##function;
#include "files/onnx/operators.def"
#undef ONNX_ROW

#endif
