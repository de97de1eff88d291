// The header of an export.
#include <math.h>
#include <stdarg.h>

#include "export/c/custom.h"

void satu_c_say(const satu_c_printer *p, const char *format, ...) {
  char named[4096];
  size_t size = 0;
  for (; *format && size + 128 < sizeof named; format++) {
    const char *piece = *format == '$' ? p->name : *format == '@' ? p->upper_name : (const char[]){*format, 0};
    memcpy(named + size, piece, strlen(piece));
    size += strlen(piece);
  }
  named[size] = 0;
  va_list args;
  va_start(args, format);
  (void)vfprintf(p->out, named, args);
  va_end(args);
}

satu_text satu_c_harmless(const char *text) {
  satu_text result = {{0}};
  for (size_t i = 0; text && text[i] && i < 64; i++) {
    const char c = text[i];
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || strchr("/:.-", c);
    result.text[i] = (char)(plain ? c : '_');
  }
  return result;
}

static const char *header_c_type(satu_type type) {
  static const char *const names[] = {
      [SATU_FLOAT32] = "float",     [SATU_FLOAT64] = "double",  [SATU_FLOAT16] = "uint16_t",
      [SATU_BFLOAT16] = "uint16_t", [SATU_INT8] = "int8_t",     [SATU_INT16] = "int16_t",
      [SATU_INT32] = "int32_t",     [SATU_INT64] = "int64_t",   [SATU_UINT16] = "uint16_t",
      [SATU_UINT32] = "uint32_t",   [SATU_UINT64] = "uint64_t", [SATU_COMPLEX64] = "float",
      [SATU_COMPLEX128] = "double"};
  return (size_t)type < SATU_COUNT(names) && names[type] ? names[type] : "uint8_t";
}

static void header_print_tensor(const satu_c_printer *p, const char *kind, int index, const satu_c_port *port) {
  const satu_operand *x = &port->operand;
  satu_c_say(p, "\n// %s %s \"%s\"\n", satu_type_name(x->type), satu_shape_text(x).text,
             satu_c_harmless(port->name).text);
  satu_c_say(p, "#define @_%s_%d_BYTES %zu\n", kind, index, satu_bytes(x));
  satu_c_say(p, "#define @_%s_%d_ELEMENTS %zu\n", kind, index, satu_elements(x));
  if (x->quant.count != 1 || !isfinite(satu_scale(x, 0))) return;
  satu_c_say(p, "#define @_%s_%d_SCALE (%.8eF)\n", kind, index, (double)satu_scale(x, 0));
  satu_c_say(p, "#define @_%s_%d_ZERO_POINT (%d)\n", kind, index, (int)satu_zero_point(x, 0));
}

static void header_print_tensors(const satu_c_printer *p) {
  const satu_c_program *program = p->program;
  for (int i = 0; i < program->input_count; i++) {
    const char *type = header_c_type(program->inputs[i].operand.type);
    header_print_tensor(p, "INPUT", i, &program->inputs[i]);
    satu_c_say(p, "static inline %s *$_input_%d(void *arena) { return (%s *)$_input(arena, %d); }\n", type, i, type, i);
  }
  for (int i = 0; i < program->output_count; i++) {
    const char *type = header_c_type(program->outputs[i].operand.type);
    header_print_tensor(p, "OUTPUT", i, &program->outputs[i]);
    satu_c_say(p,
               "static inline const %s *$_output_%d(const void *arena) { return (const %s *)$_output(arena, %d); }\n",
               type, i, type, i);
  }
  for (int i = 0; i < program->state_count; i++) {
    const satu_c_port *state = &program->states[i];
    if (state->place.buffer == SATU_NONE || !satu_present(&state->operand)) continue;
    header_print_tensor(p, "STATE", i, state);
    satu_c_say(p, "#define @_STATE_%d_OFFSET %zu\n", i, program->buffers[state->place.buffer].offset);
  }
}

