// Training when the machine fails: each allocation and each call that writes a file, in turn, and a kill at each.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "heap.h"
#include "os/filesystem.h"
#include "satu/train.h"
#include "support.h"

#define TINY_MODEL TEST_SOURCE_FOLDER "/tests/released/training/model.tflite"
#define CHECKPOINT "test_train.checkpoint"
#define EXPORTED "test_train.tflite"
#define PARTIAL(path) "." path ".satu-partial"

// ---- A disk that fails. These take the place of the system's calls. ----

static size_t disk_calls, disk_failing_call;
static bool disk_kills;

static bool disk_fails(void) {
  if (++disk_calls != disk_failing_call) return false;
  if (disk_kills) _exit(0);
  return true;
}

// Writes are short, so that a fault also falls inside each piece.
TEST_WRAP(int, satu_fs_write, satu_handle handle, const void *data, size_t size, size_t *written) {
  return disk_fails() ? ENOSPC : __real_satu_fs_write(handle, data, size < 500 ? size : 500, written);
}

TEST_WRAP(int, satu_fs_flush, satu_handle handle) { return disk_fails() ? ENOSPC : 0; }

// An empty name makes the renaming itself fail.
TEST_WRAP(int, satu_fs_commit, satu_handle handle, const char *path, const char *target) {
  if (!disk_fails()) return __real_satu_fs_commit(handle, path, target);
  return __real_satu_fs_commit(handle, path, "") != 0 ? ENOSPC : 0;
}

// ---- Helpers ----

static bool holds(const char *path, test_bytes wanted) {
  const test_bytes file = test_read_file(path);
  const bool same = file.size == wanted.size && memcmp(file.data, wanted.data, file.size) == 0;
  free(file.data);
  return same;
}

static satu_status load(void *trainer, size_t sample, void *const *inputs, void *const *targets, satu_error *error) {
  uint64_t seed = sample;
  const size_t batch = (size_t)satu_trainer_options(trainer)->batch_size;
  for (size_t i = 0; i < (size_t)satu_tensor_elements(satu_trainer_input(trainer, 0)) / batch; i++)
    ((float *)inputs[0])[i] = (float)test_between(&seed, -9, 9) / 9;
  *(int32_t *)targets[0] = (int32_t)(sample % 2);
  return SATU_OK;
}

static const satu_train_options small_batches = {sizeof small_batches, 4, .loss = SATU_LOSS_SPARSE_CROSS_ENTROPY};

static satu_status fit(satu_trainer *trainer, int epochs, const char *checkpoint) {
  const satu_fit_options options = {
      sizeof options, 10, 3, load, .context = trainer, epochs, .cache_features = true, .checkpoint = checkpoint};
  return satu_trainer_fit(trainer, &options, &test_error);
}

static satu_trainer *prepared(void) {
  satu_trainer *trainer;
  assert_ok(satu_trainer_open(TINY_MODEL, NULL, &trainer, &test_error));
  assert_ok(satu_trainer_prepare(trainer, &small_batches, &test_error));
  return trainer;
}

static int remove_files(void **state) {
  disk_failing_call = heap_failing_call = 0;
  unlink(CHECKPOINT);
  unlink(PARTIAL(CHECKPOINT));
  unlink(EXPORTED);
  return 0;
}

// ---- Tests ----

// Each call that fails must succeed when it is made again.
#define RETRIED(call)                                                                                           \
  do {                                                                                                          \
    const satu_status first = (call);                                                                           \
    if (first != SATU_OK && first != SATU_NO_MEMORY && first != SATU_IO_ERROR) fail_msg("%s", test_error.text); \
    if (first != SATU_OK) assert_ok(call);                                                                      \
  } while (0)

static void do_everything(bool new_head) {
  static const char *const labels[] = {"left", "right"};
  satu_trainer *trainer;
  RETRIED(satu_trainer_open(TINY_MODEL, NULL, &trainer, &test_error));
  if (new_head) RETRIED(satu_trainer_replace_head(trainer, labels, 2, &test_error));
  RETRIED(satu_trainer_prepare(trainer, &small_batches, &test_error));
  RETRIED(fit(trainer, 1, NULL));
  RETRIED(satu_trainer_save(trainer, CHECKPOINT, &test_error));
  RETRIED(satu_trainer_restore(trainer, CHECKPOINT, &test_error));
  RETRIED(fit(trainer, 2, CHECKPOINT));
  RETRIED(satu_trainer_export(trainer, EXPORTED, SATU_EXPORT_SETTINGS, &test_error));
  satu_trainer_close(trainer);
}

static void any_allocation_may_fail(void **state) {
  for (int new_head = 0; new_head < 2; new_head++) {
    heap_calls = 0;
    do_everything(new_head);
    const size_t calls = heap_calls;
    const test_bytes wanted = test_read_file(EXPORTED);
    assert_true(calls > 20);
    for (size_t call = 1; call <= calls; call++) {
      remove_files(NULL);
      heap_calls = 0;
      heap_failing_call = call;
      do_everything(new_head);
      heap_failing_call = 0;
      if (!holds(EXPORTED, wanted)) fail_msg("allocation %zu changed the result, with head %d", call, new_head);
    }
    free(wanted.data);
  }
}

