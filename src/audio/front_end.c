// Puts a front end before a model's input, and writes the whole as a new file.
#include "audio/front_end.h"

#include <math.h>

#include "audio/stream.h"
#include "base/options.h"
#include "files/read.h"
#include "files/tflite/write.h"
#include "ops/sound/sound.h"
#include "runtime/model/model.h"

enum { FRONT_MOST_LENGTH = 16384, FRONT_MOST_BANDS = 512, FRONT_MOST_FRAMES = 1 << 16 };

#define front_fail(err, ...) satu_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__)

// How the model's input holds features.
typedef struct {
  int64_t frames, stride;
  bool bands_first;
} front_layout;

typedef struct {
  satu_sound_model shown;
  satu_region region;
} front_result;

int satu_build_signal(satu_builder *b, satu_op_id id, const void *options, size_t options_bytes, const int *in,
                      int in_count, satu_type first, satu_type second) {
  const satu_operand out[] = {{.type = first}, {.type = second}};
  const int result = satu_build_node(b, &(satu_new_node){.id = id,
                                                         .options = options,
                                                         .options_bytes = options_bytes,
                                                         .in = in,
                                                         .in_count = in_count,
                                                         .out = out,
                                                         .out_count = second == SATU_TYPE_NONE ? 1 : 2});
  if (b->status == SATU_OK && options)
    b->status = satu_store_map_options(&b->module->region, &b->graph->nodes[b->graph->node_count - 1], b->err);
  return result;
}

static satu_status front_count_samples(const char *what, double seconds, uint32_t rate, int32_t least, int32_t most,
                                       int32_t *samples, satu_error *err) {
  const double count = round(seconds * rate);
  if (!(count >= least && count <= most))
    return front_fail(err, "the %s is %g s, but must be %d to %d samples", what, seconds, least, most);
  *samples = (int32_t)count;
  return SATU_OK;
}

static satu_status front_settle_options(satu_front_end *front, const satu_front_end_options *given, satu_error *err) {
  satu_front_end_options *o = &front->options;
  SATU_TRY(satu_copy_options(o, sizeof *o, given, err));
  if (o->kind != SATU_FRONT_END_MICRO && o->kind != SATU_FRONT_END_LOG_MEL)
    return front_fail(err, "%d is no kind of front end", (int)o->kind);
  if (o->kind == SATU_FRONT_END_MICRO && (o->power || o->offset != 0))
    return front_fail(err, "only a log-mel front end takes a power or an offset");
  if (o->step == 0) return front_fail(err, "a front end needs the step between frames that the model was trained with");
  if (o->rate == 0) o->rate = 16000;
  if (o->length == 0) o->length = o->kind == SATU_FRONT_END_MICRO ? 0.03 : 0.025;
  if (o->highest == 0) o->highest = 7500;
  if (o->offset == 0) o->offset = 0.001;
  o->lowest = o->lowest == 0 ? 125 : o->lowest < 0 ? 0 : o->lowest;
  SATU_TRY(satu_check_rate("the sample rate", o->rate, err));
  SATU_TRY(front_count_samples("frame's length", o->length, o->rate, 64, FRONT_MOST_LENGTH, &front->length, err));
  SATU_TRY(front_count_samples("step", o->step, o->rate, 1, FRONT_MOST_LENGTH, &front->step, err));
  if (!(o->lowest + 1 <= o->highest && o->highest <= o->rate / 2.0))
    return front_fail(err, "%g to %g Hz is no range of frequencies below half the sample rate", o->lowest, o->highest);
  if (!(o->offset > 0 && o->offset < INFINITY)) return front_fail(err, "the offset %g is not positive", o->offset);
  front->fft_length = 1 << satu_bit_length((uint32_t)front->length - 1);
  return SATU_OK;
}

