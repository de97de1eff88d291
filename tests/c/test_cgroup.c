// CPU quotas, read from trees that stand in for /proc and /sys.
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "os/posix/cgroup.h"
#include "support.h"

#define V2_MOUNT "25 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 25 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1_MOUNTS(top)                                                     \
  "31 25 0:27 " top " /cg/cpuset rw - cgroup cgroup rw,cpuset\n"           \
  "32 25 0:28 " top " /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n" \
  "33 25 0:29 / /cg/unified rw - cgroup2 cgroup2 rw\n"

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  return remove(path);
}

// `files` is a path and its content, and so on until NULL.
static int cores_with(const char *groups, const char *mounts, const char *const *files) {
  char root[] = "/tmp/satu-cgroup-XXXXXX", path[PATH_MAX];
  assert_non_null(mkdtemp(root));
  const char *const own[] = {"proc/self/cgroup", groups, "proc/self/mountinfo", mounts, NULL};
  for (int list = 0; list < 2; list++)
    for (const char *const *entry = list ? files : own; entry[0] && entry[1]; entry += 2) {
      (void)snprintf(path, sizeof path, "%s/%s", root, entry[0]);
      for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
      }
      FILE *file = fopen(path, "w");
      assert_true(file && fputs(entry[1], file) >= 0 && fclose(file) == 0);
    }
  const int cores = satu_cgroup_cores(root);
  assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
  return cores;
}
#define CORES(groups, mounts, ...) cores_with(groups, mounts, (const char *const[]){__VA_ARGS__, NULL})

static void a_quota_is_rounded_up_to_whole_cores(void **state) {
  assert_int_equal(CORES("0::/\n", V2_MOUNT, "cg/cpu.max", "200000 100000\n"), 2);
  assert_int_equal(CORES("0::/\n", V2_MOUNT, "cg/cpu.max", "125000 50000\n"), 3);
  assert_int_equal(CORES("0::/\n", V2_MOUNT, "cg/cpu.max", "1000 100000\n"), 1);
}

static void the_least_of_nested_groups_counts(void **state) {
  assert_int_equal(CORES("0::/pods/a:b/c\n", V2_MOUNT, "cg/pods/cpu.max", "800000 100000\n", "cg/pods/a:b/cpu.max",
                         "300000 100000\n", "cg/pods/a:b/c/cpu.max", "max 100000\n", "cg/pods/other/cpu.max",
                         "100000 100000\n", "cpu.max", "100000 100000\n"),
                   3);
  assert_int_equal(CORES("5:cpuset:/other\n4:cpu,cpuacct:/a/b\n0::/\n", V1_MOUNTS("/"),
                         "cg/cpu,cpuacct/a/cpu.cfs_quota_us", "400000\n", "cg/cpu,cpuacct/a/cpu.cfs_period_us",
                         "100000\n", "cg/cpu,cpuacct/a/b/cpu.cfs_quota_us", "-1\n",
                         "cg/cpu,cpuacct/a/b/cpu.cfs_period_us", "100000\n"),
                   4);
}

static void a_container_sees_its_own_group_at_the_mount_point(void **state) {
  const char *const files[] = {"cg/cpu,cpuacct/cpu.cfs_quota_us", "150000\n", "cg/cpu,cpuacct/cpu.cfs_period_us",
                               "100000\n", NULL};
  assert_int_equal(cores_with("4:cpu,cpuacct:/docker/1f\n", V1_MOUNTS("/docker/1f"), files), 2);
  assert_int_equal(cores_with("4:cpu,cpuacct:/a\\x2db c/job\n", V1_MOUNTS("/a\\134x2db\\040c"), files), 2);
  assert_int_equal(cores_with("4:cpu,cpuacct:/docker/1f0\n", V1_MOUNTS("/docker/1f"), files), INT_MAX);
}

static void what_cannot_be_read_is_no_limit(void **state) {
  static const char *const limits[] = {"max 100000\n", "", "100000\n", "100000 0\n", "9223372036854775807 1\n"};
  for (size_t i = 0; i < sizeof limits / sizeof *limits; i++)
    assert_int_equal(CORES("0::/\n", V2_MOUNT, "cg/cpu.max", limits[i]), INT_MAX);
  assert_int_equal(CORES(NULL, NULL, "cg/cpu.max", "1 1\n"), INT_MAX);
  assert_int_equal(CORES("0::/\n", NULL, "cg/cpu.max", "1 1\n"), INT_MAX);
  assert_int_equal(CORES("\n0\n0:\n0::/\n", "\n - cgroup2 \n - cgroup", "cg/cpu.max", "1 1\n"), INT_MAX);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_quota_is_rounded_up_to_whole_cores),
      cmocka_unit_test(the_least_of_nested_groups_counts),
      cmocka_unit_test(a_container_sees_its_own_group_at_the_mount_point),
      cmocka_unit_test(what_cannot_be_read_is_no_limit),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
