// The methods of Python's str.
#include "text/template/builtins.h"

#ifndef SATU_CORE_ONLY

#include "text/template/print.h"
#include "text/template/unicode.h"

static jinja_value jinja_method_strip(jinja_engine *e, const jinja_call *call) {
  return satu_jinja_strip(e, call->self, call->arg[0], call->variant);
}
static jinja_value jinja_method_case(jinja_engine *e, const jinja_call *call) {
  return satu_jinja_change_case(e, call->self, (jinja_case)call->variant);
}

static jinja_value jinja_method_format(jinja_engine *e, const jinja_call *call) {
  return satu_jinja_format_braces(e, call->self, call->rest.positional, call->rest.keywords);
}

static bool jinja_has_affix(jinja_engine *e, jinja_value string, jinja_value affix, int end) {
  if (satu_jinja_need_string(e, affix).size > string.size) return false;
  const size_t start = end == JINJA_LEFT ? 0 : string.size - affix.size;
  return satu_jinja_equal(e, satu_jinja_part(string, start, start + affix.size), affix);
}

static jinja_value jinja_method_has_affix(jinja_engine *e, const jinja_call *call) {
  const jinja_value string = satu_jinja_slice(e, call->self, call->arg[1], call->arg[2], jinja_none()),
                    affix = call->arg[0];
  if (affix.kind != JINJA_TUPLE) return jinja_bool(jinja_has_affix(e, string, affix, call->variant));
  jinja_charge(e, affix.size);
  for (size_t i = 0; i < affix.size; i++)
    if (jinja_has_affix(e, string, affix.items[i], call->variant)) return jinja_bool(true);
  return jinja_bool(false);
}

static jinja_value jinja_method_remove_affix(jinja_engine *e, const jinja_call *call) {
  const jinja_value string = call->self, affix = call->arg[0];
  if (!jinja_has_affix(e, string, affix, call->variant)) return string;
  return call->variant == JINJA_LEFT ? satu_jinja_part(string, affix.size, string.size)
                                     : satu_jinja_part(string, 0, string.size - affix.size);
}

static size_t jinja_find_from_end(jinja_engine *e, jinja_value string, jinja_value needle, int end) {
  return end == JINJA_LEFT ? satu_jinja_find(e, string, needle, 0)
                           : satu_jinja_find_last(e, string, needle, string.size);
}

static jinja_value jinja_method_find(jinja_engine *e, const jinja_call *call) {
  const jinja_value window = satu_jinja_slice(e, call->self, call->arg[1], call->arg[2], jinja_none());
  const size_t at = jinja_find_from_end(e, window, satu_jinja_need_string(e, call->arg[0]), call->variant);
  if (at == SIZE_MAX) return jinja_integer(-1);
  return jinja_integer((int64_t)satu_jinja_count_characters(
      e, satu_jinja_part(call->self, 0, (size_t)(window.text - call->self.text) + at)));
}

static jinja_value jinja_method_index(jinja_engine *e, const jinja_call *call) {
  const jinja_value index = jinja_method_find(e, call);
  if (index.integer < 0) jinja_raise(e, "the string does not hold '%.*s'", JINJA_SHOWN(call->arg[0]));
  return index;
}

static jinja_value jinja_method_count(jinja_engine *e, const jinja_call *call) {
  const jinja_value window = satu_jinja_slice(e, call->self, call->arg[1], call->arg[2], jinja_none()),
                    needle = satu_jinja_need_string(e, call->arg[0]);
  if (!needle.size) return jinja_integer((int64_t)satu_jinja_count_characters(e, window) + 1);
  int64_t count = 0;
  for (size_t at = 0; (at = satu_jinja_find(e, window, needle, at)) != SIZE_MAX; at += needle.size) count++;
  return jinja_integer(count);
}

// Splits `rest` into the part at one end and what remains. False if it holds no separator.
static bool jinja_split_off(jinja_engine *e, jinja_value *rest, jinja_value separator, int end, jinja_value *part) {
  if (!satu_jinja_need_string(e, separator).size) jinja_raise(e, "the separator is empty");
  const size_t at = jinja_find_from_end(e, *rest, separator, end);
  if (at == SIZE_MAX) return false;
  const jinja_value before = satu_jinja_part(*rest, 0, at),
                    after = satu_jinja_part(*rest, at + separator.size, rest->size);
  *part = end == JINJA_LEFT ? before : after;
  *rest = end == JINJA_LEFT ? after : before;
  return true;
}

