#include "export/trained/store_weights.h"

#include <stdio.h>

#include "train/trainer.h"

// Who reads a constant of the file, to tell whether overwriting it would change anything else.
typedef struct {
  satu_vector stored; // Empty unless it is a constant.
  bool floats;        // Dense float32.
  int reads;          // By operators, and as an output.
} stored_use;

typedef struct {
  satu_schema_subgraph schema;
  stored_use *tensors;
  int32_t **inputs; // Per operator: NULL or its new list of inputs.
} stored_graph;

typedef struct {
  satu_model_edit *edit;
  const satu_training *training;
  stored_graph *graphs;
} weight_store;

static void store_count_reads(satu_vector tensors, stored_graph *graph) {
  for (size_t i = 0; i < tensors.count; i++)
    if (satu_read_i32(tensors.data, i) >= 0) graph->tensors[satu_read_i32(tensors.data, i)].reads++;
}

static satu_status store_survey_graph(satu_model_edit *edit, size_t index, stored_graph *graph) {
  satu_error *err = edit->writer.err;
  const satu_schema_subgraph *schema = &graph->schema;
  SATU_TRY(satu_schema_read_subgraph(&edit->schema, index, &graph->schema, err));
  graph->tensors = satu_edit_take(edit, schema->tensors.offsets.count, sizeof *graph->tensors);
  graph->inputs = (int32_t **)satu_edit_take(edit, schema->operators.offsets.count, sizeof *graph->inputs);
  SATU_TRY(edit->writer.status);
  for (size_t i = 0; i < schema->tensors.offsets.count; i++) {
    satu_schema_tensor tensor;
    SATU_TRY(satu_schema_read_tensor(&edit->schema, schema, i, &tensor, err));
    const bool plain = !satu_table_present(tensor.sparsity) && !satu_table_present(tensor.compressed);
    graph->tensors[i] = (stored_use){.stored = tensor.stored, .floats = tensor.operand.type == SATU_FLOAT32 && plain};
  }
  for (size_t i = 0; i < schema->operators.offsets.count; i++) {
    satu_schema_operator op;
    SATU_TRY(satu_schema_read_operator(&edit->schema, schema, i, &op, err));
    store_count_reads(op.inputs, graph);
  }
  store_count_reads(schema->outputs, graph);
  return SATU_OK;
}

// Another signature that shares the bytes has the same weights, and follows, unless a converter merged equal values.
static bool store_has_own_bytes(const weight_store *s, const satu_weight *weight, const stored_use *own) {
  for (size_t g = 0; g < s->edit->schema.subgraphs.offsets.count; g++) {
    const stored_graph *graph = &s->graphs[g];
    for (size_t i = 0; i < graph->schema.tensors.offsets.count && (weight->uniform || s->training->reached[g]); i++) {
      const stored_use *other = &graph->tensors[i];
      if (other != own && other->stored.count > 0 && other->stored.data == own->stored.data) return false;
    }
  }
  return true;
}

static satu_vector store_old_inputs(const stored_graph *graph, size_t op) {
  return satu_field_vector(satu_tables_at(graph->schema.operators, op), OPERATOR_INPUTS, sizeof(int32_t));
}

static bool store_fits_in_place(const weight_store *s, const satu_weight *weight) {
  const stored_graph *graph = &s->graphs[weight->graph];
  for (const satu_weight_use *use = weight->uses; use < weight->uses + weight->use_count; use++)
    if (satu_read_i32(store_old_inputs(graph, (size_t)use->op).data, (size_t)use->input) != weight->tensor)
      return false;
  const stored_use *own = &graph->tensors[weight->tensor];
  return own->stored.count > 0 && own->floats && own->reads == weight->use_count && store_has_own_bytes(s, weight, own);
}

static void store_add_tensor(const weight_store *s, const satu_weight *weight, const satu_tensor *trained) {
  satu_model_edit *edit = s->edit;
  const stored_graph *graph = &s->graphs[weight->graph];
  satu_ref_list *tensors = &satu_edit_graph(edit, (size_t)weight->graph)->tensors;
  char name[512];
  const int length = snprintf(name, sizeof name, "%.480s/trained_%zu", trained->name, tensors->count);
  const int32_t buffer = satu_edit_add_buffer(edit, trained->data, satu_tensor_bytes(trained));
  const int32_t tensor = satu_edit_append(
      edit, tensors, satu_edit_write_tensor(edit, (satu_string){name, (size_t)length}, &trained->operand, buffer));
  for (const satu_weight_use *use = weight->uses; use < weight->uses + weight->use_count; use++) {
    const satu_vector old = store_old_inputs(graph, (size_t)use->op);
    int32_t **inputs = &graph->inputs[use->op];
    if (!*inputs) *inputs = satu_region_copy(&edit->region, old.data, old.count * sizeof(int32_t));
    if (*inputs)
      (*inputs)[use->input] = tensor;
    else
      edit->writer.status = satu_no_memory(edit->writer.err);
  }
}

static void store_rewire_operators(const weight_store *s, size_t index) {
  satu_flat_writer *w = &s->edit->writer;
  const stored_graph *graph = &s->graphs[index];
  for (size_t op = 0; op < graph->schema.operators.offsets.count && w->status == SATU_OK; op++) {
    if (!graph->inputs[op]) continue;
    const satu_ref list = satu_write_vector(w, graph->inputs[op], store_old_inputs(graph, op).count, 4, 4);
    satu_edit_graph(s->edit, index)->operators.items[op] =
        SATU_WRITE_TABLE(w, SATU_OPERATOR_LAYOUT, satu_tables_at(graph->schema.operators, op), {OPERATOR_INPUTS, list});
  }
}

satu_status satu_store_weights(satu_trainer *trainer, satu_model_edit *edit) {
  const size_t count = edit->schema.subgraphs.offsets.count;
  const weight_store s = {
      .edit = edit, .training = &trainer->training, .graphs = satu_edit_take(edit, count, sizeof(stored_graph))};
  SATU_TRY(edit->writer.status);
  for (size_t i = 0; i < count; i++) SATU_TRY(store_survey_graph(edit, i, &s.graphs[i]));
  for (int i = 0; i < trainer->training.weight_count; i++) {
    const satu_weight *weight = &trainer->training.weights[i];
    const satu_tensor *trained = satu_trainer_weight(trainer, (size_t)i);
    if (store_fits_in_place(&s, weight))
      satu_edit_patch(edit, s.graphs[weight->graph].tensors[weight->tensor].stored, trained->data,
                      satu_tensor_bytes(trained));
    else
      store_add_tensor(&s, weight, trained);
  }
  for (size_t i = 0; i < count; i++) store_rewire_operators(&s, i);
  return edit->writer.status;
}
