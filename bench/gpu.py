"""Times the OpenCL plug-in on this machine's device, beside the cpu backend and beside PyTorch on the same GPU.

It downloads nothing. The networks have the layers of well-known ones, with seeded weights, and each is described once
for both runtimes. Times include the transfers, and float32 is float32: PyTorch's TF32 is turned off.
"""

import argparse
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's workers would spin beside those being measured.

import numpy as np
from onnx import helper, numpy_helper

import satu
from bench import report
from bench.cases import Array
from bench.report import Row, Table
from bench.timing import Call, Method, interleave

TOLERANCE = 1e-4  # Of the largest magnitude.


@dataclass
class Network:
    """ONNX nodes, of the few kinds that `in_pytorch` knows. Values are names, and the input is "x"."""

    input: Array
    nodes: list[tuple[str, list[str], dict[str, Any]]] = field(default_factory=list)
    constants: dict[str, Array] = field(default_factory=dict)
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(1))

    def add(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.keep(x) for x in inputs]
        self.nodes.append((kind, names, attributes))
        return f"v{len(self.nodes)}"

    def keep(self, constant: Array) -> str:
        self.constants[name := f"c{len(self.constants)}"] = constant
        return name

    def noise(self, spread: float, *shape: int) -> Array:
        return spread * self.rng.standard_normal(shape, np.float32)

    def conv(
        self, x: str, before: int, after: int, size: int = 1, stride: int = 1, group: int = 1, relu: bool = True
    ) -> str:
        weights = self.noise((size * size * before / group / (1 + relu)) ** -0.5, after, before // group, size, size)
        pads = [size // 2 if size % 2 else 0] * 4
        y = self.add("Conv", x, weights, self.noise(0.1, after), strides=[stride] * 2, pads=pads, group=group)
        return self.add("Relu", y) if relu else y

    def dense(self, x: str, before: int, after: int) -> str:
        return self.add("Add", self.add("MatMul", x, self.noise(before**-0.5, before, after)), self.noise(0.1, after))

    def classify(self, x: str, channels: int) -> None:
        self.dense(self.add("Reshape", self.add("GlobalAveragePool", x), np.array([1, channels])), channels, 1000)

    def encode(self, x: str, tokens: int, width: int, heads: int, layers: int) -> None:
        def norm(y: str) -> str:
            return self.add("LayerNormalization", y, 1 + self.noise(0.1, width), self.noise(0.1, width))

        def split(y: str) -> str:
            y = self.add("Reshape", self.dense(y, width, width), np.array([1, tokens, heads, -1]))
            return self.add("Transpose", y, perm=[0, 2, 1, 3])

        for _ in range(layers):
            normed = norm(x)
            y = self.add("Transpose", self.add("Attention", *(split(normed) for _ in "qkv")), perm=[0, 2, 1, 3])
            x = self.add("Add", x, self.dense(self.add("Reshape", y, np.array([1, tokens, width])), width, width))
            x = self.add(
                "Add", x, self.dense(self.add("Gelu", self.dense(norm(x), width, 4 * width)), 4 * width, width)
            )
        norm(x)

    def as_onnx(self) -> bytes:
        nodes = [
            helper.make_node(kind, names, [f"v{i}"], **given) for i, (kind, names, given) in enumerate(self.nodes, 1)
        ]
        x = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(self.input.dtype), self.input.shape)
        y = helper.make_tensor_value_info(f"v{len(nodes)}", helper.np_dtype_to_tensor_dtype(np.dtype("float32")), None)
        constants = [numpy_helper.from_array(array, name) for name, array in self.constants.items()]
        graph = helper.make_graph(nodes, "network", [x], [y], constants)
        return bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)]).SerializeToString())


def for_pictures() -> Network:
    return Network(np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32))


def mobilenet_v2() -> Network:
    n, before = for_pictures(), 32
    x = n.conv("x", 3, before, 3, 2)
    for after, count, stride in [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]:
        for i in range(count):
            wide = before if after == 16 else 6 * before
            y = n.conv(x if after == 16 else n.conv(x, before, wide), wide, wide, 3, 1 if i else stride, group=wide)
            y = n.conv(y, wide, after, relu=False)
            x, before = n.add("Add", x, y) if i else y, after
    n.classify(n.conv(x, before, 1280), 1280)
    return n


