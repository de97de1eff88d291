// /proc/self/cgroup names the process's group in each hierarchy, and /proc/self/mountinfo tells where that is mounted.
// Version 1 has a hierarchy for the "cpu" controller, version 2 has one for all, and a system may have both.
#include "os/posix/cgroup.h"

#include "os/platform.h"

#ifdef SATU_ON_POSIX
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"

typedef enum { CGROUP_V1, CGROUP_V2 } cgroup_version;

static FILE *cgroup_open(const char *folder, const char *name) {
  char path[PATH_MAX];
  return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

// The two numbers that a file starts with. One that is absent or a word is 0.
typedef struct {
  int64_t first, second;
} cgroup_numbers;

static cgroup_numbers cgroup_read(const char *folder, const char *name) {
  char text[64], *end;
  FILE *file = cgroup_open(folder, name);
  cgroup_numbers numbers = {0};
  if (file && fgets(text, sizeof text, file)) {
    numbers.first = strtoll(text, &end, 10);
    numbers.second = strtoll(end, NULL, 10);
  }
  if (file) (void)fclose(file);
  return numbers;
}

// A group may run for `quota` microseconds in each `period`. No limit is written "max" or -1.
static int cgroup_own_cores(const char *folder, cgroup_version version) {
  const cgroup_numbers limit = cgroup_read(folder, version == CGROUP_V2 ? "cpu.max" : "cpu.cfs_quota_us");
  const int64_t quota = limit.first;
  if (quota <= 0) return INT_MAX;
  const int64_t period = version == CGROUP_V2 ? limit.second : cgroup_read(folder, "cpu.cfs_period_us").first;
  return period > 0 ? (int)satu_min((quota - 1) / period + 1, INT_MAX) : INT_MAX;
}

// The least among the group `below` the mount point and its parents up to that point.
static int cgroup_nested_cores(const char *root, const char *point, const char *below, cgroup_version version) {
  char folder[PATH_MAX];
  if (snprintf(folder, sizeof folder, "%s%s%s", root, point, below) >= PATH_MAX) return INT_MAX;
  for (int cores = INT_MAX;;) {
    cores = (int)satu_min(cores, cgroup_own_cores(folder, version));
    char *slash = strrchr(folder + strlen(root) + strlen(point), '/');
    if (!slash) return cores;
    *slash = '\0';
  }
}

static bool cgroup_lists_cpu(char *list) {
  for (const char *item; (item = strsep(&list, ",\n"));)
    if (strcmp(item, "cpu") == 0) return true;
  return false;
}

// mountinfo writes a space or a backslash in a path as a backslash and three octal digits.
static void cgroup_unescape(char *path) {
  for (; (path = strchr(path, '\\')) && strspn(path + 1, "01234567") >= 3; path++) {
    *path = (char)((path[1] - '0') << 6 | (path[2] - '0') << 3 | (path[3] - '0'));
    memmove(path + 1, path + 4, strlen(path + 4) + 1);
  }
}

// A line reads "ID PARENT DEVICE TOP POINT OPTIONS... - TYPE SOURCE CONTROLLERS". A container may see only a part of
// the hierarchy: TOP is the group that lies at the mount point.
static int cgroup_mount_cores(const char *root, char *line, char *const groups[]) {
  char *tail = strstr(line, " - cgroup");
  if (!tail) return INT_MAX;
  const cgroup_version version = strncmp(tail, " - cgroup2 ", strlen(" - cgroup2 ")) == 0 ? CGROUP_V2 : CGROUP_V1;
  const char *group = groups[version];
  if (!group || (version == CGROUP_V1 && !cgroup_lists_cpu(strrchr(tail, ' ') + 1))) return INT_MAX;
  for (int i = 0; i < 3; i++) strsep(&line, " ");
  char *top = strsep(&line, " "), *point = strsep(&line, " ");
  if (!top || !point) return INT_MAX;
  cgroup_unescape(top);
  cgroup_unescape(point);
  const size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
  if (strncmp(group, top, length) != 0 || (group[length] != '/' && group[length] != '\0')) return INT_MAX;
  return cgroup_nested_cores(root, point, group + length, version);
}

// A line reads "ID:CONTROLLERS:GROUP", with no controllers for version 2.
static void cgroup_note_group(char *line, char *groups[]) {
  strsep(&line, ":");
  char *controllers = strsep(&line, ":");
  if (!controllers || !line) return;
  const cgroup_version version = controllers[0] ? CGROUP_V1 : CGROUP_V2;
  if (!groups[version] && (version == CGROUP_V2 || cgroup_lists_cpu(controllers)))
    groups[version] = strndup(line, strcspn(line, "\n"));
}

int satu_cgroup_cores(const char *root) {
  char *groups[] = {[CGROUP_V1] = NULL, [CGROUP_V2] = NULL}, *line = NULL;
  size_t size = 0;
  int cores = INT_MAX;
  FILE *file = cgroup_open(root, "proc/self/cgroup");
  if (!file) return cores;
  while (getline(&line, &size, file) > 0) cgroup_note_group(line, groups);
  (void)fclose(file);
  file = cgroup_open(root, "proc/self/mountinfo");
  while (file && getline(&line, &size, file) > 0) cores = (int)satu_min(cores, cgroup_mount_cores(root, line, groups));
  if (file) (void)fclose(file);
  free(line);
  free(groups[CGROUP_V1]);
  free(groups[CGROUP_V2]);
  return cores;
}
#endif
