#include "text/tokenizer/pattern.h"

#ifdef SATU_CORE_ONLY

satu_status satu_pattern_compile(satu_string source, bool literal, satu_pattern **pattern, satu_error *err) {
  return satu_fail(err, SATU_UNSUPPORTED, "regular expressions were left out of this build (SATU_CORE_ONLY)");
}

void satu_pattern_free(satu_pattern *pattern) {}
void satu_matcher_free(satu_matcher *matcher) {}
satu_status satu_pattern_next(satu_pattern_scan *scan, satu_error *err) {
  return satu_pattern_compile(scan->text, false, NULL, err);
}

#else

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
  PATTERN_MAX_BYTES = 1 << 14,
  PATTERN_MAX_HEAP_KIB = 1 << 18,
  // The most steps that a match may take: a fixed number, and more for each byte that it can reach.
  PATTERN_STEPS = 1 << 14,
  PATTERN_STEPS_PER_BYTE = 16,
};

// The members of the classes that PCRE2 defines otherwise. Its \s has U+180E, and its \w lacks marks.
static const char *pattern_class_members(char letter) {
  if (letter == 's' || letter == 'S') return "\\t-\\r\\x{85}\\p{Z}";
  if (letter == 'w' || letter == 'W') return "\\p{L}\\p{M}\\p{Nd}\\p{Nl}\\p{Pc}\\x{200c}\\x{200d}";
  return NULL;
}

static void pattern_put(satu_byte_list *out, const char *text) { satu_byte_list_add_text(out, satu_string_of(text)); }

// Translates the escape at the start of `rest`, and returns its size.
static size_t pattern_translate_escape(satu_string rest, bool in_class, satu_byte_list *out) {
  const char letter = rest.data[1], *members = pattern_class_members(letter);
  if (letter == 'u' && rest.size >= 6) {
    pattern_put(out, "\\x{");
    satu_byte_list_add(out, rest.data + 2, 4);
    pattern_put(out, "}");
    return 6;
  }
  if (members && !in_class) {
    pattern_put(out, letter >= 'a' ? "[" : "[^");
    pattern_put(out, members);
    pattern_put(out, "]");
  } else if (members && letter >= 'a') {
    pattern_put(out, members);
  } else {
    satu_byte_list_add(out, rest.data, 2);
  }
  return 2;
}

// Oniguruma nests classes and PCRE2 does not, so an inner class loses its brackets. False for what cannot be flattened.
static bool pattern_translate(satu_string source, satu_byte_list *out) {
  size_t depth = 0;
  bool in_posix_class = false;
  for (size_t at = 0; at < source.size;) {
    const satu_string rest = satu_text_part(source, at, source.size);
    const char c = rest.data[0], next = rest.size > 1 ? rest.data[1] : 0;
    if (c == '\\' && rest.size > 1) {
      at += pattern_translate_escape(rest, depth > 0, out);
      continue;
    }
    if (depth > 0 && ((c == '&' && next == '&') || (c == '[' && next == '^'))) return false;
    bool keep = true;
    if (in_posix_class || (depth > 0 && c == '[' && next == ':'))
      in_posix_class = c != ']';
    else if (c == '[')
      keep = depth++ == 0;
    else if (c == ']' && depth > 0)
      keep = --depth == 0;
    if (keep) satu_byte_list_add(out, &c, 1);
    at++;
  }
  return true;
}

static satu_status pattern_compile_translated(satu_string source, uint32_t options, satu_pattern **pattern,
                                              satu_error *err) {
  int cause;
  PCRE2_SIZE offset;
  pcre2_code *code = pcre2_compile((PCRE2_SPTR)source.data, source.size, PCRE2_UTF | options, &cause, &offset, NULL);
  if (!code && cause == PCRE2_ERROR_HEAP_FAILED) return satu_no_memory(err);
  if (!code) {
    PCRE2_UCHAR message[256];
    pcre2_get_error_message(cause, message, sizeof message);
    return satu_fail(err, SATU_UNSUPPORTED, "%s", (const char *)message);
  }
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); // Where that fails, PCRE2 interprets the pattern.
  *pattern = (satu_pattern *)code;
  return SATU_OK;
}

