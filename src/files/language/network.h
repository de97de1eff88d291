// What the builders of a language model's graphs share. The number of tokens is open, so shapes are stated and not
// inferred.
#ifndef SATU_FILES_LANGUAGE_NETWORK_H
#define SATU_FILES_LANGUAGE_NETWORK_H

#include "files/language/weights.h"
#include "graph/build.h"

enum { SATU_OPEN_SIZE = -1 };

#define SATU_SHAPED(element, ...) \
  ((satu_operand){.type = (element), .rank = (int)SATU_COUNT(((int64_t[]){__VA_ARGS__})), .dim = {__VA_ARGS__}})
#define SATU_SCALAR(element) ((satu_operand){.type = (element)})

// An operator with one output, whose shape may have open sizes. `options` is a pointer to its struct.
#define SATU_EMIT_WITH(b, id, options, out, ...)                                            \
  satu_network_emit(b, SATU_OP_##id, options, sizeof *(options), out, (int[]){__VA_ARGS__}, \
                    (int)SATU_COUNT(((int[]){__VA_ARGS__})))
#define SATU_EMIT(b, id, out, ...) SATU_EMIT_WITH(b, id, (const char *)NULL, out, __VA_ARGS__)
#define SATU_INT32_LIST(b, ...) \
  satu_build_list(b, (int64_t[]){__VA_ARGS__}, (int)SATU_COUNT(((int64_t[]){__VA_ARGS__})))

// emit.c. Shapes go in and out with SATU_OPEN_SIZE.
int satu_network_emit(satu_builder *b, satu_op_id id, const void *options, size_t options_bytes, satu_operand out,
                      const int *in, int count);
int satu_network_nodes(satu_builder *b, const satu_new_node *node);
satu_operand satu_network_like(const satu_builder *b, int value);
satu_operand satu_network_typed(const satu_builder *b, int value, satu_type type);
int satu_network_integer(satu_builder *b, int64_t number);
int satu_network_reshape(satu_builder *b, int x, satu_operand shape);
int satu_network_input(satu_builder *b, const char *name, satu_operand shape);
void satu_network_output(satu_builder *b, const char *name, int value);
int satu_network_start_graph(satu_builder *b, const char *name); // Yields its index.
int satu_network_count(satu_builder *b, int x);                  // The size of the first axis, as a scalar.
int satu_network_positions(satu_builder *b, int x, int first);   // Of the rows of `x`.

// cache.c: the variables that hold the keys and the values, and attention over them.
typedef struct {
  const satu_architecture *a;
  satu_operand shape;
  int initializer, definitions[2]; // Graphs. The second definition is that of a sliding layer.
} satu_network_caches;

void satu_network_define_caches(satu_builder *b, satu_network_caches *caches);
void satu_network_start_caches(satu_builder *b, const satu_network_caches *caches);
int satu_network_attend(satu_builder *b, const satu_network_caches *caches, int64_t layer, const int heads[3],
                        int position);

// rotation.c
typedef struct {
  int sines, cosines;
} satu_network_angles;

// `length` counts the whole sequence. Only a rotation that follows it reads it.
satu_network_angles satu_network_turn(satu_builder *b, const satu_architecture *a, const satu_rotation *rotation,
                                      int positions, int length);
int satu_network_rotate(satu_builder *b, const satu_architecture *a, int x, satu_network_angles angles);

#endif
