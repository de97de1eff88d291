#include "runtime/metadata/labels.h"

#include <stdlib.h>

#include "os/path.h"

#define labels_fail(err, ...) satu_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__)
#define LABELS_DIGITS "0123456789"
#define LABELS_BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { LABELS_MAX_GAPS = 1 << 16 }; // Keeps a few bytes from asking for a long table.

// ---- Reading ----

// Takes a line and its LF, CRLF or CR off `*rest`, and returns it without the blanks around it.
static const char *labels_take_line(char **rest) {
  char *line = *rest + strspn(*rest, " \t"), *end = line + strcspn(line, "\r\n");
  *rest = end + (*end != 0) + (end[0] == '\r' && end[1] == '\n');
  while (end > line && (end[-1] == ' ' || end[-1] == '\t')) end--;
  *end = 0;
  return line;
}

static satu_status labels_split(char *rest, satu_region *region, satu_labels *labels, satu_error *err) {
  const char **names = NULL;
  size_t count = 0;
  for (size_t line = 0; *rest; line++) {
    if (line == SATU_MAX_LABELS) return labels_fail(err, "it is past the limit of %d lines", SATU_MAX_LABELS);
    names = (const char **)satu_region_grow(region, (void *)names, line, sizeof *names);
    if (!names) return satu_no_memory(err);
    names[line] = labels_take_line(&rest);
    if (*names[line]) count = line + 1;
  }
  *labels = (satu_labels){names, count};
  return SATU_OK;
}

// Takes "7 cat", "7: cat", "7,cat", "7. cat", "7 - cat" and the like, but not "7up", "1.5 l", "1,000" or "3-wheeler".
// A name's quotes go, with the braces and commas of a Python dictionary.
static bool labels_split_number(const char *line, size_t *number, satu_string *name) {
  line += *line == '{';
  const size_t digits = strspn(line, LABELS_DIGITS);
  if (digits == 0 || digits > 7) return false;
  *number = strtoul(line, NULL, 10);
  const char *after = line + digits, *text = after + strspn(after, " \t");
  if (!*text) return false;
  const bool blank_follows = text[1] == ' ' || text[1] == '\t', digit_follows = strspn(text + 1, LABELS_DIGITS) > 0;
  if ((strchr(":,;=|", *text) && !digit_follows) || (strchr(".)-", *text) && blank_follows)) text++;
  if (text == after) return false;
  text += strspn(text, " \t");
  *name = satu_string_of(text);
  const char *close = *text == '"' || *text == '\'' ? strrchr(text + 1, *text) : NULL;
  if (close && close[1 + strspn(close + 1, ",} ")] == 0) *name = (satu_string){text + 1, (size_t)(close - text - 1)};
  return true;
}

static satu_string labels_singular(const char *name) {
  const satu_string text = satu_string_of(name);
  return (satu_string){name, text.size - (text.size > 0 && name[text.size - 1] == 's')};
}

// In "1 star", "2 stars", the numbers are part of the names: most of the lines differ in nothing else.
static bool labels_are_amounts(const satu_numbered_label *items, size_t count) {
  const satu_string unit = labels_singular(items[count - 1].name);
  size_t same = 0;
  for (size_t i = 0; i < count; i++) same += satu_string_equal(labels_singular(items[i].name), unit);
  return same >= 2 && 2 * same > count;
}

// Fails with SATU_INVALID_ARGUMENT if the numbers cannot be those of classes.
static satu_status labels_index(const satu_numbered_label *items, size_t count, satu_region *region,
                                satu_label_file *file, satu_error *err) {
  size_t first = SIZE_MAX, last = 0;
  for (size_t i = 0; i < count; i++) {
    first = satu_min_size(first, items[i].number);
    last = satu_max_size(last, items[i].number);
  }
  if (last >= satu_min_size(count + LABELS_MAX_GAPS, SATU_MAX_LABELS))
    return labels_fail(err, "its class number %zu is past the limit", last);
  const char **names = SATU_TAKE(region, const char *, last + 1);
  if (!names) return satu_no_memory(err);
  for (size_t i = 0; i < count; i++) {
    if (names[items[i].number]) return labels_fail(err, "it names class %zu twice", items[i].number);
    names[items[i].number] = items[i].name;
  }
  for (size_t i = 0; i <= last; i++)
    if (!names[i]) names[i] = "";
  file->numbered = (satu_labels){names, last + 1};
  file->first = first;
  return SATU_OK;
}

// Lines are numbered if each starts with another number, counting from 0 or 1. From 0, they may have a heading.
static satu_status labels_read_numbers(satu_region *region, satu_label_file *file, satu_error *err) {
  satu_numbered_label *items = NULL;
  size_t count = 0, lowest = SIZE_MAX;
  bool heading = false, ascending = true, as_text = true;
  const char *previous = "";
  for (size_t i = 0; i < file->lines.count; i++) {
    const char *line = file->lines.names[i];
    size_t number;
    satu_string name;
    if (!*line || *line == '#') continue;
    if (!labels_split_number(line, &number, &name)) {
      if (count > 0 || heading) return SATU_OK;
      heading = true;
      continue;
    }
    items = satu_region_grow(region, items, count, sizeof *items);
    if (!items) return satu_no_memory(err);
    items[count] = (satu_numbered_label){number, satu_region_text(region, name.data, name.size)};
    if (!items[count].name) return satu_no_memory(err);
    ascending &= count == 0 || number > items[count - 1].number;
    as_text &= strcmp(previous, line) < 0;
    lowest = satu_min_size(lowest, number);
    previous = line;
    count++;
  }
  if (count == 0 || lowest > (heading ? 0 : 1) || (heading && count == 1) || labels_are_amounts(items, count))
    return SATU_OK;
  file->sorted_as_text = as_text && !ascending;
  return labels_index(items, count, region, file, NULL) == SATU_NO_MEMORY ? satu_no_memory(err) : SATU_OK;
}

