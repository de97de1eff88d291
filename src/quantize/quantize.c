// The forms, the order of the steps, and the report.
#include <math.h>
#include <stdlib.h>

#include "base/options.h"
#include "export/language/package.h"
#include "files/read.h"
#include "graph/survey.h"
#include "os/cpu.h"
#include "os/path.h"
#include "os/replace.h"
#include "quantize/quantizer.h"

// Past this loss, less than half of a result's power is the float model's.
#define QUANTIZER_COLLAPSED 0.7

// ---- Forms ----

static const satu_precision quantizer_floats = {
    .name = "float32", .activations = SATU_FLOAT32, .weights = SATU_FLOAT32};

enum { QUANTIZER_INT8, QUANTIZER_16X8, QUANTIZER_DYNAMIC, QUANTIZER_INT4, QUANTIZER_FIRST_OF_ONE = 5 };
static const satu_precision quantizer_forms[] = {
    {.name = "int8", .activations = SATU_INT8, .weights = SATU_INT8},
    {.name = "16x8", .activations = SATU_INT16, .weights = SATU_INT8},
    {.name = "dynamic", .activations = SATU_FLOAT32, .weights = SATU_INT8},
    {.name = "int4", .activations = SATU_FLOAT32, .weights = SATU_INT4},
    {.name = "float16", .activations = SATU_FLOAT32, .weights = SATU_FLOAT16},
    {.name = "uint8", .activations = SATU_UINT8, .weights = SATU_UINT8},
    {.name = "int16", .activations = SATU_INT16, .weights = SATU_INT16},
    {.name = "int8_wo", .activations = SATU_FLOAT32, .weights = SATU_INT8},
    {.name = "int16_wo", .activations = SATU_FLOAT32, .weights = SATU_INT16},
};

static satu_status quantizer_choose_language_form(satu_quantizer *q, size_t form) {
  static const satu_precision blocks[] = {{.name = "q4_0", .activations = SATU_FLOAT32, .weights = SATU_GGML_Q4_0},
                                          {.name = "q8_0", .activations = SATU_FLOAT32, .weights = SATU_GGML_Q8_0}};
  if (form != QUANTIZER_INT8 && form != QUANTIZER_DYNAMIC && form != QUANTIZER_INT4)
    return satu_fail(q->err, SATU_INVALID_ARGUMENT, "a language model's forms are int8 and int4");
  if (q->block != SATU_GGML_BLOCK)
    return satu_fail(q->err, SATU_INVALID_ARGUMENT, "a language model's blocks have 32 weights");
  q->ladder[0] = blocks[form != QUANTIZER_INT4];
  if (form == QUANTIZER_INT4) q->ladder[1] = blocks[1];
  return SATU_OK;
}

static satu_status quantizer_choose_form(satu_quantizer *q) {
  const char *name = q->options.form ? q->options.form : "int8";
  size_t form = 0;
  while (form < SATU_COUNT(quantizer_forms) && strcmp(name, quantizer_forms[form].name) != 0) form++;
  if (form == SATU_COUNT(quantizer_forms))
    return satu_fail(q->err, SATU_INVALID_ARGUMENT,
                     "unknown form \"%.100s\": the choices are int8, 16x8, dynamic, int4 and float16", name);
  const int block = q->options.block_size;
  if (block != 0 && form != QUANTIZER_INT4) return satu_fail(q->err, SATU_INVALID_ARGUMENT, "only int4 has blocks");
  if (block != 0 && block != -1 && block != 32 && block != 64 && block != 128 && block != 256)
    return satu_fail(q->err, SATU_INVALID_ARGUMENT, "a block has 32, 64, 128 or 256 weights, not %d", block);
  q->block = block == 0 ? 32 : block < 0 ? 0 : (size_t)block;
  q->ladder[0] = quantizer_forms[form];
  q->ladder[1] = q->ladder[SATU_FLOAT_RUNG] = quantizer_floats;
  if (form == QUANTIZER_INT8) q->ladder[1] = quantizer_forms[QUANTIZER_16X8];
  if (form == QUANTIZER_INT4) q->ladder[1] = quantizer_forms[QUANTIZER_DYNAMIC];
  q->as_onert = form >= QUANTIZER_FIRST_OF_ONE;
  q->options.integer_io |= q->as_onert && satu_has_integer_activations(q);
  return q->language ? quantizer_choose_language_form(q, form) : SATU_OK;
}

