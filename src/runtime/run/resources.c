// Resource variables and hash tables. A table is two state tensors, its keys in order and their values, so it is saved
// and restored like any other state.
#include <stdlib.h>

#include "ops/check.h"
#include "runtime/run/session.h"

// Any number of operators may copy one large tensor, with no step between them to notice that the run should stop.
enum { RESOURCE_BYTES_PER_CHECK = 1 << 14 };

static satu_status resource_find(const satu_plan *plan, const satu_node *node, satu_slot_kind kind, satu_tensor **state,
                                 satu_error *err) {
  const satu_tensor *handle = plan->tensors[node->in[0]];
  const satu_module *module = &plan->session->model->module;
  SATU_TRY(satu_expect_types(&handle->operand, "the handle", SATU_SET(SATU_RESOURCE) | SATU_I32, err));
  const int32_t slot = satu_elements(&handle->operand) == 1 ? satu_read_i32(handle->data, 0) : -1;
  if (slot < 0 || slot >= module->slot_count || module->slots[slot].kind != kind)
    return satu_fail(err, SATU_BAD_DATA, "its handle is not that of a %s",
                     kind == SATU_SLOT_VARIABLE ? "variable" : "table");
  *state = &plan->session->state[slot];
  return SATU_OK;
}

static satu_status resource_expect_type(const satu_tensor *given, const satu_tensor *held, const char *what,
                                        satu_error *err) {
  SATU_REQUIRE(given->operand.type == held->operand.type, err, "%s is %s, but the resource holds %s", what,
               satu_type_name(given->operand.type), satu_type_name(held->operand.type));
  return SATU_OK;
}

static satu_status variable_assign(satu_tensor *variable, const satu_tensor *value, satu_error *err) {
  if (!variable->shaped) variable->operand = (satu_operand){.type = value->operand.type};
  SATU_TRY(resource_expect_type(value, variable, "the value", err));
  variable->operand.quant = value->operand.quant;
  return satu_tensor_assign(variable, &value->operand, value->data, err);
}

static satu_status variable_check_read(const satu_tensor *variable, const satu_tensor *out, satu_error *err) {
  if (!variable->shaped)
    return satu_fail(err, SATU_BAD_DATA, "the variable \"%.200s\" is read before it is assigned", variable->name);
  return resource_expect_type(out, variable, "the output", err);
}

// An element of a table's keys or values, as its bytes.
static satu_string table_element(const satu_tensor *tensor, size_t index) {
  if (tensor->operand.type == SATU_STRING) return satu_strings_at(tensor->data, index);
  const size_t size = satu_type_size(tensor->operand.type);
  return (satu_string){(const char *)tensor->data + index * size, size};
}

// Any total order will do, so integers too are compared as bytes.
static int table_compare(satu_string a, satu_string b) {
  return a.size != b.size ? (a.size > b.size) - (a.size < b.size) : memcmp(a.data, b.data, a.size);
}

typedef struct {
  satu_string key, value;
  size_t position;
} table_row;

static int table_compare_rows(const void *left, const void *right) {
  const table_row *a = left, *b = right;
  const int order = table_compare(a->key, b->key);
  return order != 0 ? order : (a->position > b->position) - (a->position < b->position);
}

typedef satu_string table_source(const void *context, size_t index);

static satu_status table_fill(satu_tensor *tensor, satu_operand shape, table_source *source, const void *context,
                              satu_error *err) {
  const size_t count = satu_elements(&shape);
  const bool strings = tensor->operand.type == SATU_STRING;
  shape.string_bytes = strings ? satu_strings_header_size(count) : 0;
  for (size_t i = 0; strings && i < count; i++) shape.string_bytes += source(context, i).size;
  if (shape.string_bytes > INT32_MAX) return satu_fail(err, SATU_BAD_DATA, "its strings would pass the limit of 2 GB");
  SATU_TRY(satu_tensor_reshape(tensor, &shape, err));
  if (strings) satu_strings_begin(tensor->data, count);
  for (size_t i = 0; i < count; i++) {
    const satu_string element = source(context, i);
    if (strings)
      satu_strings_append(tensor->data, i, element);
    else
      memcpy((uint8_t *)tensor->data + i * element.size, element.data, element.size);
  }
  return SATU_OK;
}

static satu_string table_row_key(const void *rows, size_t index) { return ((const table_row *)rows)[index].key; }
static satu_string table_row_value(const void *rows, size_t index) { return ((const table_row *)rows)[index].value; }