// The same for a word, where `rest` has no white space at that end.
static bool jinja_split_off_word(jinja_engine *e, jinja_value *rest, int end, jinja_value *word) {
  const bool left = end == JINJA_LEFT;
  size_t edge = left ? 0 : rest->size;
  for (size_t at = edge; at != (left ? rest->size : 0); edge = at, jinja_charge(e, 1)) {
    if (!satu_jinja_is_space((left ? satu_jinja_next_character : satu_jinja_previous_character)(*rest, &at))) continue;
    const jinja_value before = satu_jinja_part(*rest, 0, edge), after = satu_jinja_part(*rest, edge, rest->size);
    *word = left ? before : after;
    *rest = satu_jinja_strip(e, left ? after : before, jinja_absent(), end);
    return true;
  }
  return false;
}

static jinja_value jinja_method_split(jinja_engine *e, const jinja_call *call) {
  const int end = call->variant;
  const bool words = !jinja_is_given(call->arg[0]);
  const int64_t most = satu_jinja_need_integer(e, jinja_or(call->arg[1], jinja_integer(-1)));
  jinja_value rest = words ? satu_jinja_strip(e, call->self, jinja_absent(), end) : call->self,
              parts = jinja_empty(JINJA_LIST), part;
  while (parts.size != most &&
         (words ? jinja_split_off_word(e, &rest, end, &part) : jinja_split_off(e, &rest, call->arg[0], end, &part)))
    satu_jinja_append(e, &parts, part);
  if (rest.size || !words) satu_jinja_append(e, &parts, rest);
  return end == JINJA_LEFT ? parts : satu_jinja_slice(e, parts, jinja_none(), jinja_none(), jinja_integer(-1));
}

static jinja_value jinja_method_partition(jinja_engine *e, const jinja_call *call) {
  jinja_value rest = call->self, part;
  jinja_value three[3] = {jinja_word(""), jinja_word(""), jinja_word("")};
  const int near = call->variant == JINJA_LEFT ? 0 : 2;
  if (jinja_split_off(e, &rest, call->arg[0], call->variant, &part)) {
    three[near] = part;
    three[1] = call->arg[0];
    three[2 - near] = rest;
  } else {
    three[near] = rest;
  }
  return satu_jinja_tuple(e, three, 3);
}

static bool jinja_breaks_line(int32_t c) {
  return (c >= '\n' && c <= '\r') || (c >= 0x1C && c <= 0x1E) || c == 0x85 || c == 0x2028 || c == 0x2029;
}

jinja_value satu_jinja_split_lines(jinja_engine *e, jinja_value string, bool keep_ends) {
  jinja_value lines = jinja_empty(JINJA_LIST);
  size_t start = 0;
  jinja_charge(e, string.size / 2);
  for (size_t at = 0; at < string.size;) {
    const size_t end = at;
    const int32_t c = satu_jinja_next_character(string, &at);
    if (!jinja_breaks_line(c)) continue;
    if (c == '\r' && at < string.size && string.text[at] == '\n') at++;
    satu_jinja_append(e, &lines, satu_jinja_part(string, start, keep_ends ? at : end));
    start = at;
  }
  if (start < string.size) satu_jinja_append(e, &lines, satu_jinja_part(string, start, string.size));
  return lines;
}

static jinja_value jinja_method_splitlines(jinja_engine *e, const jinja_call *call) {
  return satu_jinja_split_lines(e, call->self, satu_jinja_truth(call->arg[0]));
}

jinja_value satu_jinja_replace(jinja_engine *e, jinja_value string, jinja_value old, jinja_value replacement,
                               int64_t most) {
  const size_t start = e->written;
  size_t copied = 0;
  int64_t count = 0;
  for (size_t at = 0; count != most && at <= string.size && (at = satu_jinja_find(e, string, old, at)) != SIZE_MAX;
       count++) {
    satu_jinja_write(e, string.text + copied, at - copied);
    satu_jinja_write_str(e, replacement);
    copied = at += old.size;
    if (old.size) continue;
    if (at < string.size)
      satu_jinja_next_character(string, &at); // An empty string matches around each character.
    else
      at++;
  }
  if (count == 0) return string;
  satu_jinja_write(e, string.text + copied, string.size - copied);
  return satu_jinja_cut(e, start);
}

