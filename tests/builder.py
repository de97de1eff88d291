"""Writes .tflite and .circle models for tests.

    model = Model()
    x = model.input([1, 4], "int8", scale=0.5, zero_point=3)
    w = constant(weights, scale=[0.01, 1.0])
    y = model.op("FULLY_CONNECTED", [x, w, None], Tensor([1, 2], "int8", scale=0.1), fused_activation_function="RELU")
    data = model.output(y).build()

Among an operator's inputs an array is a constant and None is absent. `single_op` is the short form for one operator.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import flatbuffers
import ml_dtypes
import numpy as np
from ai_edge_litert import schema_py_generated as tflite
from circle_schema import circle
from flatbuffers import flexbuffers

FORCE_DEFAULTS = False  # Store fields that have their default values too.
_CODES_DEF = (Path(__file__).parents[1] / "src/wire/codes.def").read_text()
_OPTION_TAGS = {name: int(tag) for name, tag in re.findall(r"SATU_CODE\((\w+), -?\d+, (\d+)\)", _CODES_DEF)}
_STORAGE = {"int2": np.int8, "int4": np.int8, "uint4": np.uint8, "string": object, "bfloat16": ml_dtypes.bfloat16}
# Where an option given as a string is looked up. The names in these do not clash.
_ENUMS = [
    "ActivationFunctionType",
    "Padding",
    "MirrorPadMode",
    "TensorType",
    "CombinerType",
    "LSHProjectionType",
    "LSTMKernelType",
    "FullyConnectedOptionsWeightsFormat",
    "RoPEMode",
]


def numpy_type(dtype):
    """The dtype of the arrays that hold a tensor type. The 2- and 4-bit types take a byte per element."""
    return np.dtype(_STORAGE.get(dtype, dtype) if isinstance(dtype, str) else dtype)


def type_name(dtype):
    if isinstance(dtype, str):
        return dtype
    return "string" if np.dtype(dtype).kind in "OSU" else np.dtype(dtype).name


def ints(*values):
    """An int32 vector, as for a shape or a list of axes."""
    return np.array(values, np.int32)


@dataclass(eq=False)
class Sparse:
    """How to store a constant: `formats` has "d" (dense) or "c" (compressed) per axis, then per block axis."""

    formats: str
    blocks: dict | None = None  # Axis to block size.
    order: list | None = None  # The traversal order. `formats` follows it.
    index_type: str = "int32"


@dataclass(eq=False)
class Tensor:
    shape: list | tuple = ()
    dtype: str = "float32"  # A NumPy type, a name of the schema's in lower case, or such as "list of int32".
    scale: float | list | None = None
    zero_point: int | list = 0
    axis: int = 0  # Of per-channel scales.
    name: str | None = None
    shape_signature: list | None = None
    variable: bool = False
    data: np.ndarray | bytes | None = None  # Bytes are stored as they are.
    sparse: Sparse | None = None
    feed: np.ndarray | None = None  # From `fed`.


def constant(array, dtype=None, **fields):
    array = np.asarray(array, dtype and numpy_type(dtype))
    return Tensor(array.shape, dtype or array.dtype, data=array, **fields)


def fed(array, dtype=None, **fields):
    """A graph input for `single_op`, with the value that `oracle.check` gives it."""
    array = np.asarray(array, dtype and numpy_type(dtype))
    return Tensor(array.shape, dtype or array.dtype, feed=array, **fields)


def pack_strings(array):
    items = [item.encode() if isinstance(item, str) else bytes(item) for item in array.ravel()]
    offsets = np.cumsum([4 * (len(items) + 2), *map(len, items)])
    return ints(len(items), *offsets).tobytes() + b"".join(items)


def pack(array, dtype):
    if dtype == "string":
        return pack_strings(array)
    if dtype == "int2":
        crumbs = np.append(array.ravel(), [0] * (-array.size % 4)).astype(np.int64).reshape(-1, 4) & 3
        return (crumbs @ [1, 4, 16, 64]).astype(np.uint8).tobytes()
    if dtype in ("int4", "uint4"):
        nibbles = np.append(array.ravel(), [0] * (array.size % 2)).astype(np.int64) & 15
        return (nibbles[0::2] | nibbles[1::2] << 4).astype(np.uint8).tobytes()
    return array.astype(numpy_type(dtype)).tobytes()


class _Schema:
    def __init__(self, is_circle):
        self.is_circle = is_circle

    def enum(self, name):
        return getattr(getattr(circle, name), name) if self.is_circle else getattr(tflite, name)

    def table(self, kind, /, **fields):
        table = getattr(getattr(circle, kind) if self.is_circle else tflite, kind + "T")()
        known = {name.lower(): name for name in vars(table)}
        for name, value in fields.items():
            setattr(table, known[name.replace("_", "").lower()], value)
        return table

    def option(self, value):
        if isinstance(value, str):
            for name in _ENUMS:
                if hasattr(circle if self.is_circle else tflite, name) and hasattr(self.enum(name), value):
                    return getattr(self.enum(name), value)
        return value.item() if isinstance(value, np.generic) else value

    def options(self, name, values):
        """The fields of an Operator that hold the builtin options."""
        tag = _OPTION_TAGS.get(name, 0)
        if tag == 0:
            assert not values, f"{name} has no options"
            return {}
        union = "BuiltinOptions2" if tag > 255 else "BuiltinOptions"
        kind = next(key for key, number in vars(self.enum(union)).items() if number == tag % 256)
        table = self.table(kind, **{key: self.option(value) for key, value in values.items()})
        return {union: table, union + "Type": tag % 256}

    def sparsity(self, array, sparse):
        """Returns the stored values and the SparsityParameters."""
        blocks = sparse.blocks or {}
        split = [part for axis, size in enumerate(array.shape) for part in (size // blocks.get(axis, 1), -1)]
        split[1::2] = [blocks.get(axis, 1) for axis in range(array.ndim)]
        axes = [*range(0, 2 * array.ndim, 2), *(2 * axis + 1 for axis in blocks)]
        unsplit = [axis for axis in range(2 * array.ndim) if axis not in axes]
        expanded = array.reshape(split).transpose(axes + unsplit).reshape([split[axis] for axis in axes])
        order = sparse.order or list(range(expanded.ndim))
        expanded = expanded.transpose(order)
        nodes, dims = [expanded], []
        for size, form in zip(expanded.shape, sparse.formats, strict=True):
            if form == "d":
                dims.append(self.table("DimensionMetadata", dense_size=size))
                nodes = [child for node in nodes for child in node]
                continue
            kept = [[i for i in range(size) if np.any(node[i])] for node in nodes]
            nodes = [node[i] for node, indices in zip(nodes, kept, strict=True) for i in indices]
            kind = sparse.index_type.capitalize() + "Vector"
            tag = getattr(self.enum("SparseIndexVector"), kind)
            segments = self.table(kind, values=np.cumsum([0, *map(len, kept)]).tolist())
            indices = self.table(kind, values=[i for row in kept for i in row])
            fields = {"array_segments_type": tag, "array_indices_type": tag}
            dims.append(
                self.table("DimensionMetadata", format=1, array_segments=segments, array_indices=indices, **fields)
            )
        table = self.table("SparsityParameters", traversal_order=order, block_map=list(blocks), dim_metadata=dims)
        return np.array(nodes, array.dtype), table


class Graph:
    def __init__(self, index=0, name="main"):
        self.index, self.name = index, name
        self.tensors, self.inputs, self.outputs, self.operators = [], [], [], []

    def add(self, tensor):
        """Returns the tensor's index, listing it first if it is new. A `fed` tensor becomes an input."""
        if tensor is None:
            return -1
        if not isinstance(tensor, Tensor):
            tensor = constant(tensor)
        if tensor not in self.tensors:
            self.tensors.append(tensor)
            if tensor.feed is not None:
                self.inputs.append(tensor)
        return self.tensors.index(tensor)

    def input(self, shape=(), dtype="float32", **fields):
        tensor = Tensor(shape, dtype, **fields)
        self.inputs.append(tensor)
        self.add(tensor)
        return tensor

    def output(self, *tensors):
        self.outputs += [self.tensors[self.add(tensor)] for tensor in tensors]
        return self

    def op(self, name, inputs, outputs, /, intermediates=(), custom=None, version=1, no_options=False, **options):
        """Appends an operator and returns `outputs`, which is one Tensor or a list.

        Options are the schema's fields in snake case, with enum values by name ("SAME", "RELU6", "INT64").
        With `custom` (a dict for a FlexBuffer map, or bytes) it is the custom operator `name`.
        `no_options` leaves the table out.
        """
        lists = {
            "inputs": [self.add(tensor) for tensor in inputs],
            "outputs": [self.add(tensor) for tensor in _listed(outputs)],
            "intermediates": [self.add(tensor) for tensor in intermediates] or None,
        }
        self.operators.append((name, version, custom, None if no_options else options, lists))
        return outputs


