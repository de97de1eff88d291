// The string functions of POSIX that Windows' C library lacks. The build puts this before every source.
#ifndef SATU_OS_WINDOWS_STRINGS_H
#define SATU_OS_WINDOWS_STRINGS_H

#ifdef _WIN32
#include <string.h>

#define stpcpy satu_stpcpy
#define stpncpy satu_stpncpy
#define strsep satu_strsep
#define memmem satu_memmem

static inline char *stpcpy(char *to, const char *from) {
  const size_t length = strlen(from);
  return (char *)memcpy(to, from, length + 1) + length;
}

static inline char *stpncpy(char *to, const char *from, size_t size) {
  const size_t length = strnlen(from, size);
  memset(to + length, 0, size - length);
  return (char *)memcpy(to, from, length) + length;
}

static inline char *strsep(char **rest, const char *separators) {
  char *item = *rest, *end = item ? strpbrk(item, separators) : NULL;
  if (end) *end++ = '\0';
  *rest = end;
  return item;
}

static inline void *memmem(const void *data, size_t size, const void *wanted, size_t length) {
  for (const char *at = data; size >= length; at++, size--)
    if (length == 0 || (*at == *(const char *)wanted && memcmp(at, wanted, length) == 0)) return (void *)at;
  return NULL;
}
#endif

#endif
