// What a model says about itself: labels, normalisation, the roles of its outputs, and attached files.
//
// It is read from the TFLITE_METADATA entry and from the zip archive appended to the model, where Ultralytics also
// describes its exports. Roles are told from the graph too, so a detector without metadata has them. The conventions of
// satu.h hold here.
#ifndef SATU_METADATA_H
#define SATU_METADATA_H

#include "satu.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  SATU_PORT_UNKNOWN = 0,
  SATU_PORT_PICTURE = 1,
  SATU_PORT_CLASS_SCORES = 2, // A score for each label, along the last axis.
  SATU_PORT_BOXES = 3,        // [1,N,4]: edges as fractions of the input's size, in `box_order`.
  SATU_PORT_BOX_CLASSES = 4,  // [1,N]: each value is the index of a label.
  SATU_PORT_BOX_SCORES = 5,   // [1,N]
  SATU_PORT_BOX_COUNT = 6,    // [1]: how many of the N are in use.
  SATU_PORT_CLASS_MAP = 7,    // [1,H,W]: each value is the index of a label.
  SATU_PORT_SCORE_MAP = 8,    // [1,H,W,C]: a score for each label at each pixel.
  SATU_PORT_RAW_BOXES = 9,    // A detector's boxes before decoding, in the form that `head` gives.
  SATU_PORT_RAW_SCORES = 10,  // [1,N,C]: a score for each label at each box of a SATU_HEAD_ANCHORED.
  SATU_PORT_SOUND = 11,       // Samples.
} satu_port_role;

typedef enum {
  SATU_FIT_STRETCH = 0,   // The whole picture fills the whole input.
  SATU_FIT_CROP = 1,      // The largest central part with the input's proportions fills it.
  SATU_FIT_LETTERBOX = 2, // The whole picture keeps its proportions, centred between bars.
} satu_fit;

typedef enum {
  SATU_LAYOUT_FROM_SHAPE = 0,     // Channels last if that axis has the size 1 or 3, and else first.
  SATU_LAYOUT_CHANNELS_LAST = 1,  // [N,H,W,C] or [H,W,C]
  SATU_LAYOUT_CHANNELS_FIRST = 2, // [N,C,H,W] or [C,H,W]
} satu_image_layout;

// The library makes the structs below, and later releases may add fields at their ends. Text that the model does
// not give is NULL. All text comes from the file, and need not be UTF-8.

// How the pictures that a model was trained on were placed in its input. The fields are those of satu_image_options.
typedef struct {
  satu_fit fit;
  satu_image_layout layout;
  bool bgr;
  uint8_t bars[3];
  size_t width, height; // For an input that takes any size. 0 unless stated.
} satu_picture_metadata;

// The sound that an input takes. What the model does not state is 0.
typedef struct {
  uint32_t rate, channels;
  uint32_t context; // The frames that a result stands for, where a front end gathers them over several runs.
  uint32_t average; // These two are a detector's, as in satu_audio_options.
  float threshold;
} satu_sound_metadata;

// How an output holds N boxes of C classes. Values past those named here, such as keypoints, are not decoded.
typedef enum {
  SATU_HEAD_OTHER = 0,      // satu cannot decode it.
  SATU_HEAD_YOLO = 1,       // [1,4+C,N]: the centre's x and y, the width and the height, and a score for each class.
  SATU_HEAD_END_TO_END = 2, // [1,N,6]: the left, top, right and bottom edge, the score and the class.
  SATU_HEAD_ANCHORED = 3,   // [1,N,4]: y, x, height and width, relative to an anchor.
} satu_head_form;

// The centre and the size of a box.
typedef struct {
  float x, y, width, height;
} satu_anchor;