static jinja_value jinja_method_replace(jinja_engine *e, const jinja_call *call) {
  return satu_jinja_replace(e, call->self, satu_jinja_need_string(e, call->arg[0]),
                            satu_jinja_need_string(e, call->arg[1]),
                            satu_jinja_need_integer(e, jinja_or(call->arg[2], jinja_integer(-1))));
}

static jinja_value jinja_method_join(jinja_engine *e, const jinja_call *call) {
  const jinja_value items = satu_jinja_list_of(e, call->arg[0]);
  const size_t start = e->written;
  for (size_t i = 0; i < items.size; i++) {
    if (i) satu_jinja_write_str(e, call->self);
    satu_jinja_write_str(e, satu_jinja_need_string(e, items.items[i]));
  }
  return satu_jinja_cut(e, start);
}

// The variant is the side that the string keeps to.
static jinja_value jinja_method_justify(jinja_engine *e, const jinja_call *call) {
  const jinja_value fill = satu_jinja_need_string(e, jinja_or(call->arg[1], jinja_word(" ")));
  if (satu_jinja_count_characters(e, fill) != 1) jinja_raise(e, "the fill must be one character");
  const int64_t width = satu_jinja_need_integer(e, call->arg[0]),
                length = (int64_t)satu_jinja_count_characters(e, call->self);
  if (width <= length) return call->self;
  const int64_t padding = width - length;
  const int64_t before = call->variant == JINJA_BOTH    ? padding / 2 + (padding & width & 1)
                         : call->variant == JINJA_RIGHT ? padding
                                                        : 0;
  const jinja_value start =
      satu_jinja_extend(e, satu_jinja_operate(e, JINJA_MULTIPLY, fill, jinja_integer(before)), call->self);
  return satu_jinja_extend(e, start, satu_jinja_operate(e, JINJA_MULTIPLY, fill, jinja_integer(padding - before)));
}

static jinja_value jinja_method_zfill(jinja_engine *e, const jinja_call *call) {
  const jinja_value string = call->self;
  const size_t sign = string.size && (string.text[0] == '-' || string.text[0] == '+'), start = e->written;
  const int64_t width = satu_jinja_need_integer(e, call->arg[0]);
  satu_jinja_write(e, string.text, sign);
  satu_jinja_write_repeated(e, '0', width > 0 ? width - (int64_t)satu_jinja_count_characters(e, string) : 0);
  satu_jinja_write(e, string.text + sign, string.size - sign);
  return satu_jinja_cut(e, start);
}

static bool jinja_is_ascii(int32_t c) { return c < 0x80; }
static bool jinja_is_letter_or_digit(int32_t c) { return satu_jinja_is_letter(c) || satu_jinja_is_digit(c); }

static size_t jinja_count_of_class(jinja_engine *e, jinja_value string, jinja_class *is) {
  size_t count = 0;
  jinja_charge(e, string.size);
  for (size_t at = 0; at < string.size;) count += is(satu_jinja_next_character(string, &at));
  return count;
}

enum { JINJA_SPACES, JINJA_LETTERS, JINJA_DIGITS, JINJA_LETTERS_OR_DIGITS, JINJA_ASCII };

static jinja_value jinja_method_is_all(jinja_engine *e, const jinja_call *call) {
  static jinja_class *const classes[] = {[JINJA_SPACES] = satu_jinja_is_space,
                                         [JINJA_LETTERS] = satu_jinja_is_letter,
                                         [JINJA_DIGITS] = satu_jinja_is_digit,
                                         [JINJA_LETTERS_OR_DIGITS] = jinja_is_letter_or_digit,
                                         [JINJA_ASCII] = jinja_is_ascii};
  const size_t count = jinja_count_of_class(e, call->self, classes[call->variant]);
  return jinja_bool(count == satu_jinja_count_characters(e, call->self) && (count || call->variant == JINJA_ASCII));
}

