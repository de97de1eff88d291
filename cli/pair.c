#include "pair.h"

typedef satu_tensor *pair_tensor_fn(satu_session *session, size_t index);
typedef const char *pair_name_fn(const satu_tensor *tensor);

static bool pair_match_by(const cli_pair *pair, pair_tensor_fn *tensor_at, pair_name_fn *name_of, size_t count,
                          size_t *positions) {
  for (size_t i = 0; i < count; i++) {
    const char *name = name_of(tensor_at(pair->jobs[0]->session, i));
    size_t matches = 0;
    for (size_t k = 0; name && k < count; k++) {
      const char *other = name_of(tensor_at(pair->jobs[1]->session, k));
      if (!other || strcmp(name, other) != 0) continue;
      positions[i] = k;
      matches++;
    }
    if (matches != 1) return false;
    for (size_t k = 0; k < i; k++)
      if (positions[k] == positions[i]) return false;
  }
  return true;
}

static satu_status pair_match(cli_pair *pair, const char *kind, size_t (*count_of)(const satu_session *),
                              pair_tensor_fn *tensor_at, size_t **positions, satu_error *err) {
  const size_t count = count_of(pair->jobs[0]->session), other = count_of(pair->jobs[1]->session);
  if (count != other)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the models cannot be compared: they have %zu and %zu %s", count,
                     other, kind);
  *positions = SATU_TAKE(&pair->second.region, size_t, count);
  if (!*positions) return satu_no_memory(err);
  if (!pair_match_by(pair, tensor_at, satu_tensor_alias, count, *positions) &&
      !pair_match_by(pair, tensor_at, satu_tensor_name, count, *positions))
    for (size_t i = 0; i < count; i++) (*positions)[i] = i;
  return SATU_OK;
}

satu_status cli_pair_open(cli_pair *pair, cli_job *job, const cli_options *second, satu_error *err) {
  *pair = (cli_pair){.jobs = {job, &pair->second}, .count = second ? 2 : 1};
  SATU_TRY(cli_job_open(job, err));
  if (!second) return SATU_OK;
  pair->second.options = *second;
  const satu_status status = cli_job_open(&pair->second, err);
  job->wrong_usage = pair->second.wrong_usage;
  SATU_TRY(status);
  SATU_TRY(pair_match(pair, "inputs", satu_session_input_count, satu_session_input, &pair->inputs, err));
  return pair_match(pair, "outputs", satu_session_output_count, satu_session_output, &pair->outputs, err);
}

void cli_pair_close(cli_pair *pair) { cli_job_close(&pair->second); }

satu_tensor *cli_pair_input(const cli_pair *pair, size_t side, size_t index) {
  return satu_session_input(pair->jobs[side]->session, side ? pair->inputs[index] : index);
}

satu_tensor *cli_pair_output(const cli_pair *pair, size_t side, size_t index) {
  return satu_session_output(pair->jobs[side]->session, side ? pair->outputs[index] : index);
}

satu_status cli_pair_wrap(const cli_pair *pair, size_t side, satu_status status, satu_error *err) {
  if (status == SATU_OK || pair->count == 1) return status;
  return satu_wrap(err, status, "%.500s: ", pair->jobs[side]->options.model);
}

bool cli_same_encoding(const satu_tensor *a, const satu_tensor *b) {
  bool same = satu_tensor_type(a) == satu_tensor_type(b) && satu_tensor_scale_count(a) == satu_tensor_scale_count(b);
  for (size_t i = 0; same && i < satu_tensor_scale_count(a); i++)
    same = satu_tensor_scale(a, i) == satu_tensor_scale(b, i) &&
           satu_tensor_zero_point(a, i) == satu_tensor_zero_point(b, i);
  return same;
}

satu_status cli_copy_values(satu_tensor *from, satu_tensor *to, const satu_operand *shape, satu_error *err) {
  const bool same = cli_same_encoding(from, to);
  if (!same && !(cli_holds_reals(from) && cli_holds_reals(to)))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the models take %s and %s, and no scale leads from one to the other",
                     satu_type_name(satu_tensor_type(from)), satu_type_name(satu_tensor_type(to)));
  SATU_TRY(satu_tensor_resize(to, shape->rank, shape->dim, err));
  if (same) return satu_tensor_write(to, satu_tensor_data(from), satu_tensor_bytes(from), err);
  const size_t count = (size_t)satu_tensor_elements(from);
  float *values = satu_allocate(count * sizeof *values);
  satu_status status = values ? satu_tensor_read_floats(from, values, count, err) : satu_no_memory(err);
  if (status == SATU_OK) status = satu_tensor_write_floats(to, values, count, err);
  satu_free(values);
  return status;
}

satu_status cli_pair_write(const cli_pair *pair, size_t index, const cli_array arrays[2], satu_error *err) {
  const bool floats = pair->jobs[0]->options.float_io;
  if (pair->count == 1) return cli_array_write(arrays, cli_pair_input(pair, 0, index), floats, err);
  satu_tensor *tensors[2] = {cli_pair_input(pair, 0, index), cli_pair_input(pair, 1, index)};
  const satu_type type = arrays->type;
  const size_t lead =
      cli_array_type(satu_tensor_type(tensors[0])) != type && cli_array_type(satu_tensor_type(tensors[1])) == type;
  const size_t other = 1 - lead;
  SATU_TRY(cli_array_write(&arrays[lead], tensors[lead], floats, err));
  const bool reals = type == SATU_FLOAT16 || type == SATU_FLOAT32 || type == SATU_FLOAT64;
  const bool quantized = !reals && cli_holds_reals(tensors[lead]) && cli_holds_reals(tensors[other]);
  if (quantized) return cli_copy_values(tensors[lead], tensors[other], &arrays[other], err);
  return cli_pair_wrap(pair, other, cli_array_write(&arrays[other], tensors[other], true, err), err);
}
