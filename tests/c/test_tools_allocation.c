// The tools, the readers, sound and chat give a status when the heap fails, and never another answer.
#include <cJSON.h>
#include <stdlib.h>
#include <string.h>

#include "heap.h"
#include "satu/audio.h"
#include "satu/compare.h"
#include "satu/convert.h"
#include "satu/export.h"
#include "satu/inspect.h"
#include "satu/quantize.h"
#include "satu/text.h"
#include "support.h"

// `answer` is some figure of the result.
typedef satu_status tool_fn(const satu_outline *outline, size_t *answer);

static satu_status report(const satu_outline *outline, size_t *answer) {
  const satu_report *found;
  SATU_TRY(satu_report_create(outline, NULL, 1, &found, &test_error));
  satu_status status = SATU_OK;
  if (found->blocker_count > 0) status = satu_fail(&test_error, SATU_NO_MEMORY, "%s", found->blockers[0]);
  *answer = found->arena_bytes + found->operator_count + found->placed_count;
  satu_report_destroy(found);
  return status;
}

static satu_status plan_board(const satu_outline *outline, size_t *answer) {
  const satu_board_options options = {.size = sizeof options, .target = "cortex-m4"};
  const satu_board_needs *needs;
  SATU_TRY(satu_board_plan(outline, &options, &needs, &test_error));
  *answer = needs->arena_bytes + needs->row_count;
  satu_board_needs_destroy(needs);
  return SATU_OK;
}

static satu_status export_c(const satu_outline *outline, size_t *answer) {
  satu_export_sizes sizes;
  SATU_TRY(satu_export_c(outline, TEST_MODEL_FOLDER "/exported", NULL, &sizes, &test_error));
  const size_t failing = heap_failing_call, calls = heap_calls;
  heap_failing_call = 0;
  const test_bytes code = test_read_file(TEST_MODEL_FOLDER "/exported/model.c");
  free(code.data);
  heap_failing_call = failing;
  heap_calls = calls;
  *answer = sizes.arena_bytes + code.size;
  return SATU_OK;
}

static satu_status start_session(const satu_outline *outline, const char *backends, satu_session **session) {
  const satu_model_options options = {.size = sizeof options, .backends = backends};
  satu_model *model;
  SATU_TRY(satu_outline_compile(outline, &options, &model, &test_error));
  const satu_status status = satu_session_create(model, NULL, session, &test_error);
  satu_model_close(model);
  if (status == SATU_OK) test_fill_inputs(*session, 1);
  return status;
}

static satu_status profile(const satu_outline *outline, size_t *answer) {
  satu_session *session;
  SATU_TRY(start_session(outline, "cpu", &session));
  satu_status status = satu_session_profile(session, true, &test_error);
  if (status == SATU_OK) status = satu_session_run(session, &test_error);
  for (*answer = 0; satu_session_get_step(session, *answer);) ++*answer;
  satu_session_destroy(session);
  return status;
}

static satu_status compare(const satu_outline *outline, size_t *answer) {
  satu_session *first = NULL, *second = NULL;
  satu_comparison *comparison = NULL;
  const satu_differences *found;
  const satu_comparison_options options = {.size = sizeof options, .two_models = true};
  satu_status status = start_session(outline, "reference", &first);
  if (status == SATU_OK) status = start_session(outline, "cpu", &second);
  if (status == SATU_OK) status = satu_comparison_create(first, second, &options, &comparison, &test_error);
  if (status == SATU_OK) status = satu_comparison_run(comparison, &found, &test_error);
  if (status == SATU_OK) *answer = found->row_count;
  satu_comparison_destroy(comparison);
  satu_session_destroy(first);
  satu_session_destroy(second);
  return status;
}

static satu_status load_ramp(void *context, size_t sample, satu_tensor *const *inputs, size_t count, satu_error *err) {
  float *x = satu_tensor_data(inputs[0]);
  for (size_t i = 0; i < (size_t)satu_tensor_elements(inputs[0]); i++) x[i] = (float)((i + sample) % 7) / 7;
  return SATU_OK;
}

