// Carries structs from the host to a board by their records: their sizes there, and their values as C.
#ifndef SATU_EXPORT_C_RECORDS_H
#define SATU_EXPORT_C_RECORDS_H

#include <stdio.h>

#include "micro/memory.h"

// The `bytes` of a satu_micro_board.
size_t satu_c_board_bytes(const satu_micro_board *board, const satu_record *type, size_t bytes);

// Prints an initializer that gives a struct the same values on any target. Members that are zero are left out.
void satu_c_print_record(const satu_record *type, const void *data, size_t bytes, FILE *out);

#endif
