// A TfLiteTensor is a struct that programs read directly, so its fields are kept as a copy of satu's tensor.
#include <string.h>

#include "lite.h"

static const struct {
  satu_type type;
  const char *name;
} tensor_types[] = {
    [kTfLiteNoType] = {SATU_TYPE_NONE, "NOTYPE"},
    [kTfLiteFloat32] = {SATU_FLOAT32, "FLOAT32"},
    [kTfLiteInt32] = {SATU_INT32, "INT32"},
    [kTfLiteUInt8] = {SATU_UINT8, "UINT8"},
    [kTfLiteInt64] = {SATU_INT64, "INT64"},
    [kTfLiteString] = {SATU_STRING, "STRING"},
    [kTfLiteBool] = {SATU_BOOL, "BOOL"},
    [kTfLiteInt16] = {SATU_INT16, "INT16"},
    [kTfLiteComplex64] = {SATU_COMPLEX64, "COMPLEX64"},
    [kTfLiteInt8] = {SATU_INT8, "INT8"},
    [kTfLiteFloat16] = {SATU_FLOAT16, "FLOAT16"},
    [kTfLiteFloat64] = {SATU_FLOAT64, "FLOAT64"},
    [kTfLiteComplex128] = {SATU_COMPLEX128, "COMPLEX128"},
    [kTfLiteUInt64] = {SATU_UINT64, "UINT64"},
    [kTfLiteResource] = {SATU_RESOURCE, "RESOURCE"},
    [kTfLiteVariant] = {SATU_TYPE_NONE, "VARIANT"},
    [kTfLiteUInt32] = {SATU_UINT32, "UINT32"},
    [kTfLiteUInt16] = {SATU_UINT16, "UINT16"},
    [kTfLiteInt4] = {SATU_INT4, "INT4"},
    [kTfLiteBFloat16] = {SATU_BFLOAT16, "BFLOAT16"},
    [kTfLiteInt2] = {SATU_TYPE_NONE, "INT2"},
    [kTfLiteUInt4] = {SATU_UINT4, "UINT4"},
};
#define TENSOR_TYPE_COUNT (sizeof tensor_types / sizeof *tensor_types)

const char *TfLiteTypeGetName(TfLiteType type) {
  return (size_t)type < TENSOR_TYPE_COUNT ? tensor_types[type].name : "Unknown type";
}

static TfLiteType tensor_type_of(const satu_tensor *tensor) {
  for (size_t i = 0; i < TENSOR_TYPE_COUNT; i++)
    if (tensor_types[i].type == satu_tensor_type(tensor)) return (TfLiteType)i;
  return kTfLiteNoType;
}

TfLiteIntArray *TfLiteIntArrayCreate(int size) {
  TfLiteIntArray *array = size < 0 ? NULL : calloc(1 + (size_t)size, sizeof(int));
  if (array) array->size = size;
  return array;
}

void TfLiteIntArrayFree(TfLiteIntArray *array) { free(array); }

static void tensor_copy_dims(TfLiteIntArray *dims, const satu_tensor *from, unsigned open_dims) {
  dims->size = satu_tensor_rank(from);
  for (int i = 0; i < dims->size; i++) dims->data[i] = open_dims >> i & 1 ? -1 : (int)satu_tensor_dims(from)[i];
}

static bool tensor_describe_quantization(TfLiteTensor *fields, const satu_tensor *from) {
  const size_t count = satu_tensor_scale_count(from);
  if (count == 0) return true;
  TfLiteAffineQuantization *affine = malloc(sizeof *affine);
  if (!affine) return false;
  *affine = (TfLiteAffineQuantization){malloc(sizeof(TfLiteFloatArray) + count * sizeof(float)),
                                       TfLiteIntArrayCreate((int)count), satu_tensor_scale_axis(from)};
  fields->quantization = (TfLiteQuantization){kTfLiteAffineQuantization, affine};
  if (!affine->scale || !affine->zero_point) return false;
  affine->scale->size = (int)count;
  for (size_t i = 0; i < count; i++) {
    affine->scale->data[i] = satu_tensor_scale(from, i);
    affine->zero_point->data[i] = (int)satu_tensor_zero_point(from, i);
  }
  if (count == 1) fields->params = (TfLiteQuantizationParams){affine->scale->data[0], affine->zero_point->data[0]};
  return true;
}