static satu_status front_read_layout(satu_front_end *front, const satu_operand *x, bool has_state, front_layout *layout,
                                     satu_error *err) {
  const satu_front_end_options *o = &front->options;
  int64_t sizes[SATU_MAX_RANK] = {1, 1};
  int count = 0;
  for (int i = 0; i < x->rank; i++)
    if (x->dim[i] != 1) sizes[count++] = x->dim[i];
  const int64_t bands = o->bands ? o->bands : count == 2 ? sizes[1] : 40;
  const bool fits = count == 2 ? sizes[0] == bands || sizes[1] == bands : count < 2 && sizes[0] % bands == 0;
  if (!fits || satu_elements(x) == 0 || bands > FRONT_MOST_BANDS ||
      (int64_t)satu_elements(x) > bands * FRONT_MOST_FRAMES)
    return front_fail(err, "the input has shape %s, which is not up to %d frames of %lld bands (at most %d)",
                      satu_shape_text(x).text, FRONT_MOST_FRAMES, (long long)bands, FRONT_MOST_BANDS);
  if (x->type != SATU_FLOAT32 && (!satu_is_scaled(x) || x->quant.count != 1))
    return front_fail(err, "features need a float32 or quantized input, not plain %s", satu_type_name(x->type));
  front->bands = (int32_t)bands;
  layout->frames = (int64_t)satu_elements(x) / bands;
  layout->bands_first = count == 2 && sizes[1] != bands;
  if (o->stride > (size_t)layout->frames)
    return front_fail(err, "a stride of %zu would skip frames, since the input has %lld", o->stride,
                      (long long)layout->frames);
  layout->stride = o->stride ? (int64_t)o->stride : has_state ? layout->frames : satu_max(layout->frames / 8, 1);
  return SATU_OK;
}

// The first result waits until the Framer has a whole frame, and then until the buffer is full of such frames.
static int front_build_history(satu_builder *b, const satu_front_end *front, const front_layout *layout, int features) {
  const int in = satu_build_reshape(b, features, (satu_operand){.rank = 4, .dim = {1, 1, 1, front->bands}});
  const satu_circular_buffer_options options = {.cycles = (int32_t)layout->stride,
                                                .warm_up = (front->length - 1) / front->step +
                                                           (int32_t)(layout->frames - layout->stride)};
  satu_operand slots = satu_build_shape(b, in);
  slots.dim[1] = layout->frames;
  const int history = satu_build_as(b, slots, SATU_OP_CIRCULAR_BUFFER, &options, sizeof options, &in, 1);
  if (b->status == SATU_OK)
    b->status = satu_store_map_options(&b->module->region, &b->graph->nodes[b->graph->node_count - 1], b->err);
  if (!layout->bands_first) return history;
  const int turned[] = {history, satu_build_list(b, (int64_t[]){0, 3, 2, 1}, 4)};
  return satu_build_as(b, slots, SATU_OP_TRANSPOSE, NULL, 0, turned, 2);
}

static void front_build(satu_builder *b, const satu_front_end *front, const front_layout *layout) {
  const int old = b->graph->inputs[0].value;
  const satu_operand wanted = satu_build_shape(b, old);
  const int samples = satu_build_value(b, (satu_operand){.type = SATU_INT16, .rank = 2, .dim = {1, front->step}});
  const satu_framer_options framer = {.size = front->length, .step = front->step};
  int x = satu_build_signal(b, SATU_OP_SIGNAL_FRAMER, &framer, sizeof framer, &samples, 1, SATU_INT16, SATU_BOOL);
  x = satu_build_reshape(b, x, (satu_operand){.rank = 1, .dim = {front->length}});
  x = (front->options.kind == SATU_FRONT_END_MICRO ? satu_build_microfrontend : satu_build_log_mel)(b, front, x);
  if (wanted.type != SATU_FLOAT32) x = satu_build_as(b, wanted, SATU_OP_QUANTIZE, NULL, 0, &x, 1);
  satu_build_reshape(b, front_build_history(b, front, layout, x), wanted);
  satu_build_into(b, old);
  b->graph->inputs[0] = (satu_port){.value = satu_build_name(b, samples, "samples"), .name = "samples"};
}

// The new nodes go first, so that a run which ends early has touched none of the model's own state.
static satu_status front_put_first(satu_module *module, satu_graph *graph, int old_count, satu_error *err) {
  const size_t old_bytes = (size_t)old_count * sizeof(satu_node), added = (size_t)(graph->node_count - old_count);
  const satu_node *old = satu_region_copy(&module->region, graph->nodes, old_bytes);
  if (!old) return satu_no_memory(err);
  memmove(graph->nodes, graph->nodes + old_count, added * sizeof(satu_node));
  memcpy(graph->nodes + added, old, old_bytes);
  satu_graph_tidy(graph);
  return SATU_OK;
}

