"""The outputs that a model must give, and how far satu may be from them."""

import hashlib
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from bench import tflite
from bench.cases import CACHE, EXPORT_FORMS, Array, Case, export_case
from bench.runtimes import LITERT, SATU

FLOAT_TOLERANCE = 1e-4  # Of the largest expected magnitude in an output.
# A dynamic-range export's error from its float original, over XNNPACK's. A change in the last bit of a value tips
# later roundings, which moves the error on one input by up to a tenth either way.
ERROR_ALLOWANCE, ONE_INPUT_ALLOWANCE = 1.05, 1.25
KERNEL_SETS = (OpResolverType.BUILTIN_REF, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.AUTO)


def distance(a: Array, b: Array) -> float:
    """The largest difference. It is infinite for another shape or type, or a NaN on one side only."""
    if a.shape != b.shape or a.dtype != b.dtype:
        return math.inf
    differs = (a != b) & ~((a != a) & (b != b))
    largest = float(np.abs(a[differs].astype(np.float64) - b[differs]).max(initial=0))
    return math.inf if math.isnan(largest) else largest


def magnitude(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)].astype(np.float64)).max(initial=0))


def rms_error(got: Array, want: Array) -> float:
    return float(np.linalg.norm(got.astype(np.float64) - want) / np.linalg.norm(want))


def tolerance_for(expected: Array) -> float:
    return FLOAT_TOLERANCE * magnitude(expected) if expected.dtype.kind == "f" else 0.0


@dataclass(frozen=True)
class Reference:
    outputs: list[Array]
    tolerances: list[float]
    measure: Callable[[Array, Array], float] = distance

    def mismatch(self, outputs: list[Array]) -> str | None:
        for index, (got, want, tolerance) in enumerate(zip(outputs, self.outputs, self.tolerances, strict=True)):
            if not (off := self.measure(got, want)) <= tolerance:
                return f"output {index} is off by {off:.3g}, and {tolerance:.3g} is allowed"
        return None

    def relative_error(self, outputs: list[Array]) -> float:
        pairs = zip(outputs, self.outputs, strict=True)
        return max(distance(got, want) / (magnitude(want) or 1) for got, want in pairs)


def rescale(sums: Array, factor: float) -> Array:
    """Multiplies by a factor below 1 in fixed point, rounding twice: after a Q31 product and after the shift."""
    fraction, exponent = math.frexp(factor)
    product = (sums * math.floor(fraction * 2**31 + 0.5) + 2**30) >> 31
    rounded: Array = np.sign(product) * ((np.abs(product) + (1 << -exponent >> 1)) >> -exponent)
    return rounded


def fixed_point_fully_connected(graph: Any, operator: Any, interpreter: Interpreter) -> Array:
    """Recomputes an int8 FULLY_CONNECTED with per-channel scales from the input that it had in the interpreter."""
    x, weights, y = (graph.tensors[index].quantization for index in (*operator.inputs[:2], operator.outputs[0]))
    matrix = interpreter.get_tensor(operator.inputs[1]).astype(np.int64)
    rows = interpreter.get_tensor(operator.inputs[0]).reshape(-1, matrix.shape[1]).astype(np.int64)
    sums = (rows - x.zeroPoint[0]) @ matrix.T
    if len(operator.inputs) > 2 and operator.inputs[2] >= 0:
        sums += interpreter.get_tensor(operator.inputs[2])
    factors = float(x.scale[0]) * weights.scale.astype(np.float64) / float(y.scale[0])
    scaled = np.stack([rescale(column, factor) for column, factor in zip(sums.T, factors, strict=True)], axis=1)
    return np.asarray(np.clip(scaled + y.zeroPoint[0], -128, 127), np.int8)


def final_int8_classifier(model: Any) -> Any | None:
    """The last operator, if it is a per-channel int8 FULLY_CONNECTED with no activation that yields the only output."""
    graph = model.subgraphs[0]
    last = graph.operators[-1]
    matches = (
        tflite.operator_code(model, last) == tflite.OPERATORS.FULLY_CONNECTED
        and list(last.outputs) == list(graph.outputs)
        and all(graph.tensors[index].type == schema.TensorType.INT8 for index in (*last.inputs[:2], *last.outputs))
        and len(graph.tensors[last.inputs[1]].quantization.scale) > 1
        and not (last.builtinOptions and last.builtinOptions.fusedActivationFunction)
    )
    return last if matches else None


