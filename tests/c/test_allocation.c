// Runs stay off the heap, and a heap that fails gives a status.
#include <string.h>

#include "heap.h"
#include "support.h"

static const char *const allocation_backends[] = {"reference", "cpu"};

static void expect_quiet_runs(satu_session *session) {
  const size_t before = heap_calls;
  for (uint64_t run = 0; run < 3; run++) {
    test_fill_inputs(session, run);
    assert_ok(satu_session_run(session, &test_error));
  }
  assert_int_equal(heap_calls, before);
}

// Starting the workers, once, is the one exception. It happens inside libc, which the linker does not wrap.
static void static_shapes_allocate_nothing_from_the_first_run(void **state) {
  static const char *const paths[] = {TEST_DEMO_MODEL, TEST_MODEL("network"), TEST_MODEL("streaming")};
  for (size_t path = 0; path < SATU_COUNT(paths); path++) {
    for (int variant = 0; variant < 4; variant++) {
      const size_t before = heap_calls;
      satu_session *session = test_open_session(paths[path], allocation_backends[variant / 2], 1 + variant % 2);
      assert_true(heap_calls > before); // So the counting works.
      expect_quiet_runs(session);
      assert_ok(satu_session_reset(session, &test_error));
      expect_quiet_runs(session);
      satu_session_destroy(session);
    }
  }
}

static void a_prepared_resize_leaves_nothing_to_the_run(void **state) {
  for (int backend = 0; backend < 2; backend++) {
    satu_session *session = test_open_session(TEST_MODEL("network"), allocation_backends[backend], 2);
    // The second output has a batch of one baked in, so the samples run one by one.
    assert_ok(satu_tensor_resize(satu_session_input(session, 0), 4, (int64_t[]){2, 40, 31, 8}, &test_error));
    assert_ok(satu_session_prepare(session, &test_error));
    assert_int_equal(satu_tensor_elements(satu_session_output(session, 1)), 2 * 40 * 31 * 8);
    expect_quiet_runs(session);
    satu_session_destroy(session);
  }
}

static void a_loop_allocates_only_in_its_first_run(void **state) {
  satu_session *session = test_open_session(TEST_MODEL("loop"), NULL, 1);
  assert_ok(satu_session_run(session, &test_error));
  expect_quiet_runs(session);
  satu_session_destroy(session);
}

typedef struct {
  const char *path, *backends, *placement;
  int rows; // Unless 0, the input of "network" is resized to so many.
} job;

// A session that met a failure must work properly afterwards, so each call gets a second try.
#define TRY_TWICE(call, first_failure)                 \
  do {                                                 \
    const satu_status status_ = (call);                \
    if (status_ != SATU_OK) assert_ok(call);           \
    if (status_ != SATU_OK) (first_failure) = status_; \
  } while (0)

static satu_status use_session(satu_session *session, int rows, uint64_t *digest) {
  satu_status status = SATU_OK;
  if (rows > 0)
    TRY_TWICE(satu_tensor_resize(satu_session_input(session, 0), 4, (int64_t[]){2, rows, 31, 8}, &test_error), status);
  TRY_TWICE(satu_session_prepare(session, &test_error), status);
  uint8_t saved[4096];
  const size_t size = satu_session_saved_size(session);
  assert_ok(satu_session_save(session, saved, sizeof saved, &test_error));
  test_fill_inputs(session, 1);
  TRY_TWICE(satu_session_run(session, &test_error), status);
  TRY_TWICE(satu_session_reset(session, &test_error), status);
  TRY_TWICE(satu_session_restore(session, saved, size, &test_error), status);
  TRY_TWICE(satu_session_run(session, &test_error), status);
  *digest = test_digest_outputs(session);
  return status;
}

static satu_status open_and_use(const job *j, uint64_t *digest) {
  satu_model *model = NULL;
  satu_session *session = NULL;
  const satu_model_options options = {sizeof options, j->backends, .placement = j->placement};
  satu_status status = satu_model_open(j->path, &options, &model, &test_error);
  if (status == SATU_OK) status = satu_session_create(model, NULL, &session, &test_error);
  satu_model_close(model);
  if (status == SATU_OK) status = use_session(session, j->rows, digest);
  satu_session_destroy(session);
  return status;
}

// `make sanitize` finds the leaks.
static void any_allocation_may_fail(void **state) {
  static const job jobs[] = {{TEST_DEMO_MODEL},
                             {TEST_DEMO_MODEL, "micro"},
                             {TEST_MODEL("network"), .rows = 40},
                             {TEST_MODEL("mixed")},
                             {TEST_MODEL("loop")},
                             {TEST_MODEL("loop"), "reference,cpu", "auto"},
                             {TEST_MODEL("shifting")},
                             {TEST_MODEL("streaming")},
                             {TEST_SOURCE_FOLDER "/tests/released/package"},
                             {TEST_SOURCE_FOLDER "/tests/released/package.zip"}};
  for (const job *j = jobs; j < jobs + SATU_COUNT(jobs); j++) {
    uint64_t wanted = 0;
    size_t failures = 0;
    heap_calls = heap_failing_call = 0;
    assert_ok(open_and_use(j, &wanted));
    for (size_t call = heap_calls; call > 0; call--) {
      heap_calls = 0;
      heap_failing_call = call;
      uint64_t digest = wanted;
      const satu_status status = open_and_use(j, &digest);
      const bool named = status == SATU_NO_MEMORY;
      if (status != SATU_OK && !(named && strstr(test_error.text, "memory")))
        fail_msg("%s, allocation %zu: %s", j->path, call, test_error.text);
      assert_int_equal(digest, wanted);
      failures += status != SATU_OK;
    }
    assert_true(failures > 0);
  }
  heap_failing_call = 0;
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(static_shapes_allocate_nothing_from_the_first_run),
      cmocka_unit_test(a_prepared_resize_leaves_nothing_to_the_run),
      cmocka_unit_test(a_loop_allocates_only_in_its_first_run),
      cmocka_unit_test(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
