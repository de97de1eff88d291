// Cut and corrupt files give a status, never a crash. To explore further, set SATU_TEST_SEED, SATU_TEST_ROUNDS, and
// SATU_TEST_MODELS (a pattern for more files).
#include <stdlib.h>
#include <string.h>

#include "heap.h"
#include "os/folder.h"
#include "os/path.h"
#include "runtime/run/session.h"
#include "support.h"
#include "wire/schema.h"

static const char *const corruption_models[] = {TEST_DEMO_MODEL,         TEST_MODEL("network"), TEST_MODEL("mixed"),
                                                TEST_MODEL("streaming"), TEST_MODEL("loop"),    TEST_MODEL("bitcast"),
                                                TEST_MODEL("composites")};

static uint64_t number_from_environment(const char *name, uint64_t fallback) {
  const char *text = getenv(name);
  return text ? strtoull(text, NULL, 10) : fallback;
}

// A changed loop may be valid and never end, and a large model takes too long for many rounds.
static bool is_quick_to_run(const satu_session *session) {
  const satu_module *module = &session->model->module;
  for (int i = 0; i < module->stored_operator_count; i++)
    if (strcmp(module->stored_operators[i], "WHILE") == 0) return false;
  const satu_plan *plan = session->selected;
  uint64_t work = 0;
  for (const satu_segment_plan *at = plan->segments; at < plan->segments + plan->schedule->segment_count; at++)
    for (const satu_step *step = at->planned ? at->steps : NULL; step; step = step->next) work += step->multiply_adds;
  return work < 4000000;
}

static satu_status try_model(const uint8_t *data, size_t size, const char *backend) {
  satu_model *model;
  satu_session *session = NULL;
  const satu_model_options options = {sizeof options, .backends = backend};
  test_error.text[0] = 0;
  satu_status status = satu_model_open_memory(data, size, &options, &model, &test_error);
  if (status == SATU_OK) status = satu_session_create(model, NULL, &session, &test_error);
  if (status == SATU_OK && is_quick_to_run(session)) {
    test_fill_inputs(session, size);
    status = satu_session_run(session, &test_error);
    if (status == SATU_OK) test_digest_outputs(session);
    if (status != SATU_OK) (void)satu_session_run(session, NULL);
  }
  satu_session_destroy(session);
  satu_model_close(model);
  assert_int_equal(status == SATU_OK, test_error.text[0] == 0);
  return status;
}

// A model runs without the archive that is appended to it.
static size_t size_without_archive(test_bytes file) {
  for (size_t at = 0; at + 4 <= file.size; at++)
    if (memcmp(file.data + at, "PK\3\4", 4) == 0) return at;
  return file.size;
}

static void every_truncation_gives_a_status(void **state) {
  for (size_t i = 0; i < SATU_COUNT(corruption_models); i++) {
    const test_bytes file = test_read_file(corruption_models[i]);
    assert_ok(try_model(file.data, file.size, "cpu"));
    const size_t needed = size_without_archive(file);
    for (size_t size = 0; size < file.size; size++) {
      uint8_t *cut = malloc(size + !size); // Of the exact size, so that AddressSanitizer sees any read past the end.
      if (cut) memcpy(cut, file.data, size);
      const satu_status status = try_model(cut, size, "cpu");
      // The very end may hold only padding, or a name that nothing reads.
      if (status != SATU_OK || size + 64 < needed) assert_int_equal(status, SATU_INVALID_MODEL);
      free(cut);
    }
    free(file.data);
  }
}

// The positions of the words that are not in large constants, where a change would only give other numbers.
static size_t list_structure(test_bytes file, size_t *positions) {
  const size_t words = file.size / 4;
  memset(positions, 0, words * sizeof *positions);
  satu_schema schema;
  assert_ok(satu_schema_open(&schema, file.data, file.size, &test_error));
  for (size_t i = 0; i < schema.buffers.offsets.count; i++) {
    const satu_vector data = satu_field_vector(satu_tables_at(schema.buffers, i), 0, 1);
    for (size_t at = 32; at < data.count; at += 4) positions[((size_t)(data.data - file.data) + at - 3) / 4] = 1;
  }
  size_t count = 0;
  for (size_t word = 0; word < words; word++)
    if (!positions[word]) positions[count++] = 4 * word;
  return count;
}

