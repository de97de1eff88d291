"""Compares satu, on every backend and kernel set, with LiteRT's reference kernels or with given arrays.

A model is a `builder.Model`, the bytes of a file, or a path. Inputs default to the values of its `fed` tensors.
"""

import os
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import exported
import satu
from builder import Model, numpy_type
from command import BUILD

FLOAT_TOLERANCE = 1e-4  # Of the largest finite magnitude in the expected output.
# Few test models store the shapes that depend on data, from which the interpreter would take its capacities.
MICRO = {"backends": "micro:1048576"}
# The mock takes all that a plug-in is offered, so every form of every operator is described to one and run through it.
# Its ELU is only an approximation.
PLUGIN = {"backends": [BUILD / "tests/c/mock.so", "cpu"], "placement": "ELU=cpu"}


def _source(model):
    return model.build() if isinstance(model, Model) else model


def _inputs(model, inputs):
    if inputs is None:
        inputs = model.feeds if isinstance(model, Model) else []
    return [np.asarray(array) for array in inputs]


def litert(model, reference=True):
    """An allocated interpreter: with the reference kernels, or the plain builtin ones where those lack an operator."""
    source = _source(model)
    content = source if isinstance(source, bytes) else Path(source).read_bytes()
    resolver = OpResolverType.BUILTIN_REF if reference else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    try:
        interpreter = Interpreter(model_content=content, experimental_op_resolver_type=resolver, num_threads=1)
        interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        if reference and any(text in str(error) for text in ("Didn't find op", "unresolved custom op")):
            return litert(content, reference=False)
        raise
    return interpreter


def invoke(interpreter, inputs):
    """One run of a LiteRT interpreter, which keeps its state. Inputs of other shapes resize it."""
    details = interpreter.get_input_details()
    for detail, array in zip(details, inputs, strict=True):
        if tuple(detail["shape"]) != array.shape:
            interpreter.resize_tensor_input(detail["index"], array.shape)
    if any(tuple(detail["shape"]) != array.shape for detail, array in zip(details, inputs, strict=True)):
        interpreter.allocate_tensors()
    for detail, array in zip(details, inputs, strict=True):
        if array.size > 0 or array.dtype == object:
            interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [_read_output(interpreter, detail) for detail in interpreter.get_output_details()]


def _read_output(interpreter, detail):
    dtype = object if detail["dtype"] == np.bytes_ else detail["dtype"]
    if 0 in detail["shape"]:
        return np.empty(detail["shape"], dtype)
    return np.asarray(interpreter.get_tensor(detail["index"]), dtype)


def run_litert(model, inputs=None, reference=True):
    return invoke(litert(model, reference), _inputs(model, inputs))


@cache
def kernel_sets():
    """The names of the kernel sets that this CPU runs."""
    probe = Model()
    data = probe.output(probe.input([1])).build()
    ceilings = ("portable", "avx2", "avxvnni", "avx512", "neon", "neon-a72", "dotprod", "i8mm")
    return sorted({satu.load(data, isa=isa).isa for isa in ceilings})


def configurations():
    """The arguments of `satu.load` for the reference backend, and then for every way to run the tuned one."""
    tuned = [{"backends": "cpu", "isa": isa, "threads": threads} for isa in kernel_sets() for threads in (1, 2)]
    return [{"backends": "reference"}, *tuned]


def assert_same(got, want, what="the output", tolerance=FLOAT_TOLERANCE):
    """Shapes, dtypes, integers, NaN and infinities must be equal. Other floats may differ by the tolerance."""
    got, want = np.asarray(got), np.asarray(want)
    assert got.shape == want.shape, f"{what} has shape {got.shape}, not {want.shape}"
    assert got.dtype == want.dtype, f"{what} is {got.dtype}, not {want.dtype}"
    if want.dtype.kind in "iubO":
        np.testing.assert_array_equal(got, want, err_msg=what)
        return
    wide = np.complex128 if want.dtype.kind == "c" else np.float64
    got, want = got.astype(wide), want.astype(wide)
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * largest, equal_nan=True, err_msg=what)


def rewritten(model, suffix=None):
    """The file that satu writes for a model, by default in the model's own format."""
    source = _source(model)
    if suffix is None:
        head = source[:8] if isinstance(source, bytes) else Path(source).is_file() and Path(source).read_bytes()[:8]
        suffix = ".tflite" if head and head[4:] == b"TFL3" else ".circle"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model" + suffix)
        satu.convert(source, path)
        return path.read_bytes()