static satu_status store(satu_trainer *trainer, bool exports) {
  return exports ? satu_trainer_export(trainer, EXPORTED, SATU_EXPORT_SETTINGS, &test_error)
                 : satu_trainer_save(trainer, CHECKPOINT, &test_error);
}

// The last call flushes the folder. The new file is in place by then, so its failure is none.
static void a_failed_write_leaves_the_old_file(void **state) {
  satu_trainer *trainer = prepared();
  for (int exports = 0; exports < 2; exports++) {
    const char *path = exports ? EXPORTED : CHECKPOINT;
    disk_calls = disk_failing_call = 0;
    assert_ok(store(trainer, exports));
    const size_t calls = disk_calls;
    const test_bytes old = test_read_file(path);
    assert_ok(fit(trainer, 1 + exports, NULL));
    assert_true(calls > 5);
    for (disk_failing_call = 1; disk_failing_call < calls; disk_failing_call++) {
      disk_calls = 0;
      assert_int_equal(store(trainer, exports), SATU_IO_ERROR);
      assert_non_null(strstr(test_error.text, strerror(ENOSPC)));
      assert_true(holds(path, old));
      assert_int_equal(access(exports ? PARTIAL(EXPORTED) : PARTIAL(CHECKPOINT), F_OK), -1);
    }
    free(old.data);
  }
  satu_trainer_close(trainer);
}

#ifndef _WIN32 // It has no fork. tests/test_windows.py kills the command instead.
static void a_kill_at_any_write_resumes_to_the_same_bytes(void **state) {
  satu_trainer *trainer = prepared();
  disk_calls = 0;
  assert_ok(fit(trainer, 2, CHECKPOINT));
  satu_trainer_close(trainer);
  const size_t calls = disk_calls;
  const test_bytes wanted = test_read_file(CHECKPOINT);
  for (size_t call = 1; call <= calls; call++) {
    remove_files(NULL);
    trainer = prepared();
    const pid_t child = fork();
    if (child == 0) {
      disk_calls = 0;
      disk_failing_call = call;
      disk_kills = true;
      fit(trainer, 2, CHECKPOINT);
      _exit(1);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    if (access(CHECKPOINT, F_OK) == 0) assert_ok(satu_trainer_restore(trainer, CHECKPOINT, &test_error));
    assert_ok(fit(trainer, 2, CHECKPOINT));
    satu_trainer_close(trainer);
    assert_true(holds(CHECKPOINT, wanted));
    assert_int_equal(access(PARTIAL(CHECKPOINT), F_OK), -1);
  }
  free(wanted.data);
}
#endif

static void a_short_batch_leaves_the_other_rows(void **state) {
  satu_trainer *trainer = prepared();
  satu_tensor *input = satu_trainer_input(trainer, 0);
  float *last = (float *)satu_tensor_data(input) + satu_tensor_elements(input) - 1;
  *last = 7;
  assert_ok(satu_trainer_evaluate(trainer, 1, &test_error));
  assert_true(*last == 7);
  satu_trainer_close(trainer);
}

static void a_step_allocates_nothing(void **state) {
  satu_trainer *trainer = prepared();
  const size_t before = heap_calls;
  for (size_t samples = 0; samples < 3; samples++) assert_ok(satu_trainer_step(trainer, samples, &test_error));
  assert_int_equal(heap_calls, before);
  assert_int_equal(satu_trainer_step_count(trainer), 3);
  satu_trainer_close(trainer);
}

static void calls_out_of_order_are_refused(void **state) {
  satu_trainer *trainer;
  assert_ok(satu_trainer_open(TINY_MODEL, NULL, &trainer, &test_error));
  assert_int_equal(satu_trainer_step(trainer, 0, NULL), SATU_INVALID_ARGUMENT);
  assert_int_equal(satu_trainer_save(trainer, CHECKPOINT, NULL), SATU_INVALID_ARGUMENT);
  assert_int_equal(satu_trainer_export(trainer, EXPORTED, 0, NULL), SATU_INVALID_ARGUMENT);
  assert_null(satu_trainer_input(trainer, 0));
  const satu_train_options too_many = {sizeof too_many, .last_layers = 9};
  assert_int_equal(satu_trainer_prepare(trainer, &too_many, NULL), SATU_INVALID_ARGUMENT);
  assert_ok(satu_trainer_prepare(trainer, NULL, &test_error));
  assert_int_equal(satu_trainer_prepare(trainer, NULL, NULL), SATU_INVALID_ARGUMENT);
  assert_int_equal(satu_trainer_step(trainer, 33, NULL), SATU_INVALID_ARGUMENT);
  assert_ok(satu_tensor_resize(satu_trainer_target(trainer, 0), 1, (int64_t[]){1}, &test_error));
  assert_int_equal(satu_trainer_step(trainer, 0, NULL), SATU_INVALID_ARGUMENT);
  satu_trainer_close(trainer);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_teardown(any_allocation_may_fail, remove_files),
      cmocka_unit_test_teardown(a_failed_write_leaves_the_old_file, remove_files),
#ifndef _WIN32
      cmocka_unit_test_teardown(a_kill_at_any_write_resumes_to_the_same_bytes, remove_files),
#endif
      cmocka_unit_test(a_short_batch_leaves_the_other_rows),
      cmocka_unit_test(a_step_allocates_nothing),
      cmocka_unit_test(calls_out_of_order_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
