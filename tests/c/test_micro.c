// The interpreter of micro.h, as firmware calls it. Its operators are tested in tests/ops.
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "os/memory.h"
#include "satu/micro.h"
#include "support.h"

enum { ROOMY = 1 << 20 };

static satu_micro_options options_for(const char *path) {
  const test_bytes file = test_read_file(path);
  return (satu_micro_options){sizeof(satu_micro_options), file.data, file.size, satu_micro_all_ops,
                              .error = &test_error};
}

// Of the exact size, so that AddressSanitizer sees any access past the end. A 32-bit malloc aligns to only 8 bytes.
static void *allocate_arena(size_t size) {
  void *arena = satu_allocate(size);
  assert_non_null(arena);
  if (arena) memset(arena, 0xa5, size);
  return arena;
}

static void give_arena(satu_micro_options *options, size_t size) {
  satu_free(options->arena);
  options->arena = allocate_arena(options->arena_size = size);
}

static void release(const satu_micro_options *options) {
  free((void *)options->model);
  satu_free(options->arena);
  satu_free(options->slow_arena);
}

static satu_micro *configure(satu_micro_options *options, size_t size, satu_micro_report *report) {
  satu_micro *micro;
  give_arena(options, size);
  assert_ok(satu_micro_configure(options, &micro, report));
  return micro;
}

static void fill_inputs(const satu_micro *micro) {
  satu_micro_tensor tensor;
  for (size_t i = 0; satu_micro_describe_input(micro, i, &tensor); i++)
    for (size_t k = 0; k < tensor.bytes; k++) ((uint8_t *)tensor.data)[k] = (uint8_t)(k % 4 == 3 ? 0x3e : k * 37);
}

static uint64_t digest_outputs(const satu_micro *micro) {
  uint64_t digest = 0;
  satu_micro_tensor tensor;
  for (size_t i = 0; satu_micro_describe_output(micro, i, &tensor); i++)
    for (size_t k = 0; k < tensor.bytes; k++) digest = digest * 1000003 + ((const uint8_t *)tensor.data)[k];
  return digest;
}

static uint64_t run_once(satu_micro *micro) {
  fill_inputs(micro);
  assert_ok(satu_micro_run(micro, NULL));
  return digest_outputs(micro);
}

static const char *const models[] = {TEST_DEMO_MODEL,    TEST_MODEL("network"), TEST_MODEL("streaming"),
                                     TEST_MODEL("loop"), TEST_MODEL("bitcast"), TEST_MODEL("composites")};

static void the_reported_arena_is_the_least_that_works(void **state) {
  for (size_t i = 0; i < SATU_COUNT(models); i++) {
    satu_micro_options options = options_for(models[i]);
    satu_micro_report needs, report;
    const uint64_t digest = run_once(configure(&options, ROOMY, &needs));
    assert_int_equal(run_once(configure(&options, needs.arena_size, NULL)), digest);
    for (size_t less = 1; less <= needs.arena_size; less += 1 + less / 8) {
      satu_micro *micro;
      give_arena(&options, needs.arena_size - less);
      assert_int_equal(satu_micro_configure(&options, &micro, &report), SATU_NO_MEMORY);
      assert_null(micro);
      assert_false(less == 1 && report.at_least);
      assert_in_range(report.arena_size, report.at_least ? options.arena_size + 1 : needs.arena_size, needs.arena_size);
    }
    release(&options);
  }
}

static void an_arena_may_start_anywhere(void **state) {
  satu_micro_options options = options_for(TEST_DEMO_MODEL);
  satu_micro_report aligned, report;
  const uint64_t digest = run_once(configure(&options, ROOMY, &aligned));
  satu_micro_options moved = options;
  moved.arena = (uint8_t *)options.arena + 3;
  moved.arena_size = aligned.arena_size + 13;
  satu_micro *micro;
  assert_ok(satu_micro_configure(&moved, &micro, &report));
  assert_int_equal(report.arena_size, moved.arena_size);
  assert_int_equal(run_once(micro), digest);
  moved.model = (const uint8_t *)options.model + 4;
  assert_int_equal(satu_micro_configure(&moved, &micro, NULL), SATU_INVALID_ARGUMENT);
  release(&options);
}

