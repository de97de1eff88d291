#include "files/litertlm/settings.h"

#include <math.h>

#include "files/litertlm/affixes.h"
#include "wire/protobuf.h"

// Field numbers of LlmMetadata and its parts, then of LlmParameters and its parts.
enum { CONTAINER_START = 1, CONTAINER_STOP, CONTAINER_AFFIXES, CONTAINER_SAMPLER, CONTAINER_MAX_TOKENS };
enum { CONTAINER_TEMPLATE = 7, CONTAINER_PREFIX = 1, CONTAINER_TOKEN_IDS = 1, CONTAINER_TOKEN_TEXT = 2 };
enum { CONTAINER_SAMPLER_KIND = 1, CONTAINER_TOP_K, CONTAINER_TOP_P, CONTAINER_TEMPERATURE, CONTAINER_GREEDY = 3 };
enum { TASK_START_ID = 4, TASK_STOP, TASK_START_TEXT, TASK_NORMALIZATIONS, TASK_USER_AFFIXES, TASK_AFFIXES = 17 };
enum { TASK_OPENING = 1, TASK_PREFIX, TASK_BYTES_AS_CHARACTERS = 1 };

// The first failure stands, and ends every walk.
typedef struct {
  satu_region *region;
  satu_litertlm_facts *facts;
  satu_affixes affixes;
  size_t stops; // Ids and texts so far.
  satu_status status;
  satu_error *err;
} chat_reader;

static void chat_fail(chat_reader *r, satu_status status, const char *cause) {
  if (r->status == SATU_OK) r->status = satu_fail(r->err, status, "%s", cause);
}

static void *chat_allocated(chat_reader *r, void *memory) {
  if (!memory) chat_fail(r, SATU_NO_MEMORY, "out of memory");
  return memory;
}

static bool chat_goes_on(chat_reader *r, const satu_proto *message, bool found) {
  if (message->broken) chat_fail(r, SATU_INVALID_MODEL, "it is no valid protocol buffer");
  return found && r->status == SATU_OK;
}

static bool chat_next(chat_reader *r, satu_proto *message, satu_proto_field *field) {
  return chat_goes_on(r, message, satu_proto_next(message, field));
}

// The next number of a field that holds one, or a packed list. `list` starts as the field's bytes.
static bool chat_next_number(chat_reader *r, satu_proto_field *field, satu_proto *list, uint64_t *value) {
  if (field->bytes.data) return chat_goes_on(r, list, satu_proto_varint(list, value));
  *value = field->value;
  field->bytes.data = (const uint8_t *)""; // From here on it is an empty list.
  return true;
}

static satu_string chat_string(chat_reader *r, const satu_proto_field *field) {
  const satu_string text = satu_proto_text(field);
  if (memchr(text.data, 0, text.size)) chat_fail(r, SATU_UNSUPPORTED, "a token or a template has a NUL character");
  return text;
}

// NULL for an empty one.
static const char *chat_text(chat_reader *r, const satu_proto_field *field) {
  const satu_string text = chat_string(r, field);
  return text.size > 0 ? chat_allocated(r, satu_region_text(r->region, text.data, text.size)) : NULL;
}

static int32_t chat_count(uint64_t value) { return value <= INT32_MAX ? (int32_t)value : 0; }

static float chat_real(const satu_proto_field *field) {
  const float value = satu_bits_float((uint32_t)field->value);
  return !field->bytes.data && isfinite(value) && value > 0 ? value : 0;
}

static bool chat_admit_stop(chat_reader *r) {
  if (++r->stops > SATU_LITERTLM_MAX_STOPS && r->status == SATU_OK)
    r->status = satu_fail(r->err, SATU_UNSUPPORTED, "it is past the limit of %d stop tokens", SATU_LITERTLM_MAX_STOPS);
  return r->status == SATU_OK;
}

static satu_token_sequence chat_read_ids(chat_reader *r, satu_proto message) {
  int32_t *ids = NULL;
  size_t count = 0;
  for (satu_proto_field field; chat_next(r, &message, &field);) {
    satu_proto list = {.rest = field.bytes};
    for (uint64_t id; field.number == CONTAINER_TOKEN_IDS && chat_next_number(r, &field, &list, &id);) {
      if (id > INT32_MAX) chat_fail(r, SATU_INVALID_MODEL, "a token has a negative id");
      ids = chat_admit_stop(r) ? chat_allocated(r, satu_region_grow(r->region, ids, count, sizeof *ids)) : NULL;
      if (!ids) return (satu_token_sequence){0};
      ids[count++] = (int32_t)id;
    }
  }
  return (satu_token_sequence){.ids = ids, .count = count};
}

// A token is ids or a text, whichever comes last.
static void chat_read_token(chat_reader *r, satu_proto message, satu_token_sequence *ids, const char **text) {
  *ids = (satu_token_sequence){0};
  *text = NULL;
  for (satu_proto_field field; chat_next(r, &message, &field);) {
    if (field.number != CONTAINER_TOKEN_IDS && field.number != CONTAINER_TOKEN_TEXT) continue;
    const bool has_ids = field.number == CONTAINER_TOKEN_IDS;
    *ids = has_ids ? chat_read_ids(r, (satu_proto){.rest = field.bytes}) : (satu_token_sequence){0};
    *text = has_ids ? NULL : chat_text(r, &field);
  }
}