// Boards run 16x8 and not the dynamic-range form, but a network with attention is for hosts, where that is faster.
static void quantizer_choose_wider_form(satu_quantizer *q) {
  for (const satu_planned_layer *layer = q->layers; layer < q->layers + q->layer_count; layer++)
    if (q->ladder[0].activations == SATU_INT8 && layer->first->op && layer->first->op->id == SATU_OP_BATCH_MATMUL)
      q->ladder[1] = quantizer_forms[QUANTIZER_DYNAMIC];
}

static satu_status quantizer_check_options(const satu_quantizer *q) {
  const satu_quantize_options *o = &q->options;
  const bool integers = satu_has_integer_activations(q), sampled = o->samples > 0 || o->text;
  const char *problem = NULL;
  if (o->samples > 0 && !o->load) problem = "the samples need a function that loads them";
  if (o->text && !q->language) problem = "text calibrates only a language model's checkpoint, a folder of safetensors";
  if (o->ranges && (!q->as_onert || sampled)) problem = "recorded ranges serve only ONE's forms, in place of samples";
  if (o->integer_io && !integers) problem = "only a form with integer activations has integer inputs and outputs";
  if (!(o->max_loss >= 0)) problem = "the limit on the loss cannot be negative";
  if (o->max_loss > 0 && !sampled) problem = "a limit on the loss needs samples to measure that";
  if (problem) return satu_fail(q->err, SATU_INVALID_ARGUMENT, "%s", problem);
  if (!integers || sampled || o->ranges) return SATU_OK;
  return satu_fail(q->err, SATU_INVALID_ARGUMENT,
                   "%s needs samples, to find the ranges of the activations; dynamic, int4 and float16 need none",
                   q->ladder[0].name);
}

// ---- The report ----

typedef struct {
  satu_quantize_report report;
  satu_region region;
} quantizer_report;

void satu_quantize_report_destroy(const satu_quantize_report *report) {
  if (!report) return;
  satu_region region = ((const quantizer_report *)report)->region;
  satu_region_free(&region);
}

static int quantizer_compare_layers(const void *left, const void *right) {
  const satu_quantized_layer *a = *(const satu_quantized_layer *const *)left,
                             *b = *(const satu_quantized_layer *const *)right;
  return a->noise != b->noise ? (a->noise < b->noise ? 1 : -1) : (a > b) - (a < b);
}

static bool quantizer_list_layers(const satu_quantizer *q, satu_quantize_report *report, satu_region *region) {
  satu_quantized_layer *layers = SATU_TAKE(region, satu_quantized_layer, (size_t)q->layer_count);
  const satu_quantized_layer **list = SATU_TAKE(region, const satu_quantized_layer *, (size_t)q->layer_count);
  if (!layers || !list) return false;
  for (int i = 0; i < q->layer_count; i++) {
    const satu_planned_layer *layer = &q->layers[i];
    layers[i] = (satu_quantized_layer){.operator_name =
                                           satu_region_text(region, layer->first->name, strlen(layer->first->name)),
                                       .name = satu_region_text(region, layer->name.data, layer->name.size),
                                       .subgraph = layer->first->source_graph,
                                       .operator_index = layer->first->source_index,
                                       .form = layer->became,
                                       .widened = layer->rung > 0 && layer->quantizable,
                                       .noise = layer->noise};
    if (!layers[i].operator_name || !layers[i].name) return false;
    if (layer->weighted || !q->language) list[report->layer_count++] = &layers[i];
  }
  qsort((void *)list, report->layer_count, sizeof(satu_quantized_layer *), quantizer_compare_layers);
  report->layers = list;
  return true;
}

