// The resize kernels against the portable ones, and the parts of image.h and metadata.h that only C can reach.
#include <string.h>

#include "image/resample.h"
#include "kernel_sets.h"
#include "os/cpu.h"
#include "satu/image.h"

static void test_tuned_resize_gives_the_portable_bytes(void **state) {
  unsigned features;
  assert_ok(satu_cpu_features("avx512", &features, &test_error));
  const satu_resample_kernels kernels[2] = {satu_resample_kernels_for(0), satu_resample_kernels_for(features)};
  if (kernels[0].blend_rows == kernels[1].blend_rows) skip();
  for (int round = 0; round < 400; round++) {
    test_start_case("round %d", round);
    const size_t channels = test_size(1, 4), subsampling = test_size(1, 2), to_width = test_size(1, 50),
                 to_height = test_size(1, 13);
    const satu_rectangle from = {test_size(0, 3), test_size(0, 3), test_size(1, 150), test_size(1, 60)};
    const size_t row_bytes = satu_ceil_div(from.x + from.width, subsampling) * channels,
                 rows = satu_ceil_div(from.y + from.height, subsampling), stride = row_bytes + test_size(0, 5);
    uint8_t *bytes = test_guarded_bytes(test_span(rows, stride, row_bytes));
    if (round % 5 == 0) memset(bytes, 255, test_span(rows, stride, row_bytes));
    const satu_plane plane = round % 2
                                 ? (satu_plane){bytes + (rows - 1) * stride, -(ptrdiff_t)stride, channels, subsampling}
                                 : (satu_plane){bytes, (ptrdiff_t)stride, channels, subsampling};
    satu_region region = {0};
    satu_resampler both[2];
    for (int i = 0; i < 2; i++)
      assert_true(satu_resampler_start(&both[i], kernels[i], plane, from, to_width, to_height, &region));
    for (size_t y = 0; y < to_height; y += SATU_RESAMPLE_BAND) {
      for (int i = 0; i < 2; i++) satu_resampler_run(&both[i], y);
      for (size_t i = 0; i < to_width * SATU_RESAMPLE_BAND; i++)
        test_expect_bytes(&both[1].pixels[i], &both[0].pixels[i], channels);
    }
    satu_region_free(&region);
  }
}

static void test_strides_and_chroma_have_defaults(void **state) {
  satu_session *session = test_open_session(TEST_DEMO_MODEL, NULL, 1);
  satu_tensor *input = satu_session_input(session, 0);
  const size_t bytes = satu_tensor_bytes(input);
  test_start_case("NV12 of 35x21");
  const uint8_t *frame = test_guarded_bytes(35 * 21 + 36 * 11);
  satu_image image = {.size = sizeof image, .format = SATU_PIXELS_NV12, .pixels = frame, .width = 35, .height = 21};
  assert_ok(satu_image_write(input, &image, NULL, NULL, &test_error));
  const void *by_default = memcpy(test_guarded(bytes), satu_tensor_data(input), bytes);

  memset(satu_tensor_data(input), 0, bytes);
  image.row_stride = 35;
  image.chroma = frame + image.width * image.height;
  assert_int_equal(satu_image_write(input, &image, NULL, NULL, &test_error), SATU_INVALID_ARGUMENT);
  assert_non_null(strstr(test_error.text, "chroma stride is 35"));
  image.chroma_stride = 36;
  satu_image_transform back;
  assert_ok(satu_image_write(input, &image, NULL, &back, &test_error));
  test_expect_bytes(satu_tensor_data(input), by_default, bytes);
  assert_true(back.x == 0 && back.y == 0 && back.width == 35 && back.height == 21);
  satu_session_destroy(session);
}

static void test_wrong_calls_are_refused(void **state) {
  satu_session *session = test_open_session(TEST_DEMO_MODEL, NULL, 1);
  satu_tensor *input = satu_session_input(session, 0);
  const satu_image good = {sizeof good, SATU_PIXELS_GREY, "abcd", 2, 2};
  const satu_image images[] = {{0, SATU_PIXELS_GREY, "abcd", 2, 2},
                               {sizeof good, (satu_pixel_format)99, "abcd", 2, 2},
                               {sizeof good, SATU_PIXELS_GREY, NULL, 2, 2},
                               {sizeof good, SATU_PIXELS_GREY, "abcd", 2, 2, -1}};
  const satu_image_options options[] = {{sizeof *options, (satu_fit)3},
                                        {sizeof *options, .layout = (satu_image_layout)3},
                                        {sizeof *options, .region = {SIZE_MAX, 0, 2, 2}}};
  for (size_t i = 0; i < SATU_COUNT(images); i++)
    assert_int_equal(satu_image_write(input, &images[i], NULL, NULL, NULL), SATU_INVALID_ARGUMENT);
  for (size_t i = 0; i < SATU_COUNT(options); i++)
    assert_int_equal(satu_image_write(input, &good, &options[i], NULL, NULL), SATU_INVALID_ARGUMENT);
  assert_int_equal(satu_image_write(input, NULL, NULL, NULL, NULL), SATU_INVALID_ARGUMENT);
  assert_int_equal(satu_image_write(NULL, &good, NULL, NULL, NULL), SATU_INVALID_ARGUMENT);
  satu_session_destroy(session);
}

static void test_the_fourth_byte_is_alpha_only_on_request(void **state) {
  satu_session *session = test_open_session(TEST_DEMO_MODEL, NULL, 1);
  satu_tensor *input = satu_session_input(session, 0);
  satu_image black = {
      .size = sizeof black, .format = SATU_PIXELS_BGRA, .pixels = "\0\0\0\x37", .width = 1, .height = 1};
  assert_ok(satu_image_write(input, &black, NULL, NULL, &test_error));
  assert_int_equal(*(int8_t *)satu_tensor_data(input), 0 - 128);
  black.alpha = SATU_ALPHA_STRAIGHT;
  assert_ok(satu_image_write(input, &black, NULL, NULL, &test_error));
  assert_int_equal(*(int8_t *)satu_tensor_data(input), 255 - 0x37 - 128);
  satu_session_destroy(session);
}

static void test_an_unstated_normalisation_is_asked_for(void **state) {
  satu_session *session = test_open_session(TEST_MODEL("colour_classifier"), NULL, 1);
  const satu_image grey = {sizeof grey, SATU_PIXELS_GREY, "abcd", 2, 2};
  assert_int_equal(satu_image_write(satu_session_input(session, 0), &grey, NULL, NULL, &test_error),
                   SATU_INVALID_ARGUMENT);
  assert_non_null(strstr(test_error.text, ".mean = {0, 0, 0}, .std = {255, 255, 255}"));
  satu_session_destroy(session);
}

static void test_metadata_outlives_its_model(void **state) {
  satu_model *model;
  const satu_metadata *metadata;
  assert_ok(satu_model_open(TEST_DEMO_MODEL, NULL, &model, &test_error));
  assert_ok(satu_metadata_read(model, NULL, &metadata, &test_error));
  satu_model_close(model);
  assert_int_equal(metadata->input_count, 1);
  assert_int_equal(metadata->outputs[0]->normalisation_count, 0);
  satu_metadata_destroy(metadata);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_tuned_resize_gives_the_portable_bytes),
      cmocka_unit_test(test_strides_and_chroma_have_defaults),
      cmocka_unit_test(test_wrong_calls_are_refused),
      cmocka_unit_test(test_the_fourth_byte_is_alpha_only_on_request),
      cmocka_unit_test(test_an_unstated_normalisation_is_asked_for),
      cmocka_unit_test(test_metadata_outlives_its_model),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
