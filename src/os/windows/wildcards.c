// Windows has no fnmatch, and its own matcher knows no sets and ignores case.
#include "os/path.h"

#ifdef SATU_ON_WINDOWS
// What follows the pattern's first item, which is a byte, a question mark or a set, if `c` matches that. Else NULL.
static const char *wildcards_take(const char *pattern, unsigned char c) {
  const bool negated = pattern[0] == '[' && (pattern[1] == '!' || pattern[1] == '^');
  const unsigned char *item = (const unsigned char *)pattern + 1 + negated;
  const unsigned char *end =
      *pattern == '[' && *item ? (const unsigned char *)strchr((const char *)item + 1, ']') : NULL;
  if (!end) return *pattern == '?' || (unsigned char)*pattern == c ? pattern + 1 : NULL;
  bool inside = false;
  for (int length; item < end; item += length) {
    length = item[1] == '-' && item + 2 < end ? 3 : 1;
    inside |= item[0] <= c && c <= item[length - 1];
  }
  return inside != negated ? (const char *)end + 1 : NULL;
}

// On a mismatch, the last star takes one more byte.
bool satu_name_matches(const char *name, const char *pattern) {
  const char *after_star = NULL, *star_took = NULL;
  while (*name) {
    if (*pattern == '*') {
      after_star = ++pattern;
      star_took = name;
    } else if ((pattern = wildcards_take(pattern, (unsigned char)*name++)) == NULL) {
      if (!after_star) return false;
      pattern = after_star;
      name = ++star_took;
    }
  }
  return pattern[strspn(pattern, "*")] == '\0';
}
#endif
