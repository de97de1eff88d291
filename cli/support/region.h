// Many allocations with one lifetime. Each call gives NULL when out of memory.
#ifndef SATU_CLI_SUPPORT_REGION_H
#define SATU_CLI_SUPPORT_REGION_H

#include <stddef.h>

// All zero is empty.
typedef struct {
  struct cli_block *newest;
  size_t limit; // The most bytes of one allocation, or 0 for any.
} cli_region;

void *cli_region_take(cli_region *region, size_t count, size_t size); // Zeroed.
#define CLI_TAKE(region, type, count) ((type *)cli_region_take(region, count, sizeof(type)))
void *cli_region_copy(cli_region *region, const void *data, size_t bytes);
char *cli_region_text(cli_region *region, const char *text, size_t length); // NUL-terminated.

// Returns `items`, or a larger copy, with room for one more than `count`. The array must have come from this function.
void *cli_region_grow(cli_region *region, void *items, size_t count, size_t size);

void cli_region_free(cli_region *region); // It is then empty.

#endif
