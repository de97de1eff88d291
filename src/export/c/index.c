#include "export/c/index.h"

enum { INDEX_MAX_ARGUMENTS = 16, INDEX_MAX_CONDITIONS = 16 };

typedef struct {
  satu_c_index *index;
  int file, condition;
} index_reader;

static satu_c_name *const *index_bucket(const satu_c_index *index, satu_string name) {
  size_t hash = 0;
  for (size_t i = 0; i < name.size; i++) hash = hash * 31 + (uint8_t)name.data[i];
  return &index->buckets[hash % SATU_COUNT(index->buckets)];
}

const satu_c_name *satu_c_find(const satu_c_index *index, satu_string name, const satu_c_name *after) {
  const satu_c_name *entry = after ? after->next : *index_bucket(index, name);
  while (entry && !satu_string_equal(entry->name, name)) entry = entry->next;
  return entry;
}

const satu_c_item *satu_c_find_kind(const satu_c_index *index, satu_string name, satu_c_item_kind kind) {
  for (const satu_c_name *entry = NULL; (entry = satu_c_find(index, name, entry));)
    if (index->items[entry->item].kind == kind) return &index->items[entry->item];
  return NULL;
}

static bool index_add_item(const index_reader *r, satu_c_item item) {
  satu_c_index *index = r->index;
  satu_c_item *items = satu_region_grow(&index->region, index->items, (size_t)index->item_count, sizeof item);
  index->out_of_memory |= !items;
  if (!items) return false;
  item.file = r->file;
  item.condition = r->condition;
  index->items = items;
  items[index->item_count++] = item;
  return true;
}

// The latest item declares it.
static void index_add_name(satu_c_index *index, satu_string name) {
  if (!satu_c_is_name(name)) return;
  satu_c_name *entry = SATU_TAKE(&index->region, satu_c_name, 1), **bucket = (satu_c_name **)index_bucket(index, name);
  index->out_of_memory |= !entry;
  if (!entry) return;
  *entry = (satu_c_name){.next = *bucket, .name = name, .item = index->item_count - 1};
  *bucket = entry;
}

// A declarator's name is the last one before its brackets, its value, or the next declarator.
static void index_add_declared_names(satu_c_index *index, satu_string text) {
  satu_string last = {0}, before = {0};
  bool named = false;
  for (satu_string token; (token = satu_c_next(&text)).size > 0;) {
    const char c = token.data[0];
    if (satu_c_is_name(token)) {
      const bool attribute = satu_c_is(token, "__attribute__") || satu_c_is(token, "_Alignas");
      if (attribute && satu_c_accept(&text, "(")) satu_c_until(&text, ")");
      if (attribute) continue;
      before = last;
      last = token;
    } else if (c == '{') {
      satu_string body = satu_c_until(&text, "}");
      const bool constants = satu_c_is(last, "enum") || satu_c_is(before, "enum");
      if (satu_c_is(before, "struct") || satu_c_is(before, "union")) index_add_name(index, last);
      for (; constants && body.size > 0; satu_c_next(&body))
        index_add_name(index, satu_c_peek(satu_c_until(&body, ",")));
      last = (satu_string){0};
    } else if (strchr("([=,;", c)) {
      if (c == '(' && !named && satu_c_accept(&text, "*")) last = satu_c_peek(text);
      if (!named) index_add_name(index, last);
      named = c != ',';
      if (c == '(' || c == '[' || c == '=') satu_c_until(&text, c == '=' ? ",;" : ")]");
    }
  }
}

static void index_read_text(index_reader *r, satu_string text);

// Writes the body of a macro with its arguments in place, or with no `out` only measures it.
static size_t index_substitute(satu_string body, const satu_string *names, const satu_string *values, int count,
                               char *out) {
  size_t size = 0;
  for (bool pasting = false;;) {
    const char *gap = body.data;
    satu_string token = satu_c_next(&body);
    if (token.size == 0) return size;
    const bool paste = token.data[0] == '#';
    for (; gap < token.data && !paste && !pasting; gap++) {
      const bool dropped = *gap == '\\' || (*gap == ' ' && gap[strspn(gap, " ")] == '\\');
      if (out && !dropped) out[size] = *gap;
      size += !dropped;
    }
    pasting = paste;
    if (paste) continue;
    int i = 0;
    while (i < count && !satu_string_equal(token, names[i])) i++;
    if (i < count) token = values[i];
    if (out) memcpy(out + size, token.data, token.size);
    size += token.size;
  }
}

