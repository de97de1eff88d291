// A text into the inputs of an encoder, and its embedding out.
#include "os/path.h"
#include "runtime/run/session.h"
#include "text/tokenizer/encoding.h"

typedef enum { ENCODER_IDS, ENCODER_MASK, ENCODER_TYPES, ENCODER_ROLES } encoder_role;

typedef struct {
  satu_tensor *tensors[ENCODER_ROLES]; // NULL for those that the model does not take.
  size_t fixed_length;                 // 0 if it is open.
} encoder_inputs;

static const char *encoder_name_of(const satu_tensor *tensor) {
  return satu_tensor_alias(tensor) ? satu_tensor_alias(tensor) : satu_tensor_name(tensor);
}

// The first pattern that matches decides. litert-torch numbers the arguments of `forward`, which transformers has in
// the order of the roles. ENCODER_ROLES stands for none.
static encoder_role encoder_role_of(const satu_tensor *tensor) {
  static const struct {
    const char *pattern;
    encoder_role role;
  } names[] = {
      {"*decoder*", ENCODER_ROLES}, {"*pos*", ENCODER_ROLES},        {"*[Mm]ask*", ENCODER_MASK},
      {"*[Tt]ype*", ENCODER_TYPES}, {"*[Ss]egment*", ENCODER_TYPES}, {"*[Ii]ds*", ENCODER_IDS},
      {"*[Tt]oken*", ENCODER_IDS},  {"*args_0", ENCODER_IDS},        {"*args_0:0", ENCODER_IDS},
      {"*args_1", ENCODER_MASK},    {"*args_1:0", ENCODER_MASK},     {"*args_2", ENCODER_TYPES},
      {"*args_2:0", ENCODER_TYPES},
  };
  for (size_t i = 0; i < SATU_COUNT(names); i++)
    if (satu_name_matches(encoder_name_of(tensor), names[i].pattern)) return names[i].role;
  return ENCODER_ROLES;
}

static satu_status encoder_refuse_inputs(satu_session *session, satu_error *err) {
  satu_error_set(err,
                 "a text needs an input of token ids, and perhaps an attention mask and token types, but the names "
                 "of the model's inputs do not say which is which:");
  for (size_t i = 0; i < satu_session_input_count(session); i++)
    satu_error_append(err, " \"%.100s\"", encoder_name_of(satu_session_input(session, i)));
  return SATU_INVALID_ARGUMENT;
}

// The file's shape counts, since an earlier text may have resized the tensor.
static satu_status encoder_check_input(const satu_value *stored, const char *name, encoder_inputs *inputs,
                                       satu_error *err) {
  const satu_operand *shape = &stored->operand;
  const bool one_row = shape->rank == 1 || (shape->rank == 2 && (shape->dim[0] == 1 || (stored->open_dims & 1)));
  if ((shape->type != SATU_INT32 && shape->type != SATU_INT64) || !one_row)
    return satu_fail(err, SATU_INVALID_ARGUMENT,
                     "input \"%.200s\" cannot take a text: it is not one row of int32 or int64", name);
  if (stored->open_dims >> (shape->rank - 1) & 1) return SATU_OK;
  const size_t length = (size_t)shape->dim[shape->rank - 1];
  if (length == 0 || (inputs->fixed_length && length != inputs->fixed_length))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "input \"%.200s\" cannot take a text: its length is %zu%s", name,
                     length, length ? ", unlike another's" : "");
  inputs->fixed_length = length;
  return SATU_OK;
}

static satu_status encoder_find_inputs(satu_session *session, encoder_inputs *inputs, satu_error *err) {
  const size_t count = satu_session_input_count(session);
  *inputs = (encoder_inputs){0};
  for (size_t i = 0; i < count; i++) {
    const satu_graph *graph = session->selected->graph;
    satu_tensor *tensor = satu_session_input(session, i);
    const encoder_role role = count == 1 ? ENCODER_IDS : encoder_role_of(tensor);
    if (role == ENCODER_ROLES || inputs->tensors[role]) return encoder_refuse_inputs(session, err);
    SATU_TRY(encoder_check_input(&graph->values[graph->inputs[i].value], encoder_name_of(tensor), inputs, err));
    inputs->tensors[role] = tensor;
  }
  return inputs->tensors[ENCODER_IDS] ? SATU_OK : encoder_refuse_inputs(session, err);
}

