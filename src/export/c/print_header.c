// The header of an export.
#include <math.h>
#include <stdarg.h>

#include "export/c/print.h"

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
  if (program->footer_call) satu_c_print_training_header(p);
  satu_c_say(p, "\n#ifdef __cplusplus\n}\n#endif\n#endif\n");
  return SATU_OK;
}
