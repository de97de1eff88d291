// Replaces a model's classifier. It makes a new file, which is then trained like any other.
#include "export/trained/trained.h"
#include "train/settings.h"
#include "train/trainer.h"

#define HEAD_METADATA_NAME "TFLITE_METADATA"
#define HEAD_LABEL_FILE "labels.txt"

typedef struct {
  satu_model_edit edit;
  const satu_graph *graph; // As imported, so its values are the file's tensors.
  const satu_node *classifier;
  bool *dropped; // Per operator of the file. Importing has removed some, such as VAR_HANDLE.
  int output;
  bool open_batch;
} head_editor;

static bool head_is_layer(satu_op_id id) {
  return id == SATU_OP_FULLY_CONNECTED || id == SATU_OP_CONV_2D || id == SATU_OP_BATCH_MATMUL;
}

static bool head_may_follow_layer(satu_op_id id) {
  static const satu_op_id followers[] = {
      SATU_OP_SOFTMAX, SATU_OP_LOG_SOFTMAX, SATU_OP_LOGISTIC,    SATU_OP_RELU,           SATU_OP_RELU6, SATU_OP_RESHAPE,
      SATU_OP_SQUEEZE, SATU_OP_TRANSPOSE,   SATU_OP_QUANTIZE,    SATU_OP_DEQUANTIZE,     SATU_OP_ADD,   SATU_OP_MUL,
      SATU_OP_DIV,     SATU_OP_MEAN,        SATU_OP_EXPAND_DIMS, SATU_OP_AVERAGE_POOL_2D};
  for (size_t i = 0; i < SATU_COUNT(followers); i++)
    if (followers[i] == id) return true;
  return false;
}

// With the classifier goes all that reads it, such as the arithmetic that makes a shape for its output.
static satu_status head_find_classifier(head_editor *h, satu_error *err) {
  const satu_graph *graph = h->graph;
  if (graph->output_count != 1)
    return satu_fail(err, SATU_UNSUPPORTED, "a classifier has one output, but this model has %d", graph->output_count);
  h->output = graph->outputs[0].value;
  for (int value = h->output; !h->classifier;) {
    if (graph->values[value].producer == SATU_NONE)
      return satu_fail(err, SATU_UNSUPPORTED, "the model has no layer that could be a classifier");
    const satu_node *node = &graph->nodes[graph->values[value].producer];
    if (!node->op || node->problem || (!head_is_layer(node->op->id) && !head_may_follow_layer(node->op->id)))
      return satu_node_wrap(
          node, satu_fail(err, SATU_UNSUPPORTED, "it makes the output, and is no part of a classifier"), err);
    if (head_is_layer(node->op->id)) h->classifier = node;
    value =
        node->in[node->in_count > 1 && node->in[1] != SATU_NONE && satu_value_constant(&graph->values[node->in[0]])];
  }
  h->dropped = satu_edit_take(&h->edit, h->edit.operators.count, sizeof(bool));
  if (!h->dropped) return h->edit.writer.status;
  for (const satu_node *node = h->classifier; node < graph->nodes + graph->node_count; node++) {
    bool *dropped = &h->dropped[node->source_index];
    *dropped = node == h->classifier;
    for (int i = 0; i < node->in_count; i++) {
      const int producer = node->in[i] == SATU_NONE ? SATU_NONE : graph->values[node->in[i]].producer;
      *dropped |= producer != SATU_NONE && h->dropped[graph->nodes[producer].source_index];
    }
  }
  return SATU_OK;
}

// The old weights cannot be cut out of the file, but as zeros they compress to nothing.
static satu_status head_drop_classifier(head_editor *h) {
  satu_model_edit *edit = &h->edit;
  satu_constant_census census;
  SATU_TRY(satu_take_census(edit, &census));
  for (int i = 1; i < h->classifier->in_count; i++) {
    const int tensor = h->classifier->in[i];
    if (tensor != SATU_NONE && satu_constant_is_alone(&census, tensor, 1, true))
      satu_edit_patch(edit, census.stored[tensor], NULL, census.stored[tensor].count);
  }
  size_t kept = 0;
  for (size_t i = 0; i < edit->operators.count; i++)
    if (!h->dropped[i]) edit->operators.items[kept++] = edit->operators.items[i];
  edit->operators.count = kept;
  return SATU_OK;
}