class Model(Graph):
    """The main graph, and the file around it."""

    def __init__(self, circle=False):
        super().__init__()
        self.circle = circle
        self.graphs, self.signatures, self.metadata = [self], [], {}

    @property
    def feeds(self):
        return [tensor.feed for tensor in self.inputs]

    def subgraph(self, name=None):
        self.graphs.append(Graph(len(self.graphs), name or f"graph{len(self.graphs)}"))
        return self.graphs[-1]

    def signature(self, key, inputs, outputs, graph=None):
        """`inputs` and `outputs` map names to tensors."""
        self.signatures.append((key, inputs, outputs, graph or self))
        return self

    def build(self, external_buffers=False, edit=None):
        """Returns the file. `external_buffers` puts constants after the flatbuffer; `edit` may change the ModelT."""
        writer = _Writer(self)
        if edit:
            edit(writer.root)
        return writer.with_external_buffers() if external_buffers else writer.serialize()


def single_op(name, inputs, outputs, /, circle=False, **options):
    """A model of one operator, whose graph inputs are the `fed` tensors. Give it to `oracle.check` as it is."""
    model = Model(circle)
    return model.output(*_listed(model.op(name, inputs, outputs, **options)))


def _listed(tensors):
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


class _Writer:
    def __init__(self, model):
        self.schema = _Schema(model.circle)
        self.buffers, self.codes = [self.schema.table("Buffer")], []
        graphs = [self.graph(graph) for graph in model.graphs]
        self.root = self.schema.table(
            "Model",
            version=3,
            subgraphs=graphs,
            operator_codes=[self.code(*code) for code in self.codes],
            buffers=self.buffers,
            signature_defs=[self.signature(*signature) for signature in model.signatures] or None,
            metadata=[self.schema.table("Metadata", name=k, buffer=self.buffer(v)) for k, v in model.metadata.items()],
        )

    def buffer(self, data):
        self.buffers.append(self.schema.table("Buffer", data=np.frombuffer(data, np.uint8)))
        return len(self.buffers) - 1

    def code(self, name, version, is_custom):
        number = getattr(self.schema.enum("BuiltinOperator"), "CUSTOM" if is_custom else name)
        fields = {"builtin_code": number, "deprecated_builtin_code": min(number, 127), "version": version}
        return self.schema.table("OperatorCode", custom_code=name if is_custom else None, **fields)

    def tensor(self, tensor, default_name):
        _, listed, dtype = type_name(tensor.dtype).rpartition("list of ")
        table = self.schema.table(
            "Tensor",
            name=default_name if tensor.name is None else tensor.name,
            shape=[int(size) for size in tensor.shape],
            type=getattr(self.schema.enum("TensorType"), dtype.upper()),
            shape_signature=tensor.shape_signature,
            is_variable=tensor.variable,
            has_rank=True,
        )
        if listed:
            table.variantTensors = [self.schema.table("VariantSubType", type=table.type)]
            table.type = self.schema.enum("TensorType").VARIANT
        if tensor.scale is not None:
            scales = np.atleast_1d(tensor.scale).astype(np.float32)
            zero_points = np.broadcast_to(tensor.zero_point, scales.shape).astype(np.int64)
            table.quantization = self.schema.table(
                "QuantizationParameters", scale=scales, zero_point=zero_points, quantized_dimension=tensor.axis
            )
        data = tensor.data
        if tensor.sparse:
            data, table.sparsity = self.schema.sparsity(data, tensor.sparse)
        if data is not None:
            table.buffer = self.buffer(data if isinstance(data, bytes) else pack(data, dtype))
        return table

    def operator(self, name, version, custom, options, lists):
        code = (name, version, custom is not None)
        if code not in self.codes:
            self.codes.append(code)
        if custom is not None:
            encoded = custom if isinstance(custom, bytes) else bytes(flexbuffers.Dumps(custom))
            fields = {"custom_options": np.frombuffer(encoded, np.uint8)}
        else:
            fields = {} if options is None else self.schema.options(name, options)
        return self.schema.table("Operator", opcode_index=self.codes.index(code), **lists, **fields)

    def graph(self, graph):
        return self.schema.table(
            "SubGraph",
            name=graph.name,
            tensors=[self.tensor(tensor, f"t{i}") for i, tensor in enumerate(graph.tensors)],
            inputs=[graph.add(tensor) for tensor in graph.inputs],
            outputs=[graph.add(tensor) for tensor in graph.outputs],
            operators=[self.operator(*operator) for operator in graph.operators],
        )

    def signature(self, key, inputs, outputs, graph):
        def aliases(named):
            return [self.schema.table("TensorMap", name=k, tensor_index=graph.add(v)) for k, v in named.items()]

        return self.schema.table(
            "SignatureDef",
            signature_key=key,
            inputs=aliases(inputs),
            outputs=aliases(outputs),
            subgraph_index=graph.index,
        )

    def serialize(self):
        builder = _AligningBuilder(1024)
        builder.ForceDefaults(FORCE_DEFAULTS)
        builder.Finish(self.root.Pack(builder), b"CIR0" if self.schema.is_circle else b"TFL3")
        return bytes(builder.Output())

    def with_external_buffers(self):
        moved = [(buffer, buffer.data.tobytes()) for buffer in self.buffers if buffer.data is not None]
        for buffer, data in moved:
            buffer.data, buffer.offset, buffer.size = None, 1, len(data)
        start = len(self.serialize())  # The final offsets take no more room than the placeholders.
        tail = b""
        for buffer, data in moved:
            tail += bytes(-(start + len(tail)) % 16)
            buffer.offset = start + len(tail)
            tail += data
        return self.serialize() + tail


class _AligningBuilder(flatbuffers.Builder):
    """Aligns constants to 16 bytes, as converters do."""

    def CreateNumpyVector(self, x):
        self.Prep(16, x.nbytes)
        return super().CreateNumpyVector(x)
