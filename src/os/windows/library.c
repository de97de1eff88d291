#include "os/library.h"

#include "os/windows/win32.h"

#ifdef SATU_ON_WINDOWS
satu_status satu_library_open(const char *path, satu_library **library, satu_error *err) {
  wchar_t wide[SATU_PATH_BYTES];
  const int cause = satu_wide_path(path, wide);
  if (cause != 0) return satu_fail(err, SATU_UNSUPPORTED, "cannot load it: %s", strerror(cause));
  // What it needs in turn is looked for beside it and in the system's folders, never in the current one.
  *library =
      (satu_library *)LoadLibraryExW(wide, NULL, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  if (*library) return SATU_OK;
  const DWORD code = GetLastError();
  return satu_fail(err, SATU_UNSUPPORTED, "cannot load it: %s (Windows error %lu)",
                   code == ERROR_MOD_NOT_FOUND ? "it is missing, or a DLL that it needs" : "it is no DLL for x86-64",
                   code);
}

// A DLL's file cannot be deleted while it is loaded.
satu_status satu_library_open_memory(const void *data, size_t size, satu_library **library, satu_error *err) {
  return satu_fail(err, SATU_UNSUPPORTED, "on Windows native code is not loaded from an archive: unpack the package");
}

satu_library_fn *satu_library_find(satu_library *library, const char *name) {
  return (satu_library_fn *)GetProcAddress((HMODULE)library, name);
}

bool satu_library_home(char folder[SATU_PATH_BYTES]) {
  static const wchar_t inside = 0;
  const DWORD by_address = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  HMODULE self;
  wchar_t wide[SATU_PATH_BYTES];
  if (!GetModuleHandleExW(by_address, &inside, &self) || !GetModuleFileNameW(self, wide, SATU_PATH_BYTES)) return false;
  char *slash = satu_narrow_path(wide, folder) == 0 ? strrchr(folder, '/') : NULL;
  if (slash) *slash = 0;
  return slash != NULL;
}

void satu_library_close(satu_library *library) {
  if (library) FreeLibrary((HMODULE)library);
}
#endif
