// The limit that Linux's control groups put on the process's CPU time, as `docker --cpus` and Kubernetes set it.
#ifndef SATU_OS_POSIX_CGROUP_H
#define SATU_OS_POSIX_CGROUP_H

// The least quota of the process's group and of those above it, in cores and rounded up. INT_MAX if there is none, or
// none can be read. `root` goes before every path: it is empty except in tests.
int satu_cgroup_cores(const char *root);

#endif
