// What only C can reach: addresses, bound buffers, options structs and backends.
#include <stdlib.h>
#include <string.h>

#include "ops/control/control.h"
#include "runtime/model/model.h"
#include "support.h"

static uint64_t digest_of_run(satu_session *session, uint64_t seed) {
  test_fill_inputs(session, seed);
  assert_ok(satu_session_run(session, &test_error));
  return test_digest_outputs(session);
}

static uint64_t digest_of_bytes(const uint8_t *data, size_t size) {
  satu_model *model;
  satu_session *session;
  assert_ok(satu_model_open_memory(data, size, NULL, &model, &test_error));
  assert_ok(satu_session_create(model, NULL, &session, &test_error));
  satu_model_close(model);
  const uint64_t digest = digest_of_run(session, 1);
  satu_session_destroy(session);
  return digest;
}

static void model_bytes_may_lie_at_any_address(void **state) {
  static const char *const paths[] = {TEST_DEMO_MODEL, TEST_MODEL("network"), TEST_MODEL("mixed"),
                                      TEST_MODEL("streaming")};
  for (size_t i = 0; i < SATU_COUNT(paths); i++) {
    const test_bytes file = test_read_file(paths[i]);
    const uint64_t wanted = digest_of_bytes(file.data, file.size);
    uint8_t *room = test_malloc(file.size + 16);
    for (size_t shift = 1; shift < 16; shift++)
      assert_int_equal(digest_of_bytes(memcpy(room + shift, file.data, file.size), file.size), wanted);
    test_free(room);
    free(file.data);
  }
}

enum { NETWORK_PORTS = 4 };

static satu_tensor *network_port(satu_session *session, size_t port) {
  return port == 0 ? satu_session_input(session, 0) : satu_session_output(session, port - 1);
}

static void check_swapping(const char *backend) {
  satu_session *plain = test_open_session(TEST_MODEL("network"), backend, 2);
  satu_session *bound = test_open_session(TEST_MODEL("network"), backend, 2);
  uint8_t *sets[2][NETWORK_PORTS];
  for (size_t i = 0; i < 2 * NETWORK_PORTS; i++)
    sets[i % 2][i / 2] = test_malloc(satu_tensor_bytes(network_port(bound, i / 2)));
  for (uint64_t run = 0; run < 6; run++) {
    for (size_t port = 0; port < NETWORK_PORTS; port++) {
      satu_tensor *tensor = network_port(bound, port);
      uint8_t *buffer = run % 3 < 2 ? sets[run % 3][port] : NULL;
      assert_ok(satu_tensor_bind(tensor, buffer, satu_tensor_bytes(tensor), &test_error));
      if (buffer) assert_ptr_equal(satu_tensor_data(tensor), buffer);
    }
    assert_int_equal(digest_of_run(bound, run), digest_of_run(plain, run));
    // The last output is the input, which the run must have left intact.
    const size_t bytes = satu_tensor_bytes(network_port(bound, 0));
    assert_memory_equal(satu_tensor_data(network_port(bound, 0)), satu_tensor_data(network_port(plain, 3)), bytes);
    if (run % 3 != 1) continue;
    digest_of_run(plain, run - 1); // The buffers of the run before are as it left them.
    assert_memory_equal(sets[0][2], satu_tensor_data(network_port(plain, 2)), bytes);
  }
  for (size_t i = 0; i < 2 * NETWORK_PORTS; i++) test_free(sets[i % 2][i / 2]);
  satu_session_destroy(plain);
  satu_session_destroy(bound);
}

static void bound_buffers_can_be_swapped_between_runs(void **state) {
  check_swapping("reference");
  check_swapping("cpu");
}

enum { STORE_CACHES = 3, STORE_LENGTH = 8 };

static void store_and_run(satu_session *session, float value, int32_t place) {
  assert_ok(satu_tensor_write(satu_session_input(session, 3), &value, sizeof value, &test_error));
  assert_ok(satu_tensor_write(satu_session_input(session, 4), (int32_t[]){0, place}, 2 * sizeof place, &test_error));
  assert_ok(satu_session_run(session, &test_error));
}

