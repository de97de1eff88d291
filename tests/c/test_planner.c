// Plans random programs, then plays them with one label per byte: every read must find what was written.
#include <string.h>

#include "memory/sharing.h"
#include "support.h"

enum { MOST_STEPS = 40, MOST_BYTES = 200, ARENA_BYTES = MOST_STEPS * 256, LANES = 3 };

// Step i makes buffer i from two earlier buffers of its lane. Steps of different lanes are unordered within a phase.
typedef struct {
  int lane, phase, reads[2];
  bool wants_view, wants_in_place, is_view;
  size_t view_offset;
} planned_step;

typedef struct {
  planned_step steps[MOST_STEPS];
  satu_storage buffers[MOST_STEPS];
  int count;
  int labels[MOST_STEPS][MOST_BYTES]; // What each buffer should hold.
  int regions[2][ARENA_BYTES], outside[MOST_STEPS][MOST_BYTES];
} planned_program;

static bool step_precedes(const void *context, int a, int b) {
  const planned_step *steps = context;
  return a < b && (steps[a].phase < steps[b].phase || steps[a].lane == steps[b].lane);
}

static int pick_read(const planned_program *p, int step, uint64_t *seed) {
  const int read = step - (int)test_between(seed, 1, 5);
  return read >= 0 && p->steps[read].lane == p->steps[step].lane ? read : -1;
}

static void make_program(planned_program *p, int lanes, uint64_t *seed) {
  p->count = (int)test_between(seed, 1, MOST_STEPS);
  for (int i = 0, phase = 0; i < p->count; i++) {
    planned_step *step = &p->steps[i];
    phase += test_between(seed, 0, 9) == 0;
    *step = (planned_step){(int)test_between(seed, 0, lanes - 1), phase};
    size_t bytes = (size_t)test_between(seed, 0, MOST_BYTES);
    for (int r = 0; r < 2; r++) {
      step->reads[r] = pick_read(p, i, seed);
      if (step->reads[r] >= 0) p->buffers[step->reads[r]].buffer.last = i;
    }
    const int64_t kind = step->reads[0] < 0 ? 0 : test_between(seed, 0, 3);
    if (kind > 0) bytes = p->buffers[step->reads[0]].buffer.bytes;
    step->wants_in_place = kind == 1;
    step->wants_view = kind > 1;
    if (kind == 3) step->view_offset = (size_t)test_between(seed, 0, (int64_t)bytes);
    p->buffers[i] = (satu_storage){.buffer = {.bytes = bytes - step->view_offset, .first = i, .last = i},
                                   .pinned = test_between(seed, 0, 7) == 0};
    if (i > 0) p->buffers[i - 1].buffer.next = &p->buffers[i].buffer;
  }
}

static int share_buffers(planned_program *p) {
  int shared = 0;
  for (int i = 0; i < p->count; i++) {
    planned_step *step = &p->steps[i];
    if (step->wants_view)
      step->is_view = satu_storage_alias(&p->buffers[i], &p->buffers[step->reads[0]], step->view_offset);
    shared += step->is_view;
    if (step->wants_in_place) shared += satu_storage_overwrite(&p->buffers[i], &p->buffers[step->reads[0]]);
  }
  return shared;
}

static int *cells_of(planned_program *p, int buffer) {
  size_t offset;
  const satu_storage *root = satu_storage_root(&p->buffers[buffer], &offset);
  return (root->pinned ? p->outside[root - p->buffers] : p->regions[root->buffer.slow] + root->buffer.offset) + offset;
}

static void expect_intact(planned_program *p, int buffer) {
  assert_int_equal(memcmp(cells_of(p, buffer), p->labels[buffer], p->buffers[buffer].buffer.bytes * sizeof(int)), 0);
}

static void play_step(planned_program *p, int i) {
  const planned_step *step = &p->steps[i];
  for (int r = 0; r < 2; r++)
    if (step->reads[r] >= 0) expect_intact(p, step->reads[r]);
  for (size_t at = 0; at < p->buffers[i].buffer.bytes; at++)
    p->labels[i][at] = step->wants_view ? p->labels[step->reads[0]][step->view_offset + at] : i * MOST_BYTES + (int)at;
  if (step->is_view) return;
  memcpy(cells_of(p, i), p->labels[i], p->buffers[i].buffer.bytes * sizeof(int));
  // Only a step that works in place may write over what it reads.
  for (int r = 0; r < 2 && !step->wants_in_place; r++)
    if (step->reads[r] >= 0) expect_intact(p, step->reads[r]);
}

