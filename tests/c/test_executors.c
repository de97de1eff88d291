// Random placements under every executor give the reference's results. `make sanitize-threads` runs this too.
#include <math.h>
#include <stdio.h>

#include "base/arith.h"
#include "heap.h"
#include "mock_plugin.h"
#include "satu/inspect.h"
#include "simulated_clock.h"
#include "support.h"

enum { RANDOM_MODELS = 12, PLACEMENTS = 6, RUNS = 3 };
static const char *const executors[] = {"linear", "dataflow", "parallel"};

// Not atomic, and it changes the result: calls out of order or at the same time would show.
static satu_status count_run(void *context, const satu_custom_call *call, satu_error *error) {
  const int calls = ++*(int *)context % 4;
  const void *in = satu_tensor_data(call->inputs[0]);
  void *out = satu_tensor_data(call->outputs[0]);
  for (int64_t i = 0; i < satu_tensor_elements(call->inputs[0]); i++) {
    if (satu_tensor_type(call->inputs[0]) == SATU_FLOAT32)
      ((float *)out)[i] = ((const float *)in)[i] / 2 + (float)calls / 8;
    else
      ((int8_t *)out)[i] = (int8_t)(((const int8_t *)in)[i] / 2 + calls);
  }
  return SATU_OK;
}

typedef struct {
  int calls;
  mock_settings settings[3];
  satu_plugin plugins[3];
  satu_model *model;
} subject;

// "first" and "second" ask for forms, and "second" does its work only when it is waited for.
static void open_subject(subject *s, const char *path, const char *backends, const char *placement, uint64_t *seed) {
  static const char *const names[] = {"first", "second", "plain"};
  *s = (subject){0};
  for (int i = 0; i < 3; i++) {
    s->settings[i].forms = i < 2 ? (unsigned)test_between(seed, 0, SATU_FORM_CHANNELS_FIRST | SATU_FORM_FLOAT32) : 0;
    s->settings[i].deferred = i == 1;
    s->plugins[i] = mock_plugin(names[i], &s->settings[i]);
  }
  const satu_custom_op count = {sizeof count, "Count", &s->calls, .run = count_run};
  const satu_model_options options = {
      sizeof options, backends, .custom_ops = (const satu_custom_op *[]){&count, NULL}, .placement = placement,
      .plugins = (const satu_plugin *[]){&s->plugins[0], &s->plugins[1], &s->plugins[2], NULL}};
  assert_ok(satu_model_open(path, &options, &s->model, &test_error));
}

static satu_session *start_session(subject *s, const char *executor, int threads) {
  satu_session *session;
  const satu_session_options options = {sizeof options, threads, .executor = executor};
  s->calls = 0;
  assert_ok(satu_session_create(s->model, &options, &session, &test_error));
  return session;
}

static void close_subject(subject *s) {
  satu_model_close(s->model);
  for (int i = 0; i < 3; i++)
    assert_int_equal(s->settings[i].models | s->settings[i].parts | s->settings[i].started, 0);
}

static void expect_same_outputs(satu_session *got, satu_session *want, const char *what) {
  for (size_t n = 0; n < satu_session_output_count(want); n++) {
    satu_tensor *a = satu_session_output(got, n), *b = satu_session_output(want, n);
    assert_int_equal(satu_tensor_bytes(a), satu_tensor_bytes(b));
    if (satu_tensor_type(b) != SATU_FLOAT32) {
      if (memcmp(satu_tensor_data(a), satu_tensor_data(b), satu_tensor_bytes(b)) != 0)
        fail_msg("%s: output %zu", what, n);
      continue;
    }
    const float *x = satu_tensor_data(a), *y = satu_tensor_data(b);
    const int64_t count = satu_tensor_elements(b);
    float largest = 0;
    for (int64_t i = 0; i < count; i++) largest = fmaxf(largest, fabsf(y[i]));
    for (int64_t i = 0; i < count; i++)
      if (!(fabsf(x[i] - y[i]) <= 1e-4F * largest)) fail_msg("%s: output %zu has %g, not %g", what, n, x[i], y[i]);
  }
}