satu_status satu_parse_labels(satu_string text, satu_region *region, satu_label_file *file, satu_error *err) {
  *file = (satu_label_file){0};
  if (text.size > SATU_MAX_LABEL_BYTES)
    return labels_fail(err, "it is past the limit of %d MB", SATU_MAX_LABEL_BYTES >> 20);
  char *rest = satu_region_text(region, text.data, text.size);
  if (!rest) return satu_no_memory(err);
  if (strlen(rest) != text.size) return labels_fail(err, "it is not UTF-8 text; save the labels as UTF-8");
  if (strncmp(rest, LABELS_BYTE_ORDER_MARK, strlen(LABELS_BYTE_ORDER_MARK)) == 0)
    rest += strlen(LABELS_BYTE_ORDER_MARK);
  if (satu_is_label_map(rest)) {
    satu_numbered_label *items;
    size_t count;
    SATU_TRY(satu_parse_label_map(rest, region, &items, &count, err));
    return labels_index(items, count, region, file, err);
  }
  SATU_TRY(labels_split(rest, region, &file->lines, err));
  return labels_read_numbers(region, file, err);
}

typedef struct {
  satu_label_file shown;
  satu_region region;
} labels_owner;

satu_status satu_label_file_parse(const char *text, size_t size, const satu_label_file **file, satu_error *err) {
  *file = NULL;
  labels_owner *owner = satu_allocate_zeroed(sizeof *owner);
  if (!owner) return satu_no_memory(err);
  const satu_status status = satu_parse_labels((satu_string){text, size}, &owner->region, &owner->shown, err);
  if (status == SATU_OK)
    *file = &owner->shown;
  else
    satu_label_file_destroy(&owner->shown);
  return status;
}

void satu_label_file_destroy(const satu_label_file *file) {
  labels_owner *owner = (labels_owner *)file;
  if (owner) satu_region_free(&owner->region);
  satu_free(owner);
}

// ---- Matching them to an output ----

static satu_labels labels_without_first(satu_labels labels) {
  return (satu_labels){labels.names + 1, labels.count - 1};
}

static bool labels_is_background(const char *name) {
  static const char *const usual[] = {"", "???", "background", "_background_", "__background__", "unlabeled"};
  for (size_t i = 0; i < SATU_COUNT(usual); i++)
    if (satu_same_name(name, usual[i])) return true;
  return false;
}

static bool labels_start_with_background(satu_labels labels, size_t classes) {
  return classes > 0 && labels.count == classes + 1 && labels_is_background(labels.names[0]);
}

// A list with one line more than a detector has classes may say which end is the background.
static satu_labels labels_without_background(satu_labels lines, size_t classes) {
  if (labels_start_with_background(lines, classes)) return labels_without_first(lines);
  if (classes > 0 && lines.count == classes + 1 && labels_is_background(lines.names[classes])) lines.count--;
  return lines;
}

// The number that the file gives to the output's class 0, or -1 if that is not evident.
static int labels_find_origin(const satu_label_file *file, size_t classes, bool detector) {
  const size_t count = file->numbered.count;
  if (detector && file->lines.count == 0) return 1; // Label maps keep 0 for the background.
  if (detector && labels_start_with_background(file->numbered, classes)) return 1;
  if (detector && file->first == 0) return classes == file->lines.count && count > 2 * classes ? -1 : 0;
  if (classes == 0) return detector ? -1 : file->first == 1 && count == file->lines.count + 1;
  return count == classes ? 0 : count == classes + 1 && file->first > 0 ? 1 : -1;
}

satu_status satu_choose_labels(const satu_label_file *file, size_t classes, bool detector, satu_labels *labels,
                               satu_error *err) {
  const satu_labels lines = file->lines, numbered = file->numbered;
  *labels = detector ? labels_without_background(lines, classes) : lines;
  if (numbered.count == 0) return SATU_OK;
  const int origin = labels_find_origin(file, classes, detector);
  if (origin < 0 && classes > 0 && lines.count == classes) return SATU_OK; // The numbers are part of the names.
  if (origin < 0 && classes == 0)
    return labels_fail(err, "its numbers start at %zu, which may or may not be the first class; count from 0",
                       file->first);
  if (origin < 0)
    return labels_fail(err, "its numbers run from %zu to %zu, but the output has %zu classes", file->first,
                       numbered.count - 1, classes);
  if (file->sorted_as_text && numbered.count - file->first == lines.count)
    return labels_fail(err, "its lines are sorted as text, with 10 before 2, so a line's place or its number may be "
                            "the class; put them in the order of the classes, without numbers");
  *labels = origin == 1 ? labels_without_first(numbered) : numbered;
  return SATU_OK;
}