bool lite_tensor_describe(lite_tensor *tensor, const satu_outline_tensor *stored) {
  satu_tensor *from = stored->tensor;
  const bool variable = stored->state >= 0;
  TfLiteIntArray *signature = TfLiteIntArrayCreate(stored->open_dims ? satu_tensor_rank(from) : 0);
  tensor->stored = stored;
  tensor->fields = (TfLiteTensor){
      .type = tensor_type_of(from),
      .dims = TfLiteIntArrayCreate(SATU_MAX_RANK),
      .allocation_type = stored->constant ? kTfLiteMmapRo
                         : variable       ? kTfLiteArenaRwPersistent
                                          : kTfLiteArenaRw,
      .bytes = satu_tensor_bytes(from),
      .name = satu_tensor_name(from),
      .buffer_handle = kTfLiteNullBufferHandle,
      .is_variable = variable,
      .dims_signature = signature,
  };
  if (!tensor->fields.dims || !signature) return false;
  tensor_copy_dims(tensor->fields.dims, from, 0);
  if (stored->open_dims) tensor_copy_dims(signature, from, stored->open_dims);
  return tensor_describe_quantization(&tensor->fields, from);
}

void lite_tensor_refresh(lite_tensor *tensor) {
  const bool known = satu_tensor_rank(tensor->live) >= 0;
  if (known) tensor_copy_dims(tensor->fields.dims, tensor->live, 0);
  if (known) tensor->fields.bytes = satu_tensor_bytes(tensor->live);
  tensor->fields.data.data = known ? satu_tensor_data(tensor->live) : NULL;
}

void lite_tensor_release(lite_tensor *tensor) {
  TfLiteAffineQuantization *affine = tensor->fields.quantization.params;
  if (affine) {
    free(affine->scale);
    free(affine->zero_point);
  }
  free(affine);
  free(tensor->fields.dims);
  free((void *)tensor->fields.dims_signature);
  free(tensor->strings);
}

TfLiteType TfLiteTensorType(const TfLiteTensor *tensor) { return tensor->type; }
const char *TfLiteTensorName(const TfLiteTensor *tensor) { return tensor->name; }
int32_t TfLiteTensorNumDims(const TfLiteTensor *tensor) { return tensor->dims->size; }
size_t TfLiteTensorByteSize(const TfLiteTensor *tensor) { return tensor->bytes; }
TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor *tensor) { return tensor->params; }
void *TfLiteTensorData(const TfLiteTensor *tensor) { return tensor->data.data; }

int32_t TfLiteTensorDim(const TfLiteTensor *tensor, int32_t axis) {
  return axis >= 0 && axis < tensor->dims->size ? tensor->dims->data[axis] : -1;
}

TfLiteStatus TfLiteTensorRealloc(size_t bytes, TfLiteTensor *fields) {
  lite_tensor *tensor = (lite_tensor *)fields;
  if (fields->type != kTfLiteString || !tensor->input || bytes == fields->bytes) return kTfLiteOk;
  void *strings = realloc(tensor->strings, bytes + 1);
  if (!strings) return kTfLiteError;
  fields->data.data = tensor->strings = strings;
  fields->bytes = bytes;
  return kTfLiteOk;
}

TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor *tensor, const void *data, size_t size) {
  if (!((lite_tensor *)tensor)->live || TfLiteTensorRealloc(size, tensor) != kTfLiteOk) return kTfLiteError;
  if (size != tensor->bytes || (size > 0 && !(tensor->data.data && data))) return kTfLiteError;
  if (size > 0) memmove(tensor->data.data, data, size);
  return kTfLiteOk;
}

TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor *tensor, void *data, size_t size) {
  if (size != tensor->bytes || (size > 0 && !(tensor->data.data && data))) return kTfLiteError;
  if (size > 0) memmove(data, tensor->data.data, size);
  return kTfLiteOk;
}
