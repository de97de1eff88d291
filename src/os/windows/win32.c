#include "os/windows/win32.h"

#ifdef SATU_ON_WINDOWS
#include <errno.h>
#include <wchar.h>

#define WIN32_LONG_PATH L"\\\\?\\"       // Before C:\...
#define WIN32_LONG_SHARE L"\\\\?\\UNC\\" // In place of the first two backslashes of \\server\...

int satu_last_errno(void) {
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_INVALID_NAME:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME: return ENOENT;
    case ERROR_ACCESS_DENIED: return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION: return EBUSY;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_DIRECTORY: return ENOTDIR;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return ENOSPC;
    case ERROR_WRITE_PROTECT: return EROFS;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY: return ENOMEM;
    case ERROR_INVALID_HANDLE: return EBADF;
    case ERROR_NO_UNICODE_TRANSLATION: return EILSEQ;
    case ERROR_INSUFFICIENT_BUFFER:
    case ERROR_FILENAME_EXCED_RANGE: return ENAMETOOLONG;
    default: return EIO;
  }
}

static bool win32_starts_with(const wchar_t *text, const wchar_t *start) {
  return wcsncmp(text, start, wcslen(start)) == 0;
}

int satu_wide_path(const char *path, wchar_t wide[SATU_PATH_BYTES]) {
  enum { ROOM = SATU_PATH_BYTES - 8 };
  wchar_t given[ROOM], full[ROOM];
  if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given, ROOM)) return satu_last_errno();
  const DWORD length = GetFullPathNameW(given, ROOM, full, NULL);
  if (length == 0) return ENOENT;
  if (length >= ROOM) return ENAMETOOLONG;
  if (win32_starts_with(full, WIN32_LONG_PATH) || win32_starts_with(full, L"\\\\.\\"))
    wcscpy(wide, full);
  else if (win32_starts_with(full, L"\\\\"))
    wcscat(wcscpy(wide, WIN32_LONG_SHARE), full + 2);
  else
    wcscat(wcscpy(wide, WIN32_LONG_PATH), full);
  return 0;
}

int satu_narrow_path(const wchar_t *wide, char path[SATU_PATH_BYTES]) {
  int start = 0;
  if (win32_starts_with(wide, WIN32_LONG_SHARE)) {
    wide += wcslen(WIN32_LONG_SHARE) - 1;
    path[start++] = '/';
  } else if (win32_starts_with(wide, WIN32_LONG_PATH)) {
    wide += wcslen(WIN32_LONG_PATH);
  }
  if (!WideCharToMultiByte(CP_UTF8, 0, wide, -1, path + start, SATU_PATH_BYTES - start, NULL, NULL))
    return satu_last_errno();
  for (char *at = path; (at = strchr(at, '\\'));) *at = '/';
  return 0;
}

int satu_temporary_path(wchar_t path[MAX_PATH]) {
  wchar_t folder[MAX_PATH + 1];
  return GetTempPathW(MAX_PATH + 1, folder) && GetTempFileNameW(folder, L"sat", 0, path) ? 0 : satu_last_errno();
}
#endif
