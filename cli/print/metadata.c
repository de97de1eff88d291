#include "print/metadata.h"

// A model that cannot run has metadata too, so it is read without being compiled.
static satu_status metadata_load(cli_job *job, satu_error *err) {
  const cli_options *options = &job->options;
  if (job->model) return satu_metadata_read(job->model, options->signature, &job->metadata, err);
  CLI_TRY(cli_job_open_outline(job, err));
  return satu_outline_read_metadata(job->outline, options->signature, &job->metadata, err);
}

const satu_metadata *cli_metadata_of(cli_job *job) {
  static const satu_metadata none;
  satu_error note;
  if (!job->metadata_tried && metadata_load(job, &note) != SATU_OK) {
    cli_error_prefix(&note, "%.500s: ignored ", job->options.model);
    cli_print_message(note.text);
  }
  job->metadata_tried = true;
  return job->metadata ? job->metadata : &none;
}

static const satu_port_metadata metadata_blank_port;

const satu_port_metadata *cli_input_metadata(cli_job *job, size_t index) {
  return index < cli_metadata_of(job)->input_count ? cli_metadata_of(job)->inputs[index] : &metadata_blank_port;
}

const satu_port_metadata *cli_output_metadata(cli_job *job, size_t index) {
  return index < cli_metadata_of(job)->output_count ? cli_metadata_of(job)->outputs[index] : &metadata_blank_port;
}

satu_labels cli_output_labels(cli_job *job, size_t index, size_t classes) {
  const satu_port_metadata *port = cli_output_metadata(job, index);
  const bool fit = port->label_count > 0 && (classes == 0 || classes == port->label_count);
  if (fit || !port->label_file) return (satu_labels){port->labels, port->label_count};
  satu_error note;
  if (port->label_count == 0)
    cli_error_set(&note, "the model lacks %.200s, or its class numbers do not fit output %zu", port->label_file, index);
  else
    cli_error_set(&note, "ignored %.200s: it has %zu labels, but output %zu has %zu classes", port->label_file,
                  port->label_count, index, classes);
  cli_print_message(note.text);
  return (satu_labels){0};
}

const char *cli_fit_name(satu_fit fit) {
  static const char *const names[] = {
      [SATU_FIT_STRETCH] = "stretch", [SATU_FIT_CROP] = "crop", [SATU_FIT_LETTERBOX] = "letterbox"};
  return names[fit];
}

// ---- satu inspect ----

typedef struct {
  const char *key, *value;
} metadata_text;

enum { METADATA_TEXTS = 5 };

static void metadata_list_texts(const satu_metadata *metadata, metadata_text texts[METADATA_TEXTS]) {
  texts[0] = (metadata_text){"name", metadata->name};
  texts[1] = (metadata_text){"description", metadata->description};
  texts[2] = (metadata_text){"version", metadata->version};
  texts[3] = (metadata_text){"author", metadata->author};
  texts[4] = (metadata_text){"license", metadata->license};
}

static void metadata_start_line(bool *started, const char *key) {
  if (!*started) puts("\nmetadata");
  *started = true;
  printf("  %-12s ", key);
}

static void metadata_print_numbers(const char *name, const float *values, size_t count) {
  enum { SHOWN = 4 };
  for (size_t i = 0; i < count && i < SHOWN; i++) printf("%s%g", i == 0 ? name : ",", (double)values[i]);
  if (count > SHOWN) printf(",...");
}

