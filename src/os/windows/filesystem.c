#include "os/filesystem.h"

#include "os/windows/win32.h"

#ifdef SATU_ON_WINDOWS
#include <errno.h>
#include <io.h>
#include <wchar.h>

enum {
  FS_SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
  FS_RETRY_MS = 10,
  FS_MOST_RETRIES = 200, // Virus scanners and indexers hold a new file for a moment.
};

static int fs_result(BOOL done) { return done ? 0 : satu_last_errno(); }

// Folders too can be opened.
static int fs_open(const char *path, DWORD access, DWORD flags, satu_handle *handle) {
  wchar_t wide[SATU_PATH_BYTES];
  *handle = SATU_NO_HANDLE;
  const int cause = satu_wide_path(path, wide);
  if (cause != 0) return cause;
  *handle = (satu_handle)CreateFileW(wide, access, FS_SHARE_ALL, NULL, OPEN_EXISTING,
                                     FILE_FLAG_BACKUP_SEMANTICS | flags, NULL);
  return fs_result(*handle != SATU_NO_HANDLE);
}

// Files that a cloud drive keeps are reparse points too, but stand for no other name.
static bool fs_is_link(HANDLE handle) {
  FILE_ATTRIBUTE_TAG_INFO tag;
  return GetFileInformationByHandleEx(handle, FileAttributeTagInfo, &tag, sizeof tag) &&
         tag.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT && IsReparseTagNameSurrogate(tag.ReparseTag);
}

static uint64_t fs_join_halves(DWORD high, DWORD low) { return (uint64_t)high << 32 | low; }

int satu_fs_look_at_open(satu_handle handle, satu_fs_facts *facts) {
  BY_HANDLE_FILE_INFORMATION given;
  *facts = (satu_fs_facts){0};
  if (GetFileType((HANDLE)handle) != FILE_TYPE_DISK) return 0;
  if (!GetFileInformationByHandle((HANDLE)handle, &given)) return satu_last_errno();
  const bool is_folder = given.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY;
  *facts = (satu_fs_facts){
      .is_regular = !is_folder,
      .is_folder = is_folder,
      .bytes = fs_join_halves(given.nFileSizeHigh, given.nFileSizeLow),
      .device = given.dwVolumeSerialNumber,
      .node = fs_join_halves(given.nFileIndexHigh, given.nFileIndexLow),
      .changed = fs_join_halves(given.ftLastWriteTime.dwHighDateTime, given.ftLastWriteTime.dwLowDateTime)};
  return 0;
}

int satu_fs_look(const char *path, bool follow_link, satu_fs_facts *facts) {
  satu_handle handle;
  *facts = (satu_fs_facts){0};
  int cause = fs_open(path, FILE_READ_ATTRIBUTES, follow_link ? 0 : FILE_FLAG_OPEN_REPARSE_POINT, &handle);
  if (cause != 0) return cause;
  cause = satu_fs_look_at_open(handle, facts);
  facts->is_link = !follow_link && fs_is_link((HANDLE)handle);
  satu_fs_close(handle);
  return cause;
}

int satu_fs_real_path(const char *path, char resolved[SATU_PATH_BYTES]) {
  satu_handle handle;
  int cause = fs_open(path, FILE_READ_ATTRIBUTES, 0, &handle);
  if (cause != 0) return cause;
  wchar_t wide[SATU_PATH_BYTES];
  const DWORD length = GetFinalPathNameByHandleW((HANDLE)handle, wide, SATU_PATH_BYTES, FILE_NAME_NORMALIZED);
  cause = length == 0 ? satu_last_errno() : length >= SATU_PATH_BYTES ? ENAMETOOLONG : satu_narrow_path(wide, resolved);
  satu_fs_close(handle);
  return cause;
}

int satu_fs_list(const char *folder, bool (*note)(void *context, const char *name), void *context) {
  wchar_t pattern[SATU_PATH_BYTES + 2];
  int cause = satu_wide_path(folder, pattern);
  if (cause != 0) return cause;
  wcscat(pattern, pattern[wcslen(pattern) - 1] == L'\\' ? L"*" : L"\\*");
  WIN32_FIND_DATAW entry;
  const HANDLE search = FindFirstFileW(pattern, &entry);
  if (search == INVALID_HANDLE_VALUE) return satu_last_errno();
  do {
    char name[SATU_PATH_BYTES];
    cause = satu_narrow_path(entry.cFileName, name);
    if (cause == 0 && !note(context, name)) cause = ENOMEM;
  } while (cause == 0 && FindNextFileW(search, &entry));
  FindClose(search);
  return cause;
}

// ---- Reading ----

int satu_fs_open(const char *path, satu_handle *handle) { return fs_open(path, GENERIC_READ, 0, handle); }

int satu_fs_duplicate(int descriptor, satu_handle *handle) {
  const HANDLE given = (HANDLE)_get_osfhandle(descriptor);
  *handle = SATU_NO_HANDLE;
  if (given == INVALID_HANDLE_VALUE) return EBADF;
  // A duplicate would share the caller's position, which every read moves.
  *handle = (satu_handle)ReOpenFile(given, GENERIC_READ, FS_SHARE_ALL, 0);
  return fs_result(*handle != SATU_NO_HANDLE);
}

