"""Invalid neural-network operators are refused with their cause."""

import numpy as np
import pytest
from nn_cases import mediapipe_options

from builder import Tensor, constant, fed, ints, single_op
from oracle import refused


def x(*shape, dtype="float32", **fields):
    return fed(np.ones(shape, dtype), **fields)


def w(*shape, dtype="float32", **fields):
    return constant(np.ones(shape, dtype), **fields)


def q(make, *shape, **fields):
    return make(*shape, **{"dtype": "int8", "scale": 1} | fields)


def int8(scale=1, zero_point=0):
    return Tensor([], "int8", scale, zero_point)


def op(name, inputs, output=None, **options):
    return single_op(name, inputs, output or Tensor(), **options)


def window(name, inputs, output=None, **options):
    return op(name, inputs, output, **{"stride_h": 1, "stride_w": 1} | options)


def conv(image=None, weights=None, bias=None, output=None, **options):
    return window("CONV_2D", [image or x(1, 4, 4, 2), weights or w(3, 3, 3, 2), bias], output, **options)


def int8_conv(bias=None, output=None, **weights):
    return conv(q(x, 1, 4, 4, 2), q(w, 3, 3, 3, 2, **weights), bias, output or int8())


def pool(image=None, output=None, **options):
    return window("MAX_POOL_2D", [image or x(1, 4, 4, 2)], output, **{"filter_height": 2, "filter_width": 2} | options)


def transposed(*shape):
    return window("TRANSPOSE_CONV", [ints(*shape), w(3, 2, 2, 2), x(1, 4, 4, 2)])


def einsum(equation, *inputs):
    return op("Einsum", inputs, custom={"equation": equation})


def unpool(index, stride=2):
    inputs = [x(1, 3, 3, 1), fed(np.full([1, 3, 3, 1], index, np.float32))]
    return op("MaxUnpooling2D", inputs, custom=mediapipe_options("SAME", [stride] * 2, 2, 2, 0))


def reduce_window(size=1, stride=1, function=1):
    return op("REDUCE_WINDOW", [x(4), w(), *np.int64([[size], [stride], [1]])], reduce_function=function)