static void what_does_not_fit_goes_to_the_slow_arena(void **state) {
  satu_micro_options options = options_for(TEST_MODEL("network"));
  satu_micro_report whole, split;
  const uint64_t digest = run_once(configure(&options, ROOMY, &whole));
  options.slow_arena = allocate_arena(options.slow_arena_size = ROOMY);
  configure(&options, whole.arena_size, &split);
  assert_int_equal(split.slow_arena_size, 0);
  configure(&options, whole.arena_size / 2, &split);
  assert_in_range(split.slow_arena_size, 1, whole.arena_size - 1);
  satu_free(options.slow_arena);
  options.slow_arena = allocate_arena(options.slow_arena_size = split.slow_arena_size);
  assert_int_equal(run_once(configure(&options, split.arena_size, NULL)), digest);
  options.slow_arena_size--;
  satu_micro *micro;
  assert_int_equal(satu_micro_configure(&options, &micro, &whole), SATU_NO_MEMORY);
  assert_int_equal(whole.slow_arena_size, split.slow_arena_size);
  release(&options);
}

static void a_loop_runs_in_slices_and_can_be_cancelled(void **state) {
  satu_micro_options options = options_for(TEST_MODEL("loop"));
  satu_micro *micro = configure(&options, ROOMY, NULL);
  bool done = false;
  for (int i = 0; i < 7; i++) assert_ok(satu_micro_step(micro, &done, NULL));
  assert_false(done);
  satu_micro_cancel(micro);
  memcpy(satu_micro_input(micro, 0), (float[]){32, 64, -96, 0}, 4 * sizeof(float));
  int steps = 0;
  for (; !done; steps++) assert_ok(satu_micro_step(micro, &done, NULL));
  assert_true(steps > 5 * 3);
  assert_memory_equal(satu_micro_output(micro, 0), ((float[]){1, 2, -3, 0}), 4 * sizeof(float));
  assert_null(satu_micro_input(micro, 1));
  assert_null(satu_micro_output(micro, 1));
  release(&options);
}

static void state_carries_over_until_a_reset(void **state) {
  satu_micro_options options = options_for(TEST_MODEL("streaming"));
  satu_micro *micro = configure(&options, ROOMY, NULL);
  const uint64_t first = run_once(micro), second = run_once(micro);
  assert_int_not_equal(first, second);
  satu_micro_reset(micro);
  assert_int_equal(run_once(micro), first);
  assert_int_equal(run_once(micro), second);
  release(&options);
}

#define LOOP_OPS(OP) OP(WHILE, any) OP(LESS, int32) OP(ADD, int32) OP(MUL, int8) OP(MUL, float32)
SATU_MICRO_TABLE(loop_ops, LOOP_OPS);

static void a_missing_row_is_reported_with_its_node(void **state) {
  satu_micro_options options = options_for(TEST_MODEL("loop"));
  options.ops = loop_ops;
  run_once(configure(&options, ROOMY, NULL));
  const satu_micro_op *fewer[SATU_COUNT(loop_ops)];
  for (size_t count = 3; count <= 4; count++) { // Without MUL, then with MUL for another type.
    memcpy((void *)fewer, (const void *)loop_ops, sizeof fewer);
    fewer[count] = NULL;
    options.ops = fewer;
    satu_micro *micro;
    satu_micro_report report;
    assert_int_equal(satu_micro_configure(&options, &micro, &report), SATU_UNSUPPORTED);
    assert_true(report.subgraph == 2 && report.node == 1 && report.code == 18);
    assert_non_null(strstr(test_error.text, "subgraph 2: operator 1 (MUL): "));
  }
  release(&options);
}

