// Only passes that need no slots for state run here, so that the module can still be written.
#include "files/read.h"
#include "passes/passes.h"
#include "quantize/quantizer.h"
#include "runtime/model/translate.h"

// A slot marks a variable tensor as unsteady. Its number is never used.
static satu_status floats_finish_file(satu_module *module, int first_graph, satu_error *err) {
  for (satu_graph *graph = module->graphs + first_graph; graph < module->graphs + module->graph_count; graph++) {
    SATU_TRY(satu_expand_constants(module, graph, err));
    for (satu_value *value = graph->values; value < graph->values + graph->value_count; value++) {
      if (value->unsupported)
        return satu_fail(err, SATU_UNSUPPORTED, "tensor %d has %s: start from the float model", value->source_index,
                         value->unsupported);
      if (value->variable) value->slot = 0;
    }
  }
  return SATU_OK;
}

// Some metadata count the file's tensors or operators.
static void floats_drop_stale_metadata(satu_module *module) {
  static const char *const stale[] = {"OfflineMemoryAllocation", "CIRCLE_TRAINING", "ONE_op_table",
                                      "CONVERSION_METADATA"};
  int kept = 0;
  for (int i = 0; i < module->metadata_count; i++) {
    bool keep = true;
    for (size_t k = 0; k < SATU_COUNT(stale); k++)
      keep &= !satu_string_equal(module->metadata[i].name, satu_string_of(stale[k]));
    if (keep) module->metadata[kept++] = module->metadata[i];
  }
  module->metadata_count = kept;
}

static satu_status floats_simplify(const satu_quantizer *q, satu_graph *graph) {
  satu_pass *const passes[] = {satu_inline_calls,
                               satu_normalize_filters,
                               satu_remove_identities,
                               satu_fold_constants,
                               q->as_onert || q->ladder[0].weights == SATU_FLOAT16 ? satu_remove_dead_code
                                                                                   : satu_fold_for_integers,
                               satu_remove_identities,
                               satu_remove_dead_code};
  for (size_t i = 0; i < SATU_COUNT(passes); i++) SATU_TRY(passes[i](q->module, graph, q->err));
  return SATU_OK;
}

satu_status satu_prepare_floats(satu_quantizer *q, const satu_model_source *source) {
  satu_module *module = q->module;
  satu_error *err = q->err;
  SATU_TRY(satu_import_to_write(source, false, &(satu_import_hooks){.finish = floats_finish_file}, module, err));
  floats_drop_stale_metadata(module);
  module->keeps_constants = true;
  int *order = SATU_TAKE(&q->region, int, (size_t)module->graph_count), count;
  if (!order) return satu_no_memory(err);
  SATU_TRY(satu_module_order_graphs(module, order, &count, err));
  for (int i = 0; i < count; i++) SATU_TRY(floats_simplify(q, &module->graphs[order[i]]));
  SATU_TRY(satu_empty_unreached_graphs(module, err));
  return satu_standardize(module, q->circle, err);
}
