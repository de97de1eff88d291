// What is recorded about a picture input comes back, and satu_image_write follows it.
#include <stdlib.h>
#include <string.h>

#include "export/trained/describe_input.h"
#include "os/memory.h"
#include "support.h"

static const satu_image_options letterboxed = {.size = sizeof letterboxed,
                                               .fit = SATU_FIT_LETTERBOX,
                                               .mean = {1, 2, 3},
                                               .std = {1, 2, 4},
                                               .bgr = true,
                                               .bars = {11, 22, 35}};

typedef struct {
  satu_piece file;
  satu_model *model;
  const satu_metadata *metadata;
} described_model;

// Describes the input twice, so that the second statement must replace the first.
static described_model describe(const char *path) {
  const test_bytes original = test_read_file(path);
  const satu_image_options first = {.size = sizeof first, .fit = SATU_FIT_CROP, .std = {9, 9, 9}};
  satu_piece once;
  described_model made;
  assert_ok(satu_describe_picture_input((satu_piece){original.data, original.size}, 0, &first, &once, &test_error));
  assert_ok(satu_describe_picture_input(once, 0, &letterboxed, &made.file, &test_error));
  free(original.data);
  satu_free((void *)once.data);
  assert_ok(satu_model_open_memory(made.file.data, made.file.size, NULL, &made.model, &test_error));
  assert_ok(satu_metadata_read(made.model, NULL, &made.metadata, &test_error));
  return made;
}

static void release(described_model made) {
  satu_metadata_destroy(made.metadata);
  satu_model_close(made.model);
  satu_free((void *)made.file.data);
}

static void test_the_rest_of_the_metadata_stays(void **state) {
  const described_model made = describe(TEST_MODEL("described"));
  const satu_port_metadata *input = made.metadata->inputs[0];
  assert_string_equal(made.metadata->name, "Colours");
  assert_string_equal(input->name, "photo");
  assert_int_equal(input->role, SATU_PORT_PICTURE);
  assert_int_equal(input->normalisation_count, 3);
  assert_memory_equal(input->std, letterboxed.std, sizeof letterboxed.std);
  assert_int_equal(made.metadata->file_count, 2);
  assert_int_equal(made.metadata->outputs[0]->label_count, 3);
  assert_string_equal(made.metadata->outputs[0]->labels[2], "blue");
  release(made);
}

// Writes a strip, and checks a pixel of the top row of the 4x4 input.
static void expect_top(satu_tensor *input, satu_image_options options, const float expected[3]) {
  const uint8_t pixels[] = {83, 42, 21, 83, 42, 21, 83, 42, 21, 83, 42, 21};
  const satu_image strip = {.size = sizeof strip, .pixels = pixels, .width = 4, .height = 1};
  options.size = sizeof options;
  assert_ok(satu_image_write(input, &strip, &options, NULL, &test_error));
  assert_memory_equal(satu_tensor_data(input), expected, 3 * sizeof(float));
}

static void test_the_statement_holds_unless_the_caller_gives_another(void **state) {
  const described_model made = describe(TEST_MODEL("colour_classifier"));
  const satu_port_metadata *port = made.metadata->inputs[0];
  satu_session *session;
  assert_ok(satu_session_create(made.model, NULL, &session, &test_error));
  satu_tensor *input = satu_session_input(session, 0);
  expect_top(input, (satu_image_options){.metadata = port}, (float[]){10, 10, 8});
  expect_top(input, (satu_image_options){.metadata = port, .given = SATU_GIVEN_BARS}, (float[]){-1, -1, -0.75F});
  expect_top(input, (satu_image_options){.metadata = port, .fit = SATU_FIT_CROP}, (float[]){20, 20, 20});
  expect_top(input, (satu_image_options){.metadata = port, .given = SATU_GIVEN_FIT | SATU_GIVEN_BGR},
             (float[]){82, 20, 4.5F});
  satu_session_destroy(session);
  release(made);
}

static void test_wrong_descriptions_are_refused(void **state) {
  const test_bytes bytes = test_read_file(TEST_MODEL("colour_classifier"));
  const satu_piece model = {bytes.data, bytes.size};
  const satu_image_options unsettled = {.size = sizeof unsettled};
  satu_piece described;
  assert_int_equal(satu_describe_picture_input(model, 1, &letterboxed, &described, NULL), SATU_INVALID_ARGUMENT);
  assert_int_equal(satu_describe_picture_input(model, 0, &unsettled, &described, NULL), SATU_INVALID_ARGUMENT);
  free(bytes.data);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_the_rest_of_the_metadata_stays),
      cmocka_unit_test(test_the_statement_holds_unless_the_caller_gives_another),
      cmocka_unit_test(test_wrong_descriptions_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
