#include "export/c/export.h"

#include <stdlib.h>

#include "base/options.h"
#include "export/c/bands.h"
#include "export/c/custom.h"
#include "export/c/lower.h"
#include "export/trained/board_state.h"
#include "os/path.h"
#include "os/stream.h"
#include "runtime/run/session.h"

enum { EXPORT_MAX_NAME = 48 };

#define EXPORT_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define EXPORT_SEAL "// A new export replaces this file only while it is unedited. Checksum: "
#define EXPORT_LIBRARY                              \
  "  add_library($ STATIC $.c)\n"                   \
  "  target_compile_features($ PRIVATE c_std_11)\n" \
  "  target_include_directories($ PUBLIC .)\n"      \
  "  target_link_libraries($ INTERFACE m)\n"

// The small files, for satu_c_say.
static const struct {
  const char *path, *text, *addition;
} export_extras[] = {
    {"$_main.c",
     "// " SATU_C_MARK ".\n"
     "// On a desktop, `cc *.c -lm && ./a.out` runs the model once on zeros. Any other `main` replaces this one.\n"
     "#include \"$.h\"\n\n"
     "#if (defined(__linux__) || defined(__APPLE__)) && !defined(__ZEPHYR__)\n"
     "__attribute__((weak)) int main(void) {\n"
     "  static _Alignas(16) uint8_t arena[@_ARENA_SIZE], state[@_STATE_SIZE + 1];\n"
     "  $_reset(state);\n"
     "  return $_run(arena, state);\n"
     "}\n"
     "#endif\n"},
    {"CMakeLists.txt",
     "# " SATU_C_MARK ". It serves as an ESP-IDF component, a Zephyr module, or a folder for add_subdirectory.\n"
     "if(ESP_PLATFORM)\n"
     "  idf_component_register(SRCS $.c INCLUDE_DIRS .)\n"
     "elseif(COMMAND zephyr_library_named)\n"
     "  zephyr_library_named($)\n"
     "  zephyr_library_sources($.c)\n"
     "  zephyr_include_directories(.)\n"
     "else()\n"
     "  cmake_minimum_required(VERSION 3.13)\n"
     "  project($ C)\n" EXPORT_LIBRARY "endif()\n",
     "\n# Added by satu export-c.\n"
     "if(ESP_PLATFORM)\n"
     "  target_sources(%s{COMPONENT_LIB} PRIVATE $.c)\n"
     "elseif(COMMAND zephyr_library_named)\n"
     "  zephyr_library_sources($.c)\n"
     "else()\n" EXPORT_LIBRARY "endif()\n"},
    {"zephyr/module.yml", "# " SATU_C_MARK ".\nname: $\nbuild:\n  cmake: .\n"},
    {"library.properties",
     "# " SATU_C_MARK ". It makes the folder an Arduino library.\n"
     "name=$\nversion=1.0.0\nauthor=satu\nmaintainer=satu\nsentence=A neural network, compiled by satu.\n"
     "paragraph=\ncategory=Data Processing\nurl=\narchitectures=*\nincludes=$.h\n"},
};

static satu_status export_check_name(const char *name, satu_error *err) {
  const size_t length = strspn(name, EXPORT_LETTERS "0123456789_");
  if (strspn(name, EXPORT_LETTERS) == 0 || name[length] != '\0' || length > EXPORT_MAX_NAME)
    return satu_fail(err, SATU_INVALID_ARGUMENT,
                     "the name \"%.100s\" is not a letter and up to %d letters, digits and underscores", name,
                     EXPORT_MAX_NAME - 1);
  // The folder is on the include path, so its header would hide the C library's.
  static const char *const headers[] = {"math", "string", "float", "stdint", "stddef", "stdbool", "limits", "features"};
  for (size_t i = 0; i < SATU_COUNT(headers); i++)
    if (satu_same_name(name, headers[i]))
      return satu_fail(err, SATU_INVALID_ARGUMENT, "the name \"%s\" is that of a header of the C library", name);
  if (satu_same_name(name, SATU_C_CUSTOM_HEADER))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the name \"%s\" is that of the header for custom operators", name);
  return SATU_OK;
}

