#include "export/trained/describe_input.h"

#include "files/tflite/patch.h"
#include "image/image.h"
#include "runtime/metadata/restate.h"
#include "runtime/tensor.h"

typedef struct {
  satu_model_edit edit;
  satu_flat_writer *writer; // Of the metadata's own FlatBuffer.
  size_t input, channels;
  const satu_image_options *options;
} describe_job;

static satu_status describe_check(describe_job *job, satu_error *err) {
  const satu_schema_subgraph *graph = &job->edit.main;
  const satu_image_options *options = job->options;
  if (job->input >= graph->inputs.count)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the model has no input %zu", job->input);
  satu_schema_tensor stored;
  SATU_TRY(satu_schema_read_tensor(&job->edit.schema, graph, (size_t)satu_read_i32(graph->inputs.data, job->input),
                                   &stored, err));
  satu_image_shape shape;
  SATU_TRY(
      satu_image_shape_of(&(satu_tensor){.operand = stored.operand, .shaped = true}, options->layout, &shape, err));
  job->channels = shape.channels;
  return satu_image_check_options(options, shape.channels, err);
}

static void describe_keep(describe_job *job, satu_ref_list *list, satu_table table) {
  satu_edit_append(&job->edit, list, (satu_ref)table.start);
}

// The standard colour spaces do not include BGR. Calling it unknown keeps other tools from feeding the model RGB.
static satu_ref describe_content(describe_job *job, satu_table old) {
  const bool was_image = satu_field_u8(old, STATED_UNION_TAG, 0) == STATED_IS_IMAGE;
  const int colours = job->channels == 1 ? STATED_GREY : job->options->bgr ? STATED_OTHER_COLOURS : STATED_RGB;
  const satu_ref image =
      SATU_WRITE_TABLE(job->writer, "1o", was_image ? satu_field_table(old, STATED_UNION_VALUE) : SATU_NO_TABLE,
                       {STATED_COLOUR_SPACE, colours});
  return SATU_WRITE_TABLE(job->writer, "1oo", old, {STATED_UNION_TAG, STATED_IS_IMAGE}, {STATED_UNION_VALUE, image});
}

static satu_ref describe_processing(describe_job *job, satu_tables old) {
  satu_flat_writer *w = job->writer;
  const satu_ref mean = satu_write_vector(w, job->options->mean, job->channels, sizeof(float), sizeof(float));
  const satu_ref std = satu_write_vector(w, job->options->std, job->channels, sizeof(float), sizeof(float));
  const satu_ref numbers = SATU_WRITE_TABLE(w, "oo", SATU_NO_TABLE, {STATED_MEAN, mean}, {STATED_STD, std});
  satu_ref_list units = {0};
  satu_edit_append(&job->edit, &units,
                   SATU_WRITE_TABLE(w, "1o", SATU_NO_TABLE, {STATED_UNION_TAG, STATED_IS_NORMALISATION},
                                    {STATED_UNION_VALUE, numbers}));
  for (size_t i = 0; i < old.offsets.count; i++)
    if (satu_field_u8(satu_tables_at(old, i), STATED_UNION_TAG, 0) != STATED_IS_NORMALISATION)
      describe_keep(job, &units, satu_tables_at(old, i));
  return satu_write_refs(w, units.items, units.count);
}

static satu_ref describe_tensor(describe_job *job, satu_table old) {
  const satu_ref content = describe_content(job, satu_field_table(old, STATED_TENSOR_CONTENT));
  const satu_ref processing = describe_processing(job, satu_field_tables(old, STATED_TENSOR_PROCESSING));
  return SATU_WRITE_TABLE(job->writer, "ooooooo", old, {STATED_TENSOR_CONTENT, content},
                          {STATED_TENSOR_PROCESSING, processing});
}

