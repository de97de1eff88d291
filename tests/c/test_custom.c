// A custom operator's memory on the host, and the reader of its options. test_custom_ops.py has state and the boards.
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "satu/custom.h"
#include "support.h"

typedef struct {
  int set_ups;
  satu_custom_needs needs; // Unless zero, what `infer` asks for.
  test_bytes options;
} ramp_context;

// Adds to each element its index, from a table, by way of scratch.
static satu_status ramp_infer(void *context, const satu_custom_call *call, satu_error *error) {
  ramp_context *c = context;
  const size_t bytes = satu_tensor_bytes(call->inputs[0]);
  const bool given = c->needs.state_bytes > 0 || c->needs.scratch_bytes > 0;
  *call->needs = given ? c->needs : (satu_custom_needs){.table_bytes = bytes, .scratch_bytes = bytes};
  free(c->options.data);
  c->options = (test_bytes){memcpy(malloc(call->options_size), call->options, call->options_size), call->options_size};
  return satu_tensor_resize(call->outputs[0], 1, satu_tensor_dims(call->inputs[0]), error);
}

static satu_status ramp_set_up(void *context, const satu_custom_call *call, satu_error *error) {
  assert_true(!call->needs && !call->state && !call->scratch && (uintptr_t)call->tables % 8 == 0);
  for (int64_t i = 0; i < satu_tensor_elements(call->outputs[0]); i++) ((float *)call->tables)[i] += (float)i;
  ((ramp_context *)context)->set_ups++;
  return SATU_OK;
}

static satu_status ramp_run(void *context, const satu_custom_call *call, satu_error *error) {
  assert_true(!call->needs && !call->state && (uintptr_t)call->scratch % 16 == 0);
  const size_t bytes = satu_tensor_bytes(call->inputs[0]);
  float *sums = memcpy(call->scratch, satu_tensor_data(call->inputs[0]), bytes);
  for (size_t i = 0; i < bytes / sizeof *sums; i++) sums[i] += ((const float *)call->tables)[i];
  return satu_tensor_write(call->outputs[0], sums, bytes, error);
}

static satu_status open_ramp(ramp_context *context, const char *backends, satu_session **session) {
  const satu_custom_op op = {sizeof op, "Mine", context, ramp_infer, ramp_run, .set_up = ramp_set_up};
  const satu_model_options options = {sizeof options, backends,
                                      .custom_ops = (const satu_custom_op *const[]){&op, NULL}};
  satu_model *model;
  assert_ok(satu_model_open(TEST_MODEL("attributes"), &options, &model, &test_error));
  assert_ok(satu_session_create(model, NULL, session, &test_error));
  satu_model_close(model);
  const satu_status status = satu_session_prepare(*session, &test_error);
  if (status != SATU_OK) satu_session_destroy(*session);
  return status;
}

static float run_ramp(satu_session *session, int64_t count) {
  satu_tensor *input = satu_session_input(session, 0);
  assert_ok(satu_tensor_resize(input, 1, &count, &test_error));
  for (int64_t i = 0; i < count; i++) ((float *)satu_tensor_data(input))[i] = 10;
  assert_ok(satu_session_run(session, &test_error));
  return ((const float *)satu_tensor_data(satu_session_output(session, 0)))[count - 1];
}

static void tables_are_set_up_once_for_each_shape(void **state) {
  static const char *const backends[] = {"cpu", "reference", "micro"};
  for (size_t i = 0; i < SATU_COUNT(backends); i++) {
    ramp_context context = {0};
    satu_session *session;
    assert_ok(open_ramp(&context, backends[i], &session));
    assert_true(run_ramp(session, 4) == 13);
    const int set_ups = context.set_ups;
    assert_ok(satu_session_reset(session, &test_error));
    assert_true(run_ramp(session, 4) == 13 && context.set_ups == set_ups);
    assert_true(run_ramp(session, 500) == 509 && context.set_ups > set_ups);
    satu_session_destroy(session);
    free(context.options.data);
  }
}

static void wrong_needs_are_named(void **state) {
  satu_session *session;
  ramp_context context = {.needs.state_bytes = 4};
  assert_int_equal(open_ramp(&context, "cpu", &session), SATU_UNSUPPORTED);
  assert_non_null(strstr(test_error.text, "has no `reset`"));
  context.needs = (satu_custom_needs){.scratch_bytes = SIZE_MAX};
  assert_int_equal(open_ramp(&context, "cpu", &session), SATU_UNSUPPORTED);
  assert_non_null(strstr(test_error.text, "1 GiB"));
  free(context.options.data);
}

