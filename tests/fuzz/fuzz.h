// What the fuzz targets share. A target aborts when satu breaks a promise that no sanitizer checks.
#ifndef SATU_TESTS_FUZZ_H
#define SATU_TESTS_FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "satu/satu.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

#define FUZZ_EXPECT(condition) \
  ((condition) ? (void)0 : ((void)fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

// Ends a loop after the same number of turns on any machine.
static unsigned fuzz_turns;
static inline bool fuzz_has_run_enough(void *context) { return ++fuzz_turns > 40; }

static const satu_session_options fuzz_limits = {sizeof fuzz_limits, .memory_limit = 1 << 19, .timeout = 0.01,
                                                 .should_stop = fuzz_has_run_enough};

// For temporary files. It is in memory where possible, since satu syncs each file that it writes.
static inline const char *fuzz_scratch_folder(void) { return access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp"; }

// Has AddressSanitizer check that all the bytes exist.
static inline void fuzz_read(const void *data, size_t size) {
  const void *volatile same = data;
  FUZZ_EXPECT(size == 0 || memcmp(data, same, size) == 0);
}

static inline void fuzz_read_text(const char *text) {
  if (text) fuzz_read(text, strlen(text));
}

static inline uint64_t fuzz_random(uint64_t *seed) {
  *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return *seed >> 33;
}

// Whether the call succeeded. A failure must come with a message, which this clears.
static inline bool fuzz_ok(satu_status status, satu_error *error) {
  FUZZ_EXPECT(status == SATU_OK || error->text[0] != 0);
  error->text[0] = 0;
  fuzz_turns = 0;
  return status == SATU_OK;
}

#endif
