// Holds some samples back from calibration, and measures rewrites against the float model on those.
#include <math.h>

#include "os/clock.h"
#include "quantize/quantizer.h"
#include "runtime/tensor.h"

enum { JUDGE_SHARE = 5, JUDGE_MOST_SAMPLES = 1024, JUDGE_MOST_BYTES = 256 << 20 };

struct satu_judged_sample {
  size_t number;
  satu_operand *inputs, *outputs;
};

satu_status satu_open_rewritten(satu_quantizer *q, satu_purpose purpose, const satu_custom_op *observer,
                                satu_rewritten *result) {
  SATU_TRY(satu_rewrite(q, purpose, result));
  SATU_TRY(satu_join_written_model(&result->written, &result->bytes, &result->size, q->err));
  const satu_model_options options = {.size = sizeof options, .custom_ops = (const satu_custom_op *[]){observer, NULL}};
  satu_model *model;
  SATU_TRY(satu_model_open_memory(result->bytes.data, result->size, &options, &model, q->err));
  const satu_session_options on_pool = {.size = sizeof on_pool, .pool = q->calculator.pool};
  const satu_status status = satu_session_create(model, &on_pool, &result->session, q->err);
  satu_model_close(model);
  SATU_TRY(status);
  return satu_session_select(result->session, q->module->entries[q->entry].name, q->err);
}

void satu_rewritten_free(satu_rewritten *rewritten) {
  satu_session_destroy(rewritten->session);
  satu_allocation_free(&rewritten->bytes);
  satu_written_model_free(&rewritten->written);
  satu_region_free(&rewritten->module.region);
}

// ---- Samples ----

static satu_status judge_check_input(const satu_tensor *input, satu_error *err) {
  for (int64_t i = 0, count = input->operand.type == SATU_FLOAT32 ? satu_tensor_elements(input) : 0; i < count; i++)
    if (isnan(((const float *)input->data)[i]))
      return satu_fail(err, SATU_BAD_DATA, "the input \"%.200s\" holds NaN", satu_tensor_name(input));
  return SATU_OK;
}

static satu_status judge_load_sample(satu_quantizer *q, size_t sample, satu_session *session) {
  const size_t count = satu_session_input_count(session);
  satu_tensor **inputs = (satu_tensor **)satu_allocate((count + 1) * sizeof(satu_tensor *));
  if (!inputs) return satu_no_memory(q->err);
  for (size_t i = 0; i < count; i++) inputs[i] = satu_session_input(session, i);
  satu_error cause = {"it cannot be loaded"};
  satu_status status = q->options.load(q->load_context, sample, inputs, count, &cause);
  for (size_t i = 0; i < count && status == SATU_OK; i++) status = judge_check_input(inputs[i], &cause);
  satu_free((void *)inputs);
  return status == SATU_OK ? SATU_OK : satu_fail(q->err, status, "sample %zu: %.1900s", sample, cause.text);
}

satu_status satu_run_sample(satu_quantizer *q, size_t sample, satu_session *session) {
  SATU_TRY(judge_load_sample(q, sample, session));
  const satu_status status = satu_session_run(session, q->err);
  if (status == SATU_NOT_READY)
    return satu_fail(q->err, SATU_UNSUPPORTED,
                     "the model gives no result for each sample: quantize its network on features, and add the front "
                     "end afterwards");
  return status == SATU_OK ? SATU_OK : satu_wrap(q->err, status, "sample %zu: ", sample);
}

static satu_status judge_keep_sample(satu_quantizer *q, satu_session *session, size_t number, size_t *bytes) {
  const size_t inputs = satu_session_input_count(session), outputs = (size_t)q->judged_count;
  satu_operand *kept = SATU_TAKE(&q->region, satu_operand, inputs + outputs + 1);
  if (!kept) return satu_no_memory(q->err);
  SATU_TRY(satu_run_sample(q, number, session));
  for (size_t i = 0; i < inputs; i++) {
    const satu_tensor *input = satu_session_input(session, i);
    kept[i] = input->operand;
    kept[i].data = satu_region_copy(&q->region, input->data, satu_tensor_bytes(input));
    if (!kept[i].data) return satu_no_memory(q->err);
  }

  for (size_t i = 0; i < outputs; i++)
    SATU_TRY(satu_tensor_copy_reals(satu_session_output(session, i), &q->region, &kept[inputs + i], q->err));
  for (size_t i = 0; i < inputs + outputs; i++) *bytes += satu_bytes(&kept[i]);
  q->samples[q->sample_count++] =
      (struct satu_judged_sample){.number = number, .inputs = kept, .outputs = kept + inputs};
  return SATU_OK;
}

