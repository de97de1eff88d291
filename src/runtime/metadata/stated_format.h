// The layout of the FlatBuffer in a model's TFLITE_METADATA entry: field slots, union tags and enum values.
#ifndef SATU_RUNTIME_METADATA_STATED_FORMAT_H
#define SATU_RUNTIME_METADATA_STATED_FORMAT_H

#include <stdio.h>

#define SATU_STATED_ENTRY "TFLITE_METADATA"
#define SATU_STATED_IDENTIFIER "M001"
#define SATU_STATED_DETECTOR "DETECTOR_METADATA" // MediaPipe's entry in a graph's custom metadata.

enum { STATED_NAME, STATED_DESCRIPTION, STATED_VERSION, STATED_GRAPHS, STATED_AUTHOR, STATED_LICENSE };
enum { STATED_GRAPH_INPUTS = 2, STATED_GRAPH_OUTPUTS, STATED_GRAPH_CUSTOM = 9 };
enum { STATED_TENSOR_CONTENT = 3, STATED_TENSOR_PROCESSING, STATED_TENSOR_FILES = 6 };
enum { STATED_UNION_TAG, STATED_UNION_VALUE };
enum { STATED_IS_NORMALISATION = 1, STATED_IS_IMAGE = 2, STATED_IS_BOXES = 3, STATED_IS_SOUND = 4 };
enum { STATED_SAMPLE_RATE, STATED_SOUND_CHANNELS };
enum { STATED_MEAN, STATED_STD };
enum { STATED_COLOUR_SPACE = 0 };
enum { STATED_OTHER_COLOURS, STATED_RGB, STATED_GREY };
enum { STATED_BOX_ORDER, STATED_BOX_FORM, STATED_BOX_UNIT };
enum { STATED_BY_EDGES = 1, STATED_AS_FRACTIONS = 0 };
enum { STATED_FILE_KIND = 2, STATED_AXIS_LABELS = 2, STATED_VALUE_LABELS = 3 };
enum { STATED_CUSTOM_DATA = 1 };

// The schema has no field for a picture's fit or channel order. They go in the graph's list of custom metadata, where
// other readers pass over the names that they do not know. These are the places of the entry's bytes; more may follow.
enum { STATED_PICTURE_FIT, STATED_PICTURE_LAYOUT, STATED_PICTURE_BGR, STATED_PICTURE_BARS, STATED_PICTURE_BYTES = 6 };

// Likewise for a front end of the first input. These are the places of 32-bit words, of which the last is a float.
#define SATU_STATED_SOUND "satu.sound"
enum { STATED_SOUND_CONTEXT, STATED_SOUND_AVERAGE, STATED_SOUND_THRESHOLD, STATED_SOUND_WORDS };

typedef struct {
  char text[40];
} satu_stated_name;

static inline satu_stated_name satu_stated_picture_name(size_t input) {
  satu_stated_name name;
  (void)snprintf(name.text, sizeof name.text, "satu.picture.%zu", input);
  return name;
}

#endif