static satu_status quantize(const satu_outline *outline, size_t *answer) {
  const satu_quantize_options options = {.size = sizeof options, .samples = 2, .load = load_ramp};
  const satu_quantize_report *found;
  SATU_TRY(satu_quantize_model(TEST_MODEL_FOLDER "/described.tflite", NULL, 0, TEST_MODEL_FOLDER "/quantized.tflite",
                               &options, &found, &test_error));
  *answer = (size_t)found->bytes + found->layer_count;
  satu_quantize_report_destroy(found);
  return SATU_OK;
}

// The rest have files of their own, and ignore the outline.

static satu_status open_session(const char *path, satu_session **session) {
  satu_model *model;
  SATU_TRY(satu_model_open(path, NULL, &model, &test_error));
  const satu_status status = satu_session_create(model, NULL, session, &test_error);
  satu_model_close(model);
  return status;
}

static satu_status run_file(const char *path, size_t *answer) {
  satu_session *session;
  SATU_TRY(open_session(path, &session));
  test_fill_inputs(session, 1);
  const satu_status status = satu_session_run(session, &test_error);
  *answer = (size_t)test_digest_outputs(session);
  satu_session_destroy(session);
  return status;
}

static satu_status run_onnx(const satu_outline *outline, size_t *answer) {
  return run_file(TEST_MODEL_FOLDER "/cnn.onnx", answer);
}

static satu_status convert_onnx(const satu_outline *outline, size_t *answer) {
  SATU_TRY(satu_convert(TEST_MODEL_FOLDER "/cnn.onnx", TEST_MODEL("converted"), &test_error));
  return run_file(TEST_MODEL("converted"), answer);
}

static satu_status converse(satu_chat *chat, size_t *answer) {
  const satu_reply_options options = {
      .size = sizeof options, .temperature = 0.7, .top_p = 0.9, .seeded = true, .limit = 4};
  SATU_TRY(satu_chat_ask(chat, "Hello", &options, &test_error));
  for (const char *piece = ""; piece;) SATU_TRY(satu_chat_next(chat, &piece, &(size_t){0}, &test_error));
  SATU_TRY(satu_chat_save(chat, TEST_MODEL_FOLDER "/conversation", &test_error));
  bool cache = true; // Without memory for the cache it takes the messages alone, and says so.
  SATU_TRY(satu_chat_restore(chat, TEST_MODEL_FOLDER "/conversation", &cache, &test_error));
  const char *messages;
  SATU_TRY(satu_chat_get_messages(chat, &messages, &test_error));
  for (*answer = 1; *messages; messages++) *answer = 31 * *answer + (uint8_t)*messages;
  return SATU_OK;
}

static satu_status chat_with(const char *path, size_t *answer) {
  satu_chat *chat;
  SATU_TRY(satu_chat_open(path, NULL, &chat, &test_error));
  const satu_status status = converse(chat, answer);
  satu_chat_close(chat);
  return status;
}

static satu_status chat_with_gguf(const satu_outline *outline, size_t *answer) {
  return chat_with(TEST_MODEL_FOLDER "/model.gguf", answer);
}

static satu_status chat_with_checkpoint(const satu_outline *outline, size_t *answer) {
  return chat_with(TEST_MODEL_FOLDER "/small", answer);
}

static satu_status export_checkpoint(const satu_outline *outline, size_t *answer) {
  *answer = 1;
  return satu_export_language_model(TEST_MODEL_FOLDER "/small", TEST_MODEL_FOLDER "/package", NULL, &test_error);
}