static void export_read_slots(satu_session *session, satu_operand *slots) {
  for (size_t i = 0; i < satu_session_state_count(session); i++) {
    const satu_tensor *state = satu_session_state(session, i);
    if (!state->shaped) continue;
    slots[i] = state->operand;
    slots[i].data = state->data;
  }
}

// Prints with `print`, or else the text for satu_c_say.
static satu_status export_print(satu_c_printer *p, satu_c_print_fn *print, const char *text, satu_string *result,
                                satu_error *err) {
  satu_stream stream;
  if (!satu_stream_open(&stream)) return satu_no_memory(err);
  p->out = stream.file;
  const satu_status status = print ? print(p, err) : SATU_OK;
  if (!print) satu_c_say(p, text, "$"); // A %s stands for a dollar sign.
  const bool whole = satu_stream_close(&stream);
  *result = (satu_string){whole ? satu_region_text(&p->program->module->region, stream.text, stream.size) : NULL,
                          stream.size};
  free(stream.text);
  return status == SATU_OK && !result->data ? satu_no_memory(err) : status;
}

// Carriage returns do not count, since version control may add them.
static uint32_t export_checksum(satu_string text) {
  uint32_t sum = 0;
  for (size_t i = 0; i < text.size; i++)
    if (text.data[i] != '\r') sum = (sum ^ (uint8_t)text.data[i]) * 16777619; // FNV-1a
  return sum;
}

static satu_status export_seal(satu_region *region, satu_string *text, satu_error *err) {
  const size_t size = text->size + strlen(EXPORT_SEAL "12345678\n");
  char *sealed = SATU_TAKE(region, char, size + 1);
  if (!sealed) return satu_no_memory(err);
  memcpy(sealed, text->data, text->size);
  (void)snprintf(sealed + text->size, size + 1 - text->size, EXPORT_SEAL "%08x\n", (unsigned)export_checksum(*text));
  *text = (satu_string){sealed, size};
  return SATU_OK;
}

// A file without a checksum counts as unedited only if its first line has a version, which the small files' do not.
bool satu_c_was_edited(satu_string text) {
  const char *seal = memmem(text.data, text.size, EXPORT_SEAL, strlen(EXPORT_SEAL));
  if (!seal) return !memmem(text.data, satu_min_size(text.size, 64), SATU_C_MARK " ", strlen(SATU_C_MARK " "));
  char line[sizeof EXPORT_SEAL + 16];
  const size_t body = (size_t)(seal - text.data);
  (void)snprintf(line, sizeof line, EXPORT_SEAL "%08x\n", (unsigned)export_checksum((satu_string){text.data, body}));
  return export_checksum((satu_string){seal, text.size - body}) != export_checksum(satu_string_of(line));
}

static satu_status export_add_file(satu_c_printer *p, const char *path, satu_c_print_fn *print, const char *text,
                                   satu_c_folder *folder, satu_error *err) {
  satu_c_file *file = SATU_APPEND(p->program->module, folder->files, folder->file_count);
  if (!file) return satu_no_memory(err);
  satu_string named;
  SATU_TRY(export_print(p, NULL, path, &named, err));
  file->path = named.data;
  file->generated = print != NULL;
  SATU_TRY(export_print(p, print, text, &file->text, err));
  return file->generated ? export_seal(&p->program->module->region, &file->text, err) : SATU_OK;
}

static satu_status export_add_files(satu_c_printer *p, satu_c_folder *folder, satu_error *err) {
  SATU_TRY(export_add_file(p, "$.h", satu_c_print_header, NULL, folder, err));
  SATU_TRY(export_add_file(p, "$.c", satu_c_print_code, NULL, folder, err));
  if (p->program->has_custom_ops)
    SATU_TRY(export_add_file(p, SATU_C_CUSTOM_HEADER ".h", satu_c_print_custom_header, NULL, folder, err));
  for (size_t i = 0; i < SATU_COUNT(export_extras); i++) {
    SATU_TRY(export_add_file(p, export_extras[i].path, NULL, export_extras[i].text, folder, err));
    if (export_extras[i].addition)
      SATU_TRY(export_print(p, NULL, export_extras[i].addition, &folder->files[folder->file_count - 1].addition, err));
  }
  return SATU_OK;
}

