#include "files/locate.h"

#include "files/foreign.h"
#include "files/package/members.h"
#include "files/safetensors/checkpoint.h"
#include "os/folder.h"
#include "os/path.h"

static bool locate_exists(satu_region *region, const char *folder, const char *name) {
  const char *path = satu_join_path(region, folder, name);
  return path && satu_look_at_path(path).exists;
}

// Counts the names that match, and gives the last.
static size_t locate_count(const char **names, size_t count, const char *pattern, const char **last) {
  size_t matches = 0;
  for (size_t i = 0; i < count; i++) {
    if (names[i][0] == '.' || !satu_name_matches(names[i], pattern)) continue;
    *last = names[i];
    matches++;
  }
  return matches;
}

// *name stays NULL unless the folder plainly holds one language model.
static satu_status locate_in_folder(satu_region *region, const char *folder, const char **name, satu_error *err) {
  const char **names, *any = NULL, *gguf = NULL;
  size_t count;
  SATU_TRY(satu_list_folder(region, folder, &names, &count, err));
  const bool configured = locate_exists(region, folder, SATU_CHECKPOINT_CONFIG);
  const size_t ggufs = locate_count(names, count, "*.gguf", &gguf),
               parts = locate_count(names, count, "*-of-?????.gguf", &any);
  const size_t others = locate_count(names, count, "*.tflite", &any) + locate_count(names, count, "*.circle", &any) +
                        locate_count(names, count, "*.onnx", &any);
  if (configured && locate_count(names, count, "*.safetensors", &any) > 0)
    *name = SATU_CHECKPOINT_CONFIG;
  else if (others == 0 && ggufs - parts + locate_count(names, count, "*-00001-of-?????.gguf", &gguf) == 1)
    *name = gguf;
  else if (configured && others + ggufs == 0 && satu_refuse_foreign_members(names, count, NULL) == SATU_OK)
    *name = SATU_CHECKPOINT_CONFIG; // It can tell whether the weights are worth fetching.
  return SATU_OK;
}

satu_status satu_locate_model(satu_region *region, const char *path, satu_model_location *location, satu_error *err) {
  const char *name = satu_last_name(path);
  *location = (satu_model_location){.folder = path};
  if (satu_is_folder(path)) {
    name = NULL;
    if (!locate_exists(region, path, SATU_MANIFEST_PATH)) SATU_TRY(locate_in_folder(region, path, &name, err));
    if (!name) return SATU_OK;
    location->file = satu_join_path(region, path, name);
  } else {
    location->folder = name == path ? "." : satu_region_text(region, path, (size_t)(name - path));
    if (!location->folder) return satu_no_memory(err);
    const bool shard = satu_name_matches(name, "model*.safetensors") && satu_look_at_path(path).exists &&
                       locate_exists(region, location->folder, SATU_CHECKPOINT_CONFIG);
    if (shard) name = SATU_CHECKPOINT_CONFIG;
    location->file = shard ? satu_join_path(region, location->folder, name) : path;
  }
  location->checkpoint = strcmp(name, SATU_CHECKPOINT_CONFIG) == 0;
  return location->file ? SATU_OK : satu_no_memory(err);
}