int satu_fs_read(satu_handle handle, uint64_t offset, size_t size, void *to, size_t *got) {
  OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
  DWORD count = 0;
  const bool done = ReadFile((HANDLE)handle, to, (DWORD)size, &count, &place) || GetLastError() == ERROR_HANDLE_EOF;
  *got = count;
  return fs_result(done);
}

void satu_fs_close(satu_handle handle) { CloseHandle((HANDLE)handle); }

// ---- Writing ----

int satu_fs_make_folder(const char *path) {
  wchar_t wide[SATU_PATH_BYTES];
  const int cause = satu_wide_path(path, wide);
  return cause != 0 ? cause : fs_result(CreateDirectoryW(wide, NULL));
}

int satu_fs_remove(const char *path) {
  wchar_t wide[SATU_PATH_BYTES];
  const int cause = satu_wide_path(path, wide);
  return cause != 0 ? cause : fs_result(DeleteFileW(wide));
}

// Only a link to a file that exists is followed.
bool satu_fs_read_link(const char *path, char target[SATU_PATH_BYTES]) {
  satu_fs_facts facts;
  return satu_fs_look(path, false, &facts) == 0 && facts.is_link && satu_fs_real_path(path, target) == 0;
}

// A writer lets nobody delete its file, so one that can be deleted is a stray.
int satu_fs_create(const char *path, const char *like, satu_handle *handle) {
  wchar_t wide[SATU_PATH_BYTES], wide_like[SATU_PATH_BYTES];
  *handle = SATU_NO_HANDLE;
  const int cause = satu_wide_path(path, wide);
  if (cause != 0) return cause;
  _Alignas(8) uint8_t rights[4096];
  DWORD needed;
  const bool has_rights = satu_wide_path(like, wide_like) == 0 &&
                          GetFileSecurityW(wide_like, DACL_SECURITY_INFORMATION, rights, sizeof rights, &needed);
  SECURITY_ATTRIBUTES security = {.nLength = sizeof security, .lpSecurityDescriptor = has_rights ? rights : NULL};
  for (;;) {
    *handle = (satu_handle)CreateFileW(wide, GENERIC_WRITE | DELETE, FILE_SHARE_READ, &security, CREATE_NEW,
                                       FILE_ATTRIBUTE_NORMAL, NULL);
    if (*handle != SATU_NO_HANDLE) return 0;
    if (GetLastError() != ERROR_FILE_EXISTS) return satu_last_errno();
    if (DeleteFileW(wide) || GetLastError() == ERROR_FILE_NOT_FOUND) continue;
    if (GetLastError() != ERROR_SHARING_VIOLATION) return satu_last_errno();
    Sleep(FS_RETRY_MS);
  }
}

int satu_fs_write(satu_handle handle, const void *data, size_t size, size_t *written) {
  DWORD count = 0;
  const BOOL done = WriteFile((HANDLE)handle, data, (DWORD)size, &count, NULL);
  *written = count;
  return fs_result(done);
}

int satu_fs_flush(satu_handle handle) { return fs_result(FlushFileBuffers((HANDLE)handle)); }

// The open file is renamed, so that no other writer can take its name first. NTFS since Windows 10 can replace a file
// that somebody has open. Other file systems know only the older call, which cannot.
static int fs_rename(HANDLE handle, const wchar_t *target) {
  enum { RENAME_EX = 22, REPLACE_IF_EXISTS = 1, POSIX_SEMANTICS = 2 }; // Not in every version of the headers.
  union {
    FILE_RENAME_INFO request;
    DWORD flags;
    uint8_t room[sizeof(FILE_RENAME_INFO) + SATU_PATH_BYTES * sizeof(wchar_t)];
  } given = {.room = {0}};
  given.request.FileNameLength = (DWORD)(wcslen(target) * sizeof *target);
  memcpy(given.room + offsetof(FILE_RENAME_INFO, FileName), target, given.request.FileNameLength);
  given.flags = REPLACE_IF_EXISTS | POSIX_SEMANTICS;
  if (SetFileInformationByHandle(handle, (FILE_INFO_BY_HANDLE_CLASS)RENAME_EX, &given, sizeof given)) return 0;
  given.flags = REPLACE_IF_EXISTS;
  return fs_result(SetFileInformationByHandle(handle, FileRenameInfo, &given, sizeof given));
}

int satu_fs_commit(satu_handle handle, const char *path, const char *target) {
  wchar_t wide[SATU_PATH_BYTES];
  int cause = satu_wide_path(target, wide);
  if (cause == 0) cause = fs_rename((HANDLE)handle, wide);
  for (int retries = 0; (cause == EACCES || cause == EBUSY) && retries < FS_MOST_RETRIES; retries++) {
    Sleep(FS_RETRY_MS);
    cause = fs_rename((HANDLE)handle, wide);
  }
  if (cause == 0)
    satu_fs_close(handle);
  else
    satu_fs_abandon(handle, path);
  return cause;
}

void satu_fs_abandon(satu_handle handle, const char *path) {
  FILE_DISPOSITION_INFO delete_on_close = {TRUE};
  SetFileInformationByHandle((HANDLE)handle, FileDispositionInfo, &delete_on_close, sizeof delete_on_close);
  satu_fs_close(handle);
}
#endif
