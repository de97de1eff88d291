// Runs in the background, and the limits on a run. `make sanitize-threads` runs this too.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "mock_plugin.h"
#include "satu/inspect.h"
#include "support.h"

static satu_session *open_with(const char *path, const satu_plugin *plugin, satu_session_options options) {
  satu_model *model;
  satu_session *session;
  options.size = sizeof options;
  const satu_model_options model_options = {sizeof model_options, .plugins = (const satu_plugin *[]){plugin, NULL}};
  assert_ok(satu_model_open(path, &model_options, &model, &test_error));
  assert_ok(satu_session_create(model, &options, &session, &test_error));
  satu_model_close(model);
  return session;
}

static void set_turns(satu_session *session, int64_t turns) {
  assert_ok(satu_tensor_write(satu_session_input(session, 0), &turns, sizeof turns, &test_error));
}

static satu_session *open_endless(satu_session_options options) {
  satu_session *session = open_with(TEST_MODEL("endless"), NULL, options);
  set_turns(session, -1);
  return session;
}

static void expect_usable_and_destroy(satu_session *session) {
  satu_session_set_timeout(session, 0);
  set_turns(session, 7);
  assert_ok(satu_session_run(session, &test_error));
  assert_int_equal(*(int64_t *)satu_tensor_data(satu_session_output(session, 0)), 7);
  satu_session_destroy(session);
}

static void a_started_run_gives_the_same_outputs(void **state) {
  satu_session *session = open_with(TEST_MODEL("network"), NULL, (satu_session_options){.threads = 2});
  for (uint64_t run = 0; run < 20; run++) {
    test_fill_inputs(session, run);
    assert_ok(satu_session_start(session, &test_error));
    assert_ok(satu_session_wait(session, -1, &test_error));
    const uint64_t digest = test_digest_outputs(session);
    assert_ok(satu_session_run(session, &test_error));
    assert_int_equal(test_digest_outputs(session), digest);
  }
  assert_int_equal(satu_session_wait(session, 0, &test_error), SATU_INVALID_ARGUMENT);
  satu_session_destroy(session);
}

static void a_started_loop_can_be_polled_and_cancelled(void **state) {
  satu_session *session = open_endless((satu_session_options){0});
  assert_ok(satu_session_start(session, &test_error));
  assert_int_equal(satu_session_wait(session, 0, &test_error), SATU_RUNNING);
  assert_int_equal(satu_session_wait(session, 0.002, &test_error), SATU_RUNNING);
  assert_int_equal(satu_session_run(session, &test_error), SATU_INVALID_ARGUMENT);
  assert_int_equal(satu_session_start(session, &test_error), SATU_INVALID_ARGUMENT);
  satu_session_cancel(session);
  assert_int_equal(satu_session_wait(session, -1, &test_error), SATU_CANCELLED);
  assert_string_equal(test_error.text, "operator 0 (WHILE): the run was cancelled");
  satu_session_cancel(session); // Between runs, this does nothing.
  expect_usable_and_destroy(session);
}

static void destroying_ends_a_started_run(void **state) {
  mock_settings settings = {0};
  const satu_plugin plugin = mock_plugin("mock", &settings);
  satu_session *session = open_with(TEST_MODEL("endless"), &plugin, (satu_session_options){0});
  set_turns(session, -1);
  assert_ok(satu_session_start(session, &test_error));
  satu_session_destroy(session);
  assert_int_equal(settings.models | settings.parts, 0);
}

#ifndef _WIN32 // Its handlers run on threads of their own, which other tests cover.
static _Atomic(satu_session *) alarmed_session;

static void cancel_on_alarm(int number) {
  satu_session *session = alarmed_session;
  if (session) satu_session_cancel(session); // NOLINT(bugprone-signal-handler): satu.h allows it.
}

static void a_signal_handler_can_cancel(void **state) {
  satu_session *session = open_endless((satu_session_options){0});
  alarmed_session = session;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = cancel_on_alarm, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
  assert_int_equal(satu_session_run(session, &test_error), SATU_CANCELLED);
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
  alarmed_session = NULL;
  expect_usable_and_destroy(session);
}
#endif

