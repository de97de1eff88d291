// What the targets for language models do with one that has opened.
#ifndef SATU_TESTS_FUZZ_GENERATE_H
#define SATU_TESTS_FUZZ_GENERATE_H

#include "fuzz.h"
#include "satu/text.h"

// Closes the model.
static inline void fuzz_generate(satu_model *model) {
  const satu_reply_options options = {
      .size = sizeof options, .temperature = 1, .top_p = 0.9, .seeded = true, .limit = 2};
  satu_error error = {""};
  satu_session *session = NULL;
  satu_generator *generator = NULL;
  int32_t token = 0;
  if (fuzz_ok(satu_session_create(model, &fuzz_limits, &session, &error), &error) &&
      fuzz_ok(satu_generator_create(session, 0, &generator, &error), &error) &&
      fuzz_ok(satu_generator_start(generator, (int32_t[]){1, 0, 2}, 3, &options, &error), &error))
    while (fuzz_ok(satu_generator_next(generator, &token, &error), &error) && token >= 0)
      FUZZ_EXPECT((size_t)token < satu_generator_get_state(generator)->vocabulary);
  satu_generator_destroy(generator);
  satu_session_destroy(session);
  satu_model_close(model);
}

#endif
