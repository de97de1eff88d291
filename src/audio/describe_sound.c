// States in a model's metadata that its input is sound.
#include "audio/front_end.h"
#include "runtime/metadata/restate.h"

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

typedef struct {
  const satu_sound_metadata *sound;
  const char *word;
  satu_ref *outputs; // Room for each.
  size_t output_count;
} sound_statement;

static satu_ref sound_describe_graph(void *context, satu_flat_writer *w, satu_table old) {
  const sound_statement *s = context;
  const satu_tables old_inputs = satu_field_tables(old, STATED_GRAPH_INPUTS);
  const satu_table old_input = old_inputs.offsets.count > 0 ? satu_tables_at(old_inputs, 0) : SATU_NO_TABLE;
  if (satu_field_u8(satu_field_table(old_input, STATED_TENSOR_CONTENT), STATED_UNION_TAG, 0) == STATED_IS_SOUND)
    w->status = satu_fail(w->err, SATU_INVALID_ARGUMENT, "the model takes samples already");

  const satu_ref inputs = sound_describe_input(w, s->sound), custom = sound_describe_custom(w, s->sound);
  const satu_ref outputs =
      sound_describe_outputs(w, satu_field_tables(old, STATED_GRAPH_OUTPUTS), s->word, s->outputs, s->output_count);
  return SATU_WRITE_TABLE(w, "oooooooooo", old, {STATED_GRAPH_INPUTS, inputs}, {STATED_GRAPH_OUTPUTS, outputs},
                          {STATED_GRAPH_CUSTOM, custom});
}

satu_status satu_describe_sound(satu_module *module, const satu_sound_metadata *sound, const char *word,
                                satu_error *err) {
  const satu_string name = satu_string_of(SATU_STATED_ENTRY);
  int index = 0;
  while (index < module->metadata_count && !satu_string_equal(module->metadata[index].name, name)) index++;
  if (index == module->metadata_count && !SATU_APPEND(module, module->metadata, module->metadata_count))
    return satu_no_memory(err);
  module->metadata[index].name = name;
  const size_t count = (size_t)module->graphs->output_count;
  sound_statement statement = {
      .sound = sound, .word = word, .outputs = SATU_TAKE(&module->region, satu_ref, count), .output_count = count};
  if (!statement.outputs) return satu_no_memory(err);
  return satu_restate_main_graph(&module->region, &module->metadata[index].bytes, sound_describe_graph, &statement,
                                 err);
}
