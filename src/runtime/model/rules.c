// The rules of satu_model_options.placement.
#include <stdlib.h>

#include "runtime/model/model.h"

static int rules_compare_keys(const void *left, const void *right) {
  const satu_placement_rule *a = left, *b = right;
  if (a->graph != b->graph) return a->graph < b->graph ? -1 : 1;
  if (a->index != b->index) return a->index < b->index ? -1 : 1;
  return strcmp(a->name, b->name);
}

static int rules_compare(const void *left, const void *right) {
  const int order = rules_compare_keys(left, right);
  return order ? order : ((const satu_placement_rule *)left)->position - ((const satu_placement_rule *)right)->position;
}

const satu_placement_rule *satu_placement_find(const satu_placement *placement, const satu_node *node) {
  const satu_placement_rule keys[] = {{.name = "", .graph = node->source_graph, .index = node->source_index},
                                      {.name = node->name, .graph = SATU_NONE, .index = SATU_NONE}};
  const satu_placement_rule *rule = NULL;
  for (size_t i = 0; i < SATU_COUNT(keys) && !rule && placement->rule_count > 0; i++)
    rule = bsearch(&keys[i], placement->rules, (size_t)placement->rule_count, sizeof *rule, rules_compare_keys);
  return rule;
}

// Moves past a number. False if there is none.
static bool rules_read_number(const char **text, int *number) {
  if (**text < '0' || **text > '9') return false;
  char *end;
  *number = (int)satu_min(strtoll(*text, &end, 10), INT32_MAX);
  *text = end;
  return true;
}

static satu_placement_rule rules_read_key(const char *key) {
  satu_placement_rule rule = {.name = ""};
  const char *rest = key;
  bool numeric = rules_read_number(&rest, &rule.index);
  if (numeric && *rest == ':') {
    rest++;
    rule.graph = rule.index;
    numeric = rules_read_number(&rest, &rule.index);
  }
  return numeric && !*rest ? rule : (satu_placement_rule){.name = key, .graph = SATU_NONE, .index = SATU_NONE};
}

static satu_status rules_add(satu_model *model, satu_string text, satu_error *err) {
  satu_placement *placement = &model->placement;
  char *key = satu_region_text(&model->module.region, text.data, text.size);
  if (!key) return satu_no_memory(err);
  if (strcmp(key, "auto") == 0) {
    placement->automatic = true;
    return SATU_OK;
  }
  char *equals = strchr(key, '=');
  if (!equals || equals == key)
    return satu_fail(err, SATU_INVALID_ARGUMENT,
                     "placement \"%.100s\" is none of INDEX=BACKEND, OPERATOR=BACKEND and auto", key);
  *equals = 0;
  satu_placement_rule *rule = SATU_APPEND(&model->module, placement->rules, placement->rule_count);
  if (!rule) return satu_no_memory(err);
  *rule = rules_read_key(key);
  rule->position = placement->rule_count;
  return satu_model_add_backend(model, satu_string_of(equals + 1), &rule->backend, err);
}

satu_status satu_placement_parse(satu_model *model, const char *text, satu_error *err) {
  satu_placement *placement = &model->placement;
  while (text && *text) {
    const size_t length = strcspn(text, ",");
    SATU_TRY(rules_add(model, (satu_string){text, length}, err));
    text += length + (text[length] == ',');
  }
  if (placement->rule_count == 0) return SATU_OK;
  satu_placement_rule *rules = placement->rules;
  qsort(rules, (size_t)placement->rule_count, sizeof *rules, rules_compare);
  int kept = 0;
  for (int i = 0; i < placement->rule_count; i++) { // Of two rules for one thing, the later counts.
    kept -= kept > 0 && rules_compare_keys(&rules[kept - 1], &rules[i]) == 0;
    rules[kept++] = rules[i];
  }
  placement->rule_count = kept;
  return SATU_OK;
}

static bool rules_know_name(const satu_model *model, const char *name) {
  for (int id = 0; id < SATU_OP_COUNT; id++)
    if (strcmp(satu_op_get((satu_op_id)id)->name, name) == 0) return true;
  for (int i = 0; i < model->module.stored_operator_count; i++)
    if (strcmp(model->module.stored_operators[i], name) == 0) return true;
  return satu_model_claim(model, satu_string_of(name)) != NULL;
}

satu_status satu_placement_check(const satu_model *model, satu_error *err) {
  for (int i = 0; i < model->placement.rule_count; i++) {
    const satu_placement_rule *rule = &model->placement.rules[i];
    if (rule->name[0] && !rules_know_name(model, rule->name))
      return satu_fail(err, SATU_INVALID_ARGUMENT, "placement: no operator is called \"%.100s\"", rule->name);
    if (rule->graph >= model->module.graph_count || rule->index >= model->module.stored_operator_count)
      return satu_fail(err, SATU_INVALID_ARGUMENT, "placement: there is no operator %d in subgraph %d", rule->index,
                       rule->graph);
  }
  return SATU_OK;
}