// A training step's state has a stored format in place of the planned one, and a last call renews its footer.
static satu_status export_keep_learnt(satu_c_program *program, const satu_board_state *state, satu_error *err) {
  for (int i = 0; i < program->state_count; i++)
    program->buffers[program->states[i].place.buffer].offset = state->offsets[i];
  program->state_bytes = state->layout->footer.bytes;
  satu_c_call **tail = &program->calls;
  while (*tail) tail = &(*tail)->next;
  SATU_TRY(satu_c_add_call(&(satu_c_scope){.program = program, .tail = &tail}, SATU_C_RUN, NULL, 0, 0,
                           &program->footer_call, err));
  satu_c_call *call = program->footer_call;
  call->function = "satu_learnt_footer_run";
  call->params = state->layout;
  call->params_bytes = state->layout_bytes;
  return satu_c_add_buffer(program, (satu_c_buffer){.home = SATU_C_STATE}, &call->state, err);
}

satu_status satu_c_make_folder(const satu_model *model, satu_session *session, int entry, satu_trainer *trainer,
                               const char *name, satu_c_folder *folder, satu_error *err) {
  *folder = (satu_c_folder){.module = model->module, .name = name};
  satu_module *module = &folder->module;
  module->region = (satu_region){0};
  satu_operand *slots = SATU_TAKE(&module->region, satu_operand, (size_t)module->slot_count);
  if (!slots) return satu_no_memory(err);
  if (session) export_read_slots(session, slots);
  satu_c_program program = {.module = module};
  satu_board_state learnt;
  if (trainer) SATU_TRY(satu_lay_out_board_state(trainer, &module->region, &learnt, err));
  SATU_TRY(satu_c_lower(&program, &module->entries[entry], slots, err));
  SATU_TRY(satu_c_run_in_bands(&program, err));
  SATU_TRY(satu_c_plan(&program, err));
  if (trainer) SATU_TRY(export_keep_learnt(&program, &learnt, err));
  folder->sizes = (satu_export_sizes){.arena_bytes = program.arena_bytes, .state_bytes = program.state_bytes};

  char upper_name[EXPORT_MAX_NAME + 1] = {0};
  for (size_t i = 0; name[i]; i++) upper_name[i] = (char)(name[i] - (name[i] >= 'a' ? 'a' - 'A' : 0));
  return export_add_files(&(satu_c_printer){.program = &program, .name = name, .upper_name = upper_name}, folder, err);
}

static satu_status export_read_options(const satu_export_options *given, const char *path, satu_export_options *options,
                                       satu_error *err) {
  SATU_TRY(satu_copy_options(options, sizeof *options, given, err));
  if (!satu_c_sources[0].path)
    return satu_fail(err, SATU_UNSUPPORTED, "export to C was left out of this build (SATU_CORE_ONLY)");
  if (!path || !*path) return satu_fail(err, SATU_INVALID_ARGUMENT, "no folder was given");
  if (!options->name) options->name = "model";
  SATU_TRY(export_check_name(options->name, err));
  return satu_c_check_target(options->target, err);
}

// Takes over a folder for which making it gave `status`.
static satu_status export_save(satu_status status, satu_c_folder *folder, const char *path, satu_export_sizes *sizes,
                               satu_error *err) {
  if (status == SATU_OK) status = satu_c_save_folder(folder, path, err);
  if (status == SATU_OK && sizes) *sizes = folder->sizes;
  satu_region_free(&folder->module.region);
  return status;
}

static satu_status export_from_start(satu_model *model, int entry, const char *name, satu_c_folder *folder,
                                     satu_error *err) {
  satu_session *session = NULL;
  if (model->module.slot_count > 0) SATU_TRY(satu_session_create(model, NULL, &session, err));
  const satu_status status = satu_c_make_folder(model, session, entry, NULL, name, folder, err);
  satu_session_destroy(session);
  return status;
}

static size_t export_ram(const satu_c_folder *folder) { return folder->sizes.arena_bytes + folder->sizes.state_bytes; }

