// Arrays as files hold them, and their way into and out of tensors.
#ifndef SATU_CLI_IO_ARRAY_H
#define SATU_CLI_IO_ARRAY_H

#include "satu/image.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/region.h"

// Every element has one size: a string is a cli_string, and a 4-bit value takes a byte.
typedef struct {
  satu_type type; // SATU_TYPE_NONE for no array.
  int rank;
  int64_t dim[SATU_MAX_RANK];
  const void *data;
} cli_array;

static inline bool cli_present(const cli_array *array) { return array->type != SATU_TYPE_NONE; }
static inline int64_t cli_last_dim(const cli_array *array) { return array->rank > 0 ? array->dim[array->rank - 1] : 1; }

static inline bool cli_is_float(satu_type type) {
  return type == SATU_FLOAT16 || type == SATU_FLOAT32 || type == SATU_FLOAT64;
}
static inline bool cli_is_complex(satu_type type) { return type == SATU_COMPLEX64 || type == SATU_COMPLEX128; }
static inline bool cli_is_real_number(satu_type type) { return type != SATU_STRING && !cli_is_complex(type); }

size_t cli_element_size(satu_type type);
size_t cli_elements(const cli_array *array);
size_t cli_array_bytes(const cli_array *array);
bool cli_same_shape(const cli_array *a, const cli_array *b);
cli_text cli_shape_text(const cli_array *array); // "[1,224,224,3]"

// A shape that the library gave.
cli_array cli_shape(satu_type type, int rank, const int64_t *dims);

// One from a file. Fails on a negative size, or a rank or size past the library's limits.
satu_status cli_set_shape(cli_array *array, int rank, const int64_t *dims, satu_error *err);

// The NumPy type that holds a tensor's. bfloat16 is held as its bits.
satu_type cli_array_type(satu_type tensor_type);

// The tensor's type and shape, with no data.
cli_array cli_shape_of(const satu_tensor *tensor);

// Element `index` of a numeric array, or the real part of a complex one.
double cli_array_number(const cli_array *array, size_t index);

int64_t cli_integer_at(const cli_array *array, size_t index); // Of an array of integers or bools.

// How far apart two numbers are. A NaN is the same as another, and endlessly far from a number.
double cli_distance(double a, double b);

// Whether it is a picture: uint8 of [H,W], or of [H,W,C] with C 1 or 3. The second takes such an array.
bool cli_holds_pixels(const cli_array *array);
satu_image cli_pixels_as_image(const cli_array *array);

// The array at `index` along the first axis.
cli_array cli_array_slice(const cli_array *array, size_t index);

// Gives `array` a first axis of `count`, leaving its data as it is.
satu_status cli_array_add_axis(cli_array *array, size_t count, satu_error *err);

// Resizes the tensor to the array's shape and fills it. With `floats`, real values are converted.
satu_status cli_array_write(const cli_array *array, satu_tensor *tensor, bool floats, satu_error *err);

// Copies the tensor's elements, as float32 with `floats`, to room for that many of cli_element_size.
satu_status cli_array_read(satu_tensor *tensor, bool floats, cli_region *region, void *elements, satu_error *err);

// A copy of the tensor in `region`, as float32 if it is quantized or float16.
satu_status cli_array_copy_reals(satu_tensor *tensor, cli_region *region, cli_array *array, satu_error *err);

#endif