static void a_deadline_ends_a_loop(void **state) {
  satu_session *session = open_endless((satu_session_options){.timeout = 0.005});
  assert_int_equal(satu_session_run(session, &test_error), SATU_TIMED_OUT);
  assert_non_null(strstr(test_error.text, "time limit of 0.005 s"));
  assert_ok(satu_session_start(session, &test_error));
  assert_int_equal(satu_session_wait(session, -1, &test_error), SATU_TIMED_OUT);
  expect_usable_and_destroy(session);
}

typedef struct {
  pthread_t thread;
  int calls_left;
} stopper;

static bool stop_when_counted_down(void *context) {
  stopper *self = context;
  if (!pthread_equal(self->thread, pthread_self())) abort();
  return --self->calls_left <= 0;
}

static void a_callback_can_stop_a_loop_or_a_long_list_of_steps(void **state) {
  stopper s = {pthread_self(), 1000};
  satu_session_options options = {.should_stop = stop_when_counted_down, .context = &s};
  satu_session *session = open_endless(options);
  assert_int_equal(satu_session_run(session, &test_error), SATU_CANCELLED);
  assert_int_equal(s.calls_left, 0);
  s.calls_left = 1000;
  expect_usable_and_destroy(session);

  s.calls_left = 1;
  session = open_with(TEST_MODEL("network"), NULL, options);
  assert_int_equal(satu_session_run(session, &test_error), SATU_CANCELLED);
  satu_session_destroy(session);
}

// Only one call comes before the step. On two threads, the other one might take every task.
static void a_long_step_stops_between_its_tasks(void **state) {
  static const char *const paths[] = {TEST_MODEL("long_CONV_2D"), TEST_MODEL("long_BATCH_MATMUL"),
                                      TEST_MODEL("long_LSTM")};
  for (size_t variant = 0; variant < 2 * SATU_COUNT(paths); variant++) {
    const int threads = 1 + (int)variant % 2;
    stopper s = {pthread_self(), threads == 1 ? 3 : 2};
    satu_session *session =
        open_with(paths[variant / 2], NULL,
                  (satu_session_options){.threads = threads, .should_stop = stop_when_counted_down, .context = &s});
    const satu_status status = satu_session_run(session, &test_error);
    assert_int_equal(status, threads == 1 || s.calls_left <= 0 ? SATU_CANCELLED : SATU_OK);
    satu_session_destroy(session);
  }
}

static void a_plug_in_learns_of_a_deadline_or_a_cancel(void **state) {
  static const char *const executors[] = {"linear", "dataflow", "parallel"};
  for (int variant = 0; variant < 6; variant++) {
    mock_settings settings = {"MEAN ", .fails = "hang", .deferred = variant % 2};
    const satu_plugin plugin = mock_plugin("mock", &settings);
    satu_session *session = open_with(TEST_MODEL("network"), &plugin,
                                      (satu_session_options){.threads = 2, .executor = executors[variant / 2]});
    satu_session_set_timeout(session, 0.005);
    assert_int_equal(satu_session_run(session, &test_error), SATU_TIMED_OUT);
    satu_session_set_timeout(session, 0);
    assert_ok(satu_session_start(session, &test_error));
    assert_int_equal(satu_session_wait(session, 0.002, &test_error), SATU_RUNNING);
    satu_session_cancel(session);
    assert_int_equal(satu_session_wait(session, -1, &test_error), SATU_CANCELLED);
    assert_int_equal(settings.started, 0);
    satu_session_destroy(session);
  }
}