static satu_status encoder_fill(const encoder_inputs *inputs, const int32_t *ids, size_t count, int32_t padding,
                                satu_error *err) {
  const size_t length = inputs->fixed_length ? inputs->fixed_length : count;
  if (count == 0) return satu_fail(err, SATU_BAD_DATA, "the text has no tokens");
  if (count > length)
    return satu_fail(err, SATU_BAD_DATA, "the text has %zu tokens, and the model takes at most %zu", count, length);
  for (encoder_role role = 0; role < ENCODER_ROLES; role++) {
    satu_tensor *tensor = inputs->tensors[role];
    if (!tensor) continue;
    const int rank = satu_tensor_rank(tensor) == 1 ? 1 : 2;
    const int64_t dims[] = {1, (int64_t)length};
    SATU_TRY(satu_tensor_resize(tensor, rank, dims + 2 - rank, err));
    void *data = satu_tensor_data(tensor);
    for (size_t i = 0; i < length; i++) {
      const int32_t value = role == ENCODER_IDS ? (i < count ? ids[i] : padding) : role == ENCODER_MASK && i < count;
      if (satu_tensor_type(tensor) == SATU_INT64)
        ((int64_t *)data)[i] = value;
      else
        ((int32_t *)data)[i] = value;
    }
  }
  return SATU_OK;
}

satu_status satu_session_write_text(satu_session *session, const satu_tokenizer *tokenizer, const char *text,
                                    size_t size, size_t *count, satu_error *error) {
  if (!session || !tokenizer || (!text && size > 0))
    return satu_fail(error, SATU_INVALID_ARGUMENT, "the session, the tokenizer or the text is NULL");
  encoder_inputs inputs;
  SATU_TRY(encoder_find_inputs(session, &inputs, error));
  satu_text_encoding e = {.tokenizer = tokenizer};
  satu_status status = satu_encode_text(&e, (satu_string){text ? text : "", size}, false, error);
  const size_t tokens = e.ids.size / sizeof(int32_t);
  if (status == SATU_OK) status = encoder_fill(&inputs, (const int32_t *)e.ids.data, tokens, tokenizer->padding, error);
  if (count) *count = tokens;
  satu_encoding_free(&e);
  return status;
}

// How many rows an output has that can be an embedding: 1, or the length of the input. 0 for any other.
static size_t encoder_rows_of(const satu_tensor *output, const encoder_inputs *inputs) {
  const int rank = satu_tensor_rank(output);
  if (!satu_tensor_holds_reals(output) || rank < 1 || satu_tensor_elements(output) == 0) return 0;
  const int64_t rows = satu_tensor_elements(output) / satu_tensor_dims(output)[rank - 1];
  return rows == 1 || rows == satu_tensor_elements(inputs->tensors[ENCODER_IDS]) ? (size_t)rows : 0;
}

static satu_status encoder_find_output(satu_session *session, const encoder_inputs *inputs, const satu_tensor **found,
                                       satu_error *err) {
  static const char *const names[] = {"sentence_embedding", "last_hidden_state", "token_embeddings", "sequence_output",
                                      "output_0"};
  for (size_t i = 0; i < SATU_COUNT(names); i++) {
    *found = satu_session_find_output(session, names[i]);
    if (*found && encoder_rows_of(*found, inputs)) return SATU_OK;
  }
  size_t candidates = 0;
  for (size_t i = 0; i < satu_session_output_count(session); i++) {
    if (!encoder_rows_of(satu_session_output(session, i), inputs)) continue;
    *found = satu_session_output(session, i);
    candidates++;
  }
  if (candidates == 1) return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT,
                   "an embedding needs one output that is a vector or has a row for each token, and the model has %zu",
                   candidates);
}

satu_status satu_session_read_embedding(satu_session *session, size_t count, float *values, size_t capacity,
                                        size_t *width, satu_error *error) {
  if (!session || !width || (!values && capacity > 0))
    return satu_fail(error, SATU_INVALID_ARGUMENT, "the session, the values or the width is NULL");
  encoder_inputs inputs;
  const satu_tensor *output;
  SATU_TRY(encoder_find_inputs(session, &inputs, error));
  if (count == 0 || count > (size_t)satu_tensor_elements(inputs.tensors[ENCODER_IDS]))
    return satu_fail(error, SATU_INVALID_ARGUMENT, "the inputs hold no text of %zu tokens", count);
  SATU_TRY(encoder_find_output(session, &inputs, &output, error));
  const size_t elements = (size_t)satu_tensor_elements(output),
               rows = satu_min_size(encoder_rows_of(output, &inputs), count);
  *width = (size_t)satu_tensor_dims(output)[satu_tensor_rank(output) - 1];
  if (*width > capacity) return SATU_OK;
  float *all = satu_allocate(elements * sizeof *all);
  const satu_status status = all ? satu_tensor_read_floats(output, all, elements, error) : satu_no_memory(error);
  for (size_t column = 0; status == SATU_OK && column < *width; column++) {
    double sum = 0;
    for (size_t row = 0; row < rows; row++) sum += all[row * *width + column];
    values[column] = (float)(sum / (double)rows);
  }
  satu_free(all);
  return status;
}
