#include "memory/sharing.h"

satu_storage *satu_storage_root(satu_storage *storage, size_t *offset) {
  for (*offset = 0; storage->parent; storage = storage->parent) *offset += storage->buffer.offset;
  return storage;
}

static void storage_put_inside(satu_storage *child, satu_storage *root, size_t offset) {
  child->parent = root;
  child->buffer.offset = offset;
  root->buffer.last = (satu_step_time)satu_max(root->buffer.last, child->buffer.last);
}

bool satu_storage_alias(satu_storage *view, satu_storage *source, size_t offset) {
  size_t start;
  satu_storage *root = satu_storage_root(source, &start);
  if (!view->pinned)
    storage_put_inside(view, root, start + offset);
  else if (!root->pinned && root->buffer.bytes == view->buffer.bytes)
    storage_put_inside(root, view, 0); // The source is made in the view's place to begin with.
  else
    return false;
  return true;
}

bool satu_storage_overwrite(satu_storage *output, satu_storage *input) {
  size_t start;
  satu_storage *root = satu_storage_root(input, &start);
  if (output->pinned || root->pinned) return false;
  if (root->buffer.last != output->buffer.first || root->buffer.bytes != output->buffer.bytes) return false;
  storage_put_inside(output, root, 0);
  return true;
}

satu_buffer *satu_storage_roots(satu_buffer *list, size_t *count) {
  *count = 0;
  for (satu_buffer **link = &list; *link;) {
    const satu_storage *storage = (const satu_storage *)*link;
    const bool needs_place = !storage->pinned && !storage->parent;
    *count += needs_place;
    if (needs_place)
      link = &(*link)->next;
    else
      *link = (*link)->next;
  }
  return list;
}
