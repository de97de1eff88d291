// Custom operators that the firmware brings.
#ifndef SATU_EXPORT_C_CUSTOM_H
#define SATU_EXPORT_C_CUSTOM_H

#include "export/c/print.h"

#define SATU_C_CUSTOM_HEADER "satu_custom" // Without its ending.

// Fails unless each has a name that the module uses, and sizes within the limit.
satu_status satu_c_check_custom_ops(const satu_module *module, const satu_board_custom_op *ops, size_t count,
                                    satu_error *err);

// Definitions that ask for the stated memory and cannot run, as a NULL-terminated list for compiling a model.
satu_status satu_c_stand_in_for(const satu_board_custom_op *ops, size_t count, satu_region *region,
                                const satu_custom_op *const **list, satu_error *err);

// Gives each use of a stand-in, in any signature, its place in the state.
satu_status satu_c_place_custom_states(satu_c_program *program, satu_error *err);

// In place of `prepare`, for an inferred view of such a stand-in: its parameters become a satu_exported_custom.
satu_status satu_c_prepare_custom(satu_op_view *view, satu_error *err);

// The header that firmware writes its operators against.
satu_c_print_fn satu_c_print_custom_header;

#endif
