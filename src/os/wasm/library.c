#include "os/library.h"

#ifdef SATU_ON_WASM
satu_status satu_library_open(const char *path, satu_library **library, satu_error *err) {
  return satu_fail(err, SATU_UNSUPPORTED, "WebAssembly cannot load native code");
}

satu_status satu_library_open_memory(const void *data, size_t size, satu_library **library, satu_error *err) {
  return satu_library_open("", library, err);
}

satu_library_fn *satu_library_find(satu_library *library, const char *name) { return NULL; }
bool satu_library_home(char folder[SATU_PATH_BYTES]) { return false; }
void satu_library_close(satu_library *library) {}
#endif
