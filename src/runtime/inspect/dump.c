// A model's graphs and a session's steps, as text and for Graphviz.
#include <stdlib.h>

#include "ops/nn/window.h"
#include "os/stream.h"
#include "runtime/inspect/placed.h"
#include "runtime/run/session.h"

enum { DUMP_NAME_BYTES = 200 };

// Both forms are made of the same pieces, which here are always inside a line or a label.
typedef struct {
  FILE *out;
  bool dot;
  const satu_graph *graph;
  int section; // Makes the names of Graphviz nodes unique.
} dumper;

#define dump_print(d, ...) ((void)fprintf((d)->out, __VA_ARGS__))

static void dump_text(const dumper *d, satu_string text) {
  satu_write_quoted(d->out, (satu_string){text.data, satu_min_size(text.size, DUMP_NAME_BYTES)}, d->dot);
}

static void dump_operator(const dumper *d, const satu_node *node, int section_graph, const char *name) {
  if (node->source_index != SATU_NONE && node->source_graph != section_graph) dump_print(d, "%d:", node->source_graph);
  if (node->source_index != SATU_NONE) dump_print(d, "%d ", node->source_index);
  dump_text(d, satu_string_of(name));
}

static void dump_operand(const dumper *d, int value, const satu_operand *x) {
  dump_print(d, "%%%d %s%s", value, satu_type_name(x->type), satu_shape_text(x).text);
}

static void dump_value_list(const dumper *d, const int *values, int count) {
  for (int i = 0; i < count; i++) {
    const bool constant = values[i] != SATU_NONE && values[i] < d->graph->value_count &&
                          satu_value_constant(&d->graph->values[values[i]]);
    dump_print(d, "%s", i > 0 ? ", " : "");
    if (values[i] == SATU_NONE)
      dump_print(d, "none");
    else if (constant)
      dump_print(d, "const %s", satu_shape_text(&d->graph->values[values[i]].operand).text);
    else
      dump_print(d, "%%%d", values[i]);
  }
}

static void dump_option_list(const dumper *d, const satu_option *field, satu_vector list) {
  enum { MOST_SHOWN = 8 };
  if (field->kind == SATU_OPTION_BYTES) {
    dump_print(d, "%zu bytes", list.count);
  } else if (field->kind == SATU_OPTION_STRING) {
    dump_print(d, "\"");
    dump_text(d, (satu_string){.data = (const char *)list.data, .size = list.count});
    dump_print(d, "\"");
  } else {
    for (size_t i = 0; i < satu_min_size(list.count, MOST_SHOWN); i++)
      dump_print(d, "%s%.10g", i > 0 ? ", " : "[",
                 field->kind == SATU_OPTION_FLOATS   ? (double)satu_read_f32(list.data, i)
                 : field->kind == SATU_OPTION_INT64S ? (double)satu_read_i64(list.data, i)
                                                     : satu_read_i32(list.data, i));
    dump_print(d, "%s", list.count > MOST_SHOWN ? ", ...]" : "]");
  }
}

static void dump_option(const dumper *d, const satu_option *field, const void *options) {
  static const char *const activations[] = {"NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"};
  dump_print(d, "%s=", field->name);
  if (satu_option_is_list(field)) {
    dump_option_list(d, field, satu_option_list(field, options));
    return;
  }
  const int64_t value = satu_option_integer(field, options);
  switch (field->kind) {
    case SATU_OPTION_BOOL: dump_print(d, "%s", value ? "true" : "false"); break;
    case SATU_OPTION_FLOAT: dump_print(d, "%g", satu_option_number(field, options)); break;
    case SATU_OPTION_PADDING: dump_print(d, "%s", value == SATU_PADDING_SAME ? "SAME" : "VALID"); break;
    case SATU_OPTION_ACTIVATION:
    case SATU_OPTION_CLAMP: dump_print(d, "%s", activations[value]); break;
    case SATU_OPTION_TYPE: dump_print(d, "%s", satu_type_name((satu_type)value)); break;
    default: dump_print(d, "%lld", (long long)value); break;
  }
}

// Padding and subgraphs are shown even at the schema's default, which tells a reader nothing.
static bool dump_shows_option(const satu_option *field, const void *options) {
  if (!satu_option_is_stated(field)) return false;
  if (satu_option_is_list(field)) return satu_option_list(field, options).count > 0;
  if (field->kind == SATU_OPTION_TYPE) return satu_option_integer(field, options) != SATU_FLOAT32;
  return field->kind == SATU_OPTION_PADDING || field->kind == SATU_OPTION_SUBGRAPH ||
         satu_option_number(field, options) != (double)field->fallback;
}

