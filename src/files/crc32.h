#ifndef SATU_FILES_CRC32_H
#define SATU_FILES_CRC32_H

#include "os/replace.h"

// The CRC-32 of zip and PNG, over the pieces in turn. It is here so that the core needs no library for it.
uint32_t satu_crc32(const satu_piece *pieces, size_t count);

#endif
