// A file is its tables, then the buffers, then any attached files. Each buffer has its length before it, and so is a
// vector of the FlatBuffer. Past that format's 2 GB, the tables give each constant's position in the file instead.
#include "files/tflite/writer.h"

enum { WRITE_SCHEMA_VERSION = 3, WRITE_LEAST_ALIGNMENT = 16, WRITE_LARGE_BUFFER = 1024 };

typedef struct {
  satu_piece contents;
  uint64_t position; // Of its first byte, from the end of the tables.
} write_buffer;

typedef struct {
  satu_model_writer w;
  write_buffer *buffers; // The first is empty, as the format demands. Those of metadata come next.
  size_t buffer_count, metadata_end;
  int32_t *by_address; // A hash table of their indices, so that constants that share bytes go on doing so.
  size_t table_size;
  uint64_t buffer_bytes;
} write_job;

void *satu_writer_take(satu_model_writer *w, size_t count, size_t size) {
  if (w->flat->status != SATU_OK) return NULL;
  void *memory = satu_region_take(w->region, count, size);
  if (!memory) w->flat->status = satu_no_memory(w->flat->err);
  return memory;
}

// Adds the buffer if it is new.
static int32_t write_buffer_index(write_job *job, satu_piece contents) {
  if (contents.size == 0) return 0;
  size_t at = (size_t)((uintptr_t)contents.data * UINT64_C(0x9e3779b97f4a7c15) >> 32) % job->table_size;
  while (job->by_address[at] && job->buffers[job->by_address[at]].contents.data != contents.data)
    at = (at + 1) % job->table_size;
  if (!job->by_address[at]) job->by_address[at] = (int32_t)job->buffer_count++;
  satu_piece *known = &job->buffers[job->by_address[at]].contents;
  *known = (satu_piece){.data = contents.data, .size = satu_max_size(known->size, contents.size)};
  return job->by_address[at];
}

static satu_piece write_metadata_contents(const satu_metadata_entry *entry) {
  return (satu_piece){.data = entry->bytes.data, .size = entry->bytes.count};
}

static satu_status write_place_buffers(write_job *job) {
  const satu_module *module = job->w.module;
  size_t most = 1 + (size_t)module->metadata_count;
  for (int i = 0; i < module->graph_count; i++) most += (size_t)module->graphs[i].value_count;
  job->table_size = 2 * most;
  job->buffers = satu_writer_take(&job->w, most, sizeof *job->buffers);
  job->by_address = satu_writer_take(&job->w, job->table_size, sizeof *job->by_address);
  SATU_TRY(job->w.flat->status);
  job->buffer_count = 1;
  for (int i = 0; i < module->metadata_count; i++)
    write_buffer_index(job, write_metadata_contents(&module->metadata[i]));
  job->metadata_end = job->buffer_count;
  for (const satu_graph *graph = module->graphs; graph < module->graphs + module->graph_count; graph++)
    for (int i = 0; i < graph->value_count; i++) write_buffer_index(job, satu_value_contents(&graph->values[i]));
  for (write_buffer *buffer = job->buffers + 1; buffer < job->buffers + job->buffer_count; buffer++) {
    const uint64_t alignment = buffer->contents.size >= WRITE_LARGE_BUFFER ? SATU_ALIGNMENT : WRITE_LEAST_ALIGNMENT;
    buffer->position = (job->buffer_bytes + sizeof(uint32_t) + alignment - 1) / alignment * alignment;
    job->buffer_bytes = buffer->position + buffer->contents.size;
  }
  return SATU_OK;
}

// A vector of tables, which are written in turn into `refs`.
typedef struct {
  satu_ref *refs;
  size_t count;
} write_list;

static write_list write_begin_list(write_job *job, size_t most) {
  return (write_list){.refs = satu_writer_take(&job->w, most, sizeof(satu_ref))};
}

static void write_add(write_list *list, satu_ref ref) {
  if (list->refs) list->refs[list->count++] = ref;
}

static satu_ref write_end_list(write_job *job, write_list list) {
  return satu_write_refs(job->w.flat, list.refs, list.count);
}

static satu_ref write_ports(write_job *job, const satu_port *ports, int count) {
  int32_t *values = satu_writer_take(&job->w, (size_t)count, sizeof *values);
  for (int i = 0; values && i < count; i++) values[i] = ports[i].value;
  return satu_write_vector(job->w.flat, values, (size_t)count, 4, 4);
}

// Tables that shared a name or a list in the source each get their own, so a small file could stand for a vast one.
static bool write_within_limit(const write_job *job) {
  satu_flat_writer *flat = job->w.flat;
  if (flat->status == SATU_OK && flat->used > 8 * job->w.module->source_bytes + (16 << 20))
    flat->status = satu_fail(flat->err, SATU_UNSUPPORTED,
                             "the new file's tables pass the limit of 8 times the old file's size plus 16 MiB");
  return flat->status == SATU_OK;
}

