// A zip archive of models without a manifest, as MediaPipe's .task files are. It may hold further ones.
#ifndef SATU_FILES_PACKAGE_BUNDLE_H
#define SATU_FILES_PACKAGE_BUNDLE_H

#include "files/package/members.h"
#include "files/package/package.h"

// An archive inside a bundle, which holds the bytes of its models.
typedef struct satu_inner_bundle {
  satu_package_files files;
  struct satu_inner_bundle *next;
} satu_inner_bundle;

// Gives `package` the models in an archive, which may be none. Close `inner` even on failure, and before `files`.
satu_status satu_read_bundle(satu_package_files *files, satu_package *package, satu_inner_bundle **inner,
                             satu_error *err);
void satu_close_inner_bundles(satu_inner_bundle *inner);

#endif
