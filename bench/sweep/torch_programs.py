"""PyTorch's programs, through litert-torch in the converters' environment."""

from collections.abc import Callable
from typing import Any

import litert_torch
import torch
from torch import nn
from torch.nn import functional

from bench.cases import Array
from bench.sweep.store import Indices, Program, generate

PICTURE, VIDEO, SOUND, TOKENS, TABLE = (1, 16, 32, 32), (1, 8, 8, 16, 16), (1, 16, 256), (1, 32, 64), (128, 96)
ROWS, COLUMNS = Indices((40,), 128, distinct=True), Indices((128, 8), 96)


class Call(nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(*inputs)


def assigned(x: torch.Tensor, where: Any, value: Any) -> torch.Tensor:
    x = x.clone()
    x[where] = value
    return x


def programs() -> dict[str, Program]:
    return {
        "conv1d": (nn.Conv1d(16, 24, 5, padding=4, dilation=2), SOUND),
        "conv2d-groups": (nn.Conv2d(16, 32, 3, stride=2, padding=1, groups=4), PICTURE),
        "conv2d-reflect": (nn.Conv2d(16, 16, 3, padding=1, padding_mode="reflect"), PICTURE),
        "conv3d": (nn.Conv3d(8, 16, 3, padding=1), VIDEO),
        "conv-transpose1d": (nn.ConvTranspose1d(16, 8, 8, stride=4, padding=2), SOUND),
        "conv-transpose2d": (nn.ConvTranspose2d(16, 8, 3, stride=2, padding=1, output_padding=1), PICTURE),
        "conv-transpose3d": (nn.ConvTranspose3d(8, 8, 2, stride=2), VIDEO),
        "max-pool1d": (nn.MaxPool1d(3, 2, 1), SOUND),
        "max-pool2d-ceil": (nn.MaxPool2d(3, 2, ceil_mode=True), PICTURE),
        "max-pool2d-dilated": (nn.MaxPool2d(3, 1, dilation=2), PICTURE),
        "max-pool3d": (nn.MaxPool3d(2), VIDEO),
        "avg-pool2d-ceil": (nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False), PICTURE),
        "avg-pool3d": (nn.AvgPool3d(2), VIDEO),
        "adaptive-avg-pool2d": (nn.AdaptiveAvgPool2d(4), PICTURE),
        "batch-norm": (nn.BatchNorm2d(16), PICTURE),
        "instance-norm": (nn.InstanceNorm2d(16, affine=True), PICTURE),
        "group-norm": (nn.GroupNorm(4, 16), PICTURE),
        "layer-norm": (nn.LayerNorm(64), TOKENS),
        "local-response-norm": (nn.LocalResponseNorm(5), PICTURE),
        "embedding": (nn.Embedding(500, 64), Indices((1, 128), 500)),
        "lstm": (nn.LSTM(64, 32, batch_first=True), (1, 6, 64)),
        "gru": (nn.GRU(64, 32, batch_first=True, bidirectional=True), (1, 4, 64)),
        "transformer-layer": (nn.TransformerEncoderLayer(64, 4, 128, batch_first=True), TOKENS),
        "pixel-shuffle": (nn.PixelShuffle(2), PICTURE),
        "unfold": (nn.Unfold(3, stride=2), PICTURE),
        "prelu": (nn.PReLU(16), PICTURE),
        "glu": (nn.GLU(), TOKENS),
        "mish": (nn.Mish(), TABLE),
        "softplus": (nn.Softplus(), TABLE),
        "selu": (nn.SELU(), TABLE),
        "log-softmax": (nn.LogSoftmax(1), PICTURE),
        "upsample-nearest": (nn.Upsample(scale_factor=2), PICTURE),
        "upsample-bilinear": (nn.Upsample(scale_factor=1.5, mode="bilinear"), PICTURE),
        "upsample-bicubic": (nn.Upsample(scale_factor=2, mode="bicubic"), PICTURE),
        "grid-sample": (lambda x, at: functional.grid_sample(x, at / 2, align_corners=False), PICTURE, (1, 16, 16, 2)),
        "pad-replicate": (lambda x: functional.pad(x, (1, 2, 3, 0), "replicate"), PICTURE),
        "pad-circular": (lambda x: functional.pad(x, (1, 2, 3, 0), "circular"), PICTURE),
        "normalize": (functional.normalize, TABLE),
        "one-hot": (lambda i: functional.one_hot(i.long(), 128).float(), ROWS),
        "index-put": (assigned, TABLE, ROWS, (40, 96)),
        "index-add": (lambda x, i, v: x.index_add(0, i, v), TABLE, Indices((40,), 9), (40, 96)),
        "strided-assign": (lambda x, v: assigned(x, (slice(None), slice(1, None, 2)), v), TABLE, (128, 48)),
        "slice-assign": (lambda x, v: assigned(x, slice(8, 48), v), TABLE, (40, 96)),
        "masked-fill": (lambda x: x.masked_fill(x < 0, 2.0), TABLE),
        "scatter": (lambda x, i: x.scatter(1, i.long(), 3.0), TABLE, COLUMNS),
        "scatter-add": (lambda x, i, v: x.scatter_add(1, i.long(), v), TABLE, COLUMNS, (128, 8)),
        "gather": (lambda x, i: x.gather(1, i.long()), TABLE, COLUMNS),
        "index-two-axes": (lambda x, i, j: x[:, :, i, j], PICTURE, Indices((50,), 32), Indices((50,), 32)),
        "sort": (lambda x: tuple(x.sort(descending=True)), TABLE),
        "topk": (lambda x: tuple(x.topk(5)), TABLE),
        "max-with-index": (lambda x: tuple(x.max(1)), TABLE),
        "cumsum": (lambda x: x.cumsum(1), TABLE),
        "cumprod": (lambda x: (1 + x / 20).cumprod(1), TABLE),
        "logsumexp": (lambda x: x.logsumexp(0), TABLE),
        "std": (lambda x: x.std(1), TABLE),
        "any": (lambda x: (x > 2.5).any(1), TABLE),
        "roll": (lambda x: x.roll((3, -5), (2, 3)), PICTURE),
        "flip": (lambda x: x.flip(1, 3), PICTURE),
        "tril": (torch.tril, TABLE),
        "diagonal": (torch.diagonal, TABLE),
        "repeat-interleave": (lambda x: x.repeat_interleave(3, 1), TABLE),
        "einsum": (lambda a, b: torch.einsum("bik,bjk->bij", a, b), TOKENS, TOKENS),
        "cdist": (torch.cdist, TOKENS, TOKENS),
        "erf": (torch.erf, TABLE),
        "atan2": (torch.atan2, TABLE, TABLE),
        "expm1-log1p": (lambda x: x.expm1() + x.abs().log1p(), TABLE),
        "remainder": (lambda x: torch.remainder(x, 0.7) + torch.fmod(x, 0.7), TABLE),
        "bitwise": (lambda i: (i & 12) | (i ^ 5), COLUMNS),
        "nan-to-num": (lambda x: x.log().nan_to_num(), TABLE),
    }


def convert(name: str, program: Any, inputs: list[Array]) -> tuple[bytes, list[Any]]:
    module = (program if isinstance(program, nn.Module) else Call(program)).eval()
    example = tuple(map(torch.from_numpy, inputs))
    outputs = torch.utils._pytree.tree_leaves(module(*example))
    return bytes(litert_torch.convert(module, example).model_content()), outputs


if __name__ == "__main__":
    torch.manual_seed(1)
    with torch.no_grad():
        generate("torch", programs(), convert)