static satu_status quantizer_make_report(const satu_quantizer *q, satu_quantize_report figures,
                                         const satu_quantize_report **result) {
  satu_region region = {0};
  quantizer_report *made = SATU_TAKE(&region, quantizer_report, 1);
  if (!made || !quantizer_list_layers(q, &figures, &region)) {
    satu_region_free(&region);
    return satu_no_memory(q->err);
  }
  *made = (quantizer_report){.report = figures, .region = region};
  *result = &made->report;
  return SATU_OK;
}

// ---- The steps ----

satu_status satu_quantizer_progress(const satu_quantizer *q, const char *stage, size_t done, size_t total) {
  if (!q->options.progress || q->options.progress(q->options.context, stage, done, total)) return SATU_OK;
  return satu_fail(q->err, SATU_CANCELLED, "quantizing was cancelled");
}

static satu_status quantizer_refuse_language_model(const satu_quantizer *q) {
  return satu_fail(q->err, SATU_UNSUPPORTED,
                   "a language model is quantized from its checkpoint, a folder of safetensors");
}

// Known before the options are checked, whose messages would lead its user astray.
static bool quantizer_is_gguf(const char *path) {
  satu_file file;
  const bool is_gguf =
      satu_file_open(path, &file, NULL) == SATU_OK && satu_gguf_format.recognises(file.head, sizeof file.head);
  satu_file_close(&file);
  return is_gguf;
}

// Compiling finds what is wrong with the model, in its own words.
static satu_status quantizer_open_model(satu_quantizer *q, const char *path, const void *data, size_t size,
                                        satu_model **model) {
  const satu_model_options options = {.size = sizeof options, .backends = "reference"};
  SATU_TRY(satu_model_read(path, data, size, &options, model, q->err));
  SATU_TRY(satu_source_keep((*model)->source, q->err));
  SATU_TRY(satu_model_compile(*model, q->err));
  SATU_TRY(satu_refuse_blockers(&(*model)->module, q->err));
  if ((*model)->module.has_growing_slots) return quantizer_refuse_language_model(q);
  q->bytes_before = (*model)->source->bytes;
  SATU_TRY(satu_model_find_entry(*model, q->options.signature, &q->entry, q->err));
  return satu_prepare_floats(q, (*model)->source);
}

static satu_status quantizer_start(satu_quantizer *q, const char *output) {
  if (!output || !*output) return satu_fail(q->err, SATU_INVALID_ARGUMENT, "no output was given");
  const bool tflite = satu_name_ends_in(output, ".tflite"), circle = satu_name_ends_in(output, ".circle");
  if (q->language == (tflite || circle))
    return satu_fail(q->err, SATU_INVALID_ARGUMENT, "%s",
                     q->language ? "a language model becomes a package, so the output is a folder"
                                 : "the output's name must end in .tflite or .circle");
  q->circle = !tflite;
  SATU_TRY(quantizer_choose_form(q));
  SATU_TRY(quantizer_check_options(q));
  if (!q->language) SATU_TRY(satu_check_replaceable(output, SATU_FILE_MODEL, q->err));
  unsigned features;
  SATU_TRY(satu_cpu_features(NULL, &features, q->err));
  satu_choose_kernels(features, &q->calculator.kernels);
  const satu_pool_options pool = {.size = sizeof pool, .threads = q->options.threads};
  SATU_TRY(satu_pool_create(&pool, &q->calculator.pool, q->err));
  return satu_pool_start(q->calculator.pool, q->err);
}

// Rounds all the weights, and sees that this leaves something to save.
static satu_status quantizer_try_form(satu_quantizer *q) {
  satu_rewritten first;
  const satu_status status = satu_rewrite(q, SATU_FOR_JUDGING, &first);
  satu_rewritten_free(&first);
  SATU_TRY(status);
  bool any = false;
  for (satu_planned_layer *layer = q->layers; layer < q->layers + q->layer_count; layer++)
    any |= layer->quantizable = layer->became != quantizer_floats.name;
  if (any) return SATU_OK;
  return satu_fail(q->err, SATU_UNSUPPORTED,
                   "the model has no float32 layer that can become %s; it may be quantized already", q->ladder[0].name);
}