static int32_t head_add_tensor(head_editor *h, const char *name, satu_operand shape, int32_t buffer) {
  const satu_ref ref =
      satu_edit_write_tensor(&h->edit, satu_string_of(name), &shape, buffer == 0 && h->open_batch, buffer);
  return satu_edit_append(&h->edit, &h->edit.tensors, ref);
}

static int32_t head_add_constant(head_editor *h, const char *name, satu_operand x) {
  return head_add_tensor(h, name, x, satu_edit_add_buffer(&h->edit, x.data, satu_bytes(&x)));
}

typedef struct {
  int32_t code, version, options_tag;
  float beta; // Of a softmax. The other operators have default options.
  int32_t in[3];
  size_t in_count;
  int32_t out;
} head_operator;

static int32_t head_add_operator(head_editor *h, head_operator op) {
  satu_model_edit *edit = &h->edit;
  satu_flat_writer *w = &edit->writer;
  const int32_t code = satu_edit_append(
      edit, &edit->codes, SATU_WRITE_TABLE(w, "1o44", SATU_NO_TABLE, {0, op.code}, {2, op.version}, {3, op.code}));
  const satu_ref options =
      op.options_tag ? SATU_WRITE_TABLE(w, op.beta != 0 ? "4" : "", SATU_NO_TABLE, {0, satu_float_bits(op.beta)}) : 0;
  const satu_ref in = satu_write_vector(w, op.in, op.in_count, 4, 4), out = satu_write_vector(w, &op.out, 1, 4, 4);
  satu_edit_append(edit, &edit->operators,
                   SATU_WRITE_TABLE(w, SATU_OPERATOR_LAYOUT, SATU_NO_TABLE, {0, code}, {1, in}, {2, out},
                                    {3, op.options_tag}, {4, options}));
  return op.out;
}

// The output keeps its index and its name, so signatures still find it.
static satu_status head_add_layers(head_editor *h, int64_t classes, satu_error *err) {
  enum { FULLY_CONNECTED_OPTIONS = 8, SOFTMAX_OPTIONS = 9, REDUCER_OPTIONS = 27 };
  const satu_value *values = h->graph->values;
  int32_t features = h->classifier->in[0];
  satu_operand shape = values[features].operand;
  const satu_operand *old = &values[h->classifier->out[0]].operand, *output = &values[h->output].operand;
  const int64_t batch = h->graph->input_count > 0 ? values[h->graph->inputs[0].value].operand.dim[0] : 0;
  const bool pools = shape.rank == 4 && satu_elements(old) > satu_elements(output);
  if (batch == 0 || shape.rank < 2 || shape.dim[0] != batch || satu_elements(&shape) == 0 || shape.data ||
      (int64_t)satu_elements(output) != batch * satu_last_dim(old))
    return satu_node_wrap(
        h->classifier,
        satu_fail(err, SATU_UNSUPPORTED,
                  "it turns %s into an output of %s, which is not one list of classes for each sample",
                  satu_shape_text(&shape).text, satu_shape_text(output).text),
        err);
  h->open_batch = values[h->graph->inputs[0].value].open_dims & 1;
  if (shape.type != SATU_FLOAT32) {
    const int32_t version = shape.type == SATU_UINT8 ? 1 : shape.type == SATU_INT8 ? 2 : 3;
    shape.type = SATU_FLOAT32;
    features = head_add_operator(h, (head_operator){SATU_CODE_DEQUANTIZE, version, .in = {features}, 1,
                                                    head_add_tensor(h, "head/features", shape, 0)});
  }
  if (pools) {
    const int32_t axes =
        head_add_constant(h, "head/axes", (satu_operand){SATU_INT32, 1, {2}, .data = (int32_t[]){1, 2}});
    shape = (satu_operand){SATU_FLOAT32, 2, {batch, shape.dim[3]}};
    features = head_add_operator(
        h, (head_operator){
               SATU_CODE_MEAN, 1, REDUCER_OPTIONS, 0, {features, axes}, 2, head_add_tensor(h, "head/mean", shape, 0)});
  }
  const int64_t depth = (int64_t)satu_dims_product(&shape, 1, shape.rank);
  if (depth > INT32_MAX / 4 / classes) return satu_fail(err, SATU_UNSUPPORTED, "the head would pass 2 GB");
  const satu_operand scores = {SATU_FLOAT32, 2, {batch, classes}};
  const int32_t weights = head_add_constant(h, "head/weights", (satu_operand){SATU_FLOAT32, 2, {classes, depth}});
  const int32_t bias = head_add_constant(h, "head/bias", (satu_operand){SATU_FLOAT32, 1, {classes}});
  const int32_t logits = head_add_operator(h, (head_operator){SATU_CODE_FULLY_CONNECTED,
                                                              1,
                                                              FULLY_CONNECTED_OPTIONS,
                                                              0,
                                                              {features, weights, bias},
                                                              3,
                                                              head_add_tensor(h, "head/logits", scores, 0)});
  head_add_operator(h, (head_operator){SATU_CODE_SOFTMAX, 1, SOFTMAX_OPTIONS, 1, {logits}, 1, h->output});
  h->edit.tensors.items[h->output] =
      satu_edit_write_tensor(&h->edit, values[h->output].name, &scores, h->open_batch, 0);
  return SATU_OK;
}

