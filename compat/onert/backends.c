// onert's backend names and scheduler settings, as satu's backends and placement rules.
#include <stdio.h>

#include "session.h"

typedef enum { BACKEND_CPU, BACKEND_OPENCL, BACKEND_REFERENCE, BACKEND_NONE } backend_id;

// satu's name for each, then those of onert's that it stands in for.
static const char *const backend_names[BACKEND_NONE][2] = {
    {"cpu", "cpu acl_neon ruy xnnpack ggml bcq train builtin"},
    {"opencl", "opencl acl_cl gpu_cl"},
    {"reference", "reference"},
};

// onert's operations, and the operators that each is loaded from.
static const char *const backend_operations[][2] = {
    {"AddN", "ADD_N"},
    {"ArgMinMax", "ARG_MAX ARG_MIN"},
    {"Attention", "ATTENTION"},
    {"BatchMatMul", "BATCH_MATMUL"},
    {"BatchToSpaceND", "BATCH_TO_SPACE_ND"},
    {"BCQFullyConnected", "BCQ_FULLY_CONNECTED"},
    {"BCQGather", "BCQ_GATHER"},
    {"BinaryArithmetic", "ADD SUB MUL DIV"},
    {"BroadcastTo", "BROADCAST_TO"},
    {"Comparison", "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL"},
    {"Concat", "CONCATENATION"},
    {"Conv2D", "CONV_2D"},
    {"DepthToSpace", "DEPTH_TO_SPACE"},
    {"DepthwiseConv2D", "DEPTHWISE_CONV_2D"},
    {"DetectionPostProcess", "TFLite_Detection_PostProcess"},
    {"DynamicUpdateSlice", "DYNAMIC_UPDATE_SLICE"},
    {"ElementwiseActivation", "RELU RELU6 RELU_N1_TO_1 LEAKY_RELU ELU LOGISTIC TANH GELU"},
    {"ElementwiseBinary", "MINIMUM MAXIMUM FLOOR_DIV FLOOR_MOD LOGICAL_AND LOGICAL_OR"},
    {"ElementwiseUnary", "ABS CAST COS SIN EXP LOG NEG FLOOR ROUND SQRT RSQRT SQUARE LOGICAL_NOT ZEROS_LIKE QUANTIZE "
                         "DEQUANTIZE Erf"},
    {"EmbeddingLookup", "EMBEDDING_LOOKUP"},
    {"ExpandDims", "EXPAND_DIMS"},
    {"Fill", "FILL"},
    {"FullyConnected", "FULLY_CONNECTED"},
    {"FusedBatchNorm", "FusedBatchNormV3"},
    {"Gather", "GATHER"},
    {"HashtableLookup", "HASHTABLE_LOOKUP"},
    {"InstanceNorm", "INSTANCE_NORM"},
    {"L2Normalization", "L2_NORMALIZATION"},
    {"LogSoftmax", "LOG_SOFTMAX"},
    {"LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"},
    {"OneHot", "ONE_HOT"},
    {"Pack", "PACK"},
    {"Pad", "PAD PADV2"},
    {"Pool2D", "AVERAGE_POOL_2D MAX_POOL_2D"},
    {"Pow", "POW"},
    {"PReLU", "PRELU"},
    {"Range", "RANGE"},
    {"Rank", "RANK"},
    {"Reduce", "MEAN SUM REDUCE_MAX REDUCE_PROD REDUCE_ANY REDUCE_ALL"},
    {"Reshape", "RESHAPE"},
    {"ResizeBilinear", "RESIZE_BILINEAR"},
    {"ResizeNearestNeighbor", "RESIZE_NEAREST_NEIGHBOR"},
    {"Reverse", "REVERSE_V2"},
    {"RmsNorm", "RMS_NORM"},
    {"RoPE", "ROPE"},
    {"Select", "SELECT SELECT_V2"},
    {"Shape", "SHAPE"},
    {"Slice", "SLICE"},
    {"Softmax", "SOFTMAX"},
    {"SpaceToBatchND", "SPACE_TO_BATCH_ND"},
    {"SpaceToDepth", "SPACE_TO_DEPTH"},
    {"Split", "SPLIT"},
    {"SplitV", "SPLIT_V"},
    {"SquaredDifference", "SQUARED_DIFFERENCE"},
    {"Squeeze", "SQUEEZE"},
    {"StatelessRandomUniform", "StatelessRandomUniform"},
    {"StridedSlice", "STRIDED_SLICE"},
    {"Tile", "TILE"},
    {"TopKV2", "TOPK_V2"},
    {"Transpose", "TRANSPOSE"},
    {"TransposeConv", "TRANSPOSE_CONV"},
    {"Unpack", "UNPACK"},
};

typedef struct {
  backend_id order[BACKEND_NONE];
  int count;
  unsigned listed, named; // Bit sets: those in `order`, and those that a rule may give work to.
} backend_choice;

static bool backend_has_word(const char *words, const char *word, size_t length) {
  for (; *words; words += strspn(words, " ")) {
    const size_t size = strcspn(words, " ");
    if (size == length && memcmp(words, word, length) == 0) return true;
    words += size;
  }
  return false;
}

// The name ends at a semicolon or a quote.
static backend_id backend_find(const char *name) {
  int id = 0;
  while (id < BACKEND_NONE && !backend_has_word(backend_names[id][1], name, strcspn(name, ";" ONERT_QUOTES))) id++;
  return (backend_id)id;
}