// Samples are often sorted by class, so both sets are spread over all. A model with state takes them as a stream.
static size_t judge_held_number(size_t index, size_t count, size_t total, bool stream) {
  return stream ? total - count + index : (size_t)((2 * (uint64_t)index + 1) * total / (2 * count));
}

static void judge_choose_calibration(satu_quantizer *q, bool stream) {
  const size_t total = q->options.samples, rest = total - (q->held_out ? q->sample_count : 0);
  const size_t count = satu_min_size(rest, JUDGE_MOST_SAMPLES);
  for (size_t passed = 0; q->calibration_count < count; q->calibration_count++) {
    const size_t place = stream ? q->calibration_count : (size_t)((uint64_t)q->calibration_count * rest / count);
    while (q->held_out && passed < q->sample_count && q->samples[passed].number <= place + passed) passed++;
    q->calibration[q->calibration_count] = place + passed;
  }
}

// The first sample shows how many fit in memory.
static satu_status judge_keep_samples(satu_quantizer *q, satu_session *session) {
  const size_t total = q->options.samples;
  const bool stream = satu_session_state_count(session) > 0 && !q->language;
  size_t bytes = 0;
  SATU_TRY(judge_keep_sample(q, session, 0, &bytes));
  SATU_TRY(satu_session_reset(session, q->err));
  q->sample_count = 0;
  q->held_out = total >= JUDGE_SHARE;
  const size_t fitting = satu_min_size(satu_ceil_div(JUDGE_MOST_BYTES, bytes + 1), JUDGE_MOST_SAMPLES);
  const size_t count = satu_min_size(q->held_out ? total / JUDGE_SHARE : total, fitting);
  for (size_t i = 0; i < count; i++) {
    SATU_TRY(satu_quantizer_progress(q, "running in floats", i, count));
    SATU_TRY(judge_keep_sample(q, session, judge_held_number(i, count, total, stream), &bytes));
  }
  judge_choose_calibration(q, stream);
  return SATU_OK;
}

satu_status satu_hold_samples(satu_quantizer *q, double *float_seconds) {
  q->samples = SATU_TAKE(&q->region, struct satu_judged_sample, JUDGE_MOST_SAMPLES);
  q->calibration = SATU_TAKE(&q->region, size_t, JUDGE_MOST_SAMPLES);
  if (!q->samples || !q->calibration) return satu_no_memory(q->err);
  satu_rewritten reference;
  satu_status status = satu_open_rewritten(q, SATU_FOR_REFERENCE, NULL, &reference);
  if (status == SATU_OK && q->options.samples > 0) status = judge_keep_samples(q, reference.session);
  if (status == SATU_OK) *float_seconds = satu_time_session(q, reference.session);
  satu_rewritten_free(&reference);
  return status;
}

static satu_status judge_write_inputs(const struct satu_judged_sample *sample, satu_session *session, satu_error *err) {
  for (size_t i = 0; i < satu_session_input_count(session); i++) {
    satu_tensor *input = satu_session_input(session, i);
    const satu_operand *x = &sample->inputs[i];
    SATU_TRY(satu_tensor_resize(input, x->rank, x->dim, err));
    SATU_TRY(x->type == satu_tensor_type(input) ? satu_tensor_write(input, x->data, satu_bytes(x), err)
                                                : satu_tensor_write_floats(input, x->data, satu_elements(x), err));
  }
  return SATU_OK;
}

