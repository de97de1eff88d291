"""Runs a `builder.Model` in PyTorch, in float64, so that its autograd can judge satu's gradients."""

import numpy as np
import torch
import torch.nn.functional as F

CLAMPS = {"RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}
SAME_NAME = {"EXP", "SQUARE", "ABS", "NEG", "SIN", "COS", "LOG", "SQRT", "RSQRT", "TANH", "POW", "ADD", "SUB", "MUL"}
SAME_NAME |= {"DIV", "MAXIMUM", "MINIMUM"}


def margins(x, kernel, o, dilation=(1, 1)):
    """For F.pad on NCHW."""
    result = []
    for size, k, stride, step in zip(x.shape[1:3], kernel, (o["stride_h"], o["stride_w"]), dilation, strict=True):
        total = max((-(-size // stride) - 1) * stride + (k - 1) * step + 1 - size, 0) * (o["padding"] == "SAME")
        result = [total // 2, total - total // 2, *result]
    return result


def first(x):
    return x.permute(0, 3, 1, 2)


def last(x):
    return x.permute(0, 2, 3, 1)


def convolution(o, x, w, b):
    dilation = o.get("dilation_h_factor", 1), o.get("dilation_w_factor", 1)
    padded = F.pad(first(x), margins(x, w.shape[1:3], o, dilation))
    return last(F.conv2d(padded, first(w), b, (o["stride_h"], o["stride_w"]), 0, dilation, x.shape[3] // w.shape[3]))


def transposed_convolution(o, shape, w, x, b):
    y = F.conv_transpose2d(first(x), w.permute(3, 0, 1, 2), b, (o["stride_h"], o["stride_w"]))
    return last(F.pad(y, [-m for m in margins(torch.empty(shape.tolist()), w.shape[1:3], o)]))


def pool(o, x, largest):
    kernel, strides = (o["filter_height"], o["filter_width"]), (o["stride_h"], o["stride_w"])
    pads = margins(x, kernel, o)
    if largest:
        return last(F.max_pool2d(F.pad(first(x), pads, value=-np.inf), kernel, strides))
    sums, counts = (F.avg_pool2d(F.pad(first(y), pads), kernel, strides) for y in (x, torch.ones_like(x)))
    return last(sums / counts)


def pick_ranges(x, slices):
    for axis, part in enumerate(slices):
        x = x.index_select(axis, torch.tensor(range(x.shape[axis])[part]))
    return x


def normalised(x, axes, epsilon):
    return (x - x.mean(axes, keepdim=True)) / (x.var(axes, correction=0, keepdim=True) + epsilon).sqrt()


def dense(o, x, w, b):
    return F.linear(x if o.get("keep_num_dims") else x.reshape(-1, w.shape[1]), w, b)


def gather(o, x, picks):
    axis, picks = o.get("axis", 0), picks[0] if o.get("batch_dims") else picks
    return x.index_select(axis, picks.ravel()).reshape(*x.shape[:axis], *picks.shape, *x.shape[axis + 1 :])


def local_norm(o, x):
    size = 2 * o["radius"] + 1
    return last(F.local_response_norm(first(x), size, o["alpha"] * size, o["beta"], o["bias"]))


def batch_norm(o, x, gamma, beta, mean, variance):
    given = (None, None) if o["is_training"] else (mean.detach(), variance.detach())
    return last(F.batch_norm(first(x), *given, gamma, beta, o["is_training"], eps=o["epsilon"]))


def pad(o, x, amounts, value=0):
    return F.pad(x, amounts.flip(0).ravel().tolist(), value=float(value))


def reduction(function):
    return lambda o, x, axes: function(x, axes.tolist(), keepdim=o["keep_dims"])


def phases(blocks):
    """For each position within a block, the index of all elements that lie there."""
    return [(slice(None), *map(slice, at, [None] * len(at), blocks.tolist())) for at in np.ndindex(*blocks.tolist())]


def space_to_batch(o, x, blocks, padding):
    x = F.pad(x, [0, 0, *padding.flip(0).flatten().tolist()])
    return torch.cat([x[phase] for phase in phases(blocks)])


def batch_to_space(o, x, blocks, cropping):
    y = x.new_zeros(1, *(torch.tensor(x.shape[1:-1]) * blocks).tolist(), x.shape[-1])
    for phase, part in zip(phases(blocks), x, strict=True):
        y[phase] = part
    return F.pad(y, [0, 0, *(-cropping).flip(0).flatten().tolist()])


def update_slice(o, x, update, starts):
    starts, y = np.clip(starts.numpy(), 0, np.subtract(x.shape, update.shape)), x.clone()
    y[tuple(map(slice, starts, starts + update.shape))] = update
    return y


OPERATORS = {
    **{name: lambda o, *x, name=name: getattr(torch, name.lower())(*x) for name in SAME_NAME},
    **{name: lambda o, x, name=name: x.clamp(*CLAMPS[name]) for name in CLAMPS},
    "LEAKY_RELU": lambda o, x: F.leaky_relu(x, o["alpha"]),
    "ELU": lambda o, x: F.elu(x),
    "LOGISTIC": lambda o, x: x.sigmoid(),
    "HARD_SWISH": lambda o, x: F.hardswish(x),
    "GELU": lambda o, x: F.gelu(x, approximate="tanh" if o["approximate"] else "none"),
    "SQUARED_DIFFERENCE": lambda o, a, b: (a - b) ** 2,
    "PRELU": lambda o, x, slope: torch.where(x > 0, x, x * slope),
    "ADD_N": lambda o, *x: sum(x),
    "SELECT_V2": lambda o, *x: torch.where(*x),
    "SELECT": lambda o, picks, a, b: torch.where(picks, a, b),
    "SPACE_TO_BATCH_ND": space_to_batch,
    "BATCH_TO_SPACE_ND": batch_to_space,
    "DYNAMIC_UPDATE_SLICE": update_slice,
    "MEAN": reduction(torch.mean),
    "SUM": reduction(torch.sum),
    "REDUCE_MAX": reduction(torch.amax),
    "REDUCE_MIN": reduction(torch.amin),
    "RESHAPE": lambda o, x, shape: x.reshape(shape.tolist()),
    "SQUEEZE": lambda o, x: x.squeeze(o["squeeze_dims"]),
    "EXPAND_DIMS": lambda o, x, axis: x.unsqueeze(int(axis)),
    "TRANSPOSE": lambda o, x, order: x.permute(order.tolist()),
    "SLICE": lambda o, x, at, n: pick_ranges(x, map(slice, at, torch.where(n < 0, 99, at + n))),
    "STRIDED_SLICE": lambda o, x, *lists: pick_ranges(x, map(slice, *lists)),
    "REVERSE_V2": lambda o, x, axes: x.flip(axes.tolist()),
    "TILE": lambda o, x, counts: x.repeat(counts.tolist()),
    "BROADCAST_TO": lambda o, x, shape: x.expand(shape.tolist()),
    "Erf": lambda o, x: x.erf(),
    "AddV2": lambda o, a, b: a + b,
    "BatchMatMulV2": lambda o, a, b: OPERATORS["BATCH_MATMUL"](o, a, b),
    "SPACE_TO_DEPTH": lambda o, x: x.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).transpose(2, 3).flatten(3),
    "DEPTH_TO_SPACE": lambda o, x: x.unflatten(3, (2, 2, -1)).transpose(2, 3).flatten(3, 4).flatten(1, 2),
    "PAD": pad,
    "PADV2": pad,
    "CONCATENATION": lambda o, *x: torch.cat(x, o["axis"]),
    "PACK": lambda o, *x: torch.stack(x, o["axis"]),
    "SPLIT": lambda o, axis, x: x.chunk(o["num_splits"], int(axis)),
    "SPLIT_V": lambda o, x, sizes, axis: x.split(sizes.tolist(), int(axis)),
    "UNPACK": lambda o, x: x.unbind(o["axis"]),
    "GATHER": gather,
    "EMBEDDING_LOOKUP": lambda o, picks, table: F.embedding(picks, table),
    "FULLY_CONNECTED": dense,
    "CONV_2D": convolution,
    "DEPTHWISE_CONV_2D": lambda o, x, w, b: convolution(o, x, w.permute(3, 1, 2, 0), b),
    "TRANSPOSE_CONV": transposed_convolution,
    "Convolution2DTransposeBias": lambda o, x, w, b: last(F.conv_transpose2d(first(x), w.permute(3, 0, 1, 2), b, 2)),
    "RESIZE_BILINEAR": lambda o, x, n: last(F.interpolate(first(x), n.tolist(), None, "bilinear", o["align_corners"])),
    "RESIZE_NEAREST_NEIGHBOR": lambda o, x, n: last(F.interpolate(first(x), n.tolist())),
    "BATCH_MATMUL": lambda o, a, b: (a.mT if o["adj_x"] else a) @ (b.mT if o["adj_y"] else b),
    "MAX_POOL_2D": lambda o, x: pool(o, x, True),
    "AVERAGE_POOL_2D": lambda o, x: pool(o, x, False),
    "SOFTMAX": lambda o, x: (x * o["beta"]).softmax(-1),
    "LOG_SOFTMAX": lambda o, x: x.log_softmax(-1),
    "L2_NORMALIZATION": lambda o, x: F.normalize(x, dim=-1),
    "LOCAL_RESPONSE_NORMALIZATION": local_norm,
    "RMS_NORM": lambda o, x, gamma: F.rms_norm(x, x.shape[-1:], eps=o["epsilon"]) * gamma,
    "INSTANCE_NORM": lambda o, x, gamma, beta: normalised(x, (1, 2), o["epsilon"]) * gamma + beta,
    "FusedBatchNormV3": batch_norm,
}


def as_tensor(array):
    tensor = torch.tensor(np.asarray(array))
    return tensor.double() if tensor.is_floating_point() else tensor


class TorchGraph:
    def __init__(self, model, weight_names):
        self.model = model
        self.constants = {i: as_tensor(t.data) for i, t in enumerate(model.tensors) if t.data is not None}
        names = [tensor.name or f"t{i}" for i, tensor in enumerate(model.tensors)]
        self.weights = [self.constants[names.index(name)].requires_grad_() for name in weight_names]

    def __call__(self, *inputs):
        """The samples go one by one, as the model was made, unless an operator measures the batch."""
        if any(custom for _, _, custom, _, _ in self.model.operators):
            return self.run(inputs)
        results = [self.run([x[i : i + 1] for x in inputs]) for i in range(len(inputs[0]))]
        return [torch.cat(parts) for parts in zip(*results, strict=True)]

    def run(self, inputs):
        values = {-1: None, **self.constants}
        values |= {self.model.add(tensor): as_tensor(x) for tensor, x in zip(self.model.inputs, inputs, strict=True)}
        for name, _, custom, options, lists in self.model.operators:
            y = OPERATORS[name](custom or options, *(values[i] for i in lists["inputs"]))
            if bounds := CLAMPS.get(options.get("fused_activation_function")):
                y = y.clamp(*bounds)
            values |= zip(lists["outputs"], y if isinstance(y, tuple) else [y], strict=True)
        return [values[self.model.add(tensor)] for tensor in self.model.outputs]
