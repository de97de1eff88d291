// Arrays as files hold them, and their way into and out of tensors.
#ifndef SATU_CLI_IO_ARRAY_H
#define SATU_CLI_IO_ARRAY_H

#include "base/operand.h"
#include "base/string_tensor.h"
#include "os/memory.h"

// An operand with its data. Every element has one size: a string is a satu_string, and a 4-bit value takes a byte.
typedef satu_operand cli_array;

size_t cli_element_size(satu_type type);

// The NumPy type that holds a tensor's. bfloat16 is held as its bits.
satu_type cli_array_type(satu_type tensor_type);

// Whether the tensor is float or quantized, so that it can be given and read as floats.
bool cli_holds_reals(const satu_tensor *tensor);

// The tensor's type and shape, with no data.
satu_operand cli_tensor_operand(const satu_tensor *tensor);

// Element `index` of a numeric array, or the real part of a complex one.
double cli_array_number(const cli_array *array, size_t index);

// How far apart two numbers are. A NaN is the same as another, and endlessly far from a number.
double cli_distance(double a, double b);

// The array at `index` along the first axis.
cli_array cli_array_slice(const cli_array *array, size_t index);

// Gives `array` a first axis of `count`, leaving its data as it is.
satu_status cli_array_add_axis(cli_array *array, size_t count, satu_error *err);

// Resizes the tensor to the array's shape and fills it. With `floats`, real values are converted.
satu_status cli_array_write(const cli_array *array, satu_tensor *tensor, bool floats, satu_error *err);

// Copies the tensor's elements, as float32 with `floats`, to room for that many of cli_element_size.
satu_status cli_array_read(satu_tensor *tensor, bool floats, satu_region *region, void *elements, satu_error *err);

// A copy of the tensor in `region`, as float32 if it is quantized or float16.
satu_status cli_array_copy_reals(satu_tensor *tensor, satu_region *region, cli_array *array, satu_error *err);

#endif
