"""TFLite Micro's compressed weights: TFLM_DECODE as its compressor writes it, and the older form in the metadata."""

import flatbuffers
import numpy as np
import pytest

import described
import exported
import oracle
import satu
from builder import Model, Tensor, constant, fed, single_op
from oracle import random_data
from sounds import run_tflm


def indexed(rng, shape, dtype, width, axis):
    """Values, and the bytes of their indices and of their tables."""
    entries = int(rng.integers(2 ** (width - 1), 2**width + 1))
    tables = random_data(rng, [1 if axis is None else shape[axis], entries], dtype)
    indices = rng.integers(0, entries, shape)
    values = tables[0 if axis is None else np.indices(shape)[axis], indices]
    bits = indices.reshape(-1, 1) >> np.arange(width)[::-1] & 1
    return values, np.packbits(bits).tobytes(), tables


def ancillary(tables, width, axis, kind=0):
    header = bytes([kind, 1, 0, 0, 1, axis << 4 | width, tables.shape[1]]).ljust(16, b"\0")
    return np.frombuffer(header + tables.tobytes(), np.uint8)


def decoder(*parts):
    inputs = [array for packed, table, _ in parts for array in (np.frombuffer(packed, np.uint8), table)]
    return single_op("TFLM_DECODE", inputs, [output for *_, output in parts], custom=b"")


@pytest.mark.covers("TFLM_DECODE")
@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64", "float32", "bool"])
def test_decode(rng, dtype):
    for width in range(1, 8):
        parts, expected = [], []
        for axis in (None, 0, 2):
            shape = rng.integers(2, 6, 3).tolist()
            values, packed, tables = indexed(rng, shape, dtype, width, axis)
            parts.append((packed, ancillary(tables, width, 15 if axis is None else axis), Tensor(shape, dtype)))
            expected.append(values)
        oracle.check(decoder(*parts), expected=expected)


def test_early_writers_mean_the_axis_of_the_scales(rng):
    for shape, axis in [([3, 2, 3], 2), ([4, 5], 0), ([4, 5], None)]:
        values, packed, tables = indexed(rng, shape, "int8", 3, axis)
        output = Tensor(shape, "int8", scale=[0.5] * len(tables), axis=axis or 0)
        oracle.check(decoder((packed, ancillary(tables, 3, 0), output)), expected=values)


def layers(rng, first=None, second=None):
    """A convolution and a depthwise one, whose weights are tensors 1 and 4 unless they are given as bytes."""
    model = Model()
    x = fed(random_data(rng, [1, 6, 6, 4], "int8"), scale=0.1)
    for name, shape, axis, stored in [
        ("CONV_2D", [8, 3, 3, 4], 0, first),
        ("DEPTHWISE_CONV_2D", [1, 3, 3, 8], 3, second),
    ]:
        weights = Tensor(shape, "int8", scale=np.linspace(0.001, 0.002, 8).tolist(), axis=axis, data=stored)
        bias = constant(np.arange(8, dtype=np.int32), scale=[0.1 * scale for scale in weights.scale])
        options = {"stride_w": 1, "stride_h": 1, "dilation_w_factor": 1, "dilation_h_factor": 1}
        options |= {"depth_multiplier": 1} if axis else {}
        x = model.op(name, [x, weights, bias], Tensor([1, 6, 6, 8], "int8", scale=0.1), **options)
    return model.output(x)


def check_everywhere(data, plain, tmp_path):
    expected = oracle.check(data, plain.feeds, oracle.run_litert(plain))
    exported.export(data, tmp_path)
    oracle.assert_same(exported.run(tmp_path, data, [plain.feeds], "-O0")[0][0], expected[0])
    return expected


def test_what_the_compressor_writes(rng, tmp_path):
    tool = pytest.importorskip("tflite_micro", reason="it has no build for this machine").compression
    spec = tool.spec
    plain = layers(rng, indexed(rng, [8, 3, 3, 4], "int8", 3, 0)[0], indexed(rng, [1, 3, 3, 8], "int8", 2, 3)[0])
    methods = {1: (3, spec.PerChannel(0)), 4: (2, spec.PerChannel(3))}
    specs = [spec.Tensor(0, tensor, [spec.LookUpTableCompression(*method)]) for tensor, method in methods.items()]
    data = bytes(tool.compress(plain.build(), specs))
    assert b"TFLM_DECODE" in data
    (expected,) = check_everywhere(data, plain, tmp_path)
    oracle.assert_same(run_tflm(data, [plain.feeds])[0][0], expected)