static satu_status drive_litertlm(const satu_outline *outline, size_t *answer) {
  satu_session *session;
  satu_generator *generator = NULL;
  const float *logits;
  SATU_TRY(open_session(TEST_MODEL_FOLDER "/model.litertlm", &session));
  satu_status status = satu_generator_create(session, 0, &generator, &test_error);
  if (status == SATU_OK)
    status = satu_generator_feed(generator, (int32_t[]){1, 2, 3, 4, 5, 6}, 6, &logits, &test_error);
  if (status == SATU_OK) *answer = (size_t)(1e4 * logits[0] * logits[0]) + 1;
  satu_generator_destroy(generator);
  satu_session_destroy(session);
  return status;
}

static satu_status hear_a_ramp(satu_listener *listener, size_t *answer) {
  static float samples[22050];
  for (size_t i = 0; i < SATU_COUNT(samples); i++) samples[i] = (float)(i % 50) / 100;
  SATU_TRY(satu_listener_write(listener, samples, SATU_COUNT(samples), &test_error));
  SATU_TRY(satu_listener_end(listener, &test_error));
  for (const satu_heard *heard;; *answer += 1 + heard->event_count) {
    SATU_TRY(satu_listener_next(listener, &heard, &test_error));
    if (!heard) return SATU_OK;
  }
}

static satu_status listen_with_a_front_end(const satu_outline *outline, size_t *answer) {
  const satu_front_end_options front_end = {.size = sizeof front_end, .step = 0.01};
  const satu_audio_options audio = {.size = sizeof audio, .rate = 44100, .model_rate = 16000};
  const satu_sound_model *file;
  satu_model *model = NULL;
  satu_session *session = NULL;
  satu_listener *listener = NULL;
  *answer = 0;
  SATU_TRY(satu_add_front_end(TEST_MODEL("features"), NULL, 0, &front_end, &file, &test_error));
  satu_status status = satu_model_open_memory(file->data, file->size, NULL, &model, &test_error);
  if (status == SATU_OK) status = satu_session_create(model, NULL, &session, &test_error);
  if (status == SATU_OK) status = satu_listener_create(session, &audio, &listener, &test_error);
  if (status == SATU_OK) status = hear_a_ramp(listener, answer);
  satu_listener_destroy(listener);
  satu_session_destroy(session);
  satu_model_close(model);
  satu_sound_model_destroy(file);
  return status;
}

// `make sanitize` finds the leaks.
static void each_allocation_may_fail(void **state) {
  tool_fn *tool = *(tool_fn **)*state;
  satu_outline *outline;
  size_t wanted = 0, failures = 0;
  heap_failing_call = 0;
  assert_ok(satu_outline_open(TEST_DEMO_MODEL, &outline, &test_error));
  assert_ok(tool(outline, &wanted)); // A second export has fewer files to write.
  heap_calls = 0;
  assert_ok(tool(outline, &wanted));
  assert_true(wanted > 0);
  for (size_t call = heap_calls; call > 0; call--) {
    size_t answer = 0;
    heap_calls = 0;
    heap_failing_call = call;
    const satu_status status = tool(outline, &answer);
    if (status == SATU_OK ? answer != wanted : !strstr(test_error.text, "memory"))
      fail_msg("allocation %zu: %s", call, status == SATU_OK ? "another answer" : test_error.text);
    failures += status != SATU_OK;
  }
  assert_true(failures > 0);
  heap_failing_call = 0;
  satu_outline_close(outline);
}

#define TOOL(function)                                                                                           \
  {                                                                                                              \
    .name = #function, .test_func = each_allocation_may_fail, .initial_state = (void *)&(tool_fn *) { function } \
  }

int main(void) {
  cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = malloc, .free_fn = free}); // So that a shared cJSON meets failures too.
  const struct CMUnitTest tests[] = {
      TOOL(report),
      TOOL(plan_board),
      TOOL(export_c),
      TOOL(profile),
      TOOL(compare),
      TOOL(quantize),
      TOOL(run_onnx),
      TOOL(convert_onnx),
      TOOL(chat_with_gguf),
      TOOL(chat_with_checkpoint),
      TOOL(export_checkpoint),
      TOOL(drive_litertlm),
      TOOL(listen_with_a_front_end),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
