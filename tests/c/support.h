// cmocka with the headers that it needs, and what most tests share.
#ifndef SATU_TESTS_SUPPORT_H
#define SATU_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#ifndef _WIN32
#include <sys/wait.h>
#endif

#include "base/status.h"

#define TEST_DEMO_MODEL TEST_SOURCE_FOLDER "/examples/demo/digits.tflite"
#define TEST_MODEL(name) TEST_MODEL_FOLDER "/" name ".tflite" // From write_models.py.

// ThreadSanitizer cannot follow a thread that starts in the child of a threaded process, and QEMU 7.2 aborts on one.
#if defined(_WIN32) || defined(__SANITIZE_THREAD__) || defined(TEST_EMULATED)
#define TEST_NO_THREADS_AFTER_FORK
#endif

// Defines what the linker's --wrap calls in place of a function, which is then __real_NAME.
#define TEST_WRAP(type, name, ...) \
  type __real_##name(__VA_ARGS__); \
  type __wrap_##name(__VA_ARGS__); \
  type __wrap_##name(__VA_ARGS__)

// Receives the messages of calls that should succeed.
extern satu_error test_error;
#define assert_ok(call) test_check_status(call, #call, __FILE__, __LINE__)
void test_check_status(satu_status status, const char *call, const char *file, int line);

// A repeatable stream of numbers. Any seed will do.
uint64_t test_random(uint64_t *seed);
int64_t test_between(uint64_t *seed, int64_t least, int64_t most);

typedef struct {
  uint8_t *data; // From malloc.
  size_t size;
} test_bytes;

test_bytes test_read_file(const char *path);

// A session that holds its model alone.
satu_session *test_open_session(const char *path, const char *backends, int threads);

// Fills float and 8-bit inputs with values that follow from the seed, and leaves the others alone.
void test_fill_inputs(satu_session *session, uint64_t seed);

// A hash of the bytes of all outputs.
uint64_t test_digest_outputs(satu_session *session);

#endif
