// Parses a chat template and renders it twice. What follows a NUL is the variables; without one they are a short talk.
#include "fuzz.h"
#include "satu/template.h"

static const char talk[] =
    "{\"messages\": [{\"role\": \"system\", \"content\": \" Be brief.\\n\"}, {\"role\": \"user\", \"content\": "
    "\"H\\u00e9 <\xFF|a|>\\u0000\xE4\"}, {\"role\": \"assistant\", \"content\": \"Hi\", \"calls\": [{\"name\": "
    "\"f\"}]}], "
    "\"s\": \" a\\u00df, B\", \"w\": \"one two\", \"n\": 7, \"x\": 2.5, \"xs\": [3, 1, 2], \"words\": [\"b\", \"A\"], "
    "\"d\": {\"b\": 1, \"a\": [null, true]}, \"numbers\": [1e300, -9223372036854775808, 99999999999999999999]}";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const uint8_t *nul = size ? memchr(data, 0, size) : NULL;
  const size_t source_size = nul ? (size_t)(nul - data) : size;
  satu_error error = {""};
  satu_template *parsed;
  if (!fuzz_ok(satu_template_parse((const char *)data, source_size, &parsed, &error), &error)) return 0;
  char *variables = nul ? strndup((const char *)nul + 1, size - source_size - 1) : strdup(talk);
  const char *text;
  size_t first, second;
  if (fuzz_ok(satu_template_render(parsed, variables, &text, &first, &error), &error)) {
    fuzz_read(text, first);
    FUZZ_EXPECT(text[first] == 0);
    FUZZ_EXPECT(satu_template_render(parsed, variables, &text, &second, &error) == SATU_OK);
  }
  free(variables);
  satu_template_destroy(parsed);
  return 0;
}
