#include "files/companions.h"

#include "os/folder.h"
#include "os/path.h"

const satu_package_model *satu_find_companion(const satu_companions *companions, const char *name) {
  for (size_t i = 0; companions && i < companions->count; i++)
    if (strcmp(companions->files[i].path, name) == 0) return &companions->files[i];
  return NULL;
}

static bool companion_stays_inside(const char *name) {
  for (const char *part = name; *part; part += strspn(part, "/\\")) {
    const size_t size = strcspn(part, "/\\");
    if (size == 0 || (size == 2 && part[0] == '.' && part[1] == '.')) return false;
    part += size;
  }
  return *name != '\0';
}

static satu_status companion_read(satu_companions *c, const char *name, const char *path, satu_file_check *check,
                                  satu_error *err) {
  if (c->count == SATU_MAX_COMPANIONS)
    return satu_fail(err, SATU_UNSUPPORTED, "a model may consist of at most %d files", SATU_MAX_COMPANIONS);
  satu_file *file = SATU_TAKE(&c->region, satu_file, 1);
  satu_file **opened =
      file ? (satu_file **)satu_region_grow(&c->region, (void *)c->opened, c->count, sizeof(void *)) : NULL;
  satu_package_model *files = opened ? satu_region_grow(&c->region, c->files, c->count, sizeof *files) : NULL;
  const char *copy = satu_region_text(&c->region, name, strlen(name));
  if (!files || !copy) return satu_no_memory(err);
  c->opened = opened;
  c->files = files;
  satu_status status = satu_file_open(path, file, err);
  if (status == SATU_OK && check) status = check(file, err);
  if (status == SATU_OK) status = satu_file_read(file, err);
  if (status != SATU_OK) {
    satu_file_close(file);
    return status;
  }
  opened[c->count] = file;
  files[c->count++] = (satu_package_model){.path = copy, .data = file->data, .size = file->size, .pager = file->pager};
  return SATU_OK;
}

satu_status satu_add_companion(satu_companions *c, const char *name, satu_file_check *check, bool *found,
                               satu_error *err) {
  if (found) *found = true;
  if (satu_find_companion(c, name)) return SATU_OK;
  if (!companion_stays_inside(name))
    return satu_fail(err, SATU_INVALID_MODEL, "%.500s: the path leaves the model's folder", name);
  const char *path = c->folder ? satu_join_path(&c->region, c->folder, name) : NULL;
  if (c->folder && !path) return satu_no_memory(err);
  if (found && (!path || !satu_look_at_path(path).exists)) {
    *found = false;
    return SATU_OK;
  }
  if (!path) return satu_fail(err, SATU_INVALID_ARGUMENT, "it needs %.500s beside it, so open it by its path", name);
  const satu_status status = companion_read(c, name, path, check, err);
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, "%.500s: ", name);
}

void satu_close_companions(satu_companions *companions) {
  for (size_t i = 0; i < companions->count; i++) satu_file_close(companions->opened[i]);
  satu_region_free(&companions->region);
  *companions = (satu_companions){0};
}