static jinja_value jinja_method_is_case(jinja_engine *e, const jinja_call *call) {
  const size_t lower = jinja_count_of_class(e, call->self, satu_jinja_is_lower),
               upper = jinja_count_of_class(e, call->self, satu_jinja_is_upper);
  return jinja_bool(call->variant == JINJA_LOWER ? lower && !upper : upper && !lower);
}

const jinja_builtin satu_jinja_string_methods[] = {
    {"strip", jinja_method_strip, {"chars"}, .variant = JINJA_BOTH},
    {"lstrip", jinja_method_strip, {"chars"}, .variant = JINJA_LEFT},
    {"rstrip", jinja_method_strip, {"chars"}, .variant = JINJA_RIGHT},
    {"split", jinja_method_split, {"sep", "maxsplit"}, .variant = JINJA_LEFT},
    {"rsplit", jinja_method_split, {"sep", "maxsplit"}, .variant = JINJA_RIGHT},
    {"splitlines", jinja_method_splitlines, {"keepends"}},
    {"partition", jinja_method_partition, {"sep"}, .required = 1, .variant = JINJA_LEFT},
    {"rpartition", jinja_method_partition, {"sep"}, .required = 1, .variant = JINJA_RIGHT},
    {"startswith", jinja_method_has_affix, {"prefix", "start", "end"}, .required = 1, .variant = JINJA_LEFT},
    {"endswith", jinja_method_has_affix, {"suffix", "start", "end"}, .required = 1, .variant = JINJA_RIGHT},
    {"removeprefix", jinja_method_remove_affix, {"prefix"}, .required = 1, .variant = JINJA_LEFT},
    {"removesuffix", jinja_method_remove_affix, {"suffix"}, .required = 1, .variant = JINJA_RIGHT},
    {"find", jinja_method_find, {"sub", "start", "end"}, .required = 1, .variant = JINJA_LEFT},
    {"rfind", jinja_method_find, {"sub", "start", "end"}, .required = 1, .variant = JINJA_RIGHT},
    {"index", jinja_method_index, {"sub", "start", "end"}, .required = 1, .variant = JINJA_LEFT},
    {"rindex", jinja_method_index, {"sub", "start", "end"}, .required = 1, .variant = JINJA_RIGHT},
    {"count", jinja_method_count, {"sub", "start", "end"}, .required = 1},
    {"replace", jinja_method_replace, {"old", "new", "count"}, .required = 2},
    {"join", jinja_method_join, {"iterable"}, .required = 1},
    {"format", jinja_method_format, .variadic = true},
    {"lower", jinja_method_case, .variant = JINJA_LOWER},
    {"upper", jinja_method_case, .variant = JINJA_UPPER},
    {"capitalize", jinja_method_case, .variant = JINJA_CAPITALIZED},
    {"title", jinja_method_case, .variant = JINJA_TITLE},
    {"ljust", jinja_method_justify, {"width", "fillchar"}, .required = 1, .variant = JINJA_LEFT},
    {"rjust", jinja_method_justify, {"width", "fillchar"}, .required = 1, .variant = JINJA_RIGHT},
    {"center", jinja_method_justify, {"width", "fillchar"}, .required = 1, .variant = JINJA_BOTH},
    {"zfill", jinja_method_zfill, {"width"}, .required = 1},
    {"isspace", jinja_method_is_all, .variant = JINJA_SPACES},
    {"isalpha", jinja_method_is_all, .variant = JINJA_LETTERS},
    {"isdigit", jinja_method_is_all, .variant = JINJA_DIGITS},
    {"isdecimal", jinja_method_is_all, .variant = JINJA_DIGITS},
    {"isalnum", jinja_method_is_all, .variant = JINJA_LETTERS_OR_DIGITS},
    {"isascii", jinja_method_is_all, .variant = JINJA_ASCII},
    {"islower", jinja_method_is_case, .variant = JINJA_LOWER},
    {"isupper", jinja_method_is_case, .variant = JINJA_UPPER},
    // clang-format off
    {"casefold"}, {"encode"}, {"expandtabs"}, {"format_map"}, {"isidentifier"}, {"isnumeric"}, {"isprintable"},
    {"istitle"}, {"maketrans"}, {"swapcase"}, {"translate"},
    // clang-format on
    {NULL},
};

#endif
