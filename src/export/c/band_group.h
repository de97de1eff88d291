// Neighbouring calls of exported code as stages that pass rows to each other: see micro/kernels/bands.h.
#ifndef SATU_EXPORT_C_BAND_GROUP_H
#define SATU_EXPORT_C_BAND_GROUP_H

#include "export/c/program.h"
#include "micro/kernels/bands.h"

#define SATU_MOST_STAGES 16

typedef struct {
  const satu_c_call *call;
  satu_micro_stage_kind kind;
  int reads[2];       // Planes, the same one twice unless it is a sum.
  satu_window_axis y; // A sum's is a window of one row.
  size_t in_row_bytes, row_bytes;
  int32_t rows_per_turn;
  int32_t most_rows; // That its plane holds at once.
} satu_band_stage;

typedef struct {
  satu_band_stage stages[SATU_MOST_STAGES];
  int count;
  satu_c_place input;
  size_t in_bytes, out_bytes;
  // From satu_band_group_schedule.
  size_t turn_count, lead, scratch_bytes, in_place_bytes;
} satu_band_group;

// Adds a call to a group that started as zeros. False if it is no such layer, or reads anything but the group's one
// input and its planes.
bool satu_band_group_add(satu_band_group *group, const satu_c_program *program, const satu_c_call *call);

// Finds the order of the work and the memory that it takes. `turns` may be NULL.
void satu_band_group_schedule(satu_band_group *group, const satu_c_program *program, satu_micro_turn *turns);

// Makes `call` do what the scheduled group does. It may be one of the group's.
satu_status satu_band_group_call(satu_band_group *group, satu_c_program *program, satu_c_call *call, satu_error *err);

#endif
