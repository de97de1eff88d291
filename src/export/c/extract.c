// Copies out of the sources what a set of names needs.
#include "export/c/index.h"

static bool extract_declares(const satu_c_index *index, int item, satu_string name) {
  for (const satu_c_name *entry = NULL; (entry = satu_c_find(index, name, entry));)
    if (entry->item == item) return true;
  return false;
}

static void extract_use_item(satu_c_index *index, int number);

static void extract_reach_file(satu_c_index *index, int file) {
  if (index->files[file].reached) return;
  index->files[file].reached = true;
  for (int i = 0; i < index->item_count; i++) {
    const satu_c_item *item = &index->items[i];
    if (item->file == file && item->kind == SATU_C_INCLUDE) extract_reach_file(index, item->included);
    if (item->file == file && item->kind == SATU_C_DIRECTIVE) extract_use_item(index, i);
  }
}

static bool extract_opens_condition(const satu_c_item *item) {
  return item->kind == SATU_C_CONDITION && strncmp(item->text.data, "#if", 3) == 0;
}

static void extract_use_item(satu_c_index *index, int number) {
  satu_c_item *item = &index->items[number];
  if (item->used) return;
  item->used = true;
  extract_reach_file(index, item->file);
  if (item->condition != SATU_NONE) extract_use_item(index, item->condition);
  for (int i = number + 1; extract_opens_condition(item) && i < index->item_count; i++) {
    const satu_c_item *later = &index->items[i];
    if (later->condition == number && later->kind == SATU_C_CONDITION && !extract_opens_condition(later))
      extract_use_item(index, i);
  }
  satu_string text = item->text;
  for (satu_string token; item->kind != SATU_C_DIRECTIVE && (token = satu_c_next(&text)).size > 0;)
    if (satu_c_is_name(token) && (item->kind == SATU_C_TYPE || !extract_declares(index, number, token)))
      satu_c_use(index, token);
}

void satu_c_use(satu_c_index *index, satu_string name) {
  for (const satu_c_name *entry = NULL; (entry = satu_c_find(index, name, entry));)
    extract_use_item(index, entry->item);
}

// Whether another kind of item declares one of the names that this one does.
static bool extract_has_partner(const satu_c_index *index, int number, satu_c_item_kind kind) {
  satu_string text = index->items[number].text;
  text = satu_c_until(&text, "{=");
  for (satu_string token; (token = satu_c_next(&text)).size > 0;)
    if (extract_declares(index, number, token) && satu_c_find_kind(index, token, kind)) return true;
  return false;
}

// Directly, or through a macro.
static bool extract_is_static(const satu_c_index *index, satu_string text) {
  text = satu_c_until(&text, "{=;");
  for (satu_string token; (token = satu_c_next(&text)).size > 0;) {
    const satu_c_item *macro = satu_c_find_kind(index, token, SATU_C_MACRO);
    if (satu_c_is(token, "static")) return true;
    for (satu_string body = macro ? macro->text : (satu_string){"", 0}; body.size > 0;)
      if (satu_c_is(satu_c_next(&body), "static")) return true;
  }
  return false;
}

// The table of operators declares their `run` functions, and is left behind.
static void extract_print_prototypes(const satu_c_index *index, FILE *out) {
  for (int i = index->header_item_count; i < index->item_count; i++) {
    const satu_c_item *item = &index->items[i];
    if (!item->used || item->kind != SATU_C_DEFINITION || extract_is_static(index, item->text)) continue;
    satu_string text = item->text;
    const satu_string head = satu_c_until(&text, "{=");
    if (satu_c_accept(&text, "{") && item->condition == SATU_NONE && !extract_has_partner(index, i, SATU_C_PROTOTYPE))
      (void)fprintf(out, "static %.*s;\n", (int)head.size, head.data);
  }
}

void satu_c_print_used(const satu_c_index *index, FILE *out) {
  for (int i = 0, file = SATU_NONE; i < index->item_count; i++) {
    const satu_c_item *item = &index->items[i];
    if (i == index->header_item_count) extract_print_prototypes(index, out);
    if (!item->used) continue;
    if (item->file != file) (void)fprintf(out, "\n// ---- %s ----\n\n", index->sources[file = item->file].path);
    satu_string text = item->text;
    const bool linked = item->kind == SATU_C_DEFINITION ||
                        (item->kind == SATU_C_PROTOTYPE && extract_has_partner(index, i, SATU_C_DEFINITION));
    const bool made_static = linked && !extract_is_static(index, text);
    if (made_static && (satu_c_accept(&text, "extern") || satu_c_accept(&text, "SATU_API")))
      text = (satu_string){text.data + 1, text.size - 1};
    (void)fprintf(out, "%.*s%s%.*s\n%s", (int)item->comment.size, item->comment.size ? item->comment.data : "",
                  made_static ? "static " : "", (int)text.size, text.data,
                  memchr(text.data, '\n', text.size) ? "\n" : "");
  }
}
