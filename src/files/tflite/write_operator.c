// A node as an Operator table. A builtin operator's options come from its fields, and a custom one keeps its bytes.
#include "files/tflite/writer.h"
#include "ops/control/control.h"
#include "ops/nn/conv.h"

enum { WRITTEN_MOST_KINDS = 4096, WRITTEN_MOST_OPTIONS = 15 };

static int32_t written_code(const satu_node *node) {
  return node->op && !node->stored.aliased ? node->op->code : node->stored.code;
}

static satu_status written_check_operator(const satu_model_writer *w, const satu_node *node) {
  satu_error *err = w->flat->err;
  const int32_t code = written_code(node);
  if (code == SATU_CODE_CUSTOM) return SATU_OK;
  if (node->problem) return satu_fail(err, SATU_UNSUPPORTED, "it cannot be written: %s", node->problem);
  if (code == SATU_NO_CODE || (code < 0 && !w->circle))
    return satu_fail(err, SATU_UNSUPPORTED, "a %s file has no such operator", satu_writer_format(w));
  if (code == SATU_CODE_FULLY_CONNECTED && !w->circle &&
      SATU_NODE_OPTIONS(node, satu_fully_connected_options)->weights_format == SATU_WEIGHTS_SHUFFLED_16X1)
    return satu_fail(err, SATU_UNSUPPORTED, "a .tflite file cannot hold weights that are shuffled by 16");
  return SATU_OK;
}

static int32_t written_kind_index(satu_model_writer *w, const satu_node *node) {
  const satu_operator_kind kind = {.code = written_code(node),
                                   .version = (int32_t)satu_max(node->stored.version, 1),
                                   .custom_name = written_code(node) == SATU_CODE_CUSTOM ? node->name : NULL};
  for (size_t i = 0; i < w->kind_count; i++)
    if (w->kinds[i].code == kind.code && w->kinds[i].version == kind.version &&
        (!kind.custom_name || strcmp(w->kinds[i].custom_name, kind.custom_name) == 0))
      return (int32_t)i;
  if (!w->kinds) w->kinds = satu_writer_take(w, WRITTEN_MOST_KINDS, sizeof kind);
  if (w->kind_count == WRITTEN_MOST_KINDS)
    w->flat->status =
        satu_fail(w->flat->err, SATU_UNSUPPORTED, "a model may have at most %d kinds of operators", WRITTEN_MOST_KINDS);
  if (w->flat->status != SATU_OK) return 0;
  w->kinds[w->kind_count] = kind;
  return (int32_t)w->kind_count++;
}

// Old readers know only the byte, in which 127 stands for any later code.
satu_ref satu_write_operator_kind(satu_model_writer *w, const satu_operator_kind *kind) {
  const satu_ref name = kind->custom_name ? satu_write_string(w->flat, satu_string_of(kind->custom_name)) : 0;
  return SATU_WRITE_TABLE(w->flat, SATU_OPCODE_LAYOUT, SATU_NO_TABLE, {OPCODE_BYTE, satu_min(kind->code, INT8_MAX)},
                          {OPCODE_CUSTOM_NAME, name}, {OPCODE_VERSION, kind->version}, {OPCODE_WORD, kind->code});
}

static int64_t written_type(const satu_model_writer *w, satu_type type) {
  int number;
  satu_type_to_file(w->circle, type, &number); // A type that a builder left unset becomes the default.
  return number;
}

// The field's character in a layout of satu_write_table.
static char written_option_size(const satu_option *field) {
  if (satu_option_is_list(field) || field->kind == SATU_OPTION_SUBGRAPHS) return 'o';
  return (char)(field->kind == SATU_OPTION_INT64 ? '8' : satu_option_is_word(field) ? '4' : '1');
}

static satu_ref written_option_list(satu_flat_writer *flat, const satu_option *field, satu_vector list) {
  if (field->kind == SATU_OPTION_STRING)
    return satu_write_string(flat, (satu_string){.data = (const char *)list.data, .size = list.count});
  // Bytes are aligned for the FlexBuffer that they may be.
  return list.data ? satu_write_vector(flat, list.data, list.count, satu_option_item_size(field), 8) : 0;
}

