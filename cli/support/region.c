#include "support/region.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct cli_block {
  struct cli_block *older;
  max_align_t data[];
};

void *cli_region_take(cli_region *region, size_t count, size_t size) {
  if (size > 0 && count > (region->limit ? region->limit : SIZE_MAX / 2) / size) return NULL;
  struct cli_block *block = calloc(1, sizeof *block + count * size);
  if (!block) return NULL;
  block->older = region->newest;
  region->newest = block;
  return block->data;
}

void *cli_region_copy(cli_region *region, const void *data, size_t bytes) {
  void *copy = cli_region_take(region, bytes, 1);
  return copy && bytes > 0 ? memcpy(copy, data, bytes) : copy;
}

char *cli_region_text(cli_region *region, const char *text, size_t length) {
  char *copy = cli_region_take(region, length + 1, 1);
  return copy && length > 0 ? memcpy(copy, text, length) : copy;
}

// Capacities are powers of two, so the count tells when the array is full.
void *cli_region_grow(cli_region *region, void *items, size_t count, size_t size) {
  if ((count & (count - 1)) != 0) return items;
  void *larger = cli_region_take(region, count > 0 ? 2 * count : 1, size);
  return larger && count > 0 ? memcpy(larger, items, count * size) : larger;
}

void cli_region_free(cli_region *region) {
  for (struct cli_block *block; (block = region->newest); free(block)) region->newest = block->older;
}
