#include "support.h"

#include <stdlib.h>
#include <string.h>

#include "os/file.h"

satu_error test_error;

void test_check_status(satu_status status, const char *call, const char *file, int line) {
  if (status != SATU_OK) fail_msg("%s:%d: %s gave status %d: %s", file, line, call, status, test_error.text);
}

uint64_t test_random(uint64_t *seed) {
  uint64_t mixed = *seed += UINT64_C(0x9e3779b97f4a7c15);
  mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
  return mixed ^ mixed >> 31;
}

int64_t test_between(uint64_t *seed, int64_t least, int64_t most) {
  return least + (int64_t)(test_random(seed) % (uint64_t)(most - least + 1));
}

test_bytes test_read_file(const char *path) {
  satu_file file;
  assert_ok(satu_read_file(path, &file, &test_error));
  const test_bytes bytes = {malloc(file.size), file.size};
  if (bytes.data) memcpy(bytes.data, file.data, bytes.size);
  assert_non_null(bytes.data);
  satu_file_close(&file);
  return bytes;
}

satu_session *test_open_session(const char *path, const char *backends, int threads) {
  satu_model *model;
  satu_session *session;
  const satu_model_options model_options = {sizeof model_options, .backends = backends};
  const satu_session_options session_options = {sizeof session_options, .threads = threads};
  assert_ok(satu_model_open(path, &model_options, &model, &test_error));
  assert_ok(satu_session_create(model, &session_options, &session, &test_error));
  satu_model_close(model);
  return session;
}

void test_fill_inputs(satu_session *session, uint64_t seed) {
  for (size_t i = 0; i < satu_session_input_count(session); i++) {
    satu_tensor *input = satu_session_input(session, i);
    const satu_type type = satu_tensor_type(input);
    void *data = satu_tensor_data(input);
    for (int64_t at = 0, count = satu_tensor_elements(input); at < count; at++) {
      if (type == SATU_FLOAT32) ((float *)data)[at] = (float)test_between(&seed, -64, 64) / 32;
      if (type == SATU_INT8 || type == SATU_UINT8) ((uint8_t *)data)[at] = (uint8_t)test_random(&seed);
    }
  }
}

uint64_t test_digest_outputs(satu_session *session) {
  uint64_t digest = 0;
  for (size_t i = 0; i < satu_session_output_count(session); i++) {
    satu_tensor *output = satu_session_output(session, i);
    const uint8_t *bytes = satu_tensor_data(output);
    for (size_t at = 0, count = satu_tensor_bytes(output); at < count; at++) {
      digest ^= bytes[at];
      digest = test_random(&digest);
    }
  }
  return digest;
}