def resnet_50() -> Network:
    n, before = for_pictures(), 64
    x = n.add("MaxPool", n.conv("x", 3, before, 7, 2), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for width, count, stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for i in range(count):
            y = n.conv(
                n.conv(n.conv(x, before, width), width, width, 3, 1 if i else stride), width, 4 * width, relu=False
            )
            x = n.add("Relu", n.add("Add", x if i else n.conv(x, before, 4 * width, 1, stride, relu=False), y))
            before = 4 * width
    n.classify(x, before)
    return n


def minilm() -> Network:
    n = Network(np.random.default_rng(0).integers(0, 30522, (1, 128)))
    n.encode(n.add("Gather", n.noise(1, 30522, 384), "x"), tokens=128, width=384, heads=12, layers=6)
    return n


def dinov2_small() -> Network:
    n = for_pictures()
    patches = n.add("Reshape", n.conv("x", 3, 384, 14, 14, relu=False), np.array([1, 384, 256]))
    n.encode(n.add("Transpose", patches, perm=[0, 2, 1]), tokens=256, width=384, heads=6, layers=12)
    return n


NETWORKS = {"MobileNet v2": mobilenet_v2, "ResNet-50": resnet_50, "MiniLM": minilm, "DINOv2 small": dinov2_small}


def in_pytorch(network: Network, device: str) -> Callable[[], Array]:
    import torch
    from torch.nn import functional

    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    kinds: dict[str, Callable[..., Any]] = {
        "Add": torch.add,
        "Attention": functional.scaled_dot_product_attention,
        "Conv": lambda x, w, b, strides, pads, group: functional.conv2d(x, w, b, strides, pads[0], groups=group),
        "Gather": lambda table, ids: functional.embedding(ids, table),
        "Gelu": functional.gelu,
        "GlobalAveragePool": lambda x: x.mean((2, 3)),
        "LayerNormalization": lambda x, gain, bias: functional.layer_norm(x, gain.shape, gain, bias),
        "MatMul": torch.matmul,
        "MaxPool": lambda x, kernel_shape, strides, pads: functional.max_pool2d(x, kernel_shape, strides, pads[0]),
        "Relu": torch.relu,
        "Reshape": torch.reshape,
        "Transpose": lambda x, perm: x.permute(perm),
    }
    constants = {
        name: torch.from_numpy(array).to(device) if array.dtype.kind == "f" else array.tolist()
        for name, array in network.constants.items()
    }

    def run() -> Array:
        values = constants | {"x": torch.from_numpy(network.input).to(device)}
        with torch.inference_mode():
            for i, (kind, names, attributes) in enumerate(network.nodes, 1):
                values[f"v{i}"] = result = kinds[kind](*(values[name] for name in names), **attributes)
        return np.asarray(result.cpu())

    return run


def same_gpu_in_pytorch(description: str) -> str | None:
    try:
        import torch
    except ImportError:
        return None
    return next(
        (f"cuda:{i}" for i in range(torch.cuda.device_count()) if torch.cuda.get_device_name(i) in description), None
    )


def measure(name: str, network: Network, torch_device: str | None, table: Table) -> Row:
    data, method = network.as_onnx(), Method(rounds=4, seconds=0.25, attempts=2)

    def in_satu(**options: Any) -> Callable[[], Array]:
        session = satu.load(data, **options).session()
        return lambda: session.run(network.input)[0]

    def error_of(run: Callable[[], Array]) -> float:
        return float(np.abs(run() - wanted).max() / np.abs(wanted).max())

    on_cpu, on_device = in_satu(threads=os.cpu_count()), in_satu(backends="opencl")
    in_halves, wanted = in_satu(backends="opencl", precision="f16"), on_cpu()
    peers: dict[str, Call] = {"float16": in_halves, "cpu": on_cpu}
    checked = {"OpenCL": on_device} | ({"PyTorch": in_pytorch(network, torch_device)} if torch_device else {})
    table.failures += [
        f"{name}: {who} is off by {e:.2g}" for who, run in checked.items() if not (e := error_of(run)) <= TOLERANCE
    ]
    row: Row = {"Layers of": name, "OpenCL, ms": None}
    for peer, run in (peers | {who: run for who, run in checked.items() if run is not on_device}).items():
        timing = interleave(on_device, run, method)
        row |= {"OpenCL, ms": 1e3 * timing.first, f"{peer}, ms": 1e3 * timing.second}
    if torch_device:
        row["PyTorch over OpenCL"] = timing.second / timing.first
    return row | {"Error": error_of(on_device), "Error in float16": error_of(in_halves)}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument(
        "--pytorch", metavar="DEVICE", help="PyTorch's device (default: the GPU that OpenCL has chosen)"
    )
    given = parser.parse_args().pytorch
    networks = {name: make() for name, make in NETWORKS.items()}
    device = satu.load(networks["MobileNet v2"].as_onnx(), backends="opencl").isa
    torch_device = given or same_gpu_in_pytorch(device)
    table = Table("OpenCL", f"The device is {device}. cpu has {os.cpu_count()} threads, and errors are against it.")
    table.skipped += [] if torch_device else ["PyTorch is not installed, or does not see that device"]
    table.rows = [measure(name, network, torch_device, table) for name, network in networks.items()]
    print(report.markdown(table))
    return 1 if table.failures else 0


if __name__ == "__main__":
    sys.exit(main())