static satu_ref write_graph(write_job *job, const satu_graph *graph) {
  satu_flat_writer *flat = job->w.flat;
  write_list values = write_begin_list(job, (size_t)graph->value_count),
             nodes = write_begin_list(job, (size_t)graph->node_count);
  for (int i = 0; i < graph->node_count && write_within_limit(job); i++)
    write_add(&nodes, satu_write_operator(&job->w, graph, &graph->nodes[i]));
  for (int i = 0; i < graph->value_count && write_within_limit(job); i++) {
    const satu_value *value = &graph->values[i];
    write_add(&values, satu_write_tensor(&job->w, value, write_buffer_index(job, satu_value_contents(value))));
  }
  const satu_ref tensors = write_end_list(job, values), operators = write_end_list(job, nodes);
  const satu_ref inputs = write_ports(job, graph->inputs, graph->input_count);
  const satu_ref outputs = write_ports(job, graph->outputs, graph->output_count);
  const satu_ref name = satu_write_string(flat, graph->name);
  return SATU_WRITE_TABLE(flat, SATU_SUBGRAPH_LAYOUT(job->w.circle), SATU_NO_TABLE, {SUBGRAPH_TENSORS, tensors},
                          {SUBGRAPH_INPUTS, inputs}, {SUBGRAPH_OUTPUTS, outputs}, {SUBGRAPH_OPERATORS, operators},
                          {SUBGRAPH_NAME, name});
}

static satu_ref write_graphs(write_job *job) {
  const satu_module *module = job->w.module;
  write_list list = write_begin_list(job, (size_t)module->graph_count);
  for (int i = 0; list.refs && i < module->graph_count; i++, list.count++)
    list.refs[satu_written_graph_index(module, i)] = write_graph(job, &module->graphs[i]);
  return write_end_list(job, list);
}

static satu_ref write_named_index(satu_flat_writer *flat, satu_string name, int32_t index) {
  return SATU_WRITE_TABLE(flat, SATU_NAMED_INDEX_LAYOUT, SATU_NO_TABLE, {0, satu_write_string(flat, name)}, {1, index});
}

static satu_ref write_aliases(write_job *job, const char *const *aliases, const satu_port *ports, int count) {
  write_list list = write_begin_list(job, (size_t)count);
  for (int i = 0; i < count; i++)
    if (aliases[i]) write_add(&list, write_named_index(job->w.flat, satu_string_of(aliases[i]), ports[i].value));
  return write_end_list(job, list);
}

static satu_ref write_signatures(write_job *job) {
  const satu_module *module = job->w.module;
  write_list list = write_begin_list(job, (size_t)module->entry_count);
  for (const satu_entry *entry = module->entries; entry < module->entries + module->entry_count; entry++) {
    if (!entry->name) continue;
    const satu_graph *graph = &module->graphs[entry->graph];
    const satu_ref inputs = write_aliases(job, entry->input_aliases, graph->inputs, graph->input_count);
    const satu_ref outputs = write_aliases(job, entry->output_aliases, graph->outputs, graph->output_count);
    const satu_ref name = satu_write_string(job->w.flat, satu_string_of(entry->name));
    write_add(&list, SATU_WRITE_TABLE(job->w.flat, SATU_SIGNATURE_LAYOUT, SATU_NO_TABLE, {SIGNATURE_INPUTS, inputs},
                                      {SIGNATURE_OUTPUTS, outputs}, {SIGNATURE_NAME, name},
                                      {SIGNATURE_SUBGRAPH, satu_written_graph_index(module, entry->graph)}));
  }
  return write_end_list(job, list);
}

static satu_ref write_metadata(write_job *job) {
  const satu_module *module = job->w.module;
  write_list list = write_begin_list(job, (size_t)module->metadata_count);
  for (const satu_metadata_entry *entry = module->metadata; list.refs && list.count < (size_t)module->metadata_count;
       entry++)
    write_add(&list,
              write_named_index(job->w.flat, entry->name, write_buffer_index(job, write_metadata_contents(entry))));
  return write_end_list(job, list);
}

static satu_ref write_kinds(write_job *job) {
  write_list list = write_begin_list(job, job->w.kind_count);
  for (size_t i = 0; i < job->w.kind_count; i++) write_add(&list, satu_write_operator_kind(&job->w, &job->w.kinds[i]));
  return write_end_list(job, list);
}

