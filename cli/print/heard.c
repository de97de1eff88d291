#include "print/heard.h"

#include <errno.h>

#include "io/save.h"
#include "print/metadata.h"
#include "print/summary.h"
#include "support/system.h"

typedef struct cli_heard_output {
  satu_tensor *tensor;
  satu_labels labels;
  // For --output:
  cli_array result; // The latest, as it is saved.
  FILE *results;
} heard_output;

static satu_status heard_fail_to_keep(satu_error *err) {
  return cli_fail(err, SATU_IO_ERROR, "cannot write a temporary file: %s", strerror(errno));
}

// A wake word's detector has one class, and names its output after it.
static satu_status heard_choose_labels(cli_heard *h, size_t index, satu_labels *labels, satu_error *err) {
  const satu_port_metadata *port = cli_output_metadata(h->job, index);
  const satu_sound_metadata *sound = cli_input_metadata(h->job, 0)->sound;
  const cli_array shape = cli_shape_of(h->outputs[index].tensor);
  const size_t classes = cli_class_count(&shape); // 0 if only a run will tell.
  if (h->given_labels->path)
    CLI_TRY(cli_labels_for(h->given_labels, classes, false, labels, err));
  else if (port->role == SATU_PORT_CLASS_SCORES)
    *labels = cli_output_labels(h->job, index, classes);
  else if (sound && sound->average > 0 && port->name)
    *labels = (satu_labels){.names = &port->name, .count = 1};
  if (classes > 0 && labels->count != classes) *labels = (satu_labels){0};
  return SATU_OK;
}

satu_status cli_heard_start(cli_heard *h, satu_error *err) {
  h->output_count = satu_session_output_count(h->job->session);
  h->outputs = CLI_TAKE(&h->job->region, heard_output, h->output_count);
  if (!h->outputs) return cli_no_memory(err);
  satu_status status = SATU_OK;
  bool labelled = false;
  for (size_t i = 0; i < h->output_count; i++) {
    heard_output *output = &h->outputs[i];
    output->tensor = satu_session_output(h->job->session, i);
    const satu_status chosen = heard_choose_labels(h, i, &output->labels, err);
    if (chosen != SATU_OK) status = chosen;
    if (chosen != SATU_OK) output->labels.count = 0;
    if (!labelled && output->labels.count > 0) h->scored = i;
    labelled |= output->labels.count > 0;
    if (h->output_folder && !(output->results = cli_temporary_file())) return heard_fail_to_keep(err);
  }
  h->has_events |= labelled;
  if (h->job->options.json && !(h->json_events = cli_temporary_file())) return heard_fail_to_keep(err);
  if (labelled || !h->given_labels->path) return SATU_OK;
  CLI_TRY(status);
  return cli_fail(err, SATU_INVALID_ARGUMENT, "%s: it has %zu labels, but no output has as many classes",
                  h->given_labels->path, h->given_labels->contents->lines.count);
}

static satu_status heard_keep_result(const cli_heard *h, heard_output *output, satu_error *err) {
  const bool floats = h->job->options.float_io && satu_tensor_holds_reals(output->tensor);
  cli_array now = cli_shape_of(output->tensor);
  now.type = floats ? SATU_FLOAT32 : cli_array_type(now.type);
  if (h->results == 0) {
    now.data = cli_region_take(&h->job->region, cli_elements(&now), cli_element_size(now.type));
    if (!now.data) return cli_no_memory(err);
    output->result = now;
  }
  if (now.type == SATU_STRING || !cli_same_shape(&now, &output->result))
    return cli_fail(err, SATU_BAD_DATA, "output \"%.200s\" holds strings or changes shape, so it cannot be stacked",
                    satu_tensor_name(output->tensor));
  CLI_TRY(cli_array_read(output->tensor, floats, &h->job->region, (void *)output->result.data, err));
  const size_t bytes = cli_array_bytes(&now);
  return fwrite(output->result.data, 1, bytes, output->results) == bytes ? SATU_OK : heard_fail_to_keep(err);
}

static void heard_add_event(cli_heard *h, const satu_audio_event *event) {
  const char *label = cli_label(h->outputs[h->scored].labels, event->class_index);
  if (!h->json_events) {
    printf("%s  %8.2f to %8.2f s  %6.3f  ", h->events++ == 0 ? "events\n" : "", event->start, event->end,
           (double)event->score);
    cli_print_text(label);
    printf(label ? " (class %zu)\n" : "class %zu\n", event->class_index);
    (void)fflush(stdout); // The sound may be live.
    return;
  }
  cJSON *item = cJSON_CreateObject();
  cJSON_AddNumberToObject(item, "start", event->start);
  cJSON_AddNumberToObject(item, "end", event->end);
  cJSON_AddNumberToObject(item, "index", (double)event->class_index);
  if (label) cli_json_add_text(item, "label", label);
  cJSON_AddNumberToObject(item, "score", event->score);
  char *text = cJSON_PrintUnformatted(item);
  (void)fprintf(h->json_events, "%s\n\t\t%s", h->events++ == 0 ? "" : ",", text);
  cJSON_free(text);
  cJSON_Delete(item);
}

