// Many threads on one model, threads that cannot start, and fork. `make sanitize-threads` runs this too.
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "mock_plugin.h"
#include "os/thread.h"
#include "support.h"

enum { USERS = 8, ROUNDS = 40, SIZES = 4 };

static atomic_int thread_starts, failing_start; // The start that brings the count to the second number fails.

TEST_WRAP(int, satu_thread_start, satu_thread *thread) {
  return ++thread_starts == failing_start ? EAGAIN : __real_satu_thread_start(thread);
}

static satu_status load_inputs(satu_session *session, int size, satu_error *error) {
  SATU_TRY(satu_tensor_resize(satu_session_input(session, 0), 4, (int64_t[]){1, 6 + 9 * size, 24, 8}, error));
  test_fill_inputs(session, (uint64_t)size);
  return SATU_OK;
}

typedef struct {
  satu_session *session;
  int number;
  const uint64_t *digests;
  int cancelled, completed, wrong;
  atomic_bool done;
} user;

static satu_status see_nothing(void *context, const satu_watched *watched, satu_error *error) { return SATU_OK; }

static satu_status run_once(user *self, int round, int size) {
  SATU_TRY(load_inputs(self->session, size, NULL));
  if (round % 8 < 2) SATU_TRY(satu_session_watch(self->session, round % 8 ? NULL : see_nothing, NULL, true, NULL));
  if (round % 3 > 0) return satu_session_run(self->session, NULL);
  SATU_TRY(satu_session_start(self->session, NULL));
  return satu_session_wait(self->session, -1, NULL);
}

// cmocka is for one thread, so this only counts.
static void *use_session(void *argument) {
  user *self = argument;
  uint64_t seed = (uint64_t)self->number;
  for (int round = 0; self->completed < ROUNDS && self->wrong == 0; round++) {
    const int size = (int)test_between(&seed, 0, SIZES - 1);
    const satu_status status = run_once(self, round, size);
    self->cancelled += status == SATU_CANCELLED;
    self->completed += status == SATU_OK;
    self->wrong +=
        status == SATU_OK ? test_digest_outputs(self->session) != self->digests[size] : status != SATU_CANCELLED;
  }
  self->done = true;
  return NULL;
}

static void eight_sessions_resize_and_are_cancelled_at_once(void **state) {
  static const char *const executors[] = {"linear", "dataflow", "parallel"};
  mock_settings settings = {"SOFTMAX "};
  const satu_plugin plugin = mock_plugin("mock", &settings);
  const satu_model_options options = {sizeof options, .plugins = (const satu_plugin *[]){&plugin, NULL}};
  satu_model *model, *other;
  satu_pool *pool;
  satu_session *alone;
  assert_ok(satu_model_open(TEST_MODEL("network"), &options, &model, &test_error));
  assert_ok(satu_model_open(TEST_MODEL("network"), &options, &other, &test_error)); // The first keeps a cold cache.
  assert_ok(satu_pool_create(&(satu_pool_options){sizeof(satu_pool_options), 2}, &pool, &test_error));
  satu_session_options session_options = {sizeof session_options, 2};
  assert_ok(satu_session_create(other, &session_options, &alone, &test_error));
  uint64_t digests[SIZES];
  for (int size = 0; size < SIZES; size++) {
    assert_ok(load_inputs(alone, size, &test_error));
    assert_ok(satu_session_run(alone, &test_error));
    digests[size] = test_digest_outputs(alone);
  }
  satu_session_destroy(alone);
  satu_model_close(other);

  user users[USERS];
  pthread_t threads[USERS];
  for (int i = 0; i < USERS; i++) {
    users[i] = (user){NULL, i, digests};
    session_options.pool = i % 2 ? pool : NULL;
    session_options.executor = executors[i % 3];
    assert_ok(satu_session_create(model, &session_options, &users[i].session, &test_error));
  }
  satu_model_close(model);
  satu_pool_destroy(pool);
  for (int i = 0; i < USERS; i++) assert_int_equal(pthread_create(&threads[i], NULL, use_session, &users[i]), 0);
  for (int i = 0, cancels = 0; i < USERS && cancels < 2000; i += users[i].done, cancels++) {
    satu_session_cancel(users[cancels % USERS].session);
    usleep(50);
  }
  for (int i = 0; i < USERS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < USERS; i++) {
    assert_int_equal(users[i].wrong, 0);
    assert_int_equal(users[i].completed, ROUNDS);
    satu_session_destroy(users[i].session);
  }
  assert_int_equal(settings.models | settings.parts, 0);
}

