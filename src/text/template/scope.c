// Variables. A closed scope is used again, so loops and calls take no memory as they go.
#include "text/template/syntax.h"

#ifndef SATU_CORE_ONLY

typedef struct jinja_binding {
  jinja_value name, value;
  struct jinja_binding *next;
} jinja_binding;

jinja_scope *satu_jinja_open_scope(jinja_engine *e, jinja_scope *parent) {
  jinja_scope *scope = e->spare_scopes ? e->spare_scopes : JINJA_NEW(e, jinja_scope);
  e->spare_scopes = scope->parent;
  *scope = (jinja_scope){.parent = parent};
  return scope;
}

void satu_jinja_close_scope(jinja_engine *e, jinja_scope *scope) {
  if (scope->captured) return;
  while (scope->bindings) {
    jinja_binding *binding = scope->bindings;
    scope->bindings = binding->next;
    binding->next = e->spare_bindings;
    e->spare_bindings = binding;
  }
  scope->parent = e->spare_scopes;
  e->spare_scopes = scope;
}

jinja_scope *satu_jinja_capture_scope(jinja_scope *scope) {
  for (jinja_scope *outer = scope; outer && !outer->captured; outer = outer->parent) outer->captured = true;
  return scope;
}

static jinja_binding *jinja_find_binding(jinja_engine *e, const jinja_scope *scope, jinja_value name) {
  jinja_binding *binding = scope->bindings;
  size_t passed = 2;
  for (; binding; binding = binding->next, passed++)
    if (binding->name.size == name.size && name.size && binding->name.text[0] == name.text[0] &&
        satu_jinja_equal(e, binding->name, name))
      break;
  jinja_charge(e, passed / 4);
  return binding;
}

void satu_jinja_bind(jinja_engine *e, jinja_scope *scope, jinja_value name, jinja_value value) {
  jinja_binding *binding = jinja_find_binding(e, scope, name);
  if (!binding) {
    binding = e->spare_bindings ? e->spare_bindings : JINJA_NEW(e, jinja_binding);
    e->spare_bindings = binding->next;
    *binding = (jinja_binding){.name = name, .next = scope->bindings};
    scope->bindings = binding;
  }
  binding->value = value;
}

jinja_value satu_jinja_look_up(jinja_engine *e, const jinja_scope *scope, jinja_value name) {
  for (size_t level = 0; scope; scope = scope->parent, level++) {
    const jinja_binding *binding = jinja_find_binding(e, scope, name);
    if (binding) return binding->value;
    jinja_charge(e, level % 2);
  }
  return jinja_undefined(name);
}

void satu_jinja_assign(jinja_engine *e, jinja_scope *scope, const jinja_node *target, jinja_value value) {
  jinja_charge(e, 1);
  if (target->kind == JINJA_NODE_NAME) {
    satu_jinja_bind(e, scope, target->value, value);
  } else if (target->kind == JINJA_NODE_ATTRIBUTE) {
    satu_jinja_set_attribute(e, satu_jinja_look_up(e, scope, target->subject->value), target->value, value);
  } else {
    const jinja_value items = satu_jinja_list_of(e, value);
    size_t count = 0;
    jinja_enter(e);
    for (const jinja_node *part = target->list; part; part = part->next, count++)
      if (count < items.size) satu_jinja_assign(e, scope, part, items.items[count]);
    jinja_leave(e);
    if (count != items.size) jinja_raise(e, "expected %zu values to unpack, but got %u", count, (unsigned)items.size);
  }
}

#endif
