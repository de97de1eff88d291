#include "files/tflite/patch.h"

#include "files/archive.h"

struct satu_edit_patch {
  size_t position, bytes;
  const void *data;
};

void *satu_edit_take(satu_model_edit *edit, size_t count, size_t size) {
  if (edit->writer.status != SATU_OK) return NULL;
  void *memory = satu_region_take(&edit->region, count, size);
  if (!memory) edit->writer.status = satu_no_memory(edit->writer.err);
  return memory;
}

int32_t satu_edit_append(satu_model_edit *edit, satu_ref_list *list, satu_ref ref) {
  satu_ref *items = satu_region_grow(&edit->region, list->items, list->count, sizeof *items);
  if (!items) {
    edit->writer.status = satu_no_memory(edit->writer.err);
    return 0;
  }
  items[list->count] = ref;
  list->items = items;
  return (int32_t)list->count++;
}

static void edit_list_old(satu_model_edit *edit, satu_tables tables, satu_ref_list *list) {
  for (size_t i = 0; i < tables.offsets.count; i++)
    satu_edit_append(edit, list, (satu_ref)satu_tables_at(tables, i).start);
}

satu_status satu_edit_open(satu_model_edit *edit, const void *data, size_t size, satu_error *err) {
  *edit = (satu_model_edit){.writer.err = err};
  SATU_TRY(satu_schema_open(&edit->schema, data, size, err));
  SATU_TRY(satu_schema_read_subgraph(&edit->schema, 0, &edit->main, err));
  edit->graphs = satu_edit_take(edit, edit->schema.subgraphs.offsets.count, sizeof *edit->graphs);
  edit_list_old(edit, edit->schema.buffers, &edit->buffers);
  edit_list_old(edit, satu_schema_metadata(&edit->schema), &edit->metadata);
  SATU_TRY(satu_schema_check(&edit->schema, err));
  return edit->writer.status;
}

void satu_edit_close(satu_model_edit *edit) {
  satu_allocation_free(&edit->writer.block);
  satu_region_free(&edit->region);
}

satu_graph_edit *satu_edit_graph(satu_model_edit *edit, size_t index) {
  satu_graph_edit *graph = &edit->graphs[index];
  if (graph->edited) return graph;
  const satu_table stored = satu_tables_at(edit->schema.subgraphs, index);
  edit_list_old(edit, satu_field_tables(stored, SUBGRAPH_TENSORS), &graph->tensors);
  edit_list_old(edit, satu_field_tables(stored, SUBGRAPH_OPERATORS), &graph->operators);
  graph->edited = true;
  return graph;
}

void satu_edit_patch(satu_model_edit *edit, satu_vector stored, const void *data, size_t bytes) {
  struct satu_edit_patch *patches = satu_region_grow(&edit->region, edit->patches, edit->patch_count, sizeof *patches);
  if (!patches) {
    edit->writer.status = satu_no_memory(edit->writer.err);
    return;
  }
  patches[edit->patch_count++] = (struct satu_edit_patch){
      .position = (size_t)(stored.data - edit->schema.reader.data), .bytes = bytes, .data = data};
  edit->patches = patches;
}

int32_t satu_edit_add_buffer(satu_model_edit *edit, const void *data, size_t bytes) {
  satu_flat_writer *w = &edit->writer;
  if (edit->buffers.count == 0) satu_edit_append(edit, &edit->buffers, satu_write_table(w, "", SATU_NO_TABLE, NULL, 0));
  const satu_ref vector = satu_write_vector(w, data, bytes, 1, SATU_ALIGNMENT);
  return satu_edit_append(edit, &edit->buffers,
                          SATU_WRITE_TABLE(w, SATU_BUFFER_LAYOUT, SATU_NO_TABLE, {BUFFER_DATA, vector}));
}

satu_ref satu_edit_write_tensor(satu_model_edit *edit, satu_string name, const satu_operand *shape, int32_t buffer) {
  satu_flat_writer *w = &edit->writer;
  int32_t dims[SATU_MAX_RANK] = {0};
  for (int i = 0; i < shape->rank; i++) dims[i] = (int32_t)shape->dim[i];
  const satu_ref sizes = satu_write_vector(w, dims, (size_t)shape->rank, 4, 4), text = satu_write_string(w, name);
  return SATU_WRITE_TABLE(w, SATU_TENSOR_LAYOUT, SATU_NO_TABLE, {TENSOR_SHAPE, sizes}, {TENSOR_BUFFER, buffer},
                          {TENSOR_NAME, text});
}