static void chat_add_stop_text(chat_reader *r, const char *text) {
  satu_litertlm_facts *facts = r->facts;
  if (!text || !chat_admit_stop(r)) return;
  const char **texts = (const char **)chat_allocated(
      r, satu_region_grow(r->region, (void *)facts->stop_texts, facts->stop_text_count, sizeof *texts));
  if (!texts) return;
  texts[facts->stop_text_count++] = text;
  facts->stop_texts = texts;
}

static void chat_read_stop(chat_reader *r, satu_proto message) {
  satu_litertlm_facts *facts = r->facts;
  satu_token_sequence ids;
  const char *text;
  chat_read_token(r, message, &ids, &text);
  chat_add_stop_text(r, text);
  if (ids.count == 0) return;
  satu_token_sequence *all = chat_allocated(
      r, satu_region_grow(r->region, (void *)facts->stop_sequences, facts->stop_sequence_count, sizeof *all));
  if (!all) return;
  all[facts->stop_sequence_count++] = ids;
  facts->stop_sequences = all;
}

static void chat_read_start(chat_reader *r, satu_proto message) {
  satu_token_sequence ids;
  chat_read_token(r, message, &ids, &r->facts->start_text);
  r->facts->start_id = ids.count > 0 ? ids.ids[0] : -1;
}

// The suffix follows the field of the prefix. In a bundle the conversation's opening comes before that.
static void chat_read_role(chat_reader *r, satu_proto message, uint32_t prefix, uint32_t role) {
  for (satu_proto_field field; chat_next(r, &message, &field);) {
    if (field.number == prefix) r->affixes.prefixes[role] = chat_string(r, &field);
    if (field.number == prefix + 1) r->affixes.suffixes[role] = chat_string(r, &field);
    if (prefix == TASK_PREFIX && field.number == TASK_OPENING) r->affixes.opening = chat_string(r, &field);
  }
}

static void chat_read_roles(chat_reader *r, satu_proto message, uint32_t prefix) {
  for (satu_proto_field field; chat_next(r, &message, &field);)
    if (field.number >= 1 && field.number <= SATU_AFFIXES_ROLES)
      chat_read_role(r, (satu_proto){.rest = field.bytes}, prefix, field.number - 1);
}

static void chat_read_sampler(chat_reader *r, satu_proto message) {
  bool greedy = false;
  for (satu_proto_field field; chat_next(r, &message, &field);) {
    if (field.number == CONTAINER_SAMPLER_KIND) greedy = field.value == CONTAINER_GREEDY;
    if (field.number == CONTAINER_TOP_K) r->facts->top_k = chat_count(field.value);
    if (field.number == CONTAINER_TOP_P) r->facts->top_p = fminf(chat_real(&field), 1);
    if (field.number == CONTAINER_TEMPERATURE) r->facts->temperature = chat_real(&field);
  }
  if (greedy) r->facts->top_k = 1;
}

static void chat_read_container_field(chat_reader *r, satu_proto_field *field) {
  const satu_proto inner = {.rest = field->bytes};
  switch (field->number) {
    case CONTAINER_START: chat_read_start(r, inner); break;
    case CONTAINER_STOP: chat_read_stop(r, inner); break;
    case CONTAINER_AFFIXES: chat_read_roles(r, inner, CONTAINER_PREFIX); break;
    case CONTAINER_SAMPLER: chat_read_sampler(r, inner); break;
    case CONTAINER_MAX_TOKENS: r->facts->max_tokens = (size_t)chat_count(field->value); break;
    case CONTAINER_TEMPLATE: r->facts->chat_template = chat_text(r, field); break;
    default: break;
  }
}

static void chat_read_bundle_field(chat_reader *r, satu_proto_field *field) {
  satu_proto inner = {.rest = field->bytes};
  switch (field->number) {
    case TASK_START_ID: r->facts->start_id = field->value <= INT32_MAX ? (int32_t)field->value : -1; break;
    case TASK_START_TEXT: r->facts->start_text = chat_text(r, field); break;
    case TASK_STOP: chat_add_stop_text(r, chat_text(r, field)); break;
    case TASK_USER_AFFIXES: chat_read_role(r, inner, TASK_PREFIX, SATU_AFFIXES_USER); break;
    case TASK_AFFIXES: chat_read_roles(r, inner, TASK_PREFIX); break;
    case TASK_NORMALIZATIONS:
      for (uint64_t kind; chat_next_number(r, field, &inner, &kind);)
        r->facts->bytes_as_characters |= kind == TASK_BYTES_AS_CHARACTERS;
      break;
    default: break;
  }
}

static satu_status chat_read(satu_vector bytes, void (*read_field)(chat_reader *, satu_proto_field *),
                             satu_region *region, satu_litertlm_facts *facts, satu_error *err) {
  *facts = (satu_litertlm_facts){.start_id = -1};
  chat_reader r = {.region = region, .facts = facts, .err = err};
  satu_proto message = {.rest = bytes};
  for (satu_proto_field field; chat_next(&r, &message, &field);) read_field(&r, &field);
  if (r.status != SATU_OK) return satu_wrap(err, r.status, "the language model's metadata: ");
  return facts->chat_template ? SATU_OK : satu_template_of_affixes(&r.affixes, region, &facts->chat_template, err);
}

satu_status satu_read_container_settings(satu_vector message, satu_region *region, satu_litertlm_facts *facts,
                                         satu_error *err) {
  return chat_read(message, chat_read_container_field, region, facts, err);
}

satu_status satu_read_bundle_settings(satu_vector message, satu_region *region, satu_litertlm_facts *facts,
                                      satu_error *err) {
  return chat_read(message, chat_read_bundle_field, region, facts, err);
}