// What satu_read_detections needs to decode a detector's raw head.
typedef struct {
  satu_head_form form;
  const char *missing; // A sentence on what satu does not decode of the model's outputs, or NULL.
  bool in_pixels;      // Of the input. Otherwise boxes are in fractions of it.
  double overlap;      // The model's default for satu_detection_options. 0 if it needs no suppression.
  bool across_classes; // A box also suppresses those of other classes.
  // For SATU_HEAD_ANCHORED:
  const satu_anchor *anchors;
  size_t anchor_count;
  satu_anchor scales; // What the four values are divided by.
  bool logarithmic;   // The height and the width are logarithms.
  bool logits;        // The scores need a sigmoid.
} satu_head_metadata;

// One input or output.
typedef struct {
  const char *name, *description;
  satu_port_role role;
  const float *mean, *std;    // The model expects (value - mean) / std, before quantization. Finite, and std is not 0.
  size_t normalisation_count; // 0, 1 for all channels, or one for each.
  const char *label_file;     // If this is set and there are no labels, the file is missing or does not fit.
  const char *const *labels;  // Indexed by class. That of a class without a name is empty.
  size_t label_count;
  size_t class_count; // How many classes BOX_CLASSES, a CLASS_MAP or a raw head tells apart; 0 if unknown.
  int box_order[4];   // Where a box has its left, top, right and bottom edge.
  const satu_picture_metadata *picture; // NULL unless the model states it.
  const satu_head_metadata *head;       // For RAW_BOXES.
  const satu_sound_metadata *sound;     // For SOUND.
} satu_port_metadata;

typedef struct {
  const char *name;
  const void *data; // NULL once the files exceed 256 MiB together.
  size_t size;
} satu_attached_file;

typedef struct {
  const char *name, *description, *version, *author, *license;
  const satu_port_metadata *const *inputs, *const *outputs; // One for each tensor, in graph order.
  size_t input_count, output_count;
  const satu_attached_file *const *files; // None in a build without packages (SATU_CORE_ONLY).
  size_t file_count;
} satu_metadata;

// Reads the metadata for a signature, or with NULL for the main graph. It fails only if that is corrupt or memory runs
// out: a model without any gives empty fields. The result is independent of the model, and any number of threads may
// read it. On failure *metadata is NULL.
SATU_API satu_status satu_metadata_read(const satu_model *model, const char *signature, const satu_metadata **metadata,
                                        satu_error *error);
SATU_API void satu_metadata_destroy(const satu_metadata *metadata); // NULL is ignored.

// "boxes", "class_scores" and so on; NULL for SATU_PORT_UNKNOWN. The string is static.
SATU_API const char *satu_port_role_name(satu_port_role role);

// ---- Files of labels ----

enum { SATU_MAX_LABEL_BYTES = 16777216, SATU_MAX_LABELS = 1048576 };

// The name of each class. That of a class without one is empty.
typedef struct {
  const char *const *names;
  size_t count;
} satu_labels;

// The ways to read a file. A name may itself begin with a number, so which is right depends on the model.
// The library makes it, and later releases may add fields at the end.
typedef struct {
  satu_labels lines;    // Whole lines. Empty for a label map.
  satu_labels numbered; // Indexed by the numbers that the file gives. Empty if it gives none.
  size_t first;         // The lowest of those.
  bool sorted_as_text;  // They are in the order 1, 10, 2, as `ls` lists folders.
} satu_label_file;

// Reads names that stand one to a line, lines that start with their class numbers, or a label map (.pbtxt). It takes
// any line ending and a byte order mark, and trims blanks. Blank lines at the end are dropped; one before that is a
// class without a name. On failure *file is NULL.
SATU_API satu_status satu_label_file_parse(const char *text, size_t size, const satu_label_file **file,
                                           satu_error *error);
SATU_API void satu_label_file_destroy(const satu_label_file *file); // NULL is ignored.

// The labels for an output that has `classes` (0 if unknown), which live as long as the file. A detector's classes
// leave out the background. Fails if the file has numbers that could mean more than one thing there. Plain lines are
// given whatever their count.
SATU_API satu_status satu_choose_labels(const satu_label_file *file, size_t classes, bool detector, satu_labels *labels,
                                        satu_error *error);

#ifdef __cplusplus
}
#endif
#endif