void satu_edit_set_metadata(satu_model_edit *edit, const char *name, int32_t buffer) {
  const satu_tables old = satu_schema_metadata(&edit->schema);
  size_t kept = 0;
  for (size_t i = 0; i < edit->metadata.count; i++) {
    bool replaced = false;
    for (size_t j = 0; j < old.offsets.count && !replaced; j++) {
      const satu_table entry = satu_tables_at(old, j);
      replaced = edit->metadata.items[i] == (satu_ref)entry.start &&
                 satu_string_equal(satu_field_string(entry, METADATA_NAME), satu_string_of(name));
    }
    if (!replaced) edit->metadata.items[kept++] = edit->metadata.items[i];
  }
  edit->metadata.count = kept;
  const satu_ref text = satu_write_string(&edit->writer, satu_string_of(name));
  satu_edit_append(edit, &edit->metadata,
                   SATU_WRITE_TABLE(&edit->writer, SATU_NAMED_INDEX_LAYOUT, SATU_NO_TABLE, {METADATA_NAME, text},
                                    {METADATA_BUFFER, buffer}));
}

static satu_ref edit_write_list(satu_model_edit *edit, const satu_ref_list *list) {
  return satu_write_refs(&edit->writer, list->items, list->count);
}

static satu_piece edit_write_front(satu_model_edit *edit) {
  satu_flat_writer *w = &edit->writer;
  satu_ref_list subgraphs = {0};
  edit_list_old(edit, edit->schema.subgraphs, &subgraphs);
  if (w->status != SATU_OK || subgraphs.count == 0) return (satu_piece){"", 0};
  for (size_t i = 0; i < subgraphs.count; i++) {
    const satu_graph_edit *graph = &edit->graphs[i];
    if (!graph->edited) continue;
    const satu_ref tensors = edit_write_list(edit, &graph->tensors),
                   operators = edit_write_list(edit, &graph->operators);
    subgraphs.items[i] =
        SATU_WRITE_TABLE(w, SATU_SUBGRAPH_LAYOUT(edit->schema.circle), satu_tables_at(edit->schema.subgraphs, i),
                         {SUBGRAPH_TENSORS, tensors}, {SUBGRAPH_OPERATORS, operators});
  }
  const satu_ref graphs = edit_write_list(edit, &subgraphs);
  const satu_ref buffers = edit_write_list(edit, &edit->buffers), metadata = edit_write_list(edit, &edit->metadata);
  const satu_ref root =
      SATU_WRITE_TABLE(w, SATU_MODEL_LAYOUT, satu_root_table(&edit->schema.reader), {MODEL_SUBGRAPHS, graphs},
                       {MODEL_BUFFERS, buffers}, {MODEL_METADATA, metadata});
  return satu_write_root(w, root, (const char *)edit->schema.reader.data + 4);
}

// Data after the FlatBuffer is found by its distance from the start of the file.
static void edit_shift_offsets(satu_tables tables, int slot, size_t shift, uint8_t *copy, size_t kept) {
  for (size_t i = 0; i < tables.offsets.count; i++) {
    const satu_table table = satu_tables_at(tables, i);
    const uint64_t offset = (uint64_t)satu_field_i64(table, slot, 0), moved = offset + shift;
    const size_t at = satu_field_position(table, slot, sizeof moved);
    if (offset > 1 && at + sizeof moved <= kept) memcpy(copy + at, &moved, sizeof moved);
  }
}

satu_status satu_edit_finish(satu_model_edit *edit, satu_piece *file) {
  const satu_schema *schema = &edit->schema;
  const satu_piece front = edit->writer.used > 0 ? edit_write_front(edit) : (satu_piece){"", 0};
  size_t kept = schema->reader.size;
  satu_piece ending = {"", 0};
  SATU_TRY(edit->writer.status);
  if (front.size > 0) {
    const satu_archive archive = satu_find_archive((satu_vector){.data = schema->reader.data, .count = kept});
    SATU_TRY(satu_end_archive(&archive, &(satu_attachment_edit){0}, front.size + archive.members, &edit->region,
                              &ending, edit->writer.err));
    kept = archive.directory;
  }
  uint8_t *bytes = satu_allocate(front.size + satu_max_size(schema->reader.size, kept + ending.size));
  if (!bytes) return satu_no_memory(edit->writer.err);
  memcpy(bytes, front.data, front.size);
  uint8_t *copy = memcpy(bytes + front.size, schema->reader.data, schema->reader.size);
  for (size_t i = 0; i < edit->patch_count; i++)
    memcpy(copy + edit->patches[i].position, edit->patches[i].data, edit->patches[i].bytes);
  edit_shift_offsets(schema->buffers, BUFFER_OFFSET, front.size, copy, kept);
  for (size_t i = 0; i < schema->subgraphs.offsets.count; i++)
    edit_shift_offsets(satu_field_tables(satu_tables_at(schema->subgraphs, i), SUBGRAPH_OPERATORS),
                       OPERATOR_CUSTOM_OFFSET, front.size, copy, kept);
  memcpy(copy + kept, ending.data, ending.size);
  *file = (satu_piece){bytes, front.size + kept + ending.size};
  return SATU_OK;
}