static satu_ref written_branches(satu_model_writer *w, const satu_call_options *call) {
  int32_t graphs[SATU_MAX_BRANCHES];
  for (int i = 0; i < call->graph_count; i++) graphs[i] = satu_written_graph_index(w->module, call->graphs[i]);
  return satu_write_vector(w->flat, graphs, (size_t)call->graph_count, sizeof *graphs, sizeof *graphs);
}

static int64_t written_option(satu_model_writer *w, const satu_graph *graph, const satu_node *node,
                              const satu_option *field) {
  if (satu_option_is_list(field)) return written_option_list(w->flat, field, satu_option_list(field, &node->options));
  switch (field->kind) {
    case SATU_OPTION_INPUT_COUNT: return node->in_count;
    case SATU_OPTION_OUTPUT_COUNT: return node->out_count;
    case SATU_OPTION_INPUT_TYPE: return written_type(w, graph->values[node->in[0]].operand.type);
    case SATU_OPTION_OUTPUT_TYPE: return written_type(w, graph->values[node->out[node->out_count - 1]].operand.type);
    case SATU_OPTION_TYPE: return written_type(w, (satu_type)satu_option_integer(field, &node->options));
    case SATU_OPTION_SUBGRAPH:
      return satu_written_graph_index(w->module, (int)satu_option_integer(field, &node->options));
    case SATU_OPTION_SUBGRAPHS: return written_branches(w, SATU_NODE_OPTIONS(node, satu_call_options));
    default: return satu_option_integer(field, &node->options); // A float's bits.
  }
}

static satu_ref written_options(satu_model_writer *w, const satu_graph *graph, const satu_node *node) {
  const satu_options_layout *layout = node->stored.aliased ? NULL : node->op->methods->options;
  char sizes[WRITTEN_MOST_OPTIONS + 1] = {0};
  satu_flat_field fields[WRITTEN_MOST_OPTIONS];
  size_t count = 0;
  memset(sizes, '1', WRITTEN_MOST_OPTIONS);
  for (size_t i = 0; layout && i < layout->count; i++) {
    const satu_option *field = &layout->fields[i];
    if (field->slot == SATU_NO_SLOT) continue;
    sizes[field->slot] = written_option_size(field);
    fields[count++] = (satu_flat_field){.slot = field->slot, .value = written_option(w, graph, node, field)};
  }
  return satu_write_table(w->flat, sizes, SATU_NO_TABLE, fields, count);
}

// A node has room for all the inputs that its operator can take, but LiteRT tells some forms apart by their number.
static size_t written_input_count(const satu_node *node) {
  int count = node->in_count;
  while (count > node->stored.input_count && node->in[count - 1] == SATU_NONE) count--;
  return (size_t)count;
}

satu_ref satu_write_operator(satu_model_writer *w, const satu_graph *graph, const satu_node *node) {
  enum { SECOND_UNION = 256 }; // See codes.def.
  satu_flat_writer *flat = w->flat;
  if (flat->status != SATU_OK) return 0;
  const satu_status status = written_check_operator(w, node);
  if (status != SATU_OK) {
    flat->status = satu_node_wrap(node, status, flat->err);
    return 0;
  }
  const int32_t kind = written_kind_index(w, node);
  const int tag = satu_options_tag(written_code(node));
  const satu_ref options = tag != 0 ? written_options(w, graph, node) : 0;
  const satu_vector bytes = node->stored.custom_options;
  const satu_ref custom = bytes.data ? satu_write_vector(flat, bytes.data, bytes.count, 1, 8) : 0;
  const satu_ref in = satu_write_vector(flat, node->in, written_input_count(node), 4, 4);
  const satu_ref out = satu_write_vector(flat, node->out, (size_t)node->out_count, 4, 4);
  const satu_ref intermediates =
      node->intermediate_count > 0
          ? satu_write_vector(flat, node->intermediates, (size_t)node->intermediate_count, 4, 4)
          : 0;
  const int tag_slot = tag < SECOND_UNION ? OPERATOR_TAG : OPERATOR_TAG_2;
  return SATU_WRITE_TABLE(flat, SATU_OPERATOR_LAYOUT, SATU_NO_TABLE, {OPERATOR_CODE, kind}, {OPERATOR_INPUTS, in},
                          {OPERATOR_OUTPUTS, out}, {tag_slot, tag % SECOND_UNION}, {tag_slot + 1, options},
                          {OPERATOR_CUSTOM, custom}, {OPERATOR_INTERMEDIATES, intermediates});
}
