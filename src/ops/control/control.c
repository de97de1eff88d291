#include "ops/control/control.h"

static const satu_option if_fields[] = {
    SATU_FIELD(satu_call_options, graphs[0], SUBGRAPH, 0, "then_subgraph_index"),
    SATU_FIELD(satu_call_options, graphs[1], SUBGRAPH, 1, "else_subgraph_index"),
    SATU_FIXED(satu_call_options, graph_count, INT32, 2),
};
static const satu_options_layout if_layout = SATU_LAYOUT(table, satu_call_options, if_fields, NULL);

static satu_status satu_read_case_options(const satu_options_layout *layout, const satu_schema_operator *source,
                                          void *options, satu_error *err) {
  satu_call_options *o = options;
  const satu_vector branches = satu_field_vector(source->options, layout->fields->slot, sizeof *o->graphs);
  if (branches.count == 0) return satu_fail(err, SATU_INVALID_MODEL, "it names no subgraph");
  if (branches.count > SATU_MAX_BRANCHES)
    return satu_fail(err, SATU_UNSUPPORTED, "its %zu branches pass the limit of %d", branches.count, SATU_MAX_BRANCHES);
  memcpy(o->graphs, branches.data, branches.count * sizeof *o->graphs);
  o->graph_count = (int32_t)branches.count;
  return SATU_OK;
}

static const satu_option case_fields[] = {SATU_IMPLIED(SUBGRAPHS, 0, "branch_subgraph_indices")};
static const satu_options_layout case_layout = SATU_LAYOUT(case, satu_call_options, case_fields, NULL);
_Static_assert(sizeof(satu_call_options) <= sizeof(satu_op_options), "options have a fixed room");

static const satu_option while_fields[] = {
    SATU_FIELD(satu_call_options, graphs[0], SUBGRAPH, 0, "cond_subgraph_index"),
    SATU_FIELD(satu_call_options, graphs[1], SUBGRAPH, 1, "body_subgraph_index"),
    SATU_FIXED(satu_call_options, graph_count, INT32, 2),
};
static const satu_options_layout while_layout = SATU_LAYOUT(table, satu_call_options, while_fields, NULL);

static const satu_option call_fields[] = {
    SATU_FIELD(satu_call_options, graphs[0], SUBGRAPH, 0, "subgraph"),
    SATU_FIXED(satu_call_options, graph_count, INT32, 1),
};
static const satu_options_layout call_layout = SATU_LAYOUT(table, satu_call_options, call_fields, NULL);

static const satu_option call_once_fields[] = {
    SATU_FIELD(satu_call_options, graphs[0], SUBGRAPH, 0, "init_subgraph_index"),
    SATU_FIXED(satu_call_options, graph_count, INT32, 1),
};
static const satu_options_layout call_once_layout = SATU_LAYOUT(table, satu_call_options, call_once_fields, NULL);

static const satu_option composite_fields[] = {
    SATU_FIELD(satu_call_options, composite_name, STRING, 0, "name"),
    SATU_FIELD(satu_call_options, graphs[0], SUBGRAPH, 1, "decomposition_subgraph_index"),
    SATU_FIELD(satu_call_options, composite_attributes, BYTES, 2, "composite_attributes"),
    SATU_FIELD(satu_call_options, composite_version, INT32, 4, "version"),
    SATU_FIXED(satu_call_options, graph_count, INT32, 1),
};
static const satu_options_layout composite_layout = SATU_LAYOUT(table, satu_call_options, composite_fields, NULL);

static const satu_option var_handle_fields[] = {
    SATU_FIELD(satu_resource_options, container, STRING, 0, "container"),
    SATU_FIELD(satu_resource_options, name, STRING, 1, "shared_name"),
};
static const satu_options_layout var_handle_layout = SATU_LAYOUT(table, satu_resource_options, var_handle_fields, NULL);

static satu_status hashtable_check(void *options, satu_error *err) {
  const satu_resource_options *o = options;
  if ((SATU_SET(o->key_type) & (SATU_I32 | SATU_I64 | SATU_STR)) && (SATU_SET(o->value_type) & (SATU_PLAIN | SATU_STR)))
    return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "a table from %s to %s is not implemented", satu_type_name(o->key_type),
                   satu_type_name(o->value_type));
}

static const satu_option hashtable_fields[] = {
    SATU_FIELD(satu_resource_options, table_id, INT32, 0, "table_id"),
    SATU_FIELD(satu_resource_options, key_type, TYPE, 1, "key_dtype"),
    SATU_FIELD(satu_resource_options, value_type, TYPE, 2, "value_dtype"),
};
static const satu_options_layout hashtable_layout =
    SATU_LAYOUT(table, satu_resource_options, hashtable_fields, hashtable_check);

const satu_op_methods satu_if = {.options = &if_layout};
const satu_op_methods satu_case = {.options = &case_layout};
const satu_op_methods satu_while = {.options = &while_layout};
const satu_op_methods satu_call = {.options = &call_layout};
const satu_op_methods satu_call_once = {.options = &call_once_layout};
const satu_op_methods satu_composite = {.options = &composite_layout};
const satu_op_methods satu_var_handle = {.options = &var_handle_layout};
const satu_op_methods satu_hashtable = {.options = &hashtable_layout};
const satu_op_methods satu_resource_access = {.options = NULL};