// Readers of metadata know only vectors, and those buffers come first so that they can stay vectors.
static satu_ref write_buffers(write_job *job, bool by_position, uint64_t table_bytes) {
  satu_flat_writer *flat = job->w.flat;
  write_list list = write_begin_list(job, job->buffer_count);
  write_add(&list, satu_write_table(flat, SATU_BUFFER_LAYOUT, SATU_NO_TABLE, NULL, 0));
  for (size_t i = 1; i < job->buffer_count; i++) {
    const write_buffer *buffer = &job->buffers[i];
    if (by_position && i >= job->metadata_end)
      write_add(&list, SATU_WRITE_TABLE(flat, SATU_BUFFER_LAYOUT, SATU_NO_TABLE,
                                        {BUFFER_OFFSET, (int64_t)(table_bytes + buffer->position)},
                                        {BUFFER_SIZE, (int64_t)buffer->contents.size}));
    else
      write_add(&list, SATU_WRITE_TABLE(flat, SATU_BUFFER_LAYOUT, SATU_NO_TABLE,
                                        {BUFFER_DATA, (satu_ref)(buffer->position - sizeof(uint32_t))}));
  }
  return write_end_list(job, list);
}

static satu_piece write_tables(write_job *job, bool by_position, uint64_t table_bytes) {
  satu_flat_writer *flat = job->w.flat;
  const char *description = job->w.module->description;
  flat->used = 0;
  const satu_ref buffers = write_buffers(job, by_position, table_bytes), graphs = write_graphs(job);
  const satu_ref kinds = write_kinds(job), metadata = write_metadata(job), signatures = write_signatures(job);
  const satu_ref text = satu_write_string(flat, satu_string_of(description ? description : ""));
  const satu_ref root = SATU_WRITE_TABLE(
      flat, SATU_MODEL_LAYOUT, SATU_NO_TABLE, {MODEL_VERSION, job->w.circle ? 0 : WRITE_SCHEMA_VERSION},
      {MODEL_CODES, kinds}, {MODEL_SUBGRAPHS, graphs}, {MODEL_DESCRIPTION, text}, {MODEL_BUFFERS, buffers},
      {MODEL_METADATA, metadata}, {MODEL_SIGNATURES, signatures});
  return satu_write_root(flat, root, job->w.circle ? "CIR0" : "TFL3");
}

// Before each buffer comes its padding, which ends in its length.
static void write_add_buffer_pieces(write_job *job, satu_written_model *written) {
  uint64_t end = 0;
  for (const write_buffer *buffer = job->buffers + 1; buffer < job->buffers + job->buffer_count; buffer++) {
    const size_t bytes = (size_t)(buffer->position - end);
    const uint32_t length = (uint32_t)buffer->contents.size;
    uint8_t *gap = satu_writer_take(&job->w, bytes, 1);
    if (!gap) return;
    memcpy(gap + bytes - sizeof length, &length, sizeof length);
    written->pieces[written->piece_count++] = (satu_piece){.data = gap, .size = bytes};
    written->pieces[written->piece_count++] = buffer->contents;
    end = buffer->position + buffer->contents.size;
  }
}

satu_status satu_write_model(const satu_module *module, bool circle, const satu_attachment_edit *attachments,
                             satu_written_model *written, satu_error *err) {
  *written = (satu_written_model){.tables.err = err};
  write_job job = {.w = {.module = module, .circle = circle, .flat = &written->tables, .region = &written->region}};
  SATU_TRY(write_place_buffers(&job));
  // Positions depend on the size of the tables, which a first round measures. Vectors make them no larger.
  const size_t table_bytes = write_tables(&job, true, 0).size;
  const satu_piece tables = write_tables(&job, table_bytes + job.buffer_bytes > INT32_MAX, table_bytes);
  written->pieces = satu_writer_take(&job.w, 2 * job.buffer_count + 1, sizeof(satu_piece));
  SATU_TRY(written->tables.status);
  written->pieces[written->piece_count++] = tables;
  write_add_buffer_pieces(&job, written);
  SATU_TRY(written->tables.status);
  const satu_archive archive = satu_find_archive(module->attached_to);
  if (archive.members < archive.directory)
    written->pieces[written->piece_count++] =
        (satu_piece){.data = archive.file.data + archive.members, .size = archive.directory - archive.members};
  return satu_end_archive(&archive, attachments, tables.size + job.buffer_bytes, &written->region,
                          &written->pieces[written->piece_count++], err);
}

satu_status satu_join_written_model(const satu_written_model *written, satu_allocation *bytes, size_t *size,
                                    satu_error *err) {
  *size = 0;
  for (size_t i = 0; i < written->piece_count; i++) *size += written->pieces[i].size;
  if (!satu_allocation_reserve(bytes, *size)) return satu_no_memory(err);
  uint8_t *to = bytes->data;
  for (const satu_piece *piece = written->pieces; piece < written->pieces + written->piece_count; to += piece++->size)
    if (piece->size > 0) memcpy(to, piece->data, piece->size);
  return SATU_OK;
}

void satu_written_model_free(satu_written_model *written) {
  satu_allocation_free(&written->tables.block);
  satu_region_free(&written->region);
}