// On the board where it needs least. SIZE_MAX if it cannot run the model.
static size_t export_interpreters_ram(const satu_outline *outline, const satu_export_options *options) {
  const satu_board_options board = {.size = sizeof board,
                                    .target = "cortex-m4",
                                    .signature = options->signature,
                                    .custom_ops = options->custom_ops,
                                    .custom_op_count = options->custom_op_count};
  const satu_board_needs *needs;
  const size_t bytes = satu_board_plan(outline, &board, &needs, NULL) == SATU_OK ? needs->arena_bytes : SIZE_MAX;
  satu_board_needs_destroy(needs);
  return bytes;
}

// For speed, the passes reorder and rewrite operators and keep 16-bit floats as float32. If the code would then need
// more memory than the interpreter, it runs the operators as that does: as they stand in the file.
static satu_status export_keep_within(size_t limit, satu_model *model, int entry, satu_c_folder *folder,
                                      satu_error *err) {
  if (export_ram(folder) <= limit) return SATU_OK;
  satu_model *plain;
  satu_c_folder other = {0};
  satu_status status = satu_model_read_again(model, &plain, err);
  if (status == SATU_OK) plain->module.keeps_halves = true;
  status = satu_model_finish(status, &plain, err);
  if (status == SATU_OK) status = export_from_start(plain, entry, folder->name, &other, err);
  if (status == SATU_OK && export_ram(&other) < export_ram(folder)) {
    satu_region_free(&folder->module.region);
    *folder = other;
  } else {
    satu_region_free(&other.module.region);
  }
  satu_model_close(plain);
  return status == SATU_UNSUPPORTED ? SATU_OK : status; // The passes may be what makes its shapes static.
}

static satu_status export_compile(const satu_outline *outline, const satu_export_options *options, satu_model **model,
                                  satu_error *err) {
  satu_region region = {0};
  satu_model_options plain = {.size = sizeof plain, .backends = "reference"};
  satu_status status =
      satu_c_stand_in_for(options->custom_ops, options->custom_op_count, &region, &plain.custom_ops, err);
  if (status == SATU_OK) status = satu_outline_compile(outline, &plain, model, err);
  satu_region_free(&region);
  if (status == SATU_OK) status = satu_model_check_signature(*model, options->signature, err);
  if (status == SATU_UNSUPPORTED && err && strstr(err->text, "not registered"))
    satu_error_append(
        err, "\nexported code can call a custom operator of the firmware's, if the export names it (--custom)");
  return status;
}

satu_status satu_export_c(const satu_outline *outline, const char *path, const satu_export_options *given,
                          satu_export_sizes *sizes, satu_error *err) {
  satu_export_options options;
  SATU_TRY(export_read_options(given, path, &options, err));
  int entry;
  const satu_model *outlined = satu_outline_model(outline);
  SATU_TRY(satu_model_find_entry(outlined, options.signature, &entry, err));
  SATU_TRY(satu_c_check_custom_ops(&outlined->module, options.custom_ops, options.custom_op_count, err));
  satu_model *model = NULL;
  satu_c_folder folder = {0};
  satu_status status = export_compile(outline, &options, &model, err);
  if (status == SATU_OK) status = export_from_start(model, entry, options.name, &folder, err);
  if (status == SATU_OK)
    status = export_keep_within(export_interpreters_ram(outline, &options), model, entry, &folder, err);
  status = export_save(status, &folder, path, sizes, err);
  satu_model_close(model);
  return status;
}

satu_status satu_trainer_export_c(satu_trainer *trainer, const char *path, const satu_export_options *given,
                                  satu_export_sizes *sizes, satu_error *err) {
  satu_export_options options;
  SATU_TRY(export_read_options(given, path, &options, err));
  SATU_TRY(satu_trainer_check_tensors(trainer, err));
  SATU_TRY(satu_trainer_expect_finite(trainer, err));
  if (options.signature)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "a trainer has only the main graph, and no signature");
  if (options.custom_op_count > 0)
    return satu_fail(err, SATU_UNSUPPORTED, "an exported training step cannot have custom operators");
  satu_c_folder folder;
  const satu_status status = satu_c_make_folder(trainer->model, trainer->training.session, SATU_ENTRY_STEP, trainer,
                                                options.name, &folder, err);
  return export_save(status, &folder, path, sizes, err);
}