static satu_status run_in_background(satu_session *session, uint64_t *digest) {
  test_fill_inputs(session, 1);
  SATU_TRY(satu_session_start(session, &test_error));
  SATU_TRY(satu_session_wait(session, -1, &test_error));
  *digest = test_digest_outputs(session);
  return SATU_OK;
}

static satu_session *open_parallel(void) {
  satu_model *model;
  satu_session *session;
  const satu_session_options options = {sizeof options, 2, .executor = "parallel"};
  assert_ok(satu_model_open(TEST_MODEL("network"), NULL, &model, &test_error));
  assert_ok(satu_session_create(model, &options, &session, &test_error));
  satu_model_close(model);
  return session;
}

// The background thread starts first, then the pool's workers.
static void each_thread_may_fail_to_start(void **state) {
  uint64_t wanted = 0, digest = 0;
  satu_session *session = open_parallel();
  thread_starts = 0;
  assert_ok(run_in_background(session, &wanted));
  satu_session_destroy(session);
  for (int failing = 1, count = thread_starts; failing <= count; failing++) {
    session = open_parallel();
    thread_starts = 0;
    failing_start = failing;
    assert_int_equal(run_in_background(session, &digest), SATU_NO_MEMORY);
    assert_non_null(strstr(test_error.text, "cannot start a thread"));
    assert_ok(run_in_background(session, &digest));
    assert_int_equal(digest, wanted);
    assert_int_equal(thread_starts, count + 1);
    failing_start = 0;
    satu_session_destroy(session);
  }
}

#ifndef TEST_NO_THREADS_AFTER_FORK
static void a_forked_child_runs_an_inherited_session_in_the_background(void **state) {
  uint64_t wanted = 0, digest = 0;
  satu_session *session = open_parallel();
  assert_ok(run_in_background(session, &wanted));
  const pid_t child = fork();
  if (child == 0) {
    const bool right = run_in_background(session, &digest) == SATU_OK && digest == wanted;
    satu_session_destroy(session);
    _exit(!right);
  }
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  assert_ok(run_in_background(session, &digest));
  assert_int_equal(digest, wanted);
  satu_session_destroy(session);
}

static void a_started_run_stays_with_the_parent(void **state) {
  satu_session *session = test_open_session(TEST_MODEL("endless"), NULL, 1);
  assert_ok(satu_tensor_write(satu_session_input(session, 0), &(int64_t){-1}, sizeof(int64_t), &test_error));
  assert_ok(satu_session_start(session, &test_error));
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    const bool refused = satu_session_wait(session, -1, NULL) == SATU_INVALID_ARGUMENT &&
                         satu_session_run(session, NULL) == SATU_INVALID_ARGUMENT;
    satu_session_destroy(session);
    _exit(!refused);
  }
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  assert_int_equal(satu_session_wait(session, 0, &test_error), SATU_RUNNING);
  satu_session_destroy(session);
}
#endif

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(eight_sessions_resize_and_are_cancelled_at_once),
      cmocka_unit_test(each_thread_may_fail_to_start),
#ifndef TEST_NO_THREADS_AFTER_FORK
      cmocka_unit_test(a_forked_child_runs_an_inherited_session_in_the_background),
      cmocka_unit_test(a_started_run_stays_with_the_parent),
#endif
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
