// Reports, profiles, comparison, export and quantizing give a status when the heap fails, and never another answer.
#include <stdlib.h>
#include <string.h>

#include "heap.h"
#include "satu/compare.h"
#include "satu/export.h"
#include "satu/inspect.h"
#include "satu/quantize.h"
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

// `make sanitize` finds the leaks.
static void fail_each_allocation(tool_fn *tool) {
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

static void a_report_may_lack_memory(void **state) { fail_each_allocation(report); }
static void a_plan_for_a_board_may_lack_memory(void **state) { fail_each_allocation(plan_board); }
static void an_export_may_lack_memory(void **state) { fail_each_allocation(export_c); }
static void a_profile_may_lack_memory(void **state) { fail_each_allocation(profile); }
static void a_comparison_may_lack_memory(void **state) { fail_each_allocation(compare); }

static void quantizing_may_lack_memory(void **state) { fail_each_allocation(quantize); }

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_report_may_lack_memory),     cmocka_unit_test(a_plan_for_a_board_may_lack_memory),
      cmocka_unit_test(an_export_may_lack_memory),    cmocka_unit_test(a_profile_may_lack_memory),
      cmocka_unit_test(a_comparison_may_lack_memory), cmocka_unit_test(quantizing_may_lack_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