static size_t count_operators(const char *path) {
  satu_outline *outline;
  const satu_report *report;
  size_t count = 0;
  assert_ok(satu_outline_open(path, &outline, &test_error));
  assert_ok(satu_report_create(outline, NULL, 1, &report, &test_error));
  satu_outline_close(outline);
  for (size_t i = 0; i < report->operator_count; i++) count += report->operators[i].count;
  satu_report_destroy(report);
  return count;
}

// The first has no rules. Later ones keep a backend for longer and longer stretches.
static void draw_placement(char *text, size_t size, size_t operators, int round, uint64_t *seed) {
  static const char *const names[] = {"cpu", "cpu", "reference", "first", "second", "second", "plain"};
  const char *name = "cpu";
  text[0] = 0;
  for (size_t i = 0, used = 0; i < operators && round > 0; i++) {
    if (test_between(seed, 1, round) == 1) name = names[test_between(seed, 0, SATU_COUNT(names) - 1)];
    used += (size_t)snprintf(text + used, size - used, "%zu=%s,", i, name);
  }
}

static void check_model(const char *path, uint64_t seed, int *most_started) {
  subject reference, tested;
  open_subject(&reference, path, "reference", NULL, &seed);
  const size_t operators = count_operators(path);
  satu_session *wanted[RUNS];
  for (int runs = 0; runs < RUNS; runs++) {
    wanted[runs] = start_session(&reference, NULL, 1);
    for (int run = 0; run <= runs; run++) {
      test_fill_inputs(wanted[runs], (uint64_t)run);
      assert_ok(satu_session_run(wanted[runs], &test_error));
    }
  }
  for (int round = 0; round < PLACEMENTS; round++) {
    char placement[4096], what[1200];
    draw_placement(placement, sizeof placement, operators, round, &seed);
    open_subject(&tested, path, "cpu", placement, &seed);
    for (int variant = 0; variant < 4; variant++) {
      const char *executor = executors[variant < 2 ? variant : 2];
      satu_session *session = start_session(&tested, executor, variant == 3 ? 4 : 1 + (round + variant) % 2);
      for (int run = 0; run < RUNS; run++) {
        (void)snprintf(what, sizeof what, "%s, placement %d, %s, run %d", path, round, executor, run);
        test_fill_inputs(session, (uint64_t)run);
        assert_ok(satu_session_run(session, &test_error));
        expect_same_outputs(session, wanted[run], what);
      }
      satu_session_destroy(session);
      if (variant == 0) assert_in_range(tested.settings[1].most_started, 0, 1);
    }
    *most_started = (int)satu_max(*most_started, tested.settings[1].most_started);
    close_subject(&tested);
  }
  for (int runs = 0; runs < RUNS; runs++) satu_session_destroy(wanted[runs]);
  close_subject(&reference);
}

static void random_placements_give_the_reference_results(void **state) {
  static const char *const others[] = {TEST_MODEL("network"), TEST_MODEL("mixed"), TEST_MODEL("streaming"),
                                       TEST_MODEL("loop"), TEST_MODEL("bitcast")};
  int most_started = 0;
  for (size_t i = 0; i < RANDOM_MODELS + SATU_COUNT(others); i++) {
    char path[1024];
    (void)snprintf(path, sizeof path, TEST_MODEL("random%zu"), i);
    check_model(i < RANDOM_MODELS ? path : others[i - RANDOM_MODELS], i, &most_started);
  }
  assert_true(most_started > 1); // So devices did overlap.
}

static void no_executor_allocates_in_a_run(void **state) {
  subject s;
  open_subject(&s, TEST_MODEL("random0"), "cpu", "ADD=first,MAX_POOL_2D=second", &(uint64_t){1});
  for (size_t i = 0; i < SATU_COUNT(executors); i++) {
    satu_session *session = start_session(&s, executors[i], 2);
    const size_t before = heap_calls;
    for (int run = 0; run < RUNS; run++) assert_ok(satu_session_run(session, &test_error));
    assert_int_equal(heap_calls, before);
    satu_session_destroy(session);
  }
  close_subject(&s);
}

