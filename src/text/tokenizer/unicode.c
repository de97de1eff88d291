#include "text/tokenizer/unicode.h"

#ifdef SATU_CORE_ONLY // No tokenizer opens there.

void satu_add_normal_form(satu_byte_list *out, satu_string text, unsigned form) {}
void satu_add_lowercase(satu_byte_list *out, satu_string text) {}
size_t satu_grapheme_end(satu_string text, size_t at) { return text.size; }
bool satu_is_white_space(int32_t code) { return false; }
bool satu_is_word_char(int32_t code) { return false; }

#else

#include <utf8proc.h>

static uint8_t unicode_combining_class(int32_t code) { return (uint8_t)utf8proc_get_property(code)->combining_class; }

// A stable counting sort by combining class. utf8proc's own sort takes quadratic time on a long run of marks.
static void unicode_sort_marks(int32_t *marks, size_t count, int32_t *sorted) {
  size_t places[UINT8_MAX + 2] = {0};
  for (size_t i = 0; i < count; i++) places[unicode_combining_class(marks[i]) + 1]++;
  for (size_t i = 1; i <= UINT8_MAX; i++) places[i] += places[i - 1];
  for (size_t i = 0; i < count; i++) sorted[places[unicode_combining_class(marks[i])]++] = marks[i];
  memcpy(marks, sorted, count * sizeof *marks);
}

static void unicode_order_marks(int32_t *codes, size_t count, satu_byte_list *scratch) {
  for (size_t start = 0, end; start < count; start = end + 1) {
    bool ordered = true;
    for (end = start; end < count && unicode_combining_class(codes[end]) != 0; end++)
      ordered &= end == start || unicode_combining_class(codes[end - 1]) <= unicode_combining_class(codes[end]);
    scratch->size = 0;
    int32_t *sorted = ordered ? NULL : satu_byte_list_extend(scratch, end - start, sizeof *sorted);
    if (sorted) unicode_sort_marks(codes + start, end - start, sorted);
  }
}

void satu_add_normal_form(satu_byte_list *out, satu_string text, unsigned form) {
  const utf8proc_option_t options = UTF8PROC_STABLE | (form & SATU_FORM_COMPATIBLE ? UTF8PROC_COMPAT : 0) |
                                    (form & SATU_FORM_COMPOSED ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE);
  satu_byte_list list = {0}, scratch = {0};
  for (size_t at = 0; at < text.size; at += satu_char_size(text.data[at])) {
    int32_t parts[32]; // The longest decomposition has 18.
    const utf8proc_ssize_t count = utf8proc_decompose_char(satu_char_at(text.data + at), parts, 32, options, NULL);
    satu_byte_list_add(&list, parts, (size_t)satu_clamp(count, 0, 32) * sizeof *parts);
  }
  int32_t *codes = (int32_t *)list.data;
  utf8proc_ssize_t count = (utf8proc_ssize_t)(list.size / sizeof *codes);
  unicode_order_marks(codes, (size_t)count, &scratch);
  if (form & SATU_FORM_COMPOSED) count = utf8proc_normalize_utf32(codes, count, options);
  for (utf8proc_ssize_t i = 0; codes && i < count; i++) satu_add_char(out, codes[i]);
  out->failed |= list.failed || scratch.failed;
  satu_byte_list_free(&list);
  satu_byte_list_free(&scratch);
}

void satu_add_lowercase(satu_byte_list *out, satu_string text) {
  for (size_t at = 0; at < text.size; at += satu_char_size(text.data[at])) {
    const int32_t code = satu_char_at(text.data + at);
    satu_add_char(out, utf8proc_tolower(code));
    if (code == 0x130) satu_add_char(out, 0x307); // The dotted capital I keeps its dot.
  }
}

size_t satu_grapheme_end(satu_string text, size_t at) {
  int32_t state = 0, previous = satu_char_at(text.data + at);
  for (at += satu_char_size(text.data[at]); at < text.size; at += satu_char_size(text.data[at])) {
    const int32_t code = satu_char_at(text.data + at);
    if (utf8proc_grapheme_break_stateful(previous, code, &state)) break;
    previous = code;
  }
  return at;
}

bool satu_is_white_space(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

// Letters, marks, digits, connectors such as "_", and the two joiners.
bool satu_is_word_char(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) || category == UTF8PROC_CATEGORY_PC ||
         code == 0x200C || code == 0x200D;
}

#endif
