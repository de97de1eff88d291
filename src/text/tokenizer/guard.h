// Keeps a message text when it passes through a chat template, whose own special tokens must still count.
//
// The guard is the byte 0xFF, which valid UTF-8 never has. It travels through the template inside the message.
#ifndef SATU_TEXT_TOKENIZER_GUARD_H
#define SATU_TEXT_TOKENIZER_GUARD_H

#include "base/string_tensor.h"
#include "os/memory.h"
#include "satu/tokenizer.h"

enum { SATU_GUARD = 0xFF };

// Makes the text valid UTF-8, and puts a guard after the first character of each special token that it spells.
// The result lives in the region, and has a NUL after it.
satu_status satu_guard_text(const satu_tokenizer *tokenizer, satu_string text, satu_region *region,
                            satu_string *guarded, satu_error *err);

// Drops the guards, and lets no special token span one. A message so gets exactly the ids that it would get as plain
// text in that place. The ids live in the region.
satu_status satu_encode_guarded(const satu_tokenizer *tokenizer, satu_string text, bool bare, satu_region *region,
                                int32_t **tokens, size_t *count, satu_error *err);

#endif