static void dump_options(const dumper *d, const satu_node *node) {
  const satu_options_layout *layout = node->op && !node->problem ? node->op->methods->options : NULL;
  int shown = 0;
  for (size_t i = 0; layout && i < layout->count; i++) {
    if (!dump_shows_option(&layout->fields[i], &node->options)) continue;
    dump_print(d, "%s", shown++ > 0 ? ", " : " {");
    dump_option(d, &layout->fields[i], &node->options);
  }
  if (shown > 0) dump_print(d, "}");
}

static void dump_ports(const dumper *d, const satu_plan *plan, bool outputs) {
  const satu_port *ports = outputs ? d->graph->outputs : d->graph->inputs;
  for (int i = 0; i < (outputs ? d->graph->output_count : d->graph->input_count); i++) {
    const int value = ports[i].value;
    if (d->dot) dump_print(d, "    g%d_%s%d [shape=ellipse, label=\"", d->section, outputs ? "out" : "in", i);
    dump_print(d, "%s%s %d ", d->dot ? "" : "  ", outputs ? "output" : "input", i);
    dump_operand(d, value, plan ? &plan->tensors[value]->operand : &d->graph->values[value].operand);
    dump_print(d, "%s", d->dot ? "\\n" : " \"");
    dump_text(d, satu_string_of(ports[i].name));
    dump_print(d, "%s", d->dot ? "\"];\n" : "\"\n");
  }
}

static void dump_begin_section(dumper *d, const satu_module *module, int index, const char *signature) {
  d->graph = &module->graphs[index];
  d->section++;
  if (d->dot) dump_print(d, "  subgraph cluster_%d {\n    label=\"", d->section);
  dump_print(d, "subgraph %d%s", index, signature ? ", signature " : "");
  if (signature) dump_text(d, satu_string_of(signature));
  dump_print(d, "%s", d->dot ? "\";\n" : "\n");
}

// `sources` has, per value, the Graphviz nodes that make it.
typedef struct dump_source {
  const char *kind;
  int number;
  struct dump_source *next;
} dump_source;

static bool dump_note_source(satu_region *region, dump_source **sources, const char *kind, int number) {
  dump_source *added = SATU_TAKE(region, dump_source, 1);
  if (added) *added = (dump_source){.kind = kind, .number = number, .next = *sources};
  if (added) *sources = added;
  return added != NULL;
}

static void dump_arrows(const dumper *d, const dump_source *source, const char *kind, int number, int value,
                        const satu_operand *x) {
  for (; source; source = source->next) {
    dump_print(d, "    g%d_%s%d -> g%d_%s%d [label=\"", d->section, source->kind, source->number, d->section, kind,
               number);
    dump_operand(d, value, x);
    dump_print(d, "\"];\n");
  }
}

// One operator or step.
typedef struct {
  const satu_node *node;
  const char *name, *backend, *kernel; // `backend` is NULL before compilation.
  int colour;
  const int *reads, *writes;
  int read_count, write_count;
} dump_item;

typedef struct {
  dumper *d;
  const satu_plan *plan; // NULL before compilation.
  const satu_segment_plan *planned;
  int graph_index, item_count;
  satu_region region;
  dump_source **sources, **form_sources;
} dump_section;

static const satu_operand *dump_operand_of(const dump_section *s, int value) {
  return s->plan ? satu_plan_operand(s->plan, s->planned, value) : &s->d->graph->values[value].operand;
}

static dump_source **dump_sources_of(const dump_section *s, int value) {
  const int count = s->d->graph->value_count;
  return value < count ? &s->sources[value] : &s->form_sources[value - count];
}

static void dump_item_text(const dump_section *s, const dump_item *item) {
  const dumper *d = s->d;
  dump_print(d, "  ");
  dump_operator(d, item->node, s->graph_index, item->name);
  dump_print(d, "(");
  dump_value_list(d, item->reads, item->read_count);
  dump_print(d, ")");
  for (int i = 0; i < item->write_count; i++) {
    dump_print(d, "%s", i > 0 ? ", " : " -> ");
    dump_operand(d, item->writes[i], dump_operand_of(s, item->writes[i]));
    if (s->plan || d->graph->values[item->writes[i]].name.size == 0) continue;
    dump_print(d, " \"");
    dump_text(d, d->graph->values[item->writes[i]].name);
    dump_print(d, "\"");
  }
  if (!s->plan) dump_options(d, item->node);
  if (item->backend) {
    dump_print(d, " on ");
    dump_text(d, satu_string_of(item->backend));
    dump_print(d, "%s", item->kernel[0] ? ": " : "");
    dump_text(d, satu_string_of(item->kernel));
  }
  dump_print(d, "\n");
}

