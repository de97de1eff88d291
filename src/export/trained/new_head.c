// Replaces a model's classifier. It makes a new file, which is then trained like any other.
#include "files/read.h"
#include "files/tflite/write.h"
#include "graph/build.h"
#include "ops/nn/softmax.h"
#include "runtime/metadata/restate.h"
#include "train/settings.h"
#include "train/trainer.h"

#define HEAD_LABEL_FILE "labels.txt"

typedef struct {
  satu_module module;
  satu_builder b;
  satu_node classifier;
  int output;
  satu_attachment_edit attachments;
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

static bool head_is_constant(const satu_value *value) {
  return satu_value_constant(value) || (value->stored && value->stored->tensor.constant);
}

static satu_status head_find_classifier(head_editor *h, int *index, satu_error *err) {
  const satu_graph *graph = h->b.graph;
  if (graph->output_count != 1)
    return satu_fail(err, SATU_UNSUPPORTED, "a classifier has one output, but this model has %d", graph->output_count);
  h->output = graph->outputs[0].value;
  for (int value = h->output;;) {
    *index = graph->values[value].producer;
    if (*index == SATU_NONE)
      return satu_fail(err, SATU_UNSUPPORTED, "the model has no layer that could be a classifier");
    const satu_node *node = &graph->nodes[*index];
    if (!node->op || node->problem || (!head_is_layer(node->op->id) && !head_may_follow_layer(node->op->id)))
      return satu_node_wrap(
          node, satu_fail(err, SATU_UNSUPPORTED, "it makes the output, and is no part of a classifier"), err);
    if (head_is_layer(node->op->id)) return SATU_OK;
    value = node->in[node->in_count > 1 && node->in[1] != SATU_NONE && head_is_constant(&graph->values[node->in[0]])];
  }
}

// With the classifier goes all that reads it, such as the arithmetic that makes a shape for its output, and so do the
// weights that nothing else reads.
static void head_drop_classifier(head_editor *h, int index) {
  satu_graph *graph = h->b.graph;
  h->classifier = graph->nodes[index];
  graph->nodes[index].dead = true;
  for (satu_node *node = graph->nodes + index; node < graph->nodes + graph->node_count; node++)
    for (int i = 0; i < node->in_count; i++) {
      const int producer = node->in[i] == SATU_NONE ? SATU_NONE : graph->values[node->in[i]].producer;
      node->dead |= producer != SATU_NONE && graph->nodes[producer].dead;
    }
  satu_graph_tidy(graph);
  for (int i = 1; i < h->classifier.in_count; i++) {
    satu_value *weights = h->classifier.in[i] == SATU_NONE ? NULL : &graph->values[h->classifier.in[i]];
    if (weights && weights->readers == 0 && !weights->stored) weights->operand.data = NULL;
  }
}

static int head_dequantize(satu_builder *b, int features) {
  const satu_type type = b->graph->values[features].operand.type;
  if (type == SATU_FLOAT32) return features;
  const int floats = satu_build_name(b, satu_build_unary(b, SATU_OP_DEQUANTIZE, features), "head/features");
  if (b->status == SATU_OK)
    b->graph->nodes[b->graph->node_count - 1].stored.version = type == SATU_UINT8 ? 1 : type == SATU_INT8 ? 2 : 3;
  return floats;
}

static int head_pool(satu_builder *b, int features) {
  const int in[] = {features, satu_build_name(b, satu_build_list(b, (int64_t[]){1, 2}, 2), "head/axes")};
  return satu_build_name(b, satu_build_float(b, SATU_OP_MEAN, NULL, 0, in, 2), "head/mean");
}

static int head_score(satu_builder *b, int features, int64_t classes, int64_t depth) {
  const int weights = satu_build_zeros(b, (satu_operand){.type = SATU_FLOAT32, .rank = 2, .dim = {classes, depth}});
  const int bias = satu_build_zeros(b, (satu_operand){.type = SATU_FLOAT32, .rank = 1, .dim = {classes}});
  const int in[] = {features, satu_build_name(b, weights, "head/weights"), satu_build_name(b, bias, "head/bias")};
  return satu_build_name(b, satu_build_float(b, SATU_OP_FULLY_CONNECTED, NULL, 0, in, 3), "head/logits");
}

// Training needs a batch first, so an input that is one bare row, such as a window of sound, gets that axis.
static void head_add_batch_axis(head_editor *h) {
  satu_builder *b = &h->b;
  satu_graph *graph = b->graph;
  if (graph->input_count != 1) return;
  const int old = graph->inputs[0].value;
  const satu_value row = graph->values[old];
  if (row.operand.rank != 1 || row.open_dims || row.operand.dim[0] < 2 ||
      graph->values[h->classifier.in[0]].operand.dim[0] != 1)
    return;
  satu_operand shape = row.operand;
  shape.rank = 2;
  shape.dim[0] = 1;
  shape.dim[1] = row.operand.dim[0];
  const int batch = satu_build_value(b, shape);
  satu_build_reshape(b, batch, row.operand);
  satu_build_into(b, old);
  if (b->status != SATU_OK) return;
  graph->values[batch].name = row.name;
  graph->values[old].name = satu_string_of("head/row");
  graph->inputs[0].value = batch;
  b->status = satu_graph_sort(b->module, graph, b->err);
}

// The output keeps its index and its name, so signatures still find it.
static satu_status head_add_layers(head_editor *h, int64_t classes, satu_error *err) {
  satu_builder *b = &h->b;
  satu_graph *graph = b->graph;
  int features = h->classifier.in[0];
  const satu_operand shape = graph->values[features].operand, output = graph->values[h->output].operand;
  const satu_operand old = graph->values[h->classifier.out[0]].operand;
  const int64_t batch = graph->input_count > 0 ? graph->values[graph->inputs[0].value].operand.dim[0] : 0;
  if (batch == 0 || shape.rank < 2 || shape.dim[0] != batch || satu_elements(&shape) == 0 || shape.data ||
      (int64_t)satu_elements(&output) != batch * satu_last_dim(&old))
    return satu_node_wrap(
        &h->classifier,
        satu_fail(err, SATU_UNSUPPORTED,
                  "it turns %s into an output of %s, which is not one list of classes for each sample",
                  satu_shape_text(&shape).text, satu_shape_text(&output).text),
        err);
  const bool pools = shape.rank == 4 && satu_elements(&old) > satu_elements(&output);
  const int64_t depth = pools ? shape.dim[3] : (int64_t)satu_dims_product(&shape, 1, shape.rank);
  if (depth > INT32_MAX / 4 / classes) return satu_fail(err, SATU_UNSUPPORTED, "the head would pass 2 GB");

  const int first_new = graph->value_count;
  features = head_dequantize(b, features);
  if (pools) features = head_pool(b, features);
  const int logits = head_score(b, features, classes, depth);
  const satu_softmax_options softmax = {.beta = 1};
  satu_build_float(b, SATU_OP_SOFTMAX, &softmax, sizeof softmax, &logits, 1);
  satu_build_into(b, h->output);
  const unsigned open_batch = graph->values[graph->inputs[0].value].open_dims & 1;
  for (int i = first_new; i < graph->value_count; i++)
    if (!satu_value_constant(&graph->values[i])) graph->values[i].open_dims = open_batch;
  graph->values[h->output].open_dims = open_batch;
  graph->values[h->output].stored = NULL;
  return b->status;
}

static satu_ref head_describe_output(satu_flat_writer *w) {
  enum { FEATURE_PROPERTIES = 1 };
  const satu_ref path = satu_write_string(w, satu_string_of(HEAD_LABEL_FILE));
  const satu_ref file = SATU_WRITE_TABLE(w, "oo1", SATU_NO_TABLE, {0, path}, {STATED_FILE_KIND, STATED_AXIS_LABELS});
  const satu_ref files = satu_write_refs(w, &file, 1), name = satu_write_string(w, satu_string_of("probability"));
  const satu_ref properties = satu_write_table(w, "", SATU_NO_TABLE, NULL, 0);
  const satu_ref content = SATU_WRITE_TABLE(w, "1o", SATU_NO_TABLE, {0, FEATURE_PROPERTIES}, {1, properties});
  const satu_ref tensor = SATU_WRITE_TABLE(w, "ooooooo", SATU_NO_TABLE, {0, name}, {STATED_TENSOR_CONTENT, content},
                                           {STATED_TENSOR_FILES, files});
  return satu_write_refs(w, &tensor, 1);
}

static void head_drop_old_labels(head_editor *h, satu_table graph) {
  const satu_tables outputs = satu_field_tables(graph, STATED_GRAPH_OUTPUTS);
  if (outputs.offsets.count == 0) return;
  const satu_tables files = satu_field_tables(satu_tables_at(outputs, 0), STATED_TENSOR_FILES);
  satu_attachment_edit *change = &h->attachments;
  change->dropped = satu_build_take(&h->b, files.offsets.count, sizeof(satu_string));
  for (size_t i = 0; change->dropped && i < files.offsets.count; i++)
    change->dropped[change->dropped_count++] = satu_field_string(satu_tables_at(files, i), STATED_NAME);
}

// Removes every entry of that name from the metadata, and gives the bytes of the first.
static satu_vector head_take_metadata(satu_module *module, const char *name) {
  satu_vector bytes = {0};
  int kept = 0;
  for (int i = 0; i < module->metadata_count; i++) {
    if (!satu_string_equal(module->metadata[i].name, satu_string_of(name)))
      module->metadata[kept++] = module->metadata[i];
    else if (!bytes.data)
      bytes = module->metadata[i].bytes;
  }
  module->metadata_count = kept;
  return bytes;
}

// The schema wants every input described, if only by an empty table.
static satu_ref head_describe_graph(void *context, satu_flat_writer *w, satu_table old) {
  head_editor *h = context;
  head_drop_old_labels(h, old);
  const satu_ref outputs = head_describe_output(w);
  if (satu_field_tables(old, STATED_GRAPH_INPUTS).offsets.count > 0)
    return SATU_WRITE_TABLE(w, "oooooooooo", old, {STATED_GRAPH_OUTPUTS, outputs});
  satu_ref *inputs = satu_build_take(&h->b, (size_t)h->b.graph->input_count, sizeof *inputs);
  const size_t count = inputs ? (size_t)h->b.graph->input_count : 0;
  for (size_t i = 0; i < count; i++) inputs[i] = satu_write_table(w, "", SATU_NO_TABLE, NULL, 0);
  return SATU_WRITE_TABLE(w, "oooooooooo", old, {STATED_GRAPH_OUTPUTS, outputs},
                          {STATED_GRAPH_INPUTS, satu_write_refs(w, inputs, count)});
}

// All else that the old metadata says stays, the inputs' normalisation for one.
static satu_status head_write_metadata(head_editor *h, satu_error *err) {
  satu_vector bytes = head_take_metadata(&h->module, SATU_STATED_ENTRY);
  SATU_TRY(satu_restate_main_graph(&h->module.region, &bytes, head_describe_graph, h, err));
  satu_metadata_entry *entry = SATU_APPEND(&h->module, h->module.metadata, h->module.metadata_count);
  if (!entry) return satu_no_memory(err);
  *entry = (satu_metadata_entry){.name = satu_string_of(SATU_STATED_ENTRY), .bytes = bytes};
  return h->b.status;
}

static satu_status head_list_labels(satu_region *region, const char *const *labels, size_t count, satu_piece *list,
                                    satu_error *err) {
  if (count < 2 || count > INT32_MAX || !labels)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "a classifier needs at least 2 classes, not %zu", count);
  size_t bytes = 0;
  for (size_t i = 0; i < count; i++) {
    if (!labels[i] || !labels[i][0] || strpbrk(labels[i], "\r\n"))
      return satu_fail(err, SATU_INVALID_ARGUMENT, "the label of class %zu is empty or has a line break", i);
    bytes += strlen(labels[i]) + 1;
  }
  char *text = SATU_TAKE(region, char, bytes + 1), *at = text;
  if (!text) return satu_no_memory(err);
  for (size_t i = 0; i < count; i++) at = stpcpy(stpcpy(at, labels[i]), "\n");
  *list = (satu_piece){.data = text, .size = bytes};
  return SATU_OK;
}