// The C file has its own copy of the types, among the kernels.
static void header_print_custom_ops(const satu_c_printer *p) {
  satu_c_say(
      p,
      "\n// ---- Custom operators ----\n"
      "// The firmware defines this NULL-terminated table. The first run after a reset calls each `infer`, `set_up`\n"
      "// and `reset`. A run returns what a callback did, or SATU_UNSUPPORTED for an operator that the table lacks,\n"
      "// SATU_INVALID_MODEL if `infer` changes a shape, or SATU_NO_MEMORY if it asks for more than was exported.\n"
      "#ifndef SATU_EXPORTED\n"
      "#include \"" SATU_C_CUSTOM_HEADER ".h\"\n"
      "#ifdef __cplusplus\n"
      "extern \"C\" const satu_micro_custom_op *const $_custom_ops[];\n"
      "#else\n"
      "extern const satu_micro_custom_op *const $_custom_ops[];\n"
      "#endif\n"
      "#endif\n");
}

// It is inline, so that firmware that does not profile pays nothing.
static void header_print_steps(const satu_c_printer *p) {
  satu_c_say(
      p, "\n// What the step at a position runs. `node` is the operator's index in the file, or -1 for a step that\n"
         "// satu has added. A step in bands runs `count` layers, from that one on. Past the last, `name` is NULL.\n"
         "typedef struct {\n  int subgraph, node, count;\n  const char *name;\n} $_step_operator;\n\n"
         "static inline $_step_operator $_describe_step(int position) {\n"
         "  static const $_step_operator steps[] = {\n");
  int count = 0;
  for (const satu_c_call *call = p->program->calls; call; call = call->next) {
    if (call->kind == SATU_C_LABEL) continue;
    const satu_node *node = call->node;
    satu_c_say(p, "      {%d, %d, %d, \"%s\"},\n", node ? node->source_graph : 0, node ? node->source_index : -1,
               1 + call->further_nodes, satu_c_harmless(node ? node->name : "CHECKSUM").text);
    count++;
  }
  satu_c_say(p, "      {0, -1, 0, NULL}};\n  return steps[position >= 0 && position < %d ? position : %d];\n}\n", count,
             count);
}

satu_status satu_c_print_header(satu_c_printer *p, satu_error *err) {
  const satu_c_program *program = p->program;
  satu_c_say(
      p,
      "// " SATU_C_MARK " " SATU_VERSION ".\n"
      "//\n"
      "// The caller owns the arena and the state, both aligned to 16 bytes. The arena holds nothing between runs,\n"
      "// so several models may take turns in one. Inputs and outputs lie in it: fill every input before each run,\n"
      "// and read the outputs before filling the inputs again. There is no global state.\n"
      "#ifndef @_EXPORTED_H\n"
      "#define @_EXPORTED_H\n\n"
      "#include <stddef.h>\n"
      "#include <stdint.h>\n\n"
      "#ifdef __cplusplus\n"
      "extern \"C\" {\n"
      "#endif\n\n"
      "#define @_ARENA_SIZE %zu\n"
      "#define @_STATE_SIZE %zu // When it is 0, `state` may be NULL.\n"
      "#define @_INPUT_COUNT %d\n"
      "#define @_OUTPUT_COUNT %d\n",
      program->arena_bytes, program->state_bytes, program->input_count, program->output_count);
  if (strcmp(p->name, p->upper_name) != 0) satu_c_say(p, "#define $_ARENA_SIZE @_ARENA_SIZE\n");
  satu_c_say(p, "\n// Gives the state its first value. Call it before the first run.\n"
                "void $_reset(void *state);\n\n"
                "// Returns 0, or 6 if an operator met a value that it cannot take.\n"
                "// A streaming model returns 15 when it has taken its input but has no outputs yet.\n"
                "int $_run(void *arena, void *state);\n\n"
                "// Runs one step. *position starts at 0, and is 0 again when the run is over or has failed.\n"
                "int $_step(void *arena, void *state, int *position);\n\n"
                "// In graph order. Past the last, they give NULL and 0.\n"
                "void *$_input(void *arena, size_t index);\n"
                "const void *$_output(const void *arena, size_t index);\n"
                "size_t $_input_bytes(size_t index);\n"
                "size_t $_output_bytes(size_t index);\n");
  header_print_tensors(p);
  header_print_steps(p);
  if (program->footer_call) satu_c_print_training_header(p);
  satu_c_say(p, "\n#ifdef __cplusplus\n}\n#endif\n");
  if (program->has_custom_ops) header_print_custom_ops(p);
  satu_c_say(p, "#endif\n");
  return SATU_OK;
}