satu_status cli_heard_add(cli_heard *h, const satu_heard *result, satu_error *err) {
  for (size_t i = 0; h->has_events && i < result->event_count; i++) heard_add_event(h, &result->events[i]);
  if (!result->scores) return SATU_OK;
  for (size_t i = 0; h->output_folder && i < h->output_count; i++) CLI_TRY(heard_keep_result(h, &h->outputs[i], err));
  h->results++;
  h->seconds = result->end;
  return SATU_OK;
}

// The mappings last until the program ends.
static satu_status heard_save(const cli_heard *h, satu_error *err) {
  cli_array *arrays = CLI_TAKE(&h->job->region, cli_array, h->output_count);
  if (!arrays) return cli_no_memory(err);
  for (size_t i = 0; i < h->output_count; i++) {
    arrays[i] = h->outputs[i].result;
    CLI_TRY(cli_array_add_axis(&arrays[i], h->results, err));
    if (fflush(h->outputs[i].results) != 0) return heard_fail_to_keep(err);
    const size_t bytes = cli_array_bytes(&arrays[i]);
    if (bytes > 0 && !(arrays[i].data = cli_map_file(h->outputs[i].results, bytes))) return cli_no_memory(err);
  }
  return cli_save_outputs(h->output_folder, arrays, h->output_count, err);
}

// The overall scores or, for an output that has none, the last result.
static satu_status heard_sum_up(const cli_heard *h, satu_listener *listener, size_t index, cli_array *array,
                                satu_error *err) {
  satu_tensor *tensor = h->outputs[index].tensor;
  size_t classes;
  const float *scores = satu_listener_overall(listener, index, &classes);
  if (!scores) return cli_array_copy_reals(tensor, &h->job->region, array, err);
  *array = cli_shape_of(tensor);
  if (cli_elements(array) != classes) *array = (cli_array){.rank = 1, .dim = {(int64_t)classes}};
  array->type = SATU_FLOAT32;
  array->data = scores;
  return SATU_OK;
}

// The events go between the document's opening brace and its first member.
static satu_status heard_print_json(const cli_heard *h, cJSON *document, satu_error *err) {
  cli_job_add_setup(h->job, document);
  cli_json_add_milliseconds(document, "load_ms", (double)h->job->load_ns);
  cli_json_add_milliseconds(document, "run_ms", (double)h->nanoseconds);
  cJSON_AddNumberToObject(document, "steps", (double)h->results);
  cJSON_AddNumberToObject(document, "seconds", h->seconds);
  cJSON_AddNumberToObject(document, "sample_rate", h->rate);
  if (ferror(h->json_events) || fseek(h->json_events, 0, SEEK_SET) != 0) return heard_fail_to_keep(err);
  char *rest = cJSON_Print(document);
  printf("{\n\t\"events\":\t[");
  for (int c; (c = getc(h->json_events)) != EOF;) putchar(c);
  printf("],%s\n", rest + 1);
  cJSON_free(rest);
  return SATU_OK;
}

satu_status cli_heard_finish(cli_heard *h, satu_listener *listener, satu_error *err) {
  if (h->results == 0) return cli_fail(err, SATU_BAD_DATA, "the sound is shorter than one sample at the model's rate");
  if (h->output_folder) CLI_TRY(heard_save(h, err));
  if (!h->json_events && h->has_events && h->events == 0) puts("no events");
  cJSON *document = cJSON_CreateObject(), *outputs = cJSON_AddArrayToObject(document, "outputs");
  satu_status status = SATU_OK;
  for (size_t i = 0; i < h->output_count; i++) {
    cli_array overall;
    status = heard_sum_up(h, listener, i, &overall, err);
    if (status != SATU_OK) break;
    const cli_summary summary = {
        .tensor = h->outputs[i].tensor, .array = &overall, .numbers = &overall, .labels = h->outputs[i].labels};
    if (h->json_events)
      cli_summary_append(&summary, outputs);
    else
      cli_summary_print(&summary, i);
  }
  if (status == SATU_OK && h->json_events) status = heard_print_json(h, document, err);
  cJSON_Delete(document);
  if (status != SATU_OK || h->json_events) return status;
  printf("heard %.2f s as %zu result%s in %.3f ms (", h->seconds, h->results, h->results == 1 ? "" : "s",
         (double)h->nanoseconds / 1e6);
  cli_job_print_setup(h->job);
  puts(")");
  return SATU_OK;
}
