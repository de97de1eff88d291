"""What the benchmark needs to know about a .tflite file, read with LiteRT's schema and not with satu."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from bench.writer import Writer

OPERATORS = schema.BuiltinOperator
PRODUCTS = {
    OPERATORS.BATCH_MATMUL,
    OPERATORS.CONV_2D,
    OPERATORS.DEPTHWISE_CONV_2D,
    OPERATORS.FULLY_CONNECTED,
    OPERATORS.SVDF,
    OPERATORS.TRANSPOSE_CONV,
    OPERATORS.UNIDIRECTIONAL_SEQUENCE_LSTM,
}
NARROW_TYPES = {schema.TensorType.INT4, schema.TensorType.INT8, schema.TensorType.UINT8}


def read(path: Path) -> Any:
    return schema.ModelT.InitFromPackedBuf(path.read_bytes())


def operator_code(model: Any, operator: Any) -> int:
    code = model.operatorCodes[operator.opcodeIndex]
    return int(max(code.builtinCode, code.deprecatedBuiltinCode))


def product_types(model: Any) -> Iterator[tuple[int, int]]:
    """The type of the activations and of the weights of each operator that multiplies the two."""
    for graph in model.subgraphs:
        for operator in graph.operators or []:
            if (code := operator_code(model, operator)) in PRODUCTS:
                x = operator.inputs[2 if code == OPERATORS.TRANSPOSE_CONV else 0]
                # An LSTM may lack its first gate's weights, but not its second's.
                weights = next(index for index in operator.inputs[1:] if index >= 0)
                yield graph.tensors[x].type, graph.tensors[weights].type


def has_integer_weights(model: Any) -> bool:
    return any(weights in NARROW_TYPES for _, weights in product_types(model))


def is_dynamic_range(model: Any) -> bool:
    return any(x == schema.TensorType.FLOAT32 and weights in NARROW_TYPES for x, weights in product_types(model))


def smallest_model() -> bytes:
    """Adds one number to itself: the time that it takes is the cost of a call."""
    writer = Writer()
    x, y = writer.tensor([1]), writer.tensor([1])
    writer.operator("ADD", [x, x], [y], schema.AddOptionsT())
    return writer.to_bytes([x], [y])