static satu_status front_rewrite(satu_module *module, satu_front_end *front, bool has_state,
                                 const satu_detector *detector, satu_error *err) {
  satu_graph *graph = module->graphs;
  if (graph->input_count != 1)
    return front_fail(err, "a front end feeds one input, but the model has %d", graph->input_count);
  front_layout layout;
  SATU_TRY(front_read_layout(front, &graph->values[graph->inputs[0].value].operand, has_state, &layout, err));
  const int old_count = graph->node_count;
  satu_builder b = {.module = module, .graph = graph, .source.source_index = SATU_NONE, .err = err};
  front_build(&b, front, &layout);
  satu_region_free(&b.work);
  SATU_TRY(b.status);
  SATU_TRY(front_put_first(module, graph, old_count, err));
  for (satu_entry *entry = module->entries; entry < module->entries + module->entry_count; entry++)
    if (entry->graph == 0 && entry->input_aliases[0]) entry->input_aliases[0] = "samples";
  const satu_sound_metadata sound = {.rate = front->options.rate,
                                     .channels = 1,
                                     .context = (uint32_t)((layout.frames - 1) * front->step + front->length),
                                     .average = detector->average,
                                     .threshold = detector->threshold};
  return satu_describe_sound(module, &sound, detector->word, err);
}

// Compiling finds what is wrong with the model, and whether it has state.
static satu_status front_make_file(satu_model *model, satu_front_end *front, const satu_detector *detector,
                                   front_result *result, satu_error *err) {
  satu_allocation copy = {0};
  satu_module module = {0};
  satu_written_model written = {0};
  satu_vector bytes = {0};
  satu_piece joined = {0};
  satu_status status = satu_model_micro_file(model, &copy, &bytes, err);
  const satu_package_model file = {.path = "", .data = bytes.data, .size = bytes.count};
  if (status == SATU_OK && !satu_schema_recognises(bytes.data, bytes.count))
    status = front_fail(err, "a language model takes no front end");
  if (status == SATU_OK) status = satu_model_compile(model, err);
  if (status == SATU_OK) status = satu_import_file(&module, &file, &(satu_import_hooks){0}, err);
  if (status == SATU_OK) status = satu_import_extras(&module, &file, err);
  if (status == SATU_OK) status = front_rewrite(&module, front, model->module.slot_count > 0, detector, err);
  if (status == SATU_OK)
    status = satu_write_model(&module, strcmp(module.format, "circle") == 0, &(satu_attachment_edit){0}, &written, err);
  if (status == SATU_OK) status = satu_join_pieces(&result->region, written.pieces, written.piece_count, &joined, err);
  result->shown = (satu_sound_model){.data = joined.data, .size = joined.size};
  satu_written_model_free(&written);
  satu_region_free(&module.region);
  satu_allocation_free(&copy);
  return status;
}

satu_status satu_make_sound_model(const char *path, const void *data, size_t size,
                                  const satu_front_end_options *options, const satu_detector *detector,
                                  const satu_sound_model **made, satu_error *err) {
  *made = NULL;
  satu_front_end front;
  SATU_TRY(front_settle_options(&front, options, err));
  front_result *result = satu_allocate_zeroed(sizeof *result);
  if (!result) return satu_no_memory(err);
  satu_model *model;
  const satu_model_options plain = {.size = sizeof plain, .backends = "reference"};
  satu_status status = satu_model_read(path, data, size, &plain, &model, err);
  if (status == SATU_OK) status = front_make_file(model, &front, detector, result, err);
  satu_model_close(model);
  if (status == SATU_OK)
    *made = &result->shown;
  else
    satu_sound_model_destroy(&result->shown);
  return status;
}

satu_status satu_add_front_end(const char *path, const void *data, size_t size, const satu_front_end_options *options,
                               const satu_sound_model **model, satu_error *err) {
  return satu_make_sound_model(path, data, size, options, &(satu_detector){0}, model, err);
}

void satu_sound_model_destroy(const satu_sound_model *model) {
  front_result *result = (front_result *)model;
  if (result) satu_region_free(&result->region);
  satu_free(result);
}