static void metadata_print_ports(bool *started, const char *kind, const satu_port_metadata *const *ports,
                                 size_t count) {
  for (size_t i = 0; i < count; i++) {
    const satu_port_metadata *port = ports[i];
    if (!port->name && !port->role && !port->label_file && port->normalisation_count == 0) continue;
    char key[32];
    (void)snprintf(key, sizeof key, "%-6s %zu", kind, i);
    metadata_start_line(started, key);
    printf("%s", port->role ? satu_port_role_name(port->role) : "values");
    if (port->name) {
      printf(" \"");
      cli_print_text(port->name);
      putchar('"');
    }
    metadata_print_numbers(", mean ", port->mean, port->normalisation_count);
    metadata_print_numbers(", std ", port->std, port->normalisation_count);
    if (port->picture) printf(", fit %s%s", cli_fit_name(port->picture->fit), port->picture->bgr ? ", bgr" : "");
    if (port->sound && port->sound->rate) printf(", %lu Hz", (unsigned long)port->sound->rate);
    if (port->head && port->head->anchors) printf(", %zu anchors", port->head->anchor_count);
    if (port->label_file) printf(", %zu labels from ", port->label_count);
    cli_print_text(port->label_file);
    putchar('\n');
  }
}

void cli_metadata_print(cli_job *job) {
  const satu_metadata *metadata = cli_metadata_of(job);
  metadata_text texts[METADATA_TEXTS];
  metadata_list_texts(metadata, texts);
  bool started = false;
  for (size_t i = 0; i < METADATA_TEXTS; i++) {
    if (!texts[i].value) continue;
    metadata_start_line(&started, texts[i].key);
    cli_print_text(texts[i].value);
    putchar('\n');
  }
  metadata_print_ports(&started, "input", metadata->inputs, metadata->input_count);
  metadata_print_ports(&started, "output", metadata->outputs, metadata->output_count);
  for (size_t i = 0; i < metadata->file_count; i++) {
    metadata_start_line(&started, "file");
    cli_print_text(metadata->files[i]->name);
    printf(", %s\n", cli_bytes_text((double)metadata->files[i]->size).text);
  }
}

static void metadata_add_ports(cJSON *list, const satu_port_metadata *const *ports, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const satu_port_metadata *port = ports[i];
    cJSON *item = cli_json_append_object(list);
    cli_json_add_text(item, "name", port->name);
    cli_json_add_text(item, "description", port->description);
    cli_json_add_text(item, "role", satu_port_role_name(port->role));
    cJSON *mean = cJSON_AddArrayToObject(item, "mean"), *std = cJSON_AddArrayToObject(item, "std");
    for (size_t k = 0; k < port->normalisation_count; k++) {
      cJSON_AddItemToArray(mean, cJSON_CreateNumber(port->mean[k]));
      cJSON_AddItemToArray(std, cJSON_CreateNumber(port->std[k]));
    }
    if (port->picture) {
      cli_json_add_text(item, "fit", cli_fit_name(port->picture->fit));
      cJSON_AddBoolToObject(item, "bgr", port->picture->bgr);
    }
    if (port->sound) {
      cJSON_AddNumberToObject(item, "sample_rate", port->sound->rate);
      cJSON_AddNumberToObject(item, "channels", port->sound->channels);
    }
    cJSON *labels = cJSON_AddArrayToObject(item, "labels");
    for (size_t k = 0; k < port->label_count; k++)
      cJSON_AddItemToArray(labels, cli_json_string(cli_string_of(port->labels[k])));
  }
}

void cli_metadata_add(cli_job *job, cJSON *document) {
  const satu_metadata *metadata = cli_metadata_of(job);
  cJSON *object = cJSON_AddObjectToObject(document, "metadata");
  metadata_text texts[METADATA_TEXTS];
  metadata_list_texts(metadata, texts);
  for (size_t i = 0; i < METADATA_TEXTS; i++) cli_json_add_text(object, texts[i].key, texts[i].value);
  metadata_add_ports(cJSON_AddArrayToObject(object, "inputs"), metadata->inputs, metadata->input_count);
  metadata_add_ports(cJSON_AddArrayToObject(object, "outputs"), metadata->outputs, metadata->output_count);
  cJSON *files = cJSON_AddArrayToObject(object, "files");
  for (size_t i = 0; i < metadata->file_count; i++) {
    cJSON *item = cli_json_append_object(files);
    cli_json_add_text(item, "name", metadata->files[i]->name);
    cJSON_AddNumberToObject(item, "bytes", (double)metadata->files[i]->size);
  }
}
