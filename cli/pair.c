#include "pair.h"

#include <stdlib.h>

#include "satu/compare.h"

satu_status cli_pair_open(cli_pair *pair, cli_job *job, const cli_options *second, satu_error *err) {
  *pair = (cli_pair){.jobs = {job, &pair->second}, .count = second ? 2 : 1};
  CLI_TRY(cli_job_open(job, err));
  if (!second) return SATU_OK;
  pair->second.options = *second;
  const satu_status status = cli_job_open(&pair->second, err);
  job->wrong_usage = pair->second.wrong_usage;
  CLI_TRY(status);
  pair->inputs = CLI_TAKE(&job->region, size_t, satu_session_input_count(job->session));
  pair->outputs = CLI_TAKE(&job->region, size_t, satu_session_output_count(job->session));
  if (!pair->inputs || !pair->outputs) return cli_no_memory(err);
  return satu_match_tensors(job->session, pair->second.session, pair->inputs, pair->outputs, err);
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
  return cli_wrap(err, status, "%.500s: ", pair->jobs[side]->options.model);
}

bool cli_same_encoding(const satu_tensor *a, const satu_tensor *b) {
  bool same = satu_tensor_type(a) == satu_tensor_type(b) && satu_tensor_scale_count(a) == satu_tensor_scale_count(b);
  for (size_t i = 0; same && i < satu_tensor_scale_count(a); i++)
    same = satu_tensor_scale(a, i) == satu_tensor_scale(b, i) &&
           satu_tensor_zero_point(a, i) == satu_tensor_zero_point(b, i);
  return same;
}

satu_status cli_copy_values(satu_tensor *from, satu_tensor *to, const cli_array *shape, satu_error *err) {
  const bool same = cli_same_encoding(from, to);
  if (!same && !(satu_tensor_holds_reals(from) && satu_tensor_holds_reals(to)))
    return cli_fail(err, SATU_INVALID_ARGUMENT, "the models take %s and %s, and no scale leads from one to the other",
                    satu_type_name(satu_tensor_type(from)), satu_type_name(satu_tensor_type(to)));
  CLI_TRY(satu_tensor_resize(to, shape->rank, shape->dim, err));
  if (same) return satu_tensor_write(to, satu_tensor_data(from), satu_tensor_bytes(from), err);
  const size_t count = (size_t)satu_tensor_elements(from);
  float *values = calloc(count + 1, sizeof *values);
  satu_status status = values ? satu_tensor_read_floats(from, values, count, err) : cli_no_memory(err);
  if (status == SATU_OK) status = satu_tensor_write_floats(to, values, count, err);
  free(values);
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
  CLI_TRY(cli_array_write(&arrays[lead], tensors[lead], floats, err));
  const bool quantized =
      !cli_is_float(type) && satu_tensor_holds_reals(tensors[lead]) && satu_tensor_holds_reals(tensors[other]);
  if (quantized) return cli_copy_values(tensors[lead], tensors[other], &arrays[other], err);
  return cli_pair_wrap(pair, other, cli_array_write(&arrays[other], tensors[other], true, err), err);
}