static bool dump_item_dot(dump_section *s, const dump_item *item) {
  static const char *const colours[1 + SATU_MAX_BACKENDS] = {"#eeeeee", "#a6cee3", "#fdbf6f", "#b2df8a", "#fb9a99",
                                                             "#cab2d6", "#ffff99", "#8dd3c7", "#fccde5"};
  const dumper *d = s->d;
  const int number = s->item_count++;
  dump_print(d, "    g%d_n%d [fillcolor=\"%s\", label=\"", d->section, number, colours[1 + item->colour]);
  dump_operator(d, item->node, s->graph_index, item->name);
  if (item->backend) {
    dump_print(d, "\\n");
    dump_text(d, satu_string_of(item->backend));
    dump_print(d, "%s", item->kernel[0] ? ": " : "");
    dump_text(d, satu_string_of(item->kernel));
  }
  dump_print(d, "\"];\n");
  for (int i = 0; i < item->read_count; i++) {
    const int value = item->reads[i];
    if (value != SATU_NONE) dump_arrows(d, *dump_sources_of(s, value), "n", number, value, dump_operand_of(s, value));
  }
  for (int i = 0; i < item->write_count; i++)
    if (!dump_note_source(&s->region, dump_sources_of(s, item->writes[i]), "n", number)) return false;
  return true;
}

static bool dump_add(dump_section *s, const dump_item *item) {
  if (s->d->dot) return dump_item_dot(s, item);
  dump_item_text(s, item);
  return true;
}

static bool dump_node(dump_section *s, const satu_node *node, const char *note) {
  return dump_add(s, &(dump_item){.node = node,
                                  .name = node->name,
                                  .backend = s->plan ? SATU_RUNTIME_NAME : NULL,
                                  .kernel = note,
                                  .colour = SATU_NONE,
                                  .reads = node->in,
                                  .writes = node->out,
                                  .read_count = node->in_count,
                                  .write_count = node->out_count});
}

static bool dump_step(dump_section *s, const satu_step *step, const char *kernel) {
  const bool own = strcmp(satu_step_backend(s->plan, step), SATU_RUNTIME_NAME) != 0;
  return dump_add(s, &(dump_item){.node = step->main->node,
                                  .name = step->operators,
                                  .backend = satu_step_backend(s->plan, step),
                                  .kernel = kernel,
                                  .colour = own ? step->main->backend : SATU_NONE,
                                  .reads = step->reads,
                                  .writes = step->writes,
                                  .read_count = step->read_count,
                                  .write_count = step->write_count});
}

static bool dump_segment(dump_section *s, const satu_segment *segment) {
  const satu_segment_plan *planned = s->planned;
  bool fine = true;
  for (const satu_node *node = s->d->graph->nodes + segment->first; node < s->d->graph->nodes + segment->end; node++) {
    if (segment->hosted || !planned->planned)
      fine &= dump_node(s, node, segment->hosted ? "" : "planned in the run");
    else if (satu_node_is_derived(s->plan->schedule, node))
      fine &= dump_node(s, node, "evaluated while planning");
  }
  if (!planned->planned) return fine;
  s->form_sources = SATU_TAKE(&s->region, dump_source *, (size_t)planned->form_count);
  const satu_step *step = planned->steps, *view = planned->views;
  while (fine && s->form_sources && (step || view)) {
    const satu_step **earlier = !step || (view && view->time < step->time) ? &view : &step;
    fine = dump_step(s, *earlier, earlier == &view ? "view" : step->kernel);
    *earlier = (*earlier)->next;
  }
  if (!s->d->dot) dump_print(s->d, "  arena %zu bytes\n", planned->arena_bytes);
  return fine && s->form_sources;
}

static bool dump_graph(dumper *d, const satu_module *module, int index, const satu_plan *plan, const char *signature) {
  dump_begin_section(d, module, index, signature);
  const satu_graph *graph = d->graph;
  dump_section s = {.d = d, .plan = plan, .planned = NULL, .graph_index = index};
  s.sources = SATU_TAKE(&s.region, dump_source *, (size_t)graph->value_count);
  bool fine = s.sources != NULL;
  dump_ports(d, plan, false);
  for (int i = 0; fine && i < graph->input_count; i++)
    fine = dump_note_source(&s.region, &s.sources[graph->inputs[i].value], "in", i);
  for (int i = 0; fine && !plan && i < graph->node_count; i++) fine = dump_node(&s, &graph->nodes[i], "");
  for (int i = 0; fine && plan && i < plan->schedule->segment_count; i++) {
    s.planned = &plan->segments[i];
    fine = dump_segment(&s, &plan->schedule->segments[i]);
  }
  dump_ports(d, plan, true);
  for (int i = 0; fine && d->dot && i < graph->output_count; i++) {
    const int value = graph->outputs[i].value;
    dump_arrows(d, s.sources[value], "out", i, value, dump_operand_of(&s, value));
  }
  if (d->dot) dump_print(d, "  }\n");
  satu_region_free(&s.region);
  return fine;
}