static satu_status softsign(void *calls, const satu_micro_call *call) {
  const float *x = call->inputs[0].data;
  float *y = call->outputs[0].data;
  for (size_t i = 0; i < call->outputs[0].bytes / sizeof *y; i++) y[i] = x[i] / (1 + (x[i] < 0 ? -x[i] : x[i]));
  return ++*(int *)calls == 2 ? SATU_BAD_DATA : SATU_OK;
}

static void a_custom_operator_comes_from_the_second_table(void **state) {
  satu_micro_options options = options_for(TEST_SOURCE_FOLDER "/examples/custom_op/softsign.tflite");
  satu_micro *micro;
  satu_micro_report report;
  give_arena(&options, ROOMY);
  assert_int_equal(satu_micro_configure(&options, &micro, &report), SATU_UNSUPPORTED);
  int calls = 0;
  options.custom_ops =
      (const satu_micro_custom_op *const[]){&(satu_micro_custom_op){"Softsign", &calls, softsign}, NULL};
  micro = configure(&options, ROOMY, NULL);
  *(float *)satu_micro_input(micro, 0) = -3;
  assert_ok(satu_micro_run(micro, NULL));
  assert_true(*(const float *)satu_micro_output(micro, 0) == -0.75F);
  assert_int_equal(satu_micro_run(micro, &report), SATU_BAD_DATA);
  assert_true(report.node == 0 && report.code == 32);
  assert_ok(satu_micro_run(micro, NULL));
  release(&options);
}

// Firmware has no other check of the file than the interpreter's. A changed loop may never end.
static bool try_changed_model(const satu_micro_options *options) {
  satu_micro *micro;
  if (satu_micro_configure(options, &micro, NULL) != SATU_OK) return false;
  fill_inputs(micro);
  bool done = false;
  satu_status status = SATU_OK;
  for (int steps = 0; steps < 200 && !done; steps++) status = satu_micro_step(micro, &done, NULL);
  if (done && status == SATU_OK) digest_outputs(micro);
  return true;
}

static void corrupt_models_give_a_status(void **state) {
  const char *asked = getenv("SATU_TEST_ROUNDS");
  const long rounds = asked ? strtol(asked, NULL, 10) : 3000;
  uint64_t seed = 1;
  for (size_t i = 1; i <= SATU_COUNT(models); i++) {
    satu_micro_options options = options_for(i < SATU_COUNT(models) ? models[i] : TEST_MODEL("shifting"));
    give_arena(&options, 1 << 16);
    uint8_t *file = (uint8_t *)options.model;
    long accepted = 0;
    for (long round = 0; round < rounds; round++) {
      uint8_t *at[2], before[2];
      for (int k = 0; k < 2; k++) {
        const int64_t unit = k == 0 && round % 2 ? 1 : 4; // The low bytes of words matter most.
        at[k] = file + test_between(&seed, 0, (int64_t)options.model_size - 1) / unit * unit;
        before[k] = *at[k];
        *at[k] = (uint8_t)(round % 3 ? test_between(&seed, 0, 9) : (int64_t)test_random(&seed));
      }
      accepted += try_changed_model(&options);
      for (int k = 1; k >= 0; k--) *at[k] = before[k];
    }
    assert_in_range(accepted, 1, rounds - 1);
    release(&options);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_reported_arena_is_the_least_that_works),
      cmocka_unit_test(an_arena_may_start_anywhere),
      cmocka_unit_test(what_does_not_fit_goes_to_the_slow_arena),
      cmocka_unit_test(a_loop_runs_in_slices_and_can_be_cancelled),
      cmocka_unit_test(state_carries_over_until_a_reset),
      cmocka_unit_test(a_missing_row_is_reported_with_its_node),
      cmocka_unit_test(a_custom_operator_comes_from_the_second_table),
      cmocka_unit_test(corrupt_models_give_a_status),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
