#include "print/output.h"

#include <locale.h>
#include <stdlib.h>
#include <wchar.h>
#include <wctype.h>

static const satu_string output_replacement = {"\xef\xbf\xbd", 3};

static void *output_allocate(size_t bytes) {
  void *memory = malloc(bytes);
  if (memory) return memory;
  cli_print_message("out of memory");
  exit(1);
}

void cli_output_start(void) {
  (void)setlocale(LC_CTYPE, "C.UTF-8");
  cJSON_InitHooks(&(cJSON_Hooks){output_allocate, free});
}

// Takes one character off `rest` and returns it, or one byte and WEOF if that starts none.
static wint_t output_decode(satu_string *rest) {
  wchar_t character = 0;
  const size_t length = mbrtowc(&character, rest->data, rest->size, &(mbstate_t){0});
  const bool valid = length <= rest->size && character <= 0x10ffff;
  const size_t taken = valid && length > 0 ? length : 1;
  *rest = (satu_string){rest->data + taken, rest->size - taken};
  return valid ? (wint_t)character : WEOF;
}

// Takes one character off `rest` and returns what to show for it. JSON has escapes for the low control codes.
static satu_string output_next(satu_string *rest, bool json) {
  const char *start = rest->data;
  const wint_t character = output_decode(rest);
  const bool escaped = json && character > 0 && character < ' ';
  if (character == WEOF || (iswcntrl(character) && !escaped)) return output_replacement;
  return (satu_string){start, (size_t)(rest->data - start)};
}

bool cli_is_utf8(satu_string text) {
  while (text.size > 0)
    if (output_decode(&text) == WEOF) return false;
  return true;
}

void cli_print_string(FILE *stream, satu_string text) {
  while (text.size > 0) {
    const satu_string shown = output_next(&text, false);
    (void)fwrite(shown.data, 1, shown.size, stream);
  }
}

void cli_print_text(const char *text) {
  if (text) cli_print_string(stdout, satu_string_of(text));
}

void cli_print_cell(const char *text, size_t width) {
  cli_print_text(text);
  printf("%*s", (int)(width - satu_min_size(strlen(text), width)) + 2, "");
}

void cli_print_message(const char *message) {
  (void)fflush(stdout);
  (void)fputs("satu: ", stderr);
  while (*message) {
    const size_t length = strcspn(message, "\n");
    cli_print_string(stderr, (satu_string){message, length});
    (void)fputc('\n', stderr);
    message += length + (message[length] != 0);
  }
}

static satu_text output_scaled(double value, const char *const units[4]) {
  int unit = 0;
  for (; unit < 3 && value >= 999.5; unit++) value /= 1000;
  const int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  satu_text result;
  (void)snprintf(result.text, sizeof result.text, "%.*f%s", decimals, value, units[unit]);
  return result;
}

satu_text cli_duration_text(double nanoseconds) {
  return output_scaled(nanoseconds, (const char *[]){" ns", " us", " ms", " s"});
}

satu_text cli_bytes_text(double bytes) { return output_scaled(bytes, (const char *[]){" B", " kB", " MB", " GB"}); }
satu_text cli_count_text(double count) { return output_scaled(count, (const char *[]){"", " k", " M", " G"}); }

void cli_print_tensor(const char *name, const char *alias, const satu_operand *operand, unsigned open_dims) {
  putchar('"');
  cli_print_text(alias ? alias : name);
  putchar('"');
  if (alias && name && *name && strcmp(alias, name) != 0) {
    printf(" (");
    cli_print_text(name);
    putchar(')');
  }
  printf(" %s [", satu_type_name(operand->type));
  for (int i = 0; i < operand->rank; i++) {
    if (i > 0) putchar(',');
    if (open_dims >> i & 1)
      putchar('?');
    else
      printf("%lld", (long long)operand->dim[i]);
  }
  putchar(']');
  const satu_quant *quant = &operand->quant;
  if (quant->count == 1) printf(", scale %g, zero point %d", satu_scale(operand, 0), satu_zero_point(operand, 0));
  if (quant->count > 1) printf(", %d scales along axis %d", quant->count, quant->axis);
}

cJSON *cli_json_string(satu_string text) {
  char *clean = output_allocate(text.size * output_replacement.size + 1), *end = clean;
  while (text.size > 0) {
    const satu_string shown = output_next(&text, true);
    memcpy(end, shown.data, shown.size);
    end += shown.size;
  }
  *end = 0;
  cJSON *string = cJSON_CreateString(clean);
  free(clean);
  return string;
}

void cli_json_add_text(cJSON *object, const char *key, const char *text) {
  cJSON_AddItemToObject(object, key, text ? cli_json_string(satu_string_of(text)) : cJSON_CreateNull());
}

void cli_json_add_milliseconds(cJSON *object, const char *key, double nanoseconds) {
  cJSON_AddNumberToObject(object, key, nanoseconds / 1e6);
}

void cli_json_add_shape(cJSON *object, const char *key, const satu_operand *operand) {
  cJSON *shape = cJSON_AddArrayToObject(object, key);
  for (int i = 0; i < operand->rank; i++) cJSON_AddItemToArray(shape, cJSON_CreateNumber((double)operand->dim[i]));
}

cJSON *cli_json_append_object(cJSON *array) {
  cJSON *object = cJSON_CreateObject();
  cJSON_AddItemToArray(array, object);
  return object;
}

cJSON *cli_json_append_tensor(cJSON *array, const char *name, const char *alias, const satu_operand *operand) {
  cJSON *tensor = cli_json_append_object(array);
  cli_json_add_text(tensor, "name", name ? name : "");
  cli_json_add_text(tensor, "alias", alias);
  cli_json_add_text(tensor, "type", satu_type_name(operand->type));
  cli_json_add_shape(tensor, "shape", operand);
  if (operand->quant.count == 1) {
    cJSON_AddNumberToObject(tensor, "scale", satu_scale(operand, 0));
    cJSON_AddNumberToObject(tensor, "zero_point", satu_zero_point(operand, 0));
  } else if (operand->quant.count > 1) {
    cJSON_AddNumberToObject(tensor, "scale_axis", operand->quant.axis);
    cJSON *scales = cJSON_AddArrayToObject(tensor, "scale"),
          *zero_points = cJSON_AddArrayToObject(tensor, "zero_point");
    for (size_t i = 0; i < (size_t)operand->quant.count; i++) {
      cJSON_AddItemToArray(scales, cJSON_CreateNumber(satu_scale(operand, i)));
      cJSON_AddItemToArray(zero_points, cJSON_CreateNumber(satu_zero_point(operand, i)));
    }
  }
  return tensor;
}

void cli_json_print_and_delete(cJSON *document) {
  char *text = cJSON_Print(document);
  if (text) puts(text);
  cJSON_free(text);
  cJSON_Delete(document);
}
