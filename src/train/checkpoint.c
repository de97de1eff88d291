// Checkpoints. docs/formats.md describes the format, which every later release must read.
#include <stdio.h>

#include "files/crc32.h"
#include "os/path.h"
#include "train/trainer.h"

enum { CHECKPOINT_VERSION = 2 };
static const char checkpoint_magic[8] = {'S', 'A', 'T', 'U', 'C', 'K', 'P', 'T'};

typedef struct {
  char magic[8];
  uint32_t version, checksum; // Of all that follows.
} checkpoint_start;

typedef struct {
  uint64_t model_bytes;
  uint32_t model_checksum, moments;
  uint32_t weights, generators;
  uint64_t epochs;
  satu_train_progress progress;
  double corrections[2];
} checkpoint_header;
_Static_assert(sizeof(checkpoint_header) == 96 && sizeof(satu_epoch) == 32, "these are the file's layout");

// The tensors that follow the epochs: after each key, a weight and its moments, or a generator's state.
typedef struct {
  satu_stored_key key;
  int slot, count;
} checkpoint_record;

typedef struct {
  satu_trainer *trainer;
  satu_region region;
  checkpoint_header header;
  checkpoint_record *records;
  size_t record_count;
} checkpoint_layout;

static satu_tensor *checkpoint_tensor(const checkpoint_layout *c, int slot) {
  return satu_session_state(c->trainer->training.session, (size_t)slot);
}

uint32_t satu_trainer_file_checksum(satu_trainer *trainer) {
  const satu_piece model[] = {{.data = trainer->opened.data, .size = trainer->opened.size}, trainer->head_labels};
  if (!trainer->file_summed) trainer->file_checksum = satu_crc32(model, SATU_COUNT(model));
  trainer->file_summed = true;
  return trainer->file_checksum;
}

satu_stored_key satu_key_of_weight(const satu_trainer *trainer, int index) {
  const satu_weight *weight = &trainer->training.weights[index];
  return (satu_stored_key){.use = {.op = weight->uses[0].op, .input = weight->graph << 16 | weight->uses[0].input},
                           .bytes = satu_bytes(&trainer->model->module.slots[weight->slot].initial)};
}

const char *satu_optimizer_name(uint32_t moments) {
  static const char *const names[] = {"SGD", "SGD with momentum", "Adam"};
  return moments < SATU_COUNT(names) ? names[moments] : "an unknown optimizer";
}

static void checkpoint_list(checkpoint_layout *c, satu_stored_key key, int slot, int count) {
  c->records[c->record_count++] = (checkpoint_record){.key = key, .slot = slot, .count = count};
}

static satu_status checkpoint_lay_out(checkpoint_layout *c, satu_error *err) {
  satu_trainer *trainer = c->trainer;
  const satu_training *t = &trainer->training;
  const satu_graph *graph = &trainer->model->module.graphs[0];
  c->records = SATU_TAKE(&c->region, checkpoint_record, (size_t)t->weight_count + (size_t)graph->node_count);
  if (!c->records) return satu_no_memory(err);
  for (int i = 0; i < t->weight_count; i++)
    checkpoint_list(c, satu_key_of_weight(trainer, i), t->weights[i].slot, 1 + t->moment_count);
  for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    if (node->slot == SATU_NONE || satu_tensor_bytes(checkpoint_tensor(c, node->slot)) == 0) continue;
    bool listed = false; // The copies of an unrolled graph share a generator.
    for (size_t i = (size_t)t->weight_count; i < c->record_count; i++) listed |= c->records[i].slot == node->slot;
    const satu_stored_key key = {.use = {.op = node->source_index, .input = SATU_NONE},
                                 .bytes = satu_tensor_bytes(checkpoint_tensor(c, node->slot))};
    if (!listed) checkpoint_list(c, key, node->slot, 1);
  }
  c->header = (checkpoint_header){.model_bytes = trainer->opened.size,
                                  .model_checksum = satu_trainer_file_checksum(trainer),
                                  .moments = (uint32_t)t->moment_count,
                                  .weights = (uint32_t)t->weight_count,
                                  .generators = (uint32_t)(c->record_count - (size_t)t->weight_count),
                                  .epochs = trainer->epoch_count,
                                  .progress = trainer->progress};
  if (t->rate_slot != SATU_NONE)
    memcpy(c->header.corrections, checkpoint_tensor(c, t->rate_slot)->data, sizeof c->header.corrections);
  return SATU_OK;
}