// Field slots of the metadata's own FlatBuffer.
enum {
  HEAD_MODEL_GRAPHS = 3,
  HEAD_GRAPH_INPUTS = 2,
  HEAD_GRAPH_OUTPUTS,
  HEAD_TENSOR_CONTENT = 3,
  HEAD_TENSOR_FILES = 6
};

static satu_ref head_describe_output(satu_flat_writer *w) {
  enum { TENSOR_AXIS_LABELS = 2, FEATURE_PROPERTIES = 1 };
  const satu_ref path = satu_write_string(w, satu_string_of(HEAD_LABEL_FILE));
  const satu_ref file = SATU_WRITE_TABLE(w, "oo1", SATU_NO_TABLE, {0, path}, {2, TENSOR_AXIS_LABELS});
  const satu_ref files = satu_write_refs(w, &file, 1), name = satu_write_string(w, satu_string_of("probability"));
  const satu_ref properties = satu_write_table(w, "", SATU_NO_TABLE, NULL, 0);
  const satu_ref content = SATU_WRITE_TABLE(w, "1o", SATU_NO_TABLE, {0, FEATURE_PROPERTIES}, {1, properties});
  const satu_ref tensor = SATU_WRITE_TABLE(w, "ooooooo", SATU_NO_TABLE, {0, name}, {HEAD_TENSOR_CONTENT, content},
                                           {HEAD_TENSOR_FILES, files});
  return satu_write_refs(w, &tensor, 1);
}

static void head_drop_old_labels(satu_model_edit *edit, satu_table graph) {
  const satu_tables outputs = satu_field_tables(graph, HEAD_GRAPH_OUTPUTS);
  if (outputs.offsets.count == 0) return;
  const satu_tables files = satu_field_tables(satu_tables_at(outputs, 0), HEAD_TENSOR_FILES);
  satu_attachment_edit *change = &edit->attachment;
  change->dropped = satu_edit_take(edit, files.offsets.count, sizeof(satu_string));
  for (size_t i = 0; change->dropped && i < files.offsets.count; i++)
    change->dropped[change->dropped_count++] = satu_field_string(satu_tables_at(files, i), 0);
}

