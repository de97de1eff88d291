// The heap may also fail inside the libraries that read packages and attached files: libzip, zlib, cJSON and libc.
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "satu/metadata.h"
#include "support.h"

static size_t requests, failing_request;

// The linker's --wrap does not reach into shared libraries, so these take the place of libc's for the whole process.
// A sanitizer calls them before it is ready.
static bool leaves_errno_set; // As malloc does when the heap cannot grow one way, and then grows another.

#define INTERPOSE(name, parameters, arguments)                                                         \
  __attribute__((visibility("default"), no_sanitize("address", "thread"))) void *name parameters {     \
    static __typeof__(&(name)) next;                                                                   \
    if (!next) next = (__typeof__(next))dlsym(RTLD_NEXT, #name);                                       \
    if (leaves_errno_set) errno = ENOMEM;                                                              \
    if (++requests != failing_request) return next arguments; /* NOLINT(bugprone-macro-parentheses) */ \
    errno = ENOMEM;                                                                                    \
    return NULL;                                                                                       \
  }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
INTERPOSE(malloc, (size_t bytes), (bytes))
INTERPOSE(calloc, (size_t count, size_t bytes), (count, bytes))
INTERPOSE(realloc, (void *old, size_t bytes), (old, bytes))
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// When zip_fopen_index of libzip 1.7 fails halfway, it loses about 200 bytes that it never hands to its caller. Naming
// the function takes the slow unwinder.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
__attribute__((visibility("default"))) const char *__asan_default_options(void) { return "fast_unwind_on_malloc=0"; }
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void) { return "leak:zip_fopen_index"; }
#endif

typedef struct {
  size_t inputs, outputs, files, attached_bytes, has_config;
} findings;

static satu_status open_and_describe(const char *path, findings *found) {
  satu_model *model;
  const satu_metadata *metadata;
  SATU_TRY(satu_model_open(path, NULL, &model, &test_error));
  const satu_status status = satu_metadata_read(model, NULL, &metadata, &test_error);
  if (status == SATU_OK) {
    *found = (findings){metadata->input_count, metadata->output_count, metadata->file_count, 0,
                        satu_model_config(model, "BACKENDS") != NULL};
    for (size_t i = 0; i < metadata->file_count; i++)
      found->attached_bytes += metadata->files[i]->data ? metadata->files[i]->size : 0;
  }
  satu_metadata_destroy(metadata);
  satu_model_close(model);
  return status;
}

// A failure may neither be blamed on the file nor drop a part of it.
static void any_allocation_of_a_library_may_fail(void **state) {
  static const char *const paths[] = {TEST_MODEL("labelled"), TEST_SOURCE_FOLDER "/tests/released/package",
                                      TEST_SOURCE_FOLDER "/tests/released/package.zip"};
  for (size_t i = 0; i < SATU_COUNT(paths); i++) {
    findings wanted = {0};
    assert_ok(open_and_describe(paths[i], &wanted));
    assert_true(wanted.attached_bytes > 0 || wanted.has_config);
    size_t failures = 0;
    for (size_t request = 1, made = 1; request <= made; request++) {
      findings found = wanted;
      requests = 0;
      failing_request = request;
      const satu_status status = open_and_describe(paths[i], &found);
      failing_request = 0;
      made = requests < request ? 0 : request + 1;
      const bool named = (status == SATU_NO_MEMORY || status == SATU_IO_ERROR) && strstr(test_error.text, "memory");
      if (status != SATU_OK && !named) fail_msg("%s, allocation %zu: %s", paths[i], request, test_error.text);
      if (memcmp(&found, &wanted, sizeof found) != 0) fail_msg("%s, allocation %zu: a part is lost", paths[i], request);
      failures += status != SATU_OK;
    }
    assert_true(failures > 10);
  }
}

static void errno_means_nothing_after_a_success(void **state) {
  findings found = {0};
  leaves_errno_set = true;
  const satu_status status = open_and_describe(TEST_SOURCE_FOLDER "/tests/released/package.zip", &found);
  leaves_errno_set = false;
  assert_ok(status);
  assert_true(found.has_config);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_of_a_library_may_fail),
                                     cmocka_unit_test(errno_means_nothing_after_a_success)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
