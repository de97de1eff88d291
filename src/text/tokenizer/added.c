// Finding added tokens in a text.
#include <stdlib.h>

#include "text/tokenizer/encoding.h"

static int added_compare(const void *a, const void *b) {
  const satu_added_token *x = a, *y = b;
  const int order = memcmp(x->text.data, y->text.data, satu_min_size(x->text.size, y->text.size));
  if (order != 0) return order;
  return x->text.size != y->text.size ? (x->text.size > y->text.size ? 1 : -1) : x->id - y->id;
}

void satu_sort_added(satu_added_tokens *list) {
  if (list->count > 0) qsort(list->tokens, list->count, sizeof *list->tokens, added_compare);
  size_t kept = 0;
  for (size_t i = 0; i < list->count; i++) {
    if (kept > 0 && satu_string_equal(list->tokens[kept - 1].text, list->tokens[i].text)) kept--;
    list->tokens[kept++] = list->tokens[i];
    list->begins[(uint8_t)list->tokens[i].text.data[0]] = true;
  }
  list->count = kept;
}

// The first token of the range whose byte at `depth` is at least `byte`. All of them are longer than `depth`.
static size_t added_lower_bound(const satu_added_token *tokens, size_t low, size_t high, size_t depth, int byte) {
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    if ((uint8_t)tokens[middle].text.data[depth] < byte)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

const satu_added_token *satu_match_added(const satu_added_tokens *list, satu_string text, size_t at,
                                         satu_added_filter *accept, const void *context) {
  if (!list->begins[(uint8_t)text.data[at]]) return NULL;
  const satu_added_token *longest = NULL;
  for (size_t low = 0, high = list->count, depth = 0; low < high && at + depth < text.size; depth++) {
    const int byte = (uint8_t)text.data[at + depth];
    low = added_lower_bound(list->tokens, low, high, depth, byte);
    high = added_lower_bound(list->tokens, low, high, depth, byte + 1);
    if (low == high || list->tokens[low].text.size > depth + 1) continue;
    if (accept(context, &list->tokens[low], text.data + at)) longest = &list->tokens[low];
    low++;
  }
  return longest;
}
