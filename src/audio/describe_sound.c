// The new metadata is written in front of the old, whose unchanged tables it refers to. See flat_writer.h.
#include "audio/front_end.h"
#include "files/flat_writer.h"
#include "runtime/metadata/stated_format.h"

static satu_ref sound_describe_input(satu_flat_writer *w, const satu_sound_metadata *sound) {
  const satu_ref properties = SATU_WRITE_TABLE(w, "44", SATU_NO_TABLE, {STATED_SAMPLE_RATE, sound->rate},
                                               {STATED_SOUND_CHANNELS, sound->channels});
  const satu_ref content =
      SATU_WRITE_TABLE(w, "1o", SATU_NO_TABLE, {STATED_UNION_TAG, STATED_IS_SOUND}, {STATED_UNION_VALUE, properties});
  const satu_ref name = satu_write_string(w, satu_string_of("samples"));
  const satu_ref tensor =
      SATU_WRITE_TABLE(w, "ooooooo", SATU_NO_TABLE, {STATED_NAME, name}, {STATED_TENSOR_CONTENT, content});
  return satu_write_refs(w, &tensor, 1);
}

// The schema wants every output described, if only by an empty table.
static satu_ref sound_describe_outputs(satu_flat_writer *w, satu_tables old, const char *word, satu_ref *refs,
                                       size_t count) {
  for (size_t i = 0; i < count; i++) {
    const satu_table tensor = i < old.offsets.count ? satu_tables_at(old, i) : SATU_NO_TABLE;
    const satu_flat_field name = {STATED_NAME, word ? satu_write_string(w, satu_string_of(word)) : 0};
    refs[i] = satu_write_table(w, "ooooooo", tensor, &name, word != NULL);
  }
  return satu_write_refs(w, refs, count);
}

static satu_ref sound_describe_custom(satu_flat_writer *w, const satu_sound_metadata *sound) {
  const uint32_t words[STATED_SOUND_WORDS] = {[STATED_SOUND_CONTEXT] = sound->context,
                                              [STATED_SOUND_AVERAGE] = sound->average,
                                              [STATED_SOUND_THRESHOLD] = satu_float_bits(sound->threshold)};
  const satu_ref data = satu_write_vector(w, words, sizeof words, 1, SATU_ALIGNMENT);
  const satu_ref name = satu_write_string(w, satu_string_of(SATU_STATED_SOUND));
  const satu_ref entry = SATU_WRITE_TABLE(w, "oo", SATU_NO_TABLE, {STATED_NAME, name}, {STATED_CUSTOM_DATA, data});
  return satu_write_refs(w, &entry, 1);
}

static satu_status sound_rewrite_entry(satu_module *module, satu_flat_writer *w, const satu_sound_metadata *sound,
                                       const char *word, satu_vector *bytes) {
  satu_reader reader = {.data = bytes->data, .size = bytes->count};
  const satu_table model = bytes->count > 0 ? satu_root_table(&reader) : SATU_NO_TABLE;
  const satu_tables old_graphs = satu_field_tables(model, STATED_GRAPHS);
  const satu_table old = old_graphs.offsets.count > 0 ? satu_tables_at(old_graphs, 0) : SATU_NO_TABLE;
  const satu_tables old_inputs = satu_field_tables(old, STATED_GRAPH_INPUTS);
  const satu_table old_input = old_inputs.offsets.count > 0 ? satu_tables_at(old_inputs, 0) : SATU_NO_TABLE;
  if (satu_field_u8(satu_field_table(old_input, STATED_TENSOR_CONTENT), STATED_UNION_TAG, 0) == STATED_IS_SOUND)
    return satu_fail(w->err, SATU_INVALID_ARGUMENT, "the model takes samples already");

  const size_t graph_count = satu_max_size(old_graphs.offsets.count, 1);
  const size_t output_count = (size_t)module->graphs->output_count;
  satu_ref *graphs = SATU_TAKE(&module->region, satu_ref, graph_count + output_count);
  if (!graphs) return satu_no_memory(w->err);
  const satu_ref inputs = sound_describe_input(w, sound), custom = sound_describe_custom(w, sound);
  const satu_ref outputs =
      sound_describe_outputs(w, satu_field_tables(old, STATED_GRAPH_OUTPUTS), word, graphs + graph_count, output_count);
  graphs[0] = SATU_WRITE_TABLE(w, "oooooooooo", old, {STATED_GRAPH_INPUTS, inputs}, {STATED_GRAPH_OUTPUTS, outputs},
                               {STATED_GRAPH_CUSTOM, custom});
  for (size_t i = 1; i < graph_count; i++) graphs[i] = (satu_ref)satu_tables_at(old_graphs, i).start;
  const satu_ref list = satu_write_refs(w, graphs, graph_count);
  const satu_ref root = SATU_WRITE_TABLE(w, "oooooooo", model, {STATED_GRAPHS, list});
  if (reader.broken) return satu_fail(w->err, SATU_INVALID_MODEL, "its " SATU_STATED_ENTRY " is corrupt");
  const satu_piece pieces[] = {satu_write_root(w, root, SATU_STATED_IDENTIFIER), {bytes->data, bytes->count}};
  SATU_TRY(w->status);
  satu_piece joined;
  SATU_TRY(satu_join_pieces(&module->region, pieces, 2, &joined, w->err));
  *bytes = (satu_vector){.data = joined.data, .count = joined.size};
  return SATU_OK;
}

satu_status satu_describe_sound(satu_module *module, const satu_sound_metadata *sound, const char *word,
                                satu_error *err) {
  const satu_string name = satu_string_of(SATU_STATED_ENTRY);
  int index = 0;
  while (index < module->metadata_count && !satu_string_equal(module->metadata[index].name, name)) index++;
  if (index == module->metadata_count && !SATU_APPEND(module, module->metadata, module->metadata_count))
    return satu_no_memory(err);
  module->metadata[index].name = name;
  satu_flat_writer writer = {.err = err};
  const satu_status status = sound_rewrite_entry(module, &writer, sound, word, &module->metadata[index].bytes);
  satu_allocation_free(&writer.block);
  return status;
}