static dumper dump_begin(FILE *out, bool dot) {
  if (dot)
    (void)fputs("digraph satu {\n  node [shape=box, style=filled, fillcolor=white, fontname=sans];\n"
                "  edge [fontname=sans, fontsize=9];\n",
                out);
  return (dumper){.out = out, .dot = dot};
}

static satu_status dump_graphs(const satu_module *module, bool dot, FILE *out, satu_error *err) {
  dumper d = dump_begin(out, dot);
  for (int i = 0; i < module->graph_count; i++)
    if (!dump_graph(&d, module, i, NULL, NULL)) return satu_no_memory(err);
  if (dot) dump_print(&d, "}\n");
  return SATU_OK;
}

static satu_status dump_steps(const satu_session *session, bool dot, FILE *out, satu_error *err) {
  const satu_module *module = &session->model->module;
  dumper d = dump_begin(out, dot);
  for (int i = 0; i < satu_session_plan_count(session); i++) {
    const satu_plan *plan = satu_session_plan(session, i);
    if (plan && !dump_graph(&d, module, (int)(plan->graph - module->graphs), plan,
                            i < module->entry_count ? module->entries[i].name : NULL))
      return satu_no_memory(err);
  }
  if (dot) dump_print(&d, "}\n");
  return SATU_OK;
}

static satu_status dump_placed(void *context, const satu_placed_operator *placed, satu_error *err) {
  const dumper *d = context;
  dump_operator(d, &(satu_node){.source_graph = placed->subgraph, .source_index = placed->index}, 0, placed->name);
  dump_print(d, " on ");
  dump_text(d, satu_string_of(placed->backend));
  dump_print(d, ": ");
  satu_write_quoted(d->out, satu_string_of(placed->why), false);
  dump_print(d, "\n");
  return SATU_OK;
}

// The passes have rewritten the model's own graphs, so the file is read again.
static satu_status dump_file(const satu_model *model, bool dot, FILE *out, satu_error *err) {
  satu_model *copy;
  satu_status status = satu_model_read_again(model, &copy, err);
  if (status == SATU_OK) status = dump_graphs(&copy->module, dot, out, err);
  satu_model_close(copy);
  return status;
}

static satu_status dump_choose(const satu_session *session, satu_dump what, FILE *out, satu_error *err) {
  switch (what) {
    case SATU_DUMP_TRACE: satu_trace_write(session->observer.trace, out); return SATU_OK;
    case SATU_DUMP_GRAPH_TEXT:
    case SATU_DUMP_GRAPH_DOT: return dump_file(session->model, what == SATU_DUMP_GRAPH_DOT, out, err);
    case SATU_DUMP_STEPS_TEXT:
    case SATU_DUMP_STEPS_DOT: return dump_steps(session, what == SATU_DUMP_STEPS_DOT, out, err);
    case SATU_DUMP_PLACEMENT: return satu_session_list_placement(session, dump_placed, &(dumper){.out = out}, err);
    default: return satu_fail(err, SATU_INVALID_ARGUMENT, "%d is not a kind of dump", (int)what);
  }
}

// Closes the stream. *text is NULL on failure.
static satu_status dump_finish(satu_stream *stream, satu_status status, char **text, satu_error *err) {
  if (!satu_stream_close(stream)) return satu_no_memory(err);
  if (status == SATU_OK)
    *text = stream->text;
  else
    free(stream->text);
  return status;
}

satu_status satu_session_dump(satu_session *session, satu_dump what, const char **text, satu_error *err) {
  free(session->dump);
  *text = session->dump = NULL;
  satu_stream stream;
  if (!satu_stream_open(&stream)) return satu_no_memory(err);
  SATU_TRY(dump_finish(&stream, dump_choose(session, what, stream.file, err), &session->dump, err));
  *text = session->dump;
  return SATU_OK;
}

satu_status satu_outline_dump(const satu_outline *outline, bool dot, char **text, satu_error *err) {
  *text = NULL;
  satu_stream stream;
  if (!satu_stream_open(&stream)) return satu_no_memory(err);
  return dump_finish(&stream, dump_file(satu_outline_model(outline), dot, stream.file, err), text, err);
}

void satu_outline_free_dump(char *text) { free(text); }
