"""Placement, plug-ins and the hand-over of precompiled models. The plug-in is tests/c/mock_plugin.c."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import satu
from builder import Model, Tensor
from command import BUILD, ROOT, refusal, satu_command, satu_json
from graphs import apply, call_if, conv, floats
from test_packages import CHAIN, as_folder, as_zip, contents

MOCK = BUILD / "tests/c/mock.so"
CHANNELS_FIRST, FLOAT32, FLOAT16 = 1, 2, 4
X = np.array([0.5, -1, 2], np.float32)


@pytest.fixture
def mock(monkeypatch):
    """Loads a model on the mock and then cpu. Arguments in capitals are the mock's settings."""

    def load(model, backends=(MOCK, "cpu"), **arguments):
        for name in [name for name in arguments if name.isupper()]:
            monkeypatch.setenv(f"SATU_MOCK_{name}", str(arguments.pop(name)))
        return satu.load(model.build() if isinstance(model, Model) else model, backends=backends, **arguments)

    return load


def named(graph, operator, name, *inputs, **options):
    return graph.op(operator, inputs, Tensor(inputs[0].shape, name=name), **options)


def chain():
    model = Model()
    x = model.input([3], name="x")
    y = named(model, "NEG", "b", named(model, "EXP", "a", x))
    return model.output(named(model, "EXP", "d", named(model, "COS", "c", y)))


def placed(session):
    return session.dump("placement").splitlines()


def test_each_operator_goes_to_the_first_backend_that_takes_it(mock):
    session = mock(chain(), TAKES="EXP NEG ").session()
    np.testing.assert_allclose(session.run(X)[0], np.exp(np.cos(-np.exp(X))), rtol=1e-5)
    assert placed(session) == [
        "0 EXP on mock: first choice",
        "1 NEG on mock: first choice",
        "2 COS on cpu: mock refuses it (it is not on the list)",
        "3 EXP on mock: first choice",
    ]


@pytest.mark.parametrize(
    "rules",
    [{3: "cpu", "EXP": "reference", "COS": "mock"}, "EXP=cpu,0:3=cpu,COS=mock,EXP=reference"],
    ids=["mapping", "text"],
)
def test_an_index_beats_a_name_and_a_name_the_order(mock, rules):
    assert placed(mock(chain(), ["cpu", MOCK], placement=rules, TAKES="EXP NEG ").session()) == [
        "0 EXP on reference: the rule for its name",
        "1 NEG on cpu: first choice",
        "2 COS on cpu: mock refuses it (it is not on the list)",
        "3 EXP on cpu: the rule for its index",
    ]


def test_a_rule_reaches_into_a_branch(mock):
    model = Model()
    branches = [lambda graph, x, name=name: [apply(graph, name, x)] for name in ("NEG", "EXP")]
    model.output(call_if(model, model.input([], "bool"), [model.input([3])], Tensor([3]), *branches))
    session = mock(model, "cpu", placement={(2, 0): MOCK}).session()
    np.testing.assert_allclose(session.run(False, X)[0], np.exp(X), rtol=1e-5)
    assert {"1:0 NEG on cpu: first choice", "2:0 EXP on mock: the rule for its index"} <= set(placed(session))


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("cpu", "none of INDEX=BACKEND"),
        ("=cpu", "none of INDEX=BACKEND"),
        ("0=", "unknown backend"),
        ("EXP=tpu", 'unknown backend "tpu"'),
        ("EXPO=cpu", 'no operator is called "EXPO"'),
        ("4=cpu", "no operator 4 in subgraph 0"),
        ("1:0=cpu", "no operator 0 in subgraph 1"),
        ("99999999999999999999=cpu", "no operator"),
    ],
)
def test_wrong_rule(rules, cause):
    with pytest.raises(satu.Error, match=cause) as error:
        satu.load(chain().build(), placement=rules)
    assert error.value.status == satu.Status.INVALID_ARGUMENT


def test_an_operator_that_no_backend_takes_is_named(mock):
    with pytest.raises(satu.Error, match=r"operator 2 \(COS\): no chosen backend takes it: mock refuses it"):
        mock(chain(), [MOCK], TAKES="EXP NEG ").session()


