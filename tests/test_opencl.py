"""The OpenCL plug-in, on the machine's own device. `opencl` alone has no fallback, so all of a model runs there."""

import math
import os
import re
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from bench.cases import EXPORTS, export_cases, generated

import oracle
import satu
import test_tuned_attention as attentions
import test_tuned_rows as norms
from builder import Model, Tensor, constant, fed, ints
from command import BUILD, DATA, ROOT, identity_model, refusal, satu_command, saved_outputs
from oracle import pick, random_data
from test_tuned_layers import image, inverted_block
from tuned import Net, between, channel_count, window

pytestmark = pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="PoCL's LLVM fails under ASan")

SHARED = DATA / "models"
MEDIAPIPE = sorted(SHARED.glob("mediapipe-*"))


@pytest.fixture(autouse=True)
def keep_caches_in_the_build(monkeypatch):
    monkeypatch.setenv("SATU_CACHE_DIR", str(BUILD / "opencl-cache"))
    monkeypatch.setenv("POCL_CACHE_DIR", str(BUILD / "opencl-cache/pocl"))
    monkeypatch.setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")  # PoCL would compile each kernel twice.
    monkeypatch.setenv("SATU_OPENCL_TILES", "gpu")


@pytest.fixture(params=["gpu", pytest.param("cpu", marks=pytest.mark.full)])
def tiles(request, monkeypatch):
    monkeypatch.setenv("SATU_OPENCL_TILES", request.param)


def check(net, outputs, tolerance=oracle.FLOAT_TOLERANCE, backends="opencl", **load):
    """Runs twice, on different values, so that nothing may lean on what the last run left in a buffer."""
    data = net.output(*outputs).build()
    reference = satu.load(data, backends="reference").session()
    session = satu.load(data, backends=backends, **load).session()
    for inputs in (net.feeds, [np.flip(array).copy() for array in net.feeds]):
        for index, (got, want) in enumerate(zip(session.run(*inputs), reference.run(*inputs), strict=True)):
            oracle.assert_same(got, want, f"output {index} of\n{net}", tolerance)


def feed(net, shape, **options):
    return net.tensors[net.add(fed(random_data(net.rng, shape, **options)))]


def layers(net):
    rng = net.rng
    x = image(net, channel_count(rng, 40), most=12)
    yield net.conv(x, channel_count(rng, 80), **window(rng))
    yield net.depthwise(x, multiplier=pick(rng, 1, 1, 2, 5), **window(rng, most=7))
    size, stride = ([between(rng, 1, 4) for _ in range(2)] for _ in range(2))
    yield net.transposed(x, channel_count(rng, 40), size, stride, pick(rng, "SAME", "VALID"))
    groups = between(rng, 2, 4)
    yield net.conv(image(net, groups * between(rng, 1, 9), most=8), groups * between(rng, 1, 20), groups=groups)
    yield net.dense(net.feed(pick(rng, 1, between(rng, 2, 20)), channel_count(rng)), channel_count(rng))


def blocks(net):
    rng = net.rng
    x = inverted_block(net, image(net, channel_count(rng, 24), most=12), channel_count(rng, 64))
    y = net.binary("ADD", *pick(rng, (net.conv(x, x.shape[3]), x), (x, net.depthwise(x))))
    z = net.binary("PRELU", y, net.fixed(*pick(rng, (1, 1, y.shape[3]), (1,), y.shape[1:])))
    w = net.conv(z, 9, activation="NONE")
    yield from (net.binary("MUL", w, net.unary("LOGISTIC", w)), pick(rng, y, net.mean(z)))
    yield net.unary("GELU", net.conv(x, 7, activation="NONE"), approximate=pick(rng, False, True))
    twice = net.conv(x, 5)
    yield net.binary("ADD", twice, twice)


def products(net):
    rng = net.rng
    rows, depth, cols = between(rng, 1, 14), between(rng, 1, 20), channel_count(rng, 48)
    adj_x, adj_y = pick(rng, False, True), pick(rng, False, True)
    batch = oracle.random_shape(rng, 0, 3, most=3)
    a, b = ([pick(rng, size, size, 1) for size in batch[between(rng, 0, 1) :]] for _ in range(2))
    left = net.feed(*a, *((depth, rows) if adj_x else (rows, depth)))
    right = pick(rng, net.feed, net.fixed)(*b, *((cols, depth) if adj_y else (depth, cols)))
    y = net.op(
        "BATCH_MATMUL", [left, right], Tensor([*np.broadcast_shapes(a, b), rows, cols]), adj_x=adj_x, adj_y=adj_y
    )
    yield pick(rng, lambda: y, lambda: net.binary("PRELU", y, net.fixed(cols)))()


