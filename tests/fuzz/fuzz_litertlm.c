// Describes a LiteRT-LM container or a .task bundle, opens it, and drives its language model.
#include <unistd.h>

#include "files/litertlm/litertlm.h"
#include "fuzz.h"
#include "text/litert_driver.h"

static void check_facts(const satu_litertlm_facts *facts) {
  fuzz_read(facts->tokenizer.data, facts->tokenizer.count);
  fuzz_read_text(facts->chat_template);
  fuzz_read_text(facts->start_text);
  FUZZ_EXPECT(facts->start_id >= -1 && facts->top_k >= 0 && facts->temperature >= 0 && facts->top_p <= 1);
  for (size_t i = 0; i < facts->stop_text_count; i++) FUZZ_EXPECT(strlen(facts->stop_texts[i]) > 0);
  for (size_t i = 0; i < facts->stop_sequence_count; i++) {
    FUZZ_EXPECT(facts->stop_sequences[i].count > 0);
    for (size_t k = 0; k < facts->stop_sequences[i].count; k++) FUZZ_EXPECT(facts->stop_sequences[i].ids[k] >= 0);
  }
}

static void describe(const uint8_t *data, size_t size) {
  static FILE *stream;
  if (!stream) stream = tmpfile();
  FUZZ_EXPECT(stream && ftruncate(fileno(stream), 0) == 0 && pwrite(fileno(stream), data, size, 0) == (ssize_t)size);
  satu_error error = {""};
  satu_region region = {0};
  satu_litertlm_facts facts;
  satu_file file;
  if (fuzz_ok(satu_file_open_descriptor(fileno(stream), 0, 0, &file, &error), &error) &&
      fuzz_ok(satu_litertlm_describe(&file, &region, &facts, &error), &error))
    check_facts(&facts);
  satu_file_close(&file);
  satu_region_free(&region);
}

static void drive(satu_model *model, satu_session *session) {
  static const int32_t tokens[6] = {0, 1, 0, 2};
  satu_error error = {""};
  satu_litert_driver *driver;
  size_t context, vocabulary;
  const float *logits;
  if (!fuzz_ok(satu_litert_driver_create(model, session, &driver, &context, &vocabulary, &error), &error)) return;
  for (size_t position = 0; position < 2; position++)
    if (fuzz_ok(satu_litert_driver_run(driver, tokens, SATU_COUNT(tokens), position, &logits, &error), &error))
      fuzz_read(logits, vocabulary * sizeof *logits);
  satu_litert_driver_destroy(driver);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  describe(data, size);
  satu_error error = {""};
  satu_model *model;
  satu_session *session = NULL;
  if (!fuzz_ok(satu_model_open_memory(data, size, NULL, &model, &error), &error)) return 0;
  fuzz_read_text(satu_model_config(model, "STOP_TOKENS"));
  if (satu_litert_driver_suits(model) && fuzz_ok(satu_session_create(model, &fuzz_limits, &session, &error), &error))
    drive(model, session);
  satu_session_destroy(session);
  satu_model_close(model);
  return 0;
}