static void a_failure_waits_for_every_started_part(void **state) {
  static const char *const stages[] = {"run", "wait"};
  for (int variant = 0; variant < 6; variant++) {
    subject s;
    open_subject(&s, TEST_MODEL("random1"), "cpu", "CONV_2D=second", &(uint64_t){1});
    satu_session *session = start_session(&s, executors[variant / 2], 2);
    assert_ok(satu_session_run(session, &test_error));
    const uint64_t digest = test_digest_outputs(session);
    s.settings[1].fails = stages[variant % 2];
    assert_int_equal(satu_session_run(session, &test_error), SATU_DEVICE_ERROR);
    assert_non_null(strstr(test_error.text, "(CONV_2D): backend second: the device is lost"));
    assert_int_equal(s.settings[1].started, 0);
    s.settings[1].fails = NULL;
    s.calls = 0;
    assert_ok(satu_session_run(session, &test_error));
    assert_int_equal(test_digest_outputs(session), digest);
    satu_session_destroy(session);
    close_subject(&s);
  }
}

static satu_status ignore_tensor(void *context, const satu_watched *watched, satu_error *error) { return SATU_OK; }

static satu_status plan_with_everything(mock_settings *settings) {
  const satu_plugin plugin = mock_plugin("mock", settings);
  const satu_model_options options = {sizeof options, .placement = "MEAN=reference",
                                      .plugins = (const satu_plugin *[]){&plugin, NULL}};
  satu_model *model;
  satu_session *session = NULL;
  const char *text;
  SATU_TRY(satu_model_open(TEST_MODEL("streaming"), &options, &model, &test_error));
  satu_status status = satu_session_create(
      model, &(satu_session_options){sizeof(satu_session_options), 2, .executor = "parallel"}, &session, &test_error);
  satu_model_close(model);
  if (status == SATU_OK) status = satu_session_trace(session, true, &test_error);
  if (status == SATU_OK) status = satu_session_watch(session, ignore_tensor, NULL, true, &test_error);
  if (status == SATU_OK) status = satu_session_start(session, &test_error);
  if (status == SATU_OK) status = satu_session_wait(session, -1, &test_error);
  for (int what = 0; what <= SATU_DUMP_PLACEMENT && status == SATU_OK; what++)
    status = satu_session_dump(session, (satu_dump)what, &text, &test_error);
  satu_session_destroy(session);
  return status;
}

static void every_allocation_may_fail(void **state) {
  mock_settings settings = {"ADD ", .forms = SATU_FORM_FLOAT16};
  heap_calls = 0;
  assert_ok(plan_with_everything(&settings));
  for (size_t failing = 1, count = heap_calls; failing <= count; failing++) {
    heap_calls = 0;
    heap_failing_call = failing;
    const satu_status status = plan_with_everything(&settings);
    heap_failing_call = 0;
    assert_true(status == SATU_OK || status == SATU_NO_MEMORY);
    assert_int_equal(settings.models | settings.parts, 0);
  }
}

// Each of two plug-ins dawdles over one kind of operator.
static void automatic_placement_finds_a_split(void **state) {
  mock_settings settings[] = {{.slow = "CONV_2D MEAN "}, {.slow = "DEPTHWISE_CONV_2D SOFTMAX "}};
  const satu_plugin plugins[] = {mock_plugin("one", &settings[0]), mock_plugin("two", &settings[1])};
  const satu_model_options options = {sizeof options, "one,two", .placement = "auto",
                                      .plugins = (const satu_plugin *[]){&plugins[0], &plugins[1], NULL}};
  satu_model *model;
  satu_session *session, *reference = test_open_session(TEST_MODEL("network"), "reference", 1);
  const char *text;
  assert_ok(satu_model_open(TEST_MODEL("network"), &options, &model, &test_error));
  clock_is_simulated = true;
  const satu_status status = satu_session_create(model, NULL, &session, &test_error);
  clock_is_simulated = false;
  assert_ok(status);
  assert_ok(satu_session_dump(session, SATU_DUMP_PLACEMENT, &text, &test_error));
  static const char *const lines[] = {" CONV_2D on two: measured times", " DEPTHWISE_CONV_2D on one: measured times",
                                      " MEAN on two", " SOFTMAX on one"};
  for (size_t i = 0; i < SATU_COUNT(lines); i++)
    if (!strstr(text, lines[i])) fail_msg("no \"%s\" in\n%s", lines[i], text);
  test_fill_inputs(session, 1);
  test_fill_inputs(reference, 1);
  assert_ok(satu_session_run(session, &test_error));
  assert_ok(satu_session_run(reference, &test_error));
  expect_same_outputs(session, reference, "auto");
  satu_session_destroy(session);
  satu_session_destroy(reference);
  satu_model_close(model);
  assert_int_equal(settings[0].parts | settings[1].parts, 0);
}

