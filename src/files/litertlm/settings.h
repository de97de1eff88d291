// A language model's settings for chat, from the protocol buffer that its container or bundle holds.
#ifndef SATU_FILES_LITERTLM_SETTINGS_H
#define SATU_FILES_LITERTLM_SETTINGS_H

#include "files/litertlm/litertlm.h"

// Both set all the facts but those of the tokenizer's bytes, which they clear. An empty message gives the defaults.
satu_status satu_read_container_settings(satu_vector message, satu_region *region, satu_litertlm_facts *facts,
                                         satu_error *err); // LlmMetadata
satu_status satu_read_bundle_settings(satu_vector message, satu_region *region, satu_litertlm_facts *facts,
                                      satu_error *err); // LlmParameters

#endif