static void the_memory_limit_is_exact(void **state) {
  satu_session *session = open_with(TEST_MODEL("network"), NULL, (satu_session_options){0});
  const uint64_t needed = satu_session_arena_bytes(session);
  satu_session_destroy(session);

  satu_model *model;
  assert_ok(satu_model_open(TEST_MODEL("network"), NULL, &model, &test_error));
  satu_session_options options = {sizeof options, .memory_limit = needed - 1};
  assert_int_equal(satu_session_create(model, &options, &session, &test_error), SATU_NO_MEMORY);
  assert_non_null(strstr(test_error.text, "past its memory limit"));
  options.memory_limit = needed;
  assert_ok(satu_session_create(model, &options, &session, &test_error));
  satu_model_close(model);
  satu_tensor *input = satu_session_input(session, 0);
  assert_int_equal(satu_tensor_resize(input, 4, (int64_t[]){1, 3000, 3000, 8}, &test_error), SATU_NO_MEMORY);
  assert_int_equal(satu_tensor_elements(input), 24 * 24 * 8);
  assert_ok(satu_session_run(session, &test_error));
  satu_session_destroy(session);
}

static void a_model_opens_from_part_of_a_file(void **state) {
  enum { OFFSET = 5003, TRAILER = 9 };
  const test_bytes bytes = test_read_file(TEST_MODEL("network"));
  satu_session *plain = test_open_session(TEST_MODEL("network"), NULL, 1), *session;
  FILE *file = tmpfile();
  assert_non_null(file);
  const int descriptor = fileno(file);
  assert_int_equal(lseek(descriptor, OFFSET, SEEK_SET), OFFSET);
  assert_int_equal(write(descriptor, bytes.data, bytes.size), bytes.size);
  assert_int_equal(ftruncate(descriptor, (off_t)(OFFSET + bytes.size + TRAILER)), 0);

  satu_model *model, *rest;
  assert_int_equal(satu_model_open_descriptor(descriptor, 0, 0, NULL, &model, &test_error), SATU_INVALID_MODEL);
  assert_int_equal(satu_model_open_descriptor(descriptor, OFFSET, bytes.size + TRAILER + 1, NULL, &model, &test_error),
                   SATU_INVALID_ARGUMENT);
  assert_int_equal(satu_model_open_descriptor(descriptor, UINT64_MAX, 2, NULL, &model, &test_error),
                   SATU_INVALID_ARGUMENT);
  assert_int_equal(satu_model_open_descriptor(descriptor, OFFSET + bytes.size + TRAILER, 0, NULL, &model, &test_error),
                   SATU_INVALID_MODEL);
  assert_int_equal(satu_model_open_descriptor(-1, 0, 0, NULL, &model, &test_error), SATU_IO_ERROR);
  assert_null(model);
  assert_ok(satu_model_open_descriptor(descriptor, OFFSET, 0, NULL, &rest, &test_error));
  assert_ok(satu_model_open_descriptor(descriptor, OFFSET, bytes.size, NULL, &model, &test_error));
  assert_int_equal(fclose(file), 0);

  assert_ok(satu_session_create(model, NULL, &session, &test_error));
  test_fill_inputs(session, 1);
  test_fill_inputs(plain, 1);
  assert_ok(satu_session_run(session, &test_error));
  assert_ok(satu_session_run(plain, &test_error));
  assert_int_equal(test_digest_outputs(session), test_digest_outputs(plain));
  satu_session_destroy(session);
  satu_session_destroy(plain);
  satu_model_close(model);
  satu_model_close(rest);
  free(bytes.data);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_started_run_gives_the_same_outputs),
      cmocka_unit_test(a_started_loop_can_be_polled_and_cancelled),
      cmocka_unit_test(destroying_ends_a_started_run),
#ifndef _WIN32
      cmocka_unit_test(a_signal_handler_can_cancel),
#endif
      cmocka_unit_test(a_deadline_ends_a_loop),
      cmocka_unit_test(a_callback_can_stop_a_loop_or_a_long_list_of_steps),
      cmocka_unit_test(a_long_step_stops_between_its_tasks),
      cmocka_unit_test(a_plug_in_learns_of_a_deadline_or_a_cancel),
      cmocka_unit_test(the_memory_limit_is_exact),
      cmocka_unit_test(a_model_opens_from_part_of_a_file),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
