#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "os/pool.h"
#include "os/worker.h"
#include "support.h"

enum { MOST_TASKS = 300, MOST_THREADS = 4 };

typedef struct {
  atomic_int runs[MOST_TASKS], users[MOST_THREADS];
  atomic_bool clashed;
  int threads;
} task_tally;

static void tally_task(const void *context, size_t task, int thread) {
  task_tally *tally = (task_tally *)context;
  if (thread < 0 || thread >= tally->threads || tally->users[thread]++ != 0) tally->clashed = true;
  tally->runs[task]++;
  tally->users[thread]--;
}

// cmocka's assertions work neither on other threads nor in a child process.
static bool every_task_runs_once(satu_pool *pool, uint64_t seed) {
  for (int call = 0; call < 1000; call++) {
    task_tally tally = {.threads = satu_pool_threads(pool)};
    const int count = (int)test_between(&seed, 0, call % 2 ? MOST_TASKS : 5);
    satu_pool_run(pool, (size_t)count, tally_task, &tally);
    for (int i = 0; i < MOST_TASKS; i++)
      if (tally.runs[i] != (i < count) || tally.clashed) return false;
    if (call % 7 == 0) satu_pool_rest(pool);
    if (call % 140 == 0) usleep(500); // Long enough for the workers to fall asleep.
  }
  satu_pool_rest(pool);
  return true;
}

static satu_pool *make_pool(int threads, int spin_microseconds) {
  satu_pool *pool;
  assert_ok(satu_pool_create(&(satu_pool_options){sizeof(satu_pool_options), threads, spin_microseconds}, &pool,
                             &test_error));
  return pool;
}

static void each_task_runs_exactly_once(void **state) {
  for (int threads = 1; threads <= MOST_THREADS; threads++) {
    satu_pool *pool = make_pool(threads, threads % 2 ? -1 : 0);
    assert_in_range(satu_pool_threads(pool), 1, threads);
    assert_true(every_task_runs_once(pool, (uint64_t)threads));
    satu_pool_destroy(pool);
  }
}

typedef struct {
  satu_model *model;
  satu_pool *pool;
  uint64_t seed, digest;
  bool failed;
} session_job;

static void *run_session_job(void *argument) {
  session_job *job = argument;
  satu_session *session;
  const satu_session_options options = {sizeof options, .pool = job->pool};
  job->failed = satu_session_create(job->model, &options, &session, NULL) != SATU_OK;
  job->digest = 0;
  for (uint64_t run = 0; run < 20 && !job->failed; run++) {
    test_fill_inputs(session, job->seed + run);
    job->failed = satu_session_run(session, NULL) != SATU_OK;
    job->digest += test_digest_outputs(session);
  }
  job->failed |= !every_task_runs_once(job->pool, job->seed);
  satu_session_destroy(session);
  return NULL;
}

static void sessions_on_several_threads_share_a_model_and_a_pool(void **state) {
  satu_model *model;
  assert_ok(satu_model_open(TEST_MODEL("network"), NULL, &model, &test_error));
  satu_pool *pool = make_pool(2, 0);
  session_job jobs[MOST_THREADS];
  pthread_t threads[MOST_THREADS];
  for (int i = 0; i < MOST_THREADS; i++) {
    jobs[i] = (session_job){model, pool, 100 * (uint64_t)i};
    assert_int_equal(pthread_create(&threads[i], NULL, run_session_job, &jobs[i]), 0);
  }
  for (int i = 0; i < MOST_THREADS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < MOST_THREADS; i++) {
    session_job alone = jobs[i];
    run_session_job(&alone);
    assert_false(jobs[i].failed || alone.failed);
    assert_int_equal(jobs[i].digest, alone.digest);
  }
  satu_pool_destroy(pool);
  satu_model_close(model);
}

#ifndef TEST_NO_THREADS_AFTER_FORK
static void a_forked_child_carries_on(void **state) {
  satu_pool *pool = make_pool(2, 0);
  satu_session *session = test_open_session(TEST_MODEL("network"), NULL, 2);
  test_fill_inputs(session, 1);
  assert_ok(satu_session_run(session, &test_error));
  const uint64_t digest = test_digest_outputs(session);
  assert_true(every_task_runs_once(pool, 1));
  for (int uses_workers = 0; uses_workers < 2; uses_workers++) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(120);
      const bool fine = !uses_workers || (every_task_runs_once(pool, 2) && satu_session_run(session, NULL) == SATU_OK &&
                                          test_digest_outputs(session) == digest);
      satu_session_destroy(session);
      satu_pool_destroy(pool);
      _exit(!fine);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
  }
  assert_true(every_task_runs_once(pool, 3));
  satu_session_destroy(session);
  satu_pool_destroy(pool);
}
#endif

#ifndef _WIN32 // It has no signals between threads.
static volatile sig_atomic_t handled_signal;
static void note_signal(int number) { handled_signal = number; }
static void raise_signal(void *number) { (void)raise(*(int *)number); }

static bool worker_handles(int number) {
  struct sigaction before;
  assert_int_equal(sigaction(number, &(struct sigaction){.sa_handler = note_signal}, &before), 0);
  handled_signal = 0;
  satu_worker *worker = NULL;
  assert_ok(satu_worker_start(&worker, raise_signal, &number, &test_error));
  satu_worker_destroy(worker);
  assert_int_equal(sigaction(number, &before, NULL), 0);
  return handled_signal == number;
}

// A pool's threads are started in the same way.
static void a_worker_takes_its_own_faults_and_no_other_signal(void **state) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) assert_true(worker_handles(faults[i]));
  assert_false(worker_handles(SIGINT) || worker_handles(SIGTERM) || worker_handles(SIGCHLD));
}
#endif

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_task_runs_exactly_once),
      cmocka_unit_test(sessions_on_several_threads_share_a_model_and_a_pool),
#ifndef _WIN32
      cmocka_unit_test(a_worker_takes_its_own_faults_and_no_other_signal),
#endif
#ifndef TEST_NO_THREADS_AFTER_FORK
      cmocka_unit_test(a_forked_child_carries_on),
#endif
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
