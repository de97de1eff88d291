// Finds a plug-in's library and checks what it exports.
#include <stdio.h>
#include <stdlib.h>

#include "backends/plugin/plugin.h"
#include "base/options.h"
#include "os/library.h"
#include "os/path.h"

satu_status satu_plugin_copy(const satu_plugin *given, satu_plugin *copy, satu_error *err) {
  if (!given || given->size < offsetof(satu_plugin, claims))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "a plug-in's `size` must be sizeof(satu_plugin)");
  if (given->version != SATU_PLUGIN_VERSION)
    return satu_fail(err, SATU_UNSUPPORTED, "the plug-in is built for version %d of backend.h, but satu has version %d",
                     given->version, SATU_PLUGIN_VERSION);
  SATU_TRY(satu_copy_options(copy, sizeof *copy, given, err));
  if (copy->name && copy->refuses && copy->bind && copy->run) return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT, "a plug-in needs a name, `refuses`, `bind` and `run`");
}

#define LOAD_UNKNOWN "unknown backend \"%.100s\": the choices are cpu, reference, micro"

#ifdef SATU_CORE_ONLY

satu_status satu_plugin_load(const char *name, satu_plugin *plugin, satu_error *err) {
  return satu_fail(err, SATU_INVALID_ARGUMENT, LOAD_UNKNOWN "; this build (SATU_CORE_ONLY) loads no plug-ins", name);
}

#else

static bool load_look_in(satu_string folder, const char *below, const char *name, char path[SATU_PATH_BYTES]) {
  const int length =
      snprintf(path, SATU_PATH_BYTES, "%.*s%s/%s" SATU_LIBRARY_SUFFIX, (int)folder.size, folder.data, below, name);
  return folder.size > 0 && length < SATU_PATH_BYTES && satu_look_at_path(path).bytes > 0;
}

static bool load_find(const char *name, char path[SATU_PATH_BYTES]) {
  for (const char *list = getenv("SATU_PLUGIN_PATH"); list && *list;) {
    const size_t length = strcspn(list, SATU_LIST_SEPARATOR);
    if (load_look_in((satu_string){list, length}, "", name, path)) return true;
    list += length + (list[length] != '\0');
  }
  char home[SATU_PATH_BYTES];
  if (satu_library_home(home) && (load_look_in(satu_string_of(home), "/satu-plugins", name, path) ||
                                  load_look_in(satu_string_of(home), "/../lib/satu-plugins", name, path)))
    return true;
#ifdef SATU_PLUGIN_FOLDER
  return load_look_in(satu_string_of(SATU_PLUGIN_FOLDER), "", name, path);
#else
  return false;
#endif
}

static satu_status load_library(const char *path, satu_plugin *plugin, satu_error *err) {
  satu_library *library;
  SATU_TRY(satu_library_open(path, &library, err));
  const satu_plugin *(*entry)(void) = (const satu_plugin *(*)(void))satu_library_find(library, "satu_plugin_entry");
  if (entry) return satu_plugin_copy(entry(), plugin, err);
  satu_library_close(library);
  return satu_fail(err, SATU_UNSUPPORTED, "it does not export satu_plugin_entry");
}

satu_status satu_plugin_load(const char *name, satu_plugin *plugin, satu_error *err) {
  char found[SATU_PATH_BYTES];
  const char *path = strpbrk(name, SATU_SEPARATORS) ? name : found;
  if (path == found && !load_find(name, found))
    return satu_fail(err, SATU_INVALID_ARGUMENT,
                     LOAD_UNKNOWN " and plug-ins, and there is no %.100s.so in satu-plugins/ or $SATU_PLUGIN_PATH",
                     name, name);
  const satu_status status = load_library(path, plugin, err);
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, "plug-in %.500s: ", path);
}

#endif