// The best of the runs that fit in a third of a second, and of two at least.
double satu_time_session(const satu_quantizer *q, satu_session *session) {
  enum { MOST_RUNS = 50 };
  if (q->sample_count > 0 && judge_write_inputs(q->samples, session, NULL) != SATU_OK) return NAN;
  const uint64_t end = satu_time_after(0.3);
  double best = INFINITY;
  for (int run = 0; run < 2 || (run < MOST_RUNS && satu_now_ns() < end); run++) {
    const uint64_t start = satu_now_ns();
    if (satu_session_run(session, NULL) != SATU_OK) return NAN;
    best = fmin(best, 1e-9 * (double)(satu_now_ns() - start));
  }
  return best;
}

// ---- What is compared ----

static bool judge_selects(const satu_graph *graph, const satu_node *node, const satu_node_plan *plan) {
  bool positions = false;
  for (int i = 0; i < node->out_count; i++)
    positions |= (SATU_SET(graph->values[node->out[i]].operand.type) & (SATU_I32 | SATU_I64)) != 0;
  return plan->layer != SATU_NONE && (positions || plan->rule == SATU_SELECTION) && !(node->op->flags & SATU_HOSTED);
}

static satu_status judge_add(satu_quantizer *q, int value) {
  if (!satu_is_float_activation(satu_entry_graph(q), value)) return SATU_OK;
  q->judged = satu_region_grow(&q->region, q->judged, (size_t)q->judged_count, sizeof *q->judged);
  if (!q->judged) return satu_no_memory(q->err);
  q->judged[q->judged_count++] = (satu_port){.value = value, .name = ""};
  return SATU_OK;
}

// The least change can reorder what a final suppression, top-k or arg-max selects, so its inputs stand in for it.
satu_status satu_choose_judged(satu_quantizer *q) {
  const satu_graph *graph = satu_entry_graph(q);
  const satu_node_plan *plans = q->plans[q->module->entries[q->entry].graph].nodes;
  bool *selected = SATU_TAKE(&q->region, bool, (size_t)graph->value_count + 1);
  if (!selected) return satu_no_memory(q->err);
  int first = graph->node_count;
  while (first > 0 && !plans[first - 1].weights) first--;
  for (const satu_node *node = graph->nodes + first; node < graph->nodes + graph->node_count; node++) {
    bool follows = false;
    for (int i = 0; i < node->in_count; i++) follows |= node->in[i] != SATU_NONE && selected[node->in[i]];
    const bool selects = !follows && node->op && judge_selects(graph, node, &plans[node - graph->nodes]);
    for (int i = 0; i < node->in_count && selects; i++) SATU_TRY(judge_add(q, node->in[i]));
    for (int i = 0; i < node->out_count; i++) selected[node->out[i]] = follows || selects;
  }
  for (int i = 0; i < graph->output_count; i++)
    if (!selected[graph->outputs[i].value]) SATU_TRY(judge_add(q, graph->outputs[i].value));
  if (q->judged_count > 0) return SATU_OK;
  q->judged = graph->outputs;
  q->judged_count = graph->output_count;
  return SATU_OK;
}

// ---- Measures ----

typedef struct {
  double error, power, own_power, product, count;
} judge_sums;

typedef struct {
  judge_sums *outputs;
  double rows, agreeing, divergence, labelled, right[2];
} judge_tally;

static void judge_add_output(judge_sums *sums, const satu_operand *want, const satu_operand *got) {
  if (want->type == SATU_STRING || !satu_same_shape(want, got)) return;
  for (size_t i = 0, count = satu_elements(want); i < count; i++) {
    const double x = satu_number_at(want, i), y = satu_number_at(got, i);
    if (!(fabs(x) < SATU_BOUNDLESS)) continue;
    sums->error += isnan(y) ? INFINITY : (x - y) * (x - y);
    sums->power += x * x;
    sums->own_power += y * y;
    sums->product += x * y;
    sums->count++;
  }
}

static size_t judge_choice(const float *row, size_t count) {
  size_t best = count == 1 && row[0] > 0.5F;
  for (size_t i = 1; i < count; i++)
    if (row[i] > row[best]) best = i;
  return best;
}

static double judge_divergence(const float *want, const float *got, size_t count) {
  const float most_wanted = want[judge_choice(want, count)], most_got = got[judge_choice(got, count)];
  double wanted = 0, gotten = 0, mean = 0;
  for (size_t i = 0; i < count; i++) {
    const double weight = expf(want[i] - most_wanted);
    wanted += weight;
    gotten += expf(got[i] - most_got);
    mean += weight * ((want[i] - most_wanted) - (got[i] - most_got));
  }
  return mean / wanted + log(gotten / wanted);
}

