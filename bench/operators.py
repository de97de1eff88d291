"""Single operators that stand at the edges of real models, each at a size that such a model has."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bench.cases import CACHE, Array, Case
from bench.writer import Writer

DETECTOR = {
    **{"max_detections": 10, "max_classes_per_detection": 1, "num_classes": 90},
    **{"nms_score_threshold": 0.3, "nms_iou_threshold": 0.6},
    **{"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0},
}


def noise(*shape: int) -> Array:
    return np.random.default_rng(shape).uniform(0.01, 1, shape).astype(np.float32)


def ints(*values: int) -> Array:
    return np.array(values, np.int32)


def single(
    name: str, inputs: list[Array], constants: list[Array], options: Any = None, outputs: str = "float32"
) -> tuple[bytes, list[Array]]:
    """A model of one operator, and its inputs. Options that are a dictionary make it a custom one."""
    writer = Writer()
    given = [writer.tensor(array.shape, array.dtype) for array in inputs]
    results = [writer.tensor((), dtype) for dtype in outputs.split()]
    writer.operator(name, [*given, *map(writer.constant, constants)], results, options)
    return writer.to_bytes(given, results), inputs


def detector(regular: bool) -> tuple[bytes, list[Array]]:
    inputs, options = [noise(1, 1917, 4), noise(1, 1917, 91) ** 200], DETECTOR | {"use_regular_nms": regular}
    return single("TFLite_Detection_PostProcess", inputs, [noise(1917, 4)], options, "float32 " * 4)


def reduction(name: str, axes: Array, *shape: int) -> tuple[bytes, list[Array]]:
    return single(name, [noise(*shape)], [axes], schema.ReducerOptionsT(keepDims=True))


OPERATORS: dict[str, Callable[[], tuple[bytes, list[Array]]]] = {
    "conv-3d": lambda: single(
        "CONV_3D", [noise(1, 8, 28, 28, 32)], [noise(3, 3, 3, 32, 32), noise(32)], schema.Conv3DOptionsT(0, 1, 1, 1)
    ),
    "log": lambda: single("LOG", [noise(80, 3000)], []),
    "greater": lambda: single("GREATER", [noise(256, 256)], [noise(1)], outputs="bool"),
    "equal-int32": lambda: single(
        "EQUAL", [(9 * noise(256, 1)).astype(np.int32), (9 * noise(1, 256)).astype(np.int32)], [], outputs="bool"
    ),
    "select": lambda: single("SELECT_V2", [noise(256, 256) < 0.5, noise(4, 256, 256)], [noise(1)]),
    "cumsum-rows": lambda: single("CUMSUM", [noise(128, 512)], [np.array(1, np.int32)], schema.CumsumOptionsT()),
    "cumsum-columns": lambda: single("CUMSUM", [noise(128, 512)], [np.array(0, np.int32)], schema.CumsumOptionsT()),
    "gather-rows": lambda: single(
        "GATHER", [noise(4096, 64), (4095 * noise(1024)).astype(np.int32)], [], schema.GatherOptionsT(0)
    ),
    "gather-columns": lambda: single(
        "GATHER", [noise(256, 512), (511 * noise(256)).astype(np.int32)], [], schema.GatherOptionsT(1)
    ),
    "broadcast-rows": lambda: single("BROADCAST_TO", [noise(3, 1, 256, 64)], [ints(3, 3, 256, 64)]),
    "broadcast-elements": lambda: single("BROADCAST_TO", [noise(1024, 1)], [ints(1024, 64)]),
    "max-rows": lambda: reduction("REDUCE_MAX", ints(2), 1, 8400, 80),
    "min-columns": lambda: reduction("REDUCE_MIN", ints(1), 1, 1024, 256),
    "mean-groups": lambda: reduction("MEAN", ints(1, 2, 4), 1, 32, 32, 32, 8),
    "detection-fast": lambda: detector(regular=False),
    "detection-regular": lambda: detector(regular=True),
}


def operator_cases() -> list[Case]:
    cases = []
    for name, make in OPERATORS.items():
        content, inputs = make()
        path = CACHE / "operators" / name / "model.tflite"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        for index, array in enumerate(inputs):
            np.save(path.with_name(f"input_{index}.npy"), array)
        cases.append(Case(name, path, "operators"))
    return cases