// Plays the steps in a random order among those that the partial order allows.
static void play_program(planned_program *p, uint64_t *seed) {
  bool done[MOST_STEPS] = {false};
  for (int left = p->count; left > 0; left--) {
    int next = (int)test_between(seed, 0, p->count - 1);
    while (done[next]) next = (next + 1) % p->count;
    for (int i = next - 1; i >= 0; i--)
      if (!done[i] && step_precedes(p->steps, i, next)) next = i;
    play_step(p, next);
    done[next] = true;
  }
  for (int i = 0; i < p->count; i++)
    if (p->buffers[i].pinned) expect_intact(p, i);
}

static void check_random_programs(int lanes) {
  static planned_program p;
  int shared = 0, spilled = 0;
  for (uint64_t round = 0; round < 2000; round++) {
    uint64_t seed = round;
    make_program(&p, lanes, &seed);
    shared += share_buffers(&p);
    const size_t capacity = (size_t)test_between(&seed, 0, 600);
    size_t count, used[2];
    satu_buffer *roots = satu_storage_roots(&p.buffers[0].buffer, &count);
    satu_place_buffers(roots, capacity, lanes > 1 ? &(satu_step_order){step_precedes, p.steps} : NULL, used);
    for (const satu_buffer *buffer = roots; buffer; buffer = buffer->next, count--) {
      assert_int_equal(buffer->offset % 16, 0);
      assert_true(buffer->offset + buffer->bytes <= used[buffer->slow]);
      spilled += buffer->slow;
    }
    assert_true(count == 0 && used[0] <= capacity && used[1] <= ARENA_BYTES);
    play_program(&p, &seed);
  }
  assert_true(shared > 1000 && spilled > 1000);
}

static void buffers_that_coexist_never_overlap(void **state) { check_random_programs(1); }
static void nor_do_they_under_a_partial_order(void **state) { check_random_programs(LANES); }

static satu_buffer *link_buffers(satu_buffer *buffers, int count) {
  for (int i = 1; i < count; i++) buffers[i - 1].next = &buffers[i];
  return buffers;
}

static void a_chain_of_any_length_needs_two_buffers(void **state) {
  static satu_buffer chain[50 * SATU_MANY_BUFFERS];
  static const int lengths[] = {10, SATU_COUNT(chain)};
  for (size_t n = 0; n < SATU_COUNT(lengths); n++) {
    for (int i = 0; i < lengths[n]; i++) chain[i] = (satu_buffer){.bytes = 64, .first = i, .last = i + 1};
    size_t used[2] = {0};
    if (lengths[n] > SATU_MANY_BUFFERS)
      used[0] = satu_place_many_buffers(link_buffers(chain, lengths[n]), 128);
    else
      satu_place_buffers(link_buffers(chain, lengths[n]), 128, NULL, used);
    assert_true(used[0] == 128 && used[1] == 0);
    for (int i = 1; i < lengths[n]; i++) assert_int_equal(chain[i - 1].offset + chain[i].offset, 64);
  }
}

static void many_buffers_placed_in_order_of_time_never_overlap(void **state) {
  enum { COUNT = 2 * SATU_MANY_BUFFERS, LONGEST_LIFE = 20 };
  static satu_buffer buffers[COUNT];
  uint64_t seed = 1;
  for (int i = 0; i < COUNT; i++)
    buffers[i] = (satu_buffer){.bytes = 64 * (size_t)test_between(&seed, 0, 99),
                               .first = i / 2,
                               .last = i / 2 + (int)test_between(&seed, 0, LONGEST_LIFE)};
  const size_t used = satu_place_many_buffers(link_buffers(buffers, COUNT), SIZE_MAX / 2);
  for (const satu_buffer *a = buffers; a < buffers + COUNT; a++) {
    assert_true(a->offset % 64 == 0 && a->offset + a->bytes <= used);
    for (const satu_buffer *b = a + 1; b < buffers + COUNT && b->first <= a->last; b++)
      assert_true(a->offset + a->bytes <= b->offset || b->offset + b->bytes <= a->offset);
  }
}

static void many_buffers_past_the_capacity_fail(void **state) {
  satu_buffer pair[] = {{.bytes = 64, .first = 0, .last = 1}, {.bytes = 64, .first = 1, .last = 2}};
  assert_int_equal(satu_place_many_buffers(link_buffers(pair, 2), 127), SIZE_MAX);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(buffers_that_coexist_never_overlap),
      cmocka_unit_test(nor_do_they_under_a_partial_order),
      cmocka_unit_test(a_chain_of_any_length_needs_two_buffers),
      cmocka_unit_test(many_buffers_placed_in_order_of_time_never_overlap),
      cmocka_unit_test(many_buffers_past_the_capacity_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