// Room is made first, so that nothing can fail once a file is written or read.
static satu_status checkpoint_reserve_checksum(satu_trainer *trainer, satu_error *err) {
  uint32_t *list =
      satu_region_grow(&trainer->model->module.region, trainer->checkpoints, trainer->checkpoint_count, sizeof *list);
  if (list) trainer->checkpoints = list;
  return list ? SATU_OK : satu_no_memory(err);
}

static satu_status checkpoint_write(checkpoint_layout *c, const char *path, satu_error *err) {
  SATU_TRY(checkpoint_lay_out(c, err));
  satu_piece *pieces = SATU_TAKE(&c->region, satu_piece, 3 + 4 * c->record_count), *next = pieces;
  if (!pieces) return satu_no_memory(err);
  checkpoint_start start = {.version = CHECKPOINT_VERSION};
  memcpy(start.magic, checkpoint_magic, sizeof start.magic);
  *next++ = (satu_piece){&start, sizeof start};
  *next++ = (satu_piece){&c->header, sizeof c->header};
  *next++ = (satu_piece){c->trainer->epochs, c->trainer->epoch_count * sizeof(satu_epoch)};
  for (const checkpoint_record *record = c->records; record < c->records + c->record_count; record++) {
    *next++ = (satu_piece){&record->key, sizeof record->key};
    for (int i = 0; i < record->count; i++)
      *next++ = (satu_piece){checkpoint_tensor(c, record->slot + i)->data, (size_t)record->key.bytes};
  }
  start.checksum = satu_crc32(pieces + 1, (size_t)(next - pieces) - 1);
  SATU_TRY(checkpoint_reserve_checksum(c->trainer, err));
  SATU_TRY(satu_replace_file(path, pieces, (size_t)(next - pieces), err));
  c->trainer->checkpoints[c->trainer->checkpoint_count++] = start.checksum;
  return SATU_OK;
}

satu_status satu_trainer_save(satu_trainer *trainer, const char *path, satu_error *err) {
  SATU_TRY(satu_trainer_check_tensors(trainer, err));
  SATU_TRY(satu_trainer_expect_finite(trainer, err));
  checkpoint_layout layout = {.trainer = trainer};
  const satu_status status = checkpoint_write(&layout, path, err);
  satu_region_free(&layout.region);
  return status;
}

#define CHECKPOINT_REQUIRE(condition, ...)                                       \
  do {                                                                           \
    if (!(condition)) return satu_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__); \
  } while (0)

static satu_status checkpoint_read_header(const checkpoint_layout *c, satu_piece file, checkpoint_header *header,
                                          satu_error *err) {
  checkpoint_start start;
  enum { ONERT_MAGIC = 429 };
  CHECKPOINT_REQUIRE(file.size < 2 || satu_read_u16(file.data, 0) != ONERT_MAGIC,
                     "it is a checkpoint of onert, whose order of weights is not recorded; export the model there");
  CHECKPOINT_REQUIRE(file.size >= sizeof start && memcmp(file.data, checkpoint_magic, sizeof checkpoint_magic) == 0,
                     "it is not a checkpoint, or is corrupt");
  memcpy(&start, file.data, sizeof start);
  if (start.version < 1 || start.version > CHECKPOINT_VERSION)
    return satu_fail(err, SATU_UNSUPPORTED, "the checkpoint has version %u: it is from a later release, or corrupt",
                     start.version);
  const satu_piece body = {(const uint8_t *)file.data + sizeof start, file.size - sizeof start};
  CHECKPOINT_REQUIRE(body.size >= sizeof *header && satu_crc32(&body, 1) == start.checksum,
                     "the checkpoint is cut or corrupt: its checksum does not match");
  memcpy(header, body.data, sizeof *header);
  CHECKPOINT_REQUIRE(header->epochs <= (body.size - sizeof *header) / sizeof(satu_epoch) &&
                         header->progress.done <= header->progress.samples,
                     "the checkpoint is corrupt: its progress contradicts itself");
  CHECKPOINT_REQUIRE(header->moments == c->header.moments, "the checkpoint is from training with %s, not with %s",
                     satu_optimizer_name(header->moments), satu_optimizer_name(c->header.moments));
  return SATU_OK;
}

