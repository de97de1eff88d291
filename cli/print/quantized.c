#include "print/quantized.h"

#include <math.h>

#include "print/output.h"

enum { QUANTIZED_SHOWN_LAYERS = 5 };

static void quantized_print_layer(const satu_quantized_layer *layer) {
  printf("  %5.1f%%  %-8s ", 100 * layer->noise, layer->form);
  if (layer->operator_index >= 0) printf("%4d ", layer->operator_index);
  cli_print_cell(layer->operator_name, 17);
  cli_print_short_name(layer->name);
  putchar('\n');
}

static void quantized_print_layers(const satu_quantize_report *r) {
  size_t widened = 0, floats = 0;
  for (size_t i = 0; i < r->layer_count; i++) {
    widened += r->layers[i]->widened;
    floats += !r->layers[i]->widened && strcmp(r->layers[i]->form, "float32") == 0;
  }
  printf("  layers     %zu", r->layer_count);
  if (widened > 0) printf(", %zu kept wider for the limit", widened);
  if (floats > 0) printf(", %zu left in floats", floats);
  putchar('\n');
  for (size_t i = 0; i < cli_min_size(r->layer_count, QUANTIZED_SHOWN_LAYERS) && r->layers[i]->noise > 0; i++) {
    if (i == 0) puts("\nthe layers that rounding changes most");
    quantized_print_layer(r->layers[i]);
  }
}

static void quantized_print_text(const satu_quantize_report *r, const char *path) {
  cli_print_text(path);
  printf("\n  size       %s, from %s\n", cli_bytes_text((double)r->bytes).text,
         cli_bytes_text((double)r->float_bytes).text);
  if (r->seconds > 0 && r->float_seconds > 0)
    printf("  time       %s, from %s\n", cli_duration_text(1e9 * r->seconds).text,
           cli_duration_text(1e9 * r->float_seconds).text);
  if (r->judged_samples == 0)
    puts("  loss       not measured, for want of samples");
  else
    printf("  loss       %.3g (cosine %.4f) on %zu sample%s %s\n", r->loss, r->cosine, r->judged_samples,
           r->judged_samples == 1 ? "" : "s", r->held_out ? "held out" : "that also calibrated");
  if (!isnan(r->agreement)) printf("  agreement  %.1f%% of the choices\n", 100 * r->agreement);
  if (!isnan(r->divergence)) printf("  divergence %.4f nats a token\n", r->divergence);
  if (!isnan(r->accuracy)) printf("  accuracy   %.1f%%, from %.1f%%\n", 100 * r->accuracy, 100 * r->float_accuracy);
  quantized_print_layers(r);
}

// cJSON writes NaN as null.
static void quantized_print_json(const satu_quantize_report *r, const char *path) {
  const struct {
    const char *key;
    double value;
  } figures[] = {{"bytes", (double)r->bytes},
                 {"float_bytes", (double)r->float_bytes},
                 {"ms", 1e3 * r->seconds},
                 {"float_ms", 1e3 * r->float_seconds},
                 {"calibration_samples", (double)r->calibration_samples},
                 {"judged_samples", (double)r->judged_samples},
                 {"loss", r->loss},
                 {"cosine", r->cosine},
                 {"agreement", r->agreement},
                 {"divergence", r->divergence},
                 {"accuracy", r->accuracy},
                 {"float_accuracy", r->float_accuracy}};
  cJSON *document = cJSON_CreateObject();
  cli_json_add_text(document, "path", path);
  for (size_t i = 0; i < CLI_LENGTH(figures); i++) cJSON_AddNumberToObject(document, figures[i].key, figures[i].value);
  cJSON_AddBoolToObject(document, "held_out", r->held_out);
  cJSON *layers = cJSON_AddArrayToObject(document, "layers");
  for (size_t i = 0; i < r->layer_count; i++) {
    const satu_quantized_layer *layer = r->layers[i];
    cJSON *item = cli_json_append_object(layers);
    cli_json_add_text(item, "name", layer->name);
    cli_json_add_text(item, "operator", layer->operator_name);
    cJSON_AddNumberToObject(item, "subgraph", layer->subgraph);
    cJSON_AddNumberToObject(item, "index", layer->operator_index);
    cli_json_add_text(item, "form", layer->form);
    cJSON_AddBoolToObject(item, "widened", layer->widened);
    cJSON_AddNumberToObject(item, "noise", layer->noise);
  }
  cli_json_print_and_delete(document);
}

void cli_print_quantized(const satu_quantize_report *report, const char *path, bool json) {
  (json ? quantized_print_json : quantized_print_text)(report, path);
}