def _check_rewritten(source, steps, expected, tolerance, by_litert, load):
    """The model survives being read and written, in satu and, if that gave `expected`, in LiteRT."""
    copy = rewritten(source)
    session, interpreter = satu.load(copy, backends="reference", **load).session(), by_litert and litert(copy)
    for inputs, wanted in zip(steps, expected, strict=True):
        for outputs in [session.run(*inputs), *([invoke(interpreter, inputs)] if by_litert else [])]:
            for index, (got, want) in enumerate(zip(outputs, wanted, strict=True)):
                assert_same(got, want, f"output {index} of the rewritten file", tolerance)


def check_steps(model, steps, expected=None, tolerance=FLOAT_TOLERANCE, micro=True, **load):
    """Runs one session per configuration through `steps`, a list of input lists. Returns the expected outputs."""
    source = _source(model)
    steps = [_inputs(model, inputs) for inputs in steps]
    by_litert = expected is None
    if by_litert:
        interpreter = litert(source)
        expected = [invoke(interpreter, inputs) for inputs in steps]
    others = [] if "SATU_TEST_PLUGIN_ONLY" in os.environ else [*configurations(), *([MICRO] if micro else [])]
    for configuration in [*others, PLUGIN]:
        session = satu.load(source, **configuration, **load).session()
        for step, (inputs, wanted) in enumerate(zip(steps, expected, strict=True)):
            outputs = session.run(*inputs)
            assert len(outputs) == len(wanted)
            for index, want in enumerate(wanted):
                assert_same(outputs[index], want, f"output {index} of run {step} on {configuration}", tolerance)
    if "allow_native_code" not in load:  # A package's libraries are no part of its model.
        _check_rewritten(source, steps, expected, tolerance, by_litert, load)
    if micro and not load and "SATU_TEST_EXPORT" in os.environ:
        for step, outputs in enumerate(exported.run_if_new(source, steps)):
            for index, want in enumerate(expected[step]):
                assert_same(outputs[index], want, f"output {index} of run {step} of the exported code", tolerance)
    return expected


def check(model, inputs=None, expected=None, tolerance=FLOAT_TOLERANCE, **load):
    """Compares one run with `expected` (an array or a list; LiteRT's result by default) and returns that list."""
    if isinstance(expected, np.ndarray | np.generic):
        expected = [expected]
    return check_steps(model, [inputs], None if expected is None else [expected], tolerance, **load)[0]


def refused(model, match, inputs=None, **load):
    """Asserts that loading or running fails on both backends with text that matches a pattern. Returns the error."""
    source = _source(model)
    arrays = [array for array in _inputs(model, inputs) if array.ndim > 0 or array.item() is not None]
    for backend in ("reference", "cpu"):
        with pytest.raises(satu.Error, match=match) as caught:
            satu.load(source, backends=backend, **load).session().run(*arrays)
    return caught.value


def random_data(rng, shape, dtype="float32", low=None, high=None, special=False):
    """Integers cover [low, high], by default their whole range, and often sit at its ends or at zero.

    Floats are uniform in [low, high], by default [-4, 4]; `special` mixes in zeros, infinities and NaN.
    """
    shape, storage = tuple(shape), numpy_type(dtype)
    if storage.kind == "O":
        items = [rng.bytes(size).hex().encode() for size in rng.integers(0, 4, int(np.prod(shape)))]
        return np.array(items, object).reshape(shape)
    if storage.kind == "b":
        return np.asarray(rng.integers(0, 2, shape), bool)
    if storage.kind == "c":
        parts = [random_data(rng, shape, "float64", low, high) for _ in range(2)]
        return np.asarray(parts[0] + 1j * parts[1], storage)
    if storage.kind in "iu":
        nibbles = {"int4": (-8, 7), "uint4": (0, 15)}.get(dtype if isinstance(dtype, str) else "")
        least, most = nibbles or (np.iinfo(storage).min, np.iinfo(storage).max)
        low, high = least if low is None else low, most if high is None else high
        values = rng.integers(low, high, shape, storage, endpoint=True)
        extremes = np.array([low, high, min(max(0, low), high)], storage)
    else:
        values = rng.uniform(-4 if low is None else low, 4 if high is None else high, shape)
        if not special:
            return np.asarray(values, storage)
        extremes = np.array([0.0, -0.0, np.inf, -np.inf, np.nan])
    return np.where(rng.random(shape) < 0.15, rng.choice(extremes, shape), values).astype(storage)


def random_shape(rng, least_rank=0, most_rank=4, least=1, most=5):
    return rng.integers(least, most + 1, rng.integers(least_rank, most_rank + 1)).tolist()


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]
