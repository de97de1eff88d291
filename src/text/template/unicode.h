// Strings as Python sees them: by code point. A byte that is not UTF-8 is one character, which no operation changes.
#ifndef SATU_TEXT_TEMPLATE_UNICODE_H
#define SATU_TEXT_TEMPLATE_UNICODE_H

#include "text/template/value.h"

enum { JINJA_STRAY_BYTE = 0x110000 }; // Plus the byte, it stands for one that is not UTF-8.

// The character after or before the byte offset *at, which moves past it.
int32_t satu_jinja_next_character(jinja_value string, size_t *at);
int32_t satu_jinja_previous_character(jinja_value string, size_t *at);
void satu_jinja_write_character(jinja_engine *e, int32_t character);

size_t satu_jinja_count_characters(jinja_engine *e, jinja_value string);

// The byte offset of a character. A negative index counts from the end. SIZE_MAX if that is outside the string, whose
// end is still inside.
size_t satu_jinja_character_offset(jinja_engine *e, jinja_value string, int64_t index);

// Classes of characters, as in Python's isspace and its like.
typedef bool jinja_class(int32_t character);
jinja_class satu_jinja_is_space, satu_jinja_is_letter, satu_jinja_is_digit, satu_jinja_is_upper, satu_jinja_is_lower,
    satu_jinja_is_printable;

// The byte offset of the first match at or after `from`, or of the last that ends by `end`. SIZE_MAX if there is none.
size_t satu_jinja_find(jinja_engine *e, jinja_value string, jinja_value needle, size_t from);
size_t satu_jinja_find_last(jinja_engine *e, jinja_value string, jinja_value needle, size_t end);

// Without these characters at its ends, or without white space if none are given.
enum { JINJA_LEFT = 1, JINJA_RIGHT = 2, JINJA_BOTH = 3 };
jinja_value satu_jinja_strip(jinja_engine *e, jinja_value string, jinja_value characters, int ends);

// JINJA_TITLE is str.title, where a word is a run of letters. In the `title` filter, spaces and brackets end words.
typedef enum { JINJA_LOWER, JINJA_UPPER, JINJA_CAPITALIZED, JINJA_TITLE, JINJA_TITLE_FILTER } jinja_case;
jinja_value satu_jinja_change_case(jinja_engine *e, jinja_value string, jinja_case to);

#endif