// Each output lies `shift` elements after the input of the cache that is `turn` further on.
static void check_sharing(const char *backend, size_t turn, size_t shift) {
  satu_session *plain = test_open_session(TEST_MODEL("stores"), backend, 1);
  satu_session *shared = test_open_session(TEST_MODEL("stores"), backend, 1);
  float buffers[STORE_CACHES][STORE_LENGTH + 1];
  const size_t bytes = STORE_LENGTH * sizeof(float);
  for (size_t i = 0; i < STORE_CACHES; i++) {
    for (size_t k = 0; k <= STORE_LENGTH; k++) buffers[i][k] = (float)(10 * i + k);
    assert_ok(satu_tensor_bind(satu_session_input(shared, i), buffers[i], bytes, &test_error));
    assert_ok(satu_tensor_bind(satu_session_output(shared, i), buffers[(i + turn) % STORE_CACHES] + shift, bytes,
                               &test_error));
  }
  for (int32_t run = 0; run < 4; run++) {
    for (size_t i = 0; i < STORE_CACHES; i++)
      assert_ok(satu_tensor_write(satu_session_input(plain, i), buffers[i], bytes, &test_error));
    store_and_run(plain, -1.5F * (float)run, 2 * run);
    store_and_run(shared, -1.5F * (float)run, 2 * run);
    for (size_t i = 0; i <= STORE_CACHES; i++)
      assert_memory_equal(satu_tensor_data(satu_session_output(shared, i)),
                          satu_tensor_data(satu_session_output(plain, i)), bytes);
    assert_ptr_equal(satu_tensor_data(satu_session_input(shared, 1)), buffers[1]);
  }
  satu_session_destroy(plain);
  satu_session_destroy(shared);
}

static void outputs_may_share_memory_with_inputs(void **state) {
  for (size_t way = 0; way < 4; way++) {
    check_sharing("reference", way % 2, way / 2);
    check_sharing("cpu", way % 2, way / 2);
  }
}

// The session has no memory to spare for a copy.
static void a_store_into_a_shared_buffer_copies_nothing(void **state) {
  satu_model *model;
  satu_session *session = NULL;
  assert_ok(satu_model_open(TEST_MODEL("stores"), NULL, &model, &test_error));
  satu_session_options options = {.size = sizeof options, .memory_limit = 1};
  while (satu_session_create(model, &options, &session, NULL) != SATU_OK) options.memory_limit++;
  for (size_t i = 0; i < 2; i++) {
    satu_tensor *cache = satu_session_input(session, i);
    assert_ok(satu_tensor_bind(satu_session_output(session, i), satu_tensor_data(cache), satu_tensor_bytes(cache),
                               &test_error));
    if (i > 0) break;
    store_and_run(session, 5, 1);
    store_and_run(session, 7, 3);
    assert_memory_equal(satu_tensor_data(cache), ((float[STORE_LENGTH]){0, 5, 0, 7}), satu_tensor_bytes(cache));
  }
  assert_int_equal(satu_session_run(session, NULL), SATU_NO_MEMORY); // The second cache has another reader.
  satu_session_destroy(session);
  satu_model_close(model);
}

static void a_bound_buffer_must_fit(void **state) {
  static float buffer[24 * 24 * 8];
  satu_session *session = test_open_session(TEST_MODEL("network"), NULL, 1);
  satu_tensor *input = satu_session_input(session, 0), *output = satu_session_output(session, 1);
  assert_int_equal(satu_tensor_bind(output, buffer, sizeof buffer - 1, NULL), SATU_INVALID_ARGUMENT);
  assert_int_equal(satu_tensor_bind(output, (uint8_t *)buffer + 1, sizeof buffer, NULL), SATU_INVALID_ARGUMENT);
  assert_ok(satu_tensor_bind(output, buffer, sizeof buffer, &test_error));
  assert_ok(satu_tensor_resize(input, 4, (int64_t[]){1, 25, 24, 8}, &test_error));
  assert_int_equal(satu_session_run(session, &test_error), SATU_INVALID_ARGUMENT);
  assert_non_null(strstr(test_error.text, "the bound buffer has 18432"));
  assert_ok(satu_tensor_bind(output, NULL, 0, &test_error));
  assert_ok(satu_session_run(session, &test_error));
  satu_session_destroy(session);
}

// UndefinedBehaviorSanitizer would see a float read or written in the callers' bytes.
static void a_view_of_another_type_stays_aligned(void **state) {
  _Alignas(float) uint8_t in[9], out[9];
  memcpy(in + 1, (float[]){1.5F, -2}, 8);
  satu_session *session = test_open_session(TEST_MODEL("bitcast"), "reference", 1);
  assert_ok(satu_tensor_bind(satu_session_input(session, 0), in, 9, &test_error));
  assert_ok(satu_tensor_bind(satu_session_output(session, 0), out + 1, 8, &test_error));
  assert_ok(satu_session_run(session, &test_error));
  assert_true(satu_read_f32(out + 1, 0) == -1.5F && satu_read_f32(out + 1, 1) == 2);
  satu_session_destroy(session);
}