// As in LiteRT, only a table's first import counts, and of equal keys the first.
static satu_status table_import(satu_tensor *table, const satu_tensor *keys, const satu_tensor *values,
                                satu_error *err) {
  SATU_TRY(resource_expect_type(keys, &table[0], "the key tensor", err));
  SATU_TRY(resource_expect_type(values, &table[1], "the value tensor", err));
  const size_t count = satu_elements(&keys->operand);
  SATU_TRY(satu_expect_elements(&values->operand, "the value tensor", count, err));
  if (table->shaped) return SATU_OK;
  table_row *rows = count <= INT32_MAX / sizeof *rows ? satu_allocate(count * sizeof *rows) : NULL;
  if (!rows) return satu_no_memory(err);
  for (size_t i = 0; i < count; i++)
    rows[i] = (table_row){.key = table_element(keys, i), .value = table_element(values, i), .position = i};
  qsort(rows, count, sizeof *rows, table_compare_rows);
  size_t kept = 0;
  for (size_t i = 0; i < count; i++)
    if (kept == 0 || table_compare(rows[kept - 1].key, rows[i].key) != 0) rows[kept++] = rows[i];
  const satu_operand shape = {.rank = 1, .dim = {(int64_t)kept}};
  satu_status status = table_fill(&table[1], shape, table_row_value, rows, err);
  if (status == SATU_OK) status = table_fill(&table[0], shape, table_row_key, rows, err);
  satu_free(rows);
  return status;
}

static size_t table_size(const satu_tensor *table) {
  return (size_t)satu_min(satu_tensor_elements(&table[0]), satu_tensor_elements(&table[1]));
}

typedef struct {
  const satu_tensor *table, *keys, *fallback;
} table_query;

static satu_string table_look_up(const void *context, size_t index) {
  const table_query *query = context;
  const satu_string key = table_element(query->keys, index);
  for (size_t low = 0, high = table_size(query->table); low < high;) {
    const size_t middle = low + (high - low) / 2;
    const int order = table_compare(key, table_element(&query->table[0], middle));
    if (order == 0) return table_element(&query->table[1], middle);
    if (order < 0)
      high = middle;
    else
      low = middle + 1;
  }
  return table_element(query->fallback, 0);
}

static satu_status table_find(const table_query *query, satu_tensor *out, satu_error *err) {
  SATU_TRY(resource_expect_type(query->keys, &query->table[0], "the key tensor", err));
  SATU_TRY(resource_expect_type(query->fallback, &query->table[1], "the default", err));
  SATU_TRY(resource_expect_type(out, &query->table[1], "the output", err));
  SATU_REQUIRE(satu_elements(&query->fallback->operand) > 0, err, "the default is empty");
  if (!query->table->shaped) return satu_fail(err, SATU_BAD_DATA, "the table is searched before it is imported");
  return table_fill(out, query->keys->operand, table_look_up, query, err);
}

satu_status satu_run_resource_access(satu_plan *plan, const satu_node *node, satu_error *err) {
  const satu_op_id id = node->op->id;
  const bool variable = id == SATU_OP_READ_VARIABLE || id == SATU_OP_ASSIGN_VARIABLE;
  satu_tensor *state, *const *tensors = plan->tensors;
  SATU_TRY(resource_find(plan, node, variable ? SATU_SLOT_VARIABLE : SATU_SLOT_TABLE_KEYS, &state, err));
  if (node->in_count > 1 && satu_tensor_bytes(tensors[node->in[1]]) >= RESOURCE_BYTES_PER_CHECK)
    SATU_TRY(satu_control_check(plan->session->control, true, err));
  if (id == SATU_OP_ASSIGN_VARIABLE) return variable_assign(state, tensors[node->in[1]], err);
  if (id == SATU_OP_HASHTABLE_IMPORT) return table_import(state, tensors[node->in[1]], tensors[node->in[2]], err);
  satu_tensor *out = tensors[node->out[0]];
  if (id == SATU_OP_HASHTABLE_FIND)
    return table_find(&(table_query){.table = state, .keys = tensors[node->in[1]], .fallback = tensors[node->in[2]]},
                      out, err);
  if (id == SATU_OP_READ_VARIABLE) {
    SATU_TRY(variable_check_read(state, out, err));
    return satu_tensor_assign(out, &state->operand, state->data, err);
  }
  SATU_TRY(satu_expect_types(&out->operand, "the output", SATU_I64, err));
  const int64_t size = (int64_t)table_size(state);
  return satu_tensor_assign(out, &(satu_operand){.rank = 1, .dim = {1}}, &size, err);
}

bool satu_predict_resource_access(satu_plan *plan, const satu_node *node) {
  if (node->op->id == SATU_OP_ASSIGN_VARIABLE) return true;
  satu_tensor *variable;
  return node->op->id == SATU_OP_READ_VARIABLE && satu_value_constant(&plan->graph->values[node->in[0]]) &&
         resource_find(plan, node, SATU_SLOT_VARIABLE, &variable, NULL) == SATU_OK &&
         variable_check_read(variable, plan->tensors[node->out[0]], NULL) == SATU_OK &&
         satu_tensor_reshape(plan->tensors[node->out[0]], &variable->operand, NULL) == SATU_OK;
}