// Version 1 has no recurrent layers, which go on from the model's own weights.
static void checkpoint_leave_out_recurrent(checkpoint_layout *c) {
  const satu_training *t = &c->trainer->training;
  size_t kept = 0;
  for (size_t i = 0; i < c->record_count; i++)
    if (i >= (size_t)t->weight_count || !t->weights[i].recurrent) c->records[kept++] = c->records[i];
  c->header.weights -= (uint32_t)(c->record_count - kept);
  c->record_count = kept;
}

// False unless the bytes are exactly this trainer's records.
static bool checkpoint_read_records(const checkpoint_layout *c, const uint8_t *at, const uint8_t *end, bool adopt) {
  for (const checkpoint_record *record = c->records; record < c->records + c->record_count; record++) {
    const size_t bytes = (size_t)record->key.bytes;
    if ((size_t)(end - at) < sizeof record->key + bytes * (size_t)record->count ||
        memcmp(at, &record->key, sizeof record->key) != 0)
      return false;
    at += sizeof record->key;
    for (int i = 0; i < record->count; i++, at += bytes)
      if (adopt) memcpy(checkpoint_tensor(c, record->slot + i)->data, at, bytes);
  }
  return at == end;
}

// An export over the model's own file changes that file, but leaves the trained weights in it.
static bool checkpoint_was_exported(const checkpoint_layout *c, const uint8_t *at) {
  const satu_package_model *file = &c->trainer->opened;
  for (const checkpoint_record *record = c->records; record < c->records + c->header.weights; record++) {
    const size_t bytes = (size_t)record->key.bytes;
    if (!memmem(file->data, file->size, at + sizeof record->key, bytes)) return false;
    at += sizeof record->key + bytes * (size_t)record->count;
  }
  return c->header.weights > 0;
}

static satu_status checkpoint_read(checkpoint_layout *c, satu_piece file, satu_error *err) {
  satu_trainer *trainer = c->trainer;
  checkpoint_header header;
  SATU_TRY(checkpoint_lay_out(c, err));
  SATU_TRY(checkpoint_read_header(c, file, &header, err));
  const uint8_t *history = (const uint8_t *)file.data + sizeof(checkpoint_start) + sizeof header;
  const uint8_t *records = history + header.epochs * sizeof(satu_epoch), *end = (const uint8_t *)file.data + file.size;
  const uint32_t version = satu_read_u32(file.data, offsetof(checkpoint_start, version) / 4);
  if (version == 1) checkpoint_leave_out_recurrent(c);
  const bool same_layers = checkpoint_read_records(c, records, end, false);
  // Version 1 summed the file with its new head, whose bytes differ between releases. That leaves the layers to go by.
  const bool unsummable = version == 1 && trainer->head_labels.size > 0;
  const bool same_file =
      unsummable ? same_layers && header.model_bytes > trainer->opened.size
                 : header.model_bytes == c->header.model_bytes && header.model_checksum == c->header.model_checksum;
  CHECKPOINT_REQUIRE(same_file || (same_layers && header.progress.steps > 0 && checkpoint_was_exported(c, records)),
                     "the checkpoint is from another model");
  SATU_TRY(checkpoint_reserve_checksum(trainer, err));
  CHECKPOINT_REQUIRE(same_layers,
                     "the checkpoint is from training other layers: it has %u weight tensors, and %u are to learn now",
                     header.weights, c->header.weights);
  satu_epoch *epochs = NULL;
  for (size_t i = 0; i < header.epochs; i++) {
    epochs = satu_region_grow(&trainer->model->module.region, epochs, i, sizeof *epochs);
    if (!epochs) return satu_no_memory(err);
    memcpy(&epochs[i], history + i * sizeof *epochs, sizeof *epochs);
  }
  checkpoint_read_records(c, records, end, true);
  if (trainer->training.rate_slot != SATU_NONE)
    memcpy(checkpoint_tensor(c, trainer->training.rate_slot)->data, header.corrections, sizeof header.corrections);
  trainer->progress = header.progress;
  trainer->epochs = epochs;
  trainer->epoch_count = (size_t)header.epochs;
  trainer->checkpoints[trainer->checkpoint_count++] =
      satu_read_u32(file.data, offsetof(checkpoint_start, checksum) / 4);
  return SATU_OK;
}