static satu_status quantizer_choose_precisions(satu_quantizer *q, satu_quantize_report *report) {
  SATU_TRY(satu_find_layers(q));
  quantizer_choose_wider_form(q);
  satu_limit_values(q);
  SATU_TRY(satu_choose_judged(q));
  SATU_TRY(satu_hold_samples(q, &report->float_seconds));
  if (q->ladder[0].weights == SATU_FLOAT16) q->calibration_count = 0;
  if (q->calibration_count > 0) SATU_TRY(satu_calibrate(q));
  SATU_TRY(satu_choose_ranges(q));
  SATU_TRY(quantizer_try_form(q));
  satu_verdict v = {
      .loss = NAN, .cosine = NAN, .agreement = NAN, .divergence = NAN, .float_accuracy = NAN, .accuracy = NAN};
  if (q->sample_count > 0) SATU_TRY(satu_judge(q, q->sample_count, "checking", &v));
  if (q->options.max_loss > 0) SATU_TRY(satu_meet_budget(q, &v));
  if (v.loss > fmax(QUANTIZER_COLLAPSED, q->options.max_loss))
    return satu_fail(q->err, SATU_BAD_DATA,
                     "in %s the model has collapsed: its outputs are off by %.0f%% of their size. A limit on the loss "
                     "keeps the layers that cause this in a wider type",
                     q->ladder[0].name, 100 * v.loss);
  *report = (satu_quantize_report){.float_bytes = q->bytes_before,
                                   .float_seconds = report->float_seconds,
                                   .calibration_samples = q->calibration_count,
                                   .judged_samples = q->sample_count,
                                   .held_out = q->held_out,
                                   .loss = v.loss,
                                   .cosine = v.cosine,
                                   .agreement = v.agreement,
                                   .divergence = v.divergence,
                                   .float_accuracy = v.float_accuracy,
                                   .accuracy = v.accuracy};
  return SATU_OK;
}

// The report is made before the file is, so that nothing can fail afterwards.
static satu_status quantizer_finish(satu_quantizer *q, const char *output, satu_language_source *language,
                                    const satu_quantize_report **report) {
  satu_quantize_report figures = {0};
  SATU_TRY(quantizer_choose_precisions(q, &figures));
  satu_rewritten result;
  satu_status status = satu_open_rewritten(q, SATU_FOR_SAVING, NULL, &result);
  if (status == SATU_OK) {
    figures.bytes = result.size;
    figures.seconds = satu_time_session(q, result.session);
    status = quantizer_make_report(q, figures, report);
  }
  if (status == SATU_OK && !language) status = satu_make_parent_folders(output, q->err);
  if (status == SATU_OK)
    status = language ? satu_save_language_source(language, &result.written)
                      : satu_replace_file(output, result.written.pieces, result.written.piece_count, q->err);
  satu_rewritten_free(&result);
  return status;
}

satu_status satu_quantize_model(const char *path, const void *data, size_t size, const char *output,
                                const satu_quantize_options *options, const satu_quantize_report **report,
                                satu_error *err) {
  if (report) *report = NULL;
  satu_module module = {0};
  satu_quantizer q = {.module = &module, .language = path && satu_is_checkpoint(path), .err = err};
  SATU_TRY(satu_copy_options(&q.options, sizeof q.options, options, err));
  q.load_context = q.options.context;
  satu_model *model = NULL;
  satu_language_source *language = NULL;
  const satu_quantize_report *made = NULL;
  satu_status status =
      path && quantizer_is_gguf(path) ? quantizer_refuse_language_model(&q) : quantizer_start(&q, output);
  if (status == SATU_OK)
    status = q.language ? satu_open_language_source(&q, path, output, &language)
                        : quantizer_open_model(&q, path, data, size, &model);
  if (status == SATU_OK) status = quantizer_finish(&q, output, language, &made);
  if (status == SATU_OK && report)
    *report = made;
  else
    satu_quantize_report_destroy(made);
  satu_close_language_source(language);
  satu_model_close(model);
  satu_pool_destroy(q.calculator.pool);
  satu_region_free(&module.region);
  satu_region_free(&q.region);
  return status;
}