static const char *backend_next_item(const char *list) {
  list += strcspn(list, ";");
  return list + (*list == ';');
}

static backend_choice backend_read_list(const nnfw_session *session, unsigned absent) {
  backend_choice choice = {0};
  for (const char *name = onert_setting(session, ONERT_BACKENDS); *name; name = backend_next_item(name)) {
    const backend_id id = backend_find(name);
    if (id == BACKEND_NONE || (choice.listed | absent) >> id & 1) continue;
    choice.listed |= 1U << id;
    choice.order[choice.count++] = id;
  }
  return choice;
}

static NNFW_STATUS backend_check_map(nnfw_session *session) {
  for (const char *rule = onert_setting(session, ONERT_OP_BACKEND_MAP); *rule; rule = backend_next_item(rule)) {
    const size_t digits = strspn(rule, "0123456789");
    ONERT_REQUIRE(*rule == ';' || (digits > 0 && rule[digits] == '='), session,
                  "OP_BACKEND_MAP must read like \"0=cpu;1=acl_cl\", not \"%.100s\"", rule);
  }
  return NNFW_STATUS_NO_ERROR;
}

static backend_id backend_assigned(const nnfw_session *session, size_t graph, const satu_outline_operator *op) {
  for (const char *rule = onert_setting(session, ONERT_OP_BACKEND_MAP); graph == 0 && *rule;
       rule = backend_next_item(rule)) {
    char *end;
    if (strtol(rule, &end, 10) == op->index && *end == '=') return backend_find(end + 1);
  }
  for (size_t i = 0; i < sizeof backend_operations / sizeof *backend_operations; i++) {
    if (!backend_has_word(backend_operations[i][1], op->name, strlen(op->name))) continue;
    char key[64];
    (void)snprintf(key, sizeof key, "OP_BACKEND_%s", backend_operations[i][0]);
    const char *name = onert_lookup(session, key);
    return name ? backend_find(name + strspn(name, ONERT_QUOTES)) : BACKEND_NONE;
  }
  return BACKEND_NONE;
}

// Each rule starts with a comma. As in onert, a rule for an operator or a backend that is not there is passed over.
static void backend_write_rules(const nnfw_session *session, backend_choice *choice, FILE *rules) {
  const satu_outline_operator *op;
  for (size_t graph = 0; choice->count > 1 && satu_outline_get_graph(session->outline, graph); graph++)
    for (size_t i = 0; (op = satu_outline_get_operator(session->outline, graph, i)); i++) {
      const backend_id id = op->index < 0 ? BACKEND_NONE : backend_assigned(session, graph, op);
      if (id == BACKEND_NONE || !(choice->listed >> id & 1)) continue;
      choice->named |= 1U << id;
      (void)fprintf(rules, ",%zu:%d=%s", graph, op->index, backend_names[id][0]);
    }
  if (choice->count > 1 && onert_enabled(session, ONERT_USE_SCHEDULER)) {
    choice->named = choice->listed;
    (void)fputs(",auto", rules);
  }
}

// A backend after one that takes every operator gets work only from a rule, and is otherwise not worth starting.
// Returns the set that was written.
static unsigned backend_write_list(const backend_choice *choice, char list[static 64]) {
  const unsigned complete = 1U << BACKEND_CPU | 1U << BACKEND_REFERENCE;
  unsigned written = 0;
  for (int i = 0; i < choice->count; i++) {
    const backend_id id = choice->order[i];
    if (written & complete && !(choice->named >> id & 1)) continue;
    list += sprintf(list, ",%s", backend_names[id][0]);
    written |= 1U << id;
  }
  if (!(written & complete)) (void)sprintf(list, ",cpu");
  return written;
}

static NNFW_STATUS backend_open(nnfw_session *session, const satu_custom_op *const *custom_ops, onert_open_fn *open,
                                void *result) {
  for (unsigned absent = 0;; absent = 1U << BACKEND_OPENCL) {
    backend_choice choice = backend_read_list(session, absent);
    ONERT_REQUIRE(choice.count > 0, session, "none of the backends \"%.100s\" is available%s%.1000s",
                  onert_setting(session, ONERT_BACKENDS), absent ? ": " : "", absent ? session->error.text : "");
    char list[64], *rules = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&rules, &size);
    ONERT_REQUIRE_MEMORY(stream, session);
    backend_write_rules(session, &choice, stream);
    ONERT_REQUIRE_MEMORY(fclose(stream) == 0, session);
    const unsigned used = backend_write_list(&choice, list);
    const satu_model_options options = {sizeof options, .backends = list + 1, .custom_ops = custom_ops,
                                        .placement = size > 0 ? rules + 1 : NULL};
    const satu_status status = open(session, &options, result);
    free(rules);
    // The plug-in may not be installed, or may find no device.
    if (!(used >> BACKEND_OPENCL & 1) || (status != SATU_INVALID_ARGUMENT && status != SATU_DEVICE_ERROR))
      return onert_check(session, status);
  }
}

NNFW_STATUS onert_open_model(nnfw_session *session, onert_open_fn *open, void *result) {
  ONERT_TRY(backend_check_map(session));
  const satu_custom_op **custom_ops = onert_list_custom_ops(session);
  ONERT_REQUIRE_MEMORY(custom_ops, session);
  const NNFW_STATUS status = backend_open(session, custom_ops, open, result);
  free((void *)custom_ops);
  return status;
}