def windows(net):
    rng = net.rng
    x = image(net, channel_count(rng, 40), most=16)
    for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        options = {key: value for key, value in window(rng).items() if key != "dilation"}
        yield net.pool(name, x, fused_activation_function=net.activation(), **options)
        yield net.pool(name, x, x.shape[1:3], padding="VALID", fused_activation_function=net.activation())
    for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        size, option = [between(rng, 1, 30) for _ in range(2)], pick(rng, "align_corners", "half_pixel_centers")
        result = Tensor([x.shape[0], *size, x.shape[3]])
        yield net.op(name, [x, ints(*size)], result, **{option: pick(rng, False, True)})


def rows(net):
    rng = net.rng
    x = net.feed(*oracle.random_shape(rng, 0, 3), pick(rng, channel_count(rng), between(rng, 200, 3000)))
    yield net.unary("SOFTMAX", x, beta=pick(rng, 1.0, 0.3, 7.0))
    for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"):
        axes = [axis for axis in range(len(x.shape)) if rng.random() < 0.5]
        yield net.mean(net.unary("ABS", x), axes or [len(x.shape) - 1], name)


def elementwise(net):
    rng = net.rng
    shape = [*oracle.random_shape(rng, 0, 4, most=4), channel_count(rng, 40)]
    for name in ("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"):
        shapes = ([pick(rng, size, size, 1) for size in shape[between(rng, 0, 2) :]] for _ in range(2))
        yield net.binary(name, *(feed(net, part, special=True) for part in shapes))
    x = feed(net, shape, special=True)
    yield net.binary("POW", net.unary("ABS", x), net.fixed(shape[-1]))
    yield net.unary("LEAKY_RELU", x, alpha=0.3)
    yield net.unary("GELU", net.feed(*shape), approximate=pick(rng, False, True))
    yield net.unary("HARD_SWISH", net.feed(*shape))
    names = "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 LOGISTIC TANH ELU EXP LOG SQUARE SQRT RSQRT ABS NEG FLOOR CEIL SIN COS"
    yield from (net.unary(name, x) for name in names.split())


def layout(net):
    rng = net.rng
    shape = [*oracle.random_shape(rng, 0, 4, most=4), channel_count(rng, 24)]
    x, rank, axis = net.unary("NEG", net.feed(*shape)), len(shape), int(rng.integers(len(shape)))
    order = rng.permutation(rank).tolist()
    yield net.op("TRANSPOSE", [x, ints(*order)], Tensor([shape[i] for i in order]))
    yield net.op("REVERSE_V2", [x, ints(axis)], Tensor(shape))
    yield net.op("RESHAPE", [x, ints(-1)], Tensor([math.prod(shape)]))
    yield net.op("TILE", [x, ints(*[1] * (rank - 1), 3)], Tensor([*shape[:-1], 3 * shape[-1]]))
    begin = [between(rng, 0, size - 1) for size in shape]
    sizes = [between(rng, 1, size - start) for size, start in zip(shape, begin, strict=True)]
    yield net.op("SLICE", [x, ints(*begin), ints(*sizes)], Tensor(sizes))
    amounts = rng.integers(0, 3, (rank, 2), np.int32)
    padded = (shape + amounts.sum(axis=1)).tolist()
    yield net.op("PAD", [x, amounts], Tensor(padded))
    yield net.op("PADV2", [x, amounts, constant(np.float32(2.5))], Tensor(padded))
    yield net.op("PACK", [x, net.fixed(*shape)], Tensor([*shape[:axis], 2, *shape[axis:]]), values_count=2, axis=axis)
    joined = net.concatenate([x, net.fixed(*shape), net.feed(*shape)], axis)
    yield from net.op("SPLIT", [constant(np.int32(axis)), joined], [Tensor(shape) for _ in range(3)], num_splits=3)[1:]
    yield net.op("DEPTH_TO_SPACE", [net.feed(2, 3, 5, 4 * shape[-1])], Tensor([2, 6, 10, shape[-1]]), block_size=2)