// Reads the expansion, if `text` starts with the use of a macro that has parameters.
static bool index_expand(index_reader *r, satu_string *text) {
  satu_string call = *text;
  const satu_c_item *macro = satu_c_find_kind(r->index, satu_c_next(&call), SATU_C_MACRO);
  if (!macro || !satu_c_accept(&call, "(")) return false;
  satu_string body = macro->text, names[INDEX_MAX_ARGUMENTS], values[INDEX_MAX_ARGUMENTS];
  for (int i = 0; i < 3; i++) satu_c_next(&body);
  if (body.size == 0 || body.data[0] != '(') return false;
  int count = 0;
  for (; count < INDEX_MAX_ARGUMENTS && !satu_c_is(satu_c_next(&body), ")"); count++, satu_c_next(&call)) {
    names[count] = satu_c_until(&body, ",)");
    const bool rest = satu_c_is(names[count], "...");
    if (rest) names[count] = satu_string_of("__VA_ARGS__");
    values[count] = satu_c_until(&call, rest ? ")" : ",)");
  }
  *text = call;
  const size_t size = index_substitute(body, names, values, count, NULL);
  char *expansion = satu_region_take(&r->index->region, size + 1, 1);
  r->index->out_of_memory |= !expansion;
  if (expansion) index_read_text(r, (satu_string){expansion, index_substitute(body, names, values, count, expansion)});
  return true;
}

static void index_read_declaration(index_reader *r, satu_string *text, satu_string comment) {
  const satu_string first = satu_c_peek(*text), head = satu_c_until(text, ";{=");
  const bool function = satu_c_is(satu_c_peek(*text), "{") && head.size > 0 && head.data[head.size - 1] == ')';
  satu_c_item item = {.kind = satu_c_is(satu_c_peek(*text), ";") ? SATU_C_PROTOTYPE : SATU_C_DEFINITION,
                      .comment = comment};
  if (function) satu_c_next(text);
  satu_c_until(text, function ? "}" : ";");
  satu_c_next(text);
  item.text = (satu_string){first.data, (size_t)(text->data - first.data)};
  const bool tagged = satu_c_is(first, "enum") || satu_c_is(first, "struct") || satu_c_is(first, "union");
  if (satu_c_is(first, "typedef") || (tagged && !function)) item.kind = SATU_C_TYPE;
  if (head.size > 0 && !satu_c_is(first, "_Static_assert") && index_add_item(r, item))
    index_add_declared_names(r->index, function ? head : item.text);
}

static void index_read_file(satu_c_index *index, int file, int condition);

static void index_read_include(index_reader *r, satu_string quoted) {
  const satu_string path = {quoted.data + 1, quoted.size - 2};
  for (int file = 0; r->index->sources[file].path; file++) {
    if (!satu_c_is(path, r->index->sources[file].path)) continue;
    index_read_file(r->index, file, r->condition);
    index_add_item(r, (satu_c_item){.kind = SATU_C_INCLUDE, .included = file});
  }
}

static void index_read_directive(index_reader *r, satu_string line, satu_string comment) {
  satu_c_item item = {.kind = SATU_C_CONDITION, .text = {line.data, line.size - (line.data[line.size - 1] == '\n')}};
  satu_c_next(&line);
  const satu_string word = satu_c_next(&line), operand = satu_c_next(&line);
  if (satu_c_is(word, "undef")) return;
  if (satu_c_is(word, "include") && operand.size > 2 && operand.data[0] == '"') {
    index_read_include(r, operand);
    return;
  }
  if (satu_c_is(word, "define")) item = (satu_c_item){.kind = SATU_C_MACRO, .comment = comment, .text = item.text};
  if (satu_c_is(word, "include") || satu_c_is(word, "pragma") || satu_c_is(word, "error")) item.kind = SATU_C_DIRECTIVE;
  if (!index_add_item(r, item)) return;
  if (item.kind == SATU_C_MACRO) index_add_name(r->index, operand);
  if (strncmp(word.data, "if", 2) == 0) r->condition = r->index->item_count - 1;
  if (satu_c_is(word, "endif") && r->condition != SATU_NONE) r->condition = r->index->items[r->condition].condition;
}