static void timing_touches_no_state_and_calls_no_custom_operator(void **state) {
  subject reference, tested;
  open_subject(&reference, TEST_MODEL("random2"), "reference", NULL, &(uint64_t){1});
  open_subject(&tested, TEST_MODEL("random2"), "first,reference,cpu", "auto", &(uint64_t){1});
  satu_session *want = start_session(&reference, NULL, 1), *got = start_session(&tested, "parallel", 2);
  assert_int_equal(tested.calls, 0);
  assert_ok(satu_session_run(want, &test_error));
  assert_ok(satu_session_run(got, &test_error));
  assert_true(tested.calls > 0 && satu_session_state_count(got) > 0);
  expect_same_outputs(got, want, "auto");
  satu_session_destroy(want);
  satu_session_destroy(got);
  close_subject(&reference);
  close_subject(&tested);
}

typedef struct {
  size_t count;
  uint64_t digest; // Of the indices and the values, in any order.
} sightings;

static satu_status note_tensor(void *context, const satu_watched *watched, satu_error *error) {
  sightings *seen = context;
  uint64_t digest = (uint64_t)watched->index;
  for (size_t i = 0; i < satu_tensor_bytes(watched->tensor); i++)
    digest = digest * 31 + ((const uint8_t *)watched->data)[i];
  seen->count++;
  seen->digest += test_random(&digest);
  return SATU_OK;
}

static uint64_t run_watched(subject *s, int level, sightings *seen) {
  satu_session *session = start_session(s, "parallel", 2);
  if (level > 0) assert_ok(satu_session_watch(session, note_tensor, seen, level == 2, &test_error));
  for (uint64_t run = 0; run < RUNS; run++) {
    test_fill_inputs(session, run);
    assert_ok(satu_session_run(session, &test_error));
  }
  const uint64_t digest = test_digest_outputs(session) + (uint64_t)s->calls;
  satu_session_destroy(session);
  return digest;
}

static void watching_changes_nothing_and_can_show_every_tensor(void **state) {
  for (int i = 0; i < 4; i++) {
    char path[1024];
    (void)snprintf(path, sizeof path, TEST_MODEL("random%d"), i);
    subject reference, tested;
    open_subject(&reference, path, "reference", NULL, &(uint64_t){0});
    open_subject(&tested, path, "cpu", "MAX_POOL_2D=first,ABS=second", &(uint64_t){(uint64_t)i});
    sightings some = {0}, all = {0}, wanted = {0};
    const uint64_t unwatched = run_watched(&tested, 0, NULL);
    assert_int_equal(run_watched(&tested, 1, &some), unwatched);
    assert_int_equal(run_watched(&tested, 2, &all), unwatched);
    run_watched(&reference, 2, &wanted);
    assert_int_equal(all.count, RUNS * count_operators(path));
    assert_in_range(some.count, 1, all.count - 1);
    if (i % 2 == 1) assert_int_equal(all.digest, wanted.digest); // These are quantized.
    close_subject(&reference);
    close_subject(&tested);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(random_placements_give_the_reference_results),
      cmocka_unit_test(no_executor_allocates_in_a_run),
      cmocka_unit_test(a_failure_waits_for_every_started_part),
      cmocka_unit_test(every_allocation_may_fail),
      cmocka_unit_test(automatic_placement_finds_a_split),
      cmocka_unit_test(timing_touches_no_state_and_calls_no_custom_operator),
      cmocka_unit_test(watching_changes_nothing_and_can_show_every_tensor),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
