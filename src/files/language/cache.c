// Attention over a cache as a file spells it: two variables, a composite, and its definition in standard operators.
// passes/fuse_caches.c makes one node of that.
#include <math.h>
#include <stdio.h>

#include "files/language/network.h"
#include "ops/control/control.h"
#include "ops/nn/batch_matmul.h"
#include "ops/nn/softmax.h"
#include "ops/sequence/cached_attention.h"

static const satu_operand spelled_nothing;

static int spelled_handle(satu_builder *b, int64_t layer, int which) {
  enum { NAME_BYTES = 24 };
  char *name = satu_build_take(b, NAME_BYTES, 1);
  if (!name) return 0;
  (void)snprintf(name, NAME_BYTES, "%s.%d", which == 0 ? "keys" : "values", (int)layer);
  const satu_resource_options options = {.container = satu_string_of(""), .name = satu_string_of(name)};
  return satu_network_emit(b, SATU_OP_VAR_HANDLE, &options, sizeof options, SATU_SCALAR(SATU_RESOURCE), NULL, 0);
}

static void spelled_initializer(satu_builder *b, const satu_network_caches *c) {
  const int sizes = satu_build_list(b, c->shape.dim, c->shape.rank),
            zero = satu_build_zeros(b, SATU_SCALAR(c->shape.type));
  const int zeros = SATU_EMIT(b, FILL, c->shape, sizes, zero);
  for (int64_t i = 0; i < 2 * c->a->layers; i++)
    SATU_EMIT(b, ASSIGN_VARIABLE, spelled_nothing, spelled_handle(b, i / 2, (int)(i % 2)), zeros);
}

static int spelled_cast(satu_builder *b, int x, satu_type type) {
  return satu_network_like(b, x).type == type ? x : SATU_EMIT(b, CAST, satu_network_typed(b, x, type), x);
}

// [tokens, groups * heads, depth] as [groups, heads, tokens, depth].
static int spelled_by_group(satu_builder *b, const satu_architecture *a, int x, int64_t heads) {
  const int64_t tokens = satu_network_like(b, x).dim[0];
  const int split = satu_network_reshape(b, x, SATU_SHAPED(SATU_FLOAT32, tokens, a->groups, heads, a->depth));
  return SATU_EMIT(b, TRANSPOSE, SATU_SHAPED(SATU_FLOAT32, a->groups, heads, tokens, a->depth), split,
                   SATU_INT32_LIST(b, 1, 2, 0, 3));
}

// Which slots of the cache each token sees. Past the end of the context the lookup fails, where an update would quietly
// move back.
static int spelled_visible(satu_builder *b, int64_t context, int64_t window, int positions) {
  const satu_operand column = SATU_SHAPED(SATU_INT32, SATU_OPEN_SIZE, 1),
                     mask = SATU_SHAPED(SATU_BOOL, SATU_OPEN_SIZE, context);
  const int zero = satu_network_integer(b, 0), end = satu_network_integer(b, context), one = satu_network_integer(b, 1);
  const int slots = SATU_EMIT(b, RANGE, SATU_SHAPED(SATU_INT32, context), zero, end, one);
  const int own =
      satu_network_reshape(b, SATU_EMIT(b, GATHER, satu_network_like(b, positions), slots, positions), column);
  const int earlier = SATU_EMIT(b, LESS_EQUAL, mask, slots, own);
  if (window == 0) return earlier;
  const int forgotten = SATU_EMIT(b, SUB, column, own, satu_network_integer(b, window));
  return SATU_EMIT(b, LOGICAL_AND, mask, earlier, SATU_EMIT(b, GREATER, mask, slots, forgotten));
}