STRIDES_3D = {"stride_d": 1, "stride_h": 1, "stride_w": 1}
CASES = [
    ("stride 0 is not positive", conv(stride_w=0)),
    ("stride 0 is not positive", op("CONV_2D", [x(1, 4, 4, 2), w(3, 3, 3, 2)], no_options=True)),
    ("dilation -1 is not positive", conv(dilation_h_factor=-1)),
    ("window of 4294967295 .* too large", conv(dilation_h_factor=2**31 - 1)),
    ("7 is not a kind of padding", conv(padding=7)),
    ("TANH", conv(fused_activation_function="TANH")),
    ("does not fit in 4", conv(padding="VALID", dilation_w_factor=3)),
    ("filter size 0", conv(weights=x(3, 0, 3, 2))),
    (r"\[4,4,2\], but needs rank 4", conv(x(4, 4, 2))),
    (r"\[3,3,3,5\] does not suit an input of 2", conv(weights=w(3, 3, 3, 5))),
    (r"\[3,3,3,1\] does not suit", conv(weights=w(3, 3, 3, 1))),
    ("does not suit an input of 0", conv(x(1, 4, 4, 0), x(3, 3, 3, 0))),
    (r"bias has shape \[2\], but needs 3", conv(bias=w(2))),
    ("bias cannot be int32", conv(bias=w(3, dtype="int32"))),
    ("output cannot be int8", conv(output=int8())),
    ("input cannot be int32", conv(x(1, 4, 4, 2, dtype="int32"))),
    ("filter cannot be float32", conv(q(x, 1, 4, 4, 2), output=int8())),
    ("has no scale", conv(weights=w(3, 3, 3, 2, dtype="int8"))),
    ("zero point 5, but needs 0", conv(weights=q(w, 3, 3, 3, 2, zero_point=5))),
    ("filter has the scale 0,", int8_conv(scale=[1, 0, 1])),
    ("output has the scale -?nan", int8_conv(output=int8(np.nan))),
    ("zero point 200", int8_conv(output=int8(zero_point=200))),
    ("2 scales", int8_conv(scale=[1, 2])),
    ("on axis 1", int8_conv(scale=[1, 2, 3], axis=1)),
    ("channel 2 of the filter has the zero point 1", int8_conv(scale=[1, 2, 3], zero_point=[0, 0, 1])),
    ("bias cannot be int64", int8_conv(bias=w(3, dtype="int64"))),
    (r"\[2,3,3,2\] does not suit", window("DEPTHWISE_CONV_2D", [x(1, 4, 4, 2), w(2, 3, 3, 2)])),
    (r"\[1,3,3,3\] does not suit", window("DEPTHWISE_CONV_2D", [x(1, 4, 4, 2), w(1, 3, 3, 3)])),
    (r"\[2,8,8,3\], but needs \[1,8,8,3\]", transposed(2, 8, 8, 3)),
    (r"\[1,8,8,4\], but needs \[1,8,8,3\]", transposed(1, 8, 8, 4)),
    (r"\[1,8,8\], but needs", transposed(1, 8, 8)),
    ("-8", transposed(1, -8, 8, 3)),
    ("have 8 bytes, but need 12", op("Convolution2DTransposeBias", [x(1, 2, 2, 1), w(1, 2, 2, 1)], custom=bytes(8))),
    (
        "stride 0",
        op("Convolution2DTransposeBias", [x(1, 2, 2, 1), w(1, 2, 2, 1)], custom=mediapipe_options("SAME", [0, 0])),
    ),
    ("does not suit an input of 2", op("CONV_3D", [x(1, 2, 2, 2, 2), w(1, 1, 1, 3, 2)], **STRIDES_3D)),
    (r"bias has shape \[2\]", op("CONV_3D", [x(1, 2, 2, 2, 2), w(1, 1, 1, 2, 3), w(2)], **STRIDES_3D)),
    ("but needs", op("CONV_3D_TRANSPOSE", [ints(1, 2, 2, 2, 2), w(1, 1, 1, 3, 2), x(1, 2, 2, 2, 2)], **STRIDES_3D)),
    (r"\[3,4\] does not suit an input of shape \[2,5\]", op("FULLY_CONNECTED", [x(2, 5), w(3, 4)])),
    ("does not suit", op("FULLY_CONNECTED", [x(4, 2), w(3, 4)], keep_num_dims=True)),
    ("does not suit", op("FULLY_CONNECTED", [x(4, 0), x(3, 0)])),
    ("weights format 5", op("FULLY_CONNECTED", [x(1, 4), w(3, 4)], weights_format=5)),
    ("blocks of 16x1", op("FULLY_CONNECTED", [x(1, 4), w(3, 4)], weights_format=127, circle=True)),
    ("cannot be float32", op("FULLY_CONNECTED", [x(1, 16), w(4, 16)], weights_format=1)),
    (r"\[2,3\] and \[4,5\] cannot be multiplied", op("BATCH_MATMUL", [x(2, 3), x(4, 5)])),
    ("do not broadcast", op("BATCH_MATMUL", [x(2, 1, 1), x(3, 1, 1)])),
    ("rank at least 2", op("BATCH_MATMUL", [x(3), x(3, 1)])),
    ("right operand cannot be float32", op("BATCH_MATMUL", [q(x, 2, 2), x(2, 2)], int8())),
    ("malformed after 5 of its 5", einsum("ij,jk", x(1, 1), x(1, 1))),
    ("malformed after 1 ", einsum("i.j->i", x(1, 1))),
    ("malformed", einsum("abcdefghijkl->a", x(1))),
    ("has 2 operands, but the operator has 1", einsum("i,j->ij", x(2))),
    (r"shape \[2\], but 2 labels", einsum("ij->i", x(2))),
    ("size 3, but its label has size 2", einsum("i,i->i", x(2), x(3))),
    ("label i is repeated", einsum("i->ii", x(2))),
    ("label k is repeated or in no operand", einsum("i->k", x(2))),
    ("needs an ellipsis", einsum("...i->i", x(2, 2))),
    ("rank", einsum("abcde,fghij->abcdefghi", x(*[1] * 5), x(*[1] * 5))),
    ("filter size 0", pool(filter_width=0)),
    ("stride -2", pool(stride_h=-2)),
    ("scale 2 and the zero point 0, but needs 1 and 0", pool(q(x, 1, 4, 4, 2), int8(2))),
    ("not implemented for int32", pool(x(1, 4, 4, 2, dtype="int32"), Tensor([], "int32"))),
    ("index 4 .* out of range", unpool(4)),
    ("index -1 .* out of range", unpool(-1)),
    ("nan .* out of range", unpool(np.nan)),
    ("out of range", unpool(0, stride=5)),
    ("dilation of the window is 0", reduce_window(size=0)),
    ("dilation of the window is -1", reduce_window(stride=-1)),
    ("0 is not a reduce function", reduce_window(function=0)),
    ("resized to 0x2", op("RESIZE_BILINEAR", [x(1, 2, 2, 1), ints(0, 2)])),
    ("resized to 2x-3", op("RESIZE_NEAREST_NEIGHBOR", [x(1, 2, 2, 1), fed(ints(2, -3))])),
    (r"\[1,0,2,1\] cannot be resized", op("RESIZE_BILINEAR", [x(1, 0, 2, 1), ints(2, 2)])),
    ("needs 2 elements", op("RESIZE_BILINEAR", [x(1, 2, 2, 1), ints(2)])),
    ("both set", op("RESIZE_BILINEAR", [x(1, 2, 2, 1), ints(2, 2)], align_corners=True, half_pixel_centers=True)),
    ("rank at least 1", op("SOFTMAX", [x()], beta=1.0)),
    ("beta is inf", op("SOFTMAX", [x(2)], beta=np.inf)),
    ("beta cannot be -1", op("SOFTMAX", [q(x, 2)], int8(2**-8, -128), beta=-1.0)),
    ("needs 0.00390625 and -128", op("SOFTMAX", [q(x, 2)], int8(), beta=1.0)),
    ("needs 0.0625 and 127", op("LOG_SOFTMAX", [q(x, 2)], int8())),
    ("needs 0.0078125 and 0", op("L2_NORMALIZATION", [q(x, 2)], int8())),
    ("activation 1", op("L2_NORMALIZATION", [x(2)], fused_activation_function="RELU")),
    ("radius -1", op("LOCAL_RESPONSE_NORMALIZATION", [x(1, 1, 1, 2)], radius=-1)),
    (r"gamma has shape \[2\], but needs 3", op("RMS_NORM", [x(1, 1, 3), w(2)], circle=True)),
    ("epsilon is -1", op("RMS_NORM", [x(1, 1, 3), w(3)], circle=True, epsilon=-1.0)),
    (r"beta has shape \[2\], but needs 3", op("INSTANCE_NORM", [x(1, 2, 2, 3), w(3), w(2)], circle=True)),
    (
        "variance has shape",
        op("FusedBatchNormV3", [x(1, 2, 2, 3), w(3), w(3), w(3), w(1)], custom={"is_training": False}),
    ),
]


@pytest.mark.parametrize(("message", "model"), CASES, ids=[model.operators[0][0] for _, model in CASES])
def test_refused(message, model):
    refused(model, message)