static satu_status open_with(const void *options) {
  satu_model *model;
  const satu_status status = satu_model_open(TEST_DEMO_MODEL, options, &model, &test_error);
  assert_int_equal(status == SATU_OK, model != NULL);
  satu_model_close(model);
  return status;
}

static void options_may_come_from_other_releases(void **state) {
  const struct {
    size_t size;
    const char *backends;
  } earlier = {sizeof earlier, "none"};
  assert_int_equal(open_with(&earlier), SATU_INVALID_ARGUMENT);
  assert_non_null(strstr(test_error.text, "unknown backend \"none\""));
  assert_ok(open_with(&(satu_model_options){offsetof(satu_model_options, isa), "cpu", .precision = "past the end"}));
  assert_int_equal(open_with(&(satu_model_options){0}), SATU_INVALID_ARGUMENT);

  struct {
    satu_model_options known;
    size_t added;
  } later = {{sizeof later}};
  assert_ok(open_with(&later));
  later.added = 1;
  assert_int_equal(open_with(&later), SATU_UNSUPPORTED);

  satu_model *model;
  satu_session *session;
  satu_pool *pool;
  const satu_session_options no_threads = {sizeof(size_t), .threads = -1};
  assert_ok(satu_model_open(TEST_DEMO_MODEL, NULL, &model, &test_error));
  assert_ok(satu_session_create(model, &no_threads, &session, &test_error));
  assert_ok(satu_pool_create(&(satu_pool_options){sizeof(size_t), .threads = -1}, &pool, &test_error));
  satu_pool_destroy(pool);
  satu_session_destroy(session);
  satu_model_close(model);
}

// ---- A backend that keeps "test.scale" whole, as a multiplication by its first attribute byte ----

static satu_status scale_infer(satu_op_view *op, satu_error *err) {
  satu_copy_shape(&op->out[0], &op->in[0]);
  return SATU_OK;
}

static satu_status scale_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(float, factor, op, 0, err);
  *factor = ((const satu_call_options *)op->options)->composite_attributes.data[0];
  return SATU_OK;
}

static satu_status scale_run(const void *factor, const satu_buffers *io, satu_error *err) {
  for (int i = 0; i < 2; i++) ((float *)io->out[0])[i] = *(const float *)factor * ((const float *)io->in[0])[i];
  return SATU_OK;
}

static const satu_op *scale_claims(void *context, satu_string name) {
  static const satu_op_methods methods = {.infer = scale_infer, .prepare = scale_prepare};
  static const satu_op op = {
      SATU_OP_REGISTERED, "scale", SATU_NO_CODE, &methods, 1, 1, 1, 1, .runs = {{SATU_F32, scale_run}}};
  return satu_string_equal(name, satu_string_of("test.scale")) ? &op : NULL;
}

static float run_composites(const satu_backend *backend) {
  satu_model *model;
  satu_session *session;
  const satu_model_options options = {sizeof options, .backends = "reference"};
  assert_ok(satu_model_read(TEST_MODEL("composites"), NULL, 0, &options, &model, &test_error));
  model->backends[0].backend = backend;
  assert_ok(satu_model_compile(model, &test_error));
  assert_ok(satu_session_create(model, NULL, &session, &test_error));
  float values[2] = {1, 3};
  assert_ok(satu_tensor_write_floats(satu_session_input(session, 0), values, 2, &test_error));
  assert_ok(satu_session_run(session, &test_error));
  assert_ok(satu_tensor_read_floats(satu_session_output(session, 0), values, 2, &test_error));
  satu_session_destroy(session);
  satu_model_close(model);
  return values[1];
}

static void a_claimed_composite_stays_whole(void **state) {
  const satu_backend claiming = {.name = "test", .bind = satu_reference_backend.bind, .claims = scale_claims};
  assert_true(run_composites(&satu_reference_backend) == 3);
  assert_true(run_composites(&claiming) == -30);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(model_bytes_may_lie_at_any_address),
      cmocka_unit_test(bound_buffers_can_be_swapped_between_runs),
      cmocka_unit_test(outputs_may_share_memory_with_inputs),
      cmocka_unit_test(a_store_into_a_shared_buffer_copies_nothing),
      cmocka_unit_test(a_bound_buffer_must_fit),
      cmocka_unit_test(a_view_of_another_type_stays_aligned),
      cmocka_unit_test(options_may_come_from_other_releases),
      cmocka_unit_test(a_claimed_composite_stays_whole),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