// All else that the old metadata says stays, the inputs' normalisation for one.
static satu_status head_write_metadata(head_editor *h, satu_flat_writer *w) {
  satu_model_edit *edit = &h->edit;
  satu_vector old;
  SATU_TRY(satu_schema_find_metadata(&edit->schema, HEAD_METADATA_NAME, &old, w->err));
  satu_reader reader = {old.data, old.count};
  const satu_table model = old.count > 0 ? satu_root_table(&reader) : SATU_NO_TABLE;
  const satu_tables old_graphs = satu_field_tables(model, HEAD_MODEL_GRAPHS);
  const satu_table old_graph = old_graphs.offsets.count > 0 ? satu_tables_at(old_graphs, 0) : SATU_NO_TABLE;
  satu_ref_list graphs = {0}, inputs = {0};
  satu_flat_field fields[] = {{HEAD_GRAPH_OUTPUTS, head_describe_output(w)}, {HEAD_GRAPH_INPUTS}};
  const bool has_inputs = satu_field_tables(old_graph, HEAD_GRAPH_INPUTS).offsets.count > 0;
  for (int i = 0; !has_inputs && i < h->graph->input_count; i++)
    satu_edit_append(edit, &inputs, satu_write_table(w, "", SATU_NO_TABLE, NULL, 0));
  if (!has_inputs) fields[1].value = satu_write_refs(w, inputs.items, inputs.count);
  satu_edit_append(edit, &graphs, satu_write_table(w, "oooooooooo", old_graph, fields, has_inputs ? 1 : 2));
  for (size_t i = 1; i < old_graphs.offsets.count; i++)
    satu_edit_append(edit, &graphs, (satu_ref)satu_tables_at(old_graphs, i).start);
  head_drop_old_labels(edit, old_graph);
  if (reader.broken) return satu_fail(w->err, SATU_INVALID_MODEL, "its " HEAD_METADATA_NAME " is corrupt");
  const satu_ref list = satu_write_refs(w, graphs.items, graphs.count);
  const satu_piece front =
      satu_write_root(w, SATU_WRITE_TABLE(w, "oooooooo", model, {HEAD_MODEL_GRAPHS, list}), "M001");
  SATU_TRY(w->status);
  uint8_t *bytes = satu_edit_take(edit, front.size + old.count, 1);
  if (!bytes) return edit->writer.status;
  memcpy(bytes, front.data, front.size);
  if (old.count > 0) memcpy(bytes + front.size, old.data, old.count);
  satu_edit_set_metadata(edit, HEAD_METADATA_NAME, satu_edit_add_buffer(edit, bytes, front.size + old.count));
  return SATU_OK;
}

static satu_status head_attach_labels(satu_model_edit *edit, const char *const *labels, size_t count, satu_error *err) {
  if (count < 2 || count > INT32_MAX || !labels)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "a classifier needs at least 2 classes, not %zu", count);
  size_t bytes = 0;
  for (size_t i = 0; i < count; i++) {
    if (!labels[i] || !labels[i][0] || strpbrk(labels[i], "\r\n"))
      return satu_fail(err, SATU_INVALID_ARGUMENT, "the label of class %zu is empty or has a line break", i);
    bytes += strlen(labels[i]) + 1;
  }
  char *text = satu_edit_take(edit, bytes + 1, 1), *at = text;
  for (size_t i = 0; text && i < count; i++) at = stpcpy(stpcpy(at, labels[i]), "\n");
  edit->attachment = (satu_attachment_edit){HEAD_LABEL_FILE, {text, bytes}};
  return edit->writer.status;
}

static satu_status head_rewrite(head_editor *h, const char *const *labels, size_t count, satu_piece *file) {
  satu_error *err = h->edit.writer.err;
  SATU_TRY(head_attach_labels(&h->edit, labels, count, err));
  SATU_TRY(head_find_classifier(h, err));
  SATU_TRY(head_drop_classifier(h));
  SATU_TRY(head_add_layers(h, (int64_t)count, err));
  satu_edit_set_metadata(&h->edit, SATU_SETTINGS_NAME, 0); // Its operators are those of the old model.
  satu_flat_writer metadata = {.err = err};
  const satu_status status = head_write_metadata(h, &metadata);
  satu_block_free(&metadata.block);
  return status == SATU_OK ? satu_edit_finish(&h->edit, file) : status;
}

satu_status satu_trainer_replace_head(satu_trainer *trainer, const char *const *labels, size_t count, satu_error *err) {
  SATU_TRY(satu_trainer_expect_fresh(trainer, err));
  head_editor h = {.graph = &trainer->model->module.graphs[0]};
  satu_piece file = {0};
  satu_status status = satu_edit_open(&h.edit, trainer->file.data, trainer->file.size, err);
  if (status == SATU_OK) status = head_rewrite(&h, labels, count, &file);
  satu_edit_close(&h.edit);
  SATU_TRY(status);
  // The region outlives the cache of packed weights, whose keys point into the file.
  const void *copy = satu_region_copy(&trainer->model->module.region, file.data, file.size);
  satu_free((void *)file.data);
  if (!copy) return satu_no_memory(err);
  const satu_package_model old = trainer->file;
  trainer->file = (satu_package_model){"", copy, file.size, false};
  trainer->changed = true;
  status = satu_trainer_import(trainer, err);
  if (status != SATU_OK) trainer->file = old;
  SATU_TRY(status);
  trainer->new_head = true;
  trainer->stored_options = NULL;
  return SATU_OK;
}