def test_inspect_shows_where_each_operator_went(tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_bytes(chain().build())
    monkeypatch.setenv("SATU_MOCK_TAKES", "EXP ")
    monkeypatch.setenv("SATU_PLUGIN_PATH", f"{tmp_path}::{MOCK.parent}")
    flags = ["--backend", "mock,cpu", "--place", "3=reference"]
    placement = satu_json("inspect", path, *flags)["placement"]
    assert [item["backend"] for item in placement] == ["mock", "cpu", "cpu", "reference"]
    assert placement[3] == {
        "subgraph": 0,
        "operator": 3,
        "name": "EXP",
        "backend": "reference",
        "why": "the rule for its index",
    }
    assert re.search(r"1 NEG +cpu +mock refuses it", satu_command("inspect", path, *flags).stdout)
    assert "EXPO" in refusal("inspect", path, "--place", "EXPO=cpu", status=2)


def test_a_part_has_its_order_its_border_and_the_registry(mock, tmp_path):
    """The two branches alternate in the file, and still make one part."""
    model = Model()
    a = b = model.input([3], name="x")
    for i in range(2):
        a, b = named(model, "EXP", f"a{i}", a), named(model, "COS", f"b{i}", b)
    model.output(named(model, "Twice", "y", a, custom=b""), b)
    twice = satu.CustomOp("Twice", lambda call: call.outputs[0].write(2 * call.inputs[0].read()))
    log = tmp_path / "log"
    session = mock(model, custom_ops=[twice], TAKES="EXP Twice ", LOG=log).session(executor="dataflow")
    np.testing.assert_allclose(session.run(X), [2 * np.exp(np.exp(X)), np.cos(np.cos(X))], rtol=1e-5)
    assert log.read_text().splitlines() == ["part overlapping from x to y knows Twice", "0 EXP", "2 EXP", "4 Twice"]


def test_options_are_resolved_for_the_shapes(mock, rng, tmp_path):
    model = Model()
    model.output(conv(model, rng, model.input([1, 5, 5, 2]), fused_activation_function="RELU6"))
    mock(model, LOG=tmp_path / "log").session()
    window = "kernel_y=3 kernel_x=3 stride_y=1 stride_x=1 dilation_y=1 dilation_x=1 pad_y=1 pad_x=1"
    assert f"0 CONV_2D low=0 high=6 {window} groups=1 stride_w=1 " in (tmp_path / "log").read_text()


def test_negative_axes_are_resolved(mock, tmp_path):
    model = Model()
    inputs = [model.input([2, 3, 4]), model.input([2, 5], "int32")]
    model.output(model.op("GATHER", inputs, Tensor([2, 3, 5]), axis=-1, batch_dims=-1))
    mock(model, LOG=tmp_path / "log").session()
    assert "0 GATHER axis=2 batch_dims=1\n" in (tmp_path / "log").read_text()


def test_layers_with_ggml_weights_are_offered():
    package = ROOT / "tests/released/llm-1/package"
    placement = satu_json("inspect", package, "--backend", f"{MOCK},cpu")["placement"]
    assert {item["backend"] for item in placement if item["name"] == "FULLY_CONNECTED"} == {"mock"}


def test_the_docs_name_every_option():
    source = "".join(path.read_text() for path in ROOT.glob("src/ops/**/*.c"))
    names = re.findall(r'satu_describe\(description, "(\w+)"', source)
    assert names
    assert set(names) <= set(re.findall(r"`(\w+)`", (ROOT / "docs/backends.md").read_text()))


@pytest.mark.parametrize(
    ("encoding", "forms", "kernel"),
    [
        ((), CHANNELS_FIRST, "layout"),
        ((), FLOAT16, "type"),
        (("int8", 0.25, 1), FLOAT32, "type"),
        (("int8", 0.25, 1), FLOAT16 | CHANNELS_FIRST, "type and layout"),
        ((), FLOAT32, None),
    ],
)
def test_a_tensor_is_converted_once_and_only_where_needed(mock, rng, encoding, forms, kernel):
    """The second part takes x as it was converted for the first, and the first's result as it was left."""
    model = Model()
    x = model.input([1, 2, 3, 4], *encoding[:1], **dict(zip(("scale", "zero_point"), encoding[1:], strict=False)))
    first, other = apply(model, "ADD", x, x), apply(model, "MAXIMUM", x, x)
    second = apply(model, "ADD", first, apply(model, "SUB", other, x))
    model.output(apply(model, "MAXIMUM", second, x))
    given = rng.integers(-50, 50, x.shape).astype(x.dtype)
    session = mock(model, TAKES="ADD MAXIMUM ", FORMS=forms).session()
    np.testing.assert_array_equal(session.run(given), satu.load(model.build()).session().run(given))
    conversions = re.findall(r"convert\(.* on runtime: (.*)", session.dump("steps"))
    assert conversions == ([kernel] * 4 if kernel else [])  # Of x, around SUB, and of the output.


@pytest.mark.parametrize("stage", ["open", "bind", "run"])
def test_a_failure_names_the_backend(mock, stage):
    with pytest.raises(satu.Error, match=f"backend mock: the device is lost in {stage}") as error:
        mock(chain(), FAILS=stage).session().run(X)
    assert error.value.status == satu.Status.DEVICE_ERROR


def test_unusable_plug_ins(mock, tmp_path):
    (tmp_path / "text.so").write_text("no library")
    for backend, cause in [
        ("absent", "no absent.so in satu-plugins/"),
        (tmp_path / "text.so", "text.so: cannot load it"),
        (BUILD / "libsatu.so", "does not export satu_plugin_entry"),
    ]:
        with pytest.raises(satu.Error, match=cause):
            mock(chain(), [backend])
    with pytest.raises(satu.Error, match=r"built for version 2 of backend\.h, but satu has version 1"):
        mock(chain(), VERSIONS_AHEAD=1)


def test_the_example_builds_against_the_installed_headers(tmp_path, rng):
    def cmake(*arguments):
        unsanitized = os.environ | {"LD_PRELOAD": ""}  # CMake can hang with AddressSanitizer preloaded.
        subprocess.run(["cmake", *arguments], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL, env=unsanitized)

    shutil.copytree(ROOT / "examples/plugin", tmp_path / "source")
    cmake("--install", BUILD, "--prefix", "prefix")
    cmake("-S", "source", "-B", "build", f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}")
    cmake("--build", "build")
    model, weights, given = Model(), floats(rng, 1000), floats(rng, 1000)
    x = model.input([1000])
    y = apply(model, "TANH", apply(model, "ADD", apply(model, "MUL", x, weights), x, fused_activation_function="RELU"))
    model.output(apply(model, "MUL", y, np.float32(2)))
    session = satu.load(model.build(), backends=[tmp_path / "build/pointwise.so", "cpu"]).session()
    np.testing.assert_allclose(session.run(given)[0], 2 * np.tanh(np.maximum(given * weights + given, 0)), rtol=1e-5)
    assert "on pointwise: fused loop" in session.dump("steps")
    assert placed(session)[-1] == "3 MUL on cpu: pointwise refuses it (it cannot broadcast)"


BYTES = np.array([1, 2, 3, 250], np.uint8)
COMPILED = b"MOCK\x05"  # Adds five to four bytes.


def calling(name, **options):
    model = Model(circle=True)
    return model.output(apply(model, name, model.input([4], "uint8"), **options)).build()


@pytest.fixture(params=["file", "package", "RUN_MODEL", "RUN_MODEL in a package"])
def precompiled(request, tmp_path):
    """The path of a model that holds COMPILED."""
    caller = calling("RUN_MODEL", location="net.tvn")
    files = {
        "file": {"net.tvn": COMPILED},
        "package": {"net.zip": as_zip(contents(COMPILED, **{"model-types": ["tvn"]}))},
        "RUN_MODEL": {"net.circle": caller, "net.tvn": COMPILED},
        "RUN_MODEL in a package": {"net.zip": as_zip(contents(caller) | {"net.tvn": COMPILED})},
    }[request.param]
    return as_folder(files, tmp_path) / next(iter(files))


def test_bulk_goes_to_the_plug_in_that_claims_it(mock, precompiled):
    session = mock(precompiled, ["cpu", MOCK]).session()
    np.testing.assert_array_equal(session.run(BYTES)[0], BYTES + 5)
    assert placed(session)[0].startswith("0 BULK on mock")


def test_bulk_without_a_plug_in_names_what_is_missing(precompiled):
    assert "NPU backend (a plug-in that claims BULK)" in refusal("run", precompiled)


def test_bulk_joins_the_other_models_of_a_package(mock):
    model = Model()
    model.output(apply(model, "NEG", model.input([4])))
    session = mock(
        as_zip(contents(COMPILED, model.build(), **CHAIN, **{"model-types": ["tvn", "tflite"]})), TAKES="BULK "
    ).session()
    assert (session.inputs[0].name, session.inputs[0].scale) == ("tvn_input0", 0.5)
    assert session.run(BYTES)[0].tolist() == [-1.5, -2, -2.5, -126]


def test_bulk_that_cannot_be_handed_over(mock, tmp_path):
    files = {"other.tvn": b"for another chip", "inner/outside": calling("RUN_MODEL", location="../net.tvn")}
    files |= {"net.tvn": COMPILED, "lost": calling("RUN_MODEL", location="absent.tvn")}
    as_folder(files, tmp_path)
    for source, cause in [
        (tmp_path / "other.tvn", "backend mock: it does not start with MOCK"),
        (tmp_path / "lost", 'no file "absent.tvn" beside the model'),
        (tmp_path / "inner/outside", "leaves"),
        (files["lost"], "must be opened by its path"),
    ]:
        with pytest.raises(satu.Error, match=cause):
            mock(source)


def test_a_plug_in_can_claim_a_custom_operator(mock):
    model = calling("npu-op", custom=b"\x02")
    np.testing.assert_array_equal(mock(model).session().run(BYTES)[0], BYTES + 2)
    with pytest.raises(satu.Error, match="npu-op"):
        satu.load(model)