def masks(net):
    """Integers and booleans, as transformers use them beside their floats."""
    rng = net.rng
    shape = oracle.random_shape(rng, 1, 4, most=5)

    def operand(dtype):
        values = rng.integers(-3, 4, [pick(rng, size, size, 1) for size in shape[between(rng, 0, 1) :]])
        return net.tensors[net.add(fed(values > 0 if dtype == "bool" else (values * 2**40 // 7).astype(dtype)))]

    def apply(name, dtype, *operands):
        return net.op(name, operands, Tensor(np.broadcast_shapes(*(x.shape for x in operands)), dtype))

    for dtype in ("int32", "int64", "float32"):
        name = pick(rng, "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
        condition = apply(name, "bool", operand(dtype), operand(dtype))
        yield apply("SELECT_V2", dtype, condition, operand(dtype), operand(dtype))
        yield apply(pick(rng, "ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM"), dtype, operand(dtype), operand(dtype))
        yield apply("CAST", pick(rng, "bool", "int32", "int64", "float32"), operand(dtype))
    yield apply(
        pick(rng, "LOGICAL_AND", "LOGICAL_OR"), "bool", apply("LOGICAL_NOT", "bool", condition), operand("bool")
    )
    yield apply("CAST", pick(rng, "bool", "int32", "int64"), feed(net, shape, special=True))
    x = operand(pick(rng, "bool", "int32", "int64"))
    yield net.op("TRANSPOSE", [x, ints(*range(len(x.shape))[::-1])], Tensor(x.shape[::-1], x.dtype))
    yield net.op("PACK", [x, x], Tensor([*x.shape, 2], x.dtype), values_count=2, axis=len(x.shape))


def gathers(net):
    rng = net.rng
    shape, index_type = oracle.random_shape(rng, 2, 4, most=6), pick(rng, "int32", "int64")
    dtype = pick(rng, "float32", "float32", "int64", "bool")
    table = pick(rng, fed, constant)(rng.integers(0, 2 if dtype == "bool" else 99, shape).astype(dtype))
    axis = between(rng, 0, len(shape) - 1)
    batch_dims, places = between(rng, 0, axis), oracle.random_shape(rng, 1, 2)
    indices = fed(rng.integers(0, shape[axis], [*shape[:batch_dims], *places]).astype(index_type))
    result = Tensor([*shape[:axis], *places, *shape[axis + 1 :]], dtype)
    yield net.op("GATHER", [table, indices], result, axis=axis, batch_dims=batch_dims)
    depth = between(rng, 1, len(shape))
    coordinates = fed(rng.integers(0, min(shape), [*places, depth]).astype(index_type))
    yield net.op("GATHER_ND", [table, coordinates], Tensor([*places, *shape[depth:]], dtype))
    ids = fed(rng.integers(0, 9, 5).astype(np.int32))
    yield net.op("EMBEDDING_LOOKUP", [ids, net.fixed(9, shape[-1])], Tensor([5, shape[-1]]))


def as_keras_2(net, x):
    """The gain and the bias take the place of the 1 and the 0 in PyTorch's spelling."""
    mean = net.mean(x, [2])
    root = norms.inverse_root(net, net.mean(net.binary("SQUARED_DIFFERENCE", x, mean), [2]))
    factor = net.binary("MUL", root, net.fixed(x.shape[2]), "NONE")
    shift = net.binary("SUB", net.fixed(x.shape[2]), net.binary("MUL", mean, factor, "NONE"), "NONE")
    return net.binary("ADD", net.binary("MUL", x, factor, "NONE"), shift, "NONE")


def as_quotient(net, x):
    centred = net.binary("SUB", x, net.mean(x, [2]), "NONE")
    variance = net.binary("ADD", net.mean(net.unary("SQUARE", centred), [2]), net.number(0.1), "NONE")
    return net.binary("DIV", centred, net.unary("SQRT", variance), "NONE")


NORMS = [*norms.NORMS, as_keras_2, as_quotient]


def transformers(net):
    rng = net.rng
    for spelling in NORMS:
        yield from norms.norm(net, spelling)
        yield spelling(net, net.feed(1, 6, 6))  # Rows and columns can be taken for each other.
    for spelling in attentions.SPELLINGS:
        yield attentions.attention(net, spelling, most_tokens=30)
        batch, heads, depth, keys = between(rng, 1, 2), between(rng, 1, 3), 4 * between(rng, 1, 17), between(rng, 2, 40)
        yield spelling(net, *(net.feed(batch, tokens, heads, depth) for tokens in (between(rng, 1, 40), keys, keys)))


def kernel_calls(net, output):
    check(net, [output])
    session = satu.load(net.build(), backends="opencl").session()
    with session.profile() as steps:
        session.run(*net.feeds)
    (step,) = steps
    return int(step.kernel.split()[0])


@pytest.mark.parametrize("spelling", NORMS)
def test_a_norm_is_one_kernel(spelling, tiles, rng):
    net = Net(rng, "float32")
    y = spelling(net, net.feed(1, 7, 300))
    if spelling not in (norms.as_keras, as_keras_2):
        y = net.binary("ADD", net.binary("MUL", y, net.fixed(300), "NONE"), net.fixed(300), "NONE")
    assert kernel_calls(net, y) == 1


@pytest.mark.parametrize("spelling", [attentions.as_pytorch, attentions.as_keras])
def test_attention_is_one_kernel(spelling, rng, monkeypatch):
    def weigh(net, scores):
        return net.unary(
            "SOFTMAX", attentions.add_mask(net, net.binary("MUL", scores, net.number(0.3), "NONE")), beta=1.0
        )

    monkeypatch.setattr(attentions, "weigh", weigh)
    for keys, depth in [(21, 12), (1 + 2 * 256, 64), (256, 4), (40, 128)]:
        net = Net(rng, "float32")
        assert kernel_calls(net, spelling(net, *(net.feed(2, tokens, 3, depth) for tokens in (19, keys, keys)))) == 1


@pytest.mark.parametrize("index", [-1, 9, 2**32])
def test_a_bad_index_is_an_error_and_the_next_run_is_right(index):
    model, table = Model(), np.arange(9, dtype=np.float32)
    model.output(model.op("GATHER", [table, model.input([2], "int64")], Tensor([2])))
    session = satu.load(model.build(), backends="opencl").session()
    with pytest.raises(satu.Error, match=r"GATHER.*out of range") as caught:
        session.run(np.int64([3, index]))
    assert caught.value.status == satu.Status.BAD_DATA
    assert session.run(np.int64([3, 8]))[0].tolist() == [3, 8]


FAMILIES = [layers, blocks, products, windows, rows, elementwise, layout, masks, gathers, transformers]


@pytest.mark.parametrize("family", FAMILIES)
def test_random_networks(family, tiles, rng):
    for _ in range(3):
        net = Net(rng, "float32")
        check(net, [output for _ in range(4) for output in family(net)])


def test_weights_that_change_between_runs(rng):
    net = Net(rng, "float32")
    net.weights = fed
    check(net, [output for _ in range(3) for output in layers(net)])


def test_infinity_stays_in_its_window(rng):
    net = Net(rng, "float32")
    x = net.feed(1, 9, 11, 7)
    x.feed[0, 4, 5, 6], x.feed[0, 0, 0, 0] = np.inf, np.nan
    check(net, [net.depthwise(x), net.conv(x, 19, (3, 3), stride=(2, 2)), net.pool("MAX_POOL_2D", x), net.mean(x)])


@pytest.mark.parametrize("shape", [(1, 2_000_000, 1, 2), (1, 1, 4_000_000, 1)], ids=["strided", "contiguous"])
def test_long_sums_do_not_drift(shape):
    x, model = np.full(shape, 0.7, np.float32), Model()
    given, result = model.input(shape), Tensor([1, 1, 1, shape[3]])
    model.output(model.op("MEAN", [given, ints(1, 2)], result, keep_dims=True))
    (got,) = satu.load(model.build(), backends="opencl").session().run(x)
    oracle.assert_same(got, np.full(result.shape, 0.7, np.float32), tolerance=1e-5)


@pytest.mark.full
def test_float16(tiles, rng):
    """Each tensor is rounded to 11 bits, and these networks are a few layers deep."""
    for family in (layers, blocks, products, windows, layout, gathers):
        net = Net(rng, "float32")
        check(net, [output for _ in range(3) for output in family(net)], 1e-2, precision="f16")
    net = Net(rng, "float32")
    model = satu.load(net.output(net.unary("NEG", net.feed(50))).build(), backends="opencl", precision="f16")
    assert "float16" in model.isa
    np.testing.assert_array_equal(model.session().run(*net.feeds)[0], -net.feeds[0].astype(np.float16))


def test_other_operators_fall_back(rng):
    net = Net(rng, "float32")
    x = net.conv(net.feed(1, 6, 7, 5), 9, (3, 3))
    y = net.binary("ADD", net.depthwise(net.unary("ROUND", x)), x)
    check(net, [y], backends="opencl,cpu")
    with pytest.raises(satu.Error, match="no OpenCL kernel"):
        satu.load(net.build(), backends="opencl").session()


def test_quantized_layers_are_refused():
    with pytest.raises(satu.Error, match="only float32"):
        satu.load(ROOT / "examples/demo/digits.tflite", backends="opencl").session()


def test_sessions_share_a_model_across_threads_and_shapes(rng):
    net = Net(rng, "float32")
    data = net.output(net.depthwise(net.conv(net.feed(1, 8, 8, 6), 20, (3, 3)))).build()
    model, reference = satu.load(data, backends="opencl"), satu.load(data, backends="reference")

    def run(inputs):
        session = model.session()
        return [session.run(x)[0].copy() for x in inputs]

    inputs = [random_data(rng, shape) for shape in ([1, 8, 8, 6], [2, 5, 13, 6], [1, 1, 1, 6])]
    with ThreadPoolExecutor(3) as pool:
        for outputs in pool.map(run, [inputs] * 3):
            for got, x in zip(outputs, inputs, strict=True):
                oracle.assert_same(got, reference.session().run(x)[0])


@pytest.fixture
def small_model(tmp_path):
    (tmp_path / "model.tflite").write_bytes(identity_model([3]))
    return tmp_path / "model.tflite"


def test_no_device(small_model, tmp_path, monkeypatch):
    (tmp_path / "vendors").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "vendors"))
    assert "there is no OpenCL device" in refusal("bench", small_model, "--backend", "opencl")


def test_choice_of_device(small_model, monkeypatch):
    name = satu.load(small_model, backends="opencl").isa
    monkeypatch.setenv("SATU_OPENCL_DEVICE", name[1:-1])
    assert satu.load(small_model, backends="opencl").isa == name
    monkeypatch.setenv("SATU_OPENCL_DEVICE", "abacus")
    with pytest.raises(satu.Error, match='no OpenCL device has "abacus"') as caught:
        satu.load(small_model, backends="opencl")
    assert name in str(caught.value)


def python(script, *arguments, **variables):
    """In a process of its own, where the driver starts afresh. Gives the lines that it prints."""
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")} | variables
    line = [sys.executable, "-c", "import os, sys, satu\n" + textwrap.dedent(script), *arguments]
    return subprocess.check_output(line, env=environment, text=True, timeout=300).splitlines()


@pytest.fixture(scope="module")
def mock_driver(tmp_path_factory):
    """The variable that puts tests/mock_opencl.c before the driver."""
    library = tmp_path_factory.mktemp("driver") / "mock.so"
    flags = ["-D_GNU_SOURCE", "-shared", "-fPIC", "-Wl,--no-as-needed", "-lOpenCL"]
    subprocess.run(["cc", ROOT / "tests/mock_opencl.c", *flags, "-o", library], check=True)
    return {"LD_PRELOAD": str(library)}


@pytest.fixture
def adds_ten(tmp_path):
    model = Model()
    model.output(model.op("ADD", [model.input([1]), np.float32([10])], Tensor([1])))
    (tmp_path / "add.tflite").write_bytes(model.build())
    return tmp_path / "add.tflite"


# Planning packs the constant and fills a buffer with zeros. Each run then writes, computes and reads.
@pytest.mark.parametrize(
    ("command", "action"), [(1, "pack"), (2, "set up"), *((number, "finish") for number in (6, 7, 8))]
)
def test_a_terminated_command_is_an_error(command, action, adds_ten, mock_driver):
    script = """
        model, session = satu.load(sys.argv[1], backends="opencl"), None
        for x in range(3):
            try:
                session = session or model.session()
                print(session.run([x])[0][0])
            except satu.Error as error:
                print(error.status.name, error)
    """
    printed = python(script, adds_ten, **mock_driver, MOCK_CL_TERMINATE=str(command))
    failed = int(action == "finish")
    assert re.fullmatch(f"DEVICE_ERROR .*cannot {action}.*OpenCL error -5", printed.pop(failed))
    assert printed == [f"{x + 10.0}" for x in range(3) if x != failed]


@pytest.mark.parametrize(("devices", "chosen"), [("cagg", 2), ("gac", 0), ("caa", 1), ("cc", 0)])
def test_a_gpu_comes_before_an_accelerator_and_that_before_a_cpu(devices, chosen, small_model, mock_driver):
    environment = os.environ | mock_driver | {"MOCK_CL_DEVICES": devices}
    done = satu_command("bench", small_model, "--backend", "opencl", status=1, env=environment)
    assert f"chosen: {chosen}\n" in done.stderr


@pytest.mark.parametrize("offered", [0, 1])
def test_division_is_correctly_rounded_where_offered(offered, small_model, mock_driver):
    environment = os.environ | mock_driver | {"MOCK_CL_DIVISION": str(offered)}
    done = satu_command("bench", small_model, "--backend", "opencl", status=1, env=environment)
    assert "options: " in done.stderr
    assert ("-cl-fp32-correctly-rounded-divide-sqrt" in done.stderr) == bool(offered)


def test_a_kernel_that_allows_only_small_work_groups(mock_driver, rng, tmp_path):
    net = Net(rng, "float32")
    (tmp_path / "model").write_bytes(net.output(net.unary("SOFTMAX", net.feed(3, 3000), beta=1.0)).build())
    np.save(tmp_path / "x.npy", net.feeds[0])
    flags = ["--backend", "opencl", "-o", tmp_path / "out"]
    environment = os.environ | mock_driver | {"MOCK_CL_GROUP": "24"}
    satu_command("run", tmp_path / "model", tmp_path / "x.npy", *flags, env=environment)
    oracle.assert_same(saved_outputs(tmp_path / "out")[0], oracle.run_litert(net)[0])


def test_a_forked_child_gets_an_error_and_does_not_hang(adds_ten):
    script = """
        import signal
        model = satu.load(sys.argv[1], backends="opencl")
        session = model.session()
        if os.fork() == 0:
            signal.alarm(20)
            for call in (lambda: session.run([1]), model.session, lambda: satu.load(sys.argv[1], backends="opencl")):
                try:
                    call()
                except satu.Error as error:
                    print("does not survive a fork" in str(error), flush=True)
            del session, model
            os._exit(0)
        print(os.wait()[1], session.run([2])[0][0])
    """
    assert python(script, adds_ten) == ["True", "True", "True", "0 12.0"]


def test_program_cache(small_model, tmp_path, monkeypatch):
    def load():
        satu.load(small_model, backends="opencl")

    monkeypatch.setenv("SATU_CACHE_DIR", str(tmp_path / "new/folder"))
    load()
    (stored,) = (tmp_path / "new/folder").iterdir()
    first = stored.stat()
    load()
    assert stored.stat().st_ino == first.st_ino

    whole = stored.read_bytes()
    for damaged in (whole[:100], whole[:-9] + b"different"):
        stored.write_bytes(damaged)
        load()
        assert stored.read_bytes() != damaged
    monkeypatch.setenv("SATU_CACHE_DIR", str(stored / "not-a-folder"))
    load()


@pytest.mark.full
@pytest.mark.parametrize("suffix", [".tflite", ".onnx"])
@pytest.mark.parametrize("name", ["minilm-f32", "dinov2-small-f32"])
def test_exported_transformer(name, suffix, tiles):
    (case,) = generated([case for case in export_cases(EXPORTS) if case.name == name])
    want = satu.load(case.path).session().run(*case.inputs())
    session = satu.load(case.path.with_suffix(suffix), backends="opencl").session()
    for got, expected in zip(session.run(*case.inputs()), want, strict=True):
        oracle.assert_same(got, expected)


@pytest.mark.parametrize("folder", [*MEDIAPIPE, *sorted(SHARED.glob("circle-*"))], ids=lambda folder: folder.name)
def test_real_model(folder, tiles):
    (path,) = folder.glob("model.*")
    outputs = satu.load(path, backends="opencl").session().run(np.load(folder / "input_0.npy"))
    for got, want in zip(outputs, sorted(folder.glob("expected_*.npy")), strict=True):
        oracle.assert_same(got, np.load(want))