// The first output holds a classifier's scores if it is one row, or a language model's for each token.
static void judge_add_choices(const satu_quantizer *q, judge_tally *tally, const struct satu_judged_sample *sample,
                              const satu_operand *got) {
  const size_t count = satu_elements(got), classes = (size_t)satu_last_dim(got);
  if (got->type != SATU_FLOAT32 || !satu_same_shape(sample->outputs, got) || (count != classes && !q->language)) return;
  for (size_t at = 0; at < count; at += classes) {
    const float *rows[] = {(const float *)sample->outputs->data + at, (const float *)got->data + at};
    const size_t choices[] = {judge_choice(rows[0], classes), judge_choice(rows[1], classes)};
    tally->rows += classes > 1;
    tally->agreeing += classes > 1 && choices[0] == choices[1];
    if (q->language) tally->divergence += judge_divergence(rows[0], rows[1], classes);
    tally->labelled += q->options.classes != NULL;
    for (int side = 0; q->options.classes && side < 2; side++)
      tally->right[side] += (int64_t)choices[side] == q->options.classes[sample->number];
  }
}

static satu_status judge_run(satu_quantizer *q, satu_session *session, size_t samples, const char *stage,
                             judge_tally *tally, satu_region *scratch) {
  for (size_t s = 0; s < samples; s++) {
    if (stage) SATU_TRY(satu_quantizer_progress(q, stage, s, samples));
    SATU_TRY(judge_write_inputs(&q->samples[s], session, q->err));
    SATU_TRY(satu_session_run(session, q->err));
    for (int i = 0; i < q->judged_count; i++) {
      satu_operand got;
      satu_region_reset(scratch);
      SATU_TRY(satu_tensor_copy_reals(satu_session_output(session, (size_t)i), scratch, &got, q->err));
      judge_add_output(&tally->outputs[i], &q->samples[s].outputs[i], &got);
      if (i == 0) judge_add_choices(q, tally, &q->samples[s], &got);
    }
  }
  return SATU_OK;
}

// Probabilities that are all but zero on these samples are held against a few of the steps that 8 bits give them.
static satu_verdict judge_sum_up(const satu_quantizer *q, const judge_tally *tally) {
  satu_verdict verdict = {.cosine = 1,
                          .agreement = tally->agreeing / tally->rows,
                          .divergence = q->language ? tally->divergence / tally->rows : NAN,
                          .float_accuracy = tally->right[0] / tally->labelled,
                          .accuracy = tally->right[1] / tally->labelled};
  for (const satu_port *port = q->judged; port < q->judged + q->judged_count; port++) {
    const judge_sums *sums = &tally->outputs[port - q->judged];
    const satu_graph_plan *plans = &q->plans[q->module->entries[q->entry].graph];
    const double least = plans->values[port->value].probabilities ? sums->count / 4096 : 0;
    const double loss = sums->error == 0 ? 0 : sqrt(sums->error / fmax(sums->power, least));
    verdict.total += loss * loss;
    if (!(loss > verdict.loss)) continue;
    verdict.loss = loss;
    verdict.cosine = sums->product / sqrt(sums->power * sums->own_power);
  }
  return verdict;
}

satu_status satu_judge(satu_quantizer *q, size_t samples, const char *stage, satu_verdict *verdict) {
  satu_region scratch = {0};
  satu_rewritten trial;
  satu_status status = satu_open_rewritten(q, SATU_FOR_JUDGING, NULL, &trial);
  judge_tally tally = {.outputs = SATU_TAKE(&trial.module.region, judge_sums, (size_t)q->judged_count + 1)};
  if (status == SATU_OK && !tally.outputs) status = satu_no_memory(q->err);
  if (status == SATU_OK) status = judge_run(q, trial.session, samples, stage, &tally, &scratch);
  if (status == SATU_OK) *verdict = judge_sum_up(q, &tally);
  satu_rewritten_free(&trial);
  satu_region_free(&scratch);
  return status;
}