static satu_status pattern_compile_source(satu_string source, bool literal, satu_pattern **pattern, satu_error *err) {
  if (source.size > PATTERN_MAX_BYTES)
    return satu_fail(err, SATU_UNSUPPORTED, "it passes the limit of %d bytes", PATTERN_MAX_BYTES);
  if (literal) return pattern_compile_translated(source, PCRE2_LITERAL, pattern, err);
  satu_byte_list translated = {0};
  satu_status status;
  if (!pattern_translate(source, &translated))
    status = satu_fail(err, SATU_UNSUPPORTED, "satu lacks intersections and negations inside a class of characters");
  else if (translated.failed)
    status = satu_no_memory(err);
  else
    status = pattern_compile_translated(satu_byte_list_text(&translated),
                                        PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, pattern, err);
  satu_byte_list_free(&translated);
  return status;
}

satu_status satu_pattern_compile(satu_string source, bool literal, satu_pattern **pattern, satu_error *err) {
  const satu_status status = pattern_compile_source(source, literal, pattern, err);
  return status == SATU_UNSUPPORTED ? satu_wrap(err, status, "the pattern \"%.*s\": ", SATU_QUOTED(source)) : status;
}

void satu_pattern_free(satu_pattern *pattern) { pcre2_code_free((pcre2_code *)pattern); }

void satu_matcher_free(satu_matcher *matcher) {
  pcre2_match_data_free(matcher->match);
  pcre2_match_context_free(matcher->context);
}

// Finds the match after the current part. If there is none, `ahead` lies past the text.
static satu_status pattern_search(satu_pattern_scan *scan, satu_error *err) {
  satu_matcher *matcher = scan->matcher;
  if (!matcher->match) matcher->match = pcre2_match_data_create(1, NULL);
  if (!matcher->context) matcher->context = pcre2_match_context_create(NULL);
  if (!matcher->match || !matcher->context) return satu_no_memory(err);
  const uint64_t steps = PATTERN_STEPS + (uint64_t)PATTERN_STEPS_PER_BYTE * (scan->text.size - scan->end);
  pcre2_set_match_limit(matcher->context, (uint32_t)satu_min((int64_t)steps, INT32_MAX));
  pcre2_set_heap_limit(matcher->context, PATTERN_MAX_HEAP_KIB);

  const pcre2_code *code = (const pcre2_code *)scan->pattern;
  const PCRE2_SPTR text = (PCRE2_SPTR)scan->text.data;
  const uint32_t options = PCRE2_NO_UTF_CHECK | (scan->matched ? PCRE2_NOTEMPTY_ATSTART : 0);
  int result = pcre2_match(code, text, scan->text.size, scan->end, options, matcher->match, matcher->context);
  if (result == PCRE2_ERROR_JIT_STACKLIMIT) // A group that repeats over a long text. The interpreter uses the heap.
    result =
        pcre2_match(code, text, scan->text.size, scan->end, options | PCRE2_NO_JIT, matcher->match, matcher->context);
  scan->found = true;
  scan->ahead[0] = scan->ahead[1] = SIZE_MAX;
  if (result == PCRE2_ERROR_NOMATCH) return SATU_OK;
  if (result == PCRE2_ERROR_NOMEMORY) return satu_no_memory(err);
  const PCRE2_SIZE *found = pcre2_get_ovector_pointer(matcher->match);
  if (result < 0 || found[0] < scan->end || found[1] < found[0] || (scan->matched && found[1] == scan->end))
    return satu_fail(err, SATU_UNSUPPORTED, "a pattern of the tokenizer takes too many steps on this text");
  scan->ahead[0] = found[0];
  scan->ahead[1] = found[1];
  return SATU_OK;
}

satu_status satu_pattern_next(satu_pattern_scan *scan, satu_error *err) {
  scan->done = scan->end == scan->text.size;
  if (scan->done) return SATU_OK;
  if (!scan->found) SATU_TRY(pattern_search(scan, err));
  scan->start = scan->end;
  scan->matched = scan->ahead[0] == scan->start;
  scan->end = scan->matched ? scan->ahead[1] : satu_min_size(scan->ahead[0], scan->text.size);
  scan->found = !scan->matched;
  return SATU_OK;
}

#endif