def interpret(case: Case, kernels: OpResolverType, keep_tensors: bool = False) -> Interpreter:
    interpreter = Interpreter(
        str(case.path), experimental_op_resolver_type=kernels, experimental_preserve_all_tensors=keep_tensors
    )
    interpreter.allocate_tensors()
    for details, array in zip(interpreter.get_input_details(), case.inputs(), strict=True):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    return interpreter


def outputs_of(interpreter: Interpreter) -> list[Array]:
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def reference_outputs(case: Case, model: Any) -> list[Array]:
    """Runs LiteRT's reference kernels.

    They scale int8 FULLY_CONNECTED in floating point, which can land one step from the fixed-point rule that satu and
    their other operators follow. So a final layer of that kind, the only kind in the suite, is redone in NumPy and the
    comparison stays exact. A model with such layers elsewhere needs its own expected_N.npy.
    """
    classifier = final_int8_classifier(model)
    interpreter = interpret(case, OpResolverType.BUILTIN_REF, keep_tensors=classifier is not None)
    outputs = outputs_of(interpreter)
    if classifier is None:
        return outputs
    exact = fixed_point_fully_connected(model.subgraphs[0], classifier, interpreter).reshape(outputs[0].shape)
    if distance(exact, outputs[0]) > 1:
        raise ValueError("NumPy and LiteRT's reference kernel are over a step apart on the last layer")
    return [exact]


def rounds_activations(case: Case) -> bool:
    return case.network in EXPORT_FORMS and case.form in ("dynamic", "int4")


def errors_from_original(case: Case) -> tuple[float, float]:
    """XNNPACK's and satu's, over all the samples of an export."""
    original = export_case(case.network, "f32").path
    with np.load(original.with_name("samples.npz")) as stored:
        samples = [list(sample) for sample in zip(*stored.values(), strict=True)]
    runs = ((LITERT, original), (LITERT, case.path), (SATU, case.path))
    want, theirs, ours = (
        np.stack([runtime.open(path, sample, 2).outputs[0] for sample in samples]) for runtime, path in runs
    )
    return rms_error(theirs, want), rms_error(ours, want)


def compute_for_export(case: Case) -> Reference:
    """Floats are XNNPACK's, and integers those of satu's reference backend, whose operators the tests check one by one.

    LiteRT's fully connected layers are a step off now and then, and a transformer has dozens.
    """
    if case.form in ("int8", "16x8"):
        outputs = SATU.open(case.path, case.inputs(), 1, backends="reference").outputs
    else:
        outputs = LITERT.open(case.path, case.inputs(), 1).outputs
    if not rounds_activations(case):
        return Reference(outputs, [tolerance_for(output) for output in outputs])
    (original,) = reference_for(export_case(case.network, "f32")).outputs
    return Reference([original], [ONE_INPUT_ALLOWANCE * rms_error(outputs[0], original)], rms_error)


def compute(case: Case) -> Reference:
    if case.network in EXPORT_FORMS:
        return compute_for_export(case)
    model = tflite.read(case.path)
    outputs = case.stored("expected") or reference_outputs(case, model)
    tolerances = [tolerance_for(output) for output in outputs]
    if tflite.is_dynamic_range(model):
        # Requantizing floats between layers turns rounding errors into whole steps, in LiteRT's own kernels too.
        results = [outputs_of(interpret(case, kernels)) for kernels in KERNEL_SETS]
        for index, output in enumerate(outputs):
            if output.dtype.kind == "f":
                spread = max(distance(a[index], b[index]) for a, b in itertools.combinations(results, 2))
                tolerances[index] = max(tolerances[index], 2 * spread)
    return Reference(outputs, tolerances)


def reference_for(case: Case) -> Reference:
    """Cached by content, because the reference kernels take seconds on a large model."""
    digest = hashlib.sha256(version("ai-edge-litert").encode() + case.path.read_bytes())
    for array in (*case.inputs(), *case.stored("expected")):
        digest.update(array.tobytes())
    if rounds_activations(case):
        digest.update(str(ONE_INPUT_ALLOWANCE).encode())
    path = CACHE / "reference" / f"{digest.hexdigest()[:24]}.npz"
    if not path.exists():
        reference = compute(case)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial.npz")
        np.savez(partial, np.array(reference.tolerances), *reference.outputs)
        partial.rename(path)
    with np.load(path) as stored:
        tolerances, *outputs = stored.values()
    return Reference(outputs, tolerances.tolist(), rms_error if rounds_activations(case) else distance)