def listing(model, *entries, version=1):
    """The file, with metadata for each (tensor, tables, width)."""

    def edit(root):
        tensors = []
        for tensor, tables, width in entries:
            root.buffers.append(type(root.buffers[0])())
            root.buffers[-1].data = np.frombuffer(tables.tobytes(), np.uint8)
            tensors.append({0: np.uint32(tensor), 1: np.uint32(len(root.buffers) - 1), 2: width})
        builder = flatbuffers.Builder()
        builder.Finish(described._write(builder, {0: np.uint32(version), 1: [{0: tensors}]}))
        root.buffers[root.metadata[0].buffer].data = np.frombuffer(builder.Output(), np.uint8)

    model.metadata["COMPRESSION_METADATA"] = b"."
    return model.build(edit=edit)


def older_form(rng):
    first, second = indexed(rng, [8, 3, 3, 4], "int8", 5, 0), indexed(rng, [1, 3, 3, 8], "int8", 1, 3)
    data = listing(layers(rng, first[1], second[1]), (1, first[2], 5), (4, second[2], 1))
    return data, layers(rng, first[0], second[0])


def test_the_older_form(rng, tmp_path):
    data, plain = older_form(rng)
    check_everywhere(data, plain, tmp_path)
    assert "COMPRESSED_WEIGHTS, any" in satu.plan_board(data, "cortex-m4").rows
    assert b"COMPRESSION_METADATA" not in oracle.rewritten(data)


def product(weights, shape, dtype="float32"):
    inputs = [fed(np.ones(shape, dtype)), Tensor(shape, dtype, data=weights)]
    return single_op("MUL", inputs, Tensor(shape, dtype))


def test_indices_that_take_as_much_room_as_their_values(rng):
    values, packed, tables = indexed(rng, [3], "int8", 7, None)
    data = listing(product(packed, [3], "int8"), (1, tables, 7))
    oracle.check(data, [np.ones(3, np.int8)], values, micro=False)
    with pytest.raises(satu.Error, match="no less room than its values"):
        satu.plan_board(data, "cortex-m4")


def test_compressed_weights_can_be_trained(rng, tmp_path):
    values, packed, tables = indexed(rng, [2, 8], "float32", 2, None)
    x = fed(random_data(rng, [1, 8]))
    model = single_op("FULLY_CONNECTED", [x, Tensor([2, 8], data=packed), None], Tensor([1, 2]))
    trainer = satu.Trainer(listing(model, (1, tables, 2)), batch_size=1, optimizer="sgd", learning_rate=0.01)
    trainer.step(x.feed, np.zeros((1, 2), np.float32))
    trainer.export(tmp_path / "trained.tflite")
    before = x.feed @ values.T
    oracle.check(tmp_path / "trained.tflite", [x.feed], before * np.float32(1 - 0.01 * np.sum(x.feed**2)))


def test_refusals(rng):
    _, packed, tables = indexed(rng, [4, 6], "float32", 3, None)
    tables, out = np.resize(tables, (1, 8)), Tensor([4, 6])
    oracle.refused(decoder((packed, ancillary(tables, 3, 15, kind=1), out)), "not Huffman coding")
    oracle.refused(decoder((packed, ancillary(tables, 3, 15)[:9], out)), "too short for a header")
    oracle.refused(decoder((packed, ancillary(tables, 3, 1), out)), "1 tables for 6 channels")
    oracle.refused(decoder((packed, ancillary(tables, 3, 2), out)), "for axis 2 of")
    oracle.refused(decoder((packed[:-1], ancillary(tables, 3, 15), out)), "8 bytes are not 24 indices of 3 bits")
    oracle.refused(decoder((b"\xff" * 9, ancillary(tables[:, :7], 3, 15), out)), "entry 7 of a table of 7")
    oracle.refused(listing(product(packed, [4, 6]), (1, tables, 0)), "indices of 0 bits")
    oracle.refused(listing(product(b"\xff" * 9, [4, 6]), (1, tables[:, :7], 3)), "entry 7 of a table of 7")
    oracle.refused(listing(product(packed, [4, 6]), (9, tables, 3)), "COMPRESSION_METADATA is cut or corrupt")
    oracle.refused(listing(product(packed, [4, 6]), (1, tables, 3), version=2), "version later than 1")
    oracle.refused(listing(product(packed, [4, 6]), (2, tables, 3)), "it has 9 bytes of data")