// A list must describe every tensor of its kind, so a missing one is made of empty tables. `picture` may be SIZE_MAX.
static satu_ref describe_tensors(describe_job *job, satu_tables old, size_t count, size_t picture) {
  if (old.offsets.count != 0 && old.offsets.count != count) old.reader->broken = true;
  satu_ref_list tensors = {0};
  for (size_t i = 0; i < count; i++) {
    const satu_table tensor = i < old.offsets.count ? satu_tables_at(old, i) : SATU_NO_TABLE;
    satu_edit_append(&job->edit, &tensors,
                     i == picture                 ? describe_tensor(job, tensor)
                     : satu_table_present(tensor) ? (satu_ref)tensor.start
                                                  : satu_write_table(job->writer, "", SATU_NO_TABLE, NULL, 0));
  }
  return satu_write_refs(job->writer, tensors.items, tensors.count);
}

static satu_ref describe_custom(describe_job *job, satu_tables old) {
  satu_flat_writer *w = job->writer;
  const satu_image_options *options = job->options;
  const satu_stated_name name = satu_stated_picture_name(job->input);
  satu_ref_list entries = {0};
  for (size_t i = 0; i < old.offsets.count; i++)
    if (!satu_string_equal(satu_field_string(satu_tables_at(old, i), STATED_NAME), satu_string_of(name.text)))
      describe_keep(job, &entries, satu_tables_at(old, i));
  uint8_t bytes[STATED_PICTURE_BYTES] = {[STATED_PICTURE_FIT] = (uint8_t)options->fit,
                                         [STATED_PICTURE_LAYOUT] = (uint8_t)options->layout,
                                         [STATED_PICTURE_BGR] = options->bgr};
  memcpy(bytes + STATED_PICTURE_BARS, options->bars, sizeof options->bars);
  const satu_ref data = satu_write_vector(w, bytes, sizeof bytes, 1, SATU_ALIGNMENT);
  const satu_ref text = satu_write_string(w, satu_string_of(name.text));
  satu_edit_append(&job->edit, &entries,
                   SATU_WRITE_TABLE(w, "oo", SATU_NO_TABLE, {STATED_NAME, text}, {STATED_CUSTOM_DATA, data}));
  return satu_write_refs(w, entries.items, entries.count);
}

static satu_ref describe_graph(void *context, satu_flat_writer *w, satu_table graph) {
  describe_job *job = context;
  const satu_schema_subgraph *main = &job->edit.main;
  job->writer = w;
  const satu_ref inputs =
      describe_tensors(job, satu_field_tables(graph, STATED_GRAPH_INPUTS), main->inputs.count, job->input);
  const satu_ref outputs =
      describe_tensors(job, satu_field_tables(graph, STATED_GRAPH_OUTPUTS), main->outputs.count, SIZE_MAX);
  const satu_ref custom = describe_custom(job, satu_field_tables(graph, STATED_GRAPH_CUSTOM));
  return SATU_WRITE_TABLE(w, "oooooooooo", graph, {STATED_GRAPH_INPUTS, inputs}, {STATED_GRAPH_OUTPUTS, outputs},
                          {STATED_GRAPH_CUSTOM, custom});
}

static satu_status describe_replace_entry(describe_job *job, satu_error *err) {
  satu_model_edit *edit = &job->edit;
  satu_vector entry;
  SATU_TRY(satu_schema_find_metadata(&edit->schema, SATU_STATED_ENTRY, &entry, err));
  SATU_TRY(satu_restate_main_graph(&edit->region, &entry, describe_graph, job, err));
  satu_edit_set_metadata(edit, SATU_STATED_ENTRY, satu_edit_add_buffer(edit, entry.data, entry.count));
  return SATU_OK;
}

satu_status satu_describe_picture_input(satu_piece model, size_t input, const satu_image_options *options,
                                        satu_piece *described, satu_error *err) {
  describe_job job = {.input = input, .options = options};
  satu_status status = satu_edit_open(&job.edit, model.data, model.size, err);
  if (status == SATU_OK) status = describe_check(&job, err);
  if (status == SATU_OK) status = describe_replace_entry(&job, err);
  if (status == SATU_OK) status = satu_edit_finish(&job.edit, described);
  satu_edit_close(&job.edit);
  return status;
}
