// Numbers to and from text. The C library's decimal point follows the locale, so none is given to it or taken from it.
#include "text/template/print.h"

#ifndef SATU_CORE_ONLY

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "text/template/unicode.h"

int satu_jinja_digit_value(char digit) {
  const int letter = digit | 0x20;
  return digit >= '0' && digit <= '9' ? digit - '0' : letter >= 'a' && letter <= 'z' ? letter - 'a' + 10 : 36;
}

// Takes a sign off the text, and returns whether it was a minus.
static bool jinja_take_sign(jinja_value *text) {
  const bool minus = text->size && text->text[0] == '-';
  if (minus || (text->size && text->text[0] == '+')) *text = satu_jinja_part(*text, 1, text->size);
  return minus;
}

// Takes digits, with single underscores between them, off the text and writes them. Returns how many.
static size_t jinja_take_digits(jinja_engine *e, jinja_value *text, int base) {
  size_t at = 0, count = 0;
  for (;; count++) {
    const size_t next = at + (count && at < text->size && text->text[at] == '_');
    if (next == text->size || satu_jinja_digit_value(text->text[next]) >= base) break;
    satu_jinja_write(e, text->text + next, 1);
    at = next + 1;
  }
  *text = satu_jinja_part(*text, at, text->size);
  return count;
}

static bool jinja_take_letter(jinja_value *text, char lower) {
  const bool found = text->size && (text->text[0] == lower || (lower >= 'a' && text->text[0] == lower - 0x20));
  if (found) *text = satu_jinja_part(*text, 1, text->size);
  return found;
}

jinja_value satu_jinja_parse_integer(jinja_engine *e, jinja_value text, int base) {
  text = satu_jinja_strip(e, text, jinja_absent(), JINJA_BOTH);
  const bool minus = jinja_take_sign(&text);
  const int prefix = text.size > 2 && text.text[0] == '0' ? text.text[1] | 0x20 : 0;
  const int named = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 0;
  if (named && (base == 0 || base == named)) text = satu_jinja_part(text, 2, text.size);
  if (base == 0) base = named ? named : 10;
  const size_t start = e->written;
  if (minus) jinja_puts(e, "-");
  const size_t count = jinja_take_digits(e, &text, base);
  jinja_value digits = satu_jinja_cut(e, start);
  if (count == 0 || text.size) return jinja_absent();
  int64_t number = 0;
  for (size_t i = minus; i < digits.size; i++) {
    const int digit = satu_jinja_digit_value(digits.text[i]);
    if (__builtin_mul_overflow(number, base, &number) ||
        __builtin_add_overflow(number, minus ? -digit : digit, &number)) {
      if (base != 10) jinja_refuse(e, "integers beyond 64 bits are not supported");
      digits.kind = JINJA_LONG_INTEGER;
      return digits;
    }
  }
  return jinja_integer(number);
}

jinja_value satu_jinja_parse_float(jinja_engine *e, jinja_value text) {
  text = satu_jinja_strip(e, text, jinja_absent(), JINJA_BOTH);
  const double sign = jinja_take_sign(&text) ? -1 : 1;
  if (text.size && text.size <= strlen("infinity") && satu_jinja_digit_value(text.text[0]) > 9) {
    const jinja_value word = satu_jinja_change_case(e, text, JINJA_LOWER);
    if (jinja_spells(word, "inf") || jinja_spells(word, "infinity")) return jinja_float(sign * INFINITY);
    if (jinja_spells(word, "nan")) return jinja_float(NAN);
  }
  const size_t start = e->written;
  const size_t whole = jinja_take_digits(e, &text, 10);
  const size_t decimals = jinja_take_letter(&text, '.') ? jinja_take_digits(e, &text, 10) : 0;
  jinja_value exponent = jinja_integer(0);
  if (jinja_take_letter(&text, 'e'))
    exponent = satu_jinja_parse_integer(e, text, 10);
  else if (text.size)
    exponent = jinja_absent();
  if (whole + decimals == 0 || exponent.kind != JINJA_INTEGER) {
    e->written = start;
    return jinja_absent();
  }
  jinja_charge(e, 20);
  jinja_puts(e, "e");
  satu_jinja_write_number(e, jinja_integer((int64_t)fmax(jinja_real(exponent), -1e9) - (int64_t)decimals));
  satu_jinja_write(e, "", 1);
  e->written = start;
  return jinja_float(sign * strtod((const char *)e->output->data + start, NULL));
}

void satu_jinja_write_rounded(jinja_engine *e, double number, char conversion, int64_t precision) {
  enum { MOST_PRECISION = 100 };
  if (precision > MOST_PRECISION) jinja_refuse(e, "a precision above %d is not supported", MOST_PRECISION);
  char text[320 + MOST_PRECISION];
  const int size = snprintf(text, sizeof text,
                            conversion == 'e'   ? "%.*e"
                            : conversion == 'f' ? "%.*f"
                                                : "%.*g",
                            (int)precision, isnan(number) ? NAN : number);
  jinja_charge(e, 30 + (uint64_t)size);
  bool in_point = false;
  for (int i = 0; i < size; i++) {
    const bool point = satu_jinja_digit_value(text[i]) == 36 && text[i] != '-' && text[i] != '+';
    if (!point || !in_point) satu_jinja_write(e, point ? "." : text + i, 1);
    in_point = point;
  }
}

// The fewest digits that read back as the same number.
static void jinja_write_float(jinja_engine *e, double number) {
  char text[40];
  int decimals = fpclassify(number) == FP_SUBNORMAL ? 0 : 14; // Any 15 digits survive a normal double.
  for (;; decimals++) {
    jinja_charge(e, 50);
    (void)snprintf(text, sizeof text, "%.*e", decimals, number);
    if (decimals == 16 || !isfinite(number) || strtod(text, NULL) == number) break;
  }
  const char *mark = strchr(text, 'e');
  const long exponent = mark ? strtol(mark + 1, NULL, 10) : 0;
  while (mark && decimals > 0 && *--mark == '0') decimals--;
  if (exponent < -4 || exponent >= 16)
    satu_jinja_write_rounded(e, number, 'e', decimals);
  else
    satu_jinja_write_rounded(e, number, 'f', decimals > exponent ? decimals - exponent : 1);
}

void satu_jinja_write_number(jinja_engine *e, jinja_value number) {
  char text[24];
  jinja_charge(e, 5);
  if (number.kind == JINJA_FLOAT)
    jinja_write_float(e, number.real);
  else if (number.kind == JINJA_LONG_INTEGER)
    satu_jinja_write(e, number.text, number.size);
  else
    satu_jinja_write(e, text, (size_t)snprintf(text, sizeof text, "%lld", (long long)number.integer));
}

#endif
