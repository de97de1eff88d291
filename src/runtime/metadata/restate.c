// The new tables are written in front of the old bytes, whose unchanged tables they refer to. See flat_writer.h.
#include "runtime/metadata/restate.h"

static satu_status restate_write(satu_flat_writer *w, satu_region *region, satu_vector *entry, satu_restate_fn *restate,
                                 void *context) {
  satu_reader reader = {.data = entry->data, .size = entry->count};
  const satu_table model = entry->count > 0 ? satu_root_table(&reader) : SATU_NO_TABLE;
  const satu_tables old = satu_field_tables(model, STATED_GRAPHS);
  const size_t count = satu_max_size(old.offsets.count, 1);
  satu_ref *graphs = SATU_TAKE(region, satu_ref, count);
  if (!graphs) return satu_no_memory(w->err);

  graphs[0] = restate(context, w, old.offsets.count > 0 ? satu_tables_at(old, 0) : SATU_NO_TABLE);
  for (size_t i = 1; i < count; i++) graphs[i] = (satu_ref)satu_tables_at(old, i).start;
  const satu_ref list = satu_write_refs(w, graphs, count);
  const satu_ref root = SATU_WRITE_TABLE(w, "oooooooo", model, {STATED_GRAPHS, list});
  if (reader.broken) return satu_fail(w->err, SATU_INVALID_MODEL, "its " SATU_STATED_ENTRY " is corrupt");

  const satu_piece pieces[] = {satu_write_root(w, root, SATU_STATED_IDENTIFIER), {entry->data, entry->count}};
  SATU_TRY(w->status);
  satu_piece joined;
  SATU_TRY(satu_join_pieces(region, pieces, SATU_COUNT(pieces), &joined, w->err));
  *entry = (satu_vector){.data = joined.data, .count = joined.size};
  return SATU_OK;
}

satu_status satu_restate_main_graph(satu_region *region, satu_vector *entry, satu_restate_fn *restate, void *context,
                                    satu_error *err) {
  satu_flat_writer writer = {.err = err};
  const satu_status status = restate_write(&writer, region, entry, restate, context);
  satu_allocation_free(&writer.block);
  return status;
}