static void corrupt_word(uint8_t *word, uint64_t *seed) {
  static const uint32_t telling[] = {0, 1, 2, 3, 8, 0xffff, 0x10000, INT32_MAX, 1U << 31, UINT32_MAX, 0x7fc00000};
  uint32_t value = satu_read_u32(word, 0);
  switch (test_between(seed, 0, 4)) {
    case 0: value = telling[test_random(seed) % SATU_COUNT(telling)]; break;
    case 1: value += (uint32_t)test_between(seed, -4, 4); break;
    case 2: value ^= 1U << test_between(seed, 0, 31); break;
    case 3: word[test_between(seed, 0, 3)] = (uint8_t)test_between(seed, 0, 20); return;
    default: word[test_between(seed, 0, 3)] = (uint8_t)test_random(seed); return;
  }
  memcpy(word, &value, sizeof value);
}

// Returns how many of the changed files were refused.
static uint64_t corrupt_model(const char *path, uint64_t rounds) {
  enum { MOST_CHANGES = 3 };
  const test_bytes file = test_read_file(path);
  size_t *positions = test_malloc(file.size / 4 * sizeof *positions);
  const size_t count = list_structure(file, positions);
  uint64_t seed = number_from_environment("SATU_TEST_SEED", 0), refused = 0;
  for (uint64_t round = 0; round < rounds; round++) {
    uint8_t *words[MOST_CHANGES], before[MOST_CHANGES][4];
    int changes = 0;
    for (; changes <= (int)(round % MOST_CHANGES); changes++) {
      words[changes] = file.data + positions[test_between(&seed, 0, (int64_t)count - 1)];
      memcpy(before[changes], words[changes], 4);
      corrupt_word(words[changes], &seed);
    }
    refused += try_model(file.data, file.size, round % 2 ? "cpu" : "reference") != SATU_OK;
    while (changes-- > 0) memcpy(words[changes], before[changes], 4);
  }
  test_free(positions);
  free(file.data);
  return refused;
}

static void corrupt_small_models_give_a_status(void **state) {
  const uint64_t rounds = number_from_environment("SATU_TEST_ROUNDS", 2000);
  for (size_t i = 0; i < SATU_COUNT(corruption_models); i++)
    assert_in_range(corrupt_model(corruption_models[i], rounds), 1, rounds - 1);
}

static void corrupt_real_models_give_a_status(void **state) {
  satu_region region = {0};
  const char *data = getenv("SATU_TEST_DATA"), **names;
  const char *folder = satu_join_path(&region, data ? data : TEST_SOURCE_FOLDER "/../shared", "models");
  size_t count;
  if (satu_list_folder(&region, folder, &names, &count, NULL) != SATU_OK) {
    satu_region_free(&region);
    skip();
  }
  uint64_t refused = 0;
  for (size_t i = 0; i < 2 * count; i++) {
    const char *path =
        satu_join_path(&region, satu_join_path(&region, folder, names[i / 2]), i % 2 ? "model.circle" : "model.tflite");
    if (satu_look_at_path(path).exists)
      refused += corrupt_model(path, number_from_environment("SATU_TEST_ROUNDS", 2000) / 50);
  }
  satu_region_free(&region);
  assert_true(refused > 0);
}

int main(void) {
  heap_most_bytes = 32 << 20; // A changed size may be valid and vast.
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_truncation_gives_a_status),
      cmocka_unit_test(corrupt_small_models_give_a_status),
      cmocka_unit_test(corrupt_real_models_give_a_status),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