static test_bytes read_options(void) {
  ramp_context context = {0};
  satu_session *session;
  assert_ok(open_ramp(&context, "cpu", &session));
  satu_session_destroy(session);
  return context.options;
}

static void numbers_and_texts_are_read(void **state) {
  const test_bytes o = read_options();
  int32_t whole = 5;
  assert_true(satu_custom_option_int(o.data, o.size, "missing", &whole) == SATU_OK && whole == 5);
  assert_true(satu_custom_option_int(NULL, 0, "int", &whole) == SATU_OK && whole == 5);
  assert_true(satu_custom_option_int(o.data, o.size, "int", &whole) == SATU_OK && whole == -70000);
  assert_true(satu_custom_option_int(o.data, o.size, "flag", &whole) == SATU_OK && whole == 1);
  assert_true(satu_custom_option_int(o.data, o.size, "indirect", &whole) == SATU_OK && whole == 9);
  static const char *const others[] = {"real", "wide", "text", "ints"};
  for (size_t i = 0; i < SATU_COUNT(others); i++)
    assert_true(satu_custom_option_int(o.data, o.size, others[i], &whole) == SATU_INVALID_MODEL && whole == 9);
  assert_int_equal(satu_custom_option_int("\1\4\1", 3, "int", &whole), SATU_INVALID_MODEL);
  double real;
  assert_true(satu_custom_option_number(o.data, o.size, "real", &real) == SATU_OK && real == 0.5);
  assert_true(satu_custom_option_number(o.data, o.size, "wide", &real) == SATU_OK && real == 0x1p40);
  const char *text;
  size_t length;
  assert_true(satu_custom_option_text(o.data, o.size, "text", &text, &length) == SATU_OK && length == 3);
  assert_memory_equal(text, "abc", 3);
  assert_true(satu_custom_option_text(o.data, o.size, "blob", &text, &length) == SATU_OK && length == 2 &&
              text[1] == 1);
  assert_int_equal(satu_custom_option_text(o.data, o.size, "int", &text, &length), SATU_INVALID_MODEL);
  free(o.data);
}

static const struct {
  const char *key;
  double values[3];
} lists[] = {{"mixed", {1, 2.5, 1}},
             {"ints", {-1, 300, 5}},
             {"reals", {0.25, 4, 8}},
             {"flags", {1, 0, 1}},
             {"triple", {1.5, 2.5, 3.5}}};

static void every_form_of_list_is_read(void **state) {
  const test_bytes o = read_options();
  double values[3];
  size_t count;
  for (size_t i = 0; i < SATU_COUNT(lists); i++) {
    assert_true(satu_custom_option_numbers(o.data, o.size, lists[i].key, values, 3, &count) == SATU_OK && count == 3);
    assert_memory_equal(values, lists[i].values, sizeof values);
    assert_int_equal(satu_custom_option_numbers(o.data, o.size, lists[i].key, values, 2, &count), SATU_INVALID_MODEL);
  }
  assert_true(satu_custom_option_numbers(o.data, o.size, "empty", values, 3, &count) == SATU_OK && count == 0);
  assert_int_equal(satu_custom_option_numbers(o.data, o.size, "words", values, 3, &count), SATU_INVALID_MODEL);
  assert_int_equal(satu_custom_option_numbers(o.data, o.size, "int", values, 3, &count), SATU_INVALID_MODEL);
  free(o.data);
}

// The bytes are a block of their own, so that AddressSanitizer sees any read outside them.
static void corrupt_options_stay_in_bounds(void **state) {
  const test_bytes o = read_options();
  uint64_t seed = 1;
  for (int round = 0; round < 20000; round++) {
    uint8_t *at = o.data + test_between(&seed, 0, (int64_t)o.size - 1), before = *at;
    *at = (uint8_t)test_random(&seed);
    double values[3];
    size_t count = 0, length = 0;
    const char *text = (const char *)o.data;
    (void)satu_custom_option_numbers(o.data, o.size, lists[round % SATU_COUNT(lists)].key, values, 3, &count);
    (void)satu_custom_option_text(o.data, o.size, "text", &text, &length);
    assert_true(count <= 3 && (size_t)((const uint8_t *)text - o.data) + length <= o.size);
    *at = before;
  }
  free(o.data);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(tables_are_set_up_once_for_each_shape),
      cmocka_unit_test(wrong_needs_are_named),
      cmocka_unit_test(numbers_and_texts_are_read),
      cmocka_unit_test(every_form_of_list_is_read),
      cmocka_unit_test(corrupt_options_stay_in_bounds),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
