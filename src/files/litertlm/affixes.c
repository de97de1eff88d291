#include "files/litertlm/affixes.h"

// Each @ stands for the next affix, as a string literal.
static const char affixes_frame[] = "{{ @ }}{% for message in messages %}"
                                    "{% if message.role == 'assistant' %}{{ @ }}{{ message.content }}{{ @ }}"
                                    "{% elif message.role == 'system' %}{{ @ }}{{ message.content }}{{ @ }}"
                                    "{% else %}{{ @ }}{{ message.content }}{{ @ }}{% endif %}"
                                    "{% endfor %}{% if add_generation_prompt %}{{ @ }}{% endif %}";

// Writes at most two bytes for each of the text's, and two more. Jinja would change a bare line ending.
static char *affixes_quote(char *to, satu_string text) {
  *to++ = '"';
  for (size_t i = 0; i < text.size; i++) {
    const char c = text.data[i];
    if (c == '"' || c == '\\' || c == '\n' || c == '\r') *to++ = '\\';
    *to++ = (char)(c == '\n' ? 'n' : c == '\r' ? 'r' : c);
  }
  *to++ = '"';
  return to;
}

satu_status satu_template_of_affixes(const satu_affixes *affixes, satu_region *region, const char **text,
                                     satu_error *err) {
  const satu_string *before = affixes->prefixes, *after = affixes->suffixes;
  const bool has_system = before[SATU_AFFIXES_SYSTEM].size + after[SATU_AFFIXES_SYSTEM].size > 0;
  const int model = SATU_AFFIXES_MODEL, user = SATU_AFFIXES_USER, system = has_system ? SATU_AFFIXES_SYSTEM : user;
  const satu_string parts[] = {affixes->opening, before[model], after[model], before[system],
                               after[system],    before[user],  after[user],  before[model]};
  size_t bytes = 0;
  for (size_t i = 0; i < SATU_COUNT(parts); i++) bytes += parts[i].size;
  *text = NULL;
  if (bytes == 0) return SATU_OK;
  char *to = SATU_TAKE(region, char, sizeof affixes_frame + 2 * (bytes + SATU_COUNT(parts)));
  if (!to) return satu_no_memory(err);
  *text = to;
  const satu_string *part = parts;
  for (const char *from = affixes_frame; *from; from++) {
    if (*from == '@')
      to = affixes_quote(to, *part++);
    else
      *to++ = *from;
  }
  return SATU_OK;
}