static satu_status head_rewrite(head_editor *h, const satu_package_model *file, int64_t classes, satu_error *err) {
  SATU_TRY(satu_import_file(&h->module, file, &(satu_import_hooks){0}, err));
  SATU_TRY(satu_import_extras(&h->module, file, err));
  h->b = (satu_builder){.module = &h->module, .graph = h->module.graphs, .source.source_index = SATU_NONE, .err = err};
  int classifier;
  SATU_TRY(head_find_classifier(h, &classifier, err));
  head_drop_classifier(h, classifier);
  head_add_batch_axis(h);
  SATU_TRY(h->b.status);
  SATU_TRY(head_add_layers(h, classes, err));
  head_take_metadata(&h->module, SATU_SETTINGS_NAME); // Its operators are those of the old model.
  return head_write_metadata(h, err);
}

// The trainer's region outlives the cache of packed weights, whose keys point into the file.
static satu_status head_make_file(satu_trainer *trainer, satu_piece labels, size_t count, satu_piece *file,
                                  satu_error *err) {
  head_editor h = {.attachments = {.name = HEAD_LABEL_FILE, .contents = labels}};
  satu_written_model written = {0};
  satu_status status = head_rewrite(&h, &trainer->file, (int64_t)count, err);
  if (status == SATU_OK)
    status = satu_write_model(&h.module, strcmp(h.module.format, "circle") == 0, &h.attachments, &written, err);
  if (status == SATU_OK)
    status = satu_join_pieces(&trainer->model->module.region, written.pieces, written.piece_count, file, err);
  satu_written_model_free(&written);
  satu_region_free(&h.b.work);
  satu_region_free(&h.module.region);
  return status;
}

satu_status satu_trainer_replace_head(satu_trainer *trainer, const char *const *labels, size_t count, satu_error *err) {
  SATU_TRY(satu_trainer_expect_fresh(trainer, err));
  satu_piece list, file;
  SATU_TRY(head_list_labels(&trainer->model->module.region, labels, count, &list, err));
  SATU_TRY(head_make_file(trainer, list, count, &file, err));
  const satu_package_model old = trainer->file;
  trainer->file = (satu_package_model){.path = "", .data = file.data, .size = file.size};
  trainer->changed = true;
  const satu_status status = satu_trainer_import(trainer, err);
  if (status != SATU_OK) trainer->file = old;
  SATU_TRY(status);
  trainer->head_labels = list;
  trainer->stored_options = NULL;
  return SATU_OK;
}