// The whole lines of comment just above a token.
static satu_string index_comment_above(const char *from, const char *token) {
  const char *start = token;
  for (const char *line = token; line > from && line[-1] == '\n' && line == start;) {
    for (line--; line > from && line[-1] != '\n';) line--;
    if (line > from && strncmp(line, "//", 2) == 0) start = line;
  }
  return (satu_string){start, (size_t)(token - start)};
}

static void index_read_text(index_reader *r, satu_string text) {
  for (satu_string token; (token = satu_c_peek(text)).size > 0 && !r->index->out_of_memory;) {
    const satu_string comment = index_comment_above(text.data, token.data);
    text = (satu_string){token.data, text.size - (size_t)(token.data - text.data)};
    if (token.data[0] == '#')
      index_read_directive(r, satu_c_line(&text), comment);
    else if (!index_expand(r, &text))
      index_read_declaration(r, &text, comment);
  }
}

// Drops include guards, and decides the conditionals that are about being hosted or C++: exported code is neither.
static satu_string index_decide_conditions(satu_string text, char *out) {
  enum { KEPT, TAKEN, SKIPPED } levels[INDEX_MAX_CONDITIONS] = {KEPT};
  size_t size = 0;
  for (int depth = 0; text.size > 0;) {
    const satu_string line = satu_c_line(&text);
    satu_string rest = line;
    const bool directive = satu_c_accept(&rest, "#");
    const satu_string word = directive ? satu_c_next(&rest) : (satu_string){"", 0}, name = satu_c_next(&rest);
    const bool opens = strncmp(word.data, "if", 2) == 0 && depth + 1 < INDEX_MAX_CONDITIONS;
    if (opens) levels[++depth] = KEPT;
    if (opens && (satu_c_is(name, "__STDC_HOSTED__") || satu_c_is(name, "__cplusplus"))) levels[depth] = SKIPPED;
    if (opens && name.size > 2 && memcmp(name.data + name.size - 2, "_H", 2) == 0) levels[depth] = TAKEN;
    const bool turns = satu_c_is(word, "else"), closes = satu_c_is(word, "endif") && depth > 0;
    if (turns && levels[depth] == SKIPPED) levels[depth] = TAKEN;
    bool kept = !(opens || turns || closes) || levels[depth] == KEPT;
    for (int i = 0; i <= depth; i++) kept &= levels[i] != SKIPPED;
    depth -= closes;
    if (kept) memcpy(out + size, line.data, line.size);
    if (kept) size += line.size;
  }
  return (satu_string){out, size};
}

static void index_read_file(satu_c_index *index, int file, int condition) {
  if (index->files[file].read) return;
  index->files[file].read = true;
  const satu_string text = satu_string_of(index->sources[file].text);
  char *decided = satu_region_take(&index->region, text.size + 1, 1);
  index->out_of_memory |= !decided;
  if (decided)
    index_read_text(&(index_reader){.index = index, .file = file, .condition = condition},
                    index_decide_conditions(text, decided));
}

satu_status satu_c_index_read(satu_c_index *index, const satu_c_source *sources, satu_error *err) {
  *index = (satu_c_index){.sources = sources};
  size_t count = 0;
  while (sources[count].path) count++;
  index->files = satu_region_take(&index->region, count, sizeof *index->files);
  if (!index->files) return satu_no_memory(err);
  static const char *const endings[] = {".h", ".c"};
  for (size_t pass = 0; pass < SATU_COUNT(endings); pass++) {
    index->header_item_count = index->item_count;
    for (size_t file = 0; file < count; file++)
      if (strcmp(strrchr(sources[file].path, '.'), endings[pass]) == 0) index_read_file(index, (int)file, SATU_NONE);
  }
  return index->out_of_memory ? satu_no_memory(err) : SATU_OK;
}