static void spelled_definition(satu_builder *b, const satu_network_caches *c, int64_t window) {
  static const char *const names[][3] = {{"keys", "key_cache", "new_key_cache"},
                                         {"values", "value_cache", "new_value_cache"}};
  const satu_architecture *a = c->a;
  const int queries = satu_network_input(b, "queries", SATU_SHAPED(SATU_FLOAT32, SATU_OPEN_SIZE, a->heads, a->depth));
  int fresh[2], caches[2], whole[2];
  for (int i = 0; i < 2; i++)
    fresh[i] = satu_network_input(b, names[i][0], SATU_SHAPED(SATU_FLOAT32, SATU_OPEN_SIZE, a->groups, a->depth));
  for (int i = 0; i < 2; i++) caches[i] = satu_network_input(b, names[i][1], c->shape);
  const int position = satu_network_input(b, "position", SATU_SCALAR(SATU_INT32)), zero = satu_network_integer(b, 0);
  const int visible = spelled_visible(b, a->context, window, satu_network_positions(b, queries, position));
  const int start = SATU_EMIT(b, PACK, SATU_SHAPED(SATU_INT32, 3), position, zero, zero);
  for (int i = 0; i < 2; i++) {
    caches[i] =
        SATU_EMIT(b, DYNAMIC_UPDATE_SLICE, c->shape, caches[i], spelled_cast(b, fresh[i], c->shape.type), start);
    whole[i] = spelled_by_group(b, a, spelled_cast(b, caches[i], SATU_FLOAT32), 1);
  }
  const int grouped = spelled_by_group(b, a, queries, a->heads / a->groups);
  const satu_operand all = SATU_SHAPED(SATU_FLOAT32, a->groups, a->heads / a->groups, SATU_OPEN_SIZE, a->context);
  int scores = SATU_EMIT_WITH(b, BATCH_MATMUL, &(satu_batch_matmul_options){.adj_y = true}, all, grouped, whole[0]);
  scores = SATU_EMIT(b, MUL, all, scores, satu_build_number(b, (float)a->attention_scale));
  scores = SATU_EMIT(b, SELECT_V2, all, visible, scores, satu_build_number(b, -INFINITY));
  scores = SATU_EMIT_WITH(b, SOFTMAX, &(satu_softmax_options){.beta = 1}, all, scores);
  const int mixed = SATU_EMIT(b, BATCH_MATMUL, satu_network_like(b, grouped), scores, whole[1]);
  const int by_token =
      SATU_EMIT(b, TRANSPOSE, SATU_SHAPED(SATU_FLOAT32, SATU_OPEN_SIZE, a->groups, a->heads / a->groups, a->depth),
                mixed, SATU_INT32_LIST(b, 2, 0, 1, 3));
  satu_network_output(b, "attended", satu_network_reshape(b, by_token, satu_network_like(b, queries)));
  for (int i = 0; i < 2; i++) satu_network_output(b, names[i][2], caches[i]);
}

void satu_network_define_caches(satu_builder *b, satu_network_caches *c) {
  c->initializer = satu_network_start_graph(b, "clear_caches");
  spelled_initializer(b, c);
  c->definitions[0] = satu_network_start_graph(b, "cached_attention");
  spelled_definition(b, c, 0);
  if (c->a->window == 0) return;
  c->definitions[1] = satu_network_start_graph(b, "sliding_attention");
  spelled_definition(b, c, c->a->window);
}

void satu_network_start_caches(satu_builder *b, const satu_network_caches *c) {
  const satu_call_options call = {.graphs = {c->initializer}, .graph_count = 1};
  satu_network_emit(b, SATU_OP_CALL_ONCE, &call, sizeof call, spelled_nothing, NULL, 0);
}

// The FlexBuffer map {"scale": a float, "window": an integer}.
static satu_vector spelled_attributes(satu_builder *b, float scale, int32_t window) {
  static const char map[] = "scale\0window\0"
                            "\2\16\11"                 // The keys, and their list.
                            "\2\0\0\0\1\0\0\0\2\0\0\0" // Where that is, its width, and the map's size.
                            "........\16\6"
                            "\12\46\1"; // The values and their types, and the root.
  enum { VALUES = 28 };
  uint8_t *bytes = satu_build_take(b, sizeof map, 1);
  if (!bytes) return (satu_vector){0};
  memcpy(bytes, map, sizeof map);
  memcpy(bytes + VALUES, &scale, sizeof scale);
  memcpy(bytes + VALUES + sizeof scale, &window, sizeof window);
  return (satu_vector){.data = bytes, .count = sizeof map - 1};
}

int satu_network_attend(satu_builder *b, const satu_network_caches *c, int64_t layer, const int heads[3],
                        int position) {
  const bool sliding = c->a->window > 0 && c->a->sliding[layer];
  const int handles[] = {spelled_handle(b, layer, 0), spelled_handle(b, layer, 1)};
  int in[SATU_CACHED_INPUTS] = {heads[0], heads[1], heads[2], [SATU_CACHED_POSITION] = position};
  for (int i = 0; i < 2; i++) in[SATU_CACHED_KEY_CACHE + i] = SATU_EMIT(b, READ_VARIABLE, c->shape, handles[i]);
  const satu_call_options call = {
      .graphs = {c->definitions[sliding]},
      .graph_count = 1,
      .composite_name = satu_string_of(SATU_CACHED_ATTENTION_NAME),
      .composite_attributes = spelled_attributes(b, (float)c->a->attention_scale, sliding ? (int32_t)c->a->window : 0)};
  const satu_operand out[] = {satu_network_like(b, heads[0]), c->shape, c->shape};
  const int attended = satu_network_nodes(b, &(satu_new_node){.id = SATU_OP_STABLEHLO_COMPOSITE,
                                                              .options = &call,
                                                              .options_bytes = sizeof call,
                                                              .in = in,
                                                              .in_count = SATU_CACHED_INPUTS,
                                                              .out = out,
                                                              .out_count = 3});
  for (int i = 0; i < 2; i++) SATU_EMIT(b, ASSIGN_VARIABLE, spelled_nothing, handles[i], attended + 1 + i);
  return attended;
}