satu_status satu_trainer_restore(satu_trainer *trainer, const char *path, satu_error *err) {
  SATU_TRY(satu_trainer_check_tensors(trainer, err));
  if (!path) return satu_fail(err, SATU_INVALID_ARGUMENT, "no path was given");
  satu_file file;
  checkpoint_layout layout = {.trainer = trainer};
  satu_status status = satu_read_file(path, &file, err);
  if (status == SATU_OK) status = checkpoint_read(&layout, (satu_piece){file.data, file.size}, err);
  satu_region_free(&layout.region);
  satu_file_close(&file);
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, "%.500s: ", path);
}

static satu_status checkpoint_check_owner(const satu_trainer *trainer, const satu_fit_options *o, satu_piece file,
                                          bool *foreign, satu_error *err) {
  struct {
    checkpoint_start start;
    checkpoint_header header;
  } found = {0};
  CHECKPOINT_REQUIRE(satu_kind_of_bytes(file.data, file.size) == SATU_FILE_CHECKPOINT,
                     "it is not a checkpoint, and would be replaced by one: choose another path");
  memcpy(&found, file.data, satu_min_size(file.size, sizeof found));
  *foreign = true;
  for (size_t i = 0; i < trainer->checkpoint_count; i++) *foreign &= trainer->checkpoints[i] != found.start.checksum;
  const bool finished = found.header.epochs == (uint64_t)satu_max(o->epochs, 1) && found.header.progress.done == 0;
  CHECKPOINT_REQUIRE(!*foreign || finished || o->restart,
                     "it holds %llu steps of another run: restore it to go on, or restart",
                     (unsigned long long)found.header.progress.steps);
  return SATU_OK;
}

static satu_status checkpoint_previous_path(const char *path, char previous[SATU_PATH_BYTES], satu_error *err) {
  if (snprintf(previous, SATU_PATH_BYTES, "%s" SATU_PREVIOUS_CHECKPOINT, path) >= SATU_PATH_BYTES)
    return satu_fail(err, SATU_IO_ERROR, "%.500s: the path is too long", path);
  const satu_path_facts facts = satu_look_at_path(previous);
  if (!facts.exists || (!facts.is_link && satu_kind_of_file(previous) == SATU_FILE_CHECKPOINT)) return SATU_OK;
  return satu_fail(err, SATU_IO_ERROR, "%.500s is in the way of keeping the last run's checkpoint", previous);
}

satu_status satu_trainer_check_checkpoint(const satu_trainer *trainer, const satu_fit_options *options, bool *foreign,
                                          satu_error *err) {
  *foreign = false;
  SATU_TRY(satu_check_replaceable(options->checkpoint, SATU_FILE_CHECKPOINT, err));
  if (satu_look_at_path(options->checkpoint).bytes == 0) return SATU_OK;
  satu_file file;
  satu_status status = satu_read_file(options->checkpoint, &file, err);
  if (status == SATU_OK)
    status = checkpoint_check_owner(trainer, options, (satu_piece){file.data, file.size}, foreign, err);
  satu_file_close(&file);
  if (status != SATU_OK) return satu_wrap(err, status, "%.500s: ", options->checkpoint);
  char previous[SATU_PATH_BYTES];
  return *foreign ? checkpoint_previous_path(options->checkpoint, previous, err) : SATU_OK;
}

satu_status satu_set_checkpoint_aside(const char *path, satu_error *err) {
  char previous[SATU_PATH_BYTES];
  SATU_TRY(checkpoint_previous_path(path, previous, err));
  satu_file file;
  satu_status status = satu_read_file(path, &file, err);
  if (status == SATU_OK) status = satu_replace_file_like(previous, path, &(satu_piece){file.data, file.size}, 1, err);
  satu_file_close(&file);
  return status;
}
