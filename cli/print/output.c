#include "print/output.h"

#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

static const cli_string output_replacement = {"\xef\xbf\xbd", 3};

static void *output_allocate(size_t bytes) {
  void *memory = malloc(bytes);
  if (memory) return memory;
  cli_print_message("out of memory");
  exit(1);
}

void cli_output_start(void) { cJSON_InitHooks(&(cJSON_Hooks){output_allocate, free}); }

// Takes one character off `rest` and returns it, or one byte and -1 if that starts none.
static int32_t output_decode(cli_string *rest) {
  int32_t character;
  const utf8proc_ssize_t length =
      utf8proc_iterate((const uint8_t *)rest->data, (utf8proc_ssize_t)rest->size, &character);
  const size_t taken = length > 0 ? (size_t)length : 1;
  *rest = (cli_string){rest->data + taken, rest->size - taken};
  return length > 0 ? character : -1;
}

static bool output_is_control(int32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

// Takes one character off `rest` and returns what to show for it. JSON has escapes for the low control codes.
static cli_string output_next(cli_string *rest, bool json) {
  const char *start = rest->data;
  const int32_t character = output_decode(rest);
  const bool escaped = json && character > 0 && character < ' ';
  if (character < 0 || (output_is_control(character) && !escaped)) return output_replacement;
  return (cli_string){start, (size_t)(rest->data - start)};
}

bool cli_is_utf8(cli_string text) {
  while (text.size > 0)
    if (output_decode(&text) < 0) return false;
  return true;
}

void cli_print_string(FILE *stream, cli_string text) {
  while (text.size > 0) {
    const cli_string shown = output_next(&text, false);
    (void)fwrite(shown.data, 1, shown.size, stream);
  }
}

void cli_print_text(const char *text) {
  if (text) cli_print_string(stdout, cli_string_of(text));
}

// Exporters' names are long, and differ at their ends. A fused operator's name lists its parts, with semicolons
// between.
void cli_print_short_name(const char *name) {
  enum { MOST_BYTES = 48 };
  size_t length = strlen(name);
  const bool has_parts = length > MOST_BYTES && strchr(name, ';');
  if (has_parts) length = strcspn(name, ";");
  if (length > MOST_BYTES) {
    (void)fputs("...", stdout);
    for (; length > MOST_BYTES || (length > 0 && (*name & 0xc0) == 0x80); length--) name++;
  }
  cli_print_string(stdout, (cli_string){name, length});
  if (has_parts) (void)fputs(";...", stdout);
}

void cli_print_cell(const char *text, size_t width) {
  cli_print_text(text);
  printf("%*s", (int)(width - cli_min_size(strlen(text), width)) + 2, "");
}

void cli_print_message(const char *message) {
  (void)fflush(stdout);
  (void)fputs("satu: ", stderr);
  while (*message) {
    const size_t length = strcspn(message, "\n");
    cli_print_string(stderr, (cli_string){message, length});
    (void)fputc('\n', stderr);
    message += length + (message[length] != 0);
  }
}

static cli_text output_scaled(double value, const char *const units[4]) {
  int unit = 0;
  for (; unit < 3 && value >= 999.5; unit++) value /= 1000;
  const int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  cli_text result;
  (void)snprintf(result.text, sizeof result.text, "%.*f%s", decimals, value, units[unit]);
  return result;
}

cli_text cli_duration_text(double nanoseconds) {
  return output_scaled(nanoseconds, (const char *[]){" ns", " us", " ms", " s"});
}

cli_text cli_bytes_text(double bytes) { return output_scaled(bytes, (const char *[]){" B", " kB", " MB", " GB"}); }
cli_text cli_count_text(double count) { return output_scaled(count, (const char *[]){"", " k", " M", " G"}); }

double cli_tick_step(double least) {
  const double power = pow(10, floor(log10(least)));
  return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

void cli_print_tensor(const char *name, const char *alias, const cli_array *shape, const satu_tensor *quantized,
                      unsigned open_dims) {
  putchar('"');
  cli_print_text(alias ? alias : name);
  putchar('"');
  if (alias && name && *name && strcmp(alias, name) != 0) {
    printf(" (");
    cli_print_short_name(name);
    putchar(')');
  }
  printf(" %s [", satu_type_name(shape->type));
  for (int i = 0; i < shape->rank; i++) {
    if (i > 0) putchar(',');
    if (open_dims >> i & 1)
      putchar('?');
    else
      printf("%lld", (long long)shape->dim[i]);
  }
  putchar(']');
  const size_t scales = quantized ? satu_tensor_scale_count(quantized) : 0;
  if (scales == 1)
    printf(", scale %g, zero point %d", satu_tensor_scale(quantized, 0), (int)satu_tensor_zero_point(quantized, 0));
  if (scales > 1) printf(", %zu scales along axis %d", scales, satu_tensor_scale_axis(quantized));
}

cJSON *cli_json_string(cli_string text) {
  char *clean = output_allocate(text.size * output_replacement.size + 1), *end = clean;
  while (text.size > 0) {
    const cli_string shown = output_next(&text, true);
    memcpy(end, shown.data, shown.size);
    end += shown.size;
  }
  *end = 0;
  cJSON *string = cJSON_CreateString(clean);
  free(clean);
  return string;
}

void cli_json_add_text(cJSON *object, const char *key, const char *text) {
  cJSON_AddItemToObject(object, key, text ? cli_json_string(cli_string_of(text)) : cJSON_CreateNull());
}

void cli_json_add_milliseconds(cJSON *object, const char *key, double nanoseconds) {
  cJSON_AddNumberToObject(object, key, nanoseconds / 1e6);
}

void cli_json_add_shape(cJSON *object, const char *key, const cli_array *shape) {
  cJSON *list = cJSON_AddArrayToObject(object, key);
  for (int i = 0; i < shape->rank; i++) cJSON_AddItemToArray(list, cJSON_CreateNumber((double)shape->dim[i]));
}

cJSON *cli_json_append_object(cJSON *array) {
  cJSON *object = cJSON_CreateObject();
  cJSON_AddItemToArray(array, object);
  return object;
}

cJSON *cli_json_append_tensor(cJSON *array, const char *name, const char *alias, const cli_array *shape,
                              const satu_tensor *quantized) {
  cJSON *tensor = cli_json_append_object(array);
  cli_json_add_text(tensor, "name", name ? name : "");
  cli_json_add_text(tensor, "alias", alias);
  cli_json_add_text(tensor, "type", satu_type_name(shape->type));
  cli_json_add_shape(tensor, "shape", shape);
  const size_t count = quantized ? satu_tensor_scale_count(quantized) : 0;
  if (count == 1) {
    cJSON_AddNumberToObject(tensor, "scale", satu_tensor_scale(quantized, 0));
    cJSON_AddNumberToObject(tensor, "zero_point", (double)satu_tensor_zero_point(quantized, 0));
  } else if (count > 1) {
    cJSON_AddNumberToObject(tensor, "scale_axis", satu_tensor_scale_axis(quantized));
    cJSON *scales = cJSON_AddArrayToObject(tensor, "scale"),
          *zero_points = cJSON_AddArrayToObject(tensor, "zero_point");
    for (size_t i = 0; i < count; i++) {
      cJSON_AddItemToArray(scales, cJSON_CreateNumber(satu_tensor_scale(quantized, i)));
      cJSON_AddItemToArray(zero_points, cJSON_CreateNumber((double)satu_tensor_zero_point(quantized, i)));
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
