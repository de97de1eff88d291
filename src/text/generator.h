// What chat needs of a generator, beyond satu/text.h.
#ifndef SATU_TEXT_GENERATOR_H
#define SATU_TEXT_GENERATOR_H

#include "os/file.h"
#include "satu/text.h"

// Copies a caller's options, and checks them.
satu_status satu_take_reply_options(const satu_reply_options *given, satu_reply_options *options, satu_error *err);

void satu_generator_end(satu_generator *generator, satu_stop_reason reason);
satu_status satu_generator_add_stop_token(satu_generator *generator, int32_t token, satu_error *err);

// The cache as saved state, which lives in the region, and the number of tokens that it holds.
satu_status satu_generator_save(satu_generator *generator, satu_region *region, satu_piece *state, size_t *count,
                                satu_error *err);
satu_status satu_generator_restore(satu_generator *generator, const int32_t *tokens, size_t count, satu_piece state,
                                   satu_error *err); // A failure changes nothing.

#endif
